//! Earmarks: room and quota that are kept for a request while they come free.
//!
//! They exist only in the ledger, since only a round hands out room. No two wait for each other:
//!
//! - An earmark is for all that its request needs at once.
//! - One for an eviction keeps only what is free, or is in tasks that are being evicted.
//! - An agent has at most one for saving up, and such an earmark keeps no quota from an older one.

mod budget;
mod earmark;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use foldhash::HashMap;
use smallvec::SmallVec;

use self::budget::IdleBudget;
pub(crate) use self::earmark::Earmark;
pub(super) use self::earmark::{EarmarkId, Eviction, Purpose, Rival, SavingUp, Site};
use super::demand::Shortage;
use super::rights::Standings;
use crate::agent::{AgentIndex, MemberId, RequestId};
use crate::policy::draft::Draft;
use crate::policy::placement::Room;
use crate::resources::{Amounts, Sign};

#[derive(Debug, Default)]
pub(crate) struct Earmarks {
    all: BTreeMap<EarmarkId, Earmark>,
    by_agent: HashMap<AgentIndex, SmallVec<[EarmarkId; 1]>>,
    by_request: HashMap<RequestId, BTreeSet<EarmarkId>>,
    for_evictions: BTreeSet<EarmarkId>,
    /// Those for saving up, by their request and by what they are short of.
    saving_by_request: HashMap<RequestId, BTreeSet<EarmarkId>>,
    by_shortage: HashMap<Shortage, BTreeSet<EarmarkId>>,
    next_number: u64,
    /// What those that save up room on the budget want together.
    pub(super) on_budget: Amounts,
    pub(super) budget: IdleBudget,
    /// What all keep that was free at the end of the last round.
    idle: Amounts,
    /// The agents where one has ended since the last round began.
    released: Vec<AgentIndex>,
    /// Whether any has, be it one without agents.
    pub(super) has_released: bool,
}

impl Index<EarmarkId> for Earmarks {
    type Output = Earmark;

    fn index(&self, id: EarmarkId) -> &Earmark {
        &self.all[&id]
    }
}

impl Earmarks {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    #[inline]
    pub(crate) fn is_on(&self, agent: AgentIndex) -> bool {
        self.by_agent.contains_key(&agent)
    }

    pub(super) fn get(&self, id: EarmarkId) -> Option<&Earmark> {
        self.all.get(&id)
    }

