//! `/simulate/failover` and `/simulate/agent-loss`.

use std::time::Duration;

use apportion::AgentSpec;
use serde_json::{Value, json};

use super::harness::{TOTAL, TestMaster, agents, eventually, settings};
use super::messages::{
    bag, executor, id, lasting, launch, reserved, resources, task, verdict, with,
};

#[test]
fn tasks_reservations_and_policy_survive_a_failover_and_old_offers_are_stale() {
    let (master, own) = (
        TestMaster::with_one_agent(),
        json!({"id": id("f"), "name": "shop", "role": "web"}),
    );
    let quota = json!({"quota_configs": [{"role": "web", "limits": {"cpus": {"value": 3.0}}}]});
    master.write("UPDATE_QUOTA", quota, 200);
    master.write(
        "UPDATE_WEIGHTS",
        json!({"weight_infos": [{"role": "web", "weight": 2}]}),
        200,
    );
    master.write(
        "RESERVE_RESOURCES",
        json!({"agent_id": id("a0"), "resources": reserved("mem:24", "db")}),
        202,
    );
    let mut old = master.subscribe(own.clone());
    let offer = old.offer();
    let custom = json!({"command": null, "executor": executor()});
    old.accept(
        &offer,
        &[launch([with(task("t", &offer, "cpus:1"), custom)])],
    );
    old.expect("t", "TASK_RUNNING");
    let stale = old.offer();
    let kept =
        || ["GET_QUOTA", "GET_WEIGHTS", "GET_TASKS", "GET_EXECUTORS"].map(|kind| master.read(kind));
    let (before, leader) = (kept(), master.get("/state")["id"].take());

    master.simulate("failover");
    assert_eq!(old.rest(), [""; 0]);
    assert_eq!(old.post("REVIVE", Value::Null, &[]).status, 403);
    assert_eq!(kept(), before);
    let state = master.get("/state");
    assert_ne!(state["id"], leader);
    assert_eq!(state["slaves"][0]["reserved_resources"]["db"]["mem"], 24);
    let shown = &state["frameworks"][0];
    assert_eq!(
        (&shown["name"], &shown["recovered"]),
        (&json!("shop"), &json!(true))
    );

    let mut new = master.subscribe(own);
    new.accept(&stale, &[launch([task("u", &stale, "cpus:1")])]);
    let refused = new.status("u");
    assert_eq!(verdict(&refused), ("TASK_LOST", "REASON_INVALID_OFFERS"));
    assert!(
        refused["message"].as_str().unwrap().contains("stale"),
        "{refused}"
    );
    let fresh = new.offer();
    assert_eq!(
        resources(&fresh["resources"]),
        bag("cpus:1.5;mem:968;disk:99")
    );
    assert_eq!(fresh["executor_ids"], json!([id("e")]));
    new.call("RECONCILE", json!({}));
    assert_eq!(
        verdict(&new.status("t")),
        ("TASK_RUNNING", "REASON_RECONCILIATION")
    );
    new.call("KILL", json!({"task_id": id("t")}));
    new.expect("t", "TASK_KILLED");
    assert_eq!(master.metric("master/cpus_used"), 0.0);
}

#[test]
fn tasks_that_end_before_during_and_after_failovers_are_all_heard_of_and_freed() {
    let own = json!({"id": id("f")});
    let master = TestMaster::start(settings(), &agents(40));
    let mut old = master.subscribe(own.clone());
    for (number, offer) in Vec::from_iter((0..40).map(|_| old.offer()))
        .iter()
        .enumerate()
    {
        let short = |each: usize| {
            lasting(
                &format!("{}ms", 100 * each + number),
                task(&format!("{number}.{each}"), offer, "cpus:1"),
            )
        };
        old.accept(offer, &[launch((0..4).map(short))]);
    }
    eventually("all have finished, amid failovers", || {
        (0..5).for_each(|_| master.simulate("failover"));
        master.metric("master/tasks_finished") == 160.0
    });
    assert_eq!(master.metric("master/cpus_used"), 0.0);
    let mut new = master.subscribe(own);
    for name in (0..160).map(|number| format!("{}.{}", number / 4, number % 4)) {
        new.expect(&name, "TASK_RUNNING");
        new.expect(&name, "TASK_FINISHED");
    }
}

