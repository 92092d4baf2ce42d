//! Reserving and unreserving, by frameworks and by operators.

use apportion::*;

use crate::support::*;

fn reserve(text: &str, role: &str) -> Operation {
    Operation::reserve(reserved(text, role))
}

fn reserve_as(principal: &str) -> Operation {
    Operation::reserve(
        bag("cpus:1")
            .reserve(dynamic("a").with_principal(principal))
            .unwrap(),
    )
}

#[test]
fn a_reservation_can_be_used_in_the_accept_that_makes_it() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let (offer, one) = (rig.offer(), reserved("cpus:1", "a"));
    let operations = [
        reserve("cpus:3", "a"),
        launch(one.clone()),
        Operation::unreserve(one.clone()),
    ];
    let numbers: Vec<_> = rig
        .spend(&offer, &operations)
        .iter()
        .map(Applied::number)
        .collect();
    assert_eq!(numbers, [Some(1), None, Some(2)]);
    assert_eq!(rig.total(agent), with("cpus:2", &[&one, &one]));
    assert_eq!(rig.free(agent), with("cpus:2", &[&one]));
}

#[test]
fn a_framework_converts_only_what_it_was_offered_and_spoils_no_other_offer() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let [three, one] = rig.split_offers(bag("cpus:1"));
    let results = rig
        .try_spend(&one, &[reserve("cpus:2", "a"), reserve("cpus:1", "a")])
        .unwrap();
    assert!(matches!(
        results[..],
        [Err(OperationError::Missing { .. }), Ok(_)]
    ));
    rig.spend(&three, &[launch(bag("cpus:3"))]);
    assert_eq!(rig.free(agent), reserved("cpus:1", "a"));
}

#[test]
fn a_framework_reserves_only_for_the_role_of_its_offer() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    assert_refused(
        rig.attempt(reserve("cpus:1", "b")),
        "offers for a cannot be reserved as",
    );
    let allocated = |to| Operation::reserve(reserved("cpus:1", "a").allocated_to(&role(to)));
    assert_refused(rig.attempt(allocated("b")), "allocated to b");
    assert_refused(rig.as_operator(agent, allocated("a")), "no allocation role");
    rig.attempt(allocated("a")).unwrap();
    assert_eq!(
        rig.total(agent),
        with("cpus:3", &[&reserved("cpus:1", "a")])
    );
}

#[test]
fn a_reservation_names_the_principal_of_a_caller_that_has_one() {
    let mut rig = Rig::new();
    let agent = rig.add("agent", bag("cpus:4"));
    rig.add_framework(framework("f", "a").with_principal("ann"))
        .unwrap();
    let because = "must name the caller's principal, \"ann\"";
    for wrong in [reserve("cpus:1", "a"), reserve_as("bob")] {
        assert_refused(rig.attempt(wrong.clone().by("bob")), because);
        assert_refused(rig.as_operator(agent, wrong.by("ann")), because);
    }
    rig.attempt(reserve_as("ann")).unwrap();
    rig.as_operator(agent, reserve_as("bob").by("bob")).unwrap();
    rig.as_operator(agent, reserve_as("bob")).unwrap();
    let bobs = rig.state(agent).unacknowledged()[1].produced().clone();
    rig.attempt(Operation::unreserve(bobs)).unwrap();
}

#[test]
fn nested_roles_and_refinements_need_the_agents_capabilities() {
    use AgentCapability::{HierarchicalRole, ReservationRefinement};
    let rig = Rig::new();
    let agent = rig.add("agent", bag("cpus:4;cpus(a):4"));
    let lacks = |capabilities: &[AgentCapability], operation| {
        let info = AgentInfo::new("agent").with_capabilities(capabilities.iter().copied());
        rig.describe_agent(agent, info).unwrap();
        rig.as_operator(agent, operation).err()
    };
    let error = |capability| Some(OperationError::AgentLacks(capability));
    assert_eq!(lacks(&[], reserve("cpus:1", "a")), None);
    assert_eq!(
        lacks(&[], reserve("cpus:1", "a/b")),
        error(HierarchicalRole)
    );
    assert_eq!(lacks(&[HierarchicalRole], reserve("cpus:1", "a/b")), None);
    assert_eq!(
        lacks(&[HierarchicalRole], reserve("cpus(a):1", "a/b")),
        error(ReservationRefinement)
    );
    assert_eq!(
        lacks(AgentCapability::ALL, reserve("cpus(a):1", "a/b")),
        None
    );
    let nested = volume_on(&bag("disk(a/b):1"), Persistence::new("v"));
    assert_eq!(
        lacks(&[], Operation::create(nested)),
        error(HierarchicalRole)
    );
}

