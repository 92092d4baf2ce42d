//! The last calls that were refused, for the page at `/`.
//!
//! A scheduler call is answered 202 before it is judged, and an operation without an id fails in
//! silence. This is where a framework's author can find out why.

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::Instant;

use parking_lot::Mutex;

use crate::master::limits::{MAX_REMEMBERED, shortened};

/// The most subjects that a row names.
const MAX_NAMED: usize = 5;

/// The refusals of one kind of call for one cause.
#[derive(Clone)]
pub(crate) struct Refused {
    /// When the last one came.
    pub(crate) at: Instant,
    pub(crate) count: u64,
    /// What the latest were about: a task's id, or an entry of the call.
    pub(crate) subjects: Vec<String>,
    pub(crate) call: String,
    pub(crate) cause: String,
}

#[derive(Default)]
pub(crate) struct Refusals(Mutex<VecDeque<Refused>>);

impl Refusals {
    /// Logs a refusal, and remembers it.
    pub(crate) fn add(&self, call: impl Display, cause: &str) {
        self.add_about(call, cause, None);
    }

    pub(crate) fn add_about(&self, call: impl Display, cause: &str, subject: Option<&str>) {
        let (call, cause) = (
            shortened(&call.to_string()).to_owned(),
            shortened(cause).to_owned(),
        );
        tracing::debug!(?call, ?cause, "refused");
        let mut latest = self.0.lock();
        let place = latest
            .iter()
            .position(|each| each.call == call && each.cause == cause);
        let earlier = place.and_then(|place| latest.remove(place));
        let (count, mut subjects) =
            earlier.map_or((0, Vec::new()), |each| (each.count, each.subjects));
        subjects.splice(..0, subject.map(|id| shortened(id).to_owned()));
        subjects.truncate(MAX_NAMED);
        latest.truncate(MAX_REMEMBERED - 1);
        latest.push_front(Refused {
            at: Instant::now(),
            count: count + 1,
            subjects,
            call,
            cause,
        });
    }

    pub(crate) fn newest_first(&self) -> Vec<Refused> {
        self.0.lock().iter().cloned().collect()
    }
}
