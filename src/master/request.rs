//! The checks that a call passes before anything acts on it, and the answers to those that fail.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::header::{ACCEPT, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;

use super::limits::{MAX_BODY_BYTES, MAX_BODY_WAIT, MAX_NESTING};

pub(super) const JSON: &str = "application/json";
/// A cause may quote the client's text, which can be as long as the body.
const MAX_CAUSE_CHARS: usize = 1000;

/// Who the request's credentials prove the caller to be, if the master asks for any.
#[derive(Clone)]
pub(super) struct Principal(pub(super) Arc<str>);

/// A refused request: its status, and the cause as plain text.
pub(super) struct Rejection(StatusCode, String);

impl Rejection {
    pub(super) fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self(status, shortened(&cause.to_string()).into())
    }

    pub(super) fn bad(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }
}

pub(super) fn shortened(cause: &str) -> &str {
    let end = cause.char_indices().nth(MAX_CAUSE_CHARS);
    end.map_or(cause, |(end, _)| &cause[..end])
}

impl From<String> for Rejection {
    fn from(cause: String) -> Self {
        Self::bad(cause)
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let Self(status, cause) = self;
        tracing::debug!(%status, ?cause, "refused a request");
        (status, [(X_CONTENT_TYPE_OPTIONS, "nosniff")], cause + "\n").into_response()
    }
}

pub(super) fn json_response(body: Vec<u8>) -> Response {
    ([(CONTENT_TYPE, JSON)], body).into_response()
}

/// A parsed call, with what else its request said.
pub(super) struct Posted<Envelope> {
    pub(super) envelope: Envelope,
    pub(super) headers: HeaderMap,
    pub(super) principal: Option<Arc<str>>,
}

impl<State: Sync, Envelope: DeserializeOwned> FromRequest<State> for Posted<Envelope> {
    type Rejection = Rejection;

    async fn from_request(mut request: Request, _: &State) -> Result<Self, Rejection> {
        let headers = std::mem::take(request.headers_mut());
        let principal = request.extensions_mut().remove().map(|Principal(who)| who);
        // Read first: a reply over an unread body costs the client its connection.
        let body = read_body(request).await;
        check_content_type(&headers)?;
        Ok(Self {
            envelope: parse(&body?)?,
            headers,
            principal,
        })
    }
}

fn check_content_type(headers: &HeaderMap) -> Result<(), Rejection> {
    let cause = match headers.get(CONTENT_TYPE) {
        None => return Err(Rejection::bad("the header Content-Type is missing")),
        Some(given) if given == JSON => return Ok(()),
        Some(given) if given == "application/x-protobuf" => {
            "this master does not speak protobuf: send application/json"
        }
        Some(_) => "Content-Type must be exactly application/json",
    };
    Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause))
}

async fn read_body(request: Request) -> Result<Bytes, Rejection> {
    match tokio::time::timeout(MAX_BODY_WAIT, Bytes::from_request(request, &())).await {
        Ok(Ok(body)) => Ok(body),
        Ok(Err(error)) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(Rejection::new(
            error.status(),
            format_args!("a body may have at most {MAX_BODY_BYTES} bytes"),
        )),
        Ok(Err(error)) => Err(Rejection::bad(error)),
        Err(_) => Err(Rejection::new(
            StatusCode::REQUEST_TIMEOUT,
            format_args!("the body did not arrive within {MAX_BODY_WAIT:?}"),
        )),
    }
}

fn parse<Envelope: DeserializeOwned>(body: &[u8]) -> Result<Envelope, String> {
    check_nesting(body)?;
    serde_json::from_slice(body).map_err(|error| {
        // Keeping track of the path is slow, so only a call that has failed pays for it.
        let mut again = serde_json::Deserializer::from_slice(body);
        match serde_path_to_error::deserialize::<_, Envelope>(&mut again) {
            Err(placed) if error.is_data() => format!("the call is malformed: {placed}"),
            _ => format!("the body is not valid JSON: {error}"),
        }
    })
}

/// serde_json has a limit of its own, but not in the values that it skips.
fn check_nesting(body: &[u8]) -> Result<(), String> {
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, body.iter());
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'{' | b'[', false) if depth == MAX_NESTING => {
                return Err(format!("JSON may nest at most {MAX_NESTING} deep"));
            }
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// The most specific media range that covers JSON decides, by its weight.
pub(super) fn check_accepts_json(headers: &HeaderMap) -> Result<(), Rejection> {
    let is_allowed = |wanted: &str| {
        let lines = headers.get_all(ACCEPT).iter();
        let mut ranges = lines.flat_map(|line| line.to_str().unwrap_or_default().split(','));
        ranges.find_map(|range| {
            let mut parts = range.split(';').map(str::trim);
            let is_zero = |part: &str| part.strip_prefix("q=").map(str::parse) == Some(Ok(0.0));
            let covers = parts.next()?.eq_ignore_ascii_case(wanted);
            covers.then(|| !parts.any(is_zero))
        })
    };
    let verdict = [JSON, "application/*", "*/*"]
        .into_iter()
        .find_map(is_allowed);
    if verdict.unwrap_or(!headers.contains_key(ACCEPT)) {
        return Ok(());
    }
    let cause = "Accept must allow application/json: this master does not speak protobuf";
    Err(Rejection::new(StatusCode::NOT_ACCEPTABLE, cause))
}
