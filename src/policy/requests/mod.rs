//! The request planner: who starts, who is evicted, and who waits.
//!
//! | Module | Its job |
//! |---|---|
//! | [`demand`] | The requests, in queues. A queue that cannot be served has one recorded reason |
//! | [`supply`] | What is free, when more will be, and what could be evicted |
//! | [`earmarks`] | What is kept for whom, and whom that binds |
//! | [`maintenance`] | When agents are down |
//! | [`rights`] | Standing, and who may evict whom |
//! | [`turn`], [`part`], [`ties`] | The room, quota and standing that one request has, and the agents that it may use |
//! | [`trial`], [`place`] | Tentative copies and evictions, and the one function that places them |
//! | [`victims`] | What a request could take, and at what cost |
//! | [`actions`] | Starting, evicting and saving up. Each returns a trial |
//! | [`dealer`] | Gives turns in fair order, and keeps the first trial that works |
//!
//! Between rounds, [`Requests`] follows the snapshots and wakes the queues that a change could help.

mod actions;
mod dealer;
mod demand;
mod earmarks;
#[cfg(test)]
mod fixture;
mod grants;
mod maintenance;
mod obstacles;
mod part;
mod place;
mod rights;
mod settings;
mod supply;
mod ties;
mod trial;
mod turn;
mod victims;

use std::sync::Arc;
use std::time::Instant;

pub(crate) use self::dealer::Dealer;
pub(crate) use self::demand::Blocked;
use self::demand::{Change, Demand, Entry, Kind, Shortage};
pub(crate) use self::earmarks::{Earmark, Earmarks};
pub(crate) use self::maintenance::WallClock;
pub(crate) use self::obstacles::Obstacle;
pub(crate) use self::part::Part;
pub(crate) use self::place::Shortfall;
pub(crate) use self::settings::Settings;
use self::supply::{GangKey, Indexes, Supply};
pub(crate) use self::ties::Tie;
pub(crate) use self::turn::Turn;
use super::books::Books;
use super::draft::Draft;
use super::matching::rules::Class;
use super::members::Members;
use super::placement::{Extent, Placer, Room};
use super::quota::Bound;
use super::views::{AgentView, Changes, Views};
use crate::agent::{AgentIndex, Eviction, HoldId, MemberId, MemberIndex, RequestId, RescindCause};
use crate::framework::RequestState;
use crate::index::{BitSet, indices};
use crate::resources::{Role, Sign};

/// What the next round has to do to the snapshots, for requests that have ended, broken gangs and late offers.
#[derive(Debug, Default)]
pub(crate) struct Endings {
    /// Their slots are to be emptied.
    pub(crate) ended: Vec<RequestId>,
    /// Their offers are to be rescinded.
    pub(crate) to_rescind: Vec<(MemberId, RequestId, RescindCause)>,
}

/// All that a turn reads. A search changes only the indexes, which are therefore apart.
#[derive(Debug)]
struct Waiting {
    settings: Settings,
    demand: Demand,
    supply: Supply,
    earmarks: Earmarks,
}

impl Waiting {
    /// Puts a request in the queue that it belongs in. One that no longer waits loses its earmarks.
    fn requeue(&mut self, id: RequestId, may_wait: bool) {
        let entry = &self.demand.entries[id];
        let is_waiting = may_wait && entry.waiting() > 0;
        if !is_waiting {
            self.earmarks.remove_all_of(id);
            return self.demand.set_waiting(id, false);
        }
        let is_alone = entry.state.was_declined() || self.earmarks.count_of(id) > 0;
        self.demand.refile(id, is_alone);
        self.demand.set_waiting(id, true);
    }

    fn is_all_earmarked(&self, id: RequestId) -> bool {
        let entry = &self.demand.entries[id];
        self.earmarks.count_of(id) * entry.state.at_once() >= entry.waiting()
    }

    /// Lays the earmarks, and the tasks that are being evicted, over a new draft.
    fn count_in(&self, draft: &mut Draft<'_>) {
        for earmark in self.earmarks.iter() {
            earmark.count_in(draft, Sign::Plus);
        }
        if self.demand.has_waiting() {
            for (view, held) in self.supply.ending(draft.views, draft.now, &self.settings) {
                draft.count_leaving(view, held);
            }
        }
    }
}

