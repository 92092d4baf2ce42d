//! Remembering that a shape fits nowhere, so that the rest of a long backlog is not tried in vain.

use std::ops::ControlFlow::Break;

use super::earmarks::{Earmarks, Purpose};
use crate::agent::{MemberIndex, RequestId};
use crate::index::BitSet;
use crate::policy::draft::Draft;
use crate::policy::members::Member;
use crate::policy::placement::{Extent, Placer, Shape};

/// Where else there could be room for a shape that fits in nothing unreserved. It holds until the
/// round frees something.
#[derive(Debug, Default)]
pub(super) struct Full {
    /// It might fit in some agent's open offers.
    has_offers: bool,
    /// The earmarks for saving up that keep room for it.
    pub(super) earmarks: Vec<RequestId>,
    /// The members that could be ahead of one of those.
    exempt: BitSet<MemberIndex>,
    /// Any request that is within its guarantee would be, too.
    exempts_guarantees: bool,
}

impl Full {
    pub(super) fn of(
        shape: &Shape,
        placer: &Placer,
        earmarks: &Earmarks,
        draft: &Draft<'_>,
    ) -> Self {
        let wanted = Extent::of_shape(shape);
        let mut full = Self {
            has_offers: placer.search_offered(&wanted, Break).is_break(),
            ..Self::default()
        };
        for earmark in earmarks.iter() {
            let owner = earmark.terms.holder.member.index;
            let Purpose::SavingUp {
                ahead,
                is_guaranteed,
                ..
            } = &earmark.purpose
            else {
                // A request that has evicted is bound by no earmark for saving up.
                full.exempt.insert(owner);
                continue;
            };
            if earmark
                .sites
                .keys()
                .any(|&agent| Extent::of_room(&draft.room(agent), |_| true).covers(&wanted))
            {
                ahead
                    .blocks()
                    .for_each(|(block, bits)| full.exempt.insert_block(block, bits));
                full.exempt.insert(owner);
                full.earmarks.push(earmark.id());
                full.exempts_guarantees |= !is_guaranteed;
            }
        }
        full
    }

    /// False if every earmark that has room for the shape keeps it from this member.
    pub(super) fn may_yield_to(&self, member: &Member) -> bool {
        self.exempt.contains(member.holder.member.index)
            || self.exempts_guarantees && member.account.is_some()
    }

    /// Whether a member could find room only in its own reservations.
    pub(super) fn is_final_for(&self, member: &Member) -> bool {
        !self.has_offers && !self.may_yield_to(member)
    }
}
