//! The order in which a round visits agents.

use crate::agent::AgentIndex;
use crate::index::{indices, ones};
use crate::policy::views::Views;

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
pub(crate) struct VisitOrder {
    pub(crate) order: AgentOrder,
    pub(crate) seed: u64,
    pub(crate) round: u64,
}

/// The finalizer of SplitMix64.
pub(crate) fn mix(state: u64, input: u64) -> u64 {
    let mut bits = (state ^ input).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

impl VisitOrder {
    /// Puts blocks of agents in the order of one pass. Any two agents come in the same order
    /// whichever others are there, so leaving out parked agents changes nothing.
    ///
    /// The shuffle orders blocks of 64 slots, and then each block's agents. That keeps a round's
    /// memory traffic local, and there are 64 times fewer keys to sort.
    pub(crate) fn arrange(
        self,
        pass: u64,
        blocks: &[(usize, u64)],
        views: &Views,
    ) -> Vec<AgentIndex> {
        let count = blocks
            .iter()
            .map(|(_, bits)| bits.count_ones() as usize)
            .sum();
        let mut agents = Vec::with_capacity(count);
        if self.order == AgentOrder::ByName {
            agents.extend(blocks.iter().copied().flat_map(indices::<AgentIndex>));
            agents.sort_unstable_by_key(|&agent| &views[agent].profile.name);
            return agents;
        }
        let salt = [self.seed, self.round, pass].into_iter().fold(0, mix);
        let keyed = blocks
            .iter()
            .map(|&block| (mix(salt, block.0 as u64), block));
        let mut keyed: Vec<_> = keyed.collect();
        keyed.sort_unstable();
        let mut by_place = [AgentIndex(0); 64];
        for (key, block) in keyed {
            let mut places = 0;
            for agent in indices::<AgentIndex>(block) {
                let place = permute(key, agent.0);
                by_place[place] = agent;
                places |= 1 << place;
            }
            agents.extend(ones(places).map(|place| by_place[place]));
        }
        agents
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
