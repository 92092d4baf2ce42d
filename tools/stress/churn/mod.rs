//! A master under load: one thread runs rounds and deals out their offers, while clients answer
//! them and disturb the cluster.
//!
//! The run is cut into stretches. Between two, everything stands still for the audit, so that the
//! logs are complete and stay short.

mod client;
mod disturb;
mod requests;
mod world;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;
use dashmap::DashMap;
use parking_lot::Mutex;

use super::audit::{Fact, Log, RequestFact, offered_gpus};
use super::error::{Result, StressError};
use super::fleet::known;
use super::measure::calls::{MILLISECOND, Schedule};
use super::measure::meter::Meter;
use super::options::Workload;
use super::run::Run;
use super::testbed::Testbed;
use apportion::{Batch, Event, Offer};
use client::Client;
use world::{ForRequests, SimulatedAgent, World};

const STRETCH: Duration = Duration::from_millis(100);
const STRETCHES_PER_RECONCILIATION: u64 = 10;
const TASKS_PER_AGENT: usize = 4;

pub(super) fn run(run: &mut Run) -> Result<()> {
    let (agents, mut first) = (DashMap::new(), None);
    let mut testbed = Testbed::populated(run, |new_agent, registration| {
        let simulated = SimulatedAgent::new(agents.len(), None, &new_agent.total, registration);
        agents.insert(registration.agent(), Arc::new(Mutex::new(simulated)));
        first.get_or_insert((registration.agent(), registration.version().epoch()));
    })?;
    let world = World {
        allocator: testbed.allocator.clone(),
        fleet: run.fleet.clone(),
        offers: SegQueue::new(),
        for_requests: SegQueue::new(),
        shapes: requests::KINDS
            .iter()
            .map(|(shape, ..)| known(shape))
            .collect(),
        agents,
        frameworks: testbed.frameworks.iter().copied().zip(0..).collect(),
        newcomers: AtomicU64::new(0),
        resting: AtomicBool::new(false),
        round_runner: thread::current(),
        is_hotspot: run.options.workload == Workload::Hotspot,
        tasks_per_client: (run.fleet.agents * TASKS_PER_AGENT).div_ceil(run.clients),
    };
    let recent = (first.expect("a fleet has agents"), testbed.frameworks[0]);
    let mut clients: Vec<_> = (0..run.clients)
        .map(|index| Client::new(&world, run.setting.seed, index, recent))
        .collect();
    let mut round_runner = RoundRunner {
        testbed: &mut testbed,
        world: &world,
        log: Log::default(),
        stretches: 0,
        evictions: 0,
    };
    while run.goes_on() {
        round_runner.stretch(run, &mut clients)?;
        round_runner.audit(&mut clients, &mut run.meter);
    }
    if world.fleet.uses_requests {
        run.meter.note(
            "evictions",
            "Tasks evicted",
            round_runner.evictions as f64,
            "",
        );
    }
    testbed.close(&mut run.meter);
    let newcomers = world.newcomers.load(Acquire) as f64;
    run.meter.note(
        "newcomers",
        "Agents and frameworks replaced by new ones",
        newcomers,
        "",
    );
    Ok(())
}

/// The thread that runs the rounds, hands out their offers, and audits.
struct RoundRunner<'a> {
    testbed: &'a mut Testbed,
    world: &'a World<'a>,
    log: Log,
    stretches: u64,
    evictions: u64,
}

