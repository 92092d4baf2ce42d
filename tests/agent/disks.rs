//! Providers' disk operations, whose source stays held until the status arrives.

use apportion::DiskSourceKind::{Block, Mount, Raw};
use apportion::*;

use crate::support::*;

fn total(kind: DiskSourceKind) -> Resources {
    with("cpus:1", &[&provided(kind, 200)])
}

fn create() -> Operation {
    Operation::create_disk(entry(&provided(Raw, 200)), Mount, Some("fast"))
}

fn creating() -> (Rig, AgentId, HoldId) {
    let (mut rig, agent, _) = Rig::serving(total(Raw));
    let applied = rig.attempt(create()).unwrap();
    assert_eq!(applied.number(), Some(1));
    (rig, agent, applied.holds()[0])
}

#[test]
fn the_result_replaces_the_source_when_the_status_arrives() {
    let (mut rig, agent, hold) = creating();
    let state = rig.state(agent);
    assert_eq!(
        (state.total(), state.holds()[0].kind()),
        (&total(Raw), HoldKind::DiskOperation)
    );
    assert_eq!(state.unacknowledged()[0].hold(), Some(hold));
    assert_eq!(rig.release(hold), None);
    assert_eq!(rig.offered(), [bag("cpus:1")]);
    let result = provided(Mount, 200).allocated_to(&role("a"));
    rig.finish_disk_operation(agent, hold, Some(&result), 0)
        .unwrap();
    assert_eq!(rig.offered(), [total(Mount)]);
    assert_eq!(
        rig.finish_disk_operation(agent, hold, None, 0),
        Err(AgentError::NotPending(hold))
    );
}

#[test]
fn a_failure_frees_the_source_whether_a_status_or_a_report_tells_of_it() {
    let (mut rig, agent, hold) = creating();
    rig.finish_disk_operation(agent, hold, None, 0).unwrap();
    assert_eq!(rig.offered(), [total(Raw)]);

    let (mut rig, agent, _) = creating();
    rig.tell(agent, total(Raw), 1, &[1]);
    assert_eq!(rig.drops(), [(1, DropCause::Failed)]);
    assert_eq!(rig.offered(), [total(Raw)]);
}

#[test]
fn a_destroyed_disk_can_leave_nothing() {
    let (mut rig, agent, _) = Rig::serving(total(Block));
    let hold = rig
        .attempt(Operation::destroy_disk(entry(&provided(Block, 200))))
        .unwrap()
        .holds()[0];
    rig.finish_disk_operation(agent, hold, Some(&Resources::new()), 0)
        .unwrap();
    assert_eq!(rig.total(agent), bag("cpus:1"));
}

#[test]
fn a_report_from_before_the_status_cannot_bring_the_source_back() {
    let (rig, agent, hold) = creating();
    let earlier = rig.next_report(agent, total(Raw));
    rig.finish_disk_operation(agent, hold, Some(&provided(Mount, 200)), 1)
        .unwrap();
    assert_refused(rig.report(agent, &earlier), "report 1 is older");
    assert_eq!(rig.total(agent), total(Mount));
}

#[test]
fn a_status_leaves_the_total_of_a_later_report_alone() {
    let (rig, agent, hold) = creating();
    let later = with("cpus:1", &[&provided(Raw, 200), &provided(Mount, 200)]);
    rig.tell(agent, later.clone(), 1, &[]);
    rig.finish_disk_operation(agent, hold, Some(&provided(Mount, 200)), 0)
        .unwrap();
    assert_eq!(
        (rig.free(agent), rig.state(agent).last_report()),
        (later, 1)
    );
}

#[test]
fn a_status_adds_nothing_if_the_source_has_gone() {
    let (rig, agent, hold) = creating();
    rig.tell(agent, bag("cpus:1"), 1, &[]);
    rig.finish_disk_operation(agent, hold, Some(&provided(Mount, 200)), 1)
        .unwrap();
    assert_eq!(
        (rig.total(agent), rig.used(agent)),
        (bag("cpus:1"), Resources::new())
    );
}

#[test]
fn a_bad_status_changes_nothing() {
    let (mut rig, agent, hold) = creating();
    let task = rig.start(bag("cpus:1"));
    assert_eq!(
        rig.finish_disk_operation(agent, task, None, 0),
        Err(AgentError::NotPending(task))
    );
    assert_refused(
        rig.finish_disk_operation(agent, hold, Some(&bag("disk:2e15")), 0),
        "above the limit",
    );
    assert_eq!(rig.used(agent), total(Raw));
}

#[test]
fn a_disk_operation_is_checked_before_it_holds_anything() {
    let config = Config::default().max_unacknowledged(Some(1));
    let (mut rig, agent, _) = Rig::with(config).and_serving(total(Raw));
    let raw = |size| entry(&provided(Raw, size));
    assert_refused(
        rig.attempt(Operation::create_disk(raw(200), Mount, None)),
        "must have a profile",
    );
    assert_refused(
        rig.attempt(Operation::destroy_disk(entry(&bag("disk:1")))),
        "resource provider",
    );
    assert_refused(
        rig.attempt(Operation::destroy_disk(raw(100))),
        "is not available",
    );
    assert_refused(rig.as_operator(agent, create()), "only a framework");
    rig.attempt(Operation::reserve(reserved("cpus:1", "a")))
        .unwrap();
    assert_eq!(
        rig.attempt(create()),
        Err(OperationError::TooManyUnacknowledged)
    );
    let info = AgentInfo::new("agent").with_capabilities([AgentCapability::MultiRole]);
    rig.describe_agent(agent, info).unwrap();
    assert_refused(
        rig.attempt(create()),
        "lacks the capability RESOURCE_PROVIDER",
    );
    assert_eq!(rig.state(agent).holds(), []);
}
