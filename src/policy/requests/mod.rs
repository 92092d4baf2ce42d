//! Requests in the ledger: which wait, what is earmarked for them, and dealing their copies.
//!
//! [`Requests`] follows the requests' snapshots and the scans between rounds, and wakes the queues of
//! its [`backlog`] that a change could help. In the order stage a [`Dealer`] gives those their turns.
//! A turn tries [`fitting`], then [`eviction`], then [`saving_up`]; the last two make [`earmarks`].

mod asker;
mod backlog;
mod deal;
mod earmarks;
mod entries;
mod eviction;
mod fitting;
mod full;
mod gangs;
mod preemptible;
mod saving_up;
mod unanswered;
mod victims;

use std::time::{Duration, Instant};

pub(crate) use self::asker::Asker;
use self::backlog::{Awaited, Backlog};
pub(crate) use self::deal::Dealer;
use self::earmarks::Earmark;
pub(crate) use self::earmarks::Earmarks;
use self::entries::Entry;
use self::preemptible::Preemptible;
use super::books::Books;
use super::draft::Draft;
use super::members::Members;
use super::placement::{Extent, Placer, Room, Shape};
use super::views::{Changes, Views};
use crate::agent::{AgentIndex, MemberId, MemberIndex, Offered, RequestId, RescindCause};
use crate::framework::RequestState;
use crate::index::{BitSet, indices};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) allocation_interval: Duration,
    pub(crate) save_up_after: Duration,
}

impl Settings {
    pub(crate) const DEFAULT_SAVE_UP_AFTER: Duration = Duration::from_secs(60);

    /// How long a request waits for its victims before it looks for others.
    fn patience_with_victims(&self) -> Duration {
        self.save_up_after.max(Self::DEFAULT_SAVE_UP_AFTER)
    }
}

/// What following the requests has left for the next round to do to the snapshots.
#[derive(Debug, Clone, Default)]
pub(crate) struct Chores {
    /// Requests that have ended, whose slots are to be emptied.
    pub(crate) ended: Vec<RequestId>,
    /// Requests whose offers are to be rescinded.
    pub(crate) to_rescind: Vec<(MemberId, RequestId, RescindCause)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Requests {
    settings: Settings,
    backlog: Backlog,
    earmarks: Earmarks,
    preemptible: Preemptible,
    placer: Placer,
    /// The agents that have changed since the placer filed them. It catches up only while requests wait.
    outdated: BitSet<AgentIndex>,
    redescribed: BitSet<AgentIndex>,
    /// The greatest total of any agent, once someone has asked.
    largest: Option<Extent>,
    /// The request that waits for earmarks to end, so that it can have its own.
    next_to_save: Option<RequestId>,
    /// The last request that was found to have agents to save up on, but no part of the tenth.
    last_unaffordable: Option<RequestId>,
    chores: Chores,
}

impl Requests {
    pub(crate) fn new(settings: Settings, placer: Placer) -> Self {
        Self {
            settings,
            backlog: Backlog::default(),
            earmarks: Earmarks::default(),
            preemptible: Preemptible::default(),
            placer,
            outdated: BitSet::default(),
            redescribed: BitSet::default(),
            largest: None,
            next_to_save: None,
            last_unaffordable: None,
            chores: Chores::default(),
        }
    }

    pub(crate) fn get(&self, id: RequestId) -> Option<&Entry> {
        self.backlog.get(id)
    }

