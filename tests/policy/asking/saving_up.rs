//! Earmarks for a request that has waited long.

use apportion::{HoldId, RequestId};

use super::{amounts, gang, task, wants};
use crate::policy::rig::{Rig, seconds};

/// `large` has earmarked `a1`, of which one cpu is free, against an endless stream from `small`.
/// Returns the tasks on `a1` and `a2`.
fn saving() -> (Rig, RequestId, [HoldId; 2], [HoldId; 2]) {
    let mut rig = Rig::new();
    let [early, first, second] = rig.running(
        "a1",
        "cpus:4",
        ["cpus:1", "cpus:1", "cpus:2"].map(|it| task("small", it)),
    );
    let on_a2 = rig.running(
        "a2",
        "cpus:4",
        ["cpus:3", "cpus:1"].map(|it| task("small", it)),
    );
    let request = rig.ask(wants("large", "cpus:4"));
    assert_eq!(
        rig.allocator.run_round(rig.now).next_deadline,
        Some(rig.now + seconds(60))
    );
    rig.now += seconds(60);
    rig.release(early);
    rig.ask(wants("small", "cpus:1").with_count(100));
    rig.assert_offers(&[]);
    assert_eq!(rig.earmarked(), amounts("cpus:1"));
    (rig, request, [first, second], on_a2)
}

#[test]
fn what_is_freed_on_an_earmarked_agent_is_kept_until_the_request_fits() {
    let (mut rig, _, [first, second], [_, elsewhere]) = saving();
    rig.release(first);
    rig.release(elsewhere);
    rig.assert_offers(&["a2 small cpus:1"]);
    assert_eq!(rig.earmarked(), amounts("cpus:2"));
    rig.release(second);
    rig.assert_offers(&["a1 large cpus:4"]);
    assert_eq!(rig.earmarked(), amounts(""));
}

#[test]
fn an_earmark_keeps_room_from_open_offers_too() {
    let (mut rig, request, ..) = saving();
    rig.framework("zeal", &["zeal"]);
    rig.assert_offers(&[]);
    rig.allocator.withdraw(request);
    rig.assert_offers(&["a1 zeal cpus:1"]);
}

#[test]
fn an_earmark_ends_with_its_request_or_its_framework() {
    let ends: [fn(&Rig, RequestId); 3] = [
        |rig, request| assert!(rig.allocator.withdraw(request)),
        |rig, _| _ = rig.allocator.remove_framework(rig.team("large")).unwrap(),
        |rig, _| {
            rig.allocator
                .deactivate_framework(rig.team("large"))
                .unwrap()
        },
    ];
    for end in ends {
        let (mut rig, request, ..) = saving();
        end(&rig, request);
        rig.assert_round(&["a1 small cpus:1"]);
        assert_eq!(rig.earmarked(), amounts(""));
    }
}

#[test]
fn an_earmark_ends_when_its_request_is_placed_elsewhere() {
    let (mut rig, ..) = saving();
    rig.agent("a3", "cpus:4");
    rig.assert_offers(&["a1 small cpus:1", "a3 large cpus:4"]);
    assert_eq!(rig.earmarked(), amounts(""));
}

#[test]
fn an_earmark_ends_when_a_limit_rules_its_request_out() {
    let (mut rig, ..) = saving();
    rig.quota("large", "", "cpus:3");
    rig.assert_offers(&["a1 small cpus:1"]);
}

#[test]
fn the_earmark_of_a_removed_agent_is_made_again_on_another() {
    let (mut rig, _, _, [three, one]) = saving();
    rig.allocator.remove_agent(rig.named("a1")).unwrap();
    rig.assert_offers(&[]);
    assert_eq!(rig.earmarked(), amounts(""));
    rig.release(one);
    rig.assert_offers(&[]);
    rig.release(three);
    rig.assert_offers(&["a2 large cpus:4"]);
}

#[test]
fn an_earmark_moves_when_another_agent_comes_nearer() {
    let (mut rig, _, _, [three, one]) = saving();
    rig.release(three);
    rig.assert_offers(&["a1 small cpus:1"]);
    assert_eq!(rig.earmarked(), amounts("cpus:3"));
    rig.release(one);
    rig.assert_offers(&["a2 large cpus:4"]);
}

#[test]
fn a_request_that_was_waiting_ahead_may_have_what_is_earmarked_but_not_a_later_one() {
    let mut rig = Rig::new();
    let [_, small] = rig.running(
        "a1",
        "cpus:6",
        ["cpus:4", "cpus:2"].map(|it| task("large", it)),
    );
    rig.ask(wants("large", "cpus:6"));
    rig.now += seconds(30);
    rig.ask(wants("ahead", "cpus:1"));
    rig.now += seconds(30);
    rig.assert_offers(&[]);
    rig.ask(wants("ahead", "cpus:1"));
    rig.release(small);
    rig.assert_offers(&["a1 ahead cpus:1"]);
    assert_eq!(rig.earmarked(), amounts("cpus:1"));
}

/// The only agent with memory is `a1`, and two tasks fill it. The smaller is returned. Idle cpus
/// elsewhere serve as headroom.
fn full_beside_headroom() -> (Rig, HoldId) {
    let rig = Rig::new();
    let tasks = ["cpus:3;mem:3", "cpus:1;mem:1"].map(|it| task("other", it));
    let [_, small] = rig.running("a1", "cpus:4;mem:4", tasks);
    rig.agent("a2", "cpus:8");
    (rig, small)
}

