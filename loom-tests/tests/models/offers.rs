//! Two ways to end, or to use, the same offer.

use modelled::{OfferError, Operation, OperationError, Refusal, Report, Resources, Usage};

use crate::explore::{explore, spawn};
use crate::world::{AN_HOUR, bag, config, is_stale, launch, reserved, role, world, world_with};

#[test]
fn of_two_accepts_one_wins() {
    explore([false, true], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        let offer = receiver.one_offer(&world);
        let (small, large) = world.race(
            move |it| it.accept(offer, "cpus:1"),
            |it| it.accept(offer, "cpus:2"),
        );
        let left = if small.is_ok() { "cpus:3" } else { "cpus:2" };
        assert_eq!(
            small.clone().and(large.clone()),
            Err(OfferError::NotOutstanding(offer))
        );
        assert_eq!(receiver.next_round(&world), bag(left));
        small.is_ok()
    });
}

#[test]
fn of_an_accept_and_a_rescind_one_wins() {
    explore([false, true], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        let offer = receiver.one_offer(&world);
        let (accepted, rescinded) = world.race(
            move |it| it.accept(offer, "cpus:1").is_ok(),
            |it| it.allocator.rescind(offer).is_ok(),
        );
        assert_ne!(accepted, rescinded);
        assert_eq!(
            receiver.next_round(&world),
            bag(if accepted { "cpus:3" } else { "cpus:4" })
        );
        assert_eq!(receiver.rescinded.contains(&offer), rescinded);
        accepted
    });
}

#[test]
fn of_an_accept_and_a_timeout_one_wins() {
    explore([false, true], || {
        let (world, mut receiver) = world_with(config().offer_timeout(AN_HOUR), bag("cpus:4"));
        let offer = receiver.one_offer(&world);
        let (accepted, _) = world.race(
            move |it| it.accept(offer, "cpus:1").is_ok(),
            |it| it.allocator.run_round(it.now + AN_HOUR),
        );
        receiver.next_round(&world);
        assert_ne!(accepted, receiver.rescinded.contains(&offer));
        assert_eq!(
            world.snapshot().offered(),
            bag(if accepted { "cpus:3" } else { "cpus:4" })
        );
        accepted
    });
}

#[test]
fn a_dropped_claim_and_a_report_free_it_once() {
    explore([false, true], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        let claim = world
            .allocator
            .claim(world.framework, &[receiver.one_offer(&world)])
            .unwrap();
        let claimed = claim.version().seq();
        let ((), reported) = world.race(
            |_| drop(claim),
            |it| {
                it.allocator
                    .report(it.agent, &Report::new(it.epoch, 1, bag("cpus:3")))
                    .unwrap()
            },
        );
        assert_eq!(receiver.next_round(&world), bag("cpus:3"));
        assert!(world.snapshot().claims().is_empty() && receiver.rescinded.is_empty());
        reported.seq() == claimed + 1
    });
}

#[test]
fn an_operator_and_an_accept_never_both_get_the_same_cpus() {
    explore([false, true], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        let offer = receiver.one_offer(&world);
        let (accepted, operated) = world.race(
            move |it| it.accept(offer, "cpus:3"),
            |it| {
                it.allocator.operate(
                    it.agent,
                    &Operation::reserve(reserved("cpus:2", "x")),
                    it.now,
                )
            },
        );
        match &operated {
            Ok(_) => assert!(is_stale(&accepted)),
            Err(refused) => {
                assert!(accepted.is_ok() && matches!(refused, OperationError::Missing { .. }))
            }
        }
        receiver.take();
        assert_eq!(receiver.rescinded.contains(&offer), operated.is_ok());
        assert!(world.snapshot().total().contains(world.snapshot().used()));
        operated.is_ok()
    });
}

