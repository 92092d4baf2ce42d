//! An allocator with a clock of its own, and short ways to spell resources.

mod bags;
mod interlude;

use std::fmt::{Debug, Display};
use std::ops::Deref;
use std::time::{Duration, Instant};

use apportion::{
    AgentId, AgentSnapshot, AgentSpec, Allocator, Applied, Config, DropCause, Epoch, Event, Events,
    FrameworkCapability, FrameworkId, FrameworkSpec, HoldId, Offer, OfferError, OfferId, Operation,
    OperationError, Refusal, Report, RescindCause, Resources, RoleMetrics, Task,
};

pub(crate) use bags::*;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// A framework in one role, with every capability.
pub(crate) fn framework(name: &str, in_role: &str) -> FrameworkSpec {
    FrameworkSpec::new(name, [role(in_role)])
        .with_capabilities(FrameworkCapability::ALL.iter().copied())
}

pub(crate) fn launch(resources: Resources) -> Operation {
    Operation::launch(Task::new(resources))
}

#[track_caller]
pub(crate) fn assert_refused<T: Debug, E: Display>(result: Result<T, E>, because: &str) {
    match result {
        Ok(done) => panic!("expected a refusal with {because:?}, got {done:?}"),
        Err(error) => assert!(error.to_string().contains(because), "refused with: {error}"),
    }
}

pub(crate) fn is_stale<T>(result: &Result<T, OfferError>) -> bool {
    matches!(result, Err(OfferError::Stale { .. }))
}

/// Derefs to its allocator, which runs rounds on the calling thread.
pub(crate) struct Rig {
    pub(crate) allocator: Allocator,
    pub(crate) events: Events,
    pub(crate) now: Instant,
}

impl Deref for Rig {
    type Target = Allocator;

