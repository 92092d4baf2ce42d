//! What an offer holds beyond its bag: the copies of a request, and GPUs by device.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use smallvec::SmallVec;

use super::{AgentId, DeviceAmounts, Devices, Origin, Rank, RequestId, Task};
use crate::resources::Resources;

/// What a request's offers and tasks need to know of it.
#[derive(Debug)]
pub(crate) struct Requested {
    pub(crate) id: RequestId,
    pub(crate) rank: Rank,
    /// How many copies start together, if these are the minimum of a gang.
    pub(crate) gang_size: Option<u32>,
    /// The ledger's count of the copies dealt, repeated here for readers. It decides nothing.
    pub(crate) dealt: AtomicU64,
}

/// One copy of a request's shape, placed on an agent.
#[derive(Debug, Clone)]
pub(crate) struct TaskCopy {
    pub(crate) request: Arc<Requested>,
    pub(crate) part: u8,
    pub(crate) resources: Resources,
    pub(crate) devices: Devices,
    pub(crate) origin: Origin,
    /// After this it would run into an earmark's start, or into maintenance.
    pub(crate) launch_by: Option<Instant>,
}

impl TaskCopy {
    pub(crate) fn to_task(&self) -> Task {
        Task::new(self.resources.clone()).on_gpus(self.devices.iter())
    }
}

/// What became of the copies in an offer.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Fate {
    Spent,
    Returned,
    /// Returned, and their request is to stay off this agent for a while.
    Declined {
        agent: AgentId,
        until: Instant,
        generation: u64,
    },
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Contents {
    /// All of one request, unless several offers were accepted together.
    pub(crate) copies: SmallVec<[TaskCopy; 1]>,
    /// What it has of each GPU, on an agent that shares them.
    pub(crate) gpus: DeviceAmounts,
}

impl Contents {
    pub(crate) fn push(&mut self, copy: TaskCopy) {
        self.gpus.add(copy.devices, &copy.resources);
        self.copies.push(copy);
    }

    /// Takes out one of a request's copies that has these resources and devices.
    pub(crate) fn remove(&mut self, resources: &Resources, devices: Devices) {
        let is_it = |copy: &TaskCopy| copy.resources == *resources && copy.devices == devices;
        let at = self
            .copies
            .iter()
            .rposition(is_it)
            .expect("the copy was granted");
        self.copies.remove(at);
        self.gpus.take(devices, resources);
    }

    pub(super) fn join(&mut self, other: &Self) {
        self.copies.extend(other.copies.iter().cloned());
        self.gpus.join(&other.gpus);
    }

    #[inline]
    pub(crate) fn launch_by(&self) -> Option<Instant> {
        self.copies.iter().filter_map(|copy| copy.launch_by).min()
    }

    /// Each request with its number of copies.
    pub(crate) fn requests(&self) -> impl Iterator<Item = (&Requested, u32)> {
        let runs = self.copies.chunk_by(|a, b| a.request.id == b.request.id);
        runs.map(|run| (&*run[0].request, run.len() as u32))
    }

    /// The copy whose rank a task gets, when it is launched from a pool of offers with these contents.
    ///
    /// A pool that is all of one request gives its rank to every task. In a mixed pool a task gets
    /// that of a copy which is exactly its size, so that no other task becomes preemptible by chance.
    pub(super) fn copy_for(&self, task: &Resources, pool: &Resources) -> Option<&TaskCopy> {
        let exact = self.copies.iter().find(|copy| copy.resources == *task);
        let is_unmixed = || {
            let copies = self.copies.iter().map(|copy| &copy.resources);
            self.requests().count() == 1 && copies.sum::<Resources>() == *pool
        };
        exact.or_else(|| self.copies.first().filter(|_| is_unmixed()))
    }
}
