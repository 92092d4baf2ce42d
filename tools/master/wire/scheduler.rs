//! The calls and events of `/api/v1/scheduler`.

use super::json::Entry;
use super::launch::{ExecutorInfo, TaskInfo};
use super::mesos::{
    Flag, FrameworkInfo, Id, InverseOffer, MasterInfo, Offer, Resource, Scalar, TaskStatus,
};
use super::schema::{enumerations, messages, payloads};
use crate::master::limits::shortened;

enumerations! {
    CallType {
        UNKNOWN = 0, SUBSCRIBE = 1, TEARDOWN = 2, ACCEPT = 3, DECLINE = 4, REVIVE = 5, KILL = 6,
        SHUTDOWN = 7, ACKNOWLEDGE = 8, RECONCILE = 9, MESSAGE = 10, REQUEST = 11, SUPPRESS = 12,
        ACCEPT_INVERSE_OFFERS = 13, DECLINE_INVERSE_OFFERS = 14, ACKNOWLEDGE_OPERATION_STATUS = 15,
        RECONCILE_OPERATIONS = 16, UPDATE_FRAMEWORK = 17,
    }
    OperationType {
        UNKNOWN = 0, LAUNCH = 1, RESERVE = 2, UNRESERVE = 3, CREATE = 4, DESTROY = 5,
        LAUNCH_GROUP = 6, GROW_VOLUME = 11, SHRINK_VOLUME = 12, CREATE_DISK = 13, DESTROY_DISK = 14,
    }
    Pseudoattribute { UNKNOWN = 0, HOSTNAME = 1, REGION = 2, ZONE = 3 }
    EventType {
        SUBSCRIBED = 1, OFFERS = 2, RESCIND = 3, UPDATE = 4, FAILURE = 6, ERROR = 7, HEARTBEAT = 8,
        INVERSE_OFFERS = 9, RESCIND_INVERSE_OFFER = 10, UPDATE_OPERATION_STATUS = 11,
    }
    OperationState {
        OPERATION_PENDING = 1, OPERATION_FINISHED = 2, OPERATION_ERROR = 4, OPERATION_UNKNOWN = 9,
    }
}

