//! The calls, responses and events of `/api/v1`. Calls and responses number the same name
//! differently.

use super::json::Entry;
use super::launch::ExecutorInfo;
use super::mesos::{
    AgentInfo, Flag, FrameworkInfo, Id, InverseOffer, MasterInfo, Offer, Resource, Scalar, Task,
    TaskState, TaskStatus, Time, Unavailability,
};
use super::schema::{enumerations, messages, payloads};

enumerations! {
    /// All of Mesos' calls, so that one that is not served can be named.
    CallType {
        UNKNOWN = 0, GET_HEALTH = 1, GET_FLAGS = 2, GET_VERSION = 3, GET_METRICS = 4,
        GET_LOGGING_LEVEL = 5, SET_LOGGING_LEVEL = 6, LIST_FILES = 7, READ_FILE = 8, GET_STATE = 9,
        GET_AGENTS = 10, GET_FRAMEWORKS = 11, GET_EXECUTORS = 12, GET_TASKS = 13, GET_ROLES = 14,
        GET_WEIGHTS = 15, UPDATE_WEIGHTS = 16, GET_MASTER = 17, SUBSCRIBE = 18,
        RESERVE_RESOURCES = 19, UNRESERVE_RESOURCES = 20, CREATE_VOLUMES = 21, DESTROY_VOLUMES = 22,
        GET_MAINTENANCE_STATUS = 23, GET_MAINTENANCE_SCHEDULE = 24,
        UPDATE_MAINTENANCE_SCHEDULE = 25, START_MAINTENANCE = 26, STOP_MAINTENANCE = 27,
        GET_QUOTA = 28, SET_QUOTA = 29, REMOVE_QUOTA = 30, TEARDOWN = 31, MARK_AGENT_GONE = 32,
        GET_OPERATIONS = 33, GROW_VOLUME = 34, SHRINK_VOLUME = 35, UPDATE_QUOTA = 36,
        DRAIN_AGENT = 37, DEACTIVATE_AGENT = 38, REACTIVATE_AGENT = 39,
    }
    ResponseType {
        GET_HEALTH = 1, GET_VERSION = 3, GET_METRICS = 4, GET_STATE = 8, GET_AGENTS = 9,
        GET_FRAMEWORKS = 10, GET_EXECUTORS = 11, GET_TASKS = 12, GET_ROLES = 13, GET_WEIGHTS = 14,
        GET_MASTER = 15, GET_MAINTENANCE_STATUS = 16, GET_MAINTENANCE_SCHEDULE = 17, GET_QUOTA = 18,
    }
    EventType {
        SUBSCRIBED = 1, TASK_ADDED = 2, TASK_UPDATED = 3, AGENT_ADDED = 4, AGENT_REMOVED = 5,
        FRAMEWORK_ADDED = 6, FRAMEWORK_UPDATED = 7, FRAMEWORK_REMOVED = 8, HEARTBEAT = 9,
    }
    InverseAnswer { UNKNOWN = 1, ACCEPT = 2, DECLINE = 3 }
}

