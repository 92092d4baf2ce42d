//! Giving turns to the awake queues, in fair order.
//!
//! The first member takes a turn with its best queue, and the turn tries the [actions](super::actions)
//! for that queue's first request. After one that works the member moves back, and the queue gets
//! another turn. Otherwise the queue is parked under its reason.

mod evicting;
mod granting;
mod in_line;
mod moving;
mod parking;
mod reviewing;
mod saving_up;
#[cfg(test)]
mod tests;
mod turns;
mod waking;

use std::time::{Duration, Instant};

use foldhash::HashSet;

use self::turns::Turns;
use self::waking::Changed;
use super::actions::start;
use super::demand::{Blocked, QueueIndex, Shortage};
use super::earmarks::Earmarks;
use super::grants::Grants;
use super::supply::Indexes;
use super::turn::Turn;
use super::victims::HighestShares;
use super::{News, Requests, Waiting};
use crate::agent::{HoldId, MemberIndex, RequestId};
use crate::index::{BitSet, SparseMap};
use crate::policy::draft::Draft;
use crate::policy::earlier;
use crate::policy::quota::Bound;
use crate::resources::{Amounts, Sign};

/// A search that reads at most this many agents is repeated whenever something changes.
const SHORT_SEARCH: usize = 256;

/// Longer searches in vain are repeated one after another, with this pause for each agent read. So
/// they take a small part of the time, and none keeps another from its turn.
const PAUSE_PER_AGENT: Duration = Duration::from_micros(20);

/// After it has read this many agents, a round leaves further searches to the next, so that the calls
/// that wait for the ledger get it.
const MOST_EFFORT: usize = 20_000;

pub(crate) struct Dealer<'r> {
    waiting: &'r mut Waiting,
    indexes: &'r mut Indexes,
    /// When the last pause after a long search ends.
    searches_paused_until: &'r mut Option<Instant>,
    round: u64,
    /// Set in a pass for guarantees, to how far up those may be.
    height: Option<u8>,
    turns: SparseMap<MemberIndex, Turns>,
    /// The queues that are in `turns` or in `later_pass`.
    has_turn: BitSet<QueueIndex>,
    later_pass: Vec<QueueIndex>,
    next_round: Vec<RequestId>,
    /// The queues that have had a turn and were parked.
    was_parked: BitSet<QueueIndex>,
    /// The queues that need their turn only if what woke them is still there when it comes.
    is_unsure: BitSet<QueueIndex>,
    changed: Changed,
    news: &'r mut News,
    /// The requests that have just evicted for one copy, and so have no free room to look for.
    evicting: HashSet<RequestId>,
    grants: Grants,
    highest_shares: HighestShares,
    evictions: Vec<(HoldId, RequestId)>,
    /// How many agents its searches have read.
    effort: usize,
}

impl<'r> Dealer<'r> {
    /// Takes in the agents that have changed, and wakes the queues that they could help.
    pub(crate) fn new(requests: &'r mut Requests, draft: &mut Draft<'_>, round: u64) -> Self {
        requests.waiting.count_in(draft);
        let mut dealer = Self {
            waiting: &mut requests.waiting,
            indexes: &mut requests.indexes,
            searches_paused_until: &mut requests.searches_paused_until,
            round,
            height: None,
            turns: SparseMap::default(),
            has_turn: BitSet::default(),
            later_pass: Vec::new(),
            next_round: Vec::new(),
            was_parked: BitSet::default(),
            is_unsure: BitSet::default(),
            changed: Changed::default(),
            news: &mut requests.news,
            evicting: HashSet::default(),
            grants: Grants::default(),
            highest_shares: HighestShares::default(),
            evictions: Vec::new(),
            effort: 0,
        };
        if dealer.waiting.demand.has_waiting() {
            dealer.wake(draft);
        }
        dealer
    }

    pub(crate) fn has_requests(&self) -> bool {
        !self.later_pass.is_empty() || !self.changed.members.is_empty()
    }

    #[inline]
    pub(crate) fn earmarks(&self) -> &Earmarks {
        &self.waiting.earmarks
    }

