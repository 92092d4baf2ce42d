//! The rules by which Mesos' master refuses a launch, apart from those about resources, which the
//! allocator applies.
//!
//! Nothing is run here, so none of them protects this master. They are checked so that a framework
//! which passes here is not refused by Mesos. docs/master.md lists the rules that are left out.

use crate::master::wire::launch::{
    CheckType, Command, Container, ContainerType, ExecutorInfo, ExecutorType, HttpCheck, Mount,
    MountSourceType, SecretType, TaskInfo, Variable, VariableType,
};
use crate::master::wire::mesos::Time;
use apportion::Resources;
use apportion::limits::{MAX_ID_BYTES, MAX_NAME_BYTES};

type Checked = Result<(), String>;

fn require(holds: bool, otherwise: &str) -> Checked {
    holds.then_some(()).ok_or_else(|| otherwise.into())
}

/// `group` is the executor of the task's group, if it is in one.
pub(super) fn check_task(
    task: &TaskInfo,
    resources: &Resources,
    agent: &str,
    group: Option<&ExecutorInfo>,
) -> Checked {
    check_id("a task", &task.task_id.value)?;
    if task.name.len() > MAX_NAME_BYTES {
        return Err(format!(
            "a task's name may have at most {MAX_NAME_BYTES} bytes"
        ));
    }
    let named = &task.agent_id.value;
    if named != agent {
        return Err(format!(
            "the task names agent {named:?}, but the offer is for {agent:?}"
        ));
    }
    let grace_period = task
        .kill_policy
        .as_ref()
        .and_then(|it| it.grace_period.as_ref());
    check_duration("kill_policy.grace_period", grace_period)?;
    check_duration("max_completion_time", task.max_completion_time.as_ref())?;
    check_checks(task)?;
    task.command.as_ref().map_or(Ok(()), check_command)?;
    task.container.as_deref().map_or(Ok(()), check_container)?;
    check_limits(task, resources)?;
    match group {
        Some(executor) => check_task_in_group(task, executor),
        None => {
            let has_one = task.command.is_some() != task.executor.is_some();
            require(has_one, "a task needs either a command or an executor")?;
            require(
                shares_cgroups(task.container.as_deref()) != Some(false),
                "only a task in a group may set share_cgroups to false",
            )
        }
    }
}

fn check_task_in_group(task: &TaskInfo, executor: &ExecutorInfo) -> Checked {
    require(
        task.executor.as_deref().is_none_or(|own| own == executor),
        "the executor of a task differs from that of its group",
    )?;
    let container = task.container.as_deref();
    require(
        !is_docker(container),
        "a task in a group cannot have a DOCKER container",
    )?;
    let has_own_network = container.is_some_and(|it| !it.network_infos.is_empty());
    let health_check = task.health_check.as_ref().map(|it| it.r#type());
    require(
        !(has_own_network && matches!(health_check, Some(CheckType::HTTP | CheckType::TCP))),
        "a task in a group that has its own network cannot have an HTTP or TCP health check",
    )?;
    require(
        task.limits.is_empty() || shares_cgroups(container) == Some(false),
        "a task in a group may have limits only if share_cgroups is false",
    )
}

pub(super) fn check_executor(executor: &ExecutorInfo, framework: &str, is_group: bool) -> Checked {
    check_id("an executor", &executor.executor_id.value)?;
    check_duration(
        "shutdown_grace_period",
        executor.shutdown_grace_period.as_ref(),
    )?;
    match &executor.framework_id {
        Some(id) => require(
            id.value == framework,
            "the executor names another framework",
        )?,
        // Mesos fills it in for a single task, for the sake of older frameworks.
        None => require(!is_group, "the executor of a group needs its framework_id")?,
    }
    let (kind, container) = (executor.r#type(), executor.container.as_deref());
    if is_group {
        require(
            kind != ExecutorType::UNKNOWN,
            "the executor of a group needs a type",
        )?;
        require(
            !is_docker(container),
            "the executor of a group cannot have a DOCKER container",
        )?;
    } else {
        let is_custom = executor.r#type.is_none() || kind == ExecutorType::CUSTOM;
        require(
            is_custom,
            "the executor of a single task must have the type CUSTOM",
        )?;
    }
    if kind == ExecutorType::DEFAULT {
        require(
            executor.command.is_none(),
            "a DEFAULT executor cannot have a command",
        )?;
        let image = container.and_then(|it| it.mesos.as_ref()?.image.as_ref());
        require(image.is_none(), "a DEFAULT executor cannot have an image")?;
    } else {
        require(
            executor.command.is_some(),
            "a custom executor needs a command",
        )?;
    }
    require(
        shares_cgroups(container) != Some(true),
        "an executor cannot set share_cgroups to true",
    )?;
    executor.command.as_ref().map_or(Ok(()), check_command)?;
    container.map_or(Ok(()), check_container)
}

/// An agent would name a directory after it.
fn check_id(of: &str, id: &str) -> Checked {
    let is_banned = |sign: char| sign.is_ascii_control() || matches!(sign, '/' | '\\');
    if !(1..=MAX_ID_BYTES).contains(&id.len()) || id.contains(is_banned) || matches!(id, "." | "..")
    {
        return Err(format!(
            "the id of {of} must have 1 to {MAX_ID_BYTES} bytes, no slash or control character, \
             and be neither `.` nor `..`"
        ));
    }
    Ok(())
}

fn check_duration(field: &str, given: Option<&Time>) -> Checked {
    match given {
        Some(time) if time.nanoseconds < 0 => Err(format!("{field} cannot be negative")),
        _ => Ok(()),
    }
}

fn check_limits(task: &TaskInfo, resources: &Resources) -> Checked {
    for limit in &task.limits {
        let (name, wanted) = (&*limit.key, resources.scalar(&limit.key).to_f64());
        require(
            matches!(name, "cpus" | "mem"),
            "a task may have limits only for cpus and mem",
        )?;
        if wanted == 0.0 || limit.value.value < wanted {
            return Err(format!(
                "a task with a limit of {name} must ask for some, and for no more"
            ));
        }
    }
    Ok(())
}

fn check_command(command: &Command) -> Checked {
    let mut variables = command.environment.iter().flat_map(|it| &it.variables);
    variables.try_for_each(|variable| {
        check_variable(variable).map_err(|cause| format!("variable {:?}: {cause}", variable.name))
    })
}

fn check_variable(variable: &Variable) -> Checked {
    match (variable.r#type(), &variable.value, &variable.secret) {
        (VariableType::VALUE, Some(_), None) => Ok(()),
        (VariableType::SECRET, None, Some(secret)) => {
            let fields = (secret.reference.is_some(), secret.value.is_some());
            let agrees = match secret.r#type() {
                SecretType::REFERENCE => fields == (true, false),
                SecretType::VALUE => fields == (false, true),
                SecretType::UNKNOWN => true,
            };
            require(
                agrees,
                "its secret needs the field of its type, and not the other",
            )
        }
        _ => Err("it needs a value, or else the type SECRET and a secret".into()),
    }
}

fn is_docker(container: Option<&Container>) -> bool {
    container.is_some_and(|it| it.r#type() == ContainerType::DOCKER)
}

fn shares_cgroups(container: Option<&Container>) -> Option<bool> {
    container?.linux_info.as_ref()?.share_cgroups
}

fn check_container(container: &Container) -> Checked {
    container.volumes.iter().try_for_each(check_mount)?;
    if is_docker(Some(container)) {
        let docker = container.docker.as_ref();
        let docker = docker.ok_or("a DOCKER container needs the field `docker`")?;
        let is_named = docker.parameters.iter().any(|it| it.key == "name");
        require(
            !is_named,
            "a DOCKER container cannot have the parameter `name`",
        )?;
    }
    Ok(())
}

fn check_mount(mount: &Mount) -> Checked {
    let origins = [
        mount.host_path.is_some(),
        mount.image.is_some(),
        mount.source.is_some(),
    ];
    require(
        origins.iter().filter(|is_set| **is_set).count() == 1,
        "a container's volume needs exactly one of host_path, image and source",
    )?;
    let Some(source) = &mount.source else {
        return Ok(());
    };
    let payload = match source.r#type() {
        MountSourceType::DOCKER_VOLUME => &source.docker_volume,
        MountSourceType::SANDBOX_PATH => &source.sandbox_path,
        MountSourceType::SECRET => &source.secret,
        MountSourceType::HOST_PATH => &source.host_path,
        MountSourceType::CSI_VOLUME => &source.csi_volume,
        MountSourceType::UNKNOWN => &None,
    };
    require(
        payload.is_some(),
        "a volume's source needs a type, and the field of that type",
    )
}

/// A health check and a general check, which follow the same rules.
struct Probe<'a> {
    kind: CheckType,
    may_omit_type: bool,
    command: Option<&'a Command>,
    http: Option<&'a HttpCheck>,
    has_tcp: bool,
    seconds: [Option<f64>; 4],
}

