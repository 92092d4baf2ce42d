//! `place`: tasks are requested, launched and ended, on a cluster that is kept about 80% full.
//!
//! In each turn some tasks end, drawn at random, and as many cpus are requested again, one task to
//! a request. Then a round runs, and its offers are launched. The clients make all these calls on
//! the clock. Drawing the tasks and auditing are off it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;
use foldhash::HashMap;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::client_pool::{Job, Route};
use super::lockstep::Lockstep;
use crate::stress::audit::{Fact, RequestFact, launched};
use crate::stress::error::Result;
use crate::stress::fleet::known;
use crate::stress::measure::calls::{Call, Calls};
use crate::stress::measure::meter::Meter;
use crate::stress::run::Run;
use apportion::{AgentId, Allocator, HoldId, Offer, Request, RequestId, Resources, Role, Task};

/// The part of the cpus that running and waiting tasks ask for together.
const FULLNESS: f64 = 0.8;
/// A turn ends one task for this many agents.
const AGENTS_PER_ENDED_TASK: usize = 5;
const CALLS_PER_JOB: usize = 128;

/// Ten sizes, each with five amounts of memory.
fn shapes() -> Vec<Resources> {
    let of_size = |cpus: f64| {
        [1.0, 2.0, 3.0, 4.0, 6.0]
            .map(|gib_per_cpu| known(&format!("cpus:{cpus};mem:{}", cpus * gib_per_cpu * 1024.0)))
    };
    [0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0]
        .into_iter()
        .flat_map(of_size)
        .collect()
}

fn cpu_millis(resources: &Resources) -> i64 {
    resources.scalar("cpus").millis()
}

struct Place {
    lockstep: Lockstep,
    random: ChaCha8Rng,
    shapes: Vec<Resources>,
    roles: Vec<Role>,
    /// Each task with its thousandths of cpus.
    running: Vec<(AgentId, HoldId, i64)>,
    /// The thousandths of cpus that may still be requested.
    room: i64,
    /// When the timed requests that still wait were made, on the run's clock.
    made_at: HashMap<RequestId, Duration>,
}

pub(crate) fn place(run: &mut Run) -> Result<()> {
    let mut place = Place {
        lockstep: Lockstep::new(run)?,
        random: ChaCha8Rng::seed_from_u64(run.setting.seed),
        shapes: shapes(),
        roles: (0..run.fleet.frameworks)
            .map(|index| run.fleet.role(index))
            .collect(),
        running: Vec::new(),
        room: (run.fleet.total()["cpus"] * 1e3 * FULLNESS) as i64,
        made_at: HashMap::default(),
    };
    let (per_turn, filling) = (
        run.fleet.agents.div_ceil(AGENTS_PER_ENDED_TASK),
        &mut Meter::default(),
    );
    // The cluster is filled in untimed turns, which stay well within the limit on waiting requests.
    while place.room > 0 && run.report_progress(0.0) {
        place.turn(0, run.fleet.agents.min(50_000), filling);
    }
    place.made_at.clear();
    while run.goes_on() {
        place.turn(per_turn, usize::MAX, &mut run.meter);
    }
    let held: i64 = place.running.iter().map(|&(.., cpus)| cpus).sum();
    let in_use = held as f64 / 10.0 / run.fleet.total()["cpus"];
    run.meter.note(
        "cpus_used_percent",
        "Cpus in use at the end, in percent",
        in_use,
        "",
    );
    let waiting = place.lockstep.testbed.allocator.requests().count();
    run.meter.note(
        "waiting_requests",
        "Requests that wait at the end",
        waiting as f64,
        "",
    );
    place.lockstep.close(run);
    Ok(())
}

impl Place {
    fn turn(&mut self, ends: usize, most_requests: usize, meter: &mut Meter) {
        self.end_tasks(ends, meter);
        self.request(most_requests, meter);
        let batch = self.lockstep.round(meter);
        let mut offers: Vec<Offer> = batch.offers().cloned().collect();
        // So that a seed ends the same tasks, whichever thread committed what.
        offers.sort_by_key(|offer| {
            (
                offer.agent(),
                offer.framework(),
                cpu_millis(offer.resources()),
                offer.resources().scalar("mem"),
            )
        });
        for made in offers
            .iter()
            .filter_map(|offer| self.made_at.remove(&offer.request()?))
        {
            meter.request_to_offer.record(meter.timed - made);
        }
        self.lockstep
            .testbed
            .observe(self.lockstep.pool.shared.now, meter);
        self.launch(&offers, meter);
    }

