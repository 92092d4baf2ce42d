//! A request that takes an unanswered offer, evicts a task or earmarks an agent.

use std::time::Duration;

use modelled::{AgentSpec, Request, Usage};

use crate::explore::explore;
use crate::world::{AN_HOUR, Handles, bag, config, copies, framework, requesting, role, world};

/// Has a new framework in another role ask for 3 cpus, and returns its handles an hour later.
fn rival_waiting(world: &Handles) -> Handles {
    let rival = world.add_framework(framework("rival", "x").with_suppressed([role("x")]));
    rival.request(Request::new(role("x"), bag("cpus:3")));
    Handles {
        now: world.now + AN_HOUR,
        ..rival
    }
}

#[test]
fn of_a_late_accept_and_the_request_that_takes_its_offer_one_wins() {
    explore([false, true], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        let offer = receiver.one_offer(&world);
        world.allocator.suppress(world.framework, &[]).unwrap();
        let rival = rival_waiting(&world);
        let (accepted, _) = world.race(
            move |it| it.accept(offer, "cpus:2").is_ok(),
            |_| rival.round(),
        );
        receiver.take();
        assert_ne!(accepted, receiver.rescinded.contains(&offer));
        assert_eq!(
            world.all_offered(),
            bag(if accepted { "" } else { "cpus:3" })
        );
        assert_eq!(world.waiting_and_spent(), [(u32::from(accepted), 0)]);
        accepted
    });
}

#[test]
fn a_late_accept_never_passes_a_limit_that_its_taken_offer_was_to_free() {
    explore([false, true], || {
        let (world, mut receiver) = world(bag("cpus:4"));
        world.limit("cpus:4");
        let offer = receiver.one_offer(&world);
        // Only the limit keeps this request off the second agent, which is too small for the rival.
        world.request(copies(1, "cpus:2"));
        world.add_agent(&AgentSpec::new("b", bag("cpus:2")));
        let rival = rival_waiting(&world);
        let (accepted, _) = world.race(
            move |it| it.accept(offer, "cpus:4").is_ok(),
            |_| rival.round(),
        );
        rival.round();
        assert_eq!(
            world.all_offered(),
            bag(if accepted { "" } else { "cpus:6" })
        );
        accepted
    });
}

#[test]
fn a_victim_that_ends_by_itself_is_evicted_at_most_once_and_stays_ended() {
    explore([0, 1], || {
        let (world, mut receiver) = requesting(config(), "");
        let victim = world.add_running(
            "b",
            Usage::task("f", role("r"), bag("cpus:4")).with_preemptible(true),
        );
        let request = world.request(copies(1, "cpus:4").with_priority(1));
        let (released, round) = world.race(
            move |it| it.allocator.release(victim),
            |it| it.allocator.run_round(it.now),
        );
        world.round();
        let served: Vec<_> = receiver
            .take()
            .iter()
            .map(|offer| offer.request())
            .collect();
        assert!(released.is_some() && world.allocator.release(victim).is_none());
        assert_eq!(served, [Some(request)]);
        assert_eq!(receiver.evicted, vec![victim; round.evictions]);
        round.evictions
    });
}

#[test]
fn an_earmark_ends_with_its_request() {
    explore([0, 1], || {
        let (world, _receiver) = requesting(config().save_up_after(Duration::ZERO), "");
        world.add_running("b", Usage::task("rival", role("x"), bag("cpus:1")));
        world.add_framework(framework("rival", "x"));
        let request = world.request(copies(1, "cpus:4"));
        let ((), offers) = world.race(
            move |it| assert!(it.allocator.withdraw(request)),
            |it| it.round(),
        );
        world.round();
        assert_eq!(world.all_offered(), bag("cpus:3"));
        assert!(world.allocator.metrics(world.now).earmarked.is_empty());
        offers
    });
}

/// Of 4 cpus, a task has 2 for an hour, and all are earmarked from then. An offer of the other 2 is for
/// half an hour. It is accepted either just in time or too late, while the round of the start runs.
#[test]
fn a_backfilled_offer_that_is_accepted_late_never_delays_the_start() {
    for (accepted_after, outcomes) in [(AN_HOUR / 2, &[false, true][..]), (AN_HOUR, &[false])] {
        explore(outcomes.iter().copied(), move || {
            let (world, mut receiver) = requesting(config().save_up_after(Duration::ZERO), "");
            let running = Usage::task("f", role("r"), bag("cpus:2"))
                .with_started(world.now)
                .with_duration(AN_HOUR);
            let running = world.add_running("b", running);
            let wide = world.request(copies(1, "cpus:4"));
            world.request(copies(1, "cpus:2").with_duration(AN_HOUR / 2));
            world.round();
            let offer = receiver.take()[0].id();
            world.allocator.release(running);

            let late = Handles {
                now: world.now + accepted_after,
                ..world.clone()
            };
            let start = Handles {
                now: world.now + AN_HOUR,
                ..world.clone()
            };
            let (accepted, _) =
                late.race(move |it| it.accept(offer, "cpus:2").ok(), |_| start.round());
            // One that was launched in time has ended by now.
            if accepted_after < AN_HOUR {
                accepted
                    .iter()
                    .flat_map(|each| each.holds())
                    .for_each(|task| _ = world.allocator.release(task));
            }
            start.round();
            assert!(
                receiver
                    .take()
                    .iter()
                    .any(|offer| offer.request() == Some(wide))
            );
            accepted.is_some()
        });
    }
}
