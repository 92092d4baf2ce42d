//! Looking at a real cluster, and at a running scheduler.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::control_plane::{ControlPlane, Process, wait_for};

pub(super) const PODS: &str = "/api/v1/namespaces/default/pods";

impl ControlPlane {
    pub(super) fn list(&self, path: &str) -> Vec<Json> {
        serde_json::from_value(self.send("GET", path, &Json::Null)["items"].take()).unwrap()
    }

    /// Of all namespaces, by name.
    pub(super) fn pods(&self) -> BTreeMap<String, Json> {
        let named = |pod: Json| (pod["metadata"]["name"].as_str().unwrap().to_owned(), pod);
        self.list("/api/v1/pods").into_iter().map(named).collect()
    }

    /// The node of each bound pod.
    pub(super) fn bound(&self) -> BTreeMap<String, String> {
        let pods = self.pods().into_iter();
        pods.filter_map(|(name, pod)| Some((name, pod["spec"]["nodeName"].as_str()?.to_owned())))
            .collect()
    }

    #[track_caller]
    pub(super) fn wait_until_bound(&self, pods: &[&str]) {
        wait_for(&format!("exactly {pods:?} to be bound"), || {
            self.bound().keys().eq(pods).then_some(())
        });
    }

    #[track_caller]
    pub(super) fn wait_until_told(&self, pod: &str, why: &str) {
        wait_for(&format!("{pod} to be told {why:?}"), || {
            why_it_waits(self.pods().get(pod)?)?
                .contains(why)
                .then_some(())
        });
    }

    /// Waits until each pod is bound, or has been told why not.
    #[track_caller]
    pub(super) fn wait_until_decided(&self) {
        let is_decided =
            |pod: &Json| pod["spec"]["nodeName"].is_string() || why_it_waits(pod).is_some();
        wait_for("a decision on each pod", || {
            self.pods().values().all(is_decided).then_some(())
        });
    }

    /// Every pod has 1 cpu, and the nodes are to end up exactly full.
    #[track_caller]
    pub(super) fn assert_fills(&self, nodes: usize, cpus: usize) {
        wait_for("the nodes to fill", || {
            (self.bound().len() >= nodes * cpus).then_some(())
        });
        self.wait_until_decided();
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        for node in self.bound().into_values() {
            *counts.entry(node).or_default() += 1;
        }
        assert!(counts.values().all(|&count| count == cpus), "{counts:?}");
    }

    /// As a kubelet would.
    pub(super) fn set_phase(&self, pod: &str, phase: &str) {
        let status = json!({"status": {"phase": phase, "conditions": [{"type": "Ready", "status": "True"}]}});
        self.send("PATCH", &format!("{PODS}/{pod}/status"), &status);
    }
}

fn why_it_waits(pod: &Json) -> Option<&str> {
    let mut conditions = pod["status"]["conditions"].as_array()?.iter();
    let scheduled =
        conditions.find(|each| each["type"] == "PodScheduled" && each["status"] == "False")?;
    scheduled["message"]
        .as_str()
        .filter(|_| scheduled["reason"] == "Unschedulable")
}

impl Process {
    /// The whole response.
    pub(super) fn get(&self, path: &str) -> String {
        let address = wait_for("its address", || {
            self.log()
                .lines()
                .find_map(|line| Some(line.strip_prefix("listening on http://")?.to_owned()))
        });
        let mut stream = TcpStream::connect(address).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    #[track_caller]
    pub(super) fn wait_until_it_says(&self, health: &str) {
        wait_for(health, || {
            self.get("/health").contains(health).then_some(())
        });
    }

    pub(super) fn signal(&self, name: &str) {
        let status = Command::new("sh")
            .args(["-c", &format!("kill -s {name} {}", self.child.id())])
            .status();
        assert!(status.unwrap().success());
    }
}
