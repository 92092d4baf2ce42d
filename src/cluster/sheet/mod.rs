//! Sheets of nodes or tasks: finds the header, and hands out the rows that hold data.

mod columns;
mod numbers;
mod records;
mod row;
mod times;

use std::collections::BTreeSet;

pub(super) use columns::Field;
pub(super) use row::Row;
pub(super) use times::Time;

use super::error::quoted;
use super::{Notes, ReadError};
use crate::limits::MAX_NAME_BYTES;
use columns::{Unit, header_key, recognize};
use numbers::{Notation, evident_mark, split_unit};
use records::{Record, Records};

const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];
/// The header is among this many rows, blank ones aside, and this many bytes.
const HEADER_ROWS: usize = 50;
const HEADER_BYTES: usize = 1 << 20;
const MAX_COLUMNS: usize = 16_384;

struct Header {
    record: Record,
    known: Vec<(usize, Field, Unit)>,
    notation: Notation,
}

impl Header {
    fn new(record: Record, delimiter: u8) -> Self {
        let cells = record.cells.iter().take(MAX_COLUMNS).enumerate();
        let known = cells.filter_map(|(column, cell)| {
            recognize(cell).map(|(field, unit)| (column, field, unit))
        });
        Self {
            known: known.collect(),
            record,
            notation: Notation {
                has_semicolons: delimiter == b';',
                decimal_mark: None,
            },
        }
    }

    fn find(&self, wanted: Field) -> Option<(usize, Unit)> {
        let mut known = self.known.iter();
        known
            .find(|(_, field, _)| *field == wanted)
            .map(|&(column, _, unit)| (column, unit))
    }

    fn describe(&self, column: usize) -> String {
        match self.record.cells.get(column) {
            None | Some("") => (column + 1).to_string(),
            Some(name) => format!("{} ({})", column + 1, quoted(name)),
        }
    }
}

pub(super) struct Sheet<'a> {
    text: &'a str,
    delimiter: u8,
    header: Header,
}

impl<'a> Sheet<'a> {
    /// Takes as the header the first row, under any delimiter, that names the most known columns.
    /// `None` if no row names a resource.
    pub(super) fn find(text: &'a str) -> Option<Self> {
        let top = &text[..text.floor_char_boundary(HEADER_BYTES)];
        let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
            let records = Records::new(top, delimiter).take(HEADER_ROWS).flatten();
            records.map(move |record| Self {
                text,
                delimiter,
                header: Header::new(record, delimiter),
            })
        });
        candidates
            .filter(|sheet| {
                sheet
                    .header
                    .known
                    .iter()
                    .any(|(_, field, _)| field.is_resource())
            })
            .min_by_key(|sheet| std::cmp::Reverse(sheet.header.known.len()))
    }

    pub(super) fn has(&self, field: Field) -> bool {
        self.header.find(field).is_some()
    }

    pub(super) fn has_durations(&self) -> bool {
        self.has(Field::Duration) || (self.has(Field::Arrival) && self.has(Field::End))
    }

    pub(super) fn header_error(&self, cause: impl std::fmt::Display) -> ReadError {
        ReadError::at(format_args!("line {}", self.header.record.line), cause)
    }

    /// The column with this header, whatever its letter case and punctuation.
    pub(super) fn column(&self, name: &str) -> Result<usize, ReadError> {
        let (cells, key) = (&self.header.record.cells, header_key(name));
        let mut matching = cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty() && header_key(cell) == key);
        match (matching.next(), matching.next()) {
            (Some((column, _)), None) => Ok(column),
            (Some(_), Some(_)) => {
                Err(self.header_error(format_args!("two columns are called {}", quoted(name))))
            }
            (None, _) => {
                let names: Vec<_> = cells.iter().take(40).map(quoted).collect();
                let cause = format_args!(
                    "no column is called {}; there are {}",
                    quoted(name),
                    names.join(", ")
                );
                Err(self.header_error(cause))
            }
        }
    }

    /// Calls `take` for each row of data. Notes the rows that are not data, and the columns that are
    /// neither one of `fields` nor `extra`.
    pub(super) fn for_each_row(
        mut self,
        fields: &[Field],
        extra: Option<usize>,
        notes: &mut Notes,
        mut take: impl FnMut(&Row<'_>, &mut Notes) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        self.header
            .known
            .retain(|(_, field, _)| fields.contains(field));
        self.check_columns(extra, notes)?;
        self.header.notation.decimal_mark = self.decimal_mark();
        let header = &self.header;
        for record in Records::new(self.text, self.delimiter) {
            let row = Row {
                header,
                record: record?,
            };
            if row.line() == header.record.line {
                continue;
            }
            match reason_to_skip(&row) {
                Some(reason) => notes.add(reason, row.place()),
                None => {
                    check_cells(&row, notes)?;
                    take(&row, notes)?;
                }
            }
        }
        Ok(())
    }

    /// The decimal mark, if some numbers show one and none shows the other.
    fn decimal_mark(&self) -> Option<char> {
        let mut marks = BTreeSet::new();
        for record in Records::new(self.text, self.delimiter).flatten() {
            let row = Row {
                header: &self.header,
                record,
            };
            let fields = self
                .header
                .known
                .iter()
                .map(|known| known.1)
                .filter(|field| field.is_numeric());
            let numbers = fields
                .filter_map(|field| row.text(field))
                .map(|text| split_unit(text).0);
            let shown: Vec<char> = numbers
                .filter(|number| !number.contains(':'))
                .filter_map(evident_mark)
                .collect();
            if !shown.is_empty() && reason_to_skip(&row).is_none() {
                marks.extend(shown);
            }
        }
        marks.pop_first().filter(|_| marks.is_empty())
    }

    fn check_columns(&self, extra: Option<usize>, notes: &mut Notes) -> Result<(), ReadError> {
        let header = &self.header;
        if header.record.cells.len() > MAX_COLUMNS {
            return Err(self.header_error(format_args!(
                "a sheet can have at most {MAX_COLUMNS} columns"
            )));
        }
        for &(column, field, _) in &header.known {
            if let Some((first, _)) = header.find(field).filter(|(first, _)| *first != column) {
                let (first, second) = (header.describe(first), header.describe(column));
                return Err(self.header_error(format_args!(
                    "columns {first} and {second} mean the same; remove or rename one"
                )));
            }
        }
        for (column, name) in header.record.cells.iter().enumerate() {
            let is_used =
                extra == Some(column) || header.known.iter().any(|known| known.0 == column);
            if !is_used && !name.is_empty() {
                notes.add(
                    "Columns left out, since nothing is read from that header",
                    quoted(name),
                );
            }
        }
        Ok(())
    }
}

