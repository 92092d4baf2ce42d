//! A master and its teams, in simulated time that moves a second at a time.
//!
//! Each second, tasks end, jobs arrive and are requested, the last round's offers are answered, and
//! a round runs. So a team takes a second to answer. An evicted job takes [`GRACE`] to end, and is
//! then requested again, to run from its start.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::error::Error;
use std::time::{Duration, Instant};

use apportion::{
    AgentInfo, AgentSpec, Allocator, Batch, Config, Event, Events, FrameworkCapability,
    FrameworkId, FrameworkSpec, HoldId, OfferId, Operation, Part, Quota, Refusal, Request,
    RequestId, Resources, Role,
};

use crate::demand::{AGENTS, Demand, END, GPUS, GPUS_PER_AGENT, Job, TEAMS};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The seconds from an eviction to the end of its task.
pub(crate) const GRACE: u32 = 10;
/// It keeps other work off the agents.
const GPU_TAINT: &str = "gpu";
const LAUNCHER: &str = "cpus:1;mem:1024";
/// Use is measured from this second on, when the cluster has filled.
const WARM_UP: u32 = 1200;

/// Which jobs are marked as preemptible.
#[derive(Clone, Copy, Default)]
pub(crate) enum Preemptible {
    #[default]
    None,
    /// Those of the teams without a guarantee.
    BestEffort,
    /// Those too that take a team past its guarantee.
    BeyondGuarantee,
}

/// How the cluster is run.
#[derive(Default)]
pub(crate) struct Setup {
    pub(crate) config: Config,
    /// The GPUs that each of the first teams is guaranteed.
    pub(crate) guarantees: Vec<u32>,
    pub(crate) preemptible: Preemptible,
    /// Adds a framework that takes open offers and never answers them.
    pub(crate) has_hung_framework: bool,
}

/// A job, and what has become of it.
pub(crate) struct Record {
    pub(crate) job: Job,
    /// When it was first offered.
    pub(crate) offered: Option<u32>,
    /// Whether its team was within its guarantee with it, when it arrived.
    pub(crate) is_guaranteed: bool,
    /// The racks of its latest run.
    pub(crate) racks: BTreeSet<String>,
    /// The start of its current run, and its tasks.
    run: Option<(u32, Vec<HoldId>)>,
    is_being_evicted: bool,
}

impl Record {
    /// A job that was never offered has waited until the end.
    pub(crate) fn wait(&self) -> u32 {
        self.offered.unwrap_or(END) - self.job.arrival
    }
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) records: Vec<Record>,
    /// The mean percentage of the GPUs that tasks held.
    pub(crate) used: f64,
    /// The percentage that went to runs which were then evicted.
    pub(crate) lost: f64,
    pub(crate) evictions: usize,
    /// Those whose request was not offered in the round after its victims, and all earlier ones, had ended.
    pub(crate) vain_evictions: usize,
    /// Those whose request found other room before its victims had ended.
    pub(crate) overtaken_evictions: usize,
}

/// The evictions for one request.
#[derive(Default)]
struct Victims {
    all: usize,
    last_end: u32,
    /// A request can also count on the earlier victims of others. This is when all have ended.
    due: u32,
}

struct Master {
    allocator: Allocator,
    events: Events,
    teams: Vec<(FrameworkId, Role)>,
    guarantees: Vec<u32>,
    preemptible: Preemptible,
    origin: Instant,
    second: u32,
    outcome: Outcome,
    /// Each of these maps to the job's place among the records.
    requests: HashMap<RequestId, usize>,
    holds: HashMap<HoldId, usize>,
    /// By the second at which the run ends.
    ends: BTreeSet<(u32, usize)>,
    victims: HashMap<RequestId, Victims>,
    last_victims_end: u32,
    /// The GPUs that each team runs or waits for.
    asked: Vec<u32>,
    in_use: u32,
}

fn shape(gpus: u32) -> String {
    format!("cpus:{};mem:{};gpus:{gpus}", gpus * 8, gpus * 65_536)
}

