//! From TOML text to a typed value, with a place for every refusal.

use std::fmt::Display;
use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

/// Why a policy is refused, and where in its text.
pub(super) struct Mistake {
    offset: usize,
    cause: String,
}

impl Mistake {
    pub(super) fn new(span: Range<usize>, cause: impl Display) -> Self {
        Self {
            offset: span.start,
            cause: cause.to_string(),
        }
    }

    /// The message, with the line and column in `text`, and the start of that line.
    pub(super) fn describe(&self, text: &str) -> String {
        const QUOTED_CHARS: usize = 60;
        const CAUSE_CHARS: usize = 600;
        let before = &text[..text.floor_char_boundary(self.offset)];
        let line_start = before.rfind('\n').map_or(0, |end| end + 1);
        let (line, column) = (
            before.split('\n').count(),
            before[line_start..].chars().count() + 1,
        );
        let written = text[line_start..].lines().next().unwrap_or("").trim();
        let written: String = written.chars().take(QUOTED_CHARS).collect();
        let cause: String = self.cause.chars().take(CAUSE_CHARS).collect();
        format!("line {line}, column {column}: {cause}, in `{written}`")
            .replace(char::is_control, " ")
    }
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        // Serde's words become TOML's.
        let cause = error
            .message()
            .replace("unknown field", "unknown key")
            .replace("a sequence", "a list");
        Self::new(error.span().unwrap_or(0..0), cause)
    }
}

/// A file's top table, with the format's own keys in lower case.
pub(super) struct Document<'a>(Spanned<DeTable<'a>>);

impl<'a> Document<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, Mistake> {
        let mut top = DeTable::parse(text)?;
        lower_keys(top.get_mut(), Keys::Top)?;
        Ok(Self(top))
    }

    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        Ok(T::deserialize(Deserializer::from(self.0.clone()))?)
    }
}

/// What the keys of a table are. Roles and resources keep their letter case.
#[derive(Clone, Copy, PartialEq)]
enum Keys {
    Top,
    Fields,
    Roles,
}

fn lower_keys(table: &mut DeTable<'_>, keys: Keys) -> Result<(), Mistake> {
    let mut entries: Vec<_> = std::mem::take(table).into_iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    for (mut key, mut value) in entries {
        if keys != Keys::Roles {
            key.get_mut().to_mut().make_ascii_lowercase();
        }
        // Serde would take a list's items as a table's fields, in order.
        let is_no_list = keys == Keys::Roles || matches!(&**key.get_ref(), "allocator" | "domain");
        if is_no_list && value.get_ref().is_array() {
            return Err(Mistake::new(key.span(), "this cannot be a list"));
        }
        let inner = match (keys, &**key.get_ref()) {
            (Keys::Top, "weights" | "quota") => Some(Keys::Roles),
            (Keys::Fields, "guarantees" | "limits") => None,
            _ => Some(Keys::Fields),
        };
        if let (DeValue::Table(table), Some(keys)) = (value.get_mut(), inner) {
            lower_keys(table, keys)?;
        }
        let span = key.span();
        if table.insert(key, value).is_some() {
            return Err(Mistake::new(span, "this key is given twice"));
        }
    }
    Ok(())
}
