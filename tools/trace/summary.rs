//! What became of the jobs, summed up once the trace has been played.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use super::amounts::{GPUS, NAMES};
use super::jobs::Mode;
use super::simulation::{Fate, Simulation};
use super::why::EXAMPLES;
use crate::stress::options::Options;
use crate::stress::output::percentiles::Percentiles;
use crate::stress::output::tasks::{
    FillPoint, LoggedWaits, RoleTasks, Tasks, Wait, WaitsOfAll, Why,
};

/// Each job's wait until it first started, if it ever did.
fn waits(simulation: &Simulation) -> Vec<Option<Duration>> {
    let mut waits = vec![None; simulation.fates.len()];
    for run in &simulation.runs {
        waits[run.job].get_or_insert(run.start - simulation.jobs.all[run.job].arrival);
    }
    waits
}

fn is_unplaceable(fate: Fate) -> bool {
    matches!(fate, Fate::FitsNowhere | Fate::Stuck | Fate::Dropped)
}

/// The counts and waits of some jobs.
#[derive(Default, Clone)]
struct Counts {
    total: usize,
    finished: usize,
    unplaceable: usize,
    /// Of copies.
    evictions: usize,
    /// Of those that started, in seconds, shortest first.
    waits: Vec<f64>,
}

impl Counts {
    fn add(&mut self, fate: Fate, wait: Option<Duration>) {
        self.total += 1;
        self.finished += usize::from(fate == Fate::Finished);
        self.unplaceable += usize::from(is_unplaceable(fate));
        self.waits.extend(wait.as_ref().map(Duration::as_secs_f64));
    }

    /// By nearest rank among `jobs` jobs, of which those that never started are the last.
    fn percentile(&self, percent: usize, jobs: usize) -> Option<f64> {
        let rank = (jobs * percent).div_ceil(100);
        self.waits.get(rank.checked_sub(1)?).copied()
    }

    fn of_started(&self) -> Percentiles {
        let started = self.waits.len();
        let [p50, p90, p95, p99, max] =
            [50, 90, 95, 99, 100].map(|percent| self.percentile(percent, started).unwrap_or(0.0));
        Percentiles {
            samples: started as u64,
            p50,
            p90,
            p95,
            p99,
            max,
        }
    }

    fn of_all(&self) -> WaitsOfAll {
        let [p50, p90, p95, p99, max] =
            [50, 90, 95, 99, 100].map(|percent| self.percentile(percent, self.total));
        WaitsOfAll {
            p50,
            p90,
            p95,
            p99,
            max,
        }
    }
}

fn example(job: usize, waited: Duration, why: Option<&Why>, simulation: &Simulation) -> Wait {
    let (task, kind) = (simulation.jobs.all[job].task, simulation.jobs.kind_of(job));
    Wait {
        task: task.name().to_owned(),
        role: task.group().to_string(),
        resources: match kind.copies {
            1 => kind.resources.to_string(),
            copies => format!("{copies} copies of {}", kind.resources),
        },
        seconds: waited.as_secs_f64(),
        why: why.cloned().unwrap_or_default(),
    }
}

fn longest_waits(simulation: &Simulation, waits: &[Option<Duration>]) -> Vec<Wait> {
    let waited = waits
        .iter()
        .zip(0..)
        .filter_map(|(&wait, job)| Some((wait?, job)));
    let mut waited: Vec<(Duration, usize)> = waited.filter(|(wait, _)| !wait.is_zero()).collect();
    waited.sort_by_key(|&(wait, _)| Reverse(wait));
    let explain = |&(wait, job): &(Duration, usize)| {
        let arrival = simulation.jobs.all[job].arrival;
        let first_run = simulation.runs.iter().find(|run| run.job == job);
        let mut example = example(
            job,
            wait,
            first_run.and_then(|run| run.why.as_deref()),
            simulation,
        );
        let younger = simulation.jobs.all.iter().zip(waits).skip(job + 1);
        let started_first = younger
            .filter(|(other, own)| own.is_some_and(|own| other.arrival + own < arrival + wait));
        example.why.passed_by = started_first.count();
        example
    };
    waited.iter().take(EXAMPLES).map(explain).collect()
}

fn unplaceable_examples(simulation: &Simulation) -> Vec<Wait> {
    let jobs = (0..simulation.fates.len()).filter(|&job| is_unplaceable(simulation.fates[job]));
    let explain = |job: usize| {
        let waited = match simulation.fates[job] {
            Fate::Stuck => simulation.time - simulation.jobs.all[job].arrival,
            _ => Duration::ZERO,
        };
        example(job, waited, simulation.reasons.latest(job), simulation)
    };
    jobs.take(EXAMPLES).map(explain).collect()
}

/// How many of the unplaceable jobs more agents would hold. None helps against a quota limit.
fn unplaceable_for_size(simulation: &Simulation) -> usize {
    let is_for_size = |why: &Why| {
        why.reasons
            .iter()
            .any(|cause| matches!(&*cause.kind, "held_back" | "too_large"))
    };
    let lacks_agents = |&job: &usize| match simulation.fates[job] {
        Fate::FitsNowhere => true,
        Fate::Stuck => simulation.reasons.latest(job).is_some_and(is_for_size),
        _ => false,
    };
    let jobs = (0..simulation.fates.len()).filter(lacks_agents);
    jobs.filter(|&job| simulation.jobs.all[job].task.could_fit())
        .count()
}

/// The waits that the list itself records.
fn logged_waits(simulation: &Simulation) -> Option<LoggedWaits> {
    let waits = Vec::from_iter(simulation.jobs.all.iter().map(|job| job.task.logged_wait()));
    let mut counts = Counts {
        waits: waits.iter().flatten().map(Duration::as_secs_f64).collect(),
        ..Counts::default()
    };
    counts.waits.sort_by(f64::total_cmp);
    Some(LoggedWaits {
        mean_wait_seconds: mean(counts.waits.iter().copied())?,
        slowdown: slowdown(simulation, &waits)?,
        wait_seconds: counts.of_started(),
    })
}

