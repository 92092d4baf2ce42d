//! An allocator that tests drive by name, with a clock that they own.

use std::time::{Duration, Instant};

use apportion::{
    AgentId, AgentInfo, AgentOrder, AgentSpec, Allocator, Config, Disk, Event, Events,
    FrameworkCapability, FrameworkId, FrameworkSpec, HoldId, InverseOffer, Offer, Operation,
    Persistence, Quota, Refusal, RescindCause, Resources, Role, Task, Unavailability, Usage,
    Volume, VolumeMode,
};

pub(crate) fn bag(text: &str) -> Resources {
    text.parse().unwrap()
}

pub(crate) fn role(name: &str) -> Role {
    name.parse().unwrap()
}

pub(crate) fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) fn quota(guarantees: &str, limits: &str) -> Quota {
    Quota::default()
        .with_guarantees(guarantees.parse().unwrap())
        .with_limits(limits.parse().unwrap())
}

pub(crate) fn spec(name: &str, roles: &[&str]) -> FrameworkSpec {
    FrameworkSpec::new(name, roles.iter().map(|name| role(name)))
}

/// A framework with every capability.
pub(crate) fn capable(name: &str, roles: &[&str]) -> FrameworkSpec {
    spec(name, roles).with_capabilities(FrameworkCapability::ALL.iter().copied())
}

/// 100 of disk, reserved for `a`.
pub(crate) fn shared_volume() -> Resources {
    let disk = Disk::default()
        .with_persistence(Persistence::new("v"))
        .with_volume(Volume::new("data", VolumeMode::ReadWrite));
    let bare = bag("disk(a):100").iter().next().unwrap().to_builder();
    bare.disk(disk).shared(true).build().unwrap().into()
}

pub(crate) struct Rig {
    pub(crate) allocator: Allocator,
    pub(crate) events: Events,
    pub(crate) now: Instant,
    /// Every one so far, oldest first.
    pub(crate) offers: Vec<Offer>,
    /// Those of the last round.
    pub(crate) inverse_offers: Vec<InverseOffer>,
    /// Every task that has been evicted, oldest first.
    pub(crate) evicted: Vec<HoldId>,
    rescinds: Vec<(String, RescindCause)>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(Config::default())
    }

    pub(crate) fn with(config: Config) -> Self {
        let config = config.threads(1).agent_order(AgentOrder::ByName);
        let (allocator, events) = Allocator::new(config).unwrap();
        Self {
            allocator,
            events,
            now: Instant::now(),
            offers: Vec::new(),
            inverse_offers: Vec::new(),
            evicted: Vec::new(),
            rescinds: Vec::new(),
        }
    }

    pub(crate) fn add(&self, agent: &AgentSpec) -> AgentId {
        self.allocator.add_agent(agent).unwrap().agent()
    }

    pub(crate) fn agent(&self, name: &str, total: &str) -> AgentId {
        self.add(&AgentSpec::new(name, bag(total)))
    }

    pub(crate) fn described_agent(&self, info: AgentInfo) -> AgentId {
        let name = info.hostname().to_owned();
        self.add(&AgentSpec::new(&name, bag("cpus:1")).with_info(info))
    }

    /// An agent that is wholly used by one task.
    pub(crate) fn busy_agent(&self, name: &str, total: &str, (by, under): (&str, &str)) -> HoldId {
        let usage = [Usage::task(by, role(under), bag(total))];
        let agent = AgentSpec::new(name, bag(total)).with_usage(usage);
        self.allocator.add_agent(&agent).unwrap().holds()[0]
    }

    pub(crate) fn register(&self, spec: FrameworkSpec) -> FrameworkId {
        self.allocator.add_framework(spec).unwrap()
    }

    pub(crate) fn framework(&self, name: &str, roles: &[&str]) -> FrameworkId {
        self.register(spec(name, roles))
    }

    pub(crate) fn quota(&self, name: &str, guarantees: &str, limits: &str) {
        let quotas = [(role(name), quota(guarantees, limits))];
        self.allocator.force_quotas(quotas).unwrap();
    }

    pub(crate) fn weight(&self, name: &str, weight: f64) {
        self.allocator.set_weights([(role(name), weight)]).unwrap();
    }

    pub(crate) fn drain(&self, agent: AgentId) {
        let window = Some(Unavailability::new(0, None));
        self.allocator.set_unavailability(agent, window).unwrap();
    }

    pub(crate) fn decline(&self, offer: usize, refuse_seconds: u64) {
        let (offer, refusal) = (
            &self.offers[offer],
            Refusal::lasting(seconds(refuse_seconds)),
        );
        let declined = (self.allocator).decline(offer.framework(), offer.id(), refusal, self.now);
        declined.unwrap();
    }

    pub(crate) fn launch(&self, offer: usize, task: &str) -> HoldId {
        let (offer, launch) = (&self.offers[offer], Operation::launch(Task::new(bag(task))));
        let (framework, id) = (offer.framework(), offer.id());
        let accepted =
            (self.allocator).accept(framework, &[id], &[launch], Refusal::NONE, self.now);
        accepted.unwrap().holds().next().unwrap()
    }

    pub(crate) fn read_events(&mut self) {
        for event in self.events.try_recv().unwrap() {
            match event {
                Event::Offer(offer) => self.offers.push(offer),
                Event::InverseOffer(offer) => self.inverse_offers.push(offer),
                Event::Rescind(it) => {
                    let offer = self.offers.iter().find(|offer| offer.id() == it.offer);
                    let offer = offer.unwrap();
                    let place = format!("{} {}", offer.agent_name(), offer.role());
                    self.rescinds.push((place, it.cause));
                }
                Event::InverseRescind(it) => self.rescinds.push(("inverse".into(), it.cause)),
                Event::Eviction(it) => self.evicted.push(it.hold),
                other => panic!("unexpected {other:?}"),
            }
        }
    }

    /// Runs a round, and returns the agent, role and bag of each offer, by agent and then by grant.
    pub(crate) fn round(&mut self) -> Vec<(String, Resources)> {
        let first = self.offers.len();
        self.inverse_offers.clear();
        self.allocator.run_round(self.now);
        self.read_events();
        let place = |it: &Offer| format!("{} {}", it.agent_name(), it.role());
        let offers = self.offers[first..].iter();
        offers
            .map(|it| (place(it), it.resources().clone()))
            .collect()
    }

    /// Each offer is written as agent, role and bag: `a1 web cpus:2`.
    #[track_caller]
    pub(crate) fn assert_round(&mut self, expected: &[&str]) {
        let expected = expected.iter().map(|offer| offer.rsplit_once(' ').unwrap());
        let expected: Vec<_> = (expected.map(|(place, it)| (place.to_owned(), bag(it)))).collect();
        assert_eq!(self.round(), expected);
    }

    /// The rescinds since this was last asked, each as agent and role, or as `inverse`.
    #[track_caller]
    pub(crate) fn assert_rescinded(&mut self, cause: RescindCause, expected: &[&str]) {
        self.read_events();
        let mut rescinds = std::mem::take(&mut self.rescinds);
        rescinds.sort_by(|left, right| left.0.cmp(&right.0));
        let expected: Vec<_> = expected.iter().map(|it| (it.to_string(), cause)).collect();
        assert_eq!(rescinds, expected);
    }
}
