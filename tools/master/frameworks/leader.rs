//! One term of leadership: an allocator, its driver, and the frameworks that have subscribed to it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::framework::Framework;
use crate::master::error::MasterError;
use apportion::{Allocator, Driver, FrameworkId};

/// Lets declines gather, so that each framework's next offers go out in few records.
const PAUSE_BETWEEN_ROUNDS: Duration = Duration::from_millis(50);

/// Asks the router to drop the sender once it has routed every event that waits.
pub(super) type FlushRequest = oneshot::Sender<()>;

/// All that a failover replaces.
pub(crate) struct Leader {
    pub(crate) id: Uuid,
    pub(crate) elected: SystemTime,
    pub(crate) allocator: Allocator,
    pub(super) frameworks: DashMap<FrameworkId, Arc<Framework>>,
    router: mpsc::UnboundedSender<FlushRequest>,
    /// Unset once the leader has stepped down.
    driver: Mutex<Option<Driver>>,
}

impl Leader {
    /// Starts the thread that runs the allocator's rounds.
    pub(super) fn new(
        allocator: Allocator,
        router: mpsc::UnboundedSender<FlushRequest>,
    ) -> Result<Self, MasterError> {
        let driver = allocator.spawn_driver(PAUSE_BETWEEN_ROUNDS);
        Ok(Self {
            id: Uuid::new_v4(),
            elected: SystemTime::now(),
            driver: Mutex::new(Some(driver.map_err(MasterError::new)?)),
            allocator,
            frameworks: DashMap::new(),
            router,
        })
    }

    pub(crate) fn framework(&self, handle: FrameworkId) -> Option<Arc<Framework>> {
        self.frameworks.get(&handle).map(|found| found.clone())
    }

    pub(crate) fn framework_named(&self, id: &str) -> Option<Arc<Framework>> {
        self.framework(self.allocator.find_framework(id)?)
    }

    /// A copy, so that no shard of the map stays locked while the caller works.
    pub(crate) fn all_frameworks(&self) -> Vec<Arc<Framework>> {
        self.frameworks.iter().map(|each| each.clone()).collect()
    }

    /// Blocks until the events of every call that has returned are routed, or the router has
    /// ended. What the master sends next then comes after what the allocator has said.
    pub(super) fn flush_events(&self) {
        let (request, routed) = oneshot::channel();
        if self.router.send(request).is_ok() {
            let _ = routed.blocking_recv();
        }
    }

    /// Ends every stream without an ERROR, so that frameworks look for the next leader, and stops
    /// the allocator. It waits for the round in progress.
    pub(super) fn step_down(&self) {
        let (driver, frameworks) = (self.driver.lock().take(), self.all_frameworks());
        self.frameworks.clear();
        for framework in &frameworks {
            framework.workload.link.close();
            framework.failover_timer.lock().take();
        }
        self.allocator.shutdown();
        drop(driver);
    }

    pub(super) fn has_stepped_down(&self) -> bool {
        self.driver.lock().is_none()
    }
}
