//! Agents in classes of equal [`Room`], so that a million equal agents cost as much to rank as one.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use foldhash::HashMap;

use super::fit_index::{Fit, FitIndex};
use super::room::{Room, Shape, Supply};
use crate::agent::AgentIndex;
use crate::agent::AgentInfo;
use crate::agent::gpus::is_part;
use crate::index::{Slab, TableIndex, table_index};

table_index! {
    /// A class's place in the table of classes.
    ClassIndex
}

/// An agent with its tie, which sorts in the agent order.
pub(super) type Ordered = (u64, AgentIndex);

#[derive(Debug, Clone)]
pub(super) struct Class {
    pub(super) room: Room,
    /// Unlike the index, it is never reused, so scores can be cached under it.
    pub(super) serial: u64,
    size: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Classes {
    agents: Vec<Option<(Supply, ClassIndex)>>,
    classes: Slab<ClassIndex, Class>,
    by_room: HashMap<Room, ClassIndex>,
    by_fit: FitIndex<ClassIndex>,
    members: BTreeSet<(ClassIndex, Ordered)>,
    next_serial: u64,
}

impl Classes {
    /// Moves an agent to the class of its supply. `passes` is asked only if its description is new.
    pub(super) fn set(
        &mut self,
        agent: AgentIndex,
        supply: Option<Supply>,
        passes: impl FnOnce(&AgentInfo) -> u64,
    ) {
        let before = self.remove(agent);
        let Some(supply) = supply else { return };
        let passes = match before {
            Some((old, passes)) if Arc::ptr_eq(&old.info, &supply.info) => passes,
            _ => passes(&supply.info),
        };
        self.insert(agent, supply, passes);
    }

    /// Replaces the bits of the constraints that an agent passes with what `update` makes of them.
    pub(super) fn retest(
        &mut self,
        agent: AgentIndex,
        update: impl FnOnce(&AgentInfo, u64) -> u64,
    ) {
        let Some((supply, class)) = &self.agents[agent.get()] else {
            return;
        };
        let before = self.classes[*class].room.passes;
        let passes = update(&supply.info, before);
        if passes != before
            && let Some((supply, _)) = self.remove(agent)
        {
            self.insert(agent, supply, passes);
        }
    }

    fn insert(&mut self, agent: AgentIndex, supply: Supply, passes: u64) {
        let entry = self.by_room.entry(Room::new(&supply, passes));
        let class = *entry.or_insert_with_key(|room| {
            self.next_serial += 1;
            let class = self.classes.insert(Class {
                room: room.clone(),
                serial: self.next_serial,
                size: 0,
            });
            self.by_fit.insert(fit_of(room), class);
            class
        });
        self.classes[class].size += 1;
        self.members.insert((class, (supply.tie, agent)));
        if self.agents.len() <= agent.get() {
            self.agents.resize(agent.get() + 1, None);
        }
        self.agents[agent.get()] = Some((supply, class));
    }

    /// Returns the agent's supply and the bits of the constraints that it passed.
    fn remove(&mut self, agent: AgentIndex) -> Option<(Supply, u64)> {
        let (supply, class) = self.agents.get_mut(agent.get())?.take()?;
        let passes = self.classes[class].room.passes;
        self.members.remove(&(class, (supply.tie, agent)));
        self.classes[class].size -= 1;
        if self.classes[class].size == 0 {
            let room = self.classes.remove(class).room;
            self.by_fit.remove(fit_of(&room), class);
            self.by_room.remove(&room);
        }
        Some((supply, passes))
    }

    /// One more than the highest agent index so far.
    pub(super) fn agent_places(&self) -> usize {
        self.agents.len()
    }

    pub(super) fn class(&self, class: ClassIndex) -> &Class {
        &self.classes[class]
    }

    pub(super) fn supply(&self, agent: AgentIndex) -> &Supply {
        let member = self.agents[agent.get()].as_ref();
        &member.expect("the agent is in a class").0
    }

    /// An agent's supply and class, if a copy fits there.
    pub(super) fn holding(&self, agent: AgentIndex, shape: Shape) -> Option<(&Supply, &Class)> {
        let (supply, class) = self.agents.get(agent.get())?.as_ref()?;
        let class = &self.classes[*class];
        fit_of(&class.room)
            .covers(needed(shape, 0))
            .then_some((supply, class))
    }

    /// The classes where a copy fits and that pass the constraints of `passes`, tightest first.
    pub(super) fn fitting(&self, shape: Shape, passes: u64) -> impl Iterator<Item = ClassIndex> {
        self.by_fit.covering(needed(shape, passes))
    }

    /// A class's agents in the agent order, from the first or from the one that follows `after`.
    pub(super) fn members(
        &self,
        class: ClassIndex,
        after: Option<Ordered>,
    ) -> impl Iterator<Item = Ordered> {
        let start = after.map_or(Included((class, Ordered::default())), |after| {
            Excluded((class, after))
        });
        let onwards = self.members.range((start, Unbounded));
        onwards.map_while(move |&(own, member)| (own == class).then_some(member))
    }
}

fn needed(shape: Shape, passes: u64) -> Fit {
    Fit {
        shape,
        passes,
        shares: is_part(shape.gpus),
    }
}

fn fit_of(room: &Room) -> Fit {
    Fit {
        shape: room.largest(),
        passes: room.passes,
        shares: room.shares,
    }
}