/// What has happened since the last turns that may help some parked queues. The dealer finds out which.
#[derive(Debug, Default)]
struct News {
    /// Quota may leave more.
    has_use_changed: bool,
    /// There is something to take, and the rights to it may have changed.
    have_rights_changed: bool,
    /// The agents that have come, or look different.
    redescribed: Vec<AgentIndex>,
    /// The roles whose grants or earmarks have changed, which no scan need show.
    roles: Vec<Role>,
}

#[derive(Debug)]
pub(crate) struct Requests {
    waiting: Waiting,
    indexes: Indexes,
    /// The agents that look different to the rules, or have another total.
    redescribed: BitSet<AgentIndex>,
    /// Whether a task or an offer has changed in a way that the books do not show.
    has_changed: bool,
    news: News,
    searches_paused_until: Option<Instant>,
    endings: Endings,
}

impl Requests {
    pub(crate) fn new(settings: Settings, placer: Placer) -> Self {
        Self {
            waiting: Waiting {
                settings,
                demand: Demand::default(),
                supply: Supply::default(),
                earmarks: Earmarks::default(),
            },
            indexes: Indexes::new(placer),
            redescribed: BitSet::default(),
            has_changed: false,
            news: News::default(),
            searches_paused_until: None,
            endings: Endings::default(),
        }
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.waiting.settings
    }

    pub(crate) fn get(&self, id: RequestId) -> Option<&Entry> {
        self.waiting.demand.entries.get(id)
    }

    pub(crate) fn earmarks(&self) -> &Earmarks {
        &self.waiting.earmarks
    }

    /// Whether any request has copies to deal.
    pub(crate) fn has_waiting(&self) -> bool {
        self.waiting.demand.has_waiting()
    }

    /// Whether any task could be evicted.
    pub(crate) fn has_preemptible_tasks(&self) -> bool {
        !self.waiting.supply.preemptible.is_empty()
    }

    /// Lays what is earmarked over a draft that no dealer will work on.
    pub(crate) fn count_in(&self, draft: &mut Draft<'_>) {
        self.waiting.count_in(draft);
    }

    /// An offer that is past its `launch_by` is among them. It can no longer be accepted, and would only be in the way.
    pub(crate) fn take_endings(&mut self, now: Instant) -> Endings {
        let Demand {
            entries,
            late_offers,
            ..
        } = &mut self.waiting.demand;
        let has_offers = |id| entries.get(id).is_some_and(|entry| entry.out() > 0);
        for id in late_offers.take_due(now, has_offers) {
            let member = entries[id].state.terms.holder.member;
            self.endings
                .to_rescind
                .push((member, id, RescindCause::Taken));
        }
        for id in self.waiting.supply.gangs.take_orphans() {
            self.end(id);
        }
        std::mem::take(&mut self.endings)
    }

    fn end(&mut self, id: RequestId) {
        if let Some(entry) = self.waiting.demand.remove(id) {
            if entry.out() > 0 {
                let member = entry.state.terms.holder.member;
                self.endings
                    .to_rescind
                    .push((member, id, RescindCause::RequestEnded));
            }
            if let Some(gang) = gang_joined_by(&entry.state) {
                self.waiting
                    .supply
                    .gangs
                    .count_growing(gang, id, Sign::Minus);
            }
        }
        self.waiting.earmarks.remove_all_of(id);
        self.endings.ended.push(id);
    }

    /// Puts a new request in a queue, or moves one whose kind has changed.
    fn file(&mut self, state: &RequestState, class: &Class, views: &Views) {
        let Waiting {
            demand,
            supply,
            earmarks,
            ..
        } = &mut self.waiting;
        let request = &state.terms.request;
        let kind = Kind::of(state, class);
        for attribute in kind
            .layout
            .iter()
            .flat_map(|layout| layout.ties.attributes())
        {
            supply.attributes.add(attribute, views);
        }
        for part in [&request.first].into_iter().chain(request.parts()) {
            part.constraints
                .iter()
                .for_each(|groups| supply.attributes.add_tested(groups, views));
        }
        if let Some(gang) = gang_joined_by(state) {
            supply.gangs.count_growing(gang, state.id, Sign::Plus);
        }
        if demand.entries.get(state.id).is_none() {
            self.indexes.free.observe(&kind.shape);
            supply.has_durations |= request.duration().is_some();
            supply.note_priority(request.priority());
            demand.insert(state.clone(), &kind);
        } else if *demand.kind_of(state.id) != kind {
            earmarks.remove_all_of(state.id);
            demand.change_kind(state.id, &kind);
        }
    }

