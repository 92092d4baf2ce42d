//! Resource names. The usual five need no allocation and no reference count.

use std::sync::Arc;

use super::ResourceError;
use super::error::check_limit;
use super::limits::MAX_NAME_BYTES;

/// The scalars that a bag holds inline, in the order of its slots.
pub(crate) const INLINE_NAMES: [&str; 4] = ["cpus", "mem", "disk", "gpus"];

/// A name has one form only, so the derived comparisons are right. The order is not alphabetical.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Name {
    /// An index into [`INLINE_NAMES`].
    Inline(u8),
    Ports,
    Other(Arc<str>),
}

impl Name {
    pub(super) fn new(name: &str) -> Self {
        match inline_slot(name) {
            Some(slot) => Self::Inline(slot as u8),
            None if name == "ports" => Self::Ports,
            None => Self::Other(name.into()),
        }
    }

    #[inline]
    pub(super) fn as_str(&self) -> &str {
        match self {
            Self::Inline(slot) => INLINE_NAMES[usize::from(*slot)],
            Self::Ports => "ports",
            Self::Other(name) => name,
        }
    }
}

#[inline]
pub(crate) fn inline_slot(name: &str) -> Option<usize> {
    INLINE_NAMES.iter().position(|inline| *inline == name)
}

pub(super) fn check_name(name: &str) -> Result<(), ResourceError> {
    if name.is_empty() {
        return Err(ResourceError::invalid(name, "a name cannot be empty"));
    }
    check_limit("bytes in a name", name.len(), MAX_NAME_BYTES)
}
