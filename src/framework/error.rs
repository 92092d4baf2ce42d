//! Why a call about a framework is refused.

use crate::agent::FrameworkId;
use crate::resources::Role;

/// Why a call about a framework is refused. It changed nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FrameworkError {
    /// The framework was removed, or has not been added.
    #[error("framework {0} is not registered")]
    Unknown(FrameworkId),
    /// A framework has this name already.
    #[error("a framework named {0:?} is already registered")]
    AlreadyRegistered(String),
    /// The call names a role that is not one of the framework's.
    #[error("the framework does not subscribe to the role {0}")]
    NotSubscribed(Role),
    /// The input breaks a rule or passes a limit.
    #[error("{cause}")]
    #[non_exhaustive]
    Invalid {
        /// What is wrong with it.
        cause: String,
    },
}

impl FrameworkError {
    pub(super) fn require(holds: bool, cause: impl ToString) -> Result<(), Self> {
        holds.then_some(()).ok_or_else(|| Self::invalid(cause))
    }

    pub(crate) fn invalid(cause: impl ToString) -> Self {
        let cause = cause.to_string();
        Self::Invalid { cause }
    }
}
