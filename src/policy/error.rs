//! Why a change to a framework or to the policy is refused.

use crate::{FrameworkId, Role};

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
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        let cause = cause.to_string();
        Self::Invalid { cause }
    }
}

/// Why a change of weights or quota is refused. None of it took effect.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// The request breaks a rule, forced or not.
    #[error("role {role}: {cause}")]
    #[non_exhaustive]
    Invalid {
        /// The role that it concerns.
        role: Role,
        /// What is wrong with it.
        cause: String,
    },
    /// The role already consumes more than the new limits. Forcing skips this check.
    #[error("role {role} consumes {consumed}, which is above the limits {limits}")]
    #[non_exhaustive]
    BelowConsumption {
        /// The role.
        role: Role,
        /// What it and its subroles use or have reserved.
        consumed: crate::Quantities,
        /// The limits asked for.
        limits: crate::Quantities,
    },
    /// The guarantees would add up to more than the cluster. Forcing skips this check.
    #[error("the guarantees would exceed the cluster's capacity by {excess}")]
    #[non_exhaustive]
    AboveCapacity {
        /// How much is missing.
        excess: crate::Quantities,
    },
    /// There is no quota to remove.
    #[error("role {0} has no quota")]
    NoQuota(Role),
}

impl PolicyError {
    pub(crate) fn invalid(role: &Role, cause: impl ToString) -> Self {
        let (role, cause) = (role.clone(), cause.to_string());
        Self::Invalid { role, cause }
    }
}
