//! Status codes, lenient reading, and the shape of the stream.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::harness::{TestMaster, agents, eventually, settings};
use super::http::{JSON, SCHEDULER};
use super::messages::{bag, envelope, id, launch, reserved, task, volume, with};
use super::scheduler::{info, subscription};

const POST: (&str, &str) = ("POST", SCHEDULER);

#[track_caller]
fn assert_answer(master: &TestMaster, headers: &[(&str, &str)], body: &str, expected: (u16, &str)) {
    let reply = master.request(POST, headers, body);
    assert_eq!(reply.status, expected.0, "{}", reply.body);
    assert!(reply.body.contains(expected.1), "{}", reply.body);
    assert!(
        reply
            .header("content-type")
            .unwrap()
            .starts_with("text/plain")
    );
}

#[test]
fn the_method_and_the_content_type_are_checked_before_the_body() {
    let master = TestMaster::with_one_agent();
    for path in [SCHEDULER, "/api/v1"] {
        let reply = master.request(("GET", path), &[], "");
        assert_eq!((reply.status, reply.header("allow")), (405, Some("POST")));
    }
    assert_eq!(master.request(("GET", "/nowhere"), &[], "").status, 404);
    assert_answer(&master, &[], "{", (400, "Content-Type"));
    for (kind, cause) in [
        ("text/plain", "protobuf"),
        ("application/json; charset=utf-8", "exactly"),
    ] {
        assert_answer(&master, &[("Content-Type", kind)], "{", (415, cause));
    }
}

#[test]
fn a_malformed_call_gets_400_and_its_cause_before_anything_else_is_judged() {
    let master = TestMaster::with_one_agent();
    let of_nobody = |call| with(call, json!({"framework_id": id("nobody")}));
    let acknowledge = json!({"agent_id": id("a0"), "task_id": id("t"), "uuid": "AAAA"});
    let nameless =
        json!({"type": "LAUNCH", "launch": {"task_infos": [{"name": "t", "resources": [{}]}]}});
    for (call, cause) in [
        (json!(7), "expected an object"),
        (json!({}), "`type`"),
        (json!({"type": "LEVITATE"}), "`type`"),
        (json!({"type": "TEARDOWN"}), "`framework_id`"),
        (of_nobody(json!({"type": "ACCEPT"})), "`accept`"),
        (of_nobody(json!({"type": "KILL", "kill": {}})), "task_id"),
        (
            of_nobody(json!({"type": "ACKNOWLEDGE", "acknowledge": acknowledge})),
            "16 bytes",
        ),
        (
            of_nobody(json!({"type": "ACCEPT", "accept": {"operations": [nameless]}})),
            "task_infos[0].resources",
        ),
        (
            of_nobody(
                json!({"type": "DECLINE", "decline": {"filters": {"refuse_seconds": "NaN"}}}),
            ),
            "filters",
        ),
        (
            of_nobody(
                json!({"type": "SUBSCRIBE", "subscribe": {"framework_info": info(json!({}))}}),
            ),
            "differs",
        ),
        (
            json!({"type": "SUBSCRIBE", "subscribe": {"framework_info": {"name": "n"}}}),
            "user",
        ),
    ] {
        assert_answer(
            &master,
            &[JSON, ("Accept", "text/html")],
            &call.to_string(),
            (400, cause),
        );
    }
    assert_answer(&master, &[JSON], "{\"type\":", (400, "not valid JSON"));
}

#[test]
fn a_subscription_must_accept_an_encoding_and_carry_no_stream_id() {
    let master = TestMaster::with_one_agent();
    let payload = json!({"framework_info": info(json!({}))});
    let (call, stream) = (subscription(payload.clone()), ("Mesos-Stream-Id", "x"));
    for accept in ["text/html", "*/*, application/*;q=0"] {
        assert_answer(
            &master,
            &[JSON, stream, ("Accept", accept)],
            &call,
            (406, "application/json"),
        );
    }
    assert_answer(&master, &[JSON, stream], &call, (400, "Mesos-Stream-Id"));
    master.subscribe_with(
        payload,
        &[JSON, ("Accept", "text/html, application/*;q=0.5")],
    );
}

