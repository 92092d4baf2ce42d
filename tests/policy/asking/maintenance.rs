//! Requests and planned maintenance.

use std::time::{Instant, SystemTime};

use apportion::{Config, Unavailability};

use super::wants;
use crate::policy::rig::{Rig, seconds};

/// `a1` is down from 1,000 s to 1,500 s.
fn planned() -> Rig {
    let origin = Instant::now();
    let mut rig = Rig::with(Config::default().wall_clock(origin, SystemTime::UNIX_EPOCH));
    rig.now = origin;
    let window = Unavailability::new(1_000_000_000_000, Some(seconds(500)));
    rig.allocator
        .set_unavailability(rig.agent("a1", "cpus:2"), Some(window))
        .unwrap();
    rig
}

#[test]
fn a_task_starts_only_if_it_ends_in_time_or_afterwards() {
    let mut rig = planned();
    let long = rig.ask(wants("a", "cpus:2").with_duration(seconds(1001)));
    rig.assert_offers(&[]);
    let why = rig.allocator.explain_request(long, None, rig.now).unwrap();
    assert_eq!(
        why.findings[0].reason.to_string(),
        "it would run into planned maintenance, which ends in 1500.000 s"
    );
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    assert_eq!(rig.expected_start(long), Some(rig.now + seconds(1440)));

    rig.ask(wants("b", "cpus:2").with_duration(seconds(900)));
    rig.assert_offers(&["a1 b cpus:2"]);
    assert_eq!(rig.offers[0].launch_by(), Some(rig.now + seconds(40)));
    rig.release(rig.launch_latest(1)[0]);
    rig.now += seconds(1439);
    rig.assert_offers(&[]);
    rig.now += seconds(1);
    rig.assert_offers(&["a1 a cpus:2"]);
}

#[test]
fn a_task_without_a_duration_goes_there_last() {
    let mut rig = planned();
    rig.agent("a2", "cpus:3");
    rig.ask(wants("a", "cpus:2"));
    rig.assert_offers(&["a2 a cpus:2"]);
    rig.ask(wants("a", "cpus:2"));
    rig.assert_offers(&["a1 a cpus:2"]);
}

#[test]
fn calling_it_off_wakes_whoever_waits() {
    let mut rig = planned();
    rig.ask(wants("a", "cpus:2").with_duration(seconds(2000)));
    rig.assert_offers(&[]);
    rig.allocator
        .set_unavailability(rig.named("a1"), None)
        .unwrap();
    rig.assert_offers(&["a1 a cpus:2"]);
}

#[test]
fn by_default_it_is_planned_by_the_real_date() {
    let mut rig = Rig::new();
    let date = SystemTime::now()
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap();
    let window = Unavailability::new((date + seconds(7200)).as_nanos() as i64, None);
    rig.allocator
        .set_unavailability(rig.agent("a1", "cpus:2"), Some(window))
        .unwrap();
    rig.ask(wants("a", "cpus:1").with_duration(seconds(10_800)));
    rig.ask(wants("b", "cpus:1").with_duration(seconds(3600)));
    rig.assert_offers(&["a1 b cpus:1"]);
}
