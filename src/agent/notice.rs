//! What a transition has to tell the embedder, once its swap has won.

use super::{AgentId, AgentVersion, FrameworkId, InverseOfferId, OfferId, SentOperation};

/// Why the allocator ended an offer unasked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RescindCause {
    /// The embedder called `rescind`.
    Requested,
    /// Nobody answered within the offer timeout.
    Timeout,
    /// The agent's total, description or unavailability changed, or it registered again.
    AgentChanged,
    /// The offer held revocable resources, and the estimate changed.
    EstimateChanged,
    /// The agent was deactivated.
    AgentDeactivated,
    /// The agent was removed.
    AgentRemoved,
    /// An operation needed some of its resources.
    Operation,
    /// The framework was deactivated, or subscribed again.
    FrameworkDeactivated,
    /// The framework was removed.
    FrameworkRemoved,
    /// The framework left the offer's role.
    RoleDropped,
    /// A weight changed.
    WeightChanged,
    /// A quota changed.
    QuotaChanged,
}

/// The end of an offer that the receiver has seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rescind {
    /// The offer.
    pub offer: OfferId,
    /// Who held it.
    pub framework: FrameworkId,
    /// Its agent.
    pub agent: AgentId,
    /// The first version of the agent without it.
    pub version: AgentVersion,
    /// Why it ended.
    pub cause: RescindCause,
}

/// The end of an inverse offer that the receiver has seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct InverseRescind {
    /// The inverse offer.
    pub offer: InverseOfferId,
    /// Who held it.
    pub framework: FrameworkId,
    /// Its agent.
    pub agent: AgentId,
    /// The first version of the agent without it.
    pub version: AgentVersion,
    /// Why it ended.
    pub cause: RescindCause,
}

/// Why an operation that had returned success is no longer in effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DropCause {
    /// The agent reported a total that lacks what the operation consumes.
    NoLongerFits,
    /// The agent reported that it failed.
    Failed,
    /// The agent was removed, or registered again, before it acknowledged the operation. The
    /// total that it registers with says whether it had carried it out.
    EpochEnded,
}

/// An operation that had returned success, and was undone.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct DroppedOperation {
    /// The operation and its number.
    pub operation: SentOperation,
    /// Its agent.
    pub agent: AgentId,
    /// The first version of the agent without it.
    pub version: AgentVersion,
    /// What became of it.
    pub cause: DropCause,
}

/// A rescind names the round that made its offer, so that the receiver can put the two in order.
#[derive(Debug)]
pub(crate) enum Notice {
    Rescind { round: u64, rescind: Rescind },
    InverseRescind { round: u64, rescind: InverseRescind },
    Dropped(Box<DroppedOperation>),
}

impl Notice {
    pub(super) fn set_version(&mut self, version: AgentVersion) {
        match self {
            Self::Rescind { rescind, .. } => rescind.version = version,
            Self::InverseRescind { rescind, .. } => rescind.version = version,
            Self::Dropped(dropped) => dropped.version = version,
        }
    }
}