    /// Starts loading what [`Self::follow`] reads of a request that it knows.
    #[inline]
    pub(crate) fn prefetch(&self, id: RequestId) {
        self.waiting.demand.entries.prefetch(id);
    }

    /// Takes in a request's snapshot.
    pub(crate) fn follow(&mut self, state: &RequestState, members: &Members, views: &Views) {
        let id = state.id;
        if state.has_ended() {
            if let Some(entry) = self.waiting.demand.entries.get_mut(id) {
                entry.state.follow_counts(state);
            }
            return self.end(id);
        }
        let member_id = state.terms.holder.member;
        let member = members
            .get(member_id)
            .filter(|member| member.departures == state.terms.departures);
        let subscribed = member.and_then(|member| Some((member, member.wants?)));
        let mut needs_filing = true;
        if let Some(entry) = self.waiting.demand.entries.get_mut(id) {
            // An elastic gang that has launched goes on copy by copy.
            needs_filing = !Arc::ptr_eq(entry.state.requested(), state.requested());
            entry.state.clone_from(state);
        }
        let Some((member, wants)) = subscribed else {
            return self.end(id);
        };
        if needs_filing {
            self.file(state, &members.classes()[wants.class], views);
        }
        let is_broken = (1..state.at_once()).contains(&self.waiting.demand.entries[id].waiting());
        if is_broken {
            self.endings
                .to_rescind
                .push((member_id, id, RescindCause::GangBroken));
        }
        self.waiting.requeue(id, member.is_active && !is_broken);
        // It may have been revived, or have more copies to evict for.
        if state.was_declined() || self.waiting.earmarks.count_of(id) > 0 {
            self.waiting.demand.wake_queue_of(id);
        }
    }

    /// Takes in that a member has changed, which can end its requests or change their class.
    pub(crate) fn follow_member(&mut self, index: MemberIndex, members: &Members, views: &Views) {
        let entries = self.waiting.demand.entries.of_member(index);
        let states: Vec<RequestState> = entries
            .into_iter()
            .map(|entry| entry.state.clone())
            .collect();
        for state in states {
            if let Some(wants) = members[index].wants {
                self.file(&state, &members.classes()[wants.class], views);
            }
            self.follow(&state, members, views);
        }
    }

    /// Takes in a scan of these blocks of agents.
    pub(crate) fn follow_scan(
        &mut self,
        blocks: &[(usize, u64)],
        scanned: &[Changes],
        books: &Books,
        views: &Views,
    ) {
        blocks
            .iter()
            .for_each(|&block| self.indexes.note_scanned(block));
        for changes in scanned {
            self.waiting
                .supply
                .follow(changes, books.members(), &self.waiting.settings);
            if self.waiting.demand.parked.has_accounts() {
                self.wake_under_limits(changes, books);
            }
            for &agent in &changes.redescribed {
                self.note_redescribed(agent);
                self.waiting.supply.attributes.redescribe(&views[agent]);
            }
            let has_lost_peers = changes.peers.iter().any(|&(.., sign)| sign == Sign::Minus);
            if has_lost_peers {
                self.waiting.demand.parked.wake_for(Change::Peers);
            }
            self.waiting.earmarks.note_launches(&changes.launchers);
        }
    }

    fn wake_under_limits(&mut self, changes: &Changes, books: &Books) {
        let parked = &mut self.waiting.demand.parked;
        let mut seen = BitSet::default();
        for change in changes
            .holds
            .iter()
            .filter(|change| seen.insert_new(change.member))
        {
            let accounts = books
                .accounts()
                .chain(books.members()[change.member].account);
            accounts.for_each(|account| parked.wake_for_account(account));
        }
        if changes.totals.iter().any(|[old, _]| !old.is_inline()) {
            parked.wake_for(Change::Reservations);
        }
    }

    /// For an agent that looks different to the rules, or has another total.
    pub(crate) fn note_redescribed(&mut self, agent: AgentIndex) {
        self.indexes.outdated.insert(agent);
        self.redescribed.insert(agent);
    }

    /// Notes that some tasks, whose start is not known, count from `now`.
    pub(crate) fn note_adopted(&mut self, now: Instant) {
        self.waiting
            .supply
            .note_adopted(now, &self.waiting.settings);
    }

