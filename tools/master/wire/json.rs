//! Mesos' JSON for any declared message, read as leniently as Mesos reads it.
//!
//! Keys are field names, enums are their names, and bytes are base64. On input, unknown keys are
//! skipped, `null` and unknown enum names mean unset, numbers and booleans may be strings, and one
//! value may stand for a list. On output, unset fields and empty lists are left out.
//!
//! A field's [`Kind`] knows one value. The modules [`required`], [`optional`] and [`repeated`]
//! know how many there are.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::protobuf::{Field, first_missing};

/// A declared message.
pub(crate) trait Object: prost::Message + Default {
    const FIELDS: &[Field];

    /// Reads the next value of `map` into the field `tag`, and says whether that set it.
    fn read_field<'de, Map: MapAccess<'de>>(
        &mut self,
        tag: u32,
        map: &mut Map,
    ) -> Result<bool, Map::Error>;

    fn write_fields<Map: SerializeMap>(&self, map: &mut Map) -> Result<(), Map::Error>;
}

/// A declared enum.
pub(crate) trait Enumeration {
    const NAMES: &[(i32, &str)];
}

/// How a value of some protobuf type is spelt in JSON.
pub(crate) trait Kind: Sized {
    type Value;
    const NESTED: &[Field] = &[];

    /// Gives `None` for a value that counts as unset.
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Self::Value>, D::Error>;

    fn write<S: Serializer>(value: &Self::Value, to: S) -> Result<S::Ok, S::Error>;

    /// Reads an object that is given for a list.
    fn read_object<'de, Map: MapAccess<'de>>(map: Map) -> Result<Vec<Self::Value>, Map::Error> {
        Self::read(MapAccessDeserializer::new(map)).map(Vec::from_iter)
    }

    fn write_list<S: Serializer>(values: &[Self::Value], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(values.iter().map(Write::<Self>))
    }
}

/// Gives serde a [`Kind`]'s way of reading.
pub(super) struct Read<K: Kind>(pub(super) Option<K::Value>);

impl<'de, K: Kind> Deserialize<'de> for Read<K> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        K::read(from).map(Self)
    }
}

/// Gives serde a [`Kind`]'s way of writing.
pub(super) struct Write<'a, K: Kind>(pub(super) &'a K::Value);

impl<K: Kind> Serialize for Write<'_, K> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        K::write(self.0, to)
    }
}

pub(super) mod required {
    use super::{Kind, MapAccess, Read, SerializeMap, Write};

    pub(crate) fn read<'de, K: Kind, Map: MapAccess<'de>>(
        field: &mut K::Value,
        map: &mut Map,
    ) -> Result<bool, Map::Error> {
        let value = map.next_value::<Option<Read<K>>>()?.and_then(|read| read.0);
        Ok(value.map(|value| *field = value).is_some())
    }

    pub(crate) fn write<K: Kind, Map: SerializeMap>(
        key: &str,
        field: &K::Value,
        map: &mut Map,
    ) -> Result<(), Map::Error> {
        map.serialize_entry(key, &Write::<K>(field))
    }
}

pub(super) mod optional {
    use super::{Kind, MapAccess, Read, SerializeMap, Write};

    pub(crate) fn read<'de, K: Kind, Map: MapAccess<'de>>(
        field: &mut Option<K::Value>,
        map: &mut Map,
    ) -> Result<bool, Map::Error> {
        *field = map.next_value::<Option<Read<K>>>()?.and_then(|read| read.0);
        Ok(field.is_some())
    }

    pub(crate) fn write<K: Kind, Map: SerializeMap>(
        key: &str,
        field: &Option<K::Value>,
        map: &mut Map,
    ) -> Result<(), Map::Error> {
        let write = |value| map.serialize_entry(key, &Write::<K>(value));
        field.as_ref().map_or(Ok(()), write)
    }
}

pub(super) mod repeated {
    use super::{Kind, MapAccess, ReadList, SerializeMap, WriteList};

    pub(crate) fn read<'de, K: Kind, Map: MapAccess<'de>>(
        field: &mut Vec<K::Value>,
        map: &mut Map,
    ) -> Result<bool, Map::Error> {
        field.append(&mut map.next_value::<ReadList<K>>()?.0);
        Ok(true)
    }

    pub(crate) fn write<K: Kind, Map: SerializeMap>(
        key: &str,
        field: &[K::Value],
        map: &mut Map,
    ) -> Result<(), Map::Error> {
        if field.is_empty() {
            return Ok(());
        }
        map.serialize_entry(key, &WriteList::<K>(field))
    }
}

struct WriteList<'a, K: Kind>(&'a [K::Value]);

impl<K: Kind> Serialize for WriteList<'_, K> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        K::write_list(self.0, to)
    }
}

/// A list, which is its own visitor.
struct ReadList<K: Kind>(Vec<K::Value>);

impl<'de, K: Kind> Deserialize<'de> for ReadList<K> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self(Vec::new()))
    }
}

impl<'de, K: Kind> Visitor<'de> for ReadList<K> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E: Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        K::read(StrDeserializer::new(text)).map(|value| Self(Vec::from_iter(value)))
    }

    fn visit_map<Map: MapAccess<'de>>(self, map: Map) -> Result<Self, Map::Error> {
        K::read_object(map).map(Self)
    }

    fn visit_seq<Seq: SeqAccess<'de>>(mut self, mut list: Seq) -> Result<Self, Seq::Error> {
        while let Some(item) = list.next_element::<Option<Read<K>>>()? {
            self.0.extend(item.and_then(|read| read.0));
        }
        Ok(self)
    }
}

