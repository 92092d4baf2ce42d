//! The body of the answer to SUBSCRIBE: one record in each chunk, for as long as the client reads.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_core::Stream;
use tokio::runtime::Handle;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};
use uuid::Uuid;

use super::context::Context;
use super::framework::Framework;
use super::link::{Inbox, Outgoing};
use super::request::{JSON, shortened};
use super::{events, membership};

pub(super) const STREAM_ID: &str = "mesos-stream-id";

/// Dropping it, as the server does when the connection fails, disconnects the framework.
pub(super) struct Subscription {
    context: Arc<Context>,
    framework: Arc<Framework>,
    inbox: Inbox,
    /// Unset until the first record is out, so that nothing comes before SUBSCRIBED.
    heartbeats: Option<Interval>,
    /// Clients that read by lines see a record only once the next begins, so a heartbeat follows
    /// the last of each burst.
    owes_heartbeat: bool,
    runtime: Handle,
}

impl Subscription {
    pub(super) fn open(context: &Arc<Context>, framework: &Arc<Framework>) -> Self {
        let greeting = [
            events::subscribed(context, &framework.id),
            events::HEARTBEAT,
        ];
        Self {
            context: Arc::clone(context),
            framework: Arc::clone(framework),
            inbox: framework.link.open(greeting),
            heartbeats: None,
            owes_heartbeat: false,
            runtime: Handle::current(),
        }
    }

    fn is_heartbeat_due(&mut self, cx: &mut task::Context<'_>) -> bool {
        if let Some(heartbeats) = &mut self.heartbeats {
            return heartbeats.poll_tick(cx).is_ready();
        }
        let period = self.context.settings.heartbeat;
        let heartbeats = self
            .heartbeats
            .insert(interval_at(Instant::now() + period, period));
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        false
    }
}

impl Stream for Subscription {
    type Item = Result<Bytes, Infallible>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Self::Item>> {
        if self.inbox.has_overflowed() {
            tracing::warn!(framework = ?self.framework.id, "a subscriber fell too far behind");
            return Poll::Ready(None);
        }
        if self.is_heartbeat_due(cx) {
            self.owes_heartbeat = false;
            return Poll::Ready(Some(Ok(events::HEARTBEAT)));
        }
        let record = match self.inbox.records.poll_recv(cx) {
            Poll::Ready(Some(Outgoing::Record(record))) => record,
            Poll::Ready(Some(Outgoing::Offers(offers))) => events::offers(&self.framework, &offers),
            Poll::Ready(None) => return Poll::Ready(None),
            Poll::Pending if self.owes_heartbeat => events::HEARTBEAT,
            Poll::Pending => return Poll::Pending,
        };
        self.owes_heartbeat = record != events::HEARTBEAT;
        Poll::Ready(Some(Ok(record)))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let stream = self.inbox.stream;
        if self.framework.link.hang_up(stream) {
            let (context, framework) = (Arc::clone(&self.context), Arc::clone(&self.framework));
            let disconnect = membership::disconnect(context, framework, stream);
            self.runtime.spawn(disconnect);
        }
    }
}

impl IntoResponse for Subscription {
    fn into_response(self) -> Response {
        respond(self.inbox.stream, self)
    }
}

/// A subscription that is well formed but not acceptable gets a stream too, with one ERROR in it.
pub(super) fn refuse(cause: &str) -> Response {
    struct Only(Option<Bytes>);

    impl Stream for Only {
        type Item = Result<Bytes, Infallible>;

        fn poll_next(
            mut self: Pin<&mut Self>,
            _: &mut task::Context<'_>,
        ) -> Poll<Option<Self::Item>> {
            Poll::Ready(self.0.take().map(Ok))
        }
    }

    tracing::info!(cause = ?shortened(cause), "refused a subscription");
    respond(Uuid::new_v4(), Only(Some(events::error(cause))))
}

fn respond(
    id: Uuid,
    records: impl Stream<Item = Result<Bytes, Infallible>> + Send + 'static,
) -> Response {
    let (kind, id) = ([(CONTENT_TYPE, JSON)], [(STREAM_ID, id.to_string())]);
    (kind, id, Body::from_stream(records)).into_response()
}
