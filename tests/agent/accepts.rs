//! Accepting, claiming, declining and rescinding.

use apportion::*;

use crate::support::*;

#[test]
fn an_offer_ends_once_whichever_call_ends_it() {
    type End = fn(&Rig, &Offer) -> Result<(), OfferError>;
    let ends: [End; 4] = [
        |rig, offer| rig.try_spend(offer, &[]).map(drop),
        |rig, offer| rig.claim(offer.framework(), &[offer.id()]).map(drop),
        |rig, offer| {
            rig.decline(offer.framework(), offer.id(), Refusal::NONE, rig.now)
                .map(drop)
        },
        |rig, offer| rig.rescind(offer.id()).map(drop),
    ];
    for first in ends {
        for second in ends {
            let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
            let [other, offer] = rig.split_offers(bag("cpus:1"));
            assert_eq!(first(&rig, &offer), Ok(()));
            assert_eq!(
                second(&rig, &offer),
                Err(OfferError::NotOutstanding(offer.id()))
            );
            assert_eq!(rig.free(agent), bag("cpus:1"));
            rig.spend(&other, &[]);
        }
    }
}

#[test]
fn only_a_rescind_is_an_event() {
    let (mut rig, ..) = Rig::serving(bag("cpus:4"));
    let [declined, rescinded] = rig.split_offers(bag("cpus:1"));
    rig.rescind(rescinded.id()).unwrap();
    rig.refuse(&declined, SECOND);
    assert_eq!(rig.rescinds(), [(rescinded.id(), RescindCause::Requested)]);
}

#[test]
fn an_offer_rescinded_before_it_is_read_is_never_seen() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    assert_eq!(rig.run_round(rig.now).offers, 1);
    rig.deactivate_agent(agent).unwrap();
    assert!(rig.drain().is_empty());
}

#[test]
fn another_frameworks_offer_stays_with_it() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let (offer, stranger) = (rig.offer(), rig.join("g", "a"));
    let (id, not_yours) = (offer.id(), Some(OfferError::NotYours(offer.id())));
    assert_eq!(
        rig.accept(stranger, &[id, id], &[], Refusal::NONE, rig.now)
            .err(),
        not_yours
    );
    assert_eq!(rig.claim(stranger, &[id]).err(), not_yours);
    assert_eq!(
        rig.decline(stranger, id, Refusal::NONE, rig.now).err(),
        not_yours
    );
    assert_eq!(rig.state(agent).version(), offer.version());
}

#[test]
fn several_offers_make_one_pool() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
    let ids = rig.split_offers(bag("cpus:2")).map(|offer| offer.id());
    let accepted = rig
        .accept(f, &ids, &[launch(bag("cpus:3"))], Refusal::NONE, rig.now)
        .unwrap();
    let state = rig.state(agent);
    assert_eq!(
        (state.free(), state.used()),
        (&bag("cpus:1"), &bag("cpus:3"))
    );
    assert_eq!(accepted.version(), state.version());
    assert_eq!(Vec::from_iter(accepted.holds()), [state.holds()[0].id()]);
}

#[test]
fn a_malformed_accept_returns_its_offers_without_a_filter() {
    for repeated in 0..2 {
        let (mut rig, _, f) = Rig::serving(bag("cpus:4"));
        let ids = rig.split_offers(bag("cpus:2")).map(|offer| offer.id());
        let accept = |ids| rig.accept(f, ids, &[launch(bag("cpus:1"))], Refusal::DEFAULT, rig.now);
        assert_eq!(accept(&[]), Err(OfferError::NoOffers));
        let listed = [ids[0], ids[1], ids[repeated]];
        assert_eq!(accept(&listed), Err(OfferError::Repeated(ids[repeated])));
        assert_eq!(rig.offered(), [bag("cpus:4")]);
    }
}

#[test]
fn offers_of_two_agents_or_two_roles_cannot_be_pooled() {
    for totals in [&["cpus(a):1", "cpus(a):2"][..], &["cpus(a):1;cpus(b):2"]] {
        let mut rig = Rig::new();
        for (index, total) in totals.iter().enumerate() {
            rig.add(&format!("agent-{index}"), bag(total));
        }
        let f = rig
            .add_framework(FrameworkSpec::new("f", [role("a"), role("b")]))
            .unwrap();
        let ids: Vec<_> = rig.round().iter().map(Offer::id).collect();
        assert_eq!(
            rig.claim(f, &ids).err(),
            Some(OfferError::Mixed(ids[0], ids[1]))
        );
        assert_eq!(rig.round().len(), 2);
    }
}

