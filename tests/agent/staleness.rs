//! Which changes to an agent make which offers and claims stale.

use apportion::*;

use crate::support::*;

type Change = fn(&Rig, AgentId);

fn total() -> Resources {
    with("cpus:4", &[&revocable("cpus:2")])
}

/// With one offer of plain cpus, and one of revocable ones.
fn with_both_offers() -> (Rig, AgentId, [Offer; 2]) {
    let (mut rig, agent, _) = Rig::serving(total());
    let offers = rig.split_offers(revocable("cpus:2"));
    (rig, agent, offers)
}

const RESETS: [(RescindCause, Change); 6] = [
    (RescindCause::AgentChanged, |rig, agent| {
        rig.tell(agent, with("mem:64", &[&total()]), 0, &[])
    }),
    (RescindCause::AgentChanged, |rig, agent| {
        rig.describe_agent(agent, AgentInfo::new("renamed"))
            .unwrap();
    }),
    (RescindCause::AgentChanged, |rig, agent| {
        rig.set_unavailability(agent, Some(Unavailability::new(1, None)))
            .unwrap();
    }),
    (RescindCause::AgentChanged, |rig, agent| {
        rig.reregister_agent(agent, &AgentSpec::new("agent", total()))
            .unwrap();
    }),
    (RescindCause::AgentDeactivated, |rig, agent| {
        rig.deactivate_agent(agent).unwrap();
    }),
    (RescindCause::AgentRemoved, |rig, agent| {
        rig.remove_agent(agent).unwrap();
    }),
];

fn assert_all_free(rig: &Rig) {
    for state in rig.agents() {
        assert_eq!(state.free(), state.total());
    }
}

#[test]
fn a_change_of_premises_rescinds_every_offer_and_makes_it_stale() {
    for (cause, change) in RESETS {
        let (mut rig, agent, offers) = with_both_offers();
        change(&rig, agent);
        assert_eq!(
            rig.rescinds(),
            offers.each_ref().map(|offer| (offer.id(), cause))
        );
        assert_all_free(&rig);
        for offer in &offers {
            assert!(is_stale(&rig.try_spend(offer, &[])));
            assert!(is_stale(&rig.rescind(offer.id())));
        }
    }
}

#[test]
fn a_change_of_premises_frees_every_claim_without_a_rescind() {
    for (_, change) in RESETS {
        let (mut rig, agent, offers) = with_both_offers();
        let claims = offers.map(|offer| rig.claim(offer.framework(), &[offer.id()]).unwrap());
        change(&rig, agent);
        assert_eq!(rig.rescinds(), []);
        for claim in claims {
            let task = launch(claim.resources().clone());
            assert!(is_stale(&claim.commit(&[task], Refusal::NONE, rig.now)));
        }
        assert_all_free(&rig);
    }
}

#[test]
fn a_change_that_leaves_the_premises_alone_spoils_nothing() {
    let changes: [Change; 5] = [
        |rig, agent| rig.tell(agent, total(), 0, &[]),
        |rig, agent| assert!(rig.estimate_revocable(agent, &bag("cpus:2")).is_ok()),
        |rig, agent| assert!(rig.describe_agent(agent, AgentInfo::new("agent")).is_ok()),
        |rig, agent| assert!(rig.activate_agent(agent).is_ok()),
        |rig, agent| assert!(rig.acknowledge(agent, rig.epoch(agent), 0).is_ok()),
    ];
    for change in changes {
        let (mut rig, agent, offers) = with_both_offers();
        change(&rig, agent);
        assert_eq!(rig.rescinds(), []);
        for offer in &offers {
            rig.spend(offer, &[launch(offer.resources().clone())]);
            assert_eq!(
                rig.try_spend(offer, &[]),
                Err(OfferError::NotOutstanding(offer.id()))
            );
        }
        assert_eq!(rig.used(agent), total());
    }
}

#[test]
fn a_new_estimate_spoils_only_offers_of_revocable_resources() {
    let changes: [Change; 2] = [
        |rig, agent| assert!(rig.estimate_revocable(agent, &bag("cpus:3")).is_ok()),
        |rig, agent| rig.tell(agent, with("cpus:4", &[&revocable("cpus:3")]), 0, &[]),
    ];
    for change in changes {
        let (mut rig, agent, [plain, spare]) = with_both_offers();
        change(&rig, agent);
        assert_eq!(
            rig.rescinds(),
            [(spare.id(), RescindCause::EstimateChanged)]
        );
        assert!(is_stale(&rig.try_spend(&spare, &[])));
        rig.spend(&plain, &[launch(bag("cpus:4"))]);
        assert_eq!(
            rig.try_spend(&plain, &[]),
            Err(OfferError::NotOutstanding(plain.id()))
        );
        let next = rig.offer();
        assert_eq!(next.resources(), &revocable("cpus:3"));
        rig.spend(&next, &[]);
        assert_eq!(
            rig.try_spend(&next, &[]),
            Err(OfferError::NotOutstanding(next.id()))
        );
    }
}

