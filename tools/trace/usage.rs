//! Use, fragmentation and shares over simulated time: their means, their peaks, and a history of
//! bounded length for the charts.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use super::amounts::{GPUS, NAMES};
use super::jobs::Jobs;
use crate::stress::output::tasks::{Load, Moment};
use crate::stress::output::units::ratio;
use apportion::{Metrics, Quantities, Resources};

const ROLES_PLOTTED: usize = 6;
/// A step of the history is from a half to all of the time so far, divided by this.
const STEPS: f64 = 200.0;

/// A level that changes in steps. One that lasts no time is no peak.
#[derive(Clone, Copy, Default)]
struct Level {
    value: f64,
    since: Duration,
    area: f64,
    peak: f64,
}

impl Level {
    fn set(&mut self, value: f64, time: Duration) {
        if time > self.since {
            self.area += self.value * (time - self.since).as_secs_f64();
            self.peak = self.peak.max(self.value);
        }
        (self.value, self.since) = (value, time);
    }

    fn load(mut self, end: Duration) -> Load {
        self.set(0.0, end);
        Load {
            mean: ratio(self.area, end.as_secs_f64()),
            peak: self.peak,
        }
    }
}

/// A stretch of the history, with the highest value of each figure in it.
struct Step {
    start: f64,
    end: f64,
    waiting: usize,
    /// The use of each resource, the GPUs asked for, and the plotted roles' shares.
    parts: Vec<f64>,
}

impl Step {
    /// Takes in the next step, if both together are short enough. The start of a run is kept in
    /// more detail, since that is where squeezed arrivals fall.
    fn absorb(&mut self, next: &Self, longest: f64) -> bool {
        let is_short = next.end - self.start <= longest.min(1.0 + self.start / 20.0);
        if is_short {
            (self.end, self.waiting) = (next.end, self.waiting.max(next.waiting));
            for (own, &part) in self.parts.iter_mut().zip(&next.parts) {
                *own = own.max(part);
            }
        }
        is_short
    }
}

pub(super) struct Usage {
    pub(super) total: Quantities,
    /// What the cluster file's own tasks use.
    used_at_first: Quantities,
    time: Duration,
    /// Thousandths, in the order of the total's resources.
    held: Vec<i64>,
    /// The thousandths of GPUs that jobs hold only because their parts were rounded up.
    padding: i64,
    /// These three are in the order of the total's resources.
    used: Vec<Level>,
    fragmented: Vec<Level>,
    earmarked: Vec<Level>,
    gpus_asked: Level,
    /// What each group holds, and its dominant share.
    groups: Vec<(Vec<i64>, Level)>,
    /// The groups with the most jobs come first.
    pub(super) by_size: Vec<usize>,
    history: Vec<Step>,
    longest_step: f64,
}

impl Usage {
    pub(super) fn new(jobs: &Jobs, metrics: &Metrics) -> Self {
        let mut sizes = vec![0_usize; jobs.roles.len()];
        (0..jobs.all.len()).for_each(|job| sizes[jobs.kind_of(job).group] += 1);
        let mut by_size: Vec<usize> = (0..sizes.len()).collect();
        by_size.sort_by_key(|&group| Reverse(sizes[group]));
        let levels = vec![Level::default(); metrics.total.iter().len()];
        Self {
            total: metrics.total.clone(),
            used_at_first: metrics.used.clone(),
            time: Duration::ZERO,
            held: vec![0; levels.len()],
            padding: 0,
            groups: vec![(vec![0; levels.len()], Level::default()); sizes.len()],
            used: levels.clone(),
            earmarked: levels.clone(),
            fragmented: levels,
            gpus_asked: Level::default(),

            by_size,
            history: Vec::new(),
            longest_step: 0.0,
        }
    }

    /// The part of the cluster's total that this many thousandths are.
    pub(super) fn part(&self, name: &str, thousandths: i64) -> f64 {
        let total = self.total.get(name).unwrap_or_default();
        ratio(thousandths as f64, total.millis() as f64)
    }

    /// The thousandths in use now.
    pub(super) fn in_use(&self, name: &str) -> i64 {
        let place = self.total.iter().position(|(each, _)| each == name);
        let held = place.map_or(0, |at| self.held[at]);
        held.saturating_add(self.used_at_first.get(name).unwrap_or_default().millis())
    }

