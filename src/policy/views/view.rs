//! One agent as the ledger last saw it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::changes::{Changes, UseChange};
use crate::agent::{
    AgentIndex, AgentState, DeviceAmounts, Filter, Filters, Held, HoldId, Holdings, MemberIndex,
    Offered, Profile, RescindCause, Status, TaskStage, Unavailability,
};
use crate::limits::MAX_OFFERS_PER_AGENT;
use crate::policy::matching::rules::{Admission, AgentFacts};
use crate::policy::matching::{LeftOut, Verdicts};
use crate::policy::members::Members;
use crate::prefetch::{prefetch, prefetch_to_write};
use crate::resources::{Amounts, Resource, Resources, Sign};

/// What all the threads of a scan read.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scan<'a> {
    pub(crate) admission: &'a Admission,
    pub(crate) members: &'a Members,
    pub(crate) has_preemptible_tasks: bool,
    pub(crate) counts_recent_use: bool,
    /// The time of the latest round.
    pub(crate) now: Option<Instant>,
}

#[derive(Debug, Clone)]
#[repr(C, align(64))] // The order stage reads only the first two cache lines.
pub(crate) struct AgentView {
    pub(crate) free: Resources,
    pub(crate) filters: Filters,
    pub(crate) left_out: Option<Box<LeftOut>>,
    /// Whether it is open to anyone, and has room for another offer.
    pub(crate) takes_offers: bool,
    pub(crate) shares_gpus: bool,
    /// Whether it has planned maintenance. With this here, most scans need not read the profile.
    is_draining: bool,
    pub(crate) index: AgentIndex,
    pub(crate) verdicts: Verdicts,
    pub(crate) seq: u64,
    pub(crate) profile: Arc<Profile>,
    pub(crate) holdings: Option<Arc<Holdings>>,
    /// Its offers and claims.
    pub(crate) offers: Vec<Offered>,
    /// What is free of each GPU, if it shares them.
    pub(crate) free_gpus: Option<Box<DeviceAmounts>>,
    pub(crate) facts: AgentFacts,
    /// The first round after it brought tasks whose start is not known. They count from then.
    pub(crate) adopted_at: Option<Instant>,
}

impl AgentView {
    /// A view of a new agent's total. What it holds comes in with the first [`Self::refresh`].
    pub(crate) fn new(agent: &AgentState, admission: &Admission, changes: &mut Changes) -> Self {
        changes
            .totals
            .push([Resources::new(), agent.profile.total.clone()]);
        changes.redescribed.push(agent.profile.id.index());
        Self {
            free: Resources::new(),
            filters: Filters::default(),
            left_out: None,
            takes_offers: false,
            shares_gpus: agent.profile.shares_gpus,
            is_draining: agent.profile.maintenance.is_some(),
            index: agent.profile.id.index(),
            verdicts: Verdicts::default(),
            seq: agent.seq,
            profile: Arc::clone(&agent.profile),
            holdings: None,
            offers: Vec::new(),
            free_gpus: None,
            facts: AgentFacts::of(&agent.profile, admission),
            adopted_at: None,
        }
    }

    pub(crate) fn is_registered(&self) -> bool {
        self.profile.status != Status::Removed
    }

    /// Its holds, each with its serial number.
    pub(crate) fn holds(&self) -> impl Iterator<Item = (u64, &Held)> {
        self.holdings.iter().flat_map(|holdings| holdings.iter())
    }

    /// The offers that nobody asked for, and that have not been answered.
    #[inline]
    pub(crate) fn open_offers(&self) -> impl Iterator<Item = &Offered> {
        self.offers
            .iter()
            .filter(|offer| !offer.is_claimed() && !offer.is_requested())
    }

    #[inline]
    pub(crate) fn unavailability(&self) -> Option<Unavailability> {
        if !self.is_draining {
            return None;
        }
        self.profile.unavailability()
    }

    pub(crate) fn hold(&self, serial: u64) -> Option<&Held> {
        self.holdings.as_ref()?.get(serial)
    }

    /// False if its total has shrunk below its tasks. Ending one then need not free anything.
    pub(crate) fn holds_its_tasks(&self) -> bool {
        self.holdings
            .as_ref()
            .is_none_or(|holdings| self.profile.total.contains(&holdings.used.unshared()))
    }

    /// Whether a hold began after this view was made.
    pub(crate) fn is_before(&self, id: HoldId) -> bool {
        let next_serial = self
            .holdings
            .as_ref()
            .map_or(0, |holdings| holdings.next_serial);
        id.epoch == self.profile.epoch && id.serial >= next_serial
    }

