//! The sequential heart of a round: each agent in turn, each framework in fair order.
//!
//! Guarantees are served on all agents first, then everyone.

use std::ops::ControlFlow;
use std::time::Instant;

use smallvec::SmallVec;

use super::budget::Budget;
use super::gates::Gates;
use super::parking::earlier;
use super::roster::{Seat, Unwanted};
use super::tree::ROOT;
use super::view::Grant;
use super::{AgentView, Amounts, Itinerary, Parking, Roster, Tally};
use crate::limits::MAX_OFFERS_PER_AGENT;
use crate::prefetch::prefetch;
use crate::{Resource, Resources};

/// With more seats than this to retry, walking the tree is cheaper than sorting them.
const MOST_RETRIED_ALONE: usize = 32;
/// How many agents ahead to start loading a view.
const LOOK_AHEAD: usize = 6;

#[derive(Debug)]
pub(crate) struct Candidate<'a> {
    pub(crate) view: &'a mut AgentView,
    pub(crate) slot: u32,
    /// It is parked, so everyone but the seats to retry is known to refuse it.
    pub(crate) only_retry: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Guarantees,
    Everyone,
}

/// Keeps enough free for the guarantees that are not met.
#[derive(Debug, Clone)]
pub(super) struct Headroom {
    need: Amounts,
    room: Amounts,
    /// What may go to anything but a guarantee. `None` when nothing is needed.
    pub(super) surplus: Option<Budget>,
}

impl Headroom {
    pub(super) fn new(tally: &Tally) -> Self {
        Self::of(tally.accounts.need.clone(), tally.room())
    }

    fn of(need: Amounts, room: Amounts) -> Self {
        let surplus = (!need.is_empty()).then(|| Budget::exactly(&room.less(&need)));
        Self {
            need,
            room,
            surplus,
        }
    }

    #[inline]
    fn take(&mut self, granted: &Resources, guaranteed: &Amounts) {
        if self.surplus.is_some() {
            *self = Self::of(
                self.need.less(guaranteed),
                self.room.less(&Amounts::of_plain(granted)),
            );
        }
    }
}

/// One agent's turn in one stage.
struct Visit<'a> {
    view: &'a mut AgentView,
    stage: Stage,
    /// Whether quota kept something from someone.
    cut: bool,
    /// If only reserved resources are worth offering, the top-level roles that they lie under.
    only_under: Option<SmallVec<[u32; 4]>>,
}

