//! The ledger: everything that is derived from the snapshots, behind the one mutex.

use std::ops::{Deref, DerefMut};
use std::time::Instant;

use super::Config;
use super::allocator::Shared;
use super::draining::Draining;
use super::seats::Seating;
use super::timeouts::Timeouts;
use crate::policy::{Admission, AgentView, Changes, Minimum, Parking, Roster, Tally, Views, ones};
use crate::prefetch::{prefetch, prefetch_counted};
use crate::sync::{GateGuard, Pin, pin};

/// Hands out the slots of a table. Each use of a slot has its own tenancy, so old handles miss.
#[derive(Debug, Default)]
pub(super) struct Slots {
    used: u32,
    vacant: Vec<(u32, u32)>,
}

impl Slots {
    pub(super) fn occupied(&self) -> usize {
        self.used as usize - self.vacant.len()
    }

    /// The slot and tenancy that [`Self::take`] gives next.
    pub(super) fn next(&self) -> (u32, u32) {
        self.vacant.last().copied().unwrap_or((self.used, 0))
    }

    pub(super) fn take(&mut self) {
        self.used += u32::from(self.vacant.pop().is_none());
    }

    pub(super) fn vacate(&mut self, slot: u32, tenancy: u32) {
        self.vacant.push((slot, tenancy.wrapping_add(1)));
    }
}

/// Rounds wait until this many agents are registered, or until the deadline.
#[derive(Debug, Clone, Copy)]
pub(super) struct Recovery {
    pub(super) agents: usize,
    pub(super) until: Instant,
}

#[derive(Debug)]
pub(super) struct Ledger {
    pub(super) views: Views,
    pub(super) roster: Roster,
    pub(super) tally: Tally,
    pub(super) parking: Parking,
    pub(super) admission: Admission,
    pub(super) seating: Seating,
    pub(super) draining: Draining,
    pub(super) timeouts: Timeouts,
    pub(super) agent_slots: Slots,
    pub(super) registrations: u64,
    pub(super) rounds: u64,
    pub(super) paused: bool,
    pub(super) recovery: Option<Recovery>,
    /// The latest time that a round was given. Parking relies on time never going back.
    pub(super) clock: Option<Instant>,
}

impl Ledger {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            views: Views::default(),
            roster: Roster::new(Minimum::new(config.min_allocatable.clone())),
            tally: Tally::new(config.excluded_names.clone()),
            parking: Parking::default(),
            admission: Admission {
                filter_gpus: config.filter_gpu_resources,
                region: config.domain.as_ref().map(|domain| domain.region().into()),
                whitelist: None,
            },
            seating: Seating::default(),
            draining: Draining::default(),
            timeouts: Timeouts::default(),
            agent_slots: Slots::default(),
            registrations: 0,
            rounds: 0,
            paused: false,
            recovery: None,
            clock: None,
        }
    }

    /// Catches up with every snapshot that is marked dirty, and returns how many agents were.
    pub(super) fn fold(&mut self, shared: &Shared) -> usize {
        shared.frameworks.take_dirty(|word, bits| {
            ones(bits).for_each(|bit| self.follow_framework(shared, (word * 64 + bit) as u32));
        });
        let mut dirty = Vec::new();
        shared
            .agents
            .take_dirty(|word, bits| dirty.push((word, bits)));
        let scanned = self.scan(shared, &dirty);
        self.tally.settle(&self.roster);
        if scanned > 0 {
            self.close_idle_seats(shared);
        }
        scanned
    }

    /// Refreshes the views of these agents in parallel, then books the differences.
    fn scan(&mut self, shared: &Shared, agents: &[(usize, u64)]) -> usize {
        /// Scanning is so cheap that sharing out fewer jobs costs more than it saves.
        const FEWEST_SHARED_JOBS: usize = 4;
        let (mut views, admission) = (self.views.select(agents), &self.admission);
        let (scanned, per_job) = (views.len(), shared.config.agents_per_job);
        let spread = scanned / FEWEST_SHARED_JOBS >= per_job;
        let changes = shared
            .workers
            .map(spread, views.chunks_mut(per_job), |job| {
                let (pin, mut changes) = (pin(), Changes::with_capacity(job.len()));
                for at in 0..job.len() {
                    shared.look_ahead(&job[at..], &pin);
                    let view = &mut *job[at];
                    if let Some(agent) = shared.agents.load(view.slot, &pin) {
                        view.refresh(agent, admission, &mut changes);
                    }
                }
                changes
            });
        changes.iter().for_each(|each| self.book(each));
        agents
            .iter()
            .for_each(|&(word, bits)| self.parking.wake(word, bits));
        scanned
    }

    /// Refreshes one view, and books the difference with the `changes` that are already known.
    pub(super) fn scan_one(&mut self, shared: &Shared, slot: u32, mut changes: Changes) {
        if let Some(agent) = shared.agents.load(slot, &pin()) {
            let view = self.views.get_mut(slot);
            view.refresh(agent, &self.admission, &mut changes);
        }
        self.book(&changes);
        self.parking.wake(slot as usize / 64, 1 << (slot % 64));
    }

    fn book(&mut self, changes: &Changes) {
        self.tally.apply(&self.roster, changes);
        for &(slot, is_draining) in &changes.draining {
            self.draining.note(slot, is_draining);
        }
    }

    pub(super) fn follow_framework(&mut self, shared: &Shared, slot: u32) {
        if let Some(framework) = shared.frameworks.load(slot, &pin()) {
            self.tally.follow(&mut self.roster, framework);
            self.draining.revisit_all();
        }
    }

    /// The slots of the agents that `matters` picks. Only a round or the ledger's holder can give a
    /// seat its first hold on an agent, so after a fold no view misses one.
    pub(super) fn agents_where(&self, matters: impl Fn(&AgentView) -> bool) -> Vec<u32> {
        self.views
            .iter()
            .filter(|view| matters(view))
            .map(|view| view.slot)
            .collect()
    }
}

/// The ledger, held by a waiting call. Letting go of it wakes the driver and the receiver.
pub(super) struct Locked<'a> {
    ledger: GateGuard<'a, Ledger>,
    /// Declared last, so that wakers, which are the embedder's code, run after the unlock.
    _wake: WakeOnDrop<'a>,
}

struct WakeOnDrop<'a>(&'a Shared);

impl Drop for WakeOnDrop<'_> {
    fn drop(&mut self) {
        // A fold clears dirty marks that the driver would otherwise have woken for.
        self.0.stream.poke();
        self.0.stream.announce_events();
    }
}

impl Shared {
    /// Starts loading what later agents of a job will need: the view, and then what it points to.
    #[inline]
    pub(super) fn look_ahead(&self, job: &[&mut AgentView], pin: &Pin) {
        const DISTANCE: usize = 8;
        if let Some(view) = job.get(2 * DISTANCE) {
            prefetch::<AgentView>(view);
        }
        if let Some(view) = job.get(DISTANCE) {
            self.agents.prefetch(view.slot, pin);
            prefetch_counted(&view.profile);
        }
    }

    /// Takes the ledger as it is. Most callers want [`Self::lock_current`].
    pub(super) fn lock(&self) -> Locked<'_> {
        Locked {
            ledger: self.ledger.lock_for_call(),
            _wake: WakeOnDrop(self),
        }
    }

    /// Takes the ledger, and catches it up with every call that has returned.
    pub(super) fn lock_current(&self) -> Locked<'_> {
        let mut ledger = self.lock();
        ledger.fold(self);
        ledger
    }
}

impl Deref for Locked<'_> {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        &self.ledger
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Ledger {
        &mut self.ledger
    }
}
