//! Registering every agent, one call each. Each pass has a fresh allocator.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::{Duration, Instant};

use super::client_pool::{Answer, Route};
use super::lockstep::Lockstep;
use crate::stress::error::{Result, StressError};
use crate::stress::fleet::{Fleet, NewAgent, known};
use crate::stress::measure::calls::{Call, MILLISECOND, Timings};
use crate::stress::measure::host;
use crate::stress::measure::meter::Meter;
use crate::stress::output::units::ratio;
use crate::stress::run::Run;
use crate::stress::testbed::{Testbed, add_agent};
use apportion::{Allocator, Batch, Event, Refusal, Registration, Resources};

const BLOCK: usize = 1024;
const TASKS_PER_AGENT: usize = 4;

/// Makes passes for as long as the run lasts. `pass` returns how long its registrations took.
fn time_passes(run: &mut Run, pass: impl Fn(&mut Run) -> Result<Duration>) -> Result<()> {
    let (mut times, mut passes) = (Timings::default(), 0);
    while run.goes_on_after(passes) {
        times.record(pass(run)?);
        passes += 1;
    }
    run.meter
        .note_median("register_all_ms", "Registering all agents", &times);
    let rate = ratio(
        run.fleet.agents as f64,
        times.at(0.5, Duration::from_secs(1)),
    );
    run.meter
        .note("agents_per_second", "Agents registered a second", rate, "");
    Ok(())
}

fn register(
    allocator: &Allocator,
    new_agents: &[NewAgent],
    meter: &mut Meter,
) -> Result<(Vec<Registration>, Duration)> {
    let (mut registrations, began) = (Vec::with_capacity(new_agents.len()), Instant::now());
    for new_agent in new_agents {
        registrations.push(
            meter
                .calls
                .time(Call::AddAgent, || add_agent(allocator, new_agent))?,
        );
    }
    let took = began.elapsed();
    meter.timed += took;
    Ok((registrations, took))
}

fn open_accounts(testbed: &mut Testbed, new_agents: Vec<NewAgent>, registrations: &[Registration]) {
    for (new_agent, registration) in new_agents.into_iter().zip(registrations) {
        testbed.open_account(new_agent, registration);
    }
}

pub(crate) fn add(run: &mut Run) -> Result<()> {
    time_passes(run, |run| {
        let (mut testbed, mut took) = (Testbed::empty(run)?, Duration::ZERO);
        testbed.set_policy(run)?;
        for first in (0..run.fleet.agents).step_by(BLOCK) {
            let block = first..run.fleet.agents.min(first + BLOCK);
            let new_agents: Vec<_> = block.map(|index| run.fleet.agent(index)).collect();
            let (registrations, time) = register(&testbed.allocator, &new_agents, &mut run.meter)?;
            open_accounts(&mut testbed, new_agents, &registrations);
            took += time;
        }
        run.meter.setup_rss_bytes = run.meter.setup_rss_bytes.or_else(host::rss_bytes);
        testbed.close(&mut run.meter);
        Ok(took)
    })
}

/// The agents of a cluster file bring their own tasks.
fn busy_agents(fleet: &Fleet) -> Vec<NewAgent> {
    let task: Resources = known("cpus:1;mem:128;disk:128");
    let frameworks: Vec<_> = (0..fleet.frameworks)
        .map(|index| fleet.framework(index))
        .collect();
    let mut owners = frameworks.iter().cycle();
    let tasks = if fleet.cluster.is_none() {
        TASKS_PER_AGENT
    } else {
        0
    };
    let busy = |index| {
        let mut new_agent = fleet.agent(index);
        for owner in owners.by_ref().take(tasks) {
            new_agent.run_task(owner.name(), owner.roles()[0].clone(), &task);
        }
        new_agent
    };
    (0..fleet.agents).map(busy).collect()
}

/// A policy file may have offers time out.
fn still_outstanding(batches: Vec<Batch>) -> Vec<Vec<Event>> {
    let rescinds = batches.iter().flatten().filter_map(|event| match event {
        Event::Rescind(rescind) => Some(rescind.offer),
        _ => None,
    });
    let rescinded: HashSet<_> = rescinds.collect();
    let mut chunks: Vec<_> = batches.into_iter().flat_map(Batch::into_chunks).collect();
    for chunk in &mut chunks {
        chunk.retain(
            |event| matches!(event, Event::Offer(offer) if !rescinded.contains(&offer.id())),
        );
    }
    chunks
}

/// Frameworks are back first, and the driver offers each agent as it returns. A second thread
/// receives those offers, and they are declined once the last agent is in.
pub(crate) fn failover(run: &mut Run) -> Result<()> {
    time_passes(run, |run| {
        let (mut testbed, new_agents) = (Testbed::empty(run)?, busy_agents(&run.fleet));
        testbed.set_policy(run)?;
        testbed.add_frameworks(&run.fleet)?;
        let driver = testbed
            .allocator
            .spawn_driver(Duration::ZERO)
            .map_err(StressError::new)?;
        let (events, all_are_in) = (&mut testbed.events, AtomicBool::new(false));
        let (registered, mut batches) = thread::scope(|scope| {
            let receiver = scope.spawn(|| {
                // Pairs with the store below.
                let next = || {
                    (!all_are_in.load(Acquire)).then(|| events.recv_timeout(MILLISECOND).ok())?
                };
                std::iter::from_fn(next).collect::<Vec<_>>()
            });
            let registered = register(&testbed.allocator, &new_agents, &mut run.meter);
            all_are_in.store(true, Release);
            (
                registered,
                receiver.join().expect("the receiver does not panic"),
            )
        });
        drop(driver);
        let (registrations, took) = registered?;
        open_accounts(&mut testbed, new_agents, &registrations);
        batches.push(testbed.receive());
        run.meter.rounds += testbed.allocator.counters().rounds;
        let mut lockstep = Lockstep::on(testbed, run)?;
        batches
            .iter()
            .for_each(|batch| lockstep.book(batch, &mut run.meter));
        let chunks = still_outstanding(batches);
        lockstep.answer(
            chunks,
            Answer::Decline(Refusal::NONE),
            Route::Direct,
            &mut run.meter,
        );
        lockstep.close(run);
        Ok(took)
    })
}
