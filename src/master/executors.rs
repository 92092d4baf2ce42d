//! A framework's simulated executors. Each exits when its last task ends.

use std::collections::HashMap;
use std::sync::Arc;

use crate::HoldId;

#[derive(Default)]
struct Executor {
    /// Unset until a launch has started it.
    hold: Option<HoldId>,
    /// Staged tasks count too, so that it cannot exit under a launch that is about to share it.
    tasks: usize,
}

/// By agent, and then by name.
#[derive(Default)]
pub(super) struct Executors(HashMap<Arc<str>, HashMap<Arc<str>, Executor>>);

impl Executors {
    pub(super) fn running_on(&self, agent: &str) -> Vec<Arc<str>> {
        let on_agent = self.0.get(agent).into_iter().flatten();
        let running = on_agent.filter(|(_, executor)| executor.hold.is_some());
        running.map(|(name, _)| Arc::clone(name)).collect()
    }

    fn entry(&mut self, agent: &Arc<str>, name: &Arc<str>) -> &mut Executor {
        let on_agent = self.0.entry(Arc::clone(agent)).or_default();
        on_agent.entry(Arc::clone(name)).or_default()
    }

    pub(super) fn join(&mut self, agent: &Arc<str>, name: &Arc<str>) {
        self.entry(agent, name).tasks += 1;
    }

    /// Records its hold.
    pub(super) fn start(&mut self, agent: &Arc<str>, name: &Arc<str>, hold: HoldId) {
        self.entry(agent, name).hold = Some(hold);
    }

    pub(super) fn leave(&mut self, agent: &Arc<str>, name: &Arc<str>) {
        self.entry(agent, name).tasks -= 1;
    }

    /// Forgets an executor that has no tasks, and returns its hold.
    pub(super) fn take_if_idle(&mut self, agent: &str, name: &str) -> Option<HoldId> {
        let on_agent = self.0.get_mut(agent)?;
        if on_agent.get(name)?.tasks > 0 {
            return None;
        }
        let executor = on_agent.remove(name)?;
        if on_agent.is_empty() {
            self.0.remove(agent);
        }
        executor.hold
    }
}
