//! The row of headers: which row it is, and which column gives each field.

use std::cmp::Reverse;
use std::fmt::Display;

use super::columns::{Field, Rank, Unit, default_unit, header_key, recognize};
use super::mapping::Mapping;
use crate::files::error::{ReadError, quoted};
use crate::files::records::{Record, Source};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
pub(super) const MAX_COLUMNS: usize = 16_384;
const COLUMNS_SHOWN: usize = 40;

#[derive(Clone, Copy)]
pub(super) struct Column {
    pub(super) index: usize,
    pub(super) field: Field,
    pub(super) unit: Unit,
    pub(super) rank: Rank,
}

pub(super) struct Header {
    pub(super) record: Record,
    pub(super) delimiter: u8,
    /// The columns that are read. A field has several only if their headers have the same rank.
    pub(super) known: Vec<Column>,
    /// The fields that the user has said no column gives.
    pub(super) dropped: Vec<Field>,
}

impl Header {
    /// The first row, under any delimiter, that names a resource and the most known columns.
    /// If none names a resource it is the widest, so that a refusal can list its cells.
    pub(super) fn find(text: &str, first_line: usize, mappings: &[Mapping]) -> Option<Self> {
        let mut candidates = Vec::new();
        for delimiter in DELIMITERS {
            let source = Source {
                text,
                first_line,
                delimiter,
                has_quotes: true,
            };
            let mut widest_without_numbers = 0;
            for record in source.first_rows() {
                // A row with numbers under a row of words is data, even if a cell says `gpu`.
                if !record.cells.iter().any(is_number) {
                    widest_without_numbers = widest_without_numbers.max(record.filled_cells());
                } else if record.filled_cells() <= widest_without_numbers {
                    continue;
                }
                candidates.push(Self::new(record, delimiter, mappings));
            }
        }
        candidates
            .into_iter()
            .min_by_key(|header| match header.has_resources() {
                true => Reverse((true, header.known.len())),
                false => Reverse((false, header.record.filled_cells())),
            })
    }

    fn new(record: Record, delimiter: u8, mappings: &[Mapping]) -> Self {
        let mut header = Self {
            record,
            delimiter,
            known: Vec::new(),
            dropped: mappings
                .iter()
                .filter(|each| each.drops(each.field))
                .map(|each| each.field)
                .collect(),
        };
        let mut columns: Vec<Column> = mappings
            .iter()
            .flat_map(|each| header.mapped(each))
            .collect();
        let named: Vec<usize> = columns.iter().map(|column| column.index).collect();
        for (index, cell) in header.record.cells.iter().take(MAX_COLUMNS).enumerate() {
            if let Some((field, unit, rank)) = recognize(cell)
                && !named.contains(&index)
                && !header.dropped.contains(&field)
            {
                columns.push(Column {
                    index,
                    field,
                    unit,
                    rank,
                });
            }
        }
        header.tell_walltime(&mut columns);
        columns.sort_by_key(|column| column.rank);
        for column in columns {
            // A trace often names both a job and its task, and either will do.
            let is_label = matches!(column.field, Field::Id | Field::Name);
            let best = header.column(column.field);
            if best.is_none_or(|best| best.rank == column.rank && !is_label) {
                header.known.push(column);
            }
        }
        header
    }

    /// `walltime` is how long a job ran only if nothing else says so. Otherwise it is what the job asked for.
    fn tell_walltime(&self, columns: &mut Vec<Column>) {
        let is_walltime = |column: &Column| {
            column.rank != Rank::Named && header_key(&self.record.cells[column.index]) == "walltime"
        };
        let tells_length = |column: &Column| {
            matches!(column.field, Field::Duration | Field::End) && !is_walltime(column)
        };
        if columns.iter().any(tells_length) {
            columns
                .iter_mut()
                .filter(|column| is_walltime(column))
                .for_each(|column| column.field = Field::TimeLimit);
            columns.retain(|column| {
                column.rank == Rank::Named || !self.dropped.contains(&column.field)
            });
        }
    }

    fn mapped(&self, mapping: &Mapping) -> Vec<Column> {
        let field = mapping.field;
        let column = |index| {
            let own = recognize(&self.record.cells[index]).filter(|own| own.0 == field);
            let unit = mapping
                .unit
                .or(own.map(|own| own.1))
                .unwrap_or(default_unit(field));
            Column {
                index,
                field,
                unit,
                rank: Rank::Named,
            }
        };
        self.called(&mapping.header)
            .into_iter()
            .map(column)
            .collect()
    }

    /// The columns with exactly this header, or else with it in any letter case and punctuation.
    pub(super) fn called(&self, name: &str) -> Vec<usize> {
        let select = |matches: &dyn Fn(&str) -> bool| -> Vec<usize> {
            let cells = self.record.cells.iter().take(MAX_COLUMNS).enumerate();
            let found = cells.filter(|(_, cell)| !cell.is_empty() && matches(cell));
            found.map(|(index, _)| index).collect()
        };
        let (exact, key) = (select(&|cell| cell == name), header_key(name));
        match exact.is_empty() && !key.is_empty() {
            true => select(&|cell| header_key(cell) == key),
            false => exact,
        }
    }

    pub(super) fn column(&self, field: Field) -> Option<Column> {
        self.known
            .iter()
            .find(|column| column.field == field)
            .copied()
    }

    pub(super) fn has_resources(&self) -> bool {
        self.known.iter().any(|column| column.field.is_resource())
    }

    pub(super) fn describe(&self, column: usize) -> String {
        match self.record.cells.get(column) {
            None | Some("") => (column + 1).to_string(),
            Some(name) => format!("{} ({})", column + 1, quoted(name)),
        }
    }

    /// The flag that gives this field's column another unit.
    pub(super) fn flag(&self, field: Field, unit: &str) -> String {
        let cell = self
            .column(field)
            .map_or("HEADER", |column| &self.record.cells[column.index]);
        // Headers match whatever their punctuation, so this one needs no quotes in a shell.
        let header = cell.replace(|c: char| !c.is_alphanumeric(), "_");
        format!(
            "--column {}={}:{unit}",
            field.name(),
            header.trim_matches('_')
        )
    }

    pub(super) fn list(&self) -> String {
        let cells = &self.record.cells;
        let names: Vec<_> = cells.iter().take(COLUMNS_SHOWN).map(quoted).collect();
        match cells.len() - names.len() {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }

    pub(super) fn error(&self, cause: impl Display) -> ReadError {
        match self.record.line {
            0 => ReadError::new(cause),
            line => ReadError::at(format_args!("line {line}"), cause),
        }
    }
}

fn is_number(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic)
}
