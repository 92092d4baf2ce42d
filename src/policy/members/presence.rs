//! The agents where one member has an offer, a claim or a hold.
//!
//! Every scan changes this, on one thread, and only rare calls read it. So a change is merely
//! appended to a list, and those that cancel out are removed when the list has grown long.

use crate::agent::AgentIndex;
use crate::resources::Sign;

/// A list that is shorter than this is not worth sorting.
const SHORTEST_COMPACTED: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Presence {
    /// Each is an agent's index times two, plus one if something went and did not come.
    changes: Vec<u32>,
    /// How many offers, claims and holds there are now.
    held: u32,
}

impl Presence {
    pub(super) fn is_empty(&self) -> bool {
        self.held == 0
    }

    /// One thing's end may be counted only after its beginning.
    #[inline]
    pub(super) fn count(&mut self, agent: AgentIndex, sign: Sign) {
        self.changes
            .push(agent.0 * 2 + u32::from(sign == Sign::Minus));
        self.held = self.held.wrapping_add_signed(sign.of(1) as i32);
        if self.held == 0 {
            self.changes.clear();
        } else if self.changes.len() > SHORTEST_COMPACTED + 3 * self.held as usize {
            compact(&mut self.changes);
        }
    }

    /// In order.
    pub(super) fn agents(&self) -> impl ExactSizeIterator<Item = AgentIndex> + use<> {
        let mut held = self.changes.clone();
        compact(&mut held);
        held.dedup();
        held.into_iter().map(|change| AgentIndex(change / 2))
    }
}

/// Sorts the changes, and leaves one for each thing that is still there.
#[inline(never)]
fn compact(changes: &mut Vec<u32>) {
    changes.sort_unstable();
    let mut kept = 0;
    for at in 0..changes.len() {
        // An agent's ends sort just after its beginnings, so each takes away the last that was kept.
        let change = changes[at];
        changes[kept] = change;
        kept = if change.is_multiple_of(2) {
            kept + 1
        } else {
            kept - 1
        };
    }
    changes.truncate(kept);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::agent_order::mix;

    #[test]
    fn it_lists_the_agents_with_something_left_and_stays_short() {
        const SEED: u64 = 3;
        println!("seed {SEED}");
        let (mut presence, mut held) = (Presence::default(), Vec::new());
        for step in 0..5000 {
            let bits = mix(SEED, step) as usize;
            if held.is_empty() || bits.is_multiple_of(2) {
                presence.count(
                    *held.push_mut(AgentIndex((bits >> 8) as u32 % 40)),
                    Sign::Plus,
                );
            } else {
                presence.count(held.swap_remove((bits >> 8) % held.len()), Sign::Minus);
            }
            let expected: std::collections::BTreeSet<_> = held.iter().copied().collect();
            assert!(presence.agents().eq(expected), "step {step}");
            assert!(presence.changes.len() <= SHORTEST_COMPACTED + 3 * held.len());
        }
    }
}
