//! A master and its teams, in simulated time that jumps from one event to the next.
//!
//! Teams answer their offers at once. An evicted task takes [`GRACE`] to end, and is then requested again.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::time::{Duration, Instant};

use apportion::{
    AgentSpec, Allocator, Config, Event, Events, FrameworkCapability, FrameworkId, FrameworkSpec,
    HoldId, Offer, Operation, Quota, Refusal, Request, RequestId, Resources, Role, Task,
};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub(crate) const GPUS_PER_AGENT: u32 = 8;
/// The seconds from an eviction to the end of its task.
pub(crate) const GRACE: u64 = 30;

#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub(crate) team: usize,
    pub(crate) gpus: u32,
    pub(crate) run_time: u64,
    pub(crate) is_preemptible: bool,
}

impl Job {
    /// It needs half of the cpus that come with its GPUs, so a full agent has some left to offer.
    fn shape(&self) -> Result<Resources> {
        let gpus = self.gpus;
        Ok(format!("cpus:{};mem:{};gpus:{gpus}", gpus * 4, gpus * 4096).parse()?)
    }
}

pub(crate) struct Team {
    framework: FrameworkId,
    role: Role,
    pub(crate) waiting: usize,
    pub(crate) gpus: u32,
    pub(crate) gpu_seconds: u64,
    /// Each of its requests that has started, with the seconds that it waited.
    pub(crate) waits: Vec<(Job, u64)>,
}

struct Run {
    job: Job,
    end: u64,
    is_evicted: bool,
}

pub(crate) struct Master {
    pub(crate) teams: Vec<Team>,
    pub(crate) second: u64,
    allocator: Allocator,
    events: Events,
    origin: Instant,
    /// Each with the second at which it was made.
    requests: HashMap<RequestId, (Job, u64)>,
    runs: HashMap<HoldId, Run>,
    ends: BTreeMap<u64, Vec<HoldId>>,
}

impl Master {
    pub(crate) fn new(agents: u32) -> Result<Self> {
        let (allocator, events) = Allocator::new(Config::default().threads(1))?;
        let total: Resources = format!("cpus:64;mem:65536;gpus:{GPUS_PER_AGENT}").parse()?;
        for number in 0..agents {
            allocator.add_agent(&AgentSpec::new(&format!("node-{number}"), total.clone()))?;
        }
        Ok(Self {
            teams: Vec::new(),
            second: 0,
            allocator,
            events,
            origin: Instant::now(),
            requests: HashMap::new(),
            runs: HashMap::new(),
            ends: BTreeMap::new(),
        })
    }

    fn now(&self) -> Instant {
        self.origin + Duration::from_secs(self.second)
    }

    pub(crate) fn add_team(&mut self, takes_open_offers: bool) -> Result<usize> {
        let role: Role = format!("team-{}", self.teams.len()).parse()?;
        let spec = FrameworkSpec::new(role.as_str(), [role.clone()])
            .with_capability(FrameworkCapability::GpuResources)
            .with_suppressed((!takes_open_offers).then(|| role.clone()));
        self.teams.push(Team {
            framework: self.allocator.add_framework(spec)?,
            role,
            waiting: 0,
            gpus: 0,
            gpu_seconds: 0,
            waits: Vec::new(),
        });
        Ok(self.teams.len() - 1)
    }

    pub(crate) fn guarantee(&self, team: usize, gpus: u32) -> Result<()> {
        let quota = Quota::default().with_guarantees(format!("gpus:{gpus}").parse()?);
        self.allocator
            .set_quotas([(self.teams[team].role.clone(), quota)])?;
        Ok(())
    }

    /// Firm work has the higher priority.
    pub(crate) fn request(&mut self, job: Job) -> Result<()> {
        let team = &self.teams[job.team];
        let request = Request::new(team.role.clone(), job.shape()?)
            .with_preemptible(job.is_preemptible)
            .with_priority(i32::from(!job.is_preemptible));
        let id = self
            .allocator
            .request(team.framework, request, self.now())?;
        self.requests.insert(id, (job, self.second));
        self.teams[job.team].waiting += 1;
        Ok(())
    }

