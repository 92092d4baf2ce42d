//! Placing the copies of one part, each where it costs least.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Quote, Quoter};
use crate::agent::AgentIndex;
use crate::policy::requests::part::Part;
use crate::policy::requests::trial::Trial;

/// A trial in the making, and the cost of its dearest copy so far.
#[derive(Clone)]
pub(super) struct Progress<Cost> {
    pub(super) trial: Trial,
    pub(super) dearest: Option<Cost>,
    pub(super) placed: u32,
}

impl<Cost: Ord + Copy> Progress<Cost> {
    /// `None` too where `apart` forbids one more copy.
    pub(super) fn quote(
        &mut self,
        part: Part<'_>,
        agent: AgentIndex,
        quote: &mut impl Quoter<Cost>,
    ) -> Option<Quote<Cost>> {
        if let Some(apart) = part.turn.apart()
            && self.trial.values_taken.contains(&apart.of(agent)?)
        {
            return None;
        }
        quote(part, &mut self.trial, agent)
    }

    /// Cuts a copy out of a quote's room, and takes its victims. Returns false if that cannot be done.
    pub(super) fn take(
        &mut self,
        part: Part<'_>,
        agent: AgentIndex,
        mut quote: Quote<Cost>,
    ) -> bool {
        let Some(copy) = part.carve(&mut quote.room, quote.device) else {
            return false;
        };
        self.trial.place(agent, part.number, copy);
        self.trial
            .values_taken
            .extend(part.turn.apart().and_then(|apart| apart.of(agent)));
        self.dearest = self.dearest.max(Some(quote.cost));
        self.placed += 1;
        for victim in quote.victims {
            self.trial.evict(part.turn, victim);
        }
        true
    }

    /// Places all copies of a part, and returns false if some are left.
    ///
    /// Agents wait in a heap under their last quote, or under `None` if they need a new one. Each choice
    /// can raise the cost of others, so the agent at the top is quoted again before it is taken.
    pub(super) fn fill(
        &mut self,
        part: Part<'_>,
        agents: &[AgentIndex],
        quote: &mut impl Quoter<Cost>,
    ) -> bool {
        let unquoted = agents
            .iter()
            .enumerate()
            .map(|(tie, &agent)| Reverse((None, tie, agent)));
        let mut heap: BinaryHeap<Reverse<(Option<Cost>, usize, AgentIndex)>> = unquoted.collect();
        let goal = self.placed + part.count;
        while let Some(Reverse((_, tie, agent))) = heap.pop() {
            let Some(quoted) = self.quote(part, agent, quote) else {
                continue;
            };
            let entry = Reverse((Some(quoted.cost), tie, agent));
            if heap.peek().is_some_and(|next| *next > entry) {
                heap.push(entry);
                continue;
            }
            let earlier_victims = self.trial.victims.len();
            if !self.take(part, agent, quoted) {
                continue;
            }
            if self.placed == goal {
                return true;
            }
            heap.push(Reverse((None, tie, agent)));
            // An evicted gang frees room on its other agents too.
            let vacated = self.trial.victims[earlier_victims..]
                .iter()
                .flat_map(|victim| victim.agents());
            let is_usable = |other: &AgentIndex| {
                *other != agent && (!part.turn.has_domains() || agents.contains(other))
            };
            heap.extend(
                vacated
                    .filter(is_usable)
                    .map(|other| Reverse((None, agents.len(), other))),
            );
        }
        false
    }
}
