//! The queue of events, and the wake-ups of its receiver and of the driver.

use super::Event;
use crate::agent::Notice;
use crate::policy::Halt;
use crate::sync::atomic::Ordering::{AcqRel, Acquire};
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::{Queue, Signal};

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

pub(super) enum Message {
    Round {
        number: u64,
        chunks: Vec<Vec<Event>>,
        has_gangs: bool,
    },
    Notices(Vec<Notice>),
    Closed(Closed),
}

pub(crate) struct Stream {
    pub(super) queue: Queue<Message>,
    pub(crate) receiver: Signal,
    pub(crate) driver: Signal,
    /// Says that the driver has work although no snapshot is dirty.
    poked: AtomicBool,
    closed: AtomicBool,
    pub(super) abandoned: AtomicBool,
    /// Events in the queue.
    pub(super) backlog: AtomicUsize,
    pub(super) max_backlog: usize,
    /// Dropped operations in the queue. Halting rounds does not bound these.
    pub(super) unread_drops: std::sync::atomic::AtomicUsize,
}

pub(super) fn count_drops(notices: &[Notice]) -> usize {
    notices
        .iter()
        .filter(|notice| matches!(notice, Notice::Dropped(_)))
        .count()
}

impl Stream {
    pub(super) fn new(max_backlog: usize) -> Self {
        Self {
            queue: Queue::new(),
            receiver: Signal::default(),
            driver: Signal::default(),
            poked: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            abandoned: AtomicBool::new(false),
            backlog: AtomicUsize::new(0),
            max_backlog,
            unread_drops: 0.into(),
        }
    }

    /// Rounds push in the order of their numbers, since each holds the ledger.
    pub(crate) fn push_round(&self, number: u64, chunks: Vec<Vec<Event>>, has_gangs: bool) {
        self.backlog
            .fetch_add(chunks.iter().map(Vec::len).sum(), AcqRel);
        self.queue.push(Message::Round {
            number,
            chunks,
            has_gangs,
        });
    }

    pub(crate) fn push_notices(&self, notices: Vec<Notice>) {
        // Nobody will ever read what comes after the end.
        if !self.abandoned.load(Acquire) && !self.closed.load(Acquire) {
            self.unread_drops.fetch_add(count_drops(&notices), AcqRel);
            self.backlog.fetch_add(notices.len(), AcqRel);
            self.queue.push(Message::Notices(notices));
        }
    }

    pub(crate) fn close(&self, cause: Closed) {
        if !self.closed.swap(true, AcqRel) {
            self.queue.push(Message::Closed(cause));
            self.poke();
            self.receiver.notify();
        }
    }

    pub(crate) fn halt(&self) -> Option<Halt> {
        if self.closed.load(Acquire) {
            return Some(Halt::Shutdown);
        }
        let behind = self.backlog.load(Acquire) > self.max_backlog;
        (behind || self.abandoned.load(Acquire)).then_some(Halt::Backlog)
    }

    pub(crate) fn backlog(&self) -> usize {
        self.backlog.load(Acquire)
    }

    /// For a caller that may have pushed events. Waking the receiver for none costs a system call.
    pub(crate) fn announce_events(&self) {
        if self.backlog() > 0 {
            self.receiver.notify();
        }
    }

    pub(crate) fn has_too_many_unread_drops(&self) -> bool {
        self.unread_drops.load(Acquire) > self.max_backlog
    }

    pub(crate) fn poke(&self) {
        // Pairs with `take_poke`: the driver then sees whatever was written before this.
        self.poked.swap(true, AcqRel);
        self.driver.notify();
    }

    pub(crate) fn take_poke(&self) -> bool {
        self.poked.swap(false, AcqRel)
    }
}
