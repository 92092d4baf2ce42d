//! Answering offers and ending tasks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::claim::{Claim, Terms};
use super::spend::{self, call_on_offer, take_offers};
use crate::agent::{
    Accepted, AgentState, AgentVersion, Fate, FrameworkId, HoldId, InverseAnswer, InverseOfferId,
    NewFilter, OfferError, OfferId, Operation, Refusal,
};
use crate::runtime::allocator::Allocator;
use crate::sync::Pin;

impl Allocator {
    /// Spends one or more offers for the same agent and role, in one swap. Lock-free.
    ///
    /// The operations run in order, each on what the earlier ones left, and each succeeds or fails
    /// alone, so **read the results**. What remains is freed, and refused for the time of `refusal`.
    /// To launch and nothing else, [`Self::launch`] is simpler.
    ///
    /// ```
    /// # use std::time::Instant;
    /// # use apportion::{AgentSpec, Allocator, Config, FrameworkSpec, Operation, Refusal, Task};
    /// # let (allocator, mut events) = Allocator::new(Config::default())?;
    /// # allocator.add_agent(&AgentSpec::new("agent-1", "cpus:4".parse()?))?;
    /// # let (web, now) = (allocator.add_framework(FrameworkSpec::new("web", ["prod".parse()?]))?, Instant::now());
    /// # allocator.run_round(now);
    /// # let offer = events.try_recv()?.offers().next().expect("the agent is idle").id();
    /// let launch = Operation::launch(Task::new("cpus:3".parse()?));
    /// let accepted = allocator.accept(web, &[offer], &[launch.clone(), launch], Refusal::DEFAULT, now)?;
    /// assert!(matches!(accepted.results(), [Ok(_), Err(_)]), "the agent has 4 cpus");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
        let answer = spend::answer(shared, operations, refusal, now);
        let accepted = take_offers(shared, framework, offers, |agent, pool, pin, notices| {
            spend::spend(shared, agent, (&pool, None), &answer, pin, notices)
        });
        accepted.inspect(|accepted| shared.counters.count_accept(accepted.launches()))
    }

    /// The first half of an accept, for a master that must authorize it before going on. Lock-free.
    ///
    /// The offers' resources stay held until the claim is committed, dropped or made stale.
    ///
    /// # Errors
    /// As [`Self::accept`].
    pub fn claim(&self, framework: FrameworkId, offers: &[OfferId]) -> Result<Claim, OfferError> {
        let shared = &*self.shared;
        let terms = take_offers(shared, framework, offers, |agent, pool, pin, _| {
            let member = shared
                .framework(framework, pin)
                .and_then(|state| state.member(pool.holder.member));
            let terms = Terms::new(
                agent,
                &pool,
                member.ok_or(OfferError::NotOutstanding(offers[0]))?,
            );
            agent.claim(pool);
            Ok(terms)
        })?;
        Ok(Claim::new(Arc::clone(&self.shared), terms))
    }

    /// Frees an offer, and refuses its resources for the time of `refusal`. Lock-free.
    ///
    /// The copies of a request are returned, and that request stays off this agent for that time.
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
        let declined = call_on_offer(
            shared,
            offer,
            |agent: &mut AgentState, pin: &Pin, notices: &mut _| {
                let (offer, generations) = (agent.take_offer(framework, offer)?, |refuser| {
                    shared.generation(refuser, pin)
                });
                match until.and_then(|until| Some((until, generations(offer.holder.into())?))) {
                    None => offer.report_copies(Fate::Returned, notices),
                    Some((until, generation)) if offer.is_requested() => offer.report_copies(
                        Fate::Declined {
                            agent: agent.profile.id,
                            until,
                            generation,
                        },
                        notices,
                    ),
                    Some((until, generation)) => agent.filters.add(
                        NewFilter {
                            holder: offer.holder,
                            generation,
                            now,
                            until,
                        },
                        &offer.resources,
                        generations,
                    ),
                }
                Ok(agent.version())
            },
        );
        declined.inspect(|_| shared.counters.count_decline())
    }

    /// Takes an offer back, without a filter. Lock-free.
    ///
    /// The allocator rescinds by itself whatever a change makes stale, so this is rarely needed.
    ///
    /// # Errors
    /// If the offer has ended, or has been claimed.
    pub fn rescind(&self, offer: OfferId) -> Result<AgentVersion, OfferError> {
        call_on_offer(
            &self.shared,
            offer,
            |agent: &mut AgentState, _: &Pin, notices: &mut _| {
                agent.rescind(offer, notices).map(|()| agent.version())
            },
        )
    }

    /// Frees the resources of a task or executor that has ended. Lock-free.
    ///
    /// Returns `None`, and does nothing, if the hold has ended already, or is a disk operation:
    /// that ends with [`Self::finish_disk_operation`].
    pub fn release(&self, hold: HoldId) -> Option<AgentVersion> {
        let shared = &*self.shared;
        let released =
            shared.call_agent(hold.slot, |agent: &mut AgentState, _: &Pin, _: &mut _| {
                agent
                    .release(hold)
                    .map(|held| (held, agent.version()))
                    .ok_or(())
            });
        let (held, version) = released?.ok()?;
        if shared.config.share_half_life.is_some() {
            shared.released.push((hold, held));
        }
        shared.counters.count_release();
        Some(version)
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
        call_on_offer(
            shared,
            offer.0,
            |agent: &mut AgentState, pin: &Pin, _: &mut _| {
                let generation = shared
                    .framework(framework, pin)
                    .map(|each| each.inverse_generation);
                let filter = generation.zip(refusal.until(now, Duration::ZERO));
                agent.answer_inverse((framework, offer), (answer, now), filter)?;
                Ok(agent.version())
            },
        )
    }
}
