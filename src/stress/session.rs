//! From options to results: sweeps, repeats, and the end of each run.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::calls::{MILLISECOND, SAMPLE_EVERY};
use super::fleet::Fleet;
use super::meter::{Meter, ratio};
use super::outcome::{FORMAT_VERSION, Outcome, Repeat, Spread, Tasks};
use super::{Options, Result, Results, Workload, baseline, churn, host, trace};

const CHURN_DURATION: Duration = Duration::from_secs(3);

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
        let outcome = Run::new(options, Fleet::new(options, agents)?, threads, watch).complete()?;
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

/// One run of a workload.
pub(super) struct Run<'a> {
    pub(super) options: &'a Options,
    pub(super) fleet: Fleet<'a>,
    pub(super) threads: usize,
    pub(super) clients: usize,
    pub(super) meter: Meter,
    pub(super) one_queue: Option<Meter>,
    pub(super) tasks: Option<Tasks>,
    pub(super) notes: Vec<String>,
    pub(super) interrupted: bool,
    pub(super) round_limit: Option<u64>,
    time_limit: Option<Duration>,
    began: Option<Instant>,
    watch: &'a mut dyn FnMut(f64) -> bool,
}

impl<'a> Run<'a> {
    fn new(
        options: &'a Options,
        fleet: Fleet<'a>,
        threads: Option<usize>,
        watch: &'a mut dyn FnMut(f64) -> bool,
    ) -> Self {
        // The caller whose latency is measured needs a core to itself.
        let spare = usize::from(options.workload == Workload::Latency);
        let threads = threads.unwrap_or((host::cores() - spare).max(1));
        let clients = match options.workload {
            Workload::Add | Workload::Trace => 1,
            Workload::Latency => options.clients.unwrap_or(1),
            _ => options.clients.unwrap_or(threads),
        };
        // A fixed number of rounds, so that a seed gives the same digest on any machine.
        let (round_limit, time_limit) = match (options.rounds, options.duration, options.workload) {
            (None, None, Workload::Churn | Workload::Hotspot) => (None, Some(CHURN_DURATION)),
            (None, None, Workload::Trace) => (None, None),
            (None, None, Workload::Add | Workload::Failover) => (Some(5), None),
            (None, None, Workload::Decliners) => (Some(100), None),
            (None, None, _) => (
                Some((200_000 / fleet.agents as u64).clamp(1, 200) * 5),
                None,
            ),
            (rounds, duration, _) => (rounds, duration),
        };
        Self {
            options,
            fleet,
            threads,
            clients,
            meter: Meter::default(),
            one_queue: None,
            tasks: None,
            notes: options
                .cluster
                .iter()
                .flat_map(|file| file.notes())
                .cloned()
                .chain(options.remarks())
                .collect(),
            interrupted: false,
            round_limit,
            time_limit,
            began: None,
            watch,
        }
    }

    /// Tells the watcher what part is done, and says whether it wants the run to go on.
    pub(super) fn report_progress(&mut self, done: f64) -> bool {
        self.interrupted |= !(self.watch)(done.min(1.0));
        !self.interrupted
    }

    /// The part of the time limit that has passed since this was first asked.
    pub(super) fn time_spent(&mut self) -> f64 {
        let spent = self.began.get_or_insert_with(Instant::now).elapsed();
        self.time_limit
            .map_or(0.0, |limit| spent.div_duration_f64(limit))
    }

    pub(super) fn goes_on_after(&mut self, rounds: u64) -> bool {
        let counted = self
            .round_limit
            .map_or(0.0, |limit| rounds as f64 / limit as f64);
        let done = counted.max(self.time_spent());
        self.report_progress(done) && (done < 1.0 || rounds == 0)
    }

    pub(super) fn goes_on(&mut self) -> bool {
        self.goes_on_after(self.meter.rounds)
    }

    fn complete(mut self) -> Result<Outcome> {
        let is_swept = sweep(&self.options.threads).count() > 1 && self.threads > 1;
        let plain_loop_gain = is_swept.then(|| host::plain_loop_gain(self.threads));
        match self.options.workload {
            Workload::Churn | Workload::Hotspot => churn::run(&mut self)?,
            Workload::Cycle
            | Workload::Quota
            | Workload::Hierarchy
            | Workload::Reserved
            | Workload::Constrained => baseline::cycle(&mut self)?,
            Workload::Decliners => baseline::decliners(&mut self)?,
            Workload::Mixed => baseline::mixed(&mut self)?,
            Workload::Filters => baseline::filters(&mut self)?,
            Workload::Launch => baseline::launch(&mut self)?,
            Workload::Idle => baseline::idle(&mut self)?,
            Workload::Latency => baseline::latency(&mut self)?,
            Workload::Add => baseline::add(&mut self)?,
            Workload::Failover => baseline::failover(&mut self)?,
            Workload::Trace => trace::run(&mut self)?,
        }
        if self.options.rate.is_none() && self.options.workload != Workload::Latency {
            self.notes.push(format!(
                "Call times come from one call in {SAMPLE_EVERY} of each kind."
            ));
        }
        Ok(self.outcome(plain_loop_gain))
    }

    fn count_roles(&self) -> usize {
        let specs: Vec<_> = (0..self.fleet.frameworks)
            .map(|index| self.fleet.framework(index))
            .collect();
        let roles: BTreeSet<_> = specs.iter().flat_map(|spec| spec.roles()).collect();
        roles.len()
    }

    fn outcome(self, plain_loop_gain: Option<f64>) -> Outcome {
        let groups = self.tasks.as_ref().map(|tasks| tasks.roles.len());
        let roles = groups.unwrap_or_else(|| self.count_roles());
        let meter = self.meter;
        let [scan_ms, plan_ms, commit_ms] = meter
            .phases
            .each_ref()
            .map(|phase| phase.percentiles(MILLISECOND));
        let pick = |flag, yes: &str, no: &str| if flag { yes } else { no }.to_owned();
        Outcome {
            format_version: FORMAT_VERSION,
            workload: self.options.workload.to_string(),
            agents: self.fleet.agents,
            frameworks: groups.unwrap_or(self.fleet.frameworks),
            roles,
            threads: self.threads,
            clients: self.clients,
            seed: self.options.seed,
            rate: self.options.rate,
            interrupted: self.interrupted,
            timed_seconds: meter.timed.as_secs_f64(),
            rounds: meter.rounds,
            offers: meter.offers,
            accepted: meter.calls.accepted,
            declined: meter.calls.declined,
            rescinded: meter.rescinded,
            stale_rejected: meter.calls.stale,
            swap_conflicts: meter.swap_conflicts,
            offers_digest: format!("{:016x}", meter.digest),
            pace: meter.pace(),
            scan_ms,
            plan_ms,
            commit_ms,
            plan_share: ratio(meter.planning.as_secs_f64(), meter.in_rounds.as_secs_f64()),
            reoffer_ms: meter.reoffer.percentiles(MILLISECOND),
            setup_rss_bytes: meter.setup_rss_bytes,
            peak_rss_bytes: host::peak_rss_bytes(),
            cpu: host::cpu(),
            cores: host::cores(),
            profile: pick(cfg!(debug_assertions), "debug", "release"),
            malloc: pick(cfg!(feature = "system-malloc"), "system", "mimalloc"),
            violations: meter.violations.count,
            violation_examples: meter.violations.examples,
            figures: meter.figures,
            notes: self.notes,
            one_queue: self.one_queue.as_ref().map(Meter::pace),
            plain_loop_gain,
            repeat: None,
            tasks: self.tasks,
            shares: meter.timeline.shares,
            timeline: meter.timeline.points,
        }
    }
}
