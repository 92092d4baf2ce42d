//! The members whose filters cover all that is free on an agent.
//!
//! Where most frameworks have declined an agent, a visit passes over many of them, and looking up
//! each one's filter would take most of the round. This set answers with one bit. It is only a
//! shortcut: a member that it does not list has its filters looked up as usual. So it learns from
//! each new filter, and simply starts afresh when it may have become wrong.

use std::time::Instant;

use crate::agent::MemberIndex;
use crate::index::TableIndex;
use crate::prefetch::prefetch;
use crate::resources::Resources;

#[derive(Debug, Clone)]
pub(crate) struct LeftOut {
    members: Vec<u64>,
    /// What all their filters cover.
    bag: Resources,
    /// When the first of those filters ends.
    until: Instant,
    /// How many revivals there had been when the set began. A later one may have killed a filter.
    revivals: u64,
}

impl LeftOut {
    /// With fewer filters than this on an agent, looking them up is fast enough.
    pub(crate) const FEWEST_FILTERS: usize = 8;

    pub(crate) fn new(bag: Resources, until: Instant, revivals: u64) -> Self {
        Self {
            members: Vec::new(),
            bag,
            until,
            revivals,
        }
    }

    pub(crate) fn bag(&self) -> &Resources {
        &self.bag
    }

    /// Starts loading it, as far as `depth` pointers in.
    #[inline]
    pub(crate) fn prefetch(&self, depth: usize) {
        match depth {
            0 => prefetch(self),
            _ => self.members.first().into_iter().for_each(prefetch),
        }
    }

    pub(crate) fn until(&self) -> Instant {
        self.until
    }

    /// Adds a member that has a filter over [`Self::bag`].
    pub(crate) fn insert(&mut self, member: MemberIndex, until: Instant) {
        if self.members.len() <= member.get() / 64 {
            self.members.resize(member.get() / 64 + 1, 0);
        }
        self.members[member.get() / 64] |= 1 << (member.get() % 64);
        self.until = self.until.min(until);
    }

    /// `revivals` is the count of revivals now. `revived_at` gives it at the member's own latest, or
    /// when the member began.
    #[inline]
    pub(crate) fn contains(
        &self,
        member: MemberIndex,
        revivals: u64,
        revived_at: impl FnOnce() -> u64,
    ) -> bool {
        let bits = self.members.get(member.get() / 64);
        bits.is_some_and(|bits| bits >> (member.get() % 64) & 1 != 0)
            && (revivals == self.revivals || revived_at() <= self.revivals)
    }
}
