//! What `same` and `apart` allow, among the parts of a gang and beside the work that is placed already.

use itertools::Itertools;

use super::{Agent, Amounts, Model};
use crate::calls::{Ask, Label, Rank};

impl Model {
    /// The agent of each task and offer of a framework whose rank counts.
    fn agents_with(&self, framework: &str, counts: impl Fn(&Rank) -> bool) -> Vec<&Agent> {
        let has_any = |agent: &&Agent| {
            let tasks = agent.tasks.iter().map(|it| (&it.framework, &it.rank));
            let offers = agent.offers.iter().map(|it| (&it.framework, &it.rank));
            tasks
                .chain(offers)
                .any(|(owner, rank)| owner == framework && counts(rank))
        };
        self.agents.values().filter(has_any).collect()
    }

    /// Whether the request's group, and the gang that it adds to, leave it this agent.
    pub(super) fn ties_allow(&self, ask: &Ask, agent: &Agent) -> bool {
        let is_of_its_gang = |rank: &Rank| ask.rank.is_elastic && rank.gang == ask.rank.gang;
        let is_of_its_group = |rank: &Rank| rank.group.is_some() && rank.group == ask.rank.group;
        let keeps_to = |name| {
            let minimum =
                self.agents_with(&ask.framework, |it| is_of_its_gang(it) && !it.is_elastic);
            let value = agent.attribute(name);
            value.is_some() && minimum.first().is_none_or(|it| it.attribute(name) == value)
        };
        let keeps_apart = |name| {
            let peers = self.agents_with(&ask.framework, |it| {
                is_of_its_gang(it) || is_of_its_group(it)
            });
            let value = agent.attribute(name);
            value.is_some() && peers.iter().all(|it| it.attribute(name) != value)
        };
        ask.same.is_none_or(keeps_to) && ask.apart.is_none_or(keeps_apart)
    }

    /// Whether the copies that must be dealt together fit what is free, whatever quota says.
    pub(super) fn has_room(&self, label: Label) -> bool {
        let further = self.requests[&label].ask.further.as_ref();
        let mut choices = self
            .agents
            .values()
            .combinations_with_replacement(further.map_or(0, |it| it.count));
        choices.any(|agents| self.has_room_with(label, &agents))
    }

    /// The same, with the copies of the further part on these agents.
    fn has_room_with(&self, label: Label, further: &[&Agent]) -> bool {
        let ask = &self.requests[&label].ask;
        let further_on = |agent: &Agent| {
            further
                .iter()
                .filter(|it| std::ptr::eq(**it, agent))
                .count()
        };
        let holds_further = |agent: &&Agent| {
            self.capacity(label, &ask.part(1), agent, &Amounts::default()) >= further_on(agent)
        };
        let first = ask.part(0);
        let beside_further = |agent| {
            let agents = further.iter().copied().chain([agent]);
            let taken = match further_on(agent) {
                0 => Amounts::default(),
                copies => ask.part(1).needs().times(copies),
            };
            match ask.together(agents.map(|it| (it, 1))) > further.len() {
                true => (agent, self.capacity(label, &first, agent, &taken)),
                false => (agent, 0),
            }
        };
        further.iter().all(holds_further)
            && ask.together(self.agents.values().map(beside_further)) >= first.count
    }
}
