//! Demand: the requests that have not ended, in queues of those that are alike.
//!
//! If the first request of a queue cannot be served, neither can the rest. So a round gives turns to
//! queues. One that could not be served is **parked** under a reason, and costs nothing until
//! something happens that could remove that reason.

mod entries;
mod kind;
mod late;
mod layout;
mod line;
mod parked;
mod waiting;

use std::cmp::Reverse;
use std::collections::hash_map;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use self::entries::Entries;
pub(crate) use self::entries::Entry;
pub(super) use self::kind::Kind;
use self::late::LateOffers;
pub(crate) use self::layout::Layout;
use self::line::{Line, Place};
pub(crate) use self::parked::Blocked;
pub(super) use self::parked::{Awaited, Change, Listed, OfMember, Place as ParkedPlace};
use self::parked::{Parked, Record};
use self::waiting::Waiting;
use super::supply::names_in;
use crate::agent::{MemberIndex, RequestId};
use crate::framework::RequestState;
use crate::index::{Slab, SparseMap, table_index};
use crate::policy::interner::Interner;
use crate::policy::quota::Bound;

table_index! {
    /// Names a kind for as long as some queue has it.
    KindIndex
}

table_index! {
    /// Names a queue. It stays valid throughout a round.
    QueueIndex
}

/// What a request saves up: room, or quota under one bound. Each has its own line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Shortage {
    Room,
    Quota(Bound),
}

/// What the requests of one queue have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct QueueKey {
    member: MemberIndex,
    kind: KindIndex,
    is_new_work: bool,
    /// A request that has declined agents, or has an earmark, is like no other. This is its serial number.
    only: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Queue {
    key: QueueKey,
    pub(super) kind: Arc<Kind>,
    waiting: Waiting,
    /// How many requests belong to it, whether or not they wait.
    requests: u32,
    /// Whether its last search for victims found that no domain of `same` could hold it, whatever it took.
    pub(super) lacks_a_domain: bool,
    /// The wait before saving up begins anew at this time, since a queue that is served does not starve.
    pub(super) served_at: Option<Instant>,
    in_line: Option<Box<(Shortage, Place)>>,
    /// After a long search in vain, the next of its kind waits until then.
    pub(super) next_search_for_victims: Option<Instant>,
    pub(super) next_search_to_save_up: Option<Instant>,
}

impl Queue {
    pub(super) fn member(&self) -> MemberIndex {
        self.key.member
    }

    pub(super) fn first(&self) -> Option<RequestId> {
        self.waiting.first()
    }
}

#[derive(Debug, Default)]
pub(super) struct Demand {
    pub(super) entries: Entries,
    pub(super) queues: Slab<QueueIndex, Queue>,
    pub(super) parked: Parked,
    pub(super) late_offers: LateOffers,
    kinds: Interner<KindIndex, Kind>,
    by_key: HashMap<QueueKey, QueueIndex>,
    lines: HashMap<Shortage, Line>,
    /// How many requests have copies to deal.
    waiting: usize,
    /// The queues that have lost their last request since the last round began.
    unused: Vec<QueueIndex>,
    /// Whether the last round granted work that others keep apart from. It can be gone before a scan sees it.
    pub(super) has_unseen_peers: bool,
    /// The latest request so far.
    pub(super) newest: Option<RequestId>,
    /// How many of each member's evicted tasks it has not requested again.
    evicted: SparseMap<MemberIndex, u64>,
}

impl Demand {
    #[inline]
    pub(super) fn has_waiting(&self) -> bool {
        self.waiting > 0
    }

    #[inline]
    pub(super) fn kind_of(&self, id: RequestId) -> &Kind {
        &self.queues[self.entries[id].queue].kind
    }

    pub(super) fn note_evicted(&mut self, member: MemberIndex) {
        *self.evicted.get_or_insert_with(member, || 0) += 1;
    }

    /// Adds a request, which does not wait until [`Self::set_waiting`] says so.
    pub(super) fn insert(&mut self, state: RequestState, kind: &Kind) {
        let request = &state.terms.request;
        let member = state.terms.holder.member.index;
        // The first preemptible requests after an eviction are taken to be its victims, asking again.
        let mut is_new_work = true;
        if request.is_preemptible()
            && let Some(evicted) = self.evicted.get_mut(member)
        {
            is_new_work = *evicted == 0;
            *evicted = evicted.saturating_sub(request.all_copies().into());
        }
        let key = QueueKey {
            member,
            kind: self.kinds.acquire(kind),
            is_new_work,
            only: None,
        };
        let queue = self.join_queue(key);
        self.newest = self.newest.max(Some(state.id));
        self.entries.insert(Entry {
            since: state.terms.since,
            state,
            dealt: 0,
            queue,
            is_new_work,
        });
    }

    pub(super) fn remove(&mut self, id: RequestId) -> Option<Box<Entry>> {
        let entry = self.entries.remove(id)?;
        self.leave_queue(entry.queue, id);
        Some(entry)
    }

