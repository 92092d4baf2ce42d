//! Durations: an earmark's start, and the work that may use its room until then.

use std::time::{Duration, Instant};

use apportion::limits::MAX_DURATION;
use apportion::{AgentSpec, HoldId, LaunchError, OfferError, RequestId, RescindCause, Usage};

use super::{amounts, gang, task, wants};
use crate::policy::rig::{Rig, bag, seconds};

impl Rig {
    /// A task of `x` that ends this many seconds from now.
    pub(super) fn ending(&self, resources: &str, after: u64) -> Usage {
        task("x", resources)
            .with_started(self.now)
            .with_duration(seconds(after))
    }

    pub(super) fn expected_start(&self, request: RequestId) -> Option<Instant> {
        self.allocator
            .explain_request(request, None, self.now)
            .unwrap()
            .expected_start
    }
}

/// Of 10 cpus, 6 are in use for another 940 s. Then `wide` starts, with 9.
fn waiting() -> (Rig, RequestId, HoldId) {
    let mut rig = Rig::new();
    let [long] = rig.running("a1", "cpus:10", [rig.ending("cpus:6", 1000)]);
    let wide = rig.ask(wants("wide", "cpus:9"));
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    assert_eq!(rig.expected_start(wide), Some(rig.now + seconds(940)));
    (rig, wide, long)
}

#[test]
fn longer_work_gets_only_what_the_start_does_not_need() {
    let (mut rig, wide, _) = waiting();
    assert_eq!(rig.earmarked(), amounts("cpus:3"));
    let longer = rig.ask(
        wants("z", "cpus:1")
            .with_count(4)
            .with_duration(seconds(941)),
    );
    rig.assert_offers(&["a1 z cpus:1"]);
    let why = rig
        .allocator
        .explain_request(longer, None, rig.now)
        .unwrap();
    let expected = format!("kept for request {wide} of wide, which starts in 940.000 s");
    assert_eq!(why.findings[0].reason.to_string(), expected);
    rig.framework("zeal", &["zeal"]);
    rig.assert_offers(&[]);
}

#[test]
fn the_shortest_backfills_first() {
    let (mut rig, ..) = waiting();
    rig.ask(wants("z", "cpus:3").with_duration(seconds(900)));
    rig.ask(wants("z", "cpus:4").with_duration(seconds(10)));
    rig.assert_offers(&["a1 z cpus:4"]);
}

#[test]
fn a_backfilled_offer_cannot_be_launched_too_late() {
    let (mut rig, wide, _) = waiting();
    let start = rig.expected_start(wide);
    let short = rig.ask(wants("z", "cpus:4").with_duration(seconds(930)));
    rig.assert_offers(&["a1 z cpus:4"]);
    let offer = &rig.offers[0];
    assert_eq!(offer.launch_by(), Some(rig.now + seconds(10)));
    rig.now += seconds(11);
    let launched = rig
        .allocator
        .launch(offer.framework(), offer.id(), offer.tasks(), rig.now);
    assert_eq!(
        launched,
        Err(LaunchError::Offer(OfferError::TooLate(offer.id())))
    );
    rig.assert_offers(&[]);
    assert!(
        rig.allocator
            .requests()
            .any(|it| it.id() == short && it.waiting() == 1)
    );
    assert_eq!(rig.expected_start(wide), start);
}

#[test]
fn a_backfilled_offer_that_is_never_answered_is_taken_back() {
    let (mut rig, _, long) = waiting();
    rig.ask(wants("wide", "cpus:4").with_duration(seconds(930)));
    rig.assert_offers(&["a1 wide cpus:4"]);
    rig.now += seconds(940);
    rig.release(long);
    rig.assert_offers(&["a1 wide cpus:9"]);
    rig.assert_rescinded(RescindCause::Taken, &["a1 wide"]);
}

#[test]
fn a_task_that_overruns_moves_the_start_ever_further() {
    let (mut rig, wide, long) = waiting();
    for (passed, wait) in [(940, 60), (60, 60), (60, 120), (120, 240)] {
        rig.now += seconds(passed);
        rig.assert_offers(&[]);
        assert_eq!(rig.expected_start(wide), Some(rig.now + seconds(wait)));
    }
    rig.release(long);
    rig.assert_offers(&["a1 wide cpus:9"]);
}

#[test]
fn a_start_moves_when_an_agent_leaves_or_a_task_ends_early() {
    let (mut rig, wide, _) = waiting();
    let [first, _] = rig.running(
        "a2",
        "cpus:10",
        [rig.ending("cpus:5", 5000), rig.ending("cpus:5", 100)],
    );
    rig.allocator.remove_agent(rig.named("a1")).unwrap();
    rig.assert_offers(&[]);
    assert_eq!(rig.expected_start(wide), Some(rig.now + seconds(5000)));
    rig.release(first);
    rig.assert_offers(&[]);
    assert_eq!(rig.expected_start(wide), Some(rig.now + seconds(100)));
}

#[test]
fn a_new_leader_finds_the_same_start() {
    let (old, wide, _) = waiting();
    let mut new = Rig::new();
    new.now = old.now;
    new.add(&old.allocator.agent(old.named("a1")).unwrap().to_spec());
    let again = new.ask(wants("wide", "cpus:9"));
    new.now += seconds(60);
    new.assert_offers(&[]);
    assert_eq!(new.expected_start(again), old.expected_start(wide));
}

