//! The queues in which events and replies wait until their client reads them.
//!
//! Sending never waits, so a slow client delays nobody. Instead all queues share one limit in
//! bytes. When they pass it, the queue whose first item has waited longest is cut off, and its
//! connection fails. That falls on the clients that have stopped reading, however many they are,
//! and spares one that keeps up.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;

use super::{operator, scheduler};
use apportion::Offer;

/// A long reply waits in pieces of this size, so that what has been sent is freed.
pub(crate) const PIECE_BYTES: usize = 64 << 10;

/// Something for a client. All but `Bytes` are encoded only when the client is ready for them.
pub(crate) enum Outgoing {
    Offers(Vec<Offer>),
    ForFramework(Arc<scheduler::Event>),
    ForOperator(Arc<operator::Event>),
    Bytes(Bytes),
}

impl Outgoing {
    /// An estimate of the memory that it takes.
    fn bytes(&self) -> usize {
        const STRUCTS_OF_AN_EVENT: usize = 512;
        match self {
            Self::Offers(offers) => offers.capacity() * size_of::<Offer>(),
            Self::ForFramework(event) => STRUCTS_OF_AN_EVENT + event.encoded_len(),
            Self::ForOperator(event) => STRUCTS_OF_AN_EVENT + event.encoded_len(),
            Self::Bytes(bytes) => bytes.len(),
        }
    }
}

impl From<scheduler::Event> for Outgoing {
    fn from(event: scheduler::Event) -> Self {
        Self::ForFramework(Arc::new(event))
    }
}

/// A connection is not closed to make room for others while a clone of its `KeepOpen` is held.
#[derive(Clone, Default)]
pub(crate) struct KeepOpen(Arc<()>);

impl KeepOpen {
    pub(crate) fn is_held_elsewhere(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// All the queues of a master.
pub(crate) struct Queues {
    max_bytes: usize,
    /// The sum over all queues. It guards no other data, so it is relaxed.
    bytes: AtomicUsize,
    all: Mutex<Vec<Weak<Queue>>>,
}

impl Queues {
    pub(crate) fn new(max_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            max_bytes,
            bytes: AtomicUsize::new(0),
            all: Mutex::default(),
        })
    }

    pub(crate) fn open(self: &Arc<Self>) -> (Outbox, Inbox) {
        let queue = Arc::new(Queue {
            queues: Arc::clone(self),
            state: Mutex::default(),
        });
        let mut all = self.all.lock();
        all.retain(|queue| queue.strong_count() > 0);
        all.push(Arc::downgrade(&queue));
        (Outbox(Arc::clone(&queue)), Inbox(queue))
    }

    /// A queue that holds `bytes` and then ends.
    pub(crate) fn with_bytes(self: &Arc<Self>, bytes: &[u8]) -> Inbox {
        let (outbox, inbox) = self.open();
        let pieces = bytes.chunks(PIECE_BYTES).map(Bytes::copy_from_slice);
        outbox.send_all(pieces.map(Outgoing::Bytes));
        inbox
    }

    fn make_room(&self) {
        let is_full = || self.bytes.load(Relaxed) > self.max_bytes;
        if !is_full() {
            return;
        }
        let all = self.all.lock();
        let queues = all.iter().filter_map(Weak::upgrade);
        let mut waiting: Vec<_> = queues
            .filter_map(|queue| Some((queue.waiting_since()?, queue)))
            .collect();
        waiting.sort_by_key(|(since, _)| *since);
        for (since, queue) in waiting.iter().take_while(|_| is_full()) {
            let bytes = queue.cut_off();
            tracing::warn!(bytes, behind = ?since.elapsed(), "cut off the slowest reader");
        }
    }
}

struct Queue {
    queues: Arc<Queues>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    items: VecDeque<Waiting>,
    reader: Option<Waker>,
    end: Option<End>,
}

struct Waiting {
    item: Outgoing,
    bytes: usize,
    since: Instant,
}

/// Why a queue gives nothing more.
#[derive(Clone, Copy)]
pub(crate) enum End {
    /// Its outbox was dropped, and everything has been read.
    Closed,
    /// Items were lost.
    CutOff,
}

impl State {
    fn wake_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}

impl Queue {
    fn waiting_since(&self) -> Option<Instant> {
        self.state.lock().items.front().map(|first| first.since)
    }

    /// Discards what waits and what is sent later. Returns the bytes that this frees.
    fn cut_off(&self) -> usize {
        let mut state = self.state.lock();
        let items = std::mem::take(&mut state.items);
        let bytes = items.iter().map(|waiting| waiting.bytes).sum();
        self.queues.bytes.fetch_sub(bytes, Relaxed);
        state.end = Some(End::CutOff);
        state.wake_reader();
        bytes
    }
}

/// The sending end of a queue. Dropping it ends the queue, after what has been sent.
pub(crate) struct Outbox(Arc<Queue>);

impl Outbox {
    /// Room is made first, so that a reply which is larger than the limit can be sent whole.
    pub(crate) fn send_all(&self, items: impl IntoIterator<Item = Outgoing>) {
        let Queue { queues, state } = &*self.0;
        queues.make_room();
        let (mut state, since) = (state.lock(), Instant::now());
        if state.end.is_some() {
            return;
        }
        for item in items {
            let bytes = item.bytes();
            queues.bytes.fetch_add(bytes, Relaxed);
            state.items.push_back(Waiting { item, bytes, since });
        }
        state.wake_reader();
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.state.lock().end.is_none()
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.end.get_or_insert(End::Closed);
        state.wake_reader();
    }
}

/// The reading end of a queue. Dropping it discards what waits.
pub(crate) struct Inbox(Arc<Queue>);

impl Inbox {
    pub(crate) fn poll_next(&self, context: &Context<'_>) -> Poll<Result<Outgoing, End>> {
        let mut state = self.0.state.lock();
        if let Some(Waiting { item, bytes, .. }) = state.items.pop_front() {
            self.0.queues.bytes.fetch_sub(bytes, Relaxed);
            return Poll::Ready(Ok(item));
        }
        // The room that a burst needed is not counted, so it is not kept.
        state.items.shrink_to(64);
        state.reader = Some(context.waker().clone());
        state.end.map_or(Poll::Pending, |end| Poll::Ready(Err(end)))
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.0.cut_off();
    }
}
