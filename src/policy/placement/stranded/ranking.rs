//! The agents where a copy fits, best first.
//!
//! Classes are scored in batches, tightest fit first, and a batch's agents all come before the
//! next batch is looked at. So the first agent costs at most one batch, whatever the cluster's size.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::classes::{ClassIndex, Classes, Ordered};
use super::room::Shape;
use super::score::{Score, Scores};
use crate::agent::AgentIndex;
use crate::framework::constraints::{Groups, excluding_request};

/// How many classes are compared at a time.
pub(super) const BATCH: usize = 256;

/// A class in a batch. The least is the best.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scored {
    score: Score,
    /// Its next agent. It is looked up only when the class comes first, which `None` does in a tie.
    agent: Option<Ordered>,
    class: ClassIndex,
}

pub(super) struct Ranking<'a, I> {
    pub(super) shape: Shape,
    /// The request's constraints, unless `candidates` has already applied them.
    pub(super) untested: Option<Groups>,
    pub(super) classes: &'a Classes,
    pub(super) scores: &'a mut Scores,
    /// Counts the agents that `untested` excludes.
    pub(super) excluded: &'a mut usize,
    /// The classes where a copy fits, and that no batch has had.
    pub(super) candidates: I,
    pub(super) batch: BinaryHeap<Reverse<Scored>>,
}

impl<I: Iterator<Item = ClassIndex>> Ranking<'_, I> {
    fn next_allowed(&mut self, class: ClassIndex, after: Option<Ordered>) -> Option<Ordered> {
        self.classes.members(class, after).find(|&(_, agent)| {
            let info = &self.classes.supply(agent).info;
            let failed = self
                .untested
                .as_ref()
                .and_then(|groups| excluding_request(groups, info));
            *self.excluded += usize::from(failed.is_some());
            failed.is_none()
        })
    }

    fn score_batch(&mut self) {
        let mut batch = Vec::new();
        while batch.len() < BATCH
            && let Some(class) = self.candidates.next()
        {
            // A test is cheaper than a score, and a class without an allowed agent needs no place.
            let agent = self
                .untested
                .is_some()
                .then(|| self.next_allowed(class, None))
                .flatten();
            if self.untested.is_none() || agent.is_some() {
                let score = self.scores.of(self.classes.class(class), self.shape);
                batch.push(Reverse(Scored {
                    score,
                    agent,
                    class,
                }));
            }
        }
        self.batch = batch.into();
    }
}

impl<I: Iterator<Item = ClassIndex>> Iterator for Ranking<'_, I> {
    type Item = (AgentIndex, Option<u8>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if self.batch.is_empty() {
                self.score_batch();
            }
            let Reverse(best) = self.batch.pop()?;
            if let agent @ Some(_) = self.next_allowed(best.class, best.agent) {
                self.batch.push(Reverse(Scored { agent, ..best }));
            }
            if let Some((_, agent)) = best.agent {
                return Some((agent, best.score.device_of(self.classes.supply(agent))));
            }
        }
    }
}