    /// Takes over one use of the key's kind.
    fn join_queue(&mut self, key: QueueKey) -> QueueIndex {
        let vacant = match self.by_key.entry(key) {
            hash_map::Entry::Vacant(vacant) => vacant,
            hash_map::Entry::Occupied(known) => {
                self.kinds.release(key.kind);
                self.queues[*known.get()].requests += 1;
                return *known.get();
            }
        };
        *vacant.insert(self.queues.insert(Queue {
            key,
            kind: Arc::clone(&self.kinds[key.kind]),
            waiting: Waiting::default(),
            requests: 1,
            lacks_a_domain: false,
            served_at: None,
            in_line: None,
            next_search_for_victims: None,
            next_search_to_save_up: None,
        }))
    }

    fn leave_queue(&mut self, queue: QueueIndex, id: RequestId) {
        self.stop_waiting(queue, id);
        self.queues[queue].requests -= 1;
        if self.queues[queue].requests == 0 {
            self.unused.push(queue);
        }
    }

    /// Moves a request to the queue for another kind. It then no longer waits.
    pub(super) fn change_kind(&mut self, id: RequestId, kind: &Kind) {
        let key = QueueKey {
            kind: self.kinds.acquire(kind),
            ..self.queues[self.entries[id].queue].key
        };
        self.move_to(id, key);
    }

    /// Moves a request to the queue of those like it, or with `is_alone` to one of its own. If that is a
    /// move, it no longer waits.
    pub(super) fn refile(&mut self, id: RequestId, is_alone: bool) {
        let Entry {
            queue, is_new_work, ..
        } = self.entries[id];
        let only = is_alone.then_some(id.serial);
        let old = self.queues[queue].key;
        if old.only == only && old.is_new_work == is_new_work {
            return;
        }
        let key = QueueKey {
            only,
            is_new_work,
            ..old
        };
        self.kinds.share(key.kind);
        self.move_to(id, key);
    }

    fn move_to(&mut self, id: RequestId, key: QueueKey) {
        let old = self.entries[id].queue;
        self.leave_queue(old, id);
        let new = self.join_queue(key);
        self.queues[new].served_at = self.queues[new].served_at.max(self.queues[old].served_at);
        self.entries[id].queue = new;
    }

    /// Says whether a request has copies to deal. A queue wakes when it gets a new first request.
    pub(super) fn set_waiting(&mut self, id: RequestId, is_waiting: bool) {
        let queue = self.entries[id].queue;
        if !is_waiting {
            return self.stop_waiting(queue, id);
        }
        if self.queues[queue].waiting.insert(id) {
            self.waiting += 1;
            if self.queues[queue].first() == Some(id) {
                self.note_new_first(queue);
            }
        }
    }

    fn stop_waiting(&mut self, queue: QueueIndex, id: RequestId) {
        let was_first = self.queues[queue].first() == Some(id);
        self.waiting -= usize::from(self.queues[queue].waiting.remove(id));
        if was_first {
            self.note_new_first(queue);
        }
    }

    fn note_new_first(&mut self, queue: QueueIndex) {
        self.parked.unpark(queue);
        if self.queues[queue].first().is_none() {
            return self.stand_in_line(queue, None);
        }
        // It keeps a place until its turn, so that a younger request cannot slip ahead meanwhile.
        let shortage = self.queues[queue].in_line.as_ref().map(|place| place.0);
        self.stand_in_line(queue, shortage);
        self.parked.wake(queue);
    }

    /// Records why a request's queue could not be served. It also wakes at `until`.
    pub(super) fn park(
        &mut self,
        id: RequestId,
        blocked: Blocked,
        awaited: Awaited,
        until: Option<Instant>,
    ) {
        let index = self.entries[id].queue;
        let queue = &self.queues[index];
        let record = Record {
            blocked,
            awaited,
            until,
            member: queue.member(),
            place: (Reverse(queue.kind.priority), queue.first().unwrap_or(id)),
        };
        self.parked
            .park(index, record, queue.kind.extent, !queue.kind.is_preemptible);
        if queue
            .kind
            .layout()
            .is_some_and(|layout| layout.ties.apart.is_some())
        {
            self.parked.also_wake_for(index, &[Change::Peers]);
        }
    }

    /// Wakes a request's queue, unless nothing waits there.
    #[inline]
    pub(super) fn wake_queue_of(&mut self, id: RequestId) {
        let queue = self.entries[id].queue;
        if self.queues[queue].first().is_some() {
            self.parked.wake(queue);
        }
    }

    /// The attributes that the queues name.
    pub(super) fn attributes(&self) -> impl Iterator<Item = &str> {
        self.kinds.values().flat_map(|kind| {
            let parts = kind.layout().into_iter().flat_map(|layout| &layout.parts);
            let shapes = parts.map(|(shape, _)| shape).chain([&kind.shape]);
            let tested = shapes.flat_map(|shape| names_in(shape.class.request_constraints()));
            let tied = kind
                .layout()
                .into_iter()
                .flat_map(|layout| layout.ties.attributes());
            tied.map(|name| &**name).chain(tested)
        })
    }

