//! Facts that threads note as they go, and that the auditor puts in order afterwards.

use super::fact::Fact;
use super::requests::RequestFact;
use super::violations::Violations;
use apportion::{AgentId, AgentVersion, HoldId};

/// What one thread has seen since the last audit.
#[derive(Default)]
pub(crate) struct Log {
    pub(super) dated: Vec<(AgentId, AgentVersion, Fact)>,
    /// Refusals that name no version. They are judged at the end.
    pub(super) undated: Vec<(AgentId, Fact)>,
    /// Holds that ended with their frameworks, at versions that the call does not tell.
    pub(crate) orphaned: Vec<HoldId>,
    /// Those of rounds are in the order of the stream.
    pub(crate) requests: Vec<RequestFact>,
    pub(crate) violations: Violations,
}

impl Log {
    #[inline]
    pub(crate) fn push(&mut self, agent: AgentId, version: AgentVersion, fact: Fact) {
        self.dated.push((agent, version, fact));
    }

    pub(crate) fn push_undated(&mut self, agent: AgentId, fact: Fact) {
        self.undated.push((agent, fact));
    }

    pub(crate) fn absorb(&mut self, other: &mut Self) {
        self.dated.append(&mut other.dated);
        self.undated.append(&mut other.undated);
        self.requests.append(&mut other.requests);
        self.orphaned.append(&mut other.orphaned);
        self.violations
            .absorb(std::mem::take(&mut other.violations));
    }
}
