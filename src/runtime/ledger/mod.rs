//! The ledger: everything that is derived from the snapshots.
//!
//! It never changes a snapshot. **Catching up** reads those that are marked dirty, and brings the
//! views, the books and the requests in line with them. A round then plans on those, and tells the
//! ledger how it ended.

mod draining;
mod scan;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use self::draining::Draining;
use super::config::Config;
use super::shared::Shared;
use crate::agent::{
    AgentIndex, AgentState, Eviction, FrameworkId, HoldId, MemberId, MemberIndex, RequestId,
};
use crate::framework::{FrameworkState, Minimum};
use crate::index::{BitSet, indices, ones};
use crate::policy::Quota;
use crate::policy::agent_order::VisitOrder;
use crate::policy::books::{Books, RoundGrants};
use crate::policy::matching::rules::Admission;
use crate::policy::members::Member;
use crate::policy::placement::Placer;
use crate::policy::plan::{Inputs, Parking, Visits};
use crate::policy::requests::{Endings, Requests, Settings, WallClock};
use crate::policy::views::{AgentView, Changes, Scan, Views};
use crate::prefetch::{prefetch, prefetch_counted};
use crate::resources::{Amounts, Role};
use crate::sync::pin;

#[derive(Debug)]
pub(super) struct Ledger {
    views: Views,
    books: Books,
    parking: Parking,
    requests: Requests,
    draining: Draining,
    admission: Admission,
    /// Each framework's snapshot as the books last took it in, by slot.
    frameworks: Vec<Option<FrameworkState>>,
    /// The agents whose views lack the last round's own offers.
    unscanned: BitSet<AgentIndex>,
    /// The agents whose verdicts are out of date, as of the class with this number.
    unjudged: (BitSet<AgentIndex>, u64),
    with_offers: BitSet<AgentIndex>,
    /// The agents that have brought tasks whose start is not known, since the last round.
    adopted: BitSet<AgentIndex>,
    /// The number of the latest round that was not halted.
    round: u64,
    /// The latest time that a round was given. Parking relies on time never going back.
    clock: Option<Instant>,
}

/// What catching up has cost.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CaughtUp {
    /// Agents that calls had changed.
    pub(super) changed: usize,
    /// Time spent in work that any thread could take.
    pub(super) parallel: Duration,
}

/// What a round that is about to plan has to do.
#[derive(Debug, Clone, Copy)]
pub(super) struct Work {
    pub(super) has_agents: bool,
    pub(super) has_requests: bool,
    pub(super) parallel: Duration,
}

/// What the ledger keeps of a round. Its offers come in with the next scan.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub(super) granted: RoundGrants,
    /// `None` if it visited no agents.
    pub(super) visits: Option<Visits>,
    /// The blocks of agents that got grants.
    pub(super) offered: Vec<(usize, u64)>,
    /// The members of open offers that could not be committed.
    pub(super) dropped: Vec<MemberId>,
}

impl Ledger {
    pub(super) fn new(config: &Config) -> Self {
        let minimum = Minimum::new(config.min_allocatable.clone());
        let (instant, date) = config
            .wall_clock
            .unwrap_or_else(|| (Instant::now(), SystemTime::now()));
        let settings = Settings {
            wall_clock: WallClock::new(instant, date),
            placement: config.placement,
            min_run_time: config.min_run_time,
            allocation_interval: config.allocation_interval,
            save_up_after: config.save_up_after,
        };
        Self {
            views: Views::default(),
            books: Books::new(
                minimum,
                config.excluded_names.clone(),
                config.back_off,
                config.share_half_life,
            ),
            parking: Parking::default(),
            requests: Requests::new(
                settings,
                Placer::new(config.placement, config.agent_order, config.seed),
            ),
            draining: Draining::default(),
            admission: Admission {
                filter_gpus: config.filter_gpu_resources,
                region: config.domain.as_ref().map(|domain| domain.region().into()),
                whitelist: None,
            },
            frameworks: Vec::new(),
            unscanned: BitSet::default(),
            unjudged: Default::default(),
            with_offers: BitSet::default(),
            adopted: BitSet::default(),
            round: 0,
            clock: None,
        }
    }

    pub(super) fn views(&self) -> &Views {
        &self.views
    }

    pub(super) fn books(&self) -> &Books {
        &self.books
    }

    pub(super) fn requests(&self) -> &Requests {
        &self.requests
    }

    pub(super) fn draining(&mut self) -> &mut Draining {
        &mut self.draining
    }

    pub(super) fn round(&self) -> u64 {
        self.round
    }