    /// Begins the wait anew for a request, and for those like it.
    #[inline]
    pub(super) fn note_served(&mut self, id: RequestId, now: Instant) {
        let queue = &mut self.queues[self.entries[id].queue];
        queue.served_at = Some(now);
        if queue.key.only.is_none() {
            return;
        }
        let like_it = QueueKey {
            only: None,
            ..queue.key
        };
        if let Some(&index) = self.by_key.get(&like_it) {
            self.queues[index].served_at = Some(now);
            if self.queues[index].in_line.is_some() {
                self.parked.wake(index);
            }
        }
    }

    /// Since when neither a request nor one like it has been served.
    pub(super) fn waiting_since(&self, id: RequestId) -> Instant {
        let entry = &self.entries[id];
        let made = entry.since;
        self.queues[entry.queue]
            .served_at
            .map_or(made, |served| served.max(made))
    }

    /// Puts a queue in the line for a shortage, or with `None` in no line. Whoever comes to be first wakes.
    pub(super) fn stand_in_line(&mut self, index: QueueIndex, shortage: Option<Shortage>) {
        let queue = &self.queues[index];
        let new = shortage.zip(queue.first()).map(|(shortage, request)| {
            let since = self.entries[request].since;
            (
                shortage,
                Place {
                    since,
                    request,
                    queue: index,
                },
            )
        });
        let old = queue.in_line.as_deref().copied();
        if old == new {
            return;
        }
        let (member, priority) = (queue.member(), queue.kind.priority);
        self.queues[index].in_line = new.map(Box::new);
        if let Some((shortage, place)) = old {
            self.edit_line(shortage, index, |line| line.leave(member, priority, place));
        }
        if let Some((shortage, place)) = new {
            self.edit_line(shortage, index, |line| line.join(member, priority, place));
        }
    }

    fn edit_line(&mut self, shortage: Shortage, editor: QueueIndex, edit: impl FnOnce(&mut Line)) {
        let member = self.queues[editor].member();
        let line = self.lines.entry(shortage).or_default();
        let before = [line.first(), line.first_of(member)];
        edit(line);
        for first in [line.first(), line.first_of(member)]
            .into_iter()
            .zip(before)
        {
            if let (Some(first), before) = first
                && Some(first) != before
                && first != editor
            {
                self.parked.wake(first);
            }
        }
        if line.first().is_none() {
            self.lines.remove(&shortage);
        }
    }

    /// The first of a member's queues in the line for room.
    pub(super) fn first_in_line_of(&self, member: MemberIndex) -> Option<QueueIndex> {
        self.lines.get(&Shortage::Room)?.first_of(member)
    }

    pub(super) fn wake_first_in_line_of(&mut self, member: MemberIndex) {
        if let Some(first) = self.first_in_line_of(member) {
            self.parked.wake(first);
        }
    }

    pub(super) fn first_in_line(&self, shortage: Shortage) -> Option<QueueIndex> {
        self.lines.get(&shortage)?.first()
    }

    /// Drops the queues without requests, and with the last one all tables. Call it only between rounds.
    pub(super) fn drop_unused_queues(&mut self) {
        while let Some(index) = self.unused.pop() {
            if self
                .queues
                .get(index)
                .is_some_and(|queue| queue.requests == 0)
            {
                let key = self.queues.remove(index).key;
                self.by_key.remove(&key);
                self.kinds.release(key.kind);
            }
        }
        if self.queues.len() == 0 && self.entries.has_grown_large() {
            *self = Self {
                newest: self.newest,
                evicted: std::mem::take(&mut self.evicted),
                ..Self::default()
            };
        }
    }

    /// Returns the first count or place that is wrong.
    pub(super) fn check(&self) -> Result<(), String> {
        let mut requests = HashMap::<QueueIndex, u32>::default();
        for entry in self.entries.iter() {
            *requests.entry(entry.queue).or_default() += 1;
        }
        let mut waiting = 0;
        for (index, queue) in self.queues.iter() {
            let is_miscounted = queue.requests != requests.get(&index).copied().unwrap_or(0);
            let has_stray = queue
                .waiting
                .iter()
                .any(|id| self.entries[id].queue != index);
            let is_left_over = queue.in_line.is_some() || self.parked.reason(index).is_some();
            if is_miscounted || has_stray || queue.first().is_none() && is_left_over {
                return Err(format!("a queue is wrongly kept: {queue:?}"));
            }
            waiting += queue.waiting.iter().count();
        }
        if waiting != self.waiting {
            return Err(format!(
                "{waiting} requests wait, and the count is {}",
                self.waiting
            ));
        }
        Ok(())
    }
}