    /// With a `height`, the pass serves only guarantees as far up as that.
    pub(crate) fn begin_pass(&mut self, draft: &mut Draft<'_>, height: Option<u8>) {
        self.height = height;
        for queue in std::mem::take(&mut self.later_pass) {
            self.give_turn(queue, draft);
        }
        self.give_turns_to_members(draft);
    }

    fn give_turn(&mut self, index: QueueIndex, draft: &mut Draft<'_>) {
        let queue = self.waiting.demand.queues.get(index);
        let Some((queue, first)) = queue.and_then(|queue| Some((queue, queue.first()?))) else {
            return self.has_turn.remove(index);
        };
        self.has_turn.insert(index);
        let turns = self
            .turns
            .get_or_insert_with(queue.member(), Turns::default);
        if turns.is_empty() {
            draft.count_requesting(queue.member(), Sign::Plus);
        }
        turns.push(index, first, self.waiting);
        self.note_next_wanted(queue.member(), draft);
    }

    /// The place of a subtree in fair order can depend on what its first member wants.
    #[inline]
    fn note_next_wanted(&self, member: MemberIndex, draft: &mut Draft<'_>) {
        let node = draft.books.members()[member].node;
        if let Some(node) = node.filter(|&node| draft.order.is_rescaled(node)) {
            let next = self.turns.get(member).and_then(Turns::peek);
            let wanted = next.map(|queue| {
                self.waiting.demand.queues[queue]
                    .kind
                    .sum_at_once(Amounts::of)
            });
            draft.order.set_wanted(node, wanted);
        }
    }

    /// Gives one turn, and returns false if there was nobody to give it to.
    pub(crate) fn deal_one(&mut self, draft: &mut Draft<'_>) -> bool {
        let Some((member, _)) = draft.order.first_requesting() else {
            return false;
        };
        self.file_touched_agents(draft);
        if let Some(queue) = self.next_queue(member, draft) {
            self.take_turn(queue, draft);
        }
        if !self.waiting.demand.parked.has_awake() {
            return true;
        }
        for queue in self.waiting.demand.parked.take_awake() {
            self.is_unsure.remove(queue);
            if !self.has_turn.contains(queue) {
                self.give_turn(queue, draft);
            }
        }
        true
    }

    /// Brings the indexes in line with the round's grants and earmarks so far.
    #[inline]
    fn file_touched_agents(&mut self, draft: &mut Draft<'_>) {
        while let Some(agent) = draft.unfiled.pop() {
            self.changed.follow(agent, &self.waiting.earmarks, draft);
            self.indexes.file(
                agent,
                &mut self.waiting.earmarks,
                &self.waiting.settings,
                draft,
            );
        }
    }

    /// A member's best queue. Those that woke for something which has gone since stay parked as they are.
    fn next_queue(&mut self, member: MemberIndex, draft: &mut Draft<'_>) -> Option<QueueIndex> {
        let mut turns = std::mem::take(self.turns.get_mut(member)?);
        let mut next = None;
        while next.is_none() && !turns.is_empty() {
            self.add_parked(member, &mut turns, draft);
            if let Some(queue) = turns.pop(self.waiting) {
                self.has_turn.remove(queue);
                next = (!self.is_unsure.contains(queue) || self.may_be_served(queue, draft))
                    .then_some(queue);
            }
        }
        if is_rescaled(member, draft) {
            self.add_parked(member, &mut turns, draft);
        }
        if turns.is_empty() {
            draft.count_requesting(member, Sign::Minus);
        }
        *self.turns.get_mut(member)? = turns;
        self.note_next_wanted(member, draft);
        next
    }

