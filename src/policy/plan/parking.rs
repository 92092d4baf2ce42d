//! Which agents the next round has to visit. The rest cost it nothing.
//!
//! An agent is **awake** from a change until its next visit. If that leaves something that nobody
//! took, the agent is **parked**, and is visited again only when the answer could differ:
//!
//! - one of the filters that stood in the way ends;
//! - a member is revived or is new, and then only that member is tried;
//! - quota was among the reasons, and allows more than it did at the end of the last round.

use std::collections::BTreeSet;
use std::time::Instant;

use foldhash::HashMap;

use crate::agent::AgentIndex;
use crate::index::{BitSet, indices};
use crate::policy::books::Books;

/// An agent that a visit left with something free.
#[derive(Debug, Clone, Copy)]
pub(super) struct Parked {
    pub(super) agent: AgentIndex,
    /// Quota may have kept something from someone.
    pub(super) cut: bool,
    /// It has a disk that quota can only drop whole. A tighter quota can then let in another disk.
    pub(super) has_whole_disks: bool,
    /// When the first filter that stood in the way ends.
    pub(super) wake_at: Option<Instant>,
}

/// What a round's visits found.
#[derive(Debug, Default)]
pub(crate) struct Visits {
    /// How many agents it considered offering.
    pub(crate) count: usize,
    pub(super) parked: Vec<Parked>,
    /// Agents with a shared volume that the next round may offer again.
    pub(super) again: Vec<AgentIndex>,
    /// No agent that is still cut was refused under a smaller surplus than this.
    pub(super) surplus: Option<[i64; 4]>,
}

#[derive(Debug, Default)]
pub(crate) struct Parking {
    pub(super) awake: BitSet<AgentIndex>,
    pub(super) parked: BitSet<AgentIndex>,
    pub(super) cut: BitSet<AgentIndex>,
    pub(super) surplus: Option<[i64; 4]>,
    cut_with_whole_disks: BitSet<AgentIndex>,
    wake_at: HashMap<AgentIndex, Instant>,
    timers: BTreeSet<(Instant, AgentIndex)>,
}

impl Parking {
    #[inline]
    pub(crate) fn wake_block(&mut self, (block, bits): (usize, u64)) {
        self.awake.insert_block(block, bits);
    }

    pub(crate) fn wake(&mut self, agent: AgentIndex) {
        self.awake.insert(agent);
    }

    pub(crate) fn next_wake(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// The agents of one block that a round might visit.
    pub(crate) fn may_visit(&self, block: usize) -> u64 {
        self.awake.block(block) | self.parked.block(block)
    }

    /// Wakes the agents whose time has come, and returns whether a round has any agent to visit.
    pub(crate) fn begin_round(&mut self, books: &Books, now: Instant) -> bool {
        while let Some(&(_, agent)) = self.timers.first().filter(|(at, _)| *at <= now) {
            self.set_timer(agent, None);
            self.awake.insert(agent);
        }
        let (changed, is_retrying) = (books.changed(), !books.members().revived().is_empty());
        let has_work = !self.awake.is_empty()
            || is_retrying && !self.parked.is_empty()
            || (changed.sums || changed.quota) && !self.cut.is_empty();
        if has_work {
            self.cut_with_whole_disks
                .blocks()
                .for_each(|(block, bits)| self.awake.insert_block(block, bits));
        }
        has_work && books.tree().wants_offers(crate::policy::fair_order::ROOT)
    }

    /// Files the agents after a round that visited those awake.
    pub(crate) fn end_round(&mut self, visits: &Visits) {
        for (block, bits) in self.awake.take_blocks() {
            let was_parked = self.parked.block(block) & bits;
            if was_parked != 0 {
                for set in [
                    &mut self.parked,
                    &mut self.cut,
                    &mut self.cut_with_whole_disks,
                ] {
                    set.remove_block(block, bits);
                }
                let with_timers = if self.timers.is_empty() {
                    0
                } else {
                    was_parked
                };
                indices((block, with_timers)).for_each(|agent| self.set_timer(agent, None));
            }
        }
        for &Parked {
            agent,
            cut,
            has_whole_disks,
            wake_at,
        } in &visits.parked
        {
            self.parked.insert(agent);
            if cut {
                self.cut.insert(agent);
            }
            if cut && has_whole_disks {
                self.cut_with_whole_disks.insert(agent);
            }
            if wake_at.is_some_and(|at| self.wake_at.get(&agent).is_none_or(|known| at < *known)) {
                self.set_timer(agent, wake_at);
            }
        }
        visits
            .again
            .iter()
            .for_each(|&agent| self.awake.insert(agent));
        self.surplus = visits.surplus;
    }

    fn set_timer(&mut self, agent: AgentIndex, at: Option<Instant>) {
        if let Some(before) = self.wake_at.remove(&agent) {
            self.timers.remove(&(before, agent));
        }
        if let Some(at) = at {
            self.wake_at.insert(agent, at);
            self.timers.insert((at, agent));
        }
    }
}
