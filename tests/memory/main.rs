//! Memory stays flat under use and under neglect.
//!
//! The count of live bytes is the whole process's, so these tests have their own binary and take turns.

#[expect(dead_code, reason = "each test binary uses a part of it")]
#[path = "../support/mod.rs"]
mod support;

use std::alloc::System;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use apportion::*;
use parking_lot::Mutex;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use support::*;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

static TURN: Mutex<()> = Mutex::new(());

const REPEATS: usize = 2000;
/// Less than any allocation, so leaking one in each repeat exceeds it.
const SLACK_BYTES_PER_REPEAT: isize = 6;

fn live_bytes() -> isize {
    let stats = HEAP.stats();
    stats.bytes_allocated as isize - stats.bytes_deallocated as isize
}

/// How much the heap grows over [`REPEATS`] runs of `repeat`, once it has warmed up.
fn growth<State>(prepare: impl FnOnce() -> State, repeat: impl Fn(&mut State, usize)) -> isize {
    let _turn = TURN.lock();
    let mut state = prepare();
    (0..REPEATS / 4).for_each(|index| repeat(&mut state, index));
    let before = live_bytes();
    (REPEATS..2 * REPEATS).for_each(|index| repeat(&mut state, index));
    live_bytes() - before
}

fn is_flat(growth: isize) -> bool {
    growth < SLACK_BYTES_PER_REPEAT * REPEATS as isize
}

#[track_caller]
fn assert_flat<State>(prepare: impl FnOnce() -> State, repeat: impl Fn(&mut State, usize)) {
    let growth = growth(prepare, repeat);
    assert!(
        is_flat(growth),
        "{growth} bytes more after {REPEATS} repeats"
    );
}

fn serving() -> (Rig, AgentId, FrameworkId) {
    Rig::serving(bag("cpus:4"))
}

#[test]
fn the_count_notices_a_leak_of_one_word() {
    assert!(!is_flat(growth(Vec::new, |kept, index| kept.push(index))));
}

#[test]
fn a_live_filter_takes_at_most_64_bytes() {
    const AGENTS: usize = 25;
    let prepare = || {
        let rig = Rig::with(Config::default());
        for index in 0..AGENTS {
            rig.add_agent(&AgentSpec::new(&format!("a{index}"), bag("cpus:4")))
                .unwrap();
        }
        for index in 0..2 * REPEATS / AGENTS {
            rig.add_framework(FrameworkSpec::new(&format!("f{index}"), [role("r")]))
                .unwrap();
        }
        (rig, Vec::new())
    };
    let growth = growth(prepare, |(rig, offers), _| {
        if offers.is_empty() {
            *offers = rig.round();
        }
        rig.refuse(&offers.pop().unwrap(), Duration::MAX);
    });
    assert!(
        growth <= 64 * REPEATS as isize,
        "{growth} bytes for {REPEATS} filters"
    );
}

/// The heap's growth for each of many requests while they wait, and what is left of that once they are withdrawn.
fn bytes_per_request(shape: impl Fn(usize) -> String) -> [isize; 2] {
    const REQUESTS: usize = 20_000;
    let _turn = TURN.lock();
    let mut rig = Rig::with(Config::default().threads(1));
    rig.add("agent", bag("cpus:4;mem:100000"));
    let framework = rig.join("f", "r");
    rig.start(bag("cpus:4"));
    rig.suppress(framework, &[]).unwrap();
    let mut ids = Vec::with_capacity(REQUESTS);
    let before = live_bytes();
    for index in 0..REQUESTS {
        ids.push(
            rig.request(
                framework,
                Request::new(role("r"), bag(&shape(index))),
                rig.now,
            )
            .unwrap(),
        );
    }
    assert!(rig.round().is_empty());
    let waiting = live_bytes() - before;
    assert!(ids.iter().all(|&id| rig.withdraw(id)));
    // Replaced snapshots are freed a few at a time, by later swaps.
    for _ in 0..REQUESTS / 10 {
        rig.round();
        rig.suppress(framework, &[]).unwrap();
    }
    [waiting, live_bytes() - before].map(|bytes| bytes / REQUESTS as isize)
}

#[test]
fn a_waiting_request_is_small_and_freed_when_it_ends() {
    let alike = bytes_per_request(|_| "cpus:1;mem:1".into());
    let unlike = bytes_per_request(|index| format!("cpus:1;mem:{}", index + 1));
    println!("bytes while it waits, and afterwards: {alike:?} if alike, {unlike:?} if not");
    assert!(alike[0] < 700 && unlike[0] < 2000);
    assert!(alike[1].max(unlike[1]) < 64);
}

