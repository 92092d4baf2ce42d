//! The cluster's sums: who holds how much, and what that leaves for guarantees.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::quota::Accounts;
use super::roster::Seat;
use super::tree::{ROOT, Tree};
use super::{Amounts, Changes, Denominators, FrameworkState, Quota, Roster};
use crate::{Resource, Resources, Role};

#[derive(Debug, Clone, Default)]
struct SeatTally {
    /// Offers, claims and holds. A seat that has none, and no subscription, ends.
    holds: u32,
    pending: Option<Pending>,
}

/// Changes not yet passed up the tree. Thousands of agents change the same few seats.
#[derive(Debug, Clone, Default)]
struct Pending {
    sums: [i128; 4],
    bookings: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct Tally {
    pub(super) tree: Tree,
    pub(super) accounts: Accounts,
    seats: Vec<SeatTally>,
    pending_seats: Vec<u32>,
    /// What each seat holds that is reserved or revocable.
    not_plain: HashMap<u32, Amounts>,
    /// The copies of shared volumes that a node of the tree holds on an agent.
    shared: HashMap<(u32, u32), Resources>,
    excluded: BTreeSet<String>,
    total: Amounts,
    revocable: Amounts,
    free_revocable: Amounts,
    reserved: BTreeMap<Role, Amounts>,
    all_reserved: Amounts,
    held_reserved: Amounts,
    /// Whether any sum has changed since a round last took this flag.
    pub(crate) changed: bool,
}

fn is_reserved(entry: &Resource) -> bool {
    entry.reservation_role().is_some()
}

impl Tally {
    pub(crate) fn new(excluded: BTreeSet<String>) -> Self {
        Self {
            tree: Tree::new(),
            accounts: Accounts::default(),
            seats: Vec::new(),
            pending_seats: Vec::new(),
            not_plain: HashMap::default(),
            shared: HashMap::default(),
            excluded,
            total: Amounts::default(),
            revocable: Amounts::default(),
            free_revocable: Amounts::default(),
            reserved: BTreeMap::new(),
            all_reserved: Amounts::default(),
            held_reserved: Amounts::default(),
            changed: false,
        }
    }

    #[inline]
    fn seat(&mut self, slot: usize) -> &mut SeatTally {
        if slot >= self.seats.len() {
            self.seats.resize_with(slot + 1, SeatTally::default);
        }
        &mut self.seats[slot]
    }

    pub(crate) fn holds_anything(&self, seat: u32) -> bool {
        self.seats
            .get(seat as usize)
            .is_some_and(|seat| seat.holds > 0)
    }

    #[inline]
    pub(super) fn count_hold(&mut self, seat: &Seat) {
        self.seat(seat.slot()).holds += 1;
    }

    /// Brings the roster and the tree in line with a framework's snapshot.
    pub(crate) fn follow(&mut self, roster: &mut Roster, framework: &FrameworkState) {
        self.settle(roster);
        for state in &framework.seats {
            roster.update(framework, state);
            let seat = roster.seat_mut(state.id.slot);
            if seat.node.is_none() && framework.is_registered() {
                seat.node = Some(self.tree.join(&seat.role, &framework.name, state.id.slot));
                seat.account = self.accounts.nearest(&seat.role);
            }
            if let Some(node) = seat.node {
                self.tree.set_listed(node, seat.listed);
            }
        }
    }

    pub(crate) fn leave(&mut self, roster: &Roster, seat: u32) {
        self.settle(roster);
        if let Some(node) = roster.seat(seat).node {
            self.tree.leave(node);
        }
    }

    #[inline]
    fn pending(&mut self, slot: u32) -> &mut Pending {
        if self.seat(slot as usize).pending.is_none() {
            self.pending_seats.push(slot);
        }
        self.seats[slot as usize].pending.get_or_insert_default()
    }

    /// Takes in what a scan found. Shares and quota use lag behind until [`Self::settle`].
    pub(crate) fn apply(&mut self, roster: &Roster, changes: &Changes) {
        for change in &changes.holds {
            let tally = self.seat(change.seat as usize);
            tally.holds = tally.holds.wrapping_add_signed(change.sign.into());
            if !change.resources.is_common() {
                let seat = roster.seat(change.seat);
                self.book(seat, change.agent, &change.resources, change.sign);
                continue;
            }
            let sums = &mut self.pending(change.seat).sums;
            for (sum, millis) in sums.iter_mut().zip(change.resources.common()) {
                *sum += i128::from(millis * i64::from(change.sign));
            }
        }
        for [old, new] in &changes.totals {
            self.add_total(old, -1);
            self.add_total(new, 1);
        }
        for [old, new] in &changes.free {
            self.add_free(old, -1);
            self.add_free(new, 1);
        }
        self.changed |= !(changes.holds.is_empty() && changes.totals.is_empty());
    }

    /// Passes what is pending up the tree, which must come before the tree is read or reshaped.
    pub(crate) fn settle(&mut self, roster: &Roster) {
        while let Some(slot) = self.pending_seats.pop() {
            let Pending { sums, bookings } =
                self.seat(slot as usize).pending.take().unwrap_or_default();
            let seat = roster.seat(slot);
            if let Some(node) = seat.node {
                self.add_plain(seat, node, &Amounts::from_common(sums), 1, bookings);
                self.tree.touch(node);
            }
        }
    }

    /// Charges or refunds a seat between rounds. One of an unknown framework counts for nothing.
    pub(crate) fn book(&mut self, seat: &Seat, agent: u32, bag: &Resources, sign: i8) {
        if let Some(node) = seat.node {
            self.charge(seat, node, agent, bag, (sign, 0));
            self.tree.touch(node);
        }
    }

