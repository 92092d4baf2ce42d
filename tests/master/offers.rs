//! What offers look like, what keeps them away, and the operations that spend them.

use std::time::Duration;

use apportion::{AgentInfo, AgentSpec};
use serde_json::{Value, json};

use super::harness::{TOTAL, TestMaster, agents, settings};
use super::http::JSON;
use super::messages::{bag, capabilities, envelope, id, reserved, resources, volume, with};
use super::scheduler::{Scheduler, info};

fn operation_status(scheduler: &mut Scheduler) -> Value {
    scheduler.next("UPDATE_OPERATION_STATUS")["status"].take()
}

fn reconciled_state(scheduler: &mut Scheduler, operation: &str) -> Value {
    let operations = json!({"operations": [{"operation_id": id(operation)}]});
    scheduler.call("RECONCILE_OPERATIONS", operations);
    operation_status(scheduler)["state"].take()
}

#[test]
fn an_offer_takes_the_form_that_its_framework_understands() {
    let total = &bag("ephemeral_ports:[1-9]") + &reserved("cpus:2", "db");
    let described = AgentInfo::new("host").with_attributes("rack:r1".parse().unwrap());
    let master = TestMaster::start(
        settings(),
        &[AgentSpec::new("a0", total).with_info(described)],
    );
    let cpus = json!({"name": "cpus", "type": "SCALAR", "scalar": {"value": 2.0}});

    let mut old = master.subscribe(json!({"role": "db"}));
    let offer = old.offer();
    assert_eq!(
        offer["resources"],
        json!([with(cpus.clone(), json!({"role": "db", "reservation": {}}))])
    );
    assert_eq!(
        (&offer["framework_id"], offer.get("allocation_info")),
        (&old.id, None)
    );
    assert_eq!(
        offer["url"]["address"],
        json!({"hostname": "host", "ip": "127.0.0.1", "port": 5051})
    );
    assert_eq!(offer["attributes"][0]["text"], id("r1"));
    old.call("TEARDOWN", Value::Null);

    let capabilities = capabilities(&["MULTI_ROLE", "RESERVATION_REFINEMENT"]);
    let offer = master
        .subscribe(json!({"roles": ["db"], "capabilities": capabilities}))
        .offer();
    let stack = json!({"reservations": [{"type": "DYNAMIC", "role": "db"}], "allocation_info": {"role": "db"}});
    assert_eq!(offer["resources"], json!([with(cpus, stack)]));
    assert_eq!(offer["allocation_info"]["role"], "db");
}

#[test]
fn filters_and_suppression_keep_offers_away_until_a_revive_that_is_valid() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    scheduler.decline(&offer, 3600.0);
    assert_eq!(scheduler.obstacle(), "filtered");
    scheduler.call("REVIVE", json!({"roles": ["*", "other"]}));
    assert_eq!(scheduler.obstacle(), "filtered");
    scheduler.call("REVIVE", json!({"roles": ["*"]}));
    let offer = scheduler.offer();
    scheduler.call("SUPPRESS", Value::Null);
    scheduler.call(
        "DECLINE",
        json!({"offer_ids": [id("junk"), offer["id"]], "filters": {"refuse_seconds": 0}}),
    );
    assert_eq!(scheduler.obstacle(), "suppressed");
    scheduler.call("REVIVE", Value::Null);
    assert_eq!(resources(&scheduler.offer()["resources"]), bag(TOTAL));
}

#[test]
fn constraints_and_minimums_reach_the_allocator() {
    let master = TestMaster::start(settings(), &agents(3));
    let constrained = |predicate| {
        let test =
            json!({"selector": {"pseudoattribute_type": "HOSTNAME"}, "predicate": predicate});
        let of_roles = json!({"*": {"groups": [{"attribute_constraints": [test]}]}});
        json!({"framework_info": info(json!({})), "offer_constraints": {"role_constraints": of_roles}})
    };
    for wrong in [json!({}), json!({"text_matches": {"regex": "("}})] {
        assert_eq!(
            master.open_stream(constrained(wrong), &[JSON]).rest(),
            ["ERROR"]
        );
    }
    let mut choosy = master.subscribe_with(
        constrained(json!({"text_not_matches": {"regex": "a[02]"}})),
        &[JSON],
    );
    assert_eq!(choosy.offer()["agent_id"], id("a1"));
    assert_eq!(choosy.obstacle(), "constraint");

    let minimum = json!({"quantities": [{"quantities": {"cpus": {"value": 5}}}]});
    let greedy =
        master.subscribe(json!({"offer_filters": {"*": {"min_allocatable_resources": minimum}}}));
    assert_eq!(greedy.obstacle(), "below_minimum");
}

