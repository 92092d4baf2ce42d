//! What else runs in the embedder's process.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use super::wait_until;
use crate::support::*;

#[test]
fn no_call_runs_what_the_embedder_has_left_with_crossbeams_collector() {
    thread_local!(static IN_CALLS: Cell<bool> = const { Cell::new(false) });
    let (mut rig, agent, framework) = Rig::serving(bag("cpus:4"));
    let offer = rig.offer().id();
    let (claim, ran_in_a_call) = (
        rig.claim(framework, &[offer]).unwrap(),
        Arc::new(AtomicBool::new(false)),
    );
    let theirs = Arc::clone(&ran_in_a_call);
    crossbeam_epoch::pin().defer(move || {
        theirs.store(IN_CALLS.get(), SeqCst);
        drop(claim);
    });
    crossbeam_epoch::pin().flush();
    IN_CALLS.set(true);
    (0..5000).for_each(|_| rig.revive(framework, &[]).unwrap());
    IN_CALLS.set(false);
    wait_until(|| {
        crossbeam_epoch::pin().flush();
        rig.state(agent).claims().is_empty()
    });
    assert!(!ran_in_a_call.load(SeqCst));
}

#[test]
fn a_loop_of_waiting_calls_does_not_starve_another_thread() {
    let (rig, stop) = (Rig::new(), Arc::new(AtomicBool::new(false)));
    let (allocator, stopped) = (rig.allocator.clone(), Arc::clone(&stop));
    let looping = thread::spawn(move || {
        while !stopped.load(SeqCst) {
            let spec = apportion::AgentSpec::new("agent", bag("cpus:1"));
            allocator
                .remove_agent(allocator.add_agent(&spec).unwrap().agent())
                .unwrap();
        }
    });
    wait_until(|| rig.find_agent("agent").is_some());
    let allocator = rig.allocator.clone();
    let other = thread::spawn(move || {
        (0..100).for_each(|at| {
            _ = allocator
                .add_framework(framework(&format!("f{at}"), "a"))
                .unwrap()
        })
    });
    wait_until(|| other.is_finished());
    stop.store(true, SeqCst);
    looping.join().unwrap();
    assert_eq!(rig.frameworks().count(), 100);
}
