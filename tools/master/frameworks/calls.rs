//! The scheduler calls: each with the payload that its type asks for, and what the quick ones do.
//!
//! A call has taken effect by the time it is answered, so a framework's calls apply in order.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use uuid::Uuid;

use super::accept;
use super::context::Context;
use super::framework::Framework;
use crate::framework_text;
use crate::master::limits::MAX_ECHOED_ID_BYTES;
use crate::master::simulation::task::Verdict;
use crate::master::wire::mesos::{Id, Reason, TaskState, required};
use crate::master::wire::scheduler::{
    self as wire, CallType, Filters, OperationName, Request, Subscribe, TaskName, Update,
};
use apportion::{Allocator, FrameworkError, FrameworkId, InverseAnswer, Refusal, Role};

/// A call that is well formed.
pub(crate) enum Call {
    Unknown,
    Subscribe(Box<Subscribe>),
    UpdateFramework(Box<Subscribe>),
    Teardown,
    Act(Action),
}

/// A call that never waits for a round.
pub(crate) enum Action {
    Accept(wire::Accept, Refusal),
    Decline(Vec<Id>, Refusal),
    AnswerInverseOffers(InverseAnswer, Vec<Id>, Refusal),
    Revive(Vec<String>),
    Suppress(Vec<String>),
    Request(Vec<Request>),
    Kill(TaskName),
    Shutdown(wire::Shutdown),
    Acknowledge(wire::Acknowledge, Uuid),
    Reconcile(Vec<TaskName>),
    AcknowledgeOperation(wire::AcknowledgeOperation, Uuid),
    ReconcileOperations(Vec<OperationName>),
    Message(wire::Message),
}

impl Call {
    pub(crate) fn new(given: wire::Call) -> Result<Self, String> {
        let kind = given.r#type.and_then(|number| number.try_into().ok());
        let action = match kind.ok_or("the field `type` is missing or names no call")? {
            CallType::UNKNOWN => return Ok(Self::Unknown),
            CallType::SUBSCRIBE => {
                return required(given.subscribe, "subscribe").map(Self::Subscribe);
            }
            CallType::UPDATE_FRAMEWORK => {
                return required(given.update_framework, "update_framework")
                    .map(Self::UpdateFramework);
            }
            CallType::TEARDOWN => return Ok(Self::Teardown),
            CallType::ACCEPT => {
                let call = required(given.accept, "accept")?;
                let refusal = refusal(call.filters.as_ref())?;
                Action::Accept(call, refusal)
            }
            CallType::DECLINE => {
                let call = required(given.decline, "decline")?;
                Action::Decline(call.offer_ids, refusal(call.filters.as_ref())?)
            }
            CallType::ACCEPT_INVERSE_OFFERS => answer(
                InverseAnswer::Accept,
                required(given.accept_inverse_offers, "accept_inverse_offers")?,
            )?,
            CallType::DECLINE_INVERSE_OFFERS => answer(
                InverseAnswer::Decline,
                required(given.decline_inverse_offers, "decline_inverse_offers")?,
            )?,
            CallType::REVIVE => Action::Revive(given.revive.unwrap_or_default().roles),
            CallType::SUPPRESS => Action::Suppress(given.suppress.unwrap_or_default().roles),
            CallType::REQUEST => Action::Request(required(given.request, "request")?.requests),
            CallType::KILL => Action::Kill(required(given.kill, "kill")?),
            CallType::SHUTDOWN => Action::Shutdown(required(given.shutdown, "shutdown")?),
            CallType::ACKNOWLEDGE => {
                let call = required(given.acknowledge, "acknowledge")?;
                let uuid = uuid(&call.uuid)?;
                Action::Acknowledge(call, uuid)
            }
            CallType::RECONCILE => Action::Reconcile(required(given.reconcile, "reconcile")?.tasks),
            CallType::ACKNOWLEDGE_OPERATION_STATUS => {
                let call = given.acknowledge_operation_status;
                let call = required(call, "acknowledge_operation_status")?;
                let uuid = uuid(&call.uuid)?;
                Action::AcknowledgeOperation(call, uuid)
            }
            CallType::RECONCILE_OPERATIONS => Action::ReconcileOperations(
                required(given.reconcile_operations, "reconcile_operations")?.operations,
            ),
            CallType::MESSAGE => Action::Message(required(given.message, "message")?),
        };
        if action.longest_echoed_id() > MAX_ECHOED_ID_BYTES {
            return Err(format!(
                "an id may have at most {MAX_ECHOED_ID_BYTES} bytes"
            ));
        }
        Ok(Self::Act(action))
    }
}