#[test]
fn a_launch_that_awaits_authorization_is_lost_in_a_failover() {
    let master = TestMaster::start(
        settings().authorize_delay(Duration::from_secs(3600)),
        &agents(1),
    );
    let mut old = master.subscribe(json!({"id": id("f")}));
    let offer = old.offer();
    old.accept(&offer, &[launch([task("t", &offer, "cpus:1")])]);
    master.simulate("failover");
    assert_eq!(master.get("/state")["frameworks"], json!([]));
    let mut new = master.subscribe(json!({"id": id("f")}));
    assert_eq!(new.reconcile("t")["state"], "TASK_LOST");
    assert_eq!(resources(&new.offer()["resources"]), bag(TOTAL));
}

#[test]
fn maintenance_and_deactivation_outlast_a_failover() {
    let (master, machines) = (
        TestMaster::start(settings(), &agents(2)),
        json!([{"hostname": "a0"}]),
    );
    let window = json!({"machine_ids": machines, "unavailability": {"start": {"nanoseconds": 1}}});
    master.write(
        "UPDATE_MAINTENANCE_SCHEDULE",
        json!({"schedule": {"windows": [window]}}),
        200,
    );
    master.write("START_MAINTENANCE", json!({"machines": machines}), 200);
    master.write("DEACTIVATE_AGENT", json!({"agent_id": id("a1")}), 200);
    master.simulate("failover");
    let counts =
        || ["active", "inactive"].map(|state| master.metric(&format!("master/slaves_{state}")));
    assert_eq!(counts(), [0.0, 1.0]);
    master.write("STOP_MAINTENANCE", json!({"machines": machines}), 200);
    assert_eq!(counts(), [1.0, 1.0]);
}

#[test]
fn an_operator_can_tear_down_a_framework_that_never_came_back() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    scheduler.run("t", "cpus:1");
    master.simulate("failover");
    master.write("TEARDOWN", json!({"framework_id": scheduler.id}), 200);
    assert_eq!(master.metric("master/cpus_used"), 0.0);
    assert_eq!(
        master.get("/state")["completed_frameworks"][0]["name"],
        "test"
    );
    eventually("it is no longer listed", || {
        master.get("/state")["frameworks"] == json!([])
    });
}

#[test]
fn a_lost_agent_loses_even_its_finished_tasks_and_then_is_silent() {
    let master = TestMaster::start(settings(), &[AgentSpec::new("a 0", bag(TOTAL))]);
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    let tasks = [
        task("running", &offer, "cpus:1"),
        lasting("1ms", task("finished", &offer, "cpus:1")),
    ];
    scheduler.accept(&offer, &[launch(tasks)]);
    let unacknowledged = ["running", "finished"].map(|name| scheduler.status(name));
    eventually("one has finished", || master.used() == bag("cpus:1"));

    master.simulate("agent-loss?agent=a%200");
    assert_eq!(scheduler.next("FAILURE"), json!({"agent_id": id("a 0")}));
    for name in ["running", "finished"] {
        assert_eq!(
            verdict(&scheduler.status(name)),
            ("TASK_LOST", "REASON_AGENT_REMOVED")
        );
    }
    unacknowledged
        .iter()
        .for_each(|it| scheduler.acknowledge(it));
    assert!(!scheduler.was_sent("UPDATE"));
    assert_eq!(master.metric("master/tasks_running"), 0.0);
    for (query, status) in [("?agent=a%200", 404), ("", 400)] {
        let path = format!("/simulate/agent-loss{query}");
        assert_eq!(master.request(("POST", &path), &[], "").status, status);
    }
}
