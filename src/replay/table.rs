//! Text in columns, and expected beside actual.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::error::Fault;

/// A longer cell pushes the rest of its own row along, and not every row.
const MAX_COLUMN_CHARS: usize = 72;

/// The text without control characters, which could rewrite a terminal's screen.
pub(super) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Indented lines, or nothing if there are no rows.
pub(super) fn columns(header: &[&str], rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let header = header.iter().map(ToString::to_string).collect();
    let rows: Vec<Vec<String>> = (std::iter::once(header).chain(rows))
        .map(|row: Vec<_>| row.iter().map(|cell| printable(cell)).collect())
        .collect();
    let width = |column: usize| {
        let widths = rows.iter().map(|row| row[column].chars().count());
        widths.max().unwrap_or(0).min(MAX_COLUMN_CHARS)
    };
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths);
        let padded: String = cells.map(|(cell, &n)| format!("  {cell:n$}")).collect();
        padded.trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub(super) fn mismatch(title: &str, header: &[&str], rows: Vec<Vec<String>>) -> Fault {
    Fault::Mismatch(format!("{title}\n{}", columns(header, rows).trim_end()))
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
}

/// Requires the same items, in any order. A mismatch shows both sides, with `!` where they differ.
pub(super) fn compare<'a, T: Expected + 'a>(
    expected: &'a [T],
    actual: impl IntoIterator<Item = &'a T>,
) -> Result<(), Fault> {
    let mut pairs: BTreeMap<Vec<&str>, [Vec<&T>; 2]> = BTreeMap::new();
    let expected = expected.iter().map(|item| (0, item));
    for (side, item) in expected.chain(actual.into_iter().map(|item| (1, item))) {
        pairs.entry(item.key()).or_default()[side].push(item);
    }
    let agrees = |[expected, actual]: &[Vec<&T>; 2]| match (&expected[..], &actual[..]) {
        ([expected], [actual]) => expected.is_met_by(actual),
        _ => false,
    };
    if pairs.values().all(agrees) {
        return Ok(());
    }
    let cell = |items: &Vec<&T>| match &items[..] {
        [] => "(none)".to_owned(),
        items => {
            let contents = items.iter().map(|item| item.content().to_string());
            contents.collect::<Vec<_>>().join(" and ")
        }
    };
    let rows = pairs.iter().map(|(key, sides)| {
        let mark = if agrees(sides) { "" } else { "!" };
        let names = std::iter::once(&mark).chain(key).map(ToString::to_string);
        names.chain(sides.iter().map(cell)).collect()
    });
    let header = [&[""], T::KEY, &["expected", "actual"]].concat();
    let title = format!("the {} differ", T::WHAT);
    Err(mismatch(&title, &header, rows.collect()))
}
