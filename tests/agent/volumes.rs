//! Persistent volumes: creating, sharing, resizing and destroying them.

use apportion::*;

use crate::support::*;

#[test]
fn a_volume_outlives_its_task_and_is_destroyed_only_when_idle() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:1;disk(a):100"));
    let (offer, data) = (rig.offer(), volume("v", 60));
    let applied = rig.spend(
        &offer,
        &[Operation::create(data.clone()), launch(data.clone())],
    );
    let destroy = Operation::destroy(data.clone());
    assert_refused(rig.attempt(destroy.clone()), "is not available");
    assert_refused(rig.as_operator(agent, destroy.clone()), "is not available");
    rig.release(applied[1].holds()[0]).unwrap();
    assert_eq!(rig.free(agent), with("cpus:1;disk(a):40", &[&data]));
    rig.attempt(destroy).unwrap();
    assert_eq!(rig.total(agent), bag("cpus:1;disk(a):100"));
}

#[test]
fn a_volume_id_is_unique_within_its_role() {
    let (rig, agent, _) = Rig::serving(with("disk(a):100;disk(b):100", &[&volume("v", 10)]));
    let create = |volume| rig.as_operator(agent, Operation::create(volume));
    assert_refused(
        create(volume("v", 20)),
        "already has a volume with the id and role",
    );
    create(volume("w", 20)).unwrap();
    create(volume_on(&bag("disk(b):20"), Persistence::new("v"))).unwrap();
}

#[test]
fn a_volume_names_the_principal_of_a_caller_that_has_one() {
    let (rig, agent, _) = Rig::serving(bag("disk(a):100"));
    let create = Operation::create(volume_on(
        &bag("disk(a):10"),
        Persistence::new("v").with_principal("ann"),
    ));
    assert_refused(
        rig.as_operator(agent, create.clone().by("bob")),
        "principal",
    );
    rig.as_operator(agent, create.by("ann")).unwrap();
}

#[test]
fn a_framework_needs_the_capability_to_create_a_shared_volume() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:1;disk(a):100"));
    rig.attempt(Operation::create(shared_volume("u", 10)))
        .unwrap();
    rig.update_framework(f, FrameworkSpec::new("f", [role("a")]))
        .unwrap();
    assert_refused(
        rig.attempt(Operation::create(shared_volume("v", 10))),
        "SHARED_RESOURCES",
    );
    rig.attempt(Operation::create(volume("v", 10))).unwrap();
    rig.as_operator(agent, Operation::create(shared_volume("w", 10)))
        .unwrap();
}

fn sharing() -> (Rig, AgentId, Resources) {
    let shared = shared_volume("v", 10);
    let (rig, agent, _) = Rig::serving(with("cpus:4;mem:64;disk:10", &[&shared]));
    (rig, agent, shared)
}

#[test]
fn one_offered_copy_serves_many_tasks_and_stays_free() {
    let (mut rig, agent, shared) = sharing();
    let (offer, task) = (rig.offer(), launch(with("cpus:1", &[&shared])));
    let launched = rig.spend(&offer, &[task.clone(), task.clone(), task]);
    assert_eq!(
        rig.used(agent),
        with("cpus:3", &[&shared, &shared, &shared])
    );
    assert_eq!(
        rig.offer().resources(),
        &with("cpus:1;mem:64;disk:10", &[&shared])
    );
    assert_eq!(rig.free(agent), shared);
    for task in launched {
        let destroyed = rig.as_operator(agent, Operation::destroy(shared.clone()));
        assert!(
            matches!(destroyed, Err(OperationError::VolumeInUse { volume, .. }) if volume == shared)
        );
        rig.release(task.holds()[0]).unwrap();
    }
    rig.as_operator(agent, Operation::destroy(shared)).unwrap();
    assert_eq!(rig.rescinds().len(), 1);
    assert_eq!(rig.free(agent), bag("cpus:4;mem:64;disk:10;disk(a):10"));
}

