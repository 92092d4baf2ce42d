//! Opening and closing seats, and the records of frameworks that are known only by their usage.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;

use smallvec::SmallVec;

use super::allocator::Shared;
use super::ledger::{Ledger, Slots};
use crate::agent::{Holder, SeatId};
use crate::policy::{FrameworkState, Standing};
use crate::sync::{Table, pin};
use crate::{FrameworkId, Role};

#[derive(Debug, Default)]
pub(super) struct Seating {
    framework_slots: Slots,
    /// Seats of registered frameworks that last only as long as they hold something.
    lingering: BTreeSet<u32>,
    /// Seats of unknown frameworks, each with the agents that reported usage for it.
    unknown: BTreeMap<u32, BTreeSet<u32>>,
}

impl Seating {
    /// Whether a fold could end a membership, and so change tie-break counters.
    pub(super) fn has_lingering(&self) -> bool {
        !self.lingering.is_empty()
    }
}

impl Ledger {
    /// Finds a framework, or makes a record of an unknown one. `None` if the table is full.
    pub(super) fn framework_named(
        &mut self,
        shared: &Shared,
        name: &Arc<str>,
    ) -> Option<FrameworkId> {
        if let Some(known) = shared.framework_names.get(name) {
            return Some(*known);
        }
        let (slot, tenancy) = self.seating.framework_slots.next();
        if slot as usize >= Table::<FrameworkState>::CAPACITY {
            return None;
        }
        self.seating.framework_slots.take();
        let id = FrameworkId { slot, tenancy };
        shared
            .frameworks
            .replace(slot, &FrameworkState::unknown(id, Arc::clone(name)));
        shared.framework_names.insert(Arc::clone(name), id);
        Some(id)
    }

    /// Edits a framework's snapshot, and has the ledger follow it.
    pub(super) fn edit_framework(
        &mut self,
        shared: &Shared,
        id: FrameworkId,
        edit: impl Fn(&mut FrameworkState),
    ) {
        shared.swap_framework(id, |framework| {
            edit(framework);
            Ok::<_, Infallible>(())
        });
        self.follow_framework(shared, id.slot);
        let pin = pin();
        let Some(framework) = shared.framework(id, &pin) else {
            return;
        };
        for seat in &framework.seats {
            let slot = seat.id.slot;
            if framework.standing == Standing::Unknown {
                self.seating.unknown.entry(slot).or_default();
            } else if seat.subscribed {
                self.seating.lingering.remove(&slot);
            } else {
                self.seating.lingering.insert(slot);
            }
        }
    }

    /// Opens the seats that a framework lacks for these roles. Its snapshot must then take them.
    pub(super) fn open_seats(
        &mut self,
        framework: FrameworkId,
        roles: &[Role],
    ) -> Vec<(SeatId, Role)> {
        let missing = roles
            .iter()
            .filter_map(|role| match self.roster.find(framework, role) {
                Some(_) => None,
                None => Some((self.roster.open(framework, role), role.clone())),
            });
        missing.collect()
    }

    /// The holder for usage that an agent reports. `None` if the table of frameworks is full.
    pub(super) fn holder_of(
        &mut self,
        shared: &Shared,
        name: &Arc<str>,
        role: &Role,
    ) -> Option<Holder> {
        let framework = self.framework_named(shared, name)?;
        let seat = self.roster.find(framework, role).unwrap_or_else(|| {
            let opened = [(self.roster.open(framework, role), role.clone())];
            self.edit_framework(shared, framework, |state| state.add_seats(&opened));
            opened[0].0
        });
        Some(Holder { framework, seat })
    }

    /// Counts an agent's existing usage: at once, or when its framework registers.
    pub(super) fn count_usage(&mut self, agent: u32, holders: &[Holder]) {
        let mut seats: SmallVec<[u32; 8]> = holders.iter().map(|each| each.seat.slot).collect();
        seats.sort_unstable();
        seats.dedup();
        for slot in seats {
            match self.seating.unknown.get_mut(&slot) {
                Some(agents) => drop(agents.insert(agent)),
                None => self.tally.count_booking(slot),
            }
        }
    }

    /// Books what a framework was running before it registered.
    pub(super) fn book_earlier_usage(&mut self, shared: &Shared, id: FrameworkId) {
        let pin = pin();
        for state in shared
            .framework(id, &pin)
            .iter()
            .flat_map(|framework| &framework.seats)
        {
            let seat = self.roster.seat(state.id.slot);
            for agent in self
                .seating
                .unknown
                .remove(&state.id.slot)
                .unwrap_or_default()
            {
                let theirs = self
                    .views
                    .get(agent)
                    .holds()
                    .filter(|held| held.holder == seat.holder);
                let booked = theirs.map(|held| self.tally.book(seat, agent, &held.resources, 1));
                if booked.count() > 0 {
                    self.tally.count_booking(state.id.slot);
                }
            }
        }
    }

    /// Ends each seat that neither subscribes nor holds anything.
    pub(super) fn close_idle_seats(&mut self, shared: &Shared) {
        let is_idle = |slot: &u32| !self.tally.holds_anything(*slot);
        let mut idle: Vec<u32> = self.seating.lingering.extract_if(.., is_idle).collect();
        idle.extend(
            self.seating
                .unknown
                .extract_if(.., |slot, _| is_idle(slot))
                .map(|(slot, _)| slot),
        );
        let mut closed: BTreeMap<FrameworkId, BTreeSet<u32>> = BTreeMap::new();
        for slot in idle {
            let seat = self.roster.seat(slot);
            closed
                .entry(seat.holder.framework)
                .or_default()
                .insert(slot);
            self.tally.leave(&self.roster, slot);
            self.roster.close(slot);
        }
        for (id, slots) in closed {
            self.edit_framework(shared, id, |state| {
                state.seats.retain(|seat| !slots.contains(&seat.id.slot))
            });
            self.retire_if_gone(shared, id);
        }
    }

    /// Frees the name and slot of a framework that is not registered and has no seat left.
    pub(super) fn retire_if_gone(&mut self, shared: &Shared, id: FrameworkId) {
        let pin = pin();
        let gone = |state: &&FrameworkState| !state.is_registered() && state.seats.is_empty();
        if let Some(framework) = shared.framework(id, &pin).filter(gone)
            && shared.framework_names.remove(&framework.name).is_some()
        {
            self.edit_framework(shared, id, FrameworkState::remove);
            self.seating.framework_slots.vacate(id.slot, id.tenancy);
        }
    }
}