#[test]
fn an_ended_offer_is_judged_by_what_it_held_and_not_by_its_place() {
    let (mut rig, agent, _) = Rig::serving(total());
    let [spare, plain] = rig.split_offers(bag("cpus:4"));
    rig.spend(&plain, &[]);
    rig.estimate_revocable(agent, &bag("cpus:1")).unwrap();
    assert!(is_stale(&rig.try_spend(&spare, &[])));
    assert_eq!(
        rig.try_spend(&plain, &[]),
        Err(OfferError::NotOutstanding(plain.id()))
    );
}

#[test]
fn a_claim_is_stale_if_any_of_its_offers_was_revocable() {
    let (rig, agent, [plain, spare]) = with_both_offers();
    let claim = rig
        .claim(plain.framework(), &[plain.id(), spare.id()])
        .unwrap();
    rig.estimate_revocable(agent, &bag("cpus:1")).unwrap();
    assert!(is_stale(&claim.commit(&[], Refusal::NONE, rig.now)));
    assert_all_free(&rig);
}

#[test]
fn a_rescind_and_a_stale_error_name_the_versions() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
    let offer = rig.offer();
    let changed = rig.deactivate_agent(agent).unwrap();
    let [Event::Rescind(rescind)] = rig.drain()[..] else {
        panic!("expected one rescind")
    };
    assert_eq!(
        (rescind.framework, rescind.agent, rescind.version),
        (f, agent, changed)
    );
    let Err(OfferError::Stale {
        offer: id,
        offered,
        current,
        ..
    }) = rig.try_spend(&offer, &[])
    else {
        panic!("expected a stale offer")
    };
    assert_eq!(
        (id, offered, current),
        (offer.id(), offer.version(), changed)
    );
}

#[test]
fn an_old_id_misses_its_namesake_in_a_new_epoch_slot_or_term() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
    let old = rig.offer();
    let assert_misses = |rig: &mut Rig| {
        let new = rig.offer();
        assert_eq!(new.version().seq(), old.version().seq());
        assert!(is_stale(&rig.accept(
            f,
            &[old.id()],
            &[],
            Refusal::NONE,
            rig.now
        )));
        rig.spend(&new, &[]);
    };
    rig.reregister_agent(agent, &AgentSpec::new("agent", bag("cpus:4")))
        .unwrap();
    assert_misses(&mut rig);
    rig.remove_agent(agent).unwrap();
    rig.add("other", bag("cpus:4"));
    assert_misses(&mut rig);
    let successor = Rig::with(Config::default().term(2));
    assert!(is_stale(&successor.try_spend(&old, &[])));
    assert_misses(&mut successor.and_serving(bag("cpus:4")).0);
}

/// What a round offers if `change` lands between its plan and its commit.
fn offered_despite(total: Resources, change: fn(&Allocator, AgentId)) -> Vec<Resources> {
    let (mut rig, interlude) = Rig::interruptible(Config::default());
    let agent = rig.add("agent", total);
    rig.join("f", "a");
    interlude.set(&rig, move |allocator| change(allocator, agent));
    rig.offered()
}

#[test]
fn a_grant_survives_only_the_changes_that_its_offer_would() {
    let estimate = |allocator: &Allocator, agent| {
        allocator.estimate_revocable(agent, &bag("cpus:9")).unwrap();
    };
    assert_eq!(offered_despite(bag("cpus:4"), estimate), [bag("cpus:4")]);
    assert_eq!(offered_despite(total(), estimate), []);
    let describe = |allocator: &Allocator, agent| {
        allocator
            .describe_agent(agent, AgentInfo::new("renamed"))
            .unwrap();
    };
    assert_eq!(offered_despite(bag("cpus:4"), describe), []);
    let reserve = |allocator: &Allocator, agent| {
        let operation = Operation::reserve(reserved("cpus:1", "b"));
        allocator
            .operate(agent, &operation, std::time::Instant::now())
            .unwrap();
    };
    assert_eq!(offered_despite(bag("cpus:4"), reserve), []);
}

#[test]
fn a_grant_that_was_planned_on_a_change_survives_a_harmless_swap() {
    let (rig, interlude) = Rig::interruptible(Config::default());
    let (mut rig, agent, _) = rig.and_serving(bag("cpus:1"));
    for after in [with("cpus:4", &[&revocable("cpus:1")]), total()] {
        rig.tell(agent, after.clone(), 0, &[]);
        interlude.set(&rig, move |allocator| {
            assert!(allocator.activate_agent(agent).is_ok())
        });
        assert_eq!(rig.offered(), [after]);
        rig.rescind(rig.state(agent).offers()[0].id()).unwrap();
    }
}

#[test]
fn a_filter_set_between_plan_and_commit_blocks_the_grant() {
    let (rig, interlude) = Rig::interruptible(Config::default());
    let (mut rig, agent, f) = rig.and_serving(bag("cpus:4"));
    let task = rig.start(bag("cpus:1"));
    let (offer, now) = (rig.offer().id(), rig.now);
    rig.release(task).unwrap();
    interlude.set(&rig, move |allocator| {
        allocator.decline(f, offer, Refusal::DEFAULT, now).unwrap();
    });
    assert_eq!(rig.offered(), []);
    assert_eq!(rig.free(agent), bag("cpus:4"));
}
