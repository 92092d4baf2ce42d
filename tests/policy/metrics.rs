//! Mesos' metrics, and the allocator's own counters.

use std::sync::{Arc, OnceLock};
use std::thread;

use apportion::{AgentId, AgentSpec, Allocator, Config, Refusal, Report, Usage};

use super::rig::{Rig, bag, role, seconds, spec};

fn entry(rig: &Rig, name: &str) -> Option<f64> {
    let entries = rig.allocator.metrics(rig.now).entries();
    entries.get(&format!("allocator/{name}")).copied()
}

#[track_caller]
fn assert_entries(rig: &Rig, prefix: &str, expected: &[(&str, f64)]) {
    for &(name, value) in expected {
        assert_eq!(
            entry(rig, &format!("{prefix}/{name}")),
            Some(value),
            "{name}"
        );
    }
}

#[test]
fn totals_shares_and_quota_follow_the_snapshots_without_a_round() {
    let mut rig = Rig::new();
    rig.framework("f", &["a"]);
    rig.register(spec("g", &["a/x"]).with_suppressed([role("a/x")]));
    rig.weight("a/x", 2.0);
    rig.quota("a", "cpus:2", "cpus:7");
    let usage = [Usage::task("g", role("a/x"), bag("cpus:2"))];
    rig.add(&AgentSpec::new("a1", bag("cpus:7;mem:100;cpus(a/y):1")).with_usage(usage));
    rig.assert_round(&["a1 a cpus:4;mem:100"]);
    let expected = [
        ("resources/cpus/total", 8.0),
        ("resources/mem/total", 100.0),
        ("resources/disk/total", 0.0),
        ("resources/cpus/offered_or_allocated", 6.0),
        ("resources/mem/offered_or_allocated", 100.0),
        ("resources/disk/offered_or_allocated", 0.0),
        ("roles/a/shares/dominant", 1.0),
        ("roles/a/x/shares/dominant", 0.125),
        ("quota/roles/a/resources/cpus/guarantee", 2.0),
        ("quota/roles/a/resources/cpus/limit", 7.0),
        ("quota/roles/a/resources/cpus/consumed", 3.0),
        ("quota/roles/a/resources/cpus/offered_or_allocated", 4.0),
        ("quota/roles/a/x/resources/cpus/consumed", 2.0),
    ];
    assert_entries(&rig, "mesos", &expected);
    assert_eq!(entry(&rig, "mesos/roles/a/y/shares/dominant"), None);

    rig.launch(0, "cpus:1");
    let expected = [
        ("resources/cpus/offered_or_allocated", 3.0),
        ("roles/a/shares/dominant", 0.125),
        ("quota/roles/a/resources/cpus/consumed", 4.0),
    ];
    assert_entries(&rig, "mesos", &expected);
    rig.quota("a", "", "");
    assert_eq!(
        entry(&rig, "mesos/quota/roles/a/resources/cpus/limit"),
        None
    );
}

#[test]
fn filters_are_counted_until_they_end_or_are_revived() {
    let mut rig = Rig::new();
    let framework = rig.framework("f", &["a"]);
    rig.agent("a1", "cpus:1");
    rig.agent("a2", "cpus:1");
    rig.round();
    let filters = |rig: &Rig| entry(rig, "mesos/offer_filters/roles/a/active");
    rig.decline(0, 5);
    rig.decline(1, 9);
    assert_eq!(filters(&rig), Some(2.0));
    rig.now += seconds(5);
    assert_eq!(filters(&rig), Some(1.0));
    rig.allocator.revive(framework, &[]).unwrap();
    assert_eq!(filters(&rig), Some(0.0));
}

#[test]
fn each_framework_shows_its_suppressed_roles() {
    let rig = Rig::new();
    let framework = rig.framework("f", &["a", "b"]);
    rig.allocator.suppress(framework, &[role("b")]).unwrap();
    let metrics = rig.allocator.metrics(rig.now);
    assert!(metrics.frameworks[0].suppressed().eq([&role("b")]));
}

