//! Plays a task list in simulated time. Each group of tasks is a framework in a role of its own.
//!
//! `play` is the loop, and `simulation` its state. The frameworks are those of `open_offers` or
//! of `requests`, and `fill` is another loop for the latter.
//! `why` asks the allocator about the waits, and afterwards `summary` sums up the log of runs.

mod amounts;
mod arrivals;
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

use std::time::Instant;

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
    let list = arrivals::fitted_list(run)?;
    let jobs = arrivals::jobs(&list, run)?;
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
    let mut simulation = Simulation::new(testbed(&jobs, run)?, &jobs, origin, options.lists_tasks);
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
    run.notes
        .extend(list.notes().iter().cloned().chain(notes(&tasks, options)));
    run.tasks = Some(tasks);
    simulation.testbed.close(&mut run.meter);
    Ok(())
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
        // Open offers must reach every agent that some task of the framework may use.
        let kinds = jobs
            .kinds
            .iter()
            .filter(|kind| jobs.mode == Mode::OpenOffers && kind.group == group);
        let spec = spec.with_tolerations(kinds.flat_map(|kind| &kind.selector.tolerations));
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
        let what = if tasks.requests {
            "Above one GPU, a part"
        } else {
            "A part of a GPU"
        };
        notes.push(format!(
            "{what} counts as a whole one; tasks rounded up: {rounded}."
        ));
    }
    if tasks.requests
        && tasks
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
    match &options.cluster {
        None if tasks.requests => notes.push("Without --cluster, every agent has 24 CPUs and 4 GiB of memory, and every fourth has 4 GPUs.".to_owned()),
        None => notes.push("Without --cluster, every agent has 24 CPUs, 4 GiB of memory and no GPU.".to_owned()),
        Some(file) => {
            let open = options.tasks.as_ref().map_or(0, |list| file.open_to(list).agents().len());
            let closed = file.agents().len() - open;
            notes.extend((closed > 0).then(|| format!("Left out, since they are inactive or no task tolerates their taints: agents ({closed})")));
        }
    }
    notes
}
