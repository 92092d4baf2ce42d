//! Quota on and under roles that have subroles.

use super::rig::Rig;

#[test]
fn a_limit_binds_the_whole_subtree_within_one_round() {
    let mut rig = Rig::new();
    rig.quota("eng", "", "cpus:5");
    rig.framework("f", &["eng/x", "eng/y/deep"]);
    for name in ["a1", "a2", "a3"] {
        rig.agent(name, "cpus:4");
    }
    rig.assert_round(&["a1 eng/x cpus:4", "a2 eng/y/deep cpus:1"]);
    rig.assert_round(&[]);
}

#[test]
fn the_tightest_limit_on_the_way_up_binds_for_each_name() {
    let mut rig = Rig::new();
    rig.quota("eng", "", "cpus:3;mem:900");
    rig.quota("eng/x", "", "cpus:9;mem:100");
    rig.framework("f", &["eng/x"]);
    rig.agent("a1", "cpus:8;mem:1000;disk:7");
    rig.assert_round(&["a1 eng/x cpus:3;mem:100;disk:7"]);
}

#[test]
fn a_subrole_draws_on_its_parents_guarantee() {
    let mut rig = Rig::new();
    rig.quota("eng", "cpus:4", "");
    rig.framework("f", &["aaa", "eng/x"]);
    rig.agent("a1", "cpus:4");
    rig.assert_round(&["a1 eng/x cpus:4"]);
}

#[test]
fn a_siblings_guarantee_is_kept_from_the_parents_guarantee_and_limit() {
    let mut rig = Rig::new();
    rig.quota("eng", "cpus:6", "cpus:8");
    rig.quota("eng/y", "cpus:3", "");
    rig.framework("f", &["eng/x"]);
    rig.agent("a1", "cpus:20");
    rig.assert_round(&["a1 eng/x cpus:5"]);
    rig.framework("g", &["eng/y"]);
    rig.assert_round(&["a1 eng/y cpus:3"]);
}

#[test]
fn headroom_counts_a_nested_guarantee_once() {
    let mut rig = Rig::new();
    rig.quota("eng", "cpus:4", "");
    rig.quota("eng/x", "cpus:3", "");
    rig.framework("f", &["other"]);
    rig.agent("a1", "cpus:10");
    rig.assert_round(&["a1 other cpus:6"]);
}

#[test]
fn a_subroles_guarantee_is_kept_even_when_its_parents_is_used_up() {
    let mut rig = Rig::new();
    rig.quota("eng", "cpus:4", "");
    rig.quota("eng/y", "cpus:3", "");
    rig.framework("f", &["eng/x"]);
    rig.busy_agent("a1", "cpus:9", ("f", "eng/x"));
    rig.agent("a2", "cpus:10");
    rig.assert_round(&["a2 eng/x cpus:7"]);
}

#[test]
fn a_subroles_reservation_counts_against_the_parents_limit() {
    let mut rig = Rig::new();
    rig.quota("eng", "", "cpus:5");
    rig.framework("f", &["eng/x"]);
    rig.agent("a1", "cpus:8;cpus(eng/y):3");
    rig.assert_round(&["a1 eng/x cpus:2"]);
}

#[test]
fn a_release_on_one_agent_lets_a_capped_subtree_have_another() {
    let mut rig = Rig::new();
    rig.quota("eng", "", "cpus:2");
    rig.framework("f", &["eng/x"]);
    let task = rig.busy_agent("z", "cpus:2", ("f", "eng/y"));
    rig.agent("a1", "cpus:4");
    rig.assert_round(&[]);
    rig.allocator.release(task).unwrap();
    rig.assert_round(&["a1 eng/x cpus:2"]);
}
