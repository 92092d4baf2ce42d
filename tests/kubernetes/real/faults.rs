//! Calls that fail, watches that expire, and an API server that restarts.

use std::sync::mpsc;
use std::time::Duration;

use rand::RngExt;
use serde_json::Value as Json;

use super::cluster::PODS;
use super::control_plane::{ControlPlane, wait_for};
use super::proxy::{Fault, Proxy};
use crate::objects::{node, pod};
use crate::pods::*;

/// Nodes of 10 cpus, and 20 more pods than they hold.
pub(super) fn overload(plane: &ControlPlane, nodes: usize) {
    plane.create((0..nodes).map(|number| node(&format!("n{number}"), 10)));
    plane.create((0..nodes * 10 + 20).map(|number| pod(&format!("p{number}"), 1)));
}

#[test]
fn lost_and_refused_calls_lose_no_pod_and_overfill_no_node() {
    for mut random in crate::seeded(1) {
        let plane = ControlPlane::start();
        overload(&plane, 10);
        let proxy = Proxy::start(&plane);
        let faults = [
            Fault::LoseAnswer,
            Fault::LoseCall,
            Fault::Status(429),
            Fault::Status(500),
            Fault::Status(409),
        ];
        proxy.set_rule(move |path| {
            faults
                .get(random.random_range(0..15))
                .copied()
                .filter(|_| path.contains("/pods/"))
        });
        let scheduler = plane.spawn_apportion("proxy", &[]);
        plane.assert_fills(10, 10);
        wait_for("each binding to be counted once", || {
            let metrics = scheduler.get("/metrics");
            metrics
                .contains("{type=\"binding\",outcome=\"done\"} 100\n")
                .then_some(())
        });
    }
}

#[test]
fn a_binding_does_not_reach_a_pod_that_was_made_again_under_its_name() {
    let plane = ControlPlane::start();
    plane.create([node("small", 1), pod("p", 1)]);
    let (proxy, (sender, bindings)) = (Proxy::start(&plane), mpsc::channel());
    proxy.set_rule(move |path| {
        let is_binding = path.contains("/binding") && sender.send(()).is_ok();
        is_binding.then_some(Fault::Delay(Duration::from_secs(3)))
    });
    let scheduler = plane.spawn_apportion("proxy", &[]);
    bindings.recv_timeout(Duration::from_secs(60)).unwrap();
    plane.send("DELETE", &format!("{PODS}/p"), &Json::Null);
    plane.create([pod("p", 2)]);
    wait_for("the refusal", || {
        scheduler.log().contains("UID").then_some(())
    });
    plane.wait_until_told("p", "could never fit");
    plane.create([node("large", 2)]);
    plane.wait_until_bound(&["p"]);
    assert_eq!(plane.bound()["p"], "large");
}

#[test]
fn what_happened_while_watches_were_down_counts() {
    let plane = ControlPlane::start();
    plane.create([node("a", 1), node("b", 1), foreign("leaving", 1, "a")]);
    let proxy = Proxy::start(&plane);
    let scheduler = plane.spawn_apportion("proxy", &[]);
    plane.create([pod("too-large", 2)]);
    plane.wait_until_decided();

    proxy.set_rule(|path| path.contains("/pods?").then_some(Fault::Status(429)));
    proxy.cut_connections();
    wait_for("a refused list", || {
        scheduler.log().contains("the proxy says no").then_some(())
    });
    plane.send("DELETE", &format!("{PODS}/leaving"), &Json::Null);
    plane.create([foreign("arriving", 1, "b")]);
    plane.create([pod("first", 1)]);
    let mut expiry = Some(Fault::Expire);
    proxy.set_rule(move |path| expiry.take_if(|_| path.contains("watch=true")));
    wait_for("the expiry", || {
        scheduler.log().contains("too old").then_some(())
    });

    plane.wait_until_bound(&["arriving", "first"]);
    assert_eq!(plane.bound()["first"], "a");
    plane.create([pod("second", 1)]);
    plane.wait_until_told("second", "tasks use the cpus");
}

#[test]
fn the_api_server_is_killed_in_the_middle_of_a_load() {
    let mut plane = ControlPlane::start();
    overload(&plane, 30);
    let (proxy, (sender, bindings)) = (Proxy::start(&plane), mpsc::channel());
    proxy.set_rule(move |path| {
        let is_binding = path.contains("/binding") && sender.send(()).is_ok();
        is_binding.then_some(Fault::Delay(Duration::from_millis(100)))
    });
    let _scheduler = plane.spawn_apportion("proxy", &[]);
    for _ in 0..100 {
        bindings.recv_timeout(Duration::from_secs(60)).unwrap();
    }
    plane.kill_api_server();
    plane.start_api_server();
    plane.assert_fills(30, 10);
}

#[test]
fn a_gang_that_cannot_finish_binding_does_not_stay_half_bound() {
    let plane = ControlPlane::start();
    plane.create([node("n", 3)].into_iter().chain(gang("g", 3, 1)));
    let proxy = Proxy::start(&plane);
    proxy.set_rule(|path| path.contains("g-2/binding").then_some(Fault::Status(403)));
    let _scheduler = plane.spawn_apportion("proxy", &[]);
    plane.wait_until_bound(&["g-0", "g-1"]);
    plane.wait_until_told("g-2", "its binding failed");
    plane.wait_until_bound(&[]);
}

#[test]
fn a_pod_whose_room_another_scheduler_takes_goes_elsewhere() {
    let plane = ControlPlane::start();
    plane.create([node("a", 1), pod("p", 1)]);
    let proxy = Proxy::start(&plane);
    proxy.set_rule(|path| path.contains("/binding").then_some(Fault::Status(429)));
    let scheduler = plane.spawn_apportion("proxy", &[]);
    wait_for("a binding", || {
        scheduler
            .get("/metrics")
            .contains("outcome=\"busy\"")
            .then_some(())
    });
    plane.create([foreign("other", 1, "a")]);
    plane.wait_until_told("p", "tasks use the cpus");
    proxy.set_rule(|_| None);
    plane.create([node("b", 1)]);
    plane.wait_until_bound(&["other", "p"]);
    assert_eq!(plane.bound()["p"], "b");
}
