//! Which agents are offered, and when none is.

use apportion::limits::MAX_AGENT_AMOUNT;
use apportion::{AgentInfo, AgentSpec, Allocator, Config, Domain, Halt, RescindCause};

use super::rig::{Rig, bag, capable, quota, role};

#[test]
fn the_whitelist_goes_by_hostname_and_leaves_offers_alone() {
    let mut rig = Rig::new();
    rig.framework("f", &["a"]);
    rig.allocator.set_whitelist(Some(&[]));
    rig.add(&AgentSpec::new("a1", bag("cpus:1")).with_info(AgentInfo::new("one")));
    rig.add(&AgentSpec::new("a2", bag("cpus:1")).with_info(AgentInfo::new("two")));
    rig.assert_round(&[]);
    rig.allocator.set_whitelist(Some(&["a1", "two"]));
    rig.assert_round(&["a2 a cpus:1"]);
    rig.allocator.set_whitelist(Some(&[]));
    rig.assert_rescinded(RescindCause::AgentChanged, &[]);
    rig.allocator.set_whitelist(None);
    rig.assert_round(&["a1 a cpus:1"]);
}

#[test]
fn what_changes_during_a_pause_is_offered_after_it() {
    let mut rig = Rig::new();
    rig.allocator.pause();
    rig.framework("f", &["a"]);
    rig.agent("a1", "cpus:1");
    assert_eq!(rig.allocator.run_round(rig.now).halted, Some(Halt::Paused));
    assert_eq!(rig.allocator.counters().rounds, 0);
    rig.allocator.resume();
    rig.assert_round(&["a1 a cpus:1"]);
}

#[test]
fn recovery_waits_for_the_factor_of_the_agents_rounded_down() {
    let mut rig = Rig::with(Config::default().recovery_factor(0.5));
    rig.quota("b", "", "cpus:1");
    rig.allocator.recover(5, rig.now);
    rig.framework("f", &["a"]);
    let first = rig.agent("a1", "cpus:1");
    rig.assert_round(&[]);
    rig.agent("a2", "cpus:1");
    rig.allocator.remove_agent(first).unwrap();
    rig.assert_round(&["a2 a cpus:1"]);
}

#[test]
fn recovery_does_not_wait_without_quota_or_for_less_than_one_agent() {
    let rig = Rig::new();
    rig.allocator.recover(100, rig.now);
    assert_eq!(rig.allocator.run_round(rig.now).halted, None);
    rig.quota("a", "cpus:1", "");
    rig.allocator.recover(1, rig.now);
    assert_eq!(rig.allocator.run_round(rig.now).halted, None);
}

#[test]
fn an_agents_domain_must_go_with_the_masters() {
    let domain = || Domain::new("home", "z1");
    let admits = |config, has_domain| {
        let mut info = AgentInfo::new("a1");
        if has_domain {
            info = info.with_domain(domain());
        }
        let agent = AgentSpec::new("a1", bag("cpus:1")).with_info(info);
        Rig::with(config).allocator.add_agent(&agent).is_ok()
    };
    let placed = Config::default().domain(domain());
    let strict = placed.clone().require_agent_domain(true);
    let verdicts = [Config::default(), placed, strict]
        .map(|config| [false, true].map(|has_domain| admits(config.clone(), has_domain)));
    assert_eq!(verdicts, [[true, false], [true, true], [false, true]]);
    assert!(Allocator::new(Config::default().require_agent_domain(true)).is_err());
}

#[test]
fn shares_and_headroom_stay_exact_when_sums_pass_64_bits() {
    let (mut rig, most) = (Rig::new(), format!("cpus:{MAX_AGENT_AMOUNT}"));
    let framework = rig.framework("f", &["a", "b"]);
    for number in 10..50 {
        rig.agent(&format!("a{number}"), &most);
    }
    let guarantee = [(role("c"), quota("cpus:1", ""))];
    rig.allocator.set_quotas(guarantee).unwrap();
    let offers = rig.round();
    assert_eq!(offers.len(), 40);
    for (number, (place, resources)) in (10..).zip(offers) {
        assert_eq!(place, format!("a{number} {}", ["a", "b"][number % 2]));
        let held_back = bag(if number == 49 { "cpus:1" } else { "" });
        assert_eq!(&resources + &held_back, bag(&most));
    }
    let metrics = rig.allocator.metrics(rig.now).entries();
    assert_eq!(metrics["allocator/mesos/roles/a/shares/dominant"], 0.5);
    assert!(rig.allocator.explain(framework, None, rig.now).is_ok());

    let too_much = AgentSpec::new("z", &bag(&most) + &bag("cpus(a):1"));
    assert!(rig.allocator.add_agent(&too_much).is_err());
}

#[test]
fn a_role_at_its_limit_keeps_its_turn_for_what_quota_does_not_count() {
    let mut rig = Rig::new();
    rig.quota("capped", "", "cpus:0;mem:0");
    rig.register(capable("f", &["capped", "free"]));
    let revocable = bag("cpus:2").as_revocable();
    rig.agent("a1", "cpus:4");
    rig.add(&AgentSpec::new("a2", &bag("cpus:4") + &revocable));
    let expected = [
        ("a1 free", bag("cpus:4")),
        ("a2 capped", revocable),
        ("a2 free", bag("cpus:4")),
    ];
    assert_eq!(rig.round(), expected.map(|(to, it)| (to.to_owned(), it)));
}
