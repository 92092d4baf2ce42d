//! Valid, distinct ids from whatever names a file uses.

use std::collections::HashMap;

use super::error::quoted;
use super::notes::Notes;
use apportion::limits::MAX_ID_BYTES;

/// Room for `-` and a copy's number.
const SUFFIX_BYTES: usize = 21;

/// Each id in use, with the last number that was appended to it.
#[derive(Default)]
pub(super) struct Ids(HashMap<String, u64>);

impl Ids {
    /// `name` itself if that is a valid id and still free, and otherwise something close to it.
    pub(super) fn assign(&mut self, name: &str) -> String {
        let base = valid_id(name);
        let mut id = base.clone();
        if let Some(&last) = self.0.get(&base) {
            let stem = &base[..base.floor_char_boundary(MAX_ID_BYTES - SUFFIX_BYTES)];
            // Long ids share a stem, so the search starts from the stem's count too.
            let mut number = self.0.get(stem).map_or(last, |&other| other.max(last));
            while self.0.contains_key(&id) {
                number += 1;
                id = format!("{stem}-{number}");
            }
            self.0.insert(stem.to_owned(), number);
        }
        self.0.insert(id.clone(), 1);
        id
    }

    /// As [`Self::assign`], with a note if the name could not be kept.
    pub(super) fn assign_noting(&mut self, name: &str, notes: &mut Notes) -> String {
        let id = self.assign(name);
        if id != name {
            let place = format_args!("{} as {}", quoted(name), quoted(&id));
            notes.add(
                "Kept under another id, since the name repeats or is not a valid id",
                place,
            );
        }
        id
    }
}

fn valid_id(name: &str) -> String {
    if matches!(name, "" | "." | "..") {
        return format!("_{name}");
    }
    let is_forbidden = |c: char| c.is_ascii_control() || c == '/' || c == '\\';
    name[..name.floor_char_boundary(MAX_ID_BYTES)].replace(is_forbidden, "_")
}
