//! A line's `expect_rescinds`: the offers and inverse offers that the allocator takes back meanwhile.

use std::fmt::Display;

use serde::Deserialize;

use super::compare::{Expected, compare};
use super::error::Fault;
use super::rounds::Rounds;
use apportion::{Batch, Event};

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a label, or an `offer` with its `cause`"
)]
pub(super) enum RescindFields {
    Label(String),
    WithCause {
        offer: String,
        cause: Option<String>,
    },
}

impl RescindFields {
    fn cause(&self) -> Option<&str> {
        match self {
            Self::Label(_) => None,
            Self::WithCause { cause, .. } => cause.as_deref(),
        }
    }
}

impl Expected for RescindFields {
    const WHAT: &str = "rescinds";
    const KEY: &[&str] = &["offer"];

    fn key(&self) -> Vec<&str> {
        let (Self::Label(offer) | Self::WithCause { offer, .. }) = self;
        vec![offer]
    }

    fn content(&self) -> impl Display {
        self.cause().unwrap_or("any cause")
    }

    fn is_met_by(&self, actual: &Self) -> bool {
        let mut causes = self.cause().into_iter().zip(actual.cause());
        causes.all(|(expected, actual)| expected.eq_ignore_ascii_case(actual))
    }
}

pub(super) fn check(
    expected: &[RescindFields],
    events: &Batch,
    rounds: &Rounds,
) -> Result<(), Fault> {
    let actual = events.iter().filter_map(|event| {
        let (label, cause) = match event {
            Event::Rescind(it) => (rounds.offers.label(it.offer), it.cause),
            Event::InverseRescind(it) => (rounds.inverse_offers.label(it.offer), it.cause),
            _ => return None,
        };
        Some(RescindFields::WithCause {
            offer: label?.clone(),
            cause: Some(cause.name().to_owned()),
        })
    });
    compare(expected, &actual.collect::<Vec<_>>()).map(drop)
}
