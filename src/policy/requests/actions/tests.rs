use std::time::Duration;

use super::{evict, save_up, start};
use crate::Request;
use crate::policy::requests::demand::Blocked;
use crate::policy::requests::fixture::{Cluster, copies, task, wants};
use crate::policy::requests::grants::Grants;
use crate::policy::requests::victims::{HighestShares, VictimId, Victims};

fn gang(count: u32, shape: &str) -> Request {
    wants("a", shape).with_count(count).with_gang(true)
}

#[test]
fn starting_takes_the_tightest_room_or_names_the_shortage() {
    let cluster = Cluster::new();
    cluster.agent("cpus:8", []);
    cluster.agent("cpus:8", [task("x", "cpus:5")]);
    cluster.limit("b", "cpus:1");
    let start = |request| {
        cluster.act(request, |turn, indexes| {
            start::start(turn, indexes).map(|start| {
                let by_agent = start.copies.chunk_by(|one, other| one.0 == other.0);
                Vec::from_iter(by_agent.map(|copies| (copies[0].0.0, copies.len())))
            })
        })
    };
    assert_eq!(start(wants("a", "cpus:3")), Ok(vec![(1, 1)]));
    assert_eq!(start(wants("a", "cpus:4")), Ok(vec![(0, 1)]));
    assert_eq!(start(gang(3, "cpus:3")), Ok(vec![(0, 2), (1, 1)]));
    assert_eq!(
        start(gang(3, "cpus:3").with_apart("hostname")),
        Err(Blocked::Room)
    );
    assert!(matches!(
        start(wants("b", "cpus:2")),
        Err(Blocked::Quota(_))
    ));
}

#[test]
fn evicting_takes_the_lowest_priorities_and_spares_what_it_does_not_need() {
    let cluster = Cluster::new();
    let tasks = [("cpus:1", 0), ("cpus:3", 1), ("cpus:4", 5)];
    let tasks = tasks.map(|(size, priority)| {
        task("a", size)
            .with_preemptible(true)
            .with_priority(priority)
    });
    cluster.agent("cpus:8", tasks);
    let victims = |shape| {
        cluster.act(wants("a", shape).with_priority(2), |turn, indexes| {
            let grants = Grants::default();
            let trial = evict::evict(
                &Victims::new(turn, &grants),
                indexes,
                &HighestShares::default(),
                false,
            )?;
            let serial = |id| match id {
                VictimId::Task(_, serial) => serial,
                other => panic!("{other:?} is no task"),
            };
            Some(Vec::from_iter(
                trial.victims.iter().map(|victim| serial(victim.id)),
            ))
        })
    };
    assert_eq!(victims("cpus:1"), Some(vec![0]));
    assert_eq!(victims("cpus:3"), Some(vec![1]));
    assert_eq!(victims("cpus:4"), Some(vec![0, 1]));
    assert_eq!(victims("cpus:5"), None);
}

#[test]
fn saving_up_without_a_start_takes_the_nearest_agent_whose_tasks_are_young() {
    let mut cluster = Cluster::new();
    cluster.agent("cpus:8", [task("x", "cpus:1").with_started(cluster.now)]);
    cluster.now += save_up::LONG_RUNNING;
    for used in ["cpus:6", "cpus:3"] {
        cluster.agent("cpus:8", [task("x", used).with_started(cluster.now)]);
    }
    let trial = cluster.act(wants("a", "cpus:8"), |turn, indexes| {
        save_up::without_start(turn, indexes)
    });
    assert_eq!(copies(&trial.unwrap()), [(2, 1)]);
}

#[test]
fn a_start_is_the_earliest_and_leaves_alone_what_is_idle_now() {
    let cluster = Cluster::new();
    cluster.agent("cpus:4", []);
    for seconds in [50, 50, 90] {
        cluster.agent("cpus:4", [cluster.ending("cpus:4", seconds)]);
    }
    let plan = |request| {
        let (trial, start) = cluster.act(request, |turn, indexes| {
            save_up::with_start(turn, &indexes.free)
        })?;
        Some((copies(&trial), start.at - cluster.now))
    };
    assert_eq!(
        plan(gang(2, "cpus:4")),
        Some((vec![(1, 1), (2, 1)], Duration::from_secs(50)))
    );
    assert_eq!(plan(gang(5, "cpus:4")), None);
}
