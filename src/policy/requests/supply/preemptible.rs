//! One role's preemptible tasks, in the order in which they would be evicted.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::{TaskKey, count};
use crate::resources::Sign;

/// The lowest priority comes first, and then the youngest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PreemptibleTask {
    pub(crate) priority: i32,
    /// `None` if it came with its agent, which did not say when it started.
    pub(crate) started: Reverse<Option<Instant>>,
    pub(crate) key: TaskKey,
}

#[derive(Debug, Default)]
pub(crate) struct Preemptible {
    tasks: BTreeSet<PreemptibleTask>,
    /// How many there are of each priority, and of each start.
    priorities: BTreeMap<i32, usize>,
    starts: BTreeMap<Option<Instant>, usize>,
}

impl Preemptible {
    pub(super) fn count(&mut self, task: PreemptibleTask, sign: Sign) {
        let has_changed = match sign {
            Sign::Plus => self.tasks.insert(task),
            Sign::Minus => self.tasks.remove(&task),
        };
        debug_assert!(has_changed, "{task:?} was counted twice");
        count(&mut self.priorities, task.priority, sign);
        count(&mut self.starts, task.started.0, sign);
    }

    pub(crate) fn tasks(&self) -> impl Iterator<Item = &PreemptibleTask> {
        self.tasks.iter()
    }

    pub(crate) fn has_priority_below(&self, priority: i32) -> bool {
        self.tasks
            .first()
            .is_some_and(|lowest| lowest.priority < priority)
    }

    /// False if all its tasks started after `time`. Those whose start is not known count from `adopted` or later.
    pub(crate) fn may_have_started_by(
        &self,
        time: Option<Instant>,
        adopted: Option<Instant>,
    ) -> bool {
        let mut oldest = self.starts.keys().take(2);
        oldest.any(|&started| started.or(adopted) <= time)
    }

    /// How many of the role's priorities are lower. Unlike priorities, these can be compared between roles.
    pub(crate) fn level(&self, priority: i32) -> u64 {
        const MOST_COUNTED: usize = 16;
        let lower = self.priorities.range(..priority).take(MOST_COUNTED).count();
        if lower < MOST_COUNTED {
            return lower as u64;
        }
        // The higher levels only have to keep their order.
        MOST_COUNTED as u64 + u64::from(priority.abs_diff(i32::MIN))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::AgentIndex;

    #[test]
    fn levels_start_at_zero_whatever_the_priorities_and_keep_their_order() {
        let task = |priority: i32| PreemptibleTask {
            priority,
            started: Reverse(None),
            key: (AgentIndex(0), 0),
        };
        let mut role = Preemptible::default();
        (1000..1040).for_each(|priority| role.count(task(priority), Sign::Plus));
        assert_eq!(role.level(1000), 0);
        assert!((1000..1039).all(|priority| role.level(priority) < role.level(priority + 1)));
        role.count(task(1000), Sign::Minus);
        assert_eq!(role.level(1001), 0);
        assert!(!role.has_priority_below(1001));
    }
}
