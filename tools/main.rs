//! The `apportion` binary. It is a crate of its own, so it sees only the library's public interface.

mod commands;
mod files;
mod framework_text;
#[cfg(feature = "kubernetes")]
mod kubernetes;
#[cfg(feature = "master")]
mod master;
#[cfg(any(feature = "kubernetes", feature = "master"))]
mod prometheus;
mod replay;
mod report;
mod stress;
mod table;
mod trace;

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
    Stress(Box<commands::stress::Args>),
    Compare(commands::compare::Args),
    Replay(commands::replay::Args),
    #[cfg(feature = "master")]
    Master(commands::master::Args),
    #[cfg(feature = "kubernetes")]
    Kubernetes(commands::kubernetes::Args),
    Inspect(commands::inspect::Args),
    Completions(commands::completions::Args),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Stress(args) => commands::stress::run(*args),
        Command::Compare(args) => commands::compare::run(args),
        Command::Replay(args) => commands::replay::run(args),
        #[cfg(feature = "master")]
        Command::Master(args) => commands::master::run(args),
        #[cfg(feature = "kubernetes")]
        Command::Kubernetes(args) => commands::kubernetes::run(args),
        Command::Inspect(args) => commands::inspect::run(args),
        Command::Completions(args) => commands::completions::run(args),
    };
    result.unwrap_or_else(|error| {
        // If standard error is closed too, the status is all that can be told.
        let _ = writeln!(std::io::stderr(), "error: {error:#}");
        ExitCode::from(BAD_INPUT)
    })
}
