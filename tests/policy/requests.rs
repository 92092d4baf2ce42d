//! The checks on quota, weights and frameworks' descriptions. A refused request changes nothing.

use apportion::limits::{MAX_CONSTRAINTS, MAX_MINIMUMS};
use apportion::{
    AgentSpec, Config, Constraint, FrameworkError, PolicyError, Quantities, Subject, Usage,
};

use super::rig::{Rig, bag, capable, quota, role, spec};

fn set(rig: &Rig, name: &str, guarantees: &str, limits: &str) -> Result<(), PolicyError> {
    (rig.allocator).set_quotas([(role(name), quota(guarantees, limits))])
}

#[track_caller]
fn assert_says<T>(result: Result<T, impl ToString>, words: &str) {
    let message = result.err().expect("a refusal").to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn forcing_does_not_excuse_an_invalid_quota() {
    let rig = Rig::new();
    let force =
        |name, least, most| (rig.allocator).force_quotas([(role(name), quota(least, most))]);
    assert_says(force("a", "cpus:2", "cpus:1.999"), "above the limits");
    assert_says(force("a", "cpus:1000000000001", ""), "the most");
    assert_says(force("a", "", "mem:1099511627777"), "the most");
    assert_says(force("a/x", "cpus:1", ""), "role a: its subroles");
    assert!(rig.allocator.quotas().is_empty());
    force("a", "cpus:1000000000000", "disk:1099511627776").unwrap();
    force("*", "cpus:1", "cpus:1").unwrap();
    force("b/x", "cpus:0", "cpus:1").unwrap();
}

#[test]
fn an_amount_of_quota_is_a_finite_number_from_zero() {
    for text in [
        "cpus:-1",
        "cpus:inf",
        "cpus:nan",
        "cpus:1e-320",
        "ports:[1-2]",
    ] {
        assert!(text.parse::<Quantities>().is_err(), "{text}");
    }
}

#[test]
fn guarantees_must_fit_in_what_is_not_revocable() {
    let rig = Rig::new();
    let total = &bag("cpus:4;cpus(c):2") + &bag("cpus:9").as_revocable();
    rig.add(&AgentSpec::new("a1", total));
    set(&rig, "a", "cpus:4", "").unwrap();
    set(&rig, "a/x", "cpus:4", "").unwrap();
    assert_says(set(&rig, "b", "cpus:2.5", ""), "capacity by cpus:0.5");
    set(&rig, "b", "cpus:2", "").unwrap();
    rig.quota("b", "cpus:50", "");
}

#[test]
fn limits_must_cover_tasks_and_reservations_but_not_offers() {
    let mut rig = Rig::new();
    let revocable = bag("cpus:1").as_revocable();
    let usage = [bag("cpus:2;cpus(a):1"), revocable.clone()];
    let usage = usage.map(|task| Usage::task("f", role("a/x"), task));
    rig.add(&AgentSpec::new("a1", &bag("cpus:9;cpus(a):3") + &revocable).with_usage(usage));
    rig.register(capable("f", &["a/x"]));
    rig.assert_round(&["a1 a/x cpus:7;cpus(a):2"]);
    assert_says(set(&rig, "a", "", "cpus:4.999"), "consumes cpus:5");
    set(&rig, "a", "", "cpus:5").unwrap();
    rig.quota("a", "", "cpus:0");
}

#[test]
fn a_request_for_several_roles_passes_or_fails_as_a_whole() {
    let rig = Rig::new();
    let request = |to_child| {
        [("a/x", to_child), ("a", "cpus:2")].map(|(name, least)| (role(name), quota(least, "")))
    };
    assert_says(rig.allocator.force_quotas(request("cpus:3")), "cpus:1 more");
    assert!(rig.allocator.quotas().is_empty());
    rig.allocator.force_quotas(request("cpus:2")).unwrap();
    assert_eq!(rig.allocator.quotas(), request("cpus:2").into());
}

#[test]
fn a_parent_keeps_the_guarantee_that_its_subroles_stand_on() {
    let rig = Rig::new();
    rig.quota("a", "cpus:2", "");
    rig.quota("a/x", "cpus:2", "");
    assert_says(rig.allocator.remove_quota(&role("a")), "its subroles");
    rig.quota("a/x", "", "");
    let removed = rig.allocator.remove_quota(&role("a"));
    assert_eq!(removed, Ok(quota("cpus:2", "")));
    assert_says(rig.allocator.remove_quota(&role("a")), "has no quota");
}

#[test]
fn a_weight_is_a_finite_number_above_zero() {
    let rig = Rig::new();
    rig.weight("c", 0.5);
    for weight in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let request = [(role("a"), 2.0), (role("b"), weight)];
        assert_says(rig.allocator.set_weights(request), "role b: a weight");
    }
    rig.weight("a", 2.0);
    let expected = [(role("a"), 2.0), (role("c"), 0.5)];
    assert_eq!(rig.allocator.weights(), expected.into());
}

