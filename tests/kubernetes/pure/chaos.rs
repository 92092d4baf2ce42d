//! Random changes, late watches, failed calls and failovers.

use std::collections::BTreeMap;
use std::time::Duration;

use apportion::Resources;
use rand::RngExt;
use rand::seq::IteratorRandom;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value as Json, json};

use super::evictions::at_priority;
use super::rig::{Rig, name_of, translate};
use crate::kubernetes::scheduler::{Action, Answer, Call};
use crate::kubernetes::translate::Pod;
use crate::objects::{node, pod};
use crate::pods::*;

const NODES: [&str; 4] = ["a", "b", "c", "d"];
const CPUS: u32 = 6;

fn new_work(random: &mut ChaCha8Rng, name: &str) -> Vec<Json> {
    let cpus = random.random_range(1..4);
    let pods = match random.random_range(0..5) {
        0 => gang(name, 3, cpus),
        1 => gang(name, 4, 1)
            .into_iter()
            .map(|pod| annotated(pod, "apportion/min-size", "2"))
            .collect(),
        2 => vec![with_port(pod(name, cpus), 80, "TCP")],
        _ => vec![pod(name, cpus)],
    };
    let (priority, is_preemptible, is_in_team) =
        (random.random_range(0..3), random.random(), random.random());
    let finish = |pod| {
        let pod = if is_preemptible {
            preemptible(pod)
        } else {
            pod
        };
        at_priority(
            in_namespace(pod, if is_in_team { "team" } else { "default" }),
            priority,
        )
    };
    pods.into_iter().map(finish).collect()
}

/// Nothing here takes room, so only the scheduler can overfill a node.
fn disturb(rig: &mut Rig, random: &mut ChaCha8Rng, name: &str) {
    let some_node = NODES[random.random_range(0..NODES.len())];
    let some_pod = rig.pods().map(|pod| name_of(pod).to_owned()).choose(random);
    match (random.random_range(0..10), some_pod) {
        (0..4, _) => rig.create(new_work(random, name)),
        (4, Some(pod)) => rig.delete(&pod),
        (5, Some(pod)) => rig.patch(&pod, labelled(json!({}), "changed", name)),
        (6, _) => rig.patch(
            some_node,
            json!({"spec": {"unschedulable": random.random_bool(0.3)}}),
        ),
        (7, _) => rig.patch(
            "team",
            annotated(
                json!({}),
                "apportion/role",
                ["x", "y", "no role"][random.random_range(0..3)],
            ),
        ),
        (8, _) => {
            rig.delete(some_node);
            rig.create([node(some_node, CPUS)]);
        }
        _ => rig.list_pods(),
    }
}

fn used_on(rig: &Rig, node: &str) -> Resources {
    let pods = rig.pods().filter(|pod| pod["spec"]["nodeName"] == node);
    pods.fold(Resources::new(), |used, pod| {
        let size = translate(pod.clone()).unwrap().size;
        assert!(
            !used.ranges("ports").intersects(&size.ranges("ports")),
            "a port is used twice on {node}"
        );
        &used + &size
    })
}

fn answer(rig: &mut Rig, random: &mut ChaCha8Rng, call: &Call) {
    let answer = match random.random_range(0..12) {
        0 => Answer::Busy,
        1 | 2 => Answer::Failed("by chance".into()),
        _ => rig.perform(call),
    };
    rig.scheduler.answer(call, answer, rig.now);
    if let Action::Bind { node } = &call.action {
        assert!(
            used_on(rig, node).scalar("cpus").to_f64() <= CPUS.into(),
            "{call:?} overfills its node"
        );
    }
}

fn deliver(rig: &mut Rig, most: usize) {
    let delayed = rig.delayed.as_mut().unwrap();
    for change in delayed.drain(..most.min(delayed.len())) {
        rig.scheduler.apply(change);
    }
}

fn assert_not_lost(rig: &Rig, pod: &Pod) {
    let fits = rig
        .allocator
        .agents()
        .any(|agent| agent.free().contains(&pod.size));
    assert!(
        pod.node.is_some() || !fits,
        "{} was lost: {:?}",
        pod.name,
        pod.message
    );
}

fn assert_at_rest(rig: &Rig) {
    for agent in rig.allocator.agents() {
        assert_eq!(
            agent.used().unallocated(),
            used_on(rig, agent.name()),
            "the books of {}",
            agent.name()
        );
    }
    let mut gangs: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for pod in rig.pods().filter_map(|pod| translate(pod.clone())) {
        if let Some(gang) = &pod.gang {
            gangs.entry(gang.name.clone()).or_default().push(pod);
        } else {
            assert_not_lost(rig, &pod);
        }
    }
    for (name, members) in gangs {
        let terms = members[0].gang.as_ref().unwrap();
        let bound = members.iter().filter(|pod| pod.node.is_some()).count();
        for pod in members.iter().filter(|_| bound > 0) {
            assert_not_lost(rig, pod);
        }
        let has_lost_none = members.len() == terms.size;
        assert!(
            !has_lost_none || bound == 0 || bound >= terms.min_size,
            "{name} is half bound"
        );
    }
}

#[test]
fn no_node_is_overfilled_and_nothing_is_lost() {
    for mut random in crate::seeded(60) {
        // Nothing saves up, so in the end whatever fits must have been placed.
        let mut rig = Rig::with_policy("allocator.save_up_after = '1000h'", [namespace("team")]);
        rig.create(NODES.map(|name| node(name, CPUS)));
        rig.delayed = Some(Vec::new());
        let mut on_their_way = Vec::new();
        for turn in 0..300 {
            match random.random_range(0..100) {
                0..15 => disturb(&mut rig, &mut random, &format!("w{turn}")),
                15..35 => deliver(&mut rig, random.random_range(1..8)),
                35..65 => on_their_way.extend(rig.step(random.random_range(0..4))),
                65..93 if !on_their_way.is_empty() => {
                    let call = on_their_way.swap_remove(random.random_range(0..on_their_way.len()));
                    answer(&mut rig, &mut random, &call);
                }
                99 => {
                    on_their_way
                        .drain(..)
                        .for_each(|call| answer(&mut rig, &mut random, &call));
                    rig.fail_over();
                }
                _ => rig.now += Duration::from_secs(random.random_range(0..4)),
            }
        }
        deliver(&mut rig, usize::MAX);
        rig.delayed = None;
        rig.complete(&on_their_way);
        rig.patch("team", annotated(json!({}), "apportion/role", "x"));
        for name in NODES {
            rig.patch(name, json!({"spec": null}));
        }
        rig.run_for(200);
        assert_at_rest(&rig);
    }
}
