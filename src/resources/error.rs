//! Why a value was refused.

use std::fmt::Display;

use super::limits::MAX_STRING_BYTES;

/// Why a resource, role, attribute or amount was refused.
///
/// Each `item` quotes the offending input, shortened if it is long.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ResourceError {
    /// The input is not in the text or JSON syntax.
    #[error("cannot read {item:?}: {cause}")]
    #[non_exhaustive]
    Syntax {
        /// The part that could not be read.
        item: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The input is readable, but no valid value looks like that.
    #[error("{item:?} is not valid: {cause}")]
    #[non_exhaustive]
    Invalid {
        /// The invalid part.
        item: String,
        /// The rule that it breaks.
        cause: String,
    },
    /// The entry is valid, but not for this operation or declaration.
    #[error("{item:?} cannot be used here: {cause}")]
    #[non_exhaustive]
    Unsuitable {
        /// The entry.
        item: String,
        /// The rule that it breaks.
        cause: String,
    },
    /// The input is past one of the [`limits`](crate::limits).
    #[error("too many {what}: {found}, where the limit is {limit}")]
    #[non_exhaustive]
    OverLimit {
        /// What was counted.
        what: &'static str,
        /// How many there are.
        found: usize,
        /// How many there may be.
        limit: usize,
    },
}

impl ResourceError {
    pub(super) fn syntax(item: impl Display, cause: impl Display) -> Self {
        let (item, cause) = (excerpt(item), cause.to_string());
        Self::Syntax { item, cause }
    }

    pub(super) fn invalid(item: impl Display, cause: impl Display) -> Self {
        let (item, cause) = (excerpt(item), cause.to_string());
        Self::Invalid { item, cause }
    }

    pub(super) fn unsuitable(item: impl Display, cause: impl Display) -> Self {
        let (item, cause) = (excerpt(item), cause.to_string());
        Self::Unsuitable { item, cause }
    }

    /// Names the enclosing item, for an error about a part that would be hard to find alone.
    pub(super) fn within(mut self, outer: impl Display) -> Self {
        if let Self::Syntax { item, cause } | Self::Invalid { item, cause } = &mut self {
            let outer = excerpt(outer);
            if !item.is_empty() && !outer.is_empty() && *item != outer {
                *cause = format!("{item:?}: {cause}");
            }
            if !outer.is_empty() {
                *item = outer;
            }
        }
        self
    }
}

fn excerpt(item: impl Display) -> String {
    const SHOWN_CHARS: usize = 200;
    let text = item.to_string();
    match text.char_indices().nth(SHOWN_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

pub(super) fn check_limit(
    what: &'static str,
    found: usize,
    limit: usize,
) -> Result<(), ResourceError> {
    if found > limit {
        return Err(ResourceError::OverLimit { what, found, limit });
    }
    Ok(())
}

pub(super) fn check_strings<'a>(
    what: &'static str,
    strings: impl IntoIterator<Item = Option<&'a str>>,
) -> Result<(), ResourceError> {
    let longest = strings.into_iter().flatten().map(str::len).max();
    check_limit(what, longest.unwrap_or(0), MAX_STRING_BYTES)
}
