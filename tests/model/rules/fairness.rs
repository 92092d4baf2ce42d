//! Who holds how much, and who comes first.

use std::collections::{BTreeMap, BTreeSet};

use apportion::{Resource, Resources, Role};

use super::{Agent, Amounts, Model, is_child, lineage};

/// A framework in a role.
pub(super) type Member = (Role, String);

/// The sums over all agents. What unknown frameworks hold counts for quota, but in no share.
#[derive(Debug, Default)]
pub(crate) struct Books {
    pub(super) total: Amounts,
    pub(super) free_revocable: Amounts,
    pub(super) held: Amounts,
    pub(super) held_reserved: Amounts,
    /// By reservation role, held or not.
    pub(super) reserved: BTreeMap<Role, Amounts>,
    /// What preemptible work has of the agents that cannot be offered, and what is free there.
    pub(super) closed: Amounts,
    /// These three are by the exact role that holds.
    pub(super) held_plain: BTreeMap<Role, Amounts>,
    pub(super) preemptible: BTreeMap<Role, Amounts>,
    pub(super) in_shares: BTreeMap<Role, Amounts>,
    pub(super) by_member: BTreeMap<Member, Amounts>,
}

/// The sum over a role and its descendants.
pub(super) fn within(by_role: &BTreeMap<Role, Amounts>, top: &Role) -> Amounts {
    let subtree = by_role.iter().filter(|(role, _)| role.is_within(top));
    subtree.map(|(_, amounts)| amounts).sum()
}

impl Books {
    pub(crate) fn of(model: &Model) -> Self {
        let mut books = Self::default();
        for agent in model.agents.values() {
            books.count(model, agent, 1);
        }
        model.recent_use.add_to(&mut books.in_shares);
        books
    }

    pub(super) fn count(&mut self, model: &Model, agent: &Agent, sign: i64) {
        let part = |bag: &Resources, keep: fn(&Resource) -> bool| Amounts::of(&bag.filter(keep));
        self.total.add(&Amounts::of(&agent.total), sign);
        (self.free_revocable).add(&part(&agent.free(), Resource::is_revocable), sign);
        for entry in agent.total.iter() {
            if let Some(role) = entry.reservation_role().cloned() {
                let reserved = self.reserved.entry(role).or_default();
                reserved.add(&Amounts::of(&entry.into()), sign);
            }
        }
        let is_closed = !(agent.active && model.is_whitelisted(agent));
        let tasks = agent
            .tasks
            .iter()
            .map(|it| (&it.rank, &it.role, &it.resources));
        let offers = agent
            .offers
            .iter()
            .map(|it| (&it.rank, &it.role, &it.resources));
        for (_, role, bag) in tasks.chain(offers).filter(|(rank, ..)| rank.preemptible) {
            self.preemptible
                .entry(role.clone())
                .or_default()
                .add(&Amounts::of_plain(bag), sign);
            if is_closed {
                self.closed.add(&Amounts::of_plain(bag), sign);
            }
        }
        if is_closed {
            self.closed.add(&Amounts::of_plain(&agent.free()), sign);
        }
        let mut by_member: BTreeMap<Member, Resources> = BTreeMap::new();
        let mut by_role: BTreeMap<Role, Resources> = BTreeMap::new();
        let mut for_quota: BTreeMap<Role, Resources> = BTreeMap::new();
        for (framework, role, bag) in agent.held() {
            if model.frameworks.contains_key(framework) {
                let member = (role.clone(), framework.clone());
                *by_member.entry(member).or_default() += bag;
                *by_role.entry(role.clone()).or_default() += bag;
                *for_quota.entry(role.clone()).or_default() += bag;
            } else {
                // A shared volume is reserved, so it counts whether or not it is held.
                *for_quota.entry(role.clone()).or_default() += &bag.unshared();
            }
        }
        for (member, bag) in by_member {
            (self.by_member.entry(member).or_default()).add(&Amounts::of(&bag), sign);
        }
        for (role, bag) in by_role {
            (self.in_shares.entry(role).or_default()).add(&Amounts::of(&bag), sign);
        }
        for (role, bag) in for_quota {
            let reserved = part(&bag, |entry| entry.reservation_role().is_some());
            self.held_reserved.add(&reserved, sign);
            self.held.add(&Amounts::of(&bag), sign);
            (self.held_plain.entry(role).or_default()).add(&part(&bag, Resource::is_plain), sign);
        }
    }
}

/// The tie-break counters. Their keys are also the role tree.
#[derive(Debug, Clone, Default)]
pub(super) struct Counters {
    pub(super) members: BTreeMap<Member, u64>,
    pub(super) roles: BTreeMap<Role, u64>,
    /// Of the roles that have both members and descendants.
    pub(super) own_leaves: BTreeMap<Role, u64>,
}

