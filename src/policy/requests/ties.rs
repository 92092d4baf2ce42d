//! What `same`, `near` and `apart` mean for one request in its turn, given the work that is placed already.

use std::sync::Arc;

use foldhash::HashSet;

use super::earmarks::Earmark;
use super::part::Part;
use super::supply::{GangKey, Value, Values};
use super::turn::Turn;
use crate::agent::{AgentIndex, Peers};
use crate::framework::Ties;
use crate::index::IdSet;

/// The work that a request in a group, or one that adds to a running gang, has to mind.
#[derive(Debug, Default)]
pub(super) struct Neighbours {
    /// The agents of that gang's minimum.
    gang: Vec<AgentIndex>,
    /// The values of `apart` that are in use.
    taken: HashSet<Value>,
}

/// Why other work keeps a request off an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tie<'t> {
    Same(&'t str),
    Apart(&'t str),
    GangHasEnded,
}

impl<'t> Turn<'t> {
    #[inline]
    pub(crate) fn ties(&self) -> Option<&'t Ties> {
        Some(&self.layout()?.ties)
    }

    fn values(&self, attribute: Option<&Arc<str>>) -> Option<&'t Values> {
        Some(self.supply.attributes.values(attribute?))
    }

    pub(super) fn same(&self) -> Option<&'t Values> {
        self.values(self.ties()?.same.as_ref())
    }

    #[inline]
    pub(super) fn apart(&self) -> Option<&'t Values> {
        self.values(self.ties()?.apart.as_ref())
    }

    /// From the narrowest level to the widest.
    pub(super) fn near(&self) -> impl Iterator<Item = &'t Values> {
        let ties = self.ties().filter(|_| !self.ignores_near);
        ties.into_iter()
            .flat_map(|ties| &ties.near)
            .filter_map(|level| self.values(Some(level)))
    }

    /// Whether it has a domain to choose. A running gang has chosen that of `same`.
    #[inline]
    pub(super) fn has_domains(&self) -> bool {
        self.ties().is_some_and(|ties| {
            ties.same.is_some() && ties.joins.is_none()
                || !ties.near.is_empty() && !self.ignores_near
        })
    }

    /// With `apart`, whether the agents have a value for each copy.
    pub(super) fn has_enough_values(&self) -> bool {
        self.apart()
            .is_none_or(|values| values.len() >= self.at_once() as usize)
    }

    /// With `same`, whether the domain of one of `agents` might hold all copies. `capacity` gives the most
    /// that an agent could hold of a part.
    pub(super) fn may_fit_beside(
        &self,
        agents: impl Iterator<Item = AgentIndex>,
        capacity: impl Fn(Part<'_>, AgentIndex) -> u32,
    ) -> bool {
        let mut helpful =
            agents.filter(|&agent| self.parts().any(|part| capacity(part, agent) > 0));
        let Some(same) = self.same() else {
            return helpful.next().is_some();
        };
        let mut seen = IdSet::default();
        let values = helpful.filter_map(|agent| same.of(agent));
        values
            .filter(|&value| seen.insert(value))
            .any(|value| self.may_fit_on(same.agents(value), &capacity))
    }

    /// As that, for any domain.
    pub(super) fn may_fit_in_a_domain(
        &self,
        capacity: impl Fn(Part<'_>, AgentIndex) -> u32,
    ) -> bool {
        self.same().is_none_or(|same| {
            same.domains()
                .any(|agents| self.may_fit_on(agents, &capacity))
        })
    }

    fn may_fit_on(
        &self,
        agents: &[AgentIndex],
        capacity: impl Fn(Part<'_>, AgentIndex) -> u32,
    ) -> bool {
        let part = self.most_numerous_part();
        let mut missing = part.count;
        agents.iter().any(|&agent| {
            missing = missing.saturating_sub(capacity(part, agent));
            missing == 0
        })
    }

    /// Whether its copies join a running gang.
    pub(super) fn is_growing(&self) -> bool {
        self.running_gang().is_some()
    }

    pub(super) fn running_gang(&self) -> Option<GangKey> {
        Some((self.member.holder.framework, self.ties()?.joins.clone()?))
    }

    pub(super) fn agents_of_running_gang(&self) -> &[AgentIndex] {
        self.neighbours
            .as_ref()
            .map_or(&[], |neighbours| &neighbours.gang)
    }

    /// `None` unless it has such work to mind.
    #[inline]
    pub(super) fn find_neighbours(&self) -> Option<Neighbours> {
        self.ties()
            .filter(|ties| ties.group.is_some() || ties.joins.is_some())?;
        let running = self
            .running_gang()
            .and_then(|key| self.supply.gangs.running(&key));
        let tasks = running.into_iter().flat_map(|gang| &gang.tasks);
        let tasks = tasks.filter(|task| !self.draft.evicted.contains(task));
        let gang: Vec<AgentIndex> = tasks.map(|&(agent, _)| agent).collect();
        let mut taken = HashSet::default();
        if let Some(apart) = self.apart() {
            let mut take = |agent| taken.extend(apart.of(agent));
            gang.iter().copied().for_each(&mut take);
            for peers in self
                .entry
                .state
                .requested()
                .rank
                .peers(self.member.holder.framework)
            {
                self.agents_of(&peers).for_each(&mut take);
            }
        }
        Some(Neighbours { gang, taken })
    }

    /// Those with such tasks, offers or grants, or with such an earmark that binds the request.
    fn agents_of(&self, peers: &Peers) -> impl Iterator<Item = AgentIndex> {
        let is_for_peers = move |earmark: &&Earmark| {
            let mut theirs = earmark.requested.rank.peers(earmark.terms.holder.framework);
            theirs.any(|theirs| theirs == *peers) && earmark.binds(&self.as_rival(), self.draft)
        };
        let earmarked = self
            .earmarks
            .iter()
            .filter(is_for_peers)
            .flat_map(|earmark| earmark.sites.keys());
        let granted = self.draft.peers.get(peers).into_iter().flatten();
        self.supply
            .peers
            .agents(peers)
            .chain(granted.chain(earmarked).copied())
    }

    #[inline]
    pub(crate) fn tie_against(&self, agent: AgentIndex) -> Option<Tie<'t>> {
        let neighbours = self.neighbours.as_ref()?;
        let ties = self.ties()?;
        if ties.joins.is_some() {
            let Some(&running) = neighbours.gang.first() else {
                return Some(Tie::GangHasEnded);
            };
            if self
                .same()
                .is_some_and(|same| same.of(agent).is_none() || same.of(agent) != same.of(running))
            {
                return ties.same.as_deref().map(Tie::Same);
            }
        }
        let is_taken = self
            .apart()?
            .of(agent)
            .is_none_or(|value| neighbours.taken.contains(&value));
        ties.apart.as_deref().filter(|_| is_taken).map(Tie::Apart)
    }

    /// The attribute of `same` or `apart` that an agent does not have.
    pub(crate) fn attribute_missing_on(&self, agent: AgentIndex) -> Option<&'t str> {
        let ties = self.ties()?;
        let mut needed = ties.same.iter().chain(&ties.apart);
        needed
            .find(|name| self.supply.attributes.values(name).of(agent).is_none())
            .map(|name| &**name)
    }
}
