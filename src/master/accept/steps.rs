//! From an accept's operations to the allocator's, with the checks that only a master can make.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crate::limits::{MAX_ID_BYTES, MAX_NAME_BYTES};
use crate::master::context::Context;
use crate::master::framework::Framework;
use crate::master::status::{Reason, TaskState, Verdict};
use crate::master::tasks::{Identity, Ticket};
use crate::master::wire::required;
use crate::master::wire::scheduler::{self as wire, ExecutorInfo, OperationType, TaskInfo};
use crate::{Executor, Operation, Resource, Resources, Task};

/// The label whose value, such as `90s`, says how long a task runs.
const DURATION_LABEL: &str = "apportion.duration";

/// Who waits for the result of one of the allocator's operations.
pub(super) enum Step {
    Launch {
        tasks: Vec<(Ticket, Duration)>,
        /// Its agent and its name.
        executor: Option<(Arc<str>, Arc<str>)>,
        is_group: bool,
    },
    Convert {
        id: Option<Arc<str>>,
        result: Resources,
    },
}

pub(super) fn invalid(is_group: bool, cause: &str) -> Verdict<'_> {
    let reason = if is_group {
        Reason::TaskGroupInvalid
    } else {
        Reason::TaskInvalid
    };
    Verdict::new(TaskState::Error, reason, cause)
}

/// Stages what is valid, and tells the framework at once of what is not.
pub(super) struct Stager<'a> {
    framework: &'a Framework,
    agent: Arc<str>,
    task_duration: Duration,
    steps: Vec<(Step, Operation)>,
}

impl<'a> Stager<'a> {
    pub(super) fn new(context: &Context, framework: &'a Framework, agent: &str) -> Self {
        Self {
            framework,
            agent: agent.into(),
            task_duration: context.settings.task_duration,
            steps: Vec::new(),
        }
    }

    pub(super) fn into_steps(self) -> Vec<(Step, Operation)> {
        self.steps
    }

    pub(super) fn add(&mut self, given: &wire::Operation) {
        match (given.r#type, &given.launch_group) {
            (Some(OperationType::Launch), _) => {
                for task in given.tasks().chunks(1) {
                    self.add_launch(given, task, None);
                }
            }
            (Some(OperationType::LaunchGroup), Some(group)) => {
                self.add_launch(given, given.tasks(), Some(&group.executor));
            }
            _ => self.add_conversion(given),
        }
    }

    fn add_launch(
        &mut self,
        given: &wire::Operation,
        tasks: &[TaskInfo],
        group: Option<&ExecutorInfo>,
    ) {
        let staged = match given.id {
            Some(_) => Err("a launch cannot have an operation id".into()),
            None => self.stage(tasks, group),
        };
        match staged {
            Ok(step) => self.steps.push(step),
            Err(cause) => {
                let (known, verdict) = (
                    self.framework.tasks.lock(),
                    invalid(group.is_some(), &cause),
                );
                for task in tasks {
                    known.refuse(&task.task_id.value, &task.agent_id.value, verdict);
                }
            }
        }
    }

    /// One task, or all of a group.
    fn stage(
        &self,
        tasks: &[TaskInfo],
        group: Option<&ExecutorInfo>,
    ) -> Result<(Step, Operation), String> {
        let durations = tasks.iter().map(|task| self.check(task, group.is_some()));
        let durations: Vec<Duration> = durations.collect::<Result<_, _>>()?;
        let executor = group.or_else(|| tasks.first()?.executor.as_ref());
        let operation = launch(tasks, executor, group.is_some())?;
        let executor = executor.map(|info| Arc::clone(&info.executor_id.value));

        let (mut known, mut ids) = (self.framework.tasks.lock(), HashSet::new());
        for id in tasks.iter().map(|task| &task.task_id.value) {
            known.check_room(id, ids.len())?;
            if !ids.insert(id) {
                return Err(format!("the task id {id:?} is in the group twice"));
            }
        }
        let tickets = tasks.iter().map(|task| {
            known.stage(Identity {
                id: Arc::clone(&task.task_id.value),
                name: task.name.as_str().into(),
                agent: Arc::clone(&self.agent),
                executor: executor.clone(),
            })
        });
        let step = Step::Launch {
            tasks: tickets.zip(durations).collect(),
            executor: executor.map(|name| (Arc::clone(&self.agent), name)),
            is_group: group.is_some(),
        };
        Ok((step, operation))
    }

    /// Returns how long the task is to run.
    fn check(&self, task: &TaskInfo, in_group: bool) -> Result<Duration, String> {
        check_id("a task", &task.task_id.value)?;
        if task.name.len() > MAX_NAME_BYTES {
            return Err(format!(
                "a task's name may have at most {MAX_NAME_BYTES} bytes"
            ));
        }
        if task.agent_id.value != self.agent {
            let (named, offered) = (&task.agent_id.value, &self.agent);
            return Err(format!(
                "the task names agent {named:?}, but the offer is for {offered:?}"
            ));
        }
        if !in_group && task.command.is_some() == task.executor.is_some() {
            return Err("a task needs either a command or an executor".into());
        }
        let mut labels = task.labels.iter().flat_map(|all| all.labels.iter());
        let Some(label) = labels.find(|label| label.key == DURATION_LABEL) else {
            return Ok(self.task_duration);
        };
        humantime::parse_duration(label.value.as_deref().unwrap_or_default())
            .map_err(|error| format!("the label {DURATION_LABEL} is not a duration: {error}"))
    }

