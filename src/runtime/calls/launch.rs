//! Launching on one agent or on several, all or none.
//!
//! No swap spans two agents. So this launches on each in turn, and if one fails, releases what it
//! has launched. The requests hear of their copies only at the end: spent, or all returned.

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::spend::{self, Spendable};
use crate::agent::{
    Accepted, AgentState, Answer, Applied, Contents, Fate, FrameworkId, HoldId, LaunchError,
    OfferError, OfferId, Operation, Refusal, Task,
};
use crate::runtime::allocator::Allocator;
use crate::runtime::shared::Shared;
use crate::sync::{Pin, pin};

impl Allocator {
    /// Launches these tasks from one offer, all or none, and returns a hold for each. Lock-free.
    ///
    /// Keep the holds: the resources stay in use until each is [released](Self::release). What is
    /// left of the offer is freed without a filter. See the [crate's example](crate).
    ///
    /// # Errors
    /// If the offer cannot be used, or a task does not fit it. Then nothing is launched, and the
    /// offer is freed.
    #[must_use = "a task's resources stay in use until its hold is released"]
    pub fn launch(
        &self,
        framework: FrameworkId,
        offer: OfferId,
        tasks: impl IntoIterator<Item = Task>,
        now: Instant,
    ) -> Result<Vec<HoldId>, LaunchError> {
        let operations: smallvec::SmallVec<[Operation; 1]> =
            tasks.into_iter().map(Operation::launch).collect();
        let mut holds = Vec::with_capacity(operations.len());
        let keep = |accepted: Accepted| holds.extend(accepted.holds());
        launch_all(
            &self.shared,
            &[(Spendable::Offer(framework, offer), &operations)],
            Refusal::NONE,
            now,
            keep,
        )?;
        Ok(holds)
    }

    /// Accepts offers of any number of agents, each with its launches, all or none. Lock-free.
    ///
    /// This is how a gang is answered, and it takes open offers too. Other readers may see tasks on
    /// only some of the agents for a moment, but the caller never gets that. To authorize it first,
    /// [claim](Self::claim) each offer and use [`Claim::commit_all`](crate::Claim::commit_all).
    ///
    /// ```
    /// # use std::time::Instant;
    /// # use apportion::{AgentSpec, Allocator, Config, FrameworkSpec, Operation, Refusal, Request};
    /// # let (allocator, mut events) = Allocator::new(Config::default())?;
    /// # for name in ["a", "b"] { allocator.add_agent(&AgentSpec::new(name, "cpus:4".parse()?))?; }
    /// # let (ml, now) = (allocator.add_framework(FrameworkSpec::new("ml", ["ml".parse()?]))?, Instant::now());
    /// let workers = Request::new("ml".parse()?, "cpus:4".parse()?).with_count(2).with_gang(true);
    /// allocator.request(ml, workers, now)?;
    /// allocator.run_round(now);
    ///
    /// let batch = events.try_recv()?;
    /// let launches = batch.offers().map(|offer| (offer.id(), offer.tasks().map(Operation::launch).collect()));
    /// let accepted = allocator.accept_all(ml, &launches.collect::<Vec<_>>(), Refusal::NONE, now)?;
    /// assert_eq!(accepted.iter().flat_map(|each| each.holds()).count(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If an offer cannot be used, one of a gang's is missing, or an operation fails or is no launch.
    /// Then no task is left on any agent, and all the offers are freed.
    pub fn accept_all(
        &self,
        framework: FrameworkId,
        offers: &[(OfferId, Vec<Operation>)],
        refusal: Refusal,
        now: Instant,
    ) -> Result<Vec<Accepted>, LaunchError> {
        let parts: Vec<_> = offers
            .iter()
            .map(|(offer, operations)| (Spendable::Offer(framework, *offer), &operations[..]))
            .collect();
        let mut all = Vec::with_capacity(parts.len());
        launch_all(&self.shared, &parts, refusal, now, |accepted| {
            all.push(accepted)
        })?;
        Ok(all)
    }
}

type Part<'a> = (Spendable, &'a [Operation]);

