//! Adding up the agents' snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::RoleMetrics;
use crate::agent::{AgentState, FrameworkId, Holder, MemberId, Refuser, Status};
use crate::policy::earlier;
use crate::policy::fair_order::Denominators;
use crate::resources::{Amounts, Resources, Role, Sign};
use crate::runtime::published::Policy;
use crate::runtime::reads::{FrameworkSnapshot, RequestSnapshot};

#[derive(Debug, Clone, Default)]
struct RoleSums {
    subscribers: Vec<FrameworkId>,
    held: Amounts,
    offered: Amounts,
    /// Reserved for exactly this role, or plain and in use under it.
    consumed: Amounts,
    filters: usize,
    /// What the members of the role and of its subroles hold, if there are any.
    in_subtree: Option<Amounts>,
    waiting_requests: usize,
    oldest_request: Option<Instant>,
}

#[derive(Debug, Clone, Copy)]
struct MemberEntry {
    id: MemberId,
    framework: FrameworkId,
    generation: u64,
    role: usize,
    /// It subscribes, or has been seen to hold something.
    is_member: bool,
    /// What a framework holds before it registers counts as consumed, but in no share.
    is_registered: bool,
}

pub(super) struct Census {
    now: Instant,
    members: Vec<Option<MemberEntry>>,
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
            members: Vec::new(),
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
            for member in framework.state.members() {
                let (slot, role) = (member.id.index.0 as usize, census.index_of(&member.role));
                census
                    .members
                    .resize(census.members.len().max(slot + 1), None);
                census.members[slot] = Some(MemberEntry {
                    id: member.id,
                    framework: framework.id(),
                    generation: member.generation,
                    role,
                    is_member: member.subscribed,
                    is_registered: framework.state.is_registered(),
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

    fn member(members: &[Option<MemberEntry>], id: MemberId) -> Option<MemberEntry> {
        members
            .get(id.index.0 as usize)?
            .filter(|member| member.id == id)
    }

    pub(super) fn count(&mut self, agent: &AgentState) {
        if agent.profile.status == Status::Removed {
            return;
        }
        self.agents += 1;
        self.active_agents += usize::from(agent.profile.status == Status::Active);
        self.total
            .add(&Amounts::of(&agent.profile.total), Sign::Plus);
        self.used.add(&Amounts::of(&agent.used()), Sign::Plus);
        for entry in agent.profile.total.others() {
            if let Some(role) = entry.reservation_role().map(|role| self.index_of(role)) {
                self.sums[role].consumed.add_entry(entry, Sign::Plus);
            }
        }
        let mut volumes = BTreeMap::new();
        for (_, held) in agent.holds() {
            if let Some(sums) = self.count_held(held.holder, &held.resources, &mut volumes) {
                sums.consumed
                    .add(&Amounts::of_plain(&held.resources), Sign::Plus);
            }
        }
        for offer in &agent.offers {
            *if offer.is_claimed() {
                &mut self.claims
            } else {
                &mut self.offers
            } += 1;
            self.offered.add(&Amounts::of(&offer.resources), Sign::Plus);
            if let Some(sums) = self.count_held(offer.holder, &offer.resources, &mut volumes) {
                sums.offered.add(&Amounts::of(&offer.resources), Sign::Plus);
            }
        }
        for (role, volumes) in volumes {
            self.sums[role].held.add(&Amounts::of(&volumes), Sign::Plus);
        }
        let member = |id| Self::member(&self.members, id);
        for refuser in agent.filters.live(self.now, |refuser: Refuser| {
            Some(member(refuser.member)?.generation)
        }) {
            member(refuser.member).inspect(|member| self.sums[member.role].filters += 1);
        }
    }

    pub(super) fn count_request(&mut self, request: &RequestSnapshot) {
        if request.waiting() > 0 {
            let role = self.index_of(request.request().role());
            self.sums[role].waiting_requests += 1;
            self.sums[role].oldest_request =
                earlier(self.sums[role].oldest_request, Some(request.since()));
        }
    }

    /// Shared volumes are gathered by role in `volumes`, so that each counts once.
    fn count_held(
        &mut self,
        holder: Holder,
        bag: &Resources,
        volumes: &mut BTreeMap<usize, Resources>,
    ) -> Option<&mut RoleSums> {
        let member = Self::member(&self.members, holder.member)?;
        if !member.is_registered {
            return Some(&mut self.sums[member.role]);
        }
        self.members[member.id.index.0 as usize] = Some(MemberEntry {
            is_member: true,
            ..member
        });
        if bag.has_shared() {
            *volumes.entry(member.role).or_default() += &bag.shared();
        }
        let sums = &mut self.sums[member.role];
        sums.held.add(&Amounts::of(&bag.unshared()), Sign::Plus);
        Some(sums)
    }

    pub(super) fn roles(
        mut self,
        policy: &Policy,
        excluded: &BTreeSet<String>,
    ) -> Vec<RoleMetrics> {
        for member in self
            .members
            .iter()
            .flatten()
            .filter(|member| member.is_member)
        {
            self.sums[member.role].subscribers.push(member.framework);
        }
        let mut roles: BTreeMap<Role, RoleSums> = BTreeMap::new();
        let mut with_subrole_members = BTreeSet::new();
        let counted = self
            .role_index
            .iter()
            .map(|(role, &index)| (role, self.sums[index].clone()));
        let configured = policy.weights().keys().chain(policy.quotas().keys());
        let unseen = configured.filter(|role| !self.role_index.contains_key(*role));
        // In order of name, a role comes before the subroles that add to it.
        for (role, mut sums) in counted.chain(unseen.map(|role| (role, RoleSums::default()))) {
            sums.in_subtree = (!sums.subscribers.is_empty()).then(|| sums.held.clone());
            for ancestor in std::iter::successors(role.parent(), Role::parent) {
                with_subrole_members.extend(sums.in_subtree.is_some().then(|| ancestor.clone()));
                let above = roles.entry(ancestor).or_default();
                above.consumed += &sums.consumed;
                sums.in_subtree
                    .iter()
                    .for_each(|held| *above.in_subtree.get_or_insert_default() += held);
            }
            roles.entry(role.clone()).or_insert(sums);
        }
        let denominators = Denominators::new(&self.total, excluded);
        let figures = roles.into_iter().map(|(role, sums)| {
            let weight = policy.weights().get(&role).copied().unwrap_or(1.0);
            // Beside subroles, a role's own members compete with a weight of 1.
            let own_weight = if with_subrole_members.contains(&role) {
                1.0
            } else {
                weight
            };
            RoleMetrics {
                weight,
                quota: policy.quotas().get(&role).cloned().unwrap_or_default(),
                dominant_share: sums
                    .subscribers
                    .first()
                    .map(|_| denominators.share(&sums.held, own_weight)),
                frameworks: sums.subscribers,
                held: sums.held.to_quantities(),
                offered: sums.offered.to_quantities(),
                consumed: sums.consumed.to_quantities(),
                filters: sums.filters,
                subtree_share: sums
                    .in_subtree
                    .map(|held| denominators.share(&held, weight)),
                waiting_requests: sums.waiting_requests,
                oldest_request: sums
                    .oldest_request
                    .map(|since| self.now.saturating_duration_since(since)),
                role,
            }
        });
        figures.collect()
    }
}
