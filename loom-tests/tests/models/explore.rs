//! Running a model to its end.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use loom::thread::{Builder, JoinHandle};

thread_local! {
    /// All of a model's threads run on the test's own, so they share this.
    static NEW_THREADS_GO_FIRST: Cell<bool> = const { Cell::new(false) };
}

/// Runs `model` under every interleaving, and requires exactly these outcomes to occur. So a model
/// in which the calls never really meet fails too.
pub(crate) fn explore<Outcome: Debug + Ord + Send + 'static>(
    expected: impl IntoIterator<Item = Outcome>,
    model: impl Fn() -> Outcome + Copy + Send + Sync + 'static,
) {
    explore_within(None, expected, model);
}

/// As [`explore`], but only the interleavings with at most this many preemptions.
pub(crate) fn explore_within<Outcome: Debug + Ord + Send + 'static>(
    preemptions: Option<usize>,
    expected: impl IntoIterator<Item = Outcome>,
    model: impl Fn() -> Outcome + Copy + Send + Sync + 'static,
) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = preemptions;
    // Reaching one of these caps would pass silently, so the environment may not set them.
    builder.max_duration = None;
    builder.max_permutations = None;
    builder.checkpoint_file = None;
    let seen = Arc::new(Mutex::new((0, BTreeSet::new())));
    // loom compares a write only with the last access to its atomic, so which orders it finds
    // depends on the one that it starts from. Start from both ends.
    for new_threads_go_first in [false, true] {
        NEW_THREADS_GO_FIRST.set(new_threads_go_first);
        let recorder = Arc::clone(&seen);
        builder.check(move || {
            let outcome = spawn(model).join().unwrap();
            let (runs, outcomes) = &mut *recorder.lock().unwrap();
            *runs += 1;
            outcomes.insert(outcome);
        });
    }
    let (runs, outcomes) = &*seen.lock().unwrap();
    println!("{runs} interleavings");
    assert_eq!(*outcomes, expected.into_iter().collect());
}

pub(crate) fn spawn<Out: Send + 'static>(
    run: impl FnOnce() -> Out + Send + 'static,
) -> JoinHandle<Out> {
    let thread = Builder::new().stack_size(1 << 15).spawn(run).unwrap();
    let_others_start();
    thread
}

pub(crate) fn let_others_start() {
    if NEW_THREADS_GO_FIRST.get() {
        loom::thread::yield_now();
    }
}
