//! Rounds that have nothing to do, for three reasons, each beside a full round of its size.

use std::time::Duration;

use super::client_pool::{Answer, Route};
use super::lockstep::Lockstep;
use crate::stress::error::{Result, StressError};
use crate::stress::measure::calls::Timings;
use crate::stress::measure::meter::Meter;
use crate::stress::run::Run;
use apportion::Refusal;

/// The third case needs a filter for every pair of agent and framework, so it stays this small.
const FILTERED_AGENTS: usize = 1000;
const FILTERED_FRAMEWORKS: usize = 50;
const CASES: u64 = 3;

pub(crate) fn idle(run: &mut Run) -> Result<()> {
    let unmeasured = &mut Meter::default();
    let mut lockstep = Lockstep::new(run)?;
    note_full_round(&mut lockstep, run, "cycle_round_ms");
    let chunks = lockstep.round(unmeasured).into_chunks();
    time_case(&mut lockstep, run, 1, ("outstanding", "All offered"));
    lockstep.answer(
        chunks,
        Answer::Decline(Refusal::NONE),
        Route::Direct,
        unmeasured,
    );
    for &framework in &lockstep.testbed.frameworks {
        lockstep
            .testbed
            .allocator
            .suppress(framework, &[])
            .map_err(StressError::new)?;
    }
    time_case(&mut lockstep, run, 2, ("suppressed", "All suppressed"));
    lockstep.close(run);

    let mut small = run
        .fleet
        .clone()
        .resized(run.fleet.agents.min(FILTERED_AGENTS))?;
    small.frameworks = small.frameworks.min(FILTERED_FRAMEWORKS);
    let whole = std::mem::replace(&mut run.fleet, small);
    let mut lockstep = Lockstep::new(run)?;
    note_full_round(&mut lockstep, run, "filtered_cycle_round_ms");
    run.fleet = whole;
    for _ in 0..FILTERED_FRAMEWORKS {
        lockstep.turn(Answer::filter_for_an_hour(), Route::Direct, unmeasured);
    }
    time_case(&mut lockstep, run, CASES, ("filtered", "All filtered"));
    lockstep.close(run);
    Ok(())
}

fn note_full_round(lockstep: &mut Lockstep, run: &mut Run, name: &str) {
    let meter = &mut Meter::default();
    lockstep.warm_up();
    for _ in 0..5 {
        lockstep.turn(Answer::Decline(Refusal::NONE), Route::Direct, meter);
    }
    let (agents, frameworks) = (run.fleet.agents, run.fleet.frameworks);
    let label = format!("A full round, {agents} agents and {frameworks} frameworks");
    run.meter.note_median(name, &label, &meter.round);
}

/// The first round still has to find out that there is nothing to do, so it is given apart.
fn time_case(lockstep: &mut Lockstep, run: &mut Run, number: u64, (name, label): (&str, &str)) {
    let (mut times, mut first) = (Timings::default(), None::<Duration>);
    let (rounds_before, until) = (run.meter.rounds, number as f64 / CASES as f64);
    loop {
        let before = run.meter.timed;
        let batch = lockstep.round(&mut run.meter);
        let took = run.meter.timed - before;
        first.get_or_insert(took);
        times.record(took);
        if !batch.is_empty() {
            lockstep.answer(
                batch.into_chunks(),
                Answer::filter_for_an_hour(),
                Route::Direct,
                &mut run.meter,
            );
        }
        let counted = run
            .round_limit
            .is_some_and(|limit| run.meter.rounds - rounds_before >= limit);
        let spent = run.time_spent();
        if !run.report_progress(spent.max(until - 1.0 / CASES as f64)) || counted || spent >= until
        {
            break;
        }
    }
    let first = first.unwrap_or_default().as_secs_f64() * 1e3;
    run.meter.note(
        &format!("{name}_first_round_ms"),
        &format!("{label}: the first round"),
        first,
        "ms",
    );
    run.meter.note_median(
        &format!("{name}_round_ms"),
        &format!("{label}: the median round"),
        &times,
    );
}
