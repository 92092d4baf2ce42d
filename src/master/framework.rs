//! What the master knows of a framework, beyond what the allocator does.

use std::sync::Arc;
use std::time::SystemTime;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::context::Context;
use super::description::Description;
use super::link::Link;
use super::operations::Operations;
use super::status::TaskState;
use super::tasks::Tasks;
use super::timer::Timer;
use crate::FrameworkId;

/// Its locks are its own and short. None is held over an await, or while offers are answered.
pub(super) struct Framework {
    pub(super) id: Arc<str>,
    pub(super) handle: FrameworkId,
    pub(super) registered: SystemTime,
    pub(super) link: Arc<Link>,
    pub(super) tasks: Arc<Mutex<Tasks>>,
    pub(super) operations: Mutex<Operations>,
    /// Removes the framework, unless it subscribes again in time.
    pub(super) failover: Mutex<Option<Timer>>,
    description: ArcSwap<Description>,
}

impl Framework {
    pub(super) fn new(
        context: &Context,
        handle: FrameworkId,
        description: Arc<Description>,
    ) -> Self {
        let link = Arc::<Link>::default();
        Self {
            id: description.spec.name().into(),
            handle,
            registered: SystemTime::now(),
            tasks: Tasks::new(context, &link),
            operations: Mutex::new(Operations::new(&link)),
            link,
            failover: Mutex::default(),
            description: ArcSwap::new(description),
        }
    }

    pub(super) fn description(&self) -> Arc<Description> {
        self.description.load_full()
    }

    pub(super) fn describe(&self, description: Arc<Description>) {
        self.description.store(description);
    }

    pub(super) fn is_connected(&self) -> bool {
        self.link.stream().is_some()
    }

    pub(super) fn executors_on(&self, agent: &str) -> Vec<Arc<str>> {
        self.tasks.lock().executors.running_on(agent)
    }

    /// `state` if the framework is partition-aware. The others know only TASK_LOST.
    pub(super) fn understood(&self, state: TaskState) -> TaskState {
        if self.description().is_partition_aware() {
            state
        } else {
            TaskState::Lost
        }
    }
}
