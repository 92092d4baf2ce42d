//! What never changes about a task, how its labels tell it to behave, and the statuses it can have.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::budget::Charge;
use crate::master::limits::shortened;
use crate::master::wire::convert::{self, unix_seconds};
use crate::master::wire::mesos::{self, Id, Label, Labels, Reason, Source, TaskState, TaskStatus};
use apportion::{Hold, ReservationForm, Resources, Role};

/// Its value, such as `90s`, says how long the task runs.
const DURATION_LABEL: &str = "apportion.duration";
/// Makes the task fail when its time is up, with the value as the message.
const FAIL_LABEL: &str = "apportion.fail";
/// The rest of the key, and the value, become a label of each status that the executor sends.
const STATUS_LABEL_PREFIX: &str = "apportion.status.";

/// One launch of a task. An id can be used again, so launches are told apart by their addresses.
pub(crate) struct Launch {
    pub(crate) id: Arc<str>,
    pub(crate) name: String,
    pub(crate) agent: Arc<str>,
    /// Unset for a command.
    pub(crate) executor: Option<Arc<str>>,
    /// The tasks of a group share one.
    pub(crate) group: Option<Arc<()>>,
    pub(crate) role: Role,
    /// As launched, to be shown. What is held is in the allocator.
    pub(crate) resources: Resources,
    pub(crate) labels: Option<Labels>,
    /// Unset if it runs until it is ended.
    pub(crate) duration: Option<Duration>,
    pub(crate) _charge: Option<Charge>,
}

/// The id of a task or executor. What an agent registers with may have no name.
pub(crate) fn id_of(hold: &Hold) -> Cow<'_, str> {
    hold.name()
        .map_or_else(|| hold.id().to_string().into(), Cow::from)
}

/// How long a task with these labels runs.
pub(crate) fn duration(labels: Option<&Labels>, default: Duration) -> Result<Duration, String> {
    let Some(given) = labels.and_then(|labels| labels.get(DURATION_LABEL)) else {
        return Ok(default);
    };
    humantime::parse_duration(given)
        .map_err(|error| format!("the label {DURATION_LABEL} is not a duration: {error}"))
}

impl Launch {
    /// For a task that is known only by its hold.
    pub(crate) fn of_hold(id: &str, hold: &Hold, agent: &str) -> Self {
        Self {
            id: id.into(),
            name: id.into(),
            agent: agent.into(),
            executor: None,
            group: None,
            role: hold.role().clone(),
            resources: hold.resources().clone(),
            labels: None,
            duration: None,
            _charge: None,
        }
    }

    /// Mesos gives the executor of a command the id of its task.
    pub(super) fn executor_id(&self) -> &str {
        self.executor.as_deref().unwrap_or(&self.id)
    }

    pub(super) fn is_grouped_with(&self, other: &Self) -> bool {
        let groups = self.group.as_ref().zip(other.group.as_ref());
        groups.is_some_and(|(own, other)| Arc::ptr_eq(own, other))
    }

    /// The message with which it is to fail, if it is to.
    pub(super) fn failure(&self) -> Option<&str> {
        self.labels.as_ref()?.get(FAIL_LABEL)
    }

    /// What its executor says of it, less the uuid.
    pub(super) fn status(&self, state: TaskState, at: SystemTime) -> TaskStatus {
        let given = self.labels.iter().flat_map(|all| &all.labels);
        let labels: Vec<_> = given
            .filter_map(|Label { key, value }| {
                let key = key.strip_prefix(STATUS_LABEL_PREFIX)?.into();
                let value = value.clone();
                Some(Label { key, value })
            })
            .collect();
        TaskStatus {
            task_id: Id::new(&self.id),
            state: state.into(),
            agent_id: Some(Id::new(&self.agent)),
            timestamp: Some(unix_seconds(at)),
            source: Some(Source::SOURCE_EXECUTOR.into()),
            executor_id: Some(Id::new(self.executor_id())),
            labels: (!labels.is_empty()).then_some(Labels { labels }),
            ..Default::default()
        }
    }
}

/// What the master, rather than an agent, says of a task. It is said once, and not acknowledged.
#[derive(Clone, Copy)]
pub(crate) struct Verdict<'a> {
    pub(crate) state: TaskState,
    pub(crate) reason: Reason,
    pub(crate) message: &'a str,
}

impl<'a> Verdict<'a> {
    pub(crate) const KILLED_DURING_LAUNCH: Self = Self::new(
        TaskState::TASK_KILLED,
        Reason::REASON_TASK_KILLED_DURING_LAUNCH,
        "it was killed before its launch was authorized",
    );

    pub(crate) const fn new(state: TaskState, reason: Reason, message: &'a str) -> Self {
        Self {
            state,
            reason,
            message,
        }
    }

    pub(crate) fn status(self, task: &str, agent: Option<&str>) -> TaskStatus {
        TaskStatus {
            task_id: Id::new(task),
            state: self.state.into(),
            agent_id: agent.map(Id::new),
            timestamp: Some(unix_seconds(SystemTime::now())),
            source: Some(Source::SOURCE_MASTER.into()),
            reason: Some(self.reason.into()),
            message: Some(shortened(self.message).into()),
            ..Default::default()
        }
    }
}

/// A task at one moment, as operators see it.
#[derive(Clone)]
pub(crate) struct TaskView {
    pub(crate) launch: Arc<Launch>,
    pub(crate) state: TaskState,
    pub(crate) started: Option<SystemTime>,
    pub(crate) ended: Option<SystemTime>,
}

impl TaskView {
    /// Each state that it has reached since staging, with the time.
    pub(crate) fn history(&self) -> impl Iterator<Item = (TaskState, SystemTime)> + use<> {
        let started = self.started.map(|at| (TaskState::TASK_RUNNING, at));
        let ended = self.ended.map(|at| (self.state, at));
        started.into_iter().chain(ended)
    }

    pub(crate) fn message(&self, framework: &str) -> mesos::Task {
        let launch = &self.launch;
        let (role, form) = (Some(&launch.role), ReservationForm::Both);
        let status = |(state, at)| TaskStatus {
            source: None,
            ..launch.status(state, at)
        };
        mesos::Task {
            name: launch.name.clone(),
            task_id: Id::new(&launch.id),
            framework_id: Id::new(framework),
            executor_id: launch.executor.as_ref().map(Id::new),
            agent_id: Id::new(&launch.agent),
            state: self.state.into(),
            resources: convert::resources(&launch.resources, role, form),
            statuses: self.history().map(status).collect(),
            labels: launch.labels.clone(),
        }
    }
}
