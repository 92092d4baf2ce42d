//! Credentials, frameworks' boundaries, and subscribers that misbehave.

use std::time::Duration;

use crate::master::Credentials;
use apportion::{AgentInfo, AgentSpec, Attribute, Attributes};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::harness::{TOTAL, TestMaster, agents, eventually, settings};
use super::http::{JSON, SCHEDULER};
use super::messages::{bag, id, launch, task, verdict};
use super::scheduler::{info, subscription};

fn with_credentials() -> TestMaster {
    let file = tempfile::NamedTempFile::new().unwrap();
    let entries = [("web", "one"), ("db", "t:wo")]
        .map(|(who, secret)| json!({"principal": who, "secret": secret}));
    std::fs::write(&file, json!({"credentials": entries}).to_string()).unwrap();
    TestMaster::start(
        settings().credentials(Credentials::read(file.path()).unwrap()),
        &agents(1),
    )
}

fn basic(pair: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(pair))
}

#[test]
fn with_credentials_every_route_but_health_and_version_asks_for_them() {
    let master = with_credentials();
    assert_eq!(master.text("/health"), "");
    assert!(master.get("/master/version")["version"].is_string());
    let paths = [
        "/",
        "/slaves",
        "/frameworks",
        "/tasks",
        "/state",
        "/master/state",
        "/metrics",
        "/metrics/snapshot",
        "/explain",
        "/nowhere",
    ];
    let lines = paths.map(|path| ("GET", path)).into_iter();
    for line in lines.chain([
        ("POST", SCHEDULER),
        ("POST", "/api/v1"),
        ("GET", "/api/v1"),
        ("POST", "/simulate/failover"),
        ("POST", "/simulate/agent-loss"),
    ]) {
        let reply = master.request(line, &[], "");
        assert_eq!(reply.status, 401, "{line:?}");
        assert!(
            reply
                .header("www-authenticate")
                .unwrap()
                .starts_with("Basic")
        );
        assert_ne!(
            master
                .request(line, &[("Authorization", &basic("db:t:wo"))], "")
                .status,
            401
        );
    }
    for wrong in [
        basic("web:t:wo"),
        basic("web:on"),
        basic("web:"),
        "Basic !".into(),
        "Bearer one".into(),
    ] {
        assert_eq!(
            master
                .request(("GET", "/state"), &[("Authorization", &wrong)], "")
                .status,
            401
        );
    }
}

#[test]
fn a_framework_belongs_to_the_principal_that_subscribed_it() {
    let (master, web, db) = (with_credentials(), basic("web:one"), basic("db:t:wo"));
    let (web, db) = (("Authorization", &*web), ("Authorization", &*db));
    let own = json!({"framework_info": info(json!({"id": id("f")}))});
    let scheduler = master.subscribe_with(own.clone(), &[JSON, web]);
    assert_eq!(master.open_stream(own, &[JSON, db]).rest(), ["ERROR"]);
    let claimed =
        subscription(json!({"framework_info": info(json!({"id": id("f"), "principal": "web"}))}));
    assert_eq!(
        master
            .request(("POST", SCHEDULER), &[JSON, db], &claimed)
            .status,
        400
    );
    assert_eq!(scheduler.post("TEARDOWN", Value::Null, &[db]).status, 400);
    assert_eq!(scheduler.post("TEARDOWN", Value::Null, &[web]).status, 202);
}

#[test]
fn a_failover_does_not_let_another_principal_take_a_framework_over() {
    let (master, web, db) = (with_credentials(), basic("web:one"), basic("db:t:wo"));
    let (web, db) = (("Authorization", &*web), ("Authorization", &*db));
    let own = json!({"framework_info": info(json!({"id": id("f")}))});
    let mut scheduler = master.subscribe_with(own.clone(), &[JSON, web]);
    let offer = scheduler.offer();
    let accept =
        json!({"offer_ids": [offer["id"]], "operations": [launch([task("t", &offer, "cpus:1")])]});
    assert_eq!(scheduler.post("ACCEPT", accept, &[web]).status, 202);
    assert_eq!(
        master
            .request(("POST", "/simulate/failover"), &[db], "")
            .status,
        200
    );
    assert_eq!(
        master.open_stream(own.clone(), &[JSON, db]).rest(),
        ["ERROR"]
    );
    assert_eq!(
        master.subscribe_with(own, &[JSON, web]).status("t")["state"],
        "TASK_RUNNING"
    );
}