/// MESOS-9852.
#[test]
fn cleared_filters_take_no_memory() {
    assert_flat(serving, |(rig, _, f), _| {
        let offer = rig.offer();
        rig.refuse(&offer, Duration::MAX);
        rig.revive(*f, &[]).unwrap();
    });
}

#[test]
fn expired_filters_and_timeouts_take_no_memory() {
    let prepare =
        || Rig::with(Config::default().offer_timeout(24 * HOUR)).and_serving(bag("cpus:4"));
    assert_flat(prepare, |(rig, ..), _| {
        let offer = rig.offer();
        rig.refuse(&offer, SECOND);
        rig.now += SECOND;
    });
}

#[test]
fn agents_and_unknown_frameworks_that_come_and_go_leave_nothing() {
    assert_flat(serving, |(rig, ..), index| {
        let name = format!("name-{index}");
        let usage = Usage::task(&name, role(&name), bag("cpus:1"));
        let total = with(&format!("cpus:4;{name}:1"), &[&reserved("mem:64", &name)]);
        let agent = rig
            .add_agent(&AgentSpec::new(&name, total).with_usage([usage]))
            .unwrap()
            .agent();
        rig.round();
        rig.remove_agent(agent).unwrap();
    });
}

#[test]
fn frameworks_and_roles_that_come_and_go_leave_nothing() {
    let prepare = || {
        let rig = Rig::new();
        rig.add("agent", bag("cpus:4"));
        rig
    };
    assert_flat(prepare, |rig, index| {
        let (parent, child) = (format!("team-{index}"), format!("team-{index}/web"));
        rig.force_quotas([(
            role(&parent),
            Quota::default().with_limits("cpus:3".parse().unwrap()),
        )])
        .unwrap();
        let framework = rig.join(&parent, &child);
        rig.start(bag("cpus:1"));
        let offer = rig.offer();
        rig.refuse(&offer, HOUR);
        rig.remove_framework(framework).unwrap();
        rig.remove_quota(&role(&parent)).unwrap();
    });
}

#[test]
fn a_claim_that_is_held_for_ever_holds_back_no_memory() {
    let prepare = || {
        let (mut rig, _, f) = serving();
        let [claimed, other] = rig.split_offers(bag("cpus:1"));
        rig.spend(&other, &[]);
        (rig.claim(f, &[claimed.id()]).unwrap(), rig)
    };
    assert_flat(prepare, |(_, rig), _| {
        let task = rig.start(bag("cpus:1"));
        rig.release(task).unwrap();
    });
}

/// Would make an offer, its rescind and a dropped operation, if nothing held it back.
fn make_events(allocator: &Allocator, agent: AgentId) {
    let now = std::time::Instant::now();
    allocator.run_round(now);
    _ = allocator.operate(agent, &Operation::reserve(reserved("cpus:1", "b")), now);
    allocator
        .reregister_agent(agent, &AgentSpec::new("agent", bag("cpus:4")))
        .unwrap();
}

#[test]
fn a_receiver_that_stops_reading_costs_bounded_memory() {
    let prepare = || Rig::with(Config::default().max_backlog(100)).and_serving(bag("cpus:4"));
    assert_flat(prepare, |(rig, agent, _), _| make_events(rig, *agent));
}

#[test]
fn a_dropped_receiver_costs_no_memory() {
    let prepare = || {
        let (rig, agent, _) = serving();
        (rig.allocator, agent)
    };
    assert_flat(prepare, |(allocator, agent), _| {
        make_events(allocator, *agent)
    });
}

#[test]
fn offers_that_are_never_shown_leave_nothing() {
    assert_flat(serving, |(rig, agent, _), _| {
        make_events(rig, *agent);
        assert_eq!(rig.drain().len(), 1);
    });
}

#[test]
fn panics_in_the_embedders_code_leak_nothing() {
    // Unlike `panic!`, this prints nothing for the test harness to keep.
    let fail = || resume_unwind(Box::new(()));
    let prepare = || Rig::with(Config::default().before_commit(fail)).and_serving(bag("cpus:4"));
    assert_flat(prepare, |(rig, agent, f), _| {
        assert!(catch_unwind(AssertUnwindSafe(|| rig.run_round(rig.now))).is_err());
        let offer = rig.events.try_recv().unwrap().offers().next().unwrap().id();
        let authorize = || {
            let _claim = rig.claim(*f, &[offer]).unwrap();
            fail();
        };
        assert!(catch_unwind(AssertUnwindSafe(authorize)).is_err());
        assert_eq!(rig.free(*agent), bag("cpus:4"));
    });
}
