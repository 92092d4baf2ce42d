//! What is free on each agent, and whether any waiting task could use it.

use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::backlog::{Backlog, Entry};
use crate::stress::output::units::ratio;
use crate::{AgentId, AgentInfo, Allocator, Quantities, Resources, Scalar};

struct Spot {
    info: AgentInfo,
    free_at_first: Resources,
    free: Resources,
    /// `free`, in the order of the cluster's names.
    amounts: Vec<f64>,
    /// A kind of task that fitted when fragmentation was last measured.
    suits: Option<usize>,
    has_changed: bool,
}

pub(super) struct Floor {
    pub(super) total: Quantities,
    /// What the cluster's own tasks use.
    pub(super) used_at_first: Quantities,
    /// The activated agents.
    spots: Vec<Spot>,
    places: HashMap<AgentId, usize>,
    runnable_kinds: HashMap<usize, bool>,
    /// The kinds that were waiting when fragmentation was last measured.
    known_kinds: HashSet<usize>,
}

impl Floor {
    pub(super) fn new(allocator: &Allocator) -> Self {
        let metrics = allocator.metrics(Instant::now());
        let (mut spots, mut places) = (Vec::new(), HashMap::default());
        for agent in allocator.agents().filter(|agent| agent.is_active()) {
            places.insert(agent.id(), spots.len());
            spots.push(Spot {
                info: agent.info().clone(),
                free_at_first: agent.free().clone(),
                free: agent.free().clone(),
                amounts: Vec::new(),
                suits: None,
                has_changed: true,
            });
        }
        Self {
            total: metrics.total,
            used_at_first: metrics.used,
            spots,
            places,
            runnable_kinds: HashMap::default(),
            known_kinds: HashSet::default(),
        }
    }

    pub(super) fn agents(&self) -> usize {
        self.spots.len()
    }

    pub(super) fn could_ever_run(&mut self, entry: Entry) -> bool {
        let search = || {
            self.spots
                .iter()
                .any(|spot| entry.fits(&spot.free_at_first, &spot.info))
        };
        *self.runnable_kinds.entry(entry.kind).or_insert_with(search)
    }

    fn free_on(&mut self, agent: AgentId) -> &mut Resources {
        let spot = &mut self.spots[self.places[&agent]];
        spot.has_changed = true;
        &mut spot.free
    }

    pub(super) fn take(&mut self, agent: AgentId, resources: &Resources) {
        *self.free_on(agent) -= resources;
    }

    pub(super) fn give_back(&mut self, agent: AgentId, resources: &Resources) {
        *self.free_on(agent) += resources;
    }

    /// For each of the cluster's names, the part that is free on agents where no waiting task fits.
    /// That is nothing while no task waits.
    pub(super) fn fragmented(&mut self, backlog: &Backlog) -> Vec<f64> {
        let waiting: Vec<Entry> = backlog.kinds_waiting().collect();
        let known = std::mem::replace(
            &mut self.known_kinds,
            waiting.iter().map(|entry| entry.kind).collect(),
        );
        let new: Vec<Entry> = waiting
            .iter()
            .copied()
            .filter(|entry| !known.contains(&entry.kind))
            .collect();
        let mut sums = vec![0.0; self.total.iter().len()];
        if waiting.is_empty() {
            return sums;
        }
        for spot in &mut self.spots {
            let search = |among: &[Entry]| {
                among
                    .iter()
                    .find(|entry| entry.fits(&spot.free, &spot.info))
                    .map(|entry| entry.kind)
            };
            spot.suits = match spot.suits {
                Some(kind) if !spot.has_changed && backlog.is_waiting(kind) => Some(kind),
                None if !spot.has_changed => search(&new),
                _ => search(&waiting),
            };
            if std::mem::take(&mut spot.has_changed) {
                let part = |(name, all): (&str, Scalar)| {
                    ratio(spot.free.scalar(name).to_f64(), all.to_f64())
                };
                spot.amounts = self.total.iter().map(part).collect();
            }
            if spot.suits.is_none() {
                sums.iter_mut()
                    .zip(&spot.amounts)
                    .for_each(|(sum, part)| *sum += part);
            }
        }
        sums
    }
}
