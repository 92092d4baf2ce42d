//! The one stream of events, and its receiver.
//!
//! A round pushes its offers only after it has committed them, so a rescind can get into the queue
//! before its offer. The receiver sorts that out: each rescind names the round of its offer, and
//! if that round has not been handed over yet, the offer and the rescind cancel.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::{Batch, Event};
use crate::OfferId;
use crate::agent::Notice;
use crate::policy::Halt;
use crate::sync::atomic::Ordering::{AcqRel, Acquire};
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::{Queue, Signal, block_on};

/// Why the stream of events has ended.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Closed {
    /// The allocator was shut down, or its last handle was dropped.
    #[error("the allocator was shut down")]
    Shutdown,
    /// The driver thread panicked, with this message.
    #[error("the allocator's driver panicked: {0}")]
    DriverPanicked(String),
}

enum Message {
    Round {
        number: u64,
        chunks: Vec<Vec<Event>>,
    },
    Notices(Vec<Notice>),
    Closed(Closed),
}

pub(super) struct Stream {
    queue: Queue<Message>,
    pub(super) receiver: Signal,
    pub(super) driver: Signal,
    /// Says that the driver has work although no snapshot is dirty.
    poked: AtomicBool,
    closed: AtomicBool,
    abandoned: AtomicBool,
    /// Events in the queue.
    backlog: AtomicUsize,
    max_backlog: usize,
    /// Dropped operations in the queue. Halting rounds does not bound these.
    unread_drops: std::sync::atomic::AtomicUsize,
}

fn count_drops(notices: &[Notice]) -> usize {
    notices
        .iter()
        .filter(|notice| matches!(notice, Notice::Dropped(_)))
        .count()
}

impl Stream {
    pub(super) fn new(max_backlog: usize) -> (Arc<Self>, Events) {
        let stream = Arc::new(Self {
            queue: Queue::new(),
            receiver: Signal::default(),
            driver: Signal::default(),
            poked: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            abandoned: AtomicBool::new(false),
            backlog: AtomicUsize::new(0),
            max_backlog,
            unread_drops: 0.into(),
        });
        let inbox = Inbox {
            last_round: 0,
            never_shown: HashSet::new(),
            closed: None,
        };
        (Arc::clone(&stream), Events { stream, inbox })
    }

    /// Rounds push in the order of their numbers, since each holds the ledger.
    pub(super) fn push_round(&self, number: u64, chunks: Vec<Vec<Event>>) {
        self.backlog
            .fetch_add(chunks.iter().map(Vec::len).sum(), AcqRel);
        self.queue.push(Message::Round { number, chunks });
    }

    pub(super) fn push_notices(&self, notices: Vec<Notice>) {
        if !self.abandoned.load(Acquire) {
            self.unread_drops.fetch_add(count_drops(&notices), AcqRel);
            self.backlog.fetch_add(notices.len(), AcqRel);
            self.queue.push(Message::Notices(notices));
        }
    }

    pub(super) fn close(&self, cause: Closed) {
        if !self.closed.swap(true, AcqRel) {
            self.queue.push(Message::Closed(cause));
            self.poke();
            self.receiver.notify();
        }
    }

    pub(super) fn halt(&self) -> Option<Halt> {
        if self.closed.load(Acquire) {
            return Some(Halt::Shutdown);
        }
        let behind = self.backlog.load(Acquire) > self.max_backlog;
        (behind || self.abandoned.load(Acquire)).then_some(Halt::Backlog)
    }

    pub(super) fn backlog(&self) -> usize {
        self.backlog.load(Acquire)
    }

    /// For a caller that may have pushed events. Waking the receiver for none costs a system call.
    pub(super) fn announce_events(&self) {
        if self.backlog() > 0 {
            self.receiver.notify();
        }
    }

    pub(super) fn has_too_many_unread_drops(&self) -> bool {
        self.unread_drops.load(Acquire) > self.max_backlog
    }

    pub(super) fn poke(&self) {
        // Pairs with `take_poke`: the driver then sees whatever was written before this.
        self.poked.swap(true, AcqRel);
        self.driver.notify();
    }

    pub(super) fn take_poke(&self) -> bool {
        self.poked.swap(false, AcqRel)
    }
}

/// The receiver's own state.
struct Inbox {
    /// Every offer of a round up to this one has been handed over, or cancelled.
    last_round: u64,
    /// Rescinded offers that have yet to come out of the queue.
    never_shown: HashSet<OfferId>,
    closed: Option<Closed>,
}

