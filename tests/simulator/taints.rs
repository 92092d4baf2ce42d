//! Taints, and who tolerates them.

use apportion::{AgentInfo, Offer};
use rand::seq::IndexedRandom;

use crate::wishes::Wish;
use crate::world::{Plant, Random, World};

pub(crate) fn some_taints(random: &mut Random) -> &'static [&'static str] {
    let all: [&[&str]; 3] = [&["slow"], &["spot"], &["slow", "spot"]];
    all.choose(random).unwrap()
}

pub(crate) fn tolerations_of(framework: usize) -> &'static [&'static str] {
    [&["slow"][..], &[], &["slow", "spot"], &[]][framework]
}

impl World {
    /// What the allocator is told of an agent.
    pub(crate) fn info_of(&self, agent: usize, hostname: &str) -> AgentInfo {
        let machine = &self.machines[agent];
        let rack = machine.rack.map(|rack| format!("rack:r{rack}"));
        let taints = machine.taints.iter();
        AgentInfo::new(hostname)
            .with_attributes(rack.unwrap_or_default().parse().unwrap())
            .with_taints(taints.filter(|_| !self.has(Plant::ForgetTaints)))
    }

    /// Without a wish, it answers for open offers.
    pub(crate) fn tolerates(&self, framework: usize, wish: Option<&Wish>, agent: usize) -> bool {
        self.machines[agent].taints.iter().all(|taint| {
            tolerations_of(framework).contains(taint)
                || wish.is_some_and(|wish| wish.tolerations.contains(taint))
        })
    }

    pub(crate) fn check_tolerated(&mut self, framework: usize, agent: usize, offer: &Offer) {
        let wish = offer.request().map(|id| &self.books.requests[&id].wish);
        let taints = self.machines[agent].taints;
        assert!(
            self.tolerates(framework, wish, agent),
            "taints: {offer:?} does not tolerate {taints:?}"
        );
        let needs_request = !self.tolerates(framework, None, agent);
        self.note("taint tolerated", (!taints.is_empty()).into());
        self.note("taint tolerated by a request", needs_request.into());
    }

    pub(crate) fn remove_taints(&mut self, agent: usize) {
        if !std::mem::take(&mut self.machines[agent].taints).is_empty() {
            let info = self.info_of(agent, &format!("m{agent}"));
            let id = self.books.agents[&agent].id;
            self.allocator.describe_agent(id, info).unwrap();
            self.books.reset(agent);
        }
    }
}