/// On success, hands `keep` what each part launched.
pub(super) fn launch_all(
    shared: &Shared,
    parts: &[Part<'_>],
    refusal: Refusal,
    now: Instant,
    mut keep: impl FnMut(Accepted),
) -> Result<(), LaunchError> {
    let mut launched = smallvec::SmallVec::<[_; 1]>::new();
    let outcome = check(shared, parts)
        .map_err(LaunchError::from)
        .and_then(|()| {
            parts.iter().try_for_each(|&(spendable, operations)| {
                let answer = Answer {
                    only_launches: true,
                    ..spend::answer(shared, operations, refusal, now)
                };
                launch_one(shared, spendable, &answer).map(|each| launched.push(each))
            })
        });
    if let Err(refused) = &outcome {
        if let LaunchError::Offer(refused) = refused {
            shared.counters.count_rejection(refused);
        }
        launched
            .iter()
            .for_each(|(accepted, _)| undo(shared, accepted));
        parts[launched.len()..]
            .iter()
            .for_each(|(spendable, _)| spendable.free(shared));
    }
    for (accepted, contents) in launched {
        contents.inspect(|contents| {
            shared.report_copies(
                contents,
                if outcome.is_ok() {
                    Fate::Spent
                } else {
                    Fate::Returned
                },
            )
        });
        if outcome.is_ok() {
            shared.counters.count_accept(accepted.holds().count());
            keep(accepted);
        }
    }
    shared.stream.driver.notify();
    outcome
}

/// Refuses, before anything is launched, what is already sure to fail.
fn check(shared: &Shared, parts: &[Part<'_>]) -> Result<(), OfferError> {
    let (mut named, mut gangs) = (HashSet::default(), HashMap::default());
    for &(spendable, _) in parts {
        let (pin, id) = (pin(), spendable.id());
        if parts.len() > 1 && !named.insert(id) {
            return Err(OfferError::Repeated(id));
        }
        let agent = shared
            .agents
            .load(id.slot, &pin)
            .ok_or_else(|| spend::judge_without_agent(shared, id))?;
        agent.prefetch_shared_parts();
        let Some(offer) = agent
            .offers
            .iter()
            .find(|offer| agent.profile.offer_id(offer.key) == id)
        else {
            return spendable
                .take(&mut Box::new(agent.clone()).into_successor())
                .map(drop);
        };
        for (request, copies) in offer
            .contents
            .iter()
            .flat_map(|contents| contents.requests())
        {
            shared.requests.prefetch(request.id.slot, &pin);
            if let Some(size) = request.gang_size {
                gangs.entry(request.id).or_insert((id, size)).1 -= copies;
            }
        }
    }
    let incomplete = gangs
        .into_values()
        .filter(|(_, missing)| *missing > 0)
        .min();
    match incomplete {
        Some((offer, _)) => Err(OfferError::PartOfGang(offer)),
        None if parts.is_empty() => Err(OfferError::NoOffers),
        None => Ok(()),
    }
}

fn launch_one(
    shared: &Shared,
    spendable: Spendable,
    answer: &Answer<'_>,
) -> Result<(Accepted, Option<Arc<Contents>>), LaunchError> {
    let offer = spendable.id();
    let launched = shared.call_agent(
        offer.slot,
        |agent: &mut AgentState, pin: &Pin, notices: &mut _| {
            let pool = spendable.take(agent)?;
            let accepted = spend::run(
                shared,
                agent,
                (&pool, spendable.generation()),
                answer,
                pin,
                notices,
            )?;
            match accepted
                .results()
                .iter()
                .find_map(|result| result.as_ref().err())
            {
                Some(cause) => Err(LaunchError::Operation {
                    offer,
                    cause: Box::new(cause.clone()),
                }),
                None => Ok((accepted, pool.contents)),
            }
        },
    );
    launched.unwrap_or_else(|| Err(spend::judge_without_agent(shared, offer).into()))
}

/// Releases in one swap the tasks that were launched on an agent, and the executors that they started.
fn undo(shared: &Shared, accepted: &Accepted) {
    let holds: Vec<HoldId> = accepted
        .holds()
        .chain(
            accepted
                .results()
                .iter()
                .flatten()
                .filter_map(Applied::executor),
        )
        .collect();
    if let Some(first) = holds.first() {
        shared.call_agent(first.slot, |agent: &mut AgentState, _: &Pin, _: &mut _| {
            let released = holds.iter().filter_map(|&hold| agent.release(hold)).count();
            (released > 0).then_some(()).ok_or(())
        });
    }
}
