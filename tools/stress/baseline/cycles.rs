//! The workloads that repeat a round and the answers to all its offers.

use super::client_pool::{Answer, Route};
use super::lockstep::{Lockstep, routes};
use crate::stress::error::Result;
use crate::stress::measure::calls::Timings;
use crate::stress::measure::meter::Meter;
use crate::stress::run::Run;
use apportion::Refusal;

fn note_declines(meter: &mut Meter, times: &Timings) {
    meter.note_median("decline_all_ms", "Declining a round's offers", times);
}

pub(crate) fn cycle(run: &mut Run) -> Result<()> {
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

pub(crate) fn filters(run: &mut Run) -> Result<()> {
    filtering_passes(run, 0, 5)
}

pub(crate) fn mixed(run: &mut Run) -> Result<()> {
    filtering_passes(run, 1, 20)
}

/// Each round filters one more framework on every agent. The last tenth of those rounds is timed.
pub(crate) fn decliners(run: &mut Run) -> Result<()> {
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
            |meter: &mut Meter| lockstep.turn(Answer::filter_for_an_hour(), Route::Direct, meter);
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

pub(crate) fn launch(run: &mut Run) -> Result<()> {
    let (mut lockstep, mut accepts, mut ends) =
        (Lockstep::new(run)?, Timings::default(), Timings::default());
    lockstep.warm_up();
    while run.goes_on() {
        accepts.record(lockstep.turn(Answer::Launch, Route::Direct, &mut run.meter));
        ends.record(lockstep.finish_tasks(&mut run.meter));
    }
    lockstep.close(run);
    run.meter
        .note_median("accept_all_ms", "Accepting a round's offers", &accepts);
    run.meter
        .note_median("finish_all_ms", "Finishing their tasks", &ends);
    Ok(())
}
