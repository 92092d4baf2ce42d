//! Rounds beside other threads and other pools.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use apportion::*;
use rayon::prelude::*;

use super::wait_until;
use crate::support::*;

fn parallel(config: Config, agents: usize) -> Rig {
    let (allocator, events) = Allocator::new(config.threads(2).agents_per_job(1)).unwrap();
    let rig = Rig {
        allocator,
        events,
        now: Instant::now(),
    };
    (0..agents).for_each(|index| _ = rig.add(&format!("agent-{index}"), bag("cpus:4")));
    rig.join("f", "a");
    rig
}

/// Fails, instead of hanging, if `work` never ends.
fn finish<Done: Send + 'static>(work: impl FnOnce() -> Done + Send + 'static) -> Done {
    let worker = thread::spawn(work);
    wait_until(|| worker.is_finished());
    worker.join().unwrap()
}

fn decline_all(allocator: &Allocator) {
    for offer in allocator.agents().flat_map(|agent| agent.offers().to_vec()) {
        _ = allocator.decline(offer.framework(), offer.id(), Refusal::NONE, Instant::now());
    }
}

#[test]
fn two_workers_are_inside_one_rounds_commit_at_the_same_time() {
    let inside = Arc::new(Mutex::new(HashSet::new()));
    let arrivals = Arc::clone(&inside);
    let meet = move || {
        arrivals.lock().unwrap().insert(thread::current().id());
        wait_until(|| arrivals.lock().unwrap().len() == 2);
    };
    let mut rig = parallel(Config::default().before_commit(meet), 2);
    assert_eq!(rig.round().len(), 2);
    assert_eq!(inside.lock().unwrap().len(), 2);
}

#[test]
fn rounds_and_waiting_calls_from_another_pools_workers_do_not_deadlock() {
    for workers in [1, 3] {
        let mut rig = parallel(Config::default(), 16);
        let allocator = rig.allocator.clone();
        let call = move |index: usize| {
            decline_all(&allocator);
            allocator.run_round(Instant::now());
            allocator
                .add_framework(framework(&format!("g{index}"), "b"))
                .unwrap();
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(workers)
            .build()
            .unwrap();
        finish(move || pool.install(|| (0..40).into_par_iter().with_max_len(1).for_each(call)));
        decline_all(&rig);
        rig.drain();
        assert_eq!((rig.round().len(), rig.frameworks().count()), (16, 41));
    }
}

#[test]
fn rounds_run_back_to_back_do_not_starve_waiting_calls() {
    let Rig {
        allocator,
        mut events,
        now,
    } = parallel(Config::default(), 16);
    let (caller, stop) = (allocator.clone(), Arc::new(AtomicBool::new(false)));
    let stopped = Arc::clone(&stop);
    let rounds = thread::spawn(move || {
        while !stopped.load(SeqCst) {
            allocator.run_round(now);
            for offer in events.try_recv().unwrap().offers() {
                _ = allocator.decline(offer.framework(), offer.id(), Refusal::NONE, now);
            }
        }
    });
    let agents = finish(move || {
        for index in 0..50 {
            let before = caller.counters().rounds;
            caller
                .add_agent(&AgentSpec::new(&format!("late-{index}"), bag("cpus:1")))
                .unwrap();
            wait_until(|| caller.counters().rounds > before);
        }
        caller.agents().count()
    });
    stop.store(true, SeqCst);
    rounds.join().unwrap();
    assert_eq!(agents, 66);
}
