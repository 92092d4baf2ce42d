//! What runs on an agent: tasks, executors and pending disk operations.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::pages::Pages;
use super::spec::check_amounts;
use super::{
    AgentError, AgentState, DeviceAmounts, Devices, Eviction, FrameworkId, HoldId, Holder,
    MemberId, RequestId, Usage, gpus,
};
use crate::limits::MAX_DURATION;
use crate::resources::Resources;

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

/// A hold, as a snapshot keeps it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Held {
    pub(crate) kind: HoldKind,
    pub(crate) holder: Holder,
    pub(crate) name: Option<Arc<str>>,
    pub(crate) resources: Resources,
    /// Its GPUs, on an agent that shares them.
    pub(crate) devices: Devices,
    /// `None` if it came with its agent, which did not say when it started.
    pub(crate) started: Option<Instant>,
    /// `None` for the default rank, which nearly every hold has.
    pub(crate) ranked: Option<Arc<Ranked>>,
}

/// What decides whether a task can be evicted, and when it is expected to end. It comes from its request, or from its [`Usage`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Rank {
    pub(crate) priority: i32,
    pub(crate) preemptible: bool,
    pub(crate) gang: Option<Arc<str>>,
    /// Whether it is beyond its gang's minimum.
    pub(crate) is_elastic: bool,
    pub(crate) group: Option<Arc<str>>,
    pub(crate) duration: Option<Duration>,
}

/// Names some of a framework's work that a request can be kept apart from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Peers {
    Group(FrameworkId, Arc<str>),
    /// The elastic work of one gang.
    Elastic(FrameworkId, Arc<str>),
}

pub(crate) fn check_duration(duration: Option<Duration>) -> Result<(), &'static str> {
    match duration {
        Some(Duration::ZERO) => {
            Err("a duration must be more than 0; leave it out if it is not known")
        }
        Some(duration) if duration > MAX_DURATION => Err("a duration may be at most 3,650 days"),
        _ => Ok(()),
    }
}

/// A task's rank, and how far it is in its life.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Ranked {
    pub(crate) rank: Rank,
    pub(crate) origin: Origin,
    pub(crate) stage: TaskStage,
}

/// The later half of the life of what is held. [`OfferStage`](super::OfferStage) is the earlier.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TaskStage {
    Running,
    /// The time is not known if the eviction began before a failover.
    BeingEvicted {
        since: Option<Instant>,
    },
}

/// How far a role's guarantee covers some work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    #[default]
    Borrowing,
    /// Only in the work's dominant resource.
    PartlyGuaranteed,
    Guaranteed,
}

/// How a preemptible task came by its room, which bears on who may evict it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    #[default]
    Free,
    /// From what the request with this serial number was saving up.
    Borrowed(u64),
    /// By evicting another role's work. It had this standing then, and was granted in this round.
    Evicted { standing: Standing, round: u64 },
}

impl Rank {
    /// The gang whose minimum it is part of.
    pub(crate) fn whole_gang(&self) -> Option<&Arc<str>> {
        self.gang.as_ref().filter(|_| !self.is_elastic)
    }

    #[inline]
    pub(crate) fn has_peers(&self) -> bool {
        self.group.is_some() || self.is_elastic
    }

    #[inline]
    pub(crate) fn peers(&self, framework: FrameworkId) -> impl Iterator<Item = Peers> + use<> {
        let group = self
            .group
            .clone()
            .map(|group| Peers::Group(framework, group));
        let gang = self.gang.as_ref().filter(|_| self.is_elastic);
        group
            .into_iter()
            .chain(gang.map(|gang| Peers::Elastic(framework, Arc::clone(gang))))
    }

    pub(super) fn for_task(&self, origin: Origin, stage: TaskStage) -> Option<Arc<Ranked>> {
        if *self == Self::default() {
            return None;
        }
        let rank = self.clone();
        Some(Arc::new(Ranked {
            rank,
            origin,
            stage,
        }))
    }
}

impl Held {
    /// Its rank, if it is a task that may be evicted.
    #[inline]
    pub(crate) fn preemptible(&self) -> Option<&Ranked> {
        let ranked = self.ranked.as_deref()?;
        (ranked.rank.preemptible && self.kind == HoldKind::Task).then_some(ranked)
    }

    pub(crate) fn duration(&self) -> Option<Duration> {
        self.ranked.as_ref()?.rank.duration
    }

    /// Whether it is a preemptible task that is not being evicted yet.
    pub(crate) fn is_evictable(&self) -> bool {
        self.preemptible()
            .is_some_and(|task| task.stage == TaskStage::Running)
    }
}

/// All the holds of one agent, by serial number. Snapshots share it until a hold begins or ends.
#[derive(Debug, Clone, Default)]
pub(crate) struct Holdings {
    holds: Pages<Held>,
    /// How often a hold has changed and kept its serial.
    edits: u32,
    /// The sum of the holds, with a copy of a shared volume for each.
    pub(crate) used: Resources,
    /// What the holds have of each GPU, on an agent that shares them.
    pub(super) gpus: DeviceAmounts,
    pub(crate) next_serial: u64,
    /// Who began the latest hold. It shows a launch even if the task has ended since.
    pub(crate) last_launcher: Option<MemberId>,
}

