//! What the agents run for each framework, by its id.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use dashmap::DashMap;
use parking_lot::Mutex;

use super::budget::{Account, Budget};
use super::link::Link;
use super::observers::Observers;
use super::operations::Operations;
use super::tasks::Tasks;
use crate::master::limits::max_kept_bytes;
use crate::master::wire::mesos::FrameworkInfo;
use apportion::{Allocator, HoldKind};

/// One framework's tasks and operations. Its locks are short, and none is held over an await.
pub(crate) struct Workload {
    pub(crate) id: Arc<str>,
    /// What the framework last said of itself, which agents keep in Mesos too. Unset if it has
    /// never subscribed, and is known only from what the agents registered with.
    pub(crate) info: ArcSwapOption<FrameworkInfo>,
    pub(crate) link: Arc<Link>,
    pub(crate) account: Arc<Account>,
    pub(crate) tasks: Arc<Mutex<Tasks>>,
    pub(crate) operations: Mutex<Operations>,
}

impl Workload {
    /// Sends a new stream what the last one left unacknowledged.
    pub(crate) fn resend(&self) {
        self.tasks.lock().resend();
        self.operations.lock().resend();
    }
}

/// The workloads of all frameworks, and what they share.
pub(crate) struct Workloads {
    by_id: DashMap<Arc<str>, Arc<Workload>>,
    budget: Arc<Budget>,
    pub(crate) observers: Arc<Observers>,
}

impl Workloads {
    pub(crate) fn new(agents: usize) -> Self {
        Self {
            by_id: DashMap::new(),
            budget: Budget::new(max_kept_bytes(agents)),
            observers: Arc::default(),
        }
    }

    pub(crate) fn get(&self, id: &str) -> Option<Arc<Workload>> {
        self.by_id.get(id).map(|found| found.clone())
    }

    /// A copy, so that no shard of the map stays locked while the caller works.
    pub(crate) fn all(&self) -> Vec<Arc<Workload>> {
        self.by_id.iter().map(|each| each.clone()).collect()
    }

    /// How many frameworks have subscribed, to this leader or an earlier one, and not been removed.
    pub(crate) fn count_subscribed(&self) -> usize {
        let all = self.by_id.iter();
        all.filter(|each| each.info.load().is_some()).count()
    }

    /// The workload of a framework, with whatever the agents already run for it. A new and empty
    /// one is not listed until it is passed to [`Self::keep`].
    pub(crate) fn find_or_make(&self, id: &str, allocator: &Allocator) -> Arc<Workload> {
        if !self.by_id.contains_key(id) && allocator.find_framework(id).is_some() {
            self.adopt(allocator);
        }
        self.get(id).unwrap_or_else(|| self.make(id, allocator))
    }

    pub(crate) fn keep(&self, workload: &Arc<Workload>) {
        self.by_id
            .insert(Arc::clone(&workload.id), Arc::clone(workload));
    }

    /// Ends a framework's stream and tasks. Its holds are left to the caller.
    pub(crate) fn remove(&self, workload: &Workload) {
        self.by_id.remove(&workload.id);
        workload.link.close();
        workload.tasks.lock().abandon();
    }

    /// Forgets the frameworks of which no agent knows, as a new leader would.
    pub(super) fn remove_empty(&self) {
        self.by_id
            .retain(|_, each| !(each.tasks.lock().is_empty() && each.operations.lock().is_empty()));
    }

    /// Takes over the tasks and executors of every framework that has no workload. One pass serves
    /// them all, so that the next to subscribe needs none.
    pub(crate) fn adopt(&self, allocator: &Allocator) {
        let mut adopted = HashMap::new();
        for agent in allocator.agents() {
            for hold in agent.holds() {
                let id = hold.framework_name();
                if hold.kind() != HoldKind::DiskOperation && !self.by_id.contains_key(id) {
                    let workload = adopted.entry(hold.framework());
                    let workload = workload.or_insert_with(|| self.make(id, allocator));
                    workload.tasks.lock().adopt(agent.name(), hold);
                }
            }
        }
        adopted.values().for_each(|workload| self.keep(workload));
    }

    fn make(&self, id: &str, allocator: &Allocator) -> Arc<Workload> {
        let (id, link) = (id.into(), Arc::default());
        Arc::new(Workload {
            info: ArcSwapOption::empty(),
            account: self.budget.open_account(),
            tasks: Tasks::new(&id, allocator, &link, &self.observers),
            operations: Mutex::new(Operations::new(&link)),
            id,
            link,
        })
    }
}
