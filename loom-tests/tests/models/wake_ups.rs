//! What a call frees is offered, however the call meets a round or a sleeping thread.
//!
//! A lost wake-up leaves every thread asleep, which loom reports as a deadlock.

use std::time::Duration;

use modelled::{AgentSpec, Refusal};

use crate::explore::{explore, explore_within, let_others_start};
use crate::world::{AN_HOUR, bag, config, copies, requesting, world, world_with};

/// The driver can run any number of rounds, so its models need a bound to end in good time.
const DRIVER_PREEMPTIONS: Option<usize> = Some(3);

#[test]
fn a_release_is_not_lost_on_a_round_that_parks_the_agent() {
    explore([0, 1], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        // The accept leaves the agent full, and still marked dirty.
        let task = receiver.running(&world, "cpus:4");
        let (_, offers) = world.race(
            move |it| it.allocator.release(task).unwrap(),
            |it| it.round(),
        );
        world.round();
        assert_eq!(world.snapshot().offered(), bag("cpus:4"));
        offers
    });
}

#[test]
fn a_revive_is_not_lost_on_a_round_that_parks_the_agent() {
    explore([0, 1], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        let offer = receiver.one_offer(&world);
        world
            .allocator
            .decline(world.framework, offer, Refusal::lasting(AN_HOUR), world.now)
            .unwrap();
        let ((), offers) = world.race(
            |it| it.allocator.revive(it.framework, &[]).unwrap(),
            |it| it.round(),
        );
        world.round();
        assert_eq!(world.snapshot().offered(), bag("cpus:4"));
        offers
    });
}

#[test]
fn a_release_wakes_a_driver_that_is_going_to_sleep() {
    explore_within(DRIVER_PREEMPTIONS, [()], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        let task = receiver.running(&world, "cpus:4");
        let _driver = world.allocator.spawn_driver(Duration::ZERO).unwrap();
        let_others_start();
        world.allocator.release(task).unwrap();
        let batch = receiver.events.recv().unwrap();
        assert_eq!(*batch.offers().next().unwrap().resources(), bag("cpus:4"));
    });
}

#[test]
fn catching_up_with_the_events_wakes_the_driver() {
    explore_within(DRIVER_PREEMPTIONS, [()], || {
        let (world, mut receiver) = world_with(config().max_backlog(0), bag("cpus:4"));
        world.round();
        world
            .allocator
            .add_agent(&AgentSpec::new("b", bag("cpus:2")))
            .unwrap();
        let _driver = world.allocator.spawn_driver(Duration::ZERO).unwrap();
        let_others_start();
        let mut offers = receiver.take().len();
        while offers < 2 {
            offers += receiver.events.recv().unwrap().len();
        }
        assert_eq!(offers, 2);
    });
}

#[test]
fn a_release_on_one_agent_frees_quota_for_another_and_no_more() {
    explore([0, 1], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        world.limit("cpus:4");
        let task = receiver.running(&world, "cpus:4");
        world.allocator.deactivate_agent(world.agent).unwrap();
        let other = world
            .allocator
            .add_agent(&AgentSpec::new("b", bag("cpus:8")))
            .unwrap()
            .agent();
        let (_, offers) = world.race(
            move |it| it.allocator.release(task).unwrap(),
            |it| it.round(),
        );
        world.round();
        assert_eq!(
            world.allocator.agent(other).unwrap().offered(),
            bag("cpus:4")
        );
        offers
    });
}

#[test]
fn a_request_is_not_lost_on_a_round_that_parks_the_agent() {
    explore([0, 1], || {
        let (world, _receiver) = requesting(config(), "cpus:4");
        // This one never fits. Its mark makes the round read the word that the other's goes into.
        world.request(copies(1, "cpus:5"));
        let (_, offers) = world.race(|it| it.request(copies(1, "cpus:3")), |it| it.round());
        world.round();
        assert_eq!(world.snapshot().offered(), bag("cpus:3"));
        offers
    });
}

#[test]
fn a_request_wakes_a_driver_that_is_going_to_sleep() {
    explore_within(Some(2), [()], || {
        let (world, mut receiver) = requesting(config(), "cpus:4");
        let _driver = world.allocator.spawn_driver(Duration::ZERO).unwrap();
        let_others_start();
        let request = world.request(copies(1, "cpus:3"));
        let batch = receiver.events.recv().unwrap();
        assert_eq!(batch.offers().next().unwrap().request(), Some(request));
    });
}
