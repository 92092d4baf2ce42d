//! The reference master's routes, and the keys of what they answer.

use std::net::SocketAddr;

use serde_json::{Map, Value, json};

use super::{file, lost_keys, read};
use crate::master_tests::http::{Connection, JSON};
use crate::master_tests::process;

fn body(address: SocketAddr, line: (&str, &str), body: &str) -> String {
    let reply = Connection::open(address)
        .unwrap()
        .request(line, &[JSON], body)
        .unwrap();
    assert_eq!(reply.status, 200, "{line:?} {body}: {}", reply.body);
    reply.body
}

/// A line of `master.jsonl` is `{"GET /path": answer}`, or `{"POST CALL": answer}` for an operator's call.
#[test]
fn its_routes_and_their_keys_remain() {
    let cluster = file("e0f2d74", "../../fixtures/mesos-state.json");
    let (_master, address) =
        process::Process::spawn(&["--cluster", cluster.to_str().unwrap()]).unwrap();
    let get = |path: &str| body(address, ("GET", path), "");
    for line in read("e0f2d74", "master.jsonl").lines() {
        let (request, released) = serde_json::from_str::<Map<_, _>>(line)
            .unwrap()
            .into_iter()
            .next()
            .unwrap();
        let current = match request.split_once(' ').unwrap() {
            ("GET", path) => get(path),
            (_, call) => body(
                address,
                ("POST", "/api/v1"),
                &json!({"type": call, "get_metrics": {}}).to_string(),
            ),
        };
        let lost = lost_keys(&released, &serde_json::from_str(&current).unwrap());
        assert_eq!(lost, [""; 0], "{request}");
    }
    let metrics = get("/metrics");
    for line in read("e0f2d74", "metrics.txt").lines() {
        assert!(metrics.lines().any(|current| current == line), "{line}");
    }
    assert_eq!(get("/health"), "");

    let info = json!({"user": "u", "name": "n", "id": {"value": "F1"}});
    let call = json!({"type": "SUBSCRIBE", "framework_id": info["id"], "subscribe": {"framework_info": info}});
    let mut stream = Connection::open(address).unwrap();
    let reply = stream.request(("POST", "/api/v1/scheduler"), &[JSON], &call.to_string());
    assert_eq!(reply.unwrap().status, 200);
    assert!(stream.record().unwrap().unwrap().contains("SUBSCRIBED"));
    let explained: Value = serde_json::from_str(&get("/explain?framework=F1")).unwrap();
    let released = json!({"findings": [{"kind": "", "reason": "", "agents": 1, "example": ""}]});
    assert_eq!(lost_keys(&released, &explained), [""; 0]);
}
