//! `apportion compare`.

use std::io::Write;
use std::num::ParseFloatError;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::stress::{Comparison, Results};

use super::output::Stdout;

const EXAMPLES: &str = "\
Examples:
  apportion stress --workload cycle --repeat 5 --json > new.json
  apportion compare old.json new.json
  apportion compare old.json new.json --threshold 10";

/// Show what changed between two results of stress --json, and two traces role by role
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The result to compare against; - reads standard input
    old: PathBuf,
    /// The result to judge; - reads standard input
    new: PathBuf,
    /// Exit with 1 if a main figure is worse by more than this many percent, or the new run has a violation
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    threshold: Option<f64>,
}

fn percent(text: &str) -> Result<f64, ParseFloatError> {
    text.strip_suffix('%').unwrap_or(text).parse()
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (old, new) = (Results::read(&args.old)?, Results::read(&args.new)?);
    let comparison = Comparison::new(&old, &new, args.threshold)?;
    write!(Stdout, "{comparison}")?;
    Ok(ExitCode::from(u8::from(comparison.regressions() > 0)))
}