    /// Runs a round, and moves on to the next event, or to `until` if that comes first. `next_job`
    /// says what a team launches from an open offer.
    pub(crate) fn step(
        &mut self,
        until: u64,
        mut next_job: impl FnMut(usize) -> Job,
    ) -> Result<()> {
        let deadline = self.allocator.run_round(self.now()).next_deadline;
        let batch = self.events.try_recv()?;
        for event in &batch {
            match event {
                Event::Offer(offer) if offer.request().is_some() => self.launch_requested(offer)?,
                Event::Offer(offer) => self.answer_open(offer, &mut next_job)?,
                Event::Eviction(eviction) => self.evict(eviction.hold)?,
                _ => {}
            }
        }
        let due = match batch.is_empty() {
            true => deadline.map(|deadline| (deadline - self.origin).as_secs()),
            false => Some(self.second),
        };
        let first_end = self.ends.keys().next().copied();
        let next = due
            .into_iter()
            .chain(first_end)
            .fold(until, u64::min)
            .max(self.second + 1);
        for team in &mut self.teams {
            team.gpu_seconds += u64::from(team.gpus) * (next - self.second);
        }
        self.second = next;
        self.end_runs()
    }

    fn launch_requested(&mut self, offer: &Offer) -> Result<()> {
        let request = offer.request().and_then(|id| self.requests.remove(&id));
        let (job, since) = request.ok_or("a request was offered twice")?;
        let holds =
            self.allocator
                .launch(offer.framework(), offer.id(), offer.tasks(), self.now())?;
        let team = &mut self.teams[job.team];
        team.waiting -= 1;
        team.waits.push((job, self.second - since));
        self.start(holds[0], job);
        Ok(())
    }

    /// Launches what fits, and declines the rest as a framework does by default.
    fn answer_open(
        &mut self,
        offer: &Offer,
        next_job: &mut impl FnMut(usize) -> Job,
    ) -> Result<()> {
        let team = self
            .teams
            .iter()
            .position(|team| team.framework == offer.framework());
        let team = team.ok_or("an offer is for no team")?;
        let mut left = offer.resources().clone();
        let mut jobs = Vec::new();
        let mut launches = Vec::new();
        loop {
            let job = next_job(team);
            let shape = job.shape()?;
            if !left.contains(&shape) {
                break;
            }
            left -= &shape;
            jobs.push(job);
            launches.push(Operation::launch(Task::new(shape)));
        }
        let accepted = self.allocator.accept(
            offer.framework(),
            &[offer.id()],
            &launches,
            Refusal::default(),
            self.now(),
        )?;
        for (hold, job) in accepted.holds().zip(jobs) {
            self.start(hold, job);
        }
        Ok(())
    }

    fn start(&mut self, hold: HoldId, job: Job) {
        let end = self.second + job.run_time;
        self.teams[job.team].gpus += job.gpus;
        self.ends.entry(end).or_default().push(hold);
        self.runs.insert(
            hold,
            Run {
                job,
                end,
                is_evicted: false,
            },
        );
    }

    fn evict(&mut self, hold: HoldId) -> Result<()> {
        let run = self
            .runs
            .get_mut(&hold)
            .ok_or("an unknown task was evicted")?;
        if self.second + GRACE < run.end {
            run.is_evicted = true;
            self.ends.entry(self.second + GRACE).or_default().push(hold);
        }
        Ok(())
    }

    fn end_runs(&mut self) -> Result<()> {
        for hold in self.ends.remove(&self.second).unwrap_or_default() {
            // An evicted task is also listed at the end that it would have had.
            let Some(run) = self.runs.remove(&hold) else {
                continue;
            };
            self.allocator.release(hold).ok_or("a task had vanished")?;
            self.teams[run.job.team].gpus -= run.job.gpus;
            if run.is_evicted {
                self.request(run.job)?;
            }
        }
        Ok(())
    }
}
