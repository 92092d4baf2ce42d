//! MESOS-9460: a report that was made before an operation arrives after it.

use std::sync::{Arc, Barrier};
use std::task::{Context, Wake, Waker};

use apportion::*;

use self::Step::*;
use super::{orders, precedes};
use crate::support::*;

/// Two operations, what undoes each, and the total after none, one and both of them.
struct Pair {
    operations: [Operation; 2],
    undoing: [Operation; 2],
    totals: [Resources; 3],
}

/// Reserve, unreserve, create and destroy.
fn pairs() -> Vec<Pair> {
    type Make = fn(Resources) -> Operation;
    let both_ways = |make: Make, unmake: Make, [a, b]: [Resources; 2], rest: [&str; 3]| {
        let totals = [bag(rest[0]), with(rest[1], &[&a]), with(rest[2], &[&a, &b])];
        let [none, first, both] = totals.clone();
        let made = Pair {
            operations: [a.clone(), b.clone()].map(make),
            undoing: [b, a].map(unmake),
            totals,
        };
        let unmade = Pair {
            operations: made.undoing.clone(),
            undoing: made.operations.clone(),
            totals: [both, first, none],
        };
        [made, unmade]
    };
    let reservations = both_ways(
        Operation::reserve,
        Operation::unreserve,
        [reserved("cpus:1", "a"), reserved("cpus:1", "b")],
        ["cpus:4;mem:1024", "cpus:3;mem:1024", "cpus:2;mem:1024"],
    );
    let volumes = both_ways(
        Operation::create,
        Operation::destroy,
        [volume("v", 1), volume("w", 1)],
        ["disk(a):4", "disk(a):3", "disk(a):2"],
    );
    reservations.into_iter().chain(volumes).collect()
}

impl Pair {
    fn start(&self) -> (Rig, AgentId) {
        let rig = Rig::new();
        let agent = rig.add("agent", self.totals[0].clone());
        (rig, agent)
    }

    fn apply(&self, rig: &Rig, agent: AgentId, index: usize) {
        rig.as_operator(agent, self.operations[index].clone())
            .unwrap();
    }

