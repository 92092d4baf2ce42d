//! Gathering agents for copies that must be placed together, under `same` and `apart`.

use foldhash::{HashMap, HashSet};

use crate::agent::AgentIndex;
use crate::framework::Request;
use crate::policy::views::AgentView;

/// An agent's value for `same` or `apart`.
pub(super) fn attribute(agent: &AgentView, name: &str) -> Option<String> {
    let info = &agent.profile.info;
    let value = info.attributes().first(name).map(ToString::to_string);
    value.or_else(|| (name == "hostname").then(|| info.hostname().into()))
}

/// The value that a request's copies must share with one on this agent, which is empty without
/// `same`. `None` if the agent lacks the attribute.
pub(super) fn same_value(request: &Request, agent: &AgentView) -> Option<String> {
    request
        .same
        .as_ref()
        .map_or_else(|| Some(String::new()), |name| attribute(agent, name))
}

/// Agents with one value of `same`, and how many copies each can take.
#[derive(Debug, Default)]
pub(super) struct Group {
    /// In the order in which they came.
    pub(super) agents: Vec<(AgentIndex, u32)>,
    pub(super) copies: u32,
    places: HashMap<AgentIndex, usize>,
    /// The values of `apart` that are taken.
    apart: HashSet<String>,
}

impl Group {
    pub(super) fn copies_on(&self, agent: AgentIndex) -> u32 {
        self.places.get(&agent).map_or(0, |&at| self.agents[at].1)
    }

    /// Whether `apart` allows one more copy on an agent.
    pub(super) fn admits(&self, request: &Request, agent: &AgentView) -> bool {
        request.apart.as_ref().is_none_or(|name| {
            attribute(agent, name).is_some_and(|value| !self.apart.contains(&value))
        })
    }

    /// Notes that an agent can take at least this many copies.
    pub(super) fn raise(&mut self, request: &Request, agent: &AgentView, copies: u32) {
        if copies == 0 || !self.admits(request, agent) {
            return;
        }
        self.apart.extend(
            request
                .apart
                .as_ref()
                .and_then(|name| attribute(agent, name)),
        );
        let copies = copies.min(if request.apart.is_some() {
            1
        } else {
            request.count()
        });
        let at = *self.places.entry(agent.index).or_insert(self.agents.len());
        if at == self.agents.len() {
            self.agents.push((agent.index, 0));
        }
        let known = &mut self.agents[at].1;
        self.copies = self.copies.saturating_add(copies.saturating_sub(*known));
        *known = copies.max(*known);
    }

    /// An agent for each of `count` copies. It fills one agent after another, or with `spread` goes
    /// round them all.
    pub(super) fn share_out(&self, count: u32, spread: bool) -> Vec<AgentIndex> {
        let filled = self
            .agents
            .iter()
            .flat_map(|&(agent, copies)| std::iter::repeat_n(agent, copies as usize));
        let laps = (0..count).flat_map(|lap| {
            self.agents
                .iter()
                .filter(move |(_, copies)| *copies > lap)
                .map(|(agent, _)| *agent)
        });
        if spread {
            laps.take(count as usize).collect()
        } else {
            filled.take(count as usize).collect()
        }
    }
}

/// A [`Group`] for each value of `same`.
#[derive(Debug, Default)]
pub(super) struct Groups {
    /// In the order in which they came.
    all: Vec<Group>,
    places: HashMap<String, usize>,
}

impl Groups {
    /// The group that an agent belongs to, if it can belong to any.
    pub(super) fn of(&mut self, request: &Request, agent: &AgentView) -> Option<&mut Group> {
        let at = *self
            .places
            .entry(same_value(request, agent)?)
            .or_insert(self.all.len());
        if at == self.all.len() {
            self.all.push(Group::default());
        }
        Some(&mut self.all[at])
    }

    /// The first group that can take `count` copies, or else the one that can take most.
    pub(super) fn best(&self, count: u32) -> Option<&Group> {
        self.all
            .iter()
            .rev()
            .max_by_key(|group| group.copies.min(count))
    }

    pub(super) fn agents(&self) -> impl Iterator<Item = AgentIndex> {
        self.all
            .iter()
            .flat_map(|group| &group.agents)
            .map(|(agent, _)| *agent)
    }
}
