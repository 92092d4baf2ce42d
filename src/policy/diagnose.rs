//! Finding the reason for a missing offer, by rehearsing the next round with the real planner.

use std::time::Instant;

use super::gates::{lacking, reserved_for_other};
use super::plan::Headroom;
use super::roster::{Seat, Unwanted};
use super::{
    AgentView, Amounts, Candidate, Itinerary, Parking, Planner, Reason, Roster, Tally, Views,
};
use crate::agent::Offered;
use crate::limits::MAX_OFFERS_PER_AGENT;
use crate::{FrameworkId, Resources};

/// The books before and after the next round.
pub(crate) struct Diagnosis<'a, Names> {
    roster: &'a Roster,
    now: Instant,
    name_of: Names,
    before: (&'a Tally, Headroom),
    after: (Tally, Headroom),
    planned: Views,
}

impl<'a, Names: Fn(FrameworkId) -> String> Diagnosis<'a, Names> {
    pub(crate) fn rehearse(
        (roster, tally, views): (&'a Roster, &'a Tally, &Views),
        itinerary: Itinerary,
        now: Instant,
        name_of: Names,
    ) -> Self {
        let (mut after, mut planned, mut parking) =
            (tally.clone(), views.clone(), Parking::default());
        parking.wake(planned.len() / 64, 0);
        let everyone = planned.iter_mut().map(|view| Candidate {
            slot: view.slot,
            view,
            only_retry: false,
        });
        let mut planner = Planner::new(roster, &mut after, now);
        let headroom_before = planner.headroom().clone();
        planner
            .plan(everyone.collect(), itinerary, &mut parking)
            .for_each(drop);
        let headroom_after = planner.headroom().clone();
        let (before, after) = ((tally, headroom_before), (after, headroom_after));
        Self {
            roster,
            now,
            name_of,
            before,
            after,
            planned,
        }
    }

    /// For a listed seat. `offers` are the agent's outstanding offers and claims.
    pub(crate) fn reason(&self, seat: u32, agent: &AgentView, offers: &[Offered]) -> Reason {
        let grants = self.planned.get(agent.slot).planned();
        if grants.iter().any(|grant| grant.seat == seat) {
            return Reason::NextRound;
        }
        let seat = self.roster.seat(seat);
        if let Some(gate) = agent.gates.reason(seat.stopped_by) {
            return gate;
        }
        if let Some(test) = seat.failed_constraint(agent) {
            return Reason::Constraint(test.to_string());
        }
        let view = seat.view(&agent.free);
        let oldest = || self.hoarder(offers.iter());
        match seat.wants(&view, agent, self.now) {
            Err(Unwanted::TooSmall) => return self.why_too_small(seat, agent, offers),
            Err(Unwanted::Filtered(until)) => return self.filtered(until),
            Ok(()) if agent.offers.len() >= MAX_OFFERS_PER_AGENT => {
                return oldest().unwrap_or(Reason::InUse);
            }
            Ok(()) => {}
        }
        let (tally, headroom) = &self.before;
        let before = self.stopped_by_quota(seat, agent, &view, tally, headroom);
        let winner = grants.iter().find(|grant| grant.resources.overlaps(&view));
        let behind = winner.map(|grant| {
            let winner = self.roster.seat(grant.seat);
            let framework = (self.name_of)(winner.holder.framework);
            Reason::Behind {
                framework,
                role: winner.role.clone(),
            }
        });
        // If neither, then grants on other agents use up its quota or the surplus first.
        let (tally, headroom) = &self.after;
        let after = || self.stopped_by_quota(seat, agent, &view, tally, headroom);
        before
            .or(behind)
            .or_else(after)
            .unwrap_or_else(|| self.held_back(&view, self.before.0))
    }

    fn filtered(&self, until: Instant) -> Reason {
        Reason::Filtered {
            remaining: until - self.now,
        }
    }

    fn hoarder<'o>(&self, offers: impl Iterator<Item = &'o Offered>) -> Option<Reason> {
        let oldest = offers.min_by_key(|offer| offer.since)?;
        Some(Reason::Offered {
            framework: (self.name_of)(oldest.holder.framework),
            role: self.roster.seat(oldest.holder.seat.slot).role.clone(),
            held_for: self.now.saturating_duration_since(oldest.since),
        })
    }

    fn why_too_small(&self, seat: &Seat, agent: &AgentView, offers: &[Offered]) -> Reason {
        let mut unused = agent.free.clone();
        offers.iter().for_each(|offer| unused += &offer.resources);
        let usable = offers
            .iter()
            .filter(|offer| !seat.view(&offer.resources).is_empty());
        if seat.minimum.is_met_by(&seat.view(&unused))
            && let Some(hoarder) = self.hoarder(usable)
        {
            return hoarder;
        }
        let hidden = unused.uncommon().find_map(|entry| {
            let reserved = reserved_for_other(entry, &seat.role)
                .cloned()
                .map(Reason::Reserved);
            reserved.or_else(|| lacking(entry, seat.capabilities).map(Reason::FrameworkLacks))
        });
        match hidden.filter(|_| seat.minimum.is_met_by(&unused)) {
            Some(reason) => reason,
            None if unused.is_empty() => Reason::InUse,
            None => Reason::BelowMinimum,
        }
    }

    fn stopped_by_quota(
        &self,
        seat: &Seat,
        agent: &AgentView,
        view: &Resources,
        tally: &Tally,
        headroom: &Headroom,
    ) -> Option<Reason> {
        let mut bag = view.clone();
        for (role, limit) in tally.accounts.limits(seat.account) {
            limit.chop(&mut bag);
            match seat.wants(&bag, agent, self.now) {
                Err(Unwanted::TooSmall) => return Some(Reason::QuotaLimit(role.clone())),
                Err(Unwanted::Filtered(until)) => return Some(self.filtered(until)),
                Ok(()) => {}
            }
        }
        // Headroom does not stop a role from taking what its own guarantee needs.
        let unmet = tally.accounts.unmet(seat.account);
        if unmet.less(&Amounts::of_plain(&bag)) != unmet && std::ptr::eq(tally, self.before.0) {
            return None;
        }
        let mut spared = bag.clone();
        headroom.surplus.as_ref()?.chop(&mut spared);
        match seat.wants(&spared, agent, self.now).err()? {
            Unwanted::TooSmall => Some(self.held_back(&(&bag - &spared), tally)),
            Unwanted::Filtered(until) => Some(self.filtered(until)),
        }
    }

    fn held_back(&self, kept: &Resources, tally: &Tally) -> Reason {
        let kept = Amounts::of_plain(kept);
        let waiting = tally.accounts.waiting();
        let mut roles: Vec<_> = waiting
            .filter(|(_, need)| need.less(&kept) != **need)
            .map(|(role, _)| role.clone())
            .collect();
        // Any unmet guarantee holds every name to the room, which overcommitted agents lower.
        if roles.is_empty() {
            let waiting = self.before.0.accounts.waiting();
            roles.extend(waiting.map(|(role, _)| role.clone()));
        }
        Reason::HeldBack { roles }
    }
}