    fn assert_confirmed_and_reversible(&self, rig: &mut Rig, agent: AgentId) {
        assert_eq!(rig.total(agent), self.totals[2]);
        rig.tell(agent, self.totals[2].clone(), 2, &[]);
        assert_eq!((rig.unacknowledged(agent), rig.drops()), (vec![], vec![]));
        for undo in &self.undoing {
            rig.as_operator(agent, undo.clone()).unwrap();
        }
        assert_eq!(rig.total(agent), self.totals[0]);
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Operate(usize),
    ReportHavingSeen(usize),
}

#[test]
fn a_stale_report_never_erases_an_operation() {
    let steps = [
        Operate(0),
        Operate(1),
        ReportHavingSeen(0),
        ReportHavingSeen(1),
    ];
    for pair in pairs() {
        for order in orders(
            &steps,
            &[(Operate(0), Operate(1)), (Operate(0), ReportHavingSeen(1))],
        ) {
            let ((mut rig, agent), mut applied) = (pair.start(), 0);
            let overtaken = precedes(&order, ReportHavingSeen(1), ReportHavingSeen(0));
            for step in order {
                match step {
                    Operate(index) => {
                        pair.apply(&rig, agent, index);
                        applied += 1;
                    }
                    ReportHavingSeen(seen) => {
                        let report = Report::new(
                            rig.epoch(agent),
                            seen as u64 + 1,
                            pair.totals[seen].clone(),
                        );
                        let taken = rig.report(agent, &report.with_processed(seen as u64));
                        assert_eq!(taken.is_err(), seen == 0 && overtaken);
                    }
                }
                assert_eq!(rig.total(agent), pair.totals[applied]);
            }
            pair.assert_confirmed_and_reversible(&mut rig, agent);
        }
    }
}

#[test]
fn an_operation_that_is_lost_on_its_way_stays_in_effect_and_can_be_sent_again() {
    for pair in pairs() {
        let (mut rig, agent) = pair.start();
        pair.apply(&rig, agent, 0);
        pair.apply(&rig, agent, 1);
        // The agent has received only the second, which must wait for the first.
        let mut on_agent = pair.totals[0].clone();
        rig.tell(agent, on_agent.clone(), 0, &[]);
        for sent in rig.state(agent).unacknowledged() {
            assert_eq!(rig.total(agent), pair.totals[2]);
            on_agent = &(&on_agent - sent.consumed()) + sent.produced();
            rig.tell(agent, on_agent.clone(), sent.number(), &[]);
        }
        assert_eq!(on_agent, pair.totals[2]);
        pair.assert_confirmed_and_reversible(&mut rig, agent);
    }
}

#[test]
fn an_operation_that_a_smaller_agent_cannot_hold_is_refused_or_dropped_with_an_event() {
    let steps = [Operate(0), Operate(1), ReportHavingSeen(0)];
    for pair in pairs() {
        // Only what the first operation consumes and produces.
        let (before, after) = (
            &pair.totals[0] - &pair.totals[1],
            &pair.totals[1] - &pair.totals[0],
        );
        for order in orders(&steps, &[(Operate(0), Operate(1))]) {
            let (mut rig, agent) = pair.start();
            let second_fitted = precedes(&order, Operate(1), ReportHavingSeen(0));
            for step in order {
                if let Operate(index) = step {
                    let applied = rig.as_operator(agent, pair.operations[index].clone());
                    assert_eq!(applied.is_ok(), index == 0 || second_fitted);
                } else {
                    rig.tell(agent, before.clone(), 0, &[]);
                }
            }
            assert_eq!(rig.total(agent), after);
            assert_eq!(
                rig.drops(),
                Vec::from_iter(second_fitted.then_some((2, DropCause::NoLongerFits)))
            );
        }
    }
}

#[test]
fn an_operation_from_before_the_agent_registered_again_ends_with_an_event() {
    for pair in pairs() {
        for carried_out in 0..2 {
            let (mut rig, agent) = pair.start();
            let stale = rig.next_report(agent, pair.totals[0].clone());
            pair.apply(&rig, agent, 0);
            rig.reregister_agent(
                agent,
                &AgentSpec::new("agent", pair.totals[carried_out].clone()),
            )
            .unwrap();
            assert_eq!(rig.drops(), [(1, DropCause::EpochEnded)]);
            (carried_out..2).for_each(|index| pair.apply(&rig, agent, index));
            assert!(matches!(
                rig.report(agent, &stale),
                Err(AgentError::WrongEpoch { .. })
            ));
            assert_eq!(rig.total(agent), pair.totals[2]);
        }
    }
}

/// Stops the call that wakes it, from one meeting at the barrier to the next.
struct Stall(Barrier);

impl Wake for Stall {
    fn wake(self: Arc<Self>) {
        self.0.wait();
        self.0.wait();
    }
}

#[test]
fn a_stalled_call_on_one_agent_delays_no_other() {
    let (mut rig, slow, _) = Rig::serving(bag("cpus:4"));
    let (_offer, other) = (rig.offer(), rig.add("other", bag("cpus:4")));
    let stall = Arc::new(Stall(Barrier::new(2)));
    let waker = Waker::from(Arc::clone(&stall));
    assert!(
        rig.events
            .poll_recv(&mut Context::from_waker(&waker))
            .is_pending()
    );
    let reserve = |agent| rig.as_operator(agent, Operation::reserve(reserved("cpus:1", "b")));
    std::thread::scope(|scope| {
        let stalled = scope.spawn(|| reserve(slow));
        stall.0.wait();
        let (meanwhile, finished) = (reserve(other), stalled.is_finished());
        stall.0.wait();
        assert!(meanwhile.is_ok() && !finished);
    });
    assert_eq!(rig.total(other), rig.total(slow));
}

#[test]
fn an_orphaned_operation_holds_its_source_until_its_status_arrives() {
    let (raw, mount) = (
        provided(DiskSourceKind::Raw, 200),
        provided(DiskSourceKind::Mount, 200),
    );
    let mut rig = Rig::new();
    rig.join("f", "a");
    let orphan = Usage::disk_operation("gone", role("b"), raw.clone());
    let added = rig
        .add_agent(&AgentSpec::new("agent", with("cpus:4", &[&raw])).with_usage([orphan]))
        .unwrap();
    rig.tell(added.agent(), with("cpus:4", &[&raw]), 0, &[]);
    assert_eq!(rig.offered(), [bag("cpus:4")]);
    rig.finish_disk_operation(added.agent(), added.holds()[0], Some(&mount), 1)
        .unwrap();
    assert_eq!(rig.offered(), [with("cpus:4", &[&mount])]);
}
