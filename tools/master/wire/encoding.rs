//! Between messages and the bytes of a body, in JSON or protobuf.

use std::io::Write;

use bytes::Bytes;
use serde::Serialize;

use super::json::{self, Object};
use super::protobuf;
use crate::master::limits::{MAX_NESTING, MAX_VALUES};

/// One of the two encodings of Mesos' v1 API.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    /// In the order in which Mesos prefers them for a reply.
    pub(crate) const ALL: [Self; 2] = [Self::Json, Self::Protobuf];

    pub(crate) fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/x-protobuf",
        }
    }

    pub(crate) fn decode<M: Object>(self, body: &[u8]) -> Result<M, String> {
        match self {
            Self::Json => decode_json(body),
            Self::Protobuf => protobuf::check(body, M::FIELDS, &mut 0)
                .and_then(|()| M::decode(body).map_err(|error| error.to_string()))
                .map_err(|cause| format!("the call is malformed: {cause}")),
        }
    }

    pub(crate) fn encode<M: Object>(self, message: &M) -> Vec<u8> {
        match self {
            Self::Json => to_json(&as_json(message)),
            Self::Protobuf => message.encode_to_vec(),
        }
    }

    /// A message as a record of a stream: its length in decimal, a newline, and its bytes.
    pub(crate) fn record<M: Object>(self, message: &M) -> Bytes {
        let bytes = self.encode(message);
        let length = format!("{}\n", bytes.len());
        [length.as_bytes(), &bytes].concat().into()
    }
}

/// Lets a message be part of some other JSON.
pub(crate) fn as_json<M: Object>(message: &M) -> impl Serialize {
    json::Write::<M>(message)
}

/// The message that has the same JSON as `value`.
pub(super) fn from_json<M: Object>(value: serde_json::Value) -> serde_json::Result<M> {
    serde_json::from_value(value).map(|json::Read::<M>(message)| message.unwrap_or_default())
}

/// Compact JSON, all in ASCII: some clients count characters where they should count bytes.
pub(crate) fn to_json(value: &impl Serialize) -> Vec<u8> {
    let text = serde_json::to_string(value).expect("every key of ours is a string");
    if text.is_ascii() {
        return text.into_bytes();
    }
    // Anything beyond ASCII is inside a string, where it can be escaped.
    let mut bytes = Vec::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => bytes.push(byte),
            _ => write!(bytes, "\\u{unit:04x}").expect("a vector takes every write"),
        }
    }
    bytes
}

fn decode_json<M: Object>(body: &[u8]) -> Result<M, String> {
    check_extent(body)?;
    let read = serde_json::from_slice(body).map_err(|error| {
        // Keeping track of the path is slow, so only a call that has failed pays for it.
        let mut again = serde_json::Deserializer::from_slice(body);
        match serde_path_to_error::deserialize::<_, json::Read<M>>(&mut again) {
            Err(placed) if error.is_data() => format!("the call is malformed: {placed}"),
            _ => format!("the body is not valid JSON: {error}"),
        }
    });
    read.map(|json::Read::<M>(message)| message.unwrap_or_default())
}

/// Bounds the depth, which serde_json does not in values that it skips, and the number of values.
fn check_extent(body: &[u8]) -> Result<(), String> {
    let (mut depth, mut values, mut in_string) = (0_usize, 0, false);
    let mut bytes = body.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'{' | b'[', false) if depth == MAX_NESTING => {
                return Err(format!("JSON may nest at most {MAX_NESTING} deep"));
            }
            (b'{' | b'[', false) => (depth, values) = (depth + 1, values + 1),
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            (b',', false) => values += 1,
            _ => {}
        }
    }
    if values > MAX_VALUES {
        return Err(format!("a call may have at most {MAX_VALUES} values"));
    }
    Ok(())
}
