//! The steps that accepts, claims and launches have in common.

use std::time::Instant;

use crate::agent::{
    Accepted, AgentState, AgentVersion, Answer, Epoch, Fate, FrameworkId, Notice, OfferError,
    OfferId, Offered, Operation, Refusal,
};
use crate::runtime::shared::{Shared, Transition};
use crate::sync::Pin;

/// Something that a framework can spend: an offer, or a claim under the id of its first offer.
#[derive(Debug, Clone, Copy)]
pub(super) enum Spendable {
    Offer(FrameworkId, OfferId),
    Claim {
        offer: OfferId,
        /// The member's generation when it claimed. A revive since then beats the filter of its commit.
        generation: u64,
        /// The swap that made the claim, if it holds revocable resources.
        revocable_at: Option<u64>,
    },
}

impl Spendable {
    pub(super) fn id(self) -> OfferId {
        let (Self::Offer(_, offer) | Self::Claim { offer, .. }) = self;
        offer
    }

    pub(super) fn take(self, agent: &mut AgentState) -> Result<Offered, OfferError> {
        match self {
            Self::Offer(framework, offer) => agent.take_offer(framework, offer),
            Self::Claim {
                offer,
                revocable_at,
                ..
            } => agent
                .take_claim(offer)
                .ok_or_else(|| agent.judge_absent(offer, revocable_at)),
        }
    }

    pub(super) fn generation(self) -> Option<u64> {
        match self {
            Self::Offer(..) => None,
            Self::Claim { generation, .. } => Some(generation),
        }
    }

    /// Frees it without a filter, if it is still there.
    pub(super) fn free(self, shared: &Shared) {
        shared.call_agent(
            self.id().slot,
            |agent: &mut AgentState, _: &Pin, notices: &mut _| {
                self.take(agent)
                    .map(|freed| freed.report_copies(Fate::Returned, notices))
            },
        );
    }
}

#[inline]
pub(super) fn call_on_offer<Out>(
    shared: &Shared,
    offer: OfferId,
    transition: impl Transition<Out, OfferError>,
) -> Result<Out, OfferError> {
    let outcome = shared.call_agent(offer.slot, transition);
    let outcome = outcome.unwrap_or_else(|| Err(judge_without_agent(shared, offer)));
    outcome.inspect_err(|refused| shared.counters.count_rejection(refused))
}

/// For an offer whose slot has never had an agent in this allocator.
#[cold]
pub(super) fn judge_without_agent(shared: &Shared, offer: OfferId) -> OfferError {
    let epoch = Epoch {
        term: shared.config.term,
        registration: 0,
    };
    if offer.version.epoch.term == epoch.term {
        return OfferError::NotOutstanding(offer);
    }
    OfferError::Stale {
        offer,
        offered: offer.version,
        current: AgentVersion { epoch, seq: 0 },
    }
}

#[inline]
pub(super) fn answer<'a>(
    shared: &Shared,
    operations: &'a [Operation],
    refusal: Refusal,
    now: Instant,
) -> Answer<'a> {
    Answer {
        operations,
        now,
        refuse_until: refusal.until(now, shared.config.allocation_interval),
        log_capacity: shared.config.max_unacknowledged,
        only_launches: false,
    }
}

/// Runs an answer on a pool that was taken out of `agent`. `generation` is that of its claim, if
/// there was one. It fails if the framework has left the role, which ends its offers.
#[inline]
pub(super) fn run(
    shared: &Shared,
    agent: &mut AgentState,
    (pool, generation): (&Offered, Option<u64>),
    answer: &Answer<'_>,
    pin: &Pin,
    notices: &mut Vec<Notice>,
) -> Result<Accepted, OfferError> {
    if pool.launch_by().is_some_and(|latest| latest < answer.now) {
        return Err(OfferError::TooLate(agent.profile.offer_id(pool.key)));
    }
    let caller = shared
        .framework(pool.holder.framework, pin)
        .and_then(|framework| framework.caller(pool.holder.member));
    let mut caller =
        caller.ok_or_else(|| OfferError::NotOutstanding(agent.profile.offer_id(pool.key)))?;
    caller.generation = generation.unwrap_or(caller.generation);
    Ok(agent.accept(
        pool,
        caller,
        answer,
        |refuser| shared.generation(refuser, pin),
        notices,
    ))
}

/// As [`run`], for an accept that stands alone. It spends the pool's copies.
#[inline]
pub(super) fn spend(
    shared: &Shared,
    agent: &mut AgentState,
    (pool, generation): (&Offered, Option<u64>),
    answer: &Answer<'_>,
    pin: &Pin,
    notices: &mut Vec<Notice>,
) -> Result<Accepted, OfferError> {
    let mut requests = pool
        .contents
        .iter()
        .flat_map(|contents| contents.requests());
    if requests.any(|(request, copies)| request.gang_size.is_some_and(|size| copies < size)) {
        return Err(OfferError::PartOfGang(agent.profile.offer_id(pool.key)));
    }
    pool.report_copies(Fate::Spent, notices);
    run(shared, agent, (pool, generation), answer, pin, notices)
}

/// Takes the offers out of their agent and hands them to `then`, all in one swap. If that fails,
/// those that are still the framework's are freed.
#[inline]
pub(super) fn take_offers<Out>(
    shared: &Shared,
    framework: FrameworkId,
    offers: &[OfferId],
    then: impl Fn(&mut AgentState, Offered, &Pin, &mut Vec<Notice>) -> Result<Out, OfferError>,
) -> Result<Out, OfferError> {
    let Some((&first, others)) = offers.split_first() else {
        shared.counters.count_rejection(&OfferError::NoOffers);
        return Err(OfferError::NoOffers);
    };
    let taken = call_on_offer(
        shared,
        first,
        |agent: &mut AgentState, pin: &Pin, notices: &mut _| {
            let pool = agent.take_offers(framework, first, others)?;
            then(agent, pool, pin, notices)
        },
    );
    if taken
        .as_ref()
        .is_err_and(|refused| !others.is_empty() || refused.leaves_the_offer())
    {
        offers
            .iter()
            .for_each(|&offer| Spendable::Offer(framework, offer).free(shared));
    }
    taken
}
