//! The feature `tracing`. It has a binary of its own, since a process has one cache of what is enabled.
#![cfg(feature = "tracing")]

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use apportion::{AgentSpec, Allocator, Config, FrameworkSpec};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// Writes down the name of each span, and the fields of spans and events.
#[derive(Clone, Default)]
struct Transcript(Arc<Mutex<String>>);

impl Transcript {
    fn write(&self, field: &Field, value: &dyn Debug) {
        write!(self.0.lock().unwrap(), " {field}={value:?}").unwrap();
    }
}

impl Subscriber for Transcript {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        write!(self.0.lock().unwrap(), "\n{}", span.metadata().name()).unwrap();
        span.record(&mut |field: &Field, value: &dyn Debug| self.write(field, value));
        Id::from_u64(1)
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |field: &Field, value: &dyn Debug| self.write(field, value));
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn rounds_and_waiting_calls_have_spans_and_lock_free_calls_have_none() {
    let transcript = Transcript::default();
    tracing::subscriber::with_default(transcript.clone(), || {
        let (allocator, _events) = Allocator::new(Config::default().threads(1)).unwrap();
        allocator
            .add_agent(&AgentSpec::new("a1", "cpus:1".parse().unwrap()))
            .unwrap();
        let framework = allocator
            .add_framework(FrameworkSpec::new("f", ["a".parse().unwrap()]))
            .unwrap();
        allocator.revive(framework, &[]).unwrap();
        allocator.run_round(Instant::now());
    });
    let expected = "\nwaiting_call call=\"add_agent\"\nwaiting_call call=\"add_framework\"\nround round.number=1 round.offers=1 ";
    let transcript = transcript.0.lock().unwrap();
    assert!(transcript.starts_with(expected), "{transcript}");
}
