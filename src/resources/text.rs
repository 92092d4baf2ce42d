//! Mesos' text syntax: `cpus:2;mem(web):512;ports:[80-90]`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::builder::check_bag_limits;
use super::error::check_limit;
use super::limits::{MAX_ENTRIES, MAX_RANGES, MAX_SET_ITEMS, MAX_TEXT_BYTES};
use super::{
    Items, Ranges, Reservation, ReservationKind, Resource, ResourceError, Resources, Role, Scalar,
    Value,
};

impl Resources {
    /// Reads what an agent declares at start-up, as Mesos reads its `--resources` flag.
    ///
    /// Entries that name no role are statically reserved for `default_role`, unless that is `*`.
    ///
    /// # Errors
    /// Refuses what [`str::parse`] does, and also persistent volumes, revocable entries, dynamic
    /// reservations, and one name with values of two kinds.
    pub fn parse_declared(text: &str, default_role: &Role) -> Result<Self, ResourceError> {
        let entries = parse_entries(text, default_role)?;
        let mut kinds = BTreeMap::new();
        for resource in entries.iter().filter(|entry| !entry.value.is_empty()) {
            let kind = resource.value.kind();
            let cause = if resource.is_volume() {
                "an agent cannot declare a persistent volume"
            } else if resource.is_revocable() {
                "an agent cannot declare revocable resources"
            } else if resource.reservations().iter().any(Reservation::is_dynamic) {
                "an agent cannot declare a dynamic reservation"
            } else if *kinds.entry(resource.name()).or_insert(kind) != kind {
                "the name is already used for another kind of value"
            } else {
                continue;
            };
            return Err(ResourceError::unsuitable(resource, cause));
        }
        Ok(entries.into_iter().collect())
    }

    /// Text that parses back to this bag, or `None` if the text syntax cannot express it.
    pub fn to_text(&self) -> Option<String> {
        let items = self.entries().map(|entry| {
            let resource = entry.resource;
            let role = resource.reservation_role().map(|role| format!("({role})"));
            let value = resource.value.to_string().replace(", ", ",");
            format!("{}{}:{value}", resource.name(), role.unwrap_or_default())
        });
        let text = items.collect::<Vec<_>>().join(";");
        (text.parse().as_ref() == Ok(self)).then_some(text)
    }
}

/// Reads the text syntax or, with the feature `serde`, a JSON array of entries.
impl FromStr for Resources {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self, ResourceError> {
        Ok(parse_entries(text, &Role::default())?.into_iter().collect())
    }
}

pub(super) fn check_text_length(text: &str) -> Result<(), ResourceError> {
    check_limit("bytes of text", text.len(), MAX_TEXT_BYTES)
}

fn parse_entries(text: &str, default_role: &Role) -> Result<Vec<Resource>, ResourceError> {
    check_text_length(text)?;
    let entries = if text.trim_start().starts_with('[') {
        parse_bracketed(text, default_role)?
    } else {
        parse_items(text, default_role)?
    };
    check_bag_limits(&entries)?;
    Ok(entries)
}

/// A name may start with `[`, but such text is far more often JSON with a mistake in it.
#[cfg(feature = "serde")]
fn parse_bracketed(text: &str, default_role: &Role) -> Result<Vec<Resource>, ResourceError> {
    match serde_json::from_str::<serde::de::IgnoredAny>(text) {
        Ok(_) => super::json::parse_entries(text, default_role),
        Err(error) => {
            parse_items(text, default_role).map_err(|_| ResourceError::syntax(text, error))
        }
    }
}

#[cfg(not(feature = "serde"))]
fn parse_bracketed(text: &str, default_role: &Role) -> Result<Vec<Resource>, ResourceError> {
    let cause = "reading JSON needs the feature `serde` of the crate `apportion`";
    parse_items(text, default_role).map_err(|_| ResourceError::syntax(text, cause))
}

fn parse_items(text: &str, default_role: &Role) -> Result<Vec<Resource>, ResourceError> {
    let items = pieces(text, &[';']);
    check_limit("entries in a bag", items.clone().count(), MAX_ENTRIES)?;
    items
        .map(|item| parse_item(item, default_role).map_err(|error| error.within(item)))
        .collect()
}

/// The parts between separators, without the empty ones.
pub(super) fn pieces<'a>(
    text: &'a str,
    separators: &'a [char],
) -> impl Iterator<Item = &'a str> + Clone {
    text.split(separators).filter(|piece| !piece.is_empty())
}

