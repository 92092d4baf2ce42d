//! The books of all agents, and their comparison with the allocator's snapshots.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::account::Account;
use super::devices::Holder;
use super::fact::Fact;
use super::log::Log;
use super::requests::{RequestFact, Requests};
use super::room;
use super::violations::Violations;
use apportion::{AgentId, Allocator, HoldId, Metrics};

/// The most waiting requests that one check looks for room for.
const REQUESTS_CHECKED: usize = 16;

#[derive(Default)]
pub(crate) struct Auditor {
    requests: Requests,
    /// Boxed, since a hash table has up to twice as many places as entries.
    accounts: HashMap<AgentId, Box<Account>>,
    /// From a call that freed something until its agent's next offer.
    pub(crate) reoffers: Vec<Duration>,
    pub(crate) violations: Violations,
}

impl Auditor {
    /// Each agent's facts must come in the order in which they took effect.
    pub(crate) fn record(&mut self, agent: AgentId, fact: Fact) {
        match fact {
            Fact::Registered(_) => _ = self.accounts.entry(agent).or_default(),
            Fact::Released(hold) => self.requests.note_released(hold),
            _ => {}
        }
        let is_removal = matches!(fact, Fact::Removed);
        let outcome = match (self.accounts.get_mut(&agent), fact) {
            (Some(account), fact) => account.record(fact, &mut self.reoffers),
            (None, Fact::Refused(_) | Fact::Missed(_) | Fact::Abandoned(_)) => Ok(()),
            (None, fact) => Err(format!("it is not registered, yet there is {fact:?}")),
        };
        if let Err(broken) = outcome {
            self.violations.add(format_args!("agent {agent}: {broken}"));
        }
        if is_removal {
            self.accounts.remove(&agent);
        }
    }

    /// A request's facts must come in the order in which they took effect.
    pub(crate) fn record_request(&mut self, fact: RequestFact) {
        self.violations.judge(self.requests.record(fact));
    }

    /// Call it once the quota is set.
    pub(crate) fn note_quota(&mut self, allocator: &Allocator) {
        let mut quotas = allocator.quotas().into_iter();
        self.requests.evictions.has_guarantees =
            quotas.any(|(_, quota)| !quota.guarantees().is_empty());
    }

    /// Looks for room for some of the waiting requests. Nothing may have been freed or requested
    /// since the last round.
    pub(crate) fn check_waiting(&mut self, allocator: &Allocator, now: Instant) {
        self.requests.ask_for_start(allocator, now);
        let mut agents = None;
        for (id, request) in self.requests.waiting().take(REQUESTS_CHECKED) {
            let agents = agents.get_or_insert_with(|| allocator.agents().collect::<Vec<_>>());
            self.violations
                .judge(room::check(id, request, agents, allocator, now));
        }
    }

    /// Call it when no more rounds are due at `now`, and say whether any task is past its duration.
    pub(crate) fn check_starts(&mut self, now: Instant, has_overrun: bool) {
        if has_overrun {
            self.requests.starts.let_all_off();
        }
        self.violations.judge(self.requests.check_starts(now));
    }

    /// Compares the books with the snapshots. No call may be under way, and no event unread.
    pub(crate) fn reconcile(&mut self, allocator: &Allocator) {
        self.violations.judge(self.requests.compare(allocator));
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
        self.replay_requests(log);
        // Ending these first can hide an overcommit, but never invents one.
        let orphaned: HashSet<HoldId> = log.orphaned.drain(..).collect();
        let mut unseen = orphaned.clone();
        if !orphaned.is_empty() {
            orphaned
                .iter()
                .for_each(|&hold| self.requests.note_released(hold));
            for account in self.accounts.values_mut() {
                account.end_holds(|hold| unseen.remove(hold));
            }
        }
        log.dated
            .sort_by_cached_key(|(agent, version, fact)| (*agent, *version, place_in_swap(fact)));
        let dated = log.dated.drain(..).map(|(agent, _, fact)| (agent, fact));
        for (agent, fact) in dated.chain(log.undated.drain(..)) {
            match fact {
                Fact::Held(hold, _) if unseen.remove(&hold) => {}
                Fact::OnGpus(Holder::Hold(hold), ..) if orphaned.contains(&hold) => {}
                fact => self.record(agent, fact),
            }
        }
        for hold in unseen {
            self.violations
                .add(format_args!("hold {hold} ended twice, or never began"));
        }
    }

    /// No version orders a request's offers on different agents. So each offer is taken to end
    /// straight after its round, which can hide a copy that was out twice, but never invents one.
    fn replay_requests(&mut self, log: &mut Log) {
        if log.requests.is_empty() {
            return;
        }
        self.requests.evictions.is_disturbed = true;
        // A failed `accept_all` may have had tasks for a moment, and nobody learns their ids.
        let undone = log
            .dated
            .iter()
            .filter(|(.., fact)| matches!(fact, Fact::Abandoned(_)));
        let undone: HashSet<AgentId> = undone.map(|&(agent, ..)| agent).collect();
        let (mut round, mut rounds, mut facts) = (1, HashMap::default(), Vec::new());
        for fact in log.requests.drain(..) {
            match fact {
                RequestFact::Offered(_, ref offer) => _ = rounds.insert(offer.id(), round),
                RequestFact::Evicted(_, agent, _) if undone.contains(&agent) => continue,
                _ => {}
            }
            let is_end = matches!(fact, RequestFact::RoundEnded);
            facts.push((round, fact));
            round += usize::from(is_end);
        }
        facts.sort_by_cached_key(|(round, fact)| match fact {
            RequestFact::Made(..) => (0, 0),
            RequestFact::Offered(..) | RequestFact::Evicted(..) | RequestFact::RoundEnded => {
                (*round, 1)
            }
            RequestFact::Spent(offer, _) | RequestFact::Returned(offer) => {
                (rounds.get(offer).copied().unwrap_or(0), 2)
            }
            RequestFact::Withdrawn(_) | RequestFact::Left(_) => (usize::MAX, 0),
        });
        facts
            .into_iter()
            .for_each(|(_, fact)| self.record_request(fact));
    }

    /// Also drops the word that an offer was abandoned, where a rescind says when it ended.
    fn check_stream_order(&mut self, log: &mut Log) {
        let mut rescinded = HashSet::default();
        for (_, _, fact) in &log.dated {
            match fact {
                Fact::Rescinded(offer) => _ = rescinded.insert(*offer),
                Fact::Offered(offer, ..) if rescinded.contains(offer) => {
                    self.violations
                        .add(format_args!("offer {offer} came after its rescind"));
                }
                _ => {}
            }
        }
        log.dated.retain(
            |(.., fact)| !matches!(fact, Fact::Abandoned(offer) if rescinded.contains(offer)),
        );
    }
}

/// Orders the facts of one version. A swap first ends offers and holds, then changes the total,
/// and then begins new ones.
fn place_in_swap(fact: &Fact) -> u8 {
    match fact {
        Fact::Answered(_) | Fact::Rescinded(_) | Fact::Released(_) => 0,
        Fact::Registered(_) | Fact::Removed | Fact::Resized(_) | Fact::Converted(_) => 1,
        Fact::Held(..) | Fact::Offered(..) | Fact::OnGpus(..) | Fact::Freed(_) => 2,
        Fact::Refused(_) | Fact::Missed(_) | Fact::Abandoned(_) => 3,
    }
}
