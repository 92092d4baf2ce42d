//! Sheets of nodes or tasks: delimited text with a header.
//!
//! A sheet is read in three steps. `header` finds the row of headers and what each column gives.
//! A first pass over the rows settles how the sheet writes numbers and dates. A second pass hands
//! each row of data to the reader of nodes or of tasks, which asks the row for its fields.

mod checks;
mod columns;
mod copies;
mod dates;
mod header;
mod mapping;
mod numbers;
mod row;
mod times;
mod unread;

use std::collections::BTreeSet;
use std::fmt::Display;

pub(super) use columns::Field;
pub(super) use copies::Copies;
pub(super) use mapping::{FileKind, Mapping};
pub(super) use row::Row;

use super::error::{ReadError, quoted};
use super::notes::Notes;
use super::records::{Records, Source};
use super::unsupported;
use checks::{check_cells, reason_to_skip};
use columns::Unit;
use dates::{evident_day_first, is_date};
use header::{Header, MAX_COLUMNS};
use numbers::{Notation, evident_mark, split_unit};

pub(super) struct Sheet<'a> {
    source: Source<'a>,
    header: Header,
}

impl<'a> Sheet<'a> {
    /// `None` if the text has no row that could be a header. `first_line` is the number of its first line.
    pub(super) fn find(text: &'a str, first_line: usize, mappings: &[Mapping]) -> Option<Self> {
        let header = Header::find(text, first_line, mappings)?;
        let source = Source {
            text,
            first_line,
            delimiter: header.delimiter,
            has_quotes: true,
        };
        Some(Self { source, header })
    }

    /// As [`Self::find`], for a sheet that must name a resource. `expected` says what the file should be.
    pub(super) fn open(
        text: &'a str,
        first_line: usize,
        mappings: &[Mapping],
        expected: &str,
    ) -> Result<Self, ReadError> {
        unsupported::check_header(text)?;
        let sheet = match Self::find(text, first_line, mappings) {
            Some(sheet) if sheet.header.has_resources() => return Ok(sheet),
            None if text.trim().is_empty() => return Err(ReadError::new("the file is empty")),
            sheet => sheet.filter(|sheet| sheet.header.record.filled_cells() > 1),
        };
        Err(unsupported::name_text(text).unwrap_or_else(|| match sheet {
            Some(sheet) => sheet.missing("no column gives CPUs, memory, disk or GPUs", "cpus"),
            None => ReadError::new(expected),
        }))
    }

    pub(super) fn has(&self, field: Field) -> bool {
        self.header.column(field).is_some()
    }

    /// Whether a column has this header, whatever its letter case and punctuation.
    pub(super) fn has_header(&self, name: &str) -> bool {
        !self.header.called(name).is_empty()
    }

    pub(super) fn has_durations(&self) -> bool {
        let has_beginning = self.has(Field::Arrival) || self.has(Field::Start);
        self.has(Field::Duration) || (has_beginning && self.has(Field::End))
    }

    /// The headers, for a message.
    pub(super) fn list(&self) -> String {
        self.header.list()
    }

    pub(super) fn header_error(&self, cause: impl Display) -> ReadError {
        self.header.error(cause)
    }

    /// A refusal that lists the columns, and the flag that would read one as `field`.
    pub(super) fn missing(&self, cause: &str, field: &str) -> ReadError {
        self.header_error(format_args!(
            "{cause}. The columns are {}. Say what one means with --column FIELD=HEADER[:UNIT], as in --column {field}=HEADER",
            self.list()
        ))
    }

    /// The column with this header, whatever its letter case and punctuation.
    pub(super) fn column(&self, name: &str) -> Result<usize, ReadError> {
        let cause = match self.header.called(name)[..] {
            [column] => return Ok(column),
            [] => format!(
                "no column is called {}; there are {}",
                quoted(name),
                self.list()
            ),
            _ => format!("two columns are called {}", quoted(name)),
        };
        Err(self.header_error(cause))
    }

    /// Calls `take` for each row of data. Notes the rows that are not data. It reads `fields`, and the column `extra`.
    pub(super) fn for_each_row(
        mut self,
        fields: &[Field],
        extra: Option<usize>,
        notes: &mut Notes,
        mut take: impl FnMut(&Row<'_>, &mut Notes) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        self.header
            .known
            .retain(|column| fields.contains(&column.field));
        self.check_columns()?;
        let mut is_first = true;
        let (header, notation) = (&self.header, self.notation());
        for record in Records::new(self.source) {
            let row = Row {
                header,
                notation,
                record: record?,
            };
            if row.line() == header.record.line {
                continue;
            }
            match reason_to_skip(&row) {
                Some(reason) => notes.add(reason, row.place()),
                None => {
                    if std::mem::take(&mut is_first) {
                        header.check_unread(fields, extra, &row.record)?;
                    }
                    check_cells(&row, notes)?;
                    take(&row, notes)?;
                }
            }
        }
        Ok(())
    }

    /// A decimal mark or an order of day and month holds if some cells show it and none shows the other.
    fn notation(&self) -> Notation {
        let (header, notation) = (&self.header, Notation::default());
        let (mut marks, mut orders) = (BTreeSet::new(), BTreeSet::new());
        for record in Records::new(self.source).flatten() {
            let row = Row {
                header,
                notation,
                record,
            };
            if reason_to_skip(&row).is_some() {
                continue;
            }
            for column in header
                .known
                .iter()
                .filter(|column| column.field.is_numeric())
            {
                match row.text(column.field) {
                    Some(text) if column.field.is_time() && is_date(text) => {
                        orders.extend(evident_day_first(text))
                    }
                    Some(text) if !text.contains(':') => {
                        marks.extend(evident_mark(split_unit(text).0))
                    }
                    _ => {}
                }
            }
        }
        let stated_order = header.known.iter().find_map(|column| match column.unit {
            Unit::Dates { day_first } => Some(day_first),
            _ => None,
        });
        Notation {
            has_semicolons: header.delimiter == b';',
            decimal_mark: marks.pop_first().filter(|_| marks.is_empty()),
            day_first: stated_order.or(orders.pop_first().filter(|_| orders.is_empty())),
        }
    }

    fn check_columns(&self) -> Result<(), ReadError> {
        let header = &self.header;
        if header.record.cells.len() > MAX_COLUMNS {
            return Err(self.header_error(format_args!(
                "a sheet can have at most {MAX_COLUMNS} columns"
            )));
        }
        for column in &header.known {
            if let Some(first) = header
                .column(column.field)
                .filter(|first| first.index != column.index)
            {
                let (first, second) = (header.describe(first.index), header.describe(column.index));
                return Err(self.header_error(format_args!(
                    "columns {first} and {second} mean the same; remove one, or choose with --column {}=HEADER",
                    column.field.name()
                )));
            }
        }

        Ok(())
    }
}
