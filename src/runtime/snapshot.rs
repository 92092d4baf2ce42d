//! Reading agents and frameworks. Every call here is lock-free.

use std::sync::Arc;

use super::allocator::Shared;
use super::{Allocator, Offer};
use crate::agent::{AgentState, Held, Profile, Status};
use crate::policy::{FrameworkState, Standing};
use crate::prefetch::Place;
use crate::sync::{Pin, pin};
use crate::{
    AgentId, AgentInfo, AgentVersion, FrameworkId, FrameworkSpec, HoldId, HoldKind, InverseStatus,
    Resources, Role, SentOperation, Unavailability,
};

/// A task, an executor or a pending disk operation.
#[derive(Debug, Clone, PartialEq)]
pub struct Hold {
    id: HoldId,
    held: Held,
    framework_name: Arc<str>,
    role: Role,
}

impl Hold {
    /// What to release it with.
    pub fn id(&self) -> HoldId {
        self.id
    }

    /// Which of the three it is.
    pub fn kind(&self) -> HoldKind {
        self.held.kind
    }

    /// The name that it was launched or reported with.
    pub fn name(&self) -> Option<&str> {
        self.held.name.as_deref()
    }

    /// Whose it is. That framework may not have registered.
    pub fn framework(&self) -> FrameworkId {
        self.held.holder.framework
    }

    /// The name of that framework.
    pub fn framework_name(&self) -> &str {
        &self.framework_name
    }

    /// The role that it is charged to.
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// What it uses.
    pub fn resources(&self) -> &Resources {
        &self.held.resources
    }
}

/// One agent at one instant.
#[derive(Debug, Clone)]
pub struct AgentSnapshot {
    version: AgentVersion,
    profile: Arc<Profile>,
    free: Resources,
    used: Resources,
    offers: Vec<Offer>,
    claims: Vec<Offer>,
    holds: Vec<Hold>,
}

impl AgentSnapshot {
    /// Its handle.
    pub fn id(&self) -> AgentId {
        self.profile.id
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.profile.name
    }

    /// The version of this snapshot.
    pub fn version(&self) -> AgentVersion {
        self.version
    }

    /// Its description.
    pub fn info(&self) -> &AgentInfo {
        &self.profile.info
    }

    /// Whether it is activated.
    pub fn is_active(&self) -> bool {
        self.profile.status == Status::Active
    }

    /// Everything it has, with unacknowledged operations applied.
    pub fn total(&self) -> &Resources {
        &self.profile.total
    }

    /// What no offer, claim or hold has, and one copy of each shared volume.
    pub fn free(&self) -> &Resources {
        &self.free
    }

    /// The sum of its holds. It can exceed a total that has shrunk.
    pub fn used(&self) -> &Resources {
        &self.used
    }

    /// The sum of its offers and claims.
    pub fn offered(&self) -> Resources {
        self.offers
            .iter()
            .chain(&self.claims)
            .map(Offer::resources)
            .sum()
    }

    /// Its outstanding offers, which the receiver may not have seen yet.
    pub fn offers(&self) -> &[Offer] {
        &self.offers
    }

    /// Its claims, each under the id of its first offer.
    pub fn claims(&self) -> &[Offer] {
        &self.claims
    }

    /// Its tasks, executors and pending disk operations, oldest first.
    pub fn holds(&self) -> &[Hold] {
        &self.holds
    }

    /// The operations that the agent has not confirmed, in order, for sending again.
    pub fn unacknowledged(&self) -> &[SentOperation] {
        &self.profile.log.unacknowledged
    }

    /// The number of the last operation in this epoch, or 0.
    pub fn last_operation(&self) -> u64 {
        self.profile.log.last_operation
    }

    /// The counter of the last report taken in this epoch, or 0.
    pub fn last_report(&self) -> u64 {
        self.profile.log.last_report
    }

    /// Its planned maintenance.
    pub fn unavailability(&self) -> Option<Unavailability> {
        self.profile.unavailability()
    }

    /// Each framework that has been sent an inverse offer for that maintenance.
    pub fn inverse_statuses(&self) -> impl Iterator<Item = InverseStatus> {
        self.profile.inverse_statuses()
    }
}

/// One framework at one instant.
#[derive(Debug, Clone)]
pub struct FrameworkSnapshot(pub(super) FrameworkState);

