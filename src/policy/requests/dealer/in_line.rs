//! Whose turn it is to save up, and how much may be saved up at one time.

use super::{Dealer, Wait};
use crate::agent::RequestId;
use crate::policy::draft::Draft;
use crate::policy::requests::Waiting;
use crate::policy::requests::demand::Shortage;
use crate::policy::requests::earmarks::Earmark;
use crate::resources::Amounts;

/// A member's earmarks want at most one part in this many of the cluster, unless it has only one. So do all
/// those on the budget.
const PARTS: i128 = 10;

/// An earmark passes an older request in line only while all want at most one part in this many. More
/// would leave that one only late starts.
const PARTS_OUT_OF_TURN: i128 = 2;

/// At most this many save up room. Guaranteed work may go on to twice as many.
pub(super) const MOST_EARMARKS: usize = 512;

impl Dealer<'_> {
    /// Whether another earmark for a request would take what is `saved` past one of this many `parts` of the cluster.
    /// The first never does.
    fn is_too_much(&self, saved: &Amounts, parts: i128, id: RequestId, draft: &Draft<'_>) -> bool {
        let wanted = self.waiting.demand.kind_of(id).sum_at_once(Amounts::of);
        let is_past = |(name, wanted)| {
            saved.get(name) > 0
                && (saved.get(name) + wanted) * parts > draft.books.total().get(name)
        };
        wanted.iter().any(is_past)
    }

    /// Whether a request is its member's first in line, and that member may save up more room. What it
    /// saves up only for lower priorities does not stop it.
    fn is_members_turn(&self, id: RequestId, draft: &Draft<'_>) -> bool {
        let earmarks = &self.waiting.earmarks;
        let entry = &self.waiting.demand.entries[id];
        let terms = &entry.state.terms;
        let member = terms.holder.member.index;
        let has_enough = || {
            earmarks
                .saved_by(member)
                .is_some_and(|saved| self.is_too_much(saved, PARTS, id, draft))
        };
        let is_no_lower = |earmark: &Earmark| {
            earmark.terms.holder == terms.holder
                && earmark.terms.request.priority() >= terms.request.priority()
        };
        let is_first = self.waiting.demand.first_in_line_of(member) == Some(entry.queue);
        if !is_first || earmarks.count_short_of(Shortage::Room) >= MOST_EARMARKS {
            return false;
        }
        !(has_enough() && earmarks.short_of(Shortage::Room).any(is_no_lower))
    }

    /// An earmark with a start needs no budget, so it need not wait for other members.
    pub(super) fn may_save_up_with_start(&self, id: RequestId, draft: &Draft<'_>) -> bool {
        let Waiting {
            demand,
            supply,
            earmarks,
            ..
        } = &*self.waiting;
        if !supply.has_durations || !self.is_members_turn(id, draft) {
            return false;
        }
        let is_oldest = demand.first_in_line(Shortage::Room) == Some(demand.entries[id].queue);
        is_oldest || !self.is_too_much(&earmarks.saved, PARTS_OUT_OF_TURN, id, draft)
    }

    /// Whether a request is first in its line, and there is place for another earmark without a start.
    pub(super) fn check_line(
        &self,
        id: RequestId,
        shortage: Shortage,
        draft: &Draft<'_>,
    ) -> Result<(), Wait> {
        let demand = &self.waiting.demand;
        let earmarks = &self.waiting.earmarks;
        let queue = demand.entries[id].queue;
        let is_full = match shortage {
            Shortage::Quota(_) => earmarks.count_short_of(shortage) > 0,
            Shortage::Room => {
                !self.is_members_turn(id, draft)
                    || self.is_too_much(&earmarks.on_budget, PARTS, id, draft)
            }
        };
        if is_full || demand.first_in_line(shortage) != Some(queue) {
            return Err(Wait::default());
        }
        match shortage {
            Shortage::Room => earmarks
                .budget
                .check(demand.entries[id].state.terms.since)
                .map_err(Wait::until),
            Shortage::Quota(_) => Ok(()),
        }
    }
}
