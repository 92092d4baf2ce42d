//! A TOML value that knows its key and its place, so that every refusal can name them.

use std::fmt::Display;
use std::time::Duration;

use toml::de::DeValue;

use super::{PolicyFileError, Result};
use crate::{Quantities, Role, Scalar};

/// Resource names are case-sensitive, but nobody means `CPUS` to be a resource of its own.
const STANDARD_NAMES: [&str; 5] = ["cpus", "mem", "disk", "gpus", "ports"];

pub(super) fn error_at(text: &str, offset: usize, cause: impl Display) -> PolicyFileError {
    let before = &text[..text.floor_char_boundary(offset)];
    let line = before.split('\n').count();
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    PolicyFileError(format!("line {line}, column {column}: {cause}"))
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    text: &'a str,
    offset: usize,
    key: &'a str,
    value: &'a DeValue<'a>,
}

impl<'a> Entry<'a> {
    pub(super) fn root(text: &'a str, value: &'a DeValue<'a>) -> Self {
        Self {
            text,
            offset: 0,
            key: "",
            value,
        }
    }

    pub(super) fn key(&self) -> &'a str {
        self.key
    }

    pub(super) fn at(&self, cause: impl Display) -> PolicyFileError {
        error_at(self.text, self.offset, cause)
    }

    pub(super) fn refuse(&self, cause: impl Display) -> PolicyFileError {
        let key: String = self.key.chars().take(80).collect();
        self.at(format_args!("{key:?}: {cause}"))
    }

    fn expected(&self, what: &str) -> PolicyFileError {
        let found = self.value.type_str();
        self.refuse(format_args!("expected {what}, not this {found}"))
    }

    /// The entries of a table, in the order of the file.
    pub(super) fn table(&self) -> Result<Vec<Self>> {
        let table = self.value.as_table();
        let mut entries: Vec<Self> = (table.ok_or_else(|| self.expected("a table"))?.iter())
            .map(|(key, value)| Self {
                text: self.text,
                offset: key.span().start,
                key: key.get_ref(),
                value: value.get_ref(),
            })
            .collect();
        entries.sort_by_key(|entry| entry.offset);
        Ok(entries)
    }

    /// A table whose keys are among `known`, in any letter case, each at most once.
    pub(super) fn fields(&self, known: &[&'static str]) -> Result<Vec<(&'static str, Self)>> {
        let mut fields = Vec::new();
        for entry in self.table()? {
            let Some(name) = entry.key_among(known) else {
                let known = known.join(", ");
                return Err(entry.refuse(format_args!("unknown key; the keys here are {known}")));
            };
            if fields.iter().any(|&(seen, _)| seen == name) {
                return Err(entry.refuse("it is given twice"));
            }
            fields.push((name, entry));
        }
        Ok(fields)
    }

    fn key_among(&self, names: &[&'static str]) -> Option<&'static str> {
        let mut names = names.iter().copied();
        names.find(|name| name.eq_ignore_ascii_case(self.key))
    }

    pub(super) fn list<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        let items = self.value.as_array();
        (items.ok_or_else(|| self.expected("a list"))?.iter())
            .map(|item| {
                read(&Self {
                    offset: item.span().start,
                    value: item.get_ref(),
                    ..*self
                })
            })
            .collect()
    }

    /// The role that the key names.
    pub(super) fn role(&self) -> Result<Role> {
        self.key.parse().map_err(|error| self.at(error))
    }

    pub(super) fn text(&self) -> Result<String> {
        let text = self.value.as_str().map(str::to_owned);
        text.ok_or_else(|| self.expected("text in quotes"))
    }

    pub(super) fn flag(&self) -> Result<bool> {
        let flag = self.value.as_bool();
        flag.ok_or_else(|| self.expected("true or false"))
    }

    pub(super) fn count(&self) -> Result<usize> {
        let integer = self.value.as_integer();
        let integer = integer.ok_or_else(|| self.expected("a whole number"))?;
        usize::from_str_radix(integer.as_str(), integer.radix())
            .map_err(|_| self.refuse("the number is negative or too large"))
    }

    pub(super) fn number(&self) -> Result<f64> {
        match self.value {
            DeValue::Float(float) => float.as_str().parse().map_err(|error| self.refuse(error)),
            DeValue::Integer(_) => Ok(self.count()? as f64),
            _ => Err(self.expected("a number without quotes or a unit")),
        }
    }

    pub(super) fn duration(&self) -> Result<Duration> {
        let text = self.value.as_str();
        let text = text.ok_or_else(|| self.expected(r#"a time with a unit, such as "5s""#))?;
        humantime::parse_duration(text).map_err(|error| self.refuse(error))
    }

    /// Either `"cpus:2;mem:512"` or `{ cpus = 2, mem = 512 }`.
    pub(super) fn quantities(&self) -> Result<Quantities> {
        if let Some(text) = self.value.as_str() {
            return text.parse().map_err(|error| self.refuse(error));
        }
        let entries = self.table();
        let entries = entries.map_err(|_| self.expected(r#"amounts such as "cpus:2;mem:512""#))?;
        let amount = |entry: &Self| -> Result<(&str, Scalar)> {
            let name = entry.key_among(&STANDARD_NAMES).unwrap_or(entry.key);
            let item = format!("{name}:{}", entry.number()?).parse::<Quantities>();
            let amount = item.map_err(|error| entry.at(error))?.get(name);
            Ok((
                name,
                amount.ok_or_else(|| entry.refuse("this is no resource name"))?,
            ))
        };
        let quantities: Quantities = entries.iter().map(amount).collect::<Result<_>>()?;
        if quantities.iter().len() < entries.len() {
            return Err(self.refuse("a resource is given twice"));
        }
        Ok(quantities)
    }
}
