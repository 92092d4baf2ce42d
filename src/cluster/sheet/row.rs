//! The cells of one row, by what they mean.

use std::fmt::Display;

use super::columns::Unit;
use super::numbers::{parse_amount, split_unit};
use super::records::Record;
use super::times::{Time, parse_time};
use super::{Field, Header};
use crate::Scalar;
use crate::cluster::error::quoted;
use crate::cluster::{Notes, ReadError};

/// What people put in a cell to say that there is nothing.
const PLACEHOLDERS: [&str; 9] = [
    "-", "--", "\u{2013}", "\u{2014}", "n/a", "na", "none", "<none>", "null",
];

pub(in crate::cluster) struct Row<'a> {
    pub(super) header: &'a Header,
    pub(super) record: Record,
}

impl Row<'_> {
    pub(in crate::cluster) fn line(&self) -> usize {
        self.record.line
    }

    pub(in crate::cluster) fn place(&self) -> String {
        format!("line {}", self.line())
    }

    pub(in crate::cluster) fn has(&self, field: Field) -> bool {
        self.header.find(field).is_some()
    }

    /// `None` if the cell is empty.
    pub(in crate::cluster) fn cell(&self, column: usize) -> Option<&str> {
        self.record
            .cells
            .get(column)
            .filter(|text| !text.is_empty())
    }

    /// The first of `fields` that is filled in.
    pub(in crate::cluster) fn name(&self, fields: &[Field]) -> Option<&str> {
        fields
            .iter()
            .find_map(|field| self.cell(self.header.find(*field)?.0))
    }

    /// `None` if there is no such column, or the cell is empty or a placeholder.
    pub(in crate::cluster) fn text(&self, field: Field) -> Option<&str> {
        self.name(&[field]).filter(|text| {
            !PLACEHOLDERS
                .iter()
                .any(|nothing| text.eq_ignore_ascii_case(nothing))
        })
    }

    pub(in crate::cluster) fn error_in(&self, column: usize, cause: impl Display) -> ReadError {
        let place = format!("{}, column {}", self.place(), self.header.describe(column));
        ReadError::at(
            place,
            format_args!("{} {cause}", quoted(self.cell(column).unwrap_or(""))),
        )
    }

    /// `cause` finishes a sentence that starts with the cell.
    pub(in crate::cluster) fn error(&self, field: Field, cause: impl Display) -> ReadError {
        match self.header.find(field) {
            Some((column, _)) => self.error_in(column, cause),
            None => ReadError::at(self.place(), cause),
        }
    }

    /// An absent amount is 0.
    pub(in crate::cluster) fn amount(
        &self,
        field: Field,
        notes: &mut Notes,
    ) -> Result<Scalar, ReadError> {
        let Some((column, Unit::Amount(unit))) = self.header.find(field) else {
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
                format_args!("column {}", self.header.describe(column)),
            );
        }
        parse_amount(text, field, unit, self.header.notation)
            .map_err(|cause| self.error(field, cause))
    }

    /// CPUs, memory and disk.
    pub(in crate::cluster) fn sizes(
        &self,
        notes: &mut Notes,
    ) -> Result<[(&'static str, Scalar); 3], ReadError> {
        Ok([
            ("cpus", self.amount(Field::Cpus, notes)?),
            ("mem", self.amount(Field::Mem, notes)?),
            ("disk", self.amount(Field::Disk, notes)?),
        ])
    }

    pub(in crate::cluster) fn whole(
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

    /// What to append to the name of each copy that the row stands for, if `made` exist already.
    pub(in crate::cluster) fn suffixes(
        &self,
        made: usize,
        limit: usize,
        notes: &mut Notes,
    ) -> Result<impl Iterator<Item = String> + use<>, ReadError> {
        let count = match self.text(Field::Count) {
            Some(_) => usize::try_from(self.whole(Field::Count, notes)?.millis() / 1000)
                .unwrap_or(usize::MAX),
            None if self.has(Field::Count) => {
                notes.add("An empty count was read as 1", self.place());
                1
            }
            None => 1,
        };
        if count > limit - made {
            return Err(self.error(
                Field::Count,
                format_args!("takes the file past the limit of {limit} entries"),
            ));
        }
        if count == 0 {
            notes.add("Left out, since its count is 0", self.place());
        }
        Ok((1..=count).map(move |copy| {
            if count == 1 {
                String::new()
            } else {
                format!("-{copy}")
            }
        }))
    }

    pub(in crate::cluster) fn time(&self, field: Field) -> Result<Option<Time>, ReadError> {
        let (Some((_, Unit::Milliseconds(unit))), Some(text)) =
            (self.header.find(field), self.text(field))
        else {
            return Ok(None);
        };
        parse_time(text, unit, self.header.notation)
            .map(Some)
            .map_err(|cause| self.error(field, cause))
    }
}
