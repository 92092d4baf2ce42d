//! Each reason that `explain` gives, in the least that brings it about.

use apportion::{
    AgentCapability, AgentInfo, AgentSpec, Config, Constraint, Domain, ExplainError, FrameworkId,
    Subject,
};

use super::rig::{Rig, bag, role, seconds, spec};

/// Each finding as its kind, its count of agents, its example and its sentence.
#[track_caller]
fn assert_explains(rig: &Rig, framework: FrameworkId, expected: &[&str]) {
    let explanation = rig.allocator.explain(framework, None, rig.now).unwrap();
    let findings = explanation.findings.iter().map(|it| {
        let (kind, reason) = (it.reason.kind(), &it.reason);
        format!("{kind} {} {}: {reason}", it.agents, it.example)
    });
    assert_eq!(findings.collect::<Vec<_>>(), expected);
}

fn one_agent(total: &str) -> (Rig, FrameworkId) {
    let rig = Rig::new();
    rig.agent("a1", total);
    let framework = rig.framework("f", &["b/x"]);
    (rig, framework)
}

#[test]
fn an_agent_goes_from_behind_through_offered_and_filtered_to_in_use() {
    let (mut rig, ours) = one_agent("cpus:2");
    rig.framework("g", &["a"]);
    assert_explains(
        &rig,
        ours,
        &["behind 1 a1: behind g (role a) in fair order"],
    );
    rig.round();
    rig.now += seconds(90);
    let hoarded = "offered 1 a1: offered to g (role a), unanswered for 90.000 s";
    assert_explains(&rig, ours, &[hoarded]);
    rig.decline(0, 0);
    assert_explains(
        &rig,
        ours,
        &["next_round 1 a1: will be offered in the next round"],
    );
    rig.assert_round(&["a1 b/x cpus:2"]);
    rig.decline(1, 60);
    rig.now += seconds(15);
    let filtered = "filtered 1 a1: declined, and filtered for another 45.000 s";
    assert_explains(&rig, ours, &[filtered]);
    rig.allocator.revive(ours, &[]).unwrap();
    rig.round();
    rig.launch(2, "cpus:2");
    assert_explains(&rig, ours, &["in_use 1 a1: everything is in use"]);
}

#[test]
fn quota_names_the_role_whose_limit_or_guarantee_is_in_the_way() {
    let (rig, ours) = one_agent("cpus:2");
    rig.quota("c", "cpus:2", "");
    rig.quota("d", "mem:64", "");
    assert_explains(
        &rig,
        ours,
        &["held_back 1 a1: held back for the guarantee of c"],
    );
    rig.quota("b", "", "cpus:0");
    assert_explains(&rig, ours, &["quota_limit 1 a1: at the quota limit of b"]);
}

#[test]
fn headroom_names_a_guarantee_even_if_that_is_for_another_resource() {
    let (rig, ours) = one_agent("mem:64");
    let usage = [apportion::Usage::task("f", role("b/x"), bag("mem:64"))];
    rig.add(&AgentSpec::new("a2", bag("")).with_usage(usage));
    rig.quota("c", "cpus:1", "");
    let expected = [
        "held_back 1 a1: held back for the guarantee of c",
        "in_use 1 a2: everything is in use",
    ];
    assert_explains(&rig, ours, &expected);
}

#[test]
fn what_an_agent_has_can_be_the_reason() {
    for (total, expected) in [
        ("cpus(c):2", "reserved 1 a1: reserved for c"),
        (
            "mem:31",
            "below_minimum 1 a1: what is free is below the minimum",
        ),
        (
            "cpus:1;gpus:1",
            "framework_capability 1 a1: the framework lacks GPU_RESOURCES",
        ),
    ] {
        let (rig, ours) = one_agent(total);
        assert_explains(&rig, ours, &[expected]);
    }
    let (rig, ours) = one_agent("");
    let agent = rig.allocator.find_agent("a1").unwrap();
    (rig.allocator.estimate_revocable(agent, &bag("cpus:1"))).unwrap();
    let expected = "framework_capability 1 a1: the framework lacks REVOCABLE_RESOURCES";
    assert_explains(&rig, ours, &[expected]);
}

