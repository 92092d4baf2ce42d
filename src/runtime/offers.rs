//! Answering offers and ending tasks. Every call here is lock-free.

use std::time::{Duration, Instant};

use super::allocator::{Shared, Transition};
use super::{Allocator, Claim};
use crate::agent::{AgentState, Answer, Notice, Offered};
use crate::sync::Pin;
use crate::{
    Accepted, AgentVersion, Epoch, FrameworkId, HoldId, InverseAnswer, InverseOfferId, OfferError,
    OfferId, Operation, Refusal,
};

impl Allocator {
    /// Spends one or more offers for the same agent and role, in one swap. Lock-free.
    ///
    /// The operations run in order, each on what the earlier ones left, and each succeeds or fails
    /// alone. What remains is freed, and refused for the time of `refusal`.
    ///
    /// # Errors
    /// If any offer cannot be used. Then nothing runs, and those of the offers that are still the
    /// framework's are freed without a filter.
    pub fn accept(
        &self,
        framework: FrameworkId,
        offers: &[OfferId],
        operations: &[Operation],
        refusal: Refusal,
        now: Instant,
    ) -> Result<Accepted, OfferError> {
        let shared = &*self.shared;
        let answer = shared.answer(operations, refusal, now);
        shared.take_offers(framework, offers, |agent, pool, pin, notices| {
            shared.spend(agent, &pool, &answer, None, pin, notices)
        })
    }

    /// The first half of an accept, for a master that must authorize it before going on. Lock-free.
    ///
    /// The offers' resources stay held until the claim is committed, dropped or made stale.
    ///
    /// # Errors
    /// As [`Self::accept`].
    pub fn claim(&self, framework: FrameworkId, offers: &[OfferId]) -> Result<Claim, OfferError> {
        let shared = &*self.shared;
        let terms = shared.take_offers(framework, offers, |agent, pool, pin, _| {
            let seat = shared.framework(framework, pin)?.seat(pool.holder.seat)?;
            let terms = super::claim::Terms::new(agent, &pool, seat.role.clone(), seat.generation);
            agent.claim(pool);
            Some(terms)
        })?;
        Ok(Claim::new(self.clone(), terms))
    }

    /// Frees an offer, and refuses its resources for the time of `refusal`. Lock-free.
    ///
    /// # Errors
    /// If the offer has ended or is another framework's. Nothing changes then.
    #[inline]
    pub fn decline(
        &self,
        framework: FrameworkId,
        offer: OfferId,
        refusal: Refusal,
        now: Instant,
    ) -> Result<AgentVersion, OfferError> {
        let shared = &*self.shared;
        let until = refusal.until(now, shared.config.allocation_interval);
        shared.call_on_offer(offer, |agent: &mut AgentState, pin: &Pin, _: &mut _| {
            let Offered {
                holder, resources, ..
            } = agent.take_offer(framework, offer)?;
            let generations = |holder| shared.generation(holder, pin);
            if let Some(until) = until
                && let Some(generation) = generations(holder)
            {
                agent.refuse((holder, generation), resources, (now, until), generations);
            }
            Ok(agent.version())
        })
    }

    /// Takes an offer back, without a filter. Lock-free.
    ///
    /// The allocator rescinds by itself whatever a change makes stale, so this is rarely needed.
    ///
    /// # Errors
    /// If the offer has ended, or has been claimed.
    pub fn rescind(&self, offer: OfferId) -> Result<AgentVersion, OfferError> {
        self.shared
            .call_on_offer(offer, |agent: &mut AgentState, _: &Pin, notices: &mut _| {
                agent.rescind(offer, notices).map(|()| agent.version())
            })
    }

    /// Frees the resources of a task or executor that has ended. Lock-free.
    ///
    /// Returns `None`, and does nothing, if the hold has ended already, or is a disk operation:
    /// that ends with [`Self::finish_disk_operation`].
    pub fn release(&self, hold: HoldId) -> Option<AgentVersion> {
        let released =
            self.shared
                .call_agent(hold.slot, |agent: &mut AgentState, _: &Pin, _: &mut _| {
                    agent.release(hold).map(|_| agent.version()).ok_or(())
                });
        released?.ok()
    }

