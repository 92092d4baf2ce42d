//! The tasks of a run in the order of their arrival, sorted into groups and kinds.
//!
//! A *job* is one row of the list: a task, or a gang of copies of it. Its number is its place in
//! that order, so a lower number is an older job.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;

use super::amounts::Amounts;
use crate::files::{Selector, Task, Topology};
use apportion::{Resources, Role};

/// How a list is played.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Each job is one task with whole GPUs.
    OpenOffers,
    Requests,
    /// With requests that evict nothing.
    Fill,
}

pub(super) struct Job<'a> {
    pub(super) task: &'a Task,
    pub(super) arrival: Duration,
    pub(super) kind: usize,
}

/// The jobs of one group that need the same. Most lists have far fewer kinds than jobs.
pub(super) struct Kind<'a> {
    pub(super) group: usize,
    /// What each copy holds while it runs.
    pub(super) resources: &'a Resources,
    /// The same, as integers.
    pub(super) needs: Amounts,
    pub(super) copies: usize,
    pub(super) selector: &'a Selector,
    pub(super) topology: &'a Topology,
    pub(super) priority: i32,
    pub(super) is_preemptible: bool,
}

pub(super) struct Jobs<'a> {
    pub(super) mode: Mode,
    pub(super) all: Vec<Job<'a>>,
    pub(super) kinds: Vec<Kind<'a>>,
    /// Each group's role.
    pub(super) roles: Vec<&'a Role>,
}

impl<'a> Jobs<'a> {
    /// Takes the tasks with their arrival times, earliest first.
    pub(super) fn new(arrivals: Vec<(&'a Task, Duration)>, mode: Mode) -> Self {
        let mut groups: BTreeMap<&Role, usize> = BTreeMap::new();
        groups.extend(arrivals.iter().map(|(task, _)| (task.group(), 0)));
        for (index, group) in groups.values_mut().enumerate() {
            *group = index;
        }
        let (mut kinds, mut numbers) = (Vec::new(), HashMap::default());
        let job = |(task, arrival): (&'a Task, Duration)| {
            let (resources, copies) = match mode {
                Mode::OpenOffers => (task.resources(), 1),
                Mode::Requests | Mode::Fill => (task.each_copy(), task.gang()),
            };
            let (priority, is_preemptible) = match mode {
                Mode::Requests => (task.priority(), task.is_preemptible()),
                Mode::OpenOffers | Mode::Fill => (0, false),
            };
            let (group, needs) = (groups[task.group()], Amounts::of(resources));
            let selector = task.selector();
            let extended = Vec::from_iter(
                task.extended_resources()
                    .map(|name| (resources.scalar(&name), name)),
            );
            let topology = task.topology();
            let known = numbers.entry((
                group,
                needs,
                extended,
                copies,
                selector,
                topology,
                priority,
                is_preemptible,
            ));
            let kind = *known.or_insert_with(|| {
                kinds.push(Kind {
                    group,
                    resources,
                    needs,
                    copies,
                    selector,
                    topology,
                    priority,
                    is_preemptible,
                });
                kinds.len() - 1
            });
            Job {
                task,
                arrival,
                kind,
            }
        };
        Self {
            mode,
            all: arrivals.into_iter().map(job).collect(),
            kinds,
            roles: groups.into_keys().collect(),
        }
    }

    pub(super) fn kind_of(&self, job: usize) -> &Kind<'a> {
        &self.kinds[self.all[job].kind]
    }

    /// How long it would take to run the jobs one by one, once the last has arrived.
    pub(super) fn longest_schedule(&self) -> Duration {
        let last = self.all.last().map_or(Duration::ZERO, |job| job.arrival);
        let durations = self.all.iter().map(|job| job.task.duration());
        durations.fold(last, Duration::saturating_add)
    }
}
