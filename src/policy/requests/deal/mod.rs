//! Dealing copies, one at a time, in fair order.
//!
//! Each awake queue gets **turns**. The first member in fair order takes one with its best queue.
//! If the queue's first request fits, it is granted a copy, or a gang all of them, and the member
//! moves back. If not, it may evict or save up, and otherwise the queue is parked.

mod unplaced;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};

use self::unplaced::Outcome;
use super::Requests;
use super::asker::Asker;
use super::backlog::{Awaited, Hopeful, Place, PutOff, QueueIndex, ShapeIndex};
use super::earmarks::{Earmark, Earmarks};
use super::fitting::{Copies, NoFit, Search};
use super::full::Full;
use super::preemptible::TaskKey;
use super::unanswered::{self, Unanswered};
use super::victims::Losses;
use crate::agent::{HoldId, MemberIndex, RequestId};
use crate::index::SparseMap;
use crate::policy::draft::Draft;
use crate::policy::earlier;
use crate::policy::members::Member;
use crate::policy::placement::Extent;
use crate::resources::{Amounts, Sign};

/// What an earmark has been counted for in quota.
enum Counted {
    /// As its owner's.
    Held(Amounts),
    /// As free, but no part of the headroom.
    Idle(Amounts),
}

pub(crate) struct Dealer<'r> {
    requests: &'r mut Requests,
    round: u64,
    /// Set in a pass for guarantees.
    height: Option<u8>,
    turns: SparseMap<MemberIndex, BinaryHeap<Reverse<(Place, QueueIndex)>>>,
    /// The queues that wait for a later pass of this round, and those that wait for the next round.
    later: Vec<QueueIndex>,
    next_round: Vec<QueueIndex>,
    hopeful: Hopeful,
    put_off: Vec<(QueueIndex, PutOff)>,
    full: HashMap<ShapeIndex, Full>,
    /// The same for all the shapes that are plainly too large for what is free, once one has come up.
    full_for_any: Option<Full>,
    counted: HashMap<RequestId, Counted>,
    evictions: Vec<(HoldId, RequestId)>,
    evicted: HashSet<TaskKey>,
    losses: Option<Losses>,
    unanswered: Option<Unanswered>,
    effort: usize,
    /// How many of the agents that earmarks have released are filed afresh.
    refiled: usize,
}

impl<'r> Dealer<'r> {
    pub(crate) fn new(requests: &'r mut Requests, draft: &mut Draft<'_>, round: u64) -> Self {
        let ((later, hopeful), refiled) = (
            requests.backlog.take_awake(),
            requests.earmarks.released.len(),
        );
        let mut dealer = Self {
            requests,
            round,
            height: None,
            turns: SparseMap::default(),
            later,
            next_round: Vec::new(),
            hopeful,
            put_off: Vec::new(),
            full: HashMap::default(),
            full_for_any: None,
            counted: HashMap::default(),
            evictions: Vec::new(),
            evicted: HashSet::default(),
            losses: None,
            unanswered: None,
            effort: 0,
            refiled,
        };
        if !draft.books.accounts().is_empty() {
            let earmarked: Vec<RequestId> =
                dealer.requests.earmarks.iter().map(Earmark::id).collect();
            earmarked
                .into_iter()
                .for_each(|id| dealer.count_earmark(id, draft));
        }
        dealer
    }

    pub(crate) fn has_requests(&self) -> bool {
        !self.later.is_empty()
    }

    #[inline]
    pub(crate) fn earmarks(&self) -> &Earmarks {
        &self.requests.earmarks
    }

    /// Room for an eviction counts as its owner's already, so that the quota is still there when the
    /// room is. What is saved up is merely no part of the headroom.
    fn count_earmark(&mut self, id: RequestId, draft: &mut Draft<'_>) {
        let Some(earmark) = self
            .requests
            .earmarks
            .get(id)
            .filter(|_| !draft.books.accounts().is_empty())
        else {
            return;
        };
        if !earmark.is_saving_up() {
            let members = draft.books.members();
            let account = members[earmark.terms.holder.member.index].account;
            // Victims in the same account are charged until they end, and then hand their quota on.
            // Counting both would keep from other requests the quota that their own evictions freed.
            let mut plain = earmark.plain.clone();
            for victim in earmark.running_victims(draft.views) {
                if account.is_some() && members[victim.holder.member.index].account == account {
                    plain = plain.less(&Amounts::of_plain(&victim.resources));
                }
            }
            draft.allowances.count(account, &plain, Sign::Plus);
            self.counted.insert(id, Counted::Held(plain));
        } else if draft.allowances.has_headroom() {
            let idle = earmark.idle(draft.views);
            draft.allowances.keep(&idle, Sign::Plus);
            self.counted.insert(id, Counted::Idle(idle));
        }
    }

