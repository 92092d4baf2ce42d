//! The members whose filters cover all that is free on an agent.
//!
//! Where most frameworks have declined an agent, a visit passes over many of them, and looking up
//! each one's filter would take most of the round. This set answers with one bit. It is only a
//! shortcut: a member that it says nothing of has its filters looked up as usual. So it learns from
//! each new filter, and is simply dropped when it may have become wrong.

use std::time::Instant;

use smallvec::SmallVec;

use crate::agent::{Filter, MemberIndex};
use crate::index::TableIndex;
use crate::policy::earlier;
use crate::prefetch::prefetch;
use crate::resources::Resources;

#[derive(Debug, Clone)]
pub(crate) struct LeftOut {
    members: SmallVec<[u64; 4]>,
    /// What all their filters cover.
    bag: Resources,
    /// When the first of those filters ends.
    until: Option<Instant>,
    /// How many revivals there had been when the set began. A later one may have killed a filter.
    revivals: u64,
    /// Whether it lists everyone who has a live filter here, however small.
    is_complete: bool,
}

impl LeftOut {
    /// With fewer filters than this on an agent, looking them up is fast enough.
    pub(crate) const FEWEST_FILTERS: usize = 8;

    /// It must then learn all of the agent's live filters.
    pub(crate) fn new(bag: Resources, revivals: u64) -> Self {
        Self {
            members: SmallVec::new(),
            bag,
            until: None,
            revivals,
            is_complete: true,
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

    pub(crate) fn until(&self) -> Option<Instant> {
        self.until
    }

    pub(crate) fn has_ended(&self, now: Instant) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    /// Takes in a live filter.
    pub(crate) fn learn(&mut self, filter: &Filter<&Resources>) {
        let member = filter.refuser.member.index;
        if !filter.covers(&self.bag) {
            self.is_complete &= self.lists(member);
            return;
        }
        if self.members.len() <= member.get() / 64 {
            self.members.resize(member.get() / 64 + 1, 0);
        }
        self.members[member.get() / 64] |= 1 << (member.get() % 64);
        self.until = earlier(self.until, Some(filter.until));
    }

    #[inline]
    fn lists(&self, member: MemberIndex) -> bool {
        let bits = self.members.get(member.get() / 64);
        bits.is_some_and(|bits| bits >> (member.get() % 64) & 1 != 0)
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
        self.lists(member) && (revivals == self.revivals || revived_at() <= self.revivals)
    }

    /// False if a member surely has no live filter here.
    #[inline]
    pub(crate) fn may_have_filter(&self, member: MemberIndex) -> bool {
        !self.is_complete || self.lists(member)
    }
}
