//! Pods that start together.

use serde_json::{Value as Json, json};

use super::evictions::at_priority;
use super::rig::Rig;
use crate::objects::{With, node, pod};
use crate::pods::*;

fn elastic(size: usize, min_size: &str) -> Vec<Json> {
    let members = gang("g", size, 1).into_iter();
    members
        .map(|pod| preemptible(annotated(pod, "apportion/min-size", min_size)))
        .collect()
}

#[test]
fn a_gang_waits_for_all_its_pods_and_for_room_for_all() {
    let mut members = gang("g", 3, 2);
    let last = members.pop();
    let mut rig = Rig::new([node("a", 4)].into_iter().chain(members));
    rig.run_for(2);
    rig.assert_waits("g-0", "its gang has 2 of the 3 pods");
    rig.create(last);
    rig.run_for(10);
    rig.assert_waits("g-0", "2 of the gang's 3");
    rig.create([
        node("b", 2),
        in_gang(pod("g-3", 2), "g", 3),
        in_gang(pod("odd", 2), "g", 4),
    ]);
    rig.run_for(2);
    assert_eq!(rig.bound(), ["g-0", "g-1", "g-2"]);
    rig.assert_waits("g-3", "has all its 3 pods");
    rig.assert_waits("odd", "must be as on g-0");
}

#[test]
fn unlike_pods_each_keep_to_their_own_tolerations_and_all_to_one_rack() {
    let in_rack = |name, cpus, rack| labelled(node(name, cpus), "rack", rack);
    let tainted = |node: Json| {
        node.with(json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}))
    };
    let mut rig = Rig::new([
        tainted(in_rack("gpu-1", 9, "1")),
        tainted(in_rack("gpu-2", 9, "2")),
        in_rack("cpu-2", 3, "2"),
    ]);
    let worker = |name| {
        pod(name, 4).with(json!({"spec": {"tolerations": [{"key": "gpu", "operator": "Exists"}]}}))
    };
    let members = [worker("w0"), worker("w1"), pod("launcher", 1)];
    rig.create(members.map(|pod| annotated(in_gang(pod, "g", 3), "apportion/same", "rack")));
    rig.run_for(0);
    assert_eq!(
        ["w0", "w1", "launcher"].map(|pod| rig.node_of(pod).unwrap()),
        ["gpu-2", "gpu-2", "cpu-2"]
    );
}

#[test]
fn near_takes_the_rack_that_holds_the_gang() {
    let racks = [("a", "1"), ("b", "2"), ("c", "3"), ("d", "2"), ("e", "4")];
    let mut rig = Rig::new(
        racks.map(|(name, rack)| labelled(labelled(node(name, 1), "rack", rack), "zone", "z")),
    );
    rig.create(
        gang("g", 2, 1)
            .into_iter()
            .map(|pod| annotated(pod, "apportion/near", "rack, zone")),
    );
    rig.run_for(0);
    let mut nodes = ["g-0", "g-1"].map(|pod| rig.node_of(pod).unwrap());
    nodes.sort_unstable();
    assert_eq!(nodes, ["b", "d"]);
}

#[test]
fn a_gang_that_loses_a_place_before_its_first_binding_binds_nothing() {
    let mut rig = Rig::new(
        [node("a", 1), node("b", 1)]
            .into_iter()
            .chain(gang("g", 2, 1)),
    );
    rig.step(0);
    rig.create([foreign("other", 1, "a")]);
    rig.run_for(60);
    assert_eq!(rig.bound(), ["other"]);
    assert_eq!(rig.pods().count(), 3);
}

#[test]
fn a_half_bound_gang_is_finished_elsewhere_or_evicted_whoever_leads() {
    for (fails_over, has_spare) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut rig = Rig::new(
            [node("a", 1), node("b", 1)]
                .into_iter()
                .chain(gang("g", 2, 1)),
        );
        let calls = rig.step(1);
        rig.complete(&calls);
        let unused = if rig.node_of(&calls[0].name) == Some("a") {
            "b"
        } else {
            "a"
        };
        rig.delete(unused);
        if fails_over {
            rig.fail_over();
        }
        rig.run_for(29);
        assert_eq!(rig.bound().len(), 1);
        rig.create(has_spare.then(|| node("spare", 1)));
        rig.run_for(2);
        assert_eq!(rig.bound().len(), if has_spare { 2 } else { 0 });
    }
}

#[test]
fn a_gang_whose_pods_finish_one_by_one_is_left_alone() {
    let mut rig = Rig::new([node("n", 3)].into_iter().chain(gang("g", 3, 1)));
    rig.run_for(5);
    rig.patch("g-0", json!({"status": {"phase": "Succeeded"}}));
    rig.create([in_gang(pod("too-large", 2), "g", 3)]);
    rig.run_for(60);
    rig.fail_over();
    rig.run_for(60);
    assert_eq!(rig.bound(), ["g-0", "g-1", "g-2"]);
}

#[test]
fn an_elastic_gang_grows_shrinks_to_its_minimum_and_then_goes_whole() {
    for fails_over in [false, true] {
        let mut rig = Rig::new([node("a", 3)].into_iter().chain(elastic(4, "2")));
        rig.run_for(0);
        assert_eq!(rig.bound().len(), 3);
        if fails_over {
            rig.fail_over();
        }
        rig.create([node("b", 1)]);
        rig.run_for(0);
        for (number, left) in [3, 2, 0].into_iter().enumerate() {
            rig.create([at_priority(pod(&format!("urgent-{number}"), 1), 1)]);
            rig.run_for(2);
            assert_eq!(
                rig.bound()
                    .iter()
                    .filter(|name| name.starts_with("g-"))
                    .count(),
                left
            );
        }
    }
}

#[test]
fn a_gang_still_grows_after_its_node_has_been_away() {
    let mut rig = Rig::new([node("a", 2)].into_iter().chain(elastic(3, "2")));
    rig.run_for(2);
    rig.delete("a");
    rig.run_for(0);
    rig.create([node("a", 3)]);
    rig.run_for(0);
    rig.run_for(10);
    assert_eq!(rig.bound().len(), 3);
}

#[test]
fn a_replacement_is_part_of_the_minimum() {
    let mut rig = Rig::new([node("n", 2)].into_iter().chain(elastic(2, "2")));
    rig.run_for(0);
    rig.delete("g-1");
    rig.create(elastic(2, "2").pop());
    rig.run_for(0);
    assert_eq!(rig.bound(), ["g-0", "g-1"]);
    rig.create([at_priority(pod("urgent", 1), 1)]);
    rig.run_for(0);
    assert_eq!(rig.bound(), ["urgent"]);
}