impl RoundRunner<'_> {
    fn stretch(&mut self, run: &mut Run, clients: &mut [Client]) -> Result<()> {
        let (world, began, before) = (self.world, Instant::now(), run.meter.timed);
        let interval = run
            .options
            .rate
            .map(|rate| Duration::from_secs_f64(run.clients as f64 / rate));
        // Requests are audited straight after a round that no call ran beside.
        let quiet_rounds = u64::from(world.fleet.uses_requests);
        world.resting.store(false, Release);
        thread::scope(|scope| {
            // Also if a round panics: the scope waits for the clients.
            let _rest = Rest(world);
            let start = |client: &'_ mut Client| {
                // A client that has fallen behind stays behind across the audit.
                let next =
                    began + client.due.saturating_sub(before) - before.saturating_sub(client.due);
                client.calls.schedule = interval.map(|interval| Schedule { next, interval });
            };
            clients.iter_mut().for_each(start);
            let threads = clients.iter_mut().map(|client| {
                thread::Builder::new().spawn_scoped(scope, move || client.work(began, before))
            });
            let threads: Vec<_> = threads
                .collect::<Result<_, _>>()
                .map_err(StressError::new)?;
            while began.elapsed() < STRETCH
                && run
                    .round_limit
                    .is_none_or(|limit| run.meter.rounds + quiet_rounds < limit)
            {
                let (batch, _) = self.testbed.round(Instant::now(), &mut run.meter);
                // The clients start on the first chunks while the rest are logged.
                let mut asleep = threads.iter();
                let wake = &mut || {
                    asleep
                        .next()
                        .into_iter()
                        .for_each(|client| client.thread().unpark())
                };
                self.hand_out(batch, before + began.elapsed(), &mut run.meter, wake);
                // A client wakes this thread when it has answered a chunk.
                thread::park_timeout(MILLISECOND);
            }
            Ok(())
        })?;
        let last = match quiet_rounds {
            0 => self.testbed.receive(),
            _ => self.testbed.round(Instant::now(), &mut run.meter).0,
        };
        run.meter.timed += began.elapsed();
        self.hand_out(last, run.meter.timed, &mut run.meter, &mut || ());
        Ok(())
    }

    /// Calls `wake` after each chunk that it queues.
    fn hand_out(&mut self, batch: Batch, at: Duration, meter: &mut Meter, wake: &mut dyn FnMut()) {
        if self.world.fleet.uses_requests {
            self.hand_out_requests(&batch);
        }
        for chunk in batch.into_chunks() {
            let offers_before = meter.offers;
            for event in &chunk {
                match event {
                    Event::Offer(offer) => {
                        meter.count_racing_offer(offer);
                        self.log
                            .push(offer.agent(), offer.version(), Fact::offered(offer, at));
                    }
                    Event::Rescind(rescind) => {
                        meter.rescinded += 1;
                        self.log.push(
                            rescind.agent,
                            rescind.version,
                            Fact::Rescinded(rescind.offer),
                        );
                    }
                    // An agent that leaves takes its operations along. Its total shows any other loss.
                    _ => {}
                }
            }
            if meter.offers > offers_before {
                self.world.offers.push(chunk);
                wake();
            }
        }
    }

    /// Logs what a batch says of requests and devices, and queues the clients' work in it.
    fn hand_out_requests(&mut self, batch: &Batch) {
        let (work, mut offers) = (&self.world.for_requests, Vec::<Offer>::new());
        for event in batch {
            match event {
                Event::Offer(offer) => {
                    offered_gpus(offer)
                        .for_each(|fact| self.log.push(offer.agent(), offer.version(), fact));
                    self.log.requests.extend(RequestFact::offered(offer));
                    offers.extend(offer.request().map(|_| offer.clone()));
                }
                Event::Rescind(rescind) => {
                    self.log.requests.push(RequestFact::Returned(rescind.offer))
                }
                Event::Eviction(eviction) => {
                    self.evictions += 1;
                    self.log.requests.push(RequestFact::evicted(eviction));
                    work.push(ForRequests::Eviction(eviction.agent, eviction.hold));
                }
                _ => {}
            }
        }
        self.log.requests.push(RequestFact::RoundEnded);
        offers.sort_by_key(Offer::request);
        let by_request = offers.chunk_by(|a, b| a.request() == b.request());
        by_request.for_each(|offers| work.push(ForRequests::Offers(offers.to_vec())));
    }

    fn audit(&mut self, clients: &mut [Client], meter: &mut Meter) {
        for client in clients {
            self.log.absorb(&mut client.log);
            client.calls.move_into(&mut meter.calls);
        }
        let (auditor, allocator) = (&mut self.testbed.auditor, &self.testbed.allocator);
        auditor.replay(&mut self.log);
        auditor
            .reoffers
            .drain(..)
            .for_each(|wait| meter.reoffer.record(wait));
        if self.stretches.is_multiple_of(STRETCHES_PER_RECONCILIATION) {
            auditor.reconcile(allocator);
        }
        self.stretches += 1;
        self.testbed.observe(Instant::now(), meter);
    }
}

/// Ends the stretch when it is dropped.
struct Rest<'a>(&'a World<'a>);

impl Drop for Rest<'_> {
    fn drop(&mut self) {
        // Pairs with the load in `Client::work`, which then finds every chunk that was handed out.
        self.0.resting.store(true, Release);
    }
}