#[test]
fn rounds_are_counted_and_timed_unless_paused() {
    let mut rig = Rig::new();
    rig.round();
    rig.round();
    rig.allocator.pause();
    rig.round();
    let expected = [
        ("allocation_runs", 2.0),
        ("allocation_run_ms/count", 2.0),
        ("allocation_run_latency_ms/count", 2.0),
        ("event_queue_dispatches", 0.0),
    ];
    assert_entries(&rig, "mesos", &expected);
    for timer in ["allocation_run_ms", "allocation_run_latency_ms"] {
        let time = |suffix| entry(&rig, &format!("mesos/{timer}{suffix}")).unwrap();
        assert!(["/p50", "/p90", "/p99", "/max"].map(time).is_sorted());
        assert!(time("") <= time("/max"));
    }
}

#[test]
fn refusals_are_counted_by_cause() {
    let mut rig = Rig::new();
    let (ours, other) = (rig.framework("f", &["a"]), rig.framework("g", &[]));
    let agent = rig.agent("a1", "cpus:1");
    rig.agent("a2", "cpus:1");
    rig.round();
    let [stale, ended] = [0, 1].map(|index| rig.offers[index].id());
    let refuse = |times, framework, offers: &[_]| {
        for _ in 0..times {
            let accepted = (rig.allocator).accept(framework, offers, &[], Refusal::NONE, rig.now);
            assert!(accepted.is_err());
        }
    };
    refuse(1, other, &[ended]);
    rig.decline(1, 0);
    refuse(2, ours, &[ended]);
    let version = rig.allocator.deactivate_agent(agent).unwrap();
    refuse(3, ours, &[stale]);
    refuse(4, ours, &[]);
    let outdated = Report::new(version.epoch(), 0, bag("cpus:9"));
    assert!(rig.allocator.report(agent, &outdated).is_err());
    let expected = [
        ("offers", 2.0),
        ("rescinds", 1.0),
        ("rejected/not_yours", 1.0),
        ("rejected/not_outstanding", 2.0),
        ("rejected/stale", 3.0),
        ("rejected/malformed", 4.0),
        ("rejected/reports", 1.0),
        ("event_backlog", 1.0),
        ("swap_conflicts", 0.0),
        ("dropped_grants", 0.0),
    ];
    assert_entries(&rig, "apportion", &expected);
}

/// Runs `probe` in the middle of a round that is about to offer the one agent.
fn interrupted(probe: impl Fn(&Allocator, AgentId) + Send + Sync + 'static) -> Rig {
    let handles = Arc::new(OnceLock::<(Allocator, AgentId)>::new());
    let seen = Arc::downgrade(&handles);
    let mut rig = Rig::with(Config::default().before_commit(move || {
        let handles = seen.upgrade().unwrap();
        let (allocator, agent) = handles.get().unwrap();
        probe(allocator, *agent);
    }));
    rig.framework("f", &["a"]);
    handles.get_or_init(|| (rig.allocator.clone(), rig.agent("a1", "cpus:1")));
    rig.round();
    rig
}

#[test]
fn a_grant_that_a_concurrent_change_spoils_is_counted() {
    let rig = interrupted(|allocator, agent| _ = allocator.deactivate_agent(agent).unwrap());
    assert_entries(
        &rig,
        "apportion",
        &[("dropped_grants", 1.0), ("offers", 0.0)],
    );
}

#[test]
fn a_call_that_waits_for_a_round_shows_while_the_round_runs() {
    let rig = interrupted(|allocator, _| {
        let waiter = allocator.clone();
        thread::spawn(move || waiter.resume());
        let began = std::time::Instant::now();
        while allocator.metrics(began).entries()["allocator/mesos/event_queue_dispatches"] < 1.0 {
            assert!(began.elapsed() < seconds(60), "the call never showed");
            thread::yield_now();
        }
    });
    assert_eq!(rig.offers.len(), 1);
}