impl FrameworkSnapshot {
    /// Its handle.
    pub fn id(&self) -> FrameworkId {
        self.0.id
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its description, or `None` if it is known only from agents' usage.
    pub fn spec(&self) -> Option<&FrameworkSpec> {
        self.0.spec.as_deref()
    }

    /// Whether it is registered and activated.
    pub fn is_active(&self) -> bool {
        self.0.standing == Standing::Active
    }

    /// The roles that it has suppressed now.
    pub fn suppressed(&self) -> impl Iterator<Item = &Role> {
        let seats = self
            .0
            .seats
            .iter()
            .filter(|seat| seat.subscribed && seat.suppressed);
        seats.map(|seat| &seat.role)
    }
}

impl Allocator {
    /// Reads an agent, at a cost that grows with its holds. Lock-free.
    pub fn agent(&self, agent: AgentId) -> Option<AgentSnapshot> {
        self.shared
            .read_slot(agent.slot)?
            .filter(|snapshot| snapshot.id() == agent)
    }

    /// Reads every agent, each as the iterator reaches it, so not all at one instant. Lock-free.
    pub fn agents(&self) -> impl Iterator<Item = AgentSnapshot> {
        (0..)
            .map_while(|slot| self.shared.read_slot(slot))
            .flatten()
    }

    /// Reads a framework. Lock-free.
    pub fn framework(&self, framework: FrameworkId) -> Option<FrameworkSnapshot> {
        self.shared
            .framework(framework, &pin())
            .and_then(FrameworkSnapshot::of)
    }

    /// Reads every framework, the unknown ones included, as [`Self::agents`] does. Lock-free.
    pub fn frameworks(&self) -> impl Iterator<Item = FrameworkSnapshot> {
        let read = |slot| {
            self.shared
                .frameworks
                .load(slot, &pin())
                .map(FrameworkSnapshot::of)
        };
        (0..).map_while(read).flatten()
    }
}

impl FrameworkSnapshot {
    fn of(state: &FrameworkState) -> Option<Self> {
        (state.standing != Standing::Removed).then(|| Self(state.clone()))
    }
}

impl Shared {
    /// `None` past the last slot, and `Some(None)` for one whose agent was removed.
    fn read_slot(&self, slot: u32) -> Option<Option<AgentSnapshot>> {
        loop {
            let pin = pin();
            let agent = self.agents.load(slot, &pin)?;
            if agent.profile.status == Status::Removed {
                return Some(None);
            }
            // A seat closes only after its holds have ended, so a miss means that a newer snapshot exists.
            if let Some(snapshot) = self.read(agent, &pin) {
                return Some(Some(snapshot));
            }
        }
    }

    fn read(&self, agent: &AgentState, pin: &Pin) -> Option<AgentSnapshot> {
        let (mut offers, mut claims) = (Vec::new(), Vec::new());
        for offer in &agent.offers {
            let framework = offer.holder.framework;
            let role = self
                .framework(framework, pin)?
                .seat(offer.holder.seat)?
                .role
                .clone();

            let list = if offer.claimed {
                &mut claims
            } else {
                &mut offers
            };
            list.push(Offer {
                agent: Arc::clone(&agent.profile),
                key: offer.key,
                framework,
                role,
                resources: offer.resources.clone(),
                snapshot: Place::of(agent),
            });
        }
        let holds = agent.holds().map(|(id, held)| self.resolve(id, held, pin));
        let mut holds: Vec<Hold> = holds.collect::<Option<_>>()?;
        holds.sort_unstable_by_key(Hold::id);
        let (version, profile) = (agent.version(), Arc::clone(&agent.profile));
        Some(AgentSnapshot {
            version,
            profile,
            free: agent.free(),
            used: agent.used(),
            offers,
            claims,
            holds,
        })
    }

    /// Puts names to the integers of a hold. `None` if its seat has closed.
    pub(super) fn resolve(&self, id: HoldId, held: &Held, pin: &Pin) -> Option<Hold> {
        let framework = self.framework(held.holder.framework, pin)?;
        let role = framework.seat(held.holder.seat)?.role.clone();
        Some(Hold {
            id,
            held: held.clone(),
            framework_name: Arc::clone(&framework.name),
            role,
        })
    }
}
