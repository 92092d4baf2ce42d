//! The waiting requests that would take an agent's free room first.
//!
//! This is a forecast and no rehearsal. It lets each rival have the agents in the order in which they
//! are asked about, where a round goes by the placement.

use std::cell::Cell;
use std::cmp::Reverse;

use super::Diagnosis;
use crate::policy::members::Member;
use crate::policy::placement::{Extent, Room};
use crate::policy::requests::Turn;
use crate::policy::views::AgentView;

/// Only this many, the first in fair order, are looked at.
const MOST_RIVALS: usize = 64;

pub(super) struct Rivals<'d> {
    /// In the order of their turns, each with the copies that it has yet to place.
    turns: Vec<(Turn<'d>, Cell<u32>)>,
}

impl<'d> Rivals<'d> {
    /// The requests that `counts` picks, of those that quota allows and that might fit on one of `agents`.
    pub(super) fn new(
        diagnosis: &'d Diagnosis<'_>,
        agents: &[&AgentView],
        counts: impl Fn(&Turn<'_>) -> bool,
    ) -> Self {
        let draft = &diagnosis.before;
        let mut turns = Vec::new();
        if diagnosis.requests.has_waiting() {
            let extents = agents
                .iter()
                .map(|view| Extent::of_room(&Room::free_on(view), |_| true));
            let most = extents.fold(Extent::default(), Extent::max);
            let all = diagnosis
                .requests
                .first_requests(&most)
                .filter_map(|id| diagnosis.requests.turn(id, draft));
            turns.extend(
                all.filter(|turn| counts(turn) && turn.check_quota_now(&turn.plain()).is_ok()),
            );
        }
        turns.sort_by_cached_key(place_in_order);
        turns.truncate(MOST_RIVALS);
        turns.retain(|turn| turn.at_once() == 1 || turn.shortfall_now().is_none());
        let with_copies = |turn: Turn<'d>| {
            let waiting = Cell::new(turn.entry.waiting());
            (turn, waiting)
        };
        Self {
            turns: turns.into_iter().map(with_copies).collect(),
        }
    }

    /// Lets the rivals that `is_ahead` picks take their copies out of `room`. Returns the first that does.
    pub(super) fn take_from(
        &self,
        agent: &AgentView,
        room: &mut Room,
        is_ahead: impl Fn(&Turn<'_>) -> bool,
    ) -> Option<&'d Member> {
        let mut first = None;
        for (turn, waiting) in &self.turns {
            for part in turn
                .parts()
                .filter(|part| is_ahead(turn) && part.may_use(agent))
            {
                while waiting.get() > 0 && part.carve(room, None).is_some() {
                    waiting.set(waiting.get() - 1);
                    first.get_or_insert(turn.member);
                }
            }
        }
        first
    }
}

/// Requests get their turns in the order of this.
pub(super) fn place_in_order(turn: &Turn<'_>) -> impl Ord + use<> {
    let path = turn.member.node.map(|node| turn.draft.order.path(node));
    (
        !turn.serves_guarantee(u8::MAX),
        path,
        Reverse(turn.request().priority()),
        turn.id(),
    )
}
