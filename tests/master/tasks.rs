//! Launches, updates, kills, reconciliation and executors.

use serde_json::{Value, json};

use super::harness::{TestMaster, agents, eventually, settings};
use super::messages::{
    bag, capabilities, executor, group, id, labelled, lasting, launch, task, verdict, with,
};

#[test]
fn an_update_is_sent_again_until_acknowledged_and_holds_back_the_next() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    scheduler.accept(
        &offer,
        &[launch([lasting("1ms", task("t", &offer, "cpus:1"))])],
    );
    let running = scheduler.status("t");
    eventually("the task's resources are free", || master.used().is_empty());
    scheduler.acknowledge(&with(
        running.clone(),
        json!({"uuid": "AAAAAAAAAAAAAAAAAAAAAA=="}),
    ));
    assert_eq!(scheduler.status("t"), running);
    scheduler.acknowledge(&running);
    let finished = scheduler.status("t");
    assert_eq!(
        verdict(&scheduler.reconcile("t")),
        ("TASK_FINISHED", "REASON_RECONCILIATION")
    );
    scheduler.acknowledge(&finished);
    assert_eq!(
        verdict(&scheduler.reconcile("t")),
        ("TASK_LOST", "REASON_RECONCILIATION")
    );
}

#[test]
fn each_invalid_task_fails_alone_with_its_cause() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    scheduler.run("taken", "cpus:1");
    let offer = scheduler.offer();
    let negative = json!([{"name": "cpus", "type": "SCALAR", "scalar": {"value": -1}}]);
    let cases = [
        ("large", json!({"resources": bag("cpus:9")}), "cpus"),
        ("empty", json!({"resources": null}), "resources"),
        ("negative", json!({"resources": negative}), "cpus"),
        ("taken", json!({}), "in use"),
        ("a/b", json!({}), "slash"),
        ("astray", json!({"agent_id": id("a9")}), "a9"),
        ("neither", json!({"command": null}), "either"),
        ("both", json!({"executor": executor()}), "either"),
        ("timeless", lasting("soon", json!({})), "apportion.duration"),
    ];
    let tasks = cases
        .iter()
        .map(|(name, more, _)| with(task(name, &offer, "cpus:1"), more.clone()));
    let with_id = with(
        launch([task("numbered", &offer, "cpus:1")]),
        json!({"id": id("op")}),
    );
    scheduler.accept(
        &offer,
        &[
            launch(tasks),
            with_id,
            launch([task("good", &offer, "cpus:1")]),
        ],
    );
    for (name, _, cause) in cases
        .into_iter()
        .chain([("numbered", Value::Null, "operation id")])
    {
        let status = scheduler.status(name);
        assert_eq!(
            verdict(&status),
            ("TASK_ERROR", "REASON_TASK_INVALID"),
            "{name}"
        );
        assert!(
            status["message"].as_str().unwrap().contains(cause),
            "{status}"
        );
        assert_eq!(
            (&status["source"], status.get("uuid")),
            (&json!("SOURCE_MASTER"), None)
        );
    }
    scheduler.expect("good", "TASK_RUNNING");
    assert_eq!(scheduler.reconcile("taken")["state"], "TASK_RUNNING");
    assert_eq!(master.used(), bag("cpus:2"));
}

#[test]
fn an_accept_with_a_bad_list_of_offers_drops_its_tasks_and_returns_the_good_offers() {
    let master = TestMaster::start(settings(), &agents(2));
    let mut scheduler =
        master.subscribe(json!({"capabilities": capabilities(&["PARTITION_AWARE"])}));
    let (mut offer, other) = (scheduler.offer(), scheduler.offer());
    for second in [id("junk"), Value::Null, other["id"].clone()] {
        let ids = [
            &offer["id"],
            if second.is_null() {
                &offer["id"]
            } else {
                &second
            },
        ];
        scheduler.call(
            "ACCEPT",
            json!({"offer_ids": ids, "operations": [launch([task("t", &offer, "cpus:1")])]}),
        );
        assert_eq!(
            verdict(&scheduler.status("t")),
            ("TASK_DROPPED", "REASON_INVALID_OFFERS")
        );
        offer = scheduler.next_where("OFFER", |again| again["agent_id"] == offer["agent_id"]);
    }
    assert!(master.used().is_empty());
}

#[test]
fn a_kill_needs_the_right_agent_and_an_unknown_task_is_reconciled() {
    let master = TestMaster::with_one_agent();
    let mut scheduler =
        master.subscribe(json!({"capabilities": capabilities(&["PARTITION_AWARE"])}));
    scheduler.run("t", "cpus:1");
    scheduler.call("KILL", json!({"task_id": id("t"), "agent_id": id("a9")}));
    assert_eq!(master.used(), bag("cpus:1"));
    scheduler.call("KILL", json!({"task_id": id("t")}));
    scheduler.expect("t", "TASK_KILLED");
    assert!(master.used().is_empty());
    for (agent, state) in [
        (id("a0"), "TASK_GONE"),
        (id("a9"), "TASK_UNKNOWN"),
        (Value::Null, "TASK_UNKNOWN"),
    ] {
        scheduler.call("KILL", json!({"task_id": id("t"), "agent_id": agent}));
        assert_eq!(
            verdict(&scheduler.status("t")),
            (state, "REASON_RECONCILIATION")
        );
    }
}

