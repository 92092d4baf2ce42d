//! Which tasks a request evicts, and who gets their room.

use super::{gang, preemptible, task, wants};
use crate::policy::rig::{Rig, seconds};

#[test]
fn an_eviction_is_asked_once_shows_in_the_snapshot_and_ends_nothing() {
    let mut rig = Rig::new();
    let [victim] = rig.running("a1", "cpus:4", [preemptible("a", "cpus:3", 0)]);
    rig.ask(wants("a", "cpus:4").with_priority(1));
    rig.assert_evicts(&[victim]);
    rig.now += seconds(3600);
    rig.assert_evicts(&[]);
    assert!(rig.allocator.agent(rig.named("a1")).unwrap().holds()[0].is_being_evicted());
    assert_eq!(rig.allocator.counters().evictions, 1);
}

#[test]
fn nobody_else_is_offered_the_room_even_from_ahead() {
    let mut rig = Rig::new();
    let [first, second] = rig.running(
        "a1",
        "cpus:5",
        [0, 0].map(|it| preemptible("z", "cpus:2", it)),
    );
    rig.ask(wants("z", "cpus:5").with_priority(1));
    rig.assert_evicts(&[first, second]);
    rig.framework("open", &["open"]);
    rig.ask(wants("asker", "cpus:1"));
    rig.release(first);
    rig.assert_evicts(&[]);
    rig.release(second);
    rig.assert_offers(&["a1 z cpus:5"]);
}

#[test]
fn only_marked_tasks_of_a_lower_priority_in_the_same_role_are_evicted_without_a_guarantee() {
    let mut rig = Rig::new();
    rig.running("a1", "cpus:1", [task("a", "cpus:1").with_priority(-1)]);
    rig.running("a2", "cpus:1", [preemptible("a", "cpus:1", 1)]);
    rig.running("a3", "cpus:1", [preemptible("b", "cpus:1", -1)]);
    rig.ask(wants("a", "cpus:1").with_priority(1));
    rig.assert_evicts(&[]);
}

#[test]
fn nothing_is_evicted_unless_the_whole_request_will_fit_within_its_limit() {
    let mut rig = Rig::new();
    let [victim] = rig.running("a1", "cpus:2", [preemptible("a", "cpus:2", 0)]);
    rig.running(
        "a2",
        "cpus:2",
        [preemptible("a", "cpus:1", 0), task("a", "cpus:1")],
    );
    rig.ask(gang("a", 2, "cpus:2").with_priority(1));
    rig.assert_evicts(&[]);
    rig.quota("a", "", "cpus:2");
    rig.ask(wants("a", "cpus:2").with_priority(1));
    rig.assert_evicts(&[]);
    rig.quota("a", "", "cpus:4");
    rig.assert_evicts(&[victim]);
}

#[test]
fn a_later_eviction_leaves_an_earlier_one_its_part_of_the_limit() {
    let mut rig = Rig::new();
    let [first] = rig.running("a1", "cpus:2", [preemptible("a", "cpus:2", 0)]);
    let [second] = rig.running("a2", "cpus:2", [preemptible("a", "cpus:2", 1)]);
    rig.quota("a", "", "cpus:4");
    rig.ask(wants("a", "cpus:2").with_priority(2));
    rig.assert_evicts(&[first]);
    rig.ask(wants("a", "cpus:2").with_priority(3));
    rig.assert_evicts(&[second]);
    rig.release(first);
    rig.assert_offers(&["a1 a cpus:2"]);
    rig.release(second);
    rig.assert_offers(&["a2 a cpus:2"]);
}

#[test]
fn the_lowest_priority_goes_first_then_the_fewest_tasks_then_the_youngest() {
    let mut rig = Rig::new();
    let mut start = |agent, shape, count, priority| {
        rig.agent(agent, "cpus:2");
        rig.ask(
            wants("a", shape)
                .with_count(count)
                .with_preemptible(true)
                .with_priority(priority),
        );
        rig.now += seconds(1);
        rig.round();
        rig.launch_latest(1)
    };
    let highest = start("a1", "cpus:2", 1, 1);
    let older = start("a2", "cpus:2", 1, 0);
    let younger = start("a3", "cpus:2", 1, 0);
    let several = start("a4", "cpus:1", 2, 0);
    for victims in [younger, older, several, highest] {
        rig.ask(wants("a", "cpus:2").with_priority(2));
        rig.assert_evicts(&victims);
    }
}

#[test]
fn a_task_that_is_not_in_the_way_is_spared() {
    let mut rig = Rig::new();
    let [_, large, _] = rig.running(
        "a1",
        "cpus:5;mem:8",
        [
            preemptible("a", "cpus:1", 0),
            preemptible("a", "cpus:4", 1),
            preemptible("a", "mem:8", 0),
        ],
    );
    rig.ask(wants("a", "cpus:4").with_priority(2));
    rig.assert_evicts(&[large]);
}

