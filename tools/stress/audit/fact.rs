//! What the auditor is told: the facts that events and the results of calls reveal.

use std::time::Duration;

use super::devices::{Holder, WHOLE};
use crate::stress::fleet::NewAgent;
use apportion::{Hold, HoldId, Offer, OfferId, Registration, Resources, Scalar, Task};

/// Something that an event or the result of a call says about one agent.
#[derive(Debug)]
pub(crate) enum Fact {
    Answered(OfferId),
    Rescinded(OfferId),
    /// It was in a failed `accept_all`, which ended it unless a rescind did.
    Abandoned(OfferId),
    Released(HoldId),
    /// It began an epoch with this total.
    Registered(Resources),
    Removed,
    /// A report or an estimate gave it this total.
    Resized(Resources),
    /// An operation gave it this total.
    Converted(Resources),
    Held(HoldId, Resources),
    /// An offer, one copy in it or a task has this many GPUs, on these shared devices.
    OnGpus(Holder, Scalar, Vec<u32>),
    /// With the time of receipt on the run's clock.
    Offered(OfferId, Resources, Duration),
    /// A timed call freed something, at this time on the run's clock.
    Freed(Duration),
    /// An answer was refused, so the offer must have ended.
    Refused(OfferId),
    /// A release found nothing, so the hold must have ended.
    Missed(HoldId),
}

impl Fact {
    pub(crate) fn offered(offer: &Offer, at: Duration) -> Self {
        Self::Offered(offer.id(), offer.resources().clone(), at)
    }
}

/// What a registration says, in order.
pub(crate) fn registered(
    new_agent: NewAgent,
    registration: &Registration,
) -> impl Iterator<Item = Fact> {
    let ended = registration
        .ended()
        .iter()
        .map(|hold| Fact::Released(hold.id()));
    let held = registration.holds().iter().zip(new_agent.usage);
    ended
        .chain([Fact::Registered(new_agent.total)])
        .chain(held.map(|(&hold, resources)| Fact::Held(hold, resources)))
}

/// `None` for whole GPUs on an agent that does not share them.
fn on_gpus(holder: Holder, resources: &Resources, devices: Vec<u32>) -> Option<Fact> {
    let gpus = resources.scalar("gpus");
    (!devices.is_empty() || gpus.millis() % WHOLE != 0)
        .then_some(Fact::OnGpus(holder, gpus, devices))
}

/// The shared devices that an offer holds.
pub(crate) fn offered_gpus(offer: &Offer) -> impl Iterator<Item = Fact> {
    let holder = Holder::Offer(offer.id());
    let open = offer
        .request()
        .is_none()
        .then(|| offer.gpus())
        .filter(|devices| !devices.is_empty());
    let open =
        open.and_then(|devices| on_gpus(holder, &offer.resources().non_revocable(), devices));
    offer
        .tasks()
        .filter_map(move |task| on_gpus(holder, task.resources(), task.gpus()))
        .chain(open)
}

/// The shared devices of a task that an agent registered with.
pub(crate) fn running_gpus(hold: &Hold) -> Option<Fact> {
    on_gpus(
        Holder::Hold(hold.id()),
        &hold.resources().non_revocable(),
        hold.gpus(),
    )
}

/// What the launch of a requested offer's tasks says, in order.
pub(crate) fn launched(
    offer: OfferId,
    tasks: &[Task],
    holds: &[HoldId],
) -> impl Iterator<Item = Fact> {
    let of_task = |(task, &hold): (&Task, &HoldId)| {
        let devices = on_gpus(Holder::Hold(hold), task.resources(), task.gpus());
        [Fact::Held(hold, task.resources().clone())]
            .into_iter()
            .chain(devices)
    };
    [Fact::Answered(offer)]
        .into_iter()
        .chain(tasks.iter().zip(holds).flat_map(of_task))
}
