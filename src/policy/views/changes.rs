//! What a scan found, for the books to take in on one thread.

use std::sync::Arc;

use crate::agent::{AgentIndex, MemberId, MemberIndex, Ranked};
use crate::resources::{Amounts, Resources, Sign};

#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub(crate) holds: Vec<HoldChange>,
    /// Each an old and a new total.
    pub(crate) totals: Vec<[Resources; 2]>,
    /// The change in the revocable resources that are free.
    pub(crate) free_revocable: Amounts,
    pub(crate) ranks: Vec<RankChange>,
    /// New filters.
    pub(crate) filters: Vec<(MemberIndex, AgentIndex)>,
    /// Members that have launched something.
    pub(crate) launchers: Vec<MemberId>,
    /// Members with an offer that the allocator ended through no fault of theirs.
    pub(crate) excused: Vec<MemberId>,
    /// Agents that have planned maintenance or just had, and whether they have now.
    pub(crate) draining: Vec<(AgentIndex, bool)>,
    /// Agents that have got their first offer or lost their last, and whether they have one now.
    pub(crate) offered: Vec<(AgentIndex, bool)>,
    /// Agents whose verdicts on the classes are out of date.
    pub(crate) unjudged: Vec<AgentIndex>,
    /// Agents that are in a new epoch, have another total, or look different to the rules.
    pub(crate) redescribed: Vec<AgentIndex>,
}

/// An offer, a claim or a hold that came or went.
#[derive(Debug)]
pub(crate) struct HoldChange {
    pub(crate) agent: AgentIndex,
    pub(crate) member: MemberIndex,
    pub(crate) sign: Sign,
    /// The round that made it, if it is an open offer.
    pub(crate) open_round: Option<u64>,
    pub(crate) resources: Resources,
}

/// A task that came or went, and that is preemptible or in a gang.
#[derive(Debug)]
pub(crate) struct RankChange {
    pub(crate) agent: AgentIndex,
    pub(crate) serial: u64,
    pub(crate) member: MemberIndex,
    pub(crate) sign: Sign,
    pub(crate) ranked: Arc<Ranked>,
}
