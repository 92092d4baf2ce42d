//! Calls on different agents, frameworks or roles that meet in something they share.

use modelled::{AgentSpec, FrameworkSpec, HoldId, Offer, Resources, Role, Usage};

use crate::explore::{explore, explore_within, spawn};
use crate::world::{Handles, Receiver, bag, role, world};

/// After the world's own agent, which is empty, this many that one task fills. None is marked dirty.
fn full_agents(count: usize) -> (Handles, Receiver, Vec<HoldId>) {
    let (world, receiver) = world(Resources::new());
    let task = Usage::task("f", role("r"), bag("cpus:4"));
    let tasks = (0..count)
        .map(|at| world.add_running(&at.to_string(), task.clone()))
        .collect();
    world.round();
    (world, receiver, tasks)
}

fn release(task: HoldId) -> impl FnOnce(&Handles) {
    move |world| _ = world.allocator.release(task).unwrap()
}

/// The first agent's mark makes the round take the word, while the last agent's goes in.
fn release_against_a_round(agents: usize) -> usize {
    let (world, _receiver, tasks) = full_agents(agents);
    release(tasks[0])(&world);
    let ((), offers) = world.race(release(tasks[agents - 1]), |it| it.round());
    assert_eq!(offers + world.round(), 2);
    offers
}

#[test]
fn taking_one_agents_mark_loses_none_in_the_same_word() {
    explore([1, 2], || release_against_a_round(2));
}

/// A model's chunk has four slots.
#[test]
fn taking_one_chunks_mark_loses_none_in_the_same_word() {
    explore([1, 2], || release_against_a_round(4));
}

/// A mark that a round meets halfway leaves the chunk's bit set over an empty word. Then only the
/// fences keep the next mark and the next round from missing each other.
#[test]
fn a_chunks_mark_that_looks_set_is_safe_to_skip() {
    explore([()], || {
        let (world, _receiver, tasks) = full_agents(3);
        release(tasks[0])(&world);
        let ((), offers) = world.race(
            move |it| tasks[1..].iter().for_each(|&task| release(task)(it)),
            |it| it.round() + it.round(),
        );
        assert_eq!(offers + world.round(), 3);
    });
}

#[test]
fn two_agents_that_are_marked_at_once_are_both_scanned() {
    let model = |agents| {
        let (world, _receiver, tasks) = full_agents(agents);
        world.race(release(tasks[0]), release(tasks[agents - 1]));
        assert_eq!(world.round(), 2);
    };
    explore([()], move || model(2));
    explore([()], move || model(4));
}

#[test]
fn rescinds_on_two_agents_both_reach_a_receiver_that_is_going_to_sleep() {
    explore_within(Some(2), [1, 2], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        world.add_agent(&AgentSpec::new("b", bag("cpus:4")));
        world.round();
        let rescind = |offer: &Offer| {
            let (allocator, offer) = (world.allocator.clone(), offer.id());
            spawn(move || allocator.rescind(offer).unwrap())
        };
        let threads: Vec<_> = receiver.take().iter().map(rescind).collect();
        let first = receiver.events.recv().unwrap().len();
        if first == 1 {
            assert_eq!(receiver.events.recv().unwrap().len(), 1);
        }
        threads
            .into_iter()
            .for_each(|thread| _ = thread.join().unwrap());
        assert_eq!(world.allocator.counters().backlog, 0);
        first
    });
}

fn in_two_roles() -> Handles {
    let (world, _) = world(Resources::new());
    world.add_framework(FrameworkSpec::new("g", [role("x"), role("y")]))
}

fn suppress(name: &'static str) -> impl FnOnce(&Handles) {
    move |world| {
        world
            .allocator
            .suppress(world.framework, &[role(name)])
            .unwrap()
    }
}

fn suppressed(world: &Handles) -> Vec<Role> {
    world
        .allocator
        .framework(world.framework)
        .unwrap()
        .suppressed()
        .cloned()
        .collect()
}

#[test]
fn suppressing_two_roles_of_one_framework_at_once_suppresses_both() {
    explore([()], || {
        let world = in_two_roles();
        world.race(suppress("x"), suppress("y"));
        assert_eq!(suppressed(&world).len(), 2);
    });
}

#[test]
fn a_suppress_and_a_deactivation_both_take_effect() {
    explore([()], || {
        let world = in_two_roles();
        world.race(suppress("x"), |it| {
            it.allocator.deactivate_framework(it.framework).unwrap()
        });
        assert_eq!(suppressed(&world), [role("x")]);
        assert!(
            !world
                .allocator
                .framework(world.framework)
                .unwrap()
                .is_active()
        );
    });
}
