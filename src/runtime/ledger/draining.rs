//! The agents with planned maintenance, and which of them may need new inverse offers.

use std::time::Instant;

use crate::agent::AgentIndex;
use crate::index::{BitSet, indices};
use crate::policy::earlier;
use crate::policy::members::Member;

#[derive(Debug, Default)]
pub(crate) struct Draining {
    agents: BitSet<AgentIndex>,
    /// Those where something has changed since the last round.
    due: BitSet<AgentIndex>,
    /// When the first inverse-offer filter ends.
    next_wake: Option<Instant>,
}

impl Draining {
    pub(super) fn note(&mut self, agent: AgentIndex, is_draining: bool) {
        for set in [&mut self.agents, &mut self.due] {
            if is_draining {
                set.insert(agent)
            } else {
                set.remove(agent)
            }
        }
    }

    /// A grant can make a framework new to an agent.
    #[inline]
    pub(super) fn note_grants(&mut self, (block, bits): (usize, u64)) {
        if self.agents.block(block) & bits != 0 {
            self.due
                .insert_block(block, self.agents.block(block) & bits);
        }
    }

    /// For members whose framework has been activated, or whose inverse-offer filters have died.
    pub(super) fn revisit<'a>(&mut self, members: impl Iterator<Item = &'a Member>) {
        if !self.agents.is_empty() {
            members
                .flat_map(Member::agents)
                .filter(|&agent| self.agents.contains(agent))
                .for_each(|agent| self.due.insert(agent));
        }
    }

    pub(super) fn next_wake(&self) -> Option<Instant> {
        self.next_wake
    }

    pub(crate) fn agents(&self) -> impl Iterator<Item = AgentIndex> {
        self.agents.iter()
    }

    /// The agents that this round must look at. It then calls [`Self::wake_at`] for their filters.
    pub(crate) fn take_due(&mut self, now: Instant) -> Vec<AgentIndex> {
        if self.next_wake.take_if(|at| *at <= now).is_some() {
            self.due.clone_from(&self.agents);
        }
        self.due
            .take_blocks()
            .into_iter()
            .flat_map(indices)
            .collect()
    }

    pub(crate) fn wake_at(&mut self, at: Option<Instant>) {
        self.next_wake = earlier(self.next_wake, at);
    }
}
