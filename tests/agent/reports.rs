//! Reports and acknowledgements, and the operations that wait for them.

use apportion::*;

use crate::support::*;

fn one(role: &str) -> Resources {
    reserved("cpus:1", role)
}

/// An agent of four cpus, which has not confirmed one reservation for `b` and one for `c`.
fn with_two_pending(config: Config) -> (Rig, AgentId) {
    let (rig, agent, _) = Rig::with(config).and_serving(bag("cpus:4"));
    for (number, role) in [(1, "b"), (2, "c")] {
        let applied = rig
            .as_operator(agent, Operation::reserve(one(role)))
            .unwrap();
        assert_eq!(applied.number(), Some(number));
    }
    (rig, agent)
}

#[test]
fn an_unconfirmed_operation_is_listed_for_sending_again() {
    let (rig, agent) = with_two_pending(Config::default());
    let state = rig.state(agent);
    let sent = &state.unacknowledged()[1];
    assert_eq!(
        (sent.epoch(), sent.number(), state.last_operation()),
        (rig.epoch(agent), 2, 2)
    );
    assert_eq!(sent.operation(), &Operation::reserve(one("c")));
    assert_eq!(
        (sent.consumed(), sent.produced()),
        (&bag("cpus:1"), &one("c"))
    );
    assert_eq!((sent.hold(), sent.is_dropped()), (None, false));
}

#[test]
fn operations_that_a_report_has_not_seen_are_applied_on_top_of_it() {
    let (mut rig, agent) = with_two_pending(Config::default());
    let (b, c) = (one("b"), one("c"));
    let reports = [
        (bag("cpus:2"), vec![1, 2]),
        (with("cpus:1", &[&b]), vec![2]),
        (&b + &c, vec![]),
    ];
    for (processed, (total, pending)) in (0..).zip(reports) {
        rig.tell(agent, total, processed, &[]);
        assert_eq!(rig.total(agent), &b + &c);
        assert_eq!((rig.unacknowledged(agent), rig.drops()), (pending, vec![]));
    }
}

#[test]
fn an_operation_that_no_longer_fits_is_dropped_once_and_stays_listed() {
    let (mut rig, agent) = with_two_pending(Config::default());
    let version = rig
        .report(agent, &rig.next_report(agent, bag("cpus:1.5")))
        .unwrap();
    let [Event::OperationDropped(dropped)] = &rig.drain()[..] else {
        panic!("expected one dropped operation")
    };
    assert_eq!(
        (dropped.agent, dropped.version, dropped.cause),
        (agent, version, DropCause::NoLongerFits)
    );
    assert!(dropped.operation.is_dropped());
    assert_eq!(rig.state(agent).unacknowledged()[1], dropped.operation);

    rig.tell(agent, bag("cpus:4"), 0, &[]);
    assert_eq!(rig.total(agent), with("cpus:3", &[&one("b")]));
    rig.tell(agent, with("cpus:3", &[&one("b")]), 2, &[2]);
    assert_eq!((rig.unacknowledged(agent), rig.drops()), (vec![], vec![]));
}

#[test]
fn a_failed_operation_takes_those_that_depend_on_it_along() {
    let (mut rig, agent) = with_two_pending(Config::default());
    rig.as_operator(agent, Operation::unreserve(one("b")))
        .unwrap();
    rig.tell(agent, bag("cpus:4"), 1, &[1]);
    assert_eq!(
        rig.drops(),
        [(1, DropCause::Failed), (3, DropCause::NoLongerFits)]
    );
    assert_eq!(rig.total(agent), with("cpus:3", &[&one("c")]));
}

#[test]
fn a_volume_that_could_not_be_destroyed_keeps_its_id() {
    let total = with("disk(a):100", &[&volume("v", 10)]);
    let (mut rig, agent, _) = Rig::serving(total.clone());
    rig.as_operator(agent, Operation::destroy(volume("v", 10)))
        .unwrap();
    rig.as_operator(agent, Operation::create(volume("v", 20)))
        .unwrap();
    rig.as_operator(agent, Operation::create(volume("w", 20)))
        .unwrap();
    rig.as_operator(
        agent,
        Operation::shrink_volume(entry(&volume("w", 20)), Scalar::from_units(5)),
    )
    .unwrap();
    rig.tell(agent, total, 1, &[1]);
    assert_eq!(
        rig.drops(),
        [(1, DropCause::Failed), (2, DropCause::NoLongerFits)]
    );
    assert_eq!(
        rig.total(agent),
        with("disk(a):85", &[&volume("v", 10), &volume("w", 15)])
    );
}

