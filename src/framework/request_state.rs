//! A request's snapshot: what has become of the copies that rounds have offered.
//!
//! Only a round deals copies, and only the ledger counts those. Whoever ends an offer then adds its
//! copies to `spent` or `returned` here. So the copies that wait are the count, less those dealt,
//! plus those returned. A return that is reported late delays its copy, and can never double it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::{MemberState, Request};
use crate::agent::{AgentId, Fate, FrameworkId, Holder, Rank, RequestId, Requested, Trie};

/// The part of a request that never changes.
#[derive(Debug)]
#[repr(C)] // What most steps read shares a cache line with the reference count.
pub(crate) struct RequestTerms {
    pub(crate) requested: Arc<Requested>,
    pub(crate) holder: Holder,
    /// Its member's [`departures`](MemberState::departures) when it was made.
    pub(crate) departures: u32,
    pub(crate) since: Instant,
    pub(crate) request: Request,
    /// What the copies beyond a gang's minimum have in place of `requested`.
    elastic: Option<Arc<Requested>>,
}

/// A decline that keeps the request off one agent.
#[derive(Debug, Clone)]
struct Decline {
    agent: AgentId,
    until: Instant,
    generation: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct RequestState {
    pub(crate) id: RequestId,
    pub(crate) terms: Arc<RequestTerms>,
    /// The request's, repeated here so that recording a copy's end need not read the terms.
    count: u32,
    pub(crate) spent: u32,
    pub(crate) returned: u64,
    pub(crate) withdrawn: bool,
    /// By the agent's slot, so there is at most one for each.
    declines: Option<Arc<Trie<Decline>>>,
}

impl RequestState {
    pub(crate) fn new(
        id: RequestId,
        framework: FrameworkId,
        member: &MemberState,
        request: Request,
        since: Instant,
    ) -> Self {
        let ties = request.ties();
        let joins = ties.and_then(|ties| ties.joins.clone());
        let rank = Rank {
            priority: request.priority(),
            preemptible: request.is_preemptible(),
            is_elastic: joins.is_some(),
            gang: joins.or_else(|| request.is_gang().then(|| id.to_string().into())),
            group: ties.and_then(|ties| ties.group.clone()),
            duration: request.duration(),
        };
        let requested = |rank, gang_size| {
            Arc::new(Requested {
                id,
                rank,
                gang_size,
                dealt: AtomicU64::new(0),
            })
        };
        let elastic = (request.min_count() < request.count()).then(|| Rank {
            is_elastic: true,
            ..rank.clone()
        });
        let count = request.all_copies();
        let terms = RequestTerms {
            requested: requested(rank, request.gang_size()),
            elastic: elastic.map(|rank| requested(rank, None)),
            request,
            holder: Holder {
                framework,
                member: member.id,
            },
            departures: member.departures,
            since,
        };
        Self {
            id,
            terms: Arc::new(terms),
            count,
            spent: 0,
            returned: 0,
            withdrawn: false,
            declines: None,
        }
    }

    /// Takes over what a later snapshot says of the copies.
    pub(crate) fn follow_counts(&mut self, later: &Self) {
        (self.spent, self.returned) = (later.spent, later.returned);
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.withdrawn || self.spent == self.count
    }

    /// What its next copies are copies of. That changes when an elastic gang has launched its minimum.
    #[inline]
    pub(crate) fn requested(&self) -> &Arc<Requested> {
        let first = &self.terms.requested;
        let has_started = |_: &_| Some(self.spent) >= first.gang_size;
        self.terms
            .elastic
            .as_ref()
            .filter(has_started)
            .unwrap_or(first)
    }

    /// How many copies must be dealt together.
    #[inline]
    pub(crate) fn at_once(&self) -> u32 {
        self.requested().gang_size.unwrap_or(1)
    }

    /// The copies that can be dealt, if rounds have dealt this many. Elastic ones cannot before their gang runs.
    pub(crate) fn waiting(&self, dealt: u64) -> u32 {
        let due = self.requested().gang_size.unwrap_or(self.count);
        due.saturating_sub(dealt.saturating_sub(self.returned) as u32)
    }

    /// The copies that are neither out nor spent, for a reader outside the ledger.
    pub(crate) fn waiting_now(&self) -> u32 {
        let all = [&self.terms.requested]
            .into_iter()
            .chain(&self.terms.elastic);
        let dealt: u64 = all.map(|requested| requested.dealt.load(Relaxed)).sum();
        self.count
            .saturating_sub(dealt.saturating_sub(self.returned) as u32)
    }

    pub(crate) fn record(&mut self, copies: u32, fate: Fate) {
        match fate {
            Fate::Spent => self.spent += copies,
            Fate::Returned | Fate::Declined { .. } => self.returned += u64::from(copies),
        }
        if let Fate::Declined {
            agent,
            until,
            generation,
        } = fate
        {
            let earlier = self.declined_until(agent, generation);
            let until = earlier.map_or(until, |earlier| earlier.max(until));
            let decline = Decline {
                agent,
                until,
                generation,
            };
            let declines = Arc::make_mut(self.declines.get_or_insert_default());
            declines.replace(agent.slot.into(), |_| true, decline);
        }
    }

    pub(crate) fn was_declined(&self) -> bool {
        self.declines.is_some()
    }

    /// Until when it is kept off an agent, if its member is now in `generation`. That may be past.
    #[inline]
    pub(crate) fn declined_until(&self, agent: AgentId, generation: u64) -> Option<Instant> {
        let decline = self.declines.as_ref()?.get(agent.slot.into()).next()?;
        (decline.agent == agent && decline.generation >= generation).then_some(decline.until)
    }

    /// When the first decline that is still in force ends.
    pub(crate) fn next_decline_end(&self, now: Instant) -> Option<Instant> {
        let ends = self
            .declines
            .as_ref()?
            .iter()
            .map(|(_, decline)| decline.until);
        ends.filter(|&until| until > now).min()
    }
}
