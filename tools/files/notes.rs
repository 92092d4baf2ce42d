//! What a reader left out or assumed, gathered by reason so that a large file gives a short list.

use std::collections::HashMap;
use std::fmt::Display;

use super::error::ReadError;

const PLACES_SHOWN: usize = 20;

struct Note {
    reason: String,
    places: Vec<String>,
    more: usize,
}

#[derive(Default)]
pub(super) struct Notes {
    notes: Vec<Note>,
    index: HashMap<String, usize>,
}

impl Notes {
    /// A place that is already shown for this reason is not repeated.
    pub(super) fn add(&mut self, reason: &str, place: impl Display) {
        let index = self.index.get(reason).copied().unwrap_or_else(|| {
            self.index.insert(reason.to_owned(), self.notes.len());
            self.notes.push(Note {
                reason: reason.to_owned(),
                places: Vec::new(),
                more: 0,
            });
            self.notes.len() - 1
        });
        let (note, place) = (&mut self.notes[index], place.to_string());
        if note.places.contains(&place) {
            return;
        }
        if note.places.len() < PLACES_SHOWN {
            note.places.push(place);
        } else {
            note.more += 1;
        }
    }

    pub(super) fn append(&mut self, other: Self) {
        self.notes.extend(other.notes);
    }

    /// For a file of which nothing is left: the notes say where it went.
    pub(super) fn into_error(self, cause: &str) -> ReadError {
        ReadError::new(
            [cause.to_owned()]
                .into_iter()
                .chain(self.into_lines())
                .collect::<Vec<_>>()
                .join(". "),
        )
    }

    pub(super) fn into_lines(self) -> Vec<String> {
        let line = |Note {
                        reason,
                        places,
                        more,
                    }| match more {
            0 => format!("{reason}: {}", places.join(", ")),
            _ => format!("{reason}: {} and {more} more", places.join(", ")),
        };
        self.notes.into_iter().map(line).collect()
    }
}
