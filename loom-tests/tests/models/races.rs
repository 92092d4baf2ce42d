//! The five Mesos races.

use modelled::{AgentSpec, Offer, Operation, Refusal, Report, Resources, Usage};

use crate::explore::{explore, spawn};
use crate::world::{bag, framework, is_stale, launch, reserved, role, with_revocable, world};

/// MESOS-9460
#[test]
fn a_stale_report_erases_no_operation() {
    explore([1, 2, 3], || {
        let (world, mut receiver) = world(bag("cpus:4;mem:1024"));
        let (reported, ()) = world.race(
            |it| {
                it.allocator
                    .report(it.agent, &Report::new(it.epoch, 1, bag("cpus:4;mem:1024")))
            },
            |it| {
                for owner in ["a", "b"] {
                    let reserve = Operation::reserve(reserved("cpus:1", owner));
                    it.allocator.operate(it.agent, &reserve, it.now).unwrap();
                }
            },
        );
        let parts = [
            bag("cpus:2;mem:1024"),
            reserved("cpus:1", "a"),
            reserved("cpus:1", "b"),
        ];
        assert_eq!(*world.snapshot().total(), parts.iter().sum::<Resources>());
        assert_eq!(receiver.next_round(&world), parts[0]);
        assert_eq!(receiver.dropped_operations, 0);
        reported.unwrap().seq()
    });
}

/// MESOS-2919
#[test]
fn usage_of_an_unknown_framework_is_not_offered_again() {
    explore([()], || {
        let (world, mut receiver) = world(Resources::new());
        let usage = Usage::task("late", role("r"), with_revocable("", 4));
        let spec = AgentSpec::new("a", Resources::new()).with_usage([usage]);
        let task = world
            .allocator
            .reregister_agent(world.agent, &spec)
            .unwrap()
            .holds()[0];
        let late = world.clone();
        let late = spawn(move || {
            late.allocator
                .add_framework(framework("late", "r"))
                .unwrap()
        });
        let (_, offers) = world.race(
            |it| {
                it.allocator
                    .estimate_revocable(it.agent, &bag("cpus:4"))
                    .unwrap()
            },
            |it| it.round(),
        );
        late.join().unwrap();
        assert_eq!(offers, 0);
        assert_eq!(receiver.next_round(&world), Resources::new());
        assert_eq!(
            world.allocator.metrics(world.now).roles[0].dominant_share,
            Some(1.0)
        );
        world.allocator.release(task).unwrap();
        assert_eq!(receiver.next_round(&world), with_revocable("", 4));
    });
}

/// MESOS-6317
#[test]
fn no_offer_outlives_the_estimate_it_came_from() {
    explore([false, true], || {
        let (world, mut receiver) = world(with_revocable("", 2));
        let old = receiver.one_offer(&world);
        let (_, offered_at_once) = world.race(
            |it| {
                it.allocator
                    .estimate_revocable(it.agent, &bag("cpus:1"))
                    .unwrap()
            },
            |it| it.round() == 1,
        );
        assert!(is_stale(&world.accept(old, "cpus:1")));
        world.round();
        assert_eq!(world.snapshot().offered(), with_revocable("", 1));
        receiver.assert_agrees_with(&world);
        offered_at_once
    });
}

/// MESOS-8524
#[test]
fn an_offer_in_flight_does_not_escape_a_report() {
    explore(["never made", "made after", "rescinded"], || {
        let (world, mut receiver) = world(bag("cpus:2;disk:1024"));
        let grown = || bag("cpus:2;disk:1224");
        let (_, shown) = world.race(
            move |it| {
                it.allocator
                    .report(it.agent, &Report::new(it.epoch, 1, grown()))
                    .unwrap()
            },
            |it| {
                it.round();
                receiver.take()
            },
        );
        let outdated: Vec<&Offer> = shown
            .iter()
            .filter(|offer| *offer.resources() != grown())
            .collect();
        assert!(
            outdated
                .iter()
                .all(|offer| is_stale(&world.accept(offer.id(), "cpus:1")))
        );
        world.round();
        assert_eq!(world.snapshot().offers().len(), 1);
        assert_eq!(world.snapshot().offered(), grown());
        receiver.assert_agrees_with(&world);
        match (shown.len(), outdated.len()) {
            (0, _) => "never made",
            (_, 0) => "made after",
            _ => "rescinded",
        }
    });
}

/// MESOS-7639
#[test]
fn a_claim_is_a_hold_while_the_total_shrinks() {
    explore([false, true], || {
        let (world, mut receiver) = world(with_revocable("mem:64", 12));
        let claim = world
            .allocator
            .claim(world.framework, &[receiver.one_offer(&world)])
            .unwrap();
        let (committed, _) = world.race(
            |it| claim.commit(&launch(with_revocable("", 12)), Refusal::NONE, it.now),
            |it| {
                it.allocator
                    .estimate_revocable(it.agent, &bag("cpus:4"))
                    .unwrap()
            },
        );
        let (used, free) = if committed.is_ok() { (12, 0) } else { (0, 4) };
        assert!(committed.is_ok() || is_stale(&committed));
        assert_eq!(*world.snapshot().used(), with_revocable("", used));
        assert_eq!(receiver.next_round(&world), with_revocable("mem:64", free));
        committed.is_ok()
    });
}

/// MESOS-2919 again, in quota: tasks count before their framework returns, and once only after.
#[test]
fn usage_of_an_unknown_framework_counts_once_towards_a_limit() {
    explore([false, true], || {
        let (world, _receiver) = world(bag("cpus:8"));
        world.limit("cpus:6");
        let usage = ["cpus:1", "cpus:3"].map(|task| Usage::task("late", role("r"), bag(task)));
        let spec = AgentSpec::new("b", bag("cpus:4")).with_usage(usage);
        let small = world.allocator.add_agent(&spec).unwrap().holds()[0];
        let late = world.clone();
        let late = spawn(move || late.add_framework(framework("late", "r")));
        world.race(
            move |it| it.allocator.release(small).unwrap(),
            |it| it.round(),
        );
        late.join().unwrap();
        let saw_the_release = world.all_offered() == bag("cpus:3");
        assert!(saw_the_release || world.all_offered() == bag("cpus:2"));
        world.round();
        assert_eq!(world.all_offered(), bag("cpus:3"));
        saw_the_release
    });
}
