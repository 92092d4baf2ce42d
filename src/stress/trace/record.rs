//! Waits, shares and utilisation over simulated time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::backlog::{Backlog, Entry};
use super::floor::Floor;
use crate::stress::measure::timeline::{dominant_share, fractions};
use crate::stress::options::Options;
use crate::stress::output::outcome::{Cause, Load, Moment, Percentiles, RoleTasks, Tasks, Wait};
use crate::stress::output::units::ratio;
use crate::{Allocator, FrameworkId, Quantities, Reason, Role};

const EXAMPLES: usize = 5;
const REASONS: usize = 3;
const ROLES_PLOTTED: usize = 6;
/// The history has between this many and twice as many even steps.
const STEPS: f64 = 200.0;

/// The main reasons why a framework gets no offer now.
pub(super) fn causes(allocator: &Allocator, framework: FrameworkId, now: Instant) -> Vec<Cause> {
    let explanation = allocator
        .explain(framework, None, now)
        .expect("the framework is registered");
    let main = explanation.findings.into_iter().take(REASONS);
    main.map(|finding| Cause {
        kind: finding.reason.kind().to_owned(),
        agents: finding.agents,
        text: match finding.reason {
            Reason::Filtered { .. } => {
                "declined, since no waiting task fits what was offered".to_owned()
            }
            reason => reason.to_string(),
        },
    })
    .collect()
}

/// A level that changes in steps.
#[derive(Clone, Default)]
struct Level {
    area: f64,
    peak: f64,
}

impl Level {
    fn hold(&mut self, level: f64, lasting: Duration) {
        self.area += level * lasting.as_secs_f64();
        self.peak = self.peak.max(level);
    }

    fn load(&self, over: Duration) -> Load {
        Load {
            mean: ratio(self.area, over.as_secs_f64()),
            peak: self.peak,
        }
    }
}

impl Moment {
    /// The start is kept in more detail, since that is where squeezed arrivals fall.
    fn is_apart_from(&self, later: f64, step: f64) -> bool {
        later - self.seconds > step.min(1.0 + self.seconds / 20.0)
    }
}

#[derive(Default)]
struct Group {
    role: String,
    total: usize,
    finished: usize,
    unplaceable: usize,
    waits: Vec<f64>,
    used: Quantities,
    share_now: f64,
    share: Level,
    /// When `explain` was last asked, and what it said.
    explained: Option<(Duration, Vec<Cause>)>,
}

pub(super) struct Record {
    time: Duration,
    total: Quantities,
    used: Quantities,
    /// Both in the order of the total's names.
    utilisation: Vec<Level>,
    fragmented: Vec<Level>,
    groups: Vec<Group>,
    /// The groups with the most tasks come first.
    by_size: Vec<usize>,
    tasks: usize,
    settled: usize,
    longest: Vec<Wait>,
    unplaceable: Vec<Wait>,
    history: Vec<Moment>,
    /// The history's even step, in seconds.
    step: f64,
}

impl Record {
    pub(super) fn new(backlog: &Backlog, floor: &Floor) -> Self {
        let group = |role: &Role| Group {
            role: role.to_string(),
            ..Group::default()
        };
        let mut groups: Vec<Group> = backlog.roles().map(group).collect();
        backlog
            .entries()
            .iter()
            .for_each(|entry| groups[entry.group].total += 1);
        let mut by_size: Vec<usize> = (0..groups.len()).collect();
        by_size.sort_by_key(|&group| Reverse(groups[group].total));
        let levels = vec![Level::default(); floor.total.iter().len()];
        Self {
            time: Duration::ZERO,
            total: floor.total.clone(),
            used: floor.used_at_first.clone(),
            utilisation: levels.clone(),
            fragmented: levels,
            groups,
            by_size,
            tasks: backlog.entries().len(),
            settled: 0,
            longest: Vec::new(),
            unplaceable: Vec::new(),
            history: Vec::new(),
            step: 0.0,
        }
    }

    pub(super) fn part_done(&self) -> f64 {
        self.settled as f64 / self.tasks as f64
    }

    /// Everything stays as it is until then.
    pub(super) fn pass_time(&mut self, until: Duration, backlog: &Backlog, floor: &mut Floor) {
        let lasting = until - self.time;
        if lasting.is_zero() {
            return;
        }
        let used = fractions(&self.used, &self.total);
        for (level, &part) in self.utilisation.iter_mut().zip(used.values()) {
            level.hold(part, lasting);
        }
        for (level, part) in self.fragmented.iter_mut().zip(floor.fragmented(backlog)) {
            level.hold(part, lasting);
        }
        for group in &mut self.groups {
            group.share.hold(group.share_now, lasting);
        }
        let last = self.history.last();
        if last.is_none_or(|last| last.is_apart_from(until.as_secs_f64(), self.step)) {
            self.remember(backlog.waiting(), used);
        }
        self.time = until;
    }

    fn remember(&mut self, waiting: usize, used: BTreeMap<String, f64>) {
        let plotted = self
            .by_size
            .iter()
            .take(ROLES_PLOTTED)
            .map(|&group| &self.groups[group]);
        let (seconds, shares) = (
            self.time.as_secs_f64(),
            plotted
                .map(|group| (group.role.clone(), group.share_now))
                .collect(),
        );
        self.history.push(Moment {
            seconds,
            waiting,
            used,
            shares,
        });
        if seconds > 2.0 * STEPS * self.step {
            self.step = seconds / STEPS;
            self.history
                .dedup_by(|next, kept| !kept.is_apart_from(next.seconds, self.step));
        }
    }

    fn wait(&self, entry: Entry, reasons: Vec<Cause>) -> Wait {
        Wait {
            task: entry.task.name().to_owned(),
            role: self.groups[entry.group].role.clone(),
            resources: entry.task.resources().to_string(),
            seconds: (self.time - entry.arrival).as_secs_f64(),
            reasons,
        }
    }