#[test]
fn a_gang_is_evicted_whole() {
    let mut rig = Rig::new();
    (1..=3).for_each(|at| _ = rig.agent(&format!("a{at}"), "cpus:2"));
    rig.ask(gang("a", 3, "cpus:2").with_preemptible(true));
    rig.round();
    let tasks = rig.launch_latest(3);
    rig.ask(wants("a", "cpus:1").with_priority(1));
    rig.assert_evicts(&tasks);
}

#[test]
fn a_gang_evicts_on_each_agent_that_it_needs_and_starts_with_the_last_release() {
    let mut rig = Rig::new();
    let victims =
        ["a1", "a2"].map(|name| rig.running(name, "cpus:2", [preemptible("a", "cpus:2", 0)])[0]);
    rig.agent("a3", "cpus:2");
    rig.ask(gang("a", 3, "cpus:2").with_priority(1));
    rig.assert_evicts(&victims);
    rig.ask(wants("b", "cpus:1"));
    rig.release(victims[0]);
    rig.assert_evicts(&[]);
    rig.release(victims[1]);
    rig.assert_offers(&["a1 a cpus:2", "a2 a cpus:2", "a3 a cpus:2"]);
}

#[test]
fn a_victim_that_never_ends_is_passed_over_for_another() {
    let mut rig = Rig::new();
    let [stuck] = rig.running("a1", "cpus:2", [preemptible("a", "cpus:2", 0)]);
    let [other] = rig.running("a2", "cpus:2", [preemptible("a", "cpus:2", 1)]);
    rig.ask(wants("a", "cpus:2").with_priority(2));
    rig.assert_evicts(&[stuck]);
    let gives_up = rig.now + seconds(60);
    assert_eq!(
        rig.allocator.run_round(rig.now).next_deadline,
        Some(gives_up)
    );
    rig.now += seconds(59);
    rig.assert_evicts(&[]);
    rig.now = gives_up;
    rig.assert_evicts(&[other]);
    rig.release(other);
    rig.assert_offers(&["a2 a cpus:2"]);
}

#[test]
fn a_request_that_follows_a_withdrawn_one_counts_on_its_victim() {
    let mut rig = Rig::new();
    let [victim] = rig.running("a1", "cpus:2", [preemptible("a", "cpus:2", 0)]);
    rig.running("a2", "cpus:2", [preemptible("a", "cpus:2", 1)]);
    let first = rig.ask(wants("a", "cpus:2").with_priority(2));
    rig.assert_evicts(&[victim]);
    rig.allocator.withdraw(first);
    rig.ask(wants("a", "cpus:2").with_priority(2));
    rig.assert_evicts(&[]);
    rig.release(victim);
    rig.assert_offers(&["a1 a cpus:2"]);
}

#[test]
fn a_guarantee_is_taken_back_only_from_work_that_borrows() {
    let mut rig = Rig::new();
    rig.running("a1", "cpus:2", [preemptible("b", "cpus:2", 0)]);
    let [borrowed] = rig.running("a2", "cpus:2", [preemptible("c", "cpus:2", 5)]);
    rig.quota("a", "cpus:2", "");
    rig.quota("b", "cpus:2", "");
    rig.ask(wants("a", "cpus:2"));
    rig.assert_evicts(&[borrowed]);
    rig.ask(wants("a", "cpus:2"));
    rig.assert_evicts(&[]);
    rig.release(borrowed);
    rig.assert_offers(&["a2 a cpus:2"]);
}

#[test]
fn two_roles_never_evict_each_other_in_turn() {
    // In the last case each role has more than its guarantee of the resource that the other is owed.
    let cases = [
        (["cpus:2", "cpus:2"], 2),
        (["cpus:4", "cpus:4"], 0),
        (["cpus:3", "cpus:1"], 1),
        (["cpus:3", "mem:3"], 1),
    ];
    for (guarantees, evictions) in cases {
        let mut rig = Rig::new();
        (1..=2).for_each(|at| _ = rig.agent(&format!("a{at}"), "cpus:2;mem:2"));
        rig.quota("a", guarantees[0], "");
        rig.quota("b", guarantees[1], "");
        let ask =
            |rig: &Rig, team: &str| rig.ask(wants(team, "cpus:1;mem:1").with_preemptible(true));
        let mut owners = std::collections::HashMap::new();
        for step in 0..20 {
            // `a` has the whole cluster before `b` asks. A task that is evicted is asked for again.
            if let Some(team) = ["a", "b"].get(step) {
                (0..4).for_each(|_| _ = ask(&rig, team));
            }
            let first = rig.offers.len();
            rig.settle();
            for offer in &rig.offers[first..] {
                let tasks = rig
                    .allocator
                    .launch(offer.framework(), offer.id(), offer.tasks(), rig.now)
                    .unwrap();
                owners.insert(tasks[0], offer.role().clone());
            }
            for victim in std::mem::take(&mut rig.evicted) {
                rig.release(victim);
                ask(&rig, owners[&victim].as_str());
            }
            rig.now += seconds(30);
        }
        assert_eq!(
            rig.allocator.counters().evictions,
            evictions,
            "{guarantees:?}"
        );
    }
}

