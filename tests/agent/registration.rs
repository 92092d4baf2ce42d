//! Agents that come, come again and go, and the usage that they bring.

use apportion::*;

use crate::support::*;

fn task(resources: Resources) -> Usage {
    Usage::task("f", role("a"), resources)
}

#[test]
fn usage_is_held_from_the_start_under_the_ids_that_the_call_returns() {
    let mut rig = Rig::new();
    let disk = provided(DiskSourceKind::Raw, 10);
    let usage = [
        task(bag("cpus:1").allocated_to(&role("a"))).named("web"),
        Usage::executor("f", role("a"), "shell", bag("mem:32")),
        Usage::disk_operation("g", role("b"), disk.clone()),
    ];
    let spec = AgentSpec::new("agent", with("cpus:4;mem:32", &[&disk])).with_usage(usage);
    let added = rig.add_agent(&spec).unwrap();
    let state = rig.state(added.agent());
    let found: Vec<_> = state
        .holds()
        .iter()
        .map(|hold| (hold.kind(), hold.name(), hold.framework_name()))
        .collect();
    let expected = [
        (HoldKind::Task, Some("web"), "f"),
        (HoldKind::Executor, Some("shell"), "f"),
        (HoldKind::DiskOperation, None, "g"),
    ];
    assert_eq!(found, expected);
    assert_eq!(
        Vec::from_iter(state.holds().iter().map(Hold::id)),
        added.holds()
    );
    assert_eq!(state.free(), &bag("cpus:3"));

    rig.join("f", "a");
    let shared = Operation::launch_with_executor(
        Task::new(bag("cpus:1")),
        Executor::new("shell", bag("mem:32")),
    );
    assert_eq!(rig.attempt(shared).unwrap().executor(), None);
}

#[test]
fn usage_may_exceed_the_total_but_not_hold_one_thing_twice() {
    let rig = Rig::new();
    let add = |name, each: Resources| {
        rig.add_agent(
            &AgentSpec::new(name, each.clone()).with_usage([task(each.clone()), task(each)]),
        )
    };
    for unique in [bag("ports:[1-1]"), bag("slots:{x}"), volume("v", 1)] {
        assert_refused(add("wrong", unique), "twice");
    }
    assert_refused(add("wrong", bag("cpus:6e14")), "above the limit");
    assert_eq!(
        (rig.find_agent("wrong"), rig.find_framework("f")),
        (None, None)
    );
    add("over", bag("cpus:1")).unwrap();
    add("sharing", shared_volume("v", 1)).unwrap();
}

#[test]
fn a_total_is_checked() {
    let rig = Rig::new();
    let add = |total| rig.add_agent(&AgentSpec::new("agent", total));
    let shared = shared_volume("v", 1);
    assert_refused(add(&shared + &shared), "a shared volume twice");
    assert_refused(
        add(bag("cpus:1").allocated_to(&role("a"))),
        "has an allocation role",
    );
    for total in [
        "cpus:1;mem:1.1e15",
        "cpus:2e15;mem:2e15;disk:2e15;gpus:2e15",
        "cpus:6e14;cpus(a):6e14",
        "widgets:1.1e15",
    ] {
        assert_refused(add(bag(total)), "above the limit");
    }
    for total in ["cpus:1e15", "widgets:1e15"] {
        rig.remove_agent(add(bag(total)).unwrap().agent()).unwrap();
    }
    add(shared).unwrap();
    assert_refused(add(bag("cpus:1")), "already registered");
}

#[test]
fn a_deactivated_agent_keeps_its_tasks_and_is_not_offered() {
    let mut rig = Rig::new();
    rig.join("f", "a");
    let agent = rig
        .add_agent(&AgentSpec::new("agent", bag("cpus:4")).with_active(false))
        .unwrap()
        .agent();
    assert_eq!(
        (rig.offered(), rig.state(agent).is_active()),
        (vec![], false)
    );
    rig.activate_agent(agent).unwrap();
    rig.start(bag("cpus:1"));
    rig.deactivate_agent(agent).unwrap();
    assert_eq!((rig.offered(), rig.used(agent)), (vec![], bag("cpus:1")));
}

#[test]
fn registering_again_replaces_everything_in_one_swap() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let (old, _offer) = (rig.start(bag("cpus:1")), rig.offer());
    let overtaken = rig.next_report(agent, bag("cpus:4"));
    let spec = AgentSpec::new("agent", bag("cpus:8")).with_usage([task(bag("cpus:2"))]);
    let again = rig.reregister_agent(agent, &spec).unwrap();
    assert_eq!(
        (again.agent(), again.version().to_string()),
        (agent, "1.2.0".into())
    );
    assert_eq!(Vec::from_iter(again.ended().iter().map(Hold::id)), [old]);
    assert!(
        matches!(rig.drain()[..], [Event::Rescind(rescind)] if rescind.version == again.version())
    );
    assert_eq!(rig.release(old), None);
    assert_refused(rig.report(agent, &overtaken), "from epoch 1.1");
    assert_eq!(rig.offered(), [bag("cpus:6")]);
}

#[test]
fn a_removed_agents_handle_misses_even_when_its_slot_is_used_again() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let task = rig.start(bag("cpus:1"));
    assert_eq!(rig.remove_agent(agent).unwrap().ended()[0].id(), task);
    for _ in 0..2 {
        assert!(rig.agent(agent).is_none());
        assert_eq!(rig.release(task), None);
        assert_eq!(rig.activate_agent(agent), Err(AgentError::Unknown(agent)));
        assert_eq!(
            rig.remove_agent(agent).err(),
            Some(AgentError::Unknown(agent))
        );
        let reserve = Operation::reserve(reserved("cpus:1", "a"));
        assert_eq!(
            rig.as_operator(agent, reserve),
            Err(OperationError::UnknownAgent(agent))
        );
        if rig.find_agent("agent").is_none() {
            assert_ne!(rig.add("agent", bag("cpus:4")), agent);
            rig.start(bag("cpus:1"));
        }
    }
}

#[test]
fn a_new_provider_brings_its_own_usage() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let (offer, disk) = (rig.offer(), provided(DiskSourceKind::Mount, 10));
    let report = rig.next_report(agent, with("cpus:4", &[&disk]));
    let added = rig
        .add_provider(agent, &report, &[task(disk.clone())])
        .unwrap();
    assert!(is_stale(&rig.try_spend(&offer, &[])));
    assert_eq!(rig.offered(), [bag("cpus:4")]);
    rig.release(added.holds()[0]).unwrap();
    assert_eq!(rig.free(agent), disk);
}

#[test]
fn usage_that_came_without_an_offer_makes_offers_stale_and_may_overfill_its_agent() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4;ports:[80-81]"));
    let offer = rig.offer();
    let first = rig
        .add_usage(agent, [task(bag("cpus:3;ports:[80-80]"))], rig.now)
        .unwrap();
    assert!(is_stale(&rig.try_spend(&offer, &[])));
    assert_eq!(rig.offered(), [bag("cpus:1;ports:[81-81]")]);

    let version = rig.state(agent).version();
    assert_refused(
        rig.add_usage(agent, [task(bag("ports:[80-80]"))], rig.now),
        "twice",
    );
    assert_eq!(rig.state(agent).version(), version);

    rig.add_usage(agent, [task(bag("cpus:3"))], rig.now)
        .unwrap();
    assert_eq!(rig.used(agent), bag("cpus:6;ports:[80-80]"));
    rig.release(first.holds()[0]).unwrap();
    assert_eq!(rig.offered(), [bag("cpus:1;ports:[80-81]")]);
}
