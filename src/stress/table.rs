//! Rows of text, and how a terminal shows them.

use std::fmt;

pub(super) struct Table {
    /// The first cell is the title. The others are empty in a list of names and values.
    pub(super) header: Vec<String>,
    pub(super) rows: Vec<Vec<String>>,
}

impl Table {
    pub(super) fn new(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self {
            header: header.iter().map(|&cell| cell.to_owned()).collect(),
            rows: rows.into_iter().collect(),
        }
    }
}

/// Keeps a name from a file from moving the cursor.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDEST: usize = 60;
        let mut lines = vec![self.header.clone()];
        lines.extend(self.rows.iter().cloned());
        lines[1..]
            .iter_mut()
            .for_each(|row| row[0].insert_str(0, "  "));
        let width = |column: usize| {
            let cells = lines.iter().filter_map(|line| line.get(column));
            cells
                .map(|cell| cell.chars().count())
                .max()
                .unwrap_or(0)
                .min(WIDEST)
        };
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        for line in &lines {
            let cells = line
                .iter()
                .zip(&widths)
                .map(|(cell, &width)| format!("{:width$}  ", printable(cell)));
            writeln!(f, "{}", cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}
