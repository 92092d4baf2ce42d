//! From options to results: sweeps, repeats, and the end of each run.

use std::collections::BTreeSet;

use super::error::Result;
use super::fleet::Fleet;
use super::measure::calls::SAMPLE_EVERY;
use super::measure::host;
use super::options::{Options, Workload};
use super::output::outcome::{Outcome, Repeat, Spread};
use super::output::results::Results;
use super::run::Run;
use super::{baseline, churn, trace};

/// Runs a workload at each size and number of threads, in turns if it is repeated.
///
/// `watch` is told now and then what part of the work is done, from 0 to 1. Once it returns `false`,
/// the run ends with the results so far.
///
/// # Errors
/// If the options do not go together, or the allocator refuses the cluster or the policy.
pub fn run(options: &Options, watch: &mut dyn FnMut(f64) -> bool) -> Result<Results> {
    options.check()?;
    let sizes = sweep(&options.agents);
    let points: Vec<_> = sizes
        .flat_map(|agents| sweep(&options.threads).map(move |threads| (agents, threads)))
        .collect();
    let turns = points.len() * options.repeat.unwrap_or(1);
    let mut repeats = vec![Vec::new(); points.len()];
    for turn in 0..turns {
        let (agents, threads) = points[turn % points.len()];
        let watch = &mut |done: f64| watch((turn as f64 + done) / turns as f64);
        let outcome = complete(Run::new(
            options,
            Fleet::new(options, agents)?,
            threads,
            watch,
        ))?;
        let (interrupted, so_far) = (outcome.interrupted, &mut repeats[turn % points.len()]);
        so_far.push(outcome);
        if interrupted {
            break;
        }
    }
    let runs = repeats.into_iter().filter_map(median).collect();
    Ok(Results { runs })
}

/// Ascending, because the peak of resident memory is the whole process's.
fn sweep(values: &[usize]) -> impl Iterator<Item = Option<usize>> + use<> {
    let distinct: BTreeSet<_> = values.iter().copied().map(Some).collect();
    distinct
        .into_iter()
        .chain(values.is_empty().then_some(None))
}

/// The repeat with the middle headline figure, with the spread and the violations of all.
fn median(mut repeats: Vec<Outcome>) -> Option<Outcome> {
    let violations = repeats.iter().map(|each| each.violations).sum();
    let examples = repeats
        .iter()
        .map(|each| &each.violation_examples)
        .max_by_key(|each| each.len())?
        .clone();
    let interrupted = repeats.iter().any(|each| each.interrupted);
    if interrupted && repeats.len() > 1 {
        repeats.pop();
    }
    let headline = |each: &Outcome| each.headline().map_or(0.0, |score| score.value);
    repeats.sort_by(|a, b| headline(a).total_cmp(&headline(b)));
    let middle = repeats[repeats.len() / 2].clone();
    let spread = middle.scores().into_iter().map(|score| {
        let same = repeats
            .iter()
            .flat_map(Outcome::scores)
            .filter(|each| each.name == score.name);
        let mut values: Vec<f64> = same.map(|each| each.value).collect();
        values.sort_by(f64::total_cmp);
        let (min, median, max) = (
            values[0],
            values[values.len() / 2],
            values[values.len() - 1],
        );
        (score.name, Spread { median, min, max })
    });
    let count = repeats.len();
    Some(Outcome {
        violations,
        violation_examples: examples,
        interrupted,
        repeat: (count > 1).then(|| Repeat {
            count,
            spread: spread.collect(),
        }),
        ..middle
    })
}

fn complete(mut run: Run) -> Result<Outcome> {
    let is_swept = sweep(&run.options.threads).count() > 1 && run.threads > 1;
    let plain_loop_gain = is_swept.then(|| host::plain_loop_gain(run.threads));
    match run.options.workload {
        Workload::Churn | Workload::Hotspot => churn::run(&mut run)?,
        Workload::Cycle
        | Workload::Quota
        | Workload::Hierarchy
        | Workload::Reserved
        | Workload::Constrained => baseline::cycle(&mut run)?,
        Workload::Decliners => baseline::decliners(&mut run)?,
        Workload::Mixed => baseline::mixed(&mut run)?,
        Workload::Filters => baseline::filters(&mut run)?,
        Workload::Launch => baseline::launch(&mut run)?,
        Workload::Idle => baseline::idle(&mut run)?,
        Workload::Latency => baseline::latency(&mut run)?,
        Workload::Add => baseline::add(&mut run)?,
        Workload::Failover => baseline::failover(&mut run)?,
        Workload::Trace => trace::run(&mut run)?,
    }
    if run.options.rate.is_none() && run.options.workload != Workload::Latency {
        run.notes.push(format!(
            "Call times come from one call in {SAMPLE_EVERY} of each kind."
        ));
    }
    Ok(run.into_outcome(plain_loop_gain))
}
