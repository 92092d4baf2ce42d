//! Remembering that a shape fits nowhere, so that the rest of a long backlog is not tried in vain.

use std::ops::ControlFlow::Break;

use foldhash::HashMap;

use super::backlog::{Place, place};
use super::earmarks::{Earmarks, Purpose};
use crate::agent::{MemberIndex, RequestId};
use crate::index::BitSet;
use crate::policy::draft::Draft;
use crate::policy::members::Member;
use crate::policy::placement::{Extent, Placer};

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
    /// Their owners, each with the place of its last request that has one. Those up to that could be ahead.
    owners: HashMap<MemberIndex, Place>,
    /// Any request that is within its guarantee would be, too.
    exempts_guarantees: bool,
}

impl Full {
    pub(super) fn of(
        wanted: &Extent,
        placer: &Placer,
        earmarks: &Earmarks,
        draft: &Draft<'_>,
    ) -> Self {
        Self {
            has_offers: placer.search_offered(wanted, Break).is_break(),
            ..Self::of_earmarks(wanted, earmarks, draft)
        }
    }

    /// For a shape that is known not to fit in open offers. It holds for any larger one too.
    pub(super) fn of_earmarks(wanted: &Extent, earmarks: &Earmarks, draft: &Draft<'_>) -> Self {
        let mut full = Self::default();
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
                .any(|&agent| Extent::of_room(&draft.room(agent), |_| true).covers(wanted))
            {
                ahead
                    .blocks()
                    .for_each(|(block, bits)| full.exempt.insert_block(block, bits));
                let place = place(&earmark.terms.request, earmark.id());
                let last = full.owners.entry(owner).or_insert(place);
                *last = place.max(*last);
                full.earmarks.push(earmark.id());
                full.exempts_guarantees |= !is_guaranteed;
            }
        }
        full
    }

    /// False if every earmark that has room for the shape keeps it from a member's request in this place.
    pub(super) fn may_yield_to(&self, member: &Member, place: Place) -> bool {
        let index = member.holder.member.index;
        self.exempt.contains(index)
            || self.owners.get(&index).is_some_and(|&last| place <= last)
            || self.exempts_guarantees && member.account.is_some()
    }

    /// Whether such a request could find room only in its own reservations.
    pub(super) fn is_final_for(&self, member: &Member, place: Place) -> bool {
        !self.has_offers && !self.may_yield_to(member, place)
    }
}
