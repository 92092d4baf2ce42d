//! What a scan found, for the books to take in on one thread.

use std::sync::Arc;
use std::time::Instant;

use crate::agent::{
    AgentIndex, FrameworkId, Held, HoldKind, MemberId, MemberIndex, OfferKey, Offered, Peers,
    Ranked,
};
use crate::resources::{Amounts, Resources, Sign};

#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub(crate) holds: Vec<HoldChange>,
    /// Each an old and a new total.
    pub(crate) totals: Vec<[Resources; 2]>,
    /// The change in the revocable resources that are free.
    pub(crate) free_revocable: Amounts,
    pub(crate) ranks: Vec<RankChange>,
    pub(crate) gang_offers: Vec<GangOfferChange>,
    /// The tasks and offers that are in a group, or are elastic.
    pub(crate) peers: Vec<(Peers, AgentIndex, Sign)>,
    /// The holds alone. It is filled only if recent use counts in shares.
    pub(crate) uses: Vec<UseChange>,
    /// The plain resources of the offers and tasks among `holds` that are preemptible.
    pub(crate) preemptible: Vec<(MemberIndex, Amounts, Sign)>,
    /// Whether any of those tasks has a duration.
    pub(crate) has_durations: bool,
    /// Agents that have brought tasks whose start is not known.
    pub(crate) adopted: Vec<AgentIndex>,
    /// New filters.
    pub(crate) filters: Vec<(MemberIndex, AgentIndex)>,
    /// Members that have launched something, and where.
    pub(crate) launchers: Vec<(MemberId, AgentIndex)>,
    /// Those of them that have launched firm work. It is filled only while there are preemptible tasks.
    pub(crate) firm_launchers: Vec<MemberIndex>,
    /// Members with an offer that the allocator ended through no fault of theirs.
    pub(crate) excused: Vec<MemberId>,
    /// Agents that have planned maintenance or just had, and whether they have now.
    pub(crate) draining: Vec<(AgentIndex, bool)>,
    /// Agents that have got their first offer or lost their last, and whether they have one now.
    pub(crate) offered: Vec<(AgentIndex, bool)>,
    /// Agents whose verdicts on the classes are out of date.
    pub(crate) unjudged: Vec<AgentIndex>,
    /// Agents that are in a new epoch, have another total or maintenance, or look different to the rules.
    pub(crate) redescribed: Vec<AgentIndex>,
}

/// An offer, a claim or a hold that came or went.
#[derive(Debug)]
pub(crate) struct HoldChange {
    pub(crate) agent: AgentIndex,
    pub(crate) member: MemberIndex,
    pub(crate) sign: Sign,
    /// Whether it is an offer or a claim.
    pub(crate) is_offer: bool,
    /// The round that made it, if it is an open offer.
    pub(crate) open_round: Option<u64>,
    pub(crate) resources: Resources,
}

/// A hold that came or went.
#[derive(Debug)]
pub(crate) struct UseChange {
    pub(crate) member: MemberIndex,
    pub(crate) amounts: Amounts,
    pub(crate) sign: Sign,
    /// When it began, if no earlier scan has seen it.
    pub(crate) began: Option<Instant>,
}

/// A task that came or went, and that is preemptible or in a gang.
#[derive(Debug)]
pub(crate) struct RankChange {
    pub(crate) agent: AgentIndex,
    pub(crate) serial: u64,
    pub(crate) member: MemberIndex,
    pub(crate) sign: Sign,
    pub(crate) started: Option<Instant>,
    pub(crate) ranked: Arc<Ranked>,
}

/// An offer or a claim of a gang that came or went.
#[derive(Debug)]
pub(crate) struct GangOfferChange {
    pub(crate) gang: (FrameworkId, Arc<str>),
    pub(crate) agent: AgentIndex,
    pub(crate) offer: OfferKey,
    pub(crate) sign: Sign,
}

impl Changes {
    #[inline]
    pub(super) fn count_hold(&mut self, agent: AgentIndex, serial: u64, held: &Held, sign: Sign) {
        let member = held.holder.member.index;
        let resources = held.resources.clone();
        self.holds.push(HoldChange {
            agent,
            member,
            sign,
            is_offer: false,
            open_round: None,
            resources,
        });
        let Some(ranked) = held.ranked.as_ref().filter(|_| held.kind == HoldKind::Task) else {
            return;
        };
        let peers = ranked.rank.peers(held.holder.framework);
        self.peers.extend(peers.map(|peers| (peers, agent, sign)));
        self.has_durations |= ranked.rank.duration.is_some();
        if ranked.rank.preemptible {
            self.preemptible
                .push((member, Amounts::of_plain(&held.resources), sign));
        }
        if ranked.rank.preemptible || ranked.rank.gang.is_some() {
            let ranked = Arc::clone(ranked);
            self.ranks.push(RankChange {
                agent,
                serial,
                member,
                sign,
                started: held.started,
                ranked,
            });
        }
    }

    #[inline]
    pub(super) fn count_offer(&mut self, agent: AgentIndex, offer: &Offered, sign: Sign) {
        let member = offer.holder.member.index;
        let open_round = (!offer.is_requested()).then_some(offer.round);
        let resources = offer.resources.clone();
        self.holds.push(HoldChange {
            agent,
            member,
            sign,
            is_offer: true,
            open_round,
            resources,
        });
        if open_round.is_some() {
            return;
        }
        if offer.is_preemptible() {
            self.preemptible
                .push((member, Amounts::of_plain(&offer.resources), sign));
        }
        for (request, _) in offer
            .contents
            .iter()
            .flat_map(|contents| contents.requests())
        {
            let peers = request.rank.peers(offer.holder.framework);
            self.peers.extend(peers.map(|peers| (peers, agent, sign)));
        }
        for gang in offer.gangs() {
            self.gang_offers.push(GangOfferChange {
                gang,
                agent,
                offer: offer.key,
                sign,
            });
        }
    }
}