#[test]
fn a_report_that_is_old_or_wrong_changes_nothing() {
    let (rig, agent) = with_two_pending(Config::default());
    let (epoch, total) = (rig.epoch(agent), with("cpus:3", &[&one("b")]));
    let report =
        |counter, processed| Report::new(epoch, counter, total.clone()).with_processed(processed);
    let version = rig.report(agent, &report(5, 1)).unwrap();
    let invalid = |total| Report::new(epoch, 6, total).with_processed(1);
    let wrong = [
        (report(5, 1), "report 5 is older"),
        (report(4, 2), "report 4 is older"),
        (report(6, 0), "report 6 is older"),
        (report(6, 3), "operation 3 was never sent; the last was 2"),
        (
            report(6, 1).with_failed([2]),
            "operation 2 is reported as failed but not as processed",
        ),
        (
            Report::new("1.9".parse().unwrap(), 6, total.clone()),
            "from epoch 1.9, but the agent is in epoch 1.1",
        ),
        (invalid(bag("cpus:2e15")), "above the limit"),
        (
            invalid(total.allocated_to(&role("b"))),
            "has an allocation role",
        ),
    ];
    for (report, because) in wrong {
        assert_refused(rig.report(agent, &report), because);
    }
    assert_refused(
        rig.estimate_revocable(agent, &bag("cpus:2e15")),
        "above the limit",
    );
    assert_eq!(rig.state(agent).version(), version);
}

#[test]
fn an_acknowledgement_makes_room_and_outdates_reports_that_have_seen_less() {
    let (mut rig, agent) = with_two_pending(Config::default().max_unacknowledged(Some(2)));
    let (epoch, reserve) = (rig.epoch(agent), Operation::reserve(one("a")));
    assert_eq!(
        rig.as_operator(agent, reserve.clone()),
        Err(OperationError::TooManyUnacknowledged)
    );
    assert_eq!(
        rig.attempt(reserve.clone()),
        Err(OperationError::TooManyUnacknowledged)
    );
    rig.start(bag("cpus:1"));

    assert_refused(rig.acknowledge(agent, epoch, 3), "never sent");
    assert_refused(
        rig.acknowledge(agent, "2.1".parse().unwrap(), 1),
        "from epoch 2.1",
    );
    rig.acknowledge(agent, epoch, 1).unwrap();
    rig.attempt(reserve).unwrap();
    assert_eq!(rig.unacknowledged(agent), [2, 3]);
    assert_refused(
        rig.report(agent, &rig.next_report(agent, bag("cpus:4"))),
        "is older",
    );
}

#[test]
fn without_tracking_every_operation_counts_as_acknowledged() {
    let (mut rig, agent) = with_two_pending(Config::default().max_unacknowledged(None));
    assert_eq!(
        rig.attempt(Operation::reserve(one("a"))).unwrap().number(),
        Some(3)
    );
    assert!(rig.unacknowledged(agent).is_empty());
    let report = rig.next_report(agent, bag("cpus:9"));
    assert_refused(
        rig.report(agent, &report.clone().with_processed(2)),
        "is older",
    );
    rig.report(agent, &report.with_processed(3)).unwrap();
    rig.remove_agent(agent).unwrap();
    assert_eq!(rig.drops(), []);
}

#[test]
fn the_end_of_an_epoch_ends_each_operation_that_is_still_in_effect() {
    type Ending = fn(&Rig, AgentId) -> Result<Registration, AgentError>;
    let endings: [Ending; 2] = [
        |rig, agent| rig.remove_agent(agent),
        |rig, agent| rig.reregister_agent(agent, &AgentSpec::new("agent", bag("cpus:4"))),
    ];
    for end in endings {
        let (mut rig, agent) = with_two_pending(Config::default());
        rig.tell(agent, bag("cpus:1"), 0, &[]);
        assert_eq!(rig.drops(), [(2, DropCause::NoLongerFits)]);
        let version = end(&rig, agent).unwrap().version();
        let [Event::OperationDropped(dropped)] = &rig.drain()[..] else {
            panic!("expected one dropped operation")
        };
        assert_eq!(
            (dropped.operation.number(), dropped.cause, dropped.version),
            (1, DropCause::EpochEnded, version)
        );
    }
}

#[test]
fn nothing_of_a_kind_is_offered_while_its_usage_exceeds_the_total() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4;mem:64"));
    let tasks = [
        rig.start(bag("cpus:1")),
        rig.start(bag("cpus:1")),
        rig.start(bag("cpus:1")),
    ];
    rig.tell(agent, bag("cpus:2;mem:64"), 0, &[]);
    assert_eq!(rig.offered(), [bag("mem:64")]);
    rig.release(tasks[0]).unwrap();
    assert_eq!(rig.offered(), []);
    rig.release(tasks[1]).unwrap();
    assert_eq!(rig.offered(), [bag("cpus:1")]);
}
