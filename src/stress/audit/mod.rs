//! The auditor. It keeps its own books from events and the results of calls, and holds them
//! against the guarantees and the allocator's snapshots.

mod account;
mod log;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::time::Duration;

use foldhash::HashMap;

use super::fleet::Recruit;
use crate::{AgentId, Allocator, HoldId, Metrics, Offer, OfferId, Registration, Resources};
use account::Account;
pub(super) use log::Log;

const EXAMPLES: usize = 10;

#[derive(Default)]
pub(super) struct Violations {
    pub(super) count: u64,
    pub(super) examples: Vec<String>,
}

impl Violations {
    pub(super) fn add(&mut self, what: impl Display) {
        self.count += 1;
        if self.examples.len() < EXAMPLES {
            self.examples.push(what.to_string());
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.examples.extend(other.examples);
        self.examples.truncate(EXAMPLES);
    }
}

/// Something that an event or the result of a call says about one agent.
#[derive(Debug)]
pub(super) enum Fact {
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
    pub(super) fn offered(offer: &Offer, at: Duration) -> Self {
        Self::Offered(offer.id(), offer.resources().clone(), at)
    }
}

/// What a registration says, in order.
pub(super) fn registered(
    recruit: Recruit,
    registration: &Registration,
) -> impl Iterator<Item = Fact> {
    let ended = registration
        .ended()
        .iter()
        .map(|hold| Fact::Released(hold.id()));
    let held = registration.holds().iter().zip(recruit.usage);
    ended
        .chain([Fact::Registered(recruit.total)])
        .chain(held.map(|(&hold, resources)| Fact::Held(hold, resources)))
}

#[derive(Default)]
pub(super) struct Auditor {
    /// Boxed, since a hash table has up to twice as many places as entries.
    accounts: HashMap<AgentId, Box<Account>>,
    /// From a call that freed something until its agent's next offer.
    pub(super) reoffers: Vec<Duration>,
    pub(super) violations: Violations,
}

impl Auditor {
    /// Each agent's facts must come in the order in which they took effect.
    pub(super) fn record(&mut self, agent: AgentId, fact: Fact) {
        if matches!(fact, Fact::Registered(_)) {
            self.accounts.entry(agent).or_default();
        }
        let is_removal = matches!(fact, Fact::Removed);
        let outcome = match (self.accounts.get_mut(&agent), fact) {
            (Some(account), fact) => account.record(fact, &mut self.reoffers),
            (None, Fact::Refused(_) | Fact::Missed(_)) => Ok(()),
            (None, fact) => Err(format!("it is not registered, yet there is {fact:?}")),
        };
        if let Err(broken) = outcome {
            self.violations.add(format_args!("agent {agent}: {broken}"));
        }
        if is_removal {
            self.accounts.remove(&agent);
        }
    }

    /// Compares the books with the snapshots. No call may be under way, and no event unread.
    pub(super) fn reconcile(&mut self, allocator: &Allocator) {
        let mut found = 0;
        for snapshot in allocator.agents() {
            let account = self.accounts.get(&snapshot.id());
            found += usize::from(account.is_some());
            let outcome = account.map_or(Err("it should be gone".into()), |account| {
                account.compare(&snapshot)
            });
            if let Err(broken) = outcome {
                self.violations
                    .add(format_args!("agent {}: {broken}", snapshot.id()));
            }
            for offer in snapshot.offers() {
                if allocator.framework(offer.framework()).is_none() {
                    self.violations
                        .add(format_args!("offer {} outlived its framework", offer.id()));
                }
            }
        }
        if found < self.accounts.len() {
            self.violations.add(format_args!(
                "{} agents have vanished",
                self.accounts.len() - found
            ));
        }
    }

    /// For clusters that start empty and have no reservations, where nothing can excuse an excess.
    pub(super) fn check_limits(&mut self, metrics: &Metrics) {
        for role in &metrics.roles {
            let (held, limits) = (&role.held, role.quota.limits());
            if limits
                .iter()
                .any(|(name, limit)| held.get(name).is_some_and(|held| held > limit))
            {
                self.violations.add(format_args!(
                    "role {} holds {held}, past its limits {limits}",
                    role.role
                ));
            }
        }
    }
}
