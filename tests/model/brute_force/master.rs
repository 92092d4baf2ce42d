//! A real allocator that holds the same small cluster.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use apportion::{
    AgentInfo, AgentSpec, Allocator, Config, Event, Events, FrameworkSpec, HoldId, Offer,
    Operation, Quantities, Quota, Refusal, Request, RequestId, Resources, Role, Scalar, Usage,
};
use itertools::Itertools;

use super::cluster::{Cluster, Job, ROLES, Size, Work};

const NAMES: [&str; 2] = ["cpus", "gpus"];
pub(super) const MIN_RUN_TIME: Duration = Duration::from_secs(600);

fn bag([cpus, gpus]: Size) -> Resources {
    format!("cpus:{cpus};gpus:{gpus}").parse().unwrap()
}

fn role(name: &str) -> Role {
    name.parse().unwrap()
}

fn framework(role: &str) -> String {
    role.replace('/', "-")
}

/// What one round did.
#[derive(Debug, Default)]
pub(super) struct Round {
    /// The jobs that it started, which have been launched.
    pub(super) started: Vec<usize>,
    pub(super) evicted: Vec<usize>,
    pub(super) next_deadline: Option<Instant>,
}

pub(super) struct Master {
    pub(super) cluster: Cluster,
    pub(super) waiting: BTreeMap<RequestId, Work>,
    pub(super) now: Instant,
    allocator: Allocator,
    events: Events,
    /// Each task's job, and when each job started.
    holds: BTreeMap<HoldId, usize>,
    starts: Vec<Instant>,
}

impl Master {
    pub(super) fn new(cluster: Cluster, config: Config) -> Self {
        let (allocator, events) =
            Allocator::new(config.threads(1).filter_gpu_resources(false)).unwrap();
        let now = Instant::now() + MIN_RUN_TIME;
        let start = |job: &Job| {
            if job.has_run_long_enough {
                now - MIN_RUN_TIME
            } else {
                now
            }
        };
        let mut master = Self {
            starts: cluster.jobs.values().map(start).collect(),
            cluster,
            waiting: BTreeMap::new(),
            now,
            allocator,
            events,
            holds: BTreeMap::new(),
        };
        for name in ROLES {
            let spec =
                FrameworkSpec::new(&framework(name), [role(name)]).with_suppressed([role(name)]);
            master.allocator.add_framework(spec).unwrap();
        }
        master.set_policy();
        (0..master.cluster.agents.len()).for_each(|agent| master.add_agent(agent));
        master
    }

    fn set_policy(&self) {
        let amounts = |size: &Size| NAMES.into_iter().zip(size.map(Scalar::from_units));
        let quota = |name| {
            let guarantees = amounts(&self.cluster.guarantees[name])
                .filter(|(_, amount)| *amount > Scalar::ZERO);
            let limits: Quantities = self
                .cluster
                .limits
                .get(name)
                .into_iter()
                .flat_map(amounts)
                .collect();
            (
                role(name),
                Quota::default()
                    .with_guarantees(guarantees.collect())
                    .with_limits(limits),
            )
        };
        self.allocator.force_quotas(ROLES.map(quota)).unwrap();
        let weights = self.cluster.weights.iter();
        self.allocator
            .set_weights(weights.map(|(name, &weight)| (role(name), weight.into())))
            .unwrap();
    }

    fn add_agent(&mut self, at: usize) {
        let mut numbers = Vec::new();
        let mut usage = Vec::new();
        for (&number, Job { work, agents, .. }) in &self.cluster.jobs {
            let mut task = Usage::task(&framework(work.role), role(work.role), bag(work.each))
                .with_priority(work.priority)
                .with_preemptible(work.is_preemptible)
                .with_started(self.starts[number]);
            task = work.duration.into_iter().fold(task, Usage::with_duration);
            if work.copies > 1 {
                task = task.in_gang(&number.to_string());
            }
            for _ in agents.iter().filter(|&&agent| agent == at) {
                numbers.push(number);
                usage.push(task.clone());
            }
        }
        let agent = &self.cluster.agents[at];
        let info = AgentInfo::new(&at.to_string())
            .with_attributes(format!("rack:r{}", agent.rack).parse().unwrap());
        let spec = AgentSpec::new(&at.to_string(), bag(agent.total))
            .with_info(info)
            .with_active(agent.is_active)
            .with_usage(usage);
        let added = self.allocator.add_agent(&spec).unwrap();
        self.holds
            .extend(added.holds().iter().copied().zip(numbers));
    }

