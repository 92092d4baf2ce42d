//! The requests that have not ended, in queues of those that are alike.
//!
//! If the first request of a queue cannot be served, neither can the rest. So a round gives turns to
//! queues and not to requests. A queue that could not be served is **parked** with a note of what
//! it waits for, and costs nothing until that happens.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::entries::{Entries, Entry};
use crate::agent::{MemberIndex, RequestId};
use crate::framework::{Request, RequestState};
use crate::index::{BitSet, Slab, indices, table_index};
use crate::policy::interner::Interner;
use crate::policy::placement::{Extent, Shape};
use crate::policy::quota::AccountIndex;

table_index! {
    /// Names a shape for as long as some request has it.
    ShapeIndex
}

table_index! {
    /// Names a queue for as long as it has requests.
    QueueIndex
}

/// A request's place among its member's: higher priority first, then the older.
pub(super) type Place = (Reverse<i32>, RequestId);

pub(super) fn place(request: &Request, id: RequestId) -> Place {
    (Reverse(request.priority()), id)
}

/// What the requests of one queue have in common.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Likeness {
    member: MemberIndex,
    shape: ShapeIndex,
    count: u32,
    preemptible: bool,
    /// A gang's `same` and `apart`.
    gang: Option<Box<[Option<Arc<str>>; 2]>>,
    /// A request that has declined agents or earmarked some is like no other. This is its slot.
    alone: Option<u32>,
}

#[derive(Debug, Clone)]
struct Queue {
    likeness: Likeness,
    /// Most queues have only one request, and so need no tree.
    first: Place,
    rest: BTreeSet<Place>,
    /// When it was last served without saving up.
    served_at: Option<Instant>,
    timer: Option<Instant>,
}

/// What a parked queue can wait for, beside room and a time.
#[derive(Debug, Clone, Copy)]
pub(super) enum Awaited {
    /// Any change in what is held, which can move quota, fair order and possible victims.
    Sums,
    /// The end of an earmark, or an agent that is new or different.
    Earmark,
    /// An agent that is new or different.
    Agent,
    /// A new quota, or a role's preemptible task of a lower priority than any before.
    Victim,
}

/// Parked queues that get a turn in case something is left for them. They stay parked, so a round that
/// has nothing left need not touch them.
#[derive(Debug, Clone, Default)]
pub(super) struct Hopeful {
    /// Some agent has had room for their shape.
    pub(super) of_room: BitSet<QueueIndex>,
    /// An earmark has ended, so they may be able to save up.
    pub(super) of_earmark: BitSet<QueueIndex>,
}

impl Hopeful {
    pub(super) fn remove(&mut self, queue: QueueIndex) {
        self.of_room.remove(queue);
        self.of_earmark.remove(queue);
    }
}

/// What a queue would have searched for, had the round had time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum PutOff {
    Evicting,
    SavingUp,
}

/// How many of the searches that were put off a round takes up again.
const RESUMED_PER_ROUND: usize = 16;

#[derive(Debug, Clone, Default)]
pub(super) struct Backlog {
    entries: Entries,
    shapes: Interner<ShapeIndex, Shape>,
    queues: Slab<QueueIndex, Queue>,
    by_likeness: HashMap<Likeness, QueueIndex>,
    awake: BitSet<QueueIndex>,
    hopeful: Hopeful,
    /// Parked queues whose search was put off for lack of time, in the order of their turns.
    put_off: VecDeque<(QueueIndex, PutOff)>,
    awaiting_room: HashMap<ShapeIndex, (Extent, HashSet<QueueIndex>)>,
    /// A set for each [`Awaited`].
    awaiting: [BitSet<QueueIndex>; 4],
    awaiting_refund: HashMap<AccountIndex, BitSet<QueueIndex>>,
    timers: BTreeSet<(Instant, QueueIndex)>,
}

impl Backlog {
    #[inline]
    pub(super) fn get(&self, id: RequestId) -> Option<&Entry> {
        self.entries.get(id)
    }

    pub(super) fn entries(&self) -> &Entries {
        &self.entries
    }

    pub(super) fn shape(&self, index: ShapeIndex) -> &Arc<Shape> {
        &self.shapes[index]
    }

    #[inline]
    pub(super) fn has_queues(&self) -> bool {
        self.queues.len() > 0
    }

    pub(super) fn has_awake(&self) -> bool {
        !(self.awake.is_empty()
            && self.hopeful.of_room.is_empty()
            && self.hopeful.of_earmark.is_empty()
            && self.put_off.is_empty())
    }

    /// Adds a request that is in no queue yet.
    pub(super) fn insert(&mut self, state: RequestState, dealt: u64, shape: &Shape) {
        let shape = self.shapes.acquire(shape);
        self.entries.insert(Entry {
            state,
            dealt,
            shape,
            queue: None,
        });
    }

