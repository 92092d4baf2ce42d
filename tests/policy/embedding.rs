//! What a master needs beside offers: reading operations, failing over and watching.

use apportion::{
    Action, AgentInfo, AgentSpec, Event, Executor, FrameworkCapability, HoldKind, LaunchError,
    Operation, RescindCause, Task, Usage,
};

use super::asking::task;
use super::rig::{Rig, bag, role, seconds, spec};

#[test]
fn an_operation_and_the_specs_can_be_read() {
    let (one, executor) = (
        Task::new(bag("gpus:1")).named("t").on_gpus([3]),
        Executor::new("e", bag("cpus:1")),
    );
    assert_eq!(
        (one.name(), one.resources(), one.gpus()),
        (Some("t"), &bag("gpus:1"), vec![3])
    );
    assert_eq!(
        (executor.name(), executor.resources()),
        ("e", &bag("cpus:1"))
    );
    let operation = Operation::launch_with_executor(one.clone(), executor.clone()).by("ops");
    assert_eq!(
        (operation.principal(), operation.version()),
        (Some("ops"), None)
    );
    assert!(
        matches!(operation.action(), Action::Launch { task, executor: Some(theirs), .. } if *task == one && *theirs == executor)
    );

    let usage = Usage::executor("f", role("a"), "e", bag("cpus:1"));
    let agent = AgentSpec::new("a1", bag("cpus:4"))
        .with_info(AgentInfo::new("host"))
        .with_usage([usage]);
    assert_eq!(
        (
            agent.name(),
            agent.total(),
            agent.info().unwrap().hostname()
        ),
        ("a1", &bag("cpus:4"), "host")
    );
    let usage = &agent.usage()[0];
    assert_eq!(
        (usage.kind(), usage.framework(), usage.role(), usage.name()),
        (HoldKind::Executor, "f", &role("a"), Some("e"))
    );

    let framework = spec("f", &["a"])
        .with_principal("ops")
        .with_suppressed([role("a")]);
    assert_eq!(
        (framework.name(), framework.roles(), framework.principal()),
        ("f", &[role("a")][..], Some("ops"))
    );
    assert!(framework.suppressed().eq([&role("a")]));
}

#[test]
fn adding_a_capability_keeps_the_others() {
    let framework = spec("f", &["a", "b"]).with_capability(FrameworkCapability::GpuResources);
    assert!(
        framework.has(FrameworkCapability::GpuResources)
            && framework.has(FrameworkCapability::MultiRole)
    );
}

#[test]
fn an_event_says_whose_it_is() {
    let mut rig = Rig::new();
    let agent = rig.agent("a1", "cpus:4");
    rig.framework("g", &[]);
    let framework = rig.framework("f", &["a"]);
    rig.allocator.run_round(rig.now);
    let mut events: Vec<Event> = rig.events.try_recv().unwrap().into_iter().collect();
    rig.allocator.remove_agent(agent).unwrap();
    events.extend(rig.events.try_recv().unwrap());
    assert_eq!(
        events.iter().map(Event::framework).collect::<Vec<_>>(),
        [Some(framework); 2]
    );
}

#[test]
fn a_launch_that_fails_is_an_error_and_leaves_no_task() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    let framework = rig.framework("f", &["a"]);
    rig.round();
    let refused = rig.allocator.launch(
        framework,
        rig.offers[0].id(),
        vec![Task::new(bag("cpus:3")); 2],
        rig.now,
    );
    assert!(matches!(refused, Err(LaunchError::Operation { .. })));
    rig.assert_round(&["a1 a cpus:4"]);
}

