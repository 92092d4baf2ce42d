//! The agents, by three kinds of room: what is free, what soon could be, and what evictions could make.

use std::collections::BTreeSet;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::evictable::Evictable;
use super::sums::Sum;
use crate::agent::AgentIndex;
use crate::index::{BitSet, indices};
use crate::policy::draft::Draft;
use crate::policy::placement::{Extent, Index, Key, Placer, Room};
use crate::policy::requests::Settings;
use crate::policy::requests::earmarks::Earmarks;
use crate::policy::views::Views;
use crate::prefetch::prefetch;

#[derive(Debug)]
pub(crate) struct Indexes {
    /// By what is free and not earmarked.
    pub(crate) free: Placer,
    /// All that is free, and the part of that which is not earmarked.
    pub(crate) all_free: Sum,
    pub(crate) all_unkept: Sum,
    /// The agents with victims that are ending or offers that could be taken, by their room with
    /// those. The oldest offer is first.
    pub(crate) soon: Index,
    pub(crate) evictable: Evictable,
    /// The agents by their room with their open offers, and those that have changed since. It catches up only for a search.
    with_open_offers: (Index, BitSet<AgentIndex>),
    /// How many agents the searches for saving up have read, since the dealer last asked.
    pub(crate) agents_read: usize,
    /// The agents that have changed since they were filed.
    pub(crate) outdated: BitSet<AgentIndex>,
    /// The agents whose planned maintenance is not over.
    pub(crate) with_maintenance: HashSet<AgentIndex>,
    /// When each agent next has an offer that someone may take, or comes out of maintenance.
    due: HashMap<AgentIndex, Instant>,
    by_due: BTreeSet<(Instant, AgentIndex)>,
}

impl Indexes {
    pub(crate) fn new(free: Placer) -> Self {
        Self {
            free,
            all_free: Sum::default(),
            all_unkept: Sum::default(),
            soon: Index::default(),
            evictable: Evictable::default(),
            with_open_offers: Default::default(),
            agents_read: 0,
            outdated: BitSet::default(),

            with_maintenance: HashSet::default(),
            due: HashMap::default(),
            by_due: BTreeSet::new(),
        }
    }

    pub(crate) fn note_scanned(&mut self, (block, bits): (usize, u64)) {
        self.outdated.insert_block(block, bits);
        self.evictable.note_scanned((block, bits));
        self.with_open_offers.1.insert_block(block, bits);
    }

    pub(crate) fn next_due(&self) -> Option<Instant> {
        self.by_due.first().map(|&(due, _)| due)
    }

    /// Marks the agents whose time has come, and says whether there are any.
    pub(crate) fn pass_time(&mut self, now: Instant) -> bool {
        let before = self.by_due.len();
        while let Some(&(due, agent)) = self.by_due.first()
            && due <= now
        {
            self.set_due(agent, None);
            self.outdated.insert(agent);
        }
        self.by_due.len() < before
    }

    fn set_due(&mut self, agent: AgentIndex, due: Option<Instant>) {
        if let Some(before) = self.due.remove(&agent) {
            self.by_due.remove(&(before, agent));
        }
        if let Some(due) = due {
            self.due.insert(agent, due);
            self.by_due.insert((due, agent));
        }
    }

    /// Starts loading what [`Self::file`] reads of an agent.
    #[inline]
    pub(crate) fn prefetch(&self, agent: AgentIndex, draft: &Draft<'_>) {
        prefetch(&draft.views[agent]);
        self.free.prefetch(agent);
        self.all_free.prefetch(agent);
        self.all_unkept.prefetch(agent);
    }

    /// For saving up. Equal agents are in the order of their ties.
    pub(crate) fn with_open_offers(&mut self, views: &Views) -> &Index {
        let (index, outdated) = &mut self.with_open_offers;
        for agent in outdated.take_blocks().into_iter().flat_map(indices) {
            let key = Key {
                score: 0,
                tie: self.free.tie(agent),
                agent,
            };
            let extent = Extent::of_room(&Room::with_open_offers(&views[agent]), |_| true);
            index.set(agent, views[agent].is_registered().then_some((key, extent)));
        }
        index
    }

    /// Has every agent filed afresh, since their order has changed.
    pub(crate) fn outdate_all(&mut self, agents: usize) {
        self.outdated.fill(agents);
        self.with_open_offers.1.fill(agents);
    }

    /// Files an agent as the round has left it. Returns the most room that anyone could soon have
    /// there without evicting a task.
    pub(crate) fn file(
        &mut self,
        agent: AgentIndex,
        earmarks: &mut Earmarks,
        settings: &Settings,
        draft: &Draft<'_>,
    ) -> Room {
        let view = &draft.views[agent];
        let mut room = draft.room(agent);
        let idle = earmarks.measure_idle(agent, &room, draft);
        let unkept = idle.map(|idle| room.missing_from(&idle));
        let unkept = unkept.as_ref().unwrap_or(&room);
        self.free.file(view, unkept);
        self.all_unkept.set(agent, unkept);
        self.all_free.set(agent, &room);

        let mut oldest_round = None;
        if let Some(leaving) = draft.leaving.on(agent) {
            room.give_back(leaving);
            oldest_round = Some(0);
        }
        let maintenance = settings.maintenance(view, draft.now);
        match maintenance {
            Some(_) => _ = self.with_maintenance.insert(agent),
            None if self.with_maintenance.is_empty() => {}
            None => _ = self.with_maintenance.remove(&agent),
        }
        let mut next_due = maintenance.and_then(|window| window.end);
        for offer in draft.unanswered_offers(agent) {
            let times = settings.times_to_take(offer);
            next_due = times
                .clone()
                .filter(|&time| time > draft.now)
                .chain(next_due)
                .min();
            // A request waits for a young open offer, and does not evict a task meanwhile.
            if !offer.is_requested() || times.clone().any(|time| time <= draft.now) {
                room.give_back(&Room::of_offer(offer));
                oldest_round = Some(oldest_round.unwrap_or(offer.round).min(offer.round));
            }
        }
        if next_due.is_some() || !self.due.is_empty() {
            self.set_due(agent, next_due);
        }
        let entry = oldest_round.map(|score| {
            let key = Key {
                score,
                tie: self.free.tie(agent),
                agent,
            };
            let mut unkept = room.clone();
            unkept.subtract(&earmarks.wanted(agent, |earmark| earmark.is_for_eviction()));
            (key, Extent::of_room(&unkept, |_| true))
        });
        self.soon.set(agent, entry);
        room
    }
}
