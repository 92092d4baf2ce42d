//! The books: who holds how much, and what that leaves for guarantees.
//!
//! They hold the table of members, the role tree and the quota accounts, and are the only way to
//! change any of the three. They always add up to the views, which [`Books::check`] tests.

mod check;
mod granted;
mod recent_use;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use foldhash::HashMap;

pub(crate) use self::granted::{Granted, RoundGrants};
use self::recent_use::RecentUse;
use super::fair_order::{Denominators, NodeIndex, RoundOrder, Tree};
use super::members::{BackOff, Member, Members, within};
use super::quota::{Accounts, Allowances, Quota, Totals};
use super::views::{Changes, Views};
use crate::agent::{AgentIndex, FrameworkId, Held, MemberId, MemberIndex};
use crate::framework::{FrameworkState, MemberState, Minimum};
use crate::index::SparseMap;
use crate::prefetch::prefetch;
use crate::resources::{Amounts, Resource, Resources, Role, Sign};

/// What has changed since the last round.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Changed {
    /// Anything that is held, or any total.
    pub(crate) sums: bool,
    /// Among those, some resource that bags do not hold inline.
    pub(crate) other_names: bool,
    /// Quota may allow more, in a way that the refunds of firm work do not show.
    pub(crate) quota: bool,
}

#[derive(Debug)]
pub(crate) struct Books {
    members: Members,
    tree: Tree,
    accounts: Accounts,
    totals: Totals,
    /// What is reserved for exactly each role, held or not.
    reserved: BTreeMap<Role, Amounts>,
    /// The copies of shared volumes that a node of the tree holds on an agent.
    shared: HashMap<(NodeIndex, AgentIndex), Resources>,
    /// The names that do not count in shares.
    excluded: BTreeSet<String>,
    /// Empty between calls. Thousands of agents change the same few members, so their plain
    /// resources are summed here first.
    sums: SparseMap<MemberIndex, Amounts>,
    changed: Changed,
    totals_changed: bool,
    /// [`Config::back_off`](crate::Config::back_off).
    back_off: Option<Duration>,
    recent_use: Option<RecentUse>,
    /// The latest round, and the latest before a weight or a quota last changed.
    round: u64,
    policy_changed_after: u64,
}

fn is_reserved(entry: &Resource) -> bool {
    entry.reservation_role().is_some()
}

/// Whether an entry counts in shares, but neither as plain nor as a shared volume.
fn is_marked(entry: &Resource) -> bool {
    !entry.is_plain() && !entry.is_shared()
}

impl Books {
    pub(crate) fn new(
        default_minimum: Minimum,
        excluded: BTreeSet<String>,
        back_off: Option<Duration>,
        share_half_life: Option<Duration>,
    ) -> Self {
        Self {
            members: Members::new(default_minimum),
            tree: Tree::new(),
            accounts: Accounts::default(),
            totals: Totals::default(),
            reserved: BTreeMap::new(),
            shared: HashMap::default(),
            excluded,
            sums: SparseMap::default(),
            changed: Changed::default(),
            totals_changed: false,
            back_off,
            recent_use: share_half_life.map(RecentUse::new),
            round: 0,
            policy_changed_after: 0,
        }
    }

    #[inline]
    pub(crate) fn members(&self) -> &Members {
        &self.members
    }

    #[inline]
    pub(crate) fn tree(&self) -> &Tree {
        &self.tree
    }

    #[inline]
    pub(crate) fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    pub(crate) fn total(&self) -> &Amounts {
        &self.totals.total
    }

    pub(crate) fn changed(&self) -> Changed {
        self.changed
    }

    pub(crate) fn policy_changed_after(&self) -> u64 {
        self.policy_changed_after
    }

    fn back_off_period(&self) -> Duration {
        self.back_off.unwrap_or(BackOff::DEFAULT_PERIOD)
    }

    /// What guarantees can be made out of.
    pub(crate) fn capacity(&self) -> Amounts {
        self.totals.total.less(&self.totals.revocable)
    }

    /// Everything reserved for a role or its subroles, held or not.
    pub(crate) fn reserved_within(&self, role: &Role) -> Amounts {
        let mut sum = Amounts::default();
        within(&self.reserved, role).for_each(|(_, amounts)| sum += amounts);
        sum
    }

    /// The size of those `volumes` that a node does not hold on an agent yet.
    pub(crate) fn newly_shared(
        &self,
        node: NodeIndex,
        agent: AgentIndex,
        volumes: &Resources,
    ) -> Amounts {
        let held = self.shared.get(&(node, agent));
        Amounts::of(&held.map_or_else(|| volumes.clone(), |held| volumes - held))
    }

