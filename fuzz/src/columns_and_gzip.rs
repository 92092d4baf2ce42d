//! Any bytes as a file, whose first line holds `--column` flags if it starts with one.
//! It reads the same in gzip, and gzip that is damaged does not panic.

use std::io::Write;

use crate::checks::{check_cluster, check_tasks};
use crate::files::{Columns, TaskOptions};
use clap::Parser;
use flate2::Compression;
use flate2::write::GzEncoder;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    columns: Columns,
}

/// What the file says as a cluster, and as a task list.
fn read(columns: &Columns, bytes: &[u8]) -> [Option<String>; 2] {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let options = TaskOptions::default();
    let cluster = columns
        .read_cluster(file.path())
        .ok()
        .inspect(check_cluster);
    let tasks = columns.read(None, Some(file.path()), options).ok();
    let tasks = tasks.and_then(|(_, tasks)| tasks).inspect(check_tasks);
    [
        cluster.map(|it| it.summary().to_string()),
        tasks.map(|it| it.summary().to_string()),
    ]
}

pub fn run(bytes: &[u8]) {
    let end = bytes.iter().position(|byte| *byte == b'\n');
    let (flags, file) = bytes.split_at(end.filter(|_| bytes.starts_with(b"--column")).unwrap_or(0));
    let flags = format!("inspect {}", String::from_utf8_lossy(flags));
    let Ok(Flags { columns }) = Flags::try_parse_from(flags.split_whitespace()) else {
        return;
    };
    let plain = read(&columns, file);
    if !file.starts_with(&[0x1f, 0x8b]) {
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(file).unwrap();
        assert_eq!(read(&columns, &packed.finish().unwrap()), plain);
    }
}
