//! Plays a task list in simulated time. Each group of tasks is a framework in a role of its own.
//!
//! `play` is the loop, and `simulation` its state. The frameworks are those of `open_offers` or
//! of `requests`, and `fill` is another loop for the latter.
//! Afterwards `summary` sums up the log of runs, and `why` explains the longest waits from it.

mod amounts;
mod backlog;
mod fill;
mod fit_tree;
mod fragments;
mod jobs;
mod open_offers;
mod play;
mod requests;
mod simulation;
mod space;
mod stranded;
mod summary;
mod task_rows;
mod usage;
mod why;

use std::borrow::Cow;
use std::time::{Duration, Instant};

use crate::files::{Agent, Task, TaskList};
use crate::stress::error::{Result, StressError};
use crate::stress::fleet::known;
use crate::stress::options::Options;
use crate::stress::output::tasks::Tasks;
use crate::stress::output::units::{count, percent};
use crate::stress::run::Run;
use crate::stress::testbed::Testbed;
use apportion::Quantities;
use jobs::{Jobs, Mode};
use open_offers::OpenOffers;
use requests::{MOST_REQUESTED, Requests};
use simulation::Simulation;

/// A trace that never uses this much of any resource, and seldom waits, says little of its cluster.
const LIGHT_LOAD: f64 = 0.5;

pub(crate) fn run(run: &mut Run) -> Result<()> {
    let options = run.options;
    let list = options
        .tasks
        .as_ref()
        .expect("the options have been checked");
    let list = match run
        .fleet
        .cluster
        .as_ref()
        .filter(|_| options.uses_requests())
    {
        Some(cluster) => Cow::Owned(list.split_to_fit(cluster.agents().iter().map(Agent::total))),
        None => Cow::Borrowed(list),
    };
    let jobs = match options.fill {
        Some(part) => {
            let gpus = part * run.fleet.total().get("gpus").unwrap_or(&0.0);
            Jobs::new(fill::arrivals(&list, gpus, run.setting.seed)?, Mode::Fill)
        }
        None if options.uses_requests() => Jobs::new(arrivals(&list, options), Mode::Requests),
        None => Jobs::new(arrivals(&list, options), Mode::OpenOffers),
    };
    let origin = Instant::now();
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
    simulation.agents.check_attributes(&jobs)?;
    let mut fill_curve = Vec::new();
    match jobs.mode {
        Mode::OpenOffers => play::play(&mut simulation, &mut OpenOffers::default(), run),
        Mode::Requests => play::play(&mut simulation, &mut Requests::default(), run),
        Mode::Fill => fill_curve = fill::play(&mut simulation, run),
    }
    run.meter.launched = simulation.runs.len() as u64;
    if options.lists_tasks {
        run.tasks_csv = task_rows::csv(&simulation);
    }
    let tasks = summary::tasks(&simulation, options, fill_curve);
    run.notes.extend(
        list.notes()
            .iter()
            .cloned()
            .chain(notes(&tasks, &jobs, options)),
    );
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

fn notes(tasks: &Tasks, jobs: &Jobs, options: &Options) -> Vec<String> {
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
        let what = if tasks.requests {
            "Above one GPU, a part"
        } else {
            "A part of a GPU"
        };
        notes.push(format!(
            "{what} counts as a whole one; tasks rounded up: {rounded}."
        ));
    }
    if !tasks.requests {
        notes.push("Tasks took open offers, as in Mesos. With --requests they ask for what they need, share GPUs, and can be gangs or preemptible.".to_owned());
        let gangs = jobs.all.iter().filter(|job| job.task.gang() > 1).count();
        notes.extend((gangs > 0).then(|| {
            format!(
                "Without --requests a job on several machines must fit on one; such jobs: {}.",
                count(gangs as u64)
            )
        }));
    } else if tasks
        .history
        .iter()
        .any(|moment| moment.waiting > MOST_REQUESTED)
    {
        notes.push(format!(
            "Only {} of the waiting tasks were requested at a time, the oldest first.",
            count(MOST_REQUESTED as u64)
        ));
    }
    if options.repeat.is_some() && options.seeds.len() <= 1 {
        notes.push("--repeat keeps the seed, so every repeat has the same waits. --seed 1-10 shows their spread.".to_owned());
    }
    if options.cluster.is_none() {
        notes.push(
            "Without --cluster, every agent has 24 CPUs, 4 GiB of memory and no GPU.".to_owned(),
        );
    }
    notes
}