    pub(crate) fn open_member(&mut self, framework: FrameworkId, role: &Role) -> MemberId {
        self.members
            .open(framework, role, self.accounts.nearest(role))
    }

    /// Removes and returns the members that neither subscribe nor hold anything.
    pub(crate) fn close_idle_members(&mut self) -> Vec<Member> {
        let closed = self.members.close_idle();
        closed
            .iter()
            .filter_map(|member| member.node)
            .for_each(|node| self.tree.leave(node));
        closed
    }

    /// Brings a member in line with its framework's snapshot.
    pub(crate) fn update_member(
        &mut self,
        framework: &FrameworkState,
        state: &MemberState,
        views: &Views,
    ) {
        let index = state.id.index;
        if self.members[index].node.is_none() && framework.is_registered() {
            self.join_tree(index, &framework.name, views);
        }
        self.members.update(framework, state);
        if let Member {
            node: Some(node),
            wants_offers,
            ..
        } = self.members[index]
        {
            self.tree.set_wants_offers(node, wants_offers);
        }
    }

    /// What a member was running before its framework registered has counted for quota all along.
    /// From here on it counts in shares too.
    fn join_tree(&mut self, index: MemberIndex, framework: &str, views: &Views) {
        let member = &self.members[index];
        let (node, id) = (
            self.tree.join(&member.role, framework, index),
            member.holder.member,
        );
        let agents: Vec<AgentIndex> = member.agents().collect();
        self.tree
            .add(node, &member.plain, &member.plain, Sign::Plus);
        self.tree.count_grants(node, agents.len() as u64);
        self.members.set_node(index, node);
        if let Some(recent_use) = &mut self.recent_use {
            recent_use.outdate();
        }
        for agent in agents {
            for (_, held) in views[agent]
                .holds()
                .filter(|(_, held)| held.holder.member == id)
            {
                self.count_others_in_shares(node, agent, &held.resources, Sign::Plus);
            }
        }
    }

    /// Counts the usage that one agent registers with as one grant, for breaking ties.
    pub(crate) fn count_usage(&mut self, member: MemberIndex) {
        if let Some(node) = self.members[member].node {
            self.tree.count_grants(node, 1);
        }
    }

    /// Takes in what the jobs of one scan found.
    pub(crate) fn apply(&mut self, scanned: &[Changes]) {
        scanned.iter().for_each(|changes| self.apply_job(changes));
        let mut sums = std::mem::take(&mut self.sums);
        let mut later = sums.iter().skip(4);
        for (index, plain) in sums.iter() {
            later
                .next()
                .inspect(|&(member, _)| self.prefetch_path(member));
            self.members.add_plain(index, plain);
            let member = &self.members[index];
            self.accounts.charge(member.account, plain, Sign::Plus);
            self.totals.held += plain;
            self.changed.other_names |= plain.has_others();
            if let Some(node) = member.node {
                self.tree.add(node, plain, plain, Sign::Plus);
            }
        }
        drop(later);
        sums.clear();
        for (member, plain, sign) in scanned.iter().flat_map(|changes| &changes.preemptible) {
            sums.get_or_insert_with(*member, Amounts::default)
                .add(plain, *sign);
        }
        for (member, plain) in sums.drain() {
            self.move_to_preemptible(member, &plain);
        }
        self.sums = sums;
    }

    /// All work is first booked as firm, so that a cluster without preemptible work pays nothing for it.
    fn move_to_preemptible(&mut self, index: MemberIndex, plain: &Amounts) {
        let account = self.members[index].account;
        self.members.add_preemptible(index, plain);
        self.accounts.move_to_preemptible(account, plain);
        self.totals.held -= plain;
        self.changed.other_names |= plain.has_others();
        self.changed.quota |= account.is_some() && plain.iter().any(|(_, millis)| millis < 0);
    }

    /// Starts loading the nodes that a change to a member's share is entered in.
    #[inline]
    fn prefetch_path(&self, member: MemberIndex) {
        let path = self.members[member]
            .node
            .into_iter()
            .flat_map(|node| self.tree.path(node));
        path.for_each(|(node, _)| self.tree.prefetch(node));
    }