messages! {
    Call {
        1 r#type: optional enumeration(CallType),
        2 get_metrics: optional message[Flag],
        6 update_weights: optional message[Weights],
        7 reserve_resources: optional message[Reserve],
        8 unreserve_resources: optional message[Unreserve],
        9 create_volumes: optional message[Volumes],
        10 destroy_volumes: optional message[Volumes],
        11 update_maintenance_schedule: optional message[MaintenanceSchedule],
        12 start_maintenance: optional message[Machines],
        13 stop_maintenance: optional message[Machines],
        16 teardown: optional message[Teardown],
        20 update_quota: optional message[UpdateQuota],
        22 deactivate_agent: optional message[AgentName],
        23 reactivate_agent: optional message[AgentName],
    }
    Weights { 1 weight_infos: repeated message[Weight] }
    Weight { 2 role: optional string, 1 weight: required double }
    Reserve {
        1 agent_id: required message[Id],
        2 resources: repeated message[Resource],
        3 source: repeated message[Resource],
    }
    Unreserve { 1 agent_id: required message[Id], 2 resources: repeated message[Resource] }
    Volumes { 1 agent_id: required message[Id], 2 volumes: repeated message[Resource] }
    Teardown { 1 framework_id: required message[Id] }
    AgentName { 1 agent_id: required message[Id] }
    UpdateQuota { 1 force: optional bool, 2 quota_configs: repeated message[QuotaConfig] }
    QuotaConfig {
        1 role: required string,
        2 guarantees: repeated message[Entry<Scalar>],
        3 limits: repeated message[Entry<Scalar>],
    }
    MaintenanceSchedule { 1 schedule: required message[Schedule] }
    Schedule { 1 windows: repeated message[Window] }
    Window { 1 machine_ids: repeated message[Machine], 2 unavailability: required message[Unavailability] }
    Machines { 1 machines: repeated message[Machine] }
    Machine { 1 hostname: optional string, 2 ip: optional string }

    Response {
        1 r#type: required enumeration(ResponseType),
        2 get_health: optional message[Health],
        4 get_version: optional message[Version],
        5 get_metrics: optional message[Metrics],
        9 get_state: optional message[State],
        10 get_agents: optional message[Agents],
        11 get_frameworks: optional message[Frameworks],
        12 get_executors: optional message[Executors],
        13 get_tasks: optional message[Tasks],
        14 get_roles: optional message[Roles],
        15 get_weights: optional message[Weights],
        16 get_master: optional message[Master],
        17 get_maintenance_status: optional message[MaintenanceStatus],
        18 get_maintenance_schedule: optional message[MaintenanceSchedule],
        19 get_quota: optional message[Quotas],
    }
    Health { 1 healthy: required bool }
    Version { 1 version_info: required message[VersionInfo] }
    /// `apportion_version` is ours, with a number far from any that Mesos uses.
    VersionInfo { 1 version: required string, 1000 apportion_version: optional string }
    Metrics { 1 metrics: repeated message[Metric] }
    Metric { 1 name: required string, 2 value: optional double }
    Master {
        1 master_info: optional message[MasterInfo],
        2 start_time: optional double,
        3 elected_time: optional double,
    }
    State {
        1 get_tasks: required message[Tasks],
        2 get_executors: required message[Executors],
        3 get_frameworks: required message[Frameworks],
        4 get_agents: required message[Agents],
    }
    Agents { 1 agents: repeated message[Agent] }
    Agent {
        1 agent_info: required message[AgentInfo],
        2 active: required bool,
        12 deactivated: optional bool,
        3 version: required string,
        4 pid: optional string,
        7 total_resources: repeated message[Resource],
        8 allocated_resources: repeated message[Resource],
        9 offered_resources: repeated message[Resource],
    }
    Frameworks {
        1 frameworks: repeated message[Framework],
        2 completed_frameworks: repeated message[Framework],
    }
    Framework {
        1 framework_info: required message[FrameworkInfo],
        2 active: required bool,
        3 connected: required bool,
        11 recovered: required bool,
        4 registered_time: optional message[Time],
        7 offers: repeated message[Offer],
        8 inverse_offers: repeated message[InverseOffer],
        9 allocated_resources: repeated message[Resource],
        10 offered_resources: repeated message[Resource],
    }
    Executors { 1 executors: repeated message[Executor] }
    Executor { 1 executor_info: required message[ExecutorInfo], 2 agent_id: required message[Id] }
    Tasks {
        1 pending_tasks: repeated message[Task],
        2 tasks: repeated message[Task],
        3 completed_tasks: repeated message[Task],
    }
    Roles { 1 roles: repeated message[Role] }
    Role {
        1 name: required string,
        2 weight: required double,
        3 frameworks: repeated message[Id],
        4 resources: repeated message[Resource],
    }
    Quotas { 1 status: required message[QuotaStatus] }
    QuotaStatus { 1 infos: repeated message[QuotaInfo], 2 configs: repeated message[QuotaConfig] }
    QuotaInfo { 1 role: optional string, 3 guarantee: repeated message[Resource] }
    MaintenanceStatus { 1 status: required message[ClusterStatus] }
    ClusterStatus {
        1 draining_machines: repeated message[DrainingMachine],
        2 down_machines: repeated message[Machine],
    }
    DrainingMachine { 1 id: required message[Machine], 2 statuses: repeated message[InverseStatus] }
    InverseStatus {
        1 status: required enumeration(InverseAnswer),
        2 framework_id: required message[Id],
        3 timestamp: required message[Time],
    }

    Event {
        1 r#type: required enumeration(EventType),
        2 subscribed: optional message[Box<Subscribed>],
        3 task_added: optional message[Box<TaskAdded>],
        4 task_updated: optional message[Box<TaskUpdated>],
        5 agent_added: optional message[Box<AgentAdded>],
        6 agent_removed: optional message[AgentName],
        7 framework_added: optional message[Box<FrameworkAdded>],
        8 framework_updated: optional message[Box<FrameworkUpdated>],
        9 framework_removed: optional message[Box<FrameworkRemoved>],
    }
    Subscribed { 1 get_state: required message[State], 2 heartbeat_interval_seconds: required double }
    TaskAdded { 1 task: required message[Task] }
    TaskUpdated {
        1 framework_id: required message[Id],
        2 status: required message[TaskStatus],
        3 state: required enumeration(TaskState),
    }
    AgentAdded { 1 agent: required message[Agent] }
    FrameworkAdded { 1 framework: required message[Framework] }
    FrameworkUpdated { 1 framework: required message[Framework] }
    FrameworkRemoved { 1 framework_info: required message[FrameworkInfo] }
}

payloads! {
    Response, ResponseType:
    Health => GET_HEALTH get_health,
    Version => GET_VERSION get_version,
    Metrics => GET_METRICS get_metrics,
    State => GET_STATE get_state,
    Agents => GET_AGENTS get_agents,
    Frameworks => GET_FRAMEWORKS get_frameworks,
    Executors => GET_EXECUTORS get_executors,
    Tasks => GET_TASKS get_tasks,
    Roles => GET_ROLES get_roles,
    Weights => GET_WEIGHTS get_weights,
    Master => GET_MASTER get_master,
    MaintenanceStatus => GET_MAINTENANCE_STATUS get_maintenance_status,
    MaintenanceSchedule => GET_MAINTENANCE_SCHEDULE get_maintenance_schedule,
    Quotas => GET_QUOTA get_quota,
}

payloads! {
    Event, EventType:
    Subscribed => SUBSCRIBED subscribed,
    TaskAdded => TASK_ADDED task_added,
    TaskUpdated => TASK_UPDATED task_updated,
    AgentAdded => AGENT_ADDED agent_added,
    AgentName => AGENT_REMOVED agent_removed,
    FrameworkAdded => FRAMEWORK_ADDED framework_added,
    FrameworkUpdated => FRAMEWORK_UPDATED framework_updated,
    FrameworkRemoved => FRAMEWORK_REMOVED framework_removed,
}

impl Event {
    pub(crate) fn heartbeat() -> Self {
        Self {
            r#type: EventType::HEARTBEAT.into(),
            ..Self::default()
        }
    }
}
