//! Resource names. The usual five need no allocation and no reference count.

use std::sync::Arc;

use super::ResourceError;
use super::error::check_limit;
use super::limits::MAX_NAME_BYTES;

/// The scalars that a bag holds inline, in the order of its slots.
pub(crate) const COMMON_NAMES: [&str; 4] = ["cpus", "mem", "disk", "gpus"];

/// A name has one form only, so the derived comparisons are right. The order is not alphabetical.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Name {
    /// An index into [`COMMON_NAMES`].
    Common(u8),
    Ports,
    Other(Arc<str>),
}

impl Name {
    pub(super) fn new(name: &str) -> Self {
        match common_slot(name) {
            Some(slot) => Self::Common(slot as u8),
            None if name == "ports" => Self::Ports,
            None => Self::Other(name.into()),
        }
    }

    #[inline]
    pub(super) fn as_str(&self) -> &str {
        match self {
            Self::Common(slot) => COMMON_NAMES[usize::from(*slot)],
            Self::Ports => "ports",
            Self::Other(name) => name,
        }
    }
}

#[inline]
pub(super) fn common_slot(name: &str) -> Option<usize> {
    COMMON_NAMES.iter().position(|common| *common == name)
}

pub(super) fn check_name(name: &str) -> Result<(), ResourceError> {
    if name.is_empty() {
        return Err(ResourceError::invalid(name, "a name cannot be empty"));
    }
    check_limit("bytes in a name", name.len(), MAX_NAME_BYTES)
}