    pub(super) fn remove(&mut self, id: RequestId) -> Option<Entry> {
        self.dequeue(id);
        self.entries
            .remove(id)
            .inspect(|entry| _ = self.shapes.release(entry.shape))
    }

    /// Takes in a later snapshot of a request, and says whether it has that request.
    pub(super) fn update(&mut self, state: &RequestState) -> bool {
        self.entries
            .get_mut(state.id)
            .map(|entry| entry.state.clone_from(state))
            .is_some()
    }

    /// Counts copies as dealt, and returns how many still wait.
    pub(super) fn count_dealt(&mut self, id: RequestId, copies: u32) -> u32 {
        let Some(entry) = self.entries.get_mut(id) else {
            return 0;
        };
        entry.dealt += u64::from(copies);
        entry.waiting()
    }

    /// Moves a request to the queue that it belongs in, and returns that. A new queue is awake.
    pub(super) fn enqueue(&mut self, id: RequestId, has_earmark: bool) -> Option<QueueIndex> {
        let entry = self.get(id)?;
        let request = &entry.state.terms.request;
        let likeness = Likeness {
            member: entry.state.terms.holder.member.index,
            shape: entry.shape,
            count: request.count(),
            preemptible: request.is_preemptible(),
            gang: request
                .is_gang()
                .then(|| Box::new([request.same.clone(), request.apart.clone()])),
            alone: (has_earmark || entry.state.was_declined()).then_some(id.slot),
        };
        if entry
            .queue
            .is_some_and(|queue| self.queues[queue].likeness == likeness)
        {
            return entry.queue;
        }
        let place = place(request, id);
        self.dequeue(id);
        let index = *self
            .by_likeness
            .entry(likeness)
            .or_insert_with_key(|likeness| {
                self.queues.insert(Queue {
                    likeness: likeness.clone(),
                    first: place,
                    rest: BTreeSet::new(),
                    served_at: None,
                    timer: None,
                })
            });
        let queue = &mut self.queues[index];
        if place != queue.first {
            queue.rest.insert(place.max(queue.first));
            queue.first = place.min(queue.first);
        }
        // A new first request may be able to evict, or have waited longer.
        if queue.first == place {
            self.awake.insert(index);
        }
        self.entries.get_mut(id)?.queue = Some(index);
        Some(index)
    }

    pub(super) fn dequeue(&mut self, id: RequestId) {
        let Some(entry) = self.entries.get_mut(id) else {
            return;
        };
        let Some(queue) = entry.queue.take() else {
            return;
        };
        let Queue { first, rest, .. } = &mut self.queues[queue];
        if first.1 != id {
            rest.remove(&place(&entry.state.terms.request, id));
            return;
        }
        if let Some(next) = rest.pop_first() {
            *first = next;
            return self.awake.insert(queue);
        }
        self.set_timer(queue, None);
        self.awake.remove(queue);
        self.hopeful.remove(queue);
        self.awaiting.iter_mut().for_each(|set| set.remove(queue));
        let likeness = self.queues.remove(queue).likeness;
        if let Some((_, queues)) = self.awaiting_room.get_mut(&likeness.shape)
            && queues.remove(&queue)
            && queues.is_empty()
        {
            self.awaiting_room.remove(&likeness.shape);
        }
        self.by_likeness.remove(&likeness);
    }

    /// The member of a queue and the place of its first request, unless it has run empty.
    #[inline]
    pub(super) fn first(&self, queue: QueueIndex) -> Option<(MemberIndex, Place)> {
        let queue = self.queues.get(queue)?;
        Some((queue.likeness.member, queue.first))
    }

    pub(super) fn served_at(&self, queue: QueueIndex) -> Option<Instant> {
        self.queues[queue].served_at
    }

    pub(super) fn note_served(&mut self, queue: QueueIndex, now: Instant) {
        self.queues[queue].served_at = Some(now);
    }

    /// The queues that are to get a turn, and those among them that are only hopeful.
    pub(super) fn take_awake(&mut self) -> (Vec<QueueIndex>, Hopeful) {
        let resumed = self
            .put_off
            .drain(..self.put_off.len().min(RESUMED_PER_ROUND));
        resumed.for_each(|(queue, _)| self.awake.insert(queue));
        let mut hopeful = std::mem::take(&mut self.hopeful);
        for set in [&mut hopeful.of_room, &mut hopeful.of_earmark] {
            self.awake
                .blocks()
                .for_each(|(block, bits)| set.remove_block(block, bits));
        }
        for (block, bits) in hopeful.of_room.blocks().chain(hopeful.of_earmark.blocks()) {
            self.awake.insert_block(block, bits);
        }
        (
            self.awake
                .take_blocks()
                .into_iter()
                .flat_map(indices)
                .collect(),
            hopeful,
        )
    }

