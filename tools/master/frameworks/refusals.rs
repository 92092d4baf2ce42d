//! The last calls that were refused, for the page at `/`.
//!
//! A scheduler call is answered 202 before it is judged, and an operation without an id fails in
//! silence. This is where a framework's author can find out why.

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::Instant;

use parking_lot::Mutex;

use crate::master::limits::{MAX_REMEMBERED, shortened};

#[derive(Clone)]
pub(crate) struct Refused {
    pub(crate) at: Instant,
    pub(crate) call: String,
    pub(crate) cause: String,
}

#[derive(Default)]
pub(crate) struct Refusals(Mutex<VecDeque<Refused>>);

impl Refusals {
    /// Logs a refusal, and remembers it.
    pub(crate) fn add(&self, call: impl Display, cause: &str) {
        let refused = Refused {
            at: Instant::now(),
            call: shortened(&call.to_string()).into(),
            cause: shortened(cause).into(),
        };
        tracing::debug!(call = ?refused.call, cause = ?refused.cause, "refused");
        let mut latest = self.0.lock();
        latest.truncate(MAX_REMEMBERED - 1);
        latest.push_front(refused);
    }

    pub(crate) fn newest_first(&self) -> Vec<Refused> {
        self.0.lock().iter().cloned().collect()
    }
}
