//! Saving up: placing a request in the room that there will be once some tasks have ended.

use std::time::{Duration, Instant};

use super::plan_start::plan_start;
use crate::agent::{AgentIndex, Origin};
use crate::policy::placement::{Extent, Placer, Room};
use crate::policy::requests::earmarks::{PlannedStart, Site};
use crate::policy::requests::part::Part;
use crate::policy::requests::place::{Placement, Quote, place, widening};
use crate::policy::requests::supply::Indexes;
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;
use crate::policy::views::AgentView;

/// A task that has run this long may be one that never ends, and is the likelier to the longer it runs.
pub(crate) const LONG_RUNNING: Duration = Duration::from_secs(4 * 3600);

/// A start that is further away than this is weighed against tasks without durations, which may end sooner.
pub(crate) const FAR_START: Duration = Duration::from_secs(24 * 3600);

/// A search first looks at this many of the nearest agents, and two more for each copy.
const FIRST_AGENTS: usize = 32;

/// How long a copy is likely to wait on an agent. Less is better, and the fields count in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Wait {
    /// 0 if no task in the way is long-running, and otherwise one more each time the oldest's age doubles.
    age: u32,
    /// How much of the copy is missing now.
    distance: u64,
}

/// Whether a request may save up on an agent, if need be in place of another.
fn is_available(turn: &Turn<'_>, agent: AgentIndex) -> bool {
    let other = turn
        .earmarks
        .saving_up_on(agent)
        .filter(|_| is_taken(turn, agent));
    let Some((other, theirs)) = other.and_then(|other| Some((other, other.saving_up()?))) else {
        return true;
    };
    let rank = other.rank_of(&turn.as_rival(), turn.draft);
    // Priorities and standings can rank three requests in a circle, so rank alone does not count for
    // one that has lost an earmark.
    let outranks = rank.is_gt() && turn.entry.is_new_work;
    outranks || rank.is_ge() && turn.entry.since < theirs.waiting_since
}

/// The earliest start in the whole cluster. It takes the agents of other earmarks only if it must.
pub(crate) fn with_start(turn: &Turn<'_>, placer: &Placer) -> Option<(Trial, PlannedStart)> {
    let usable = turn
        .candidates()
        .filter(|&agent| turn.may_use_in_time(&turn.draft.views[agent]));
    let mut available: Vec<AgentIndex> =
        usable.filter(|&agent| is_available(turn, agent)).collect();
    available.sort_by_cached_key(|&agent| placer.tie(agent));
    let untaken: Vec<AgentIndex> = available
        .iter()
        .copied()
        .filter(|&agent| !is_taken(turn, agent))
        .collect();
    let planned = plan_start(turn, &untaken);
    if planned.is_some() || untaken.len() == available.len() {
        return planned;
    }
    plan_start(turn, &available)
}

/// The agents of the whole cluster that are likely to come free first.
pub(crate) fn without_start(turn: &Turn<'_>, indexes: &mut Indexes) -> Option<Trial> {
    nearest(turn, indexes, |_| true).map(|placement| placement.trial)
}

/// As that, if it can be done behind tasks that have no duration and have not run for long.
pub(crate) fn behind_young_tasks(turn: &Turn<'_>, indexes: &mut Indexes) -> Option<Trial> {
    let has_no_durations = |view: &AgentView| {
        !is_taken(turn, view.index) && view.holds().all(|(_, held)| held.duration().is_none())
    };
    let placement = nearest(turn, indexes, has_no_durations)?;
    let (_, wait) = placement.cost;
    (wait.age == 0).then_some(placement.trial)
}

/// A copy costs most on the agent of another earmark.
fn nearest(
    turn: &Turn<'_>,
    indexes: &mut Indexes,
    counts: impl Fn(&AgentView) -> bool,
) -> Option<Placement<(bool, Wait)>> {
    let views = turn.draft.views;
    let is_available = |&agent: &AgentIndex| {
        turn.may_use(&views[agent]) && is_available(turn, agent) && counts(&views[agent])
    };
    let wanted: Vec<Extent> = turn
        .parts()
        .map(|part| Extent::of_shape(part.shape))
        .collect();
    // To empty a rack takes far longer, and keeps far more idle, than to wait for the agents that are nearly free.
    let turn = &turn.at_any_level();
    // A small part is near to fitting on most agents, which would crowd out those that a large one needs.
    let first_limit = if turn.has_parts() {
        usize::MAX
    } else {
        FIRST_AGENTS + 2 * turn.at_once() as usize
    };
    widening(turn, first_limit, |limit| {
        let mut agents = Vec::new();
        if limit < views.len() / 4 && turn.named().is_none() {
            let nearest = indexes.with_open_offers(views).nearest(&wanted);
            agents.extend(
                nearest
                    .filter(|agent| is_available(agent) && !is_taken(turn, *agent))
                    .take(limit),
            );
        }
        if agents.len() < limit {
            agents = turn.candidates().filter(is_available).collect();
        }
        indexes.agents_read += agents.len();
        let has_seen_all = agents.len() < limit;
        agents.sort_by_cached_key(|&agent| {
            let room = Room::with_open_offers(&views[agent]);
            let distance = turn.parts().map(|part| part.distance(&room)).min();
            (
                is_taken(turn, agent),
                distance,
                indexes.free.tie(agent),
                agent,
            )
        });
        agents.truncate(limit);
        let quote = |part: Part<'_>, trial: &mut Trial, agent| {
            let Quote { cost, room, .. } = quote(part, trial, agent, None)?;
            Quote::of_room(part, room, (is_taken(turn, agent), cost))
        };
        let placement = place(turn, &agents, &Trial::default(), quote).ok();
        let is_good = placement
            .as_ref()
            .is_some_and(|placement| placement.cost.1.age == 0);
        (is_good || has_seen_all).then_some(placement)
    })
}

