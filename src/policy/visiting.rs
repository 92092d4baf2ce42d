//! The order in which a round visits agents.

use super::{AgentView, ones};

/// How a round orders its agents.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AgentOrder {
    /// Differently in each round and stage, as a function of the seed.
    #[default]
    Shuffled,
    /// By name, compared bytewise. It costs a sort in each round.
    ByName,
}

/// The visiting order of one round.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Itinerary {
    pub(crate) order: AgentOrder,
    pub(crate) seed: u64,
    pub(crate) round: u64,
}

/// The finalizer of SplitMix64.
fn mix(state: u64, input: u64) -> u64 {
    let mut bits = (state ^ input).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

impl Itinerary {
    /// Indices into `agents`, which are in order of slot. Any two agents come in the same order
    /// whichever others are there, so leaving out parked agents changes nothing.
    ///
    /// The shuffle orders blocks of 64 slots, and then each block's agents. That keeps a round's
    /// memory traffic local, and there are 64 times fewer keys to sort.
    pub(super) fn arrange<'a>(
        self,
        stage: u64,
        slots: &[u32],
        view: impl Fn(usize) -> &'a AgentView,
    ) -> Vec<u32> {
        if self.order == AgentOrder::ByName {
            let mut indices: Vec<u32> = (0..slots.len() as u32).collect();
            indices.sort_unstable_by_key(|&index| &view(index as usize).profile.name);
            return indices;
        }
        let salt = [self.seed, self.round, stage].into_iter().fold(0, mix);
        let mut first = 0;
        let blocks = slots.chunk_by(|a, b| a / 64 == b / 64).map(|block| {
            first += block.len();
            (
                mix(salt, (block[0] / 64).into()),
                first - block.len(),
                block,
            )
        });
        let mut blocks: Vec<(u64, usize, &[u32])> = blocks.collect();
        blocks.sort_unstable_by_key(|(key, ..)| *key);

        let mut indices = Vec::with_capacity(slots.len());
        let mut by_place = [0; 64];
        for (key, first, block) in blocks {
            let mut places = 0;
            for (index, &slot) in (first as u32..).zip(block) {
                let place = permute(key, slot);
                by_place[place] = index;
                places |= 1 << place;
            }
            indices.extend(ones(places).map(|place| by_place[place]));
        }
        indices
    }
}

/// A permutation of 0..64 that `key` picks. Each step is invertible on six bits.
fn permute(key: u64, slot: u32) -> usize {
    let spread = (u64::from(slot) ^ key).wrapping_mul(key >> 6 | 1) % 64;
    ((spread ^ spread >> 3)
        .wrapping_mul(key >> 12 | 1)
        .wrapping_add(key >> 18)
        % 64) as usize
}