    /// Counts existing usage on one agent as one grant, for breaking ties.
    pub(crate) fn count_booking(&mut self, seat: u32) {
        self.pending(seat).bookings += 1;
    }

    #[inline]
    fn add_plain(&mut self, seat: &Seat, node: u32, amounts: &Amounts, sign: i8, events: u64) {
        self.tree.add(node, [amounts; 2], sign, events);
        if seat.account.is_some() {
            self.accounts.add_used(seat.account, amounts, sign);
        }
    }

    #[inline]
    pub(super) fn charge(
        &mut self,
        seat: &Seat,
        node: u32,
        agent: u32,
        bag: &Resources,
        (sign, events): (i8, u64),
    ) {
        self.changed = true;
        self.add_plain(seat, node, &Amounts::of_plain(bag), sign, events);
        if !bag.is_common() {
            self.charge_not_plain(seat, node, agent, bag, sign);
        }
    }

    fn charge_not_plain(&mut self, seat: &Seat, node: u32, agent: u32, bag: &Resources, sign: i8) {
        let unshared = Amounts::of_marked(bag, |entry| !entry.is_plain() && !entry.is_shared());
        let mut reserved =
            Amounts::of_marked(bag, |entry| is_reserved(entry) && !entry.is_shared());
        let (mut own, mut roles) = (unshared.clone(), unshared);
        if bag.has_shared() {
            own.add(&self.count_copies((node, agent), &bag.shared(), sign), 1);
            let of_role = self.count_copies((self.tree.parent(node), agent), &bag.shared(), sign);
            roles.add(&of_role, 1);
            reserved.add(&of_role, 1);
        }
        self.tree.add(node, [&own, &roles], sign, 0);
        self.held_reserved.add(&reserved, sign);
        let slot = seat.holder.seat.slot;
        self.not_plain.entry(slot).or_default().add(&own, sign);
        if self.not_plain[&slot].is_empty() {
            self.not_plain.remove(&slot);
        }
    }

    /// Returns the size of the volumes whose first copy came, or whose last went.
    fn count_copies(&mut self, key: (u32, u32), volumes: &Resources, sign: i8) -> Amounts {
        let before = self.shared.remove(&key).unwrap_or_default();
        let after = if sign > 0 {
            &before + volumes
        } else {
            &before - volumes
        };
        let [before_size, after_size] = [&before, &after].map(Amounts::of);
        if !after.is_empty() {
            self.shared.insert(key, after);
        }
        if sign > 0 {
            after_size.less(&before_size)
        } else {
            before_size.less(&after_size)
        }
    }

    #[inline]
    pub(super) fn add_free(&mut self, bag: &Resources, sign: i8) {
        if bag.has_revocable() {
            self.free_revocable
                .add(&Amounts::of_marked(bag, Resource::is_revocable), sign);
        }
    }

    fn add_total(&mut self, total: &Resources, sign: i8) {
        self.total.add(&Amounts::of(total), sign);
        self.revocable
            .add(&Amounts::of_marked(total, Resource::is_revocable), sign);
        for entry in total.uncommon() {
            let Some(role) = entry.reservation_role() else {
                continue;
            };
            let mut amounts = Amounts::default();
            amounts.add_entry(entry, 1);
            self.all_reserved.add(&amounts, sign);
            self.accounts
                .add_used(self.accounts.nearest(role), &amounts, sign);
            self.reserved
                .entry(role.clone())
                .or_default()
                .add(&amounts, sign);
            if self.reserved[role].is_empty() {
                self.reserved.remove(role);
            }
        }
    }

    pub(crate) fn set_quotas(&mut self, roster: &mut Roster, quotas: &BTreeMap<Role, Quota>) {
        self.accounts = Accounts::new(quotas);
        for (role, amounts) in &self.reserved {
            self.accounts
                .add_used(self.accounts.nearest(role), amounts, 1);
        }
        for seat in roster.members_mut() {
            seat.account = self.accounts.nearest(&seat.role);
            if let Some(node) = seat.node {
                self.accounts
                    .add_used(seat.account, self.tree.held(node), 1);
            }
            if let Some(amounts) = self.not_plain.get(&seat.holder.seat.slot) {
                self.accounts.add_used(seat.account, amounts, -1);
            }
        }
        self.changed = true;
    }

    pub(crate) fn has_quota(&self) -> bool {
        !self.accounts.is_empty()
    }

    pub(crate) fn set_weight(&mut self, role: &Role, weight: f64) {
        self.tree.set_weight(role, weight);
    }

    pub(crate) fn weights(&self) -> &BTreeMap<Role, f64> {
        self.tree.weights()
    }

    pub(crate) fn has_members(&self, role: &Role) -> bool {
        self.tree.has_members(role)
    }

    /// What guarantees can be made out of.
    pub(crate) fn capacity(&self) -> Amounts {
        self.total.less(&self.revocable)
    }

    /// Everything reserved for a role or its subroles, held or not.
    pub(crate) fn reserved_within(&self, role: &Role) -> Amounts {
        let mut sum = Amounts::default();
        let within = self
            .reserved
            .iter()
            .filter(|(each, _)| each.is_within(role));
        within.for_each(|(_, amounts)| sum.add(amounts, 1));
        sum
    }

    /// What is free and could serve any role's guarantee.
    pub(super) fn room(&self) -> Amounts {
        let idle_reservations = self.all_reserved.less(&self.held_reserved);
        self.total
            .less(self.tree.held(ROOT))
            .less(&idle_reservations)
            .less(&self.free_revocable)
    }

    pub(super) fn refresh_order(&mut self) {
        self.tree
            .refresh(Denominators::new(&self.total, &self.excluded));
    }
}
