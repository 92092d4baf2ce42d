//! The offers that a change of policy or of a framework takes back. None leaves a filter.

use apportion::RescindCause::{
    FrameworkDeactivated, FrameworkRemoved, QuotaChanged, RoleDropped, WeightChanged,
};
use apportion::{FrameworkId, Refusal};

use super::rig::{Rig, spec};

const OFFERS: [&str; 4] = [
    "a1 a/x cpus:2",
    "a2 b cpus:2",
    "a3 a/x cpus:2",
    "a4 b cpus:2",
];

/// One framework, with the offers above.
fn offered() -> (Rig, FrameworkId) {
    let mut rig = Rig::new();
    let framework = rig.framework("f", &["a/x", "b"]);
    for name in ["a1", "a2", "a3", "a4"] {
        rig.agent(name, "cpus:2");
    }
    rig.assert_round(&OFFERS);
    (rig, framework)
}

#[test]
fn a_weight_takes_back_every_offer_if_its_role_has_members_itself() {
    let (mut rig, _) = offered();
    rig.weight("a", 1.01);
    rig.weight("nobody", 2.0);
    rig.weight("b", 1.0);
    rig.assert_rescinded(WeightChanged, &[]);
    rig.weight("b", 1.01);
    rig.assert_rescinded(WeightChanged, &["a1 a/x", "a2 b", "a3 a/x", "a4 b"]);
    rig.assert_round(&OFFERS);
}

#[test]
fn a_limit_takes_back_the_subtrees_offers_until_it_holds() {
    let (mut rig, _) = offered();
    rig.quota("a", "", "cpus:4");
    rig.assert_rescinded(QuotaChanged, &[]);
    rig.quota("a", "", "cpus:3");
    rig.assert_rescinded(QuotaChanged, &["a1 a/x"]);
    rig.quota("a", "", "");
    rig.assert_rescinded(QuotaChanged, &[]);
}

#[test]
fn tasks_count_towards_a_limit_and_stay() {
    let (mut rig, _) = offered();
    let task = rig.launch(0, "cpus:2");
    rig.quota("a", "", "cpus:1");
    rig.assert_rescinded(QuotaChanged, &["a3 a/x"]);
    assert!(rig.allocator.release(task).is_some());
}

#[test]
fn a_guarantee_takes_back_other_roles_offers_until_it_is_covered() {
    let (mut rig, _) = offered();
    rig.quota("a", "cpus:4", "");
    rig.assert_rescinded(QuotaChanged, &[]);
    rig.quota("a", "cpus:5", "");
    rig.assert_rescinded(QuotaChanged, &["a2 b"]);
    rig.assert_round(&["a2 a/x cpus:2"]);
}

#[test]
fn a_limit_ends_a_claim_only_when_the_offers_are_not_enough() {
    for (limit, survives) in [("cpus:2", true), ("cpus:1", false)] {
        let (mut rig, framework) = offered();
        let claim = rig.allocator.claim(framework, &[rig.offers[0].id()]);
        rig.quota("a", "", limit);
        rig.assert_rescinded(QuotaChanged, &["a3 a/x"]);
        let committed = claim.unwrap().commit(&[], Refusal::NONE, rig.now);
        assert_eq!(committed.is_ok(), survives);
    }
}

#[test]
fn an_update_takes_back_the_offers_of_dropped_roles_only() {
    let (mut rig, framework) = offered();
    let update = spec("f", &["b"]);
    rig.allocator.update_framework(framework, update).unwrap();
    rig.assert_rescinded(RoleDropped, &["a1 a/x", "a3 a/x"]);
    rig.assert_round(&["a1 b cpus:2", "a3 b cpus:2"]);
}

#[test]
fn suppressing_takes_back_nothing() {
    let (mut rig, framework) = offered();
    rig.allocator.suppress(framework, &[]).unwrap();
    rig.assert_rescinded(FrameworkDeactivated, &[]);
    rig.launch(0, "cpus:1");
}

/// A task, an offer and an inverse offer on one agent, and a filter on another.
fn entangled() -> (Rig, FrameworkId) {
    let mut rig = Rig::new();
    let framework = rig.framework("f", &["a"]);
    rig.drain(rig.agent("a1", "cpus:2"));
    rig.agent("a2", "cpus:2");
    rig.assert_round(&["a1 a cpus:2", "a2 a cpus:2"]);
    rig.launch(0, "cpus:1");
    rig.decline(1, 60);
    rig.assert_round(&["a1 a cpus:1"]);
    (rig, framework)
}

#[test]
fn deactivation_ends_offers_inverse_offers_and_filters_but_not_tasks() {
    let (mut rig, framework) = entangled();
    rig.allocator.deactivate_framework(framework).unwrap();
    rig.assert_rescinded(FrameworkDeactivated, &["a1 a", "inverse"]);
    rig.assert_round(&[]);
    assert_eq!(rig.inverse_offers, []);
    rig.allocator.activate_framework(framework).unwrap();
    rig.assert_round(&["a1 a cpus:1", "a2 a cpus:2"]);
    assert_eq!(rig.inverse_offers.len(), 1);
}

#[test]
fn resubscribing_ends_offers_and_inverse_offers_but_not_filters() {
    let (mut rig, framework) = entangled();
    (rig.allocator
        .resubscribe_framework(framework, spec("f", &["a"])))
    .unwrap();
    rig.assert_rescinded(FrameworkDeactivated, &["a1 a", "inverse"]);
    rig.assert_round(&["a1 a cpus:1"]);
    assert_eq!(rig.inverse_offers.len(), 1);
}

#[test]
fn removal_ends_tasks_too() {
    let (mut rig, framework) = entangled();
    assert_eq!(rig.allocator.remove_framework(framework).unwrap().len(), 1);
    rig.assert_rescinded(FrameworkRemoved, &["a1 a", "inverse"]);
    rig.framework("f", &["a"]);
    rig.assert_round(&["a1 a cpus:2", "a2 a cpus:2"]);
}