fn reason_to_skip(row: &Row<'_>) -> Option<&'static str> {
    let (header, cells) = (row.header, &row.record.cells);
    let first = cells
        .iter()
        .find(|cell| !cell.is_empty())
        .unwrap_or_default();
    let is_sum = |cell: &str| {
        let words = ["total", "totals", "sum", "subtotal", "grand total"];
        words
            .iter()
            .any(|word| cell.trim_end_matches(':').eq_ignore_ascii_case(word))
    };
    let repeats = |&(column, ..): &(usize, _, _)| {
        cells
            .get(column)
            .is_some_and(|cell| cell.eq_ignore_ascii_case(&header.record.cells[column]))
    };
    let is_remark = || {
        first.len() == cells.as_slice().len()
            && first.contains(' ')
            && !first.starts_with(char::is_numeric)
    };
    if row.line() < header.record.line {
        Some("Left out, since it is above the header")
    } else if cells[0].starts_with('#') && !is_spreadsheet_error(&cells[0]) {
        Some("Left out, since it is a comment")
    } else if is_sum(first)
        || row
            .name(&[Field::Hostname, Field::Name, Field::Id])
            .is_some_and(is_sum)
    {
        Some("Left out, since it is a row of totals")
    } else if header.known.iter().all(repeats) {
        Some("Left out, since it repeats the header")
    } else if is_remark()
        || header
            .known
            .iter()
            .all(|known| !known.1.is_resource() || row.text(known.1).is_none())
    {
        Some("Left out, since it has no resources")
    } else {
        None
    }
}

/// `#N/A`, `#REF!` and `#NAME?` are a formula's failures, not comments.
fn is_spreadsheet_error(cell: &str) -> bool {
    cell == "#N/A" || (cell.ends_with(['!', '?']) && !cell.contains(char::is_lowercase))
}

fn check_cells(row: &Row<'_>, notes: &mut Notes) -> Result<(), ReadError> {
    let (names, cells) = (&row.header.record.cells, &row.record.cells);
    for (column, _) in cells
        .iter()
        .enumerate()
        .filter(|(_, cell)| !cell.is_empty())
    {
        match names.get(column) {
            None => {
                let cause =
                    "is past the last header; put quotes around a cell that holds the delimiter";
                return Err(row.error_in(column, cause));
            }
            Some("") => notes.add("Columns left out, since they have no header", column + 1),
            Some(_) => {}
        }
    }
    if row
        .header
        .known
        .iter()
        .any(|&(column, ..)| column >= cells.len())
    {
        notes.add(
            "Shorter than the header, so the last cells were read as empty",
            row.place(),
        );
    }
    let is_long = |field: &Field| {
        row.name(&[*field])
            .is_some_and(|name| name.len() > MAX_NAME_BYTES)
    };
    match [Field::Id, Field::Name, Field::Hostname]
        .into_iter()
        .find(is_long)
    {
        Some(field) => Err(row.error(field, format_args!("is longer than {MAX_NAME_BYTES} bytes"))),
        None => Ok(()),
    }
}
