//! `apportion replay`.

use std::io::{Write, stderr};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::files::read_text;
use crate::replay::{ReplayError, Scenario, write_back};
use anyhow::Context;
use apportion::limits::MAX_THREADS;

use super::output::Stdout;
use crate::BAD_INPUT;

const EXAMPLES: &str = r#"Examples:
  apportion replay tests/conformance/*/*.jsonl --threads 4
  apportion replay what-if.jsonl --record

A scenario has one op on each line:
  {"op":"config"}
  {"op":"add_agent","id":"a1","resources":"cpus:4;mem:1024"}
  {"op":"add_framework","id":"web","roles":["prod"]}
  {"op":"allocate"}
  {"op":"decline","offer":"o1","refuse_seconds":60}
  {"op":"explain","framework":"web"}"#;

/// Run scenario files, and check or print the offers that they lead to
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Scenarios, with one JSON object on each line; - reads standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Threads that share each round [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_THREADS as i64))]
    threads: Option<u16>,
    /// Write each file back with its missing expectations filled in; for -, print it
    #[arg(long)]
    record: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (mut passed, mut status) = (0, 0);
    for file in &args.files {
        match replay(file, &args) {
            Ok(()) => passed += 1,
            Err(error) => {
                let is_mismatch = error.downcast_ref().is_some_and(ReplayError::is_mismatch);
                let (word, code) = match is_mismatch {
                    true => ("mismatch", 1),
                    false => ("error", BAD_INPUT),
                };
                status = status.max(code);
                writeln!(stderr(), "{word}: {error:#}")?;
            }
        }
    }
    if !args.prints_recording() {
        writeln!(Stdout, "{passed} of {} passed", args.files.len())?;
    }
    Ok(ExitCode::from(status))
}

impl Args {
    /// Then nothing else may go to standard output.
    fn prints_recording(&self) -> bool {
        self.record && self.files.iter().any(|file| file == "-")
    }
}

fn replay(file: &Path, args: &Args) -> anyhow::Result<()> {
    let name = match file == "-" {
        true => "standard input".to_owned(),
        false => file.display().to_string(),
    };
    let text = read_text(file)?;
    let scenario: Scenario = text.parse().context(name.clone())?;
    for note in scenario.notes() {
        writeln!(stderr(), "note: {name}: {note}")?;
    }
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let mut heading = (args.files.len() > 1).then(|| format!("{name}:\n"));
    let mut printed = Ok(());
    let recorded = scenario.replay(args.threads.map_or_else(cores, usize::from), |answer| {
        if printed.is_ok() && !args.prints_recording() {
            printed = write!(Stdout, "{}{answer}", heading.take().unwrap_or_default());
        }
    });
    let recorded = recorded.context(name.clone())?;
    printed?;
    if args.record && file == "-" {
        write!(Stdout, "{recorded}")?;
    } else if args.record && recorded != text {
        write_back(file, &recorded).with_context(|| format!("{name}: cannot write it back"))?;
    }
    Ok(())
}
