//! The one error that a master returns to whoever runs it.

/// Why a master cannot start, or has stopped unasked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct MasterError(pub(super) String);

impl MasterError {
    pub(super) fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}