impl Holdings {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &Held)> {
        self.holds.iter()
    }

    #[inline]
    pub(crate) fn prefetch_holds(&self) {
        self.holds.prefetch();
    }

    /// Visits the holds that `other` lacks, or has in another state.
    #[inline]
    pub(crate) fn each_not_in(
        &self,
        other: &Self,
        is_same_epoch: bool,
        visit: impl FnMut(u64, &Held),
    ) {
        let may_differ = !is_same_epoch || self.edits != other.edits;
        self.holds.each_not_in(&other.holds, may_differ, visit);
    }

    #[inline]
    pub(crate) fn get(&self, serial: u64) -> Option<&Held> {
        self.holds.get(serial)
    }

    fn insert(&mut self, serial: u64, held: Held) {
        self.used += &held.resources;
        self.gpus.add(held.devices, &held.resources);
        self.holds.insert(serial, std::iter::once(held));
    }

    fn remove(&mut self, serial: u64) -> Option<Held> {
        let held = self.holds.remove(serial)?;
        self.used -= &held.resources;
        self.gpus.take(held.devices, &held.resources);
        Some(held)
    }

    fn edit(&mut self, serial: u64, edit: impl FnOnce(&mut Held)) {
        if let Some(mut held) = self.remove(serial) {
            edit(&mut held);
            self.insert(serial, held);
            self.edits = self.edits.wrapping_add(1);
        }
    }

    fn begin(&mut self, held: Held) -> u64 {
        let serial = self.next_serial;
        self.next_serial += 1;
        self.last_launcher = Some(held.holder.member);
        self.insert(serial, held);
        serial
    }

    /// Writes each page once for all of `usage`, and returns their serials.
    fn adopt(
        &mut self,
        usage: &[Usage],
        holders: &[Holder],
        shares_gpus: bool,
    ) -> Result<Range<u64>, AgentError> {
        let devices = shares_gpus
            .then(|| self.gpus.adopt(usage))
            .transpose()?
            .unwrap_or_default();
        let mut devices = devices.into_iter();
        let mut adopted = Vec::with_capacity(usage.len());
        for (usage, &holder) in usage.iter().zip(holders) {
            let resources = usage.resources.unallocated();
            check_held_once(&resources, &self.used)?;
            self.used += &resources;
            check_amounts(&self.used)?;
            check_duration(usage.rank.duration).map_err(AgentError::invalid)?;
            if usage.rank.is_elastic && usage.rank.gang.is_none() {
                return Err(AgentError::invalid("only a task of a gang can be elastic"));
            }
            let (kind, name) = (usage.kind, usage.name.clone());
            let stage = match usage.is_being_evicted {
                true if kind != HoldKind::Task || !usage.rank.preemptible => {
                    return Err(AgentError::invalid(
                        "only a preemptible task can be being evicted",
                    ));
                }
                true => TaskStage::BeingEvicted { since: None },
                false => TaskStage::Running,
            };
            adopted.push(Held {
                kind,
                holder,
                name,
                resources,
                devices: devices.next().unwrap_or_default(),
                started: usage.started,
                ranked: usage.rank.for_task(Origin::Free, stage),
            });
        }
        let first = self.next_serial;
        self.next_serial += adopted.len() as u64;
        self.holds.insert(first, adopted.into_iter());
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
        self.profile.hold_id(serial)
    }

    /// Marks a preemptible task as being evicted, unless it has ended or is marked already.
    pub(crate) fn evict(
        &mut self,
        hold: HoldId,
        request: RequestId,
        now: Instant,
    ) -> Option<Eviction> {
        let held = self.hold(hold)?;
        let running = held
            .preemptible()
            .filter(|task| task.stage == TaskStage::Running)?;
        let stage = TaskStage::BeingEvicted { since: Some(now) };
        let ranked = Some(Arc::new(Ranked {
            stage,
            ..running.clone()
        }));
        let framework = held.holder.framework;
        self.edit_holdings(|holdings| holdings.edit(hold.serial, |held| held.ranked = ranked));
        let (agent, version) = (self.profile.id, self.version());
        Some(Eviction {
            hold,
            framework,
            agent,
            version,
            request,
        })
    }

    fn edit_holdings<Out>(&mut self, edit: impl FnOnce(&mut Holdings) -> Out) -> Out {
        let holdings = self.holdings.get_or_insert_default();
        holdings.prefetch_holds();
        let out = edit(Arc::make_mut(holdings));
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
        if self.hold(id).is_some() {
            self.edit_holdings(|holdings| {
                holdings.edit(id.serial, |held| held.resources = resources)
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
    pub(crate) fn adopt(
        &mut self,
        usage: &[Usage],
        holders: &[Holder],
    ) -> Result<Vec<HoldId>, AgentError> {
        if usage.is_empty() {
            return Ok(Vec::new());
        }
        let shares_gpus = self.profile.shares_gpus;
        if !shares_gpus && usage.iter().any(|each| !each.gpus.is_empty()) {
            return Err(AgentError::invalid(gpus::NOT_SHARED));
        }
        let serials = self.edit_holdings(|holdings| holdings.adopt(usage, holders, shares_gpus))?;
        Ok(serials.map(|serial| self.hold_id(serial)).collect())
    }
}

/// Amounts can be overcommitted, but a port or a volume has one user.
fn check_held_once(wanted: &Resources, used: &Resources) -> Result<(), AgentError> {
    let mut exclusive = wanted
        .filter_others(|entry| entry.scalar().is_none() || entry.is_volume() && !entry.is_shared());
    exclusive.set_inline_scalars([0; 4]);
    if exclusive.overlaps(used) {
        let twice = super::recharge::intersection(&exclusive, used);
        return Err(AgentError::invalid(format!(
            "the usage holds {twice} twice"
        )));
    }
    Ok(())
}
