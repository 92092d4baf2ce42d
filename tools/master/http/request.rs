//! The checks that a call passes before anything acts on it: its body, its encoding, and the
//! encoding of its reply.
//!
//! A small body is decoded where it was read. A large one needs room among the bytes of all large
//! bodies, and then a turn on a blocking thread, so that floods of them delay no small call.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{ACCEPT, CONTENT_TYPE};
use hyper::{HeaderMap, StatusCode};
use tokio::sync::OwnedSemaphorePermit;

use super::reply::Rejection;
use crate::master::frameworks::context::{Context, run_blocking};
use crate::master::limits::{
    MAX_BODY_BYTES, MAX_BODY_WAIT, MAX_LARGE_BODIES_BYTES, SMALL_BODY_BYTES,
};
use crate::master::wire::encoding::Encoding;
use crate::master::wire::outbox::KeepOpen;

/// What a request says beside its body, and where it came from.
pub(super) struct Caller<'a> {
    pub(super) headers: &'a HeaderMap,
    /// Who its credentials prove it to be, if the master asks for any.
    pub(super) principal: Option<Arc<str>>,
    pub(super) connection: &'a KeepOpen,
}

/// Where the work of one call runs. A call has a turn once it is found to be large or slow.
#[derive(Default)]
pub(super) struct Turn(Option<Arc<OwnedSemaphorePermit>>);

impl Turn {
    pub(super) async fn take(&mut self, context: &Context) {
        if self.0.is_none() {
            let permit = Arc::clone(&context.large_calls).acquire_owned().await;
            self.0 = permit.ok().map(Arc::new);
        }
    }

    pub(super) async fn run<Out: Send + 'static>(
        &self,
        work: impl FnOnce() -> Out + Send + 'static,
    ) -> Out {
        let Some(permit) = self.0.clone() else {
            return work();
        };
        // The work keeps the turn even if the client hangs up.
        run_blocking(move || (work(), permit).0).await
    }
}

/// Reads a call's body, and gives it to `decode`.
pub(super) async fn read_call<Call: Send + 'static>(
    context: &Context,
    headers: &HeaderMap,
    body: Incoming,
    decode: fn(Encoding, &[u8]) -> Result<Call, String>,
) -> Result<(Call, Turn), Rejection> {
    // Read first: a reply over an unread body costs the client its connection.
    let read = tokio::time::timeout(MAX_BODY_WAIT, read_body(context, body)).await;
    let encoding = encoding_of_body(headers)?;
    let (bytes, room) = read.map_err(|_| {
        let cause = format!("the body did not arrive within {MAX_BODY_WAIT:?}");
        Rejection::new(StatusCode::REQUEST_TIMEOUT, cause)
    })??;
    let mut turn = Turn::default();
    if !room.is_empty() {
        turn.take(context).await;
    }
    let call = turn.run(move || (decode(encoding, &bytes), room).0).await?;
    Ok((call, turn))
}

/// The body, and the room that its bytes beyond a small body's take.
async fn read_body(
    context: &Context,
    mut body: Incoming,
) -> Result<(Vec<u8>, Vec<OwnedSemaphorePermit>), Rejection> {
    let (mut bytes, mut room) = (Vec::new(), Vec::new());
    let mut allowed = SMALL_BODY_BYTES;
    while let Some(frame) = body.frame().await {
        let data = frame
            .map_err(Rejection::bad)?
            .into_data()
            .unwrap_or_default();
        let length = bytes.len() + data.len();
        if length > MAX_BODY_BYTES {
            let cause = format!("a body may have at most {MAX_BODY_BYTES} bytes");
            return Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, cause));
        }
        // The room doubles, as the vector does.
        while length > allowed {
            let more = Arc::clone(&context.large_bodies).try_acquire_many_owned(allowed as u32);
            room.push(more.map_err(|_| {
                Rejection::unavailable(format_args!(
                    "large bodies may have at most {MAX_LARGE_BODIES_BYTES} bytes together: try again"
                ))
            })?);
            allowed *= 2;
        }
        bytes.extend_from_slice(&data);
    }
    Ok((bytes, room))
}

fn encoding_of_body(headers: &HeaderMap) -> Result<Encoding, Rejection> {
    let given = headers.get(CONTENT_TYPE);
    let given = given.ok_or_else(|| Rejection::bad("the header Content-Type is missing"))?;
    let known = (Encoding::ALL.into_iter()).find(|encoding| given == encoding.media_type());
    known.ok_or_else(|| {
        let cause = "Content-Type must be exactly application/json or application/x-protobuf";
        Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause)
    })
}

/// JSON whenever `Accept` allows it, as in Mesos, and otherwise protobuf.
pub(super) fn encoding_of_reply(headers: &HeaderMap) -> Result<Encoding, Rejection> {
    let allows = |wanted: &str| {
        let lines = headers.get_all(ACCEPT).iter();
        let mut ranges = lines.flat_map(|line| line.to_str().unwrap_or_default().split(','));
        ranges.find_map(|range| {
            let mut parts = range.split(';').map(str::trim);
            let is_zero = |part: &str| part.strip_prefix("q=").map(str::parse) == Some(Ok(0.0));
            let covers = parts.next()?.eq_ignore_ascii_case(wanted);
            covers.then(|| !parts.any(is_zero))
        })
    };
    // The most specific media range that covers an encoding decides, by its weight.
    let allowed = Encoding::ALL.into_iter().find(|encoding| {
        let mut ranges = [encoding.media_type(), "application/*", "*/*"].into_iter();
        (ranges.find_map(allows)).unwrap_or(!headers.contains_key(ACCEPT))
    });
    allowed.ok_or_else(|| {
        let cause = "Accept must allow application/json or application/x-protobuf";
        Rejection::new(StatusCode::NOT_ACCEPTABLE, cause)
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::master::limits::MAX_LARGE_CALLS;

    #[tokio::test]
    async fn a_large_call_waits_while_others_have_all_the_turns() {
        let context = Context::for_a_test();
        let take = async || {
            let mut turn = Turn::default();
            turn.take(&context).await;
            turn
        };
        let mut turns = Vec::new();
        for _ in 0..MAX_LARGE_CALLS {
            turns.push(take().await);
        }
        let moment = Duration::from_millis(50);
        assert!(tokio::time::timeout(moment, take()).await.is_err());
        turns.pop();
        assert_eq!(take().await.run(|| "ran").await, "ran");
    }
}
