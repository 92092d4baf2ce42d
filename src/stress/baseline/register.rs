//! Registering every agent, one call each. Each pass has a fresh allocator.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::{Duration, Instant};

use super::crew::{Answer, Route};
use super::lockstep::Lockstep;
use super::note_median;
use crate::stress::calls::{Call, MILLISECOND, Timings};
use crate::stress::fleet::{Fleet, Recruit, known};
use crate::stress::meter::{Meter, ratio};
use crate::stress::session::Run;
use crate::stress::stage::{Stage, add_agent};
use crate::stress::{Result, StressError, host};
use crate::{Allocator, Batch, Event, Refusal, Registration, Resources};

const BLOCK: usize = 1024;
const TASKS_PER_AGENT: usize = 4;

/// Makes passes for as long as the run lasts. `pass` returns how long its registrations took.
fn time_passes(run: &mut Run, pass: impl Fn(&mut Run) -> Result<Duration>) -> Result<()> {
    let (mut times, mut passes) = (Timings::default(), 0);
    while run.goes_on_after(passes) {
        times.record(pass(run)?);
        passes += 1;
    }
    note_median(
        &mut run.meter,
        "register_all_ms",
        "Registering all agents",
        &times,
    );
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
    recruits: &[Recruit],
    meter: &mut Meter,
) -> Result<(Vec<Registration>, Duration)> {
    let (mut registrations, began) = (Vec::with_capacity(recruits.len()), Instant::now());
    for recruit in recruits {
        registrations.push(
            meter
                .calls
                .time(Call::AddAgent, || add_agent(allocator, recruit))?,
        );
    }
    let took = began.elapsed();
    meter.timed += took;
    Ok((registrations, took))
}

fn enter_all(stage: &mut Stage, recruits: Vec<Recruit>, registrations: &[Registration]) {
    for (recruit, registration) in recruits.into_iter().zip(registrations) {
        stage.enter(recruit, registration);
    }
}

pub(in crate::stress) fn add(run: &mut Run) -> Result<()> {
    time_passes(run, |run| {
        let (mut stage, mut took) = (Stage::empty(run)?, Duration::ZERO);
        stage.set_policy(run)?;
        for first in (0..run.fleet.agents).step_by(BLOCK) {
            let block = first..run.fleet.agents.min(first + BLOCK);
            let recruits: Vec<_> = block.map(|index| run.fleet.agent(index)).collect();
            let (registrations, time) = register(&stage.allocator, &recruits, &mut run.meter)?;
            enter_all(&mut stage, recruits, &registrations);
            took += time;
        }
        run.meter.setup_rss_bytes = run.meter.setup_rss_bytes.or_else(host::rss_bytes);
        stage.close(&mut run.meter);
        Ok(took)
    })
}

/// The agents of a cluster file bring their own tasks.
fn busy_agents(fleet: &Fleet) -> Vec<Recruit> {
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
        let mut recruit = fleet.agent(index);
        for owner in owners.by_ref().take(tasks) {
            recruit.run_task(owner.name(), owner.roles()[0].clone(), &task);
        }
        recruit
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
pub(in crate::stress) fn failover(run: &mut Run) -> Result<()> {
    time_passes(run, |run| {
        let (mut stage, recruits) = (Stage::empty(run)?, busy_agents(&run.fleet));
        stage.set_policy(run)?;
        stage.add_frameworks(&run.fleet)?;
        let driver = stage
            .allocator
            .spawn_driver(Duration::ZERO)
            .map_err(StressError::new)?;
        let (events, all_are_in) = (&mut stage.events, AtomicBool::new(false));
        let (registered, mut batches) = thread::scope(|scope| {
            let receiver = scope.spawn(|| {
                // Pairs with the store below.
                let next = || {
                    (!all_are_in.load(Acquire)).then(|| events.recv_timeout(MILLISECOND).ok())?
                };
                std::iter::from_fn(next).collect::<Vec<_>>()
            });
            let registered = register(&stage.allocator, &recruits, &mut run.meter);
            all_are_in.store(true, Release);
            (
                registered,
                receiver.join().expect("the receiver does not panic"),
            )
        });
        drop(driver);
        let (registrations, took) = registered?;
        enter_all(&mut stage, recruits, &registrations);
        batches.push(stage.receive());
        run.meter.rounds += stage.allocator.counters().rounds;
        let mut lockstep = Lockstep::on(stage, run)?;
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