    fn apply_job(&mut self, changes: &Changes) {
        for (at, change) in changes.holds.iter().enumerate() {
            if let Some(later) = changes.holds.get(at + 8) {
                self.members.prefetch_to_count(later.member);
                self.sums.prefetch(later.member);
            }
            changes.holds.get(at + 16).inspect(|later| prefetch(*later));
            let (bag, sign) = (&change.resources, change.sign);
            self.members
                .count(change.member, change.agent, sign, change.open_round);
            let sum = self
                .sums
                .get_or_insert_with(change.member, Amounts::default);
            sum.add_bag(bag, sign, Resource::is_plain);
            if bag.others().all(Resource::is_plain) {
                continue;
            }
            self.totals.held.add_entries(bag, sign, is_marked);
            self.totals
                .held_reserved
                .add_entries(bag, sign, |entry| is_reserved(entry) && !entry.is_shared());
            self.changed.other_names = true;
            if let Some(node) = self.members[change.member].node {
                self.count_others_in_shares(node, change.agent, bag, sign);
            }
        }
        if let Some(recent_use) = &mut self.recent_use {
            for change in &changes.uses {
                let role = &self.members[change.member].role;
                recent_use.count(role, &change.amounts, change.sign, change.began);
            }
        }
        for [old, new] in &changes.totals {
            self.add_total(old, Sign::Minus);
            self.add_total(new, Sign::Plus);
        }
        self.totals.free_revocable += &changes.free_revocable;
        changes
            .filters
            .iter()
            .for_each(|&(member, agent)| self.members.note_filter(member, agent));
        changes
            .excused
            .iter()
            .for_each(|&member| self.members.excuse(member));
        changes
            .launchers
            .iter()
            .for_each(|&(member, _)| self.members.note_launch(member));
        for &member in &changes.firm_launchers {
            self.members.note_firm_launch(member, self.round);
        }
        self.changed.sums |= !(changes.holds.is_empty() && changes.totals.is_empty());
    }

    /// Counts what is reserved, revocable or shared. A shared volume counts once for a member, and
    /// once for a role, however many copies they hold.
    fn count_others_in_shares(
        &mut self,
        node: NodeIndex,
        agent: AgentIndex,
        bag: &Resources,
        sign: Sign,
    ) {
        let mut own = Amounts::default();
        own.add_entries(bag, Sign::Plus, is_marked);
        let mut for_role = own.clone();
        if bag.has_shared() {
            own += &self.count_copies((node, agent), &bag.shared(), sign);
            let volumes = self.count_copies((self.tree.parent(node), agent), &bag.shared(), sign);
            for_role += &volumes;
            self.totals.held.add(&volumes, sign);
            self.totals.held_reserved.add(&volumes, sign);
        }
        self.tree.add(node, &own, &for_role, sign);
    }

    /// Returns the size of the volumes whose first copy came, or whose last went.
    fn count_copies(
        &mut self,
        key: (NodeIndex, AgentIndex),
        volumes: &Resources,
        sign: Sign,
    ) -> Amounts {
        let before = self.shared.remove(&key).unwrap_or_default();
        let (after, size) = (
            if sign == Sign::Plus {
                &before + volumes
            } else {
                &before - volumes
            },
            Amounts::of,
        );
        let change = if sign == Sign::Plus {
            size(&after).less(&size(&before))
        } else {
            size(&before).less(&size(&after))
        };
        if !after.is_empty() {
            self.shared.insert(key, after);
        }
        change
    }

    fn add_total(&mut self, total: &Resources, sign: Sign) {
        self.totals.total.add_bag(total, sign, |_| true);
        self.totals
            .revocable
            .add_entries(total, sign, Resource::is_revocable);
        self.totals_changed = true;
        self.changed.other_names |= !total.is_inline();
        for entry in total.others() {
            let Some(role) = entry.reservation_role() else {
                continue;
            };
            let mut amounts = Amounts::default();
            amounts.add_entry(entry, sign);
            self.totals.reserved += &amounts;
            self.accounts
                .charge(self.accounts.nearest(role), &amounts, Sign::Plus);
            let of_role = self.reserved.entry(role.clone()).or_default();
            *of_role += &amounts;
            if of_role.is_empty() {
                self.reserved.remove(role);
            }
        }
    }

    /// Replaces one role's quota, at a cost that grows only with its subtree.
    pub(crate) fn set_quota(&mut self, role: &Role, quota: &Quota) {
        let members: Vec<MemberIndex> = self.members.within(role).collect();
        let mut firm = self.reserved_within(role);
        let mut preemptible = Amounts::default();
        for member in members.iter().map(|&index| &self.members[index]) {
            firm += &member.plain.less(&member.preemptible);
            preemptible += &member.preemptible;
        }
        self.accounts.set(role, quota, || (firm, preemptible));
        self.policy_changed_after = self.round;
        for member in members {
            self.members
                .set_account(member, self.accounts.nearest(&self.members[member].role));
        }
        self.changed.quota = true;
    }

