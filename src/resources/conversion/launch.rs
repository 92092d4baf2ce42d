//! What the parts of one launch may not have in common.

use std::collections::{BTreeMap, BTreeSet};

use super::{check_distinct_volumes, require};
use crate::resources::ranges::{Spans, repeated_number};
use crate::resources::{ResourceError, Resources, Value};

/// The checks across the tasks and the executor of one launch. Each part needs `check_operand` too.
#[inline]
pub(crate) fn check_launch(parts: &[&Resources]) -> Result<(), ResourceError> {
    if !parts.iter().all(|part| part.is_inline()) {
        return check_other_launch(parts);
    }
    let with_ports = parts
        .iter()
        .map(|part| part.inline_ports())
        .filter(|ports| !ports.is_empty());
    if with_ports.clone().nth(1).is_none() {
        return Ok(());
    }
    check_claimed_once(
        "ports",
        with_ports
            .flat_map(|ports| ports.spans())
            .copied()
            .collect(),
    )
}

fn check_claimed_once(name: &str, mut spans: Spans) -> Result<(), ResourceError> {
    repeated_number(&mut spans).map_or(Ok(()), |number| {
        Err(ResourceError::unsuitable(
            name,
            format_args!("{number} is claimed twice"),
        ))
    })
}

fn check_other_launch(parts: &[&Resources]) -> Result<(), ResourceError> {
    check_distinct_volumes(&parts.iter().copied().sum())?;
    let entries: Vec<_> = parts.iter().flat_map(|part| part.entries()).collect();
    let (mut revocable, mut items) = (BTreeMap::new(), BTreeSet::new());
    let mut spans = BTreeMap::<_, Spans>::new();
    for resource in entries.iter().map(|entry| &entry.resource) {
        let name = resource.name();
        let unmixed =
            *revocable.entry(name).or_insert(resource.is_revocable()) == resource.is_revocable();
        require(
            unmixed,
            name,
            "one launch cannot use it both as revocable and not",
        )?;
        match resource.value() {
            Value::Scalar(_) => {}
            Value::Ranges(ranges) => spans
                .entry(name)
                .or_default()
                .extend_from_slice(ranges.spans()),
            Value::Set(set) => {
                if let Some(item) = set.iter().find(|item| !items.insert((name, *item))) {
                    return Err(ResourceError::unsuitable(
                        name,
                        format_args!("{item:?} is claimed twice"),
                    ));
                }
            }
        }
    }
    spans
        .into_iter()
        .try_for_each(|(name, spans)| check_claimed_once(name, spans))
}
