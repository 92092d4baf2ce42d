//! The messages that clients send, read as leniently as Mesos reads them.
//!
//! Unknown keys are skipped, `null` means unset, and numbers and booleans may be strings. A field
//! that is neither an `Option` nor a [`List`] is required.

pub(super) mod framework;
pub(super) mod operator;
pub(super) mod scheduler;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::{Quantities, Resources, Scalar};

macro_rules! messages {
    ($($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(serde::Deserialize)]
        #[serde(expecting = "an object")]
        pub(in crate::master) struct $name {$(
            $(#[$attribute])*
            pub(in crate::master) $field: $type,
        )*}
    )*};
}
use messages;

messages! {
    Id { value: Arc<str> }
    Labels { labels: List<Label> }
    Label { key: String, value: Option<String> }
    Amount { value: Scalar }
}

/// A repeated field, which is empty if it is unset.
pub(super) struct List<T>(pub(super) Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Option::deserialize(deserializer)?.unwrap_or_default()))
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// A number or a boolean, bare or in a string.
#[derive(Clone, Copy)]
pub(super) struct Quotable<T>(pub(super) T);

impl<'de, T: std::str::FromStr> Deserialize<'de> for Quotable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        let text = text.trim_matches('"');
        // Python writes a whole number that has been through a float with this ending.
        let parsed = text.strip_suffix(".0").unwrap_or(text).parse();
        let kind = std::any::type_name::<T>();
        let wrong = |_| Error::custom(format_args!("expected a value of type {kind}"));
        parsed.map(Self).map_err(wrong)
    }
}

/// Base64.
pub(super) struct Binary(pub(super) Vec<u8>);

impl<'de> Deserialize<'de> for Binary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let decoded = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        let wrong = |error| Error::custom(format_args!("expected base64: {error}"));
        decoded.map(Self).map_err(wrong)
    }
}

pub(super) struct Uuid(pub(super) uuid::Uuid);

impl<'de> Deserialize<'de> for Uuid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let uuid = uuid::Uuid::from_slice(&Binary::deserialize(deserializer)?.0);
        uuid.map(Self)
            .map_err(|_| Error::custom("a uuid has 16 bytes"))
    }
}

/// Resources that may break a rule. That fails one task or operation, and not the whole call.
pub(super) struct Bag(Result<Resources, String>);

impl Bag {
    pub(super) fn get(&self) -> Result<Resources, String> {
        self.0.clone()
    }
}

impl<'de> Deserialize<'de> for Bag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[expect(dead_code, reason = "only their presence matters")]
        struct Required {
            name: String,
            r#type: IgnoredAny,
        }

        let text = Option::<&RawValue>::deserialize(deserializer)?.map_or("null", RawValue::get);
        let bag = serde_json::from_str(text);
        if bag.is_err() {
            serde_json::from_str::<Vec<Required>>(text).map_err(Error::custom)?;
        }
        Ok(Self(bag.map_err(|error| error.to_string())))
    }
}

/// A map from names to amounts.
pub(super) type Amounts = Option<BTreeMap<String, Amount>>;

pub(super) fn quantities(amounts: &Amounts) -> Quantities {
    let entries = amounts.iter().flatten();
    entries.map(|(name, amount)| (name, amount.value)).collect()
}

/// The payload that a message's type calls for.
pub(super) fn required<T>(payload: Option<T>, field: &str) -> Result<T, String> {
    payload.ok_or_else(|| format!("the field `{field}` is missing"))
}