/// 40 agents make a rack, and five racks a block. Each has room for two launchers beside its workers.
fn agent(number: u32) -> Result<AgentSpec> {
    let name = format!("node-{number}");
    let attributes = format!("rack:r{};block:b{}", number / 40, number / 200);
    let info = AgentInfo::new(&name)
        .with_attributes(attributes.parse()?)
        .with_taints([GPU_TAINT]);
    let mut total: Resources = shape(GPUS_PER_AGENT).parse()?;
    total += &"cpus:2;mem:2048".parse()?;
    Ok(AgentSpec::new(&name, total).with_info(info))
}

pub(crate) fn play(setup: Setup, mut demand: Demand) -> Result<Outcome> {
    let mut master = Master::new(setup)?;
    demand.jobs.sort_by_key(|job| job.arrival);
    let (mut arrivals, mut unanswered) = (demand.jobs.into_iter().peekable(), None);
    for second in 0..END {
        master.second = second;
        master.end_runs()?;
        while let Some(job) = arrivals.next_if(|job| job.arrival == second) {
            master.arrive(job)?;
        }
        unanswered
            .take()
            .map_or(Ok(()), |batch| master.launch(&batch))?;
        unanswered = Some(master.round()?);
        if second >= WARM_UP {
            master.outcome.used += percent_of_all(master.in_use);
        }
    }
    Ok(master.outcome)
}

fn percent_of_all(gpu_seconds: u32) -> f64 {
    100.0 * f64::from(gpu_seconds) / f64::from(GPUS * (END - WARM_UP))
}

impl Master {
    fn new(setup: Setup) -> Result<Self> {
        let (allocator, events) = Allocator::new(setup.config.threads(1))?;
        for number in 0..AGENTS {
            allocator.add_agent(&agent(number)?)?;
        }
        let mut teams = Vec::new();
        for number in 0..TEAMS {
            let role: Role = format!("team-{number}").parse()?;
            // Suppressed, so that it gets only what it requests.
            let spec =
                FrameworkSpec::new(role.as_str(), [role.clone()]).with_suppressed([role.clone()]);
            teams.push((allocator.add_framework(spec)?, role));
        }
        for ((_, role), gpus) in teams.iter().zip(&setup.guarantees) {
            let quota = Quota::default().with_guarantees(format!("gpus:{gpus}").parse()?);
            allocator.set_quotas([(role.clone(), quota)])?;
        }
        if setup.has_hung_framework {
            let spec = FrameworkSpec::new("hung", ["hung".parse()?]);
            allocator.add_framework(
                spec.with_capability(FrameworkCapability::GpuResources)
                    .with_tolerations([GPU_TAINT]),
            )?;
        }
        Ok(Self {
            allocator,
            events,
            teams,
            guarantees: setup.guarantees,
            preemptible: setup.preemptible,
            origin: Instant::now(),
            second: 0,
            outcome: Outcome::default(),
            requests: HashMap::new(),
            holds: HashMap::new(),
            ends: BTreeSet::new(),
            victims: HashMap::new(),
            last_victims_end: 0,
            asked: vec![0; TEAMS],
            in_use: 0,
        })
    }

    fn now(&self) -> Instant {
        self.origin + Duration::from_secs(self.second.into())
    }

    fn arrive(&mut self, job: Job) -> Result<()> {
        let records = &mut self.outcome.records;
        self.asked[job.team] += job.gpus();
        let guarantee = self.guarantees.get(job.team);
        let is_guaranteed = guarantee.is_some_and(|&gpus| self.asked[job.team] <= gpus);
        records.push(Record {
            job,
            offered: None,
            is_guaranteed,
            racks: BTreeSet::new(),
            run: None,
            is_being_evicted: false,
        });
        self.request(self.outcome.records.len() - 1)
    }

    fn request(&mut self, number: usize) -> Result<()> {
        self.outcome.records[number].racks.clear();
        let job = self.outcome.records[number].job;
        let (framework, role) = self.teams[job.team].clone();
        let mut request = Request::new(role, shape(job.gpus_each).parse()?)
            .with_count(job.copies)
            .with_tolerations([GPU_TAINT])
            .with_preemptible(match self.preemptible {
                Preemptible::None => false,
                Preemptible::BestEffort => job.team >= self.guarantees.len(),
                Preemptible::BeyondGuarantee => !self.outcome.records[number].is_guaranteed,
            });
        if job.copies > 1 {
            request = request
                .with_gang(true)
                .with_parts([Part::new(LAUNCHER.parse()?)])
                .with_near(["rack", "block"]);
        }
        self.requests.insert(
            self.allocator.request(framework, request, self.now())?,
            number,
        );
        Ok(())
    }

