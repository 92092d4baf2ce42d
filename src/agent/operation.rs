//! Operations as callers write them, and their results.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{AgentVersion, HoldId, OperationError};
use crate::resources::{DiskSourceKind, Resource, Resources, Scalar};

/// A task to launch.
#[derive(Debug, Clone, PartialEq)]
pub struct Task {
    pub(super) resources: Resources,
    pub(super) name: Option<Arc<str>>,
    pub(super) gpus: Box<[u32]>,
}

impl Task {
    /// A task that uses these resources.
    pub fn new(resources: Resources) -> Self {
        Self {
            resources,
            name: None,
            gpus: Box::default(),
        }
    }

    /// Gives it a name, which snapshots show. Keeping names unique is up to the embedder.
    #[must_use]
    pub fn named(mut self, name: &str) -> Self {
        self.name = Some(name.into());
        self
    }

    /// On an agent that shares its GPUs, names the devices to use. Without this the launch picks
    /// among those of its offer.
    #[must_use]
    pub fn on_gpus(mut self, devices: impl IntoIterator<Item = u32>) -> Self {
        self.gpus = devices.into_iter().collect();
        self
    }

    /// The resources that it uses.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// Its name, if it was given one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The devices that it names.
    pub fn gpus(&self) -> Vec<u32> {
        self.gpus.to_vec()
    }
}

/// The executor of a launch.
#[derive(Debug, Clone, PartialEq)]
pub struct Executor {
    pub(super) resources: Resources,
    pub(super) name: Arc<str>,
}

impl Executor {
    /// It takes `resources` only if its framework has no executor of this name on the agent yet.
    pub fn new(name: &str, resources: Resources) -> Self {
        let name = name.into();
        Self { resources, name }
    }

    /// The resources that it uses.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// What an [`Operation`] does. Each variant is made by the constructor of the same name.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Launches one task.
    #[non_exhaustive]
    Launch {
        /// The task.
        task: Task,
        /// Its executor, if it names one.
        executor: Option<Executor>,
    },
    /// Launches all of the tasks or none.
    #[non_exhaustive]
    LaunchGroup {
        /// The tasks.
        tasks: Vec<Task>,
        /// Their executor.
        executor: Executor,
    },
    /// Makes these reserved resources.
    Reserve(Resources),
    /// Replaces reservations.
    #[non_exhaustive]
    Rereserve {
        /// The resources as they are.
        source: Resources,
        /// The resources as they are to be.
        target: Resources,
    },
    /// Takes the top reservation off these resources.
    Unreserve(Resources),
    /// Makes these persistent volumes.
    Create(Resources),
    /// Destroys these persistent volumes.
    Destroy(Resources),
    /// Adds disk to a volume.
    #[non_exhaustive]
    GrowVolume {
        /// The volume.
        volume: Resource,
        /// The disk to add.
        addition: Resource,
    },
    /// Takes disk out of a volume.
    #[non_exhaustive]
    ShrinkVolume {
        /// The volume.
        volume: Resource,
        /// How much to take.
        amount: Scalar,
    },
    /// Has a provider make a disk.
    #[non_exhaustive]
    CreateDisk {
        /// The RAW disk.
        source: Resource,
        /// The kind to make of it.
        target: DiskSourceKind,
        /// The profile to give it.
        profile: Option<Arc<str>>,
    },
    /// Has a provider destroy this disk.
    DestroyDisk(Resource),
}

/// One step of an accept, or an operator's change to an agent.
///
/// Inside an accept, resources may carry the offer's role as their allocation role, or none.
#[derive(Debug, Clone, PartialEq)]
pub struct Operation {
    pub(crate) action: Action,
    pub(super) principal: Option<Arc<str>>,
    pub(super) condition: Option<Box<AgentVersion>>,
}

impl Operation {
    fn of(action: Action) -> Self {
        Self {
            action,
            principal: None,
            condition: None,
        }
    }

    /// Launches one task. Frameworks only.
    pub fn launch(task: Task) -> Self {
        Self::of(Action::Launch {
            task,
            executor: None,
        })
    }

    /// Launches one task, and its executor if that is new. Frameworks only.
    pub fn launch_with_executor(task: Task, executor: Executor) -> Self {
        Self::of(Action::Launch {
            task,
            executor: Some(executor),
        })
    }

    /// Launches all of the tasks or none. Frameworks only.
    pub fn launch_group(tasks: impl IntoIterator<Item = Task>, executor: Executor) -> Self {
        let tasks = tasks.into_iter().collect();
        Self::of(Action::LaunchGroup { tasks, executor })
    }

    /// Makes `reserved` out of the same resources without their top reservation.
    pub fn reserve(reserved: Resources) -> Self {
        Self::of(Action::Reserve(reserved))
    }

