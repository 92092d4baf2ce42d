//! Hierarchical DRF, and shares over time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use apportion::{Config, HoldId, Request};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{amounts, task, wants};
use crate::policy::rig::{Rig, role, seconds};

const HOUR: u64 = 3600;

/// Each team keeps `waiting` requests waiting, and its tasks run for `run_time`. Returns the part of
/// the time for which each held a copy, on average.
fn play(
    rig: &mut Rig,
    teams: &[Request],
    waiting: usize,
    length: u64,
    mut run_time: impl FnMut(usize) -> u64,
) -> Vec<f64> {
    let end = rig.now + seconds(length);
    let mut running: BTreeMap<HoldId, (usize, Instant)> = BTreeMap::new();
    let mut held = vec![Duration::ZERO; teams.len()];
    for request in teams.iter().cycle().take(teams.len() * waiting) {
        rig.ask(request.clone());
    }
    while rig.now < end {
        let deadline = rig.allocator.run_round(rig.now).next_deadline;
        rig.read_events();
        for offer in std::mem::take(&mut rig.offers) {
            let team = teams
                .iter()
                .position(|team| team.role() == offer.role())
                .unwrap();
            let holds = rig
                .allocator
                .launch(offer.framework(), offer.id(), offer.tasks(), rig.now);
            running.insert(holds.unwrap()[0], (team, rig.now + seconds(run_time(team))));
            rig.ask(teams[team].clone());
        }
        for victim in std::mem::take(&mut rig.evicted) {
            running.get_mut(&victim).unwrap().1 = rig.now;
        }
        let next = running
            .values()
            .map(|&(_, end)| end)
            .chain(deadline)
            .fold(end, Instant::min);
        running
            .values()
            .for_each(|&(team, _)| held[team] += next - rig.now);
        rig.now = next;
        for (hold, _) in running.extract_if(.., |_, (_, end)| *end <= next) {
            rig.release(hold);
        }
    }
    held.iter()
        .map(|held| held.as_secs_f64() / length as f64)
        .collect()
}

#[test]
fn a_subrole_gets_its_gpus_although_its_sibling_holds_all_the_cpus() {
    const SEED: u64 = 0;
    println!("seed {SEED}");
    let random = &mut ChaCha8Rng::seed_from_u64(SEED);
    for (longest, is_preemptible) in [(20, false), (2 * HOUR, false), (2 * HOUR, true)] {
        let mut rig = Rig::new();
        rig.agent("a1", "cpus:10");
        rig.agent("a2", "gpus:10");
        let teams = [("n1", "gpus:1"), ("n2/a", "cpus:1"), ("n2/b", "gpus:1")];
        let teams = teams.map(|(team, shape)| wants(team, shape).with_preemptible(is_preemptible));
        let held = play(&mut rig, &teams, 12, 20 * longest, |_| {
            random.random_range(longest / 4..=longest)
        });
        println!("tasks of up to {longest} s: n1, n2/a and n2/b hold {held:.2?}");
        assert!(held[0] >= 4.5 && held[1] > 9.9 && held[2] >= 4.5);
    }
}

#[test]
fn a_subtree_gains_nothing_in_the_resource_that_its_children_share() {
    let mut rig = Rig::new();
    rig.running(
        "a1",
        "gpus:10",
        [task("n1", "gpus:3"), task("n2/a", "gpus:6")],
    );
    rig.ask(wants("n2/b", "gpus:1"));
    rig.ask(wants("n1", "gpus:1"));
    rig.assert_offers(&["a1 n1 gpus:1"]);
}

#[test]
fn teams_of_long_and_of_short_jobs_get_equal_time() {
    const HALF_LIFE: u64 = 24 * HOUR;
    for waiting in [1, 50] {
        let mut rig = Rig::with(Config::default().share_half_life(seconds(HALF_LIFE)));
        rig.agent("a1", "gpus:8");
        let teams = ["long", "short"].map(|team| wants(team, "gpus:8"));
        let held = play(&mut rig, &teams, waiting, 10 * HALF_LIFE, |team| {
            [4 * HOUR, HOUR / 2][team]
        });
        println!("with {waiting} waiting: long and short jobs have {held:.3?}");
        assert!(held.iter().all(|part| (0.45..=0.55).contains(part)));
    }
}

#[test]
fn a_task_between_two_rounds_is_charged_and_a_new_leader_takes_that_over() {
    let config = Config::default().share_half_life(seconds(HOUR));
    let mut old = Rig::with(config.clone());
    old.agent("a1", "cpus:8");
    old.ask(wants("a", "cpus:8"));
    old.round();
    old.release(old.launch_latest(1)[0]);
    old.now += seconds(HOUR);
    let recent = old.allocator.recent_use(old.now);
    assert_eq!(recent, [(role("a"), amounts("cpus:4"))].into());

    let mut new = Rig::with(config);
    new.allocator.restore_recent_use(&recent, new.now);
    new.now += seconds(HOUR);
    assert_eq!(
        new.allocator.recent_use(new.now),
        [(role("a"), amounts("cpus:2"))].into()
    );
    new.agent("a1", "cpus:8");
    new.ask(wants("a", "cpus:8"));
    new.ask(wants("b", "cpus:8"));
    new.assert_offers(&["a1 b cpus:8"]);
}
