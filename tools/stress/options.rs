//! What to run.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::error::{Result, StressError};
use super::goal::Goal;
use crate::files::policy::PolicyFile;
use crate::files::{Cluster, TaskList};
use apportion::Placement;
use apportion::limits::MAX_THREADS;

pub(crate) const MAX_AGENTS: usize = 2_000_000;
const MAX_FRAMEWORKS: usize = 100_000;
const MAX_REPEATS: usize = 1000;
const RATES: std::ops::RangeInclusive<f64> = 100.0..=1e9;
const SPEEDUPS: std::ops::RangeInclusive<f64> = 1e-3..=1e12;
const FILLS: std::ops::RangeInclusive<f64> = 0.01..=10.0;
pub(crate) const HOTSPOT_AGENTS: usize = 4;

/// A kind of load. It prints and parses as its name in lower case.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Workload {
    /// A master under load: calls of every kind while rounds run.
    #[default]
    Churn,
    /// The same, aimed at four agents.
    Hotspot,
    /// A round, then a decline of every offer.
    Cycle,
    /// `Cycle` with quota on every third role.
    Quota,
    /// `Cycle` with three levels of weighted roles.
    Hierarchy,
    /// `Cycle` with a filter of an hour on every decline.
    Filters,
    /// A round, a task on every offer, then the end of every task.
    Launch,
    /// Rounds that have nothing to do.
    Idle,
    /// Accepts and declines at a fixed rate while full rounds run.
    Latency,
    /// Registering idle agents.
    Add,
    /// Registering agents with running tasks while the driver runs.
    Failover,
    /// A task list, in simulated time.
    Trace,
    /// `Cycle` with a reservation on every agent, and GPUs on some.
    Reserved,
    /// `Cycle` with frameworks that each want one rack.
    Constrained,
    /// The last rounds before every framework has filtered every agent.
    Decliners,
    /// Nested roles, quota, GPUs, constraints, revocable resources and filters at once.
    Mixed,
    /// Tasks are requested, launched and ended on a cluster that is kept about 80% full.
    Place,
}

impl Workload {
    /// Every workload.
    pub(crate) const ALL: &[Self] = &[
        Self::Churn,
        Self::Hotspot,
        Self::Cycle,
        Self::Quota,
        Self::Hierarchy,
        Self::Filters,
        Self::Launch,
        Self::Idle,
        Self::Latency,
        Self::Add,
        Self::Failover,
        Self::Trace,
        Self::Reserved,
        Self::Constrained,
        Self::Decliners,
        Self::Mixed,
        Self::Place,
    ];
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Workload {
    type Err = StressError;

    fn from_str(text: &str) -> Result<Self> {
        let named = Self::ALL
            .iter()
            .find(|each| each.to_string().eq_ignore_ascii_case(text));
        named
            .copied()
            .ok_or_else(|| StressError::new(format!("the workloads are {}", list(Self::ALL))))
    }
}

/// The settings of a stress run, one for each flag of `apportion stress`. What is left empty takes
/// the workload's default.
#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    /// The kind of load.
    pub(crate) workload: Workload,
    /// The sizes of the cluster. Several make a sweep.
    pub(crate) agents: Vec<usize>,
    /// The agents to use in place of uniform ones.
    pub(crate) cluster: Option<Cluster>,
    /// How many frameworks there are.
    pub(crate) frameworks: Option<usize>,
    /// How many roles they share. By default each has its own.
    pub(crate) roles: Option<usize>,
    /// The threads of a round. Several numbers make a sweep.
    pub(crate) threads: Vec<usize>,
    /// The threads that make calls.
    pub(crate) clients: Option<usize>,
    /// Ends each run after this many timed rounds.
    pub(crate) rounds: Option<u64>,
    /// Ends each run after this long by the wall clock.
    pub(crate) duration: Option<Duration>,
    /// Seeds the allocator and the clients. Several make a sweep.
    pub(crate) seeds: BTreeSet<u64>,
    /// Calls a second, made on a schedule and timed from when they were due.
    pub(crate) rate: Option<f64>,
    /// Makes every other round, with its calls, go through one thread's queue.
    pub(crate) one_queue: bool,
    /// How often to make each run.
    pub(crate) repeat: Option<usize>,
    /// Weights, quota and the allocator's settings, each with the name of its file. Several make a sweep.
    pub(crate) policies: Vec<(Option<String>, PolicyFile)>,
    /// What [`Workload::Trace`] plays.
    pub(crate) tasks: Option<TaskList>,
    /// Divides the tasks' arrival times.
    pub(crate) speedup: Option<f64>,
    /// Submits all tasks at the start.
    pub(crate) all_at_once: bool,
    /// Has the frameworks make requests, and the agents share their GPUs.
    pub(crate) requests: bool,
    /// Plays a trace without requests.
    pub(crate) open_offers: bool,
    /// Placements to try in place of the policy's.
    pub(crate) placements: Vec<Placement>,
    /// Fills the agents that have GPUs with tasks that ask for this part of them.
    pub(crate) fill: Option<f64>,
    /// Keeps a row for each run of each task.
    pub(crate) lists_tasks: bool,
    /// Searches for the smallest cluster that meets this goal.
    pub(crate) smallest_for: Option<Goal>,
    /// The name of the cluster file, for the record.
    pub(crate) cluster_file: Option<String>,
    /// The name of the task list, for the record.
    pub(crate) tasks_file: Option<String>,
    /// The column that gave the tasks' roles, for the record.
    pub(crate) group_by: Option<String>,
}