pub(crate) struct Planner<'a> {
    roster: &'a Roster,
    tally: &'a mut Tally,
    now: Instant,
    headroom: Headroom,
    /// The nodes of the seats to retry, unless there are too many.
    retried: Option<Vec<u32>>,
    /// The members served in this visit. They keep their places until it ends.
    served: Vec<u32>,
    /// Whether the next round could offer more even if nothing changes.
    pub(crate) unfinished: bool,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(roster: &'a Roster, tally: &'a mut Tally, now: Instant) -> Self {
        tally.refresh_order();
        let retried = roster
            .retry
            .iter()
            .filter_map(|&slot| roster.seat(slot).node);
        Self {
            roster,
            headroom: Headroom::new(tally),
            tally,
            now,
            retried: (roster.retry.len() <= MOST_RETRIED_ALONE).then(|| retried.collect()),
            served: Vec::new(),
            unfinished: false,
        }
    }

    /// Yields each agent that got grants, as soon as they are final. Run it to its end.
    pub(crate) fn plan<'v>(
        &mut self,
        mut candidates: Vec<Candidate<'v>>,
        itinerary: Itinerary,
        parking: &mut Parking,
    ) -> impl Iterator<Item = &'v mut AgentView> {
        let slots: Vec<u32> = candidates.iter().map(|candidate| candidate.slot).collect();
        let arrange = |stage: Stage, all: &[Candidate<'_>]| {
            itinerary.arrange(stage as u64, &slots, |index| &*all[index].view)
        };
        if self.headroom.surplus.is_some() {
            for index in arrange(Stage::Guarantees, &candidates) {
                let root = self.tally.tree.order(ROOT);
                if self.headroom.surplus.is_none() || root.aside_len() == root.len() {
                    break;
                }
                self.visit(Stage::Guarantees, &mut candidates[index as usize]);
            }
            self.tally.tree.restore_aside();
        }
        let mut order = arrange(Stage::Everyone, &candidates).into_iter();
        let mut candidates: Vec<Option<Candidate<'v>>> = candidates.into_iter().map(Some).collect();
        std::iter::from_fn(move || {
            while let Some(index) = order.next() {
                if let Some(later) = order
                    .as_slice()
                    .get(LOOK_AHEAD)
                    .and_then(|&later| candidates[later as usize].as_ref())
                {
                    prefetch::<AgentView>(later.view);
                }
                let mut candidate = candidates[index as usize].take()?;
                let cut = self.visit(Stage::Everyone, &mut candidate);
                self.settle(candidate.view, cut, parking);
                if !candidate.view.planned().is_empty() {
                    return Some(candidate.view);
                }
            }
            self.tally.tree.restore_aside();
            None
        })
    }

    pub(super) fn headroom(&self) -> &Headroom {
        &self.headroom
    }

    #[inline]
    fn settle(&mut self, view: &mut AgentView, cut: bool, parking: &mut Parking) {
        // A shared volume is granted once in a round, and again in the next.
        if view
            .planned()
            .iter()
            .any(|grant| grant.resources.has_shared())
        {
            let granted: Resources = view.planned().iter().map(|grant| &grant.resources).sum();
            view.free += &granted.shared();
            parking.wake(view.slot as usize / 64, 1 << (view.slot % 64));
            self.unfinished = true;
        }
        if !view.free.is_empty() && !view.gates.meet(Gates::CLOSED) {
            self.unfinished |= cut && self.tally.changed;
            parking.park(view, cut);
        }
    }

    /// Returns whether quota kept something from someone.
    #[inline]
    fn visit(&mut self, stage: Stage, candidate: &mut Candidate<'_>) -> bool {
        let view = &mut *candidate.view;
        if view.gates.meet(Gates::CLOSED) || view.planned_from as usize >= MAX_OFFERS_PER_AGENT {
            return false;
        }
        let mut visit = Visit {
            view,
            stage,
            cut: false,
            only_under: None,
        };
        if self.look_at_the_rest(&mut visit).is_continue() {
            match self.retried.take_if(|_| candidate.only_retry) {
                Some(retried) => self.retry(retried, &mut visit),
                None => drop(self.walk(ROOT, &mut visit)),
            }
        }
        while let Some(member) = self.served.pop() {
            self.tally.tree.requeue(member);
        }
        visit.cut
    }

    fn retry(&mut self, mut members: Vec<u32>, visit: &mut Visit<'_>) {
        members.sort_by(|&left, &right| self.tally.tree.compare(left, right));
        let _ = members
            .iter()
            .try_for_each(|&member| self.walk(member, visit).map_continue(drop));
        self.retried = Some(members);
    }

    /// Ends the visit if nobody could take what is left, so that crumbs do not cost a whole walk.
    #[inline]
    fn look_at_the_rest(&self, visit: &mut Visit<'_>) -> ControlFlow<()> {
        let free = &visit.view.free;
        if free.is_empty() || !self.roster.is_enough_for_anyone(free) {
            return ControlFlow::Break(());
        }
        match (visit.stage, &self.headroom.surplus) {
            (Stage::Everyone, Some(surplus)) => {
                let mut at_most = free.clone();
                if surplus.chop_common(&mut at_most) && !self.roster.is_enough_for_anyone(&at_most)
                {
                    visit.cut = true;
                    return ControlFlow::Break(());
                }
            }
            (Stage::Guarantees, _) => {
                let need = &self.headroom.need;
                if need.less(&Amounts::of_plain(free)) == *need {
                    return ControlFlow::Break(());
                }
            }
            (Stage::Everyone, None) => {}
        }
        if !free.is_common() {
            visit.only_under = self.owners_if_all_is_reserved(free);
        }
        ControlFlow::Continue(())
    }

    fn owners_if_all_is_reserved(&self, free: &Resources) -> Option<SmallVec<[u32; 4]>> {
        let unreserved = free.filter_uncommon(|entry| entry.reservation_role().is_none());
        let owners = free.uncommon().filter_map(Resource::reservation_role);
        let tops = owners.filter_map(|role| {
            self.tally
                .tree
                .child(ROOT, role.as_str().split('/').next()?)
        });
        (!self.roster.is_enough_for_anyone(&unreserved)).then(|| tops.collect())
    }

    /// Tries each listed member below `node`, in fair order. It continues with whether quota rules
    /// all of them out for the rest of the stage.
    fn walk(&mut self, node: u32, visit: &mut Visit<'_>) -> ControlFlow<(), bool> {
        let node = self.tally.tree.descend(node);
        if let Some(seat) = self.tally.tree.seat(node) {
            return self.try_member(self.roster.seat(seat), node, visit);
        }
        // A role at its limit still gets its reservations, and revocable resources.
        let skips_aside = visit.stage == Stage::Guarantees || visit.view.free.is_common();
        let mut place = if skips_aside {
            self.tally.tree.order(node).aside_len()
        } else {
            0
        };
        visit.cut |= place > 0;
        self.tally.tree.prefetch_upcoming(node);
        while let Some(child) = self.tally.tree.order(node).get(place) {
            let owners = visit.only_under.as_ref().filter(|_| node == ROOT);
            if owners.is_none_or(|owners| owners.contains(&child)) && self.walk(child, visit)? {
                self.tally.tree.set_aside(node, place);
            }
            place += 1;
        }
        ControlFlow::Continue(self.tally.tree.order(node).aside_len() == place)
    }

    #[inline]
    fn try_member(
        &mut self,
        seat: &Seat,
        node: u32,
        visit: &mut Visit<'_>,
    ) -> ControlFlow<(), bool> {
        let limit = self.tally.accounts.limit(seat.account);
        let (bag, guaranteed) = match visit.stage {
            Stage::Guarantees => {
                let unmet = self.tally.accounts.unmet(seat.account);
                if unmet.is_empty() {
                    return ControlFlow::Continue(true);
                }
                match self.towards_guarantee(seat, visit.view, &unmet, limit) {
                    Some(proposal) => proposal,
                    None => return ControlFlow::Continue(false),
                }
            }
            Stage::Everyone => {
                let capped = |limit: &Budget| !seat.minimum.may_be_met_within(limit.common);
                if visit.view.free.is_common() && limit.as_ref().is_some_and(capped) {
                    visit.cut = true;
                    return ControlFlow::Continue(true);
                }
                if !seat.may_use(visit.view) {
                    return ControlFlow::Continue(false);
                }
                let mut bag = seat.view(&visit.view.free);
                if let Some(limit) = &limit {
                    visit.cut |= limit.chop(&mut bag);
                }
                if let Some(surplus) = &self.headroom.surplus {
                    visit.cut |= surplus.chop(&mut bag);
                }
                (bag, Amounts::default())
            }
        };
        match seat.wants(&bag, visit.view, self.now) {
            Ok(()) => {
                self.grant(seat, node, visit.view, bag, &guaranteed);
                self.look_at_the_rest(visit)?;
            }
            Err(Unwanted::Filtered(until)) => {
                visit.view.wake_at = earlier(visit.view.wake_at, Some(until))
            }
            Err(Unwanted::TooSmall) => {}
        }
        ControlFlow::Continue(false)
    }

    /// A bag that serves the guarantee, and the part of it that does. Along with that part go the
    /// role's own reservations, and as much else as its limits and the others' guarantees allow.
    fn towards_guarantee(
        &self,
        seat: &Seat,
        agent: &AgentView,
        unmet: &Amounts,
        limit: Option<Budget>,
    ) -> Option<(Resources, Amounts)> {
        if !seat.may_use(agent) {
            return None;
        }
        let view = seat.view(&agent.free).filter_uncommon(|entry| {
            let inherited = entry
                .reservation_role()
                .is_some_and(|owner| *owner != seat.role);
            !inherited || entry.scalar().is_none() || entry.is_revocable()
        });
        let mut wanted = Budget::exactly(unmet);
        limit.iter().for_each(|limit| wanted.tighten(limit));
        let mut chopped = view.filter_uncommon(Resource::is_plain);
        wanted.chop(&mut chopped);
        let guaranteed = Amounts::of(&chopped);
        if guaranteed.is_empty() {
            return None;
        }
        let mut extra = &view - &chopped;
        if let Some(mut limit) = limit {
            limit.spend(&guaranteed);
            limit.chop(&mut extra);
        }
        if let Some(surplus) = &self.headroom.surplus {
            surplus.chop(&mut extra);
        }
        Some((&chopped + &extra, guaranteed))
    }

    #[inline]
    fn grant(
        &mut self,
        seat: &Seat,
        node: u32,
        view: &mut AgentView,
        bag: Resources,
        guaranteed: &Amounts,
    ) {
        self.tally.charge(seat, node, view.slot, &bag, (1, 1));
        self.tally.add_free(&bag, -1);
        self.headroom.take(&bag, guaranteed);
        self.served.push(node);
        view.free -= &bag;
        let slot = seat.holder.seat.slot;
        let planned = &mut view.offers[view.planned_from as usize..];
        match planned.iter_mut().find(|grant| grant.seat == slot) {
            Some(from_first_stage) => from_first_stage.resources += &bag,
            None => {
                self.tally.count_hold(seat);
                view.offers.push(Grant {
                    seat: slot,
                    resources: bag,
                });
            }
        }
    }
}
