//! An accept that waits for authorization.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::Allocator;
use crate::agent::{AgentState, Offered, Profile};
use crate::sync::Pin;
use crate::{
    Accepted, AgentId, AgentVersion, OfferError, OfferId, Operation, Refusal, Resources, Role,
};

pub(super) struct Terms {
    /// The first of its offers, whose id the claim goes by.
    offer: OfferId,
    agent: Arc<Profile>,
    version: AgentVersion,
    role: Role,
    generation: u64,
    resources: Resources,
}

impl Terms {
    pub(super) fn new(agent: &AgentState, pool: &Offered, role: Role, generation: u64) -> Self {
        Self {
            offer: agent.profile.offer_id(pool.key),
            agent: Arc::clone(&agent.profile),
            version: agent.version(),
            role,
            generation,
            resources: pool.resources.clone(),
        }
    }
}

/// Offers that a framework has accepted, while its operations are being authorized.
///
/// It is a hold in the agent's snapshot, so it counts in shares and is never offered to another.
/// It is `Send + 'static`, holds no lock, and never times out. Dropping it frees the resources,
/// without a filter.
#[must_use = "dropping a claim gives its resources back"]
pub struct Claim {
    /// Taken by `commit`, so that the drop has nothing left to do.
    allocator: Option<Allocator>,
    terms: Terms,
}

impl Claim {
    pub(super) fn new(allocator: Allocator, terms: Terms) -> Self {
        Self {
            allocator: Some(allocator),
            terms,
        }
    }

    /// The agent.
    pub fn agent(&self) -> AgentId {
        self.terms.agent.id
    }

    /// The agent's name.
    pub fn agent_name(&self) -> &str {
        &self.terms.agent.name
    }

    /// The version of the agent that the claim made.
    pub fn version(&self) -> AgentVersion {
        self.terms.version
    }

    /// The role of its offers.
    pub fn role(&self) -> &Role {
        &self.terms.role
    }

    /// The sum of its offers.
    pub fn resources(&self) -> &Resources {
        &self.terms.resources
    }

    /// Runs the operations that were authorized, as [`Allocator::accept`] does. Lock-free.
    ///
    /// A revive made after the claim clears the filter that this sets.
    ///
    /// # Errors
    /// If the claim has become stale, or ended with its framework's offers. Then nothing runs, and
    /// its resources have already been freed.
    pub fn commit(
        mut self,
        operations: &[Operation],
        refusal: Refusal,
        now: Instant,
    ) -> Result<Accepted, OfferError> {
        let Terms {
            offer,
            version,
            generation,
            ..
        } = self.terms;
        let ended = OfferError::NotOutstanding(offer);
        let allocator = self.allocator.take().ok_or(ended.clone())?;
        let shared = &*allocator.shared;
        let answer = shared.answer(operations, refusal, now);
        let revocable_at = self
            .terms
            .resources
            .has_revocable()
            .then_some(version.seq());
        shared.call_on_offer(
            offer,
            |agent: &mut AgentState, pin: &Pin, notices: &mut _| {
                let pool = agent
                    .take_claim(offer)
                    .ok_or_else(|| agent.judge_absent(offer, revocable_at))?;
                shared
                    .spend(agent, &pool, &answer, Some(generation), pin, notices)
                    .ok_or(ended.clone())
            },
        )
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let offer = self.terms.offer;
        if let Some(allocator) = &self.allocator {
            allocator.shared.call_agent(
                offer.slot,
                |agent: &mut AgentState, _: &Pin, _: &mut _| {
                    agent.take_claim(offer).map(drop).ok_or(())
                },
            );
        }
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claim")
            .field("agent", &self.agent_name())
            .field("version", &self.version())
            .field("role", self.role())
            .field("resources", self.resources())
            .finish()
    }
}
