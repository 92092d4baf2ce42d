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
