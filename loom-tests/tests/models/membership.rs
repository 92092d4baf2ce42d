//! Calls that take the ledger, against rounds and against accepts.

use modelled::{AgentSpec, Refusal};

use crate::explore::explore;
use crate::world::{Handles, bag, framework, is_stale, launch, world};

fn remove(world: &Handles) {
    world.allocator.remove_framework(world.framework).unwrap();
}

fn drop_role(world: &Handles) {
    world
        .allocator
        .update_framework(world.framework, framework("f", "other"))
        .unwrap();
}

fn cut_quota(world: &Handles) {
    world.limit("cpus:0");
}

/// Returns whether the round made an offer under the role `r`.
fn against_a_round(change: fn(&Handles)) -> bool {
    let (world, mut receiver) = world(bag("cpus:4"));
    let ((), shown) = world.race(change, |it| {
        it.round();
        receiver.take()
    });
    assert!(
        world
            .snapshot()
            .offers()
            .iter()
            .all(|offer| offer.role().as_str() != "r")
    );
    receiver.assert_agrees_with(&world);
    let under_r = shown.iter().find(|offer| offer.role().as_str() == "r");
    assert!(under_r.is_none_or(|offer| world.accept(offer.id(), "cpus:1").is_err()));
    under_r.is_some()
}

/// Returns whether the accept, which is made in two steps, won. `tasks_stay` says whether the
/// change leaves tasks running.
fn against_an_accept(change: fn(&Handles), tasks_stay: bool) -> bool {
    let (world, mut receiver) = world(bag("cpus:4"));
    let offer = receiver.one_offer(&world);
    let (accepted, after) = world.race(
        move |it| {
            let claim = it.allocator.claim(it.framework, &[offer])?;
            claim.commit(&launch(bag("cpus:1")), Refusal::NONE, it.now)
        },
        |it| {
            change(it);
            it.snapshot()
        },
    );
    assert!(
        after.offered().is_empty(),
        "an offer or a claim outlived the change"
    );
    assert!(
        accepted
            .iter()
            .all(|accepted| accepted.version() <= after.version())
    );

    // Nothing stays charged: a newcomer to the role gets all that is left under a fresh limit.
    world.limit("cpus:4");
    world
        .allocator
        .add_framework(framework("newcomer", "r"))
        .unwrap();
    let left = if accepted.is_ok() && tasks_stay {
        "cpus:3"
    } else {
        "cpus:4"
    };
    assert_eq!(receiver.next_round(&world), bag(left));
    accepted.is_ok()
}

#[test]
fn removing_a_framework_ends_the_offers_of_a_running_round() {
    explore([false, true], || against_a_round(remove));
}

#[test]
fn dropping_a_role_ends_the_offers_of_a_running_round() {
    explore([false, true], || against_a_round(drop_role));
}

#[test]
fn cutting_a_quota_ends_the_offers_of_a_running_round() {
    explore([false, true], || against_a_round(cut_quota));
}

#[test]
fn removing_a_framework_ends_a_racing_accept_or_its_task() {
    explore([false, true], || against_an_accept(remove, false));
}

#[test]
fn no_accept_succeeds_after_its_role_is_dropped() {
    explore([false, true], || against_an_accept(drop_role, true));
}

#[test]
fn no_accept_succeeds_after_its_quota_is_cut() {
    explore([false, true], || against_an_accept(cut_quota, true));
}

#[test]
fn an_accept_never_lands_on_an_agent_that_left_and_returned() {
    explore([false, true], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        let offer = receiver.one_offer(&world);
        let (accepted, (ended, returned)) = world.race(
            move |it| it.accept(offer, "cpus:1"),
            |it| {
                let ended = it.allocator.remove_agent(it.agent).unwrap().ended().len();
                let returned = it
                    .allocator
                    .add_agent(&AgentSpec::new("a", bag("cpus:4")))
                    .unwrap();
                // Its first offer differs from the old one in nothing but the epoch.
                it.round();
                (ended, returned.agent())
            },
        );
        assert!(accepted.is_ok() || is_stale(&accepted));
        assert_eq!(ended, usize::from(accepted.is_ok()));
        assert_eq!(
            world.allocator.agent(returned).unwrap().offered(),
            bag("cpus:4")
        );
        receiver.take();
        assert_ne!(receiver.rescinded.contains(&offer), accepted.is_ok());
        accepted.is_ok()
    });
}
