//! An index that finds the values whose [`Fit`] covers a given one.
//!
//! It is a list sorted by GPUs, then CPUs, and cut into blocks. A search skips the blocks with too
//! few GPUs by bisection, and those that lack something else by the most that an entry of theirs has.

use super::room::Shape;

/// All that decides whether a copy fits: what it needs, or the most that a class can give it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fit {
    pub(super) shape: Shape,
    /// The bits of common constraints.
    pub(super) passes: u64,
    pub(super) shares: bool,
}

impl Fit {
    pub(super) fn covers(self, other: Self) -> bool {
        self.most(other) == self
    }

    /// The least that covers both.
    fn most(self, other: Self) -> Self {
        let shape = Shape {
            gpus: self.shape.gpus.max(other.shape.gpus),
            cpus: self.shape.cpus.max(other.shape.cpus),
            mem: self.shape.mem.max(other.shape.mem),
        };
        Self {
            shape,
            passes: self.passes | other.passes,
            shares: self.shares || other.shares,
        }
    }
}

/// A block is split when it grows past this.
const MAX_BLOCK: usize = 256;

#[derive(Debug, Clone)]
pub(super) struct FitIndex<T> {
    /// None is empty.
    blocks: Vec<Block<T>>,
}

#[derive(Debug, Clone)]
struct Block<T> {
    entries: Vec<(Fit, T)>,
    /// The least that covers every entry.
    most: Fit,
}

impl<T> Block<T> {
    fn new(entries: Vec<(Fit, T)>) -> Option<Self> {
        let most = entries.iter().map(|entry| entry.0).reduce(Fit::most)?;
        Some(Self { entries, most })
    }
}

impl<T> Default for FitIndex<T> {
    fn default() -> Self {
        Self { blocks: Vec::new() }
    }
}

impl<T: Copy + Ord> FitIndex<T> {
    /// The block where an entry is or belongs.
    fn block_of(&self, entry: (Fit, T)) -> usize {
        let after = self
            .blocks
            .partition_point(|block| block.entries[0] <= entry);
        after.saturating_sub(1)
    }

    pub(super) fn insert(&mut self, fit: Fit, value: T) {
        let entry = (fit, value);
        let at = self.block_of(entry);
        let Some(block) = self.blocks.get_mut(at) else {
            return self.blocks.extend(Block::new(vec![entry]));
        };
        let place = block.entries.partition_point(|other| *other < entry);
        block.entries.insert(place, entry);
        block.most = block.most.most(fit);
        if block.entries.len() > MAX_BLOCK {
            self.rebuild(at, 1);
        }
    }

    pub(super) fn remove(&mut self, fit: Fit, value: T) {
        let at = self.block_of((fit, value));
        let entries = &mut self.blocks[at].entries;
        let place = entries.binary_search(&(fit, value));
        entries.remove(place.expect("the entry was inserted"));
        // A small block joins the next, so that the blocks stay few.
        let joins = entries.len() < MAX_BLOCK / 4 && at + 1 < self.blocks.len();
        self.rebuild(at, 1 + usize::from(joins));
    }

    /// Joins `count` blocks from `at` on, finds their maxima, and halves the result if it is too long.
    fn rebuild(&mut self, at: usize, count: usize) {
        let mut entries = std::mem::take(&mut self.blocks[at].entries);
        for block in &mut self.blocks[at + 1..at + count] {
            entries.append(&mut block.entries);
        }
        let upper = (entries.len() > MAX_BLOCK).then(|| entries.split_off(entries.len() / 2));
        let halves = [Some(entries), upper].into_iter().flatten();
        self.blocks
            .splice(at..at + count, halves.filter_map(Block::new));
    }

    /// The values whose fit covers `fit`, smallest first.
    pub(super) fn covering(&self, fit: Fit) -> impl Iterator<Item = T> {
        let first = self
            .blocks
            .partition_point(|block| block.most.shape.gpus < fit.shape.gpus);
        self.blocks[first..]
            .iter()
            .filter(move |block| block.most.covers(fit))
            .flat_map(|block| &block.entries)
            .filter_map(move |&(own, value)| own.covers(fit).then_some(value))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn it_finds_what_a_scan_finds_as_it_grows_and_shrinks() {
        const SEED: u64 = 1;
        let mut rng = ChaCha8Rng::seed_from_u64(SEED);
        let mut fit = || {
            let [gpus, cpus, mem] = [4, 50, 50].map(|end| rng.random_range(0..end));
            Fit {
                shape: Shape { gpus, cpus, mem },
                passes: rng.random_range(0..4),
                shares: rng.random(),
            }
        };
        let entries: Vec<_> = (0..8 * MAX_BLOCK).map(|value| (fit(), value)).collect();
        let (mut index, mut plain) = (FitIndex::default(), BTreeSet::new());
        for &(own, value) in entries.iter().chain(&entries) {
            if plain.remove(&(own, value)) {
                index.remove(own, value);
            } else {
                plain.insert((own, value));
                index.insert(own, value);
            }
            if value % 16 == 0 {
                let wanted = fit();
                let scan = plain.iter().filter(|entry| entry.0.covers(wanted));
                assert!(
                    index.covering(wanted).eq(scan.map(|entry| entry.1)),
                    "seed {SEED}"
                );
                assert!(
                    index.blocks.len() <= 1 + plain.len() / (MAX_BLOCK / 4),
                    "seed {SEED}"
                );
            }
        }
        assert!(index.blocks.is_empty());
    }
}
