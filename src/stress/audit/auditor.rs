//! The books of all agents, and their comparison with the allocator's snapshots.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::account::Account;
use super::fact::Fact;
use super::log::Log;
use super::violations::Violations;
use crate::{AgentId, Allocator, HoldId, Metrics};

#[derive(Default)]
pub(crate) struct Auditor {
    /// Boxed, since a hash table has up to twice as many places as entries.
    accounts: HashMap<AgentId, Box<Account>>,
    /// From a call that freed something until its agent's next offer.
    pub(crate) reoffers: Vec<Duration>,
    pub(crate) violations: Violations,
}

impl Auditor {
    /// Each agent's facts must come in the order in which they took effect.
    pub(crate) fn record(&mut self, agent: AgentId, fact: Fact) {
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
    pub(crate) fn reconcile(&mut self, allocator: &Allocator) {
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
    pub(crate) fn check_limits(&mut self, metrics: &Metrics) {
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

    /// Empties a log into the books, in the order of each agent's versions. It must hold all that
    /// happened since the last one, and its events must be in the order of the stream.
    pub(crate) fn replay(&mut self, log: &mut Log) {
        self.violations.absorb(std::mem::take(&mut log.violations));
        self.check_stream_order(log);
        // Ending these first can hide an overcommit, but never invents one.
        let mut orphaned: HashSet<HoldId> = log.orphaned.drain(..).collect();
        if !orphaned.is_empty() {
            for account in self.accounts.values_mut() {
                account.holds.retain(|(hold, _)| !orphaned.remove(hold));
            }
        }
        log.dated
            .sort_by_cached_key(|(agent, version, fact)| (*agent, *version, place_in_swap(fact)));
        let dated = log.dated.drain(..).map(|(agent, _, fact)| (agent, fact));
        for (agent, fact) in dated.chain(log.undated.drain(..)) {
            if !matches!(&fact, Fact::Held(hold, _) if orphaned.remove(hold)) {
                self.record(agent, fact);
            }
        }
        for hold in orphaned {
            self.violations
                .add(format_args!("hold {hold} ended twice, or never began"));
        }
    }

    fn check_stream_order(&mut self, log: &Log) {
        let mut rescinded = HashSet::default();
        for (_, _, fact) in &log.dated {
            match fact {
                Fact::Rescinded(offer) => _ = rescinded.insert(offer),
                Fact::Offered(offer, ..) if rescinded.contains(offer) => {
                    self.violations
                        .add(format_args!("offer {offer} came after its rescind"));
                }
                _ => {}
            }
        }
    }
}

/// Orders the facts of one version. A swap first ends offers and holds, then changes the total,
/// and then begins new ones.
fn place_in_swap(fact: &Fact) -> u8 {
    match fact {
        Fact::Answered(_) | Fact::Rescinded(_) | Fact::Released(_) => 0,
        Fact::Registered(_) | Fact::Removed | Fact::Resized(_) | Fact::Converted(_) => 1,
        Fact::Held(..) | Fact::Offered(..) | Fact::Freed(_) => 2,
        Fact::Refused(_) | Fact::Missed(_) => 3,
    }
}
