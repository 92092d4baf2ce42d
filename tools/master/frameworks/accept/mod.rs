//! ACCEPT: claim the offers at once, wait for authorization, and commit.
//!
//! The claim is made before the call is answered, so a framework's later calls find the offers
//! gone. It holds no lock while it waits. If the agent changes meanwhile in a way that matters,
//! the commit fails as a whole, and every task is told.

mod conversion;
mod steps;
mod validation;

use std::sync::Arc;
use std::time::Instant;

use super::context::Context;
use super::framework::Framework;
use crate::master::simulation::agents::carry_out;
use crate::master::simulation::budget::bytes_of;
use crate::master::simulation::task::Verdict;
use crate::master::wire::mesos::{Reason, TaskState};
use crate::master::wire::scheduler::Accept;
use apportion::{Claim, OfferId, Operation, Refusal};
use steps::{Accepting, Step};

pub(super) fn accept(
    context: &Arc<Context>,
    framework: &Arc<Framework>,
    call: &Accept,
    refusal: Refusal,
) {
    let accepting = Accepting { context, framework };
    let (claim, offers) = match claim(framework, call) {
        Ok(claimed) => claimed,
        Err(cause) => return accepting.refuse_all(call, invalid_offers(framework, &cause)),
    };
    let delay = context.settings.authorize_delay;
    if delay.is_zero() {
        let steps = accepting.stage(call, &claim);
        return commit(accepting, claim, &offers, steps, refusal);
    }
    let charge = match framework.workload.account.charge(bytes_of(call)) {
        Ok(charge) => charge,
        Err(cause) => return accepting.refuse_all(call, steps::invalid(false, &cause)),
    };
    let steps = accepting.stage(call, &claim);
    let (context, framework) = (Arc::clone(context), Arc::clone(framework));
    tokio::spawn(async move {
        tokio::time::sleep(delay).await;
        let (context, framework) = (&context, &framework);
        commit(
            Accepting { context, framework },
            claim,
            &offers,
            steps,
            refusal,
        );
        drop(charge);
    });
}

fn claim(framework: &Framework, call: &Accept) -> Result<(Claim, Vec<OfferId>), String> {
    let (allocator, handle) = (&framework.allocator, framework.handle);
    let ids = || call.offer_ids.iter().map(|id| id.value.parse::<OfferId>());
    match ids().collect::<Result<Vec<_>, _>>() {
        Ok(offers) => match allocator.claim(handle, &offers) {
            Ok(claim) => Ok((claim, offers)),
            Err(error) => Err(error.to_string()),
        },
        Err(unreadable) => {
            // As the allocator frees the good offers of a list that it refuses.
            for offer in ids().flatten() {
                let _ = allocator.decline(handle, offer, Refusal::NONE, Instant::now());
            }
            Err(unreadable.to_string())
        }
    }
}

fn invalid_offers<'a>(framework: &Framework, cause: &'a str) -> Verdict<'a> {
    let state = framework.understood(TaskState::TASK_DROPPED);
    Verdict::new(state, Reason::REASON_INVALID_OFFERS, cause)
}

fn commit(
    accepting: Accepting<'_>,
    claim: Claim,
    offers: &[OfferId],
    steps: Vec<(Step, Operation)>,
    refusal: Refusal,
) {
    let framework = accepting.framework;
    let wanted = (steps.into_iter()).filter(|(step, _)| step.is_still_wanted(framework));
    let (steps, operations): (Vec<_>, Vec<_>) = wanted.unzip();
    let agent = claim.agent();
    match claim.commit(&operations, refusal, Instant::now()) {
        Ok(accepted) => {
            framework.requests.lock().note_accepted(offers);
            for (step, result) in steps.iter().zip(accepted.results()) {
                match result {
                    Ok(applied) => {
                        carry_out(&framework.allocator, agent, applied);
                        step.succeed(framework, applied);
                    }
                    Err(error) => accepting.fail(step, step.invalid(&error.to_string())),
                }
            }
        }
        Err(error) => {
            let cause = error.to_string();
            let verdict = invalid_offers(framework, &cause);
            steps.iter().for_each(|step| accepting.fail(step, verdict));
        }
    }
}