/// The trimmed name and the value of `name:value`.
pub(super) fn split_item(item: &str) -> Result<(&str, &str), ResourceError> {
    let mut parts = pieces(item, &[':']);
    match (parts.next(), parts.next(), parts.next()) {
        (Some(name), Some(value), None) => Ok((name.trim_ascii(), value)),
        _ => Err(ResourceError::syntax(
            item,
            "expected one `name:value`, with `;` between items",
        )),
    }
}

fn parse_item(item: &str, default_role: &Role) -> Result<Resource, ResourceError> {
    let (label, value) = split_item(item)?;
    let (name, role) = match label.split_once('(') {
        None => (label, default_role.clone()),
        Some((name, rest)) => match rest.strip_suffix(')') {
            Some(role) if !role.contains(')') && !name.contains(')') => {
                (name.trim_ascii(), Role::new(role.trim_ascii())?)
            }
            _ => return Err(ResourceError::syntax(item, "expected `name(role):value`")),
        },
    };
    let builder = Resource::builder(name, value.parse::<Value>()?);
    if role.is_default() {
        return builder.build();
    }
    builder
        .reservation(Reservation::new(ReservationKind::Static, role))
        .build()
}

/// Reads `2.5`, `[80-90,443-443]` or `{a,b}`.
impl FromStr for Value {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self, ResourceError> {
        check_text_length(text)?;
        match Literal::parse(text)? {
            Literal::Number(number) => Scalar::resource_amount(number).map(Self::Scalar),
            Literal::Ranges(ranges) => Ok(Self::Ranges(ranges)),
            Literal::Set(items) => Ok(Self::Set(items)),
            Literal::Text(_) => {
                let cause =
                    "expected a number of at least 0 without a unit, `[ranges]` or a `{set}`";
                Err(ResourceError::syntax(text, cause))
            }
        }
    }
}

/// A value as it is written, before a resource or an attribute decides whether it can have one.
pub(super) enum Literal {
    Number(f64),
    Ranges(Ranges),
    Set(Items),
    Text(String),
}

impl Literal {
    pub(super) fn parse(written: &str) -> Result<Self, ResourceError> {
        let text = written.replace(' ', "");
        let refuse = |cause| Err(ResourceError::syntax(written, cause));
        if text.is_empty() {
            return refuse("the value is missing");
        }
        let pairs = [('[', ']'), ('{', '}'), ('(', ')')];
        if !pairs
            .into_iter()
            .all(|(open, close)| is_balanced(&text, open, close))
        {
            return refuse("the brackets do not match");
        }
        if let Some(list) = enclosed(&text, '[', ']') {
            check_limit("ranges in a bag", list.clone().count(), MAX_RANGES)?;
            return list
                .map(parse_range)
                .collect::<Result<_, _>>()
                .map(Self::Ranges);
        }
        if let Some(list) = enclosed(&text, '{', '}') {
            check_limit("set items in a bag", list.clone().count(), MAX_SET_ITEMS)?;
            return Items::distinct(list).map(Self::Set);
        }
        if text.contains(['[', '{']) {
            return refuse("one pair of brackets must enclose the whole value");
        }
        Ok(match text.parse::<f64>() {
            Ok(number) if number.is_finite() && number >= 0.0 => Self::Number(number),
            _ => Self::Text(text),
        })
    }
}

fn is_balanced(text: &str, open: char, close: char) -> bool {
    let depth = text
        .matches([open, close])
        .try_fold(0_usize, |depth, bracket| {
            if bracket.starts_with(open) {
                Some(depth + 1)
            } else {
                depth.checked_sub(1)
            }
        });
    depth == Some(0)
}

fn enclosed(text: &str, open: char, close: char) -> Option<impl Iterator<Item = &str> + Clone> {
    let inside = text.strip_prefix(open)?.strip_suffix(close)?;
    (!inside.contains(['[', '{'])).then(|| pieces(inside, &[',', '\n']))
}

fn parse_range(text: &str) -> Result<RangeInclusive<u64>, ResourceError> {
    let ends = text
        .split_once('-')
        .and_then(|(first, last)| first.parse().ok().zip(last.parse().ok()));
    let cause = "a range is two whole numbers, as in `80-90` or `443-443`";
    let (first, last) = ends.ok_or_else(|| ResourceError::syntax(text, cause))?;
    ordered_range(first, last)
}

pub(super) fn ordered_range(first: u64, last: u64) -> Result<RangeInclusive<u64>, ResourceError> {
    if first > last {
        let cause = "the range ends before it begins";
        return Err(ResourceError::invalid(
            format_args!("{first}-{last}"),
            cause,
        ));
    }
    Ok(first..=last)
}
