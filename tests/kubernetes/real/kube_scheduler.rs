//! Random pods and nodes, for both us and the real kube-scheduler.
//!
//! The two choose differently among nodes that fit. So we place the pods first, and it then gets each one
//! pinned to the node that we chose. It must bind them all, and then none of those that we left waiting.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value as Json, json};

use super::control_plane::{ControlPlane, wait_for};
use crate::objects::{With, container, node, pod};
use crate::pods::*;

const NODES: usize = 24;
const NAMESPACES: [&str; 2] = ["default", "other"];
const ZONES: [&str; 4] = ["a", "b", "c", ""];
const APPS: [&str; 3] = ["web", "db", "batch"];

struct Dice(ChaCha8Rng);

impl Dice {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices.choose(&mut self.0).unwrap()
    }

    fn one_in(&mut self, cases: u32) -> bool {
        self.0.random_ratio(1, cases)
    }

    fn up_to(&mut self, most: usize, mut make: impl FnMut(&mut Self, usize) -> Json) -> Vec<Json> {
        (0..self.0.random_range(0..=most))
            .map(|number| make(self, number))
            .collect()
    }

    fn node_name(&mut self) -> String {
        format!("n{}", self.0.random_range(0..NODES))
    }

    fn node(&mut self, number: usize) -> Json {
        let mut node = node(&format!("n{number}"), self.0.random_range(4..16));
        for (key, values) in [
            ("zone", &ZONES[..]),
            ("generation", &["1", "2", "03", "10", "new"]),
        ] {
            if !self.one_in(5) {
                node = labelled(node, key, self.pick(values));
            }
        }
        let taints = self.up_to(1, |dice, _| {
            json!({"key": dice.pick(&["gpu", "spot"]), "value": dice.pick(&["", "x"]), "effect": dice.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"])})
        });
        let allocatable = json!({
            "memory": self.pick(&["4Gi", "8Gi", "16384Mi"]),
            "ephemeral-storage": self.pick(&["2Gi", "50Gi"]),
            "pods": self.pick(&["3", "8", "110"]),
            "nvidia.com/gpu": self.pick(&["0", "2", "8"]),
            "amd.com/gpu": self.pick(&["0", "0", "4"]),
        });
        node.with(json!({"spec": {"taints": taints}, "status": {"allocatable": allocatable}}))
    }

    fn container(&mut self, name: &str) -> Json {
        let requests = json!({"cpu": self.pick(&["0", "250m", "1", "1.5"]), "memory": self.pick(&["0", "512Mi", "1.5Gi"])});
        let mut container = container(name, requests);
        if self.one_in(4) {
            let resource = self.pick(&["nvidia.com/gpu", "amd.com/gpu", "ephemeral-storage"]);
            let amount = if resource == "ephemeral-storage" {
                "1Gi"
            } else {
                "1"
            };
            container["resources"]["limits"] = json!({resource: amount});
        }
        container
    }

    fn requirement(&mut self) -> Json {
        let (key, operator, values) =
            match self.pick(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]) {
                operator @ ("In" | "NotIn") => {
                    ("zone", operator, vec![self.pick(&ZONES), self.pick(&ZONES)])
                }
                operator @ ("Gt" | "Lt") => (
                    "generation",
                    operator,
                    vec![self.pick(&["2", "3", "9", "new"])],
                ),
                operator => (self.pick(&["zone", "generation"]), operator, Vec::new()),
            };
        json!({"key": key, "operator": operator, "values": values})
    }

    fn node_term(&mut self) -> Json {
        let field = self.one_in(4).then(|| json!({"key": "metadata.name", "operator": self.pick(&["In", "NotIn"]), "values": [self.node_name()]}));
        json!({"matchExpressions": self.up_to(2, |dice, _| dice.requirement()), "matchFields": Vec::from_iter(field)})
    }

    fn toleration(&mut self) -> Json {
        let test = match self.pick(&["gpu", "gpu", "spot", "spot", ""]) {
            key if key.is_empty() || self.one_in(2) => json!({"key": key, "operator": "Exists"}),
            key => json!({"key": key, "value": self.pick(&["", "x"])}),
        };
        test.with(json!({"effect": self.pick(&["", "NoSchedule", "NoExecute"])}))
    }

    fn pod(&mut self, name: &str) -> Json {
        let mut containers = self.up_to(1, |dice, _| dice.container("second"));
        containers.push(self.container("main"));
        let init = self.up_to(2, |dice, number| {
            let policy = dice.one_in(2).then_some("Always");
            dice.container(&format!("init-{number}"))
                .with(json!({"restartPolicy": policy}))
        });
        let mut pod = pod(name, 0).with(json!({"spec": {
            "containers": containers,
            "initContainers": init,
            "runtimeClassName": self.one_in(5).then_some("heavy"),
            "tolerations": self.up_to(2, |dice, _| dice.toleration()),
            "nodeSelector": self.one_in(6).then(|| json!({"zone": self.pick(&ZONES)})),
            "resources": self.one_in(8).then(|| json!({"requests": {"cpu": "6"}})),
        }}));
        if self.one_in(2) {
            let mut terms = self.up_to(1, |dice, _| dice.node_term());
            terms.push(self.node_term());
            pod = with_node_affinity(pod, terms.into());
        }
        if self.one_in(3) {
            pod = with_port(pod, self.0.random_range(80..82), self.pick(&["TCP", "UDP"]));
        }
        in_namespace(
            labelled(pod, "app", self.pick(&APPS)),
            self.pick(&NAMESPACES),
        )
    }

    fn bound_pod(&mut self, name: &str) -> Json {
        let pod = self
            .pod(name)
            .with(json!({"spec": {"nodeName": self.node_name(), "schedulerName": "nobody"}}));
        let changes = match self.0.random_range(0..12) {
            0 => json!({}),
            1 => json!({"namespaces": ["other"]}),
            2 => json!({"namespaceSelector": {}}),
            3 => {
                json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}}})
            }
            4 => json!({"labelSelector": {"matchLabels": null}, "mismatchLabelKeys": ["app"]}),
            5 => json!({"labelSelector": null}),
            _ => return pod,
        };
        let term = term(
            self.pick(&APPS),
            self.pick(&["host", "host", "host", "zone"]),
        );
        with_anti_affinity(pod, term.with(changes))
    }
}

