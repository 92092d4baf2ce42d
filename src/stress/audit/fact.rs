//! What the auditor is told: the facts that events and the results of calls reveal.

use std::time::Duration;

use crate::stress::fleet::NewAgent;
use crate::{HoldId, Offer, OfferId, Registration, Resources};

/// Something that an event or the result of a call says about one agent.
#[derive(Debug)]
pub(crate) enum Fact {
    Answered(OfferId),
    Rescinded(OfferId),
    Released(HoldId),
    /// It began an epoch with this total.
    Registered(Resources),
    Removed,
    /// A report or an estimate gave it this total.
    Resized(Resources),
    /// An operation gave it this total.
    Converted(Resources),
    Held(HoldId, Resources),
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
