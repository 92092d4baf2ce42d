//! What is free in the whole cluster. It rules out most gangs that do not fit without a search.

use crate::agent::AgentIndex;
use crate::index::TableIndex;
use crate::policy::placement::{Room, Shape};
use crate::resources::Amounts;

/// The cpus, mem, disk and GPUs of each agent's room, and their sums.
#[derive(Debug, Default)]
pub(crate) struct Sum {
    by_agent: Vec<[i64; 4]>,
    total: [i128; 4],
}

impl Sum {
    #[inline]
    pub(super) fn set(&mut self, agent: AgentIndex, room: &Room) {
        if self.by_agent.len() <= agent.get() {
            self.by_agent.resize(agent.get() + 1, [0; 4]);
        }
        let new = match room.bag.is_inline() {
            true => room.bag.inline_scalars(),
            false => Amounts::of(&room.bag).inline.map(|millis| millis as i64),
        };
        let old = std::mem::replace(&mut self.by_agent[agent.get()], new);
        for slot in 0..4 {
            self.total[slot] += i128::from(new[slot] - old[slot]);
        }
    }

    #[inline]
    pub(super) fn prefetch(&self, agent: AgentIndex) {
        self.by_agent
            .get(agent.get())
            .inspect(|room| crate::prefetch::prefetch(*room));
    }

    /// No more copies of a shape than this fit on an agent.
    #[inline]
    pub(crate) fn most_copies(&self, agent: AgentIndex, shape: &Shape) -> u32 {
        let room = self.by_agent.get(agent.get()).copied().unwrap_or_default();
        let wanted = shape.scalars.inline_scalars();
        if (0..4).any(|slot| room[slot] < wanted[slot]) {
            return 0;
        }
        let copies = (0..4)
            .filter(|&slot| wanted[slot] > 0)
            .map(|slot| room[slot] / wanted[slot]);
        copies.fold(i64::from(u32::MAX), i64::min) as u32
    }

    pub(crate) fn covers(&self, wanted: &[i128; 4]) -> bool {
        self.total
            .iter()
            .zip(wanted)
            .all(|(total, wanted)| total >= wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_the_latest_room_of_each_agent_with_its_reservations() {
        let room = |text: &str| Room {
            bag: text.parse().unwrap(),
            ..Room::default()
        };
        let cpus = |count: i128| [count * 1000, 0, 0, 0];
        let mut sum = Sum::default();
        sum.set(AgentIndex(3), &room("cpus:9"));
        sum.set(AgentIndex(0), &room("cpus:1;cpus(web):2"));
        sum.set(AgentIndex(3), &room("cpus:4"));
        assert!(sum.covers(&cpus(7)) && !sum.covers(&cpus(8)));
    }
}
