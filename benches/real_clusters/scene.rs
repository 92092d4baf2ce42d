//! Clusters that differ from the plain one in named ways, and the turn that is timed on them.

use std::fmt::Debug;
use std::hash::BuildHasher;
use std::str::FromStr;
use std::time::{Duration, Instant};

use apportion::FrameworkCapability::{GpuResources, MultiRole};
use apportion::{
    AgentInfo, AgentSpec, Allocator, Batch, Config, Constraint, Events, FrameworkId, FrameworkSpec,
    Offer, Quota, Refusal, Resources, Role, Subject, Usage,
};
use foldhash::quality::FixedState;

pub(crate) const AGENT: &str = "cpus:24;mem:4096;disk:4096;ports:[31000-32000]";
const RACKS: usize = 100;

pub(crate) fn parse<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub(crate) fn role(index: usize) -> Role {
    parse(&format!("role-{index}"))
}

/// One way in which a cluster is not plain. Any of them can be mixed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Difference {
    /// Each agent also has a reservation for one role. Every fourth has GPUs, which every tenth
    /// framework may use.
    Reserved,
    /// Roles have a parent, and each agent has nothing but a reservation for one of them.
    NestedReserved,
    /// Each framework wants one rack.
    Constrained,
    /// Every other framework has a hostname pattern that nothing matches.
    Unmatched,
    /// Every agent has GPUs, and one framework in a hundred may use them.
    FewTakeGpus,
    /// Agents have revocable cpus, which no framework may use.
    UnwantedRevocable,
    /// Agents have one cpu free, and all frameworks but one want at least two.
    Crumbs,
    /// All frameworks but one have a minimum of their own, which no agent meets.
    Minimums,
    /// All roles but one in a hundred are limited to one agent's cpus.
    CpuLimits,
    /// Every other role is limited to one agent's cpus and memory. Agents have `net` as well.
    HalfCapped,
    /// One role's guarantee exceeds the cluster, and the others are guaranteed a GPU.
    Unmet,
    /// Every role is limited to one agent's cpus and memory.
    AllCapped,
    /// Agents have a cpu that is reserved for a role with no framework.
    AbsentReservation,
    /// Agents have `net`, which no quota names.
    Net,
}
use Difference::*;

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) agents: usize,
    pub(crate) frameworks: usize,
    pub(crate) differences: &'static [Difference],
}

impl Layout {
    /// With a framework for every ten agents.
    pub(crate) fn new(agents: usize, differences: &'static [Difference]) -> Self {
        Self {
            agents,
            frameworks: agents.div_ceil(10),
            differences,
        }
    }

    fn has(&self, difference: Difference) -> bool {
        self.differences.contains(&difference)
    }

    fn role(&self, index: usize) -> Role {
        match self.has(NestedReserved) {
            true => parse(&format!("org/{}", role(index))),
            false => role(index),
        }
    }

    fn total(&self, index: usize) -> Resources {
        let owner = self.role(index % self.frameworks);
        let reservation = format!("cpus({owner}):4;mem({owner}):1024");
        let has_gpus = self.has(FewTakeGpus) || self.has(Reserved) && index.is_multiple_of(4);
        let parts = [
            (!self.has(NestedReserved) || self.has(Reserved), AGENT),
            (self.has(Reserved) || self.has(NestedReserved), &reservation),
            (has_gpus, "gpus:4"),
            (self.has(HalfCapped) || self.has(Net), "net:1000"),
            (self.has(AbsentReservation), "cpus(absent):1"),
        ];
        let mut total = Resources::new();
        for (_, part) in parts.into_iter().filter(|(applies, _)| *applies) {
            total += &parse(part);
        }
        if self.has(UnwantedRevocable) {
            total += &parse::<Resources>("cpus:4").as_revocable();
        }
        total
    }

    pub(crate) fn agent(&self, index: usize) -> AgentSpec {
        let info = AgentInfo::new(&format!("node-{index}.dc1.example.com"))
            .with_attributes(parse(&format!("rack:r{}", index % RACKS)));
        let tenant = || Usage::task("tenant", parse("tenant"), parse("cpus:23"));
        AgentSpec::new(&format!("agent-{index}"), self.total(index))
            .with_info(info)
            .with_usage(self.has(Crumbs).then(tenant))
    }

