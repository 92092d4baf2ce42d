//! Supply: what is free, what is about to be, and what could be evicted.
//!
//! [`Supply`] follows the scans, and knows the tasks. [`Indexes`] finds agents by the room that they
//! have, and catches up only while requests wait.

mod attributes;
mod ends;
mod evictable;
mod gangs;
mod indexes;
mod peers;
mod preemptible;
mod sums;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use self::attributes::Attributes;
pub(super) use self::attributes::{Label, Named, Value, Values, names_in};
pub(super) use self::ends::{Certainty, Ends};
pub(super) use self::evictable::Evictable;
pub(super) use self::gangs::GangKey;
use self::gangs::Gangs;
pub(super) use self::indexes::Indexes;
use self::peers::PeerAgents;
pub(super) use self::preemptible::{Preemptible, PreemptibleTask};
use super::Settings;
use crate::agent::{AgentIndex, Held, MemberIndex, RequestId, TaskStage};
use crate::index::SparseMap;
use crate::policy::members::Members;
use crate::policy::placement::Extent;
use crate::policy::views::{AgentView, Changes, RankChange, Views};
use crate::resources::{Amounts, Role, Sign};

/// A task, by its agent and its serial number there.
pub(super) type TaskKey = (AgentIndex, u64);

/// Counts a key in or out. One that is not there cannot be counted out.
fn count<Key: Ord>(counts: &mut BTreeMap<Key, usize>, key: Key, sign: Sign) {
    match (sign, counts.get_mut(&key)) {
        (Sign::Plus, Some(count)) => *count += 1,
        (Sign::Plus, None) => _ = counts.insert(key, 1),
        (Sign::Minus, Some(count)) if *count > 1 => *count -= 1,
        (Sign::Minus, _) => _ = counts.remove(&key),
    }
}

#[derive(Debug, Default)]
pub(super) struct Supply {
    /// The tasks that could be evicted, and are not yet.
    pub(super) preemptible: HashMap<Role, Preemptible>,
    pub(super) gangs: Gangs,
    pub(super) peers: PeerAgents,
    pub(super) attributes: Attributes,
    being_evicted: BTreeSet<TaskKey>,
    /// When a task has run for `min_run_time`, or a victim is given up on, with how many those are.
    deadlines: BTreeMap<Instant, usize>,
    /// What each agent that cannot be offered adds to the room for firm work, and their sum.
    closed_agents: HashMap<AgentIndex, Amounts>,
    pub(super) closed: Amounts,
    /// Whether any request or task has had a duration. Until then no search looks for ends.
    pub(super) has_durations: bool,
    /// Of all requests and preemptible tasks so far. Only a higher priority can give a right.
    pub(super) lowest_priority: Option<i32>,
    /// The first and the last time from which some tasks counted, because their start is not known.
    pub(super) first_adopted: Option<Instant>,
    pub(super) last_adopted: Option<Instant>,
    /// It covers the total of every agent so far.
    pub(super) largest: Extent,
    /// How many offers and claims each member has.
    offers: SparseMap<MemberIndex, u32>,
}

impl Supply {
    pub(super) fn follow(&mut self, changes: &Changes, members: &Members, settings: &Settings) {
        self.has_durations |= changes.has_durations;
        for change in changes.holds.iter().filter(|change| change.is_offer) {
            let count = self.offers.get_or_insert_with(change.member, || 0);
            *count = count.wrapping_add_signed(change.sign.of(1) as i32);
        }
        for change in &changes.ranks {
            self.count_task(change, members, settings);
        }
        for (peers, agent, sign) in &changes.peers {
            self.peers.count(peers, *agent, *sign);
        }
        for change in &changes.gang_offers {
            self.gangs
                .count_offer(&change.gang, change.agent, change.offer, change.sign);
        }
    }

    pub(super) fn has_offers(&self, member: MemberIndex) -> bool {
        self.offers.get(member).is_some_and(|&count| count > 0)
    }

    #[inline]
    pub(super) fn note_priority(&mut self, priority: i32) {
        self.lowest_priority = Some(self.lowest_priority.unwrap_or(priority).min(priority));
    }

