//! `apportion stress`.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{Write, stderr};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::files::policy::PolicyFile;
use crate::files::{Columns, TaskOptions};
use crate::stress::{self, Goal, Options, Results, Workload};
use anyhow::{Context, ensure};
use apportion::Placement;
use indicatif::{ProgressBar, ProgressStyle};

use super::output::Stdout;

const AFTER_HELP: &str = "\
Workloads:
  churn        A master under load: calls of every kind while rounds run
  hotspot      The same, aimed at four agents, so that swaps collide
  cycle        A round, then a decline of every offer
  quota        cycle, with quota on every third role
  hierarchy    cycle, with three levels of weighted roles
  filters      cycle, with a filter of an hour on every decline
  reserved     cycle, with a reservation on every agent and GPUs on some
  constrained  cycle, with frameworks that each want one rack
  decliners    The last rounds before every framework has filtered every agent
  mixed        Nested roles, quota, GPUs, constraints, revocable resources and filters
  launch       A round, a task on every offer, then the end of every task
  place        Tasks are requested, launched and ended on a cluster kept 80% full
  idle         Rounds that have nothing to do
  latency      Accepts and declines at a fixed rate while full rounds run
  add          Registering idle agents
  failover     Registering agents with running tasks while the driver runs
  trace        The task list of --tasks, in simulated time

Examples:
  apportion stress
  apportion stress --cluster nodes.csv --duration 10s --report out.html
  apportion stress --cluster nodes.csv --tasks pods.csv --group-by qos --all-at-once
  apportion stress --cluster nodes.csv --tasks pods.csv --smallest-for p95=5min
  apportion stress --cluster nodes.csv --tasks pods.csv --group-by qos --policy none,urgent.toml --seed 1-5
  apportion stress --cluster nodes.csv --tasks pods.csv --tasks-out runs.csv
  apportion stress --cluster nodes.csv --tasks pods.csv --fill 1.3 --placement pack,least-stranded
  apportion stress --workload cycle --agents 1000,10000,100000 --threads 1,2
  apportion stress --workload latency --one-queue
  apportion stress --workload cycle --repeat 5 --json > new.json

Ctrl-C ends a run with the results so far. The exit status is 1 if the auditor found a violation,
or if --smallest-for found no size.";