#[test]
fn we_bind_no_pod_that_it_refuses_and_leave_none_that_it_binds() {
    for random in crate::seeded(3) {
        let (plane, mut dice) = (ControlPlane::start(), Dice(random));
        let class = json!({"metadata": {"name": "heavy"}, "handler": "vm", "overhead": {"podFixed": {"cpu": "750m", "memory": "1Gi"}}});
        plane.send("POST", "/apis/node.k8s.io/v1/runtimeclasses", &class);
        plane.create([namespace("other")]);
        plane.create((0..NODES).map(|number| dice.node(number)));
        plane.create((0..20).map(|number| dice.bound_pod(&format!("bound-{number}"))));
        let pods: Vec<_> = (0..130)
            .map(|number| (format!("p{number}"), dice.pod(&format!("p{number}"))))
            .collect();

        plane.create(pods.iter().map(|(_, pod)| pod.clone()));
        let scheduler = plane.spawn_apportion("apportion", &[]);
        plane.wait_until_decided();
        drop(scheduler);
        let ours = plane.bound();
        let (placed, left): (Vec<_>, Vec<_>) = pods
            .into_iter()
            .partition(|(name, _)| ours.contains_key(name));
        println!("we placed {}, and left {}", placed.len(), left.len());
        assert!(placed.len() >= 30 && left.len() >= 30);

        for namespace in NAMESPACES {
            plane.send("DELETE", &format!("/api/v1/namespaces/{namespace}/pods?fieldSelector=spec.schedulerName%3Dapportion"), &Json::Null);
        }
        wait_for("our pods to go", || {
            (plane.pods().len() == 20).then_some(())
        });
        let _theirs = plane.spawn_kube_scheduler();
        let pinned = placed
            .into_iter()
            .map(|(name, pod)| pod.with(json!({"spec": {"nodeSelector": {"host": ours[&name]}}})));
        for pods in [
            Vec::from_iter(pinned),
            left.into_iter().map(|(_, pod)| pod).collect(),
        ] {
            plane.create(
                pods.into_iter()
                    .map(|pod| pod.with(json!({"spec": {"schedulerName": "default-scheduler"}}))),
            );
            plane.wait_until_decided();
            let theirs = plane.bound();
            for (name, pod) in plane.pods() {
                assert_eq!(theirs.get(&name), ours.get(&name), "{pod}");
            }
        }
    }
}
