//! What earmarks keep idle.

use foldhash::HashMap;

use crate::agent::AgentIndex;
use crate::resources::{Amounts, Resource, Resources, Sign};

#[derive(Debug, Default)]
pub(super) struct Idle {
    /// Each with whether it counts for the budget.
    by_agent: HashMap<AgentIndex, (Resources, bool)>,
    pub(super) plain: Amounts,
    pub(super) on_budget: Amounts,
}

impl Idle {
    pub(super) fn set(&mut self, agent: AgentIndex, idle: Option<&Resources>, is_on_budget: bool) {
        if let Some((before, was_on_budget)) = self.by_agent.remove(&agent) {
            self.count(&before, was_on_budget, Sign::Minus);
        }
        if let Some(idle) = idle.filter(|idle| !idle.is_empty()) {
            self.count(idle, is_on_budget, Sign::Plus);
            self.by_agent.insert(agent, (idle.clone(), is_on_budget));
        }
    }

    fn count(&mut self, idle: &Resources, is_on_budget: bool, sign: Sign) {
        self.plain.add_bag(idle, sign, Resource::is_plain);
        if is_on_budget {
            self.on_budget.add_bag(idle, sign, |_| true);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_counts_once_and_as_it_was_last_measured() {
        let bag: Resources = "cpus:1;cpus(web):2".parse().unwrap();
        let mut idle = Idle::default();
        for (kept, is_on_budget, expected) in [
            (Some(&bag), true, [1000, 3000]),
            (Some(&bag), false, [1000, 0]),
            (None, true, [0, 0]),
        ] {
            idle.set(AgentIndex(7), kept, is_on_budget);
            assert_eq!(
                [idle.plain.get("cpus"), idle.on_budget.get("cpus")],
                expected
            );
        }
    }
}