#[test]
fn only_an_operator_replaces_a_reservation() {
    let (from, to) = (reserved("cpus:1", "a"), reserved("cpus:1", "b"));
    let (mut rig, agent, _) = Rig::serving(from.clone());
    let replace = Operation::rereserve(from, to.clone());
    assert_refused(rig.attempt(replace.clone()), "only an operator");
    assert_refused(
        rig.as_operator(agent, replace.clone().by("ann")),
        "principal",
    );
    rig.as_operator(agent, replace).unwrap();
    assert_eq!(rig.total(agent), to);
}

#[test]
fn a_static_reservation_cannot_be_undone() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus(a):4"));
    let unreserve = Operation::unreserve(bag("cpus(a):1"));
    assert_refused(rig.attempt(unreserve.clone()), "must be dynamic");
    assert_refused(rig.as_operator(agent, unreserve), "must be dynamic");
}

#[test]
fn an_operator_takes_what_is_free_before_any_offer() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let task = rig.start(bag("cpus:1"));
    let offer = rig.offer();
    rig.release(task).unwrap();
    rig.as_operator(agent, reserve("cpus:1", "b")).unwrap();
    assert_eq!(rig.rescinds(), []);
    rig.spend(&offer, &[launch(bag("cpus:3"))]);
}

#[test]
fn an_operator_rescinds_only_the_offers_that_it_needs_and_filters_them() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4;mem:64"));
    let [memory, cpus] = rig.split_offers(bag("cpus:4"));
    rig.as_operator(agent, reserve("cpus:1", "b")).unwrap();
    assert_eq!(rig.rescinds(), [(cpus.id(), RescindCause::Operation)]);
    assert!(is_stale(&rig.try_spend(&cpus, &[])));
    rig.spend(&memory, &[launch(bag("mem:64"))]);
    assert_eq!(
        rig.try_spend(&memory, &[]),
        Err(OfferError::NotOutstanding(memory.id()))
    );
    assert_eq!(
        rig.run_round(rig.now).next_deadline,
        Some(rig.now + 5 * SECOND)
    );
    rig.now += 5 * SECOND;
    assert_eq!(rig.offered(), [bag("cpus:3")]);
}

#[test]
fn an_operator_gathers_from_several_offers() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
    let offers = rig.split_offers(bag("cpus:2"));
    rig.as_operator(agent, reserve("cpus:3", "b")).unwrap();
    assert_eq!(rig.rescinds().len(), 2);
    assert!(
        offers
            .iter()
            .all(|offer| is_stale(&rig.try_spend(offer, &[])))
    );
}

#[test]
fn an_operator_never_takes_from_a_claim_or_a_task_and_then_rescinds_nothing() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
    rig.start(bag("cpus:1"));
    let [claimed, _offered] = rig.split_offers(bag("cpus:1"));
    let claim = rig.claim(f, &[claimed.id()]).unwrap();
    assert_refused(
        rig.as_operator(agent, reserve("cpus:4", "b")),
        "cpus:3 is not available",
    );
    assert_eq!(
        (rig.rescinds(), rig.state(agent).version()),
        (vec![], claim.version())
    );
}

#[test]
fn the_last_64_displaced_offers_are_known_to_be_stale() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:100"));
    let mut displaced = Vec::new();
    for _ in 0..65 {
        rig.now += HOUR;
        displaced.push(rig.offer());
        rig.as_operator(agent, reserve("cpus:1", "b")).unwrap();
    }
    let oldest = displaced.remove(0);
    assert_eq!(
        rig.try_spend(&oldest, &[]),
        Err(OfferError::NotOutstanding(oldest.id()))
    );
    assert!(
        displaced
            .iter()
            .all(|offer| is_stale(&rig.try_spend(offer, &[])))
    );
}
