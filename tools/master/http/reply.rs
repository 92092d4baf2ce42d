//! Replies: refusals, whole bodies, and streams of records.
//!
//! Whatever is not small waits in one of the master's [`Queues`], which bound the bytes that slow
//! readers can hold.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Response, StatusCode};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::master::frameworks::membership::Subscription;
use crate::master::limits::shortened;
use crate::master::wire::encoding::Encoding;
use crate::master::wire::outbox::{End, Inbox, Outgoing, PIECE_BYTES, Queues};

pub(crate) type Reply = Response<Body>;

/// A refused request: its status, and the cause as plain text.
pub(crate) struct Rejection {
    pub(super) status: StatusCode,
    pub(super) cause: String,
    header: Option<(HeaderName, &'static str)>,
}

impl Rejection {
    pub(super) fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self {
            status,
            cause: shortened(&cause.to_string()).into(),
            header: None,
        }
    }

    pub(super) fn bad(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub(super) fn unavailable(cause: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }

    pub(super) fn not_served(call: impl std::fmt::Display) -> Self {
        let cause = format!("this master does not serve the call {call}");
        Self::new(StatusCode::NOT_IMPLEMENTED, cause)
    }

    pub(super) fn with_header(self, name: HeaderName, value: &'static str) -> Self {
        let header = Some((name, value));
        Self { header, ..self }
    }

    pub(super) fn into_reply(self) -> Reply {
        let body = Body::Small(Some((self.cause + "\n").into()));
        let mut reply = with_body("text/plain; charset=utf-8", body);
        *reply.status_mut() = self.status;
        let no_sniffing = (X_CONTENT_TYPE_OPTIONS, "nosniff");
        for (name, value) in self.header.into_iter().chain([no_sniffing]) {
            (reply.headers_mut()).insert(name, HeaderValue::from_static(value));
        }
        reply
    }
}

impl From<String> for Rejection {
    fn from(cause: String) -> Self {
        Self::bad(cause)
    }
}

pub(super) fn empty(status: StatusCode) -> Reply {
    let mut reply = Response::new(Body::Small(None));
    *reply.status_mut() = status;
    reply
}

fn with_body(media_type: &'static str, body: Body) -> Reply {
    let mut reply = Response::new(body);
    (reply.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    reply
}

/// A reply with a known length.
pub(super) fn whole(queues: &Arc<Queues>, media_type: &'static str, bytes: Vec<u8>) -> Reply {
    let body = if bytes.len() <= PIECE_BYTES {
        Body::Small(Some(bytes.into()))
    } else {
        Body::Large(queues.with_bytes(&bytes), bytes.len() as u64)
    };
    with_body(media_type, body)
}

/// A stream of records, for as long as its inbox is open and the client reads.
pub(crate) struct Records {
    pub(super) encoding: Encoding,
    /// The pieces of a first record, which nothing may interrupt.
    pub(super) opening: Option<Inbox>,
    pub(super) inbox: Inbox,
    pub(super) heartbeats: Heartbeats,
    /// Unset for an operator's stream.
    pub(super) subscription: Option<Subscription>,
}

/// Decides when a stream's next record is a heartbeat.
pub(super) struct Heartbeats {
    record: Bytes,
    period: Duration,
    /// Unset until the first record is out, so that nothing comes before SUBSCRIBED.
    timer: Option<Interval>,
    /// Clients that read JSON by lines see a record only once the next begins. So a heartbeat
    /// follows the last record of each burst.
    is_owed: bool,
}

impl Heartbeats {
    pub(super) fn new(record: Bytes, period: Duration) -> Self {
        Self {
            record,
            period,
            timer: None,
            is_owed: false,
        }
    }

    fn is_due(&mut self, context: &mut task::Context<'_>) -> bool {
        if let Some(timer) = &mut self.timer {
            return timer.poll_tick(context).is_ready();
        }
        let timer = interval_at(Instant::now() + self.period, self.period);
        (self.timer.insert(timer)).set_missed_tick_behavior(MissedTickBehavior::Delay);
        false
    }
}

impl Records {
    pub(super) fn into_reply(self) -> Reply {
        with_body(self.encoding.media_type(), Body::Records(Box::new(self)))
    }

    fn poll_record(&mut self, context: &mut task::Context<'_>) -> Poll<Result<Bytes, End>> {
        if let Some(opening) = &self.opening {
            match ready!(poll_bytes(opening, context)) {
                Err(End::Closed) => {
                    self.opening = None;
                    return Poll::Ready(Ok(self.heartbeats.record.clone()));
                }
                piece => return Poll::Ready(piece),
            }
        }
        let record = if self.heartbeats.is_due(context) {
            self.heartbeats.record.clone()
        } else {
            match self.inbox.poll_next(context) {
                Poll::Ready(item) => self.encode(item?),
                Poll::Pending if self.heartbeats.is_owed => self.heartbeats.record.clone(),
                Poll::Pending => return Poll::Pending,
            }
        };
        self.heartbeats.is_owed =
            self.encoding == Encoding::Json && record != self.heartbeats.record;
        Poll::Ready(Ok(record))
    }

    fn encode(&self, item: Outgoing) -> Bytes {
        match item {
            Outgoing::ForFramework(event) => self.encoding.record(&*event),
            Outgoing::ForOperator(event) => self.encoding.record(&*event),
            Outgoing::Bytes(bytes) => bytes,
            Outgoing::Offers(offers) => {
                let framework = self
                    .subscription
                    .as_ref()
                    .and_then(|it| it.framework.upgrade());
                let record = framework.map(|it| self.encoding.record(&it.offers_event(&offers)));
                // The offers of a framework that is gone are void, and hyper skips an empty chunk.
                record.unwrap_or_default()
            }
        }
    }
}

fn poll_bytes(inbox: &Inbox, context: &task::Context<'_>) -> Poll<Result<Bytes, End>> {
    inbox.poll_next(context).map_ok(|item| match item {
        Outgoing::Bytes(bytes) => bytes,
        _ => unreachable!("`Queues::with_bytes` made this inbox"),
    })
}

/// The body of any reply.
pub(crate) enum Body {
    Small(Option<Bytes>),
    /// In pieces, with the length of all.
    Large(Inbox, u64),
    /// Each record becomes one chunk, which some clients rely on.
    Records(Box<Records>),
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = &'static str;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut task::Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let next = match self.get_mut() {
            Self::Small(bytes) => bytes.take().ok_or(End::Closed),
            Self::Large(pieces, _) => ready!(poll_bytes(pieces, context)),
            Self::Records(records) => ready!(records.poll_record(context)),
        };
        Poll::Ready(match next {
            Ok(bytes) => Some(Ok(Frame::data(bytes))),
            Err(End::Closed) => None,
            Err(End::CutOff) => Some(Err("the client fell too far behind")),
        })
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Small(None))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Small(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64),
            Self::Large(_, length) => SizeHint::with_exact(*length),
            Self::Records(_) => SizeHint::default(),
        }
    }
}
