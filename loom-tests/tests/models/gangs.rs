//! A gang on two agents, while one of them changes or a request wants its room.

use modelled::{AgentSpec, Offer, Operation, Refusal};

use crate::explore::{explore, explore_within, spawn};
use crate::world::{Handles, Receiver, bag, config, copies, requesting};

/// The handles are those of the second agent.
fn gang_of_two() -> (Handles, Receiver) {
    let (world, receiver) = requesting(config(), "cpus:4");
    world.request(copies(2, "cpus:4").with_gang(true));
    (
        world.add_agent(&AgentSpec::new("b", bag("cpus:4"))),
        receiver,
    )
}

#[test]
fn accept_all_leaves_tasks_on_both_agents_or_on_neither() {
    explore([false, true], || {
        let (world, mut receiver) = gang_of_two();
        world.round();
        let mut offers = receiver.take();
        offers.sort_by_key(|offer| offer.agent() == world.agent);
        let launches = |offer: &Offer| (offer.id(), offer.tasks().map(Operation::launch).collect());
        let launches: Vec<_> = offers.iter().map(launches).collect();
        let ((), accepted) = world.race(
            |it| it.report("cpus:5"),
            |it| {
                it.allocator
                    .accept_all(it.framework, &launches, Refusal::NONE, it.now)
                    .is_ok()
            },
        );
        let tasks: Vec<_> = world
            .allocator
            .agents()
            .map(|agent| agent.holds().len())
            .collect();
        assert_eq!(tasks, [usize::from(accepted); 2]);
        assert_eq!(world.round(), if accepted { 0 } else { 2 });
        accepted
    });
}

#[test]
fn the_receiver_sees_all_of_a_gangs_offers_or_none() {
    explore_within(Some(2), [0, 2], || {
        let (world, mut receiver) = gang_of_two();
        let rounds = world.clone();
        let rounds = spawn(move || rounds.round());
        let ((), early) = world.race(|it| it.report("cpus:5"), |_| receiver.take().len());
        rounds.join().unwrap();
        assert_ne!(receiver.take().len(), 1);
        // What is left of a broken gang is rescinded, and the whole is offered again.
        world.round();
        assert_ne!(receiver.take().len(), 1);
        assert_eq!(world.all_offered(), bag("cpus:8"));
        receiver.assert_agrees_with(&world);
        early
    });
}

#[test]
fn a_gang_that_is_launching_is_evicted_whole_or_not_yet() {
    explore_within(Some(2), [0, 2], || {
        let (world, mut receiver) = requesting(config(), "cpus:4");
        world.add_agent(&AgentSpec::new("b", bag("cpus:4")));
        world.request(copies(2, "cpus:4").with_gang(true).with_preemptible(true));
        world.round();
        let launches = |offer: &Offer| (offer.id(), offer.tasks().map(Operation::launch).collect());
        let launches: Vec<_> = receiver.take().iter().map(launches).collect();
        world.request(copies(1, "cpus:4").with_priority(1));
        let (_, round) = world.race(
            move |it| {
                it.allocator
                    .accept_all(it.framework, &launches, Refusal::NONE, it.now)
                    .unwrap()
            },
            |it| it.allocator.run_round(it.now),
        );
        world.round();
        receiver.take();
        assert_eq!(receiver.evicted.len(), 2);
        round.evictions
    });
}

/// Only the first agent has the memory that the rival wants, so the gang's minimum must go.
#[test]
fn an_elastic_task_that_is_launched_meanwhile_is_evicted_with_its_gang() {
    explore([1, 2], || {
        let (world, mut receiver) = requesting(config(), "cpus:4;mem:64");
        let gang = copies(2, "cpus:4").with_gang(true).with_min_count(1);
        world.request(gang.with_preemptible(true));
        receiver.running(&world, "cpus:4");
        world.add_agent(&AgentSpec::new("b", bag("cpus:4")));
        let further = receiver.one_offer(&world);
        world.request(copies(1, "cpus:4;mem:64").with_priority(1));
        let (_, round) = world.race(
            move |it| it.accept(further, "cpus:4").unwrap(),
            |it| it.allocator.run_round(it.now),
        );
        world.round();
        receiver.take();
        assert_eq!(receiver.evicted.len(), 2, "a task outlives its gang");
        round.evictions
    });
}
