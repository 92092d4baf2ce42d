//! `apportion kubernetes`: reads the flags and files, starts logging, and schedules until a signal.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpListener;

use super::output::Stdout;
use super::service::{start_logging, stop_signal};
use crate::files::policy::PolicyFile;
use crate::kubernetes::{Candidate, Status, connect, serve};

const EXAMPLES: &str = "\
Examples:
  apportion kubernetes
  apportion kubernetes --kubeconfig admin.conf --policy policy.toml";

/// Schedule the pods of a Kubernetes cluster that name this scheduler
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// How to reach the API server [default: as kubectl does, or else the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The schedulerName of its pods, and the name of its Lease in kube-system
    #[arg(long, value_name = "NAME", default_value = "apportion", value_parser = parse_name)]
    scheduler_name: String,
    /// Weights, quota and the allocator's settings, in TOML
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Where to serve /health and /metrics, without authentication; port 0 picks one
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:10260")]
    listen: SocketAddr,
}

fn parse_name(name: &str) -> Result<String, &'static str> {
    let is_allowed = |each: char| each.is_ascii_lowercase() || each.is_ascii_digit() || each == '-';
    let is_part = |part: &str| {
        !part.is_empty() && part.chars().all(is_allowed) && part.trim_matches('-') == part
    };
    match name.len() <= 253 && name.split('.').all(is_part) {
        true => Ok(name.into()),
        false => Err("it must be a DNS name in lower case, such as batch-scheduler"),
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    start_logging()?;
    let policy = args
        .policy
        .as_deref()
        .map(PolicyFile::read)
        .transpose()?
        .unwrap_or_default();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let client = connect(args.kubeconfig.as_deref()).await?;
        let listener = TcpListener::bind(args.listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {}", args.listen))?;
        // Before the address is out, so that whoever has read it can stop the scheduler cleanly.
        let stop = stop_signal()?;
        writeln!(Stdout, "listening on http://{}", listener.local_addr()?)?;

        let status = Arc::new(Status::default());
        tokio::spawn(serve(listener, Arc::clone(&status)));
        let candidate = Candidate {
            client,
            scheduler_name: &args.scheduler_name,
            policy: &policy,
            status: &status,
        };
        if let Err(error) = candidate.run(stop).await {
            tracing::error!(%error, "the scheduler has failed");
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    })
}
