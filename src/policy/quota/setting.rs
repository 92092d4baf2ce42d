//! A role's quota as an operator sets it.

use crate::policy::PolicyError;
use crate::resources::{Amounts, Quantities, Role, Scalar};

/// A role's guarantees and limits. Both cover its subroles too.
///
/// Resources are held back from other roles until the guarantees are met, and the role is offered
/// no unreserved resources beyond its limits. The default has neither.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
pub struct Quota {
    guarantees: Quantities,
    limits: Quantities,
}

impl Quota {
    /// Replaces the guarantees. A name without one is guaranteed nothing.
    #[must_use]
    pub fn with_guarantees(mut self, guarantees: Quantities) -> Self {
        self.guarantees = guarantees
            .iter()
            .filter(|(_, each)| *each > Scalar::ZERO)
            .collect();
        self
    }

    /// Replaces the limits. A name without one is unlimited, and 0 is a real limit.
    #[must_use]
    pub fn with_limits(self, limits: Quantities) -> Self {
        Self { limits, ..self }
    }

    /// The guarantees.
    pub fn guarantees(&self) -> &Quantities {
        &self.guarantees
    }

    /// The limits.
    pub fn limits(&self) -> &Quantities {
        &self.limits
    }

    /// Whether it has neither, and so is no quota at all.
    pub fn is_empty(&self) -> bool {
        self.guarantees.is_empty() && self.limits.is_empty()
    }

    pub(crate) fn allows(&self, used: &Amounts) -> bool {
        self.limits
            .iter()
            .all(|(name, limit)| used.get(name) <= limit.millis().into())
    }

    pub(super) fn check(&self, role: &Role) -> Result<(), PolicyError> {
        for (name, amount) in self.guarantees.iter().chain(self.limits.iter()) {
            let most: i64 = if matches!(name, "mem" | "disk") {
                1 << 40
            } else {
                1_000_000_000_000
            };
            if amount.millis() > most * 1000 {
                let cause =
                    format!("{name}:{amount} is above {most}, the most that a quota may be");
                return Err(PolicyError::invalid(role, cause));
            }
        }
        if !self.allows(&Amounts::from(&self.guarantees)) {
            let Self { guarantees, limits } = self;
            let cause = format!("the guarantees {guarantees} are above the limits {limits}");
            return Err(PolicyError::invalid(role, cause));
        }
        Ok(())
    }
}