    fn uncount_earmark(&mut self, asker: &Asker<'_>, draft: &mut Draft<'_>) {
        match self.counted.remove(&asker.id()) {
            Some(Counted::Held(plain)) => {
                draft
                    .allowances
                    .count(asker.member.account, &plain, Sign::Minus)
            }
            Some(Counted::Idle(idle)) => draft.allowances.keep(&idle, Sign::Minus),
            None => {}
        }
    }

    /// With a `height`, the pass serves only guarantees as far up as that.
    pub(crate) fn begin_pass(&mut self, draft: &mut Draft<'_>, height: Option<u8>) {
        self.height = height;
        std::mem::take(&mut self.later)
            .into_iter()
            .for_each(|queue| self.give_turn(queue, draft));
    }

    fn give_turn(&mut self, queue: QueueIndex, draft: &mut Draft<'_>) {
        let Some((member, place)) = self.requests.backlog.first(queue) else {
            return;
        };
        self.requests.backlog.unwake(queue);
        let turns = self.turns.get_or_insert_with(member, BinaryHeap::new);
        turns.push(Reverse((place, queue)));
        if let Some(node) = draft.books.members()[member]
            .node
            .filter(|_| turns.len() == 1)
        {
            draft.order.count_requesting(node, Sign::Plus);
        }
    }

    /// Gives one turn, and returns false if there was nobody to give it to.
    pub(crate) fn deal_one(&mut self, draft: &mut Draft<'_>) -> bool {
        let Some((member, node)) = draft.order.first_requesting() else {
            return false;
        };
        self.refile(draft);
        let mut turns = std::mem::take(self.turns.get_or_insert_with(member, BinaryHeap::new));
        let next = std::iter::from_fn(|| turns.pop())
            .find(|&Reverse(turn)| !self.is_hopeless(turn, &draft.books.members()[member], draft));
        if turns.is_empty() {
            draft.order.count_requesting(node, Sign::Minus);
        }
        *self.turns.get_or_insert_with(member, BinaryHeap::new) = turns;
        let Some(Reverse(((_, id), queue))) = next else {
            return true;
        };
        self.hopeful.remove(queue);
        self.requests.backlog.stop_awaiting(queue, Awaited::Earmark);
        let backlog = &self.requests.backlog;
        if let Some(asker) = backlog
            .get(id)
            .map(|entry| Asker::new(entry, backlog, draft))
        {
            self.uncount_earmark(&asker, draft);
            self.take_turn(&asker, queue, draft);
            self.count_earmark(id, draft);
        }
        true
    }

    /// Whether a turn would leave a parked queue just as it is.
    #[inline]
    fn is_hopeless(
        &mut self,
        (place, queue): (Place, QueueIndex),
        member: &Member,
        draft: &Draft<'_>,
    ) -> bool {
        let Requests {
            backlog,
            earmarks,
            placer,
            next_to_save,
            ..
        } = &*self.requests;
        let mut has_no_room = |index| {
            let shape = backlog.shape(index);
            let full = match self.full.get(&index) {
                Some(full) => full,
                None if placer.may_have(&Extent::of_shape(shape)) => return false,
                None => self
                    .full_for_any
                    .get_or_insert_with(|| Full::of_earmarks(&Extent::default(), earmarks, draft)),
            };
            full.is_final_for(member, place) && !placer.has_reservations(shape, &member.role)
        };
        match (
            self.hopeful.of_room.contains(queue),
            self.hopeful.of_earmark.contains(queue),
        ) {
            (false, false) => false,
            (of_room, of_earmark) => {
                (!of_earmark || next_to_save.is_some())
                    && (!of_room || has_no_room(backlog.shape_of(queue)))
            }
        }
    }

    fn take_turn(&mut self, asker: &Asker<'_>, queue: QueueIndex, draft: &mut Draft<'_>) {
        if self.height.is_some_and(|height| {
            !draft
                .allowances
                .unmet(asker.member.account, height)
                .overlaps(&asker.shape.plain())
        }) {
            return self.later.push(queue);
        }
        let mut found = self.search(asker, false, draft);
        if let Err(no_fit) = &mut found
            && no_fit.is_over_quota
            && self.free_quota(asker, no_fit, draft)
        {
            return self.next_round.push(queue);
        }
        match found {
            Ok(copies) => self.grant(asker, queue, &copies, draft),
            Err(no_fit) => match self.evict_save_up_or_park(asker, queue, &no_fit, draft) {
                Outcome::Parked => return,
                Outcome::Earmarked => {
                    self.full_for_any = None;
                    // It is like no other request now. Those behind it in its queue go on by themselves.
                    let Some(own) = self.requests.backlog.enqueue(asker.id(), true) else {
                        return;
                    };
                    self.requests.backlog.unwake(own);
                    self.park_with_earmark(asker, own, &no_fit, draft);
                    if own == queue {
                        return;
                    }
                }
            },
        }
        self.give_turn(queue, draft);
    }

