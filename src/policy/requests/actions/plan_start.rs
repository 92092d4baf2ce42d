//! Saving up with a start: placing a request in the room that there will be when tasks end as declared.
//!
//! It places the request twice. The first time each copy costs how long it would wait, which gives the
//! earliest start. Of all that is free by then, the second time takes what comes free last.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::agent::AgentIndex;
use crate::policy::placement::Room;
use crate::policy::requests::earmarks::PlannedStart;
use crate::policy::requests::part::Part;
use crate::policy::requests::place::{Quote, place};
use crate::policy::requests::supply::{Certainty, Ends};
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;

/// Waiting for one agent can take a request into another's maintenance. It tries this many later starts.
const MOST_TRIES: usize = 8;

/// A start remembers this many agents that come free before it, and two more for each copy.
const MOST_EARLIER: usize = 64;

/// The earliest start on these agents. Of equal ones, the first wins.
pub(crate) fn plan_start(turn: &Turn<'_>, agents: &[AgentIndex]) -> Option<(Trial, PlannedStart)> {
    let ends: HashMap<AgentIndex, Ends> = agents
        .iter()
        .map(|&agent| (agent, turn.ends_on(agent)))
        .collect();
    let mut at = turn.draft.now;
    for _ in 0..MOST_TRIES {
        let by_wait = |part: Part<'_>, trial: &mut Trial, agent| {
            quote_wait(part, trial, agent, &ends[&agent], at)
        };
        at = place(&turn.at_any_level(), agents, &Trial::default(), by_wait)
            .ok()?
            .cost;
        let by_lateness = |part: Part<'_>, trial: &mut Trial, agent| {
            quote_lateness(part, trial, agent, &ends[&agent], at)
        };
        let Ok(placement) = place(turn, agents, &Trial::default(), by_lateness) else {
            continue;
        };
        let earlier = agents
            .iter()
            .map(|&agent| (agent, copies_before(turn, agent, &ends[&agent], at)));
        let most = MOST_EARLIER + 2 * turn.at_once() as usize;
        let earlier: BTreeMap<_, _> = earlier
            .filter(|&(_, copies)| copies > 0)
            .take(most)
            .collect();
        return Some((placement.trial, PlannedStart { at, earlier }));
    }
    None
}

/// When one more copy fits on an agent, from `from` on.
fn quote_wait(
    part: Part<'_>,
    trial: &Trial,
    agent: AgentIndex,
    ends: &Ends,
    from: Instant,
) -> Option<Quote<Instant>> {
    let turn = part.turn;
    if turn.has_parts() && !part.shape.suits(&turn.draft.views[agent]) {
        return None;
    }
    let mut rooms = ends
        .rooms(turn.draft.now)
        .map(|(at, room)| (at, trial.left_of(agent, room)));
    let (at, room) = rooms.find(|(_, room)| part.fits(room))?;
    let at = turn.clear_of_maintenance(&turn.draft.views[agent], at.max(from))?;
    Quote::of_room(part, room, at)
}

/// Makes one more copy out of what ends last by `start`. The earlier its first part is free, the more it costs.
fn quote_lateness(
    part: Part<'_>,
    trial: &Trial,
    agent: AgentIndex,
    ends: &Ends,
    start: Instant,
) -> Option<Quote<(Reverse<Instant>, u64)>> {
    let turn = part.turn;
    let all = ends.room_at(start, Certainty::IfDeclined);
    let left = trial.left_of(agent, all.clone());
    if !part.fits(&left) || !part.may_use_at(&turn.draft.views[agent], start) {
        return None;
    }
    // It is empty, but has the agent's devices.
    let mut latest = all.missing_from(&all);
    let usable = |latest: &Room| trial.left_of(agent, latest.clone()).within(&left);
    for end in ends.ends.iter().rev().filter(|end| end.at <= start) {
        latest.give_back(&end.room);
        if let Some(quote) = Quote::of_room(part, usable(&latest), (Reverse(end.at), 0)) {
            return Some(quote);
        }
    }
    let kept_idle = part.distance(&usable(&latest));
    Quote::of_room(part, left, (Reverse(turn.draft.now), kept_idle))
}

/// How many copies would fit on an agent just before `start`.
pub(crate) fn copies_before(
    turn: &Turn<'_>,
    agent: AgentIndex,
    ends: &Ends,
    start: Instant,
) -> u32 {
    let before = start
        .checked_sub(Duration::from_nanos(1))
        .filter(|&before| before >= turn.draft.now);
    let Some(before) = before else {
        return 0;
    };
    let room = ends.room_at(before, Certainty::IfDeclined);
    let usable = turn
        .parts()
        .filter(|part| part.may_use_at(&turn.draft.views[agent], before));
    usable
        .map(|part| part.copies_in(&room).min(part.count))
        .sum()
}