    /// Replaces the reservations of `source` with those of `target`. Operators only.
    pub fn rereserve(source: Resources, target: Resources) -> Self {
        Self::of(Action::Rereserve { source, target })
    }

    /// Takes the top reservation off `reserved`.
    pub fn unreserve(reserved: Resources) -> Self {
        Self::of(Action::Unreserve(reserved))
    }

    /// Makes persistent volumes out of reserved disk.
    pub fn create(volumes: Resources) -> Self {
        Self::of(Action::Create(volumes))
    }

    /// Turns persistent volumes back into disk.
    pub fn destroy(volumes: Resources) -> Self {
        Self::of(Action::Destroy(volumes))
    }

    /// Adds disk to a volume.
    pub fn grow_volume(volume: Resource, addition: Resource) -> Self {
        Self::of(Action::GrowVolume { volume, addition })
    }

    /// Takes `amount` of disk out of a volume.
    pub fn shrink_volume(volume: Resource, amount: Scalar) -> Self {
        Self::of(Action::ShrinkVolume { volume, amount })
    }

    /// Asks a provider to make a MOUNT or BLOCK disk out of a RAW one. Frameworks only.
    ///
    /// The source stays held until [`finish_disk_operation`](crate::Allocator::finish_disk_operation).
    pub fn create_disk(source: Resource, target: DiskSourceKind, profile: Option<&str>) -> Self {
        let profile = profile.map(Arc::from);
        Self::of(Action::CreateDisk {
            source,
            target,
            profile,
        })
    }

    /// Asks a provider to destroy a disk, which stays held as for [`Self::create_disk`].
    pub fn destroy_disk(source: Resource) -> Self {
        Self::of(Action::DestroyDisk(source))
    }

    /// Names the operator, whom new reservations and volumes must then name too. Inside an accept
    /// the framework's own principal counts instead.
    #[must_use]
    pub fn by(mut self, principal: &str) -> Self {
        self.principal = Some(principal.into());
        self
    }

    /// Makes it fail unless the agent is still at exactly this version.
    #[must_use]
    pub fn at_version(mut self, version: AgentVersion) -> Self {
        self.condition = Some(Box::new(version));
        self
    }

    /// What it does, for authorizing it or for sending it to the agent.
    pub fn action(&self) -> &Action {
        &self.action
    }

    /// The operator that [`Self::by`] named.
    pub fn principal(&self) -> Option<&str> {
        self.principal.as_deref()
    }

    /// The version that [`Self::at_version`] named.
    pub fn version(&self) -> Option<AgentVersion> {
        self.condition.as_deref().copied()
    }

    pub(super) fn is_launch(&self) -> bool {
        matches!(
            self.action,
            Action::Launch { .. } | Action::LaunchGroup { .. }
        )
    }
}

/// What one successful operation did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Applied {
    pub(super) version: AgentVersion,
    pub(super) holds: SmallVec<[HoldId; 1]>,
    pub(super) executor: Option<HoldId>,
    pub(super) number: Option<u64>,
}

impl Applied {
    /// The first version of the agent that has its effect.
    pub fn version(&self) -> AgentVersion {
        self.version
    }

    /// The holds that it began: one for each task in order, or one for a disk operation.
    pub fn holds(&self) -> &[HoldId] {
        &self.holds
    }

    /// The hold of its executor, if this launch started one.
    pub fn executor(&self) -> Option<HoldId> {
        self.executor
    }

    /// Its place among the operations that the agent must process, from 1 in each epoch.
    /// Launches have none.
    pub fn number(&self) -> Option<u64> {
        self.number
    }
}

/// The outcome of an accept whose offers were good. **Its operations may still have failed**, so
/// read [`Self::results`]. [`launch`](crate::Allocator::launch) and
/// [`accept_all`](crate::Allocator::accept_all) return an error instead.
#[derive(Debug, Clone, PartialEq)]
pub struct Accepted {
    pub(super) version: AgentVersion,
    pub(super) results: SmallVec<[Result<Applied, OperationError>; 1]>,
}

impl Accepted {
    /// The version of the agent that the accept made.
    pub fn version(&self) -> AgentVersion {
        self.version
    }

    /// One result for each operation, in order.
    pub fn results(&self) -> &[Result<Applied, OperationError>] {
        &self.results
    }

    /// How many tasks it launched.
    pub(crate) fn launches(&self) -> usize {
        self.results
            .iter()
            .flatten()
            .filter(|applied| applied.number.is_none())
            .map(|applied| applied.holds.len())
            .sum()
    }

    /// Every task and disk operation that it began, in order. Executors are in the results.
    pub fn holds(&self) -> impl Iterator<Item = HoldId> {
        self.results
            .iter()
            .flatten()
            .flat_map(Applied::holds)
            .copied()
    }
}
