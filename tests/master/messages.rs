//! Pieces of calls, and readers of events.

use apportion::{Reservation, ReservationKind, Resources};
use serde_json::{Value, json};

pub(crate) fn bag(text: &str) -> Resources {
    text.parse().unwrap()
}

/// Reserved dynamically.
pub(crate) fn reserved(text: &str, role: &str) -> Resources {
    let reservation = Reservation::new(ReservationKind::Dynamic, role.parse().unwrap());
    bag(text).reserve(reservation).unwrap()
}

/// A persistent volume, reserved for the role `db`.
pub(crate) fn volume(megabytes: u32) -> Value {
    let mut volume = json!(reserved(&format!("disk:{megabytes}"), "db"))[0].take();
    volume["disk"] =
        json!({"persistence": {"id": "v"}, "volume": {"container_path": "data", "mode": "RW"}});
    volume
}

pub(crate) fn id(text: &str) -> Value {
    json!({"value": text})
}

pub(crate) fn envelope(kind: &str, payload: Value) -> Value {
    json!({"type": kind, kind.to_lowercase(): payload})
}

pub(crate) fn with(mut base: Value, more: Value) -> Value {
    let Value::Object(more) = more else {
        panic!("{more} is no object")
    };
    base.as_object_mut().unwrap().extend(more);
    base
}

pub(crate) fn capabilities(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"type": name})).collect()
}

/// A command that runs on the agent of `offer`.
pub(crate) fn task(name: &str, offer: &Value, resources: &str) -> Value {
    json!({
        "name": name, "task_id": id(name), "agent_id": offer["agent_id"],
        "resources": bag(resources), "command": {"value": "true"},
    })
}

pub(crate) fn lasting(duration: &str, task: Value) -> Value {
    labelled(&[("apportion.duration", duration)], task)
}

pub(crate) fn launch(tasks: impl IntoIterator<Item = Value>) -> Value {
    envelope("LAUNCH", json!({"task_infos": Vec::from_iter(tasks)}))
}

/// The resources in a field, without their allocation role.
pub(crate) fn resources(field: &Value) -> Resources {
    serde_json::from_value::<Resources>(field.clone())
        .unwrap()
        .unallocated()
}

/// A status's state and reason.
pub(crate) fn verdict(status: &Value) -> (&str, &str) {
    let text = |key: &str| status[key].as_str().unwrap_or_default();
    (text("state"), text("reason"))
}

/// A task with these labels.
pub(crate) fn labelled(labels: &[(&str, &str)], task: Value) -> Value {
    let labels = labels
        .iter()
        .map(|(key, value)| json!({"key": key, "value": value}));
    with(task, json!({"labels": {"labels": Vec::from_iter(labels)}}))
}

/// A custom executor, `e`.
pub(crate) fn executor() -> Value {
    json!({"executor_id": id("e"), "resources": bag("cpus:0.5;mem:32;disk:1"), "command": {"value": "run"}})
}

/// Launches `tasks` together, under the default executor.
pub(crate) fn group(framework: &Value, tasks: impl IntoIterator<Item = Value>) -> Value {
    let default = json!({"type": "DEFAULT", "framework_id": framework, "command": null});
    let tasks = json!({"tasks": Vec::from_iter(tasks)});
    envelope(
        "LAUNCH_GROUP",
        json!({"executor": with(executor(), default), "task_group": tasks}),
    )
}
