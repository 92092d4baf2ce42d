//! Requests, and their copies on the way out and back.

use modelled::{AgentSpec, Offer, Refusal, RequestId, Scalar};

use crate::explore::{explore, explore_within, spawn};
use crate::world::{Handles, bag, config, copies, framework, requesting};

/// As many as a model's table has slots.
const MOST_REQUESTS: usize = 8;

fn decline(offer: &Offer) -> impl FnOnce(&Handles) + use<> {
    let offer = offer.id();
    move |world| {
        _ = world
            .allocator
            .decline(world.framework, offer, Refusal::NONE, world.now)
            .unwrap()
    }
}

#[test]
fn no_offer_outlives_the_round_after_its_withdrawal() {
    explore([0, 1], || {
        let (world, mut receiver) = requesting(config(), "cpus:4");
        let request = world.request(copies(1, "cpus:3"));
        let ((), offers) = world.race(
            move |it| assert!(it.allocator.withdraw(request)),
            |it| it.round(),
        );
        receiver.take();
        world.round();
        assert!(world.all_offered().is_empty() && world.waiting_and_spent().is_empty());
        receiver.assert_agrees_with(&world);
        offers
    });
}

#[test]
fn a_request_ends_with_its_framework_and_gives_up_its_slot() {
    explore([false, true], || {
        let (world, _receiver) = requesting(config(), "cpus:4");
        let (made, _) = world.race(
            |it| {
                it.allocator
                    .request(it.framework, copies(1, "cpus:3"), it.now)
            },
            |it| it.allocator.remove_framework(it.framework).unwrap(),
        );
        let successor =
            world.add_framework(framework("f", "r").with_suppressed(["r".parse().unwrap()]));
        assert_eq!((world.round(), world.waiting_and_spent()), (0, vec![]));
        (0..MOST_REQUESTS).for_each(|_| _ = successor.request(copies(1, "cpus:1")));
        made.is_ok()
    });
}

#[test]
fn two_requests_that_pick_one_slot_are_both_kept() {
    let serial = |id: RequestId| {
        id.to_string()
            .split('.')
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    // Serial numbers 4 and 5 lead to the same slot. Whoever loses it tries again with 6.
    explore([[4, 6], [5, 6]], move || {
        let (world, _receiver) = requesting(config(), "cpus:4");
        (0..4).for_each(|_| _ = world.request(copies(1, "cpus:5")));
        let (one, two) = world.race(
            |it| it.request(copies(1, "cpus:1")),
            |it| it.request(copies(1, "cpus:2")),
        );
        world.round();
        assert_eq!(world.snapshot().offered(), bag("cpus:3"));
        [serial(one.min(two)), serial(one.max(two))]
    });
}

#[test]
fn a_copy_that_returns_during_a_scan_is_offered_again_once() {
    explore([0, 1], || {
        let (world, mut receiver) = requesting(config(), "cpus:4");
        world.request(copies(1, "cpus:1"));
        world.round();
        let offers = receiver.take();
        // From here on only its mark has the agent scanned.
        world.round();
        let ((), offers) = world.race(decline(&offers[0]), |it| it.round());
        assert_eq!(offers + world.round(), 1);
        assert_eq!(world.snapshot().offered(), bag("cpus:1"));
        offers
    });
}

#[test]
fn answers_on_two_agents_both_reach_their_request() {
    explore([()], || {
        let (world, mut receiver) = requesting(config(), "cpus:4");
        world.add_agent(&AgentSpec::new("b", bag("cpus:4")));
        world.request(copies(2, "cpus:4"));
        world.round();
        let offers = receiver.take();
        world.race(decline(&offers[0]), |it| {
            it.accept(offers[1].id(), "cpus:4").unwrap()
        });
        assert_eq!(world.waiting_and_spent(), [(1, 1)]);
        assert_eq!(receiver.next_round(&world), bag("cpus:4"));
    });
}

#[test]
fn two_launches_and_a_report_leave_a_device_with_what_was_launched() {
    explore_within(Some(2), [0, 1, 2], || {
        let (world, mut receiver) = requesting(config(), "");
        let world =
            world.add_agent(&AgentSpec::new("b", bag("cpus:4;gpus:1")).with_shared_gpus(true));
        (0..2).for_each(|_| _ = world.request(copies(1, "gpus:0.4")));
        world.round();
        let launch = |offer: Offer| {
            let it = world.clone();
            spawn(move || {
                it.allocator
                    .launch(it.framework, offer.id(), offer.tasks(), it.now)
                    .is_ok()
            })
        };
        let threads: Vec<_> = receiver.take().into_iter().map(launch).collect();
        world.report("cpus:3;gpus:1");
        let launched = threads
            .into_iter()
            .map(|thread| i64::from(thread.join().unwrap()))
            .sum::<i64>();
        assert_eq!(
            world.snapshot().free_gpus(),
            [Scalar::from_millis(1000 - 400 * launched)]
        );
        // The copies that were not launched are offered again, and a third finds no room.
        world.request(copies(1, "gpus:0.4"));
        assert_eq!(world.round() as i64, 2 - launched);
        assert_eq!(world.snapshot().free_gpus(), [Scalar::from_millis(200)]);
        launched
    });
}