    fn deref(&self) -> &Allocator {
        &self.allocator
    }
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(Config::default())
    }

    pub(crate) fn with(config: Config) -> Self {
        let (allocator, events) = Allocator::new(config.threads(1)).unwrap();
        Self {
            allocator,
            events,
            now: Instant::now(),
        }
    }

    /// With one agent, and the framework `f` in the role `a`.
    pub(crate) fn serving(total: Resources) -> (Self, AgentId, FrameworkId) {
        Self::new().and_serving(total)
    }

    pub(crate) fn and_serving(self, total: Resources) -> (Self, AgentId, FrameworkId) {
        let (agent, framework) = (self.add("agent", total), self.join("f", "a"));
        (self, agent, framework)
    }

    pub(crate) fn add(&self, name: &str, total: Resources) -> AgentId {
        self.add_agent(&AgentSpec::new(name, total))
            .unwrap()
            .agent()
    }

    pub(crate) fn join(&self, name: &str, role: &str) -> FrameworkId {
        self.add_framework(framework(name, role)).unwrap()
    }

    #[track_caller]
    pub(crate) fn state(&self, agent: AgentId) -> AgentSnapshot {
        self.agent(agent).expect("the agent is registered")
    }

    pub(crate) fn total(&self, agent: AgentId) -> Resources {
        self.state(agent).total().clone()
    }

    pub(crate) fn free(&self, agent: AgentId) -> Resources {
        self.state(agent).free().clone()
    }

    pub(crate) fn used(&self, agent: AgentId) -> Resources {
        self.state(agent).used().clone()
    }

    pub(crate) fn epoch(&self, agent: AgentId) -> Epoch {
        self.state(agent).version().epoch()
    }

    #[track_caller]
    pub(crate) fn figures(&self, of_role: &str) -> RoleMetrics {
        let mut roles = self.metrics(self.now).roles.into_iter();
        roles.find(|each| each.role == role(of_role)).unwrap()
    }

    /// The numbers of the operations that the agent has yet to confirm.
    pub(crate) fn unacknowledged(&self, agent: AgentId) -> Vec<u64> {
        let state = self.state(agent);
        state
            .unacknowledged()
            .iter()
            .map(|sent| sent.number())
            .collect()
    }

    /// The agent's next report, which has seen no operation.
    pub(crate) fn next_report(&self, agent: AgentId, total: Resources) -> Report {
        Report::new(
            self.epoch(agent),
            self.state(agent).last_report() + 1,
            total,
        )
    }

    /// Sends the agent's next report.
    #[track_caller]
    pub(crate) fn tell(&self, agent: AgentId, total: Resources, processed: u64, failed: &[u64]) {
        let report = self.next_report(agent, total).with_processed(processed);
        self.report(agent, &report.with_failed(failed.iter().copied()))
            .unwrap();
    }

    pub(crate) fn drain(&mut self) -> Vec<Event> {
        self.events.try_recv().unwrap().into_iter().collect()
    }

    /// The rescinds that are waiting. Other events are discarded.
    pub(crate) fn rescinds(&mut self) -> Vec<(OfferId, RescindCause)> {
        let rescind = |event| match event {
            Event::Rescind(rescind) => Some((rescind.offer, rescind.cause)),
            _ => None,
        };
        self.drain().into_iter().filter_map(rescind).collect()
    }

    /// The dropped operations that are waiting. Other events are discarded.
    pub(crate) fn drops(&mut self) -> Vec<(u64, DropCause)> {
        let dropped = |event| match event {
            Event::OperationDropped(each) => Some((each.operation.number(), each.cause)),
            _ => None,
        };
        self.drain().into_iter().filter_map(dropped).collect()
    }

    /// Runs a round, and returns the offers that are waiting. Other events are discarded.
    pub(crate) fn round(&mut self) -> Vec<Offer> {
        self.run_round(self.now);
        self.events.try_recv().unwrap().offers().cloned().collect()
    }

    /// As [`Self::round`], with only the resources.
    pub(crate) fn offered(&mut self) -> Vec<Resources> {
        self.round()
            .iter()
            .map(|offer| offer.resources().clone())
            .collect()
    }

    /// Runs a round that must make exactly one offer.
    #[track_caller]
    pub(crate) fn offer(&mut self) -> Offer {
        let [offer] = self.round().try_into().expect("exactly one offer");
        offer
    }

    /// Has the only agent offered in two parts, the second of which is `second`.
    #[track_caller]
    pub(crate) fn split_offers(&mut self, second: Resources) -> [Offer; 2] {
        let task = self.start(second);
        let first = self.offer();
        self.release(task).unwrap();
        [first, self.offer()]
    }

    /// Accepts an offer without a filter.
    pub(crate) fn try_spend(
        &self,
        offer: &Offer,
        operations: &[Operation],
    ) -> Result<Vec<Result<Applied, OperationError>>, OfferError> {
        let (framework, offers) = (offer.framework(), [offer.id()]);
        let accepted = self.accept(framework, &offers, operations, Refusal::NONE, self.now)?;
        Ok(accepted.results().to_vec())
    }

    /// Accepts a live offer with operations that must all succeed.
    #[track_caller]
    pub(crate) fn spend(&self, offer: &Offer, operations: &[Operation]) -> Vec<Applied> {
        let results = self.try_spend(offer, operations).unwrap();
        results.into_iter().collect::<Result<_, _>>().unwrap()
    }

    /// Spends the next offer on one operation.
    #[track_caller]
    pub(crate) fn attempt(&mut self, operation: Operation) -> Result<Applied, OperationError> {
        let offer = self.offer();
        self.try_spend(&offer, &[operation]).unwrap().remove(0)
    }

    /// Spends the next offer on one task.
    #[track_caller]
    pub(crate) fn start(&mut self, resources: Resources) -> HoldId {
        self.attempt(launch(resources)).unwrap().holds()[0]
    }

    #[track_caller]
    pub(crate) fn refuse(&self, offer: &Offer, duration: Duration) {
        self.decline(
            offer.framework(),
            offer.id(),
            Refusal::lasting(duration),
            self.now,
        )
        .unwrap();
    }

    pub(crate) fn as_operator(
        &self,
        agent: AgentId,
        operation: Operation,
    ) -> Result<Applied, OperationError> {
        self.operate(agent, &operation, self.now)
    }
}
