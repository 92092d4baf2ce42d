//! Facts that threads note as they go, and that the auditor puts in order afterwards.

use foldhash::HashSet;

use super::{Auditor, Fact, Violations};
use crate::{AgentId, AgentVersion, HoldId};

/// What one thread has seen since the last audit.
#[derive(Default)]
pub(in crate::stress) struct Log {
    dated: Vec<(AgentId, AgentVersion, Fact)>,
    /// Refusals that name no version. They are judged at the end.
    undated: Vec<(AgentId, Fact)>,
    /// Holds that ended with their frameworks, at versions that the call does not tell.
    pub(in crate::stress) orphaned: Vec<HoldId>,
    pub(in crate::stress) violations: Violations,
}

impl Log {
    #[inline]
    pub(in crate::stress) fn push(&mut self, agent: AgentId, version: AgentVersion, fact: Fact) {
        self.dated.push((agent, version, fact));
    }

    pub(in crate::stress) fn push_undated(&mut self, agent: AgentId, fact: Fact) {
        self.undated.push((agent, fact));
    }

    pub(in crate::stress) fn absorb(&mut self, other: &mut Self) {
        self.dated.append(&mut other.dated);
        self.undated.append(&mut other.undated);
        self.orphaned.append(&mut other.orphaned);
        self.violations
            .absorb(std::mem::take(&mut other.violations));
    }
}

/// One swap ends things, then changes the total, then begins things.
fn place_in_swap(fact: &Fact) -> u8 {
    match fact {
        Fact::Answered(_) | Fact::Rescinded(_) | Fact::Released(_) => 0,
        Fact::Registered(_) | Fact::Removed | Fact::Resized(_) | Fact::Converted(_) => 1,
        Fact::Held(..) | Fact::Offered(..) | Fact::Freed(_) => 2,
        Fact::Refused(_) | Fact::Missed(_) => 3,
    }
}

impl Auditor {
    /// Empties a log into the books, in the order of each agent's versions. It must hold all that
    /// happened since the last one, and its events must be in the order of the stream.
    pub(in crate::stress) fn replay(&mut self, log: &mut Log) {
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
