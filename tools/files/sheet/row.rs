//! The cells of one row, by what they mean.

use std::fmt::Display;

use super::columns::{Field, Rank, Unit};
use super::dates::EITHER_ORDER;
use super::header::{Column, Header};
use super::numbers::{Notation, TOO_LARGE, parse_amount, split_unit};
use super::times::{Time, parse_time};
use crate::files::records::Record;

use crate::files::error::{ReadError, quoted};
use crate::files::notes::Notes;
use apportion::Scalar;
use apportion::limits::{MAX_NAME_BYTES, MAX_TAINTS};

/// What people put in a cell to say that there is nothing.
const PLACEHOLDERS: [&str; 10] = [
    "-", "--", "\u{2013}", "\u{2014}", "n/a", "na", "none", "<none>", "null", "(null)",
];

pub(in crate::files) struct Row<'a> {
    pub(super) header: &'a Header,
    pub(super) notation: Notation,
    pub(super) record: Record,
}

impl Row<'_> {
    pub(in crate::files) fn line(&self) -> usize {
        self.record.line
    }

    pub(in crate::files) fn place(&self) -> String {
        format!("line {}", self.line())
    }

    pub(in crate::files) fn has(&self, field: Field) -> bool {
        self.header.column(field).is_some()
    }

    /// Whether the user named this field's column with `--column`.
    pub(in crate::files) fn is_named(&self, field: Field) -> bool {
        self.header
            .column(field)
            .is_some_and(|column| column.rank == Rank::Named)
    }

    /// `None` if the cell is empty.
    pub(in crate::files) fn cell(&self, column: usize) -> Option<&str> {
        self.record
            .cells
            .get(column)
            .filter(|text| !text.is_empty())
    }

    /// The first of `fields` that is filled in.
    pub(in crate::files) fn name(&self, fields: &[Field]) -> Option<&str> {
        fields
            .iter()
            .find_map(|field| self.cell(self.header.column(*field)?.index))
    }

    /// `None` if there is no such column, or the cell is empty or a placeholder.
    pub(in crate::files) fn text(&self, field: Field) -> Option<&str> {
        self.name(&[field]).filter(|text| {
            !PLACEHOLDERS
                .iter()
                .any(|nothing| text.eq_ignore_ascii_case(nothing))
        })
    }

    pub(in crate::files) fn error_in(&self, column: usize, cause: impl Display) -> ReadError {
        let place = format!("{}, column {}", self.place(), self.header.describe(column));
        ReadError::at(
            place,
            format_args!("{} {cause}", quoted(self.cell(column).unwrap_or(""))),
        )
    }

    /// `cause` finishes a sentence that starts with the cell.
    pub(in crate::files) fn error(&self, field: Field, cause: impl Display) -> ReadError {
        match self.header.column(field) {
            Some(column) => self.error_in(column.index, cause),
            None => ReadError::at(self.place(), cause),
        }
    }

    /// An absent amount is 0.
    pub(in crate::files) fn amount(
        &self,
        field: Field,
        notes: &mut Notes,
    ) -> Result<Scalar, ReadError> {
        let Some(Column {
            index,
            unit: Unit::Amount(unit),
            ..
        }) = self.header.column(field)
        else {
            return Ok(Scalar::ZERO);
        };
        let Some(text) = self.text(field) else {
            if matches!(field, Field::Cpus | Field::Mem) {
                notes.add(
                    "An empty cell for CPUs or memory was read as 0",
                    self.place(),
                );
            }
            return Ok(Scalar::ZERO);
        };
        if matches!(split_unit(text).1, "k" | "M" | "G" | "T" | "P" | "E") {
            let reason =
                "Units such as G were read as powers of 1000, as in Kubernetes; write Gi for 1024";
            notes.add(
                reason,
                format_args!("column {}", self.header.describe(index)),
            );
        }
        parse_amount(text, field, unit, self.notation).map_err(|cause| self.error(field, cause))
    }

    /// The names in a cell such as `a|b`.
    pub(in crate::files) fn list(&self, field: Field) -> Vec<String> {
        let names = self
            .text(field)
            .unwrap_or_default()
            .split(['|', ',', ';'])
            .map(str::trim);
        names
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect()
    }

    /// The keys of taints or tolerations such as `dedicated=ml:NoSchedule`. A mere preference is left out.
    pub(in crate::files) fn taint_keys(&self, field: Field) -> Result<Vec<String>, ReadError> {
        let binding = self
            .list(field)
            .into_iter()
            .filter(|taint| !taint.ends_with(":PreferNoSchedule"));
        let keys: Vec<String> = binding
            .filter_map(|taint| taint.split(['=', ':']).next().map(str::to_owned))
            .collect();
        if keys.len() > MAX_TAINTS
            || keys
                .iter()
                .any(|key| !(1..=MAX_NAME_BYTES).contains(&key.len()))
        {
            return Err(self.error(
                field,
                format_args!("must list at most {MAX_TAINTS} keys, of 1 to {MAX_NAME_BYTES} bytes"),
            ));
        }
        Ok(keys)
    }

    /// CPUs, memory and disk.
    pub(in crate::files) fn sizes(
        &self,
        notes: &mut Notes,
    ) -> Result<[(&'static str, Scalar); 3], ReadError> {
        Ok([
            ("cpus", self.amount(Field::Cpus, notes)?),
            ("mem", self.amount(Field::Mem, notes)?),
            ("disk", self.amount(Field::Disk, notes)?),
        ])
    }

    pub(in crate::files) fn whole(
        &self,
        field: Field,
        notes: &mut Notes,
    ) -> Result<Scalar, ReadError> {
        let amount = self.amount(field, notes)?;
        if amount.millis() % 1000 != 0 {
            return Err(self.error(field, "must be a whole number"));
        }
        Ok(amount)
    }

    /// A whole number of things, or `None` if the cell is empty.
    pub(in crate::files) fn count(
        &self,
        field: Field,
        notes: &mut Notes,
    ) -> Result<Option<usize>, ReadError> {
        if self.text(field).is_none() {
            return Ok(None);
        }
        let count = self.whole(field, notes)?.millis() / 1000;
        Ok(Some(count.try_into().unwrap_or(usize::MAX)))
    }

    /// Reads yes or no. `own_words` are the field's own words for them.
    pub(in crate::files) fn yes_or_no(
        &self,
        field: Field,
        own_words: [&str; 2],
    ) -> Result<Option<bool>, ReadError> {
        match self.name(&[field]).map(str::to_lowercase).as_deref() {
            None => Ok(None),
            Some("yes" | "y" | "true" | "1") => Ok(Some(true)),
            Some("no" | "n" | "false" | "0") => Ok(Some(false)),
            Some(word) if own_words.contains(&word) => Ok(Some(word == own_words[0])),
            Some(_) => Err(self.error(field, "must be yes or no")),
        }
    }

    /// `None` if there is no such column or the cell gives no time.
    pub(in crate::files) fn time(&self, field: Field) -> Result<Option<Time>, ReadError> {
        let text = self
            .text(field)
            .filter(|text| !text.eq_ignore_ascii_case("unknown"));
        let (Some(column), Some(text)) = (self.header.column(field), text) else {
            return Ok(None);
        };
        parse_time(text, column.unit, self.notation)
            .map(Some)
            .map_err(|cause| {
                let flag = |unit| self.header.flag(field, unit);
                match cause {
                    EITHER_ORDER => {
                        self.error(field, format_args!("{cause}, as in {}", flag("dmy")))
                    }
                    TOO_LARGE => self.error(
                        field,
                        format_args!("{cause}; for milliseconds, give {}", flag("ms")),
                    ),
                    _ => self.error(field, cause),
                }
            })
    }

    /// The flag that gives this field's column another unit.
    pub(in crate::files) fn flag(&self, field: Field, unit: &str) -> String {
        self.header.flag(field, unit)
    }
}