    pub(crate) fn asker<'a>(&self, id: RequestId, draft: &Draft<'a>) -> Option<Asker<'a>> {
        Some(Asker::new(self.get(id)?, &self.backlog, draft))
    }

    pub(crate) fn earmarks(&self) -> &Earmarks {
        &self.earmarks
    }

    /// Whether any request has copies to deal.
    pub(crate) fn has_waiting(&self) -> bool {
        self.backlog.has_queues()
    }

    /// A copy for a rehearsal to change. Without waiting requests it needs nothing.
    pub(crate) fn for_rehearsal(&self) -> Self {
        if self.has_waiting() {
            self.clone()
        } else {
            Self::new(self.settings, Placer::default())
        }
    }

    pub(crate) fn take_chores(&mut self) -> Chores {
        std::mem::take(&mut self.chores)
    }

    /// Takes in a request's snapshot.
    pub(crate) fn follow(&mut self, state: &RequestState, members: &Members) {
        let (id, member) = (state.id, state.terms.holder.member);
        let subscribed = members
            .get(member)
            .filter(|member| member.departures == state.terms.departures);
        let Some((member, wants)) = subscribed
            .and_then(|member| Some((member, member.wants?)))
            .filter(|_| !state.has_ended())
        else {
            self.backlog.update(state);
            if self.backlog.remove(id).is_some_and(|entry| entry.out() > 0) {
                self.chores
                    .to_rescind
                    .push((member, id, RescindCause::RequestEnded));
            }
            self.earmarks.remove(id);
            return self.chores.ended.push(id);
        };
        if !self.backlog.update(state) {
            let shape = Shape::of(&state.terms.request, &members.classes()[wants.class]);
            self.placer.observe(&shape);
            self.backlog.insert(state.clone(), 0, &shape);
        }
        self.requeue(id, member.is_active);
    }

    fn requeue(&mut self, id: RequestId, is_active: bool) {
        let Some(entry) = self.backlog.get(id) else {
            return;
        };
        let (request, waiting) = (&entry.state.terms.request, entry.waiting());
        let is_broken = request.is_gang() && waiting > 0 && waiting < request.count();
        if is_broken {
            self.chores.to_rescind.push((
                entry.state.terms.holder.member,
                id,
                RescindCause::GangBroken,
            ));
        }
        if is_active && waiting > 0 && !is_broken {
            self.backlog.enqueue(id, self.earmarks.get(id).is_some());
            // It may have been revived, or have fewer copies to evict for.
            if self
                .backlog
                .get(id)
                .is_some_and(|entry| entry.state.was_declined())
            {
                self.backlog.wake_request(id);
            }
        } else {
            self.backlog.dequeue(id);
            self.earmarks.remove(id);
        }
    }

    /// Takes in that a member has changed, which can end its requests or change their class.
    pub(crate) fn follow_member(&mut self, index: MemberIndex, members: &Members) {
        let entries: Vec<Entry> = self
            .backlog
            .entries()
            .of_member(index)
            .into_iter()
            .cloned()
            .collect();
        for Entry {
            state,
            dealt,
            shape,
            ..
        } in entries
        {
            if let Some(wants) = members[index].wants {
                let new = Shape::of(&state.terms.request, &members.classes()[wants.class]);
                if new != **self.backlog.shape(shape) {
                    self.backlog.remove(state.id);
                    self.earmarks.remove(state.id);
                    self.backlog.insert(state.clone(), dealt, &new);
                }
            }
            self.follow(&state, members);
        }
    }

    /// Takes in a scan of these blocks of agents.
    pub(crate) fn follow_scan(
        &mut self,
        blocks: &[(usize, u64)],
        scanned: &[Changes],
        members: &Members,
    ) {
        for &(block, bits) in blocks {
            self.outdated.insert_block(block, bits);
            self.preemptible.note_scanned((block, bits));
        }
        for changes in scanned {
            for change in &changes.ranks {
                if self.preemptible.apply(change, members) {
                    self.backlog.wake_awaiting(Awaited::Victim);
                }
            }
            changes
                .redescribed
                .iter()
                .for_each(|&agent| self.note_redescribed(agent));
        }
    }

    /// For an agent that looks different to the rules, or has another total.
    pub(crate) fn note_redescribed(&mut self, agent: AgentIndex) {
        self.outdated.insert(agent);
        self.redescribed.insert(agent);
    }

    /// Call after the scan of each round. Returns the agents where earmarks have let go of room.
    pub(crate) fn begin_round(
        &mut self,
        books: &Books,
        views: &Views,
        now: Instant,
    ) -> Vec<AgentIndex> {
        if self.has_waiting() {
            self.follow_redescribed(books, views);
            self.move_earmarks(books, views, now);
        }
        let released = std::mem::take(&mut self.earmarks.released);
        released
            .iter()
            .for_each(|&agent| self.outdated.insert(agent));
        let has_lost_its_place = self
            .next_to_save
            .is_some_and(|id| self.get(id).is_none_or(|entry| entry.queue.is_none()));
        if !released.is_empty() || has_lost_its_place {
            self.next_to_save = None;
            self.backlog.note_earmark_ended();
        }
        if self.has_waiting() {
            if books.changed().sums || books.changed().quota || !released.is_empty() {
                self.backlog.wake_awaiting(Awaited::Sums);
            }
            if books.changed().quota {
                self.backlog.wake_awaiting(Awaited::Victim);
            }
            if books.changed().quota || !released.is_empty() {
                self.backlog.wake_refunded(None);
            } else if self.backlog.awaits_refunds() {
                let accounts = books
                    .accounts()
                    .refunds()
                    .flat_map(|(account, _)| books.accounts().chain(Some(account)));
                accounts.for_each(|account| self.backlog.wake_refunded(Some(account)));
            }
            self.backlog.wake_due(now);
            self.refile(views, now);
        }
        released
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
            .placer
            .redescribe(agents.iter().copied(), views, books.total())
        {
            self.outdated.fill(views.len());
        }
        for view in agents.iter().map(|&agent| &views[agent]) {
            let is_void = |earmark: &&Earmark| {
                let (site, request) = (&earmark.sites[&view.index], &earmark.terms.request);
                let suits = || {
                    self.get(earmark.id())
                        .is_some_and(|entry| self.backlog.shape(entry.shape).suits(view))
                };
                let has_topology = request.same.is_some() || request.apart.is_some();
                let is_unusable = || {
                    !suits()
                        || !view.profile.total.contains(&site.wanted().bag)
                        || has_topology && site.info != view.profile.info
                };
                site.epoch != view.profile.epoch || !site.copies.is_empty() && is_unusable()
            };
            for id in self
                .earmarks
                .on(view.index)
                .filter(is_void)
                .map(Earmark::id)
                .collect::<Vec<_>>()
            {
                self.earmarks.remove(id);
                self.backlog.wake_request(id);
            }
        }
        (self.largest, self.next_to_save, self.last_unaffordable) = (None, None, None);
        self.backlog.wake_awaiting(Awaited::Agent);
        self.backlog.wake_awaiting(Awaited::Earmark);
    }

    fn move_earmarks(&mut self, books: &Books, views: &Views, now: Instant) {
        if self.earmarks.saved().is_empty() || self.outdated.is_empty() {
            return;
        }
        let changed: Vec<AgentIndex> = self
            .outdated
            .iter()
            .filter(|&agent| !Room::with_open_offers(&views[agent]).bag.is_empty())
            .collect();
        let draft = Draft::new(books, views, now);
        for id in self
            .earmarks
            .iter()
            .filter(|each| each.is_saving_up())
            .map(Earmark::id)
            .collect::<Vec<_>>()
        {
            let own = self.asker(id, &draft).zip(self.earmarks.get(id));
            if let Some(moved) = own.and_then(|(asker, own)| {
                saving_up::moved(&asker, own, &changed, &self.earmarks, &draft)
            }) {
                self.earmarks.remove(id);
                self.earmarks.insert(moved);
            }
        }
    }

    /// Files the agents that have changed, and wakes the queues that might fit on one of them.
    fn refile(&mut self, views: &Views, now: Instant) {
        let patience = self.settings.allocation_interval;
        let is_old = |offer: &Offered| now.saturating_duration_since(offer.since) >= patience;
        let mut most = None;
        for agent in self.outdated.take_blocks().into_iter().flat_map(indices) {
            let (view, mut room) = (&views[agent], Room::free_on(&views[agent]));
            if !self.earmarks.is_empty() {
                self.earmarks.subtract(view, &mut room, |_| true);
                self.earmarks
                    .on(agent)
                    .for_each(|earmark| self.backlog.wake_request(earmark.id()));
            }
            self.placer.file(view, &room);
            most = Some(
                self.placer
                    .file_offers(view, is_old)
                    .max(most.unwrap_or_default()),
            );
        }
        self.placer.age_offers(views, is_old);
        if let Some(most) = most {
            self.backlog.note_room(&most);
        }
    }

    fn largest_agent(&mut self, views: &Views) -> Extent {
        let totals = views
            .iter()
            .map(|view| Extent::of_room(&Room::all_of(view), |_| true));
        *self
            .largest
            .get_or_insert_with(|| totals.fold(Extent::default(), Extent::max))
    }

    /// The most copies that fit together in what is free. This is a pass over the cluster.
    pub(crate) fn fitting_together(&self, asker: &Asker<'_>, draft: &Draft<'_>) -> u32 {
        let (request, mut groups) = (asker.request(), gangs::Groups::default());
        for view in draft
            .views
            .iter()
            .filter(|view| asker.may_use(view, draft.now))
        {
            let copies = asker.shape.copies_in(
                &asker.room(view.index, &self.earmarks, draft),
                &asker.member.role,
            );
            groups
                .of(request, view)
                .into_iter()
                .for_each(|group| group.raise(request, view, copies));
        }
        groups.best(request.count()).map_or(0, |group| group.copies)
    }

    /// Whether a round would give any queue a turn. Call it after [`Self::begin_round`].
    pub(crate) fn has_awake(&self) -> bool {
        self.backlog.has_awake()
    }

    /// When a round could next do something for a request, even if nothing else changes.
    pub(crate) fn next_round(&self, now: Instant) -> Option<Instant> {
        if self.has_awake() || !self.earmarks.released.is_empty() {
            Some(now)
        } else {
            self.backlog.next_timer()
        }
    }

    /// Returns the first request whose copies do not add up.
    pub(crate) fn check(&self, views: &Views) -> Result<(), String> {
        let mut offered = foldhash::HashMap::<RequestId, u64>::default();
        let contents = views
            .iter()
            .flat_map(|view| &view.offers)
            .filter_map(|offer| offer.contents.as_ref());
        contents
            .flat_map(|contents| &contents.copies)
            .for_each(|copy| *offered.entry(copy.request.id).or_default() += 1);
        for entry in self.backlog.entries().iter() {
            let (id, count) = (entry.state.id, entry.state.terms.request.count());
            let (out, gone) = (
                offered.get(&id).copied().unwrap_or(0),
                entry.dealt.checked_sub(entry.state.returned),
            );
            if out > entry.out() || gone.is_none_or(|gone| gone > count.into()) {
                return Err(format!(
                    "request {id} for {count} has {out} copies in offers, and the books have {entry:?}"
                ));
            }
        }
        let unowned = self.earmarks.iter().find(|earmark| {
            self.get(earmark.id())
                .is_none_or(|entry| entry.waiting() < earmark.copies)
        });
        unowned.map_or(Ok(()), |earmark| {
            Err(format!(
                "request {} has earmarked more than it waits for",
                earmark.id()
            ))
        })
    }
}
