//! Formats that are recognised and not read. The refusal names each, and how to export one that is.

use super::error::ReadError;

/// Where a format's mark stands, the mark, and what to tell the user.
const BINARY: [(usize, &[u8], &str); 7] = [
    (
        0,
        b"PK\x03\x04",
        "a zip archive or a workbook; unzip it, or save the sheet as CSV",
    ),
    (
        0,
        b"\xd0\xcf\x11\xe0",
        "an Excel workbook; save the sheet as CSV",
    ),
    (0, b"PAR1\x15", "a Parquet file; export it as CSV"),
    (0, b"\xfd7zXZ", "packed with xz; pipe it through `xz -dc`"),
    (
        0,
        b"\x28\xb5\x2f\xfd",
        "packed with zstd; pipe it through `zstd -dc`",
    ),
    (
        4,
        b"1AY&SY",
        "packed with bzip2; pipe it through `bzip2 -dc`",
    ),
    (
        257,
        b"ustar",
        "a tar archive; take the file out with `tar -xf`",
    ),
];

const SINFO: &str = "sinfo -N -o '%n|%P|%c|%m|%G'";
const SACCT: &str = "sacct -P -a -o JobID,Account,AllocTRES,Submit,Start,End,Elapsed";
const KUBECTL: &str = "kubectl get nodes -o json";

/// Words that one line of a format holds, the format's name, and the command to use in its place.
const TEXT: [(&[&str], &str, &str); 9] = [
    (
        &["NodeName="],
        "a slurm.conf or the output of `scontrol show nodes`",
        SINFO,
    ),
    (&["SlurmctldHost="], "a slurm.conf", SINFO),
    (
        &["PARTITION ", " AVAIL "],
        "the table that sinfo prints",
        SINFO,
    ),
    (
        &["NODELIST ", " NODES "],
        "the table that sinfo prints",
        SINFO,
    ),
    (
        &["JobID ", "  "],
        "the table that sacct prints without -P",
        SACCT,
    ),
    (
        &["JobId=", "JobName="],
        "the output of `scontrol show jobs`",
        SACCT,
    ),
    (
        &["NAME ", " STATUS ", " ROLES "],
        "the table that kubectl prints",
        KUBECTL,
    ),
    (
        &["NAME ", " CPU(cores) "],
        "the output of `kubectl top`",
        KUBECTL,
    ),
    (
        &["Allocatable:"],
        "the output of `kubectl describe nodes`",
        KUBECTL,
    ),
];

const LINES_SEARCHED: usize = 1000;

pub(super) fn check_bytes(bytes: &[u8]) -> Result<(), ReadError> {
    let is_marked = |at: usize, mark| bytes.get(at..).is_some_and(|rest| rest.starts_with(mark));
    match BINARY.iter().find(|(at, mark, _)| is_marked(*at, mark)) {
        Some((.., advice)) => Err(ReadError::new(format_args!("this is {advice}"))),
        None => Ok(()),
    }
}

/// For text in which no reader found its format.
pub(super) fn name_text(text: &str) -> Option<ReadError> {
    let mut lines = (1..=LINES_SEARCHED).zip(text.lines());
    lines.find_map(|(number, line)| {
        if line == "{" || line.starts_with("{\"") {
            let cause = "JSON starts here; remove the text above it";
            return Some(ReadError::at(format_args!("line {number}"), cause));
        }
        let mut formats = TEXT.iter();
        let (_, name, command) =
            formats.find(|(words, ..)| words.iter().all(|word| line.contains(word)))?;
        Some(ReadError::new(format_args!(
            "this looks like {name}, which is not read; give the output of `{command}`"
        )))
    })
}
