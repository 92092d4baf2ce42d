//! Why a file could not be read.

use std::fmt::Display;
use std::path::Path;

/// Why a file could not be read. The message names the file, the place in it, and the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct ReadError(String);

impl ReadError {
    pub(super) fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }

    pub(super) fn at(place: impl Display, cause: impl Display) -> Self {
        Self(format!("{place}: {cause}"))
    }

    pub(super) fn in_file(self, path: &Path) -> Self {
        if path == Path::new("-") {
            return Self::at("standard input", self);
        }
        Self::at(path.display(), self)
    }
}

/// The user's text as a message shows it: quoted, without control characters, and not too long.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
