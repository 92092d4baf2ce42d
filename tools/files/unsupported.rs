//! Formats that are recognised and not read. The refusal names each, and how to export one that is.

use serde::de::IgnoredAny;

use super::error::ReadError;
use super::slurm::{SACCT, SINFO};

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

/// With the option `-n` or `-h`, Slurm's first line is data. A cell that says `gpu` must not pass for a header.
pub(super) fn check_header(text: &str) -> Result<(), ReadError> {
    let first_line = text
        .trim_start()
        .split(['\r', '\n'])
        .next()
        .unwrap_or_default();
    let cells = first_line
        .split('|')
        .map(str::trim)
        .filter(|cell| !cell.is_empty());
    let is_number = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit());
    if cells.clone().count() < 3 || !cells.clone().any(is_number) {
        return Ok(());
    }
    let command = if first_line.contains("cpu=") || first_line.contains(":00") {
        SACCT
    } else {
        SINFO
    };
    Err(ReadError::new(format_args!(
        "this looks like Slurm's output without its header; give the output of `{command}`"
    )))
}

/// What `sacct --json`, `sinfo --json` and `scontrol --json` print.
pub(super) fn name_json(json: &str) -> Option<ReadError> {
    #[derive(serde::Deserialize)]
    struct Keys {
        jobs: Option<IgnoredAny>,
        nodes: Option<IgnoredAny>,
        sinfo: Option<IgnoredAny>,
        meta: Option<IgnoredAny>,
    }
    let keys: Keys = serde_json::from_str(json).ok()?;
    keys.meta?;
    let command = keys
        .jobs
        .map(|_| SACCT)
        .or(keys.nodes.or(keys.sinfo).map(|_| SINFO))?;
    Some(ReadError::new(format_args!(
        "this looks like Slurm's JSON, which is not read; give the output of `{command}`"
    )))
}
