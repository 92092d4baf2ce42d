//! Plays a task list in simulated time. Each group of tasks is a framework in a role of its own.
//!
//! `play` is the loop, and `simulation` its state. The frameworks are those of `open_offers`.
//! Afterwards `summary` sums up the log of runs, and `why` explains the longest waits from it.

mod amounts;
mod backlog;
mod fit_tree;
mod fragments;
mod jobs;
mod open_offers;
mod play;
mod simulation;
mod space;
mod summary;
mod usage;
mod why;

use std::time::{Duration, Instant};

use super::error::{Result, StressError};
use super::fleet::known;
use super::options::Options;
use super::output::tasks::Tasks;
use super::output::units::{count, percent};
use super::run::Run;
use super::testbed::Testbed;
use crate::Quantities;
use crate::cluster::{Task, TaskList};
use jobs::Jobs;
use open_offers::OpenOffers;
use simulation::Simulation;

/// A trace that never uses this much of any resource, and seldom waits, says little of its cluster.
const LIGHT_LOAD: f64 = 0.5;

pub(super) fn run(run: &mut Run) -> Result<()> {
    let options = run.options;
    let list = options
        .tasks
        .as_ref()
        .expect("the options have been checked");
    let (jobs, origin) = (Jobs::new(arrivals(list, options)), Instant::now());
    // Twice, to leave room for the filters that outlast the last task.
    if origin
        .checked_add(jobs.longest_schedule().saturating_mul(2))
        .is_none()
    {
        return Err(StressError::new(
            "the tasks' times add up to more than the clock can count",
        ));
    }
    let mut simulation = Simulation::new(testbed(&jobs, run)?, &jobs, origin);
    play::play(&mut simulation, &mut OpenOffers::default(), run);
    let tasks = summary::tasks(&simulation, options);
    run.notes
        .extend(list.notes().iter().cloned().chain(notes(&tasks, options)));
    run.tasks = Some(tasks);
    simulation.testbed.close(&mut run.meter);
    Ok(())
}

/// The tasks with their arrival times as the options squeeze them, earliest first.
fn arrivals<'a>(list: &'a TaskList, options: &Options) -> Vec<(&'a Task, Duration)> {
    let arrival = |task: &Task| match (options.all_at_once, options.speedup) {
        (true, _) => Duration::ZERO,
        (_, None) => task.arrival(),
        (_, Some(speedup)) => Duration::try_from_secs_f64(task.arrival().as_secs_f64() / speedup)
            .unwrap_or(Duration::MAX),
    };
    let mut arrivals: Vec<_> = list
        .tasks()
        .iter()
        .map(|task| (task, arrival(task)))
        .collect();
    arrivals.sort_by_key(|(task, _)| task.arrival());
    arrivals
}

/// The cluster, with a suppressed framework for each group.
fn testbed(jobs: &Jobs, run: &mut Run) -> Result<Testbed> {
    // Mesos offers nothing with less than one of these, so a task that needs less could wait for ever.
    let usual: [Quantities; 2] = ["cpus:0.01", "mem:32"].map(known);
    let mut needs = jobs.kinds.iter().map(|kind| kind.resources.quantities());
    if needs.any(|needs| !usual.iter().any(|minimum| needs.covers(minimum))) {
        let anything = amounts::NAMES.map(|name| known(&format!("{name}:0.001")));
        run.config = run.config.clone().min_allocatable(anything);
    }
    let mut testbed = Testbed::populated(run, |_, _| ())?;
    for (group, &role) in jobs.roles.iter().enumerate() {
        let spec = run
            .fleet
            .describe(&format!("group-{group}"), vec![role.clone()]);
        testbed.add_framework(spec.with_suppressed([role.clone()]))?;
    }
    Ok(testbed)
}

fn notes(tasks: &Tasks, options: &Options) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some((name, used)) = tasks.busiest_resource()
        && used.peak < LIGHT_LOAD
        && tasks.wait_seconds.p95 == 0.0
        && tasks.unfinished == 0
        && tasks.finished > tasks.unplaceable
    {
        notes.push(format!(
            "The trace barely loads this cluster: at its peak it uses {} of the {name}. \
             Fewer --agents, --speedup or --all-at-once would load it, and --smallest-for finds the size that it needs.",
            percent(used.peak)
        ));
    }
    if tasks.rounded_gpu_tasks > 0 {
        let rounded = count(tasks.rounded_gpu_tasks as u64);
        notes.push(format!(
            "A part of a GPU counts as a whole one; tasks rounded up: {rounded}."
        ));
    }
    if options.repeat.is_some() && options.unstable.seeds.len() <= 1 {
        notes.push("--repeat keeps the seed, so every repeat has the same waits. --seed 1-10 shows their spread.".to_owned());
    }
    if options.cluster.is_none() {
        notes.push(
            "Without --cluster, every agent has 24 CPUs, 4 GiB of memory and no GPU.".to_owned(),
        );
    }
    notes
}
