//! Between a pod's placement and its binding.

use serde_json::json;

use super::rig::Rig;
use crate::kubernetes::scheduler::{Answer, Change, Update};
use crate::objects::{node, pod};
use crate::pods::*;

#[test]
fn a_placement_is_called_off_by_any_change_that_makes_it_wrong() {
    let changes: [fn(&mut Rig); 7] = [
        |rig| rig.create([foreign("other", 3, "n")]),
        |rig| rig.create([with_port(foreign("other", 1, "n"), 80, "TCP")]),
        |rig| {
            rig.create([with_anti_affinity(
                foreign("other", 1, "n"),
                term("web", "host"),
            )])
        },
        |rig| rig.patch("n", json!({"spec": {"unschedulable": true}})),
        |rig| rig.patch("n", node("n", 1)),
        |rig| rig.patch("p", pod("p", 5)),
        |rig| rig.delete("n"),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        // With room for one call, the binding is on its way during the change, and is then turned away.
        for room in [0, 1] {
            let mut rig = Rig::new([
                node("n", 4),
                labelled(with_port(pod("p", 2), 80, "TCP"), "app", "web"),
            ]);
            let calls = rig.step(room);
            change(&mut rig);
            rig.step(0);
            for call in &calls {
                rig.scheduler.answer(call, Answer::Busy, rig.now);
            }
            rig.run_for(5);
            assert_eq!(rig.node_of("p"), None, "change {number}, room {room}");
        }
    }
}

#[test]
fn a_pod_whose_binding_keeps_failing_gives_up_its_room_and_backs_off() {
    let mut rig = Rig::new([node("n", 1), pod("cursed", 1), pod("next", 1)]);
    rig.refused = vec!["cursed"];
    rig.run_for(0);
    assert_eq!(rig.bound(), ["next"]);
    rig.delete("next");
    assert!(rig.run_for(300).len() < 25);
    rig.assert_waits(
        "cursed",
        "its binding failed, and will be tried again: it is forbidden",
    );
    rig.refused.clear();
    rig.run_for(60);
    assert_eq!(rig.bound(), ["cursed"]);
}

#[test]
fn a_busy_server_gets_a_pause_and_the_pod_keeps_its_room() {
    let mut rig = Rig::new([node("n", 1), pod("first", 1), pod("second", 1)]);
    let calls = rig.step(1);
    rig.scheduler.answer(&calls[0], Answer::Busy, rig.now);
    assert_eq!(rig.run_for(0), []);
    assert!(rig.run_for(1).contains(&calls[0]));
}

#[test]
fn a_list_that_is_older_than_a_binding_does_not_undo_it() {
    let mut rig = Rig::new([node("n", 1), pod("first", 1), pod("second", 1)]);
    let calls = rig.step(1);
    rig.scheduler.answer(&calls[0], Answer::Done, rig.now);
    rig.patch("first", labelled(json!({}), "still", "unbound"));
    rig.list_pods();
    assert_eq!(rig.run_for(0), []);
}

#[test]
fn nothing_is_decided_until_an_interrupted_watch_has_listed_again() {
    let mut rig = Rig::new([node("n", 1), pod("p", 1)]);
    rig.step(0);
    rig.deliver(Change::Pods(Update::Interrupted));
    assert_eq!(rig.run_for(5), []);

    // Meanwhile the pod is made again under its name.
    rig.delayed = Some(Vec::new());
    rig.delete("p");
    rig.create([pod("p", 1)]);
    rig.delayed = None;
    rig.list_pods();
    assert_eq!(rig.run_for(0).len(), 1);
    assert_eq!(rig.bound(), ["p"]);
}

#[test]
fn nothing_is_decided_until_all_of_a_large_cluster_is_booked() {
    let mut rig = Rig::new([pod("p", 1)]);
    for number in 0..40 {
        let name = format!("n{number}");
        rig.create([node(&name, 30)]);
        rig.create((0..30).map(|each| foreign(&format!("{name}-{each}"), 1, &name)));
    }
    let step = rig.scheduler.step(9, rig.now);
    assert_eq!((step.calls, step.next), (Vec::new(), Some(rig.now)));
    rig.run_for(2);
    rig.assert_waits("p", "tasks use the cpus");
}
