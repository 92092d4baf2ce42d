//! A master under load: one thread runs rounds and deals out their offers, while clients answer
//! them and disturb the cluster.
//!
//! The run is cut into stretches. Between two, everything stands still for the audit, so that the
//! logs are complete and stay short.

mod client;
mod disturb;
mod world;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;
use dashmap::DashMap;
use parking_lot::Mutex;

use super::audit::{Fact, Log};
use super::error::{Result, StressError};
use super::measure::calls::{MILLISECOND, Schedule};
use super::measure::meter::Meter;
use super::options::Workload;
use super::run::Run;
use super::testbed::Testbed;
use crate::{Batch, Event};
use client::Client;
use world::{SimulatedAgent, World};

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
    };
    while run.goes_on() {
        round_runner.stretch(run, &mut clients)?;
        round_runner.audit(&mut clients, &mut run.meter);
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
}

impl RoundRunner<'_> {
    fn stretch(&mut self, run: &mut Run, clients: &mut [Client]) -> Result<()> {
        let (world, began, before) = (self.world, Instant::now(), run.meter.timed);
        let interval = run
            .options
            .rate
            .map(|rate| Duration::from_secs_f64(run.clients as f64 / rate));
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
                && run.round_limit.is_none_or(|limit| run.meter.rounds < limit)
            {
                let (batch, _) = self.testbed.round(Instant::now(), &mut run.meter);
                self.hand_out(batch, before + began.elapsed(), &mut run.meter);
                threads
                    .iter()
                    .take(world.offers.len())
                    .for_each(|client| client.thread().unpark());
                // A client wakes this thread when it has answered a chunk.
                thread::park_timeout(MILLISECOND);
            }
            Ok(())
        })?;
        run.meter.timed += began.elapsed();
        let rescinds = self.testbed.receive();
        self.hand_out(rescinds, run.meter.timed, &mut run.meter);
        Ok(())
    }

    fn hand_out(&mut self, batch: Batch, at: Duration, meter: &mut Meter) {
        for chunk in batch.into_chunks() {
            let offers_before = meter.offers;
            for event in &chunk {
                match event {
                    Event::Offer(offer) => {
                        meter.count_offer(offer);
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
            }
        }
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
        if let Some(metrics) = meter
            .timeline
            .metrics_if_due(|| allocator.metrics(Instant::now()))
        {
            meter.plot(&metrics);
        }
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