#[test]
fn room_is_kept_for_later_copies_when_the_first_is_not_made_as_planned() {
    let mut rig = Rig::new();
    let tasks = [
        preemptible("a", "cpus:1", 0),
        preemptible("a", "cpus(a):2", 1),
    ];
    let [small, large] = rig.running("a1", "cpus:2;cpus(a):3", tasks);
    rig.ask(wants("a", "cpus:2.5").with_count(2).with_priority(2));
    rig.assert_evicts(&[small, large]);
    // Each copy was planned partly unreserved, but the first now takes only what is reserved.
    rig.ask(wants("b", "cpus:1"));
    rig.release(small);
    rig.release(large);
    rig.assert_offers(&["a1 a cpus:2;cpus(a):3"]);
}

#[test]
fn a_request_at_its_limit_gets_the_reservation_that_it_evicted_for() {
    let mut rig = Rig::new();
    let [victim] = rig.running("a1", "cpus(a):2", [preemptible("a", "cpus(a):2", 0)]);
    rig.quota("a", "", "cpus:2");
    rig.ask(wants("a", "cpus:2").with_priority(1));
    rig.assert_evicts(&[victim]);
    rig.release(victim);
    rig.assert_round(&["a1 a cpus(a):2"]);
}

#[test]
fn a_request_that_can_evict_is_not_held_up_by_many_that_search_in_vain() {
    let mut rig = Rig::new();
    for at in 0..300 {
        rig.running(
            &format!("a{at}"),
            "cpus:4",
            [preemptible("a", "cpus:2", 0), task("a", "cpus:2")],
        );
    }
    // Each has a right to every preemptible task, and needs one agent more than there is.
    for number in 1..=100 {
        rig.ask(gang("a", 301, &format!("cpus:1.{number:03}")).with_priority(2));
    }
    rig.assert_evicts(&[]);
    rig.ask(wants("a", "cpus:2").with_priority(1));
    rig.round();
    assert_eq!(rig.evicted.len(), 1);
}

#[test]
fn min_run_time_counts_from_the_start_that_a_failover_carries_over() {
    for (has_run, is_evicted) in [(Some(600), true), (Some(599), false), (None, false)] {
        let mut rig = Rig::new();
        rig.now += seconds(600);
        let mut usage = preemptible("b", "cpus:1", 0);
        if let Some(has_run) = has_run {
            usage = usage.with_started(rig.now - seconds(has_run));
        }
        rig.running("a1", "cpus:2", [usage.clone(), usage]);
        rig.ask(wants("a", "cpus:1"));
        rig.round();
        assert_eq!(rig.evicted.len(), usize::from(is_evicted), "{has_run:?}");
        rig.now += seconds(600 - has_run.unwrap_or(0));
        rig.round();
        assert_eq!(rig.evicted.len(), 1, "{has_run:?}");
    }
}

#[test]
fn a_new_leader_counts_on_the_victims_of_the_old_one() {
    let mut old = Rig::new();
    let [victim] = old.running("a1", "cpus:2", [preemptible("a", "cpus:2", 0)]);
    old.running("a2", "cpus:2", [preemptible("a", "cpus:2", 1)]);
    old.ask(wants("a", "cpus:2").with_priority(2));
    old.assert_evicts(&[victim]);

    let mut new = Rig::new();
    let [victim, _] = ["a1", "a2"].map(|name| {
        let spec = old.allocator.agent(old.named(name)).unwrap().to_spec();
        new.allocator.add_agent(&spec).unwrap().holds()[0]
    });
    new.ask(wants("a", "cpus:2").with_priority(2));
    new.assert_evicts(&[]);
    new.release(victim);
    new.assert_offers(&["a1 a cpus:2"]);
}

#[test]
fn a_later_eviction_leaves_an_earlier_one_the_room_that_is_free_for_it() {
    let mut rig = Rig::new();
    let [first, second] = rig.running(
        "a1",
        "cpus:5",
        [preemptible("z", "cpus:2", 0), preemptible("a", "cpus:3", 0)],
    );
    rig.ask(wants("z", "cpus:2").with_priority(1));
    rig.assert_evicts(&[first]);
    rig.ask(wants("a", "cpus:2").with_priority(1));
    rig.assert_evicts(&[second]);
    rig.ask(wants("b", "cpus:1"));
    rig.release(first);
    rig.assert_offers(&["a1 z cpus:2"]);
}
