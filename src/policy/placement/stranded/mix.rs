//! The mix: the most recent requests, and a bounded sample of them that stands for all.
//!
//! A new sample voids every cached score, so it is taken only when a good part of the mix is new.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::constraints::ConstraintsKey;
use super::room::{Demand, Shape};

/// How many requests the mix holds. Older ones are forgotten, so it follows a workload that changes.
const RECENT: usize = 8192;

/// The most kinds of request in a sample. A score's cost is proportional to it.
const MAX_TYPICAL: usize = 128;

/// A kind of request in the sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Typical {
    pub(super) shape: Shape,
    /// The bit of its constraints, or 0 if they have none.
    pub(super) bit: u64,
    /// How many requests it stands for, in proportion to the others.
    pub(super) weight: u32,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Mix {
    recent: VecDeque<(Shape, Option<ConstraintsKey>)>,
    uses: HashMap<ConstraintsKey, usize>,
    /// How many requests came since the last sample.
    unsampled: usize,
}

impl Mix {
    pub(super) fn observe(&mut self, demand: &Demand) {
        if self.recent.len() == RECENT
            && let Some((_, Some(oldest))) = self.recent.pop_front()
        {
            match self.uses(oldest) {
                1 => self.uses.remove(&oldest),
                uses => self.uses.insert(oldest, uses - 1),
            };
        }
        let key = demand.constraints.as_ref().map(ConstraintsKey::of);
        if let Some(key) = key {
            *self.uses.entry(key).or_default() += 1;
        }
        self.recent.push_back((demand.shape(), key));
        self.unsampled += 1;
    }

    /// How many recent requests have these constraints.
    pub(super) fn uses(&self, key: ConstraintsKey) -> usize {
        self.uses.get(&key).copied().unwrap_or(0)
    }

    /// Makes a new sample due, since the bits of the constraints have changed.
    pub(super) fn invalidate(&mut self) {
        self.unsampled += RECENT;
    }

    /// A new sample, sorted by GPUs, if one is due. Constraints without a bit are ignored.
    pub(super) fn take_typical(
        &mut self,
        bit_of: impl Fn(ConstraintsKey) -> Option<u64>,
    ) -> Option<Vec<Typical>> {
        if self.unsampled <= self.recent.len() / 4 {
            return None;
        }
        self.unsampled = 0;
        let with_bits = self
            .recent
            .iter()
            .map(|&(shape, key)| (shape, key.and_then(&bit_of).unwrap_or(0)));
        // To a request without GPUs all of them are useless, wherever a copy goes.
        let mut all: Vec<_> = with_bits.filter(|(shape, _)| shape.gpus > 0).collect();
        all.sort_unstable_by_key(|&(shape, bit)| (shape.gpus, bit, shape));
        // Every n-th of the sorted list keeps the proportions, even if no two requests are alike.
        let every = |step: usize| {
            let sample: Vec<_> = all.iter().skip(step / 2).step_by(step).collect();
            let kinds = sample.chunk_by(|one, other| one == other);
            Vec::from_iter(kinds.map(|equal| Typical {
                shape: equal[0].0,
                bit: equal[0].1,
                weight: equal.len() as u32,
            }))
        };
        let mut samples = (0..).map(|power| every(1 << power));
        samples.find(|sample| sample.len() <= MAX_TYPICAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand(cpus: usize, gpus: i64) -> Demand {
        Demand {
            cpus: cpus as i64,
            mem: 0,
            gpus,
            constraints: None,
        }
    }

    #[test]
    fn a_sample_of_requests_that_all_differ_is_small_and_keeps_their_proportions() {
        let mut mix = Mix::default();
        for cpus in 0..3 * RECENT {
            mix.observe(&demand(cpus, if cpus % 4 == 0 { 500 } else { 1000 }));
        }
        let sample = mix.take_typical(|_| None).unwrap();
        assert_eq!((mix.recent.len(), sample.len()), (RECENT, MAX_TYPICAL));
        let halves = sample.iter().filter(|typical| typical.shape.gpus == 500);
        assert_eq!(halves.count(), MAX_TYPICAL / 4);
    }

    #[test]
    fn samples_are_rare() {
        let mut mix = Mix::default();
        let samples = (0..2 * RECENT).filter_map(|cpus| {
            mix.observe(&demand(cpus, 500));
            mix.take_typical(|_| None)
        });
        assert!((20..40).contains(&samples.count()));
    }
}
