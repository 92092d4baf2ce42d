//! Frameworks that make one request for each job, and launch whatever they are offered.
//!
//! A job that is evicted ends at once, and is requested again.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::jobs::Kind;
use super::play::Frameworks;
use super::simulation::Simulation;
use super::why;
use crate::stress::audit::{RequestFact, launched};
use crate::stress::measure::calls::Call;
use crate::stress::measure::meter::Meter;
use crate::stress::output::tasks::Why;
use apportion::limits::MAX_REQUESTS;
use apportion::{
    Batch, Event, HoldId, LaunchError, Offer, Operation, Reason, Refusal, Request, RequestId, Role,
    Task,
};

/// The most jobs that are requested at one time. It leaves room for requests that have just ended.
pub(super) const MOST_REQUESTED: usize = MAX_REQUESTS / 2;

#[derive(Default)]
pub(super) struct Requests {
    /// The job of each waiting request.
    jobs: HashMap<RequestId, usize>,
    /// The latest request of each job.
    ids: HashMap<usize, RequestId>,
    /// Jobs that wait for their turn to be requested.
    overflow: VecDeque<usize>,
    /// The job of each preemptible task, and the place of that job's first copy in the log of runs.
    preemptible: HashMap<HoldId, (usize, usize)>,
    by_kind: HashMap<usize, Request>,
}

pub(super) fn request_for(kind: &Kind, role: &Role) -> Request {
    let request = Request::new(role.clone(), kind.resources.clone())
        .with_count(kind.copies as u32)
        .with_gang(kind.copies > 1)
        .with_priority(kind.priority)
        .with_preemptible(kind.is_preemptible)
        .with_tolerations(&kind.selector.tolerations)
        .with_constraints(kind.selector.constraints());
    if !request.is_gang() {
        return request;
    }
    let mut request = request.with_near(&kind.topology.near);
    if kind.topology.is_apart {
        request = request.with_apart("hostname");
    }
    kind.topology
        .same
        .as_deref()
        .into_iter()
        .fold(request, Request::with_same)
}

impl Requests {
    fn request(&mut self, job: usize, simulation: &mut Simulation, meter: &mut Meter) {
        let (jobs, framework) = (simulation.jobs, simulation.framework_of(job));
        let kind = jobs.kind_of(job);
        let request = self.by_kind.entry(jobs.all[job].kind);
        let request = request.or_insert_with(|| request_for(kind, jobs.roles[kind.group]));
        let time_limit = jobs.all[job].task.time_limit();
        let request = time_limit
            .into_iter()
            .fold(request.clone(), Request::with_duration);
        let (allocator, now) = (&simulation.testbed.allocator, simulation.now());
        match meter.calls.time(Call::Request, || {
            allocator.request(framework, request.clone(), now)
        }) {
            Ok(id) => {
                self.jobs.insert(id, job);
                self.ids.insert(job, id);
                simulation
                    .request_facts
                    .push(RequestFact::Made(id, framework, request));
            }
            Err(error) => meter.violations.add(format_args!(
                "a request that the cluster could hold was refused: {error}"
            )),
        }
    }

    /// Withdraws every waiting request, and returns their jobs.
    pub(super) fn withdraw_all(
        &mut self,
        simulation: &mut Simulation,
        meter: &mut Meter,
    ) -> Vec<usize> {
        let withdraw = |(id, job)| {
            if !meter
                .calls
                .time(Call::Withdraw, || simulation.testbed.allocator.withdraw(id))
            {
                meter.violations.add(format_args!(
                    "the waiting request {id} could not be withdrawn"
                ));
            }
            simulation.request_facts.push(RequestFact::Withdrawn(id));
            simulation.backlog.remove(job);
            job
        };
        self.jobs.drain().map(withdraw).collect()
    }