#[test]
fn only_allowed_roles_and_the_default_may_be_named() {
    let rig = Rig::with(Config::default().allowed_roles([role("a")]));
    let (allocator, words) = (&rig.allocator, "not an allowed role");
    let framework = rig.framework("f", &["a", "*"]);
    assert_says(allocator.add_framework(spec("g", &["a/x"])), words);
    assert_says(
        allocator.update_framework(framework, spec("f", &["b"])),
        words,
    );
    assert_says(allocator.set_weights([(role("b"), 1.0)]), words);
    assert_says(set(&rig, "b", "", "cpus:1"), words);
    set(&rig, "a", "", "cpus:1").unwrap();
}

#[test]
fn an_invalid_framework_is_not_registered() {
    let (rig, plain) = (Rig::new(), || spec("f", &["a"]));
    let test = || Constraint::exists(Subject::Hostname);
    let constrained = |name, groups: Vec<_>| plain().with_constraints(role(name), groups);
    let minimums = vec![Quantities::new(); MAX_MINIMUMS + 1];
    for (invalid, words) in [
        (spec("a/b", &["a"]), "a/b"),
        (spec("f", &["a", "a"]), "listed twice"),
        (spec("f", &["a", "b"]).with_capabilities([]), "exactly one"),
        (spec("f", &[]).with_capabilities([]), "exactly one"),
        (plain().with_suppressed([role("b")]), "does not subscribe"),
        (constrained("b", vec![vec![test()]]), "does not subscribe"),
        (constrained("a", vec![]), "need a group"),
        (constrained("a", vec![vec![]]), "need a group"),
        (
            constrained("a", vec![vec![test(); MAX_CONSTRAINTS + 1]]),
            "at most",
        ),
        (plain().with_min_allocatable(role("a"), minimums), "at most"),
    ] {
        assert_says(rig.allocator.add_framework(invalid), words);
    }
    assert_eq!(rig.allocator.frameworks().count(), 0);
}

#[test]
fn a_framework_keeps_its_name_and_principal() {
    let rig = Rig::new();
    let framework = rig.register(spec("f", &["a"]).with_principal("ops"));
    assert_says(rig.allocator.add_framework(spec("f", &[])), "already");
    for changed in [spec("f", &["a"]), spec("g", &["a"]).with_principal("ops")] {
        let updated = rig.allocator.update_framework(framework, changed);
        assert_says(updated, "cannot change");
    }
}

#[test]
fn one_foreign_role_voids_a_whole_suppress_or_revive() {
    let mut rig = Rig::new();
    let (framework, both) = (rig.framework("f", &["a"]), [role("a"), role("b")]);
    let refused = Err(FrameworkError::NotSubscribed(role("b")));
    rig.agent("a1", "cpus:1");
    assert_eq!(rig.allocator.suppress(framework, &both), refused);
    rig.assert_round(&["a1 a cpus:1"]);
    rig.decline(0, 60);
    assert_eq!(rig.allocator.revive(framework, &both), refused);
    rig.assert_round(&[]);
}

#[test]
fn the_handle_of_a_removed_framework_does_not_reach_its_successor() {
    let rig = Rig::new();
    let (allocator, old) = (&rig.allocator, rig.framework("f", &["a"]));
    allocator.remove_framework(old).unwrap();
    rig.framework("f", &["a"]);
    for result in [
        allocator.suppress(old, &[]),
        allocator.revive(old, &[]),
        allocator.activate_framework(old),
        allocator.deactivate_framework(old),
        allocator.update_framework(old, spec("f", &[])),
        allocator.resubscribe_framework(old, spec("f", &[])),
        allocator.remove_framework(old).map(drop),
    ] {
        assert_eq!(result, Err(FrameworkError::Unknown(old)));
    }
}
