//! The workloads that Mesos was timed on. Rounds and answers take turns under a paused clock, so a
//! seed decides every offer.

mod crew;
mod idle;
mod latency;
mod lockstep;
mod register;

use std::time::Duration;

use super::Result;
use super::calls::{MILLISECOND, Timings};
use super::meter::Meter;
use super::session::Run;
use crate::Refusal;
use crew::{Answer, Route};
pub(super) use idle::idle;
pub(super) use latency::latency;
use lockstep::Lockstep;
pub(super) use register::{add, failover};

fn decline_for_an_hour() -> Answer {
    Answer::Decline(Refusal::lasting(Duration::from_secs(3600)))
}

/// The routes that a run's rounds take in turns, each with its own meter.
fn routes<'a>(run: &'a mut Run) -> impl Iterator<Item = (Route, &'a mut Meter)> {
    let queued = run
        .options
        .one_queue
        .then(|| (Route::Queued, run.one_queue.get_or_insert_default()));
    [(Route::Direct, &mut run.meter)].into_iter().chain(queued)
}

fn note_median(meter: &mut Meter, name: &str, label: &str, times: &Timings) {
    meter.note(name, label, times.at(0.5, MILLISECOND), "ms");
}

fn note_declines(meter: &mut Meter, times: &Timings) {
    note_median(meter, "decline_all_ms", "Declining a round's offers", times);
}

pub(super) fn cycle(run: &mut Run) -> Result<()> {
    let (mut lockstep, mut declines) = (Lockstep::new(run)?, Timings::default());
    lockstep.warm_up();
    while run.goes_on() {
        for (route, meter) in routes(run) {
            let took = lockstep.turn(Answer::Decline(Refusal::NONE), route, meter);
            if route == Route::Direct {
                declines.record(took);
            }
        }
    }
    lockstep.close(run);
    note_declines(&mut run.meter, &declines);
    Ok(())
}

pub(super) fn filters(run: &mut Run) -> Result<()> {
    filtering_passes(run, 0, 5)
}

pub(super) fn mixed(run: &mut Run) -> Result<()> {
    filtering_passes(run, 1, 20)
}

/// Each round filters one more framework on every agent. The last tenth of those rounds is timed.
pub(super) fn decliners(run: &mut Run) -> Result<()> {
    let timed = run.fleet.frameworks.div_ceil(10);
    filtering_passes(run, run.fleet.frameworks - timed, timed)
}

/// Rounds whose every decline filters for an hour. Each pass has a fresh allocator, since filters
/// pile up until nothing is offered.
fn filtering_passes(run: &mut Run, untimed: usize, timed: usize) -> Result<()> {
    let mut declines = Timings::default();
    while run.goes_on() {
        let mut lockstep = Lockstep::new(run)?;
        let mut turn =
            |meter: &mut Meter| lockstep.turn(decline_for_an_hour(), Route::Direct, meter);
        let unmeasured = &mut Meter::default();
        for _ in 0..untimed {
            if run.goes_on() {
                turn(unmeasured);
            }
        }
        for number in 0..timed {
            if untimed + number == 0 || run.goes_on() {
                declines.record(turn(&mut run.meter));
            }
        }
        lockstep.close(run);
    }
    note_declines(&mut run.meter, &declines);
    Ok(())
}

pub(super) fn launch(run: &mut Run) -> Result<()> {
    let (mut lockstep, mut accepts, mut ends) =
        (Lockstep::new(run)?, Timings::default(), Timings::default());
    lockstep.warm_up();
    while run.goes_on() {
        accepts.record(lockstep.turn(Answer::Launch, Route::Direct, &mut run.meter));
        ends.record(lockstep.finish_tasks(&mut run.meter));
    }
    lockstep.close(run);
    note_median(
        &mut run.meter,
        "accept_all_ms",
        "Accepting a round's offers",
        &accepts,
    );
    note_median(
        &mut run.meter,
        "finish_all_ms",
        "Finishing their tasks",
        &ends,
    );
    Ok(())
}
