//! Who starts and who is evicted on small full clusters, against a search of every possibility.

mod cluster;
mod draw;
mod master;
mod shapes;
mod site;
mod site_master;
mod starts;

use std::collections::BTreeSet;
use std::time::Duration;

use apportion::Config;
use itertools::Itertools;

use self::draw::Draw;
use self::master::Master;
use crate::seeds;

/// A cluster takes far less time than a run of the serial model.
const CLUSTERS_PER_SEED: u64 = 40;

const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

fn for_each_cluster(mut check: impl FnMut(&mut Draw)) {
    seeds::for_each(1, |seed| {
        for number in 0..CLUSTERS_PER_SEED {
            check(&mut Draw::new(seed * CLUSTERS_PER_SEED + number));
        }
    });
}

#[test]
fn whoever_could_start_or_evict_does_and_no_victim_could_have_been_spared() {
    let mut seen = BTreeSet::new();
    for_each_cluster(|draw| {
        let cluster = draw.cluster();
        let work = draw.work();
        let case = format!("{work:?} on {cluster:?}");
        let mut master = Master::new(cluster.clone(), Config::default());
        master.request(work.clone());
        let round = master.round();
        assert_eq!(
            round.started.len(),
            usize::from(cluster.could_start(&work)),
            "G12: {case}"
        );
        if !round.started.is_empty() {
            return assert_eq!(round.evicted, [0; 0], "G14: it had room: {case}");
        }
        let victims = round.evicted;
        let Some(way) = cluster.ways_to_evict(&work).next() else {
            return assert_eq!(victims, [0; 0], "G14: it has no right to enough: {case}");
        };
        assert!(!victims.is_empty(), "it could have evicted {way:?}: {case}");
        assert!(
            cluster.may_evict_all(&work, &victims, &[]),
            "G14: it has no right to {victims:?}: {case}"
        );
        for fewer in victims.iter().copied().combinations(victims.len() - 1) {
            assert!(
                !cluster.without(&fewer).could_start(&work),
                "{fewer:?} of {victims:?} would do: {case}"
            );
        }
        for &victim in &victims {
            let task = master.end(victim);
            seen.insert(match task.role == work.role {
                true => "priority",
                false if cluster.guarantees[work.role] == [0, 0] && !work.role.contains('/') => {
                    "fair share"
                }
                false if !cluster.jobs[&victim].has_run_long_enough => "guarantee",
                false => "either",
            });
        }
        assert_eq!(
            master.round().started.len(),
            1,
            "G14: its victims {victims:?} have ended: {case}"
        );
    });
    assert!(
        seen.len() == 4 || !seeds::are_many(),
        "only {seen:?} was reached"
    );
}

/// Runs rounds until none is due. Evicted work is asked for again, and with `tasks_end` all other ends too.
fn run_until_quiet(master: &mut Master, tasks_end: bool) {
    const MOST_ROUNDS: usize = 300;
    for _ in 0..MOST_ROUNDS {
        let round = master.round();
        println!(
            "{round:?} {:?}",
            round
                .started
                .iter()
                .map(|job| &master.cluster.jobs[job])
                .collect_vec()
        );
        for &victim in &round.evicted {
            let work = master.end(victim);
            master.request(work);
        }
        let oldest = master.cluster.jobs.keys().next().copied();
        if !(round.started.is_empty() && round.evicted.is_empty()) {
            continue;
        }
        match (oldest.filter(|_| tasks_end), round.next_deadline) {
            (Some(oldest), _) => {
                master.now += Duration::from_secs(100);
                master.end(oldest);
            }
            (None, Some(deadline)) if deadline < master.now + A_YEAR / 2 => {
                master.now = master.now.max(deadline)
            }
            (None, _) => return,
        }
    }
    panic!(
        "G14: rounds do not stop: {:?} on {:?}",
        master.waiting, master.cluster
    );
}

#[test]
fn evictions_stop_and_leave_nobody_waiting_who_has_a_right() {
    for_each_cluster(|draw| {
        // An earmark would keep room from those that the search finds it for.
        let mut master = Master::new(draw.cluster(), Config::default().save_up_after(A_YEAR));
        for _ in 0..2 {
            (0..3).for_each(|_| _ = master.request(draw.work()));
            run_until_quiet(&mut master, false);
        }
        let cluster = &master.cluster;
        for work in master.waiting.values() {
            assert!(!cluster.could_start(work), "G12: {work:?} on {cluster:?}");
            // Preemptible work can be held back so that it does not loop.
            let way = cluster
                .ways_to_evict(work)
                .next()
                .filter(|_| !work.is_preemptible);
            assert_eq!(way, None, "{work:?} could evict on {cluster:?}");
        }
    });
}

#[test]
fn every_request_that_could_ever_start_does_as_tasks_end() {
    for_each_cluster(|draw| {
        let mut master = Master::new(draw.cluster(), Config::default());
        (0..6).for_each(|_| _ = master.request(draw.work()));
        run_until_quiet(&mut master, true);
        let cluster = &master.cluster;
        for work in master.waiting.values() {
            assert!(
                !cluster.could_start(work),
                "G15: {work:?} of {:?} on {cluster:?}",
                master.waiting
            );
        }
    });
}
