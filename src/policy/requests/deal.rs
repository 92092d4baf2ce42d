//! Dealing copies, one at a time, in fair order.
//!
//! Each awake queue gets **turns**. The first member in fair order takes one with its best queue.
//! If the queue's first request fits, it is granted a copy, or a gang all of them, and the member
//! moves back. If not, it may evict or save up, and otherwise the queue is parked.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::asker::Asker;
use super::backlog::{Awaited, Place, QueueIndex, ShapeIndex};
use super::earmarks::{Earmark, Earmarks, Purpose};
use super::fitting::{Copies, NoFit, Search};
use super::preemptible::TaskKey;
use super::unanswered::{self, Unanswered};
use super::victims::{Losses, Rights};
use super::{Requests, eviction, saving_up};
use crate::agent::{HoldId, MemberIndex, RequestId};
use crate::index::{BitSet, SparseMap};
use crate::policy::draft::Draft;
use crate::policy::earlier;
use crate::policy::placement::Extent;
use crate::resources::{Amounts, Sign};

/// Searches for victims and for earmarks stop for the round once they have read this many agents, or
/// the cluster twice if that is more. The rest go on in the next round, so that calls get the ledger.
const LEAST_EFFORT: usize = 20_000;

/// After a search for victims that read this many agents in vain, the next waits a while.
const COSTLY_SEARCH: usize = 256;

pub(crate) struct Dealer<'r> {
    requests: &'r mut Requests,
    round: u64,
    /// Set in a pass for guarantees.
    height: Option<u8>,
    turns: SparseMap<MemberIndex, BinaryHeap<Reverse<(Place, QueueIndex)>>>,
    /// The queues that wait for a later pass of this round, and those that wait for the next round.
    later: Vec<QueueIndex>,
    next_round: Vec<QueueIndex>,
    full: HashSet<ShapeIndex>,
    /// What each earmark has been counted for in quota.
    counted: HashMap<RequestId, (bool, Amounts)>,
    evictions: Vec<(HoldId, RequestId)>,
    evicted: HashSet<TaskKey>,
    losses: Option<Losses>,
    unanswered: Option<Unanswered>,
    effort: usize,
    /// How many of the agents that earmarks have released are filed afresh.
    refiled: usize,
}

/// What became of a request that did not fit.
enum Pressed {
    Earmarked,
    Parked,
    OutOfEffort,
}

impl<'r> Dealer<'r> {
    pub(crate) fn new(requests: &'r mut Requests, draft: &mut Draft<'_>, round: u64) -> Self {
        let (later, refiled) = (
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
            full: HashSet::default(),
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
            draft.allowances.count(
                draft.books.members()[earmark.terms.holder.member.index].account,
                &earmark.plain,
                Sign::Plus,
            );
            self.counted.insert(id, (true, earmark.plain.clone()));
        } else if draft.allowances.has_headroom() {
            let idle = earmark.idle(draft.views);
            draft.allowances.keep(&idle, Sign::Plus);
            self.counted.insert(id, (false, idle));
        }
    }

