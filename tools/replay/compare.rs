//! Holds what a line expects against what happened, and shows both if they differ.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::error::Fault;
use crate::table::indented;

pub(super) fn mismatch(title: &str, header: &[&str], rows: Vec<Vec<String>>) -> Fault {
    Fault::Mismatch(format!("{title}\n{}", indented(header, rows).trim_end()))
}

/// An item of an unordered expectation.
pub(super) trait Expected {
    /// The plural, for messages.
    const WHAT: &str;
    /// The fields that tell one item from the others.
    const KEY: &[&str];

    fn key(&self) -> Vec<&str>;
    /// The rest of it.
    fn content(&self) -> impl Display;
    fn is_met_by(&self, actual: &Self) -> bool;

    /// How many of its optional fields it leaves open.
    fn open_fields(&self) -> usize {
        0
    }
}

/// Requires the same items, in any order, and gives for each actual item the one that it meets.
/// A mismatch shows both sides, with `!` where they differ.
pub(super) fn compare<'a, T: Expected + 'a>(
    expected: &'a [T],
    actual: impl IntoIterator<Item = &'a T>,
) -> Result<Vec<&'a T>, Fault> {
    let actual: Vec<&T> = actual.into_iter().collect();
    let mut by_key: BTreeMap<Vec<&str>, (Vec<&T>, Vec<usize>)> = BTreeMap::new();
    for item in expected {
        by_key.entry(item.key()).or_default().0.push(item);
    }
    for (index, item) in actual.iter().enumerate() {
        by_key.entry(item.key()).or_default().1.push(index);
    }
    let mut met = vec![None; actual.len()];
    let mut agreements = Vec::new();
    for (expected, indices) in by_key.values_mut() {
        // An item that leaves a field open must not take what a stricter one needs.
        expected.sort_by_key(|item| item.open_fields());
        let agrees = expected.len() == indices.len()
            && expected.iter().all(|&item| {
                let is_free =
                    |&&index: &&usize| met[index].is_none() && item.is_met_by(actual[index]);
                let found = indices.iter().find(is_free);
                found.inspect(|&&index| met[index] = Some(item)).is_some()
            });
        agreements.push(agrees);
    }
    if !agreements.contains(&false) {
        return Ok(met.into_iter().flatten().collect());
    }
    let cell = |items: &[&T]| match items {
        [] => "(none)".to_owned(),
        items => {
            let contents = items.iter().map(|item| item.content().to_string());
            contents.collect::<Vec<_>>().join(" and ")
        }
    };
    let rows = by_key
        .iter()
        .zip(agreements)
        .map(|((key, (expected, indices)), agrees)| {
            let mark = if agrees { "" } else { "!" };
            let names = std::iter::once(&mark).chain(key).map(ToString::to_string);
            let actual: Vec<&T> = indices.iter().map(|&index| actual[index]).collect();
            names.chain([cell(expected), cell(&actual)]).collect()
        });
    let header = [&[""], T::KEY, &["expected", "actual"]].concat();
    let title = format!("the {} differ", T::WHAT);
    Err(mismatch(&title, &header, rows.collect()))
}