    #[inline]
    fn search(
        &mut self,
        asker: &Asker<'_>,
        ignores_quota: bool,
        draft: &Draft<'_>,
    ) -> Result<Copies, NoFit> {
        let Requests {
            earmarks,
            placer,
            settings,
            ..
        } = &mut *self.requests;
        let (full, patience) = (&mut self.full, settings.allocation_interval);
        Search {
            asker,
            draft,
            earmarks,
            placer,
            full,
            patience,
            ignores_quota,
            no_fit: NoFit::default(),
        }
        .run()
    }

    /// For a request that quota stops: takes the unanswered offers that use that quota, if it would
    /// fit without them. Returns whether it should try again in the next round.
    fn free_quota(&mut self, asker: &Asker<'_>, no_fit: &mut NoFit, draft: &mut Draft<'_>) -> bool {
        if draft.has_taken {
            return true;
        }
        let Requests {
            earmarks,
            placer,
            settings,
            ..
        } = &*self.requests;
        let unanswered = self
            .unanswered
            .get_or_insert_with(|| Unanswered::gather(placer, settings.allocation_interval, draft));
        no_fit.soon_at = earlier(no_fit.soon_at, unanswered.next_due);
        let offers = unanswered.in_the_way_of(asker, earmarks, draft);
        if !offers.is_empty() && self.search(asker, true, draft).is_ok() {
            offers
                .into_iter()
                .for_each(|(agent, offer)| draft.take_back(agent, offer));
            self.full.clear();
        }
        draft.has_taken
    }

    /// Brings the indexes in line with the round's grants and earmarks so far.
    #[inline]
    fn refile(&mut self, draft: &mut Draft<'_>) {
        let Requests {
            earmarks, placer, ..
        } = &mut *self.requests;
        let released =
            &earmarks.released[std::mem::replace(&mut self.refiled, earmarks.released.len())..];
        if !released.is_empty() {
            draft.has_refunded = true;
            draft.unfiled.extend(released);
            self.full.clear();
        }
        while let Some(agent) = draft.unfiled.pop() {
            let (view, mut room) = (&draft.views[agent], draft.room(agent));
            earmarks.subtract(view, &mut room, |_| true);
            placer.file(view, &room);
        }
    }

    fn grant(
        &mut self,
        asker: &Asker<'_>,
        queue: QueueIndex,
        copies: &Copies,
        draft: &mut Draft<'_>,
    ) {
        let Requests {
            backlog,
            earmarks,
            settings,
            ..
        } = &mut *self.requests;
        if unanswered::take_room(asker, copies, earmarks, settings.allocation_interval, draft) {
            self.full.clear();
        }
        let has_earmark = earmarks.get(asker.id()).is_some();
        let waiting = backlog.count_dealt(asker.id(), copies.len() as u32);
        for (agent, copy) in copies {
            draft.grant_copy(asker.index(), &asker.state.terms.requested, *agent, copy);
            if has_earmark && waiting > 0 {
                earmarks.note_granted(asker.id(), *agent, (copy, &asker.shape), waiting);
            }
        }
        if !has_earmark {
            backlog.note_served(queue, draft.now);
        }
        if waiting == 0 {
            earmarks.remove(asker.id());
            backlog.dequeue(asker.id());
        }
    }

    /// Returns the tasks to evict, each with the request that needs its room.
    pub(crate) fn finish(mut self, draft: &mut Draft<'_>) -> Vec<(HoldId, RequestId)> {
        // Agents with grants are scanned again anyway. Those that only got an earmark are not.
        draft.has_refunded |= self.refiled < self.requests.earmarks.released.len();
        draft
            .unfiled
            .drain(..)
            .for_each(|agent| self.requests.outdated.insert(agent));
        self.next_round
            .drain(..)
            .for_each(|queue| self.requests.backlog.wake(queue));
        self.requests
            .backlog
            .put_off(self.put_off, self.requests.next_to_save.is_none());
        self.evictions
    }
}
