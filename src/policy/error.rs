//! Why a change of weights or quota is refused.

use crate::resources::{Quantities, Role};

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
        consumed: Quantities,
        /// The limits asked for.
        limits: Quantities,
    },
    /// The guarantees would add up to more than the cluster. Forcing skips this check.
    #[error("the guarantees would exceed the cluster's capacity by {excess}")]
    #[non_exhaustive]
    AboveCapacity {
        /// How much is missing.
        excess: Quantities,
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
