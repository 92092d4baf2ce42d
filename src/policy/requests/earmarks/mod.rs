//! Earmarks: room and quota that are kept for a request while they come free.
//!
//! They exist only in the ledger, since only a round hands out room. No two wait for each other:
//!
//! - An earmark is for all that its request needs at once.
//! - One for an eviction keeps only what is free, or is in tasks that are being evicted.
//! - An agent has at most one for saving up, and such an earmark keeps no quota from an older one.

mod budget;
mod earmark;
mod idle;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use foldhash::HashMap;
use smallvec::SmallVec;

use self::budget::IdleBudget;
pub(crate) use self::earmark::Earmark;
pub(super) use self::earmark::{EarmarkId, Eviction, PlannedStart, Purpose, Rival, SavingUp, Site};
use self::idle::Idle;
use super::demand::Shortage;
use super::rights::Standings;
use crate::agent::{AgentIndex, MemberId, MemberIndex, RequestId};
use crate::policy::draft::Draft;
use crate::policy::placement::Room;
use crate::resources::{Amounts, Role, Sign};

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
    /// What all save up, and each member, guaranteed work aside.
    pub(super) saved: Amounts,
    saved_by_member: HashMap<MemberIndex, Amounts>,
    with_start: usize,
    /// Counts the times that one with a start has begun or ended.
    pub(super) start_changes: u64,
    /// The owners of those for saving up that have ended since the last round began.
    released_owners: Vec<MemberIndex>,
    /// The roles of all that have ended or moved since then.
    pub(super) changed_roles: Vec<Role>,
    pub(super) budget: IdleBudget,
    idle: Idle,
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

    /// Those that save up on the agents that `is_meant` picks, each with its agent. The oldest is first.
    pub(super) fn saving_up_where(
        &self,
        is_meant: impl Fn(AgentIndex) -> bool,
    ) -> Vec<(&Earmark, AgentIndex)> {
        let agents = self
            .by_agent
            .keys()
            .copied()
            .filter(|&agent| is_meant(agent));
        let mut found: Vec<_> = agents
            .filter_map(|agent| Some((self.saving_up_on(agent)?, agent)))
            .collect();
        found.sort_unstable_by_key(|&(earmark, agent)| (earmark.id, agent));
        found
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

    pub(super) fn take_released_owners(&mut self) -> Vec<MemberIndex> {
        std::mem::take(&mut self.released_owners)
    }

    pub(super) fn saved_by(&self, member: MemberIndex) -> Option<&Amounts> {
        self.saved_by_member.get(&member)
    }

    #[inline]
    pub(super) fn has_any_start(&self) -> bool {
        self.with_start > 0
    }

    pub(super) fn count_short_of(&self, shortage: Shortage) -> usize {
        self.by_shortage.get(&shortage).map_or(0, BTreeSet::len)
    }

    pub(crate) fn idle(&self) -> &Amounts {
        &self.idle.plain
    }

    /// What the earmarks that `binds` picks want of an agent.
    pub(super) fn wanted(&self, agent: AgentIndex, binds: impl Fn(&Earmark) -> bool) -> Room {
        let mut wanted = Room::default();
        for earmark in self.on(agent).filter(|earmark| binds(earmark)) {
            wanted.join(&earmark.sites[&agent].wanted);
        }
        wanted
    }

    /// What they keep of it now. That leaves out what will come free in time: the tasks that are being
    /// evicted, and those that end by an earmark's start.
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
        let with_start = self
            .saving_up_on(agent)
            .filter(|earmark| earmark.start().is_some() && binds(earmark));
        let ending = with_start.map(|earmark| &earmark.sites[&agent].ending);
        ending.inspect(|ending| kept.subtract(ending));
        let leaving = draft.leaving.on(agent);
        // A victim may be among the tasks that end anyway.
        leaving.inspect(|leaving| {
            kept.subtract(&leaving.missing_from(ending.unwrap_or(&Room::default())))
        });
        if ending.is_none() && leaving.is_none() {
            return kept;
        }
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
        self.count_saved(&earmark, Sign::Plus);
        self.all.insert(earmark.id, earmark);
    }

    /// Ends an earmark, and has the next round look at what it kept.
    pub(super) fn remove(&mut self, id: EarmarkId) -> Earmark {
        let earmark = self.take_out(id);
        if earmark.saving_up().is_some() {
            self.released_owners.push(earmark.terms.holder.member.index);
        }
        self.released.extend(earmark.sites.keys());
        self.has_released = true;
        if self.is_empty() {
            self.idle = Idle::default();
            self.budget.set_idle(0.0);
        }
        earmark
    }

    /// For an earmark that is about to be put back.
    pub(super) fn take_out(&mut self, id: EarmarkId) -> Earmark {
        let earmark = self.all.remove(&id).expect("an earmark ends once");
        self.changed_roles
            .push(earmark.terms.request.role().clone());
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
        self.count_saved(&earmark, Sign::Minus);
        earmark
    }

    pub(super) fn remove_all_of(&mut self, request: RequestId) {
        while let Some(&id) = self.by_request.get(&request).and_then(BTreeSet::first) {
            self.remove(id);
        }
    }

    fn count_saved(&mut self, earmark: &Earmark, sign: Sign) {
        if earmark.start().is_some() {
            self.with_start = self.with_start.wrapping_add_signed(sign.of(1) as isize);
            self.start_changes += 1;
        }
        if earmark
            .saving_up()
            .is_none_or(|saving| saving.is_guaranteed)
        {
            return;
        }
        let mut wanted = Amounts::default();
        for site in earmark.sites.values() {
            wanted.add_bag(&site.wanted.bag, sign, |_| true);
        }
        self.saved += &wanted;
        if is_on_budget(earmark) {
            self.on_budget += &wanted;
        }
        let member = earmark.terms.holder.member.index;
        let saved = self.saved_by_member.entry(member).or_default();
        *saved += &wanted;
        if saved.is_empty() {
            self.saved_by_member.remove(&member);
        }
    }

    pub(super) fn set_ending(&mut self, id: EarmarkId, agent: AgentIndex, ending: Room) {
        if let Some(site) = self
            .all
            .get_mut(&id)
            .and_then(|earmark| earmark.sites.get_mut(&agent))
        {
            site.ending = ending.within(&site.wanted);
        }
    }

    pub(super) fn saving_up_mut(&mut self, id: EarmarkId) -> Option<&mut SavingUp> {
        match &mut self.all.get_mut(&id)?.purpose {
            Purpose::SavingUp(saving) => Some(saving),
            Purpose::Eviction(_) => None,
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

    /// Works out what is kept of an agent's free `room`, and counts that as idle.
    #[inline]
    pub(super) fn measure_idle(
        &mut self,
        agent: AgentIndex,
        room: &Room,
        draft: &Draft<'_>,
    ) -> Option<Room> {
        if self.is_empty() {
            return None;
        }
        let is_kept = self.is_on(agent) && !room.is_empty();
        let idle = is_kept.then(|| self.kept_now(agent, draft, |_| true).within(room));
        let on_budget = is_kept && self.on(agent).any(is_on_budget);
        self.idle
            .set(agent, idle.as_ref().map(|idle| &idle.bag), on_budget);
        idle
    }

    /// Call it once the round's agents have all been measured.
    pub(super) fn end_round(&mut self, cluster: &Amounts) {
        self.budget
            .set_idle(self.idle.on_budget.largest_part_of(cluster));
    }
}

fn is_on_budget(earmark: &Earmark) -> bool {
    earmark
        .saving_up()
        .is_some_and(|saving| !saving.is_guaranteed && saving.start.is_none())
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
