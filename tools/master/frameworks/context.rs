//! The state that all requests share, and that outlasts a leader.
//!
//! Slow work must not hold up tokio's workers. [`Context::change`] and [`Context::read_cluster`]
//! move it to blocking threads, and bound how much of it runs at once.

use std::collections::{HashSet, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use arc_swap::ArcSwap;
use tokio::sync::{Mutex, Semaphore};

use super::leader::Leader;
use super::refusals::Refusals;
use super::router::{self, Failures};
use crate::master::error::MasterError;
use crate::master::limits::{
    MAX_CLUSTER_READS, MAX_LARGE_BODIES_BYTES, MAX_LARGE_CALLS, MAX_REMEMBERED,
    MAX_RETIRED_FRAMEWORKS, max_unsent_bytes, shortened,
};
use crate::master::settings::Settings;
use crate::master::simulation::agents::Agents;
use crate::master::simulation::maintenance::Machines;
use crate::master::simulation::observers::Watchers;
use crate::master::simulation::workload::Workloads;
use crate::master::wire::convert::MESOS_VERSION;
use crate::master::wire::mesos::{Address, FrameworkInfo, Id, MasterInfo};
use crate::master::wire::outbox::Queues;
use apportion::{Allocator, Events};

/// What all requests share.
pub(crate) struct Context {
    pub(crate) settings: Settings,
    pub(crate) address: SocketAddr,
    pub(crate) started: SystemTime,
    pub(crate) workloads: Arc<Workloads>,
    pub(crate) queues: Arc<Queues>,
    pub(crate) calls: CallCounts,
    pub(crate) refusals: Refusals,
    pub(crate) retired: parking_lot::Mutex<Retired>,
    /// A permit for each byte of the large bodies that are being read or wait to be decoded.
    pub(crate) large_bodies: Arc<Semaphore>,
    pub(crate) large_calls: Arc<Semaphore>,
    pub(super) leader: ArcSwap<Leader>,
    pub(super) failures: Failures,
    frameworks_named: AtomicU64,
    registry: Arc<Mutex<Registry>>,
    cluster_reads: Arc<Semaphore>,
}

/// Counts for the metrics. They guard no other data, so they are relaxed.
#[derive(Default)]
pub(crate) struct CallCounts {
    pub(crate) accepts: AtomicU64,
    pub(crate) declines: AtomicU64,
    pub(crate) revives: AtomicU64,
}

/// The state behind the lock of [`Context::change`]. Whoever has it may add and remove frameworks
/// and agents.
#[derive(Default)]
pub(crate) struct Registry {
    pub(super) is_closing: bool,
    pub(crate) machines: Machines,
}

/// The frameworks that have been removed.
#[derive(Default)]
pub(crate) struct Retired {
    ids: HashSet<Arc<str>>,
    oldest_first: VecDeque<Arc<str>>,
    /// The newest first.
    pub(crate) latest: VecDeque<Arc<FrameworkInfo>>,
}

impl Retired {
    pub(super) fn contains(&self, id: &str) -> bool {
        self.ids.contains(id)
    }

    pub(super) fn add(&mut self, id: &Arc<str>, info: Arc<FrameworkInfo>) {
        self.ids.insert(Arc::clone(id));
        self.oldest_first.push_back(Arc::clone(id));
        if self.oldest_first.len() > MAX_RETIRED_FRAMEWORKS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.ids.remove(&oldest);
        }
        self.latest.truncate(MAX_REMEMBERED - 1);
        self.latest.push_front(info);
    }
}

impl Context {
    /// Starts the first leader.
    pub(crate) fn new(
        first: (Allocator, Events),
        settings: Settings,
        address: SocketAddr,
        failures: Failures,
    ) -> Result<Arc<Self>, MasterError> {
        let agents = first.0.agents().count();
        let workloads = Arc::new(Workloads::new(agents));
        workloads.adopt(&first.0);
        Ok(Arc::new(Self {
            leader: ArcSwap::new(router::lead(first, &workloads, &failures)?),
            settings,
            address,
            started: SystemTime::now(),
            workloads,
            queues: Queues::new(max_unsent_bytes(agents)),
            calls: CallCounts::default(),
            refusals: Refusals::default(),
            retired: parking_lot::Mutex::default(),
            large_bodies: Arc::new(Semaphore::new(MAX_LARGE_BODIES_BYTES)),
            large_calls: Arc::new(Semaphore::new(MAX_LARGE_CALLS)),
            failures,
            frameworks_named: AtomicU64::new(0),
            registry: Arc::default(),
            cluster_reads: Arc::new(Semaphore::new(MAX_CLUSTER_READS)),
        }))
    }

    pub(crate) fn leader(&self) -> Arc<Leader> {
        self.leader.load_full()
    }

    pub(crate) fn watchers(&self) -> &Watchers {
        &self.workloads.observers.watchers
    }

