//! REQUEST, and the evictions that it can lead to.

use serde_json::{Value, json};

use super::harness::{Client, TestMaster, agents, eventually, settings};
use super::http::JSON;
use super::messages::{bag, capabilities, id, labelled, launch, resources, task, verdict, with};
use super::scheduler::{Scheduler, info};

fn entry(resources: &str) -> Value {
    json!({"resources": bag(resources)})
}

impl Client {
    /// A framework of the role `*` that gets only what it asks for.
    fn subscribe_suppressed(self, more: Value) -> Scheduler {
        let payload = json!({"framework_info": info(more), "suppressed_roles": ["*"]});
        self.subscribe_with(payload, &[JSON])
    }
}

impl Scheduler {
    pub(crate) fn request(&self, entries: &[Value]) {
        self.call("REQUEST", json!({"requests": entries}));
    }
}

fn requests(master: &TestMaster) -> usize {
    master.allocator.requests().count()
}

#[test]
fn a_framework_that_suppresses_gets_exactly_what_it_requests() {
    let master = TestMaster::start(settings(), &agents(3));
    let mut scheduler = master.subscribe_suppressed(json!({}));
    let shapes = ["cpus:1;mem:64", "cpus:1;mem:64", "cpus:2;disk:10"];
    scheduler.request(&shapes.map(entry));
    let mut offered = Vec::new();
    for name in ["t0", "t1", "t2"] {
        let offer = scheduler.offer();
        let shape = resources(&offer["resources"]).to_string();
        scheduler.accept(&offer, &[launch([task(name, &offer, &shape)])]);
        scheduler.expect(name, "TASK_RUNNING");
        offered.push(shape);
    }
    offered.sort();
    assert_eq!(offered, shapes.map(|shape| bag(shape).to_string()));
    assert_eq!(requests(&master), 0);
    assert_eq!(master.metric("master/outstanding_offers"), 0.0);
}

#[test]
fn an_entry_may_name_its_agent_its_role_and_a_number_of_ports() {
    let with_ports = |name| apportion::AgentSpec::new(name, bag("cpus:4;mem:64;ports:[500-599]"));
    let master = TestMaster::start(settings(), &["a0", "a1", "a2"].map(with_ports));
    let own = json!({"roles": ["x", "y"], "capabilities": capabilities(&["MULTI_ROLE"])});
    let payload = json!({"framework_info": info(own), "suppressed_roles": ["x", "y"]});
    let mut scheduler = master.subscribe_with(payload, &[JSON]);
    let wanted = bag("cpus:1;ports:[1-3]").allocated_to(&"y".parse().unwrap());
    scheduler.request(&[json!({"agent_id": id("a1"), "resources": wanted})]);
    let offer = scheduler.offer();
    assert_eq!(offer["agent_id"], id("a1"));
    assert_eq!(offer["allocation_info"]["role"], "y");
    assert_eq!(
        resources(&offer["resources"]),
        bag("cpus:1;ports:[500-502]")
    );

    scheduler.request(&[entry("cpus:1")]);
    assert!(master.text("/").contains("must name one role"));
}

#[test]
fn an_entry_that_is_refused_is_shown_on_the_page_and_spares_the_others() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe_suppressed(json!({}));
    let elsewhere = with(entry("cpus:1"), json!({"agent_id": id("nowhere")}));
    scheduler.request(&[json!({}), elsewhere, entry("cpus:3")]);
    assert_eq!(resources(&scheduler.offer()["resources"]), bag("cpus:3"));
    let page = master.text("/");
    for shown in ["entry 1", "shape is empty", "entry 2", "is not registered"] {
        assert!(page.contains(shown), "{shown} is not in {page}");
    }
}

#[test]
fn a_declined_request_moves_on_and_an_empty_call_withdraws_it() {
    let master = TestMaster::start(settings(), &agents(2));
    let mut scheduler = master.subscribe_suppressed(json!({}));
    scheduler.request(&[entry("cpus:1")]);
    let first = scheduler.offer();
    scheduler.decline(&first, 3600.0);
    let second = scheduler.offer();
    assert_ne!(first["agent_id"], second["agent_id"]);
    scheduler.request(&[]);
    assert_eq!(scheduler.next("RESCIND")["offer_id"], second["id"]);
    assert_eq!(requests(&master), 0);
}

#[test]
fn a_waiting_request_is_shown_until_its_framework_subscribes_again() {
    let master = TestMaster::with_one_agent();
    let scheduler = master.subscribe_suppressed(json!({}));
    scheduler.request(&[entry("cpus:777")]);
    let is_counted = |count| {
        let sample = format!("apportion_role_waiting_requests{{role=\"*\"}} {count}\n");
        master.text("/metrics").contains(&sample)
    };
    assert!(is_counted(1) && master.text("/").contains("cpus:777"));
    let _again = master.subscribe_suppressed(json!({"id": scheduler.id}));
    assert!(is_counted(0) && !master.text("/").contains("cpus:777"));
}

#[test]
fn requests_past_the_limit_are_refused_until_one_is_spent_or_its_role_is_left() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe_suppressed(json!({}));
    scheduler.request(&[entry("cpus:1")]);
    scheduler.request(&vec![entry("cpus:5"); 10_000]);
    assert_eq!(requests(&master), 10_000);
    assert!(master.text("/").contains("at most 10000 requests"));

    scheduler.run("t", "cpus:1");
    scheduler.request(&[entry("cpus:2")]);
    assert_eq!(resources(&scheduler.offer()["resources"]), bag("cpus:2"));

    let moved = info(json!({"id": scheduler.id, "role": "web"}));
    let payload = json!({"framework_info": moved, "suppressed_roles": ["web"]});
    assert_eq!(scheduler.post("UPDATE_FRAMEWORK", payload, &[]).status, 200);
    scheduler.request(&[entry("cpus:3")]);
    assert_eq!(resources(&scheduler.offer()["resources"]), bag("cpus:3"));
}

#[test]
fn a_request_evicts_a_preemptible_task_of_lower_priority_even_after_a_failover() {
    let master = TestMaster::with_one_agent();
    let spare = labelled(
        &[("apportion.preemptible", "true")],
        json!({"id": id("spare")}),
    );
    let mut victim = master.subscribe_suppressed(spare.clone());
    victim.request(&[entry("cpus:4")]);
    victim.run("low", "cpus:4");
    master.simulate("failover");

    let mut victim = master.subscribe_suppressed(spare);
    let mut urgent =
        master.subscribe_suppressed(labelled(&[("apportion.priority", "1")], json!({})));
    urgent.request(&[entry("cpus:3")]);
    assert_eq!(
        verdict(&victim.status("low")),
        ("TASK_KILLED", "REASON_CONTAINER_PREEMPTED")
    );
    urgent.run("high", "cpus:3");
    eventually("it is counted", || {
        master
            .text("/metrics")
            .contains("apportion_evictions_total 1\n")
    });
}

#[test]
fn a_label_that_cannot_rank_requests_is_refused() {
    let master = TestMaster::with_one_agent();
    for key in ["apportion.priority", "apportion.preemptible"] {
        let payload = json!({"framework_info": labelled(&[(key, "high")], info(json!({})))});
        let error = master.open_stream(payload, &[JSON]).next("ERROR");
        assert!(error["message"].as_str().unwrap().contains(key), "{error}");
    }
}
