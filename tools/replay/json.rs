//! JSON as a scenario takes it: keys in any letter case, none of them twice, and bounded nesting.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const MAX_DEPTH: usize = 32;
/// The keys of these objects are roles or resource names, whose case matters.
const KEYED_BY_NAME: [&str; 4] = [
    "constraints",
    "min_allocatable_resources",
    "guarantees",
    "limits",
];

/// Reads one value, with the format's own keys in lower case.
pub(super) fn read(text: &str) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let value = Reader::default().deserialize(&mut deserializer)?;
    deserializer.end().map(|()| value)
}

#[derive(Clone, Copy, Default)]
struct Reader {
    depth: usize,
    keys_are_names: bool,
}

impl Reader {
    fn deeper<E: Error>(self, keys_are_names: bool) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(format_args!(
                "values may nest at most {MAX_DEPTH} deep"
            )));
        }
        Ok(Self {
            depth: self.depth + 1,
            keys_are_names,
        })
    }
}

impl<'de> DeserializeSeed<'de> for Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Reader {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_str: &str);

    /// Some programs write every number with a point, and a count must still be read.
    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(match number as i32 {
            whole if f64::from(whole) == number => whole.into(),
            _ => number.into(),
        })
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Value, A::Error> {
        let (reader, mut items) = (self.deeper(false)?, Vec::new());
        while let Some(item) = array.next_element_seed(reader)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(mut key) = object.next_key::<String>()? {
            if !self.keys_are_names {
                key.make_ascii_lowercase();
            }
            if members.contains_key(&key) {
                return Err(Error::custom(format_args!("`{key}` is given twice")));
            }
            let reader = self.deeper(!self.keys_are_names && KEYED_BY_NAME.contains(&&*key))?;
            members.insert(key, object.next_value_seed(reader)?);
        }
        Ok(members.into())
    }
}