    pub(crate) fn new_framework_id(&self) -> String {
        let number = self.frameworks_named.fetch_add(1, Relaxed) + 1;
        format!("{}-{number:04}", self.leader().id)
    }

    pub(crate) fn master_info(&self, leader: &Leader) -> MasterInfo {
        let (ip, port) = (self.address.ip(), self.address.port());
        MasterInfo {
            id: leader.id.to_string(),
            ip: match ip {
                IpAddr::V4(ip) => u32::from_le_bytes(ip.octets()),
                IpAddr::V6(_) => 0,
            },
            port: port.into(),
            pid: Some(format!("master@{}", self.address)),
            hostname: Some(ip.to_string()),
            version: Some(MESOS_VERSION.into()),
            address: Some(Address {
                hostname: Some(ip.to_string()),
                ip: Some(ip.to_string()),
                port: port.into(),
            }),
        }
    }

    /// What a framework said of itself. For one that never subscribed, what a cluster file says.
    pub(crate) fn info_of(&self, id: &str) -> Arc<FrameworkInfo> {
        let said = self.workloads.get(id).and_then(|it| it.info.load_full());
        said.unwrap_or_else(|| {
            let name = self.settings.framework_names.get(id);
            Arc::new(FrameworkInfo {
                id: Some(Id::new(id)),
                name: name.map_or(id, |name| name).into(),
                ..Default::default()
            })
        })
    }

    /// A framework's id, with its name if that differs.
    pub(crate) fn name_and_id(&self, id: &str) -> String {
        match &*self.info_of(id).name {
            name if name == id => id.to_owned(),
            name => format!("{id} ({})", shortened(name)),
        }
    }

    /// For a [`change`](Self::change) that makes agents leave or return.
    pub(crate) fn with_agents<Out>(&self, work: impl FnOnce(Agents<'_>) -> Out) -> Out {
        let leader = self.leader();
        work(Agents {
            allocator: &leader.allocator,
            workloads: &self.workloads,
            flush_events: &|| leader.flush_events(),
        })
    }

    /// Runs calls that may wait for a round, on a blocking thread, one change at a time in the
    /// order of arrival. The leader stays the same throughout.
    ///
    /// Once it has begun, `change` runs to its end even if the client hangs up.
    pub(crate) async fn change<Out: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&Arc<Self>, &mut Registry) -> Out + Send + 'static,
    ) -> Out {
        let mut registry = Arc::clone(&self.registry).lock_owned().await;
        let context = Arc::clone(self);
        run_blocking(move || change(&context, &mut registry)).await
    }

    /// Runs a pass over the whole cluster on a blocking thread, a bounded number at a time.
    pub(crate) async fn read_cluster<Out: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Self, &Leader) -> Out + Send + 'static,
    ) -> Out {
        let turn = Arc::clone(&self.cluster_reads).acquire_owned().await;
        let context = Arc::clone(self);
        run_blocking(move || {
            let _turn = turn;
            read(&context, &context.leader())
        })
        .await
    }
}

/// Runs `work` on a blocking thread, where it delays no other request.
pub(crate) async fn run_blocking<Out: Send + 'static>(
    work: impl FnOnce() -> Out + Send + 'static,
) -> Out {
    match tokio::task::spawn_blocking(work).await {
        Ok(out) => out,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this future too.
        Err(_) => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Context {
        pub(crate) fn for_a_test() -> Arc<Self> {
            let first = Allocator::new(apportion::Config::default()).unwrap();
            let (failures, _) = tokio::sync::mpsc::unbounded_channel();
            let address = ([127, 0, 0, 1], 0).into();
            Self::new(first, Settings::default(), address, failures).unwrap()
        }
    }

    #[test]
    fn only_the_latest_ids_stay_retired() {
        let mut retired = Retired::default();
        for number in 0..=MAX_RETIRED_FRAMEWORKS {
            retired.add(&number.to_string().into(), Arc::default());
        }
        assert_eq!(
            [retired.contains("0"), retired.contains("1")],
            [false, true]
        );
    }

    #[tokio::test]
    async fn a_read_keeps_its_turn_until_it_ends_though_its_client_has_gone() {
        let context = Context::for_a_test();
        let (gate, moment) = (
            Arc::new(Mutex::new(())),
            std::time::Duration::from_millis(50),
        );
        let closed = gate.lock().await;
        for _ in 0..MAX_CLUSTER_READS {
            let gate = Arc::clone(&gate);
            let blocked = context.read_cluster(move |_, _| drop(gate.blocking_lock()));
            assert!(tokio::time::timeout(moment, blocked).await.is_err());
        }
        let one_more = || context.read_cluster(|_, _| ());
        assert!(tokio::time::timeout(moment, one_more()).await.is_err());
        drop(closed);
        one_more().await;
    }
}
