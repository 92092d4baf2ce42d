//! What a transition has to tell others, once its swap has won.

use std::sync::Arc;

use super::{
    AgentId, AgentVersion, Contents, Fate, FrameworkId, HoldId, InverseOfferId, OfferId, RequestId,
    SentOperation,
};

/// Why the allocator ended an offer unasked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RescindCause {
    /// The embedder called `rescind`.
    Requested,
    /// Nobody answered within the offer timeout.
    Timeout,
    /// The agent's total, description or unavailability changed, it was given usage, or it registered again.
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
    /// It had gone unanswered, and a request took its resources.
    Taken,
    /// Its request was withdrawn.
    RequestEnded,
    /// Another offer of its gang ended unaccepted.
    GangBroken,
}

impl RescindCause {
    /// Each cause with its name, and the end of the sentence "it was rescinded because".
    pub(crate) const ALL: [(Self, &str, &str); 15] = [
        (Self::Requested, "requested", "the master took it back"),
        (Self::Timeout, "timeout", "it timed out"),
        (Self::AgentChanged, "agent_changed", "its agent changed"),
        (
            Self::EstimateChanged,
            "estimate_changed",
            "the revocable estimate changed",
        ),
        (
            Self::AgentDeactivated,
            "agent_deactivated",
            "its agent was deactivated",
        ),
        (Self::AgentRemoved, "agent_removed", "its agent was removed"),
        (
            Self::Operation,
            "operation",
            "an operation needed its resources",
        ),
        (
            Self::FrameworkDeactivated,
            "framework_deactivated",
            "its framework was deactivated",
        ),
        (
            Self::FrameworkRemoved,
            "framework_removed",
            "its framework was removed",
        ),
        (
            Self::RoleDropped,
            "role_dropped",
            "its framework left the role",
        ),
        (Self::WeightChanged, "weight_changed", "a weight changed"),
        (Self::QuotaChanged, "quota_changed", "a quota changed"),
        (
            Self::Taken,
            "taken",
            "it went unanswered, and a request needed it",
        ),
        (
            Self::RequestEnded,
            "request_ended",
            "its request was withdrawn",
        ),
        (
            Self::GangBroken,
            "gang_broken",
            "another offer of its gang ended",
        ),
    ];

    /// A stable name for the variant, such as `agent_removed`.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub(super) fn explanation(self) -> &'static str {
        Self::ALL[self as usize].2
    }
}

/// Asks the embedder to end a preemptible task, and then to [release](crate::Allocator::release) it.
///
/// It is sent once. Until the release, the task shows as [being evicted](crate::Hold::is_being_evicted).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Eviction {
    /// The task.
    pub hold: HoldId,
    /// The framework that the task belongs to.
    pub framework: FrameworkId,
    /// Its agent.
    pub agent: AgentId,
    /// The first version of the agent that shows it as being evicted.
    pub version: AgentVersion,
    /// The request that needs its room. For the rest of a gang whose eviction began before a failover,
    /// it names no request.
    pub request: RequestId,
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
    Rescind {
        round: u64,
        rescind: Rescind,
    },
    InverseRescind {
        round: u64,
        rescind: InverseRescind,
    },
    Dropped(Box<DroppedOperation>),
    /// What became of an offer's copies. This one is for their requests, not for the receiver.
    Copies(Arc<Contents>, Fate),
}

impl Notice {
    pub(super) fn set_version(&mut self, version: AgentVersion) {
        match self {
            Self::Rescind { rescind, .. } => rescind.version = version,
            Self::InverseRescind { rescind, .. } => rescind.version = version,
            Self::Dropped(dropped) => dropped.version = version,
            Self::Copies(..) => {}
        }
    }
}