    /// Notes that earmarks have given back some quota.
    pub(crate) fn note_looser_quota(&mut self) {
        self.changed.quota |= !self.accounts.is_empty();
    }

    /// Returns whether that is a change.
    pub(crate) fn set_weight(&mut self, role: &Role, weight: f64) -> bool {
        self.changed.sums = true;
        let is_change = self.tree.set_weight(role, weight);
        if is_change {
            self.policy_changed_after = self.round;
        }
        is_change
    }

    /// Call after a round's scan. It backs off the members that have returned their open offers.
    pub(crate) fn begin_round(&mut self, now: Instant) {
        self.members
            .back_off_the_idle(self.back_off_period(), self.back_off.is_some(), now);
    }

    /// Brings fair order up to date. Call it before [`Self::order`] and [`Self::allowances`].
    pub(crate) fn refresh(&mut self) {
        if std::mem::take(&mut self.totals_changed) {
            self.tree.rescale();
        }
        self.tree
            .refresh(Denominators::new(&self.totals.total, &self.excluded));
        self.accounts.refresh();
    }

    pub(crate) fn order(&self) -> RoundOrder<'_> {
        RoundOrder::new(
            &self.tree,
            Denominators::new(&self.totals.total, &self.excluded),
        )
    }

    pub(crate) fn allowances(&self) -> Allowances<'_> {
        Allowances::new(&self.accounts, &self.totals)
    }

    /// Takes in what outlasts a round's offers. The offers themselves come with the next scan.
    pub(crate) fn end_round(&mut self, granted: &RoundGrants, round: u64, now: Instant) {
        let mut later = granted.by_member.iter().skip(4);
        for (index, granted) in granted.by_member.iter() {
            later
                .next()
                .inspect(|&(member, _)| self.prefetch_path(member));
            if let Some(node) = self.members[index].node {
                self.tree.count_grants(node, granted.grants);
            }
            if granted.lost_an_offer {
                self.members
                    .back_off(index, self.back_off_period(), true, now);
            }
            if !granted.open_offers.is_empty() {
                self.members
                    .note_open_offers(index, round, &granted.open_offers);
            }
        }
        self.accounts.end_round(granted.by_account.iter());
        self.members.end_round();
        self.round = round;
        // Grants move the sums, whether or not the next scan still finds their offers.
        let other_names = granted.has_other_names;
        self.changed = Changed {
            sums: !granted.by_member.is_empty(),
            other_names,
            quota: granted.has_preemptible_under_quota,
        };
    }

    /// Notes a grant that did not become an offer, so that its member is not backed off for it.
    pub(crate) fn excuse(&mut self, member: MemberId) {
        self.members.excuse(member);
    }
}

/// Recent use, which counts only with [`Config::share_half_life`](crate::Config::share_half_life).
impl Books {
    pub(crate) fn share_half_life(&self) -> Option<Duration> {
        Some(self.recent_use.as_ref()?.half_life)
    }

    /// Charges for a hold that began and ended between two scans.
    pub(crate) fn count_unseen(&mut self, held: &Held) {
        if let Some((recent_use, member)) = self
            .recent_use
            .as_mut()
            .zip(self.members.get(held.holder.member))
        {
            let amounts = Amounts::of(&held.resources);
            recent_use.count(&member.role, &amounts, Sign::Plus, held.started);
            recent_use.count(&member.role, &amounts, Sign::Minus, None);
        }
    }

    /// Call it after a scan.
    pub(crate) fn pass_time(&mut self, now: Instant) {
        if let Some(recent_use) = &mut self.recent_use
            && recent_use.pass_time(now)
        {
            self.tree.set_recent_use(&recent_use.by_role());
            self.changed.sums = true;
        }
    }

    pub(crate) fn recent_use(&mut self) -> BTreeMap<Role, Amounts> {
        self.recent_use
            .as_mut()
            .map(RecentUse::by_role)
            .unwrap_or_default()
    }

    pub(crate) fn restore_recent_use(
        &mut self,
        by_role: impl Iterator<Item = (Role, Amounts)>,
        now: Instant,
    ) {
        if let Some(recent_use) = &mut self.recent_use {
            recent_use.restore(by_role, now);
        }
    }
}
