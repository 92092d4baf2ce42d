//! A framework's current stream, if it has one, through which the agents send it events.
//!
//! Sending never waits, and what is sent while there is no stream is dropped. Only an agent's
//! updates are kept, as [`Unacknowledged`], and sent again.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use uuid::Uuid;

use crate::master::timer::Timer;
use crate::master::wire::outbox::{KeepOpen, Outbox, Outgoing};
use crate::master::wire::scheduler::Event;

const FIRST_RESEND: Duration = Duration::from_secs(10);
const LONGEST_RESEND: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Link(Mutex<Latest>);

/// The latest stream. Its id is remembered after its client has hung up.
#[derive(Default)]
struct Latest {
    stream: Uuid,
    connected: Option<Connected>,
}

struct Connected {
    outbox: Outbox,
    _stream: KeepOpen,
    /// The connection of the framework's last call, which it is likely to use again.
    last_call: Option<KeepOpen>,
}

impl Link {
    /// Begins a stream, and returns its id. An older one is told that it was replaced, and ends.
    pub(crate) fn open(&self, outbox: Outbox, connection: KeepOpen) -> Uuid {
        let connected = Connected {
            outbox,
            _stream: connection,
            last_call: None,
        };
        let mut latest = self.0.lock();
        latest.stream = Uuid::new_v4();
        if let Some(older) = latest.connected.replace(connected) {
            let replaced = Event::error("Framework failed over");
            older.outbox.send_all([replaced.into()]);
        }
        latest.stream
    }

    /// Ends the stream after what it has been sent, and forgets its id.
    pub(crate) fn close(&self) {
        *self.0.lock() = Latest::default();
    }

    /// Notes that the client of `stream` has gone, and says whether that disconnects the framework.
    pub(crate) fn hang_up(&self, stream: Uuid) -> bool {
        let mut latest = self.0.lock();
        latest.stream == stream && latest.connected.take().is_some()
    }

    /// Whether the framework has neither subscribed again nor been removed since `stream` began.
    pub(crate) fn is_latest(&self, stream: Uuid) -> bool {
        self.0.lock().stream == stream
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.0.lock().connected.is_some()
    }

    /// Whether a call that names `stream` is the subscriber's. The id is its secret.
    pub(crate) fn admits(&self, stream: Uuid, connection: &KeepOpen) -> bool {
        let mut latest = self.0.lock();
        let is_current = bool::from(stream.as_bytes().ct_eq(latest.stream.as_bytes()));
        let connected = latest.connected.as_mut().filter(|_| is_current);
        connected
            .map(|connected| connected.last_call = Some(connection.clone()))
            .is_some()
    }

    pub(crate) fn send(&self, event: impl Into<Event>) {
        self.send_all([event.into().into()]);
    }

    pub(crate) fn send_all(&self, items: impl IntoIterator<Item = Outgoing>) {
        if let Some(connected) = &self.0.lock().connected {
            connected.outbox.send_all(items);
        }
    }
}

/// An agent's update. Once it is sent, it is sent again and again until this is dropped.
pub(super) struct Unacknowledged {
    pub(super) uuid: Uuid,
    pub(super) event: Arc<Event>,
    resender: Option<Timer>,
}

impl Unacknowledged {
    pub(super) fn new(uuid: Uuid, event: impl Into<Event>) -> Self {
        Self {
            uuid,
            event: Arc::new(event.into()),
            resender: None,
        }
    }

    pub(super) fn send(&mut self, link: &Arc<Link>) {
        let (link, event) = (Arc::clone(link), Arc::clone(&self.event));
        let send = move || link.send_all([Outgoing::ForFramework(Arc::clone(&event))]);
        send();
        self.resender = Some(Timer::spawn(async move {
            let mut delay = FIRST_RESEND;
            loop {
                tokio::time::sleep(delay).await;
                send();
                delay = (delay * 2).min(LONGEST_RESEND);
            }
        }));
    }
}
