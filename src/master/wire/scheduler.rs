//! The calls of `/api/v1/scheduler`.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::framework::Subscribe;
use super::{Amount, Bag, Binary, Id, Labels, List, Quotable, Uuid, messages, required};
use crate::{InverseAnswer, Refusal, Resource};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(in crate::master) enum CallType {
    Unknown,
    Subscribe,
    UpdateFramework,
    Teardown,
    Accept,
    Decline,
    Revive,
    Suppress,
    Kill,
    Shutdown,
    Acknowledge,
    Reconcile,
    Message,
    Request,
    AcceptInverseOffers,
    DeclineInverseOffers,
    AcknowledgeOperationStatus,
    ReconcileOperations,
    #[serde(other)]
    Unset,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(in crate::master) enum OperationType {
    Launch,
    LaunchGroup,
    Reserve,
    Unreserve,
    Create,
    Destroy,
    GrowVolume,
    ShrinkVolume,
    CreateDisk,
    DestroyDisk,
    #[serde(other)]
    Unknown,
}

messages! {
    Envelope {
        framework_id: Option<Id>, r#type: Option<CallType>,
        subscribe: Option<Box<Subscribe>>, update_framework: Option<Box<Subscribe>>,
        accept: Option<Accept>, decline: Option<Decline>,
        revive: Option<Roles>, suppress: Option<Roles>,
        kill: Option<TaskName>, shutdown: Option<Shutdown>,
        acknowledge: Option<Acknowledge>, reconcile: Option<Reconcile>,
        message: Option<Message>, request: Option<IgnoredAny>,
        accept_inverse_offers: Option<InverseOffers>, decline_inverse_offers: Option<InverseOffers>,
        acknowledge_operation_status: Option<AcknowledgeOperation>,
        reconcile_operations: Option<ReconcileOperations>,
    }
    Accept { offer_ids: List<Id>, operations: List<Operation>, filters: Filters }
    Decline { offer_ids: List<Id>, filters: Filters }
    InverseOffers { inverse_offer_ids: List<Id>, filters: Filters }
    Roles { roles: List<String> }
    TaskName { task_id: Id, agent_id: Option<Id> }
    Shutdown { executor_id: Id, agent_id: Id }
    Acknowledge { agent_id: Id, task_id: Id, uuid: Uuid }
    Reconcile { tasks: List<TaskName> }
    Message { agent_id: Id, executor_id: Id, data: Binary }
    AcknowledgeOperation { agent_id: Id, operation_id: Id, uuid: Uuid }
    ReconcileOperations { operations: List<OperationName> }
    OperationName { operation_id: Id, agent_id: Option<Id> }

    Operation {
        r#type: Option<OperationType>, id: Option<Id>,
        launch: Option<Launch>, launch_group: Option<LaunchGroup>,
        reserve: Option<Reserve>, unreserve: Option<Unreserve>,
        create: Option<Volumes>, destroy: Option<Volumes>,
        grow_volume: Option<GrowVolume>, shrink_volume: Option<ShrinkVolume>,
    }
    Launch { task_infos: List<TaskInfo> }
    LaunchGroup { executor: ExecutorInfo, task_group: TaskGroup }
    TaskGroup { tasks: List<TaskInfo> }
    Reserve { resources: Bag, source: Bag }
    Unreserve { resources: Bag }
    Volumes { volumes: Bag }
    GrowVolume { volume: Resource, addition: Resource }
    ShrinkVolume { volume: Resource, subtract: Amount }
    TaskInfo {
        name: String, task_id: Id, agent_id: Id, resources: Bag, labels: Option<Labels>,
        executor: Option<ExecutorInfo>, command: Option<IgnoredAny>,
    }
    ExecutorInfo { executor_id: Id, resources: Bag }
    FilterFields { refuse_seconds: Option<Quotable<f64>> }
}

/// A call's `filters`, which may be unset.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Option<FilterFields>")]
pub(in crate::master) struct Filters(pub(in crate::master) Refusal);

impl TryFrom<Option<FilterFields>> for Filters {
    type Error = crate::ParseError;

    fn try_from(fields: Option<FilterFields>) -> Result<Self, Self::Error> {
        match fields.and_then(|fields| fields.refuse_seconds) {
            Some(Quotable(seconds)) => Refusal::from_secs_f64(seconds).map(Self),
            None => Ok(Self(Refusal::DEFAULT)),
        }
    }
}

impl Operation {
    /// The tasks that it would launch.
    pub(in crate::master) fn tasks(&self) -> &[TaskInfo] {
        match (self.r#type, &self.launch, &self.launch_group) {
            (Some(OperationType::Launch), Some(launch), _) => &launch.task_infos,
            (Some(OperationType::LaunchGroup), _, Some(group)) => &group.task_group.tasks,
            _ => &[],
        }
    }
}

/// A call, with the payload that its type asks for.
pub(in crate::master) enum Call {
    Unknown,
    Subscribe(Box<Subscribe>),
    UpdateFramework(Box<Subscribe>),
    Teardown,
    Accept(Accept),
    Decline(Decline),
    Revive(Option<Roles>),
    Suppress(Option<Roles>),
    Kill(TaskName),
    Shutdown(Shutdown),
    Acknowledge(Acknowledge),
    Reconcile(Reconcile),
    Message(Message),
    Request,
    AnswerInverseOffers(InverseAnswer, InverseOffers),
    AcknowledgeOperation(AcknowledgeOperation),
    ReconcileOperations(ReconcileOperations),
}

impl Envelope {
    pub(in crate::master) fn open(self) -> Result<Call, String> {
        Ok(match self.r#type.unwrap_or(CallType::Unset) {
            CallType::Unset => return Err("the field `type` is missing or names no call".into()),
            CallType::Unknown => Call::Unknown,
            CallType::Subscribe => Call::Subscribe(required(self.subscribe, "subscribe")?),
            CallType::UpdateFramework => {
                Call::UpdateFramework(required(self.update_framework, "update_framework")?)
            }
            CallType::Teardown => Call::Teardown,
            CallType::Accept => Call::Accept(required(self.accept, "accept")?),
            CallType::Decline => Call::Decline(required(self.decline, "decline")?),
            CallType::Revive => Call::Revive(self.revive),
            CallType::Suppress => Call::Suppress(self.suppress),
            CallType::Kill => Call::Kill(required(self.kill, "kill")?),
            CallType::Shutdown => Call::Shutdown(required(self.shutdown, "shutdown")?),
            CallType::Acknowledge => Call::Acknowledge(required(self.acknowledge, "acknowledge")?),
            CallType::Reconcile => Call::Reconcile(required(self.reconcile, "reconcile")?),
            CallType::Message => Call::Message(required(self.message, "message")?),
            CallType::Request => required(self.request, "request").map(|_| Call::Request)?,
            CallType::AcceptInverseOffers => Call::AnswerInverseOffers(
                InverseAnswer::Accept,
                required(self.accept_inverse_offers, "accept_inverse_offers")?,
            ),
            CallType::DeclineInverseOffers => Call::AnswerInverseOffers(
                InverseAnswer::Decline,
                required(self.decline_inverse_offers, "decline_inverse_offers")?,
            ),
            CallType::AcknowledgeOperationStatus => Call::AcknowledgeOperation(required(
                self.acknowledge_operation_status,
                "acknowledge_operation_status",
            )?),
            CallType::ReconcileOperations => Call::ReconcileOperations(required(
                self.reconcile_operations,
                "reconcile_operations",
            )?),
        })
    }
}
