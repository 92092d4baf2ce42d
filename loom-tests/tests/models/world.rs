//! One agent and one framework, for the models to race on.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use modelled::{
    Accepted, AgentId, AgentSnapshot, AgentSpec, Allocator, Config, Epoch, Event, Events,
    FrameworkCapability, FrameworkId, FrameworkSpec, HoldId, Offer, OfferError, OfferId, Operation,
    Quota, Refusal, Report, Request, RequestId, Reservation, ReservationKind, Resources, Role,
    Task, Usage,
};

use crate::explore::spawn;

pub(crate) const AN_HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn bag(text: &str) -> Resources {
    text.parse().unwrap()
}

pub(crate) fn role(name: &str) -> Role {
    name.parse().unwrap()
}

/// `plain`, and this many revocable cpus.
pub(crate) fn with_revocable(plain: &str, cpus: u32) -> Resources {
    &bag(plain) + &bag(&format!("cpus:{cpus}")).as_revocable()
}

pub(crate) fn reserved(text: &str, owner: &str) -> Resources {
    bag(text)
        .reserve(Reservation::new(ReservationKind::Dynamic, role(owner)))
        .unwrap()
}

pub(crate) fn launch(resources: Resources) -> [Operation; 1] {
    [Operation::launch(Task::new(resources))]
}

pub(crate) fn framework(name: &str, in_role: &str) -> FrameworkSpec {
    let capabilities = [
        FrameworkCapability::MultiRole,
        FrameworkCapability::RevocableResources,
    ];
    FrameworkSpec::new(name, [role(in_role)]).with_capabilities(capabilities)
}

/// Copies of a shape, in the role `r`.
pub(crate) fn copies(count: u32, shape: &str) -> Request {
    Request::new(role("r"), bag(shape)).with_count(count)
}

/// What a racing thread gets. The framework is `f`, in the role `r`.
#[derive(Clone)]
pub(crate) struct Handles {
    pub(crate) allocator: Allocator,
    pub(crate) agent: AgentId,
    pub(crate) epoch: Epoch,
    pub(crate) framework: FrameworkId,
    pub(crate) now: Instant,
}

impl Handles {
    pub(crate) fn round(&self) -> usize {
        self.allocator.run_round(self.now).offers
    }

    pub(crate) fn accept(&self, offer: OfferId, task: &str) -> Result<Accepted, OfferError> {
        self.allocator.accept(
            self.framework,
            &[offer],
            &launch(bag(task)),
            Refusal::NONE,
            self.now,
        )
    }

    pub(crate) fn limit(&self, limits: &str) {
        let quota = Quota::default().with_limits(limits.parse().unwrap());
        self.allocator.force_quotas([(role("r"), quota)]).unwrap();
    }

    pub(crate) fn request(&self, request: Request) -> RequestId {
        self.allocator
            .request(self.framework, request, self.now)
            .unwrap()
    }

    /// The copies that wait and those that are spent, for each request that has not ended.
    pub(crate) fn waiting_and_spent(&self) -> Vec<(u32, u32)> {
        self.allocator
            .requests()
            .map(|request| (request.waiting(), request.spent()))
            .collect()
    }

    /// The same handles, but for a new agent.
    pub(crate) fn add_agent(&self, spec: &AgentSpec) -> Self {
        let added = self.allocator.add_agent(spec).unwrap();
        Self {
            agent: added.agent(),
            epoch: added.version().epoch(),
            ..self.clone()
        }
    }

    /// The same handles, but for a new framework.
    pub(crate) fn add_framework(&self, spec: FrameworkSpec) -> Self {
        Self {
            framework: self.allocator.add_framework(spec).unwrap(),
            ..self.clone()
        }
    }

    /// Adds an agent with 4 cpus and one task, and returns the task.
    pub(crate) fn add_running(&self, name: &str, task: Usage) -> HoldId {
        let spec = AgentSpec::new(name, bag("cpus:4")).with_usage([task]);
        self.allocator.add_agent(&spec).unwrap().holds()[0]
    }

    /// The agent's first report.
    pub(crate) fn report(&self, total: &str) {
        self.allocator
            .report(self.agent, &Report::new(self.epoch, 1, bag(total)))
            .unwrap();
    }

    /// What is in offers and claims on all agents.
    pub(crate) fn all_offered(&self) -> Resources {
        self.allocator
            .agents()
            .fold(Resources::new(), |sum, agent| &sum + &agent.offered())
    }