fn refusal(filters: Option<&Filters>) -> Result<Refusal, String> {
    let seconds = filters.and_then(|filters| filters.refuse_seconds);
    let refusal = seconds.map_or(Ok(Refusal::DEFAULT), Refusal::from_secs_f64);
    refusal.map_err(|error| format!("filters: {error}"))
}

fn answer(answer: InverseAnswer, call: wire::InverseAnswer) -> Result<Action, String> {
    let refusal = refusal(call.filters.as_ref())?;
    Ok(Action::AnswerInverseOffers(
        answer,
        call.inverse_offer_ids,
        refusal,
    ))
}

fn uuid(bytes: &[u8]) -> Result<Uuid, String> {
    Uuid::from_slice(bytes).map_err(|_| "a uuid has 16 bytes".into())
}

fn text(id: &Option<Id>) -> Option<&str> {
    id.as_ref().map(|id| &*id.value)
}

impl Action {
    /// The bytes in the longest of the ids that an update would repeat.
    fn longest_echoed_id(&self) -> usize {
        let of =
            |id: &Id, agent: Option<&Id>| id.value.len().max(agent.map_or(0, |it| it.value.len()));
        let of_task = |task: &TaskName| of(&task.task_id, task.agent_id.as_ref());
        let longest = match self {
            Self::Kill(task) => Some(of_task(task)),
            Self::Reconcile(tasks) => tasks.iter().map(of_task).max(),
            Self::ReconcileOperations(all) => (all
                .iter()
                .map(|it| of(&it.operation_id, it.agent_id.as_ref())))
            .max(),
            Self::Accept(call, _) => {
                let tasks = call.operations.iter().flat_map(wire::Operation::tasks);
                let operations = call.operations.iter().flat_map(|it| &it.id);
                (tasks.map(|it| of(&it.task_id, Some(&it.agent_id))))
                    .chain(operations.map(|id| of(id, None)))
                    .max()
            }
            _ => None,
        };
        longest.unwrap_or(0)
    }

    /// Whether it can take long though its body is small.
    pub(crate) fn is_slow(&self) -> bool {
        match self {
            Self::Reconcile(tasks) => tasks.is_empty(),
            Self::ReconcileOperations(operations) => operations.is_empty(),
            Self::Request(entries) => entries.is_empty(),
            _ => false,
        }
    }

