//! What `/health` and `/metrics` tell.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use apportion::Allocator;
use parking_lot::Mutex;

use super::scheduler::{Action, Answer};
use crate::prometheus::Page;

const HEALTHY_FOR: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Status(Mutex<Facts>);

#[derive(Clone, Default)]
struct Facts {
    /// Only a leader has one.
    allocator: Option<Allocator>,
    /// When the Lease was last read.
    contact: Option<Instant>,
    /// By type and outcome.
    calls: BTreeMap<(&'static str, &'static str), u64>,
}

impl Status {
    pub(super) fn set_leading(&self, allocator: Option<Allocator>) {
        self.0.lock().allocator = allocator;
    }

    pub(super) fn note_contact(&self) {
        self.0.lock().contact = Some(Instant::now());
    }

    pub(super) fn count(&self, action: &Action, answer: &Answer) {
        let kind = match action {
            Action::Bind { .. } => "binding",
            Action::Evict => "eviction",
            Action::Explain { .. } => "condition",
        };
        let outcome = match answer {
            Answer::Done => "done",
            Answer::Busy => "busy",
            Answer::Failed(_) => "failed",
        };
        *self.0.lock().calls.entry((kind, outcome)).or_default() += 1;
    }

    pub(super) fn health(&self) -> Result<String, String> {
        let facts = self.0.lock();
        if facts
            .contact
            .is_none_or(|contact| contact.elapsed() > HEALTHY_FOR)
        {
            return Err("cannot read the lease\n".into());
        }
        Ok(match &facts.allocator {
            Some(allocator) => format!("leading in term {}\n", allocator.term()),
            None => "standing by\n".into(),
        })
    }

    /// It reads the whole cluster.
    pub(super) fn metrics(&self) -> String {
        let facts = self.0.lock().clone();
        let mut page = Page::default();
        page.family(
            "term",
            "The term in which this process leads, or 0 if it stands by.",
        )
        .sample(&[], facts.allocator.as_ref().map_or(0, Allocator::term));
        page.family("api_calls_total", "Calls to the API server about pods.");
        for ((kind, outcome), count) in facts.calls {
            page.sample(&[("type", kind), ("outcome", outcome)], count);
        }
        if let Some(allocator) = facts.allocator {
            page.add_allocator(&allocator.metrics(Instant::now()));
        }
        page.into_text()
    }
}