fn require(holds: bool, cause: impl fmt::Display) -> Result<()> {
    holds.then_some(()).ok_or_else(|| StressError::new(cause))
}

impl Options {
    pub(crate) fn check(&self) -> Result<()> {
        self.check_ranges()?;
        self.check_workload()
    }

    pub(crate) fn uses_requests(&self) -> bool {
        self.requests
            || matches!(self.workload, Workload::Place | Workload::Trace) && !self.open_offers
    }

    fn check_ranges(&self) -> Result<()> {
        let counts = [
            ("--agents", &self.agents[..], MAX_AGENTS),
            ("--frameworks", self.frameworks.as_slice(), MAX_FRAMEWORKS),
            ("--roles", self.roles.as_slice(), MAX_FRAMEWORKS),
            ("--threads", &self.threads, MAX_THREADS),
            ("--clients", self.clients.as_slice(), MAX_THREADS),
            ("--repeat", self.repeat.as_slice(), MAX_REPEATS),
        ];
        for (flag, values, most) in counts {
            let fits = values.iter().all(|value| (1..=most).contains(value));
            require(fits, format_args!("{flag} must be from 1 to {most}"))?;
        }
        for (flag, value, range) in [
            ("--rate", self.rate, RATES),
            ("--speedup", self.speedup, SPEEDUPS),
            ("--fill", self.fill, FILLS),
        ] {
            let (least, most) = (range.start(), range.end());
            let fits = value.is_none_or(|value| range.contains(&value));
            require(fits, format_args!("{flag} must be from {least} to {most}"))?;
        }
        require(self.rounds != Some(0), "--rounds must be at least 1")?;
        require(
            self.duration != Some(Duration::ZERO),
            "--duration must be above 0",
        )
    }

    /// A flag that asks for a measurement is refused where it cannot be had.
    fn check_workload(&self) -> Result<()> {
        use Workload::*;
        let flags: [(_, _, &[Workload]); _] = [
            ("--smallest-for", self.smallest_for.is_some(), &[Trace]),
            ("--requests", self.requests, &[Churn, Hotspot, Trace, Place]),
            ("--fill", self.fill.is_some(), &[Trace]),
            ("--tasks-out", self.lists_tasks, &[Trace]),
            ("--rate", self.rate.is_some(), &[Churn, Hotspot, Latency]),
            (
                "--one-queue",
                self.one_queue,
                &[Cycle, Quota, Hierarchy, Reserved, Constrained, Latency],
            ),
            ("--tasks", self.tasks.is_some(), &[Trace]),
            ("--speedup", self.speedup.is_some(), &[Trace]),
            ("--all-at-once", self.all_at_once, &[Trace]),
        ];
        let workload = self.workload;
        for (flag, given, takers) in flags {
            let cause = format_args!(
                "{flag} does not apply to the workload {workload}, only to {}",
                list(takers)
            );
            require(!given || takers.contains(&workload), cause)?;
        }
        require(
            self.smallest_for.is_none() || self.agents.len() <= 1 && self.threads.len() <= 1,
            "--smallest-for chooses the sizes itself, so --agents and --threads take one number each",
        )?;
        require(
            self.placements.is_empty() || self.uses_requests(),
            "--placement picks agents for requests, so it needs --requests, the workload place, or a trace without --open-offers",
        )?;
        let makes_its_agents = matches!(workload, Reserved | Constrained | Mixed | Place);
        require(
            !makes_its_agents || self.cluster.is_none(),
            format_args!(
                "--cluster does not apply to the workload {workload}, which makes its own agents"
            ),
        )?;
        require(
            workload != Trace || self.tasks.is_some(),
            "the workload trace needs --tasks",
        )
    }

    /// A size that the workload fixes is only remarked on, so that one command line can serve them all.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = String> {
        use Workload::{Add, Hierarchy, Hotspot, Mixed, Trace};
        let flags: [(_, _, &[Workload]); 5] = [
            ("--agents", !self.agents.is_empty(), &[Hotspot]),
            ("--frameworks", self.frameworks.is_some(), &[Add, Trace]),
            (
                "--roles",
                self.roles.is_some(),
                &[Add, Hierarchy, Mixed, Trace],
            ),
            ("--clients", self.clients.is_some(), &[Add, Trace]),
            ("--rounds", self.rounds.is_some(), &[Trace]),
        ];
        let unused = flags
            .into_iter()
            .filter(|(_, given, fixers)| *given && fixers.contains(&self.workload));
        unused.map(|(flag, ..)| format!("{flag} has no effect on the workload {}.", self.workload))
    }
}

fn list(workloads: &[Workload]) -> String {
    let names: Vec<String> = workloads.iter().map(Workload::to_string).collect();
    names.join(", ")
}
