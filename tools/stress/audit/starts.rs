//! The auditor's books for expected starts: each that is given is kept (G16).
//!
//! An observer cannot see whom an earmark yields to. So a start is let off once a request comes that it might
//! yield or be lent to, and every start is once a task has overrun.

use std::time::Instant;

use foldhash::HashMap;

use super::violations::{Verdict, require};
use apportion::{FrameworkId, Request, RequestId};

struct Promise {
    start: Instant,
    framework: FrameworkId,
    priority: i32,
}

#[derive(Default)]
pub(super) struct Starts {
    promises: HashMap<RequestId, Promise>,
}

impl Starts {
    pub(super) fn note_promise(
        &mut self,
        id: RequestId,
        framework: FrameworkId,
        request: &Request,
        start: Instant,
    ) {
        let priority = request.priority();
        self.promises.entry(id).or_insert(Promise {
            start,
            framework,
            priority,
        });
    }

    #[inline]
    pub(super) fn note_made(&mut self, framework: FrameworkId, request: &Request) {
        self.promises.retain(|_, promise| {
            promise.framework == framework
                && request.priority() <= promise.priority
                && !request.is_preemptible()
        });
    }

    pub(super) fn let_all_off(&mut self) {
        self.promises.clear();
    }

    /// Call it when no more rounds are due at `now`. `waits` tells the requests that have copies waiting.
    pub(super) fn check(&mut self, now: Instant, waits: impl Fn(&RequestId) -> bool) -> Verdict {
        for (id, _) in self.promises.extract_if(|_, promise| promise.start <= now) {
            require(!waits(&id), || {
                format!("request {id} still waits at its expected start")
            })?;
        }
        Ok(())
    }
}