    /// Takes all the offers of one request.
    fn answer(&mut self, offers: &[&Offer], simulation: &mut Simulation, meter: &mut Meter) {
        let Some(job) = offers[0].request().and_then(|id| self.jobs.remove(&id)) else {
            return meter
                .violations
                .add(format_args!("nobody asked for offer {}", offers[0].id()));
        };
        let tasks: Vec<Vec<Task>> = offers.iter().map(|offer| offer.tasks().collect()).collect();
        let holds = match launch(offers, &tasks, simulation, meter) {
            Ok(holds) => holds,
            Err(error) => {
                return meter
                    .violations
                    .add(format_args!("a request's own tasks failed: {error}"));
            }
        };
        meter.calls.accepted += offers.len() as u64;
        let mut copies = Vec::new();
        for ((offer, tasks), holds) in offers.iter().zip(&tasks).zip(holds) {
            let agent = offer.agent();
            simulation
                .facts
                .extend(launched(offer.id(), tasks, &holds).map(|fact| (agent, fact)));
            let bits = |task: &Task| {
                task.gpus()
                    .iter()
                    .fold(0, |bits, device| bits | 1 << device)
            };
            copies.extend(
                tasks
                    .iter()
                    .zip(&holds)
                    .map(|(task, &hold)| (agent, hold, bits(task))),
            );
            simulation
                .request_facts
                .push(RequestFact::Spent(offer.id(), holds));
        }
        if simulation.jobs.kind_of(job).is_preemptible {
            let first = simulation.runs.len();
            self.preemptible
                .extend(copies.iter().map(|&(_, hold, _)| (hold, (job, first))));
        }
        simulation.backlog.remove(job);
        simulation.start(job, copies);
    }
}

/// The holds of each offer's tasks.
fn launch(
    offers: &[&Offer],
    tasks: &[Vec<Task>],
    simulation: &Simulation,
    meter: &mut Meter,
) -> Result<Vec<Vec<HoldId>>, LaunchError> {
    let (allocator, framework, now) = (
        &simulation.testbed.allocator,
        offers[0].framework(),
        simulation.now(),
    );
    if let [only] = offers {
        let launch = || allocator.launch(framework, only.id(), tasks[0].iter().cloned(), now);
        return Ok(vec![meter.calls.time(Call::Launch, launch)?]);
    }
    let launches = |tasks: &Vec<Task>| tasks.iter().cloned().map(Operation::launch).collect();
    let answers: Vec<_> = offers
        .iter()
        .map(|offer| offer.id())
        .zip(tasks.iter().map(launches))
        .collect();
    let accepted = meter.calls.time(Call::AcceptAll, || {
        allocator.accept_all(framework, &answers, Refusal::NONE, now)
    })?;
    Ok(accepted.iter().map(|each| each.holds().collect()).collect())
}

impl Frameworks for Requests {
    fn submit(&mut self, job: usize, simulation: &mut Simulation, meter: &mut Meter) {
        simulation.begin_wait(job);
        match self.jobs.len() < MOST_REQUESTED {
            true => self.request(job, simulation, meter),
            false => self.overflow.push_back(job),
        }
    }

    fn explain(&self, job: usize, simulation: &Simulation) -> Why {
        let (allocator, now) = (&simulation.testbed.allocator, simulation.now());
        let recorded = self
            .ids
            .get(&job)
            .and_then(|&id| allocator.explain_briefly(id, now).ok());
        let explanation = recorded
            .filter(|explanation| explanation.cause.is_some())
            .unwrap_or_else(|| why::explain_without_request(job, simulation));
        let job_in_the_way = |reason: &Reason| match reason {
            Reason::Earmarked { request, .. } => self.jobs.get(request).copied(),
            Reason::Protected { task, .. } => self.preemptible.get(task).map(|&(job, _)| job),
            _ => None,
        };
        why::in_words(&explanation, job_in_the_way, simulation)
    }

    fn respond(&mut self, batch: &Batch, simulation: &mut Simulation, meter: &mut Meter) {
        // Evictions go first, while the jobs that they are for are still known by their requests.
        for event in batch {
            if let Event::Eviction(eviction) = event
                && let Some((victim, first)) = self.preemptible.remove(&eviction.hold)
                && let Some(&evictor) = self.jobs.get(&eviction.request)
                && simulation.evict(victim, first, evictor, meter)
            {
                self.submit(victim, simulation, meter);
            }
        }
        let mut offers: Vec<&Offer> = batch.offers().collect();
        // By job, so that the log of runs does not depend on which thread committed what.
        offers.sort_by_cached_key(|offer| {
            (
                offer.request().and_then(|id| self.jobs.get(&id).copied()),
                offer.agent(),
            )
        });
        for offers in offers.chunk_by(|a, b| a.request() == b.request()) {
            self.answer(offers, simulation, meter);
        }
        while self.jobs.len() < MOST_REQUESTED
            && let Some(job) = self.overflow.pop_front()
        {
            self.request(job, simulation, meter);
        }
    }
}
