//! What leaves the allocator through its stream.

use std::fmt;
use std::sync::Arc;

use crate::agent::{AgentState, OfferKey, Profile};
use crate::prefetch::Place;
use crate::{
    AgentId, AgentInfo, AgentVersion, DroppedOperation, FrameworkId, InverseOffer, InverseRescind,
    OfferId, Rescind, Resources, Role, Unavailability,
};

/// Resources of one agent, offered to one framework under one role.
///
/// What it says of the agent is as of the offer's version.
#[derive(Clone)]
pub struct Offer {
    pub(super) agent: Arc<Profile>,
    pub(super) key: OfferKey,
    pub(super) framework: FrameworkId,
    pub(super) role: Role,
    pub(super) resources: Resources,
    /// The snapshot that it was made in, which an answer starts from if nothing has changed since.
    pub(super) snapshot: Place<AgentState>,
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

    /// Who it is for.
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
}