    fn uncount_earmark(&mut self, asker: &Asker<'_>, draft: &mut Draft<'_>) {
        match self.counted.remove(&asker.id()) {
            Some((true, plain)) => {
                draft
                    .allowances
                    .count(asker.member.account, &plain, Sign::Minus)
            }
            Some((false, idle)) => draft.allowances.keep(&idle, Sign::Minus),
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
        let turns = self.turns.get_or_insert_with(member, BinaryHeap::new);
        let Some(Reverse(((_, id), queue))) = turns.pop() else {
            return false;
        };
        if turns.is_empty() {
            draft.order.count_requesting(node, Sign::Minus);
        }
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

    fn take_turn(&mut self, asker: &Asker<'_>, queue: QueueIndex, draft: &mut Draft<'_>) {
        if self.height.is_some_and(|height| {
            !draft
                .allowances
                .unmet(asker.member.account, height)
                .overlaps(&asker.shape.plain())
        }) {
            return self.later.push(queue);
        }
        self.refile(draft);
        let mut found = self.search(asker, false, draft);
        if let Err(no_fit) = &mut found
            && no_fit.is_over_quota
            && self.free_quota(asker, no_fit, draft)
        {
            return self.next_round.push(queue);
        }
        match found {
            Ok(copies) => self.grant(asker, queue, &copies, draft),
            Err(no_fit) => match self.press(asker, queue, &no_fit, draft) {
                Pressed::Parked => return,
                Pressed::OutOfEffort => return self.next_round.push(queue),
                Pressed::Earmarked => {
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

    /// Parks a request that has an earmark. Any change on one of its agents wakes it too.
    fn park_with_earmark(
        &mut self,
        asker: &Asker<'_>,
        queue: QueueIndex,
        no_fit: &NoFit,
        draft: &Draft<'_>,
    ) {
        let gives_up = match self
            .requests
            .earmarks
            .get(asker.id())
            .map(|own| &own.purpose)
        {
            Some(Purpose::Eviction { gives_up }) => *gives_up,
            _ => None,
        };
        self.park(asker, queue, no_fit, gives_up, draft);
        self.requests.backlog.also_await(queue, Awaited::Sums);
    }

    fn park(
        &mut self,
        asker: &Asker<'_>,
        queue: QueueIndex,
        no_fit: &NoFit,
        until: Option<Instant>,
        draft: &Draft<'_>,
    ) {
        let until = earlier(
            earlier(until, no_fit.soon_at),
            asker.state.next_decline_end(draft.now),
        );
        self.requests.backlog.park(queue, until);
        if no_fit.is_over_quota || no_fit.is_behind_an_offer {
            self.requests.backlog.also_await(queue, Awaited::Sums);
        }
    }

    /// For a request that does not fit: it goes on waiting for its victims, evicts, saves up, or is parked.
    fn press(
        &mut self,
        asker: &Asker<'_>,
        queue: QueueIndex,
        no_fit: &NoFit,
        draft: &mut Draft<'_>,
    ) -> Pressed {
        let earmarks = &mut self.requests.earmarks;
        let is_of_use = |own: &Earmark| match own.purpose {
            Purpose::Eviction { gives_up } => {
                own.live_victims(draft.views).next().is_some()
                    && gives_up.is_none_or(|at| draft.now < at)
            }
            Purpose::SavingUp { .. } => saving_up::is_within_quota(asker, earmarks, draft),
        };
        if earmarks.get(asker.id()).is_some_and(|own| !is_of_use(own)) {
            earmarks.remove(asker.id());
        }
        let mut until = None;
        if !asker.has_evicted(earmarks)
            && no_fit.fitting.saturating_add(no_fit.soon) < asker.at_once()
        {
            if self.is_out_of_effort(draft) && !self.requests.preemptible.is_empty() {
                return Pressed::OutOfEffort;
            }
            let before = self.effort;
            if self.evict(asker, queue, no_fit, draft) {
                return Pressed::Earmarked;
            }
            until = draft
                .now
                .checked_add(self.requests.settings.allocation_interval)
                .filter(|_| self.effort - before > COSTLY_SEARCH);
        }
        if self.requests.earmarks.get(asker.id()).is_some() {
            self.park_with_earmark(asker, queue, no_fit, draft);
            return Pressed::Parked;
        }
        let since = asker.state.terms.since.max(
            self.requests
                .backlog
                .served_at(queue)
                .unwrap_or(asker.state.terms.since),
        );
        let overdue_at = since.checked_add(self.requests.settings.save_up_after);
        if overdue_at.is_some_and(|at| at <= draft.now) {
            match self.save_up(asker, draft) {
                Ok(pressed) => return pressed,
                Err(awaited) => self.requests.backlog.also_await(queue, awaited),
            }
        }
        self.park(
            asker,
            queue,
            no_fit,
            earlier(until, overdue_at.filter(|&at| at > draft.now)),
            draft,
        );
        Pressed::Parked
    }

    fn is_out_of_effort(&self, draft: &Draft<'_>) -> bool {
        self.effort > LEAST_EFFORT.max(2 * draft.views.len())
    }

    /// Returns whether it found victims, and earmarked their room.
    fn evict(
        &mut self,
        asker: &Asker<'_>,
        queue: QueueIndex,
        no_fit: &NoFit,
        draft: &mut Draft<'_>,
    ) -> bool {
        let Requests {
            backlog,
            earmarks,
            placer,
            preemptible,
            settings,
            ..
        } = &mut *self.requests;
        let (guarantee, before) = (asker.guarantee(asker.waiting, draft), self.effort);
        let has_lower = preemptible.has_lower(&asker.member.role, asker.request().priority());
        let may_evict = !preemptible.is_empty() && guarantee.is_some() || has_lower;
        // Quota alone is no reason to evict.
        let has_room = || {
            let fits = |agent| {
                asker.may_use(&draft.views[agent], draft.now)
                    && asker
                        .shape
                        .fits(&asker.room(agent, earmarks, draft), &asker.member.role)
            };
            placer
                .search(&asker.shape, draft.views, |agent| {
                    if fits(agent) {
                        std::ops::ControlFlow::Break(())
                    } else {
                        std::ops::ControlFlow::Continue(())
                    }
                })
                .is_break()
        };
        let choice = (may_evict && !(no_fit.is_over_quota && { has_room }())).then(|| {
            preemptible.refresh(draft.views);
            let losses = self
                .losses
                .get_or_insert_with(|| losses_so_far(preemptible.being_evicted(), draft));
            let (evicted, patience, gangs) = (
                &self.evicted,
                settings.patience_with_victims(),
                HashMap::default(),
            );
            let mut rights = Rights {
                asker,
                draft,
                earmarks,
                preemptible,
                guarantee,
                evicted,
                patience,
                gangs,
            };
            eviction::choose(
                &mut rights,
                placer,
                &no_fit.partly,
                losses,
                &mut self.effort,
            )
        });
        let Some(choice) = choice.flatten() else {
            if self.effort - before <= COSTLY_SEARCH {
                backlog.also_await(
                    queue,
                    if may_evict || asker.member.account.is_some() {
                        Awaited::Sums
                    } else {
                        Awaited::Victim
                    },
                );
            }
            return false;
        };
        for (&agent, site) in &choice.sites {
            draft.unfiled.push(agent);
            self.evicted
                .extend(site.victims.iter().map(|&serial| (agent, serial)));
            self.evictions.extend(
                site.victims
                    .iter()
                    .map(|&serial| (draft.views[agent].profile.hold_id(serial), asker.id())),
            );
        }
        self.losses = Some(choice.losses);
        let gives_up = draft.now.checked_add(settings.patience_with_victims());
        earmarks.remove(asker.id());
        earmarks.insert(Earmark::new(
            Arc::clone(&asker.state.terms),
            Purpose::Eviction { gives_up },
            choice.sites,
        ));
        true
    }

    /// The error says what must happen before it is worth trying again.
    fn save_up(&mut self, asker: &Asker<'_>, draft: &mut Draft<'_>) -> Result<Pressed, Awaited> {
        if !self
            .requests
            .largest_agent(draft.views)
            .covers(&Extent::of_shape(&asker.shape))
        {
            return Err(Awaited::Agent);
        }
        if !saving_up::is_within_quota(asker, &self.requests.earmarks, draft) {
            return Err(Awaited::Sums);
        }
        // Smaller requests must not keep using up what a larger one waits for.
        if self
            .requests
            .next_to_save
            .is_some_and(|next| next != asker.id())
        {
            return Err(Awaited::Earmark);
        }
        if self.is_out_of_effort(draft) {
            return Ok(Pressed::OutOfEffort);
        }
        self.effort += draft.views.len();
        let Requests {
            earmarks,
            placer,
            next_to_save,
            ..
        } = &mut *self.requests;
        let affordable = saving_up::affordable(asker, earmarks, draft);
        let sites = saving_up::nearest(
            asker,
            affordable.max(asker.at_once()),
            earmarks,
            placer,
            draft,
        );
        *next_to_save = (sites.is_some() && affordable == 0).then_some(asker.id());
        let sites = sites.filter(|_| affordable > 0).ok_or(Awaited::Earmark)?;
        let mut ahead = BitSet::default();
        for (index, member) in draft.books.members().iter() {
            if member
                .node
                .zip(asker.member.node)
                .is_some_and(|(theirs, ours)| draft.order.compare(theirs, ours).is_lt())
            {
                ahead.insert(index);
            }
        }
        draft.unfiled.extend(sites.keys());
        let purpose = Purpose::SavingUp {
            ahead,
            is_guaranteed: asker.guarantee(asker.at_once(), draft).is_some(),
            round: self.round,
        };
        earmarks.insert(Earmark::new(Arc::clone(&asker.state.terms), purpose, sites));
        Ok(Pressed::Earmarked)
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
        self.evictions
    }
}

/// What the tasks that are being evicted will take from each account.
fn losses_so_far(tasks: impl Iterator<Item = TaskKey>, draft: &Draft<'_>) -> Losses {
    let mut losses = Losses::default();
    for held in tasks.filter_map(|(agent, serial)| draft.views[agent].hold(serial)) {
        for account in draft
            .books
            .accounts()
            .chain(draft.books.members()[held.holder.member.index].account)
        {
            *losses.entry(account).or_default() += &Amounts::of_plain(&held.resources);
        }
    }
    losses
}
