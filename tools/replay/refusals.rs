//! The grounds on which a line can be refused. A line's `refused` may name the one that it expects.
//!
//! They are coarser than the library's errors, and unlike its messages their names never change.

use std::error::Error;
use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use apportion::{AgentError, FrameworkError, LaunchError, OfferError, OperationError, PolicyError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ground {
    /// An id or a label stands for nothing.
    UnknownName,
    Invalid,
    AlreadyRegistered,
    NotSubscribed,
    Stale,
    NotOutstanding,
    PartOfGang,
    TooLate,
    OperationFailed,
    BelowConsumption,
    AboveCapacity,
}

impl Ground {
    pub(super) fn of(error: &(dyn Error + 'static)) -> Self {
        if let Some(LaunchError::Offer(error)) = error.downcast_ref() {
            Self::of(error)
        } else if let Some(OfferError::Stale { .. }) = error.downcast_ref() {
            Self::Stale
        } else if let Some(OfferError::NotOutstanding(_)) = error.downcast_ref() {
            Self::NotOutstanding
        } else if let Some(OfferError::PartOfGang(_)) = error.downcast_ref() {
            Self::PartOfGang
        } else if let Some(OfferError::TooLate(_)) = error.downcast_ref() {
            Self::TooLate
        } else if error.is::<OperationError>() || error.is::<LaunchError>() {
            Self::OperationFailed
        } else if let Some(AgentError::AlreadyRegistered(_)) = error.downcast_ref() {
            Self::AlreadyRegistered
        } else if let Some(FrameworkError::AlreadyRegistered(_)) = error.downcast_ref() {
            Self::AlreadyRegistered
        } else if let Some(FrameworkError::NotSubscribed(_)) = error.downcast_ref() {
            Self::NotSubscribed
        } else if let Some(PolicyError::BelowConsumption { .. }) = error.downcast_ref() {
            Self::BelowConsumption
        } else if let Some(PolicyError::AboveCapacity { .. }) = error.downcast_ref() {
            Self::AboveCapacity
        } else {
            Self::Invalid
        }
    }
}

/// Its name in a file.
impl Display for Ground {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
