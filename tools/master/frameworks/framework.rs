//! A framework that has subscribed to one leader.

use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::requests::Requests;
use crate::master::simulation::budget::Charge;
use crate::master::simulation::workload::Workload;
use crate::master::timer::Timer;
use crate::master::wire::mesos::{CapabilityType, FrameworkInfo, TaskState};
use crate::master::wire::scheduler::{Event, Offers};
use crate::master::wire::{convert, operator};
use apportion::{Allocator, FrameworkId, Offer};

/// A framework's handle in the allocator, with what the master keeps until it leaves.
pub(crate) struct Framework {
    /// Its leader's. A call that races a failover must not use this handle on the next allocator.
    pub(super) allocator: Allocator,
    pub(crate) handle: FrameworkId,
    pub(crate) workload: Arc<Workload>,
    pub(super) registered: SystemTime,
    /// For the memory that its description takes.
    pub(super) charge: Mutex<Charge>,
    /// Removes the framework, unless it subscribes again in time.
    pub(super) failover_timer: Mutex<Option<Timer>>,
    pub(super) requests: Mutex<Requests>,
}

impl Framework {
    pub(super) fn new(
        allocator: &Allocator,
        handle: FrameworkId,
        workload: Arc<Workload>,
        charge: Charge,
    ) -> Self {
        Self {
            allocator: allocator.clone(),
            handle,
            workload,
            registered: SystemTime::now(),
            charge: Mutex::new(charge),
            failover_timer: Mutex::default(),
            requests: Mutex::new(Requests::new(allocator, handle)),
        }
    }

    pub(crate) fn id(&self) -> &str {
        &self.workload.id
    }

    pub(crate) fn info(&self) -> Arc<FrameworkInfo> {
        self.workload.info.load_full().unwrap_or_default()
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.workload.link.is_connected()
    }

    /// `state` if the framework is partition-aware. The others know only TASK_LOST.
    pub(super) fn understood(&self, state: TaskState) -> TaskState {
        if self.info().has(CapabilityType::PARTITION_AWARE) {
            state
        } else {
            TaskState::TASK_LOST
        }
    }

    /// The event that makes these offers, in the form that the framework understands.
    pub(crate) fn offers_event(&self, offers: &[Offer]) -> Event {
        for offer in offers.iter().filter(|it| it.request().is_some()) {
            self.requests.lock().note_offer(offer);
        }
        let info = self.info();
        let form = convert::reservation_form(&info);
        let offers = offers.iter().map(|it| convert::offer(it, &info, form));
        let mut offers: Vec<_> = offers.collect();
        let tasks = self.workload.tasks.lock();
        for offer in &mut offers {
            offer.executor_ids = tasks.executors_on(&offer.agent_id.value);
        }
        Offers { offers }.into()
    }

    /// The framework as the operator API shows it, but for what it has on the agents.
    pub(crate) fn summary(&self) -> operator::Framework {
        let snapshot = self.allocator.framework(self.handle);
        operator::Framework {
            framework_info: FrameworkInfo::clone(&self.info()),
            active: snapshot.is_some_and(|it| it.is_active()),
            connected: self.is_connected(),
            registered_time: Some(convert::time(self.registered)),
            ..Default::default()
        }
    }
}
