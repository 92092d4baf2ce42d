//! Finding the parked queues that a change could help, without a turn for each.
//!
//! Every test here may say yes wrongly, which costs a turn. None says no wrongly.

use std::ops::Bound::{Excluded, Unbounded};

use smallvec::SmallVec;

use super::turns::Turns;
use super::{Dealer, is_rescaled};
use crate::agent::{AgentIndex, MemberIndex};
use crate::index::{BitSet, IdMap, indices};
use crate::policy::draft::Draft;
use crate::policy::placement::{Extent, Room};
use crate::policy::quota::{Bound, Firmness};
use crate::policy::requests::demand::{Blocked, Change, Listed, OfMember, QueueIndex};
use crate::policy::requests::turn::{Turn, used_later};
use crate::policy::requests::victims::HighestShares;
use crate::policy::requests::{Earmark, Earmarks, Part, Waiting};
use crate::resources::{Amounts, Sign};

/// What has changed since the last round.
#[derive(Debug, Default)]
pub(super) struct Changed {
    agents: BitSet<AgentIndex>,
    /// Those of them that are earmarked, with the most that a request could have there. The index does not show what is kept.
    earmarked: IdMap<AgentIndex, Extent>,
    /// It covers each of those.
    most_earmarked: Extent,
    /// It covers the room that each of them has, or could soon have.
    most_room: Option<Extent>,
    /// Set if quota may leave more, to the most by which that can exceed what the draft shows.
    hidden_quota: Option<Amounts>,
    /// The members with a parked queue that either might help.
    pub(super) members: Vec<MemberIndex>,
}

impl Changed {
    /// Takes in that the round has touched an agent.
    #[inline]
    pub(super) fn follow(&mut self, agent: AgentIndex, earmarks: &Earmarks, draft: &Draft<'_>) {
        if earmarks.is_on(agent) && self.agents.contains(agent) {
            // An earmark for an eviction yields to nobody.
            let mut room = draft.room(agent);
            room.subtract(&earmarks.kept_now(agent, draft, Earmark::is_for_eviction));
            let extent = Extent::of_room(&room, |_| true);
            self.earmarked.insert(agent, extent);
            self.most_earmarked = self.most_earmarked.max(extent);
        } else if !self.earmarked.is_empty() {
            self.earmarked.remove(&agent);
        }
    }

    fn earmarked_with_room(&self, wanted: &Extent) -> impl Iterator<Item = AgentIndex> {
        let all = self
            .most_earmarked
            .covers(wanted)
            .then_some(&self.earmarked);
        all.into_iter()
            .flatten()
            .filter(|(_, extent)| extent.covers(wanted))
            .map(|(&agent, _)| agent)
    }

    fn has_room_for(&self, wanted: Option<&Extent>) -> bool {
        self.most_room
            .zip(wanted)
            .is_some_and(|(most, wanted)| most.covers(wanted))
    }
}

