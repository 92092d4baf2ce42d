//! The way to a framework: its current stream, if it has one. Sending never waits.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::body::Bytes;
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, error::TrySendError};
use uuid::Uuid;

use super::events;
use super::limits::MAX_UNSENT_RECORDS;
use super::timer::Timer;
use crate::Offer;

const FIRST_RESEND: Duration = Duration::from_secs(10);
const LONGEST_RESEND: Duration = Duration::from_secs(600);

/// One record of a stream.
pub(super) enum Outgoing {
    Record(Bytes),
    /// Written out only when the client is ready for them.
    Offers(Vec<Offer>),
}

/// The reading end of one stream.
pub(super) struct Inbox {
    pub(super) stream: Uuid,
    pub(super) records: mpsc::Receiver<Outgoing>,
    overflowed: Arc<AtomicBool>,
}

impl Inbox {
    /// Whether a record was lost, after which the stream must end.
    pub(super) fn has_overflowed(&self) -> bool {
        // The flag guards no other data.
        self.overflowed.load(Relaxed)
    }
}

struct Outbox {
    records: mpsc::Sender<Outgoing>,
    overflowed: Arc<AtomicBool>,
}

impl Outbox {
    fn push(&self, record: Outgoing) {
        if let Err(TrySendError::Full(_)) = self.records.try_send(record) {
            self.overflowed.store(true, Relaxed);
        }
    }
}

#[derive(Default)]
struct Latest {
    stream: Uuid,
    outbox: Option<Outbox>,
}

#[derive(Default)]
pub(super) struct Link(Mutex<Latest>);

impl Link {
    /// Begins a stream with `greeting`. An older one is told that it has been replaced, and ends.
    pub(super) fn open(&self, greeting: [Bytes; 2]) -> Inbox {
        let (sender, records) = mpsc::channel(MAX_UNSENT_RECORDS);
        let inbox = Inbox {
            stream: Uuid::new_v4(),
            records,
            overflowed: Arc::default(),
        };
        let outbox = Outbox {
            records: sender,
            overflowed: Arc::clone(&inbox.overflowed),
        };
        for record in greeting {
            outbox.push(Outgoing::Record(record));
        }
        let mut latest = self.0.lock();
        latest.stream = inbox.stream;
        if let Some(older) = latest.outbox.replace(outbox) {
            older.push(Outgoing::Record(events::error("Framework failed over")));
        }
        inbox
    }

    /// Ends the stream after what it has been sent, and forgets its id.
    pub(super) fn close(&self) {
        *self.0.lock() = Latest::default();
    }

    /// Notes that the client of `stream` has gone, and says whether that disconnects the framework.
    pub(super) fn hang_up(&self, stream: Uuid) -> bool {
        let mut latest = self.0.lock();
        latest.stream == stream && latest.outbox.take().is_some()
    }

    /// Whether the framework has neither subscribed again nor been removed since `stream` began.
    pub(super) fn is_latest(&self, stream: Uuid) -> bool {
        self.0.lock().stream == stream
    }

    /// The id of the stream, while it is connected.
    pub(super) fn stream(&self) -> Option<Uuid> {
        let latest = self.0.lock();
        latest.outbox.as_ref().map(|_| latest.stream)
    }

    pub(super) fn send(&self, record: Bytes) {
        self.send_all([Outgoing::Record(record)]);
    }

    pub(super) fn send_all(&self, records: impl IntoIterator<Item = Outgoing>) {
        if let Some(outbox) = &self.0.lock().outbox {
            records.into_iter().for_each(|record| outbox.push(record));
        }
    }
}

/// An agent's update. Once it is sent, it is sent again and again until this is dropped.
pub(super) struct Unacknowledged {
    pub(super) uuid: Uuid,
    record: Bytes,
    resender: Option<Timer>,
}

impl Unacknowledged {
    pub(super) fn new(write: impl FnOnce(Uuid) -> Bytes) -> Self {
        let uuid = Uuid::new_v4();
        Self {
            uuid,
            record: write(uuid),
            resender: None,
        }
    }

    pub(super) fn send(&mut self, link: &Arc<Link>) {
        let (link, record) = (Arc::clone(link), self.record.clone());
        link.send(record.clone());
        self.resender = Some(Timer::spawn(async move {
            let mut delay = FIRST_RESEND;
            loop {
                tokio::time::sleep(delay).await;
                link.send(record.clone());
                delay = (delay * 2).min(LONGEST_RESEND);
            }
        }));
    }
}
