//! `apportion completions`.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use super::output::Stdout;
use crate::Cli;

const EXAMPLES: &str = "\
Examples:
  source <(apportion completions bash)
  apportion completions fish > ~/.config/fish/completions/apportion.fish";

/// Print a script that completes apportion's arguments in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The shell to write it for
    shell: Shell,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generator panics if a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "apportion", &mut script);
    Stdout.write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