    fn framework(&self, index: usize) -> FrameworkSpec {
        let role = self.role(index);
        let mut spec = FrameworkSpec::new(&format!("framework-{index}"), [role.clone()]);
        let takes_gpus = self.has(Reserved) && index.is_multiple_of(10)
            || self.has(FewTakeGpus) && index.is_multiple_of(100);
        if takes_gpus {
            spec = spec.with_capabilities([MultiRole, GpuResources]);
        }
        let mut tests = Vec::new();
        if self.has(Constrained) {
            let rack = Subject::Attribute("rack".to_owned());
            tests.push(Constraint::equals(rack, &format!("r{}", index % RACKS)));
        }
        if self.has(Unmatched) && index % 2 == 1 {
            let pattern = format!(r"db{index}-[0-9]+\.dc2\.example\.com");
            tests.push(Constraint::matches(Subject::Hostname, &pattern).unwrap());
        }
        if !tests.is_empty() {
            spec = spec.with_constraints(role.clone(), [tests]);
        }
        if self.has(Minimums) && index > 0 {
            spec =
                spec.with_min_allocatable(role.clone(), [parse(&format!("cpus:{}", 24 + index))]);
        }
        if self.has(Crumbs) && index > 0 {
            spec = spec.with_min_allocatable(role, [parse("cpus:2")]);
        }
        spec
    }

    fn quota(&self, index: usize) -> Quota {
        let limits = if self.has(AllCapped) || self.has(HalfCapped) && index % 2 == 1 {
            "cpus:24;mem:4096"
        } else if self.has(CpuLimits) && !index.is_multiple_of(100) {
            "cpus:24"
        } else {
            ""
        };
        let guarantees = match (self.has(Unmet), index) {
            (false, _) => String::new(),
            (true, 0) => format!("cpus:{};mem:{}", self.agents * 48, self.agents * 8192),
            (true, _) => "gpus:1".to_owned(),
        };
        Quota::default()
            .with_guarantees(parse(&guarantees))
            .with_limits(parse(limits))
    }
}

/// An allocator under a paused clock.
pub(crate) struct Scene {
    pub(crate) allocator: Allocator,
    pub(crate) frameworks: Vec<FrameworkId>,
    pub(crate) now: Instant,
    events: Events,
}

impl Scene {
    pub(crate) fn empty(threads: usize) -> Self {
        Self::with_config(Config::default().threads(threads))
    }

    pub(crate) fn with_config(config: Config) -> Self {
        let (allocator, events) = Allocator::new(config).unwrap();
        Self {
            allocator,
            frameworks: Vec::new(),
            now: Instant::now(),
            events,
        }
    }

    pub(crate) fn new(layout: Layout, threads: usize) -> Self {
        Self::with_agents(layout, threads, |index| layout.agent(index))
    }

    /// Adds the agents, then quota, then the frameworks.
    pub(crate) fn with_agents(
        layout: Layout,
        threads: usize,
        agent: impl Fn(usize) -> AgentSpec,
    ) -> Self {
        let mut scene = Self::empty(threads);
        for index in 0..layout.agents {
            scene.allocator.add_agent(&agent(index)).unwrap();
        }
        let quotas = (0..layout.frameworks).map(|index| (layout.role(index), layout.quota(index)));
        let quotas = quotas.filter(|(_, quota)| !quota.is_empty());
        scene.allocator.force_quotas(quotas).unwrap();
        let add = |index| scene.allocator.add_framework(layout.framework(index));
        scene.frameworks = (0..layout.frameworks).flat_map(add).collect();
        assert_eq!(scene.frameworks.len(), layout.frameworks);
        scene
    }

    /// Runs a round, and returns its events with the time until they were in hand.
    pub(crate) fn round(&mut self) -> (Batch, Duration) {
        let began = Instant::now();
        self.allocator.run_round(self.now);
        (self.events.try_recv().unwrap(), began.elapsed())
    }

    pub(crate) fn decline(&self, offer: &Offer, refusal: Refusal) {
        self.allocator
            .decline(offer.framework(), offer.id(), refusal, self.now)
            .unwrap();
    }

    /// A round, then a decline of every offer. Only the round is timed.
    pub(crate) fn turn(&mut self, refusal: Refusal) -> (Batch, Duration) {
        let (batch, took) = self.round();
        batch.offers().for_each(|each| self.decline(each, refusal));
        (batch, took)
    }
}

/// A hash of who was offered what in which round. Two builds that decide alike give the same.
#[derive(Default)]
pub(crate) struct Digest {
    pub(crate) sum: u64,
    rounds: u64,
}

impl Digest {
    /// A sum, so that the order of a round's offers does not matter.
    pub(crate) fn add(&mut self, batch: &Batch) {
        self.rounds += 1;
        for offer in batch.offers() {
            let (agent, role) = (offer.agent_name(), offer.role().as_str());
            let what = (self.rounds, agent, role, offer.resources().to_string());
            self.sum = self.sum.wrapping_add(FixedState::default().hash_one(what));
        }
    }
}
