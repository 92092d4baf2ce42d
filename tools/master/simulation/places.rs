//! Where one framework's tasks and executors are, by agent.
//!
//! An executor starts with its first task and exits with its last. The index also lets a lost
//! agent, a SHUTDOWN or the end of a group find its tasks without a pass over all of them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::task::Launch;
use apportion::HoldId;

#[derive(Default)]
pub(super) struct Places(HashMap<Arc<str>, OnAgent>);

#[derive(Default)]
struct OnAgent {
    /// Those that have ended count until they are forgotten.
    tasks: HashSet<Arc<str>>,
    executors: HashMap<Arc<str>, Executor>,
}

#[derive(Default)]
struct Executor {
    /// Unset until a launch has started it.
    hold: Option<HoldId>,
    /// Staged tasks count too, so that it cannot exit under a launch that is about to share it.
    live_tasks: usize,
}

impl Places {
    pub(super) fn tasks_on(&self, agent: &str) -> Vec<Arc<str>> {
        let on_agent = self.0.get(agent).into_iter();
        on_agent.flat_map(|each| &each.tasks).cloned().collect()
    }

    pub(super) fn executors_on(&self, agent: &str) -> impl Iterator<Item = &Arc<str>> {
        let executors = self.0.get(agent).into_iter().flat_map(|on| &on.executors);
        executors.filter_map(|(name, executor)| executor.hold.and(Some(name)))
    }

    pub(super) fn executor_holds(&mut self) -> impl Iterator<Item = &mut Option<HoldId>> {
        let executors = self.0.values_mut().flat_map(|on| on.executors.values_mut());
        executors.map(|executor| &mut executor.hold)
    }

    pub(super) fn add_task(&mut self, task: &Launch) {
        let on_agent = self.0.entry(Arc::clone(&task.agent)).or_default();
        on_agent.tasks.insert(Arc::clone(&task.id));
        if let Some(name) = &task.executor {
            let executor = on_agent.executors.entry(Arc::clone(name));
            executor.or_default().live_tasks += 1;
        }
    }

    pub(super) fn start_executor(&mut self, agent: &Arc<str>, name: &Arc<str>, hold: HoldId) {
        let on_agent = self.0.entry(Arc::clone(agent)).or_default();
        on_agent.executors.entry(Arc::clone(name)).or_default().hold = Some(hold);
    }

    /// Notes that a task has ended, and so needs its executor no more.
    pub(super) fn end_task(&mut self, task: &Launch) {
        if let (Some(on_agent), Some(name)) = (self.0.get_mut(&task.agent), &task.executor)
            && let Some(executor) = on_agent.executors.get_mut(name)
        {
            executor.live_tasks -= 1;
        }
    }

    pub(super) fn forget_task(&mut self, task: &Launch) {
        self.remove_from(&task.agent, |on_agent| on_agent.tasks.take(&task.id));
    }

    /// Forgets an executor that has no live tasks, and returns its hold.
    pub(super) fn take_executor_if_idle(&mut self, agent: &str, name: &str) -> Option<HoldId> {
        self.remove_from(agent, |on_agent| {
            let is_idle = on_agent.executors.get(name)?.live_tasks == 0;
            is_idle.then(|| on_agent.executors.remove(name)?.hold)?
        })
    }

    pub(super) fn forget_agent(&mut self, agent: &str) {
        self.0.remove(agent);
    }

    fn remove_from<Out>(
        &mut self,
        agent: &str,
        remove: impl FnOnce(&mut OnAgent) -> Option<Out>,
    ) -> Option<Out> {
        let on_agent = self.0.get_mut(agent)?;
        let removed = remove(on_agent);
        if on_agent.tasks.is_empty() && on_agent.executors.is_empty() {
            self.0.remove(agent);
        }
        removed
    }
}
