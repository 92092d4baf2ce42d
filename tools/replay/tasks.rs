//! The names that a file gives to tasks.

use std::collections::{HashMap, HashSet};

use super::error::Fault;
use apportion::{Hold, HoldId};

#[derive(Default)]
pub(super) struct Tasks {
    /// The last task of each name, running or not.
    last: HashMap<String, HoldId>,
    running: HashMap<HoldId, String>,
}

impl Tasks {
    /// Refuses a name that a running task has, or that is given twice.
    pub(super) fn check_unused<'a>(
        &self,
        mut names: impl Iterator<Item = &'a String>,
    ) -> Result<(), Fault> {
        let mut seen = HashSet::new();
        let is_running = |name| {
            self.last
                .get(name)
                .is_some_and(|hold| self.running.contains_key(hold))
        };
        match names.find(|name| is_running(*name) || !seen.insert(*name)) {
            Some(name) => Err(Fault::refused(format_args!(
                "two running tasks cannot both be named {name:?}"
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn begin(&mut self, name: &str, hold: HoldId) {
        self.last.insert(name.to_owned(), hold);
        self.running.insert(hold, name.to_owned());
    }

    pub(super) fn name(&self, hold: HoldId) -> Option<&String> {
        self.running.get(&hold)
    }

    /// For the tasks that ended with their agent or framework.
    pub(super) fn end(&mut self, holds: &[Hold]) {
        for hold in holds {
            self.running.remove(&hold.id());
        }
    }

    /// The hold to release. It may have ended already; releasing it again does nothing.
    pub(super) fn finish(&mut self, name: &str) -> Result<HoldId, Fault> {
        let hold = *self
            .last
            .get(name)
            .ok_or_else(|| Fault::unknown("task", name))?;
        self.running.remove(&hold);
        Ok(hold)
    }
}
