//! `/api/v1`, maintenance aside.

use serde_json::{Value, json};

use super::harness::{TOTAL, TestMaster};
use super::http::JSON;
use super::messages::{bag, id, reserved, resources, volume};

#[test]
fn reads_show_a_task_and_an_offer_wherever_they_belong() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({"role": "web"}));
    scheduler.run("t", "cpus:1");
    let (offer, state) = (scheduler.offer(), master.read("GET_STATE"));
    for part in ["get_agents", "get_frameworks", "get_tasks"] {
        assert_eq!(master.read(&part.to_uppercase()), state[part]);
    }
    let (agent, framework) = (
        &state["get_agents"]["agents"][0],
        &state["get_frameworks"]["frameworks"][0],
    );
    assert_eq!(resources(&agent["total_resources"]), bag(TOTAL));
    for holder in [agent, framework] {
        assert_eq!(resources(&holder["allocated_resources"]), bag("cpus:1"));
        assert_eq!(
            resources(&holder["offered_resources"]),
            resources(&offer["resources"])
        );
    }
    assert_eq!(framework["offers"][0]["id"], offer["id"]);
    let task = &state["get_tasks"]["tasks"][0];
    assert_eq!(
        (&task["task_id"], &task["framework_id"]),
        (&id("t"), &scheduler.id)
    );
    let role = &master.read("GET_ROLES")["roles"][0];
    assert_eq!(
        (&role["name"], &role["frameworks"]),
        (&json!("web"), &json!([scheduler.id]))
    );
    assert_eq!(master.read("GET_HEALTH"), json!({"healthy": true}));
    assert_eq!(
        master.read("GET_VERSION")["version_info"],
        master.get("/version")
    );
    let running = json!({"name": "master/tasks_running", "value": 1.0});
    assert!(
        master.read("GET_METRICS")["metrics"]
            .as_array()
            .unwrap()
            .contains(&running)
    );
}

#[test]
fn a_call_that_is_malformed_or_invalid_changes_nothing() {
    let master = TestMaster::with_one_agent();
    let quota = |role, cpus| json!({"quota_configs": [{"role": role, "guarantees": {"cpus": {"value": cpus}}}]});
    for (kind, payload) in [
        ("GET_METRICS", Value::Null),
        ("LEVITATE", json!({})),
        ("UPDATE_WEIGHTS", Value::Null),
        (
            "UPDATE_WEIGHTS",
            json!({"weight_infos": [{"role": "a", "weight": 2}, {"role": "b", "weight": 0}]}),
        ),
        (
            "UPDATE_WEIGHTS",
            json!({"weight_infos": [{"role": "..", "weight": 2}]}),
        ),
        ("UPDATE_QUOTA", quota("a/b", 1)),
        ("UPDATE_QUOTA", quota("a", 5)),
        ("UPDATE_QUOTA", quota("a", -1)),
        (
            "RESERVE_RESOURCES",
            json!({"agent_id": id("a9"), "resources": reserved("cpus:1", "db")}),
        ),
        (
            "RESERVE_RESOURCES",
            json!({"agent_id": id("a0"), "resources": bag("cpus:1")}),
        ),
        ("DEACTIVATE_AGENT", json!({"agent_id": id("a9")})),
        ("REACTIVATE_AGENT", json!({"agent_id": id("a0")})),
    ] {
        master.write(kind, payload, 400);
    }
    master.write("UNKNOWN", Value::Null, 501);
    let headers = [JSON, ("Accept", "text/html")];
    assert_eq!(
        master
            .request(("POST", "/api/v1"), &headers, r#"{"type":"GET_HEALTH"}"#)
            .status,
        406
    );
    assert_eq!(master.read("GET_WEIGHTS"), json!({}));
    assert_eq!(master.read("GET_QUOTA"), json!({"status": {}}));
    assert_eq!(master.agent("a0").total(), &bag(TOTAL));
}

#[test]
fn weights_and_quota_read_back_as_they_were_written() {
    let master = TestMaster::with_one_agent();
    let weights = json!({"weight_infos": [{"role": "web", "weight": 2.5}]});
    master.write("UPDATE_WEIGHTS", weights.clone(), 200);
    assert_eq!(master.read("GET_WEIGHTS"), weights);
    let configs = json!([{"role": "db", "guarantees": {"cpus": {"value": 1.5}}, "limits": {"mem": {"value": 0.0}}}]);
    master.write("UPDATE_QUOTA", json!({"quota_configs": configs}), 200);
    let status = &master.read("GET_QUOTA")["status"];
    assert_eq!(status["configs"], configs);
    assert_eq!(resources(&status["infos"][0]["guarantee"]), bag("cpus:1.5"));
}

#[test]
fn an_operator_moves_a_reservation_and_makes_a_volume_of_it() {
    let (master, agent) = (TestMaster::with_one_agent(), id("a0"));
    let (for_web, for_db) = (reserved("disk:10", "web"), reserved("disk:10", "db"));
    let volumes = json!({"agent_id": agent, "volumes": [volume(10)]});
    master.write("CREATE_VOLUMES", volumes.clone(), 409);
    master.write(
        "RESERVE_RESOURCES",
        json!({"agent_id": agent, "resources": for_web}),
        202,
    );
    master.write(
        "RESERVE_RESOURCES",
        json!({"agent_id": agent, "source": for_web, "resources": for_db}),
        202,
    );
    master.write("CREATE_VOLUMES", volumes.clone(), 202);
    let total = master.read("GET_AGENTS")["agents"][0]["total_resources"].take();
    let shown = total
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry.get("disk").is_some())
        .unwrap();
    assert_eq!(
        (&shown["role"], &shown["reservations"][0]["role"]),
        (&json!("db"), &json!("db"))
    );
    master.write("DESTROY_VOLUMES", volumes, 202);
    master.write(
        "UNRESERVE_RESOURCES",
        json!({"agent_id": agent, "resources": for_db}),
        202,
    );
    assert_eq!(master.agent("a0").total(), &bag(TOTAL));
    assert!(master.agent("a0").unacknowledged().is_empty());
}