#[test]
fn agents_are_counted_by_reason_with_the_commonest_first() {
    let rig = Rig::with(Config::default().domain(Domain::new("home", "z")));
    let not_old = Constraint::equals(Subject::Hostname, "old").negated();
    let ours = rig.register(spec("f", &["b/x"]).with_constraints(role("b/x"), [vec![not_old]]));
    rig.described_agent(AgentInfo::new("far").with_domain(Domain::new("away", "z")));
    rig.described_agent(AgentInfo::new("flat").with_capabilities([AgentCapability::MultiRole]));
    rig.described_agent(AgentInfo::new("old"));
    rig.add(&AgentSpec::new("off", bag("cpus:1")).with_active(false));
    rig.agent("x1", "cpus:1");
    rig.agent("x2", "cpus:1");
    (rig.allocator).set_whitelist(Some(&["far", "flat", "old", "off"]));
    let expected = [
        "not_whitelisted 2 x1: the agent is not on the whitelist",
        "framework_capability 1 far: the framework lacks REGION_AWARE",
        "agent_capability 1 flat: the agent lacks HIERARCHICAL_ROLE",
        r#"constraint 1 old: fails the constraint: hostname does not equal "old""#,
        "agent_deactivated 1 off: the agent is deactivated",
    ];
    assert_explains(&rig, ours, &expected);
}

#[test]
fn the_example_of_a_hoarded_agent_is_the_one_held_longest() {
    let (mut rig, ours) = one_agent("cpus:1");
    rig.agent("a2", "cpus:1");
    rig.round();
    rig.now += seconds(7);
    rig.decline(0, 0);
    rig.round();
    let expected = "offered 2 a2: offered to f (role b/x), unanswered for 7.000 s";
    assert_explains(&rig, ours, &[expected]);
}

#[test]
fn the_frameworks_state_and_a_halt_hold_for_every_agent() {
    let (rig, ours) = one_agent("cpus:1");
    let allocator = &rig.allocator;
    allocator.suppress(ours, &[]).unwrap();
    assert_explains(
        &rig,
        ours,
        &["suppressed 1 a1: the framework has suppressed offers"],
    );
    allocator.update_framework(ours, spec("f", &[])).unwrap();
    assert_explains(&rig, ours, &["no_roles 1 a1: the framework has no role"]);
    allocator.deactivate_framework(ours).unwrap();
    assert_explains(&rig, ours, &["inactive 1 a1: the framework is deactivated"]);
    rig.quota("c", "cpus:1", "");
    allocator.recover(10, rig.now);
    let recovering = "halted 1 a1: allocation waits for agents to return after a failover";
    assert_explains(&rig, ours, &[recovering]);
    allocator.pause();
    assert_explains(&rig, ours, &["halted 1 a1: allocation is paused"]);
    allocator.shutdown();
    assert_explains(&rig, ours, &["halted 1 a1: the allocator was shut down"]);
}

#[test]
fn unread_events_halt_rounds() {
    let mut rig = Rig::with(Config::default().max_backlog(0));
    let ours = rig.framework("f", &["a"]);
    rig.agent("a1", "cpus:1");
    rig.allocator.run_round(rig.now);
    let expected = "halted 1 a1: allocation waits for its events to be read";
    assert_explains(&rig, ours, &[expected]);
    assert_eq!(rig.events.try_recv().unwrap().len(), 1);
}

#[test]
fn what_has_been_removed_cannot_be_asked_about() {
    let (rig, ours) = one_agent("cpus:1");
    let agent = rig.allocator.find_agent("a1").unwrap();
    let ask = || rig.allocator.explain(ours, Some(agent), rig.now);
    rig.allocator.remove_agent(agent).unwrap();
    assert_eq!(ask(), Err(ExplainError::UnknownAgent(agent)));
    assert_explains(&rig, ours, &[]);
    rig.allocator.remove_framework(ours).unwrap();
    assert_eq!(ask(), Err(ExplainError::UnknownFramework(ours)));
}