impl<M: Object> Kind for M {
    type Value = M;
    const NESTED: &[Field] = M::FIELDS;

    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Option<M>, D::Error> {
        from.deserialize_map(Filling(M::default())).map(Some)
    }

    fn write<S: Serializer>(message: &M, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        message.write_fields(&mut map)?;
        map.end()
    }
}

impl<M: Object> Object for Box<M> {
    const FIELDS: &[Field] = M::FIELDS;

    fn read_field<'de, Map: MapAccess<'de>>(
        &mut self,
        tag: u32,
        map: &mut Map,
    ) -> Result<bool, Map::Error> {
        M::read_field(self, tag, map)
    }

    fn write_fields<Map: SerializeMap>(&self, map: &mut Map) -> Result<(), Map::Error> {
        M::write_fields(self, map)
    }
}

/// A key or an enum's name, which is copied out of the body only if it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A message that is being read.
struct Filling<M>(M);

impl<'de, M: Object> Visitor<'de> for Filling<M> {
    type Value = M;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<M, Map::Error> {
        let mut seen = 0;
        while let Some(key) = map.next_key::<Text<'_>>()? {
            let Some(place) = M::FIELDS.iter().position(|field| field.name == key.0) else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            seen |= u64::from(self.0.read_field(M::FIELDS[place].tag, &mut map)?) << place;
        }
        first_missing(M::FIELDS, seen).map_or(Ok(self.0), |name| Err(Error::missing_field(name)))
    }
}

/// One entry of a protobuf map. A map is kept as a list, so that a key given twice can be refused.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub(crate) struct Entry<M: Object> {
    #[prost(string, required, tag = 1)]
    pub(crate) key: String,
    #[prost(message, required, tag = 2)]
    pub(crate) value: M,
}

impl<M: Object> Kind for Entry<M> {
    type Value = Self;
    const NESTED: &[Field] = &[
        Field::new(1, "key", false, &[]),
        Field::new(2, "value", false, M::FIELDS),
    ];

    fn read<'de, D: Deserializer<'de>>(_: D) -> Result<Option<Self>, D::Error> {
        Err(Error::custom("expected a map, as one object"))
    }

    fn write<S: Serializer>(entry: &Self, to: S) -> Result<S::Ok, S::Error> {
        Self::write_list(std::slice::from_ref(entry), to)
    }

    fn read_object<'de, Map: MapAccess<'de>>(mut map: Map) -> Result<Vec<Self>, Map::Error> {
        let mut entries = Vec::new();
        while let Some((key, Read::<M>(value))) = map.next_entry()? {
            entries.extend(value.map(|value| Self { key, value }));
        }
        Ok(entries)
    }

    fn write_list<S: Serializer>(entries: &[Self], to: S) -> Result<S::Ok, S::Error> {
        let entries = entries.iter();
        to.collect_map(entries.map(|entry| (&entry.key, Write::<M>(&entry.value))))
    }
}

/// The kind of an enum's number, which JSON gives by name.
pub(crate) struct Named<E>(PhantomData<E>);

impl<E: Enumeration> Kind for Named<E> {
    type Value = i32;

    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Option<i32>, D::Error> {
        let Text(given) = Text::deserialize(from)?;
        let known = E::NAMES.iter().find(|(_, name)| *name == given);
        Ok(known.map(|(number, _)| *number))
    }

    fn write<S: Serializer>(given: &i32, to: S) -> Result<S::Ok, S::Error> {
        let known = E::NAMES.iter().find(|(number, _)| number == given);
        known.map(|(_, name)| name).serialize(to)
    }
}

impl Kind for String {
    type Value = Self;

    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Self>, D::Error> {
        Self::deserialize(from).map(Some)
    }

    fn write<S: Serializer>(text: &Self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(text)
    }
}

impl Kind for Vec<u8> {
    type Value = Self;

    /// Takes base64 with or without padding and line breaks.
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Self>, D::Error> {
        let mut text = String::deserialize(from)?;
        text.retain(|sign| !sign.is_ascii_whitespace());
        let bytes = BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('='));
        let wrong = |error| Error::custom(format_args!("expected base64: {error}"));
        bytes.map(Some).map_err(wrong)
    }

    fn write<S: Serializer>(bytes: &Self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(bytes))
    }
}

macro_rules! bare_or_quoted {
    ($($type:ty),*) => {$(
        impl Kind for $type {
            type Value = Self;

            fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Self>, D::Error> {
                parse_digits(&serde_json::Value::deserialize(from)?).map(Some)
            }

            fn write<S: Serializer>(value: &Self, to: S) -> Result<S::Ok, S::Error> {
                value.serialize(to)
            }
        }
    )*};
}
bare_or_quoted!(bool, f64, i32, i64, u32, u64);

/// A float prints without exponent, and a whole one without a point. So going through one lets
/// `1.8e+18` and `80.0` be integers, while `80.5` is not.
fn parse_digits<T: std::str::FromStr, E: Error>(given: &serde_json::Value) -> Result<T, E> {
    let text: &dyn Display = match given {
        serde_json::Value::String(text) => text,
        other => other,
    };
    let text = text.to_string();
    let through_float = || text.parse::<f64>().ok()?.to_string().parse().ok();
    text.parse().ok().or_else(through_float).ok_or_else(|| {
        let expected = std::any::type_name::<T>();
        Error::custom(format_args!("expected a value of type {expected}"))
    })
}