#[test]
fn a_group_needs_its_own_copy_and_only_its_executor_may_have_one() {
    let (mut rig, _, shared) = sharing();
    let (task, executor) = (
        Task::new(bag("cpus:1")),
        Executor::new("e", with("cpus:1;mem:32", &[&shared])),
    );
    let alone = Operation::launch_with_executor(task.clone(), executor.clone());
    assert_refused(rig.attempt(alone), "an executor cannot use a shared volume");
    let (offer, group) = (rig.offer(), Operation::launch_group([task], executor));
    let results = rig
        .try_spend(&offer, &[launch(shared), group.clone()])
        .unwrap();
    assert!(matches!(
        results[..],
        [Ok(_), Err(OperationError::Missing { .. })]
    ));
    rig.attempt(group).unwrap();
}

#[test]
fn a_task_a_claim_or_a_second_copy_keeps_a_shared_volume() {
    let (mut rig, agent, shared) = sharing();
    let destroy = [Operation::destroy(shared.clone())];
    let task = rig.start(shared.clone());
    assert_refused(rig.attempt(destroy[0].clone()), "is still in use");
    rig.release(task).unwrap();

    let [first, second] = rig.split_offers(bag("cpus:1"));
    let f = first.framework();
    let both = rig
        .accept(
            f,
            &[first.id(), second.id()],
            &destroy,
            Refusal::NONE,
            rig.now,
        )
        .unwrap();
    assert_refused(both.results()[0].clone(), "is still in use");

    let [first, second] = rig.split_offers(bag("cpus:1"));
    let claim = rig.claim(f, &[first.id()]).unwrap();
    assert_refused(
        rig.try_spend(&second, &destroy).unwrap().remove(0),
        "is still in use",
    );
    assert_refused(
        rig.as_operator(agent, destroy[0].clone()),
        "is still in use",
    );
    assert!(
        claim
            .commit(&destroy, Refusal::NONE, rig.now)
            .unwrap()
            .results()[0]
            .is_ok()
    );
}

#[test]
fn destroying_a_shared_volume_rescinds_the_other_offers_of_it() {
    let (mut rig, _, shared) = sharing();
    let [first, second] = rig.split_offers(bag("cpus:1"));
    rig.spend(&second, &[Operation::destroy(shared)]);
    assert_eq!(rig.rescinds(), [(first.id(), RescindCause::Operation)]);
    assert!(is_stale(&rig.try_spend(&first, &[])));
}

fn grow() -> Operation {
    Operation::grow_volume(entry(&volume("v", 60)), entry(&bag("disk(a):10")))
}

fn shrink() -> Operation {
    Operation::shrink_volume(entry(&volume("v", 60)), Scalar::from_units(10))
}

#[test]
fn a_resized_volume_is_usable_only_from_the_next_offer() {
    for (resize, size, rest) in [
        (grow(), 70, "cpus:1;disk(a):30"),
        (shrink(), 50, "cpus:1;disk(a):50"),
    ] {
        let (mut rig, _, f) = Rig::serving(with("cpus:1;disk(a):40", &[&volume("v", 60)]));
        let (offer, resized) = (rig.offer().id(), volume("v", size));
        let accepted = rig.accept(
            f,
            &[offer],
            &[resize, launch(resized.clone())],
            Refusal::DEFAULT,
            rig.now,
        );
        assert!(matches!(
            accepted.unwrap().results(),
            [Ok(_), Err(OperationError::Missing { .. })]
        ));
        assert_eq!(rig.offered(), [with(rest, &[&resized])]);
    }
}

#[test]
fn resizing_needs_the_agents_capability() {
    for resize in [grow(), shrink()] {
        let (rig, agent, _) = Rig::serving(with("disk(a):40", &[&volume("v", 60)]));
        rig.describe_agent(agent, AgentInfo::new("agent").with_capabilities([]))
            .unwrap();
        assert_refused(
            rig.as_operator(agent, resize.clone()),
            "lacks the capability RESIZE_VOLUME",
        );
        rig.describe_agent(agent, AgentInfo::new("agent")).unwrap();
        rig.as_operator(agent, resize).unwrap();
    }
}