#[test]
fn a_grant_that_an_operator_overtook_is_dropped_and_refunded() {
    explore([0, 1], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        // With a limit, a grant that stayed in the books would keep the next one from being made.
        world.limit("cpus:4");
        world.race(
            |it| {
                it.allocator
                    .operate(
                        it.agent,
                        &Operation::reserve(reserved("cpus:1", "x")),
                        it.now,
                    )
                    .unwrap()
            },
            |it| it.round(),
        );
        assert!(bag("cpus:3").contains(&world.snapshot().offered()));
        world.allocator.run_round(world.now + AN_HOUR);
        assert_eq!(world.snapshot().offered(), bag("cpus:3"));
        receiver.assert_agrees_with(&world);
        world.allocator.counters().dropped_grants
    });
}

#[test]
fn no_round_offers_what_a_decline_has_just_filtered() {
    explore([false, true], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        let task = receiver.running(&world, "cpus:1");
        let offer = receiver.one_offer(&world);
        world.allocator.release(task).unwrap();
        let refusal = Refusal::lasting(AN_HOUR);
        let (declined, _) = world.race(
            move |it| {
                it.allocator
                    .decline(it.framework, offer, refusal, it.now)
                    .unwrap()
            },
            |it| it.round(),
        );
        // The released cpu lies within the filter. Alone, it may be offered only before the decline.
        let offers = receiver.take();
        let alone = offers
            .iter()
            .find(|offer| *offer.resources() == bag("cpus:1"));
        assert!(alone.is_none_or(|offer| offer.version() < declined));
        world.round();
        assert_eq!(
            world.snapshot().offered(),
            bag(if alone.is_some() { "cpus:1" } else { "cpus:4" })
        );
        alone.is_some()
    });
}

#[test]
fn a_revive_clears_the_filter_of_an_earlier_claim_that_commits_later() {
    explore([()], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        let claim = world
            .allocator
            .claim(world.framework, &[receiver.one_offer(&world)])
            .unwrap();
        world.race(
            |it| {
                claim
                    .commit(&launch(bag("cpus:1")), Refusal::lasting(AN_HOUR), it.now)
                    .unwrap()
            },
            |it| it.allocator.revive(it.framework, &[]).unwrap(),
        );
        assert_eq!(receiver.next_round(&world), bag("cpus:3"));
    });
}

#[test]
fn a_rescind_never_arrives_before_or_without_its_offer() {
    explore(
        ["outstanding", "never shown", "shown and rescinded"],
        || {
            let (world, mut receiver) = world(bag("cpus:4"));
            let rounds = world.clone();
            let rounds = spawn(move || rounds.round());
            let (rescinded, _) = world.race(
                |it| {
                    it.snapshot()
                        .offers()
                        .first()
                        .map(|offer| it.allocator.rescind(offer.id()).unwrap())
                },
                |_| receiver.take(),
            );
            rounds.join().unwrap();
            receiver.assert_agrees_with(&world);
            assert_eq!(
                world.snapshot().offered() == Resources::new(),
                rescinded.is_some()
            );
            match (rescinded, receiver.rescinded.len()) {
                (None, _) => "outstanding",
                (_, 0) => "never shown",
                _ => "shown and rescinded",
            }
        },
    );
}

#[test]
fn usage_and_an_accept_never_both_get_the_same_port() {
    explore([false, true], || {
        let (world, mut receiver) = world(bag("cpus:4;ports:[80-80]"));
        let offer = receiver.one_offer(&world);
        let (accepted, booked) = world.race(
            move |it| it.accept(offer, "cpus:1;ports:[80-80]"),
            |it| {
                let daemon = Usage::task("other", role("x"), bag("ports:[80-80]"));
                it.allocator.add_usage(it.agent, [daemon], it.now)
            },
        );
        assert_eq!(is_stale(&accepted), booked.is_ok());
        assert_eq!(world.snapshot().holds().len(), 1);
        receiver.take();
        assert_eq!(receiver.rescinded.contains(&offer), booked.is_ok());
        booked.is_ok()
    });
}
