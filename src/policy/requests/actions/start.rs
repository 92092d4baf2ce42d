//! Starting: placing a request in what is free.

use std::cell::OnceCell;
use std::ops::ControlFlow::{self, Break, Continue};

use foldhash::HashSet;
use smallvec::{SmallVec, smallvec};

use crate::agent::AgentIndex;
use crate::index::BitSet;
use crate::policy::placement::{Placement, Room};
use crate::policy::requests::demand::{Blocked, Shortage};
use crate::policy::requests::earmarks::{Earmark, EarmarkId};
use crate::policy::requests::part::Part;
use crate::policy::requests::place::{Quote, place, place_tightly, widening};
use crate::policy::requests::supply::Indexes;
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;
use crate::prefetch::prefetch;
use crate::resources::Amounts;

/// Each with its agent and the number of its part. Those of one agent are side by side.
type Copies = SmallVec<[(AgentIndex, u8, Room); 1]>;

/// Copies that can be granted now.
pub(crate) struct Start {
    pub(crate) copies: Copies,
    /// What they come to in quota.
    pub(crate) plain: Amounts,
    /// The request's earmark that they use up.
    pub(crate) own: Option<EarmarkId>,
}

impl Start {
    pub(crate) fn agents(&self) -> impl Iterator<Item = AgentIndex> + Clone {
        self.copies.iter().map(|&(agent, ..)| agent)
    }
}

/// Tries each of the request's earmarks, and then the whole cluster.
pub(crate) fn start(turn: &Turn<'_>, indexes: &mut Indexes) -> Result<Start, Blocked> {
    if turn.at_once() > 1 && !may_fit(turn, indexes) {
        let own = turn.earmarks.of(turn.id()).next().map(|own| own.id);
        let over_quota = turn.using(own).check_quota_now(&turn.plain()).err();
        return Err(over_quota.map_or(Blocked::Room, |stopped| Blocked::Quota(stopped.bound)));
    }
    let mut last = None;
    for earmark in turn.earmarks.of(turn.id()) {
        last = Some(earmark);
        if let Some(start) = on_earmark(turn, earmark.id) {
            return Ok(start);
        }
    }
    let Some(last) = last else {
        return anywhere(turn, indexes);
    };
    // While more copies wait than are earmarked, one that finds other room leaves the earmarks to the
    // rest. That is, unless it needs the quota that it has saved up.
    if turn.entry.waiting() > turn.earmarks.count_of(turn.id()) * turn.at_once() {
        match anywhere(turn, indexes) {
            Err(Blocked::Quota(_)) if !last.is_for_eviction() => {}
            outcome => return outcome,
        }
    }
    anywhere(&turn.using(Some(last.id)), indexes)
}

/// False if all that a gang could use adds up to too little.
fn may_fit(turn: &Turn<'_>, indexes: &Indexes) -> bool {
    let wanted = turn.wanted().inline;
    let is_of_use = |earmark: &Earmark| !turn.is_bound_now_by(earmark);
    let may_use_an_earmark = || {
        turn.earmarks.count_of(turn.id()) > 0
            || turn.earmarks.short_of(Shortage::Room).any(is_of_use)
    };
    let is_enough = indexes.all_unkept.covers(&wanted)
        || indexes.all_free.covers(&wanted) && may_use_an_earmark();
    is_enough
        && turn.has_enough_values()
        && turn.may_fit_in_a_domain(|part, agent| indexes.all_free.most_copies(agent, part.shape))
}

/// The copies go exactly where the earmark has them, since its quota may rest on the reservations there.
pub(crate) fn on_earmark(turn: &Turn<'_>, own: EarmarkId) -> Option<Start> {
    let sites = &turn.earmarks[own].sites;
    let agents: SmallVec<[AgentIndex; 1]> = sites.keys().copied().collect();
    let turn = turn.using(Some(own)).at_any_level();
    let quote = |part: Part<'_>, trial: &mut Trial, agent| {
        let is_filled = trial.copies_of(part.number, agent) == sites[&agent].copies_of(part.number);
        quote(part, trial, agent).filter(|_| !is_filled)
    };
    let placement = place(&turn, &agents, &Trial::default(), quote).ok()?;
    within_quota(&turn, placement.trial).ok()
}

/// A task without a duration might run into any planned maintenance, so it goes there last.
fn anywhere(turn: &Turn<'_>, indexes: &mut Indexes) -> Result<Start, Blocked> {
    let has_a_choice = (1..turn.draft.views.len()).contains(&indexes.with_maintenance.len());
    if has_a_choice && turn.request().duration().is_none() {
        let mut careful = turn.using(turn.own.map(|own| own.id));
        careful.avoids_maintenance = true;
        if let Ok(start) = by_placement(&careful, indexes) {
            return Ok(start);
        }
    }
    by_placement(turn, indexes)
}

