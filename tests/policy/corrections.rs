//! What the first release got wrong.

use apportion::limits::MAX_MINIMUMS;
use apportion::{AgentSpec, Config, Quantities, Refusal, RescindCause, Task, Usage};

use super::asking::{amounts, task};
use super::rig::{Rig, bag, capable, quota, role, seconds, shared_volume, spec};

#[test]
fn tasks_of_a_framework_that_has_not_returned_count_once_towards_a_limit() {
    let mut rig = Rig::new();
    rig.quota("t", "", "cpus:6");
    let old = rig.busy_agent("a1", "cpus:4", ("away", "t"));
    rig.agent("a2", "cpus:8");
    rig.framework("new", &["t"]);
    rig.assert_round(&["a2 t cpus:2"]);
    rig.decline(0, 0);
    rig.register(spec("away", &["t"]).with_suppressed([role("t")]));
    rig.assert_round(&["a2 t cpus:2"]);
    rig.release(old);
    rig.assert_round(&["a1 t cpus:4"]);
}

#[test]
fn tasks_of_a_framework_that_has_not_returned_are_no_headroom() {
    let mut rig = Rig::new();
    rig.quota("owner", "cpus:4", "");
    rig.busy_agent("a1", "cpus:4", ("away", "t"));
    rig.agent("a2", "cpus:5");
    rig.framework("f", &["other"]);
    rig.assert_round(&["a2 other cpus:1"]);
}

#[test]
fn a_roles_own_guarantee_comes_before_a_siblings_claim_on_their_parents() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:1");
    rig.quota("p", "cpus:2", "");
    rig.quota("p/d", "cpus:1", "");
    rig.framework("c", &["p/c"]);
    rig.framework("d", &["p/d"]);
    rig.assert_round(&["a1 p/d cpus:1"]);
}

#[test]
fn a_name_that_is_given_twice_in_a_quota_is_refused() {
    let refused = Quantities::parse_distinct("cpus:1;mem:1;cpus:2")
        .unwrap_err()
        .to_string();
    assert!(refused.contains("cpus"), "{refused}");
    assert_eq!(
        Quantities::parse_distinct("cpus:1;mem:2").unwrap(),
        amounts("cpus:1;mem:2")
    );
}

#[test]
fn setting_what_is_already_set_ends_nothing() {
    let mut rig = Rig::new();
    let agent = rig.agent("a1", "cpus:4");
    let framework = rig.framework("a", &["a"]);
    let set_all = |rig: &Rig| {
        rig.weight("a", 2.0);
        rig.quota("a", "cpus:1", "cpus:4");
        rig.allocator.set_whitelist(Some(&["a1"]));
        rig.allocator
            .restore_policy(&rig.allocator.policy())
            .unwrap();
        rig.allocator
            .update_framework(framework, spec("a", &["a"]))
            .unwrap();
        rig.allocator.activate_framework(framework).unwrap();
        rig.allocator.activate_agent(agent).unwrap();
        rig.allocator.estimate_revocable(agent, &bag("")).unwrap();
        rig.drain(agent);
    };
    set_all(&rig);
    rig.assert_round(&["a1 a cpus:4"]);
    set_all(&rig);
    rig.assert_rescinded(RescindCause::WeightChanged, &[]);
    rig.launch(0, "cpus:4");
}

#[test]
fn a_claim_on_a_reservation_counts_once_towards_a_new_limit() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus(r):8");
    let framework = rig.framework("f", &["r"]);
    rig.round();
    let claim = rig
        .allocator
        .claim(framework, &[rig.offers[0].id()])
        .unwrap();
    rig.allocator
        .set_quotas([(role("r"), quota("", "cpus:8"))])
        .unwrap();
    assert_eq!(
        rig.allocator.metrics(rig.now).roles[0].consumed,
        amounts("cpus:8")
    );
    claim.commit(&[], Refusal::NONE, rig.now).unwrap();
}

#[test]
fn writing_back_a_frameworks_own_spec_undoes_neither_suppress_nor_revive() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    let framework = rig.register(spec("f", &["a", "b"]).with_suppressed([role("b")]));
    rig.allocator.suppress(framework, &[role("a")]).unwrap();
    rig.allocator.revive(framework, &[role("b")]).unwrap();
    let read = rig
        .allocator
        .framework(framework)
        .unwrap()
        .spec()
        .unwrap()
        .clone();
    rig.allocator.update_framework(framework, read).unwrap();
    rig.assert_round(&["a1 b cpus:4"]);
}

#[test]
fn the_second_taker_of_a_shared_volume_does_not_wait_for_the_interval() {
    let mut rig = Rig::with(
        Config::default()
            .min_allocatable([])
            .allocation_interval(seconds(3600)),
    );
    rig.add(&AgentSpec::new("a1", shared_volume()));
    for name in ["f", "g"] {
        rig.register(capable(name, &["a"]));
    }
    assert_eq!(
        rig.allocator.run_round(rig.now).next_deadline,
        Some(rig.now)
    );
    assert_eq!(rig.round().len(), 2);
}

#[test]
fn nothing_is_queued_after_the_stream_has_ended() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    rig.framework("f", &["a"]);
    rig.round();
    rig.allocator.shutdown();
    rig.allocator.rescind(rig.offers[0].id()).unwrap();
    assert_eq!(rig.allocator.counters().backlog, 0);
}

#[test]
fn a_minimum_that_was_replaced_is_forgotten() {
    let rig = Rig::new();
    let too_many = (0..=MAX_MINIMUMS).map(|at| amounts(&format!("cpus:{}", at + 1)));
    let oversized = spec("f", &["a"]).with_min_allocatable(role("a"), too_many);
    assert!(rig.allocator.add_framework(oversized.clone()).is_err());
    rig.register(oversized.with_min_allocatable(role("a"), [amounts("cpus:1")]));
}

#[test]
fn a_weight_that_would_make_a_share_infinite_is_refused() {
    let refused = Rig::new()
        .allocator
        .set_weights([(role("a"), 5e-324)])
        .unwrap_err()
        .to_string();
    assert!(refused.contains("must be at least 1e-200"), "{refused}");
}

#[test]
fn explain_names_the_resource_that_tasks_have_used_up() {
    let rig = Rig::new();
    let usage: [Usage; 1] = [task("x", "gpus:2")];
    rig.add(&AgentSpec::new("a1", bag("cpus:8;gpus:2")).with_usage(usage));
    let framework = rig
        .register(capable("f", &["a"]).with_min_allocatable(role("a"), [amounts("cpus:1;gpus:1")]));
    let reason = &rig
        .allocator
        .explain(framework, None, rig.now)
        .unwrap()
        .findings[0]
        .reason;
    assert_eq!(
        (reason.kind(), &*reason.to_string()),
        ("in_use", "tasks use the gpus: it needs 1, and 0 are left")
    );
}

#[test]
fn errors_say_how_much_was_wanted_and_why_an_offer_ended() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    let framework = rig.framework("f", &["a"]);
    let refusal = |rig: &Rig| {
        let offer = rig.offers.last().unwrap().id();
        rig.allocator
            .launch(framework, offer, [Task::new(bag("cpus:5"))], rig.now)
            .unwrap_err()
            .to_string()
    };
    rig.round();
    assert!(refusal(&rig).contains("needs cpus:5, and there is cpus:4"));
    assert!(refusal(&rig).ends_with("it was already answered"));
    rig.round();
    rig.weight("a", 2.0);
    assert!(refusal(&rig).ends_with("it was rescinded because a weight changed"));
}
