//! The values in a line: bags, times and words.
//!
//! They stay unchecked until their line runs, so that a line can expect the library to refuse them.

use std::time::{Duration, Instant};

use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::error::Fault;
use apportion::{Refusal, Resources};

/// A bag, or why the library refuses it.
#[derive(Debug)]
pub(super) struct Bag(Result<Resources, String>);

impl Bag {
    pub(super) fn get(&self) -> Result<Resources, Fault> {
        self.0.clone().map_err(Fault::refused)
    }
}

impl<'de> Deserialize<'de> for Bag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        if !json.is_string() && !json.is_array() {
            return Err(Error::custom("expected a bag, as a string or an array"));
        }
        match Resources::deserialize_strict(&json) {
            // Only an unknown key tells the two readers apart, and that is a fault of the line.
            Err(error) if Resources::deserialize(&json).is_ok() => Err(Error::custom(error)),
            bag => Ok(Self(bag.map_err(|error| error.to_string()))),
        }
    }
}

/// For `deserialize_with`: one of an enum's words, in any letter case.
pub(super) fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    let word = String::deserialize(deserializer)?.to_ascii_lowercase();
    T::deserialize(word.into_deserializer())
}

pub(super) fn refusal(seconds: Option<f64>) -> Result<Refusal, Fault> {
    Ok(seconds.map_or(Ok(Refusal::DEFAULT), Refusal::from_secs_f64)?)
}

pub(super) fn duration(field: &str, seconds: f64) -> Result<Duration, Fault> {
    Duration::try_from_secs_f64(seconds).map_err(|_| {
        Fault::refused(format_args!(
            "`{field}` is {seconds:?}, which is negative or too long a time"
        ))
    })
}

/// A time on the clock of a scenario that `began` at 0. It may be before that.
pub(super) fn instant(field: &str, seconds: f64, began: Instant) -> Result<Instant, Fault> {
    let distance = Duration::try_from_secs_f64(seconds.abs()).ok();
    let time = distance.and_then(|distance| match seconds < 0.0 {
        true => began.checked_sub(distance),
        false => began.checked_add(distance),
    });
    time.ok_or_else(|| {
        Fault::refused(format_args!(
            "`{field}` is {seconds:?}, which is too far from 0"
        ))
    })
}
