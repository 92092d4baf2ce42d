//! Pods of the kinds that several tests need.

use serde_json::{Value as Json, json};

use crate::objects::{With, pod};

/// Another scheduler has bound it.
pub(crate) fn foreign(name: &str, cpus: u32, node: &str) -> Json {
    pod(name, cpus).with(json!({"spec": {"schedulerName": "default-scheduler", "nodeName": node}}))
}

pub(crate) fn labelled(pod: Json, key: &str, value: &str) -> Json {
    pod.with(json!({"metadata": {"labels": {key: value}}}))
}

pub(crate) fn annotated(pod: Json, key: &str, value: &str) -> Json {
    pod.with(json!({"metadata": {"annotations": {key: value}}}))
}

pub(crate) fn preemptible(pod: Json) -> Json {
    labelled(pod, "apportion/preemptible", "true")
}

pub(crate) fn in_namespace(pod: Json, namespace: &str) -> Json {
    pod.with(json!({"metadata": {"namespace": namespace}}))
}

pub(crate) fn in_gang(pod: Json, gang: &str, size: usize) -> Json {
    annotated(
        labelled(pod, "apportion/gang", gang),
        "apportion/gang-size",
        &size.to_string(),
    )
}

/// Its pods are called `NAME-0` and so on.
pub(crate) fn gang(name: &str, size: usize, cpus: u32) -> Vec<Json> {
    (0..size)
        .map(|number| in_gang(pod(&format!("{name}-{number}"), cpus), name, size))
        .collect()
}

pub(crate) fn with_port(mut pod: Json, port: u16, protocol: &str) -> Json {
    pod["spec"]["containers"][0]["ports"] =
        json!([{"containerPort": port, "hostPort": port, "protocol": protocol}]);
    pod
}

pub(crate) fn with_node_affinity(pod: Json, terms: Json) -> Json {
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    pod.with(json!({"spec": {"affinity": {"nodeAffinity": required}}}))
}

/// A term of an affinity between pods, which selects those with this label `app`.
pub(crate) fn term(app: &str, topology_key: &str) -> Json {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology_key})
}

pub(crate) fn with_anti_affinity(pod: Json, term: Json) -> Json {
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    pod.with(json!({"spec": {"affinity": {"podAntiAffinity": required}}}))
}

pub(crate) fn namespace(name: &str) -> Json {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// Each pod that must stay waiting on any cluster, with a part of its message.
pub(crate) fn unplaceable() -> Vec<(Json, &'static str)> {
    let with_spec = |name, spec: Json| pod(name, 1).with(json!({"spec": spec}));
    let spread = json!({"maxSkew": 1, "topologyKey": "host", "whenUnsatisfiable": "DoNotSchedule"});
    let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term("db", "host")]}});
    let member = |name| in_gang(pod(name, 1), name, 1);
    vec![
        (
            with_spec(
                "claim",
                json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}),
            ),
            "a volume claim",
        ),
        (
            with_spec(
                "disk",
                json!({"volumes": [{"name": "data", "gcePersistentDisk": {"pdName": "data"}}]}),
            ),
            "attached to its node",
        ),
        (
            with_spec(
                "device",
                json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}),
            ),
            "a resource claim",
        ),
        (
            with_spec("affinity", json!({"affinity": affinity})),
            "a required affinity",
        ),
        (
            with_anti_affinity(pod("anti-affinity", 1), term("db", "host")),
            "a required anti-affinity",
        ),
        (
            with_spec("spread", json!({"topologySpreadConstraints": [spread]})),
            "a required topology spread",
        ),
        (
            with_node_affinity(pod("empty-term", 1), json!([{}])),
            "no term of its required node affinity",
        ),
        (
            labelled(pod("yes", 1), "apportion/preemptible", "yes"),
            "apportion/preemptible must be",
        ),
        (
            labelled(pod("no-size", 1), "apportion/gang", "g"),
            "needs the annotation apportion/gang-size",
        ),
        (
            annotated(pod("no-label", 1), "apportion/gang-size", "2"),
            "needs the label apportion/gang",
        ),
        (
            annotated(pod("typo", 1), "apportion/gangsize", "2"),
            "apportion/gangsize is unknown",
        ),
        (
            annotated(member("word"), "apportion/gang-size", "four"),
            "apportion/gang-size must be a whole number",
        ),
        (
            annotated(member("above"), "apportion/min-size", "2"),
            "apportion/min-size must be a whole number from 1 to 1",
        ),
        (
            annotated(member("two"), "apportion/same", "rack,zone"),
            "apportion/same must name one label",
        ),
        (
            annotated(member("space"), "apportion/near", "rack zone"),
            "apportion/near must name labels",
        ),
        (
            annotated(member("twice"), "apportion/near", "rack, rack"),
            "twice",
        ),
    ]
}