    /// A job of this group starts. Its end is the same with `copies` and `padding` negated.
    pub(super) fn add(&mut self, group: usize, each: &Resources, copies: i64, padding: i64) {
        self.padding += padding;
        let (of_group, level) = &mut self.groups[group];
        let mut share = 0.0_f64;
        for (at, (name, total)) in self.total.iter().enumerate() {
            let amount = each.scalar(name).millis().saturating_mul(copies);
            self.held[at] = self.held[at].saturating_add(amount);
            of_group[at] = of_group[at].saturating_add(amount);
            share = share.max(ratio(of_group[at] as f64, total.millis() as f64));
        }
        level.set(share, self.time);
    }

    pub(super) fn set_earmarked(&mut self, idle: &Quantities) {
        for (at, (name, _)) in self.total.iter().enumerate() {
            let part = self.part(name, idle.get(name).unwrap_or_default().millis());
            self.earmarked[at].set(part, self.time);
        }
    }

    /// Everything stays as it is until then. `stranded` may be empty, for none of any resource.
    pub(super) fn pass_time(&mut self, until: Duration, waiting: usize, stranded: &[i128]) {
        let mut parts = Vec::with_capacity(self.used.len() + 1 + ROLES_PLOTTED);
        for (at, (name, total)) in self.total.iter().enumerate() {
            parts.push(self.part(name, self.in_use(name)));
            self.used[at].set(parts[at], self.time);
            let stranded = stranded.get(at).map_or(0.0, |&sum| sum as f64);
            self.fragmented[at].set(ratio(stranded, total.millis() as f64), self.time);
        }
        let asked = self.part(NAMES[GPUS], self.in_use(NAMES[GPUS]) - self.padding);
        self.gpus_asked.set(asked, self.time);
        parts.push(asked);
        parts.extend(self.plotted().map(|group| self.groups[group].1.value));

        let (start, end) = (self.time.as_secs_f64(), until.as_secs_f64());
        let step = Step {
            start,
            end,
            waiting,
            parts,
        };
        let last = self.history.last_mut();
        if !last.is_some_and(|last| last.absorb(&step, self.longest_step)) {
            self.history.push(step);
        }
        if end > STEPS * self.longest_step {
            self.longest_step = 2.0 * end / STEPS;
            self.history
                .dedup_by(|next, kept| kept.absorb(next, self.longest_step));
        }
        self.time = until;
    }

    fn plotted(&self) -> impl Iterator<Item = usize> {
        self.by_size.iter().copied().take(ROLES_PLOTTED)
    }

    fn by_name<T>(&self, values: impl IntoIterator<Item = T>) -> BTreeMap<String, T> {
        self.total
            .iter()
            .map(|(name, _)| name.to_owned())
            .zip(values)
            .collect()
    }

    pub(super) fn used(&self) -> BTreeMap<String, Load> {
        self.by_name(self.used.iter().map(|level| level.load(self.time)))
    }

    /// The same, with parts of GPUs not rounded up.
    pub(super) fn asked(&self) -> BTreeMap<String, Load> {
        let mut asked = self.used();
        if let Some(gpus) = asked.get_mut(NAMES[GPUS]) {
            *gpus = self.gpus_asked.load(self.time);
        }
        asked
    }

    pub(super) fn fragmented(&self) -> BTreeMap<String, Load> {
        self.by_name(self.fragmented.iter().map(|level| level.load(self.time)))
    }

    pub(super) fn earmarked(&self) -> BTreeMap<String, Load> {
        self.by_name(self.earmarked.iter().map(|level| level.load(self.time)))
    }

    pub(super) fn share(&self, group: usize) -> Load {
        self.groups[group].1.load(self.time)
    }

    pub(super) fn history(&self, jobs: &Jobs) -> Vec<Moment> {
        let moment = |step: &Step| {
            let (used, rest) = step.parts.split_at(self.used.len());
            let roles = self.plotted().map(|group| jobs.roles[group].to_string());
            Moment {
                seconds: step.start,
                waiting: step.waiting,
                used: self.by_name(used.iter().copied()),
                gpus_asked: rest[0],
                shares: roles.zip(rest[1..].iter().copied()).collect(),
            }
        };
        self.history.iter().map(moment).collect()
    }
}
