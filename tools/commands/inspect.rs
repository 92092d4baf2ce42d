//! `apportion inspect`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::files::{Columns, TaskOptions};

use super::output::Stdout;

const EXAMPLES: &str = "\
Examples:
  apportion inspect nodes.csv
  curl -s http://mesos-master:5050/state | apportion inspect -
  kubectl get nodes -o json | apportion inspect - --json
  apportion inspect --tasks pods.csv --group-by qos
  apportion inspect --tasks jobs.csv.gz --column mem=memory_request:GiB
  sacct -P -a -X -S 2026-01-01 -o JobID,AllocTRES,Eligible,Start,End | apportion inspect --tasks -";

/// Show what a cluster file or task list holds, and what was left out
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A node list in CSV, a Mesos state dump or a Kubernetes node list; - reads standard input
    file: PathBuf,
    /// Print one JSON object, with mem and disk in MB
    #[arg(long)]
    json: bool,
    /// Read the file as a task list
    #[arg(long)]
    tasks: bool,
    /// Count the tasks by this column
    #[arg(long, value_name = "COLUMN", requires = "tasks")]
    group_by: Option<String>,
    /// Has no effect: the columns for requests are always read
    #[arg(long, requires = "tasks")]
    requests: bool,
    #[command(flatten)]
    columns: Columns,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let summary = if args.tasks {
        let options = TaskOptions {
            group_by: args.group_by.as_deref(),

            without_times: false,
        };
        let (_, tasks) = args.columns.read(None, Some(&args.file), options)?;
        tasks.expect("its path was given").summary()
    } else {
        args.columns.read_cluster(&args.file)?.summary()
    };
    if args.json {
        writeln!(Stdout, "{}", serde_json::to_string_pretty(&summary)?)?;
    } else {
        write!(Stdout, "{summary}")?;
    }
    Ok(ExitCode::SUCCESS)
}
