//! Each agent's value of the attributes that requests name in `same`, `near` and `apart`, as a number.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::agent::AgentIndex;
use crate::index::{Slab, TableIndex, table_index};
use crate::policy::views::{AgentView, Views};

table_index! {
    /// Names a value of one attribute for as long as some agent has it.
    Value
}

#[derive(Debug, Default)]
pub(crate) struct Values {
    by_agent: Vec<Option<Value>>,
    by_text: HashMap<Arc<str>, Value>,
    /// Each with its number of agents.
    texts: Slab<Value, (Arc<str>, usize)>,
}

impl Values {
    #[inline]
    pub(crate) fn of(&self, agent: AgentIndex) -> Option<Value> {
        *self.by_agent.get(agent.get())?
    }

    pub(crate) fn set(&mut self, agent: AgentIndex, text: Option<&str>) {
        let new = text.map(|text| self.acquire(text));
        self.by_agent
            .resize(self.by_agent.len().max(agent.get() + 1), None);
        if let Some(old) = std::mem::replace(&mut self.by_agent[agent.get()], new) {
            self.release(old);
        }
    }

    fn acquire(&mut self, text: &str) -> Value {
        let value = self.by_text.get(text).copied().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            let value = self.texts.insert((Arc::clone(&text), 0));
            self.by_text.insert(text, value);
            value
        });
        self.texts[value].1 += 1;
        value
    }

    fn release(&mut self, value: Value) {
        self.texts[value].1 -= 1;
        if self.texts[value].1 == 0 {
            self.by_text.remove(&self.texts.remove(value).0);
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Attributes {
    by_name: HashMap<Arc<str>, Values>,
    /// How many were left when the unused ones were last dropped.
    kept: usize,
}

impl Attributes {
    /// Unused ones are kept up to this many, since reading one costs a pass over the cluster.
    const MOST_UNUSED: usize = 16;

    /// Only for an attribute that was [added](Self::add).
    pub(crate) fn values(&self, name: &str) -> &Values {
        &self.by_name[name]
    }

    pub(crate) fn add(&mut self, name: &Arc<str>, views: &Views) {
        self.by_name.entry(Arc::clone(name)).or_insert_with(|| {
            let mut values = Values::default();
            views.iter().for_each(|view| {
                values.set(view.index, view.profile.info.value_of(name).as_deref())
            });
            values
        });
    }

    pub(crate) fn redescribe(&mut self, view: &AgentView) {
        for (name, values) in &mut self.by_name {
            values.set(view.index, view.profile.info.value_of(name).as_deref());
        }
    }

    /// It reads `in_use` only once there are many.
    pub(crate) fn drop_unused<'n>(&mut self, in_use: impl Iterator<Item = &'n Arc<str>>) {
        if self.by_name.len() > 2 * self.kept + Self::MOST_UNUSED {
            let in_use: HashSet<&Arc<str>> = in_use.collect();
            self.by_name.retain(|name, _| in_use.contains(name));
            self.kept = self.by_name.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agents_share_a_value_while_their_texts_are_equal() {
        let [one, other] = [1, 5].map(AgentIndex);
        let mut values = Values::default();
        values.set(one, Some("r1"));
        values.set(other, Some("r1"));
        assert!(values.of(one).is_some() && values.of(one) == values.of(other));
        values.set(other, Some("r2"));
        assert_ne!(values.of(one), values.of(other));
        values.set(one, None);
        assert_eq!((values.of(one), values.texts.len()), (None, 1));
    }
}
