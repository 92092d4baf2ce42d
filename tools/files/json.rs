//! Tells the JSON formats apart by their top-level keys.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::description::Cluster;
use super::error::ReadError;
use super::kubernetes;
use super::mesos::{operator, state};
use super::notes::Notes;
use super::unsupported;

#[derive(Deserialize)]
struct Keys {
    slaves: Option<IgnoredAny>,
    subscribed: Option<IgnoredAny>,
    get_state: Option<IgnoredAny>,
    get_agents: Option<IgnoredAny>,
    items: Option<IgnoredAny>,
    metadata: Option<IgnoredAny>,
}

/// The JSON in `text`, if that is what it holds. A saved event stream has a length line in front.
pub(super) fn start(text: &str) -> Option<&str> {
    let json = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let mut signs = json.chars().filter(|c| !c.is_ascii_whitespace());
    let is_json = match (signs.next()?, signs.next()) {
        ('{', next) => next.is_none_or(|next| matches!(next, '"' | '}' | '\'')),
        ('[', next) => next.is_none_or(|next| matches!(next, '{' | ']')),
        _ => false,
    };
    is_json.then_some(json)
}

pub(super) fn read(json: &str) -> Result<Cluster, ReadError> {
    if json.trim_start().starts_with('[') {
        return kubernetes::read(parse(json)?);
    }
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<Keys>();
    let keys = values.next().transpose().map_err(unreadable)?;
    let (first, later) = json.split_at(values.byte_offset());
    let mut notes = Notes::default();
    match keys {
        Some(Keys {
            slaves: Some(_), ..
        }) => state::read(parse(json)?),
        Some(Keys {
            subscribed: Some(_),
            ..
        }) => {
            if !later.trim().is_empty() {
                notes.add(
                    "Left out, since only the first event is a whole state",
                    "the later events",
                );
            }
            operator::read(parse::<operator::Event>(first)?.subscribed.get_state, notes)
        }
        Some(Keys {
            get_state: Some(_), ..
        }) => operator::read(parse::<operator::Reply>(json)?.get_state, notes),
        Some(Keys {
            get_agents: Some(_),
            ..
        }) => operator::read(parse(json)?, notes),
        Some(Keys { items: Some(_), .. }) => {
            kubernetes::read(parse::<kubernetes::List>(json)?.items)
        }
        Some(Keys {
            metadata: Some(_), ..
        }) => kubernetes::read(vec![parse(json)?]),
        _ => Err(unsupported::name_json(json).unwrap_or_else(|| ReadError::new(
            "this JSON lists no agents: expected the key \"slaves\", \"get_state\" or \"get_agents\" of a \
             Mesos master, or the \"items\" of `kubectl get nodes -o json`",
        ))),
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, ReadError> {
    serde_json::from_str(json).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> ReadError {
    match error.classify() {
        serde_json::error::Category::Eof => ReadError::at("the JSON is cut short", error),
        serde_json::error::Category::Data => ReadError::new(error),
        _ => ReadError::at("not valid JSON", error),
    }
}