#[test]
fn the_framework_is_checked_and_then_its_stream_and_then_the_type() {
    let master = TestMaster::with_one_agent();
    let scheduler = master.subscribe(json!({"failover_timeout": 60}));
    let unknown = |id| json!({"type": "UNKNOWN", "framework_id": id}).to_string();
    let (call, own) = (unknown(scheduler.id.clone()), scheduler.stream_id.clone());
    let other = master.subscribe(json!({}));
    assert_answer(&master, &[JSON], &unknown(id("nobody")), (400, "unknown"));
    assert_answer(&master, &[JSON], &call, (400, "missing"));
    assert_answer(
        &master,
        &[JSON, ("Mesos-Stream-Id", &other.stream_id)],
        &call,
        (400, "not that of"),
    );
    assert_answer(
        &master,
        &[JSON, ("mesos-stream-id", &own)],
        &call,
        (501, "UNKNOWN"),
    );
    drop(scheduler);
    eventually("it is disconnected", || {
        master.metric("master/frameworks_disconnected") == 1.0
    });
    assert_answer(&master, &[JSON], &call, (403, "disconnected"));
}

#[test]
fn bodies_and_nesting_are_refused_just_past_their_limits() {
    let master = TestMaster::with_one_agent();
    let padded = |bytes: usize| format!("{{}}{}", " ".repeat(bytes - 2));
    assert_answer(&master, &[JSON], &padded(4 << 20), (400, "`type`"));
    assert_answer(&master, &[JSON], &padded((4 << 20) + 1), (413, "4194304"));
    let nested = |depth: usize| {
        format!(
            r#"{{"\"[":"[[","x":{}{}}}"#,
            "[".repeat(depth - 1),
            "]".repeat(depth - 1)
        )
    };
    assert_answer(&master, &[JSON], &nested(64), (400, "`type`"));
    assert_answer(&master, &[JSON], &nested(65), (400, "64 deep"));
}

#[test]
fn nulls_unknown_keys_unknown_names_and_quoted_numbers_are_read_as_mesos_reads_them() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({
        "id": null, "role": null, "roles": null, "failover_timeout": "2.5", "checkpoint": "true",
        "capabilities": [{"type": "TELEPATHY"}, {"type": null}], "novelty": [1, {}],
    }));
    let described = &master.get("/state")["frameworks"][0];
    assert_eq!(
        (&described["failover_timeout"], &described["checkpoint"]),
        (&json!(2.5), &json!(true))
    );
    let offer = scheduler.offer();
    let cpus = json!({"name": "cpus", "type": "SCALAR", "scalar": {"value": "1.5"}, "role": null});
    let odd = json!({"resources": [cpus], "executor": null, "slave_id": offer["agent_id"]});
    let operations = [
        json!({"type": "TELEPORT"}),
        launch([with(task("t", &offer, ""), odd)]),
    ];
    scheduler.call(
        "ACCEPT",
        json!({"offer_ids": [offer["id"]], "operations": operations, "filters": null}),
    );
    scheduler.expect("t", "TASK_RUNNING");
    assert_eq!(master.used(), bag("cpus:1.5"));
    scheduler.call("REVIVE", Value::Null);
    scheduler.call("REQUEST", json!({}));
    scheduler.call(
        "MESSAGE",
        json!({"agent_id": id("a0"), "executor_id": id("t"), "data": "aGk="}),
    );
}

#[test]
fn a_heartbeat_follows_the_last_event_of_a_burst_without_waiting_for_its_time() {
    let master = TestMaster::start(settings().heartbeat(Duration::from_secs(3600)), &agents(1));
    let mut scheduler = master.open_stream(
        json!({"framework_info": info(json!({}))}),
        &[JSON, ("Connection", "close")],
    );
    for kind in ["SUBSCRIBED", "HEARTBEAT", "OFFERS", "HEARTBEAT"] {
        let record = scheduler.stream.record().unwrap().unwrap();
        assert!(
            record.starts_with(&format!("{{\"type\":\"{kind}\"")),
            "{record}"
        );
    }
    drop(scheduler);
    eventually("the hang-up is noticed", || {
        master.allocator.frameworks().count() == 0
    });
}

#[test]
fn an_idle_stream_gets_heartbeats_at_the_interval_that_it_was_told() {
    let master = TestMaster::start(settings().heartbeat(Duration::from_millis(50)), &[]);
    let began = Instant::now();
    let mut scheduler = master.open_stream(json!({"framework_info": info(json!({}))}), &[JSON]);
    assert_eq!(
        scheduler.next("SUBSCRIBED")["heartbeat_interval_seconds"],
        0.05
    );
    for _ in 0..5 {
        scheduler.next("HEARTBEAT");
    }
    assert!(began.elapsed() >= Duration::from_millis(200));
}

