//! The messages that both APIs use, as in `mesos.proto`: ids, resources, agents,
//! frameworks, offers and statuses.

use super::json::Entry;
use super::schema::{enumerations, messages};

enumerations! {
    ValueType { SCALAR = 0, RANGES = 1, SET = 2, TEXT = 3 }
    ReservationType { UNKNOWN = 0, STATIC = 1, DYNAMIC = 2 }
    VolumeMode { RW = 1, RO = 2 }
    DiskSourceType { UNKNOWN = 0, PATH = 1, MOUNT = 2, BLOCK = 3, RAW = 4 }
    CapabilityType {
        UNKNOWN = 0, REVOCABLE_RESOURCES = 1, TASK_KILLING_STATE = 2, GPU_RESOURCES = 3,
        SHARED_RESOURCES = 4, PARTITION_AWARE = 5, MULTI_ROLE = 6, RESERVATION_REFINEMENT = 7,
        REGION_AWARE = 8,
    }
    /// The states that this master's tasks can have.
    TaskState {
        TASK_RUNNING = 1, TASK_FINISHED = 2, TASK_FAILED = 3, TASK_KILLED = 4, TASK_LOST = 5,
        TASK_STAGING = 6, TASK_ERROR = 7, TASK_DROPPED = 9, TASK_GONE = 11, TASK_UNKNOWN = 13,
    }
    Source { SOURCE_MASTER = 0, SOURCE_AGENT = 1, SOURCE_EXECUTOR = 2 }
    /// The reasons that this master gives.
    Reason {
        REASON_INVALID_OFFERS = 6, REASON_RECONCILIATION = 9, REASON_AGENT_REMOVED = 11,
        REASON_FRAMEWORK_REMOVED = 3, REASON_TASK_INVALID = 14, REASON_CONTAINER_PREEMPTED = 17,
        REASON_TASK_GROUP_INVALID = 25, REASON_TASK_KILLED_DURING_LAUNCH = 30,
    }
}