    /// The agents with an offer or a claim, in order.
    pub(super) fn agents_with_offers(&self) -> impl Iterator<Item = AgentIndex> {
        self.with_offers.iter()
    }

    /// Takes in every snapshot that is marked dirty.
    pub(super) fn catch_up(&mut self, shared: &Shared) -> CaughtUp {
        shared.frameworks.take_dirty(|block, bits| {
            ones(bits).for_each(|bit| self.follow_framework(shared, (block * 64 + bit) as u32))
        });
        while self.books.share_half_life().is_some()
            && let Some((id, held)) = shared.released.pop()
        {
            if self.views[AgentIndex(id.slot)].is_before(id) {
                self.books.count_unseen(&held);
            }
        }
        // Requests come before agents; see `Shared::swap_agent`.
        self.follow_requests(shared);
        let mut changed = 0;
        shared.agents.take_dirty(|block, bits| {
            changed += bits.count_ones() as usize;
            self.parking.wake_block((block, bits));
            self.unscanned.insert_block(block, bits);
        });
        let (blocks, began) = (self.unscanned.take_blocks(), Instant::now());
        if blocks.is_empty() {
            return CaughtUp::default();
        }
        let scan = Scan {
            admission: &self.admission,
            members: self.books.members(),
            has_preemptible_tasks: self.requests.has_preemptible_tasks(),
            counts_recent_use: self.books.share_half_life().is_some(),
            now: self.clock,
        };
        let changes = scan::refresh(shared, &mut self.views, &blocks, scan);
        let parallel = began.elapsed();
        self.book(&blocks, &changes);
        CaughtUp { changed, parallel }
    }

    fn follow_requests(&mut self, shared: &Shared) {
        let mut slots = Vec::new();
        shared.requests.take_dirty(|block, bits| {
            slots.extend(ones(bits).map(|bit| (block * 64 + bit) as u32))
        });
        for job in slots.chunks(64) {
            // Other threads wrote these. Asking for them all first lets the cache misses overlap.
            let pin = pin();
            let changed: Vec<_> = job
                .iter()
                .filter_map(|&slot| shared.requests.load(slot, &pin))
                .collect();
            changed.iter().for_each(|&request| prefetch(request));
            changed.iter().for_each(|request| {
                prefetch_counted(&request.terms);
                prefetch(&*request.terms);
                self.requests.prefetch(request.id);
            });
            for request in &changed {
                prefetch(&*request.terms.requested);
                self.books
                    .members()
                    .prefetch(request.terms.holder.member.index);
            }
            changed.iter().for_each(|request| {
                self.requests
                    .follow(request, self.books.members(), &self.views)
            });
        }
    }

    /// Takes in an agent that the ledger's holder has just swapped. A new one gets its view.
    pub(super) fn scan_one(&mut self, agent: &AgentState) {
        let (index, mut changes) = (agent.profile.id.index(), Changes::default());
        if index.0 as usize == self.views.len() {
            self.views
                .push(AgentView::new(agent, &self.admission, &mut changes));
        }
        let scan = Scan {
            admission: &self.admission,
            members: self.books.members(),
            has_preemptible_tasks: self.requests.has_preemptible_tasks(),
            counts_recent_use: self.books.share_half_life().is_some(),
            now: self.clock,
        };
        self.views[index].refresh(agent, scan, &mut changes);
        self.book(&[(index.0 as usize / 64, 1 << (index.0 % 64))], &[changes]);
        self.parking.wake(index);
    }

    fn book(&mut self, blocks: &[(usize, u64)], scanned: &[Changes]) {
        self.books.apply(scanned);
        self.requests
            .follow_scan(blocks, scanned, &self.books, &self.views);
        for changes in scanned {
            changes
                .draining
                .iter()
                .for_each(|&(agent, is_draining)| self.draining.note(agent, is_draining));
            changes
                .unjudged
                .iter()
                .for_each(|&agent| self.unjudged.0.insert(agent));
            changes
                .adopted
                .iter()
                .for_each(|&agent| self.adopted.insert(agent));
            for &(agent, has_offers) in &changes.offered {
                if has_offers {
                    self.with_offers.insert(agent)
                } else {
                    self.with_offers.remove(agent)
                }
            }
        }
    }

