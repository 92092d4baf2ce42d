//! The agents by their hostnames, and by the attributes that requests name.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::agent::{AgentIndex, AgentInfo};
use crate::framework::constraints::Groups;
use crate::framework::{Constraint, Subject};
use crate::index::{Slab, TableIndex, table_index};
use crate::policy::views::{AgentView, Views};

/// Constraints that name more agents than this are treated like any others.
const MOST_NAMED: usize = 256;

table_index! {
    /// Names a value of one attribute for as long as some agent has it.
    Value
}

/// A hash of a value's text, whether or not an agent has it. A collision only wakes a queue in vain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Label(u64);

impl Label {
    fn of(text: &str) -> Self {
        Self(FixedState::default().hash_one(text))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Values {
    by_agent: Vec<Option<Value>>,
    by_text: HashMap<Arc<str>, Value>,
    /// The text of each, and its agents in no order.
    values: Slab<Value, (Arc<str>, SmallVec<[AgentIndex; 2]>)>,
}

impl Values {
    fn read(views: &Views, text_of: impl Fn(&AgentInfo) -> Option<Cow<'_, str>>) -> Self {
        let mut values = Self::default();
        for view in views.iter() {
            values.set(view.index, text_of(&view.profile.info).as_deref());
        }
        values
    }

    #[inline]
    pub(crate) fn of(&self, agent: AgentIndex) -> Option<Value> {
        *self.by_agent.get(agent.get())?
    }

    /// How many different ones there are.
    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn agents(&self, value: Value) -> &[AgentIndex] {
        &self.values[value].1
    }

    /// The agents of each value.
    pub(crate) fn domains(&self) -> impl Iterator<Item = &[AgentIndex]> {
        self.values.iter().map(|(_, (_, agents))| &agents[..])
    }

    fn agents_with_text(&self, text: &str) -> &[AgentIndex] {
        self.by_text
            .get(text)
            .map_or(&[], |&value| self.agents(value))
    }

    pub(crate) fn set(&mut self, agent: AgentIndex, text: Option<&str>) {
        if let Some(old) = self.of(agent) {
            if Some(&*self.values[old].0) == text {
                return;
            }
            self.remove(agent, old);
        }
        let Some(text) = text else { return };
        let value = self.by_text.get(text).copied().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            let value = self.values.insert((Arc::clone(&text), SmallVec::new()));
            self.by_text.insert(text, value);
            value
        });
        self.values[value].1.push(agent);
        self.by_agent
            .resize(self.by_agent.len().max(agent.get() + 1), None);
        self.by_agent[agent.get()] = Some(value);
    }

    fn remove(&mut self, agent: AgentIndex, value: Value) {
        self.by_agent[agent.get()] = None;
        let (_, agents) = &mut self.values[value];
        let at = agents.iter().rposition(|&each| each == agent);
        agents.swap_remove(at.expect("an agent is listed under its value"));
        if agents.is_empty() {
            self.by_text.remove(&self.values.remove(value).0);
        }
    }
}

/// The few agents that some constraints name. No other can pass them.
#[derive(Debug, Default)]
pub(crate) struct Named {
    /// In order.
    pub(crate) agents: SmallVec<[AgentIndex; 4]>,
    /// An agent that comes to pass them has one of these.
    pub(crate) labels: SmallVec<[Label; 1]>,
}

#[derive(Debug, Default)]
pub(crate) struct Attributes {
    by_name: HashMap<Arc<str>, Values>,
    /// `None` until a constraint names one.
    hostnames: Option<Values>,
    /// How many were left when the unused ones were last dropped.
    kept: usize,
}

/// The subjects that some constraints test for equality.
fn subjects(groups: Option<&Groups>) -> impl Iterator<Item = &Subject> {
    let few = groups.filter(|groups| groups.len() <= MOST_NAMED);
    let tests = few.into_iter().flat_map(|groups| groups.iter().flatten());
    tests.filter_map(|test| Some(test.equality()?.0))
}

/// The attributes among those.
pub(crate) fn names_in(groups: Option<&Groups>) -> impl Iterator<Item = &str> {
    subjects(groups).filter_map(|subject| match subject {
        Subject::Attribute(name) => Some(name.as_str()),
        _ => None,
    })
}

impl Attributes {
    /// Unused ones are kept up to this many, since reading one costs a pass over the cluster.
    const MOST_UNUSED: usize = 16;

