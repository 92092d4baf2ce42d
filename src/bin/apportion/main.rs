//! The command line. Each subcommand has a file with its `Args` and its `run`.

mod compare;
mod completions;
mod inspect;
#[cfg(feature = "master")]
mod master;
mod output;
mod replay;
mod stress;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[cfg(not(feature = "system-malloc"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The status for any error that `run` returns, and the one that clap uses. A subcommand whose check
/// failed returns `Ok(ExitCode::FAILURE)`, which is 1.
const BAD_INPUT: u8 = 2;

const AFTER_HELP: &str = "\
Examples:
  apportion stress
  apportion replay scenario.jsonl
  apportion master --agents 50000
  apportion inspect nodes.csv
  kubectl get nodes -o json | apportion inspect -
  apportion completions bash

Exit status:
  0 fine, 1 a check failed, 2 bad input or usage";

/// A lock-free, parallel resource allocator that makes the decisions of Apache Mesos.
#[derive(Parser)]
#[command(name = "apportion", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Stress(Box<stress::Args>),
    Compare(compare::Args),
    Replay(replay::Args),
    #[cfg(feature = "master")]
    Master(master::Args),
    Inspect(inspect::Args),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Stress(args) => stress::run(*args),
        Command::Compare(args) => compare::run(args),
        Command::Replay(args) => replay::run(args),
        #[cfg(feature = "master")]
        Command::Master(args) => master::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Completions(args) => completions::run(args),
    };
    result.unwrap_or_else(|error| {
        // If standard error is closed too, the status is all that can be told.
        let _ = writeln!(std::io::stderr(), "error: {error:#}");
        ExitCode::from(BAD_INPUT)
    })
}