    pub(super) fn follow_framework(&mut self, shared: &Shared, slot: u32) {
        let pin = pin();
        let Some(framework) = shared.frameworks.load(slot, &pin) else {
            return;
        };
        self.frameworks
            .resize(self.frameworks.len().max(slot as usize + 1), None);
        let older = self.frameworks[slot as usize].replace(framework.clone());
        let older = older
            .unwrap_or_else(|| FrameworkState::unknown(framework.id, Arc::clone(&framework.name)));
        for member in framework.members_changed_since(&older) {
            self.books.update_member(framework, &member, &self.views);
            self.requests
                .follow_member(member.id.index, self.books.members(), &self.views);
        }
        if (framework.status, framework.inverse_generation)
            != (older.status, older.inverse_generation)
        {
            self.draining.revisit(
                framework
                    .members()
                    .map(|member| &self.books.members()[member.id.index]),
            );
        }
    }

    /// The framework's snapshot must then take the member.
    pub(super) fn open_member(&mut self, framework: FrameworkId, role: &Role) -> MemberId {
        self.books.open_member(framework, role)
    }

    /// Their frameworks' snapshots must then drop them.
    pub(super) fn close_idle_members(&mut self) -> Vec<Member> {
        self.books.close_idle_members()
    }

    pub(super) fn count_usage(&mut self, member: MemberIndex) {
        self.books.count_usage(member);
    }

    pub(super) fn set_quota(&mut self, role: &Role, quota: &Quota) {
        self.books.set_quota(role, quota);
        self.requests.note_new_quota();
    }

    /// Returns whether that is a change.
    pub(super) fn set_weight(&mut self, role: &Role, weight: f64) -> bool {
        self.books.set_weight(role, weight)
    }

    pub(super) fn set_whitelist(&mut self, whitelist: Option<Arc<BTreeSet<String>>>) {
        self.admission.whitelist = whitelist;
        for view in self.views.iter_mut() {
            if view.refresh_facts(&self.admission) {
                self.parking.wake(view.index);
                self.unjudged.0.insert(view.index);
                self.requests.note_redescribed(view.index);
            }
        }
    }

    /// `now`, or the latest time that a round was given if that is later.
    pub(super) fn time(&self, now: Instant) -> Instant {
        self.clock.map_or(now, |last| last.max(now))
    }

    pub(super) fn advance_clock(&mut self, now: Instant) -> Instant {
        *self.clock.insert(self.time(now))
    }

    /// Charges roles for what they have used until `now`. Call it after catching up.
    pub(super) fn pass_time(&mut self, now: Instant) {
        self.books.pass_time(now);
    }

    pub(super) fn recent_use(&mut self) -> BTreeMap<Role, Amounts> {
        self.books.recent_use()
    }

    pub(super) fn restore_recent_use(
        &mut self,
        by_role: impl Iterator<Item = (Role, Amounts)>,
        now: Instant,
    ) {
        self.books.restore_recent_use(by_role, now);
    }

    pub(super) fn take_endings(&mut self, now: Instant) -> Endings {
        self.requests.take_endings(now)
    }

    /// The tasks that still run although their gang is being evicted, each with that eviction's request.
    pub(super) fn take_late_tasks(&mut self, now: Instant) -> Vec<(HoldId, RequestId)> {
        self.requests.take_late_tasks(&self.views, now)
    }

    pub(super) fn note_eviction(&mut self, eviction: &Eviction) {
        self.requests.note_eviction(eviction, &self.views);
    }

    /// Wakes what time and the scan have made worth a look, and runs the match stage.
    pub(super) fn begin_round(&mut self, shared: &Shared, now: Instant) -> Work {
        // A recount costs a pass over the cluster, so a large one gets it ever more rarely.
        if cfg!(debug_assertions)
            && (self.views.len() <= 32 && self.books.members().len() <= 256
                || self.round.is_power_of_two())
        {
            assert_eq!(self.check_invariants(), Ok(()));
        }
        self.books.begin_round(now);
        if self.requests.has_waiting() {
            self.books.refresh();
        }
        if !self.adopted.is_empty() {
            for agent in self.adopted.take_blocks().into_iter().flat_map(indices) {
                self.views[agent].adopted_at = Some(now);
            }
            self.requests.note_adopted(now);
        }
        if let Some(released) = self.requests.begin_round(&self.books, &self.views, now) {
            released
                .into_iter()
                .for_each(|agent| self.parking.wake(agent));
            self.books.note_looser_quota();
        }
        self.prepare(shared, now)
    }

