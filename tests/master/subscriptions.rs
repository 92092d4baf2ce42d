//! Frameworks coming, changing and going.

use serde_json::{Value, json};

use super::harness::{TestMaster, eventually};
use super::http::JSON;
use super::messages::{bag, capabilities, id, launch, resources, task, verdict};
use super::scheduler::info;

#[track_caller]
fn assert_error(master: &TestMaster, payload: Value, cause: &str) {
    let mut scheduler = master.open_stream(payload, &[JSON]);
    let message = scheduler.next("ERROR")["message"].take();
    assert!(message.as_str().unwrap().contains(cause), "{message}");
    assert_eq!(scheduler.rest(), [""; 0]);
}

#[test]
fn an_unacceptable_description_gets_a_stream_with_one_error() {
    let (master, multi_role) = (TestMaster::with_one_agent(), capabilities(&["MULTI_ROLE"]));
    for (more, cause) in [
        (json!({"roles": ["a"]}), "MULTI_ROLE"),
        (
            json!({"role": "a", "capabilities": multi_role}),
            "MULTI_ROLE",
        ),
        (
            json!({"roles": ["a", "a"], "capabilities": multi_role}),
            "twice",
        ),
        (json!({"role": "a b"}), "a b"),
        (json!({"failover_timeout": 1e300}), "failover_timeout"),
        (json!({"id": id("a/b")}), "slash"),
    ] {
        assert_error(&master, json!({"framework_info": info(more)}), cause);
    }
    assert_error(
        &master,
        json!({"framework_info": info(json!({})), "suppressed_roles": ["x"]}),
        "role x",
    );
    assert_eq!(master.allocator.frameworks().count(), 0);
}

#[test]
fn a_framework_that_reconnects_keeps_its_tasks_and_gets_what_it_had_not_acknowledged() {
    let master = TestMaster::with_one_agent();
    let own = json!({"id": id("web"), "failover_timeout": 60});
    let mut first = master.subscribe(own.clone());
    let offer = first.offer();
    first.accept(&offer, &[launch([task("t", &offer, "cpus:1")])]);
    let (unacknowledged, _) = (first.status("t"), first.offer());
    drop(first);
    eventually("its offer is back", || {
        master.agent("a0").offers().is_empty()
    });
    assert_eq!(master.used(), bag("cpus:1"));

    let mut second = master.subscribe(own);
    assert_eq!(second.status("t"), unacknowledged);
    assert_eq!(
        resources(&second.offer()["resources"]),
        bag("cpus:3;mem:1024;disk:100")
    );
    second.call("RECONCILE", json!({}));
    assert_eq!(
        verdict(&second.status("t")),
        ("TASK_RUNNING", "REASON_RECONCILIATION")
    );
}

#[test]
fn a_second_subscription_replaces_the_first_and_voids_its_offers_unannounced() {
    let master = TestMaster::with_one_agent();
    let mut first = master.subscribe(json!({"id": id("web")}));
    let void = first.offer();
    let impostor = info(json!({"id": id("web"), "principal": "other"}));
    assert_error(&master, json!({"framework_info": impostor}), "principal");
    assert!(!first.was_sent("ERROR"));

    let mut second = master.subscribe(json!({"id": id("web"), "user": "other", "name": "renamed"}));
    assert_eq!(first.next("ERROR")["message"], "Framework failed over");
    assert_eq!(first.rest(), [""; 0]);
    assert_eq!(first.post("REVIVE", Value::Null, &[]).status, 400);
    drop(first);
    assert_ne!(second.offer()["id"], void["id"]);
    second.accept(&void, &[launch([task("t", &void, "cpus:1")])]);
    assert_eq!(
        verdict(&second.status("t")),
        ("TASK_LOST", "REASON_INVALID_OFFERS")
    );
    assert!(!second.was_sent("RESCIND"));
    let described = &master.get("/state")["frameworks"][0];
    assert_eq!(
        (&described["user"], &described["name"]),
        (&json!("tester"), &json!("renamed"))
    );
}

#[test]
fn the_failover_timeout_ends_a_framework_and_retires_its_id() {
    let master = TestMaster::with_one_agent();
    let own = json!({"id": id("web"), "failover_timeout": 0.1});
    master.subscribe(own.clone()).run("t", "cpus:1");
    eventually("its task has ended", || master.used().is_empty());
    assert_error(&master, json!({"framework_info": info(own)}), "removed");
    assert_eq!(master.metric("master/tasks_killed"), 1.0);
    assert_eq!(master.get("/state")["completed_frameworks"][0]["id"], "web");
}

#[test]
fn an_update_gets_200_and_rescinds_the_offers_of_a_dropped_role() {
    let master = TestMaster::with_one_agent();
    let own = |role| json!({"id": id("web"), "roles": [role], "capabilities": capabilities(&["MULTI_ROLE"])});
    let mut scheduler = master.subscribe(own("old"));
    let offer = scheduler.offer();
    let update = |info| {
        scheduler
            .post("UPDATE_FRAMEWORK", json!({"framework_info": info}), &[])
            .status
    };
    for (key, value) in [
        ("user", json!("x")),
        ("principal", json!("x")),
        ("checkpoint", json!(true)),
        ("roles", json!([".."])),
    ] {
        let mut changed = info(own("new"));
        changed[key] = value;
        assert_eq!(update(changed), 400, "{key}");
    }
    assert_eq!(
        master.get("/state")["frameworks"][0]["roles"],
        json!(["old"])
    );
    assert_eq!(update(info(own("new"))), 200);
    assert_eq!(scheduler.next("RESCIND")["offer_id"], offer["id"]);
    assert_eq!(scheduler.offer()["allocation_info"]["role"], "new");
}

#[test]
fn an_empty_id_asks_for_a_new_one() {
    let master = TestMaster::with_one_agent();
    let [first, second] = [(); 2].map(|()| master.subscribe(json!({"id": id("")})));
    assert_ne!(first.name(), second.name());
}
