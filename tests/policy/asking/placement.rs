//! Who is served first, on which agent, and out of what.

use apportion::{AgentSpec, Config, Constraint, Placement, Request, Subject};

use super::{preemptible, task, wants};
use crate::policy::rig::{Rig, bag, capable, role};

#[test]
fn pack_takes_the_agent_left_with_least_and_spread_the_one_left_with_most() {
    let cases: [(_, &[&str]); 2] = [
        (Placement::Pack, &["a2 a cpus:4", "a3 a cpus:2"]),
        (Placement::Spread, &["a1 a cpus:4", "a3 a cpus:2"]),
    ];
    for (placement, expected) in cases {
        let mut rig = Rig::with(Config::default().placement(placement));
        for (name, total) in [
            ("a1", "cpus:9"),
            ("a2", "cpus:4"),
            ("a3", "cpus:8"),
            ("a4", "cpus:1"),
        ] {
            rig.agent(name, total);
        }
        rig.ask(wants("a", "cpus:2").with_count(3));
        rig.assert_offers(expected);
    }
}

#[test]
fn copies_are_dealt_in_fair_order_after_guarantees_and_within_limits() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:12");
    rig.quota("c", "cpus:5", "");
    rig.quota("d", "", "cpus:1");
    for team in ["a", "b", "c", "d"] {
        rig.ask(wants(team, "cpus:1").with_count(12));
    }
    rig.assert_offers(&["a1 a cpus:3", "a1 b cpus:3", "a1 c cpus:5", "a1 d cpus:1"]);
}

#[test]
fn a_higher_priority_goes_first_then_the_older_and_what_does_not_fit_holds_up_nothing() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    rig.ask(wants("a", "cpus:5").with_priority(9));
    let [older, _newer] = ["cpus:2", "cpus:1"].map(|shape| rig.ask(wants("a", shape)));
    let urgent = rig.ask(wants("a", "cpus:2").with_priority(1));
    rig.round();
    let served: Vec<_> = rig
        .offers
        .iter()
        .map(|offer| offer.request().unwrap())
        .collect();
    assert_eq!(served, [urgent, older]);
}

#[test]
fn only_preemptible_requests_borrow_an_idle_guarantee() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    rig.quota("owner", "cpus:3", "");
    rig.ask(wants("a", "cpus:1").with_count(4));
    rig.assert_offers(&["a1 a cpus:1"]);
    rig.ask(wants("b", "cpus:1").with_count(4).with_preemptible(true));
    rig.assert_offers(&["a1 b cpus:3"]);
}

#[test]
fn a_release_on_one_agent_lets_a_capped_request_have_another() {
    let mut rig = Rig::new();
    let [small] = rig.running("a1", "cpus:1", [task("a", "cpus:1")]);
    rig.agent("a2", "cpus:4");
    rig.quota("a", "", "cpus:2");
    rig.ask(wants("a", "cpus:2"));
    rig.assert_offers(&[]);
    rig.release(small);
    rig.assert_offers(&["a2 a cpus:2"]);
}

#[test]
fn minimums_and_filters_do_not_apply() {
    let mut rig = Rig::with(Config::default().min_allocatable(["cpus:2".parse().unwrap()]));
    rig.agent("a1", "cpus:4");
    rig.framework("a", &["a"]);
    rig.round();
    rig.decline(0, 3600);
    rig.ask(wants("a", "cpus:0.5"));
    rig.assert_offers(&["a1 a cpus:0.5"]);
}

#[test]
fn a_shape_that_names_ports_gets_exactly_those_once_on_each_agent() {
    let mut rig = Rig::new();
    rig.agent("a0", "cpus:8;ports:[81-99]");
    rig.agent("a1", "cpus:8;ports:[80-99]");
    rig.ask(
        wants("a", "cpus:1;ports:[80-80]")
            .with_ports(1)
            .with_count(2),
    );
    rig.assert_offers(&["a1 a cpus:1;ports:[80-81]"]);
    let task = rig.launch_latest(1)[0];
    rig.assert_offers(&[]);
    rig.release(task);
    rig.assert_offers(&["a1 a cpus:1;ports:[80-81]"]);
}

#[test]
fn a_named_port_is_taken_from_the_task_that_holds_it() {
    let mut rig = Rig::new();
    let tasks = [
        preemptible("a", "cpus:1;ports:[80-80]", 0),
        preemptible("a", "cpus:1;ports:[81-81]", 0),
    ];
    let [holder, _] = rig.running("a0", "cpus:8;ports:[80-99]", tasks);
    rig.ask(wants("a", "cpus:1;ports:[80-80]").with_priority(1));
    rig.assert_evicts(&[holder]);
}