messages! {
    /// Any id, and any other text that Mesos wraps in a message.
    Id { 1 value: required string }
    /// A message of which only the presence matters.
    Flag {}
    Scalar { 1 value: required double }
    Ranges { 1 range: repeated message[Range] }
    Range { 1 begin: required uint64, 2 end: required uint64 }
    Set { 1 item: repeated string }
    Labels { 1 labels: repeated message[Label] }
    Label { 1 key: required string, 2 value: optional string }
    /// A point in time, or a duration.
    Time { 1 nanoseconds: required int64 }
    Unavailability { 1 start: required message[Time], 2 duration: optional message[Time] }

    Resource {
        1 name: required string,
        2 r#type: required enumeration(ValueType),
        3 scalar: optional message[Scalar],
        4 ranges: optional message[Ranges],
        5 set: optional message[Box<Set>],
        6 role: optional string,
        8 reservation: optional message[Box<Reservation>],
        13 reservations: repeated message[Reservation],
        7 disk: optional message[Box<Disk>],
        9 revocable: optional message[Flag],
        10 shared: optional message[Flag],
        12 provider_id: optional message[Box<Id>],
        11 allocation_info: optional message[AllocationInfo],
    }
    AllocationInfo { 1 role: optional string }
    Reservation {
        4 r#type: optional enumeration(ReservationType),
        3 role: optional string,
        1 principal: optional string,
        2 labels: optional message[Labels],
    }
    Disk {
        1 persistence: optional message[Persistence],
        2 volume: optional message[Volume],
        3 source: optional message[DiskSource],
    }
    Persistence { 1 id: required string, 2 principal: optional string }
    Volume {
        1 container_path: required string,
        3 mode: required enumeration(VolumeMode),
        2 host_path: optional string,
    }
    DiskSource {
        1 r#type: required enumeration(DiskSourceType),
        2 path: optional message[Directory],
        3 mount: optional message[Directory],
        4 id: optional string,
        5 metadata: optional message[Labels],
        6 profile: optional string,
        7 vendor: optional string,
    }
    Directory { 1 root: optional string }

    Attribute {
        1 name: required string,
        2 r#type: required enumeration(ValueType),
        3 scalar: optional message[Scalar],
        4 ranges: optional message[Ranges],
        5 text: optional message[Id],
    }
    Domain { 1 fault_domain: optional message[FaultDomain] }
    FaultDomain { 1 region: required message[Name], 2 zone: required message[Name] }
    Name { 1 name: required string }
    Url { 1 scheme: required string, 2 address: required message[Address], 3 path: optional string }
    Address { 1 hostname: optional string, 2 ip: optional string, 3 port: required int32 }
    AgentInfo {
        6 id: optional message[Id],
        1 hostname: required string,
        8 port: optional int32,
        3 resources: repeated message[Resource],
        5 attributes: repeated message[Attribute],
        10 domain: optional message[Domain],
    }
    MasterInfo {
        1 id: required string,
        2 ip: required uint32,
        3 port: required uint32,
        4 pid: optional string,
        5 hostname: optional string,
        6 version: optional string,
        7 address: optional message[Address],
    }

    FrameworkInfo {
        3 id: optional message[Id],
        1 user: required string,
        2 name: required string,
        4 failover_timeout: optional double,
        5 checkpoint: optional bool,
        6 role: optional string,
        7 hostname: optional string,
        8 principal: optional string,
        9 webui_url: optional string,
        10 capabilities: repeated message[Capability],
        11 labels: optional message[Labels],
        12 roles: repeated string,
        13 offer_filters: repeated message[Entry<OfferFilters>],
    }
    Capability { 1 r#type: optional enumeration(CapabilityType) }
    OfferFilters { 1 min_allocatable_resources: optional message[Minimums] }
    Minimums { 1 quantities: repeated message[Minimum] }
    Minimum { 1 quantities: repeated message[Entry<Scalar>] }

    Offer {
        1 id: required message[Id],
        2 framework_id: required message[Id],
        3 agent_id: required message[Id],
        4 hostname: required string,
        8 url: optional message[Url],
        5 resources: repeated message[Resource],
        6 executor_ids: repeated message[Id],
        7 attributes: repeated message[Attribute],
        9 unavailability: optional message[Unavailability],
        10 allocation_info: optional message[AllocationInfo],
        11 domain: optional message[Domain],
    }
    InverseOffer {
        1 id: required message[Id],
        3 framework_id: required message[Id],
        4 agent_id: optional message[Id],
        2 url: optional message[Url],
        5 unavailability: required message[Unavailability],
    }

    Task {
        1 name: required string,
        2 task_id: required message[Id],
        3 framework_id: required message[Id],
        4 executor_id: optional message[Id],
        5 agent_id: required message[Id],
        6 state: required enumeration(TaskState),
        7 resources: repeated message[Resource],
        8 statuses: repeated message[TaskStatus],
        11 labels: optional message[Labels],
    }
    TaskStatus {
        1 task_id: required message[Id],
        2 state: required enumeration(TaskState),
        5 agent_id: optional message[Id],
        6 timestamp: optional double,
        9 source: optional enumeration(Source),
        10 reason: optional enumeration(Reason),
        4 message: optional string,
        7 executor_id: optional message[Id],
        11 uuid: optional bytes,
        12 labels: optional message[Labels],
    }
}

/// A map from the names of resources to amounts.
pub(crate) type Amounts = Vec<Entry<Scalar>>;

impl Id {
    pub(crate) fn new(value: impl ToString) -> Self {
        let value = value.to_string();
        Self { value }
    }
}

impl Labels {
    /// The value of the first label with this key. One that has no value gives `""`.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        let label = self.labels.iter().find(|label| label.key == key)?;
        Some(label.value())
    }
}

impl FrameworkInfo {
    pub(crate) fn has(&self, capability: CapabilityType) -> bool {
        let mut declared = self.capabilities.iter();
        declared.any(|each| each.r#type() == capability)
    }
}

impl TaskState {
    /// Whether a task in this state has yet to end.
    pub(crate) fn is_live(self) -> bool {
        matches!(self, Self::TASK_STAGING | Self::TASK_RUNNING)
    }
}

/// The payload that a message's type calls for.
pub(crate) fn required<T>(payload: Option<T>, field: &str) -> Result<T, String> {
    payload.ok_or_else(|| format!("the field `{field}` is missing"))
}