    /// Oldest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Earmark> {
        self.all.values()
    }

    #[inline]
    pub(crate) fn on(&self, agent: AgentIndex) -> impl Iterator<Item = &Earmark> {
        self.by_agent
            .get(&agent)
            .into_iter()
            .flatten()
            .map(|&id| &self[id])
    }

    /// Oldest first.
    #[inline]
    pub(crate) fn of(&self, request: RequestId) -> impl DoubleEndedIterator<Item = &Earmark> {
        self.by_request
            .get(&request)
            .into_iter()
            .flatten()
            .map(|&id| &self[id])
    }

    #[inline]
    pub(super) fn count_of(&self, request: RequestId) -> u32 {
        self.by_request
            .get(&request)
            .map_or(0, |ids| ids.len() as u32)
    }

    /// Those that save up for a shortage, oldest first.
    pub(super) fn short_of(&self, shortage: Shortage) -> impl Iterator<Item = &Earmark> {
        self.by_shortage
            .get(&shortage)
            .into_iter()
            .flatten()
            .map(|&id| &self[id])
    }

    /// Oldest first.
    pub(super) fn saving_up_of(&self, request: RequestId) -> impl Iterator<Item = &Earmark> {
        self.saving_by_request
            .get(&request)
            .into_iter()
            .flatten()
            .map(|&id| &self[id])
    }

    pub(super) fn for_evictions(&self) -> impl Iterator<Item = &Earmark> {
        self.for_evictions.iter().map(|&id| &self[id])
    }

    /// The one that saves up on an agent.
    pub(crate) fn saving_up_on(&self, agent: AgentIndex) -> Option<&Earmark> {
        self.on(agent).find(|earmark| !earmark.is_for_eviction())
    }

    /// Has the next round look at these agents, as if an earmark had ended there.
    pub(super) fn note_freed(&mut self, agents: &[AgentIndex]) {
        self.released.extend(agents);
        self.has_released |= !agents.is_empty();
    }

    /// The agents where earmarks have ended since the last call, or `None` if no earmark has.
    pub(super) fn take_released(&mut self) -> Option<Vec<AgentIndex>> {
        std::mem::take(&mut self.has_released).then(|| std::mem::take(&mut self.released))
    }

    pub(super) fn count_short_of(&self, shortage: Shortage) -> usize {
        self.by_shortage.get(&shortage).map_or(0, BTreeSet::len)
    }

    pub(crate) fn idle(&self) -> &Amounts {
        &self.idle
    }

    /// What the earmarks that `binds` picks want of an agent.
    pub(super) fn wanted(&self, agent: AgentIndex, binds: impl Fn(&Earmark) -> bool) -> Room {
        let mut wanted = Room::default();
        for earmark in self.on(agent).filter(|earmark| binds(earmark)) {
            wanted.join(&earmark.sites[&agent].wanted);
        }
        wanted
    }

    /// What they keep of it now. That leaves out what the tasks that are being evicted will supply.
    ///
    /// An earmark for an eviction counts only on the victims that there were when it was made. Otherwise
    /// others could take what is free for it, and leave it to wait for a later victim.
    pub(crate) fn kept_now(
        &self,
        agent: AgentIndex,
        draft: &Draft<'_>,
        binds: impl Fn(&Earmark) -> bool,
    ) -> Room {
        let mut kept = self.wanted(agent, &binds);
        let Some(leaving) = draft.leaving.on(agent) else {
            return kept;
        };
        kept.subtract(leaving);
        let mut wanted_so_far = Room::default();
        for earmark in self
            .on(agent)
            .filter(|earmark| earmark.is_for_eviction() && binds(earmark))
        {
            let site = &earmark.sites[&agent];
            wanted_so_far.join(&site.wanted);
            let mut needed = wanted_so_far.clone();
            for held in site
                .awaited
                .iter()
                .filter_map(|&serial| draft.views[agent].hold(serial))
            {
                needed.subtract(&Room::of_hold(held));
            }
            kept.join(&needed.missing_from(&kept));
        }
        kept
    }

    pub(super) fn next_id(&mut self) -> EarmarkId {
        self.next_number += 1;
        EarmarkId(self.next_number)
    }

    pub(super) fn insert(&mut self, earmark: Earmark) {
        for &agent in earmark.sites.keys() {
            debug_assert!(
                earmark.is_for_eviction() || self.on(agent).all(Earmark::is_for_eviction),
                "an agent has at most one earmark for saving up"
            );
            self.by_agent.entry(agent).or_default().push(earmark.id);
        }
        self.by_request
            .entry(earmark.request())
            .or_default()
            .insert(earmark.id);
        if let Some(saving) = earmark.saving_up() {
            self.by_shortage
                .entry(saving.shortage)
                .or_default()
                .insert(earmark.id);
            self.saving_by_request
                .entry(earmark.request())
                .or_default()
                .insert(earmark.id);
        } else {
            self.for_evictions.insert(earmark.id);
        }
        self.count_on_budget(&earmark, Sign::Plus);
        self.all.insert(earmark.id, earmark);
    }

    pub(super) fn remove(&mut self, id: EarmarkId) -> Earmark {
        let earmark = self.all.remove(&id).expect("an earmark ends once");
        for &agent in earmark.sites.keys() {
            let ids = self.by_agent.entry(agent).or_default();
            ids.retain(|each| *each != id);
            if ids.is_empty() {
                self.by_agent.remove(&agent);
            }
        }
        unlist(&mut self.by_request, earmark.request(), id);
        if let Some(saving) = earmark.saving_up() {
            unlist(&mut self.by_shortage, saving.shortage, id);
            unlist(&mut self.saving_by_request, earmark.request(), id);
        }
        self.for_evictions.remove(&id);
        self.count_on_budget(&earmark, Sign::Minus);
        self.released.extend(earmark.sites.keys());
        self.has_released = true;
        if self.is_empty() {
            self.idle = Amounts::default();
            self.budget.set_idle(0.0);
        }
        earmark
    }

    pub(super) fn remove_all_of(&mut self, request: RequestId) {
        while let Some(&id) = self.by_request.get(&request).and_then(BTreeSet::first) {
            self.remove(id);
        }
    }

    fn count_on_budget(&mut self, earmark: &Earmark, sign: Sign) {
        if is_on_budget(earmark) {
            for site in earmark.sites.values() {
                self.on_budget.add_bag(&site.wanted.bag, sign, |_| true);
            }
        }
    }

    pub(super) fn set_standings(&mut self, id: EarmarkId, standings: Standings) {
        self.all
            .entry(id)
            .and_modify(|earmark| earmark.standings = standings);
    }

    /// A member on open offers goes ahead of each earmark only once, so these have had their turn.
    pub(super) fn note_launches(&mut self, launchers: &[(MemberId, AgentIndex)]) {
        if self.is_empty() {
            return;
        }
        for (member, agent) in launchers {
            for id in self.by_agent.get(agent).into_iter().flatten() {
                if let Some(Purpose::SavingUp(saving)) =
                    self.all.get_mut(id).map(|earmark| &mut earmark.purpose)
                {
                    saving.ahead_on_offers.remove(member.index);
                }
            }
        }
    }

    /// Works out what is kept idle, as a round leaves the agents.
    pub(super) fn measure_idle(&mut self, draft: &Draft<'_>) {
        let mut idle = Amounts::default();
        let mut idle_on_budget = Amounts::default();
        for &agent in self.by_agent.keys() {
            let kept = self
                .kept_now(agent, draft, |_| true)
                .within(&draft.room(agent));
            idle += &Amounts::of_plain(&kept.bag);
            if self.on(agent).any(is_on_budget) {
                idle_on_budget += &Amounts::of(&kept.bag);
            }
        }
        self.idle = idle;
        self.budget
            .set_idle(idle_on_budget.largest_part_of(draft.books.total()));
    }
}

fn is_on_budget(earmark: &Earmark) -> bool {
    earmark
        .saving_up()
        .is_some_and(|saving| !saving.is_guaranteed)
}

fn unlist<Key: Eq + std::hash::Hash>(
    lists: &mut HashMap<Key, BTreeSet<EarmarkId>>,
    key: Key,
    id: EarmarkId,
) {
    if let Some(ids) = lists.get_mut(&key) {
        ids.remove(&id);
        if ids.is_empty() {
            lists.remove(&key);
        }
    }
}
