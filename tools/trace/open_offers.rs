//! Frameworks that behave as those of Mesos do: they take what suits them of whatever is offered.

use std::time::Duration;

use foldhash::HashMap;

use super::amounts::Amounts;
use super::play::Frameworks;
use super::simulation::Simulation;
use super::why;
use crate::stress::audit::Fact;
use crate::stress::measure::calls::Call;
use crate::stress::measure::meter::Meter;
use crate::stress::output::tasks::Why;
use apportion::{Batch, FrameworkId, HoldId, Offer, Operation, Refusal, Task};

#[derive(Default)]
pub(super) struct OpenOffers {
    groups: HashMap<FrameworkId, usize>,
}

impl Frameworks for OpenOffers {
    fn submit(&mut self, job: usize, simulation: &mut Simulation, meter: &mut Meter) {
        if simulation.begin_wait(job) {
            // What the framework has declined may suit this new kind of job.
            let (allocator, framework) =
                (&simulation.testbed.allocator, simulation.framework_of(job));
            let revived = meter
                .calls
                .time(Call::Revive, || allocator.revive(framework, &[]));
            revived.expect("the framework is registered");
            self.groups
                .insert(framework, simulation.jobs.kind_of(job).group);
        }
    }

    fn explain(&self, job: usize, simulation: &Simulation) -> Why {
        why::in_words(
            &why::explain_without_request(job, simulation),
            |_| None,
            simulation,
        )
    }

    fn respond(&mut self, batch: &Batch, simulation: &mut Simulation, meter: &mut Meter) {
        for offer in batch.offers() {
            answer(offer, self.groups[&offer.framework()], simulation, meter);
        }
    }
}

fn answer(offer: &Offer, group: usize, simulation: &mut Simulation, meter: &mut Meter) {
    let jobs = take_what_fits(offer, group, simulation);
    // What is left suits no waiting job. The filter gives way once more is free.
    let wants_more = simulation.backlog.has_group(group);
    let refusal = match wants_more {
        true => Refusal::lasting(Duration::MAX),
        false => Refusal::NONE,
    };
    let (framework, now) = (offer.framework(), simulation.now());
    if jobs.is_empty() {
        let decline = || {
            simulation
                .testbed
                .allocator
                .decline(framework, offer.id(), refusal, now)
        };
        let fact = match meter.calls.time(Call::Decline, decline) {
            Ok(_) => Fact::Answered(offer.id()),
            Err(_) => Fact::Refused(offer.id()),
        };
        meter.calls.declined += 1;
        return simulation.facts.push((offer.agent(), fact));
    }
    launch(offer, &jobs, refusal, simulation, meter);
    if !wants_more {
        let suppress = || simulation.testbed.allocator.suppress(framework, &[]);
        meter
            .calls
            .time(Call::Suppress, suppress)
            .expect("the framework is registered");
    }
}

/// Fills an offer with the oldest jobs that fit. A job that does not fit holds up no other.
fn take_what_fits(offer: &Offer, group: usize, simulation: &mut Simulation) -> Vec<usize> {
    let Simulation {
        backlog,
        agents,
        jobs,
        ..
    } = simulation;
    let labels = &agents.spaces[agents.number(offer.agent())].labels;
    let mut taken = Vec::new();
    // Most offers suit no job, which shows without sorting out what is reserved.
    if backlog
        .oldest_within(Some(group), &Amounts::of(offer.resources()), labels)
        .is_some()
    {
        let mut left = Amounts::usable(offer.resources());
        while let Some(job) = backlog.oldest_within(Some(group), &left, labels) {
            backlog.remove(job);
            left -= jobs.kind_of(job).needs;
            taken.push(job);
        }
    }
    taken
}

fn launch(
    offer: &Offer,
    jobs: &[usize],
    refusal: Refusal,
    simulation: &mut Simulation,
    meter: &mut Meter,
) {
    let task = |&job: &usize| Task::new(simulation.jobs.kind_of(job).resources.clone());
    let launches: Vec<_> = jobs.iter().map(task).map(Operation::launch).collect();
    let (allocator, now) = (&simulation.testbed.allocator, simulation.now());
    let accept = || allocator.accept(offer.framework(), &[offer.id()], &launches, refusal, now);
    let accepted = meter.calls.time(Call::Accept, accept);
    meter.calls.accepted += 1;
    let holds: Vec<HoldId> = accepted.iter().flat_map(|each| each.holds()).collect();
    if holds.len() < jobs.len() {
        return meter.violations.add(format_args!(
            "tasks that fit their offer failed: {accepted:?}"
        ));
    }
    simulation
        .facts
        .push((offer.agent(), Fact::Answered(offer.id())));
    for (&job, hold) in jobs.iter().zip(holds) {
        let held = Fact::Held(hold, simulation.jobs.kind_of(job).resources.clone());
        simulation.facts.push((offer.agent(), held));
        simulation.start(job, [(offer.agent(), hold, 0)]);
    }
}
