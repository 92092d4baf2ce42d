//! The one error of a stress run.

/// Why a run could not be made, or a result not read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct StressError(String);

impl StressError {
    pub(crate) fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

pub(crate) type Result<T, E = StressError> = std::result::Result<T, E>;