    fn add_conversion(&mut self, given: &wire::Operation) {
        let id = given.id.as_ref().map(|id| Arc::clone(&id.value));
        let staged = conversion(given).and_then(|converted| match &id {
            Some(id) => self
                .framework
                .operations
                .lock()
                .stage(id, &self.agent)
                .map(|()| converted),
            None => Ok(converted),
        });
        match (staged, id) {
            (Ok((operation, result)), id) => {
                self.steps.push((Step::Convert { id, result }, operation))
            }
            (Err(cause), Some(id)) => self.framework.operations.lock().refuse(&id, &cause),
            (Err(cause), None) => {
                tracing::debug!(framework = ?self.framework.id, ?cause, "an operation is invalid");
            }
        }
    }
}

fn check_id(of: &str, id: &str) -> Result<(), String> {
    let is_banned = |sign: char| sign.is_ascii_control() || matches!(sign, '/' | '\\');
    if !(1..=MAX_ID_BYTES).contains(&id.len()) || id.contains(is_banned) {
        return Err(format!(
            "the id of {of} must have 1 to {MAX_ID_BYTES} bytes, and no slash or control character"
        ));
    }
    Ok(())
}

fn launch(
    tasks: &[TaskInfo],
    executor: Option<&ExecutorInfo>,
    is_group: bool,
) -> Result<Operation, String> {
    let task = |info: &TaskInfo| Ok(Task::new(info.resources.get()?).named(&info.task_id.value));
    let mut tasks = tasks.iter().map(task).collect::<Result<Vec<_>, String>>()?;
    let executor = match executor {
        Some(info) => {
            check_id("an executor", &info.executor_id.value)?;
            Some(Executor::new(
                &info.executor_id.value,
                info.resources.get()?,
            ))
        }
        None => None,
    };
    Ok(match executor {
        Some(executor) if is_group => Operation::launch_group(tasks, executor),
        Some(executor) => Operation::launch_with_executor(tasks.remove(0), executor),
        None => Operation::launch(tasks.remove(0)),
    })
}

/// The operation, and what it produces if it succeeds.
fn conversion(given: &wire::Operation) -> Result<(Operation, Resources), String> {
    let each = |bag: &Resources, change: fn(&Resource) -> Resource| -> Resources {
        bag.iter().map(|entry| change(&entry)).collect()
    };
    let amount = |entry: &Resource| entry.scalar().unwrap_or_default();
    Ok(match given.r#type.unwrap_or(OperationType::Unknown) {
        OperationType::Reserve => {
            let reserve = required(given.reserve.as_ref(), "reserve")?;
            if !reserve.source.get()?.is_empty() {
                return Err("only an operator may give a reservation a source".into());
            }
            let reserved = reserve.resources.get()?;
            (Operation::reserve(reserved.clone()), reserved)
        }
        OperationType::Unreserve => {
            let reserved = required(given.unreserve.as_ref(), "unreserve")?
                .resources
                .get()?;
            let freed = each(&reserved, Resource::without_top_reservation);
            (Operation::unreserve(reserved), freed)
        }
        OperationType::Create => {
            let volumes = required(given.create.as_ref(), "create")?.volumes.get()?;
            (Operation::create(volumes.clone()), volumes)
        }
        OperationType::Destroy => {
            let volumes = required(given.destroy.as_ref(), "destroy")?.volumes.get()?;
            let disk = each(&volumes, Resource::bare);
            (Operation::destroy(volumes), disk)
        }
        OperationType::GrowVolume => {
            let wire::GrowVolume { volume, addition } =
                required(given.grow_volume.as_ref(), "grow_volume")?;
            let grown = volume.with_amount(amount(volume) + amount(addition));
            (
                Operation::grow_volume(volume.clone(), addition.clone()),
                grown.into(),
            )
        }
        OperationType::ShrinkVolume => {
            let wire::ShrinkVolume { volume, subtract } =
                required(given.shrink_volume.as_ref(), "shrink_volume")?;
            let cut = subtract.value.clamp(Default::default(), amount(volume));
            let parts = [
                volume.with_amount(amount(volume) - cut),
                volume.bare().with_amount(cut),
            ];
            (
                Operation::shrink_volume(volume.clone(), subtract.value),
                parts.into_iter().collect(),
            )
        }
        OperationType::CreateDisk | OperationType::DestroyDisk => {
            return Err("simulated agents have no resource providers".into());
        }
        _ => return Err("the operation has no known type, or lacks its payload".into()),
    })
}