fn by_placement(turn: &Turn<'_>, indexes: &mut Indexes) -> Result<Start, Blocked> {
    // Reservations count for quota whether or not they are used, so a copy made of them may still do.
    let over_quota = turn
        .check_quota_now(&turn.plain())
        .err()
        .map(|stopped| Blocked::Quota(stopped.bound));
    let outcome = widening(turn, turn.at_once() as usize, |limit| {
        // A small part fits almost anywhere, so the part with most copies is looked for first, and alone.
        if turn.has_parts() {
            let part = turn.most_numerous_part();
            let found = with_room_for(part, indexes, limit, over_quota.is_some());
            if found.copies < part.count && !found.is_cut_short {
                return Some(Err(Blocked::Room));
            }
        }
        let found = agents_with_room(turn, indexes, limit, over_quota.is_some());
        let outcome = match found.copies < turn.at_once() {
            true => Err(Blocked::Room),
            false => on_agents(turn, &found.agents, found.device),
        };
        (outcome.is_ok() || !found.is_cut_short).then_some(outcome)
    });
    outcome.map_err(|blocked| over_quota.unwrap_or(blocked))
}

fn on_agents(turn: &Turn<'_>, agents: &[AgentIndex], device: Option<u8>) -> Result<Start, Blocked> {
    if let (&[agent], None) = (agents, turn.layout()) {
        return one_copy(turn, agent, device);
    }
    let quote = |part: Part<'_>, trial: &mut Trial, agent| {
        let device = device.filter(|_| agent == agents[0]);
        quote(part, trial, agent).map(|quote| Quote { device, ..quote })
    };
    let placement = place_tightly(turn, agents, quote).map_err(|_| Blocked::Room)?;
    within_quota(turn, placement.trial)
}

/// One copy on one agent leaves nothing to choose, so it is spared a trial.
fn one_copy(turn: &Turn<'_>, agent: AgentIndex, device: Option<u8>) -> Result<Start, Blocked> {
    let part = turn.part(0);
    let (mut room, _) = room_to_use(part, agent, |room| room);
    let copy = part.carve(&mut room, device).ok_or(Blocked::Room)?;
    let plain = Amounts::of_plain(&copy.bag);
    checked(turn, smallvec![(agent, part.number, copy)], plain)
}

/// What is `left` for a copy on an agent, and whether it borrows that.
#[inline]
fn room_to_use(part: Part<'_>, agent: AgentIndex, left: impl Fn(Room) -> Room) -> (Room, bool) {
    let turn = part.turn;
    let room = left(turn.room_now(agent, false));
    match turn.may_borrow() && !part.fits(&room) {
        true => (turn.room_now(agent, true), true),
        false => (room, false),
    }
}

/// Borrowing costs most. After that, `spread` avoids the agents that have copies already.
fn quote(part: Part<'_>, trial: &Trial, agent: AgentIndex) -> Option<Quote<(bool, usize)>> {
    let turn = part.turn;
    if !part.may_use(&turn.draft.views[agent]) {
        return None;
    }
    let (room, borrows) = room_to_use(part, agent, |room| trial.left_of(agent, room));
    let spreads = turn.settings.placement == Placement::Spread;
    let crowding = if spreads { trial.copies_on(agent) } else { 0 };
    Quote::of_room(part, room, (borrows, crowding))
}

fn within_quota(turn: &Turn<'_>, trial: Trial) -> Result<Start, Blocked> {
    let mut copies = SmallVec::new();
    for (agent, placed) in trial.copies {
        copies.extend(
            placed
                .each
                .into_iter()
                .map(|(part, copy)| (agent, part, copy)),
        );
    }
    checked(turn, copies, trial.plain)
}

#[inline]
fn checked(turn: &Turn<'_>, copies: Copies, plain: Amounts) -> Result<Start, Blocked> {
    turn.check_quota_now(&plain)
        .map_err(|stopped| Blocked::Quota(stopped.bound))?;
    let own = turn.own.map(|own| own.id);
    Ok(Start { copies, plain, own })
}

/// The agents where a copy fits now, best first.
#[derive(Default)]
pub(super) struct WithRoom {
    pub(super) agents: SmallVec<[AgentIndex; 1]>,
    /// How many copies they hold together.
    copies: u32,
    /// The device that `least_stranded` has chosen on the first.
    device: Option<u8>,
    /// Whether there may be more.
    is_cut_short: bool,
}

