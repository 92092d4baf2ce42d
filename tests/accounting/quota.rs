//! Roles and clusters whose figures went wrong.

use std::sync::Barrier;

use apportion::*;

use crate::support::*;

fn guarantee(text: &str) -> Quota {
    Quota::default().with_guarantees(text.parse().unwrap())
}

/// Runs two calls in one order, in the other, and many times on two threads, each on a new state.
fn race<State: Sync>(prepare: impl Fn() -> State, calls: [fn(&State); 2], check: impl Fn(State)) {
    for attempt in 0..50 {
        let (state, start) = (prepare(), Barrier::new(2));
        if attempt < 2 {
            calls[attempt](&state);
            calls[1 - attempt](&state);
        } else {
            std::thread::scope(|scope| {
                for call in &calls {
                    scope.spawn(|| {
                        start.wait();
                        call(&state);
                    });
                }
            });
        }
        check(state);
    }
}

/// MESOS-8339.
#[test]
fn one_roles_surplus_reservation_is_no_headroom_for_another() {
    let mut rig = Rig::new();
    rig.add("agent", bag("cpus(a):3;cpus:2"));
    rig.set_quotas([
        (role("a"), guarantee("cpus:1")),
        (role("b"), guarantee("cpus:2")),
    ])
    .unwrap();
    rig.join("f", "c");
    assert_eq!(rig.offered(), []);
    let guaranteed = rig.join("g", "b");
    let offer = rig.offer();
    assert_eq!(
        (offer.framework(), offer.resources()),
        (guaranteed, &bag("cpus:2"))
    );
}

/// MESOS-9786.
#[test]
fn of_two_removals_of_a_quota_one_succeeds() {
    let (quota, (sender, results)) = (guarantee("cpus:1;mem:512"), std::sync::mpsc::channel());
    let prepare = || {
        let rig = Rig::new();
        rig.force_quotas([(role("a"), quota.clone())]).unwrap();
        (rig, sender.clone())
    };
    race(
        prepare,
        [|(rig, sender)| sender.send(rig.remove_quota(&role("a"))).unwrap(); 2],
        |_| {
            let mut both: Vec<_> = results.try_iter().collect();
            both.sort_by_key(Result::is_err);
            assert_eq!(
                both,
                [Ok(quota.clone()), Err(PolicyError::NoQuota(role("a")))]
            );
        },
    );
}

/// YUNIKORN-1993.
#[test]
fn a_release_that_races_its_frameworks_removal_leaves_the_role_at_zero() {
    let prepare = || {
        let (mut rig, _, f) = Rig::serving(bag("cpus:16"));
        rig.set_quotas([(
            role("a"),
            Quota::default().with_limits("cpus:4".parse().unwrap()),
        )])
        .unwrap();
        let task = rig.start(bag("cpus:4"));
        assert_eq!(rig.offered(), []);
        (rig, f, task)
    };
    race(
        prepare,
        [
            |(rig, _, task)| _ = rig.release(*task),
            |(rig, f, _)| drop(rig.remove_framework(*f).unwrap()),
        ],
        |(mut rig, ..)| {
            assert!(rig.figures("a").consumed.is_empty());
            rig.join("g", "a");
            assert_eq!(rig.offered(), [bag("cpus:4")]);
        },
    );
}

/// YUNIKORN-2171.
#[test]
fn capacity_and_usage_leave_together() {
    let prepare = || {
        let (mut rig, first, _) = Rig::serving(bag("cpus:4"));
        rig.start(bag("cpus:4"));
        rig.add("second", bag("cpus:4"));
        rig.start(bag("cpus:2"));
        (rig, first)
    };
    let allocate: fn(&(Rig, AgentId)) = |(rig, _)| {
        rig.run_round(rig.now);
        let second = rig.state(rig.find_agent("second").unwrap());
        rig.spend(&second.offers()[0], &[launch(bag("cpus:1"))]);
    };
    race(
        prepare,
        [
            |(rig, first)| drop(rig.remove_agent(*first).unwrap()),
            allocate,
        ],
        |(mut rig, _)| {
            let metrics = rig.metrics(rig.now);
            assert_eq!(
                [metrics.total, metrics.used],
                ["cpus:4", "cpus:3"].map(|each| each.parse().unwrap())
            );
            assert_eq!(rig.round().last().unwrap().resources(), &bag("cpus:1"));
        },
    );
}
