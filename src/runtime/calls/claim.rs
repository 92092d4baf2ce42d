//! An accept that waits for authorization.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::launch::launch_all;
use super::spend::{self, Spendable};
use crate::agent::{
    Accepted, AgentId, AgentState, AgentVersion, LaunchError, OfferError, Offered, Operation,
    Profile, Refusal,
};
use crate::framework::MemberState;
use crate::resources::{Resources, Role};
use crate::runtime::shared::Shared;
use crate::sync::Pin;

pub(super) struct Terms {
    spendable: Spendable,
    agent: Arc<Profile>,
    version: AgentVersion,
    role: Role,
    resources: Resources,
}

impl Terms {
    pub(super) fn new(agent: &AgentState, pool: &Offered, member: &MemberState) -> Self {
        let revocable_at = pool.resources.has_revocable().then_some(agent.seq);
        Self {
            spendable: Spendable::Claim {
                offer: agent.profile.offer_id(pool.key),
                generation: member.generation,
                revocable_at,
            },
            agent: Arc::clone(&agent.profile),
            version: agent.version(),
            role: member.role.clone(),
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
    shared: Arc<Shared>,
    terms: Terms,
    /// Set by a commit, so that the drop has nothing left to do.
    has_ended: bool,
}

impl Claim {
    pub(super) fn new(shared: Arc<Shared>, terms: Terms) -> Self {
        Self {
            shared,
            terms,
            has_ended: false,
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

    /// Runs the operations that were authorized, as [`Allocator::accept`](crate::Allocator::accept) does. Lock-free.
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
        let (shared, spendable) = (&*self.shared, self.terms.spendable);
        let answer = spend::answer(shared, operations, refusal, now);
        let accepted = spend::call_on_offer(
            shared,
            spendable.id(),
            |agent: &mut AgentState, pin: &Pin, notices: &mut _| {
                let pool = spendable.take(agent)?;
                spend::spend(
                    shared,
                    agent,
                    (&pool, spendable.generation()),
                    &answer,
                    pin,
                    notices,
                )
            },
        );
        self.has_ended = !accepted.as_ref().is_err_and(OfferError::leaves_the_offer);
        accepted.inspect(|accepted| shared.counters.count_accept(accepted.launches()))
    }

    /// Commits claims on any number of agents, each with its launches, all or none. Lock-free.
    ///
    /// # Errors
    /// As [`Allocator::accept_all`](crate::Allocator::accept_all). A claim of another allocator than
    /// the first counts as having ended.
    pub fn commit_all(
        mut claims: Vec<(Self, Vec<Operation>)>,
        refusal: Refusal,
        now: Instant,
    ) -> Result<Vec<Accepted>, LaunchError> {
        let shared = Arc::clone(&claims.first().ok_or(OfferError::NoOffers)?.0.shared);
        if let Some((foreign, _)) = claims
            .iter()
            .find(|(claim, _)| !Arc::ptr_eq(&claim.shared, &shared))
        {
            return Err(OfferError::NotOutstanding(foreign.terms.spendable.id()).into());
        }
        claims
            .iter_mut()
            .for_each(|(claim, _)| claim.has_ended = true);
        let parts: Vec<_> = claims
            .iter()
            .map(|(claim, operations)| (claim.terms.spendable, &operations[..]))
            .collect();
        let mut all = Vec::with_capacity(parts.len());
        launch_all(&shared, &parts, refusal, now, |accepted| all.push(accepted))?;
        Ok(all)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.has_ended {
            self.terms.spendable.free(&self.shared);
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
