//! One request during its turn, and the room that it sees.

use std::sync::Arc;
use std::time::Instant;

use super::backlog::{Backlog, ShapeIndex, place};
use super::earmarks::{Earmark, Earmarks, Purpose};
use super::entries::Entry;
use crate::agent::{AgentIndex, MemberIndex, Offered, RequestId};
use crate::framework::{Request, RequestState};
use crate::policy::draft::Draft;
use crate::policy::members::Member;
use crate::policy::placement::{Room, Shape};
use crate::policy::quota::AccountIndex;
use crate::policy::views::AgentView;
use crate::resources::Amounts;

#[derive(Debug)]
pub(crate) struct Asker<'a> {
    pub(crate) state: RequestState,
    pub(crate) shape: Arc<Shape>,
    pub(super) shape_index: ShapeIndex,
    pub(crate) member: &'a Member,
    pub(crate) waiting: u32,
}

impl<'a> Asker<'a> {
    pub(super) fn new(entry: &Entry, backlog: &Backlog, draft: &Draft<'a>) -> Self {
        Self {
            state: entry.state.clone(),
            shape: Arc::clone(backlog.shape(entry.shape)),
            shape_index: entry.shape,
            member: &draft.books.members()[entry.state.terms.holder.member.index],
            waiting: entry.waiting(),
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> RequestId {
        self.state.id
    }

    #[inline]
    pub(crate) fn request(&self) -> &Request {
        &self.state.terms.request
    }

    #[inline]
    pub(super) fn index(&self) -> MemberIndex {
        self.member.holder.member.index
    }

    /// How many copies must be dealt together.
    pub(crate) fn at_once(&self) -> u32 {
        if self.request().is_gang() {
            self.request().count()
        } else {
            1
        }
    }

    /// The account whose guarantee this many copies would stay within.
    pub(super) fn guarantee(&self, copies: u32, draft: &Draft<'_>) -> Option<AccountIndex> {
        draft.allowances.guarantee_covering(
            Some(self.member.account?),
            &self.shape.plain().times(copies),
        )
    }

    /// Whether quota allows it `plain`.
    #[inline]
    pub(super) fn may_have(&self, plain: &Amounts, earmarks: &Earmarks, draft: &Draft<'_>) -> bool {
        draft
            .allowances
            .check(self.member.account, plain, self.may_borrow(earmarks))
            .is_ok()
    }

    /// Whether it may have what guarantees need.
    #[inline]
    pub(crate) fn may_borrow(&self, earmarks: &Earmarks) -> bool {
        // Headroom was judged before anything was evicted, and must not make that useless now.
        self.request().is_preemptible() || self.has_evicted(earmarks)
    }

    pub(crate) fn has_evicted(&self, earmarks: &Earmarks) -> bool {
        earmarks
            .get(self.id())
            .is_some_and(|own| !own.is_saving_up())
    }

    /// Until when a decline keeps it off an agent.
    #[inline]
    pub(crate) fn declined_until(&self, agent: &AgentView, now: Instant) -> Option<Instant> {
        let until = self.state.was_declined().then(|| {
            self.state
                .declined_until(agent.profile.id, self.member.generation)
        })?;
        until.filter(|&until| until > now)
    }

    #[inline]
    pub(crate) fn may_use(&self, agent: &AgentView, now: Instant) -> bool {
        agent.takes_offers && self.shape.suits(agent) && self.declined_until(agent, now).is_none()
    }

    pub(super) fn is_ahead_of(&self, other: &Member, draft: &Draft<'_>) -> bool {
        self.member
            .node
            .zip(other.node)
            .is_some_and(|(ours, theirs)| draft.order.compare(ours, theirs).is_lt())
    }

    /// Whether an earmark keeps room from it. One for saving up does not if this request was ahead
    /// when it was made, and still is.
    pub(crate) fn is_bound_by(
        &self,
        earmark: &Earmark,
        earmarks: &Earmarks,
        draft: &Draft<'_>,
    ) -> bool {
        let Purpose::SavingUp {
            ahead,
            is_guaranteed,
            ..
        } = &earmark.purpose
        else {
            return earmark.id() != self.id();
        };
        if earmark.id() == self.id() || self.has_evicted(earmarks) {
            return false;
        }
        let (owner, is_ours_guaranteed) = (
            earmark.terms.holder.member.index,
            self.guarantee(self.at_once(), draft).is_some(),
        );
        let is_ahead = if is_ours_guaranteed != *is_guaranteed {
            is_ours_guaranteed
        } else if owner == self.index() {
            place(self.request(), self.id()) < place(&earmark.terms.request, earmark.id())
        } else {
            ahead.contains(self.index()) && self.is_ahead_of(&draft.books.members()[owner], draft)
        };
        !is_ahead
    }

    /// What is free for it on an agent.
    #[inline]
    pub(crate) fn room(&self, agent: AgentIndex, earmarks: &Earmarks, draft: &Draft<'_>) -> Room {
        self.room_with(agent, std::iter::empty(), earmarks, draft)
    }

    /// What would be free for it if these offers came back.
    #[inline]
    pub(super) fn room_with<'o>(
        &self,
        agent: AgentIndex,
        offers: impl Iterator<Item = &'o Offered>,
        earmarks: &Earmarks,
        draft: &Draft<'_>,
    ) -> Room {
        let mut room = draft.room(agent);
        offers.for_each(|offer| room.give_back(&Room::of_offer(offer)));
        earmarks.subtract(&draft.views[agent], &mut room, |earmark| {
            self.is_bound_by(earmark, earmarks, draft)
        });
        room
    }

    /// Whether it stands ahead of a member's open offers.
    pub(super) fn may_take_from(&self, index: MemberIndex, draft: &Draft<'_>) -> bool {
        let owner = &draft.books.members()[index];
        owner.back_off.is_in_force(draft.now)
            || draft
                .granted
                .by_member
                .get(index)
                .is_some_and(|round| round.lost_an_offer)
            || self.is_ahead_of(owner, draft)
    }

    /// The open offers on an agent that it may take once they have gone unanswered, oldest first.
    pub(super) fn takeable<'d>(&self, agent: AgentIndex, draft: &Draft<'d>) -> Vec<&'d Offered> {
        let taken = draft
            .agents
            .get(agent)
            .map_or(&[][..], |draft| &draft.taken);
        let may_take = |offer: &&Offered| {
            !taken.contains(&offer.key) && self.may_take_from(offer.holder.member.index, draft)
        };
        draft.views[agent].open_offers().filter(may_take).collect()
    }
}