impl Counters {
    pub(super) fn has_members(&self, role: &Role) -> bool {
        self.members.keys().any(|(each, _)| each == role)
    }

    fn has_descendants(&self, role: &Role) -> bool {
        (self.roles.keys()).any(|each| each != role && each.is_within(role))
    }

    fn join(&mut self, member: &Member) {
        let role = &member.0;
        if !self.has_members(role) && self.has_descendants(role) {
            self.own_leaves.insert(role.clone(), 0);
        }
        for ancestor in lineage(role).skip(1) {
            if self.has_members(&ancestor) && !self.has_descendants(&ancestor) {
                (self.own_leaves).insert(ancestor.clone(), self.roles[&ancestor]);
            }
        }
        for each in lineage(role) {
            self.roles.entry(each).or_insert(0);
        }
        self.members.insert(member.clone(), 0);
    }

    /// New members join before old ones leave.
    fn set_members(&mut self, members: &BTreeSet<Member>) {
        if self.members.keys().eq(members) {
            return;
        }
        for member in members {
            if !self.members.contains_key(member) {
                self.join(member);
            }
        }
        self.members.retain(|member, _| members.contains(member));
        (self.roles).retain(|role, _| members.iter().any(|(each, _)| each.is_within(role)));
        let mut own_leaves = std::mem::take(&mut self.own_leaves);
        own_leaves.retain(|role, _| self.has_members(role) && self.has_descendants(role));
        self.own_leaves = own_leaves;
    }

    pub(super) fn count(&mut self, role: &Role, framework: &str) {
        let member = (role.clone(), framework.to_owned());
        *self.members.get_mut(&member).unwrap() += 1;
        if let Some(count) = self.own_leaves.get_mut(role) {
            *count += 1;
        }
        for each in lineage(role) {
            *self.roles.get_mut(&each).unwrap() += 1;
        }
    }
}

/// Share, counter and name.
pub(super) type Rank<'a> = (f64, u64, &'a str);

fn in_order<T>(mut ranked: Vec<(Rank<'_>, T)>) -> impl Iterator<Item = T> {
    ranked.sort_by(|(left, _), (right, _)| left.partial_cmp(right).unwrap());
    ranked.into_iter().map(|(_, each)| each)
}

impl Model {
    pub(super) fn update_memberships(&mut self) {
        let mut members = BTreeSet::new();
        for (name, framework) in &self.frameworks {
            let roles = framework.description.roles.iter();
            members.extend(roles.map(|role| (role.clone(), name.clone())));
        }
        for (name, role, _) in self.agents.values().flat_map(Agent::held) {
            if self.frameworks.contains_key(name) {
                members.insert((role.clone(), name.clone()));
            }
        }
        self.counters.set_members(&members);
    }

    pub(super) fn share(&self, books: &Books, held: Option<&Amounts>) -> f64 {
        let float = |millis: i64| (millis / 1000) as f64 + (millis % 1000) as f64 / 1000.0;
        let shares = held.into_iter().flat_map(|held| &held.0);
        shares
            .filter(|(name, _)| books.total.get(name) > 0 && !self.settings.excluded.contains(name))
            .map(|(name, &amount)| float(amount) / float(books.total.get(name)))
            .fold(0.0, f64::max)
    }

    /// The roles with members at or below `parent`, depth first.
    pub(super) fn role_order(&self, books: &Books, parent: Option<&Role>) -> Vec<Role> {
        let mut ranked = Vec::new();
        for (role, &count) in &self.counters.roles {
            if is_child(role, parent) {
                let weight = self.weights.get(role).unwrap_or(&1.0);
                let share = self.share(books, Some(&within(&books.in_shares, role))) / weight;
                let name = role.as_str().rsplit('/').next().unwrap();
                ranked.push(((share, count, name), self.role_order(books, Some(role))));
            }
        }
        if let Some(role) = parent.filter(|role| self.counters.has_members(role)) {
            let count = self.counters.own_leaves.get(role).copied().unwrap_or(0);
            let share = self.share(books, books.in_shares.get(role));
            ranked.push(((share, count, "."), vec![role.clone()]));
        }
        in_order(ranked).flatten().collect()
    }

    /// The members of a role.
    pub(super) fn framework_order(&self, books: &Books, role: &Role) -> Vec<String> {
        let members = self.counters.members.iter();
        let ranked = members
            .filter(|((each, _), _)| each == role)
            .map(|(member, &count)| {
                let share = self.share(books, books.by_member.get(member));
                ((share, count, &*member.1), member.1.clone())
            });
        in_order(ranked.collect()).collect()
    }
}