    /// The bounds that earmarks save up under may be gone.
    pub(crate) fn note_new_quota(&mut self) {
        let earmarks = &mut self.waiting.earmarks;
        for id in earmarks
            .iter()
            .filter(|earmark| earmark.sites.is_empty())
            .map(|earmark| earmark.id)
            .collect::<Vec<_>>()
        {
            earmarks.remove(id);
        }
        self.waiting.demand.parked.wake_all();
    }

    /// Takes in an eviction that a round has committed.
    pub(crate) fn note_eviction(&mut self, eviction: &Eviction, views: &Views) {
        let Some(held) = views[eviction.agent.index()].hold(eviction.hold.serial) else {
            return;
        };
        self.waiting.demand.note_evicted(held.holder.member.index);
        if let Some(gang) = held.preemptible().and_then(|task| task.rank.whole_gang()) {
            self.waiting
                .supply
                .gangs
                .note_evicted((held.holder.framework, Arc::clone(gang)), eviction.request);
        }
    }

    /// The tasks that still run although their gang is being evicted, each with that eviction's request.
    pub(crate) fn take_late_tasks(
        &mut self,
        views: &Views,
        now: Instant,
    ) -> Vec<(HoldId, RequestId)> {
        self.waiting.supply.gangs.take_late_tasks(views, now)
    }

    /// Call after the scan of each round. Returns the agents where earmarks have ended, or `None` if
    /// no earmark has.
    pub(crate) fn begin_round(
        &mut self,
        books: &Books,
        views: &Views,
        now: Instant,
    ) -> Option<Vec<AgentIndex>> {
        self.waiting.demand.drop_unused_queues();
        self.waiting
            .supply
            .attributes
            .drop_unused(self.waiting.demand.attributes());
        self.waiting.earmarks.budget.advance(now);
        self.has_changed |= self.waiting.supply.pass_deadlines(now);
        if self.has_waiting() {
            self.has_changed |= self.indexes.pass_time(now);
            self.follow_redescribed(books, views);
        }
        let released = self.waiting.earmarks.take_released();
        released
            .iter()
            .flatten()
            .for_each(|&agent| self.indexes.outdated.insert(agent));
        for member in self.waiting.earmarks.take_released_owners() {
            self.waiting.demand.wake_first_in_line_of(member);
        }
        for role in self
            .news
            .roles
            .drain(..)
            .chain(self.waiting.earmarks.changed_roles.drain(..))
        {
            let accounts = books.accounts().chain(books.accounts().nearest(&role));
            accounts.for_each(|account| self.waiting.demand.parked.wake_for_account(account));
        }
        let has_changed = std::mem::take(&mut self.has_changed) || books.changed().sums;
        if self.has_waiting() {
            self.wake(has_changed, released.is_some(), now);
        }
        released
    }

    fn wake(&mut self, has_changed: bool, has_released: bool, now: Instant) {
        let Waiting { demand, supply, .. } = &mut self.waiting;
        demand.parked.wake_due(now);
        if std::mem::take(&mut demand.has_unseen_peers) {
            demand.parked.wake_for(Change::Peers);
        }
        if has_changed {
            demand.parked.wake_for(Change::Use);
        }
        let has_victims =
            !supply.preemptible.is_empty() || supply.has_victims() || !self.indexes.soon.is_empty();
        if has_victims && (has_changed || has_released) {
            demand.parked.wake_for(Change::Evictable);
            self.news.have_rights_changed = true;
        }
        self.news.has_use_changed |= has_changed || has_released;
        if has_released {
            demand.parked.wake_for(Change::EarmarkEnded);
            demand.parked.wake_for(Change::Peers);
            for shortage in [Shortage::Room, Shortage::Quota(Bound::Headroom)] {
                if let Some(first) = demand.first_in_line(shortage) {
                    demand.parked.wake(first);
                }
            }
        }
    }