#[test]
fn each_operation_succeeds_or_fails_alone() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let offer = rig.offer();
    let tasks = ["cpus:3", "cpus:1.5", "cpus:1"].map(|each| launch(bag(each)));
    let results = rig.try_spend(&offer, &tasks).unwrap();
    assert!(results[0].is_ok() && results[2].is_ok());
    assert_refused(results[1].clone(), "cpus:0.5 is not available");
    assert_eq!(rig.used(agent), bag("cpus:4"));
}

#[test]
fn a_claim_holds_its_resources_until_it_is_committed() {
    let config = Config::default().offer_timeout(SECOND);
    let (mut rig, agent, f) = Rig::with(config).and_serving(bag("cpus:4"));
    let offer = rig.offer();
    let claim = rig.claim(f, &[offer.id()]).unwrap();
    let state = rig.state(agent);
    assert_eq!((claim.agent(), claim.version()), (agent, state.version()));
    assert_eq!(
        (claim.role(), claim.resources()),
        (&role("a"), &bag("cpus:4"))
    );
    assert_eq!((state.offers().len(), state.claims().len()), (0, 1));

    rig.now += HOUR;
    assert_eq!(rig.offered(), []);
    assert_eq!(
        rig.rescind(offer.id()),
        Err(OfferError::NotOutstanding(offer.id()))
    );
    assert_eq!(
        rig.try_spend(&offer, &[]),
        Err(OfferError::NotOutstanding(offer.id()))
    );
    claim
        .commit(&[launch(bag("cpus:1"))], Refusal::NONE, rig.now)
        .unwrap();
    assert_eq!(rig.offered(), [bag("cpus:3")]);
}

#[test]
fn dropping_a_claim_returns_only_its_own_resources() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
    let offers = rig.split_offers(bag("cpus:1"));
    let [kept, dropped] = offers.map(|offer| rig.claim(f, &[offer.id()]).unwrap());
    drop(dropped);
    assert_eq!(rig.state(agent).offered(), *kept.resources());
    assert_eq!(rig.offered(), [bag("cpus:1")]);
}

#[test]
fn a_claim_ends_with_its_frameworks_offers() {
    let endings: [fn(&Rig, FrameworkId); 4] = [
        |rig, f| rig.deactivate_framework(f).unwrap(),
        |rig, f| drop(rig.remove_framework(f).unwrap()),
        |rig, f| rig.resubscribe_framework(f, framework("f", "a")).unwrap(),
        |rig, f| rig.update_framework(f, framework("f", "b")).unwrap(),
    ];
    for end in endings {
        let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
        let [claimed, offered] = rig.split_offers(bag("cpus:1"));
        let claim = rig.claim(f, &[claimed.id()]).unwrap();
        end(&rig, f);
        let committed = claim.commit(&[launch(bag("cpus:1"))], Refusal::NONE, rig.now);
        assert_eq!(committed, Err(OfferError::NotOutstanding(claimed.id())));
        assert_eq!(
            rig.try_spend(&offered, &[]),
            Err(OfferError::NotOutstanding(offered.id()))
        );
        assert_eq!(rig.free(agent), bag("cpus:4"));
    }
}

#[test]
fn an_operation_can_be_conditional_on_the_version() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let reserve = |version| Operation::reserve(reserved("cpus:1", "a")).at_version(version);
    let first = rig.state(agent).version();
    let second = rig.as_operator(agent, reserve(first)).unwrap().version();
    assert_eq!(second.seq(), first.seq() + 1);
    let Err(OperationError::VersionMoved {
        expected, current, ..
    }) = rig.as_operator(agent, reserve(first))
    else {
        panic!("expected the version to have moved")
    };
    assert_eq!((expected, current), (first, second));

    let offer = rig.offer();
    let results = rig
        .try_spend(&offer, &[reserve(second), reserve(offer.version())])
        .unwrap();
    assert!(matches!(
        results[..],
        [Err(OperationError::VersionMoved { .. }), Ok(_)]
    ));
}