    fn launch(&mut self, batch: &Batch) -> Result<()> {
        let mut answers: BTreeMap<usize, Vec<(OfferId, Vec<Operation>)>> = BTreeMap::new();
        // The open offers are the hung framework's.
        for (offer, request) in batch
            .offers()
            .filter_map(|offer| Some((offer, offer.request()?)))
        {
            let launches = offer.tasks().map(Operation::launch).collect();
            let number = self.requests[&request];
            self.outcome.records[number]
                .racks
                .extend(offer.agent_info().value_of("rack").map(String::from));
            answers
                .entry(number)
                .or_default()
                .push((offer.id(), launches));
        }
        for request in batch.offers().filter_map(|offer| offer.request()) {
            self.requests.remove(&request);
        }
        for (number, answers) in answers {
            let job = self.outcome.records[number].job;
            let accepted = self.allocator.accept_all(
                self.teams[job.team].0,
                &answers,
                Refusal::NONE,
                self.now(),
            )?;
            let holds: Vec<HoldId> = accepted.iter().flat_map(|each| each.holds()).collect();
            self.holds.extend(holds.iter().map(|&hold| (hold, number)));
            self.outcome.records[number].run = Some((self.second, holds));
            self.ends.insert((self.second + job.run_time, number));
            self.in_use += job.gpus();
        }
        Ok(())
    }

    fn round(&mut self) -> Result<Batch> {
        self.allocator.run_round(self.now());
        let batch = self.events.try_recv()?;
        for event in &batch {
            match event {
                Event::Offer(offer) => offer
                    .request()
                    .into_iter()
                    .for_each(|request| self.note_offer(request)),
                Event::Eviction(eviction) => self.evict(eviction.hold, eviction.request),
                _ => {}
            }
        }
        let unserved = self
            .victims
            .extract_if(|_, victims| victims.due <= self.second);
        self.outcome.vain_evictions += unserved.map(|(_, victims)| victims.all).sum::<usize>();
        Ok(batch)
    }

    fn note_offer(&mut self, request: RequestId) {
        self.outcome.records[self.requests[&request]]
            .offered
            .get_or_insert(self.second);
        let running = self
            .victims
            .remove(&request)
            .filter(|victims| victims.last_end > self.second);
        self.outcome.overtaken_evictions += running.map_or(0, |victims| victims.all);
    }

    /// Has the job end after its grace, unless it ends sooner by itself.
    fn evict(&mut self, hold: HoldId, request: RequestId) {
        let number = self.holds[&hold];
        let victim = &mut self.outcome.records[number];
        let own_end = victim
            .run
            .as_ref()
            .map_or(0, |(start, _)| start + victim.job.run_time);
        let end = own_end.min(self.second + GRACE);
        if end < own_end && self.ends.remove(&(own_end, number)) {
            self.ends.insert((end, number));
            victim.is_being_evicted = true;
        }
        let victims = self.victims.entry(request).or_default();
        self.last_victims_end = self.last_victims_end.max(end);
        victims.all += 1;
        victims.last_end = victims.last_end.max(end);
        victims.due = self.last_victims_end;
        self.outcome.evictions += 1;
    }

    fn end_runs(&mut self) -> Result<()> {
        while let Some(&(end, number)) = self.ends.first()
            && end <= self.second
        {
            self.ends.pop_first();
            let record = &mut self.outcome.records[number];
            let (start, holds) = record.run.take().ok_or("a job ended twice")?;
            for hold in holds {
                self.holds.remove(&hold);
                self.allocator.release(hold).ok_or("a task had vanished")?;
            }
            let job = record.job;
            self.in_use -= job.gpus();
            if std::mem::take(&mut record.is_being_evicted) {
                self.outcome.lost +=
                    percent_of_all(job.gpus() * end.saturating_sub(start.max(WARM_UP)));
                self.request(number)?;
            } else {
                self.asked[job.team] -= job.gpus();
            }
        }
        Ok(())
    }
}
