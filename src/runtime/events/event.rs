//! Offers, and the other events.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::agent::{
    AgentId, AgentInfo, AgentState, AgentVersion, Contents, DroppedOperation, Eviction,
    FrameworkId, InverseOffer, InverseRescind, OfferId, OfferKey, Profile, RequestId, Rescind,
    Task, TaskCopy, Unavailability,
};
use crate::prefetch::Place;
use crate::resources::{Resources, Role};

/// Resources of one agent, offered to one framework under one role.
///
/// What it says of the agent is as of the offer's version.
#[derive(Clone)]
pub struct Offer {
    pub(in crate::runtime) agent: Arc<Profile>,
    pub(in crate::runtime) key: OfferKey,
    pub(in crate::runtime) framework: FrameworkId,
    pub(in crate::runtime) role: Role,
    pub(in crate::runtime) resources: Resources,
    pub(in crate::runtime) since: Instant,
    pub(in crate::runtime) contents: Option<Arc<Contents>>,
    /// The snapshot that it was made in, which an answer starts from if nothing has changed since.
    pub(in crate::runtime) snapshot: Place<AgentState>,
}

impl Offer {
    /// What to answer with.
    #[inline]
    pub fn id(&self) -> OfferId {
        self.agent.offer_id(self.key)
    }

    /// The version of the agent that first held the offer.
    pub fn version(&self) -> AgentVersion {
        self.id().version()
    }

    /// The framework that it is made to.
    #[inline]
    pub fn framework(&self) -> FrameworkId {
        self.framework
    }

    /// The role that it is charged to.
    #[inline]
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// What is offered. The entries carry no allocation role.
    #[inline]
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// The request whose copies it holds, or `None` for an open offer.
    #[inline]
    pub fn request(&self) -> Option<RequestId> {
        Some(self.contents.as_ref()?.copies.first()?.request.id)
    }

    /// The last time at which it can be accepted, if its tasks must end before an earmark's start or
    /// before maintenance.
    pub fn launch_by(&self) -> Option<Instant> {
        self.contents.as_ref()?.launch_by()
    }

    /// A task for each copy that it holds, with that copy's own ports and devices. An open offer has none.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        self.contents
            .iter()
            .flat_map(|contents| &contents.copies)
            .map(TaskCopy::to_task)
    }

    /// For each of [`Self::tasks`], the [part](crate::Request::with_parts) that it is a copy of. The request's own shape is 0.
    pub fn parts(&self) -> impl Iterator<Item = usize> {
        let copies = self.contents.iter().flat_map(|contents| &contents.copies);
        copies.map(|copy| copy.part.into())
    }

    /// The devices that its GPUs lie on, if the agent shares them.
    pub fn gpus(&self) -> Vec<u32> {
        self.contents
            .iter()
            .flat_map(|contents| contents.gpus.devices().iter())
            .collect()
    }

    /// How long ago the round that made it ran.
    pub fn age(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.since)
    }

    /// The agent's handle.
    #[inline]
    pub fn agent(&self) -> AgentId {
        self.agent.id
    }

    /// The agent's name.
    pub fn agent_name(&self) -> &str {
        &self.agent.name
    }

    /// The agent's description.
    pub fn agent_info(&self) -> &AgentInfo {
        &self.agent.info
    }

    /// The agent's planned maintenance.
    pub fn unavailability(&self) -> Option<Unavailability> {
        self.agent.unavailability()
    }
}

impl fmt::Debug for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offer")
            .field("id", &format_args!("{}", self.id()))
            .field("framework", &self.framework)
            .field("role", &self.role)
            .field("agent", &self.agent_name())
            .field("resources", &self.resources)
            .finish()
    }
}

/// Something that the embedder should pass on.
///
/// A rescind comes after its offer, and never without it. The next offer of the same resources
/// can come before the rescind, so compare versions where that matters.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// A new offer.
    Offer(Offer),
    /// An offer ended without an answer.
    Rescind(Rescind),
    /// A request to leave an agent before its maintenance.
    InverseOffer(InverseOffer),
    /// An inverse offer ended without an answer.
    InverseRescind(InverseRescind),
    /// An operation that had returned success was undone.
    OperationDropped(DroppedOperation),
    /// A preemptible task is to be ended.
    Eviction(Eviction),
}

impl Event {
    /// The framework that it concerns. Only an operator's operation has none.
    pub fn framework(&self) -> Option<FrameworkId> {
        match self {
            Self::Offer(offer) => Some(offer.framework),
            Self::Rescind(rescind) => Some(rescind.framework),
            Self::InverseOffer(offer) => Some(offer.framework),
            Self::InverseRescind(rescind) => Some(rescind.framework),
            Self::OperationDropped(dropped) => dropped.operation.framework(),
            Self::Eviction(eviction) => Some(eviction.framework),
        }
    }
}
