//! Adding up the agents' snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::RoleMetrics;
use crate::agent::{AgentState, Holder, SeatId, Status};
use crate::policy::{Amounts, Denominators};
use crate::runtime::FrameworkSnapshot;
use crate::runtime::allocator::Published;
use crate::{FrameworkId, Resources, Role};

#[derive(Debug, Clone, Default)]
struct RoleSums {
    subscribers: Vec<FrameworkId>,
    held: Amounts,
    offered: Amounts,
    /// Reserved for exactly this role, or plain and in use under it.
    consumed: Amounts,
    filters: usize,
}

#[derive(Debug, Clone, Copy)]
struct SeatEntry {
    id: SeatId,
    framework: FrameworkId,
    generation: u64,
    role: usize,
    is_member: bool,
}

pub(super) struct Census {
    now: Instant,
    seats: Vec<Option<SeatEntry>>,
    role_index: BTreeMap<Role, usize>,
    sums: Vec<RoleSums>,
    pub(super) agents: usize,
    pub(super) active_agents: usize,
    pub(super) offers: usize,
    pub(super) claims: usize,
    pub(super) total: Amounts,
    pub(super) used: Amounts,
    pub(super) offered: Amounts,
}

impl Census {
    pub(super) fn new(frameworks: &[FrameworkSnapshot], now: Instant) -> Self {
        let mut census = Self {
            now,
            seats: Vec::new(),
            role_index: BTreeMap::new(),
            sums: Vec::new(),
            agents: 0,
            active_agents: 0,
            offers: 0,
            claims: 0,
            total: Amounts::default(),
            used: Amounts::default(),
            offered: Amounts::default(),
        };
        for framework in frameworks {
            for seat in &framework.0.seats {
                let (slot, role) = (seat.id.slot as usize, census.index_of(&seat.role));
                census.seats.resize(census.seats.len().max(slot + 1), None);
                census.seats[slot] = Some(SeatEntry {
                    id: seat.id,
                    framework: framework.id(),
                    generation: seat.generation,
                    role,
                    is_member: seat.subscribed,
                });
            }
        }
        census
    }

    fn index_of(&mut self, role: &Role) -> usize {
        self.role_index.get(role).copied().unwrap_or_else(|| {
            self.role_index.insert(role.clone(), self.sums.len());
            self.sums.push(RoleSums::default());
            self.sums.len() - 1
        })
    }

    fn seat(seats: &[Option<SeatEntry>], holder: Holder) -> Option<SeatEntry> {
        seats
            .get(holder.seat.slot as usize)?
            .filter(|seat| seat.id == holder.seat)
    }

    pub(super) fn count(&mut self, agent: &AgentState) {
        if agent.profile.status == Status::Removed {
            return;
        }
        self.agents += 1;
        self.active_agents += usize::from(agent.profile.status == Status::Active);
        self.total.add(&Amounts::of(&agent.profile.total), 1);
        self.used.add(&Amounts::of(&agent.used()), 1);
        for entry in agent.profile.total.uncommon() {
            if let Some(role) = entry.reservation_role().map(|role| self.index_of(role)) {
                self.sums[role].consumed.add_entry(entry, 1);
            }
        }
        let mut volumes = BTreeMap::new();
        for (_, held) in agent.holds() {
            if let Some(sums) = self.count_held(held.holder, &held.resources, &mut volumes) {
                sums.consumed.add(&Amounts::of_plain(&held.resources), 1);
            }
        }
        for offer in &agent.offers {
            *if offer.claimed {
                &mut self.claims
            } else {
                &mut self.offers
            } += 1;
            self.offered.add(&Amounts::of(&offer.resources), 1);
            if let Some(sums) = self.count_held(offer.holder, &offer.resources, &mut volumes) {
                sums.offered.add(&Amounts::of(&offer.resources), 1);
            }
        }
        for (role, volumes) in volumes {
            self.sums[role].held.add(&Amounts::of(&volumes), 1);
        }
        let seat = |holder| Self::seat(&self.seats, holder);
        for filter in agent
            .filters
            .live(self.now, |holder| Some(seat(holder)?.generation))
        {
            seat(filter.holder).inspect(|seat| self.sums[seat.role].filters += 1);
        }
    }

    /// Shared volumes are gathered by role in `volumes`, so that each counts once.
    fn count_held(
        &mut self,
        holder: Holder,
        bag: &Resources,
        volumes: &mut BTreeMap<usize, Resources>,
    ) -> Option<&mut RoleSums> {
        let seat = Self::seat(&self.seats, holder)?;
        self.seats[seat.id.slot as usize] = Some(SeatEntry {
            is_member: true,
            ..seat
        });
        if bag.has_shared() {
            *volumes.entry(seat.role).or_default() += &bag.shared();
        }
        let sums = &mut self.sums[seat.role];
        sums.held.add(&Amounts::of(&bag.unshared()), 1);
        Some(sums)
    }

    pub(super) fn roles(
        mut self,
        policy: &Published,
        excluded: &BTreeSet<String>,
    ) -> Vec<RoleMetrics> {
        for seat in self.seats.iter().flatten().filter(|seat| seat.is_member) {
            self.sums[seat.role].subscribers.push(seat.framework);
        }
        let mut roles: BTreeMap<Role, RoleSums> = BTreeMap::new();
        let mut with_subrole_members = BTreeSet::new();
        let counted = self
            .role_index
            .iter()
            .map(|(role, &index)| (role, self.sums[index].clone()));
        let configured = policy.weights.keys().chain(policy.quotas.keys());
        let unseen = configured.filter(|role| !self.role_index.contains_key(*role));
        // In order of name, a role comes before the subroles that add to it.
        for (role, sums) in counted.chain(unseen.map(|role| (role, RoleSums::default()))) {
            for ancestor in std::iter::successors(role.parent(), Role::parent) {
                with_subrole_members
                    .extend((!sums.subscribers.is_empty()).then(|| ancestor.clone()));
                roles
                    .entry(ancestor)
                    .or_default()
                    .consumed
                    .add(&sums.consumed, 1);
            }
            roles.entry(role.clone()).or_insert(sums);
        }
        let denominators = Denominators::new(&self.total, excluded);
        let figures = roles.into_iter().map(|(role, sums)| {
            let weight = policy.weights.get(&role).copied().unwrap_or(1.0);
            // Beside subroles, a role's own members compete with a weight of 1.
            let own_weight = if with_subrole_members.contains(&role) {
                1.0
            } else {
                weight
            };
            RoleMetrics {
                weight,
                quota: policy.quotas.get(&role).cloned().unwrap_or_default(),
                dominant_share: sums
                    .subscribers
                    .first()
                    .map(|_| denominators.share(&sums.held, own_weight)),
                frameworks: sums.subscribers,
                held: sums.held.to_quantities(),
                offered: sums.offered.to_quantities(),
                consumed: sums.consumed.to_quantities(),
                filters: sums.filters,
                role,
            }
        });
        figures.collect()
    }
}
