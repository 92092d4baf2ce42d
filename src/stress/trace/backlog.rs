//! The tasks that have yet to arrive, and those that wait.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use crate::cluster::{GPU_MODEL, Task, TaskList};
use crate::stress::options::Options;
use crate::{AgentInfo, Offer, Resources, Role};

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) task: &'a Task,
    pub(super) arrival: Duration,
    pub(super) group: usize,
    /// Tasks of one group that need the same are of one kind. Lists have far fewer kinds than tasks.
    pub(super) kind: usize,
}

impl Entry<'_> {
    pub(super) fn fits(&self, free: &Resources, agent: &AgentInfo) -> bool {
        let wanted = self.task.gpu_models();
        let has_model = || {
            let model = agent.attributes().first(GPU_MODEL).map(ToString::to_string);
            model.is_some_and(|model| wanted.iter().any(|each| each.eq_ignore_ascii_case(&model)))
        };
        free.contains(self.task.resources()) && (wanted.is_empty() || has_model())
    }
}

/// A task's number is its place in the order of arrival.
pub(super) struct Backlog<'a> {
    entries: Vec<Entry<'a>>,
    roles: Vec<&'a Role>,
    arrived: usize,
    waiting: usize,
    /// The waiting tasks of each kind, oldest first.
    queues: Vec<VecDeque<usize>>,
    /// For each group, the oldest waiting task of each kind.
    fronts: Vec<BTreeSet<usize>>,
}

impl<'a> Backlog<'a> {
    pub(super) fn new(list: &'a TaskList, options: &Options) -> Self {
        let mut groups: BTreeMap<&Role, usize> =
            list.tasks().iter().map(|task| (task.group(), 0)).collect();
        groups
            .values_mut()
            .zip(0..)
            .for_each(|(group, index)| *group = index);
        let mut kinds = HashMap::new();
        let entry = |task: &'a Task| {
            let (group, next) = (groups[task.group()], kinds.len());
            let arrival = match (options.all_at_once, options.speedup) {
                (true, _) => Duration::ZERO,
                (_, None) => task.arrival(),
                (_, Some(speedup)) => {
                    Duration::try_from_secs_f64(task.arrival().as_secs_f64() / speedup)
                        .unwrap_or(Duration::MAX)
                }
            };
            let kind = *kinds
                .entry((group, task.resources().quantities(), task.gpu_models()))
                .or_insert(next);
            Entry {
                task,
                arrival,
                group,
                kind,
            }
        };
        let mut entries: Vec<Entry> = list.tasks().iter().map(entry).collect();
        entries.sort_by_key(|entry| entry.task.arrival());
        Self {
            entries,
            arrived: 0,
            waiting: 0,
            queues: vec![VecDeque::new(); kinds.len()],
            fronts: vec![BTreeSet::new(); groups.len()],
            roles: groups.into_keys().collect(),
        }
    }

    pub(super) fn roles(&self) -> impl ExactSizeIterator<Item = &'a Role> {
        self.roles.iter().copied()
    }

    pub(super) fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }

    pub(super) fn entry(&self, task: usize) -> Entry<'a> {
        self.entries[task]
    }

    /// How long it would take to run the tasks one by one, once the last has arrived.
    pub(super) fn longest_schedule(&self) -> Duration {
        let last = self
            .entries
            .last()
            .map_or(Duration::ZERO, |entry| entry.arrival);
        self.entries
            .iter()
            .map(|entry| entry.task.duration())
            .fold(last, Duration::saturating_add)
    }

    pub(super) fn next_arrival(&self) -> Option<Duration> {
        self.entries.get(self.arrived).map(|entry| entry.arrival)
    }

    pub(super) fn arrive_by(&mut self, time: Duration) -> Option<usize> {
        self.next_arrival().filter(|&arrival| arrival <= time)?;
        self.arrived += 1;
        Some(self.arrived - 1)
    }

    /// Says whether it is the only one of its kind that waits.
    pub(super) fn enqueue(&mut self, task: usize) -> bool {
        let Entry { group, kind, .. } = self.entries[task];
        self.waiting += 1;
        self.queues[kind].push_back(task);
        self.queues[kind].len() == 1 && self.fronts[group].insert(task)
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting
    }

    pub(super) fn all_waiting(&self) -> impl Iterator<Item = Entry<'a>> {
        self.queues.iter().flatten().map(|&task| self.entries[task])
    }

    /// One waiting task of each kind.
    pub(super) fn kinds_waiting(&self) -> impl Iterator<Item = Entry<'a>> {
        self.fronts.iter().flatten().map(|&task| self.entries[task])
    }

    pub(super) fn is_waiting(&self, kind: usize) -> bool {
        !self.queues[kind].is_empty()
    }

    pub(super) fn oldest(&self, group: usize) -> Option<Entry<'a>> {
        self.fronts[group].first().map(|&task| self.entries[task])
    }

    /// Fills an offer with the oldest tasks that fit. A task that does not fit holds up no other.
    pub(super) fn take_what_fits(&mut self, group: usize, offer: &Offer) -> Vec<usize> {
        let (fronts, mut left, mut taken) = (
            &mut self.fronts[group],
            offer.resources().clone(),
            Vec::new(),
        );
        while let Some(&task) = (fronts.range(taken.last().copied().unwrap_or(0)..))
            .find(|&&task| self.entries[task].fits(&left, offer.agent_info()))
        {
            let queue = &mut self.queues[self.entries[task].kind];
            queue.pop_front();
            fronts.remove(&task);
            fronts.extend(queue.front());
            left -= self.entries[task].task.resources();
            taken.push(task);
        }
        self.waiting -= taken.len();
        taken
    }
}
