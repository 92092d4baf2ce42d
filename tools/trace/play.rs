//! The loop of a trace. Time jumps from one arrival, end or deadline of the allocator to the next,
//! and at each, rounds run until one has nothing to say.

use super::jobs::Mode;
use super::simulation::Simulation;
use super::why;
use crate::stress::measure::meter::Meter;
use crate::stress::output::tasks::Why;
use crate::stress::run::Run;
use apportion::Batch;

/// How the frameworks of a trace get their jobs running.
pub(super) trait Frameworks {
    /// A job begins to wait.
    fn submit(&mut self, job: usize, simulation: &mut Simulation, meter: &mut Meter);
    /// Why a job is not running now.
    fn explain(&self, job: usize, simulation: &Simulation) -> Why;
    /// Answers all the events of a round.
    fn respond(&mut self, batch: &Batch, simulation: &mut Simulation, meter: &mut Meter);
}

/// Plays every job to its end, unless the run is cut short.
pub(super) fn play(simulation: &mut Simulation, frameworks: &mut dyn Frameworks, run: &mut Run) {
    play_events(simulation, frameworks, run);
    why::ask_about_unplaced(frameworks, simulation);
}

fn play_events(simulation: &mut Simulation, frameworks: &mut dyn Frameworks, run: &mut Run) {
    while let Some(next) = simulation.next_event() {
        let deadline = simulation.deadline.take();
        let next = deadline.map_or(next, |deadline| deadline.min(next));
        why::ask_about_waits(next, frameworks, simulation);
        simulation.advance_to(next);
        simulation.timed(&mut run.meter, |simulation, meter| {
            simulation.finish_jobs(meter);
            while let Some(job) = simulation.next_arrival() {
                frameworks.submit(job, simulation, meter);
            }
        });
        while !simulation.backlog.is_empty() && round(simulation, frameworks, &mut run.meter) {
            if !may_go_on(simulation, run) {
                return;
            }
        }
        let has_overrun = simulation.has_overrun();
        simulation
            .testbed
            .auditor
            .check_starts(simulation.now(), has_overrun);
        simulation.testbed.observe(simulation.now(), &mut run.meter);
        if simulation.next_event().is_some() && !may_go_on(simulation, run) {
            return;
        }
    }
    let now = simulation.now();
    simulation
        .testbed
        .auditor
        .check_waiting(&simulation.testbed.allocator, now);
    simulation.give_up();
}

pub(super) fn may_go_on(simulation: &Simulation, run: &mut Run) -> bool {
    let spent = run.time_spent();
    run.report_progress(spent.max(simulation.part_done())) && spent < 1.0
}

/// A round and its answers. Says whether another is needed at the same time.
pub(super) fn round(
    simulation: &mut Simulation,
    frameworks: &mut dyn Frameworks,
    meter: &mut Meter,
) -> bool {
    let (batch, took) = simulation.testbed.round(simulation.now(), meter);
    meter.timed += took;
    simulation.testbed.book(&batch, meter.timed, meter);
    simulation.timed(meter, |simulation, meter| {
        frameworks.respond(&batch, simulation, meter)
    });
    simulation.note_deadline();
    let is_due_again = simulation.testbed.next_deadline == Some(simulation.now());
    !batch.is_empty() || is_due_again && simulation.jobs.mode == Mode::Requests
}
