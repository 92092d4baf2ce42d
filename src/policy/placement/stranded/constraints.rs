//! The commonest constraints of recent requests, such as lists of GPU models. Each has a bit in
//! every agent's class.
//!
//! The bit lets a ranking skip whole classes, and lets the score see that a GPU is of no use to the
//! requests that exclude its agent. A constraint's bit counts only once a sweep has tested every
//! agent, a few with each request, so that no call stalls. Until then, and for rarer constraints, a
//! ranking tests the agents that it comes to.

use std::hash::BuildHasher;
use std::mem;

use foldhash::quality::FixedState;

use super::classes::Classes;
use crate::agent::AgentIndex;
use crate::agent::AgentInfo;
use crate::framework::constraints::{Groups, excluding_request};
use crate::index::{TableIndex, ones};

/// A hash that stands for some constraints in the mix, which then keeps no patterns alive. A
/// collision could skew a score, but never decides where a copy may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ConstraintsKey(u64);

impl ConstraintsKey {
    pub(super) fn of(groups: &Groups) -> Self {
        Self(FixedState::default().hash_one(groups))
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct CommonConstraints {
    /// By bit.
    common: Vec<(ConstraintsKey, Groups)>,
    /// The bits that the sweep under way tests.
    sweeping: u64,
    /// The bits that wait for the next sweep.
    waiting: u64,
    /// The agent that the sweep tests next.
    next_agent: usize,
}

impl CommonConstraints {
    /// Gives constraints a bit if one is spare, or if `uses` counts them over twice as often as the
    /// rarest that have one. That margin keeps equally common ones from taking turns.
    pub(super) fn consider(&mut self, groups: &Groups, uses: impl Fn(ConstraintsKey) -> usize) {
        let key = ConstraintsKey::of(groups);
        if self.common.iter().any(|(own, _)| *own == key) {
            return;
        }
        let mut place = self.common.len();
        if place < u64::BITS as usize {
            self.common.push((key, groups.clone()));
        } else {
            let counts = self.common.iter().map(|(own, _)| uses(*own)).zip(0..);
            match counts.min() {
                Some((fewest, rarest)) if uses(key) > 2 * fewest => place = rarest,
                _ => return,
            }
            self.common[place] = (key, groups.clone());
        }
        self.waiting |= 1 << place;
    }

    /// Tests up to `count` more agents. Returns whether that completed some bits.
    pub(super) fn sweep(&mut self, classes: &mut Classes, count: usize) -> bool {
        if self.sweeping == 0 {
            (self.sweeping, self.next_agent) = (mem::take(&mut self.waiting), 0);
        }
        if self.sweeping == 0 {
            return false;
        }
        let end = classes.agent_places().min(self.next_agent + count);
        for agent in mem::replace(&mut self.next_agent, end)..end {
            classes.retest(AgentIndex::new(agent), |info, passes| {
                passes & !self.sweeping | self.test(info, ones(self.sweeping))
            });
        }
        let is_done = end == classes.agent_places();
        if is_done {
            self.sweeping = 0;
        }
        is_done
    }

    /// The bits of the constraints that an agent passes.
    pub(super) fn passed_by(&self, info: &AgentInfo) -> u64 {
        self.test(info, 0..self.common.len())
    }

    fn test(&self, info: &AgentInfo, places: impl Iterator<Item = usize>) -> u64 {
        let passed =
            places.filter(|&place| excluding_request(&self.common[place].1, info).is_none());
        passed.fold(0, |bits, place| bits | 1 << place)
    }

    /// The bit of some constraints, if every agent has been tested against them.
    pub(super) fn bit_of(&self, groups: &Groups) -> Option<u64> {
        let bit = self.bit_of_key(ConstraintsKey::of(groups))?;
        (self.common[bit.trailing_zeros() as usize].1 == *groups).then_some(bit)
    }

    pub(super) fn bit_of_key(&self, key: ConstraintsKey) -> Option<u64> {
        let bit = 1 << self.common.iter().position(|(own, _)| *own == key)?;
        ((self.sweeping | self.waiting) & bit == 0).then_some(bit)
    }
}
