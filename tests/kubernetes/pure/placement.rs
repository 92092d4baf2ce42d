//! Where pods go, and what those that wait are told.

use serde_json::json;

use super::rig::{Rig, name_of};
use crate::objects::{With, container, node, pod};
use crate::pods::*;

#[test]
fn a_pod_that_cannot_be_placed_is_told_why_and_stops_no_other() {
    let mut rig = Rig::new([node("n", 64), pod("fine", 1)]);
    rig.create(unplaceable().into_iter().map(|(pod, _)| pod));
    rig.run_for(5);
    assert_eq!(rig.bound(), ["fine"]);
    for (pod, why) in unplaceable() {
        rig.assert_waits(name_of(&pod), why);
    }
}

#[test]
fn amounts_past_every_limit_fit_nowhere_and_can_be_booked() {
    let huge =
        json!({"spec": {"containers": [container("main", json!({"cpu": "9E", "a.b/c": "1e99"}))]}});
    let vast = node("n", 1).with(json!({"status": {"allocatable": {"cpu": "8E", "a.b/c": "8E"}}}));
    let mut rig = Rig::new([vast, pod("huge", 1).with(huge.clone())]);
    rig.run_for(2);
    rig.assert_waits("huge", "could never fit");
    rig.create([foreign("hog", 1, "n").with(huge), pod("small", 1)]);
    rig.run_for(2);
    rig.assert_waits("small", "tasks use the cpus");
}

#[test]
fn a_node_is_used_only_while_it_is_ready_open_and_tolerated() {
    for (closed, why) in [
        (json!({"spec": {"unschedulable": true}}), "deactivated"),
        (
            json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}),
            "deactivated",
        ),
        (
            json!({"spec": {"taints": [{"key": "k", "value": "v", "effect": "NoExecute"}]}}),
            "k=v:NoExecute",
        ),
        (json!({"status": {"allocatable": {"pods": "0"}}}), "pods"),
    ] {
        let mut rig = Rig::new([node("n", 4)]);
        rig.patch("n", closed);
        rig.create([pod("p", 1)]);
        rig.run_for(2);
        rig.assert_waits("p", why);
        rig.patch("n", node("n", 4).with(json!({"spec": null})));
        rig.run_for(0);
        assert_eq!(rig.bound(), ["p"]);
    }
}

#[test]
fn a_port_that_two_bound_pods_share_is_free_only_when_both_have_gone() {
    let on_80 = |pod| with_port(pod, 80, "TCP");
    let mut rig = Rig::new([
        node("n", 8),
        on_80(foreign("a", 1, "n")),
        on_80(foreign("b", 1, "n")),
    ]);
    rig.create([on_80(pod("tcp", 1)), with_port(pod("udp", 1), 80, "UDP")]);
    for (leaving, bound) in [("a", ["b", "udp"]), ("b", ["tcp", "udp"])] {
        rig.run_for(0);
        rig.delete(leaving);
        rig.run_for(0);
        assert_eq!(rig.bound(), bound);
    }
}

#[test]
fn another_pods_anti_affinity_keeps_ours_out_of_its_zone_for_as_long_as_it_is_there() {
    let in_zone = |name, zone| labelled(node(name, 2), "zone", zone);
    let mut rig = Rig::new([
        in_zone("a1", "a"),
        in_zone("a2", "a"),
        in_zone("b1", "b"),
        namespace("other"),
    ]);
    rig.create([with_anti_affinity(
        foreign("db", 2, "a1"),
        term("web", "zone"),
    )]);
    let web = |name| labelled(pod(name, 2), "app", "web");
    rig.create([web("first"), web("second")]);
    rig.run_for(2);
    assert_eq!(rig.node_of("first"), Some("b1"));
    assert_eq!(rig.node_of("second"), None);

    rig.create([in_namespace(web("elsewhere"), "other")]);
    rig.run_for(0);
    assert_eq!(rig.node_of("elsewhere"), Some("a2"));
    rig.delete("db");
    rig.run_for(0);
    assert_eq!(rig.node_of("second"), Some("a1"));
}

#[test]
fn a_namespace_chooses_the_role_of_all_its_pods() {
    let mut rig = Rig::with_policy("quota.small.limits = 'cpus:2'", [node("n", 8)]);
    rig.create([annotated(namespace("team"), "apportion/role", "small")]);
    let greedy = annotated(pod("greedy", 1), "apportion/role", "default");
    rig.create([foreign("daemon", 2, "n"), greedy].map(|pod| in_namespace(pod, "team")));
    rig.run_for(2);
    rig.assert_waits("greedy", "quota limit of small");

    rig.patch("team", annotated(json!({}), "apportion/role", "a b"));
    rig.run_for(10);
    rig.assert_waits("greedy", "annotation apportion/role is no role");
    rig.patch("team", json!({"metadata": {"annotations": null}}));
    rig.run_for(0);
    assert_eq!(rig.bound(), ["daemon", "greedy"]);
    let agent = rig.allocator.agents().next().unwrap();
    assert!(
        agent
            .holds()
            .iter()
            .map(|hold| hold.role().as_str())
            .eq(["team", "team"])
    );
}

#[test]
fn deadlines_give_a_start_and_let_short_pods_in_before_it() {
    let lasting = |name, cpus, seconds: u32| {
        pod(name, cpus).with(json!({"spec": {"activeDeadlineSeconds": seconds}}))
    };
    let mut rig = Rig::new([node("n", 4), lasting("running", 2, 3600)]);
    rig.run_for(0);
    rig.create([lasting("wide", 4, 3600)]);
    rig.run_for(80);
    rig.assert_waits("wide", "it starts by 2027-01-15T09:00:00Z at the latest");
    rig.create([lasting("long", 1, 7200), lasting("short", 1, 60)]);
    rig.run_for(2);
    assert_eq!(rig.bound(), ["running", "short"]);
}

#[test]
fn pods_are_told_at_a_bounded_rate_and_only_news() {
    let mut rig = Rig::new([node("n", 1)]);
    rig.create((0..200).map(|number| pod(&format!("p{number}"), 2)));
    assert_eq!(rig.run_for(2).len(), 21);
    assert_eq!(rig.run_for(10).len(), 179);
    assert_eq!(rig.run_for(600), []);
    rig.fail_over();
    assert_eq!(rig.run_for(30), []);
}