#[test]
fn a_web_page_cannot_make_the_simulation_fail() {
    let master = TestMaster::with_one_agent();
    for path in ["/simulate/failover", "/simulate/agent-loss?agent=a0"] {
        assert_eq!(
            master
                .request(("POST", path), &[("Origin", "null")], "")
                .status,
            403
        );
        assert_eq!(master.request(("GET", path), &[], "").status, 405);
    }
    assert_eq!(master.allocator.agents().count(), 1);
}

#[test]
fn a_framework_cannot_answer_anothers_offers_or_kill_its_tasks() {
    let master = TestMaster::with_one_agent();
    let mut owner = master.subscribe(json!({}));
    owner.run("t", "cpus:1");
    let offer = owner.offer();
    let mut other = master.subscribe(json!({}));
    other.decline(&offer, 0.0);
    for ids in [json!([offer["id"]]), json!([offer["id"], id("junk")])] {
        other.call(
            "ACCEPT",
            json!({"offer_ids": ids, "operations": [launch([task("u", &offer, "cpus:1")])]}),
        );
        assert_eq!(
            verdict(&other.status("u")),
            ("TASK_LOST", "REASON_INVALID_OFFERS")
        );
    }
    other.call("KILL", json!({"task_id": id("t")}));
    other.call(
        "SHUTDOWN",
        json!({"agent_id": id("a0"), "executor_id": id("t")}),
    );
    other.id = owner.id.clone();
    assert_eq!(
        other.post("KILL", json!({"task_id": id("t")}), &[]).status,
        400
    );

    owner.accept(&offer, &[launch([task("u", &offer, "cpus:2")])]);
    owner.expect("u", "TASK_RUNNING");
    assert_eq!(master.used(), bag("cpus:3"));
}

#[test]
fn a_subscriber_that_stops_reading_is_dropped_and_delays_nobody() {
    // 48 MB of offers, which is more than the sockets' buffers take.
    let ballast =
        (0..16).map(|number| Attribute::new(&format!("b{number}"), &*"x".repeat(1000)).unwrap());
    let described = AgentInfo::new("host").with_attributes(Attributes::from_iter(ballast));
    let heavy = (0..3000).map(|number| {
        AgentSpec::new(&format!("h{number}"), bag(TOTAL)).with_info(described.clone())
    });
    let master = TestMaster::start(
        settings().heartbeat(Duration::from_secs(4)),
        &heavy.collect::<Vec<_>>(),
    );
    let stalled = master.subscribe(json!({"failover_timeout": 60}));
    eventually("it holds every agent", || {
        master.agent("h2999").offers().len() == 1
    });

    let (mut healthy, spare) = (
        master.subscribe(json!({})),
        AgentSpec::new("spare", bag(TOTAL)),
    );
    master.allocator.add_agent(&spare).unwrap();
    healthy.run("t", TOTAL);
    healthy.call("TEARDOWN", Value::Null);
    stalled.call("REVIVE", Value::Null);

    eventually("it is dropped", || {
        stalled.post("REVIVE", Value::Null, &[]).status == 403
    });
    eventually("its offers are back", || {
        master
            .allocator
            .agents()
            .all(|agent| agent.offers().is_empty())
    });
}

#[test]
fn frameworks_past_the_limit_are_turned_away_until_one_leaves() {
    let master = TestMaster::start(settings(), &[]);
    for _ in 0..999 {
        master.subscribe(json!({"failover_timeout": 600}));
    }
    master.subscribe(json!({"id": id("last"), "failover_timeout": 600}));
    let call = subscription(json!({"framework_info": info(json!({}))}));
    let reply = master.request(("POST", SCHEDULER), &[JSON], &call);
    assert_eq!((reply.status, reply.body.contains("1000")), (503, true));
    master
        .subscribe(json!({"id": id("last")}))
        .call("TEARDOWN", Value::Null);
    master.subscribe(json!({}));
}
