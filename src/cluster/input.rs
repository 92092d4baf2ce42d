//! From a path to text, for every kind of file that the binary reads.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::ReadError;

const MAX_FILE_BYTES: u64 = 1 << 30;

/// Reads a file, or standard input if `path` is `-`.
///
/// The text is UTF-8, or UTF-16 if a byte-order mark says so. The mark is dropped; line endings stay.
///
/// # Errors
/// Fails if the file cannot be read, is larger than 1 GiB, or is in another encoding.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    let bytes = read_bytes(path).map_err(ReadError::new);
    bytes
        .and_then(|bytes| decode(&bytes))
        .map_err(|error| error.in_file(path))
}

pub(super) fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if is_standard_input(path) {
        io::stdin()
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        check_size(file.metadata()?.len())?;
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    }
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
