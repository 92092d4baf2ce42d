//! The states of tasks, and the updates that announce them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;

use super::events::record;
use super::json::{Object, unix_seconds};
use super::request::shortened;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TaskState {
    Staging,
    Running,
    Finished,
    Failed,
    Killed,
    Lost,
    Dropped,
    Error,
    Gone,
    Unknown,
}

impl TaskState {
    /// Those that metrics count.
    const COUNTED: [Self; 8] = [
        Self::Staging,
        Self::Running,
        Self::Finished,
        Self::Failed,
        Self::Killed,
        Self::Lost,
        Self::Dropped,
        Self::Error,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Staging => "TASK_STAGING",
            Self::Running => "TASK_RUNNING",
            Self::Finished => "TASK_FINISHED",
            Self::Failed => "TASK_FAILED",
            Self::Killed => "TASK_KILLED",
            Self::Lost => "TASK_LOST",
            Self::Dropped => "TASK_DROPPED",
            Self::Error => "TASK_ERROR",
            Self::Gone => "TASK_GONE",
            Self::Unknown => "TASK_UNKNOWN",
        }
    }

    /// As metrics spell it: `running`.
    pub(super) fn label(self) -> String {
        self.name().trim_start_matches("TASK_").to_lowercase()
    }

    pub(super) fn is_live(self) -> bool {
        matches!(self, Self::Staging | Self::Running)
    }
}

/// The tasks that are in each live state now, and those that have ever reached each other state.
///
/// The counts order nothing else, so they are relaxed.
#[derive(Default)]
pub(super) struct TaskCounts([AtomicU64; TaskState::Unknown as usize + 1]);

impl TaskCounts {
    pub(super) fn enter(&self, state: TaskState) {
        self.0[state as usize].fetch_add(1, Relaxed);
    }

    pub(super) fn change(&self, state: &mut TaskState, next: TaskState) {
        self.0[*state as usize].fetch_sub(1, Relaxed);
        self.enter(next);
        *state = next;
    }

    pub(super) fn read(&self) -> [(TaskState, u64); 8] {
        TaskState::COUNTED.map(|state| (state, self.0[state as usize].load(Relaxed)))
    }
}

/// Why the master, rather than an agent, speaks of a task.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    InvalidOffers,
    TaskInvalid,
    TaskGroupInvalid,
    KilledDuringLaunch,
    AgentRemoved,
    Reconciliation,
}

impl Reason {
    fn name(self) -> &'static str {
        match self {
            Self::InvalidOffers => "REASON_INVALID_OFFERS",
            Self::TaskInvalid => "REASON_TASK_INVALID",
            Self::TaskGroupInvalid => "REASON_TASK_GROUP_INVALID",
            Self::KilledDuringLaunch => "REASON_TASK_KILLED_DURING_LAUNCH",
            Self::AgentRemoved => "REASON_AGENT_REMOVED",
            Self::Reconciliation => "REASON_RECONCILIATION",
        }
    }
}

/// What the master says of a task. It is said once, and not acknowledged.
#[derive(Clone, Copy)]
pub(super) struct Verdict<'a> {
    pub(super) state: TaskState,
    pub(super) reason: Reason,
    pub(super) message: &'a str,
}

impl<'a> Verdict<'a> {
    pub(super) fn new(state: TaskState, reason: Reason, message: &'a str) -> Self {
        Self {
            state,
            reason,
            message,
        }
    }

    pub(super) fn update(self, task: &str, agent: Option<&str>) -> Bytes {
        update(task, agent, self.state, |status| {
            status.field("source", "SOURCE_MASTER");
            status.field("reason", self.reason.name());
            status.field("message", shortened(self.message));
        })
    }
}

pub(super) fn executor_update(
    task: &str,
    (agent, executor): (&str, &str),
    state: TaskState,
    uuid: Uuid,
) -> Bytes {
    update(task, Some(agent), state, |status| {
        status.field("source", "SOURCE_EXECUTOR");
        status.id("executor_id", executor);
        status.field("uuid", BASE64_STANDARD.encode(uuid));
    })
}

fn update(
    task: &str,
    agent: Option<&str>,
    state: TaskState,
    rest: impl FnOnce(&mut Object<'_>),
) -> Bytes {
    record("UPDATE", "update", |event| {
        event.object("status", |status| {
            status.id("task_id", task);
            status.field("state", state.name());
            if let Some(agent) = agent {
                status.id("agent_id", agent);
            }
            status.field("timestamp", unix_seconds(SystemTime::now()));
            rest(status);
        });
    })
}