impl Inbox {
    /// `None` if there is nothing to hand over yet.
    fn take(&mut self, stream: &Stream) -> Option<Result<Batch, Closed>> {
        let (shown_through, mut batch, mut taken) = (self.last_round, Batch::default(), 0);
        while self.closed.is_none()
            && let Some(message) = stream.queue.pop()
        {
            match message {
                Message::Round { number, chunks } => {
                    self.last_round = number;
                    taken += chunks.iter().map(Vec::len).sum::<usize>();
                    batch.chunks.extend(chunks);
                }
                Message::Notices(notices) => {
                    taken += notices.len();
                    stream.unread_drops.fetch_sub(count_drops(&notices), AcqRel);
                    let shown = notices
                        .into_iter()
                        .filter_map(|each| self.admit(each, shown_through));
                    batch.chunks.push(shown.collect());
                }
                Message::Closed(cause) => self.closed = Some(cause),
            }
        }
        if taken > 0 && stream.backlog.fetch_sub(taken, AcqRel) > stream.max_backlog {
            stream.poke();
        }
        self.cancel_rescinded(&mut batch);
        batch.chunks.retain(|chunk| !chunk.is_empty());
        if batch.is_empty() {
            self.closed.clone().map(Err)
        } else {
            Some(Ok(batch))
        }
    }

    fn admit(&mut self, notice: Notice, shown_through: u64) -> Option<Event> {
        let (round, offer, event) = match notice {
            Notice::Dropped(dropped) => return Some(Event::OperationDropped(*dropped)),
            Notice::Rescind { round, rescind } => (round, rescind.offer, Event::Rescind(rescind)),
            Notice::InverseRescind { round, rescind } => {
                (round, rescind.offer.0, Event::InverseRescind(rescind))
            }
        };
        if round > shown_through {
            self.never_shown.insert(offer);
            return None;
        }
        Some(event)
    }

    fn cancel_rescinded(&mut self, batch: &mut Batch) {
        for chunk in &mut batch.chunks {
            if self.never_shown.is_empty() {
                return;
            }
            chunk.retain(|event| match event {
                Event::Offer(offer) => !self.never_shown.remove(&offer.id()),
                Event::InverseOffer(offer) => !self.never_shown.remove(&offer.id.0),
                _ => true,
            });
        }
    }
}

/// The receiver of an allocator's events. There is only one, so that they have one order.
///
/// Each call returns everything that is waiting. An offer that is rescinded while it waits is
/// left out, and so is its rescind. While the receiver is [too far behind](crate::Config::max_backlog),
/// or once it is dropped, rounds make no offers.
pub struct Events {
    stream: Arc<Stream>,
    inbox: Inbox,
}

impl Events {
    /// Returns at once, with an empty batch if nothing is waiting.
    ///
    /// # Errors
    /// Once the stream has ended and every event has been returned.
    pub fn try_recv(&mut self) -> Result<Batch, Closed> {
        self.inbox
            .take(&self.stream)
            .unwrap_or_else(|| Ok(Batch::default()))
    }

    /// Blocks until there is at least one event.
    ///
    /// # Errors
    /// As [`Self::try_recv`].
    pub fn recv(&mut self) -> Result<Batch, Closed> {
        self.recv_until(None)
    }

    /// Blocks until there is at least one event, or returns an empty batch after `timeout`.
    ///
    /// # Errors
    /// As [`Self::try_recv`].
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Batch, Closed> {
        self.recv_until(Instant::now().checked_add(timeout))
    }

    /// Waits on any executor until there is at least one event. Cancelling it loses nothing.
    ///
    /// # Errors
    /// As [`Self::try_recv`].
    pub async fn recv_async(&mut self) -> Result<Batch, Closed> {
        std::future::poll_fn(|context| self.poll_recv(context)).await
    }

    /// For writing a future or a stream by hand. Only the waker of the last call is woken.
    pub fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<Result<Batch, Closed>> {
        self.poll(context.waker())
    }

    fn poll(&mut self, waker: &Waker) -> Poll<Result<Batch, Closed>> {
        self.stream
            .receiver
            .poll(waker, || self.inbox.take(&self.stream))
    }

    fn recv_until(&mut self, deadline: Option<Instant>) -> Result<Batch, Closed> {
        block_on(deadline, |waker| self.poll(waker)).unwrap_or_else(|| Ok(Batch::default()))
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.stream.abandoned.swap(true, AcqRel);
        // What is left in the queue would count against the limits for ever.
        self.inbox.take(&self.stream);
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events")
            .field("closed", &self.inbox.closed)
            .finish_non_exhaustive()
    }
}