    fn follow_redescribed(&mut self, books: &Books, views: &Views) {
        if self.redescribed.is_empty() {
            return;
        }
        let agents: Vec<AgentIndex> = self
            .redescribed
            .take_blocks()
            .into_iter()
            .flat_map(indices)
            .collect();
        if self
            .indexes
            .free
            .redescribe(agents.iter().copied(), views, books.total())
        {
            self.indexes.outdate_all(views.len());
        }
        let Waiting {
            demand,
            earmarks,
            supply,
            ..
        } = &mut self.waiting;
        for view in agents.iter().map(|&agent| &views[agent]) {
            supply.largest = supply
                .largest
                .max(Extent::of_room(&Room::all_of(view), |_| true));
            let is_void = |earmark: &&Earmark| !is_still_suited(earmark, view, demand);
            for id in earmarks
                .on(view.index)
                .filter(is_void)
                .map(|earmark| earmark.id)
                .collect::<Vec<_>>()
            {
                let owner = earmarks.remove(id).request();
                demand.parked.wake(demand.entries[owner].queue);
            }
        }
        demand.parked.wake_for(Change::Agents);
        self.has_changed = true;
        if demand.parked.hopeless().next().is_some() {
            self.news.redescribed.extend(agents);
        }
    }

    /// Whether a round has anything to do for requests. Call it after [`Self::begin_round`].
    pub(crate) fn has_work(&self) -> bool {
        let parked = &self.waiting.demand.parked;
        let has_changed = self.news.has_use_changed || !self.indexes.outdated.is_empty();
        self.has_waiting()
            && (parked.has_awake()
                || parked.has_hope() && has_changed
                || !self.news.redescribed.is_empty())
    }

    /// When a round could next do something for a request, even if nothing else changes.
    pub(crate) fn next_round(&self, now: Instant) -> Option<Instant> {
        let Waiting {
            demand,
            supply,
            earmarks,
            ..
        } = &self.waiting;
        if earmarks.has_released || self.has_waiting() && demand.parked.has_awake() {
            return Some(now);
        }
        let timers = [
            demand.parked.next_timer(),
            demand.late_offers.next(),
            supply.next_deadline(),
            self.indexes.next_due(),
        ];
        timers
            .into_iter()
            .flatten()
            .min()
            .filter(|_| self.has_waiting())
    }

    /// Returns the first thing that does not add up.
    pub(crate) fn check(&self, views: &Views) -> Result<(), String> {
        let Waiting {
            demand,
            supply,
            earmarks,
            ..
        } = &self.waiting;
        demand.check()?;
        supply.check(views)?;
        let mut offered = foldhash::HashMap::<RequestId, u64>::default();
        for copy in views
            .iter()
            .flat_map(|view| &view.offers)
            .flat_map(|offer| offer.copies())
        {
            *offered.entry(copy.request.id).or_default() += 1;
        }
        for entry in demand.entries.iter() {
            let id = entry.state.id;
            let request = &entry.state.terms.request;
            let out = offered.get(&id).copied().unwrap_or(0);
            let gone = entry.dealt.checked_sub(entry.state.returned);
            if out > entry.out() || gone.is_none_or(|gone| gone > request.all_copies().into()) {
                return Err(format!(
                    "request {id} has {out} copies in offers, and the books have {entry:?}"
                ));
            }
            if earmarks.count_of(id) * entry.state.at_once() > entry.waiting() {
                return Err(format!("request {id} has earmarked more than it waits for"));
            }
        }
        match earmarks
            .iter()
            .find(|earmark| self.get(earmark.request()).is_none())
        {
            Some(earmark) => Err(format!(
                "request {} has ended, but has an earmark",
                earmark.request()
            )),
            None => Ok(()),
        }
    }
}

fn gang_joined_by(state: &RequestState) -> Option<GangKey> {
    let rank = &state.requested().rank;
    let gang = rank.gang.as_ref().filter(|_| rank.is_elastic)?;
    Some((state.terms.holder.framework, Arc::clone(gang)))
}

/// Whether an agent that has changed can still hold what an earmark wants of it.
fn is_still_suited(earmark: &Earmark, view: &AgentView, demand: &Demand) -> bool {
    let site = &earmark.sites[&view.index];
    let kind = demand.kind_of(earmark.request());
    let layout = kind.layout();
    let is_suited = |&part: &u8| match layout.zip(part.checked_sub(1)) {
        Some((layout, at)) => layout.parts[usize::from(at)].0.suits(view),
        None => kind.shape.suits(view),
    };
    let has_domains = layout.is_some_and(|layout| layout.ties.attributes().next().is_some());
    site.profile.epoch == view.profile.epoch
        && site.parts.iter().all(is_suited)
        && view.profile.total.contains(&site.wanted.bag)
        && (!has_domains || site.profile.info == view.profile.info)
}
