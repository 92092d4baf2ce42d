//! What pods take and nodes have.

use apportion::Resources;
use serde_json::{Value as Json, from_value, json};

use super::rig::translate;
use crate::kubernetes::translate::Node;
use crate::objects::{With, container, node, pod};
use crate::pods::{foreign, preemptible};

fn cpus(name: &str, amount: &str) -> Json {
    container(name, json!({"cpu": amount}))
}

fn sidecar(name: &str, amount: &str) -> Json {
    cpus(name, amount).with(json!({"restartPolicy": "Always"}))
}

#[track_caller]
fn assert_size(changes: Json, expected: &str) {
    let size = translate(pod("p", 1).with(changes)).unwrap().size;
    assert_eq!(
        size,
        format!("{expected};pods:1").parse::<Resources>().unwrap()
    );
}

#[test]
fn an_init_container_runs_beside_the_sidecars_before_it_only() {
    let with_init = |init: Json| json!({"spec": {"containers": [cpus("a", "1"), cpus("b", "500m")], "initContainers": init}});
    assert_size(with_init(json!([])), "cpus:1.5");
    assert_size(with_init(json!([cpus("i", "4"), cpus("j", "3")])), "cpus:4");
    assert_size(
        with_init(json!([sidecar("s", "2"), cpus("i", "4")])),
        "cpus:6",
    );
    assert_size(
        with_init(json!([cpus("i", "4"), sidecar("s", "2")])),
        "cpus:4",
    );
    assert_size(
        with_init(json!([cpus("i", "3"), sidecar("s", "2")])),
        "cpus:3.5",
    );
}

#[test]
fn a_pods_own_request_replaces_its_containers_and_overhead_is_added() {
    let spec = json!({"resources": {"requests": {"cpu": "3"}}, "overhead": {"cpu": "250m", "memory": "1Gi"}});
    assert_size(json!({"spec": spec}), "cpus:3.25;mem:1088");
}

#[test]
fn a_resize_counts_at_the_larger_size_unless_it_cannot_happen() {
    let status = |cpus: &str| json!({"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": cpus, "memory": "64Mi"}}}]});
    assert_size(json!({"status": status("2")}), "cpus:2;mem:64");
    assert_size(json!({"status": status("500m")}), "cpus:1;mem:64");
    assert_size(
        json!({"status": {"allocatedResources": {"cpu": "3"}}}),
        "cpus:3;mem:64",
    );
    let refused = json!({"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]});
    assert_size(
        json!({"status": status("500m").with(refused)}),
        "cpus:0.5;mem:64",
    );
}

#[test]
fn requests_round_up_and_allocatable_rounds_down() {
    let amounts = json!({"cpu": "1500u", "memory": "1M", "ephemeral-storage": "1Gi", "hugepages-2Mi": "4Mi", "nvidia.com/gpu": "2"});
    let rest = "disk:1024;hugepages-2Mi:4;nvidia.com/gpu:2;gpus:2";
    assert_size(
        json!({"spec": {"containers": [container("main", amounts.clone())]}}),
        &format!("cpus:0.002;mem:0.954;{rest}"),
    );

    // A name that no pod can ask for must not be taken for one of the allocator's.
    let node = node("n", 1)
        .with(json!({"status": {"allocatable": amounts.with(json!({"mem": "5", "ports": "5"}))}}));
    let total = Node::new(from_value(node).unwrap()).total;
    let ports = "ports:[1-65535,100001-165535,200001-265535]";
    assert_eq!(
        total,
        format!("cpus:0.001;mem:0.953;pods:110;{rest};{ports}")
            .parse()
            .unwrap()
    );
}

#[test]
fn host_ports_are_those_of_containers_and_sidecars() {
    let listening = |container: Json, port: u16, protocol| {
        container.with(json!({"ports": [{"containerPort": 1, "hostPort": port, "protocol": protocol}, {"containerPort": 2}]}))
    };
    let init = json!([
        listening(cpus("i", "0"), 70, "TCP"),
        listening(sidecar("s", "0"), 53, "UDP")
    ]);
    let spec =
        json!({"containers": [listening(cpus("a", "0"), 53, "TCP")], "initContainers": init});
    assert_size(json!({"spec": spec}), "ports:[53-53,100053-100053]");
}

#[test]
fn only_pods_that_take_room_or_wait_for_us_are_kept() {
    for changes in [
        json!({"spec": {"schedulerName": "default-scheduler"}}),
        json!({"spec": {"schedulingGates": [{"name": "later"}]}}),
        json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}}),
        json!({"spec": {"nodeName": "n"}, "status": {"phase": "Succeeded"}}),
        json!({"spec": {"nodeName": "n"}, "status": {"phase": "Failed"}}),
    ] {
        assert_eq!(translate(pod("p", 1).with(changes)), None);
    }
    let ending = preemptible(foreign("p", 1, "n"))
        .with(json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}}));
    assert!(translate(ending).is_some_and(|pod| pod.is_ending && !pod.is_preemptible));
}
