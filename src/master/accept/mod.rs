//! ACCEPT: claim the offers at once, wait for authorization, and commit.

mod steps;

use std::sync::Arc;
use std::time::Instant;

use super::agents;
use super::context::Context;
use super::framework::Framework;
use super::status::{Reason, TaskState, Verdict};
use super::tasks::KILLED_DURING_LAUNCH;
use super::wire::scheduler::Accept;
use crate::{Applied, Claim, OfferId, Operation, Refusal};
use steps::{Stager, Step};

/// The claim is made before this returns, so a framework's later calls find the offers gone.
pub(super) fn accept(context: &Arc<Context>, framework: Arc<Framework>, call: &Accept) {
    let claim = match claim(context, &framework, call) {
        Ok(claim) => claim,
        Err(cause) => return refuse(&framework, call, &cause),
    };
    let mut stager = Stager::new(context, &framework, claim.agent_name());
    call.operations.iter().for_each(|each| stager.add(each));
    let (steps, refusal) = (stager.into_steps(), call.filters.0);
    let delay = context.settings.authorize_delay;
    if delay.is_zero() {
        return commit(context, &framework, claim, steps, refusal);
    }
    let context = Arc::clone(context);
    tokio::spawn(async move {
        tokio::time::sleep(delay).await;
        commit(&context, &framework, claim, steps, refusal);
    });
}

fn claim(context: &Context, framework: &Framework, call: &Accept) -> Result<Claim, String> {
    let (allocator, handle) = (&context.allocator, framework.handle);
    let ids = || call.offer_ids.iter().map(|id| id.value.parse::<OfferId>());
    match ids().collect::<Result<Vec<_>, _>>() {
        Ok(offers) => allocator
            .claim(handle, &offers)
            .map_err(|error| error.to_string()),
        Err(unreadable) => {
            for offer in ids().flatten() {
                let _ = allocator.decline(handle, offer, Refusal::NONE, Instant::now());
            }
            Err(unreadable.to_string())
        }
    }
}

fn invalid_offers<'a>(framework: &Framework, cause: &'a str) -> Verdict<'a> {
    let state = framework.understood(TaskState::Dropped);
    Verdict::new(state, Reason::InvalidOffers, cause)
}

fn refuse(framework: &Framework, call: &Accept, cause: &str) {
    let verdict = invalid_offers(framework, cause);
    for operation in call.operations.iter() {
        for task in operation.tasks() {
            let (id, agent) = (&task.task_id.value, &task.agent_id.value);
            framework.tasks.lock().refuse(id, agent, verdict);
        }
        if let Some(id) = operation
            .id
            .as_ref()
            .filter(|_| operation.tasks().is_empty())
        {
            framework.operations.lock().refuse(&id.value, cause);
        }
    }
}

fn commit(
    context: &Context,
    framework: &Framework,
    claim: Claim,
    steps: Vec<(Step, Operation)>,
    refusal: Refusal,
) {
    let wanted = steps
        .into_iter()
        .filter(|(step, _)| step.is_still_wanted(framework));
    let (steps, operations): (Vec<_>, Vec<_>) = wanted.unzip();
    let agent = claim.agent();
    match claim.commit(&operations, refusal, Instant::now()) {
        Ok(accepted) => {
            for (step, result) in steps.iter().zip(accepted.results()) {
                match result {
                    Ok(applied) => {
                        agents::carry_out(&context.allocator, agent, applied);
                        step.succeed(framework, applied);
                    }
                    Err(error) => step.fail(framework, step.invalid(&error.to_string())),
                }
            }
        }
        Err(error) => {
            let cause = error.to_string();
            let verdict = invalid_offers(framework, &cause);
            steps.iter().for_each(|step| step.fail(framework, verdict));
        }
    }
}

impl Step {
    /// A task that was killed while it waited is not launched, and nor is the rest of its group.
    fn is_still_wanted(&self, framework: &Framework) -> bool {
        let Self::Launch { tasks, .. } = self else {
            return true;
        };
        let is_live = |(ticket, _): &_| framework.tasks.lock().is_live(ticket);
        let is_wanted = tasks.iter().all(is_live);
        if !is_wanted {
            self.fail(framework, KILLED_DURING_LAUNCH);
        }
        is_wanted
    }

    fn invalid<'a>(&self, cause: &'a str) -> Verdict<'a> {
        steps::invalid(matches!(self, Self::Launch { is_group: true, .. }), cause)
    }

    fn succeed(&self, framework: &Framework, applied: &Applied) {
        match self {
            Self::Launch {
                tasks, executor, ..
            } => {
                let mut known = framework.tasks.lock();
                if let (Some((agent, name)), Some(hold)) = (executor, applied.executor()) {
                    known.start_executor(agent, name, hold);
                }
                for ((ticket, duration), hold) in tasks.iter().zip(applied.holds()) {
                    known.run(ticket, *hold, *duration);
                }
            }
            Self::Convert { id: None, .. } => {}
            Self::Convert {
                id: Some(id),
                result,
            } => {
                let form = framework.description().reservation_form();
                framework.operations.lock().finish(id, result, form);
            }
        }
    }

    fn fail(&self, framework: &Framework, verdict: Verdict<'_>) {
        match self {
            Self::Launch { tasks, .. } => {
                let mut known = framework.tasks.lock();
                tasks
                    .iter()
                    .for_each(|(ticket, _)| known.fail(ticket, verdict));
            }
            Self::Convert { id: Some(id), .. } => {
                framework.operations.lock().fail(id, verdict.message)
            }
            Self::Convert { id: None, .. } => {
                tracing::debug!(framework = ?framework.id, cause = ?verdict.message, "an operation failed");
            }
        }
    }
}