    pub(crate) fn has_hold(&self, id: HoldId) -> bool {
        id.epoch == self.profile.epoch && self.hold(id.serial).is_some()
    }

    pub(crate) fn started(&self, held: &Held, now: Instant) -> Instant {
        held.started.or(self.adopted_at).unwrap_or(now)
    }

    /// `None` unless the task is being evicted.
    pub(crate) fn being_evicted_for(&self, held: &Held, now: Instant) -> Option<Duration> {
        let TaskStage::BeingEvicted { since } = held.preemptible()?.stage else {
            return None;
        };
        Some(now.saturating_duration_since(since.or(self.adopted_at).unwrap_or(now)))
    }

    /// Takes in the settings or a new profile, and says whether the rules could tell the difference.
    pub(crate) fn refresh_facts(&mut self, admission: &Admission) -> bool {
        let facts = AgentFacts::of(&self.profile, admission);
        let differ = facts != self.facts;
        if differ {
            (self.facts, self.verdicts) = (facts, Verdicts::default());
            self.refresh_takes_offers();
        }
        differ
    }

    #[inline]
    fn refresh_takes_offers(&mut self) {
        let takes_offers = self.facts.is_open() && self.offers.len() < MAX_OFFERS_PER_AGENT;
        // Even a write that changes nothing would take this out of the cache of the core that plans.
        if self.takes_offers != takes_offers {
            self.takes_offers = takes_offers;
        }
    }

    /// Starts loading what [`Self::refresh`] reads, and what it always writes.
    #[inline]
    pub(crate) fn prefetch_to_refresh(&self) {
        prefetch_to_write(&self.seq);
        prefetch(self);
    }

    /// Catches up with a snapshot, and lists what differs.
    #[inline]
    pub(crate) fn refresh(&mut self, agent: &AgentState, scan: Scan<'_>, changes: &mut Changes) {
        let was_draining = self.is_draining;
        let mut is_same_epoch = true;
        if !Arc::ptr_eq(&self.profile, &agent.profile) {
            is_same_epoch = self.profile.epoch == agent.profile.epoch;
            self.refresh_profile(agent, scan, changes);
        }
        if was_draining || self.is_draining {
            changes.draining.push((self.index, self.is_draining));
        }
        if self.holdings.as_ref().map(Arc::as_ptr) != agent.holdings.as_ref().map(Arc::as_ptr) {
            self.refresh_holdings(agent, is_same_epoch, scan, changes);
        }
        if !(self.offers.is_empty() && agent.offers.is_empty()) {
            self.refresh_offers(agent, changes);
        }
        if !(agent.offers.is_empty() && *agent.unused() == self.free) {
            self.refresh_free(agent.free(), changes);
        }
        if self.shares_gpus || self.free_gpus.is_some() {
            self.free_gpus = agent.free_gpus().map(Box::new);
        }
        if !agent.filters.is_unchanged_since(&self.filters) {
            self.refresh_filters(agent, scan, changes);
        }
        if !self.verdicts.is_current(scan.members.classes()) {
            changes.unjudged.push(self.index);
        }
        self.seq = agent.seq;
        self.refresh_takes_offers();
    }

    fn refresh_free(&mut self, free: Resources, changes: &mut Changes) {
        if free != self.free {
            changes
                .free_revocable
                .add_entries(&self.free, Sign::Minus, Resource::is_revocable);
            changes
                .free_revocable
                .add_entries(&free, Sign::Plus, Resource::is_revocable);
            self.left_out
                .take_if(|left_out| !left_out.bag().contains(&free));
            self.free = free;
        }
    }

    fn refresh_profile(&mut self, agent: &AgentState, scan: Scan<'_>, changes: &mut Changes) {
        let old = std::mem::replace(&mut self.profile, Arc::clone(&agent.profile));
        if old.total != self.profile.total {
            changes
                .totals
                .push([old.total.clone(), self.profile.total.clone()]);
        }
        let is_new_epoch = old.epoch != self.profile.epoch;
        if is_new_epoch {
            self.adopted_at = None;
        }
        // New attributes and a new epoch can both clear the filters.
        if is_new_epoch || !Arc::ptr_eq(&old.info, &self.profile.info) {
            (self.filters, self.left_out) = (Filters::default(), None);
        }
        let rescinds = self.profile.rescinds.since(&old.rescinds);
        let blameless = rescinds
            .filter(|(_, cause)| !matches!(cause, RescindCause::Timeout | RescindCause::Taken));
        changes.excused.extend(blameless.map(|(member, _)| member));
        self.shares_gpus = self.profile.shares_gpus;
        self.is_draining = self.profile.maintenance.is_some();
        let has_new_terms = old.total != self.profile.total
            || old.unavailability() != self.profile.unavailability();
        if self.refresh_facts(scan.admission) || is_new_epoch || has_new_terms {
            changes.redescribed.push(self.index);
        }
    }