    /// Ids that are unreadable, stale or another framework's are ignored, as in Mesos.
    pub(crate) fn apply(self, context: &Arc<Context>, framework: &Arc<Framework>) {
        let (allocator, handle, now) = (&framework.allocator, framework.handle, Instant::now());
        let (tasks, operations) = (&framework.workload.tasks, &framework.workload.operations);
        match self {
            Self::Accept(call, refusal) => {
                context.calls.accepts.fetch_add(1, Relaxed);
                accept::accept(context, framework, &call, refusal);
            }
            Self::Decline(offers, refusal) => {
                context.calls.declines.fetch_add(1, Relaxed);
                for offer in offers.iter().flat_map(|id| id.value.parse()) {
                    let _ = allocator.decline(handle, offer, refusal, now);
                }
            }
            Self::AnswerInverseOffers(answer, offers, refusal) => {
                for offer in offers.iter().flat_map(|id| id.value.parse()) {
                    let _ = allocator.answer_inverse_offer(handle, offer, answer, refusal, now);
                }
            }
            Self::Revive(roles) => {
                context.calls.revives.fetch_add(1, Relaxed);
                for_roles(context, framework, &roles, "REVIVE", Allocator::revive);
            }
            Self::Suppress(roles) => {
                for_roles(context, framework, &roles, "SUPPRESS", Allocator::suppress);
            }
            Self::Request(entries) => request(context, framework, &entries),
            Self::Kill(task) => {
                if !tasks.lock().kill(&task.task_id.value, text(&task.agent_id)) {
                    report_unknown(framework, &task);
                }
            }
            Self::Shutdown(call) => {
                (tasks.lock()).shut_down(&call.agent_id.value, &call.executor_id.value);
            }
            Self::Acknowledge(call, uuid) => {
                (tasks.lock()).acknowledge(&call.task_id.value, &call.agent_id.value, uuid);
            }
            Self::Reconcile(named) => reconcile(framework, &named),
            Self::AcknowledgeOperation(call, uuid) => {
                (operations.lock()).acknowledge(
                    &call.operation_id.value,
                    &call.agent_id.value,
                    uuid,
                );
            }
            Self::ReconcileOperations(named) if named.is_empty() => {
                operations.lock().reconcile_all()
            }
            Self::ReconcileOperations(named) => {
                for each in &named {
                    (operations.lock()).reconcile(&each.operation_id.value, text(&each.agent_id));
                }
            }
            Self::Message(message) => {
                tracing::debug!(
                    bytes = message.data.len(),
                    "a simulated executor ignores a message"
                );
            }
        }
    }
}

/// No entry withdraws all. Mesos takes any REQUEST, so an entry that is refused is only noted.
fn request(context: &Context, framework: &Framework, entries: &[Request]) {
    if entries.is_empty() {
        framework.requests.lock().withdraw_all();
    }
    for (number, entry) in (1..).zip(entries) {
        let added = framework.requests.lock().add(entry, &framework.workload);
        if let Err(cause) = added {
            let call = format_args!("REQUEST by {}", context.name_and_id(framework.id()));
            context
                .refusals
                .add_about(call, &cause, Some(&format!("entry {number}")));
        }
    }
}

/// One role that is invalid, or not the framework's, voids the call without an answer.
fn for_roles(
    context: &Context,
    framework: &Framework,
    roles: &[String],
    name: &str,
    call: fn(&Allocator, FrameworkId, &[Role]) -> Result<(), FrameworkError>,
) {
    let roles = framework_text::roles(roles).map_err(|error| error.to_string());
    let outcome = roles.and_then(|roles| {
        call(&framework.allocator, framework.handle, &roles).map_err(|error| error.to_string())
    });
    if let Err(cause) = outcome {
        (context.refusals).add(format_args!("{name} by {}", framework.id()), &cause);
    }
}

/// No task named means all. The lock is taken for each, so that the framework's tasks go on.
fn reconcile(framework: &Framework, named: &[TaskName]) {
    let tasks = &framework.workload.tasks;
    if named.is_empty() {
        let ids = tasks.lock().ids();
        for id in ids {
            tasks.lock().reconcile(&id);
        }
    }
    for task in named {
        if !tasks.lock().reconcile(&task.task_id.value) {
            report_unknown(framework, task);
        }
    }
}

fn report_unknown(framework: &Framework, task: &TaskName) {
    let agent = text(&task.agent_id);
    let state = match agent.and_then(|agent| framework.allocator.find_agent(agent)) {
        Some(_) => TaskState::TASK_GONE,
        None => TaskState::TASK_UNKNOWN,
    };
    let state = framework.understood(state);
    let verdict = Verdict::new(state, Reason::REASON_RECONCILIATION, "the task is unknown");
    let status = verdict.status(&task.task_id.value, agent);
    framework.workload.link.send(Update { status });
}
