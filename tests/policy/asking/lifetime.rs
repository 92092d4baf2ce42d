//! Making a request, what becomes of its copies, and how it ends.

use apportion::limits::{MAX_COPIES, MAX_GANG, MAX_REQUESTS};
use apportion::{Config, FrameworkError, LaunchError, RescindCause, Task};

use super::{gang, wants};
use crate::policy::rig::{Rig, bag, role, seconds, spec};

fn waiting_and_spent(rig: &Rig) -> Vec<(u32, u32)> {
    rig.allocator
        .requests()
        .map(|it| (it.waiting(), it.spent()))
        .collect()
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let rig = Rig::new();
    let (team, one) = (rig.team("a"), || wants("a", "cpus:1"));
    let cases = [
        (wants("a", ""), "shape is empty"),
        (wants("a", "cpus:0"), "shape is empty"),
        (
            one().with_count(0),
            "count must be from 1 to 1048576, not 0",
        ),
        (one().with_count(MAX_COPIES + 1), "not 1048577"),
        (
            gang("a", MAX_GANG + 1, "cpus:1"),
            "gang's count must be from 1 to 16384",
        ),
        (wants("b", "cpus:1"), "does not subscribe to the role b"),
        (wants("a", "cpus(a):1"), "only unreserved scalars"),
        (wants("a", "ports(a):[1-2]"), "unreserved scalars and ports"),
        (
            wants("a", "gpus:1.5"),
            "a whole number, or part of one device",
        ),
        (one().with_same("rack"), "only a gang"),
        (
            gang("a", 2, "cpus:1").with_same("rack").with_apart("rack"),
            "name one attribute",
        ),
    ];
    for (request, cause) in cases {
        let refused = rig
            .allocator
            .request(team, request, rig.now)
            .unwrap_err()
            .to_string();
        assert!(refused.contains(cause), "{refused}");
    }
    rig.allocator.remove_framework(team).unwrap();
    assert_eq!(
        rig.allocator.request(team, one(), rig.now),
        Err(FrameworkError::Unknown(team))
    );
    assert_eq!(rig.allocator.requests().count(), 0);
}

#[test]
fn one_request_past_the_limit_is_refused() {
    let rig = Rig::new();
    let (team, request) = (rig.team("a"), wants("a", "cpus:1"));
    let ask = || rig.allocator.request(team, request.clone(), rig.now);
    (0..MAX_REQUESTS).for_each(|_| _ = ask().unwrap());
    assert_eq!(
        ask().unwrap_err().to_string(),
        "there may be at most 1048576 requests at one time"
    );
}

#[test]
fn an_accept_spends_copies_and_every_other_end_returns_them() {
    let mut rig = Rig::with(Config::default().offer_timeout(seconds(10)));
    rig.agent("a1", "cpus:5");
    let request = rig.ask(wants("a", "cpus:2").with_count(3));
    rig.assert_offers(&["a1 a cpus:4"]);
    assert_eq!(
        (rig.offers[0].request(), rig.offers[0].tasks().count()),
        (Some(request), 2)
    );
    assert_eq!(waiting_and_spent(&rig), [(1, 0)]);

    let ends: [fn(&mut Rig, usize); 5] = [
        |rig, offer| rig.decline(offer, 0),
        |rig, offer| _ = rig.allocator.rescind(rig.offers[offer].id()).unwrap(),
        |rig, offer| {
            drop(
                rig.allocator
                    .claim(rig.team("a"), &[rig.offers[offer].id()])
                    .unwrap(),
            )
        },
        |rig, _| rig.now += seconds(10),
        |rig, offer| {
            let refused = rig.allocator.launch(
                rig.team("a"),
                rig.offers[offer].id(),
                [Task::new(bag("cpus:5"))],
                rig.now,
            );
            assert!(matches!(refused, Err(LaunchError::Operation { .. })));
        },
    ];
    for (offer, end) in ends.into_iter().enumerate() {
        end(&mut rig, offer);
        rig.assert_offers(&["a1 a cpus:4"]);
    }

    let tasks = rig.launch_latest(1);
    assert_eq!(waiting_and_spent(&rig), [(1, 2)]);
    tasks.into_iter().for_each(|task| rig.release(task));
    rig.assert_offers(&["a1 a cpus:2"]);
    rig.launch_latest(1);
    assert_eq!(waiting_and_spent(&rig), []);
    assert!(!rig.allocator.withdraw(request));
}

#[test]
fn a_decline_keeps_only_that_request_off_only_that_agent() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:1");
    rig.agent("a2", "cpus:2");
    rig.ask(wants("a", "cpus:1"));
    rig.assert_offers(&["a1 a cpus:1"]);
    rig.decline(0, 20);
    rig.assert_offers(&["a2 a cpus:1"]);
    rig.decline(1, 30);
    assert_eq!(
        rig.allocator.run_round(rig.now).next_deadline,
        Some(rig.now + seconds(20))
    );
    rig.ask(wants("a", "cpus:1"));
    rig.assert_offers(&["a1 a cpus:1"]);
    rig.now += seconds(30);
    rig.assert_offers(&["a2 a cpus:1"]);
    rig.decline(3, 30);
    rig.assert_offers(&[]);
    rig.allocator.revive(rig.team("a"), &[]).unwrap();
    rig.allocator.suppress(rig.team("a"), &[]).unwrap();
    rig.assert_offers(&["a2 a cpus:1"]);
}

#[test]
fn a_withdrawal_rescinds_its_offers_by_the_next_round() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:2");
    let request = rig.ask(wants("a", "cpus:2"));
    rig.assert_offers(&["a1 a cpus:2"]);
    rig.ask(wants("b", "cpus:2"));
    assert!(rig.allocator.withdraw(request) && !rig.allocator.withdraw(request));
    rig.assert_round(&["a1 b cpus:2"]);
    rig.assert_rescinded(RescindCause::RequestEnded, &["a1 a"]);
}

#[test]
fn a_request_ends_when_its_role_is_dropped_even_if_that_returns() {
    let mut rig = Rig::new();
    let [_task] = rig.running("a1", "cpus:4", [super::task("a", "cpus:1")]);
    rig.ask(wants("a", "cpus:1"));
    for roles in [["b"], ["a"]] {
        let spec = spec("a", &roles).with_suppressed(roles.map(role));
        rig.allocator.update_framework(rig.team("a"), spec).unwrap();
    }
    rig.assert_offers(&[]);
    assert_eq!(waiting_and_spent(&rig), []);
}

#[test]
fn the_requests_of_a_deactivated_framework_wait() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    rig.ask(wants("a", "cpus:1"));
    rig.assert_offers(&["a1 a cpus:1"]);
    rig.allocator.deactivate_framework(rig.team("a")).unwrap();
    rig.assert_offers(&[]);
    rig.allocator.activate_framework(rig.team("a")).unwrap();
    rig.assert_offers(&["a1 a cpus:1"]);
}

#[test]
fn metrics_show_how_many_wait_and_the_age_of_the_oldest() {
    let mut rig = Rig::new();
    for _ in 0..2 {
        rig.ask(wants("a", "cpus:1"));
        rig.now += seconds(5);
    }
    let of_role = &rig.allocator.metrics(rig.now).roles[0];
    assert_eq!(
        (of_role.waiting_requests, of_role.oldest_request),
        (2, Some(seconds(10)))
    );
}
