//! From options to results: the sweep over their lists, repeats, and the search for a size.

use std::collections::BTreeSet;

use super::error::{Result, StressError};
use super::fleet::Fleet;
use super::measure::calls::SAMPLE_EVERY;
use super::measure::host;
use super::options::{Options, Workload};
use super::output::outcome::{Outcome, Repeat, Smallest, Spread};
use super::output::results::Results;
use super::run::{Run, Setting};
use super::{baseline, churn, search};
use crate::files::policy::PolicyFile;
use crate::trace;

/// Runs a workload at each size and number of threads, in turns if it is repeated.
///
/// `watch` is told now and then what part of the work is done, from 0 to 1. Once it returns `false`,
/// the run ends with the results so far.
///
/// # Errors
/// If the options do not go together, or the allocator refuses the cluster or the policy.
pub(crate) fn run(options: &Options, watch: &mut dyn FnMut(f64) -> bool) -> Result<Results> {
    options.check()?;
    let no_policy = PolicyFile::default();
    let settings = settings(options, &no_policy);
    let mut runs = Vec::new();
    let mut smallest = Vec::new();
    let most_agents = &mut 0;
    if options.lists_tasks && (settings.len() > 1 || options.smallest_for.is_some()) {
        return Err(StressError::new(
            "--tasks-out lists the tasks of one run, so it takes no list of values and no --smallest-for",
        ));
    }
    let Some(goal) = options.smallest_for else {
        return Ok(Results {
            runs: run_in_turns(options, &settings, most_agents, watch)?,
            smallest,
        });
    };
    let start = Fleet::new(options, options.agents.first().copied())?.agents;
    let searches = settings.chunks(options.seeds.len().max(1));
    // How many sizes the searches will try, if the goal is met at the start.
    let (expected, mut tried) = ((searches.len() * (start.ilog2() as usize + 2)) as f64, 0.0);
    for seeds in searches {
        let first = runs.len();
        let agents = search::smallest(goal, start, |agents| {
            let sized = seeds.iter().map(|&seed| Setting {
                agents: Some(agents),
                ..seed
            });
            let watch = &mut |done: f64| watch(((tried + done) / expected).min(1.0));
            let played = run_in_turns(options, &sized.collect::<Vec<_>>(), most_agents, watch)?;
            let is_whole = |run: &Outcome| {
                run.tasks
                    .clone()
                    .filter(|tasks| !run.interrupted && tasks.unfinished == 0)
            };
            let tasks = played.iter().map(is_whole).collect();
            runs.extend(played);
            tried += 1.0;
            Ok(tasks)
        })?;
        runs[first..].sort_by_key(|run| run.agents);
        let (policy, placement) = (
            runs[first].files.policy.clone(),
            runs[first].placement.clone(),
        );
        smallest.push(Smallest {
            goal: goal.to_string(),
            policy,
            placement,
            agents,
        });
        if runs.iter().any(|run| run.interrupted) {
            break;
        }
    }
    Ok(Results { runs, smallest })
}

/// Every combination of the options' lists. Those that differ only in the seed are next to each other.
fn settings<'a>(options: &'a Options, no_policy: &'a PolicyFile) -> Vec<Setting<'a>> {
    let mut policies: Vec<_> = options
        .policies
        .iter()
        .map(|(name, file)| (name.as_deref(), file))
        .collect();
    policies.extend(policies.is_empty().then_some((None, no_policy)));
    let mut seeds = Vec::from_iter(options.seeds.iter().copied());
    seeds.extend(seeds.is_empty().then_some(0));
    let mut placements = Vec::new();
    for placement in options.placements.iter().copied().map(Some) {
        placements.extend((!placements.contains(&placement)).then_some(placement));
    }
    placements.extend(placements.is_empty().then_some(None));
    let mut settings = Vec::new();
    for agents in sweep(&options.agents) {
        for &(policy_name, policy) in &policies {
            for (placement, threads) in placements.iter().flat_map(|&placement| {
                sweep(&options.threads).map(move |threads| (placement, threads))
            }) {
                settings.extend(seeds.iter().map(|&seed| Setting {
                    policy_name,
                    policy,
                    placement,
                    agents,
                    threads,
                    seed,
                }));
            }
        }
    }
    settings
}

/// Repeats take turns, so that a machine whose speed drifts affects all settings alike.
///
/// `most_agents` is the largest size so far. The process keeps that run's memory, so a smaller one has no figure of its own.
fn run_in_turns(
    options: &Options,
    settings: &[Setting],
    most_agents: &mut usize,
    watch: &mut dyn FnMut(f64) -> bool,
) -> Result<Vec<Outcome>> {
    let turns = settings.len() * options.repeat.unwrap_or(1);
    let mut repeats = vec![Vec::new(); settings.len()];
    for turn in 0..turns {
        let (setting, so_far) = (
            settings[turn % settings.len()],
            &mut repeats[turn % settings.len()],
        );
        let watch = &mut |done: f64| watch((turn as f64 + done) / turns as f64);
        let fleet = Fleet::new(options, setting.agents)?;
        let mut outcome = complete(Run::new(options, fleet, setting, watch))?;
        if outcome.agents < *most_agents {
            outcome.forget_memory();
        }
        *most_agents = outcome.agents.max(*most_agents);
        let interrupted = outcome.interrupted;
        so_far.push(outcome);
        if interrupted {
            break;
        }
    }
    Ok(repeats.into_iter().filter_map(median).collect())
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
    let (setup_rss_bytes, peak_rss_bytes) = (repeats[0].setup_rss_bytes, repeats[0].peak_rss_bytes);
    let headline = |each: &Outcome| each.headline().map_or(0.0, |score| score.value);
    repeats.sort_by(|a, b| headline(a).total_cmp(&headline(b)));
    let middle = repeats[repeats.len() / 2].clone();
    let spread = middle.scores().into_iter().filter_map(|score| {
        let same = repeats
            .iter()
            .flat_map(Outcome::scores)
            .filter(|each| each.name == score.name);
        let spread = Spread::of(same.map(|each| each.value).collect())?;
        Some((score.name, spread))
    });
    let count = repeats.len();
    Some(Outcome {
        violations,
        violation_examples: examples,
        interrupted,
        setup_rss_bytes: middle.setup_rss_bytes.or(setup_rss_bytes),
        peak_rss_bytes: middle.peak_rss_bytes.or(peak_rss_bytes),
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
        Workload::Place => baseline::place(&mut run)?,
        Workload::Filters => baseline::filters(&mut run)?,
        Workload::Launch => baseline::launch(&mut run)?,
        Workload::Idle => baseline::idle(&mut run)?,
        Workload::Latency => baseline::latency(&mut run)?,
        Workload::Add => baseline::add(&mut run)?,
        Workload::Failover => baseline::failover(&mut run)?,
        Workload::Trace => trace::run(&mut run)?,
    }
    if run.options.rate.is_none()
        && !matches!(run.options.workload, Workload::Latency | Workload::Trace)
    {
        run.notes.push(format!(
            "Call times come from one call in {SAMPLE_EVERY} of each kind."
        ));
    }
    run.into_outcome(plain_loop_gain)
}
