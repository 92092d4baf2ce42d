//! The placement `least_stranded`: a copy goes where it adds least to the stranded GPU, which is
//! the free GPU that a typical request could not use.
//!
//! | Module | Its job |
//! |---|---|
//! | [`mix`] | Keeps the recent requests, and picks the typical ones |
//! | [`score`] | Measures what is stranded on an agent, and what a copy would add to that |
//! | [`classes`] | Puts agents with equal free resources in one class, which is scored once |
//! | [`fit_index`] | Finds the classes where a copy fits, tightest first |
//! | [`constraints`] | Remembers which agents pass the commonest constraints |
//! | [`ranking`] | Scores a bounded batch of those classes, and yields their agents |
//!
//! No result depends on the order of a hash table, so the same calls give the same placements.

mod classes;
mod constraints;
mod fit_index;
mod mix;
mod ranking;
mod room;
mod score;
#[cfg(test)]
mod tests;

use std::mem;

use self::classes::Classes;
use self::constraints::CommonConstraints;
use self::mix::Mix;
use self::ranking::Ranking;
pub(crate) use self::room::{Demand, Supply};
use self::score::Scores;
use crate::agent::AgentIndex;

/// How many agents each request tests against constraints that have newly become common.
const TESTS_PER_REQUEST: usize = 64;

/// A sweep moves agents between classes, which costs about as much as excluding this many.
const EXCLUDED_PER_TEST: usize = 8;

/// The index of agents by what they have free, and the mix of requests that ranks them.
#[derive(Debug, Clone, Default)]
pub(crate) struct LeastStranded {
    classes: Classes,
    constraints: CommonConstraints,
    mix: Mix,
    scores: Scores,
    /// How many agents the last ranking tested one by one, only to find them excluded.
    excluded: usize,
}

impl LeastStranded {
    /// Adds a request to the mix. Call it once for each request.
    pub(crate) fn observe(&mut self, demand: &Demand) {
        self.mix.observe(demand);
        if let Some(groups) = &demand.constraints {
            self.constraints.consider(groups, |key| self.mix.uses(key));
        }
        self.test_agents(TESTS_PER_REQUEST);
    }

    /// Records what an agent has free, or with `None` that nothing may be placed on it.
    pub(crate) fn set(&mut self, agent: AgentIndex, supply: Option<Supply>) {
        self.classes
            .set(agent, supply, |info| self.constraints.passed_by(info));
    }

    /// The agents where one copy fits, best first, each with the device if the copy is a part of a
    /// GPU. Where it fits more than [`ranking::BATCH`] classes, the order holds within each batch.
    pub(crate) fn ranked(
        &mut self,
        demand: &Demand,
    ) -> impl Iterator<Item = (AgentIndex, Option<u8>)> + use<'_> {
        // The more a constraint costs while it is not indexed, the sooner it should be.
        let excluded = mem::take(&mut self.excluded);
        self.test_agents(excluded / EXCLUDED_PER_TEST);
        self.sample_if_due();
        let bit = (demand.constraints.as_ref()).and_then(|groups| self.constraints.bit_of(groups));
        let candidates = self.classes.fitting(demand.shape(), bit.unwrap_or(0));
        let untested = demand.constraints.clone().filter(|_| bit.is_none());
        Ranking {
            shape: demand.shape(),
            untested,
            classes: &self.classes,
            scores: &mut self.scores,
            excluded: &mut self.excluded,
            candidates,
            batch: Default::default(),
        }
    }

    /// As [`Self::ranked`], among a few agents, and without regard to constraints.
    pub(crate) fn ranked_among(
        &mut self,
        demand: &Demand,
        agents: &[AgentIndex],
    ) -> impl Iterator<Item = (AgentIndex, Option<u8>)> + use<> {
        self.sample_if_due();
        let score = |&agent: &AgentIndex| {
            let (supply, class) = self.classes.holding(agent, demand.shape())?;
            let score = self.scores.of(class, demand.shape());
            Some((score, supply.tie, agent, score.device_of(supply)))
        };
        let mut scored: Vec<_> = agents.iter().filter_map(score).collect();
        scored.sort_unstable();
        scored
            .into_iter()
            .map(|(.., agent, device)| (agent, device))
    }

    fn sample_if_due(&mut self) {
        if let Some(typical) = self
            .mix
            .take_typical(|key| self.constraints.bit_of_key(key))
        {
            self.scores = Scores::new(&typical);
        }
    }

    fn test_agents(&mut self, count: usize) {
        if self.constraints.sweep(&mut self.classes, count) {
            self.mix.invalidate();
        }
    }
}
