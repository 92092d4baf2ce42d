//! Making room.

use serde_json::{Value as Json, json};

use super::rig::Rig;
use crate::kubernetes::scheduler::{Action, Answer};
use crate::objects::{With, node, pod};
use crate::pods::*;

pub(super) fn at_priority(pod: Json, priority: i32) -> Json {
    pod.with(json!({"spec": {"priority": priority}}))
}

#[test]
fn room_is_free_only_when_the_victim_has_gone() {
    let mut rig = Rig::new([node("n", 2), preemptible(pod("victim", 1)), pod("firm", 1)]);
    rig.run_for(0);
    rig.create([at_priority(pod("urgent", 1), 1)]);
    let calls = rig.step(9);
    assert!(
        calls
            .iter()
            .map(|call| (&*call.name, &call.action))
            .eq([("victim", &Action::Evict)])
    );
    rig.scheduler.answer(&calls[0], Answer::Done, rig.now);
    rig.patch(
        "victim",
        json!({"metadata": {"deletionTimestamp": "2027-01-15T08:00:30Z"}}),
    );
    rig.fail_over();
    rig.run_for(20);
    rig.assert_waits("urgent", "waits for evicted tasks");
    rig.delete("victim");
    rig.run_for(0);
    assert_eq!(rig.bound(), ["firm", "urgent"]);
}

#[test]
fn a_victim_that_a_budget_protects_is_passed_over_and_tried_again_later() {
    let mut rig = Rig::new([
        node("n", 2),
        preemptible(pod("guarded", 1)),
        at_priority(preemptible(pod("other", 1)), 1),
    ]);
    rig.refused = vec!["guarded"];
    rig.run_for(0);
    rig.create(["urgent-0", "urgent-1"].map(|name| at_priority(pod(name, 1), 2)));
    rig.run_for(2);
    assert_eq!(rig.bound().len(), 2);
    assert!(rig.objects.contains_key("guarded") && !rig.objects.contains_key("other"));
    rig.refused.clear();
    rig.run_for(61);
    assert_eq!(rig.bound(), ["urgent-0", "urgent-1"]);
}

#[test]
fn a_victim_that_is_not_bound_yet_only_loses_its_place() {
    let mut rig = Rig::new([node("n", 1), preemptible(pod("victim", 1))]);
    rig.step(0);
    rig.create([at_priority(pod("urgent", 1), 1)]);
    rig.run_for(2);
    assert_eq!(rig.bound(), ["urgent"]);
    rig.assert_waits("victim", "cpus");
}