    /// The part of [`Self::begin_round`] that changes no decision, and that a rehearsal needs too.
    pub(super) fn prepare(&mut self, shared: &Shared, now: Instant) -> Work {
        let (has_agents, began) = (self.parking.begin_round(&self.books, now), Instant::now());
        if has_agents {
            let (classes, (unjudged, judged_through)) =
                (self.books.members().classes(), &mut self.unjudged);
            if std::mem::replace(judged_through, classes.latest()) != classes.latest() {
                unjudged.fill(self.views.len());
            }
            let due = unjudged
                .blocks()
                .map(|(block, bits)| (block, bits & self.parking.may_visit(block)));
            let due: Vec<_> = due.filter(|(_, bits)| *bits != 0).collect();
            due.iter()
                .for_each(|&(block, bits)| unjudged.remove_block(block, bits));
            scan::judge(shared, &mut self.views, &due, classes);
        }
        let parallel = began.elapsed();
        if has_agents || self.requests.has_waiting() {
            self.books.refresh();
        }
        Work {
            has_agents,
            has_requests: self.requests.has_work(),
            parallel,
        }
    }

    /// What the next round is planned on.
    pub(super) fn for_planning(
        &mut self,
        config: &Config,
        work: Work,
        now: Instant,
    ) -> (Inputs<'_>, &mut Requests) {
        let inputs = Inputs {
            books: &self.books,
            views: &self.views,
            parking: work.has_agents.then_some(&self.parking),
            order: VisitOrder {
                order: config.agent_order,
                seed: config.seed,
                round: self.round + 1,
            },
            now,
            allocation_interval: config.allocation_interval,
            always_backs_off: config.back_off.is_some(),
        };
        (inputs, &mut self.requests)
    }

    pub(super) fn end_round(&mut self, outcome: &Outcome, now: Instant) {
        self.round += 1;
        self.books.end_round(&outcome.granted, self.round, now);
        outcome
            .dropped
            .iter()
            .for_each(|&member| self.books.excuse(member));
        outcome
            .visits
            .iter()
            .for_each(|visits| self.parking.end_round(visits));
        for &(block, bits) in &outcome.offered {
            self.unscanned.insert_block(block, bits);
            self.draining.note_grants((block, bits));
        }
    }

    /// When a filter that stood in the way ends, or something falls due for a request.
    pub(super) fn next_wake(&self, now: Instant) -> Option<Instant> {
        [
            self.parking.next_wake(),
            self.draining.next_wake(),
            self.requests.next_round(now),
            self.next_shift_of_shares(now),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Recent use moves shares as time passes, which can give a waiting request the right to evict.
    fn next_shift_of_shares(&self, now: Instant) -> Option<Instant> {
        const LOOKS_PER_HALF_LIFE: u32 = 64;
        let period = self.books.share_half_life()? / LOOKS_PER_HALF_LIFE;
        let could_evict = self.requests.has_waiting() && self.requests.has_preemptible_tasks();
        now.checked_add(period.max(Duration::from_secs(1)))
            .filter(|_| could_evict)
    }

    /// Works the books out afresh from the views, and returns the first difference.
    pub(super) fn check_invariants(&self) -> Result<(), String> {
        self.books.check(&self.views)?;
        self.requests.check(&self.views)?;
        let misfiled = self
            .views
            .iter()
            .find(|view| view.offers.is_empty() == self.with_offers.contains(view.index));
        misfiled.map_or(Ok(()), |view| {
            Err(format!(
                "agent {} is wrongly filed as having offers or none",
                view.profile.id
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{AgentSpec, Allocator, FrameworkSpec, Usage};

    /// Each slip is one that a scan could make: a change that it reports twice, or not at all.
    #[test]
    fn the_recount_catches_a_slip_in_the_books() {
        let slips: [fn(&mut Ledger, &AgentState); 2] = [
            |ledger, agent| {
                ledger.views[AgentIndex(0)].holdings = None;
                ledger.scan_one(agent);
            },
            |ledger, _| ledger.views[AgentIndex(0)].holdings = None,
        ];
        for slip in slips {
            let (allocator, _events) = Allocator::new(Config::default().threads(1)).unwrap();
            let task = Usage::task("f", "a/b".parse().unwrap(), "cpus:1".parse().unwrap());
            allocator
                .add_agent(&AgentSpec::new("a", "cpus:4".parse().unwrap()).with_usage([task]))
                .unwrap();
            allocator
                .add_framework(FrameworkSpec::new("f", ["a/b".parse().unwrap()]))
                .unwrap();
            let ledger = &mut allocator.lock_current("test").ledger;
            assert_eq!(ledger.check_invariants(), Ok(()));
            slip(ledger, allocator.shared.agents.load(0, &pin()).unwrap());
            assert!(
                ledger
                    .check_invariants()
                    .unwrap_err()
                    .starts_with("the cluster's sums")
            );
        }
    }
}
