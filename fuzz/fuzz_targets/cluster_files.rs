//! A cluster that parses keeps the promises that an allocator relies on.
#![no_main]

use std::collections::HashSet;

use apportion::cluster::Cluster;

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

fn check(cluster: &Cluster) {
    check_ids(cluster.agents().iter().map(|agent| agent.id()));
    check_ids(cluster.frameworks().iter().map(|framework| framework.id()));
    for agent in cluster.agents() {
        let mut free = agent.total().clone();
        for usage in agent.usage() {
            let (held, role) = (usage.resources(), usage.role());
            assert!(!held.is_empty() && free.contains(held));
            assert!(held.iter().all(|entry| {
                entry
                    .reservation_role()
                    .is_none_or(|owner| role.is_within(owner))
            }));
            let framework = cluster
                .frameworks()
                .iter()
                .find(|framework| framework.id() == usage.framework());
            assert!(framework.unwrap().roles().contains(role));
            free -= &held.unshared();
        }
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(cluster) = text.parse::<Cluster>() else {
        return;
    };
    check(&cluster);
    cluster.repeated_to(7).iter().for_each(check);
    assert!(!cluster.summary().to_string().contains('\u{1b}'));
});
