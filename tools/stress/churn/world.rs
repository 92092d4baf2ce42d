//! The simulated cluster that the clients of `churn` share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::Thread;

use crossbeam_queue::SegQueue;
use dashmap::DashMap;
use parking_lot::Mutex;

use crate::stress::fleet::Fleet;
use apportion::{
    AgentId, Allocator, Epoch, Event, FrameworkId, HoldId, Offer, Registration, Report, Resources,
};

/// An event that concerns a request.
pub(super) enum ForRequests {
    /// All of one request's offers in a round, since a gang's are answered together.
    Offers(Vec<Offer>),
    Eviction(AgentId, HoldId),
}

/// What the clients share.
pub(super) struct World<'a> {
    pub(super) allocator: Allocator,
    pub(super) fleet: Fleet<'a>,
    /// Chunks of offers that wait for a client.
    pub(super) offers: SegQueue<Vec<Event>>,
    pub(super) for_requests: SegQueue<ForRequests>,
    /// The shape of each kind of request.
    pub(super) shapes: Vec<Resources>,
    pub(super) agents: DashMap<AgentId, Arc<Mutex<SimulatedAgent>>>,
    /// Each registered framework's place in the fleet.
    pub(super) frameworks: DashMap<FrameworkId, usize>,
    /// Numbers the newcomers, so that no name comes back.
    pub(super) newcomers: AtomicU64,
    /// Set when a stretch ends.
    pub(super) resting: AtomicBool,
    pub(super) round_runner: Thread,
    pub(super) is_hotspot: bool,
    pub(super) tasks_per_client: usize,
}

/// What an agent knows of itself. A client locks it while playing that agent.
pub(super) struct SimulatedAgent {
    pub(super) agent: AgentId,
    /// Its place in the fleet.
    pub(super) index: usize,
    /// Its number, if it took another's place.
    pub(super) newcomer: Option<u64>,
    pub(super) epoch: Epoch,
    pub(super) has_left: bool,
    pub(super) total: Resources,
    pub(super) reports: u64,
    pub(super) operations: u64,
    pub(super) is_enlarged: bool,
    pub(super) reserved: Option<Resources>,
}

impl SimulatedAgent {
    pub(super) fn new(
        index: usize,
        newcomer: Option<u64>,
        total: &Resources,
        registration: &Registration,
    ) -> Self {
        Self {
            agent: registration.agent(),
            index,
            newcomer,
            epoch: registration.version().epoch(),
            has_left: false,
            total: total.clone(),
            reports: 0,
            operations: 0,
            is_enlarged: false,
            reserved: None,
        }
    }

    pub(super) fn next_report(&mut self) -> Report {
        self.reports += 1;
        Report::new(self.epoch, self.reports, self.total.clone()).with_processed(self.operations)
    }
}
