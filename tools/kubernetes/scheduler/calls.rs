//! What the scheduler asks of the API server, and in which order.

use std::time::{Duration, Instant};

use super::{Scheduler, Tracked, Uid};

/// How long no call is made after the API server has said that it is busy.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Call {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// The call must fail on any other pod of that name.
    pub(crate) uid: Uid,
    pub(crate) action: Action,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Action {
    Bind {
        node: String,
    },
    Evict,
    /// Says why the pod waits. It must fail if the pod has changed, since it may have been bound.
    Explain {
        message: String,
        resource_version: String,
        is_first: bool,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Answer {
    Done,
    /// It is to be made again after a pause, through no fault of the pod's.
    Busy,
    /// It has had no effect.
    Failed(String),
}

impl Call {
    pub(super) fn about(tracked: &Tracked, action: Action) -> Self {
        Self {
            namespace: tracked.pod.namespace.clone(),
            name: tracked.pod.name.clone(),
            uid: tracked.uid.clone(),
            action,
        }
    }
}

impl Scheduler {
    /// Bindings come last, because only they can be many.
    pub(super) fn take_calls(&mut self, room: usize, now: Instant) -> Vec<Call> {
        if now < self.quiet_until {
            return Vec::new();
        }
        let next = || {
            self.next_eviction(now)
                .or_else(|| self.next_explanation(now))
                .or_else(|| self.next_binding())
        };
        std::iter::from_fn(next).take(room).collect()
    }

    pub(super) fn next_call(&self, now: Instant) -> Option<Instant> {
        let binding = self.to_bind.front().map(|_| now);
        let eviction = self.first_eviction().map(|(due, _)| due);
        let first = [binding, eviction, self.conditions.next_due()]
            .into_iter()
            .flatten()
            .min()?;
        Some(first.max(self.quiet_until))
    }

    pub(crate) fn answer(&mut self, call: &Call, answer: Answer, now: Instant) {
        if answer == Answer::Busy {
            self.quiet_until = now + PAUSE;
        }
        if !self.pods.contains_key(&call.uid) {
            return;
        }
        match call.action {
            Action::Bind { .. } => self.binding_answered(&call.uid, answer, now),
            Action::Evict => self.eviction_answered(&call.uid, &answer, now),
            Action::Explain { .. } if answer == Answer::Done => {}
            Action::Explain { .. } => self.conditions.forget_what_was_told(&call.uid),
        }
    }
}
