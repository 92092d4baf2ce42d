//! `--fill`: how much of the GPUs a placement can hand out, as Weng et al. measure it in "Beware of
//! Fragmentation", USENIX ATC 2023.
//!
//! The list is shuffled, and padded with random copies or cut until it asks for the given part of
//! the GPUs. Its tasks arrive one at a time and never end, and one that does not fit is dropped.

use std::time::Duration;

use rand::SeedableRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::amounts::{GPUS, NAMES};
use super::play::{Frameworks, may_go_on, round};
use super::requests::Requests;
use super::simulation::{Fate, Simulation};
use super::stranded::Stranded;
use super::why;
use crate::files::{Task, TaskList};
use crate::stress::error::{Result, StressError};
use crate::stress::output::tasks::FillPoint;
use crate::stress::output::units::count;
use crate::stress::run::Run;

const MOST_TASKS: u64 = 10_000_000;
/// The curve has a point for each such part of the GPUs that has been asked for.
const STEP: f64 = 0.02;

/// The tasks that ask for `gpus` GPUs in all, a second apart.
pub(super) fn arrivals(list: &TaskList, gpus: f64, seed: u64) -> Result<Vec<(&Task, Duration)>> {
    let (tasks, asks) = (list.tasks(), |task: &Task| {
        task.gpus_asked().millis() as f64
    });
    let (listed, mut left) = (tasks.iter().map(asks).sum::<f64>(), (gpus * 1e3).round());
    if listed == 0.0 {
        return Err(StressError::new(
            "--fill needs a list in which some task asks for GPUs",
        ));
    }
    if left / listed * tasks.len() as f64 > MOST_TASKS as f64 {
        return Err(StressError::new(format_args!(
            "--fill would take more than {} tasks to ask for that many GPUs",
            count(MOST_TASKS)
        )));
    }
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut shuffled: Vec<&Task> = tasks.iter().collect();
    shuffled.shuffle(random);
    let endless = shuffled
        .into_iter()
        .chain(std::iter::from_fn(|| tasks.choose(random)));
    let within = endless.take_while(|task| {
        left -= asks(task);
        left >= 0.0
    });
    let arrivals: Vec<_> = within.zip((0..).map(Duration::from_secs)).collect();
    match arrivals.is_empty() {
        true => Err(StressError::new(
            "the first task alone asks for more GPUs than --fill allows",
        )),
        false => Ok(arrivals),
    }
}

/// Places or drops every job, unless the run is cut short. Returns the curve.
pub(super) fn play(simulation: &mut Simulation, run: &mut Run) -> Vec<FillPoint> {
    let (jobs, mut requests) = (simulation.jobs, Requests::default());
    let (mut stranded, mut asked) = (Stranded::new(jobs, &simulation.spaces), 0);
    let mut curve: Vec<FillPoint> = Vec::new();
    for (number, job) in jobs.all.iter().enumerate() {
        place_or_drop(simulation, &mut requests, run);
        simulation.advance_to(job.arrival + Duration::from_secs(1));
        asked += job.task.gpus_asked().millis();
        let part = |thousandths| simulation.usage.part(NAMES[GPUS], thousandths);
        let is_last = number + 1 == jobs.all.len();
        while part(asked) >= STEP * (curve.len() + 1) as f64
            || is_last && curve.last().is_none_or(|last| last.load < part(asked))
        {
            curve.push(FillPoint {
                load: part(asked),
                allocated: part(simulation.usage.in_use(NAMES[GPUS])),
                fragmented: part(stranded.measure(&simulation.spaces)),
            });
        }
        if !is_last && !may_go_on(simulation, run) {
            break;
        }
    }
    why::ask_about_unplaced(&requests, simulation);
    curve
}

/// Deals with the job that arrives now.
fn place_or_drop(simulation: &mut Simulation, requests: &mut Requests, run: &mut Run) {
    let Some(job) = simulation.next_arrival() else {
        return;
    };
    simulation.timed(&mut run.meter, |simulation, meter| {
        requests.submit(job, simulation, meter)
    });
    round(simulation, requests, &mut run.meter);
    if !simulation.backlog.is_empty() {
        why::ask_about_dropped(job, requests, simulation);
        simulation.testbed.observe(simulation.now(), &mut run.meter);
        simulation.timed(&mut run.meter, |simulation, meter| {
            for job in requests.withdraw_all(simulation, meter) {
                simulation.decide(job, Fate::Dropped);
            }
        });
    }
}
