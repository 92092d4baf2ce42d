//! The column `count`, which lets a small sheet stand for very many agents or tasks.

use super::columns::Field;
use super::row::Row;
use crate::files::error::ReadError;
use crate::files::notes::Notes;

/// Bytes in the names of all copies together.
const MAX_COPIED_BYTES: usize = 256 << 20;

/// What the rows so far have left of the limits.
pub(in crate::files) struct Copies {
    limit: usize,
    made: usize,
    bytes: usize,
}

impl Copies {
    pub(in crate::files) fn at_most(limit: usize) -> Self {
        Self {
            limit,
            made: 0,
            bytes: 0,
        }
    }

    /// What to append to the name of each copy that the row stands for. A row that would pass a
    /// limit is refused before any copy is made.
    pub(in crate::files) fn suffixes(
        &mut self,
        row: &Row<'_>,
        name_bytes: usize,
        notes: &mut Notes,
    ) -> Result<impl Iterator<Item = String> + use<>, ReadError> {
        let count = row.count(Field::Count, notes)?.unwrap_or_else(|| {
            if row.has(Field::Count) {
                notes.add("An empty count was read as 1", row.place());
            }
            1
        });
        if count == 0 {
            notes.add("Left out, since its count is 0", row.place());
        }
        let past = |limit: String| {
            Err(row.error(
                Field::Count,
                format_args!("takes the file past the limit of {limit}"),
            ))
        };
        if count > self.limit - self.made {
            return past(format!("{} entries", self.limit));
        }
        self.made += count;
        self.bytes += count.saturating_sub(1) * name_bytes;
        if self.bytes > MAX_COPIED_BYTES {
            return past(format!(
                "{} MiB for the names of copies; shorten the name",
                MAX_COPIED_BYTES >> 20
            ));
        }
        Ok((1..=count).map(move |copy| match count {
            1 => String::new(),
            _ => format!("-{copy}"),
        }))
    }
}