    /// Has the clients make one call for each item, on the clock. Returns the results in order.
    fn in_parallel<Item: Send + 'static, Out: Send + 'static>(
        &mut self,
        jobs: Vec<Vec<Item>>,
        call: fn(Item, &Allocator, Instant, &mut Calls) -> Out,
        meter: &mut Meter,
    ) -> Vec<Out> {
        let done = Arc::new(SegQueue::new());
        let job = |(number, items): (usize, Vec<Item>)| {
            let done = Arc::clone(&done);
            Job::Other(Box::new(move |allocator, now, calls| {
                let results = items
                    .into_iter()
                    .map(|item| call(item, allocator, now, calls));
                done.push((number, results.collect::<Vec<_>>()));
            }))
        };
        let began = Instant::now();
        self.lockstep
            .pool
            .work(jobs.into_iter().enumerate().map(job), Route::Direct);
        self.lockstep.advance(began.elapsed(), meter);
        self.lockstep.collect_calls(meter);
        let mut done: Vec<_> = std::iter::from_fn(|| done.pop()).collect();
        done.sort_by_key(|&(number, _)| number);
        done.into_iter().flat_map(|(_, results)| results).collect()
    }

    fn end_tasks(&mut self, count: usize, meter: &mut Meter) {
        let ending: Vec<_> = (0..count.min(self.running.len()))
            .map(|_| {
                self.running
                    .swap_remove(self.random.random_range(0..self.running.len()))
            })
            .collect();
        let versions = self.in_parallel(
            ending.chunks(CALLS_PER_JOB).map(<[_]>::to_vec).collect(),
            |(_, hold, _), allocator, _, calls| {
                calls.time(Call::Release, || allocator.release(hold))
            },
            meter,
        );
        for ((agent, hold, cpus), version) in ending.into_iter().zip(versions) {
            self.room += cpus;
            let fact = version.map_or(Fact::Missed(hold), |_| Fact::Released(hold));
            self.lockstep.testbed.auditor.record(agent, fact);
        }
    }

    fn request(&mut self, most: usize, meter: &mut Meter) {
        let mut wanted = Vec::new();
        while self.room > 0 && wanted.len() < most {
            let index = self.random.random_range(0..self.roles.len());
            let shape = &self.shapes[self.random.random_range(0..self.shapes.len())];
            self.room -= cpu_millis(shape);
            wanted.push((
                self.lockstep.testbed.frameworks[index],
                Request::new(self.roles[index].clone(), shape.clone()),
            ));
        }
        // One client makes all of a framework's requests, so that their ages depend only on the seed.
        wanted.sort_by_key(|&(framework, _)| framework);
        let mut jobs: Vec<Vec<_>> = Vec::new();
        for own in wanted.chunk_by(|a, b| a.0 == b.0) {
            match jobs.last_mut().filter(|job| job.len() < CALLS_PER_JOB) {
                Some(job) => job.extend_from_slice(own),
                None => jobs.push(own.to_vec()),
            }
        }
        let (before, began) = (meter.timed, Instant::now());
        let results = self.in_parallel(
            jobs,
            |(framework, request), allocator, now, calls| {
                let began = calls.begin(Call::Request);
                let made = allocator.request(framework, request, now);
                calls.end(Call::Request, began);
                (made, began)
            },
            meter,
        );
        let auditor = &mut self.lockstep.testbed.auditor;
        for ((framework, request), (made, at)) in wanted.into_iter().zip(results) {
            match made {
                Ok(id) => {
                    self.made_at
                        .extend(at.map(|at| (id, meter.timed.min(before + (at - began)))));
                    auditor.record_request(RequestFact::Made(id, framework, request));
                }
                Err(error) => auditor
                    .violations
                    .add(format_args!("a valid request was refused: {error}")),
            }
        }
    }

    fn launch(&mut self, offers: &[Offer], meter: &mut Meter) {
        let results = self.in_parallel(
            offers.chunks(CALLS_PER_JOB).map(<[_]>::to_vec).collect(),
            |offer, allocator, now, calls| {
                calls.time(Call::Launch, || {
                    allocator.launch(offer.framework(), offer.id(), offer.tasks(), now)
                })
            },
            meter,
        );
        let auditor = &mut self.lockstep.testbed.auditor;
        for (offer, result) in offers.iter().zip(results) {
            let (agent, tasks) = (offer.agent(), offer.tasks().collect::<Vec<Task>>());
            match result {
                Ok(holds) => {
                    meter.calls.accepted += 1;
                    meter.launched += holds.len() as u64;
                    launched(offer.id(), &tasks, &holds)
                        .for_each(|fact| auditor.record(agent, fact));
                    let running = holds.iter().zip(&tasks);
                    self.running.extend(
                        running.map(|(&hold, task)| (agent, hold, cpu_millis(task.resources()))),
                    );
                    auditor.record_request(RequestFact::Spent(offer.id(), holds));
                }
                Err(error) => auditor
                    .violations
                    .add(format_args!("a request's own tasks failed: {error}")),
            }
        }
    }
}
