//! From a path to text, for every kind of file that the binary reads.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::error::ReadError;
use super::unsupported;

const MAX_FILE_BYTES: u64 = 1 << 30;
const GZIP_MARK: [u8; 2] = [0x1f, 0x8b];

/// Reads a file, or standard input if `path` is `-`, and unpacks it if it is in gzip.
///
/// The text is UTF-8, or UTF-16 if a byte-order mark says so. The mark is dropped; line endings stay.
///
/// # Errors
/// Fails if the file cannot be read, is larger than 1 GiB once unpacked, or is in another encoding.
pub(crate) fn read_text(path: &Path) -> Result<String, ReadError> {
    let bytes = read_bytes(path).map_err(ReadError::new);
    bytes
        .and_then(|bytes| decode(&bytes))
        .map_err(|error| error.in_file(path))
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let bytes = if path == Path::new("-") {
        read_limited(io::stdin())?
    } else {
        let file = File::open(path)?;
        check_size(file.metadata()?.len())?;
        read_limited(file)?
    };
    if !bytes.starts_with(&GZIP_MARK) {
        return Ok(bytes);
    }
    read_limited(MultiGzDecoder::new(&bytes[..]))
        .map_err(|cause| io::Error::other(format!("while unpacking its gzip: {cause}")))
}

fn read_limited(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64)?;
    Ok(bytes)
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes > MAX_FILE_BYTES {
        return Err(io::Error::other(
            "the file is larger than the limit of 1 GiB",
        ));
    }
    Ok(())
}

fn decode(bytes: &[u8]) -> Result<String, ReadError> {
    unsupported::check_bytes(bytes)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let is_unreadable = |c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER);
    match text.find(is_unreadable) {
        None => Ok(text.into_owned()),
        Some(offset) => Err(ReadError::at(
            format_args!("line {}", text[..offset].split('\n').count()),
            "this is not UTF-8 text, nor UTF-16 with a byte-order mark; save the file as UTF-8",
        )),
    }
}
