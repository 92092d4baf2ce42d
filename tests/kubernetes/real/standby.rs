//! One leader at a time, and always soon another.

use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::control_plane::{ControlPlane, wait_for};
use super::faults::overload;
use super::proxy::{Fault, Proxy};
use crate::objects::{node, pod};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/apportion";

#[test]
fn a_standby_finishes_the_load_of_a_leader_that_was_killed() {
    let plane = ControlPlane::start();
    let proxy = Proxy::start(&plane);
    proxy.set_rule(|path| {
        path.contains("/binding")
            .then_some(Fault::Delay(Duration::from_millis(500)))
    });
    overload(&plane, 60);
    let leader = plane.spawn_apportion("proxy", &[]);
    leader.wait_until_it_says("leading in term 1");
    let standby = plane.spawn_apportion("apportion", &[]);
    standby.wait_until_it_says("standing by");
    wait_for("the middle of the load", || {
        (plane.bound().len() >= 100).then_some(())
    });

    drop(leader);
    let killed = Instant::now();
    assert!(plane.bound().len() < 600);
    standby.wait_until_it_says("leading in term 2");
    assert!(
        killed.elapsed() < Duration::from_secs(20),
        "{:?}",
        killed.elapsed()
    );
    plane.assert_fills(60, 10);
}

#[test]
fn a_leader_that_cannot_renew_stops_binding_before_a_standby_starts() {
    let plane = ControlPlane::start();
    let proxy = Proxy::start(&plane);
    let leader = plane.spawn_apportion("proxy", &[]);
    leader.wait_until_it_says("leading in term 1");
    let mut standby = plane.spawn_apportion("apportion", &[]);
    plane.create([node("n", 1)]);

    proxy.set_rule(|path| path.contains("/leases/").then_some(Fault::LoseCall));
    wait_for("the end of its term", || {
        (!leader.get("/health").contains("leading")).then_some(())
    });
    assert!(standby.get("/health").contains("standing by"));
    plane.create([pod("p", 1)]);
    plane.wait_until_bound(&["p"]);
    assert!(standby.get("/metrics").contains("apportion_term 2\n"));
    assert!(!leader.get("/metrics").contains("type=\"binding\""));
    leader.wait_until_it_says("503 Service Unavailable");

    // A leader that is asked to stop gives the Lease up.
    standby.signal("TERM");
    assert!(standby.child.wait().unwrap().success());
    assert!(plane.send("GET", LEASE, &Json::Null)["spec"]["holderIdentity"].is_null());
    proxy.set_rule(|_| None);
    leader.wait_until_it_says("leading in term 3");
}

#[test]
fn a_leader_that_was_suspended_binds_nothing_when_it_wakes() {
    let plane = ControlPlane::start();
    let leader = plane.spawn_apportion("apportion", &[]);
    plane.create([node("n", 1), pod("too-large", 2)]);
    plane.wait_until_decided();
    let standby = plane.spawn_apportion("apportion", &[]);
    leader.signal("STOP");
    plane.create([pod("p", 1)]);
    standby.wait_until_it_says("leading in term 2");
    leader.signal("CONT");
    leader.wait_until_it_says("standing by");
    plane.wait_until_bound(&["p"]);
    let metrics = leader.get("/metrics");
    assert!(
        !metrics.contains("outcome=\"failed\"") && !metrics.contains("binding\",outcome=\"done"),
        "{metrics}"
    );
}