#[test]
fn a_gang_takes_the_agents_that_come_free_last_and_leaves_the_idle_one() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    for name in ["a2", "a3"] {
        rig.running(name, "cpus:4", [rig.ending("cpus:4", 1000)]);
    }
    let wide = rig.ask(gang("wide", 2, "cpus:4"));
    rig.now += seconds(60);
    rig.ask(wants("z", "cpus:4"));
    rig.assert_offers(&["a1 z cpus:4"]);
    assert_eq!(rig.expected_start(wide), Some(rig.now + seconds(940)));
}

#[test]
fn each_of_many_teams_holds_an_earmark_of_its_own() {
    let mut rig = Rig::new();
    for at in 0..20 {
        rig.running(
            &format!("a{at}"),
            "cpus:4",
            [rig.ending("cpus:1", 1000 + at)],
        );
    }
    let requests =
        Vec::from_iter((0..10).map(|team| rig.ask(gang(&format!("t{team}"), 2, "cpus:4"))));
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    for (request, wait) in requests.into_iter().zip((941..).step_by(2)) {
        assert_eq!(rig.expected_start(request), Some(rig.now + seconds(wait)));
    }
}

#[test]
fn an_earmark_gets_a_start_once_the_last_task_without_a_duration_has_ended() {
    let mut rig = Rig::new();
    let [unknown, _] = rig.running(
        "a1",
        "cpus:4",
        [task("x", "cpus:1"), rig.ending("cpus:1", 1000)],
    );
    let wide = rig.ask(wants("wide", "cpus:4"));
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    rig.ask(wants("z", "cpus:1").with_duration(seconds(10)));
    rig.assert_offers(&[]);
    assert_eq!(rig.expected_start(wide), None);
    rig.release(unknown);
    rig.assert_offers(&["a1 z cpus:1"]);
    assert_eq!(rig.expected_start(wide), Some(rig.now + seconds(940)));
}

#[test]
fn backfill_may_use_the_quota_that_is_saved_up_too() {
    let (mut rig, ..) = waiting();
    rig.quota("wide", "", "cpus:9");
    rig.ask(wants("wide", "cpus:1").with_duration(seconds(941)));
    rig.assert_offers(&[]);
    rig.ask(wants("wide", "cpus:2").with_duration(seconds(940)));
    rig.assert_offers(&["a1 wide cpus:2"]);
}

#[test]
fn a_duration_of_zero_or_past_the_limit_is_refused_with_its_cause() {
    let rig = Rig::new();
    for (duration, cause) in [
        (Duration::ZERO, "more than 0"),
        (MAX_DURATION + seconds(1), "at most 3,650 days"),
        (Duration::MAX, "at most 3,650 days"),
    ] {
        let request = wants("a", "cpus:1").with_duration(duration);
        let refused = rig
            .allocator
            .request(rig.team("a"), request, rig.now)
            .unwrap_err();
        assert!(refused.to_string().contains(cause), "{refused}");
        let agent = AgentSpec::new("a1", bag("cpus:1"))
            .with_usage([task("a", "cpus:1").with_duration(duration)]);
        let refused = rig.allocator.add_agent(&agent).unwrap_err();
        assert!(refused.to_string().contains(cause), "{refused}");
    }
}

#[test]
fn a_far_start_gives_way_to_an_agent_that_turns_over() {
    for (days, has_start) in [(1, true), (30, false)] {
        let mut rig = Rig::new();
        rig.running("a1", "cpus:4", [rig.ending("cpus:1", days * 86_400)]);
        rig.running("a2", "cpus:4", [task("x", "cpus:2")]);
        let wide = rig.ask(wants("wide", "cpus:4"));
        rig.now += seconds(60);
        rig.assert_offers(&[]);
        assert_eq!(rig.expected_start(wide).is_some(), has_start);
        assert_eq!(
            rig.earmarked(),
            amounts(if has_start { "cpus:3" } else { "cpus:2" })
        );
    }
}

#[test]
fn a_higher_priority_takes_the_start_of_a_lower_one() {
    let (mut rig, wide, _) = waiting();
    let urgent = rig.ask(wants("wide", "cpus:10").with_priority(1));
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    assert_eq!(rig.expected_start(urgent), Some(rig.now + seconds(880)));
    assert_eq!(rig.expected_start(wide), None);
}

#[test]
fn a_backfilled_offer_that_a_request_takes_leaves_the_start_as_it_was() {
    let mut rig = Rig::new();
    rig.running("a1", "cpus:10", [rig.ending("cpus:6", 1000)]);
    rig.agent("a2", "cpus:2;mem:1");
    let wide = rig.ask(wants("wide", "cpus:10"));
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    let start = rig.expected_start(wide);
    rig.ask(
        gang("idle", 2, "cpus:2")
            .with_apart("hostname")
            .with_duration(seconds(10)),
    );
    rig.assert_offers(&["a1 idle cpus:2", "a2 idle cpus:2"]);
    rig.now += seconds(60);
    rig.ask(
        wants("long", "cpus:2")
            .with_count(2)
            .with_duration(seconds(5000)),
    );
    rig.assert_offers(&["a2 long cpus:2"]);
    assert_eq!(rig.expected_start(wide), start);
}
