//! Slots and names for agents and frameworks, and keeping a framework's snapshot and the ledger's
//! members in step.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use super::ledger::Ledger;
use super::shared::Shared;
use crate::agent::{Epoch, FrameworkId, Holder, MemberId};
use crate::framework::FrameworkState;
use crate::index::BitSet;
use crate::resources::Role;
use crate::sync::{Table, pin};

/// Hands out the slots of a table. Each use of a slot has its own incarnation, so old handles miss.
#[derive(Debug, Default)]
pub(super) struct Slots {
    used: u32,
    vacant: Vec<(u32, u32)>,
}

impl Slots {
    pub(super) fn occupied(&self) -> usize {
        self.used as usize - self.vacant.len()
    }

    /// The slot and incarnation that [`Self::take`] gives next.
    pub(super) fn next(&self) -> (u32, u32) {
        self.vacant.last().copied().unwrap_or((self.used, 0))
    }

    pub(super) fn take(&mut self) {
        self.used += u32::from(self.vacant.pop().is_none());
    }

    pub(super) fn vacate(&mut self, slot: u32, incarnation: u32) {
        self.vacant.push((slot, incarnation.wrapping_add(1)));
    }
}

#[derive(Debug, Default)]
pub(super) struct Registry {
    pub(super) agents: Slots,
    frameworks: Slots,
    registrations: u64,
}

/// Edits a framework's snapshot, and has the ledger follow it.
pub(super) fn edit_framework(
    shared: &Shared,
    ledger: &mut Ledger,
    id: FrameworkId,
    edit: impl Fn(&mut FrameworkState),
) {
    shared.swap_framework(id, |framework| {
        edit(framework);
        Ok::<_, Infallible>(())
    });
    ledger.follow_framework(shared, id.slot);
}

impl Registry {
    pub(super) fn next_epoch(&mut self, term: u64) -> Epoch {
        self.registrations += 1;
        Epoch {
            term,
            registration: self.registrations,
        }
    }

    /// Finds a framework, or makes a record of an unknown one. `None` if the table is full.
    pub(super) fn framework_named(
        &mut self,
        shared: &Shared,
        name: &Arc<str>,
    ) -> Option<FrameworkId> {
        if let Some(known) = shared.framework_names.get(name) {
            return Some(*known);
        }
        let (slot, incarnation) = self.frameworks.next();
        if slot as usize >= Table::<FrameworkState>::CAPACITY {
            return None;
        }
        self.frameworks.take();
        let id = FrameworkId { slot, incarnation };
        shared
            .frameworks
            .replace(slot, &FrameworkState::unknown(id, Arc::clone(name)));
        shared.framework_names.insert(Arc::clone(name), id);
        Some(id)
    }

    /// The holder for usage that an agent reports. `None` if the table of frameworks is full.
    pub(super) fn holder_of(
        &mut self,
        shared: &Shared,
        ledger: &mut Ledger,
        name: &Arc<str>,
        role: &Role,
    ) -> Option<Holder> {
        let framework = self.framework_named(shared, name)?;
        if let Some(member) = ledger.books().members().find(framework, role) {
            return Some(member.holder);
        }
        let member = ledger.open_member(framework, role);
        edit_framework(shared, ledger, framework, |state| {
            state.add_member(member, role.clone())
        });
        Some(Holder { framework, member })
    }

    /// Ends each member that neither subscribes nor holds anything, and drops its filters.
    pub(super) fn close_idle_members(&mut self, shared: &Shared, ledger: &mut Ledger) {
        let mut closed: BTreeMap<FrameworkId, Vec<MemberId>> = BTreeMap::new();
        let (mut ended, mut filtered) = (BitSet::default(), BitSet::default());
        for member in ledger.close_idle_members() {
            let id = member.holder.member;
            closed.entry(member.holder.framework).or_default().push(id);
            ended.insert(id.index);
            member
                .filtered_agents()
                .for_each(|agent| filtered.insert(agent));
        }
        for agent in filtered.iter() {
            shared.try_force_agent(agent.0, |agent, _| {
                agent.filters.forget(|member| ended.contains(member))
            });
        }
        for (id, members) in closed {
            edit_framework(shared, ledger, id, |state| {
                members
                    .iter()
                    .for_each(|&member| state.remove_member(member))
            });
            self.retire_if_gone(shared, ledger, id);
        }
    }

    /// Frees the name and slot of a framework that is not registered and has no member left.
    pub(super) fn retire_if_gone(&mut self, shared: &Shared, ledger: &mut Ledger, id: FrameworkId) {
        let pin = pin();
        let is_gone =
            |state: &&FrameworkState| !state.is_registered() && state.members().next().is_none();
        if let Some(framework) = shared.framework(id, &pin).filter(is_gone)
            && shared.framework_names.remove(&framework.name).is_some()
        {
            edit_framework(shared, ledger, id, FrameworkState::remove);
            self.frameworks.vacate(id.slot, id.incarnation);
        }
    }
}