    /// Puts these before those that are put off already. If nobody more `can_save_up`, the queues that
    /// want to are left to wait for an earmark's end.
    pub(super) fn put_off(&mut self, queues: Vec<(QueueIndex, PutOff)>, can_save_up: bool) {
        queues
            .into_iter()
            .rev()
            .for_each(|queue| self.put_off.push_front(queue));
        if !can_save_up {
            self.put_off
                .retain(|(_, search)| *search != PutOff::SavingUp);
        }
        // A queue that changes keep waking is put off each time, and must not be listed for each.
        if self.put_off.len() > 2 * self.queues.len() {
            let mut listed = HashSet::default();
            self.put_off.retain(|&entry| listed.insert(entry));
        }
    }

    pub(super) fn shape_of(&self, queue: QueueIndex) -> ShapeIndex {
        self.queues[queue].likeness.shape
    }

    pub(super) fn stop_awaiting(&mut self, queue: QueueIndex, awaited: Awaited) {
        self.awaiting[awaited as usize].remove(queue);
    }

    /// Has a parked queue wake when an account uses less.
    pub(super) fn await_refund(&mut self, queue: QueueIndex, account: AccountIndex) {
        self.awaiting_refund
            .entry(account)
            .or_default()
            .insert(queue);
    }

    pub(super) fn awaits_refunds(&self) -> bool {
        !self.awaiting_refund.is_empty()
    }

    /// Wakes the queues that wait for a refund to one account, or with `None` to any.
    pub(super) fn wake_refunded(&mut self, account: Option<AccountIndex>) {
        let refunded: Vec<_> = match account {
            Some(account) => self.awaiting_refund.remove(&account).into_iter().collect(),
            None => self
                .awaiting_refund
                .drain()
                .map(|(_, queues)| queues)
                .collect(),
        };
        refunded
            .iter()
            .flat_map(BitSet::blocks)
            .for_each(|(block, bits)| self.awake.insert_block(block, bits));
    }

    pub(super) fn note_earmark_ended(&mut self) {
        self.awaiting[Awaited::Earmark as usize]
            .blocks()
            .for_each(|(block, bits)| self.hopeful.of_earmark.insert_block(block, bits));
    }

    pub(super) fn wake(&mut self, queue: QueueIndex) {
        self.awake.insert(queue);
    }

    /// For a queue that the round has in hand, and that therefore needs no waking.
    #[inline]
    pub(super) fn unwake(&mut self, queue: QueueIndex) {
        self.awake.remove(queue);
    }

    pub(super) fn wake_request(&mut self, id: RequestId) {
        if let Some(queue) = self.get(id).and_then(|entry| entry.queue) {
            self.awake.insert(queue);
        }
    }

    /// Parks a queue until some agent has room for its shape, or until a time.
    pub(super) fn park(&mut self, queue: QueueIndex, until: Option<Instant>) {
        let shape = self.queues[queue].likeness.shape;
        let new = || (Extent::of_shape(&self.shapes[shape]), HashSet::default());
        self.awaiting_room
            .entry(shape)
            .or_insert_with(new)
            .1
            .insert(queue);
        self.set_timer(queue, until);
    }

    /// Has a parked queue wake for something else too.
    pub(super) fn also_await(&mut self, queue: QueueIndex, awaited: Awaited) {
        self.awaiting[awaited as usize].insert(queue);
    }

    pub(super) fn wake_awaiting(&mut self, awaited: Awaited) {
        for (block, bits) in self.awaiting[awaited as usize].take_blocks() {
            self.awake.insert_block(block, bits);
        }
    }

    /// Gives a turn to the queues whose shape might fit in `room`.
    pub(super) fn note_room(&mut self, room: &Extent) {
        let fitting = self
            .awaiting_room
            .values()
            .filter(|(wanted, _)| room.covers(wanted));
        fitting
            .flat_map(|(_, queues)| queues)
            .for_each(|&queue| self.hopeful.of_room.insert(queue));
    }

    pub(super) fn wake_due(&mut self, now: Instant) {
        while let Some(&(_, queue)) = self.timers.first().filter(|(at, _)| *at <= now) {
            self.set_timer(queue, None);
            self.awake.insert(queue);
        }
    }

    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    fn set_timer(&mut self, queue: QueueIndex, at: Option<Instant>) {
        let before = std::mem::replace(&mut self.queues[queue].timer, at);
        if before != at {
            before.inspect(|&before| _ = self.timers.remove(&(before, queue)));
            self.timers.extend(at.map(|at| (at, queue)));
        }
    }
}