    /// Records a framework's answer, and sends it no other inverse offer for that agent for the
    /// time of `refusal`. Lock-free.
    ///
    /// # Errors
    /// If the inverse offer has ended or is another framework's.
    pub fn answer_inverse_offer(
        &self,
        framework: FrameworkId,
        offer: InverseOfferId,
        answer: InverseAnswer,
        refusal: Refusal,
        now: Instant,
    ) -> Result<AgentVersion, OfferError> {
        let shared = &*self.shared;
        shared.call_on_offer(offer.0, |agent: &mut AgentState, pin: &Pin, _: &mut _| {
            let generation = shared
                .framework(framework, pin)
                .map(|each| each.inverse_generation);
            let filter = generation.zip(refusal.until(now, Duration::ZERO));
            agent.answer_inverse((framework, offer), (answer, now), filter)?;
            Ok(agent.version())
        })
    }
}

impl Shared {
    #[inline]
    pub(super) fn call_on_offer<Out>(
        &self,
        offer: OfferId,
        transition: impl Transition<Out, OfferError>,
    ) -> Result<Out, OfferError> {
        let outcome = self.call_agent(offer.slot, transition);
        let outcome = outcome.unwrap_or_else(|| Err(self.judge_without_agent(offer)));
        outcome.inspect_err(|refused| self.tallies.count_rejection(refused))
    }

    #[cold]
    fn judge_without_agent(&self, offer: OfferId) -> OfferError {
        let epoch = Epoch {
            term: self.config.term,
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

    /// Takes the offers out of their agent and hands them to `then`, all in one swap. `then` returns
    /// `None` if it finds that the framework has left the role, which ends its offers.
    #[inline]
    fn take_offers<Out>(
        &self,
        framework: FrameworkId,
        offers: &[OfferId],
        then: impl Fn(&mut AgentState, Offered, &Pin, &mut Vec<Notice>) -> Option<Out>,
    ) -> Result<Out, OfferError> {
        let Some((&first, others)) = offers.split_first() else {
            self.tallies.count_rejection(&OfferError::NoOffers);
            return Err(OfferError::NoOffers);
        };
        let taken = self.call_on_offer(
            first,
            |agent: &mut AgentState, pin: &Pin, notices: &mut _| {
                let pool = agent.take_offers(framework, first, others)?;
                then(agent, pool, pin, notices).ok_or(OfferError::NotOutstanding(first))
            },
        );
        if taken.is_err() && !others.is_empty() {
            for &offer in offers {
                self.call_agent(offer.slot, |agent: &mut AgentState, _: &Pin, _: &mut _| {
                    agent.take_offer(framework, offer).map(drop)
                });
            }
        }
        taken
    }

    #[inline]
    pub(super) fn answer<'a>(
        &self,
        operations: &'a [Operation],
        refusal: Refusal,
        now: Instant,
    ) -> Answer<'a> {
        Answer {
            operations,
            now,
            refuse_until: refusal.until(now, self.config.allocation_interval),
            log_capacity: self.config.max_unacknowledged,
        }
    }

    /// `generation` is that of the claim, if there was one: a revive since then beats its filter.
    #[inline]
    pub(super) fn spend(
        &self,
        agent: &mut AgentState,
        pool: &Offered,
        answer: &Answer<'_>,
        generation: Option<u64>,
        pin: &Pin,
        notices: &mut Vec<Notice>,
    ) -> Option<Accepted> {
        let mut caller = self
            .framework(pool.holder.framework, pin)?
            .caller(pool.holder.seat)?;
        caller.generation = generation.unwrap_or(caller.generation);
        Some(agent.accept(
            pool,
            caller,
            answer,
            |holder| self.generation(holder, pin),
            notices,
        ))
    }
}