#[cfg(feature = "serde")]
#[test]
fn policy_and_tasks_survive_a_failover() {
    use super::asking::{gang, wants};

    let mut old = Rig::new();
    for name in ["a1", "a2"] {
        old.add(&AgentSpec::new(name, bag("cpus:1;gpus:2")).with_shared_gpus(true));
    }
    old.weight("a", 2.5);
    old.quota("a", "cpus:1", "cpus:2;gpus:2.6");
    old.allocator.set_whitelist(Some(&["a1", "a2"]));
    old.ask(wants("a", "gpus:0.6").with_priority(9));
    old.round();
    old.launch_latest(1);
    old.ask(
        gang("a", 2, "cpus:1;gpus:1")
            .with_priority(-3)
            .with_preemptible(true),
    );
    old.round();
    old.launch_latest(2);

    let stored = serde_json::to_string(&old.allocator.policy()).unwrap();
    let mut new = Rig::with(
        old.allocator
            .config()
            .clone()
            .term(old.allocator.term() + 1),
    );
    new.allocator
        .restore_policy(&serde_json::from_str(&stored).unwrap())
        .unwrap();
    new.allocator.recover(2, new.now);
    old.allocator
        .agents()
        .for_each(|agent| _ = new.add(&agent.to_spec()));
    assert_eq!(new.allocator.policy(), old.allocator.policy());
    assert_eq!(new.allocator.weights()[&role("a")], 2.5);

    let holds = |rig: &Rig| -> Vec<_> {
        rig.allocator
            .agents()
            .flat_map(|agent| agent.holds().to_vec())
            .collect()
    };
    let marks = |rig| -> Vec<_> {
        holds(rig)
            .iter()
            .map(|it| {
                (
                    it.priority(),
                    it.is_preemptible(),
                    it.gang().map(str::to_owned),
                    it.gpus(),
                )
            })
            .collect()
    };
    let name = marks(&old)[1].2.clone();
    assert!(name.is_some());
    assert_eq!(
        marks(&new),
        [
            (9, false, None, vec![0]),
            (-3, true, name.clone(), vec![1]),
            (-3, true, name, vec![0])
        ]
    );

    // The limit still binds, and the gang still goes whole.
    new.ask(wants("a", "gpus:0.1").with_priority(-3));
    new.assert_evicts(&[]);
    new.ask(wants("a", "cpus:1;gpus:1"));
    let tasks = holds(&new);
    new.assert_evicts(&[tasks[1].id(), tasks[2].id()]);
}

#[test]
fn calls_are_counted_and_rescinds_by_cause() {
    let mut rig = Rig::new();
    (1..=5).for_each(|at| _ = rig.agent(&format!("a{at}"), "cpus:4"));
    let framework = rig.framework("f", &["a"]);
    rig.round();
    rig.release(rig.launch(0, "cpus:1"));
    rig.allocator
        .launch(
            framework,
            rig.offers[1].id(),
            vec![Task::new(bag("cpus:1")); 2],
            rig.now,
        )
        .unwrap();
    rig.decline(2, 0);
    rig.allocator.rescind(rig.offers[3].id()).unwrap();
    rig.weight("a", 2.0);
    let counters = rig.allocator.counters();
    assert_eq!(
        (
            counters.accepts,
            counters.launches,
            counters.declines,
            counters.releases
        ),
        (2, 3, 1, 1)
    );
    let causes: Vec<_> = counters
        .rescinds_by_cause
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .collect();
    assert_eq!(
        causes,
        [
            (RescindCause::Requested, 1),
            (RescindCause::WeightChanged, 1)
        ]
    );
    assert_eq!(rig.offers[4].age(rig.now + seconds(7)), seconds(7));
}

#[test]
fn figures_have_a_name_labels_and_a_value_and_a_parent_has_a_share() {
    let rig = Rig::new();
    rig.running(
        "a1",
        "cpus:8",
        [task("p/a", "cpus:1"), task("p/b", "cpus:3")],
    );
    rig.weight("p", 2.0);
    let metrics = rig.allocator.metrics(rig.now);
    assert_eq!(
        (
            metrics.roles[0].dominant_share,
            metrics.roles[0].subtree_share
        ),
        (None, Some(0.25))
    );
    let lines: Vec<_> = metrics
        .figures()
        .iter()
        .map(|it| format!("{} {:?} {}", it.name, it.labels, it.value))
        .collect();
    let expected = [
        r#"agents [] 1"#,
        r#"used [("resource", "cpus")] 4"#,
        r#"role_subtree_share [("role", "p")] 0.25"#,
        r#"role_held [("role", "p/b"), ("resource", "cpus")] 3"#,
    ];
    for line in expected {
        assert_eq!(
            lines.iter().filter(|each| *each == line).count(),
            1,
            "{line} in {lines:#?}"
        );
    }
}
