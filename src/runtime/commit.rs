//! Turning a plan's grants into offers, one swap for each agent.

use std::sync::Arc;
use std::time::Instant;

use super::allocator::Shared;
use super::{Event, Offer};
use crate::agent::Commit;
use crate::policy::{AgentView, Roster};
use crate::prefetch::{Place, prefetch};
use crate::sync::{Pin, draft, pin};

/// What all the commit jobs of one round share.
#[derive(Clone, Copy)]
pub(super) struct Committer<'a> {
    pub(super) shared: &'a Shared,
    pub(super) roster: &'a Roster,
    pub(super) round: u64,
    pub(super) now: Instant,
}

impl Committer<'_> {
    pub(super) fn commit(self, mut job: Vec<&mut AgentView>) -> Vec<Event> {
        let mut events = Vec::with_capacity(job.len());
        for at in 0..job.len() {
            // A pin for each agent, so that the snapshots it replaces can be reused while they are hot.
            let pin = pin();
            self.shared.look_ahead(&job[at..], &pin);
            events
                .spare_capacity_mut()
                .get(4)
                .inspect(|later| prefetch(*later));
            let (view, before) = (&mut *job[at], events.len());
            while !self.try_commit(view, &pin, &mut events) {
                self.shared.tallies.count_conflict();
                events.truncate(before);
            }
            let dropped = view.planned().len() - (events.len() - before);
            if dropped > 0 {
                // The next scan finds no offer for a dropped grant, and so refunds it.
                self.shared.agents.mark_dirty(view.slot);
                self.shared.tallies.count_dropped_grants(dropped);
            }
            view.planned_from = view.offers.len() as u32;
        }
        events
    }

    /// Returns false if the swap was lost.
    #[inline]
    fn try_commit(self, view: &AgentView, pin: &Pin, events: &mut Vec<Event>) -> bool {
        let Some(current) = self.shared.agents.load(view.slot, pin) else {
            return true;
        };
        let commit = Commit {
            round: self.round,
            now: self.now,
            planned_on: view.seq,
        };
        let mut next = draft(current).into_successor();
        for grant in view.planned() {
            let seat = self.roster.seat(grant.seat);
            if let Some(key) = next.offer(commit, seat.holder, seat.generation, &grant.resources) {
                events.push(Event::Offer(Offer {
                    agent: Arc::clone(&current.profile),
                    key,
                    framework: seat.holder.framework,
                    role: seat.role.clone(),
                    resources: grant.resources.clone(),
                    snapshot: Place::of(&next),
                }));
            }
        }
        next.offers.len() == current.offers.len()
            || self.shared.agents.swap(view.slot, Some(current), next, pin)
    }
}
