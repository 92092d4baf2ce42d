//! `POST /api/v1/scheduler`. Each call has taken effect by the time it is answered.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;
use uuid::Uuid;

use super::context::Context;
use super::framework::Framework;
use super::request::{Posted, Rejection, check_accepts_json};
use super::status::{Reason, TaskState, Verdict};
use super::subscription::STREAM_ID;
use super::wire::framework::Info;
use super::wire::scheduler::{Call, Envelope, Roles, TaskName};
use super::wire::{Id, required};
use super::{accept, description, membership};
use crate::{Allocator, FrameworkError, FrameworkId, Role};

pub(super) async fn handle(
    State(context): State<Arc<Context>>,
    mut posted: Posted<Envelope>,
) -> Result<Response, Rejection> {
    let id = posted.envelope.framework_id.take();
    let (headers, principal) = (&posted.headers, posted.principal.as_deref());
    let mut call = posted.envelope.open()?;
    if let Call::Subscribe(given) | Call::UpdateFramework(given) = &mut call {
        settle_identity(&mut given.framework_info, id.as_ref(), principal)?;
    }
    if let Call::Subscribe(call) = call {
        check_accepts_json(headers)?;
        if headers.contains_key(STREAM_ID) {
            return Err(Rejection::bad("SUBSCRIBE cannot carry a Mesos-Stream-Id"));
        }
        return (context
            .change(|context, registry| membership::subscribe(context, registry, *call)))
        .await;
    }
    let id = required(id, "framework_id")?.value;
    if matches!(call, Call::ReconcileOperations(_)) {
        check_accepts_json(headers)?;
    }
    let framework = caller(&context, &id, headers, principal)?;
    match call {
        Call::Unknown => {
            let cause = "the call UNKNOWN does nothing";
            return Err(Rejection::new(StatusCode::NOT_IMPLEMENTED, cause));
        }
        Call::UpdateFramework(call) => {
            (context.change(move |context, _| membership::update(context, &framework, *call)))
                .await?;
            return Ok(StatusCode::OK.into_response());
        }
        Call::Teardown => {
            (context.change(move |context, registry| {
                membership::tear_down(context, registry, &framework)
            }))
            .await;
        }
        call => act(&context, framework, call),
    }
    Ok(StatusCode::ACCEPTED.into_response())
}

/// Checks that a description is the caller's own. Its principal defaults to the authenticated one.
fn settle_identity(
    info: &mut Info,
    id: Option<&Id>,
    principal: Option<&str>,
) -> Result<(), String> {
    if text(info.id.as_ref()) != text(id) {
        return Err("framework_id differs from framework_info.id".into());
    }
    // Some clients ask for a new id with an empty one.
    info.id.take_if(|id| id.value.is_empty());
    if let Some(principal) = principal
        && info.principal.get_or_insert_with(|| principal.into()) != principal
    {
        return Err("framework_info.principal is not the authenticated principal".into());
    }
    Ok(())
}

fn text(id: Option<&Id>) -> Option<&str> {
    id.map(|id| &*id.value)
}

/// The stream id is a secret of the subscriber, which keeps others from calling in its name.
fn caller(
    context: &Context,
    id: &str,
    headers: &HeaderMap,
    principal: Option<&str>,
) -> Result<Arc<Framework>, Rejection> {
    let unknown = || format!("framework {id:?} is unknown, or has been removed");
    let framework = context.framework_named(id).ok_or_else(unknown)?;
    if principal.is_some() && framework.description().spec.principal() != principal {
        return Err(Rejection::bad("the framework belongs to another principal"));
    }
    let Some(stream) = framework.link.stream() else {
        let cause = "the framework is disconnected: subscribe again";
        return Err(Rejection::new(StatusCode::FORBIDDEN, cause));
    };
    match headers
        .get(STREAM_ID)
        .map(|given| Uuid::try_parse_ascii(given.as_bytes()))
    {
        None => Err(Rejection::bad("the header Mesos-Stream-Id is missing")),
        Some(Ok(given)) if given.as_bytes().ct_eq(stream.as_bytes()).into() => Ok(framework),
        Some(_) => Err(Rejection::bad(
            "Mesos-Stream-Id is not that of the framework's stream",
        )),
    }
}