    fn refresh_holdings(
        &mut self,
        agent: &AgentState,
        is_same_epoch: bool,
        scan: Scan<'_>,
        changes: &mut Changes,
    ) {
        let (old, none) = (self.holdings.take(), Holdings::default());
        let old = old.as_deref().unwrap_or(&none);
        let new = agent.holdings.as_deref().unwrap_or(&none);
        for (these, those, sign) in [(old, new, Sign::Minus), (new, old, Sign::Plus)] {
            these.each_not_in(those, is_same_epoch, |serial, held| {
                changes.count_hold(self.index, serial, held, sign);
                let member = held.holder.member;
                let is_new = sign == Sign::Plus && serial >= old.next_serial;
                if scan.counts_recent_use {
                    changes.uses.push(UseChange {
                        member: member.index,
                        amounts: Amounts::of(&held.resources),
                        sign,
                        began: held.started.filter(|_| is_new),
                    });
                }
                if sign == Sign::Minus {
                    return;
                }
                if is_new && Some(member) != new.last_launcher {
                    changes.launchers.push((member, self.index));
                }
                if is_new && scan.has_preemptible_tasks && held.preemptible().is_none() {
                    changes.firm_launchers.push(member.index);
                }
                let came_evicted = TaskStage::BeingEvicted { since: None };
                let lacks_a_time = held.started.is_none()
                    || held
                        .preemptible()
                        .is_some_and(|task| task.stage == came_evicted);
                if lacks_a_time
                    && self.adopted_at.is_none()
                    && changes.adopted.last() != Some(&self.index)
                {
                    changes.adopted.push(self.index);
                }
            });
        }
        if new.next_serial != old.next_serial {
            changes
                .launchers
                .extend(new.last_launcher.map(|member| (member, self.index)));
        }
        self.holdings.clone_from(&agent.holdings);
    }

    fn refresh_offers(&mut self, agent: &AgentState, changes: &mut Changes) {
        if self.offers.is_empty() != agent.offers.is_empty() {
            changes.offered.push((self.index, self.offers.is_empty()));
        }
        // A key can come again in a new epoch, but not from the same round.
        let identity = |offer: &Offered| (offer.key, offer.round, offer.stage);
        let pairs = self.offers.iter().zip(&agent.offers);
        let kept = pairs
            .take_while(|(old, new)| identity(old) == identity(new))
            .count();
        for offer in self.offers.drain(kept..) {
            changes.count_offer(self.index, &offer, Sign::Minus);
        }
        for offer in &agent.offers[kept..] {
            changes.count_offer(self.index, offer, Sign::Plus);
        }
        self.offers.reserve_exact(agent.offers.len() - kept);
        self.offers.extend_from_slice(&agent.offers[kept..]);
    }

    fn refresh_filters(&mut self, agent: &AgentState, scan: Scan<'_>, changes: &mut Changes) {
        let is_live = |filter: &Filter<&Resources>| {
            let member = scan.members.get(filter.refuser.member);
            member.is_some_and(|member| filter.is_of(member.generation))
                && scan.now.is_none_or(|now| now < filter.until)
        };
        self.left_out
            .take_if(|left_out| scan.now.is_some_and(|now| left_out.has_ended(now)));
        agent.filters.each_added_since(&self.filters, |filter| {
            let id = filter.refuser.member;
            changes
                .filters
                .extend(scan.members.get(id).map(|_| (id.index, self.index)));
            if let Some(left_out) = self.left_out.as_mut().filter(|_| is_live(&filter)) {
                left_out.learn(&filter);
            }
        });
        if self.left_out.is_none()
            && agent.filters.len() >= LeftOut::FEWEST_FILTERS
            && !self.free.is_empty()
        {
            let mut left_out = LeftOut::new(self.free.clone(), scan.members.revivals());
            agent
                .filters
                .iter()
                .filter(is_live)
                .for_each(|filter| left_out.learn(&filter));
            self.left_out = Some(Box::new(left_out));
        }
        self.filters.clone_from(&agent.filters);
    }

    /// False if a member surely has no live filter here.
    #[inline]
    pub(crate) fn may_be_filtered(&self, member: MemberIndex) -> bool {
        self.filters.may_block(member)
            && self
                .left_out
                .as_ref()
                .is_none_or(|set| set.may_have_filter(member))
    }
}
