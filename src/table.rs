//! Rows of text in aligned columns, for the commands' summaries.

use std::fmt;

use comfy_table::presets::NOTHING;
use comfy_table::{ColumnConstraint, Width};

/// A longer cell goes on in the next line, so that it does not widen every row.
const WIDEST_COLUMN: u16 = 72;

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
        let line = |indent: &str, cells: &[String]| -> Vec<String> {
            let indents = std::iter::once(indent).chain(std::iter::repeat(""));
            let cells = indents.zip(cells);
            cells
                .map(|(indent, cell)| format!("{indent}{}", printable(cell)))
                .collect()
        };
        let mut table = comfy_table::Table::new();
        table.load_style(NOTHING).add_row(line("", &self.header));
        table.add_rows(self.rows.iter().map(|row| line("  ", row)));
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
            column.set_constraint(ColumnConstraint::UpperBoundary(Width::Fixed(WIDEST_COLUMN)));
        }
        writeln!(f, "{}", table.trim_fmt())
    }
}
