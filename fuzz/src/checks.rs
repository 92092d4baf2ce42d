//! What must hold of any cluster or task list that is read, whatever its format.

use std::collections::HashSet;

use crate::files::{Cluster, TaskList};

fn check_ids<'a>(ids: impl Iterator<Item = &'a str>) {
    let mut seen = HashSet::new();
    for id in ids {
        assert!(
            seen.insert(id) && id.len() <= 255 && !matches!(id, "" | "." | ".."),
            "{id:?}"
        );
        assert!(
            !id.contains(|c: char| c.is_ascii_control() || c == '/' || c == '\\'),
            "{id:?}"
        );
    }
}

fn check_agents(cluster: &Cluster) {
    check_ids(cluster.agents().iter().map(|agent| agent.id()));
    check_ids(cluster.frameworks().iter().map(|framework| framework.id()));
    for agent in cluster.agents() {
        let mut free = agent.total().clone();
        for usage in agent.usage() {
            let (held, role) = (usage.resources(), &usage.role);
            assert!(!held.is_empty() && free.contains(held));
            assert!(held.iter().all(|entry| {
                entry
                    .reservation_role()
                    .is_none_or(|owner| role.is_within(owner))
            }));
            let framework = cluster
                .frameworks()
                .iter()
                .find(|framework| framework.id() == usage.framework);
            assert!(framework.unwrap().roles().contains(role));
            free -= &held.unshared();
        }
    }
}

/// It keeps the promises that an allocator relies on, at another size too.
pub(crate) fn check_cluster(cluster: &Cluster) {
    check_agents(cluster);
    cluster.repeated_to(7).iter().for_each(check_agents);
    assert!(!cluster.summary().to_string().contains('\u{1b}'));
}

/// Its tasks can be launched, and the copies of a gang cover all that it asks for.
pub(crate) fn check_tasks(list: &TaskList) {
    assert!(!list.tasks().is_empty() && list.rounded_gpu_tasks() <= list.tasks().len());
    for task in list.tasks() {
        assert!(!task.resources().is_empty());
        assert_eq!(task.resources().scalar("gpus").millis() % 1000, 0);
        for name in ["cpus", "mem", "disk"] {
            let each = task.each_copy().scalar(name).millis();
            assert!(
                each.saturating_mul(task.gang() as i64) >= task.resources().scalar(name).millis()
            );
        }
    }
    assert!(!list.summary().to_string().contains('\u{1b}'));
}