#[test]
fn tasks_share_an_executor_which_exits_with_the_last_of_them() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    let (offer, names) = (scheduler.offer(), ["x", "y", "z"]);
    let custom = |name| {
        with(
            task(name, &offer, "cpus:1"),
            json!({"command": null, "executor": executor()}),
        )
    };
    scheduler.accept(&offer, &[launch(names.map(custom))]);
    names
        .iter()
        .for_each(|name| scheduler.expect(name, "TASK_RUNNING"));
    assert_eq!(scheduler.offer()["executor_ids"], json!([id("e")]));
    scheduler.call("KILL", json!({"task_id": id("x")}));
    assert_eq!(master.used(), bag("cpus:2.5;mem:32;disk:1"));
    scheduler.call(
        "SHUTDOWN",
        json!({"agent_id": id("a0"), "executor_id": id("e")}),
    );
    names
        .iter()
        .for_each(|name| scheduler.expect(name, "TASK_KILLED"));
    assert_eq!(
        scheduler.next("FAILURE"),
        json!({"agent_id": id("a0"), "executor_id": id("e"), "status": 0})
    );
    assert!(master.used().is_empty());
}

#[test]
fn a_group_launches_whole_or_not_at_all() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    let whole = |names: [&str; 2], each| {
        group(
            &scheduler.id,
            names.map(|name| lasting("1ms", task(name, &offer, each))),
        )
    };
    scheduler.accept(
        &offer,
        &[
            whole(["a", "b"], "cpus:2"),
            whole(["c", "c"], "cpus:1"),
            whole(["x", "y"], "cpus:1"),
        ],
    );
    for name in ["a", "b", "c", "c"] {
        assert_eq!(
            verdict(&scheduler.status(name)),
            ("TASK_ERROR", "REASON_TASK_GROUP_INVALID")
        );
    }
    for name in ["x", "y"] {
        scheduler.expect(name, "TASK_RUNNING");
        scheduler.expect(name, "TASK_FINISHED");
    }
    scheduler.next("FAILURE");
    assert!(master.used().is_empty());
}

#[test]
fn reconciling_gives_the_state_last_forwarded_and_the_executor() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    let (offer, custom) = (
        scheduler.offer(),
        json!({"command": null, "executor": executor()}),
    );
    scheduler.accept(
        &offer,
        &[launch([with(
            lasting("1ms", task("t", &offer, "cpus:1")),
            custom,
        )])],
    );
    let running = scheduler.status("t");
    eventually("the task has finished", || master.used().is_empty());
    let status = scheduler.reconcile("t");
    assert_eq!(verdict(&status), ("TASK_RUNNING", "REASON_RECONCILIATION"));
    assert_eq!(
        (&status["executor_id"], status.get("uuid")),
        (&id("e"), None)
    );

    scheduler.acknowledge(&running);
    let label = &scheduler.status("t")["labels"]["labels"][0];
    assert_eq!(label["key"], "wallTime");
    assert!(label["value"].as_str().unwrap().parse::<f64>().unwrap() >= 0.001);
}

#[test]
fn labels_make_a_task_fail_and_label_its_statuses() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    let labels = [
        ("apportion.duration", "1ms"),
        ("apportion.fail", "exit 3"),
        ("apportion.status.step", "7"),
    ];
    scheduler.accept(
        &offer,
        &[launch([labelled(&labels, task("t", &offer, "cpus:1"))])],
    );
    scheduler.expect("t", "TASK_RUNNING");
    let status = scheduler.status("t");
    assert_eq!(
        (&status["state"], &status["message"]),
        (&json!("TASK_FAILED"), &json!("exit 3"))
    );
    assert_eq!(
        status["labels"],
        json!({"labels": [{"key": "step", "value": "7"}]})
    );
    assert!(master.used().is_empty());
    assert_eq!(master.metric("master/tasks_failed"), 1.0);
}

#[test]
fn a_kill_or_a_failure_ends_the_rest_of_its_group_and_no_other() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    let plain = |name| task(name, &offer, "cpus:0.5");
    let failing = labelled(
        &[("apportion.duration", "1ms"), ("apportion.fail", "")],
        plain("f"),
    );
    let groups = [
        [plain("a"), plain("b")],
        [failing, plain("g")],
        [lasting("1ms", plain("x")), plain("y")],
    ];
    scheduler.accept(&offer, &groups.map(|tasks| group(&scheduler.id, tasks)));
    scheduler.call("KILL", json!({"task_id": id("a")}));
    for (name, end) in [
        ("a", "KILLED"),
        ("b", "KILLED"),
        ("f", "FAILED"),
        ("g", "KILLED"),
        ("x", "FINISHED"),
    ] {
        scheduler.expect(name, "TASK_RUNNING");
        scheduler.expect(name, &format!("TASK_{end}"));
    }
    assert_eq!(master.used(), bag("cpus:1;mem:32;disk:1"));
}
