//! A cluster whose frameworks only request, and the tick that is timed on it.
//!
//! In a tick of 100 ms ten tasks end, as many requests are made as were served, a round runs, and its
//! offers are launched.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use apportion::{
    AgentId, AgentInfo, AgentSpec, Config, Constraint, Event, FrameworkSpec, HoldId, Operation,
    Placement, Quota, Refusal, Request, Resources, Role, Subject, Usage,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::scene::{Scene, parse};

pub(crate) const TASKS_PER_TICK: usize = 10;
const TICK: Duration = Duration::from_millis(100);
const AGENT_CPUS: u32 = 32;
const AGENTS_PER_RACK: usize = 40;

/// One way in which a site is not plain. Any of them can be mixed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Difference {
    /// No cpu is free. Otherwise a quarter are.
    Full,
    /// A request waits for each agent.
    Backlog,
    /// Each request has its own amount of memory.
    Unlike,
    /// Each role is limited to the cpus that it has at first.
    AtLimit,
    /// The backlog is old enough to save up.
    Overdue,
    /// Each request names one hostname.
    Hostnames,
    /// The placement is `least_stranded`, and each request names one rack.
    Racks,
    /// A gang for every 50 agents waits for four fifths of one rack.
    RackGangs,
    /// As many gangs want five zones, and there are three.
    HopelessGangs,
    /// No task ends by itself, and each new request evicts by its priority.
    Evicting,
    /// The same by the guarantee of a role that has nothing at first.
    Reclaiming,
    /// Every other role is guaranteed the cpus that it has at first.
    Guarantees,
    /// Roles have three levels.
    DeepRoles,
    /// In each tick one agent leaves with its tasks, and one like it comes.
    Churn,
    /// One more framework takes open offers, and never answers.
    Hoarder,
}
use Difference::*;

pub(crate) struct Site {
    pub(crate) scene: Scene,
    differences: Vec<Difference>,
    random: ChaCha8Rng,
    roles: Vec<Role>,
    /// The oldest is first.
    agents: VecDeque<AgentId>,
    agent_count: usize,
    running: Vec<HoldId>,
    /// How many requests the next tick makes.
    due: usize,
    made: u32,
}

impl Site {
    pub(crate) fn new(agents: usize, frameworks: usize, differences: Vec<Difference>) -> Self {
        let placement = match differences.contains(&Racks) {
            true => Placement::LeastStranded,
            false => Placement::Pack,
        };
        let is_deep = differences.contains(&DeepRoles);
        let role = |index: usize| match is_deep {
            true => parse(&format!(
                "org-{}/team-{}/job-{index}",
                index / 100,
                index / 10
            )),
            false => crate::scene::role(index),
        };
        let mut site = Self {
            scene: Scene::with_config(Config::default().threads(1).placement(placement)),
            differences,
            random: ChaCha8Rng::seed_from_u64(0),
            roles: (0..=frameworks).map(role).collect(),
            agents: VecDeque::new(),
            agent_count: agents,
            running: Vec::new(),
            due: TASKS_PER_TICK,
            made: 0,
        };
        site.add_frameworks();
        (0..agents).for_each(|index| site.add_agent(index));
        site.set_quotas();
        site.add_backlog();
        site
    }

    fn has(&self, difference: Difference) -> bool {
        self.differences.contains(&difference)
    }

    fn evicts(&self) -> bool {
        self.has(Evicting) || self.has(Reclaiming)
    }

    /// The last framework is the one that reclaims. It is never drawn.
    fn last_framework(&self) -> usize {
        self.roles.len() - 1
    }

    fn add_frameworks(&mut self) {
        let allocator = &self.scene.allocator;
        for (index, role) in self.roles.iter().enumerate() {
            let spec = FrameworkSpec::new(&format!("framework-{index}"), [role.clone()]);
            let spec = spec.with_suppressed([role.clone()]);
            self.scene
                .frameworks
                .push(allocator.add_framework(spec).unwrap());
        }
        if self.has(Hoarder) {
            let spec = FrameworkSpec::new("hoarder", [parse("hoarder")]);
            allocator.add_framework(spec).unwrap();
        }
    }