    pub(super) fn request(&mut self, work: Work) -> RequestId {
        let mut request = Request::new(role(work.role), bag(work.each))
            .with_count(work.copies as u32)
            .with_gang(work.copies > 1)
            .with_priority(work.priority)
            .with_preemptible(work.is_preemptible);
        request = work
            .duration
            .into_iter()
            .fold(request, Request::with_duration);
        if work.is_in_one_rack {
            request = request.with_same("rack");
        }
        if work.is_apart {
            request = request.with_apart("hostname");
        }
        let framework = self
            .allocator
            .find_framework(&framework(work.role))
            .unwrap();
        let id = self
            .allocator
            .request(framework, request, self.now)
            .unwrap();
        self.waiting.insert(id, work);
        id
    }

    pub(super) fn expected_start(&self, request: RequestId) -> Option<Instant> {
        self.allocator
            .explain_request(request, None, self.now)
            .unwrap()
            .expected_start
    }

    /// Each job with the time at which it should end, the earliest first.
    pub(super) fn ends(&self) -> Vec<(Instant, usize)> {
        let jobs = self.cluster.jobs.iter();
        jobs.filter_map(|(&number, job)| Some((self.starts[number] + job.work.duration?, number)))
            .sorted()
            .collect()
    }

    pub(super) fn round(&mut self) -> Round {
        for (&number, job) in &mut self.cluster.jobs {
            job.has_run_long_enough = self.now >= self.starts[number] + MIN_RUN_TIME;
        }
        let next_deadline = self.allocator.run_round(self.now).next_deadline;
        let mut round = Round {
            next_deadline,
            ..Round::default()
        };
        let batch = self.events.try_recv().unwrap();
        let offers = batch.offers().sorted_by_key(|offer| offer.request());
        for offers in offers
            .as_slice()
            .chunk_by(|one, other| one.request() == other.request())
        {
            round.started.push(self.launch(offers));
        }
        let evictions = (&batch).into_iter().filter_map(|event| match event {
            Event::Eviction(eviction) => Some(self.holds[&eviction.hold]),
            _ => None,
        });
        for (tasks, number) in evictions.sorted().dedup_with_count() {
            let work = &self.cluster.jobs[&number].work;
            assert!(work.is_preemptible, "G14: {work:?} is evicted");
            assert_eq!(tasks, work.copies, "G13: part of {work:?} is evicted");
            round.evicted.push(number);
        }
        round
    }

    /// Takes all the offers of one request, and returns its job.
    fn launch(&mut self, offers: &[&Offer]) -> usize {
        let work = self.waiting.remove(&offers[0].request().unwrap()).unwrap();
        let agents_of =
            |offer: &&Offer| vec![offer.agent_name().parse().unwrap(); offer.tasks().count()];
        let agents: Vec<usize> = offers.iter().flat_map(agents_of).collect();
        assert!(
            agents.len() == work.copies && self.cluster.has_room(&work, &agents),
            "G1, G13: {work:?} on {agents:?}"
        );
        let launches = offers
            .iter()
            .map(|offer| (offer.id(), offer.tasks().map(Operation::launch).collect()));
        let accepted = self.allocator.accept_all(
            offers[0].framework(),
            &launches.collect_vec(),
            Refusal::NONE,
            self.now,
        );
        let number = self.starts.len();
        self.holds.extend(
            accepted
                .unwrap()
                .iter()
                .flat_map(|each| each.holds())
                .map(|hold| (hold, number)),
        );
        self.starts.push(self.now);
        self.cluster.jobs.insert(
            number,
            Job {
                work,
                agents,
                has_run_long_enough: false,
            },
        );
        number
    }

    pub(super) fn end(&mut self, number: usize) -> Work {
        for (hold, _) in self.holds.extract_if(.., |_, job| *job == number) {
            self.allocator.release(hold).unwrap();
        }
        self.cluster.jobs.remove(&number).unwrap().work
    }
}
