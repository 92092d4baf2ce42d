//! Rows of text in aligned columns, for all that the commands print.

use std::fmt;

use comfy_table::presets::NOTHING;
use comfy_table::{ColumnConstraint, Width};

/// A longer cell goes on in the next line, so that it does not widen every row.
const WIDEST_COLUMN: u16 = 72;
const INDENT: &str = "  ";

/// A table that prints with no borders, and with its rows indented under the header.
pub(crate) struct Table {
    /// The first cell is the title. The others are empty in a list of names and values.
    pub(crate) header: Vec<String>,
    pub(crate) rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self {
            header: header.iter().map(|&cell| cell.to_owned()).collect(),
            rows: rows.into_iter().collect(),
        }
    }
}

/// The text without control characters, so that a name from a file cannot move the cursor.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = std::iter::once(("", &self.header));
        let rows = self.rows.iter().map(|row| (INDENT, row));
        f.write_str(&align(header.chain(rows), Some(WIDEST_COLUMN)))
    }
}

/// A header and its rows, all indented and with no cell wrapped, so that a cell can be copied.
/// It is empty if there are no rows.
pub(crate) fn indented(header: &[&str], rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let Table { header, rows } = Table::new(header, rows);
    let lines = std::iter::once(&header).chain(&rows);
    align(lines.map(|cells| (INDENT, cells)), None)
}

/// Each line is its indent and its cells.
fn align<'a>(
    lines: impl Iterator<Item = (&'a str, &'a Vec<String>)>,
    widest_column: Option<u16>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(NOTHING);
    for (indent, cells) in lines {
        let indents = std::iter::once(indent).chain(std::iter::repeat(""));
        let cells = indents.zip(cells);
        table.add_row(cells.map(|(indent, cell)| format!("{indent}{}", printable(cell))));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
        if let Some(width) = widest_column {
            column.set_constraint(ColumnConstraint::UpperBoundary(Width::Fixed(width)));
        }
    }
    table.trim_fmt() + "\n"
}