    /// One of twelve shapes, with at most this many cpus.
    fn draw_shape(&mut self, most: u32) -> (u32, u32) {
        let cpus = 1 << self.random.random_range(0..=most.min(8).ilog2());
        (cpus, cpus * (1024 << self.random.random_range(0..3)))
    }

    fn add_agent(&mut self, index: usize) {
        let mut left = if self.has(Full) {
            AGENT_CPUS
        } else {
            AGENT_CPUS * 3 / 4
        };
        let mut usage = Vec::new();
        while left > 0 {
            let (cpus, mem) = self.draw_shape(left);
            let owner = self.random.random_range(0..self.last_framework());
            let needs = parse(&format!("cpus:{cpus};mem:{mem}"));
            let task = Usage::task(
                &format!("framework-{owner}"),
                self.roles[owner].clone(),
                needs,
            );
            usage.push(task.with_preemptible(self.evicts()));
            left -= cpus;
        }
        let place = index % self.agent_count;
        let rack = place / AGENTS_PER_RACK;
        let attributes = parse(&format!("rack:r{rack};zone:z{}", rack % 3));
        let spec = AgentSpec::new(&format!("agent-{index}"), parse("cpus:32;mem:131072"))
            .with_info(AgentInfo::new(&format!("node-{place}")).with_attributes(attributes))
            .with_usage(usage);
        let added = self.scene.allocator.add_agent(&spec).unwrap();
        self.agents.push_back(added.agent());
        self.running.extend(added.holds());
    }

    fn set_quotas(&mut self) {
        let metrics = self.scene.allocator.metrics(self.scene.now);
        let cpus_of: BTreeMap<_, _> = metrics
            .roles
            .iter()
            .filter_map(|role| Some((&role.role, role.consumed.get("cpus")?)))
            .collect();
        let mut quotas = Vec::new();
        for (index, role) in self.roles.iter().enumerate() {
            let mut quota = Quota::default();
            if let Some(cpus) = cpus_of.get(role) {
                let at_first = || parse(&format!("cpus:{cpus}"));
                if self.has(AtLimit) {
                    quota = quota.with_limits(at_first());
                }
                if self.has(Guarantees) && index % 2 == 0 {
                    quota = quota.with_guarantees(at_first());
                }
            } else if self.has(Reclaiming) {
                quota = quota.with_guarantees(parse(&format!("cpus:{}", self.agent_count * 4)));
            }
            quotas.push((role.clone(), quota));
        }
        quotas.extend(guarantees_above(&quotas));
        quotas.retain(|(_, quota)| !quota.is_empty());
        self.scene.allocator.force_quotas(quotas).unwrap();
    }

    fn add_backlog(&mut self) {
        for _ in (0..self.agent_count)
            .filter(|_| self.has(Backlog))
            .collect::<Vec<_>>()
        {
            let owner = self.random.random_range(0..self.last_framework());
            let request = self.draw_request(owner).with_preemptible(self.evicts());
            self.ask(owner, request);
        }
        for owner in (0..self.last_framework())
            .cycle()
            .take(self.agent_count / 50)
        {
            let gang =
                Request::new(self.roles[owner].clone(), parse("cpus:8;mem:8192")).with_gang(true);
            if self.has(RackGangs) {
                self.ask(owner, gang.with_count(128).with_same("rack"));
            } else if self.has(HopelessGangs) {
                self.ask(owner, gang.with_count(5).with_apart("zone"));
            }
        }
        self.scene.round();
        if self.has(Overdue) {
            self.scene.now += Duration::from_secs(120);
        }
    }

