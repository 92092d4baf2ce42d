//! Each reason that `explain_request` gives, in the least that brings it about.

use apportion::{
    AgentCapability, AgentInfo, AgentSpec, Constraint, ExplainError, Request, RequestId, Subject,
};

use super::{gang, preemptible, task, wants};
use crate::policy::rig::{Rig, bag, role, seconds};

/// Each finding as its kind, its count of agents, its example and its sentence.
#[track_caller]
fn assert_explains(rig: &Rig, request: RequestId, expected: &[&str]) {
    let explanation = rig
        .allocator
        .explain_request(request, None, rig.now)
        .unwrap();
    let findings = explanation.findings.iter().map(|it| {
        format!(
            "{} {} {}: {}",
            it.reason.kind(),
            it.agents,
            it.example,
            it.reason
        )
    });
    assert_eq!(findings.collect::<Vec<_>>(), expected);
}

fn one_agent() -> Rig {
    let rig = Rig::new();
    rig.agent("a1", "cpus:4");
    rig
}

#[test]
fn a_request_goes_from_behind_through_offered_and_filtered_to_its_end() {
    let mut rig = one_agent();
    let (ahead, ours) = (rig.ask(wants("a", "cpus:3")), rig.ask(wants("b", "cpus:3")));
    assert_explains(
        &rig,
        ours,
        &["behind 1 a1: behind a (role a) in fair order"],
    );
    rig.round();
    rig.now += seconds(2);
    assert_explains(
        &rig,
        ours,
        &["offered 1 a1: offered to a (role a), unanswered for 2.000 s"],
    );
    rig.decline(0, 9);
    assert_explains(
        &rig,
        ahead,
        &["filtered 1 a1: declined, and filtered for another 9.000 s"],
    );
    assert_explains(
        &rig,
        ours,
        &["next_round 1 a1: will be offered in the next round"],
    );
    rig.assert_round(&["a1 b cpus:3"]);
    assert_explains(
        &rig,
        ours,
        &["offered 1 a1: offered to b (role b), unanswered for 0.000 s"],
    );
    rig.launch_latest(1);
    assert_eq!(
        rig.allocator.explain_request(ours, None, rig.now),
        Err(ExplainError::UnknownRequest(ours))
    );
}

#[test]
fn a_shortage_names_the_resource_and_the_agent_that_comes_nearest() {
    let rig = Rig::new();
    for (name, used) in [("a1", "mem:7"), ("a2", "mem:5"), ("a3", "cpus:4")] {
        rig.running(name, "cpus:4;mem:8", [task("x", used)]);
    }
    rig.agent("a4", "cpus:4;mem:2");
    let expected = [
        "in_use 3 a2: tasks use the mem: it needs 4, and 3 are left",
        "too_large 1 a4: could never fit: it needs mem:4, and the agent has 2",
    ];
    assert_explains(&rig, rig.ask(wants("a", "cpus:1;mem:4")), &expected);
}

#[test]
fn a_shortage_on_shared_gpus_is_that_of_the_emptiest_device() {
    let rig = Rig::new();
    let usage = [0, 1].map(|device| task("x", "gpus:0.6").on_gpus([device]));
    rig.add(
        &AgentSpec::new("a1", bag("gpus:2"))
            .with_shared_gpus(true)
            .with_usage(usage),
    );
    assert_explains(
        &rig,
        rig.ask(wants("a", "gpus:0.5")),
        &["in_use 1 a1: tasks use the gpus: it needs 0.5, and 0.4 are left"],
    );
}

#[test]
fn quota_names_whose_limit_or_guarantee_is_in_the_way() {
    let rig = one_agent();
    rig.quota("p", "", "cpus:1");
    rig.quota("owner", "cpus:3", "");
    assert_explains(
        &rig,
        rig.ask(wants("p/a", "cpus:2")),
        &["quota_limit 1 a1: at the quota limit of p"],
    );
    assert_explains(
        &rig,
        rig.ask(wants("b", "cpus:2")),
        &["held_back 1 a1: held back for the guarantee of owner"],
    );
}

#[test]
fn a_reservation_names_its_role() {
    let rig = Rig::new();
    rig.agent("a1", "cpus:1;cpus(x):4");
    assert_explains(
        &rig,
        rig.ask(wants("a", "cpus:2")),
        &["reserved 1 a1: reserved for x"],
    );
}

