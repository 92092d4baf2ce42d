//! Runs `src/sync/cell.rs` with loom inside crossbeam's epochs too. See `.ci/run` for the command.
#![cfg(test)]

#[path = "../../../src/sync/cell.rs"]
mod cell;

mod primitives;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cell::{Cell, draft, pin};
use loom::sync::atomic::AtomicU64;

static REUSES: AtomicUsize = AtomicUsize::new(0);

/// Reuse writes to it without synchronization, which loom refuses unless every read came before.
struct Value(AtomicU64);

impl Clone for Value {
    fn clone(&self) -> Self {
        Self(self.0.load(Relaxed).into())
    }

    fn clone_from(&mut self, source: &Self) {
        REUSES.fetch_add(1, Relaxed);
        self.0.with_mut(|number| *number = source.0.load(Relaxed));
    }
}

fn increment(cell: &Cell<Value>) {
    let pin = pin();
    let current = cell.load(&pin).unwrap();
    let mut next = draft(current);
    next.0.with_mut(|number| *number += 1);
    assert!(cell.swap(Some(current), next, &pin));
}

#[test]
fn a_value_is_reused_only_after_its_readers_are_done() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let mut builder = loom::model::Builder::new();
    (builder.max_duration, builder.max_permutations) = (None, None);
    builder.preemption_bound = Some(2);
    builder.check(|| {
        RUNS.fetch_add(1, Relaxed);
        let cell = Arc::new(Cell::empty());
        assert!(cell.swap(None, Box::new(Value(0.into())), &pin()));
        let theirs = Arc::clone(&cell);
        let writer = loom::thread::spawn(move || {
            (0..4).for_each(|_| increment(&theirs));
            primitives::drop_local();
        });
        {
            let pin = pin();
            let value = cell.load(&pin).unwrap();
            assert_eq!(value.0.load(Relaxed), value.0.load(Relaxed));
        }
        writer.join().unwrap();
        assert_eq!(cell.load(&pin()).unwrap().0.load(Relaxed), 4);
        let last = pin();
        assert!(cell.clear(cell.load(&last).unwrap(), &last));
        drop(last);
        primitives::drop_local();
    });
    println!("{} interleavings", RUNS.load(Relaxed));
    assert!(REUSES.load(Relaxed) > 0, "the model never reached reuse");
}
