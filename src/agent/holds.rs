//! What runs on an agent: tasks, executors and pending disk operations.

use std::sync::Arc;

use super::spec::check_amounts;
use super::trie::Trie;
use super::{AgentError, AgentState, FrameworkId, HoldId, Holder, Usage};
use crate::Resources;

/// What keeps resources in use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HoldKind {
    /// A task, until it is released.
    Task,
    /// An executor, until it is released.
    Executor,
    /// A provider's disk operation, until its status arrives.
    DiskOperation,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Held {
    pub(crate) kind: HoldKind,
    pub(crate) holder: Holder,
    pub(crate) name: Option<Arc<str>>,
    pub(crate) resources: Resources,
}

/// Shared between snapshots until a hold begins or ends.
#[derive(Debug, Clone, Default)]
pub(crate) struct Holdings {
    pub(crate) by_serial: Trie<Held>,
    /// The sum of the holds, with a copy of a shared volume for each.
    pub(crate) used: Resources,
    next_serial: u64,
}

impl AgentState {
    pub(crate) fn holds(&self) -> impl Iterator<Item = (HoldId, &Held)> {
        let all = self.holdings.iter().flat_map(|all| all.by_serial.iter());
        all.map(|(serial, held)| (self.hold_id(*serial), held))
    }

    pub(super) fn hold(&self, id: HoldId) -> Option<&Held> {
        let holdings = self
            .holdings
            .as_ref()
            .filter(|_| id.epoch == self.profile.epoch)?;
        holdings.by_serial.get(id.serial).next()
    }

    pub(crate) fn used(&self) -> Resources {
        self.holdings
            .as_ref()
            .map(|all| all.used.clone())
            .unwrap_or_default()
    }

    fn hold_id(&self, serial: u64) -> HoldId {
        HoldId {
            epoch: self.profile.epoch,
            slot: self.profile.id.slot,
            serial,
        }
    }

    fn edit_holdings<Out>(&mut self, edit: impl FnOnce(&mut Holdings) -> Out) -> Out {
        let out = edit(Arc::make_mut(self.holdings.get_or_insert_default()));
        self.recount_unused();
        out
    }

    pub(super) fn begin_hold(&mut self, held: Held) -> HoldId {
        let serial = self.edit_holdings(|holdings| {
            let serial = holdings.next_serial;
            holdings.next_serial += 1;
            holdings.used += &held.resources;
            holdings.by_serial.insert(serial, held);
            serial
        });
        self.hold_id(serial)
    }

    /// Ends a task or an executor. A disk operation is still at work until its status arrives.
    pub(crate) fn release(&mut self, id: HoldId) -> Option<Held> {
        self.hold(id)
            .filter(|held| held.kind != HoldKind::DiskOperation)?;
        self.end_hold(id)
    }

    /// `None` means that it had already ended.
    pub(super) fn end_hold(&mut self, id: HoldId) -> Option<Held> {
        self.hold(id)?;
        self.edit_holdings(|holdings| {
            let held = holdings.by_serial.remove(id.serial, |_| true)?;
            holdings.used -= &held.resources;
            Some(held)
        })
    }

    /// Changes what a hold is charged for, and keeps its id.
    pub(super) fn replace_hold(&mut self, id: HoldId, resources: Resources) {
        if let Some(held) = self.end_hold(id) {
            self.edit_holdings(|holdings| {
                holdings.used += &resources;
                holdings
                    .by_serial
                    .insert(id.serial, Held { resources, ..held });
            });
        }
    }

    pub(crate) fn release_all_of(&mut self, framework: FrameworkId) -> Vec<(HoldId, Held)> {
        let theirs = self
            .holds()
            .filter(|(_, held)| held.holder.framework == framework);
        let ids: Vec<HoldId> = theirs.map(|(id, _)| id).collect();
        let ended = ids
            .into_iter()
            .filter_map(|id| Some((id, self.end_hold(id)?)));
        ended.collect()
    }

    /// Takes on what the agent says is running. It may exceed the total, which can have shrunk.
    pub(crate) fn adopt(&mut self, usage: &Usage, holder: Holder) -> Result<HoldId, AgentError> {
        let resources = usage.resources.unallocated();
        let twice = super::recharge::intersection(&resources, &self.used())
            .filter(|entry| entry.scalar().is_none() || entry.is_volume() && !entry.is_shared());
        if !twice.is_empty() {
            return Err(AgentError::invalid(format!(
                "the usage holds {twice} twice"
            )));
        }
        let id = self.begin_hold(Held {
            kind: usage.kind,
            holder,
            name: usage.name.clone(),
            resources,
        });
        check_amounts(&self.used()).map(|()| id)
    }
}