/// Whether another earmark saves up on an agent.
fn is_taken(turn: &Turn<'_>, agent: AgentIndex) -> bool {
    let own = turn.own.map(|own| own.id);
    turn.earmarks
        .saving_up_on(agent)
        .is_some_and(|earmark| Some(earmark.id) != own)
}

/// Whether the turn's own earmark may move to an agent that it is not on.
pub(crate) fn may_move_to(turn: &Turn<'_>, view: &AgentView) -> bool {
    // Where it could start, it has its turn in fair order like anyone else.
    let could_start = || turn.at_once() == 1 && turn.fits_a_copy(&Room::with_open_offers(view));
    !is_taken(turn, view.index) && turn.may_use_in_time(view) && !could_start()
}

/// The turn's own earmark, with some of its copies moved to those of the `changed` agents that have
/// come nearer. It never comes to wait for a task that is younger than itself, so its wait is bounded.
pub(crate) fn moved_nearer(turn: &Turn<'_>, changed: &[AgentIndex]) -> Option<Trial> {
    let own = turn.own?;
    let made = own.saving_up()?.made;
    let is_candidate = |agent: &AgentIndex| {
        let view = &turn.draft.views[*agent];
        let has_room = !view.free.is_empty() || view.open_offers().next().is_some();
        has_room && !own.sites.contains_key(agent) && may_move_to(turn, view) && turn.may_use(view)
    };
    let others: Vec<AgentIndex> = changed.iter().copied().filter(is_candidate).collect();
    if others.is_empty() {
        return None;
    }
    let agents: Vec<AgentIndex> = own.sites.keys().copied().chain(others).collect();
    let is_own = |part: Part<'_>, trial: &Trial, agent| {
        let site = own.sites.get(&agent);
        site.is_some_and(|site| trial.copies_of(part.number, agent) < site.copies_of(part.number))
    };
    let anywhere = |part: Part<'_>, trial: &mut Trial, agent| {
        quote(
            part,
            trial,
            agent,
            (!is_own(part, trial, agent)).then_some(made),
        )
    };
    let moved = place(turn, &agents, &Trial::default(), anywhere).ok()?;
    let is_where_it_was =
        |(&agent, site): (&AgentIndex, &Site)| moved.trial.copies_on(agent) == site.parts.len();
    if own.sites.iter().all(is_where_it_was) {
        return None;
    }
    // Where one copy's place limits another's, a move need not be for the better, and the next could undo it.
    if turn.has_parts() || turn.has_domains() || turn.apart().is_some() {
        let in_place = |part: Part<'_>, trial: &mut Trial, agent| {
            quote(part, trial, agent, None).filter(|_| is_own(part, trial, agent))
        };
        let staying = place(&turn.at_any_level(), &agents, &Trial::default(), in_place).ok()?;
        return (moved.cost < staying.cost).then_some(moved.trial);
    }
    Some(moved.trial)
}

/// Counts on the work on an agent to end from the youngest up, until one more copy fits. With
/// `started_by`, later work is not counted on.
fn quote(
    part: Part<'_>,
    trial: &Trial,
    agent: AgentIndex,
    started_by: Option<Instant>,
) -> Option<Quote<Wait>> {
    let turn = part.turn;
    let draft = turn.draft;
    let view = &draft.views[agent];
    let all = trial.left_of(agent, Room::all_of(view));
    if !part.fits(&all) || turn.has_parts() && !part.shape.suits(view) {
        return None;
    }
    // Open offers count as free, since few more are made of what is earmarked. So do its borrowers.
    let mut room = draft.room(agent);
    let mut work = Vec::new();
    for offer in view
        .offers
        .iter()
        .filter(|offer| !draft.has_taken(agent, offer.key))
    {
        match offer.is_requested() || offer.is_claimed() {
            true => work.push((offer.since, Room::of_offer(offer))),
            false => room.give_back(&Room::of_offer(offer)),
        }
    }
    work.extend(
        draft
            .grants_on(agent)
            .iter()
            .map(|grant| (draft.now, grant.room())),
    );
    for (_, held) in view.holds() {
        match held
            .preemptible()
            .is_some_and(|task| task.origin == Origin::Borrowed(turn.id().serial))
        {
            true => room.give_back(&Room::of_hold(held)),
            false => work.push((view.started(held, draft.now), Room::of_hold(held))),
        }
    }
    work.retain(|(started, _)| started_by.is_none_or(|latest| *started <= latest));
    work.sort_by_key(|(started, _)| *started);

    // On an agent that has shrunk, the work adds up to more than there is.
    let left = |room: &Room| trial.left_of(agent, room.clone()).within(&all);
    let distance = part.distance(&left(&room));
    let mut oldest = draft.now;
    while !part.fits(&left(&room)) {
        let (started, freed) = work.pop()?;
        room.give_back(&freed);
        oldest = started;
    }
    let periods = draft.now.saturating_duration_since(oldest).as_secs() / LONG_RUNNING.as_secs();
    let age = periods.checked_ilog2().map_or(0, |doublings| doublings + 1);
    Quote::of_room(part, left(&room), Wait { age, distance })
}
