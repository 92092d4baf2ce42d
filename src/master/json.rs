//! Writes JSON straight into bytes, with no tree in between.

use std::fmt::Display;
use std::io::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;

use crate::{ReservationForm, Resources};

/// An object that is being written. Static keys are our own, so they are not escaped.
pub(super) struct Object<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

/// One compact object, all in ASCII: some clients count characters where they should count bytes.
pub(super) fn document(fill: impl FnOnce(&mut Object<'_>)) -> Vec<u8> {
    let mut out = Vec::with_capacity(512);
    write_object(&mut out, fill);
    if out.is_ascii() {
        return out;
    }
    let mut ascii = Vec::with_capacity(out.len());
    for unit in String::from_utf8_lossy(&out).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte),
            _ => write!(ascii, "\\u{unit:04x}").expect("a vector takes any write"),
        }
    }
    ascii
}

fn write_object(out: &mut Vec<u8>, fill: impl FnOnce(&mut Object<'_>)) {
    out.push(b'{');
    let is_empty = true;
    fill(&mut Object { out, is_empty });
    out.push(b'}');
}

pub(super) fn unix_seconds(time: SystemTime) -> f64 {
    let since = time.duration_since(UNIX_EPOCH);
    since.unwrap_or_default().as_secs_f64()
}

impl Object<'_> {
    fn separate(&mut self) {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
    }

    fn key(&mut self, key: &'static str) {
        self.separate();
        self.out.push(b'"');
        self.out.extend_from_slice(key.as_bytes());
        self.out.extend_from_slice(b"\":");
    }

    fn escaped_key(&mut self, key: &str) {
        self.separate();
        self.value(key);
        self.out.push(b':');
    }

    fn value(&mut self, value: impl Serialize) {
        serde_json::to_writer(&mut *self.out, &value).expect("every key of ours is a string");
    }

    pub(super) fn field(&mut self, key: &'static str, value: impl Serialize) {
        self.key(key);
        self.value(value);
    }

    /// A field whose key is someone else's text.
    pub(super) fn entry(&mut self, key: &str, value: impl Serialize) {
        self.escaped_key(key);
        self.value(value);
    }

    /// An object whose key is someone else's text.
    pub(super) fn object_entry(&mut self, key: &str, fill: impl FnOnce(&mut Object<'_>)) {
        self.escaped_key(key);
        write_object(self.out, fill);
    }

    pub(super) fn optional(&mut self, key: &'static str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.field(key, value);
        }
    }

    pub(super) fn text(&mut self, key: &'static str, text: impl Display) {
        self.field(key, format_args!("{text}"));
    }

    pub(super) fn object(&mut self, key: &'static str, fill: impl FnOnce(&mut Object<'_>)) {
        self.key(key);
        write_object(self.out, fill);
    }

    /// Mesos wraps each id in an object.
    pub(super) fn id(&mut self, key: &'static str, id: impl Display) {
        self.object(key, |wrapper| wrapper.text("value", id));
    }

    pub(super) fn time(&mut self, key: &'static str, time: SystemTime) {
        let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        self.object(key, |time| time.field("nanoseconds", since.as_nanos()));
    }

    /// An array of objects.
    pub(super) fn array<Item>(
        &mut self,
        key: &'static str,
        items: impl IntoIterator<Item = Item>,
        mut fill: impl FnMut(&mut Object<'_>, Item),
    ) {
        self.key(key);
        self.out.push(b'[');
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.out.push(b',');
            }
            write_object(self.out, |object| fill(object, item));
        }
        self.out.push(b']');
    }

    /// A repeated field of the v1 API, which is left out if it is empty.
    pub(super) fn repeated<Item>(
        &mut self,
        key: &'static str,
        items: impl IntoIterator<Item = Item>,
        fill: impl FnMut(&mut Object<'_>, Item),
    ) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            self.array(key, items, fill);
        }
    }

    pub(super) fn resources(&mut self, key: &'static str, bag: &Resources, form: ReservationForm) {
        self.optional(key, (!bag.is_empty()).then(|| bag.in_form(form)));
    }
}
