//! Schedules, inverse offers, and machines going down and up.

use serde_json::{Value, json};

use super::harness::{TOTAL, TestMaster};
use super::messages::{bag, id, resources, verdict};

const UPDATE: &str = "UPDATE_MAINTENANCE_SCHEDULE";

fn planned(duration: i64) -> Value {
    json!({"start": {"nanoseconds": 1_800_000_000_000_000_001_i64}, "duration": {"nanoseconds": duration}})
}

fn schedule(machines: Value, duration: i64) -> Value {
    json!({"schedule": {"windows": [{"machine_ids": machines, "unavailability": planned(duration)}]}})
}

#[test]
fn a_machine_is_drained_taken_down_and_brought_back() {
    let (master, machines) = (TestMaster::with_one_agent(), json!([{"hostname": "A0"}]));
    let mut scheduler = master.subscribe(json!({}));
    scheduler.run("t", "cpus:1");
    master.write(UPDATE, schedule(machines.clone(), 5), 200);
    assert_eq!(
        master.read("GET_MAINTENANCE_SCHEDULE"),
        schedule(machines.clone(), 5)
    );
    let offer = scheduler.next_where("OFFER", |offer| offer["unavailability"] == planned(5));
    let asked = scheduler.next("INVERSE_OFFERS")["inverse_offers"][0].take();
    assert_eq!(
        (&asked["agent_id"], &asked["unavailability"]),
        (&id("a0"), &planned(5))
    );
    let answer = || {
        master.read("GET_MAINTENANCE_STATUS")["status"]["draining_machines"][0]["statuses"][0]["status"].take()
    };
    assert_eq!(answer(), "UNKNOWN");
    scheduler.call(
        "DECLINE_INVERSE_OFFERS",
        json!({"inverse_offer_ids": [asked["id"]], "filters": {"refuse_seconds": 0}}),
    );
    assert_eq!(answer(), "DECLINE");
    let asked = scheduler.next("INVERSE_OFFERS")["inverse_offers"][0].take();
    scheduler.call(
        "ACCEPT_INVERSE_OFFERS",
        json!({"inverse_offer_ids": [asked["id"]]}),
    );
    assert_eq!(answer(), "ACCEPT");

    master.write("START_MAINTENANCE", json!({"machines": machines}), 200);
    assert_eq!(scheduler.next("FAILURE"), json!({"agent_id": id("a0")}));
    assert_eq!(
        verdict(&scheduler.status("t")),
        ("TASK_LOST", "REASON_AGENT_REMOVED")
    );
    scheduler.next_where("RESCIND", |rescind| rescind["offer_id"] == offer["id"]);
    assert_eq!(
        master.read("GET_MAINTENANCE_STATUS")["status"],
        json!({"down_machines": machines})
    );
    master.write(UPDATE, json!({"schedule": {}}), 400);

    master.write("STOP_MAINTENANCE", json!({"machines": machines}), 200);
    let offer = scheduler.next_where("OFFER", |offer| {
        resources(&offer["resources"]) == bag(TOTAL)
    });
    assert_eq!(offer.get("unavailability"), None);
    assert_eq!(
        master.read("GET_MAINTENANCE_SCHEDULE"),
        json!({"schedule": {}})
    );
}

#[test]
fn calling_maintenance_off_rescinds_its_inverse_offers() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    scheduler.run("t", "cpus:1");
    master.write(UPDATE, schedule(json!([{"hostname": "a0"}]), 5), 200);
    let asked = scheduler.next("INVERSE_OFFERS")["inverse_offers"][0].take();
    assert_eq!(
        master.read("GET_FRAMEWORKS")["frameworks"][0]["inverse_offers"],
        json!([asked])
    );
    master.write(UPDATE, json!({"schedule": {}}), 200);
    assert_eq!(
        scheduler.next("RESCIND_INVERSE_OFFER")["inverse_offer_id"],
        asked["id"]
    );
}

#[test]
fn an_invalid_schedule_or_step_is_refused() {
    let (master, machines) = (TestMaster::with_one_agent(), json!([{"hostname": "a0"}]));
    for wrong in [
        json!([]),
        json!([{}]),
        json!([{"ip": "x"}]),
        json!([{"hostname": "a0"}, {"hostname": "A0"}]),
    ] {
        master.write(UPDATE, schedule(wrong, 5), 400);
    }
    master.write(UPDATE, schedule(machines.clone(), -5), 400);
    master.write("START_MAINTENANCE", json!({"machines": machines}), 400);
    assert_eq!(master.agent("a0").unavailability(), None);
    master.write(UPDATE, schedule(machines.clone(), 5), 200);
    master.write("STOP_MAINTENANCE", json!({"machines": machines}), 400);
}