#[test]
fn an_operation_with_an_id_is_reported_until_it_is_acknowledged() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({"role": "db"}));
    let offer = scheduler.offer();
    let reserve = |name, text| {
        with(
            envelope("RESERVE", json!({"resources": reserved(text, "db")})),
            json!({"id": id(name)}),
        )
    };
    scheduler.accept(
        &offer,
        &[reserve("fits", "cpus:1"), reserve("too much", "cpus:9")],
    );
    let finished = operation_status(&mut scheduler);
    assert_eq!(finished["state"], "OPERATION_FINISHED");
    assert_eq!(
        resources(&finished["converted_resources"]),
        reserved("cpus:1", "db")
    );
    let failed = operation_status(&mut scheduler);
    assert_eq!(
        (&failed["state"], failed.get("uuid")),
        (&json!("OPERATION_ERROR"), None)
    );
    assert!(master.agent("a0").unacknowledged().is_empty());

    scheduler.call("RECONCILE_OPERATIONS", json!({}));
    assert_eq!(operation_status(&mut scheduler)["operation_id"], id("fits"));
    let uuid = &finished["uuid"]["value"];
    scheduler.call(
        "ACKNOWLEDGE_OPERATION_STATUS",
        json!({"agent_id": id("a0"), "operation_id": id("fits"), "uuid": uuid}),
    );
    assert_eq!(
        reconciled_state(&mut scheduler, "fits"),
        "OPERATION_UNKNOWN"
    );
    scheduler.accept(&offer, &[reserve("late", "cpus:1")]);
    assert_eq!(operation_status(&mut scheduler)["state"], "OPERATION_ERROR");
}

#[test]
fn a_framework_takes_a_volume_through_its_whole_life() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({"role": "db"}));
    let disk = |text| json!(reserved(text, "db"));
    for (kind, payload, converted) in [
        (
            "RESERVE",
            json!({"resources": disk("disk:30")}),
            disk("disk:30"),
        ),
        (
            "CREATE",
            json!({"volumes": [volume(10)]}),
            json!([volume(10)]),
        ),
        (
            "GROW_VOLUME",
            json!({"volume": volume(10), "addition": disk("disk:20")[0]}),
            json!([volume(30)]),
        ),
        (
            "SHRINK_VOLUME",
            json!({"volume": volume(30), "subtract": {"value": 5}}),
            json!([volume(25), disk("disk:5")[0]]),
        ),
        ("DESTROY", json!({"volumes": [volume(25)]}), disk("disk:25")),
        (
            "UNRESERVE",
            json!({"resources": disk("disk:30")}),
            json!(bag("disk:30")),
        ),
    ] {
        let offer = scheduler.offer();
        scheduler.accept(
            &offer,
            &[with(envelope(kind, payload), json!({"id": id(kind)}))],
        );
        let status = operation_status(&mut scheduler);
        assert_eq!(
            resources(&status["converted_resources"]),
            resources(&converted),
            "{status}"
        );
        assert!(
            master.agent("a0").total().contains(&resources(&converted)),
            "{kind}"
        );
    }
    assert_eq!(master.agent("a0").total(), &bag(TOTAL));
}

#[test]
fn operations_past_the_limit_are_refused_while_the_others_wait() {
    let master = TestMaster::start(
        settings().authorize_delay(Duration::from_secs(3600)),
        &agents(1),
    );
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    let numbered = |number: u32| {
        with(
            envelope("RESERVE", json!({})),
            json!({"id": id(&number.to_string())}),
        )
    };
    scheduler.accept(&offer, &Vec::from_iter((0..=10_000).map(numbered)));
    let refused = operation_status(&mut scheduler);
    assert_eq!(
        (&refused["operation_id"], &refused["state"]),
        (&id("10000"), &json!("OPERATION_ERROR"))
    );
    assert_eq!(
        reconciled_state(&mut scheduler, "9999"),
        "OPERATION_PENDING"
    );
}