/// Load the allocator, time it, and audit what it does
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// One of the workloads below [default: churn, or trace with --tasks]
    #[arg(long, value_name = "NAME")]
    workload: Option<Workload>,
    /// How many agents; a list sweeps [default: 10000, or those of --cluster]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    agents: Vec<usize>,
    /// Take the agents from a CSV sheet, a Mesos state dump or a Kubernetes node list
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// How many frameworks [default: 1000, 200 for filters and decliners, or those of --cluster]
    #[arg(long, value_name = "N")]
    frameworks: Option<usize>,
    /// How many roles the frameworks share [default: one each]
    #[arg(long, value_name = "N")]
    roles: Option<usize>,
    /// Weights, quota and the allocator's settings, in TOML; a list tries each, and may include "none"
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// Have frameworks request their tasks, and agents share their GPUs [default for a trace]
    #[arg(long)]
    requests: bool,
    /// Where requests go: pack, spread or least-stranded; a list tries each [default: the policy's, or pack]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    placement: Vec<Placement>,
    /// The threads of a round; a list sweeps [default: one per core]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    threads: Vec<usize>,
    /// The threads that make calls [default: as many as --threads]
    #[arg(long, value_name = "N")]
    clients: Option<usize>,
    /// Stop after this many rounds
    #[arg(long, value_name = "N", conflicts_with = "duration")]
    rounds: Option<u64>,
    /// Stop after this long, such as 10s or 5min
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Seeds the allocator and the clients; a list, or a range such as 1-10, tries each [default: 0]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = seeds)]
    seed: Vec<RangeInclusive<u64>>,
    /// Make this many calls a second, and time each from when it was due
    #[arg(long, value_name = "N")]
    rate: Option<f64>,
    /// In turns, also send all calls and rounds through one thread's queue, as Mesos does
    #[arg(long)]
    one_queue: bool,
    /// Make each run this many times, and give the median and the spread
    #[arg(long, value_name = "N")]
    repeat: Option<usize>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Also write the results as one self-contained HTML page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Play this task list in simulated time
    #[arg(long, value_name = "FILE", help_heading = "Traces")]
    tasks: Option<PathBuf>,
    /// Play it with open offers, as Mesos would: no gangs, priorities or shared GPUs
    #[arg(long, requires = "tasks", conflicts_with_all = ["requests", "fill"], help_heading = "Traces")]
    open_offers: bool,
    /// The column that gives each task's role
    #[arg(
        long,
        value_name = "COLUMN",
        requires = "tasks",
        help_heading = "Traces"
    )]
    group_by: Option<String>,
    /// Let tasks arrive this many times as fast; they run as long as before
    #[arg(long, value_name = "X", requires = "tasks", help_heading = "Traces")]
    speedup: Option<f64>,
    /// Submit every task at the start
    #[arg(
        long,
        requires = "tasks",
        conflicts_with = "speedup",
        help_heading = "Traces"
    )]
    all_at_once: bool,
    /// Search for the fewest agents that keep a wait within a time, as in p95=5min
    #[arg(
        long,
        value_name = "PERCENTILE=TIME",
        requires = "tasks",
        help_heading = "Traces"
    )]
    smallest_for: Option<Goal>,
    /// Place tasks that never end until they have asked for this part of the GPUs, such as 1.3
    #[arg(long, value_name = "PART", requires = "tasks", conflicts_with_all = ["speedup", "all_at_once", "smallest_for"], help_heading = "Traces")]
    fill: Option<f64>,
    /// Write a CSV row for each run of each task
    #[arg(long, value_name = "FILE", requires = "tasks", help_heading = "Traces")]
    tasks_out: Option<PathBuf>,
    #[command(flatten)]
    columns: Columns,
}

fn seeds(text: &str) -> anyhow::Result<RangeInclusive<u64>> {
    const MOST: u64 = 1000;
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last): (u64, u64) = (first.parse()?, last.parse()?);
    ensure!(
        first <= last && last - first < MOST,
        "a range goes upwards, over at most {MOST} seeds"
    );
    Ok(first..=last)
}

impl Args {
    /// The policies to try. A file whose name has a comma, or is `none`, is still that file.
    fn policies(&self) -> Vec<Option<PathBuf>> {
        let lists = self.policy.iter().flat_map(|path| match path.to_str() {
            Some(list) if !path.exists() => list.split(',').map(PathBuf::from).collect(),
            _ => vec![path.clone()],
        });
        let mut policies = Vec::new();
        for policy in lists.map(|path| (path != Path::new("none") || path.exists()).then_some(path))
        {
            if !policies.contains(&policy) {
                policies.push(policy);
            }
        }
        policies
    }

    fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        [self.cluster.clone(), self.tasks.clone()]
            .into_iter()
            .chain(self.policies())
            .flatten()
    }

    /// Better to learn of a bad path now than after a long run.
    fn check_output(&self, path: &Path) -> anyhow::Result<()> {
        ensure!(path != Path::new("-"), "it needs a file");
        let Ok(existing) = path.canonicalize() else {
            File::create_new(path)?;
            return Ok(fs::remove_file(path)?);
        };
        let mut inputs = self.inputs().flat_map(|input| input.canonicalize());
        ensure!(
            !inputs.any(|input| input == existing),
            "it is an input of this run"
        );
        File::options().write(true).open(path)?;
        Ok(())
    }

    fn options(&self) -> anyhow::Result<Options> {
        let piped = self.inputs().filter(|path| path == Path::new("-"));
        ensure!(piped.count() <= 1, "only one file can be standard input");
        let how = TaskOptions {
            group_by: self.group_by.as_deref(),
            without_times: self.fill.is_some(),
        };
        let (cluster, tasks) =
            self.columns
                .read(self.cluster.as_deref(), self.tasks.as_deref(), how)?;
        let name = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let policies = self.policies().into_iter().map(|path| {
            let policy = path.as_deref().map(PolicyFile::read).transpose()?;
            Ok((name(&path), policy.unwrap_or_default()))
        });
        let implied = self.tasks.as_ref().map(|_| Workload::Trace);
        Ok(Options {
            workload: self.workload.or(implied).unwrap_or_default(),
            agents: self.agents.clone(),
            cluster,
            frameworks: self.frameworks,
            roles: self.roles,
            threads: self.threads.clone(),
            clients: self.clients,
            rounds: self.rounds,
            duration: self.duration,
            seeds: self.seed.iter().cloned().flatten().collect(),
            rate: self.rate,
            one_queue: self.one_queue,
            repeat: self.repeat,
            policies: policies.collect::<anyhow::Result<_>>()?,
            tasks,
            speedup: self.speedup,
            all_at_once: self.all_at_once,
            requests: self.requests,
            open_offers: self.open_offers,
            placements: self.placement.clone(),
            fill: self.fill,
            lists_tasks: self.tasks_out.is_some(),
            smallest_for: self.smallest_for,
            cluster_file: name(&self.cluster),
            tasks_file: name(&self.tasks),
            group_by: self.group_by.clone(),
        })
    }
}

/// Runs with a progress bar, until the end or Ctrl-C. A second Ctrl-C gives up at once.
fn run_watched(options: &Options) -> anyhow::Result<Results> {
    const STEPS: u64 = 1000;
    const KILLED_BY_SIGINT: i32 = 130;
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Relaxed) {
            std::process::exit(KILLED_BY_SIGINT);
        }
    })
    .context("cannot catch Ctrl-C")?;
    if cfg!(debug_assertions) {
        let _ = writeln!(
            stderr(),
            "warning: this is a debug build, so its timings mean nothing; build with --release"
        );
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}")?;
    let bar = ProgressBar::new(STEPS)
        .with_style(style)
        .with_message(options.workload.to_string());
    let results = stress::run(options, &mut |done| {
        bar.set_position((done * STEPS as f64) as u64);
        !INTERRUPTED.load(Relaxed)
    });
    bar.finish_and_clear();
    Ok(results?)
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    type Contents = fn(&Results) -> Cow<[u8]>;
    let outputs: [(_, _, Contents); 2] = [
        ("the report", &args.report, |results| {
            results.to_html().into_bytes().into()
        }),
        ("the tasks", &args.tasks_out, |results| {
            results.tasks_csv().into()
        }),
    ];
    let outputs = outputs.map(|(what, path, contents)| {
        let path = path.as_deref()?;
        Some((
            path,
            format!("cannot write {what} to {}", path.display()),
            contents,
        ))
    });
    ensure!(
        args.report.is_none() || args.report != args.tasks_out,
        "--report and --tasks-out name one file"
    );
    for (path, failure, _) in outputs.iter().flatten() {
        args.check_output(path).context(failure.clone())?;
    }
    let results = run_watched(&args.options()?)?;
    // No output is lost because another cannot be written.
    let written: Vec<_> = (outputs.into_iter().flatten())
        .map(|(path, failure, contents)| fs::write(path, contents(&results)).context(failure))
        .collect();
    if args.json {
        writeln!(Stdout, "{}", results.to_json())?;
    } else {
        write!(Stdout, "{results}")?;
    }
    written.into_iter().collect::<anyhow::Result<()>>()?;
    let failed = results.violations() > 0 || results.missed_goal();
    Ok(ExitCode::from(u8::from(failed)))
}