#[test]
fn a_waiting_request_that_an_earmark_does_not_bind_gets_what_is_freed_there() {
    for (team, priority, is_bound) in [
        ("ahead", 0, true),
        ("large", 1, false),
        ("within-guarantee", 0, false),
        ("large", 0, true),
        ("zeal", 1, true),
    ] {
        let (mut rig, small) = full_beside_headroom();
        rig.team("ahead");
        rig.quota("within-guarantee", "cpus:1", "");
        rig.ask(wants("large", "cpus:4;mem:4"));
        rig.now += seconds(60);
        rig.assert_offers(&[]);
        rig.ask(wants(team, "cpus:1;mem:1").with_priority(priority));
        rig.assert_offers(&[]);
        rig.release(small);
        let offer = format!("a1 {team} cpus:1;mem:1");
        rig.assert_offers((!is_bound).then_some(&*offer).as_slice());
    }
}

/// The teams take turns by name. `disk-2` finds that there is no room before `large` earmarks some,
/// and what the round learnt from that must not be applied to `within-guarantee`.
#[test]
fn an_earmark_does_not_hide_its_room_in_the_round_that_makes_it() {
    let (mut rig, small) = full_beside_headroom();
    let [disk] = rig.running("a3", "disk:1", [task("other", "disk:1")]);
    rig.quota("large", "cpus:1", "");
    rig.ask(wants("large", "cpus:4;mem:4"));
    rig.now += seconds(30);
    for (team, guarantee, shape) in [
        ("disk-1", "disk:1", "disk:1"),
        ("disk-2", "disk:1", "disk:1"),
        ("within-guarantee", "cpus:1", "cpus:1;mem:1"),
    ] {
        rig.quota(team, guarantee, "");
        rig.ask(wants(team, shape));
    }
    rig.assert_offers(&[]);
    rig.now += seconds(30);
    rig.release(small);
    rig.release(disk);
    rig.assert_round(&["a3 disk-1 disk:1", "a1 within-guarantee cpus:1;mem:1"]);
}

#[test]
fn earmarks_keep_at_most_a_tenth_of_the_cluster_or_one_requests_worth() {
    let cases = [
        (vec![wants("a", "cpus:4").with_count(30)], "cpus:9"),
        (vec![wants("a", "cpus:4"); 30], "cpus:9"),
        (vec![gang("a", 5, "cpus:4"); 3], "cpus:15"),
    ];
    for (requests, kept) in cases {
        let mut rig = Rig::new();
        (0..30).for_each(|at| _ = rig.running(&format!("a{at}"), "cpus:4", [task("x", "cpus:1")]));
        requests
            .into_iter()
            .for_each(|request| _ = rig.ask(request));
        rig.now += seconds(60);
        rig.assert_offers(&[]);
        assert_eq!(rig.earmarked(), amounts(kept));
    }
}

#[test]
fn a_request_that_could_never_be_served_earmarks_nothing() {
    let mut rig = Rig::new();
    rig.running("a1", "cpus:4", [task("x", "cpus:1")]);
    rig.quota("capped", "", "cpus:3");
    for request in [
        wants("a", "cpus:5"),
        gang("b", 2, "cpus:4"),
        wants("capped", "cpus:4"),
    ] {
        rig.ask(request);
    }
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    assert_eq!(rig.earmarked(), amounts(""));
}

#[test]
fn two_gangs_never_wait_on_each_others_earmarks() {
    let mut rig = Rig::new();
    let others =
        ["a1", "a2", "a3"].map(|name| rig.running(name, "cpus:4", [task("x", "cpus:1")])[0]);
    rig.ask(gang("a", 2, "cpus:4"));
    rig.ask(gang("b", 2, "cpus:4"));
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    others.into_iter().for_each(|task| rig.release(task));
    rig.assert_offers(&["a1 a cpus:4", "a2 a cpus:4"]);
    let [first, _] = rig.launch_latest(2).try_into().unwrap();
    rig.assert_offers(&[]);
    rig.release(first);
    rig.assert_offers(&["a1 b cpus:4", "a3 b cpus:4"]);
}

#[test]
fn nothing_is_saved_for_a_request_that_headroom_would_stop_on_an_idle_cluster() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:5;cpus(other):8");
    rig.quota("absent", "cpus:2", "");
    rig.ask(wants("a", "cpus:4"));
    rig.assert_offers(&[]);
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    assert_eq!(rig.earmarked(), amounts(""));
}

#[test]
fn saving_up_pauses_once_it_has_kept_too_much_idle_but_not_for_a_guarantee() {
    for (guarantee, kept) in [("", ""), ("cpus:4", "cpus:3")] {
        let mut rig = Rig::new();
        rig.running("a1", "cpus:4", [task("x", "cpus:1")]);
        rig.quota("b", guarantee, "");
        let first = rig.ask(wants("b", "cpus:4"));
        rig.now += seconds(60);
        rig.assert_offers(&[]);
        rig.now += seconds(100);
        rig.assert_offers(&[]);
        rig.allocator.withdraw(first);
        rig.ask(wants("b", "cpus:4"));
        rig.assert_offers(&[]);
        // Three quarters for 100 s are 2% of 3,750 s.
        rig.now += seconds(3550);
        rig.assert_offers(&[]);
        assert_eq!(rig.earmarked(), amounts(kept));
        rig.now += seconds(110);
        rig.assert_offers(&[]);
        assert_eq!(rig.earmarked(), amounts("cpus:3"));
    }
}
