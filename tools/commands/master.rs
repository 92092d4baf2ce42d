//! `apportion master`: reads the flags and files, starts logging, and serves until a signal.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use crate::files::policy::PolicyFile;
use crate::files::{Cluster, Columns};
use crate::master::{Credentials, Master, Settings, simulated_allocator};
use clap::builder::RangedU64ValueParser;
use humantime::parse_duration;

use super::output::Stdout;
use super::service::{start_logging, stop_signal};

const EXAMPLES: &str = "\
Examples:
  apportion master --agents 50000
  apportion master --cluster nodes.csv --policy policy.toml --task-duration 1m
  apportion master --listen 127.0.0.1:0 --churn 20 --authorize-delay 50ms";

/// Serve Mesos' v1 HTTP API, in JSON and protobuf, over simulated agents
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Where to listen; port 0 picks one. Any address but loopback needs --credentials
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:5050")]
    listen: SocketAddr,
    /// How many agents to simulate [default: those of --cluster, or 10]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(..=2_000_000))]
    agents: Option<usize>,
    /// Take the agents, and what runs on them, from a file that `inspect` reads
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    #[command(flatten)]
    columns: Columns,
    /// Weights, quota and the allocator's settings, in TOML
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The time between heartbeats
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = parse_duration)]
    heartbeat: Duration,
    /// How long a task runs, unless its label apportion.duration says otherwise
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = parse_duration)]
    task_duration: Duration,
    /// How many times a second some agent reports, changes its revocable estimate or leaves
    #[arg(long, value_name = "RATE", default_value_t = 0.0)]
    churn: f64,
    /// How long each accept waits for authorization
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = parse_duration)]
    authorize_delay: Duration,
    /// Ask for HTTP basic: {"credentials": [{"principal": "...", "secret": "..."}]}
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut settings = Settings::default()
        .heartbeat(args.heartbeat)
        .task_duration(args.task_duration)
        .churn(args.churn)
        .authorize_delay(args.authorize_delay);
    if let Some(path) = &args.credentials {
        settings = settings.credentials(Credentials::read(path)?);
    }
    anyhow::ensure!(
        args.cluster.is_some() || args.columns.is_empty(),
        "--column needs --cluster"
    );
    start_logging()?;
    let policy = args.policy.as_deref().map(PolicyFile::read).transpose()?;
    let read = |path| args.columns.read_cluster(path);
    let cluster = args.cluster.as_deref().map(read).transpose()?;
    for note in cluster.iter().flat_map(Cluster::notes) {
        tracing::info!(?note, "read the cluster");
    }
    if let Some(cluster) = &cluster {
        settings = settings.with_frameworks_of(cluster);
    }
    let master = Master::bind(args.listen, settings)?;
    let (allocator, events) =
        simulated_allocator(cluster.as_ref(), args.agents, &policy.unwrap_or_default())?;
    drop(cluster);

    // The usual soft limit of 1,024 is less than the master's own limit on connections.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }

    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        // Before the address is out, so that whoever has read it can stop the master cleanly.
        let stop = stop_signal()?;
        writeln!(Stdout, "listening on http://{}", master.address())?;
        let Err(error) = master.serve(allocator, events, stop).await else {
            return Ok(ExitCode::SUCCESS);
        };
        tracing::error!(%error, "the master has failed");
        Ok(ExitCode::FAILURE)
    });
    // Dropping the runtime would wait for whatever a blocking thread still does for some client.
    runtime.shutdown_background();
    outcome
}