fn check_checks(task: &TaskInfo) -> Checked {
    let health_check = task.health_check.as_ref().map(|it| Probe {
        kind: it.r#type(),
        may_omit_type: true,
        command: it.command.as_ref(),
        http: it.http.as_ref(),
        has_tcp: it.tcp.is_some(),
        seconds: [
            it.delay_seconds,
            it.interval_seconds,
            it.timeout_seconds,
            it.grace_period_seconds,
        ],
    });
    let check = task.check.as_ref().map(|it| Probe {
        kind: it.r#type(),
        may_omit_type: false,
        command: it.command.as_ref().map(|it| &it.command),
        http: it.http.as_ref(),
        has_tcp: it.tcp.is_some(),
        seconds: [
            it.delay_seconds,
            it.interval_seconds,
            it.timeout_seconds,
            None,
        ],
    });
    for (field, probe) in [("health_check", health_check), ("check", check)] {
        let checked = probe.map_or(Ok(()), Probe::check);
        checked.map_err(|cause| format!("{field}: {cause}"))?;
    }
    Ok(())
}

impl Probe<'_> {
    fn check(self) -> Checked {
        let is_negative = self.seconds.into_iter().flatten().any(|it| it < 0.0);
        require(!is_negative, "its times cannot be negative")?;
        // Mesos gives a health check that has no type the one that its only payload implies.
        let kind = match (self.kind, self.command, self.http) {
            (CheckType::UNKNOWN, Some(_), None) if self.may_omit_type => CheckType::COMMAND,
            (CheckType::UNKNOWN, None, Some(_)) if self.may_omit_type => CheckType::HTTP,
            (given, ..) => given,
        };
        match (kind, self.command, self.http) {
            (CheckType::COMMAND, Some(command), _) => {
                require(command.value.is_some(), "its command needs a value")?;
                check_command(command)
            }
            (CheckType::HTTP, _, Some(http)) => {
                let is_http = matches!(http.scheme.as_deref(), None | Some("http" | "https"));
                require(is_http, "its scheme must be http or https")?;
                let is_absolute = http.path.as_ref().is_none_or(|it| it.starts_with('/'));
                require(is_absolute, "its path must start with `/`")
            }
            (CheckType::TCP, ..) if self.has_tcp => Ok(()),
            _ => Err("it needs a type, and the field of that type".into()),
        }
    }
}
