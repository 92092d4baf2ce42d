//! The messages that describe a launch. Nothing is run, so they have only the fields that Mesos'
//! master validates.

use super::json::Entry;
use super::mesos::{Flag, Id, Labels, Resource, Scalar, Time, VolumeMode};
use super::schema::{enumerations, messages};

enumerations! {
    ExecutorType { UNKNOWN = 0, DEFAULT = 1, CUSTOM = 2 }
    ContainerType { DOCKER = 1, MESOS = 2 }
    /// `VALUE` comes first because it is the default.
    VariableType { VALUE = 1, UNKNOWN = 0, SECRET = 2 }
    SecretType { UNKNOWN = 0, REFERENCE = 1, VALUE = 2 }
    CheckType { UNKNOWN = 0, COMMAND = 1, HTTP = 2, TCP = 3 }
    MountSourceType {
        UNKNOWN = 0, DOCKER_VOLUME = 1, SANDBOX_PATH = 2, SECRET = 3, HOST_PATH = 4, CSI_VOLUME = 5,
    }
}

messages! {
    TaskInfo {
        1 name: required string,
        2 task_id: required message[Id],
        3 agent_id: required message[Id],
        4 resources: repeated message[Resource],
        5 executor: optional message[Box<ExecutorInfo>],
        7 command: optional message[Command],
        8 health_check: optional message[Box<HealthCheck>],
        9 container: optional message[Box<Container>],
        10 labels: optional message[Labels],
        12 kill_policy: optional message[KillPolicy],
        13 check: optional message[Box<Check>],
        14 max_completion_time: optional message[Time],
        15 limits: repeated message[Entry<Scalar>],
    }
    KillPolicy { 1 grace_period: optional message[Time] }
    ExecutorInfo {
        1 executor_id: required message[Id],
        8 framework_id: optional message[Id],
        5 resources: repeated message[Resource],
        7 command: optional message[Command],
        11 container: optional message[Box<Container>],
        13 shutdown_grace_period: optional message[Time],
        15 r#type: optional enumeration(ExecutorType),
    }

    Command {
        1 uris: repeated message[Id],
        2 environment: optional message[Environment],
        3 value: optional string,
        6 shell: optional bool,
        7 arguments: repeated string,
    }
    Environment { 1 variables: repeated message[Variable] }
    Variable {
        1 name: required string,
        2 value: optional string,
        3 r#type: optional enumeration(VariableType),
        4 secret: optional message[Secret],
    }
    Secret {
        1 r#type: optional enumeration(SecretType),
        2 reference: optional message[Flag],
        3 value: optional message[Flag],
    }

    Container {
        1 r#type: required enumeration(ContainerType),
        2 volumes: repeated message[Mount],
        3 docker: optional message[Docker],
        5 mesos: optional message[MesosContainer],
        7 network_infos: repeated message[Flag],
        8 linux_info: optional message[Linux],
    }
    Docker { 1 image: required string, 5 parameters: repeated message[Parameter] }
    Parameter { 1 key: required string, 2 value: required string }
    MesosContainer { 1 image: optional message[Flag] }
    Linux { 8 share_cgroups: optional bool }
    /// A container's volume, which unlike a disk's may come from an image or another source.
    Mount {
        1 container_path: required string,
        2 host_path: optional string,
        3 mode: required enumeration(VolumeMode),
        4 image: optional message[Flag],
        5 source: optional message[MountSource],
    }
    MountSource {
        1 r#type: optional enumeration(MountSourceType),
        2 docker_volume: optional message[Flag],
        3 sandbox_path: optional message[Flag],
        4 secret: optional message[Flag],
        5 host_path: optional message[Flag],
        6 csi_volume: optional message[Flag],
    }

    HealthCheck {
        8 r#type: optional enumeration(CheckType),
        7 command: optional message[Command],
        1 http: optional message[HttpCheck],
        9 tcp: optional message[TcpCheck],
        2 delay_seconds: optional double,
        3 interval_seconds: optional double,
        4 timeout_seconds: optional double,
        6 grace_period_seconds: optional double,
    }
    Check {
        1 r#type: optional enumeration(CheckType),
        2 command: optional message[CommandCheck],
        3 http: optional message[HttpCheck],
        7 tcp: optional message[TcpCheck],
        4 delay_seconds: optional double,
        5 interval_seconds: optional double,
        6 timeout_seconds: optional double,
    }
    CommandCheck { 1 command: required message[Command] }
    HttpCheck { 1 port: required uint32, 2 path: optional string, 3 scheme: optional string }
    TcpCheck { 1 port: required uint32 }
}
