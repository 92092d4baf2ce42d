//! A trial: tentative copies and evictions for one request.
//!
//! It lies over the round's draft and changes nothing there. The dealer keeps a trial that works, and
//! any other is rolled back by dropping it.

use std::collections::BTreeMap;
use std::rc::Rc;

use smallvec::SmallVec;

use super::supply::Value;
use super::turn::{Space, Turn};
use super::victims::{Victim, VictimId};
use crate::agent::AgentIndex;
use crate::index::{IdMap, IdSet};
use crate::policy::placement::Room;
use crate::policy::tally::Tally;
use crate::resources::{Amounts, Sign};

#[derive(Debug, Clone, Default)]
pub(super) struct Trial {
    /// Each copy, by its agent.
    pub(super) copies: BTreeMap<AgentIndex, Placed>,
    /// What the copies come to in quota.
    pub(super) plain: Amounts,
    /// In the order in which they were chosen.
    pub(super) victims: Vec<Rc<Victim>>,
    /// Their quota and their shares.
    pub(super) freed: Tally,
    /// The values of `apart` that its copies have.
    pub(super) values_taken: IdSet<Value>,
    ids: IdSet<VictimId>,
    /// The victims on each agent, by their places in `victims`.
    victims_on: IdMap<AgentIndex, SmallVec<[usize; 4]>>,
}

/// The copies on one agent.
#[derive(Debug, Clone, Default)]
pub(super) struct Placed {
    /// Each with the number of its part.
    pub(super) each: SmallVec<[(u8, Room); 1]>,
    pub(super) together: Room,
}

impl Trial {
    pub(super) fn evicting(turn: &Turn<'_>, victims: impl IntoIterator<Item = Rc<Victim>>) -> Self {
        let mut trial = Self::default();
        victims
            .into_iter()
            .for_each(|victim| trial.evict(turn, victim));
        trial
    }

    pub(super) fn place(&mut self, agent: AgentIndex, part: u8, copy: Room) {
        self.plain += &Amounts::of_plain(&copy.bag);
        let placed = self.copies.entry(agent).or_default();
        placed.together.join(&copy);
        placed.each.push((part, copy));
    }

    /// A gang's elastic tasks go before it.
    pub(super) fn evict(&mut self, turn: &Turn<'_>, victim: Rc<Victim>) {
        if !self.ids.insert(victim.id) {
            return;
        }
        for elastic in &victim.elastic {
            self.evict(turn, Rc::clone(elastic));
        }
        victim.count(&mut self.freed, turn.draft.books, Sign::Plus);
        for agent in victim.agents() {
            self.victims_on
                .entry(agent)
                .or_default()
                .push(self.victims.len());
        }
        self.victims.push(victim);
    }

    pub(super) fn has_evicted(&self, victim: &Victim) -> bool {
        self.ids.contains(&victim.id)
    }

    pub(super) fn copies_on(&self, agent: AgentIndex) -> usize {
        self.copies
            .get(&agent)
            .map_or(0, |placed| placed.each.len())
    }

    pub(super) fn copies_of(&self, part: u8, agent: AgentIndex) -> usize {
        let copies = self
            .copies
            .get(&agent)
            .into_iter()
            .flat_map(|placed| &placed.each);
        copies.filter(|(each, _)| *each == part).count()
    }

    /// What its copies leave of `room`.
    pub(super) fn left_of(&self, agent: AgentIndex, mut room: Room) -> Room {
        if let Some(placed) = self.copies.get(&agent) {
            room.subtract(&placed.together);
        }
        room
    }

    /// An agent once all victims have ended, these included, and with its copies placed.
    pub(super) fn space_later(&self, turn: &Turn<'_>, agent: AgentIndex) -> Space {
        let mut space = turn.space_later(agent);
        for &at in self.victims_on.get(&agent).into_iter().flatten() {
            self.victims[at].vacate(agent, &mut space);
        }
        if let Some(placed) = self.copies.get(&agent) {
            space.kept.join(&placed.together);
        }
        space
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_take_room_from_their_agent_and_cost_only_their_plain_part_in_quota() {
        let room = |text: &str| Room {
            bag: text.parse().unwrap(),
            ..Room::default()
        };
        let [one, other] = [0, 1].map(AgentIndex);
        let mut trial = Trial::default();
        trial.place(one, 0, room("cpus(web):2"));
        trial.place(one, 0, room("cpus:2"));
        assert_eq!([trial.copies_on(one), trial.copies_on(other)], [2, 0]);
        assert_eq!(
            trial.left_of(one, room("cpus:3;cpus(web):2")),
            room("cpus:1")
        );
        assert_eq!(trial.left_of(other, room("cpus:3")), room("cpus:3"));
        assert_eq!(trial.plain.get("cpus"), 2000);
    }
}