    fn count_task(&mut self, change: &RankChange, members: &Members, settings: &Settings) {
        let RankChange {
            agent,
            serial,
            started,
            sign,
            ..
        } = *change;
        let member = &members[change.member];
        let rank = &change.ranked.rank;
        if let Some(gang) = &rank.gang {
            let gang = (member.holder.framework, Arc::clone(gang));
            self.gangs
                .count_task(&gang, (agent, serial), rank.is_elastic, sign);
            // The ledger knows of its own evictions, so this is news only after a failover.
            if sign == Sign::Plus && !rank.is_elastic && change.ranked.stage != TaskStage::Running {
                self.gangs.note_evicted(gang, RequestId::NONE);
            }
        }
        if !rank.preemptible {
            return;
        }
        self.note_priority(rank.priority);
        let deadline = match change.ranked.stage {
            TaskStage::Running => {
                let task = PreemptibleTask {
                    priority: rank.priority,
                    started: Reverse(started),
                    key: (agent, serial),
                };
                self.count_preemptible(&member.role, task, sign);
                started.and_then(|started| started.checked_add(settings.min_run_time))
            }
            TaskStage::BeingEvicted { since } => {
                match sign {
                    Sign::Plus => self.being_evicted.insert((agent, serial)),
                    Sign::Minus => self.being_evicted.remove(&(agent, serial)),
                };
                since.and_then(|since| since.checked_add(settings.patience()))
            }
        };
        if let Some(deadline) = deadline {
            count(&mut self.deadlines, deadline, sign);
        }
    }

    fn count_preemptible(&mut self, role: &Role, task: PreemptibleTask, sign: Sign) {
        let of_role = self.preemptible.entry(role.clone()).or_default();
        of_role.count(task, sign);
        if of_role.tasks().next().is_none() {
            self.preemptible.remove(role);
        }
    }

    /// Notes that some tasks, whose start is not known, count from `now`.
    pub(super) fn note_adopted(&mut self, now: Instant, settings: &Settings) {
        self.first_adopted.get_or_insert(now);
        self.last_adopted = Some(now);
        let periods = [
            (!self.preemptible.is_empty()).then_some(settings.min_run_time),
            (!self.being_evicted.is_empty()).then_some(settings.patience()),
        ];
        for deadline in periods
            .into_iter()
            .filter_map(|period| now.checked_add(period?))
        {
            count(&mut self.deadlines, deadline, Sign::Plus);
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.keys().next().copied()
    }

    /// Returns whether any deadline has passed.
    pub(super) fn pass_deadlines(&mut self, now: Instant) -> bool {
        let before = self.deadlines.len();
        while self.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.deadlines.pop_first();
        }
        self.deadlines.len() < before
    }

    pub(super) fn has_victims(&self) -> bool {
        !self.being_evicted.is_empty()
    }

    /// The tasks that are being evicted, apart from those that have taken too long to be counted on.
    pub(super) fn ending<'v>(
        &self,
        views: &'v Views,
        now: Instant,
        settings: &Settings,
    ) -> impl Iterator<Item = (&'v AgentView, &'v Held)> {
        self.being_evicted
            .iter()
            .filter_map(move |&(agent, serial)| {
                let view = &views[agent];
                let held = view.hold(serial)?;
                (view.being_evicted_for(held, now)? < settings.patience()).then_some((view, held))
            })
    }

    /// Keeps count of the agents that cannot be offered. They are no headroom for requests.
    pub(super) fn count_if_closed(&mut self, view: &AgentView) {
        if let Some(before) = self.closed_agents.remove(&view.index) {
            self.closed -= &before;
        }
        if view.facts.is_open() || view.profile.total.is_empty() {
            return;
        }
        let mut for_firm_work = Amounts::of_plain(&view.free);
        for (_, held) in view
            .holds()
            .filter(|(_, held)| held.preemptible().is_some())
        {
            for_firm_work += &Amounts::of_plain(&held.resources);
        }
        for offer in view.offers.iter().filter(|offer| offer.is_preemptible()) {
            for_firm_work += &Amounts::of_plain(&offer.resources);
        }
        self.closed += &for_firm_work;
        self.closed_agents.insert(view.index, for_firm_work);
    }

    /// Counts the preemptible tasks afresh.
    pub(super) fn check(&self, views: &Views) -> Result<(), String> {
        let holds = views.iter().flat_map(AgentView::holds);
        let counted = holds
            .filter(|(_, held)| held.preemptible().is_some())
            .count();
        let running = self
            .preemptible
            .values()
            .flat_map(Preemptible::tasks)
            .count();
        let listed = running + self.being_evicted.len();
        if listed != counted {
            return Err(format!(
                "{counted} tasks are preemptible, and {listed} are listed"
            ));
        }
        Ok(())
    }
}
