//! Finds, in an agent's total, the entries that a task must be using.

use std::collections::BTreeMap;
use std::iter::successors;

use apportion::{Reservation, ReservationKind, Resource, ResourceError, Resources, Role};

/// How much a dump says about the resources of a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// Names and values. The total's reservations are all static.
    Amounts,
    /// Whole entries, with their reservations and volumes.
    Entries,
}

/// What is still free on one agent.
pub(super) struct Pool {
    free: Resources,
    detail: Detail,
}

pub(super) fn reserved_for(resources: &Resources, role: &Role) -> Result<Resources, ResourceError> {
    if role.is_default() {
        return Ok(resources.clone());
    }
    resources.reserve(Reservation::new(ReservationKind::Static, role.clone()))
}

fn by_reservation(resources: &Resources) -> BTreeMap<Role, Resources> {
    let mut entries = BTreeMap::<Role, Vec<Resource>>::new();
    for resource in resources.iter() {
        entries
            .entry(resource.reservation_role().cloned().unwrap_or_default())
            .or_default()
            .push(resource);
    }
    entries
        .into_iter()
        .map(|(role, entries)| (role, entries.into_iter().collect()))
        .collect()
}

impl Pool {
    pub(super) fn new(total: Resources, detail: Detail) -> Self {
        Self {
            free: total,
            detail,
        }
    }

    /// Returns what was taken and what is missing. The narrowest reservation goes first, which leaves
    /// the most for other roles.
    pub(super) fn take(&mut self, wanted: &Resources, role: &Role) -> (Resources, Resources) {
        if self.detail == Detail::Entries {
            let allowed = wanted.filter(|entry| {
                entry
                    .reservation_role()
                    .is_none_or(|owner| role.is_within(owner))
            });
            let taken = self.take_entries(&allowed);
            let missing = wanted - &taken;
            return (taken, missing);
        }
        let (mut taken, mut missing) = (Resources::new(), wanted.clone());
        for owner in successors(Some(role.clone()), Role::parent).chain([Role::default()]) {
            taken += &self.take_amounts(&mut missing, &owner);
        }
        (taken, missing)
    }

    /// Returns what was taken under each role, and what is missing. A reservation that holds all of it
    /// is the likeliest home; failing that, unreserved resources go first.
    pub(super) fn take_for_any_role(
        &mut self,
        wanted: &Resources,
    ) -> (Vec<(Role, Resources)>, Resources) {
        let mut missing = wanted.clone();
        if self.detail == Detail::Entries {
            let taken = self.take_entries(wanted);
            missing -= &taken;
            return (by_reservation(&taken).into_iter().collect(), missing);
        }
        let owners: Vec<Role> = by_reservation(&self.free)
            .into_keys()
            .filter(|role| !role.is_default())
            .collect();
        let holds_all =
            |role: &&Role| reserved_for(wanted, role).is_ok_and(|all| self.free.contains(&all));
        let likeliest = owners.iter().find(holds_all).cloned();
        let order = likeliest.into_iter().chain([Role::default()]).chain(owners);
        let parts = order.map(|role| {
            let taken = self.take_amounts(&mut missing, &role);
            (role, taken)
        });
        (parts.collect(), missing)
    }

    /// Takes as much of `missing` as is reserved for exactly `owner`.
    fn take_amounts(&mut self, missing: &mut Resources, owner: &Role) -> Resources {
        if missing.is_empty() {
            return Resources::new();
        }
        let taken = reserved_for(missing, owner)
            .map(|wanted| self.take_entries(&wanted))
            .unwrap_or_default();
        *missing -= &taken
            .iter()
            .map(|entry| entry.without_top_reservation())
            .collect();
        taken
    }

    fn take_entries(&mut self, wanted: &Resources) -> Resources {
        let taken = wanted - &(wanted - &self.free);
        self.free -= &taken.unshared();
        taken
    }
}
