//! Nodes and pods as JSON, for the benchmark and the tests.

use serde_json::{Value as Json, json};

pub(crate) trait With {
    /// Lays `changes` over it, field by field. A list is replaced whole.
    fn with(self, changes: Json) -> Json;
}

impl With for Json {
    fn with(self, changes: Json) -> Json {
        let (Json::Object(mut fields), Json::Object(changes)) = (self, &changes) else {
            return changes;
        };
        for (key, change) in changes {
            let former = fields.remove(key).unwrap_or_default();
            fields.insert(key.clone(), former.with(change.clone()));
        }
        Json::Object(fields)
    }
}

/// A ready node, whose label `host` has its name.
pub(crate) fn node(name: &str, cpus: u32) -> Json {
    let amounts = json!({"cpu": cpus.to_string(), "memory": "256Gi", "pods": "110"});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"host": name}},
        "status": {"allocatable": amounts, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

pub(crate) fn container(name: &str, requests: Json) -> Json {
    json!({"name": name, "image": "pause", "resources": {"requests": requests}})
}

/// A pod that waits for us. It is gone as soon as it is deleted, although no kubelet says that it has stopped.
pub(crate) fn pod(name: &str, cpus: u32) -> Json {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "schedulerName": "apportion",
            "terminationGracePeriodSeconds": 0,
            "containers": [container("main", json!({"cpu": cpus.to_string(), "memory": "64Mi"}))],
        },
    })
}