messages! {
    Call {
        1 framework_id: optional message[Id],
        2 r#type: optional enumeration(CallType),
        3 subscribe: optional message[Box<Subscribe>],
        4 accept: optional message[Accept],
        5 decline: optional message[Decline],
        6 kill: optional message[TaskName],
        7 shutdown: optional message[Shutdown],
        8 acknowledge: optional message[Acknowledge],
        9 reconcile: optional message[Reconcile],
        10 message: optional message[Message],
        11 request: optional message[Requests],
        13 accept_inverse_offers: optional message[InverseAnswer],
        14 decline_inverse_offers: optional message[InverseAnswer],
        15 revive: optional message[Roles],
        16 suppress: optional message[Roles],
        17 acknowledge_operation_status: optional message[AcknowledgeOperation],
        18 reconcile_operations: optional message[ReconcileOperations],
        19 update_framework: optional message[Box<Subscribe>],
    }
    Subscribe {
        1 framework_info: required message[FrameworkInfo],
        2 suppressed_roles: repeated string,
        3 offer_constraints: optional message[OfferConstraints],
    }
    Accept {
        1 offer_ids: repeated message[Id],
        2 operations: repeated message[Operation],
        3 filters: optional message[Filters],
    }
    Decline { 1 offer_ids: repeated message[Id], 2 filters: optional message[Filters] }
    InverseAnswer { 1 inverse_offer_ids: repeated message[Id], 2 filters: optional message[Filters] }
    Filters { 1 refuse_seconds: optional double }
    Roles { 1 roles: repeated string }
    TaskName { 1 task_id: required message[Id], 2 agent_id: optional message[Id] }
    Shutdown { 1 executor_id: required message[Id], 2 agent_id: required message[Id] }
    Acknowledge {
        1 agent_id: required message[Id],
        2 task_id: required message[Id],
        3 uuid: required bytes,
    }
    Reconcile { 1 tasks: repeated message[TaskName] }
    Message {
        1 agent_id: required message[Id],
        2 executor_id: required message[Id],
        3 data: required bytes,
    }
    Requests { 1 requests: repeated message[Request] }
    Request { 1 agent_id: optional message[Id], 2 resources: repeated message[Resource] }
    /// Mesos needs `agent_id` unless a resource provider is named, and here there are none.
    AcknowledgeOperation {
        1 agent_id: required message[Id],
        3 uuid: required bytes,
        4 operation_id: required message[Id],
    }
    ReconcileOperations { 1 operations: repeated message[OperationName] }
    OperationName { 1 operation_id: required message[Id], 2 agent_id: optional message[Id] }

    OfferConstraints { 1 role_constraints: repeated message[Entry<RoleConstraints>] }
    RoleConstraints { 1 groups: repeated message[Group] }
    Group { 1 attribute_constraints: repeated message[AttributeConstraint] }
    AttributeConstraint { 1 selector: required message[Selector], 2 predicate: required message[Predicate] }
    Selector {
        1 pseudoattribute_type: optional enumeration(Pseudoattribute),
        2 attribute_name: optional string,
    }
    Predicate {
        1 exists: optional message[Flag],
        2 not_exists: optional message[Flag],
        3 text_equals: optional message[Id],
        4 text_not_equals: optional message[Id],
        5 text_matches: optional message[Pattern],
        6 text_not_matches: optional message[Pattern],
    }
    Pattern { 1 regex: required string }

    Operation {
        1 r#type: optional enumeration(OperationType),
        12 id: optional message[Id],
        2 launch: optional message[Box<Launch>],
        3 reserve: optional message[Box<Reserve>],
        4 unreserve: optional message[Box<Unreserve>],
        5 create: optional message[Box<Volumes>],
        6 destroy: optional message[Box<Volumes>],
        7 launch_group: optional message[Box<LaunchGroup>],
        13 grow_volume: optional message[Box<GrowVolume>],
        14 shrink_volume: optional message[Box<ShrinkVolume>],
    }
    Launch { 1 task_infos: repeated message[TaskInfo] }
    LaunchGroup { 1 executor: required message[ExecutorInfo], 2 task_group: required message[TaskGroup] }
    TaskGroup { 1 tasks: repeated message[TaskInfo] }
    Reserve { 1 resources: repeated message[Resource], 2 source: repeated message[Resource] }
    Unreserve { 1 resources: repeated message[Resource] }
    Volumes { 1 volumes: repeated message[Resource] }
    GrowVolume { 1 volume: required message[Resource], 2 addition: required message[Resource] }
    ShrinkVolume { 1 volume: required message[Resource], 2 subtract: required message[Scalar] }

    Event {
        1 r#type: required enumeration(EventType),
        2 subscribed: optional message[Box<Subscribed>],
        3 offers: optional message[Offers],
        4 rescind: optional message[Rescind],
        5 update: optional message[Box<Update>],
        7 failure: optional message[Box<Failure>],
        8 error: optional message[Error],
        9 inverse_offers: optional message[InverseOffers],
        10 rescind_inverse_offer: optional message[RescindInverseOffer],
        11 update_operation_status: optional message[Box<OperationUpdate>],
    }
    Subscribed {
        1 framework_id: required message[Id],
        2 heartbeat_interval_seconds: optional double,
        3 master_info: optional message[MasterInfo],
    }
    Offers { 1 offers: repeated message[Offer] }
    Rescind { 1 offer_id: required message[Id] }
    Update { 1 status: required message[TaskStatus] }
    Failure {
        1 agent_id: optional message[Id],
        2 executor_id: optional message[Id],
        3 status: optional int32,
    }
    Error { 1 message: required string }
    InverseOffers { 1 inverse_offers: repeated message[InverseOffer] }
    RescindInverseOffer { 1 inverse_offer_id: required message[Id] }
    OperationUpdate { 1 status: required message[OperationStatus] }
    OperationStatus {
        1 operation_id: optional message[Id],
        2 state: required enumeration(OperationState),
        6 agent_id: optional message[Id],
        3 message: optional string,
        4 converted_resources: repeated message[Resource],
        5 uuid: optional message[Uuid],
    }
    Uuid { 1 value: required bytes }
}

impl Operation {
    /// The tasks that it would launch.
    pub(crate) fn tasks(&self) -> &[TaskInfo] {
        match (self.r#type(), &self.launch, &self.launch_group) {
            (OperationType::LAUNCH, Some(launch), _) => &launch.task_infos,
            (OperationType::LAUNCH_GROUP, _, Some(group)) => &group.task_group.tasks,
            _ => &[],
        }
    }
}

payloads! {
    Event, EventType:
    Subscribed => SUBSCRIBED subscribed,
    Offers => OFFERS offers,
    Rescind => RESCIND rescind,
    Update => UPDATE update,
    Failure => FAILURE failure,
    Error => ERROR error,
    InverseOffers => INVERSE_OFFERS inverse_offers,
    RescindInverseOffer => RESCIND_INVERSE_OFFER rescind_inverse_offer,
    OperationUpdate => UPDATE_OPERATION_STATUS update_operation_status,
}

impl Event {
    pub(crate) fn heartbeat() -> Self {
        Self {
            r#type: EventType::HEARTBEAT.into(),
            ..Self::default()
        }
    }

    pub(crate) fn error(cause: &str) -> Self {
        let message = shortened(cause).into();
        Error { message }.into()
    }
}
