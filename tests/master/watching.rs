//! The operator call SUBSCRIBE.

use serde_json::{Value, json};

use super::harness::{Client, TestMaster, eventually};
use super::http::{Connection, JSON};
use super::messages::id;

fn watch(master: Client) -> (Connection, u16) {
    let mut stream = Connection::open(master.0).unwrap();
    let reply = stream.request(("POST", "/api/v1"), &[JSON], r#"{"type":"SUBSCRIBE"}"#);
    (stream, reply.unwrap().status)
}

/// The payload of the next event other than a heartbeat, which must be of the type `kind`.
#[track_caller]
fn expect(stream: &mut Connection, kind: &str) -> Value {
    loop {
        let mut event: Value = serde_json::from_str(&stream.record().unwrap().unwrap()).unwrap();
        if event["type"] != "HEARTBEAT" {
            assert_eq!(event["type"], kind);
            return event[kind.to_lowercase()].take();
        }
    }
}

#[test]
fn a_watcher_gets_the_state_and_then_each_change_until_a_failover() {
    let (master, machines) = (TestMaster::with_one_agent(), json!([{"hostname": "a0"}]));
    let stream = &mut watch(*master).0;
    assert_eq!(
        expect(stream, "SUBSCRIBED")["get_state"],
        master.read("GET_STATE")
    );

    let mut scheduler = master.subscribe(json!({"id": id("f"), "failover_timeout": 600}));
    assert_eq!(
        expect(stream, "FRAMEWORK_ADDED")["framework"]["active"],
        true
    );
    scheduler.run("t", "cpus:1");
    assert_eq!(expect(stream, "TASK_ADDED")["task"]["task_id"], id("t"));
    assert_eq!(expect(stream, "TASK_UPDATED")["state"], "TASK_RUNNING");
    drop(scheduler);
    assert_eq!(
        expect(stream, "FRAMEWORK_UPDATED")["framework"]["connected"],
        false
    );
    master.write("TEARDOWN", json!({"framework_id": id("f")}), 200);
    assert_eq!(
        expect(stream, "TASK_UPDATED")["status"]["reason"],
        "REASON_FRAMEWORK_REMOVED"
    );
    assert_eq!(
        expect(stream, "FRAMEWORK_REMOVED")["framework_info"]["id"],
        id("f")
    );

    let window = json!({"machine_ids": machines, "unavailability": {"start": {"nanoseconds": 1}}});
    master.write(
        "UPDATE_MAINTENANCE_SCHEDULE",
        json!({"schedule": {"windows": [window]}}),
        200,
    );
    master.write("START_MAINTENANCE", json!({"machines": machines}), 200);
    assert_eq!(expect(stream, "AGENT_REMOVED")["agent_id"], id("a0"));
    master.write("STOP_MAINTENANCE", json!({"machines": machines}), 200);
    assert_eq!(
        expect(stream, "AGENT_ADDED")["agent"]["agent_info"]["id"],
        id("a0")
    );

    master.simulate("failover");
    while let Some(record) = stream.record().unwrap() {
        assert!(record.contains("HEARTBEAT"), "{record}");
    }
}

#[test]
fn watchers_past_the_limit_are_turned_away_until_one_leaves() {
    let master = TestMaster::with_one_agent();
    let mut watchers = Vec::from_iter((0..101).map(|_| watch(*master)));
    assert_eq!([watchers[99].1, watchers[100].1], [200, 503]);
    watchers.remove(0);
    eventually("there is room", || watch(*master).1 == 200);
}
