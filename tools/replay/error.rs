//! Why a scenario stopped.

use std::fmt::Display;

use super::refusals::Ground;
use crate::table::printable;

/// Why a scenario stopped. The message names the line and the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub(crate) struct ReplayError {
    line: usize,
    cause: String,
    is_mismatch: bool,
}

impl ReplayError {
    /// Whether the line did other than it expects, as opposed to being malformed or refused.
    pub(crate) fn is_mismatch(&self) -> bool {
        self.is_mismatch
    }
}

/// Why a line failed, before its number is known.
#[derive(Debug)]
pub(super) enum Fault {
    /// The line is not in the format. `"refused": true` does not excuse that.
    Malformed(String),
    /// The library refuses the call or one of its values, or a name stands for nothing.
    Refused(Ground, String),
    /// No offer has this label. That is a refusal too, but only `"refused": "unknown_name"` excuses it.
    UnknownLabel(String),
    /// It did other than it expects.
    Mismatch(String),
}

impl Fault {
    pub(super) fn malformed(cause: impl Display) -> Self {
        Self::Malformed(brief(cause))
    }

    pub(super) fn on(ground: Ground, cause: impl Display) -> Self {
        Self::Refused(ground, brief(cause))
    }

    /// A value that cannot be used.
    pub(super) fn refused(cause: impl Display) -> Self {
        Self::on(Ground::Invalid, cause)
    }

    pub(super) fn unknown(kind: &str, name: &str) -> Self {
        Self::on(
            Ground::UnknownName,
            format_args!("there is no {kind} {name:?}"),
        )
    }

    pub(super) fn unknown_label(label: &str) -> Self {
        Self::UnknownLabel(brief(format_args!("no offer so far is labelled {label:?}")))
    }

    /// An error of the library, with the offer or operation that it is about.
    pub(super) fn about(subject: &str, error: impl std::error::Error + 'static) -> Self {
        Self::on(Ground::of(&error), format_args!("{subject}: {error}"))
    }

    pub(super) fn at(self, line: usize) -> ReplayError {
        let (cause, is_mismatch) = match self {
            Self::Malformed(cause) => (cause, false),
            Self::Refused(ground, cause) => (format!("refused: {cause} ({ground})"), false),
            Self::UnknownLabel(cause) => return Self::Refused(Ground::UnknownName, cause).at(line),
            Self::Mismatch(cause) => (cause, true),
        };
        ReplayError {
            line,
            cause,
            is_mismatch,
        }
    }
}

/// Every error of the library is a refusal.
impl<E: std::error::Error + 'static> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::on(Ground::of(&error), error)
    }
}

/// A cause can quote the user's text, which may be as long as a line.
fn brief(cause: impl Display) -> String {
    const MAX_CHARS: usize = 600;
    let cause = cause.to_string();
    match cause.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => printable(&cause[..end]) + "...",
        None => printable(&cause),
    }
}