    fn draw_request(&mut self, owner: usize) -> Request {
        let (cpus, mem) = self.draw_shape(8);
        self.made += 1;
        let less = if self.has(Unlike) {
            f64::from(self.made) / 1000.0
        } else {
            0.0
        };
        let shape: Resources = parse(&format!("cpus:{cpus};mem:{:.3}", f64::from(mem) - less));
        let place = self.random.random_range(0..self.agent_count);
        let test = if self.has(Hostnames) {
            Some(Constraint::equals(
                Subject::Hostname,
                &format!("node-{place}"),
            ))
        } else {
            let rack = format!("r{}", place / AGENTS_PER_RACK);
            self.has(Racks)
                .then(|| Constraint::equals(Subject::Attribute("rack".into()), &rack))
        };
        Request::new(self.roles[owner].clone(), shape).with_constraints(test.map(|test| vec![test]))
    }

    fn ask(&self, owner: usize, request: Request) {
        let Scene {
            allocator,
            frameworks,
            now,
            ..
        } = &self.scene;
        allocator.request(frameworks[owner], request, *now).unwrap();
    }

    /// Returns how long its round took, and how many tasks that placed.
    pub(crate) fn tick(&mut self) -> (Duration, usize) {
        self.scene.now += TICK;
        if self.has(Churn) {
            self.replace_an_agent();
        }
        if !self.evicts() {
            self.end_tasks();
        }
        for _ in 0..self.due {
            let owner = match self.has(Reclaiming) {
                true => self.last_framework(),
                false => self.random.random_range(0..self.last_framework()),
            };
            let request = self
                .draw_request(owner)
                .with_priority(self.has(Evicting).into());
            self.ask(owner, request);
        }
        let (took, placed) = self.round_and_answers();
        // Without a backlog, a request that has to wait would leave the cluster ever emptier.
        if self.has(Backlog) && !self.evicts() {
            self.due = placed;
        }
        (took, placed)
    }

    fn replace_an_agent(&mut self) {
        let index = self
            .scene
            .allocator
            .agent(self.agents[self.agents.len() - 1])
            .unwrap();
        let index: usize = parse(index.name().trim_start_matches("agent-"));
        let oldest = self.agents.pop_front().unwrap();
        self.scene.allocator.remove_agent(oldest).unwrap();
        self.add_agent(index + 1);
    }

    fn end_tasks(&mut self) {
        let mut ended = 0;
        while ended < TASKS_PER_TICK {
            let at = self.random.random_range(0..self.running.len());
            // The task may have left with its agent.
            let version = self.scene.allocator.release(self.running.swap_remove(at));
            ended += usize::from(version.is_some());
        }
    }

    fn round_and_answers(&mut self) -> (Duration, usize) {
        let (batch, took) = self.scene.round();
        let Scene { allocator, now, .. } = &self.scene;
        let mut answers = BTreeMap::<_, Vec<_>>::new();
        for event in &batch {
            match event {
                Event::Eviction(eviction) => _ = allocator.release(eviction.hold),
                Event::Offer(offer) if offer.request().is_some() => {
                    let launches = offer.tasks().map(Operation::launch).collect();
                    let answer = answers.entry((offer.request(), offer.framework()));
                    answer.or_default().push((offer.id(), launches));
                }
                _ => {}
            }
        }
        let before = self.running.len();
        for ((_, framework), offers) in answers {
            let accepted = allocator
                .accept_all(framework, &offers, Refusal::NONE, *now)
                .unwrap();
            self.running
                .extend(accepted.iter().flat_map(|each| each.holds()));
        }
        (took, self.running.len() - before)
    }
}

/// A parent must be guaranteed what its subroles are.
fn guarantees_above(quotas: &[(Role, Quota)]) -> Vec<(Role, Quota)> {
    let mut sums = BTreeMap::<Role, f64>::new();
    for (role, quota) in quotas {
        let cpus = quota.guarantees().get("cpus").unwrap_or_default();
        for above in std::iter::successors(role.parent(), Role::parent) {
            *sums.entry(above).or_default() += cpus.to_f64();
        }
    }
    let guaranteed = sums.into_iter().filter(|&(_, cpus)| cpus > 0.0);
    guaranteed
        .map(|(role, cpus)| {
            (
                role,
                Quota::default().with_guarantees(parse(&format!("cpus:{cpus}"))),
            )
        })
        .collect()
}
