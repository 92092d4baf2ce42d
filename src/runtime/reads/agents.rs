//! Reading agents.

use std::sync::Arc;

use super::Hold;
use crate::agent::{
    AgentId, AgentInfo, AgentSpec, AgentState, AgentVersion, DeviceAmounts, InverseStatus, Profile,
    SentOperation, Status, Unavailability,
};
use crate::prefetch::Place;
use crate::resources::{Resources, Scalar};
use crate::runtime::allocator::Allocator;
use crate::runtime::events::Offer;
use crate::runtime::shared::Shared;
use crate::sync::{Pin, pin};

/// One agent at one instant.
#[derive(Debug, Clone)]
pub struct AgentSnapshot {
    version: AgentVersion,
    profile: Arc<Profile>,
    free: Resources,
    free_gpus: Option<DeviceAmounts>,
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

    /// Whether several tasks may share one of its GPUs.
    pub fn shares_gpus(&self) -> bool {
        self.profile.shares_gpus
    }

    /// What is free of each device, from 0 to 1. It is empty unless the agent shares its GPUs.
    pub fn free_gpus(&self) -> Vec<Scalar> {
        self.free_gpus
            .iter()
            .flat_map(DeviceAmounts::as_slice)
            .map(|&free| Scalar::from_millis(free.into()))
            .collect()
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

    /// The spec that registers it again as it is now, for instance with a new leader. The usage is
    /// in the order of [`Self::holds`], and keeps each task's priority, marks and devices.
    pub fn to_spec(&self) -> AgentSpec {
        AgentSpec {
            name: Arc::clone(&self.profile.name),
            total: self.profile.total.clone(),
            info: Some(self.info().clone()),
            usage: self.holds.iter().map(Hold::to_usage).collect(),
            unavailability: self.unavailability(),
            active: self.is_active(),
            shares_gpus: self.shares_gpus(),
        }
    }
}

impl Allocator {
    /// Reads an agent, at a cost that grows with its holds. Lock-free.
    pub fn agent(&self, agent: AgentId) -> Option<AgentSnapshot> {
        read_slot(&self.shared, agent.slot)?.filter(|snapshot| snapshot.id() == agent)
    }

    /// Reads every agent, each as the iterator reaches it, so not all at one instant. Lock-free.
    pub fn agents(&self) -> impl Iterator<Item = AgentSnapshot> {
        (0..)
            .map_while(|slot| read_slot(&self.shared, slot))
            .flatten()
    }
}

/// `None` past the last slot, and `Some(None)` for one whose agent was removed.
fn read_slot(shared: &Shared, slot: u32) -> Option<Option<AgentSnapshot>> {
    loop {
        let pin = pin();
        let agent = shared.agents.load(slot, &pin)?;
        if agent.profile.status == Status::Removed {
            return Some(None);
        }
        // A member closes only after its holds have ended, so a miss means that a newer snapshot exists.
        if let Some(snapshot) = read(shared, agent, &pin) {
            return Some(Some(snapshot));
        }
    }
}

fn read(shared: &Shared, agent: &AgentState, pin: &Pin) -> Option<AgentSnapshot> {
    let (mut offers, mut claims) = (Vec::new(), Vec::new());
    for offer in &agent.offers {
        let (framework, list) = (
            offer.holder.framework,
            if offer.is_claimed() {
                &mut claims
            } else {
                &mut offers
            },
        );
        list.push(Offer {
            agent: Arc::clone(&agent.profile),
            key: offer.key,
            framework,
            role: shared
                .framework(framework, pin)?
                .member(offer.holder.member)?
                .role
                .clone(),
            resources: offer.resources.clone(),
            since: offer.since,
            contents: offer.contents.clone(),
            snapshot: Place::of(agent),
        });
    }
    let mut holds: Vec<Hold> = agent
        .holds()
        .map(|(id, held)| Hold::resolve(shared, id, held, pin))
        .collect::<Option<_>>()?;
    holds.sort_unstable_by_key(Hold::id);
    let (version, profile) = (agent.version(), Arc::clone(&agent.profile));
    Some(AgentSnapshot {
        version,
        profile,
        free: agent.free(),
        free_gpus: agent.free_gpus(),
        used: agent.used(),
        offers,
        claims,
        holds,
    })
}
