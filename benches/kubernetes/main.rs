//! `apportion kubernetes` and kube-scheduler in turns, each on a fresh control plane with the same waiting pods.
//!
//!     cargo bench --no-default-features --features kubernetes --bench kubernetes
//!
//! The rate is from the first binding to the last, as a watch sees them. The CPU time is the scheduler's whole
//! process's, from its start to the last binding. It is read from /proc, so this runs only on Linux.

#[expect(dead_code, reason = "the tests use the rest")]
mod control_plane;
mod objects;

use std::pin::pin;
use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::PartialObjectMeta;
use serde_json::json;

use control_plane::{ControlPlane, Process};
use objects::{With, node, pod};

struct Size {
    nodes: usize,
    pods: usize,
    turns: usize,
}

struct Figures {
    per_second: f64,
    cpu_millis_per_pod: f64,
    /// From the start of the process.
    seconds_in_all: f64,
}

fn main() {
    let size = match std::env::args().any(|argument| argument == "--test") {
        true => Size {
            nodes: 10,
            pods: 100,
            turns: 1,
        },
        false => Size {
            nodes: 1000,
            pods: 3000,
            turns: 3,
        },
    };
    println!("{} nodes, {} waiting pods", size.nodes, size.pods);
    for turn in 1..=size.turns {
        let ours = measure("apportion", &size, |plane| {
            plane.spawn_apportion("apportion", &[])
        });
        let theirs = measure(
            "default-scheduler",
            &size,
            ControlPlane::spawn_kube_scheduler,
        );
        println!(
            "turn {turn}: {:.2} times the bindings a second, with {:.2} of the CPU",
            ours.per_second / theirs.per_second,
            ours.cpu_millis_per_pod / theirs.cpu_millis_per_pod,
        );
    }
}

fn measure(scheduler: &str, size: &Size, start: impl FnOnce(&ControlPlane) -> Process) -> Figures {
    let plane = ControlPlane::start();
    plane.create((0..size.nodes).map(|number| node(&format!("node-{number}"), 32)));
    let waiting = |number| {
        pod(&format!("pod-{number}"), 1).with(json!({"spec": {"schedulerName": scheduler}}))
    };
    plane.create((0..size.pods).map(waiting));

    let pods = Api::<PartialObjectMeta<Pod>>::all(plane.client("admin").unwrap());
    let list = plane
        .runtime
        .block_on(pods.list(&ListParams::default().limit(1)))
        .unwrap();
    let version = list.metadata.resource_version.unwrap();
    let bound = WatchParams::default().fields("spec.nodeName!=");
    let events = plane
        .runtime
        .block_on(pods.watch(&bound, &version))
        .unwrap();

    let began = Instant::now();
    let process = start(&plane);
    let bindings = events
        .try_filter_map(async |event| Ok(matches!(event, WatchEvent::Added(_)).then(Instant::now)));
    let times: Vec<Instant> = plane
        .runtime
        .block_on(pin!(bindings).take(size.pods).try_collect())
        .unwrap();
    assert_eq!(times.len(), size.pods, "the watch has ended early");

    let (first, last) = (times[0], times[size.pods - 1]);
    let figures = Figures {
        per_second: (size.pods - 1) as f64 / (last - first).as_secs_f64(),
        cpu_millis_per_pod: cpu_millis(&process) / size.pods as f64,
        seconds_in_all: (last - began).as_secs_f64(),
    };
    println!(
        "  {scheduler:17} {:4.0} a second, {:.2} ms of CPU each, {:.1} s in all",
        figures.per_second, figures.cpu_millis_per_pod, figures.seconds_in_all,
    );
    figures
}

/// Fields 14 and 15 are the user and system time of all its threads, in hundredths of a second.
fn cpu_millis(process: &Process) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.child.id())).unwrap();
    let ticks = stat
        .split(' ')
        .skip(13)
        .take(2)
        .map(|field| field.parse::<f64>().unwrap());
    ticks.sum::<f64>() * 10.0
}