#[test]
fn a_gang_says_how_much_of_it_fits() {
    let rig = Rig::new();
    rig.running("a1", "cpus:6", [task("x", "cpus:1")]);
    assert_explains(
        &rig,
        rig.ask(gang("a", 3, "cpus:2")),
        &["gang 1 a1: only 2 of the gang's 3 copies fit"],
    );
}

#[test]
fn an_eviction_names_its_tasks_and_an_earmark_its_request() {
    let mut rig = Rig::new();
    let [victim] = rig.running("a1", "cpus:4", [preemptible("a", "cpus:3", 0)]);
    let request = rig.ask(wants("a", "cpus:4").with_priority(1));
    rig.assert_evicts(&[victim]);
    assert_explains(
        &rig,
        request,
        &[&format!(
            "evicting 1 a1: waits for evicted tasks to end: {victim}"
        )],
    );
    let kept = format!("kept for request {request} of a");
    assert_explains(
        &rig,
        rig.ask(wants("b", "cpus:1")),
        &[&format!("earmarked 1 a1: {kept}")],
    );
    let open = rig
        .allocator
        .explain(rig.framework("c", &["c"]), None, rig.now)
        .unwrap();
    assert_eq!(open.findings[0].reason.to_string(), kept);
}

#[test]
fn a_gang_that_no_rack_could_hold_is_told_so() {
    let rig = Rig::new();
    for (name, rack) in [("a1", "rack:r1"), ("a2", "rack:r1"), ("a3", "rack:r2")] {
        rig.agent_with(name, "cpus:2", rack);
    }
    let request = rig.ask(gang("a", 3, "cpus:2").with_same("rack"));
    let findings = rig
        .allocator
        .explain_request(request, None, rig.now)
        .unwrap()
        .findings;
    assert_eq!(
        (findings.len(), findings[0].reason.kind()),
        (1, "too_large")
    );
    let sentence = findings[0].reason.to_string();
    assert!(
        sentence.contains("2 of the gang's 3 copies") && sentence.contains("rack"),
        "{sentence}"
    );
}

#[test]
fn a_task_that_may_not_be_evicted_is_named_with_its_rule() {
    for (owner, guarantee, rule) in [
        ("a", "", "its priority is no lower"),
        ("b", "cpus:4", "its role's guarantee covers it"),
        ("b", "", "its side would be left with the lower share"),
    ] {
        let rig = Rig::new();
        let [task] = rig.running("a1", "cpus:4", [preemptible(owner, "cpus:4", 0)]);
        rig.quota(owner, guarantee, "");
        let request = rig.ask(wants("a", "cpus:1").with_preemptible(true));
        assert_explains(
            &rig,
            request,
            &[&format!(
                "protected 1 a1: may not evict task {task}: {rule}"
            )],
        );
    }
}

#[test]
fn a_victim_that_has_not_ended_is_named() {
    let mut rig = Rig::new();
    let [victim] = rig.running("a1", "cpus:4", [preemptible("a", "cpus:4", 0)]);
    let request = rig.ask(wants("a", "cpus:4").with_priority(1));
    rig.assert_evicts(&[victim]);
    rig.now += seconds(86_400);
    rig.assert_evicts(&[]);
    let expected =
        format!("not_ended 1 a1: task {victim} was evicted 86400.000 s ago, and has not ended");
    assert_explains(&rig, request, &[&expected]);
}

#[test]
fn back_off_is_named() {
    let mut rig = one_agent();
    let idle = rig.framework("a", &["a"]);
    rig.round();
    rig.decline(0, 0);
    // This round finds that it has launched nothing.
    rig.round();
    rig.decline(1, 0);
    rig.ask(wants("b", "cpus:4"));
    for (passed, kind) in [(29, "backed_off"), (1, "behind")] {
        rig.now += seconds(passed);
        let findings = rig.allocator.explain(idle, None, rig.now).unwrap().findings;
        assert_eq!(findings[0].reason.kind(), kind);
    }
}