impl Dealer<'_> {
    pub(super) fn wake(&mut self, draft: &mut Draft<'_>) {
        self.wake_the_hopeless(draft);
        let parked = &self.waiting.demand.parked;
        if !parked.has_awake() && !parked.has_hope() {
            return;
        }
        let mut unsure = self.follow_changed_agents(draft);
        if std::mem::take(&mut self.news.have_rights_changed) {
            self.wake_those_with_rights(&mut unsure, draft);
        }
        if std::mem::take(&mut self.news.has_use_changed) {
            self.changed.hidden_quota = Some(self.hidden_quota(draft));
        }
        let parked = &mut self.waiting.demand.parked;
        for queue in parked.take_awake() {
            self.has_turn.insert(queue);
            self.later_pass.push(queue);
        }
        for queue in unsure
            .into_iter()
            .filter(|&queue| self.has_turn.insert_new(queue))
        {
            self.is_unsure.insert(queue);
            self.later_pass.push(queue);
        }
        draft.agents.reserve(self.later_pass.len());
        let may_help = |own: &OfMember| {
            self.changed.has_room_for(own.least_room.as_ref())
                || own.awaits_headroom && self.changed.hidden_quota.is_some()
        };
        self.changed.members = parked
            .members()
            .filter(|(_, own)| may_help(own))
            .map(|(member, _)| member)
            .collect();
    }

    /// A queue that fits nowhere can fit only with the help of an agent that has changed.
    fn wake_the_hopeless(&mut self, draft: &Draft<'_>) {
        let agents = std::mem::take(&mut self.news.redescribed);
        if agents.is_empty() {
            return;
        }
        for queue in Vec::from_iter(self.waiting.demand.parked.hopeless()) {
            let could_fit = self.waiting.demand.queues[queue]
                .first()
                .is_some_and(|first| {
                    let turn = Turn::new(self.waiting, first, draft);
                    let when_idle =
                        |part: Part<'_>, agent| match part.shape.suits(&draft.views[agent]) {
                            true => part.copies_in(&Room::all_of(&draft.views[agent])),
                            false => 0,
                        };
                    !turn.is_surely_too_large()
                        && turn.may_fit_beside(agents.iter().copied(), when_idle)
                });
            match could_fit {
                true => self.waiting.demand.parked.wake(queue),
                false => self.waiting.demand.parked.forget_shortfall(queue),
            }
        }
    }

    /// Files the agents that have changed. Returns the queues that name one of them.
    fn follow_changed_agents(&mut self, draft: &mut Draft<'_>) -> Vec<QueueIndex> {
        let outdated = self.indexes.outdated.take_blocks();
        let mut changed: Vec<AgentIndex> = outdated.into_iter().flat_map(indices).collect();
        self.follow_with_earmarks(&changed, draft);
        changed.append(&mut draft.unfiled);
        let Waiting {
            demand,
            supply,
            earmarks,
            settings,
        } = &mut *self.waiting;
        let is_any_parked = demand.parked.has_hope();
        let mut has_reservations = false;
        let mut naming = Vec::new();
        for (at, &agent) in changed.iter().enumerate() {
            changed
                .get(at + 8)
                .inspect(|&&later| self.indexes.prefetch(later, draft));
            self.changed.agents.insert(agent);
            supply.count_if_closed(&draft.views[agent]);
            let room = self.indexes.file(agent, earmarks, settings, draft);
            if is_any_parked && draft.views[agent].takes_offers {
                self.changed.most_room = Some(
                    Extent::of_room(&room, |_| true)
                        .max(self.changed.most_room.unwrap_or_default()),
                );
                has_reservations |= room
                    .bag
                    .others()
                    .any(|entry| entry.reservation_role().is_some());
            }
            if demand.parked.has_labels() {
                let labels = supply.attributes.labels_of(agent);
                naming.extend(labels.flat_map(|label| demand.parked.awaiting_label(label)));
            }
            if earmarks.is_on(agent) {
                self.changed.follow(agent, earmarks, draft);
                earmarks
                    .on(agent)
                    .for_each(|earmark| demand.wake_queue_of(earmark.request()));
            }
        }
        if has_reservations {
            demand.parked.wake_for(Change::Reservations);
        }
        naming
    }

    /// A right to a task goes by priority, by a guarantee or by fair share. An offer can be taken without one.
    fn wake_those_with_rights(&mut self, unsure: &mut Vec<QueueIndex>, draft: &Draft<'_>) {
        let Waiting {
            demand,
            supply,
            settings,
            ..
        } = &mut *self.waiting;
        if let Some(soon) = self.indexes.soon.most() {
            self.changed.most_room = Some(soon.max(self.changed.most_room.unwrap_or_default()));
            unsure.extend(
                demand
                    .parked
                    .awaiting(Change::Offers)
                    .filter(|&queue| soon.covers(&demand.queues[queue].kind.extent)),
            );
        }
        let highest = HighestShares::default();
        let mut awake = Vec::new();
        for (index, own) in demand.parked.members() {
            let member = &draft.books.members()[index];
            let may_be_poorer = |node| {
                let mut sides = draft.books.tree().ranked_path(node);
                sides.any(|(ours, parent)| {
                    let is_lower = |theirs| {
                        draft.order.is_rescaled(node) || HighestShares::share(ours, draft) <= theirs
                    };
                    highest
                        .below(parent, supply, settings, draft)
                        .is_some_and(is_lower)
                })
            };
            let any_may =
                may_have_standing(index, own, draft) || member.node.is_some_and(may_be_poorer);
            let with_rights = own.queues.iter().take_while(|((priority, _), _)| {
                any_may || Some(priority.0) > supply.lowest_priority
            });
            awake.extend(with_rights.map(|(_, listed)| listed.queue));
        }
        awake
            .into_iter()
            .for_each(|queue| demand.parked.wake(queue));
    }

    /// The draft counts all earmarks as used, although some may yield or be taken over.
    fn hidden_quota(&self, draft: &Draft<'_>) -> Amounts {
        let mut sum = Amounts::default();
        if !draft.books.accounts().need().is_empty() {
            self.waiting
                .earmarks
                .iter()
                .for_each(|earmark| sum += &earmark.plain);
        }
        sum
    }

    /// Has each member whose parked queues might be served in this pass wait for its turn. It reads them then.
    pub(super) fn give_turns_to_members(&mut self, draft: &mut Draft<'_>) {
        for at in 0..self.changed.members.len() {
            let member = self.changed.members[at];
            let may_be_served = self
                .waiting
                .demand
                .parked
                .of_member(member)
                .is_some_and(|own| {
                    (self.height.is_none() || may_have_standing(member, own, draft))
                        && self.may_serve_any(own)
                });
            if !may_be_served {
                continue;
            }
            let mut turns = std::mem::take(self.turns.get_or_insert_with(member, Turns::default));
            let was_requesting = !turns.is_empty();
            turns.parked_from = Some(Unbounded);
            if is_rescaled(member, draft) {
                self.add_parked(member, &mut turns, draft);
            }
            if !was_requesting && !turns.is_empty() {
                draft.count_requesting(member, Sign::Plus);
            }
            self.turns[member] = turns;
            self.note_next_wanted(member, draft);
        }
    }

    /// Adds a member's next parked queue that might be served to its turns. Backfill has an order of its own, and adds all.
    #[inline]
    pub(super) fn add_parked(&mut self, member: MemberIndex, turns: &mut Turns, draft: &Draft<'_>) {
        let Some(from) = turns.parked_from.take() else {
            return;
        };
        let own = self.waiting.demand.parked.of_member(member);
        let Some(own) = own.filter(|own| self.may_serve_any(own)) else {
            return;
        };
        let mut found = SmallVec::<[_; 1]>::new();
        for (&place, listed) in own.queues.range((from, Unbounded)) {
            if !self.is_concerned(listed) || !self.may_be_served(listed.queue, draft) {
                continue;
            }
            found.push((listed.queue, place.1));
            if !self.waiting.earmarks.has_any_start() {
                turns.parked_from = Some(Excluded(place));
                break;
            }
        }
        for (queue, first) in found {
            self.has_turn.insert(queue);
            self.is_unsure.insert(queue);
            turns.push(queue, first, self.waiting);
        }
    }

    #[inline]
    fn is_concerned(&self, listed: &Listed) -> bool {
        let is_news = self.changed.has_room_for(listed.room.as_ref())
            || listed.awaits_headroom && self.changed.hidden_quota.is_some();
        is_news && !self.has_turn.contains(listed.queue) && !self.was_parked.contains(listed.queue)
    }

    fn may_serve_any(&self, own: &OfMember) -> bool {
        let has_room = |least: &Extent| {
            self.indexes.free.may_have(least)
                || self.indexes.soon.may_have(least)
                || self.indexes.free.has_any_reservation()
                || self.changed.earmarked_with_room(least).next().is_some()
        };
        own.awaits_headroom || own.least_room.as_ref().is_some_and(has_room)
    }

    /// Offers elsewhere are of no use to a request that names its agents.
    fn may_have_room_where_named(&self, turn: &Turn<'_>, wanted: &Extent) -> bool {
        let may_have_room = |&agent: &AgentIndex| {
            self.indexes.soon.has(agent, wanted) || turn.fits_a_copy(&turn.draft.room(agent))
        };
        turn.named()
            .is_none_or(|named| named.agents.iter().any(may_have_room))
    }

    /// Whether a parked queue's turn is worth taking.
    pub(super) fn may_be_served(&self, index: QueueIndex, draft: &Draft<'_>) -> bool {
        let demand = &self.waiting.demand;
        let queue = &demand.queues[index];
        let kind = &queue.kind;
        let member = &draft.books.members()[queue.member()];
        let (free, soon) = (&self.indexes.free, &self.indexes.soon);
        let has_parts = kind.layout().is_some_and(|layout| !layout.parts.is_empty());
        let has_reservations = || match has_parts {
            true => free.has_any_reservation(),
            false => free.has_reservations(&kind.shape, &member.role),
        };
        if let Some(hidden) = &self.changed.hidden_quota
            && demand.parked.reason(index) == Some(Blocked::Quota(Bound::Headroom))
        {
            let mut closed = self.waiting.supply.closed.clone();
            closed -= hidden;
            let plain = kind.sum_at_once(Amounts::of_plain);
            let check = draft
                .allowances
                .check(member.account, &plain, Firmness::Firm, &closed);
            let is_held_back = check.is_err_and(|stopped| stopped.bound == Bound::Headroom);
            return !is_held_back
                || !soon.is_empty()
                || draft.leaving.has_quota()
                || has_reservations();
        }
        let turn = || Some(Turn::new(self.waiting, queue.first()?, draft));
        if !soon.is_empty() && soon.may_have(&kind.extent) {
            if queue.lacks_a_domain {
                let at_best = self.indexes.evictable.capacity(draft.views);
                return turn()
                    .is_some_and(|turn| turn.may_fit_beside(self.changed.agents.iter(), at_best));
            }
            let could_be_named = demand.parked.reason(index) == Some(Blocked::Room)
                && kind.shape.class.request_constraints().is_some();
            return !could_be_named
                || turn().is_some_and(|turn| self.may_have_room_where_named(&turn, &kind.extent));
        }
        if soon.is_empty()
            && !self
                .indexes
                .all_free
                .covers(&kind.sum_at_once(Amounts::of).inline)
        {
            return false;
        }
        if free.may_have(&kind.extent) || has_reservations() {
            let has_domain = kind
                .layout()
                .is_some_and(|layout| layout.ties.same.is_some());
            let capacity =
                |part: Part<'_>, agent| self.indexes.all_free.most_copies(agent, part.shape);
            let may_fit =
                |turn: Turn<'_>| turn.may_fit_beside(self.changed.agents.iter(), capacity);
            return !has_domain || !soon.is_empty() || turn().is_some_and(may_fit);
        }
        let mut earmarked = self.changed.earmarked_with_room(&kind.extent).peekable();
        earmarked.peek().is_some()
            && turn().is_some_and(|turn| {
                earmarked.any(|agent| turn.fits_a_copy(&turn.room_now(agent, turn.may_borrow())))
            })
    }
}

/// False if a member's roles have used up all their guarantees.
fn may_have_standing(member: MemberIndex, own: &OfMember, draft: &Draft<'_>) -> bool {
    let accounts = draft.books.accounts();
    let judged = Firmness::of(!own.has_firm_work);
    accounts
        .chain(draft.books.members()[member].account)
        .any(|account| {
            let guarantees = &accounts[account].guarantees;
            !guarantees.is_empty()
                && !guarantees
                    .less(&used_later(account, judged, &[&draft.saved], draft))
                    .is_empty()
        })
}
