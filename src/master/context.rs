//! What the handlers share, and the two ways in which they leave tokio's workers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::SystemTime;

use dashmap::DashMap;
use tokio::sync::{Mutex, Semaphore};
use uuid::Uuid;

use super::Settings;
use super::agents::Absent;
use super::framework::Framework;
use super::limits::MAX_SURVEYS;
use super::maintenance::Schedule;
use super::membership::Retired;
use super::router::Barrier;
use super::status::TaskCounts;
use crate::{Allocator, FrameworkId};

/// The release of Mesos whose API this follows. Clients parse it, so it has only digits and dots.
pub(super) const MESOS_VERSION: &str = "1.11.0";

pub(super) struct Context {
    pub(super) allocator: Allocator,
    pub(super) settings: Settings,
    pub(super) id: Uuid,
    pub(super) address: SocketAddr,
    pub(super) started: SystemTime,
    pub(super) frameworks: DashMap<FrameworkId, Arc<Framework>>,
    pub(super) router: Barrier,
    pub(super) tasks: Arc<TaskCounts>,
    pub(super) calls: CallCounts,
    registry: Arc<Mutex<Registry>>,
    surveys: Arc<Semaphore>,
}

#[derive(Default)]
pub(super) struct CallCounts {
    pub(super) accepts: AtomicU64,
    pub(super) declines: AtomicU64,
    pub(super) revives: AtomicU64,
}

/// What only changes of membership touch. No answer to an offer ever waits for it.
#[derive(Default)]
pub(super) struct Registry {
    pub(super) is_closing: bool,
    pub(super) frameworks_named: u64,
    pub(super) retired: Retired,
    pub(super) schedule: Schedule,
    pub(super) absent: Absent,
}

impl Context {
    pub(super) fn new(
        allocator: Allocator,
        settings: Settings,
        address: SocketAddr,
        router: Barrier,
    ) -> Arc<Self> {
        Arc::new(Self {
            allocator,
            settings,
            id: Uuid::new_v4(),
            address,
            started: SystemTime::now(),
            frameworks: DashMap::new(),
            router,
            tasks: Arc::default(),
            calls: CallCounts::default(),
            registry: Arc::default(),
            surveys: Arc::new(Semaphore::new(MAX_SURVEYS)),
        })
    }

    pub(super) fn framework(&self, handle: FrameworkId) -> Option<Arc<Framework>> {
        self.frameworks.get(&handle).map(|found| found.clone())
    }

    pub(super) fn framework_named(&self, id: &str) -> Option<Arc<Framework>> {
        self.framework(self.allocator.find_framework(id)?)
    }

    /// A copy, so that no shard of the map stays locked while the caller works.
    pub(super) fn all_frameworks(&self) -> Vec<Arc<Framework>> {
        self.frameworks.iter().map(|each| each.clone()).collect()
    }

    /// Runs calls that may wait for a round, on a blocking thread, in the order of arrival.
    ///
    /// Once it has begun, `change` runs to its end even if the client hangs up.
    pub(super) async fn change<Out: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&Arc<Self>, &mut Registry) -> Out + Send + 'static,
    ) -> Out {
        let mut registry = Arc::clone(&self.registry).lock_owned().await;
        let context = Arc::clone(self);
        off_the_workers(move || change(&context, &mut registry)).await
    }

    /// Runs a pass over the whole cluster on a blocking thread, a bounded number at a time.
    pub(super) async fn survey<Out: Send + 'static>(
        self: &Arc<Self>,
        survey: impl FnOnce(&Self) -> Out + Send + 'static,
    ) -> Out {
        let turn = Arc::clone(&self.surveys).acquire_owned().await;
        let context = Arc::clone(self);
        off_the_workers(move || {
            let _turn = turn;
            survey(&context)
        })
        .await
    }

    /// For a survey: waits for the changes ahead of it, so copy what is needed and return.
    pub(super) fn read_registry<Out>(&self, read: impl FnOnce(&Registry) -> Out) -> Out {
        read(&self.registry.blocking_lock())
    }
}

async fn off_the_workers<Out: Send + 'static>(work: impl FnOnce() -> Out + Send + 'static) -> Out {
    match tokio::task::spawn_blocking(work).await {
        Ok(out) => out,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this future too.
        Err(_) => std::future::pending().await,
    }
}