    fn take_turn(&mut self, queue: QueueIndex, draft: &mut Draft<'_>) {
        let Some(id) = self.waiting.demand.queues[queue].first() else {
            return;
        };
        if self
            .height
            .is_some_and(|height| !Turn::new(self.waiting, id, draft).serves_guarantee(height))
        {
            self.has_turn.insert(queue);
            return self.later_pass.push(queue);
        }
        if self.evicting.remove(&id) && self.try_to_evict(id, true, draft).is_ok() {
            return;
        }
        if self.waiting.earmarks.count_of(id) > 0 {
            self.drop_useless_earmarks(id, draft);
        }
        let turn = Turn::new(self.waiting, id, draft);
        let mut blocked = match start::start(&turn, self.indexes) {
            Ok(start) => return self.grant(id, start, draft),
            Err(blocked) => blocked,
        };
        if blocked == Blocked::Room && turn.earmarks.count_of(id) == 0 && turn.is_surely_too_large()
        {
            self.waiting.demand.stand_in_line(queue, None);
            return self.park(id, Blocked::Never(None), None, draft);
        }
        let shortage = match blocked {
            Blocked::Quota(bound) => Shortage::Quota(bound),
            _ => Shortage::Room,
        };
        let not_evicted = match blocked {
            Blocked::Quota(Bound::Limit(account)) if turn.has_nothing_to_take_in(account) => {
                Err(Wait::default())
            }
            _ => self.try_to_evict(id, shortage != Shortage::Room, draft),
        };
        let Err(not_evicted) = not_evicted else {
            return;
        };
        blocked = not_evicted.blocked.unwrap_or(blocked);
        let Err(not_saved) = self.try_to_save_up(id, shortage, draft) else {
            return;
        };
        blocked = not_saved.blocked.unwrap_or(blocked);
        self.park(
            id,
            blocked,
            earlier(not_evicted.until, not_saved.until),
            draft,
        );
    }

    /// Puts a request where it now belongs, and gives it another turn if it has copies left.
    fn go_on(&mut self, id: RequestId) {
        self.waiting.requeue(id, true);
        self.waiting.demand.wake_queue_of(id);
    }

    /// Says whether a search may run now. `paused_until` is the queue's own pause.
    fn may_search(
        &mut self,
        id: RequestId,
        paused_until: Option<Instant>,
        now: Instant,
    ) -> Result<(), Wait> {
        if paused_until.is_some_and(|until| now < until) {
            return Err(Wait::until(paused_until));
        }
        if self.effort > MOST_EFFORT {
            self.next_round.push(id);
            return Err(Wait::default());
        }
        Ok(())
    }

    /// Returns when a search that has read this many agents in vain may be repeated, unless at once.
    fn pause_after(&mut self, agents: usize, now: Instant) -> Option<Instant> {
        if agents <= SHORT_SEARCH {
            return None;
        }
        let from = self
            .searches_paused_until
            .map_or(now, |until| until.max(now));
        *self.searches_paused_until = from.checked_add(PAUSE_PER_AGENT * agents as u32);
        *self.searches_paused_until
    }

    /// Returns the tasks to evict, each with the request that needs its room.
    pub(crate) fn finish(mut self, draft: &mut Draft<'_>) -> Vec<(HoldId, RequestId)> {
        // Agents with grants are scanned again anyway. Those that only got an earmark are not.
        for &agent in &draft.unfiled {
            self.indexes.outdated.insert(agent);
        }
        if !self.waiting.earmarks.is_empty() {
            self.file_touched_agents(draft);
            self.waiting.earmarks.end_round(draft.books.total());
        }
        let Waiting {
            demand, earmarks, ..
        } = self.waiting;
        earmarks.note_freed(&draft.freed);
        for id in self.next_round {
            demand.wake_queue_of(id);
        }
        if demand.parked.has_accounts() {
            let granted = draft.granted.by_member.iter();
            self.news
                .roles
                .extend(granted.map(|(member, _)| draft.books.members()[member].role.clone()));
        }
        self.indexes.free.forget_declines();
        self.evictions
    }
}

/// Whether the place of a member's subtree in fair order depends on what it wants next.
#[inline]
fn is_rescaled(member: MemberIndex, draft: &Draft<'_>) -> bool {
    let node = draft.books.members()[member].node;
    node.is_some_and(|node| draft.order.is_rescaled(node))
}

/// What an action that did nothing adds to a queue's record.
#[derive(Debug, Default)]
struct Wait {
    /// A better reason than the one for which it could not start.
    blocked: Option<Blocked>,
    until: Option<Instant>,
}

impl Wait {
    fn until(until: Option<Instant>) -> Self {
        Self {
            blocked: None,
            until,
        }
    }

    fn because(blocked: Blocked) -> Self {
        Self {
            blocked: Some(blocked),
            until: None,
        }
    }
}