#[test]
fn each_copy_gets_ports_of_its_own() {
    let mut rig = Rig::new();
    rig.agent("a0", "cpus:1;ports:[80-80]");
    rig.agent("a1", "cpus:8;ports:[10-12,20-21]");
    rig.ask(wants("a", "cpus:1").with_ports(2).with_count(3));
    rig.assert_offers(&["a1 a cpus:2;ports:[10-12,20-20]"]);
    let tasks: Vec<_> = rig.offers[0]
        .tasks()
        .map(|task| task.resources().clone())
        .collect();
    assert_eq!(
        tasks,
        ["cpus:1;ports:[10-11]", "cpus:1;ports:[12-12,20-20]"].map(bag)
    );
    assert_eq!(rig.launch_latest(1).len(), 2);
}

#[test]
fn a_roles_reservations_are_spent_first_and_by_nobody_else() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:2");
    rig.agent("a2", "cpus:8;cpus(a):3;cpus(x):8");
    rig.ask(wants("a", "cpus:2").with_count(2));
    rig.assert_offers(&["a2 a cpus(a):3;cpus:1"]);
    assert_eq!(rig.launch_latest(1).len(), 2);
    rig.ask(wants("b", "cpus:8"));
    rig.assert_offers(&[]);
}

#[test]
fn a_reservation_is_within_the_limit_that_it_is_charged_to() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:8;cpus(a):2");
    rig.quota("a", "", "cpus:2");
    rig.ask(wants("a", "cpus:1").with_count(4));
    rig.assert_offers(&["a1 a cpus(a):2"]);
}

#[test]
fn revocable_resources_are_given_only_if_asked_for() {
    let (mut rig, revocable) = (Rig::new(), bag("cpus:4").as_revocable());
    rig.add(&AgentSpec::new("a1", &bag("cpus:1") + &revocable));
    rig.register(capable("a", &["a"]).with_suppressed([role("a")]));
    rig.ask(wants("a", "cpus:4"));
    rig.assert_offers(&[]);
    rig.ask(Request::new(role("a"), revocable.clone()));
    assert_eq!(rig.round(), [("a1 a".to_owned(), revocable)]);
}

#[test]
fn asking_for_gpus_counts_as_having_the_capability() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4;gpus:1");
    rig.ask(wants("a", "cpus:1"));
    rig.assert_offers(&[]);
    rig.ask(wants("a", "cpus:1;gpus:1"));
    rig.assert_offers(&["a1 a cpus:1;gpus:1"]);
}

#[test]
fn constraints_compare_numeric_attributes() {
    let rack = |text| Constraint::equals(Subject::Attribute("rack".into()), text);
    let teens = Constraint::matches(Subject::Attribute("rack".into()), "1.").unwrap();
    for (test, expected) in [
        (rack("2.0"), "a2 a cpus:1"),
        (rack("1").negated(), "a2 a cpus:1"),
        (teens, "a3 a cpus:1"),
    ] {
        let mut rig = Rig::new();
        for (name, attributes) in [("a1", "rack:1"), ("a2", "rack:2"), ("a3", "rack:13")] {
            rig.agent_with(name, "cpus:1", attributes);
        }
        rig.ask(wants("a", "cpus:1").with_constraints([vec![test]]));
        rig.assert_offers(&[expected]);
    }
}

#[test]
fn a_waiting_request_is_served_when_an_agent_comes_or_is_allowed() {
    let mut rig = Rig::new();
    rig.ask(wants("a", "cpus:2").with_count(3));
    rig.assert_offers(&[]);
    rig.agent("a1", "cpus:2");
    rig.assert_offers(&["a1 a cpus:2"]);
    let inactive = rig.add(&AgentSpec::new("a2", bag("cpus:2")).with_active(false));
    rig.agent("a3", "cpus:2");
    rig.allocator.set_whitelist(Some(&["a1", "a2"]));
    rig.assert_offers(&[]);
    rig.allocator.activate_agent(inactive).unwrap();
    rig.assert_offers(&["a2 a cpus:2"]);
    rig.allocator.set_whitelist(None);
    rig.assert_offers(&["a3 a cpus:2"]);
}

#[test]
fn a_reservation_that_a_copy_cannot_use_does_not_draw_it() {
    let mut rig = Rig::new();
    let total = &bag("cpus:8") + &bag("cpus(a):1").as_revocable();
    rig.add(&AgentSpec::new("a1", total));
    rig.agent("a2", "cpus:4;cpus(a):2");
    rig.agent("a3", "cpus:1");
    rig.ask(wants("a", "cpus:1").with_count(3));
    rig.assert_offers(&["a2 a cpus(a):2", "a3 a cpus:1"]);
}