#[test]
fn a_deactivated_agent_keeps_its_tasks_and_is_offered_again_when_reactivated() {
    let (master, agent) = (TestMaster::with_one_agent(), json!({"agent_id": id("a0")}));
    let mut scheduler = master.subscribe(json!({}));
    scheduler.run("t", "cpus:1");
    scheduler.offer();
    master.write("DEACTIVATE_AGENT", agent.clone(), 200);
    assert_eq!(scheduler.obstacle(), "agent_deactivated");
    master.write("REACTIVATE_AGENT", agent, 200);
    assert_eq!(
        resources(&scheduler.offer()["resources"]),
        bag("cpus:3;mem:1024;disk:100")
    );
}

#[test]
fn a_call_of_mesos_that_is_not_served_gets_501_and_is_named() {
    let master = TestMaster::with_one_agent();
    for kind in ["GET_FLAGS", "DRAIN_AGENT", "SET_QUOTA"] {
        let reply = master.operate(kind, json!({}));
        assert_eq!(
            (reply.status, reply.body.contains(kind)),
            (501, true),
            "{}",
            reply.body
        );
    }
}

#[test]
fn a_name_given_twice_in_a_quota_is_refused() {
    let master = TestMaster::with_one_agent();
    for configs in [
        r#"{"role": "db", "limits": {"cpus": {"value": 1}, "cpus": {"value": 2}}}"#,
        r#"{"role": "db", "guarantees": {"cpus": {"value": 1}, "cpus": {"value": 1}}}"#,
        r#"{"role": "db", "limits": {"cpus": {"value": 1}}}, {"role": "db"}"#,
    ] {
        let call = format!(
            r#"{{"type": "UPDATE_QUOTA", "update_quota": {{"quota_configs": [{configs}]}}}}"#
        );
        let reply = master.request(("POST", "/api/v1"), &[JSON], &call);
        assert_eq!(
            (reply.status, reply.body.contains("twice")),
            (400, true),
            "{}",
            reply.body
        );
    }
    assert_eq!(master.read("GET_QUOTA"), json!({"status": {}}));
}

#[test]
fn an_operator_finds_the_master_and_tears_a_framework_down() {
    let master = TestMaster::with_one_agent();
    assert_eq!(
        master.read("GET_MASTER")["master_info"]["port"],
        master.0.port()
    );
    let mut scheduler = master.subscribe(json!({"failover_timeout": 600}));
    scheduler.run("t", "cpus:1");
    let call = json!({"framework_id": scheduler.id});
    master.write("TEARDOWN", call.clone(), 200);
    assert!(scheduler.rest().iter().all(|kind| kind == "OFFER"));
    assert!(master.used().is_empty());
    master.write("TEARDOWN", call, 400);
}
