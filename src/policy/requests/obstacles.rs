//! What `explain` asks of the planner. It reads the recorded reasons and the rules, and changes nothing.

use std::time::{Duration, Instant};

use super::Requests;
use super::demand::Blocked;
use super::earmarks::Earmark;
use super::grants::Grants;
use super::part::Part;
use super::place::{Quote, Shortfall, place_tightly, shortfall_when_idle};
use super::rights::Protection;
use super::supply::Certainty;
use super::trial::Trial;
use super::turn::Turn;
use super::victims::{VictimId, Victims};
use crate::agent::{AgentIndex, HoldId, RequestId};
use crate::policy::draft::Draft;
use crate::policy::placement::{Extent, Room};
use crate::policy::tally::Tally;
use crate::policy::views::AgentView;
use crate::resources::Sign;

/// A preemptible task without which a copy would fit.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Obstacle {
    /// It was evicted this long ago, and is no longer counted on to end.
    NotEnded(HoldId, Duration),
    Protected(HoldId, Protection),
}

impl Requests {
    /// A request's turn as it would be now, with its latest earmark as its own.
    pub(crate) fn turn<'t>(&'t self, id: RequestId, draft: &'t Draft<'t>) -> Option<Turn<'t>> {
        self.get(id)?;
        let own = self.earmarks().of(id).next_back().map(|earmark| earmark.id);
        Some(Turn::new(&self.waiting, id, draft).using(own))
    }

    /// The first requests of the queues whose shape might fit in `room`.
    pub(crate) fn first_requests(&self, room: &Extent) -> impl Iterator<Item = RequestId> {
        let queues = self.waiting.demand.queues.iter();
        queues
            .filter(|(_, queue)| room.covers(&queue.kind.extent))
            .filter_map(|(_, queue)| queue.first())
    }

    /// The reason that the last turn of a request's queue recorded, unless a new first request has yet to have one.
    pub(crate) fn recorded_reason(&self, turn: &Turn<'_>) -> Option<Blocked> {
        self.waiting.demand.parked.reason(turn.entry.queue)
    }

    /// False if no agent had room for a copy when the last round ended.
    pub(crate) fn may_have_room(&self, turn: &Turn<'_>) -> bool {
        self.indexes.free.has_room_for(&turn.kind.extent)
    }

    /// How near it would come on idle agents, unless it would fit there.
    pub(crate) fn shortfall_when_idle(&self, turn: &Turn<'_>) -> Option<Shortfall> {
        match self.recorded_reason(turn) {
            Some(Blocked::Never(Some(shortfall))) if self.redescribed.is_empty() => Some(shortfall),
            _ => shortfall_when_idle(turn).0,
        }
    }
}

impl Turn<'_> {
    /// How near it comes in what is free, unless it fits.
    pub(crate) fn shortfall_now(&self) -> Option<Shortfall> {
        let room = |agent| self.room_now(agent, self.may_borrow());
        let usable = self
            .draft
            .views
            .iter()
            .filter(|view| self.may_use(view) && self.fits_a_copy(&room(view.index)));
        let agents: Vec<AgentIndex> = usable.map(|view| view.index).collect();
        let quote = |part: Part<'_>, trial: &mut Trial, agent| {
            let quote = Quote::of_room(part, trial.left_of(agent, room(agent)), ());
            quote.filter(|_| part.may_use(&self.draft.views[agent]))
        };
        place_tightly(&self.at_any_level(), &agents, quote).err()
    }

    /// The tasks that its evictions still wait for.
    pub(crate) fn awaited_victims(&self) -> Vec<HoldId> {
        let earmarks = self.earmarks.of(self.id());
        let mut tasks: Vec<HoldId> = earmarks
            .flat_map(|earmark| earmark.awaited_tasks(self.draft.views))
            .collect();
        tasks.sort_unstable();
        tasks.dedup();
        tasks
    }

    /// The earliest start among its earmarks that no unanswered offer could still delay.
    pub(crate) fn expected_start(&self) -> Option<Instant> {
        let sure_start = |earmark: &Earmark| {
            let start = earmark.start()?.max(self.draft.now);
            let will_fit = earmark.sites.iter().all(|(&agent, site)| {
                let mut room = self.ends_on(agent).room_at(start, Certainty::Declared);
                site.parts.iter().map(|&part| self.part(part)).all(|part| {
                    part.may_use_at(&self.draft.views[agent], start)
                        && part.carve(&mut room, None).is_some()
                })
            });
            let lacks_quota = start == self.draft.now
                && self
                    .using(Some(earmark.id))
                    .check_quota_now(&earmark.plain)
                    .is_err();
            (will_fit && !lacks_quota).then_some(start)
        };
        self.earmarks.of(self.id()).filter_map(sure_start).min()
    }

    /// Why it does not make room on an agent that would have some without its preemptible tasks.
    pub(crate) fn obstacle_on(&self, part: Part<'_>, view: &AgentView) -> Option<Obstacle> {
        let agent = view.index;
        let mut room = Room::free_on(view);
        let preemptible = || {
            view.holds()
                .filter(|(_, held)| held.preemptible().is_some())
        };
        preemptible().for_each(|(_, held)| room.give_back_hold(held));
        if !part.fits(&room) {
            return None;
        }
        let grants = Grants::default();
        let victims = Victims::new(self, &grants);
        if victims.quote(part, &mut Trial::default(), agent).is_some() {
            return None;
        }
        for (serial, held) in preemptible() {
            let waited = view.being_evicted_for(held, self.draft.now);
            if let Some(waited) = waited.filter(|&waited| waited >= self.settings.patience()) {
                return Some(Obstacle::NotEnded(view.profile.hold_id(serial), waited));
            }
        }
        // A task can be protected only once others of its role have gone.
        let mut gone = Tally::default();
        for victim in victims.on(agent).iter() {
            match (victim.id, victims.cost(victim, &gone)) {
                (VictimId::Task(agent, serial), Err(Some(protection))) => {
                    return Some(Obstacle::Protected(
                        self.draft.views[agent].profile.hold_id(serial),
                        protection,
                    ));
                }
                (_, Ok(_)) => victim.count(&mut gone, self.draft.books, Sign::Plus),
                (_, Err(_)) => {}
            }
        }
        None
    }
}
