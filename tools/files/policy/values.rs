//! The values that have a syntax of their own in a policy file: times, amounts and words.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;
use std::time::Duration;

use serde::de::{DeserializeOwned, Error, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use apportion::Quantities;

/// Resource names are case-sensitive, but nobody means `CPUS` to be a resource of its own.
const STANDARD_NAMES: [&str; 5] = ["cpus", "mem", "disk", "gpus", "ports"];

/// A time such as `"30s"`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Time(pub(super) Duration);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)
            .map_err(|_| Error::custom(r#"expected a time with a unit, such as "5s""#))?;
        humantime::parse_duration(&text)
            .map(Self)
            .map_err(Error::custom)
    }
}

/// One of an enum's words, in any letter case.
#[derive(Debug, Clone, Copy)]
pub(super) struct Word<T>(pub(super) T);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?
            .to_lowercase()
            .replace('-', "_");
        T::deserialize(word.into_deserializer()).map(Self)
    }
}

/// A word that the library reads, in any letter case.
#[derive(Debug, Clone, Copy)]
pub(super) struct Parsed<T>(pub(super) T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?.to_lowercase();
        word.parse().map(Self).map_err(Error::custom)
    }
}

/// Either `"cpus:2;mem:512"` or `{ cpus = 2, mem = 512 }`.
///
/// Text that repeats a name adds its amounts up, as in Mesos, unless it is part of a quota.
#[derive(Debug, Clone, Default)]
pub(super) struct Amounts<const IN_QUOTA: bool = false>(pub(super) Quantities);

impl<'de, const IN_QUOTA: bool> Deserialize<'de> for Amounts<IN_QUOTA> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de, const IN_QUOTA: bool> Visitor<'de> for Amounts<IN_QUOTA> {
    type Value = Self;

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(r#"amounts such as "cpus:2;mem:512""#)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        let read = if IN_QUOTA {
            Quantities::parse_distinct
        } else {
            str::parse
        };
        read(text).map(Self).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Self, A::Error> {
        let mut amounts = Vec::new();
        while let Some((key, Number(number))) = table.next_entry::<String, _>()? {
            let standard = STANDARD_NAMES
                .iter()
                .find(|name| name.eq_ignore_ascii_case(&key));
            let name = standard.map_or(key, |name| (*name).to_owned());
            let item: Quantities = format!("{name}:{number}").parse().map_err(Error::custom)?;
            let no_name = || Error::custom(format_args!("{name:?} is no resource name"));
            let amount = item.get(&name).ok_or_else(no_name)?;
            amounts.push((name, amount));
        }
        let quantities: Quantities = amounts
            .iter()
            .map(|(name, amount)| (&**name, *amount))
            .collect();
        if quantities.iter().len() < amounts.len() {
            return Err(Error::custom("a resource is given twice"));
        }
        Ok(Self(quantities))
    }
}

/// A whole number or a fraction.
#[derive(Debug, Clone, Copy)]
pub(super) struct Number(pub(super) f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = f64::deserialize(deserializer).map(Self);
        number.map_err(|_| Error::custom("expected a number without quotes or a unit"))
    }
}