/// Each resource times the seconds for which runs held it that were then evicted.
fn lost_work(simulation: &Simulation) -> BTreeMap<String, f64> {
    let mut lost = BTreeMap::new();
    for run in simulation
        .runs
        .iter()
        .filter(|run| run.evicted_for.is_some())
    {
        let (needs, ran) = (
            simulation.jobs.kind_of(run.job).needs,
            run.end.unwrap_or(run.start) - run.start,
        );
        for at in needs.nonzero() {
            *lost.entry(NAMES[at].to_owned()).or_default() +=
                needs.scalar(at).to_f64() * ran.as_secs_f64();
        }
    }
    lost
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// The mean bounded slowdown: how many times its run time a job takes, with its wait.
fn slowdown(simulation: &Simulation, waits: &[Option<Duration>]) -> Option<f64> {
    /// Without this, the shortest jobs would decide the mean.
    const LEAST_RUN_TIME: Duration = Duration::from_secs(10);
    let slowdowns = simulation
        .jobs
        .all
        .iter()
        .zip(waits)
        .filter_map(|(job, wait)| {
            let run_time = job.task.duration();
            let slowdown = ((*wait)? + run_time).div_duration_f64(run_time.max(LEAST_RUN_TIME));
            Some(slowdown.max(1.0))
        });
    mean(slowdowns)
}

/// The jobs whose largest part of any resource is at or above the 95th percentile.
fn widest(simulation: &Simulation, waits: &[Option<Duration>]) -> Counts {
    let width = |job: usize| {
        let kind = simulation.jobs.kind_of(job);
        let amounts = NAMES.iter().zip(kind.needs.times(kind.copies).0);
        amounts
            .map(|(name, amount)| simulation.usage.part(name, amount))
            .fold(0.0, f64::max)
    };
    let mut widths: Vec<f64> = (0..waits.len()).map(width).collect();
    widths.sort_by(f64::total_cmp);
    let least = widths.get(widths.len() * 95 / 100).copied().unwrap_or(0.0);
    let mut counts = Counts::default();
    for job in (0..waits.len()).filter(|&job| width(job) >= least) {
        counts.add(simulation.fates[job], waits[job]);
    }
    counts.waits.sort_by(f64::total_cmp);
    counts
}

/// With requests, only an amount such as 1.5 is rounded up.
fn rounded_gpu_tasks(simulation: &Simulation) -> usize {
    let jobs = simulation.jobs;
    let is_rounded = |job: &usize| {
        let kind = jobs.kind_of(*job);
        kind.needs.times(kind.copies).0[GPUS] > jobs.all[*job].task.gpus_asked().millis()
    };
    (0..jobs.all.len()).filter(is_rounded).count()
}

pub(super) fn tasks(
    simulation: &Simulation,
    options: &Options,
    fill_curve: Vec<FillPoint>,
) -> Tasks {
    let (jobs, usage, waits) = (simulation.jobs, &simulation.usage, waits(simulation));
    let (mut all, mut groups) = (Counts::default(), vec![Counts::default(); jobs.roles.len()]);
    for (job, (&fate, &wait)) in simulation.fates.iter().zip(&waits).enumerate() {
        all.add(fate, wait);
        groups[jobs.kind_of(job).group].add(fate, wait);
    }
    for run in simulation
        .runs
        .iter()
        .filter(|run| run.evicted_for.is_some())
    {
        all.evictions += 1;
        groups[jobs.kind_of(run.job).group].evictions += 1;
    }
    for counts in groups.iter_mut().chain([&mut all]) {
        counts.waits.sort_by(f64::total_cmp);
    }
    let role = |&group: &usize| {
        let counts = &groups[group];
        RoleTasks {
            role: jobs.roles[group].to_string(),
            total: counts.total,
            finished: counts.finished,
            unplaceable: counts.unplaceable,
            evictions: counts.evictions,
            wait_seconds: counts.of_started(),
            wait_seconds_of_all: Some(counts.of_all()),
            dominant_share: usage.share(group),
        }
    };
    Tasks {
        total: all.total,
        finished: all.finished,
        unplaceable: all.unplaceable,
        unplaceable_for_size: unplaceable_for_size(simulation),
        logged: logged_waits(simulation),
        unfinished: all.total - all.finished - all.unplaceable,
        rounded_gpu_tasks: rounded_gpu_tasks(simulation),
        requests: jobs.mode != Mode::OpenOffers,
        evictions: all.evictions,
        lost_work: lost_work(simulation),
        fill: options.fill,
        gpus_allocated: fill_curve.last().map(|end| end.allocated),
        fill_curve,
        speedup: options.speedup,
        all_at_once: options.all_at_once,
        group_by: options.group_by.clone(),
        simulated_seconds: simulation.time.as_secs_f64(),
        wait_seconds: all.of_started(),
        wait_seconds_of_all: Some(all.of_all()),
        total_wait_seconds: all.waits.iter().sum(),
        mean_wait_seconds: mean(all.waits.iter().copied()),
        slowdown: slowdown(simulation, &waits),
        wait_seconds_of_widest: Some(widest(simulation, &waits).of_started()),
        earmarked: usage.earmarked(),
        utilisation: usage.used(),
        asked: usage.asked(),
        fragmented: usage.fragmented(),
        roles: usage.by_size.iter().map(role).collect(),
        longest_waits: longest_waits(simulation, &waits),
        unplaceable_examples: unplaceable_examples(simulation),
        history: usage.history(jobs),
    }
}
