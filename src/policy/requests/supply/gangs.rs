//! Which tasks and offers form gangs, and which gangs are being evicted.
//!
//! A gang must be evicted whole, but the views can show only a part of it:
//!
//! - While `accept_all` is under way, some agents show tasks and others still show offers. A gang
//!   that has both is not evicted. Each offer becomes tasks, or else the whole launch is undone.
//! - After a failover, an agent can return late. So an eviction is remembered, and tasks that turn
//!   up afterwards are evicted too. So is an elastic task that is launched meanwhile.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::TaskKey;
use crate::agent::{AgentIndex, FrameworkId, HoldId, OfferKey, RequestId};
use crate::policy::views::Views;
use crate::resources::Sign;

pub(crate) type GangKey = (FrameworkId, Arc<str>);

/// How long an evicted gang is remembered, if none of its tasks is left.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);

#[derive(Debug, Default)]
pub(crate) struct Gang {
    /// Those of its minimum, and those beyond.
    pub(crate) tasks: BTreeSet<TaskKey>,
    pub(crate) elastic: BTreeSet<TaskKey>,
    /// The offer or claim of its minimum on each agent.
    pub(crate) offers: BTreeMap<AgentIndex, OfferKey>,
}

#[derive(Debug, Default)]
pub(crate) struct Gangs {
    all: HashMap<GangKey, Gang>,
    /// The request that each evicted gang makes room for.
    evicted_for: HashMap<GangKey, RequestId>,
    /// Those that the next round has to look at for tasks that still run.
    unchecked: BTreeSet<GangKey>,
    newly_evicted: Vec<GangKey>,
    /// The requests that add to each gang, and the gangs among those that may have stopped running.
    growing: HashMap<GangKey, BTreeSet<RequestId>>,
    maybe_stopped: BTreeSet<GangKey>,
    forget_at: VecDeque<(Instant, GangKey)>,
}

impl Gangs {
    pub(crate) fn get(&self, key: &GangKey) -> Option<&Gang> {
        self.all.get(key)
    }

    /// `None` unless some task of its minimum is left, and it is not being evicted.
    pub(crate) fn running(&self, key: &GangKey) -> Option<&Gang> {
        self.get(key)
            .filter(|gang| !gang.tasks.is_empty() && !self.evicted_for.contains_key(key))
    }

    pub(crate) fn count_growing(&mut self, key: GangKey, request: RequestId, sign: Sign) {
        let requests = self.growing.entry(key.clone()).or_default();
        match sign {
            Sign::Plus => requests.insert(request),
            Sign::Minus => requests.remove(&request),
        };
        if requests.is_empty() {
            self.growing.remove(&key);
        }
        self.note_maybe_stopped(&key);
    }

    fn note_maybe_stopped(&mut self, key: &GangKey) {
        if self.growing.contains_key(key) {
            self.maybe_stopped.insert(key.clone());
        }
    }

    /// The requests that would add to a gang that no longer runs.
    pub(crate) fn take_orphans(&mut self) -> Vec<RequestId> {
        let keys = std::mem::take(&mut self.maybe_stopped);
        let stopped = keys.iter().filter(|key| self.running(key).is_none());
        stopped
            .filter_map(|key| self.growing.get(key))
            .flatten()
            .copied()
            .collect()
    }

    fn edit(&mut self, key: &GangKey, edit: impl FnOnce(&mut Gang)) {
        let gang = self.all.entry(key.clone()).or_default();
        edit(gang);
        if gang.tasks.is_empty() && gang.elastic.is_empty() && gang.offers.is_empty() {
            self.all.remove(key);
        }
    }

    pub(super) fn count_task(
        &mut self,
        key: &GangKey,
        task: TaskKey,
        is_elastic: bool,
        sign: Sign,
    ) {
        self.edit(key, |gang| {
            let tasks = if is_elastic {
                &mut gang.elastic
            } else {
                &mut gang.tasks
            };
            match sign {
                Sign::Plus => tasks.insert(task),
                Sign::Minus => tasks.remove(&task),
            };
        });
        self.note_maybe_stopped(key);
        if sign == Sign::Plus && self.evicted_for.contains_key(key) {
            self.unchecked.insert(key.clone());
        }
    }

    pub(super) fn count_offer(
        &mut self,
        key: &GangKey,
        agent: AgentIndex,
        offer: OfferKey,
        sign: Sign,
    ) {
        match sign {
            Sign::Plus => self.edit(key, |gang| _ = gang.offers.insert(agent, offer)),
            Sign::Minus => self.edit(key, |gang| _ = gang.offers.remove(&agent)),
        }
    }

    pub(crate) fn note_evicted(&mut self, key: GangKey, request: RequestId) {
        if !self.evicted_for.contains_key(&key) {
            self.evicted_for.insert(key.clone(), request);
            self.newly_evicted.push(key.clone());
            self.note_maybe_stopped(&key);
            self.unchecked.insert(key);
        }
    }

    /// The tasks that still run although their gang is being evicted, each with that eviction's request.
    pub(crate) fn take_late_tasks(
        &mut self,
        views: &Views,
        now: Instant,
    ) -> Vec<(HoldId, RequestId)> {
        let mut late = Vec::new();
        // If an agent registers again before a scan has seen the mark, the mark is lost and the scan finds no change.
        // So a gang that is marked in this round is checked in the next too.
        let marked = self.newly_evicted.iter().cloned().collect();
        for key in std::mem::replace(&mut self.unchecked, marked) {
            let gang = self.all.get(&key).into_iter();
            for &(agent, serial) in gang.flat_map(|gang| gang.tasks.iter().chain(&gang.elastic)) {
                let view = &views[agent];
                if view.hold(serial).is_some_and(|held| held.is_evictable())
                    && let Some(&request) = self.evicted_for.get(&key)
                {
                    late.push((view.profile.hold_id(serial), request));
                    self.unchecked.insert(key.clone());
                }
            }
        }
        self.forget_old_evictions(now);
        late
    }

    fn forget_old_evictions(&mut self, now: Instant) {
        while let Some((_, key)) = self.forget_at.pop_front_if(|(at, _)| *at <= now) {
            if self.all.contains_key(&key) {
                self.newly_evicted.push(key);
            } else {
                self.evicted_for.remove(&key);
            }
        }
        let at = now.checked_add(REMEMBERED_FOR).unwrap_or(now);
        self.forget_at
            .extend(self.newly_evicted.drain(..).map(|key| (at, key)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_eviction_is_remembered_while_a_task_is_left_and_for_an_hour() {
        let key = (
            FrameworkId {
                slot: 0,
                incarnation: 0,
            },
            Arc::from("g"),
        );
        let task = (AgentIndex(0), 0);
        let now = Instant::now();
        let mut gangs = Gangs::default();
        gangs.count_task(&key, task, false, Sign::Plus);
        gangs.note_evicted(key.clone(), RequestId::NONE);
        gangs.forget_old_evictions(now);
        gangs.forget_old_evictions(now + REMEMBERED_FOR);
        gangs.count_task(&key, task, false, Sign::Minus);
        gangs.forget_old_evictions(now + REMEMBERED_FOR * 3 / 2);
        assert!(gangs.get(&key).is_none() && gangs.evicted_for.contains_key(&key));
        gangs.forget_old_evictions(now + REMEMBERED_FOR * 2);
        assert!(gangs.evicted_for.is_empty());
    }
}