/// Finds up to `limit` agents for each part.
pub(super) fn agents_with_room(
    turn: &Turn<'_>,
    indexes: &mut Indexes,
    limit: usize,
    only_reserved: bool,
) -> WithRoom {
    let mut found = with_room_for(turn.part(0), indexes, limit, only_reserved);
    for part in turn.parts().skip(1) {
        let more = with_room_for(part, indexes, limit, only_reserved);
        let known: HashSet<AgentIndex> = found.agents.iter().copied().collect();
        found.agents.extend(
            more.agents
                .into_iter()
                .filter(|agent| !known.contains(agent)),
        );
        found.copies = found.copies.saturating_add(more.copies);
        found.is_cut_short |= more.is_cut_short;
    }
    found
}

/// It looks in the request's own earmark, in its role's reservations, in the earmarks that it can backfill, in
/// what is unreserved, in the earmarks that yield to it, and last in those that it may borrow.
pub(super) fn with_room_for(
    part: Part<'_>,
    indexes: &mut Indexes,
    limit: usize,
    only_reserved: bool,
) -> WithRoom {
    let Part { turn, shape, .. } = part;
    let Indexes {
        free: placer,
        all_free,
        ..
    } = indexes;
    let draft = turn.draft;
    let role = &turn.member.role;
    let mut found = WithRoom::default();
    let mut seen = BitSet::default();
    let mut try_agent = |agent: AgentIndex, device: Option<u8>, borrows: bool| -> ControlFlow<()> {
        prefetch(&draft.views[agent]);
        if seen.contains(agent) || !part.may_use(&draft.views[agent]) {
            return Continue(());
        }
        let mut room = turn.room_now(agent, borrows);
        let copies = shape.copies_in(&room, role);
        if copies == 0 {
            return Continue(());
        }
        if only_reserved {
            let copy = shape.carve(&mut room, role, None).unwrap_or_default();
            if turn.check_quota_now(&Amounts::of_plain(&copy.bag)).is_err() {
                return Continue(());
            }
        }
        if found.agents.is_empty() {
            found.device = device;
        }
        found.agents.push(agent);
        found.copies = found.copies.saturating_add(copies);
        if found.agents.len() == limit {
            return Break(());
        }
        seen.insert(agent);
        Continue(())
    };
    let saved_up = OnceCell::new();
    let saved_up = || {
        saved_up.get_or_init(|| {
            turn.earmarks
                .saving_up_where(|agent| all_free.most_copies(agent, shape) > 0)
        })
    };
    let mut search = || {
        for &agent in turn.own.iter().flat_map(|own| own.sites.keys()) {
            try_agent(agent, None, false)?;
        }
        placer.search_reserved(shape, role, |agent| {
            match shape.would_spend_a_reservation(&draft.room(agent), role) {
                true => try_agent(agent, None, false),
                false => Continue(()),
            }
        })?;
        if only_reserved {
            return Continue(());
        }
        // Backfill leaves other room to the work that needs it for longer.
        if turn.earmarks.has_any_start() {
            for &(_, agent) in saved_up()
                .iter()
                .filter(|(earmark, _)| turn.ends_before(earmark))
            {
                try_agent(agent, None, false)?;
            }
        }
        let named = part.named();
        let among = named.as_ref().map(|named| &named.agents[..]);
        if turn.settings.placement == Placement::LeastStranded
            && turn.at_once() == 1
            && !turn.has_domains()
        {
            placer.search_least_stranded(shape, among, |agent, device| {
                try_agent(agent, device, false)
            })?;
        }
        let unreserved = |agent| try_agent(agent, None, false);
        match among {
            Some(agents) => placer.search_among(shape, agents, unreserved)?,
            None if turn.entry.state.was_declined() && turn.at_once() == 1 => {
                let is_declined = |view: &_| turn.declined_until(view).is_some();
                placer.search_undeclined(shape, draft.views, turn.id(), is_declined, unreserved)?;
            }
            None => placer.search(shape, draft.views, unreserved)?,
        }
        for &(_, agent) in saved_up()
            .iter()
            .filter(|(earmark, _)| !turn.is_bound_by(earmark))
        {
            try_agent(agent, None, false)?;
        }
        if turn.may_borrow() {
            for &(_, agent) in saved_up() {
                try_agent(agent, None, true)?;
            }
        }
        Continue(())
    };
    found.is_cut_short = search().is_break();
    found
}