#[test]
fn text_beyond_ascii_comes_back_the_same_in_records_that_are_all_ascii() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    scheduler.run("tâche \"🦀\"", "cpus:1");
    assert_eq!(
        master.get("/state")["frameworks"][0]["tasks"][0]["id"],
        "tâche \"🦀\""
    );
}

#[test]
fn one_value_may_stand_for_a_list_and_base64_may_be_unpadded_or_wrapped() {
    let master = TestMaster::with_one_agent();
    let mut scheduler =
        master.subscribe(json!({"roles": "web", "capabilities": {"type": "MULTI_ROLE"}}));
    let offer = scheduler.offer();
    let only = with(
        task("t", &offer, ""),
        json!({"resources": json!(bag("cpus:1"))[0]}),
    );
    let operation = envelope("LAUNCH", json!({"task_infos": only}));
    scheduler.call(
        "ACCEPT",
        json!({"offer_ids": offer["id"], "operations": operation}),
    );
    scheduler.call("KILL", json!({"task_id": id("t")}));
    let running = scheduler.status("t");
    let (first, rest) = running["uuid"]
        .as_str()
        .unwrap()
        .trim_end_matches('=')
        .split_at(8);
    scheduler.acknowledge(&with(
        running.clone(),
        json!({"uuid": format!("{first}\r\n{rest}")}),
    ));
    scheduler.expect("t", "TASK_KILLED");
}

#[test]
fn an_integer_may_have_an_exponent_but_no_fraction() {
    let master = TestMaster::with_one_agent();
    let plan = |start: Value| {
        let window = json!({"machine_ids": {"hostname": "a0"}, "unavailability": {"start": {"nanoseconds": start}}});
        master
            .operate(
                "UPDATE_MAINTENANCE_SCHEDULE",
                json!({"schedule": {"windows": window}}),
            )
            .status
    };
    assert_eq!(
        [json!(1.5), json!(1e19), json!("2e3"), json!(1.8e18)].map(plan),
        [400, 400, 200, 200]
    );
    let planned = master.agent("a0").unavailability().unwrap();
    assert_eq!(planned.start_nanos(), 1_800_000_000_000_000_000);
}

#[test]
fn an_empty_id_may_be_given_in_the_info_alone() {
    let call = envelope(
        "SUBSCRIBE",
        json!({"framework_info": info(json!({"id": id("")}))}),
    );
    assert_eq!(
        TestMaster::with_one_agent()
            .request(POST, &[JSON], &call.to_string())
            .status,
        200
    );
}

#[test]
fn an_invalid_resource_in_one_operation_fails_only_that_operation() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({"role": "db"}));
    let offer = scheduler.offer();
    let negative = with(
        json!(reserved("disk:1", "db"))[0].take(),
        json!({"scalar": {"value": -1}}),
    );
    let grow = envelope(
        "GROW_VOLUME",
        json!({"volume": volume(10), "addition": negative}),
    );
    scheduler.accept(
        &offer,
        &[
            with(grow, json!({"id": id("grow")})),
            launch([task("t", &offer, "cpus:1")]),
        ],
    );
    assert_eq!(
        scheduler.next("UPDATE_OPERATION_STATUS")["status"]["state"],
        "OPERATION_ERROR"
    );
    scheduler.expect("t", "TASK_RUNNING");
}

#[test]
fn every_path_may_begin_with_master_and_end_with_a_slash() {
    let master = TestMaster::with_one_agent();
    let call = subscription(json!({"framework_info": info(json!({}))}));
    let reads = [
        "/health",
        "/version",
        "/state",
        "/slaves",
        "/frameworks",
        "/tasks",
        "/metrics",
        "/metrics/snapshot",
    ];
    let posts = [
        ("POST", SCHEDULER, &*call),
        ("POST", "/api/v1", r#"{"type":"GET_HEALTH"}"#),
    ];
    for (method, path, body) in reads.map(|path| ("GET", path, "")).into_iter().chain(posts) {
        for path in [
            format!("/master{path}"),
            format!("{path}/"),
            format!("/master{path}/"),
        ] {
            assert_eq!(
                master.request((method, &path), &[JSON], body).status,
                200,
                "{path}"
            );
        }
    }
    assert_eq!(master.request(("GET", "/masterful"), &[], "").status, 404);
}
