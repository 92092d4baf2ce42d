//! Which rows hold no data, and what is wrong with the shape of one that does.

use super::columns::Field;
use super::header::Column;
use super::row::Row;
use crate::files::error::ReadError;
use crate::files::notes::Notes;
use apportion::limits::MAX_NAME_BYTES;

pub(super) fn reason_to_skip(row: &Row<'_>) -> Option<&'static str> {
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
    let repeats = |&Column { index: column, .. }: &Column| {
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
            .all(|known| !known.field.is_resource() || row.text(known.field).is_none())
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

pub(super) fn check_cells(row: &Row<'_>, notes: &mut Notes) -> Result<(), ReadError> {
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
        .any(|column| column.index >= cells.len())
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
