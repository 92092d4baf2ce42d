//! One part of a request in its turn. Most requests have only one.

use std::time::Instant;

use super::supply::Named;
use super::turn::Turn;
use crate::agent::AgentIndex;
use crate::index::TableIndex;
use crate::policy::placement::{Extent, Room, Shape};
use crate::policy::views::AgentView;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Part<'t> {
    pub(crate) turn: &'t Turn<'t>,
    pub(crate) shape: &'t Shape,
    pub(crate) number: u8,
    /// How many of its copies are needed at once.
    pub(crate) count: u32,
}

impl Part<'_> {
    #[inline]
    pub(crate) fn fits(self, room: &Room) -> bool {
        self.shape.fits(room, &self.turn.member.role)
    }

    #[inline]
    pub(super) fn copies_in(self, room: &Room) -> u32 {
        self.shape.copies_in(room, &self.turn.member.role)
    }

    /// How much of one copy is missing from `room`.
    pub(super) fn distance(self, room: &Room) -> u64 {
        self.shape.distance(room, &self.turn.member.role, 1)
    }

    #[inline]
    pub(crate) fn carve(self, room: &mut Room, device: Option<u8>) -> Option<Room> {
        self.shape.carve(room, &self.turn.member.role, device)
    }

    /// The agents that its constraints name, if they are few.
    #[inline]
    pub(super) fn named(self) -> Option<Named> {
        self.turn
            .supply
            .attributes
            .named_by(self.shape.class.request_constraints()?)
    }

    /// Whether an agent would hold a copy if it were idle.
    pub(crate) fn could_fit_on(self, agent: &AgentView) -> bool {
        self.shape.suits(agent) && self.fits(&Room::all_of(agent))
    }

    /// Whether it may go to an agent, if the time is right.
    #[inline]
    pub(super) fn may_use_in_time(self, agent: &AgentView) -> bool {
        self.turn.is_open(agent) && self.shape.suits(agent)
    }

    #[inline]
    pub(super) fn may_use_at(self, agent: &AgentView, time: Instant) -> bool {
        self.may_use_in_time(agent) && self.turn.clear_of_maintenance(agent, time) == Some(time)
    }

    /// Whether it may go to an agent now.
    #[inline]
    pub(crate) fn may_use(self, agent: &AgentView) -> bool {
        self.may_use_at(agent, self.turn.draft.now)
    }
}

impl Turn<'_> {
    #[inline]
    pub(crate) fn part(&self, number: u8) -> Part<'_> {
        let (shape, count) = match (self.layout(), usize::from(number).checked_sub(1)) {
            (None, _) => (&self.kind.shape, 1),
            (Some(layout), None) => (&self.kind.shape, layout.count),
            (Some(layout), Some(at)) => (&layout.parts[at].0, layout.parts[at].1),
        };
        Part {
            turn: self,
            shape,
            number,
            count,
        }
    }

    #[inline]
    pub(crate) fn parts(&self) -> impl Iterator<Item = Part<'_>> + Clone {
        let further = self.layout().map_or(0, |layout| layout.parts.len());
        (0..further as u8 + 1).map(|number| self.part(number))
    }

    #[inline]
    pub(crate) fn has_parts(&self) -> bool {
        self.layout().is_some_and(|layout| !layout.parts.is_empty())
    }

    #[inline]
    pub(super) fn parts_from_largest(&self) -> impl Iterator<Item = Part<'_>> {
        let numbers = self
            .layout()
            .map_or(&[0][..], |layout| &layout.from_largest);
        numbers.iter().map(|&number| self.part(number))
    }

    /// Of those with as many, the largest.
    pub(super) fn most_numerous_part(&self) -> Part<'_> {
        let most = self
            .parts_from_largest()
            .min_by_key(|part| std::cmp::Reverse(part.count));
        most.expect("a request has a part")
    }

    /// The few agents that it could use, if it has one part and that names them.
    pub(super) fn named(&self) -> Option<Named> {
        (!self.has_parts()).then(|| self.part(0).named())?
    }

    /// Those, or else all agents.
    pub(super) fn candidates(&self) -> impl Iterator<Item = AgentIndex> {
        let named = self.named();
        let all = if named.is_some() {
            0
        } else {
            self.draft.views.len()
        };
        named
            .into_iter()
            .flat_map(|named| named.agents)
            .chain((0..all).map(AgentIndex::new))
    }

    /// Whether it is plain, without a search, that idle agents could not hold it.
    pub(super) fn is_surely_too_large(&self) -> bool {
        let is_larger_than_all =
            |part: Part<'_>| !self.supply.largest.covers(&Extent::of_shape(part.shape));
        self.parts().any(is_larger_than_all) || !self.has_enough_values()
    }

    /// Whether a copy of some part fits.
    #[inline]
    pub(crate) fn fits_a_copy(&self, room: &Room) -> bool {
        self.parts().any(|part| part.fits(room))
    }

    pub(crate) fn could_hold_a_copy(&self, agent: &AgentView) -> bool {
        self.parts().any(|part| part.could_fit_on(agent))
    }

    /// Whether some part may go to an agent, if the time is right.
    pub(super) fn may_use_in_time(&self, agent: &AgentView) -> bool {
        self.parts().any(|part| part.may_use_in_time(agent))
    }

    /// Whether some part may go to an agent now.
    pub(crate) fn may_use(&self, agent: &AgentView) -> bool {
        self.parts().any(|part| part.may_use(agent))
    }
}