    /// Only for an attribute that was [added](Self::add).
    pub(crate) fn values(&self, name: &str) -> &Values {
        &self.by_name[name]
    }

    pub(crate) fn add(&mut self, name: &str, views: &Views) {
        if !self.by_name.contains_key(name) {
            let values = Values::read(views, |info| info.value_of(name));
            self.by_name.insert(name.into(), values);
        }
    }

    /// Adds what some constraints test for equality.
    #[inline]
    pub(crate) fn add_tested(&mut self, groups: &Groups, views: &Views) {
        names_in(Some(groups)).for_each(|name| self.add(name, views));
        if subjects(Some(groups)).any(|subject| *subject == Subject::Hostname) {
            self.hostnames
                .get_or_insert_with(|| Values::read(views, |info| Some(info.hostname().into())));
        }
    }

    pub(crate) fn redescribe(&mut self, view: &AgentView) {
        let info = &view.profile.info;
        for (name, values) in &mut self.by_name {
            values.set(view.index, info.value_of(name).as_deref());
        }
        if let Some(hostnames) = &mut self.hostnames {
            hostnames.set(view.index, Some(info.hostname()));
        }
    }

    pub(crate) fn labels_of(&self, agent: AgentIndex) -> impl Iterator<Item = Label> {
        let all = self.by_name.values().chain(&self.hostnames);
        all.filter_map(move |values| Some(Label::of(&values.values[values.of(agent)?].0)))
    }

    /// `None` unless each group has a test for equality, and together those leave few agents.
    pub(crate) fn named_by(&self, groups: &Groups) -> Option<Named> {
        let mut named = Named::default();
        for group in groups.iter() {
            let tests = group.iter().filter_map(|test| self.named_by_test(test));
            let narrowest = tests.min_by_key(|each| each.agents.len())?;
            named.agents.extend(narrowest.agents);
            named.labels.extend(narrowest.labels);
            if named.agents.len().max(named.labels.len()) > MOST_NAMED {
                return None;
            }
        }
        named.agents.sort_unstable();
        named.agents.dedup();
        Some(named)
    }

    fn named_by_test(&self, test: &Constraint) -> Option<Named> {
        let (subject, texts) = test.equality()?;
        let values = match subject {
            Subject::Hostname => self.hostnames.as_ref()?,
            Subject::Attribute(name) => self.by_name.get(name.as_str())?,
            _ => return None,
        };
        let mut named = Named::default();
        for text in texts {
            let agents = values.agents_with_text(&text);
            if (named.agents.len() + agents.len()).max(named.labels.len()) > MOST_NAMED {
                return None;
            }
            named.agents.extend_from_slice(agents);
            named.labels.push(Label::of(&text));
        }
        Some(named)
    }

    /// It reads `in_use` only once there are many.
    pub(crate) fn drop_unused<'n>(&mut self, in_use: impl Iterator<Item = &'n str>) {
        if self.by_name.len() > 2 * self.kept + Self::MOST_UNUSED {
            let in_use: HashSet<&str> = in_use.collect();
            self.by_name.retain(|name, _| in_use.contains(&**name));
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
        assert_eq!(values.agents(values.of(one).unwrap()), [one, other]);
        values.set(other, Some("r2"));
        assert_ne!(values.of(one), values.of(other));
        values.set(one, None);
        assert_eq!((values.of(one), values.len()), (None, 1));
    }

    #[test]
    fn constraints_name_agents_only_if_every_group_has_an_equality() {
        let mut generations = Values::default();
        for (agent, text) in (0..).zip(["2", "3", "2", "4"]) {
            generations.set(AgentIndex(agent), Some(text));
        }
        let mut attributes = Attributes::default();
        attributes.by_name.insert("gen".into(), generations);
        let is = |text| Constraint::equals(Subject::Attribute("gen".into()), text);
        let named =
            |groups: &[Vec<Constraint>]| Some(attributes.named_by(&groups.into())?.agents.to_vec());
        assert_eq!(
            named(&[vec![is("4")], vec![is("2.0")]]),
            Some([0, 2, 3].map(AgentIndex).into())
        );
        assert_eq!(named(&[vec![is("4").negated(), is("9")]]), Some(vec![]));
        assert_eq!(named(&[vec![is("4")], vec![is("2").negated()]]), None);
    }
}