#[test]
fn a_limit_is_named_before_an_offer_that_will_pass() {
    let mut rig = one_agent();
    rig.framework("other", &["other"]);
    rig.round();
    rig.quota("a", "", "cpus:0");
    let request = rig.ask(wants("a", "cpus:1"));
    assert_explains(
        &rig,
        request,
        &["quota_limit 1 a1: at the quota limit of a"],
    );
    let findings = rig
        .allocator
        .explain(rig.framework("open", &["a"]), None, rig.now)
        .unwrap()
        .findings;
    assert_eq!(findings[0].reason.kind(), "quota_limit");
}

#[test]
fn a_rule_that_keeps_it_off_an_agent_is_named() {
    let rig = Rig::new();
    rig.agent("gpu", "cpus:4;gpus:1");
    rig.agent("unlisted", "cpus:4");
    rig.add(&AgentSpec::new("off", bag("cpus:4")).with_active(false));
    let old = AgentInfo::new("old").with_capabilities([AgentCapability::MultiRole]);
    rig.add(&AgentSpec::new("old", bag("cpus:4")).with_info(old));
    rig.agent("other", "cpus:4");
    rig.allocator
        .set_whitelist(Some(&["gpu", "off", "old", "other"]));
    let test = Constraint::equals(Subject::Hostname, "other").negated();
    let request = rig.ask(wants("p/a", "cpus:1").with_constraints([vec![test.clone()]]));
    let expected = [
        "framework_capability 1 gpu: the framework lacks GPU_RESOURCES",
        "agent_capability 1 old: the agent lacks HIERARCHICAL_ROLE",
        &format!("constraint 1 other: fails the constraint: {test}"),
        "not_whitelisted 1 unlisted: the agent is not on the whitelist",
        "agent_deactivated 1 off: the agent is deactivated",
    ];
    assert_explains(&rig, request, &expected);
    let one = rig
        .allocator
        .explain_request(request, Some(rig.named("off")), rig.now)
        .unwrap();
    assert_eq!(
        (one.findings.len(), one.findings[0].reason.kind()),
        (1, "agent_deactivated")
    );
}

#[test]
fn the_frameworks_state_and_a_halt_hold_for_every_agent() {
    let rig = one_agent();
    let request = rig.ask(Request::new(role("a"), bag("cpus:1")));
    rig.allocator.deactivate_framework(rig.team("a")).unwrap();
    assert_explains(
        &rig,
        request,
        &["inactive 1 a1: the framework is deactivated"],
    );
    rig.allocator.pause();
    assert_explains(&rig, request, &["halted 1 a1: allocation is paused"]);
}

#[test]
fn the_cause_is_what_the_last_round_recorded() {
    let mut rig = Rig::new();
    rig.running("a1", "cpus:4", [task("x", "cpus:3")]);
    let [victim] = rig.running("a2", "cpus:2", [preemptible("urgent", "cpus:2", 0)]);
    rig.quota("capped", "", "cpus:0.5");
    let wide = rig.ask(wants("wide", "cpus:4"));
    let cause = |rig: &Rig, id| {
        let brief = rig.allocator.explain_briefly(id, rig.now).unwrap();
        let full = rig.allocator.explain_request(id, None, rig.now).unwrap();
        assert!(brief.findings.is_empty() && brief.cause == full.cause);
        brief.cause.map(|cause| cause.to_string())
    };
    assert_eq!(cause(&rig, wide), None);
    rig.now += seconds(60);
    rig.round();
    let expected = [
        (
            wants("urgent", "cpus:2").with_priority(1),
            format!("waits for evicted tasks to end: {victim}"),
        ),
        (
            wants("small", "cpus:1"),
            format!("kept for request {wide} of wide"),
        ),
        (
            wants("capped", "cpus:1"),
            "at the quota limit of capped".into(),
        ),
        (
            wants("huge", "gpus:1"),
            "could never fit: it needs gpus:1, and the agent has 0".into(),
        ),
    ];
    let expected = expected.map(|(request, cause)| (rig.ask(request), cause));
    rig.round();
    for (id, expected) in expected {
        assert_eq!(cause(&rig, id), Some(expected));
    }
    assert_eq!(
        cause(&rig, wide).unwrap(),
        "tasks use the cpus: it needs 4, and 1 are left"
    );
}