    pub(crate) fn snapshot(&self) -> AgentSnapshot {
        self.allocator.agent(self.agent).unwrap()
    }

    /// Runs the two on their own threads.
    pub(crate) fn race<Left: Send + 'static, Right>(
        &self,
        left: impl FnOnce(&Self) -> Left + Send + 'static,
        right: impl FnOnce(&Self) -> Right,
    ) -> (Left, Right) {
        let theirs = self.clone();
        let left = spawn(move || left(&theirs));
        let right = right(self);
        (left.join().unwrap(), right)
    }
}

/// The receiver, which holds every event to G4.
pub(crate) struct Receiver {
    pub(crate) events: Events,
    shown: BTreeSet<OfferId>,
    pub(crate) rescinded: BTreeSet<OfferId>,
    pub(crate) dropped_operations: usize,
    pub(crate) evicted: Vec<HoldId>,
}

impl Receiver {
    pub(crate) fn new(events: Events) -> Self {
        Self {
            events,
            shown: BTreeSet::new(),
            rescinded: BTreeSet::new(),
            dropped_operations: 0,
            evicted: Vec::new(),
        }
    }

    /// Returns the new offers.
    pub(crate) fn take(&mut self) -> Vec<Offer> {
        let mut offers = Vec::new();
        for event in self.events.try_recv().unwrap() {
            match event {
                Event::Offer(offer) => {
                    assert!(self.shown.insert(offer.id()), "an offer was shown twice");
                    offers.push(offer);
                }
                Event::Rescind(rescind) => {
                    assert!(
                        self.shown.contains(&rescind.offer),
                        "a rescind came before its offer"
                    );
                    assert!(
                        self.rescinded.insert(rescind.offer),
                        "an offer was rescinded twice"
                    );
                }
                Event::OperationDropped(_) => self.dropped_operations += 1,
                Event::Eviction(eviction) => self.evicted.push(eviction.hold),
                other => panic!("unexpected {other:?}"),
            }
        }
        offers
    }

    /// Runs a round, and returns the sum of what it offers.
    pub(crate) fn next_round(&mut self, world: &Handles) -> Resources {
        self.take();
        world.round();
        self.take().iter().map(Offer::resources).sum()
    }

    pub(crate) fn one_offer(&mut self, world: &Handles) -> OfferId {
        world.round();
        let offers = self.take();
        assert_eq!(offers.len(), 1);
        offers[0].id()
    }

    /// Gets an offer, and launches one task on it.
    pub(crate) fn running(&mut self, world: &Handles, task: &str) -> HoldId {
        world
            .accept(self.one_offer(world), task)
            .unwrap()
            .holds()
            .next()
            .unwrap()
    }

    /// For models that answer no offer: what the receiver thinks is outstanding, is.
    pub(crate) fn assert_agrees_with(&mut self, world: &Handles) {
        self.take();
        let agents: Vec<_> = world.allocator.agents().collect();
        let outstanding = agents
            .iter()
            .flat_map(AgentSnapshot::offers)
            .map(Offer::id)
            .collect();
        assert_eq!(&self.shown - &self.rescinded, outstanding);
    }
}

pub(crate) fn config() -> Config {
    Config::default().threads(1)
}

pub(crate) fn world(total: Resources) -> (Handles, Receiver) {
    world_with(config(), total)
}

/// A world whose framework has suppressed open offers, and so gets only what it requests.
pub(crate) fn requesting(config: Config, total: &str) -> (Handles, Receiver) {
    let (world, receiver) = world_with(config, bag(total));
    world.allocator.suppress(world.framework, &[]).unwrap();
    (world, receiver)
}

pub(crate) fn world_with(config: Config, total: Resources) -> (Handles, Receiver) {
    let (allocator, events) = Allocator::new(config).unwrap();
    let added = allocator.add_agent(&AgentSpec::new("a", total)).unwrap();
    let framework = allocator.add_framework(framework("f", "r")).unwrap();
    let (agent, epoch) = (added.agent(), added.version().epoch());
    (
        Handles {
            allocator,
            agent,
            epoch,
            framework,
            now: Instant::now(),
        },
        Receiver::new(events),
    )
}

pub(crate) fn is_stale<Out>(outcome: &Result<Out, OfferError>) -> bool {
    matches!(outcome, Err(OfferError::Stale { offered, current, .. }) if offered < current)
}
