//! The checks that prost leaves out: that required fields are there, and how much a body holds.
//!
//! prost gives a missing required field its default, where Mesos refuses the call. So a body is
//! first walked by its message's table of fields, which allocates nothing.

use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};

use crate::master::limits::MAX_VALUES;

/// One field of a message.
pub(crate) struct Field {
    pub(super) tag: u32,
    pub(super) name: &'static str,
    is_required: bool,
    /// The fields of its value, if that is a message.
    nested: &'static [Field],
}

impl Field {
    pub(super) const fn new(
        tag: u32,
        identifier: &'static str,
        is_required: bool,
        nested: &'static [Field],
    ) -> Self {
        Self {
            tag,
            name: plain(identifier),
            is_required,
            nested,
        }
    }
}

/// An identifier without the `r#` that Rust needs in `r#type`.
pub(super) const fn plain(identifier: &'static str) -> &'static str {
    match identifier.as_bytes() {
        [b'r', b'#', ..] => identifier.split_at(2).1,
        _ => identifier,
    }
}

/// The first required field whose place in `fields` is not among the bits of `seen`.
pub(super) fn first_missing(fields: &[Field], seen: u64) -> Option<&'static str> {
    let is_missing = |(place, field): &(usize, &Field)| field.is_required && seen >> place & 1 == 0;
    let (_, field) = fields.iter().enumerate().find(is_missing)?;
    Some(field.name)
}

/// Walks one message, and adds the values in it to `values`. No message of ours contains itself,
/// so the recursion is as shallow as the tables.
pub(super) fn check(mut bytes: &[u8], fields: &[Field], values: &mut usize) -> Result<(), String> {
    let unreadable = |error: prost::DecodeError| error.to_string();
    let mut seen = 0;
    while !bytes.is_empty() {
        *values += 1;
        if *values > MAX_VALUES {
            return Err(format!("a call may have at most {MAX_VALUES} values"));
        }
        let (tag, wire_type) = decode_key(&mut bytes).map_err(unreadable)?;
        let mut value = bytes;
        skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).map_err(unreadable)?;
        let Some(place) = fields.iter().position(|field| field.tag == tag) else {
            continue;
        };
        seen |= 1 << place;
        let Field { name, nested, .. } = fields[place];
        if wire_type == WireType::LengthDelimited && !nested.is_empty() {
            let length = prost::decode_length_delimiter(&mut value).map_err(unreadable)?;
            check(&value[..length], nested, values).map_err(|cause| format!("{name}: {cause}"))?;
        }
    }
    first_missing(fields, seen).map_or(Ok(()), |name| Err(format!("missing field `{name}`")))
}
