//! Fragmentation: what is free on agents where no waiting job fits.
//!
//! Each agent is either *stranded*, or is listed under one waiting kind that fits there. It is
//! looked at again only when it changes, when that kind stops waiting or, if it is stranded, when a
//! new kind begins to wait.

use std::mem::take;

use foldhash::HashMap;

use super::amounts::{Amounts, NAMES};
use super::backlog::Backlog;
use super::jobs::Jobs;
use super::space::{Agents, Space};
use apportion::Quantities;

/// With more new kinds than this, a search of the backlog is quicker than trying each.
const FEW_KINDS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unknown,
    /// With what the jobs held there at the time, and the room that they left.
    Stranded(Amounts, Amounts),
    /// A waiting job of this kind fits.
    Suits(usize),
}

pub(super) struct Fragments {
    states: Vec<State>,
    unknown: Vec<usize>,
    /// An agent stays listed after its state has changed.
    suited: HashMap<usize, Vec<usize>>,
    /// What each agent had free before the first job, in the order of the cluster's resources.
    free_at_first: Vec<Vec<i64>>,
    /// Where each of the cluster's resources is in an [`Amounts`].
    places: Vec<Option<usize>>,
    /// The thousandths of each resource that are free on stranded agents.
    sums: Vec<i128>,
}

impl Fragments {
    pub(super) fn new(agents: &Agents, total: &Quantities) -> Self {
        let names = || total.iter().map(|(name, _)| name);
        let free = agents.snapshots.iter().map(|agent| {
            names()
                .map(|name| agent.free().scalar(name).millis())
                .collect()
        });
        Self {
            states: vec![State::Unknown; agents.spaces.len()],
            unknown: (0..agents.spaces.len()).collect(),
            suited: HashMap::default(),
            free_at_first: free.collect(),
            places: names()
                .map(|name| NAMES.iter().position(|each| *each == name))
                .collect(),
            sums: vec![0; total.iter().len()],
        }
    }

    /// Has the agent looked at again.
    pub(super) fn forget(&mut self, agent: usize) {
        match std::mem::replace(&mut self.states[agent], State::Unknown) {
            State::Unknown => return,
            State::Stranded(held, _) => self.count(agent, held, -1),
            State::Suits(_) => {}
        }
        self.unknown.push(agent);
    }

    fn count(&mut self, agent: usize, held: Amounts, sign: i128) {
        let free = self.free_at_first[agent].iter().zip(&self.places);
        for (sum, (free, place)) in self.sums.iter_mut().zip(free) {
            *sum += sign * i128::from(free - place.map_or(0, |at| held.0[at]));
        }
    }

    /// The stranded thousandths of each of the cluster's resources. There are none while no job waits.
    pub(super) fn measure(
        &mut self,
        backlog: &mut Backlog,
        jobs: &Jobs,
        agents: &Agents,
        spaces: &[Space],
    ) -> &[i128] {
        let mut new_kinds = take(&mut backlog.new_kinds);
        if backlog.is_empty() {
            return &[];
        }
        new_kinds.retain(|&kind| backlog.oldest_of(kind).is_some());
        let may_suit = |room: &Amounts| {
            new_kinds.len() > FEW_KINDS
                || new_kinds
                    .iter()
                    .any(|&kind| room.covers(&jobs.kinds[kind].needs))
        };
        for agent in (0..spaces.len()).take_while(|_| !new_kinds.is_empty()) {
            if matches!(&self.states[agent], State::Stranded(_, room) if may_suit(room)) {
                self.forget(agent);
            }
        }
        let ended = self
            .suited
            .extract_if(|&kind, _| backlog.oldest_of(kind).is_none());
        for (kind, listed) in ended.collect::<Vec<_>>() {
            for agent in listed {
                if self.states[agent] == State::Suits(kind) {
                    self.forget(agent);
                }
            }
        }
        for agent in take(&mut self.unknown) {
            let (space, mut held) = (&spaces[agent], agents.spaces[agent].free);
            held -= space.free;
            let fitting = backlog.oldest_within(None, &space.room(), &space.labels);
            self.states[agent] = match fitting.map(|job| jobs.all[job].kind) {
                Some(kind) => {
                    self.suited.entry(kind).or_default().push(agent);
                    State::Suits(kind)
                }
                None => {
                    self.count(agent, held, 1);
                    State::Stranded(held, space.room())
                }
            };
        }
        &self.sums
    }
}
