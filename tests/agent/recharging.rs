//! What tasks are charged for when the agent disagrees about an operation that they rely on.

use apportion::*;

use crate::support::*;

fn charges(rig: &Rig, agent: AgentId) -> Vec<Resources> {
    rig.state(agent)
        .holds()
        .iter()
        .map(|hold| hold.resources().clone())
        .collect()
}

/// What `tasks` are charged for after the `operations` that they ran on have all failed.
fn after_failure(
    total: &Resources,
    operations: &[Operation],
    tasks: &[&Resources],
) -> Vec<Resources> {
    let total = with("mem:64", &[total]);
    let (mut rig, agent, _) = Rig::serving(total.clone());
    for operation in operations {
        rig.as_operator(agent, operation.clone()).unwrap();
    }
    let holds: Vec<_> = tasks.iter().map(|&task| rig.start(task.clone())).collect();
    let failed: Vec<u64> = (1..=operations.len() as u64).collect();
    rig.tell(agent, total.clone(), operations.len() as u64, &failed);
    let charges = charges(&rig, agent);
    assert_eq!(rig.used(agent), charges.iter().sum());
    for hold in holds {
        rig.release(hold).unwrap();
    }
    assert_eq!(rig.free(agent), total);
    charges
}

#[test]
fn tasks_on_a_failed_reservation_are_charged_for_what_it_consumed() {
    let reserve = [Operation::reserve(reserved("cpus:3;ports:[1-5]", "a"))];
    let (first, second) = (
        with("mem:1", &[&reserved("cpus:1;ports:[2-3]", "a")]),
        reserved("cpus:2", "a"),
    );
    assert_eq!(
        after_failure(
            &bag("cpus:4;ports:[1-9]"),
            &reserve,
            &[&first, &bag("cpus:1"), &second]
        ),
        [
            bag("cpus:1;mem:1;ports:[2-3]"),
            bag("cpus:1"),
            bag("cpus:2")
        ]
    );
}

#[test]
fn only_what_the_total_lacks_is_moved_and_the_latest_task_first() {
    let (one, two) = (reserved("cpus:1", "a"), reserved("cpus:2", "a"));
    assert_eq!(
        after_failure(
            &with("cpus:4", &[&two]),
            &[Operation::reserve(two.clone())],
            &[&one, &two]
        ),
        [one.clone(), with("cpus:1", &[&one])]
    );
}

#[test]
fn a_chain_of_failed_operations_is_undone_from_its_end() {
    let space = reserved("disk:50", "a");
    let data = volume_on(&space, Persistence::new("v"));
    let chain = [Operation::reserve(space), Operation::create(data.clone())];
    assert_eq!(
        after_failure(&bag("disk:100"), &chain, &[&data]),
        [bag("disk:50")]
    );
}

#[test]
fn every_task_on_a_shared_volume_that_never_came_to_be_is_charged() {
    let shared = shared_volume("v", 10);
    assert_eq!(
        after_failure(
            &bag("disk(a):100"),
            &[Operation::create(shared.clone())],
            &[&shared, &shared]
        ),
        [bag("disk(a):10"), bag("disk(a):10")]
    );
}

#[test]
fn a_task_on_part_of_a_volume_that_is_still_there_holds_all_of_it() {
    let data = volume("v", 60);
    let destroy = [Operation::destroy(data.clone())];
    assert_eq!(
        after_failure(&data, &destroy, &[&bag("disk(a):10")]),
        [data]
    );
}

#[test]
fn a_task_on_the_space_of_several_volumes_that_are_still_there_holds_them_all() {
    let both = &volume("v", 50) + &volume("w", 50);
    let destroy = [Operation::destroy(both.clone())];
    assert_eq!(
        after_failure(&both, &destroy, &[&bag("disk(a):80")]),
        [both]
    );
}

#[test]
fn a_task_on_a_volume_that_did_not_grow_holds_the_addition_too() {
    let (data, addition) = (volume("v", 60), bag("disk(a):10"));
    let grow = [Operation::grow_volume(entry(&data), entry(&addition))];
    let total = &data + &addition;
    assert_eq!(after_failure(&total, &grow, &[&volume("v", 70)]), [total]);
}

#[test]
fn a_task_stays_on_its_own_disk() {
    let on = |root| {
        let disk = Disk::default()
            .with_source(DiskSource::new(DiskSourceKind::Path).with_path(Some(root)));
        Resources::from(
            Resource::builder("disk", Scalar::from_units(10))
                .disk(disk)
                .build()
                .unwrap(),
        )
    };
    let reserve = |bag: &Resources| bag.reserve(dynamic("a")).unwrap();
    let disks = [on("/x"), on("/y")];
    let total = disks.iter().sum();
    let tasks = [&reserve(&disks[0]), &reserve(&disks[1])];
    assert_eq!(
        after_failure(&total, &[Operation::reserve(reserve(&total))], &tasks),
        disks
    );
}

/// A task of two cpus, on a reservation that was dropped when the agent shrank to one.
fn with_dropped_reservation() -> (Rig, AgentId, Resources) {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let two = reserved("cpus:2", "a");
    rig.attempt(Operation::reserve(two.clone())).unwrap();
    rig.start(two.clone());
    rig.tell(agent, bag("cpus:1"), 0, &[]);
    assert_eq!(charges(&rig, agent), [bag("cpus:2")]);
    (rig, agent, two)
}

#[test]
fn a_task_moves_back_only_if_the_agent_carried_the_operation_out_after_all() {
    for (processed, failed, moves) in [(1, &[][..], true), (1, &[1], false), (0, &[], false)] {
        let (rig, agent, two) = with_dropped_reservation();
        rig.tell(agent, two.clone(), processed, failed);
        assert_eq!(
            charges(&rig, agent),
            [if moves { two } else { bag("cpus:2") }]
        );
    }
}

#[test]
fn a_task_never_moves_onto_resources_that_stay_offered() {
    let (mut rig, agent, two) = with_dropped_reservation();
    rig.tell(agent, two.clone(), 0, &[]);
    let offer = rig.offer();
    rig.tell(agent, two.clone(), 1, &[]);
    assert_eq!(rig.used(agent), two);
    assert!(is_stale(&rig.try_spend(&offer, &[])));
}