    /// What a wait must exceed to be among the longest so far.
    fn notable_wait(&self) -> f64 {
        self.longest
            .get(EXAMPLES - 1)
            .map_or(0.0, |wait| wait.seconds)
    }

    /// `explain` costs a whole round. It is asked only about a wait that will be among the longest,
    /// and again only once that wait has grown by a good part.
    pub(super) fn group_to_explain(&self, backlog: &Backlog, until: Duration) -> Option<usize> {
        let is_due = |oldest: &Entry| {
            let waited = (until - oldest.arrival).as_secs_f64();
            let asked = self.groups[oldest.group]
                .explained
                .as_ref()
                .map(|(time, _)| *time);
            let is_fresh = asked.is_some_and(|asked| {
                asked >= oldest.arrival && (until - asked).as_secs_f64() < waited / 4.0
            });
            waited > self.notable_wait() && !is_fresh
        };
        let due = (0..self.groups.len())
            .filter_map(|group| backlog.oldest(group))
            .filter(is_due);
        due.min_by_key(|oldest| oldest.arrival)
            .map(|oldest| oldest.group)
    }

    pub(super) fn explained(&mut self, group: usize, causes: Vec<Cause>) {
        self.groups[group].explained = Some((self.time, causes));
    }

    pub(super) fn started(&mut self, entry: Entry) {
        let (waited, needs) = (
            (self.time - entry.arrival).as_secs_f64(),
            entry.task.resources().quantities(),
        );
        if waited > self.notable_wait() {
            let during = self.groups[entry.group]
                .explained
                .iter()
                .filter(|(time, _)| *time >= entry.arrival);
            let wait = self.wait(
                entry,
                during.flat_map(|(_, causes)| causes.clone()).collect(),
            );
            self.longest.insert(
                self.longest
                    .partition_point(|longer| longer.seconds >= waited),
                wait,
            );
            self.longest.truncate(EXAMPLES);
        }
        let group = &mut self.groups[entry.group];
        group.waits.push(waited);
        group.used += &needs;
        group.share_now = dominant_share(&group.used, &self.total);
        self.used += &needs;
    }

    pub(super) fn finished(&mut self, entry: Entry) {
        let (group, needs) = (
            &mut self.groups[entry.group],
            entry.task.resources().quantities(),
        );
        group.finished += 1;
        group.used = group.used.saturating_sub(&needs);
        group.share_now = dominant_share(&group.used, &self.total);
        self.used = self.used.saturating_sub(&needs);
        self.settled += 1;
    }

    fn never_starts(&mut self, entry: Entry, why: impl FnOnce() -> Vec<Cause>) {
        self.groups[entry.group].unplaceable += 1;
        self.settled += 1;
        if self.unplaceable.len() < EXAMPLES {
            self.unplaceable.push(self.wait(entry, why()));
        }
    }

    pub(super) fn fits_nowhere(&mut self, entry: Entry, agents: usize) {
        let text = match entry.task.gpu_models() {
            [] => "too small, even with no task of the list on it".to_owned(),
            models => format!(
                "too small, or without the GPU model {}",
                models.join(" or ")
            ),
        };
        let kind = "fits_nowhere".to_owned();
        self.never_starts(entry, || vec![Cause { kind, agents, text }]);
    }

    /// Nothing runs and nothing is to come, so what still waits is held back for good.
    pub(super) fn give_up(&mut self, backlog: &Backlog, explain: impl Fn(usize) -> Vec<Cause>) {
        backlog
            .all_waiting()
            .for_each(|entry| self.never_starts(entry, || explain(entry.group)));
        self.remember(backlog.waiting(), fractions(&self.used, &self.total));
    }

    pub(super) fn into_tasks(self, options: &Options) -> Tasks {
        let by_name = |levels: &[Level]| {
            let named = self.total.iter().zip(levels);
            named
                .map(|((name, _), level)| (name.to_owned(), level.load(self.time)))
                .collect()
        };
        let roles = self
            .by_size
            .iter()
            .map(|&group| &self.groups[group])
            .map(|group| RoleTasks {
                role: group.role.clone(),
                total: group.total,
                finished: group.finished,
                unplaceable: group.unplaceable,
                wait_seconds: percentiles(group.waits.clone()),
                dominant_share: group.share.load(self.time),
            });
        Tasks {
            total: self.tasks,
            finished: self.groups.iter().map(|group| group.finished).sum(),
            unplaceable: self.groups.iter().map(|group| group.unplaceable).sum(),
            unfinished: self.tasks - self.settled,
            rounded_gpu_tasks: options
                .tasks
                .as_ref()
                .map_or(0, |list| list.rounded_gpu_tasks()),
            speedup: options.speedup,
            all_at_once: options.all_at_once,
            simulated_seconds: self.time.as_secs_f64(),
            wait_seconds: percentiles(
                self.groups
                    .iter()
                    .flat_map(|group| group.waits.clone())
                    .collect(),
            ),
            utilisation: by_name(&self.utilisation),
            fragmented: by_name(&self.fragmented),
            roles: roles.collect(),
            longest_waits: self.longest,
            unplaceable_examples: self.unplaceable,
            history: self.history,
        }
    }
}

/// Exact, by nearest rank.
fn percentiles(mut values: Vec<f64>) -> Percentiles {
    values.sort_by(f64::total_cmp);
    let at = |percent: usize| {
        let rank = (values.len() * percent).div_ceil(100);
        rank.checked_sub(1).map_or(0.0, |index| values[index])
    };
    Percentiles {
        samples: values.len() as u64,
        p50: at(50),
        p99: at(99),
        max: at(100),
    }
}
