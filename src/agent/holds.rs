//! What runs on an agent: tasks, executors and pending disk operations.

use std::ops::Range;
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
    /// Those of the latest group of serials. A launch copies only this, however busy the agent is.
    recent: Trie<Held>,
    /// The rest. A group moves here together, down one path.
    settled: Trie<Held>,
    /// The sum of the holds, with a copy of a shared volume for each.
    pub(crate) used: Resources,
    next_serial: u64,
}

/// A group is the serials that differ only in this many low bits.
const GROUP_BITS: u32 = 2;

/// The trie reads keys from the low end, so this keeps a group together.
fn key(serial: u64) -> u64 {
    serial.rotate_right(GROUP_BITS)
}

impl Holdings {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &Held)> {
        let all = self.recent.iter().chain(self.settled.iter());
        all.map(|(key, held)| (key.rotate_left(GROUP_BITS), held))
    }

    /// Visits at least the holds that `other` lacks. One that has settled since is visited both ways.
    pub(crate) fn each_not_in(&self, other: &Self, visit: &mut impl FnMut(&Held)) {
        self.recent.each_not_in(&other.recent, visit);
        self.settled.each_not_in(&other.settled, visit);
    }

    fn get(&self, serial: u64) -> Option<&Held> {
        let recent = self.recent.get(key(serial)).next();
        recent.or_else(|| self.settled.get(key(serial)).next())
    }

    fn insert(&mut self, serial: u64, held: Held) {
        self.used += &held.resources;
        self.recent.insert(key(serial), held);
    }

    fn remove(&mut self, serial: u64) -> Option<Held> {
        let mut parts = [&mut self.recent, &mut self.settled].into_iter();
        let held = parts.find_map(|part| part.remove(key(serial), |_| true))?;
        self.used -= &held.resources;
        Some(held)
    }

    fn begin(&mut self, held: Held) -> u64 {
        let serial = self.next_serial;
        self.next_serial += 1;
        if serial.trailing_zeros() >= GROUP_BITS {
            for (key, held) in std::mem::take(&mut self.recent).iter() {
                self.settled.insert(*key, held.clone());
            }
        }
        self.insert(serial, held);
        serial
    }

    /// Builds the trie once for all of `usage`, and returns their serials.
    fn adopt(&mut self, usage: &[Usage], holders: &[Holder]) -> Result<Range<u64>, AgentError> {
        let (first, mut entries) = (self.next_serial, Vec::with_capacity(usage.len()));
        for (usage, &holder) in usage.iter().zip(holders) {
            let resources = usage.resources.unallocated();
            check_held_once(&resources, &self.used)?;
            self.used += &resources;
            check_amounts(&self.used)?;
            let (kind, name) = (usage.kind, usage.name.clone());
            entries.push((
                key(self.next_serial),
                Held {
                    kind,
                    holder,
                    name,
                    resources,
                },
            ));
            self.next_serial += 1;
        }
        entries.extend(self.settled.iter().cloned());
        self.settled = entries.into();
        Ok(first..self.next_serial)
    }
}

impl AgentState {
    pub(crate) fn holds(&self) -> impl Iterator<Item = (HoldId, &Held)> {
        let all = self.holdings.iter().flat_map(|all| all.iter());
        all.map(|(serial, held)| (self.hold_id(serial), held))
    }

    pub(super) fn hold(&self, id: HoldId) -> Option<&Held> {
        let holdings = self
            .holdings
            .as_ref()
            .filter(|_| id.epoch == self.profile.epoch)?;
        holdings.get(id.serial)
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
        let serial = self.edit_holdings(|holdings| holdings.begin(held));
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
        self.edit_holdings(|holdings| holdings.remove(id.serial))
    }

    /// Changes what a hold is charged for, and keeps its id.
    pub(super) fn replace_hold(&mut self, id: HoldId, resources: Resources) {
        if let Some(held) = self.end_hold(id) {
            self.edit_holdings(|holdings| holdings.insert(id.serial, Held { resources, ..held }));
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
    pub(crate) fn adopt(
        &mut self,
        usage: &[Usage],
        holders: &[Holder],
    ) -> Result<Vec<HoldId>, AgentError> {
        if usage.is_empty() {
            return Ok(Vec::new());
        }
        let serials = self.edit_holdings(|holdings| holdings.adopt(usage, holders))?;
        Ok(serials.map(|serial| self.hold_id(serial)).collect())
    }
}

/// Amounts can be overcommitted, but a port or a volume has one user.
fn check_held_once(wanted: &Resources, used: &Resources) -> Result<(), AgentError> {
    let mut exclusive = wanted.filter_uncommon(|entry| {
        entry.scalar().is_none() || entry.is_volume() && !entry.is_shared()
    });
    exclusive.set_common([0; 4]);
    if exclusive.overlaps(used) {
        let twice = super::recharge::intersection(&exclusive, used);
        return Err(AgentError::invalid(format!(
            "the usage holds {twice} twice"
        )));
    }
    Ok(())
}
