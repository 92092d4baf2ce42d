//! The counts of tasks for the metrics, and the streams of operators who have subscribed. Both are
//! told of each change as it happens.

use std::sync::Arc;
// The counts and the flag guard no other data.
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::master::limits::MAX_WATCHERS;
use crate::master::wire::mesos::TaskState;
use crate::master::wire::operator::Event;
use crate::master::wire::outbox::{KeepOpen, Outbox, Outgoing};

/// The tasks that are in each live state now, and those that have ever reached each other state.
#[derive(Default)]
pub(crate) struct TaskCounts([AtomicU64; TaskState::TASK_UNKNOWN as usize + 1]);

impl TaskCounts {
    pub(super) fn enter(&self, state: TaskState) {
        self.0[state as usize].fetch_add(1, Relaxed);
    }

    /// A task that has ended stays counted as it ended.
    pub(super) fn change(&self, state: &mut TaskState, next: TaskState) {
        if state.is_live() {
            self.0[*state as usize].fetch_sub(1, Relaxed);
            self.enter(next);
        }
        *state = next;
    }

    /// The states that Mesos' metrics count, each with its name there, such as `running`.
    pub(crate) fn read(&self) -> [(TaskState, String, u64); 8] {
        use TaskState::*;
        let counted = [
            TASK_STAGING,
            TASK_RUNNING,
            TASK_FINISHED,
            TASK_FAILED,
            TASK_KILLED,
            TASK_LOST,
            TASK_DROPPED,
            TASK_ERROR,
        ];
        counted.map(|state| {
            let name = state.to_string().trim_start_matches("TASK_").to_lowercase();
            (state, name, self.0[state as usize].load(Relaxed))
        })
    }
}

/// The streams of the operator call SUBSCRIBE.
#[derive(Default)]
pub(crate) struct Watchers {
    streams: Mutex<Vec<(Outbox, KeepOpen)>>,
    /// Spares each launch the lock, and the making of events, while nobody watches.
    has_any: AtomicBool,
}

impl Watchers {
    pub(crate) fn add(&self, outbox: Outbox, connection: KeepOpen) -> Result<(), String> {
        let mut streams = self.streams.lock();
        streams.retain(|(outbox, _)| outbox.is_open());
        if streams.len() >= MAX_WATCHERS {
            return Err(format!("at most {MAX_WATCHERS} operators may subscribe"));
        }
        streams.push((outbox, connection));
        self.has_any.store(true, Relaxed);
        Ok(())
    }

    pub(crate) fn tell<Payload: Into<Event>>(&self, payload: impl FnOnce() -> Payload) {
        if !self.has_any.load(Relaxed) {
            return;
        }
        let event = Arc::new(payload().into());
        let mut streams = self.streams.lock();
        streams.retain(|(outbox, _)| {
            outbox.send_all([Outgoing::ForOperator(Arc::clone(&event))]);
            outbox.is_open()
        });
        self.has_any.store(!streams.is_empty(), Relaxed);
    }

    pub(crate) fn close(&self) {
        self.streams.lock().clear();
    }
}

#[derive(Default)]
pub(crate) struct Observers {
    pub(crate) counts: TaskCounts,
    pub(crate) watchers: Watchers,
}
