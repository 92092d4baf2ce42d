//! Where Mesos goes wrong, and this allocator does not. Nested quota has its own file.

use apportion::{AgentSpec, Config, Halt, InverseAnswer, Refusal, RescindCause, Usage};

use super::rig::{Rig, bag, capable, role, shared_volume, spec};

#[test]
fn a_shared_volume_goes_to_one_framework_in_each_round() {
    let mut rig = Rig::with(Config::default().min_allocatable([]));
    rig.add(&AgentSpec::new("a1", shared_volume()));
    let frameworks = ["f", "g"].map(|name| rig.register(capable(name, &["a"])));
    for framework in frameworks {
        assert_eq!(rig.round(), [("a1 a".to_owned(), shared_volume())]);
        assert_eq!(rig.offers.last().unwrap().framework(), framework);
    }
}

#[test]
fn an_offer_from_both_stages_has_one_copy_of_a_shared_volume() {
    let mut rig = Rig::with(Config::default().min_allocatable([]));
    let total = &bag("cpus:2") + &shared_volume();
    rig.add(&AgentSpec::new("a1", total.clone()));
    rig.register(capable("f", &["a"]));
    rig.quota("a", "cpus:1", "");
    assert_eq!(rig.round(), [("a1 a".to_owned(), total)]);
}

#[test]
fn a_weight_reaches_a_role_whose_only_members_are_in_subroles() {
    let mut rig = Rig::new();
    rig.framework("f", &["a/b"]);
    rig.framework("g", &["c"]);
    rig.busy_agent("a1", "cpus:4", ("f", "a/b"));
    rig.busy_agent("a2", "cpus:2", ("g", "c"));
    rig.agent("a3", "cpus:1");
    rig.assert_round(&["a3 c cpus:1"]);
    rig.decline(0, 0);
    rig.weight("a", 3.0);
    rig.assert_round(&["a3 a/b cpus:1"]);
}

#[test]
fn neither_revive_nor_an_update_lists_a_deactivated_framework() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:2");
    rig.quota("a", "cpus:1", "");
    let framework = rig.register(spec("f", &["a"]).with_suppressed([role("a")]));
    rig.allocator.deactivate_framework(framework).unwrap();
    rig.allocator.revive(framework, &[]).unwrap();
    rig.assert_round(&[]);
    let update = spec("f", &["a", "b"]);
    rig.allocator.update_framework(framework, update).unwrap();
    rig.assert_round(&[]);
    rig.allocator.activate_framework(framework).unwrap();
    rig.assert_round(&["a1 a cpus:2"]);
}

#[test]
fn resuming_or_removing_a_framework_does_not_end_the_recovery_wait() {
    let rig = Rig::new();
    rig.quota("a", "cpus:1", "");
    rig.allocator.recover(10, rig.now);
    let framework = rig.framework("f", &["a"]);
    rig.allocator.pause();
    rig.allocator.remove_framework(framework).unwrap();
    rig.allocator.resume();
    let round = rig.allocator.run_round(rig.now);
    assert_eq!(round.halted, Some(Halt::Recovering));
}

fn draining_rig() -> (Rig, apportion::AgentId, apportion::FrameworkId) {
    let mut rig = Rig::new();
    let usage = [Usage::task("f", role("a"), bag("cpus:1"))];
    let agent = rig.add(&AgentSpec::new("a1", bag("cpus:1")).with_usage(usage));
    let framework = rig.framework("f", &["a"]);
    rig.drain(agent);
    rig.assert_round(&[]);
    assert_eq!(rig.inverse_offers.len(), 1);
    (rig, agent, framework)
}

#[test]
fn an_inverse_offer_is_outstanding_on_a_deactivated_agent_only_if_it_was_sent() {
    let (mut rig, agent, _) = draining_rig();
    let outstanding = |rig: &Rig| -> Vec<_> {
        let agent = rig.allocator.agent(agent).unwrap();
        let statuses = agent.inverse_statuses();
        statuses.filter_map(|status| status.outstanding).collect()
    };
    rig.allocator.deactivate_agent(agent).unwrap();
    rig.assert_rescinded(RescindCause::AgentDeactivated, &["inverse"]);
    assert_eq!(outstanding(&rig), []);
    rig.assert_round(&[]);
    assert_eq!(outstanding(&rig), [rig.inverse_offers[0].id]);
}

#[test]
fn a_removed_framework_leaves_no_maintenance_status() {
    let (rig, agent, framework) = draining_rig();
    let answers = || -> Vec<_> {
        let agent = rig.allocator.agent(agent).unwrap();
        agent.inverse_statuses().map(|it| it.answer).collect()
    };
    let (offer, answer) = (rig.inverse_offers[0].id, InverseAnswer::Decline);
    (rig.allocator)
        .answer_inverse_offer(framework, offer, answer, Refusal::NONE, rig.now)
        .unwrap();
    assert_eq!(answers(), [Some((answer, rig.now))]);
    rig.allocator.remove_framework(framework).unwrap();
    assert_eq!(answers(), []);
}