/// The calls that never wait. Ids that are unreadable, stale or another framework's are ignored.
fn act(context: &Arc<Context>, framework: Arc<Framework>, call: Call) {
    let (allocator, handle, now) = (&context.allocator, framework.handle, Instant::now());
    match call {
        Call::Accept(call) => {
            context.calls.accepts.fetch_add(1, Relaxed);
            accept::accept(context, framework, &call);
        }
        Call::Decline(call) => {
            context.calls.declines.fetch_add(1, Relaxed);
            for offer in call.offer_ids.iter().flat_map(|id| id.value.parse()) {
                let _ = allocator.decline(handle, offer, call.filters.0, now);
            }
        }
        Call::AnswerInverseOffers(answer, call) => {
            for offer in call
                .inverse_offer_ids
                .iter()
                .flat_map(|id| id.value.parse())
            {
                let _ = allocator.answer_inverse_offer(handle, offer, answer, call.filters.0, now);
            }
        }
        Call::Revive(roles) => {
            context.calls.revives.fetch_add(1, Relaxed);
            for_roles(allocator, &framework, roles, Allocator::revive);
        }
        Call::Suppress(roles) => for_roles(allocator, &framework, roles, Allocator::suppress),
        call => act_on_work(allocator, &framework, call),
    }
}

/// The calls about tasks, executors and operations.
fn act_on_work(allocator: &Allocator, framework: &Framework, call: Call) {
    let (tasks, operations) = (&framework.tasks, &framework.operations);
    match call {
        Call::Kill(task) => {
            let is_known = tasks
                .lock()
                .kill(&task.task_id.value, text(task.agent_id.as_ref()));
            if !is_known {
                report_unknown(allocator, framework, &task);
            }
        }
        Call::Shutdown(call) => tasks
            .lock()
            .shut_down(&call.agent_id.value, &call.executor_id.value),
        Call::Acknowledge(call) => {
            tasks
                .lock()
                .acknowledge(&call.task_id.value, &call.agent_id.value, call.uuid.0);
        }
        Call::Reconcile(call) if call.tasks.is_empty() => {
            let ids = tasks.lock().ids();
            for id in ids {
                tasks.lock().reconcile(&id);
            }
        }
        Call::Reconcile(call) => {
            let unknown = call
                .tasks
                .iter()
                .filter(|task| !tasks.lock().reconcile(&task.task_id.value));
            unknown.for_each(|task| report_unknown(allocator, framework, task));
        }
        Call::AcknowledgeOperation(call) => {
            operations.lock().acknowledge(
                &call.operation_id.value,
                &call.agent_id.value,
                call.uuid.0,
            );
        }
        Call::ReconcileOperations(call) if call.operations.is_empty() => {
            operations.lock().reconcile_all()
        }
        Call::ReconcileOperations(call) => {
            for each in call.operations.iter() {
                operations
                    .lock()
                    .reconcile(&each.operation_id.value, text(each.agent_id.as_ref()));
            }
        }
        Call::Message(message) => tracing::debug!(
            agent = ?message.agent_id.value,
            executor = ?message.executor_id.value,
            bytes = message.data.0.len(),
            "a simulated executor ignores a message",
        ),
        _ => {}
    }
}

/// One role that is invalid, or not the framework's, voids the call without an answer.
fn for_roles(
    allocator: &Allocator,
    framework: &Framework,
    given: Option<Roles>,
    call: fn(&Allocator, FrameworkId, &[Role]) -> Result<(), FrameworkError>,
) {
    let outcome =
        description::roles(given.as_ref().map_or(&[], |given| &given.roles)).and_then(|roles| {
            call(allocator, framework.handle, &roles).map_err(|error| error.to_string())
        });
    if let Err(cause) = outcome {
        tracing::warn!(framework = ?framework.id, ?cause, "ignored a REVIVE or SUPPRESS");
    }
}

fn report_unknown(allocator: &Allocator, framework: &Framework, task: &TaskName) {
    let agent = text(task.agent_id.as_ref());
    let state = match agent.and_then(|agent| allocator.find_agent(agent)) {
        Some(_) => TaskState::Gone,
        None => TaskState::Unknown,
    };
    let state = framework.understood(state);
    let verdict = Verdict::new(state, Reason::Reconciliation, "the task is unknown");
    framework
        .link
        .send(verdict.update(&task.task_id.value, agent));
}
