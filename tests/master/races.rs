//! Changes that land while an offer or a claim is out.

use std::time::Duration;

use apportion::OfferId;
use serde_json::{Value, json};

use super::harness::{TOTAL, TestMaster, agents, eventually, settings};
use super::messages::{bag, capabilities, id, launch, reserved, resources, task, verdict, with};

fn with_slow_authorizer() -> TestMaster {
    TestMaster::start(
        settings().authorize_delay(Duration::from_secs(2)),
        &agents(1),
    )
}

#[test]
fn a_reservation_made_while_offers_are_out_takes_back_the_one_it_needs() {
    let master = TestMaster::start(settings(), &agents(2));
    let mut web = master.subscribe(json!({"role": "web"}));
    let (needed, other) = (web.offer(), web.offer());
    let (agent, cpus) = (&needed["agent_id"], reserved("cpus:3", "db"));
    master.write(
        "RESERVE_RESOURCES",
        json!({"agent_id": agent, "resources": cpus}),
        202,
    );
    assert_eq!(web.next("RESCIND")["offer_id"], needed["id"]);
    web.accept(&other, &[launch([task("t", &other, TOTAL)])]);
    web.expect("t", "TASK_RUNNING");
    let offer = master.subscribe(json!({"role": "db"})).offer();
    assert_eq!(
        resources(&offer["resources"]),
        &cpus + &bag("cpus:1;mem:1024;disk:100")
    );
    master.write(
        "RESERVE_RESOURCES",
        json!({"agent_id": other["agent_id"], "resources": cpus}),
        409,
    );
}

#[test]
fn a_quota_holds_its_role_to_the_limit_and_keeps_its_guarantee_from_others() {
    let master = TestMaster::start(settings(), &agents(2));
    let cpus = json!({"cpus": {"value": 3}});
    master.write(
        "UPDATE_QUOTA",
        json!({"quota_configs": [{"role": "db", "guarantees": cpus, "limits": cpus}]}),
        200,
    );
    let take_all = |role: &str, expected: f64| {
        let mut scheduler = master.subscribe(json!({"role": role}));
        let mut taken = 0.0;
        while taken < expected {
            let offer = scheduler.next_where("OFFER", |offer| {
                resources(&offer["resources"]).scalar("cpus").millis() > 0
            });
            let cpus = resources(&offer["resources"]).scalar("cpus").to_f64();
            let name = format!("t{taken}");
            scheduler.accept(
                &offer,
                &[launch([task(&name, &offer, &format!("cpus:{cpus}"))])],
            );
            scheduler.expect(&name, "TASK_RUNNING");
            taken += cpus;
        }
        assert_eq!(taken, expected);
        scheduler
    };
    let held = || master.metric("allocator/mesos/resources/cpus/offered_or_allocated");
    let web = take_all("web", 4.0);
    eventually("web has all that it may", || web.obstacle() != "next_round");
    assert!(held() <= 5.0, "{}", held());
    web.call("TEARDOWN", Value::Null);
    let mut db = take_all("db", 3.0);
    db.offer();
    assert_eq!(held(), 3.0);
    let lower = json!([{"role": "db", "limits": {"cpus": {"value": 1}}}]);
    master.write("UPDATE_QUOTA", json!({"quota_configs": lower}), 400);
    master.write(
        "UPDATE_QUOTA",
        json!({"quota_configs": lower, "force": true}),
        200,
    );
}

#[test]
fn a_launch_on_a_rescinded_offer_is_refused_with_both_versions() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    master.write("DEACTIVATE_AGENT", json!({"agent_id": id("a0")}), 200);
    assert_eq!(scheduler.next("RESCIND")["offer_id"], offer["id"]);
    scheduler.accept(&offer, &[launch([task("t", &offer, "cpus:1")])]);
    let status = scheduler.status("t");
    assert_eq!(verdict(&status), ("TASK_LOST", "REASON_INVALID_OFFERS"));
    let offered = offer["id"]["value"]
        .as_str()
        .unwrap()
        .parse::<OfferId>()
        .unwrap()
        .version();
    let versions = format!(
        "version {offered}, which is now {}",
        master.agent("a0").version()
    );
    assert!(
        status["message"].as_str().unwrap().contains(&versions),
        "{status}"
    );
    assert!(master.used().is_empty());
}

#[test]
fn an_estimate_that_shrinks_while_an_accept_awaits_authorization_fails_the_launch() {
    let master = with_slow_authorizer();
    let estimate = |text| {
        master
            .allocator
            .estimate_revocable(master.agent("a0").id(), &bag(text))
            .unwrap()
    };
    estimate("cpus:8");
    let mut scheduler = master.subscribe(
        json!({"capabilities": capabilities(&["REVOCABLE_RESOURCES", "PARTITION_AWARE"])}),
    );
    let offer = scheduler.offer();
    let revocable = json!({"resources": bag("cpus:6").as_revocable()});
    scheduler.accept(&offer, &[launch([with(task("t", &offer, ""), revocable)])]);
    assert_eq!(master.agent("a0").claims().len(), 1);
    estimate("cpus:2");
    let status = scheduler.status("t");
    assert_eq!(verdict(&status), ("TASK_DROPPED", "REASON_INVALID_OFFERS"));
    assert!(
        status["message"].as_str().unwrap().contains("stale"),
        "{status}"
    );
    assert_eq!(
        resources(&scheduler.offer()["resources"]),
        &bag(TOTAL) + &bag("cpus:2").as_revocable()
    );
    assert!(master.used().is_empty());
}

#[test]
fn calls_that_follow_an_accept_find_it_under_way() {
    let master = with_slow_authorizer();
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    scheduler.accept(
        &offer,
        &[launch([
            task("doomed", &offer, "cpus:4"),
            task("kept", &offer, "cpus:3"),
        ])],
    );
    scheduler.decline(&offer, 0.0);
    scheduler.call("KILL", json!({"task_id": id("doomed")}));
    assert_eq!(scheduler.reconcile("kept")["state"], "TASK_STAGING");
    assert_eq!(
        verdict(&scheduler.status("doomed")),
        ("TASK_KILLED", "REASON_TASK_KILLED_DURING_LAUNCH")
    );
    scheduler.expect("kept", "TASK_RUNNING");
    assert_eq!(master.used(), bag("cpus:3"));
}
