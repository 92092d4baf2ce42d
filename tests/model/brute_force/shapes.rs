//! Where a gang with parts, `same`, `near` and `apart` goes, against a search of every placement.

use std::collections::BTreeSet;

use super::for_each_cluster;
use super::site::{Placement, Site, Task};
use super::site_master::Master;
use crate::seeds;

/// The most tasks that are drawn for an agent.
const PARTLY_USED: usize = 2;
const NEARLY_FULL: usize = 8;

/// Of the domains that fit it takes the tightest, and lies in as few of the narrower ones there as it can.
fn check_domain(site: &Site, taken: &Placement, all: &[Placement]) {
    let level = site.level(taken);
    let rivals = all.iter().filter(|it| site.level(it) == level);
    let capacity = |placement: &Placement| site.capacity(level, placement[0][0]);
    let least = rivals.clone().map(capacity).min();
    assert_eq!(
        Some(capacity(taken)),
        least,
        "{taken:?} is not in the tightest domain: {site:?}"
    );
    let Some(narrower) = level.checked_sub(1) else {
        return;
    };
    let domain = |placement: &Placement| site.domain(level, placement[0][0]);
    let in_its_domain = rivals.filter(|it| domain(it) == domain(taken));
    let fewest = in_its_domain
        .filter_map(|it| site.spread(narrower, it))
        .min();
    assert_eq!(
        site.spread(narrower, taken),
        fewest,
        "{taken:?} could lie closer: {site:?}"
    );
}

#[test]
fn a_gang_that_fits_starts_as_close_together_as_it_can() {
    let mut levels = BTreeSet::new();
    for_each_cluster(|draw| {
        let site = draw.site(PARTLY_USED);
        let all = site.placements();
        let (taken, evicted) = Master::new(&site).round();
        assert_eq!(
            taken.is_some(),
            !all.is_empty(),
            "G12: {:?} on {site:?}",
            all.first()
        );
        let Some(taken) = taken else {
            return;
        };
        assert_eq!(evicted, 0, "G14: it had room: {site:?}");
        let narrowest = all.iter().min_by_key(|it| site.level(it)).unwrap();
        assert_eq!(
            site.level(&taken),
            site.level(narrowest),
            "{narrowest:?} is narrower than {taken:?}: {site:?}"
        );
        if site.gang.parts.len() == 1 {
            check_domain(&site, &taken, &all);
        }
        levels.insert(site.level(&taken));
    });
    assert!(levels.len() == 4 || !seeds::are_many(), "only {levels:?}");
}

#[test]
fn a_gang_that_would_fit_without_lower_priorities_evicts_and_starts() {
    let mut evictions = 0;
    for_each_cluster(|draw| {
        let site = draw.site(NEARLY_FULL);
        if !site.placements().is_empty() {
            return;
        }
        let way = site.without(Task::may_be_evicted).placements().pop();
        let mut master = Master::new(&site);
        let (_, evicted) = master.round();
        assert_eq!(evicted > 0, way.is_some(), "G14: {way:?} on {site:?}");
        let (taken, evicted_later) = master.round();
        assert_eq!(
            (taken.is_some(), evicted_later),
            (way.is_some(), 0),
            "G14: its victims have ended: {site:?}"
        );
        evictions += evicted;
    });
    assert!(evictions > 0 || !seeds::are_many());
}

#[test]
fn a_gang_is_too_large_exactly_if_the_idle_cluster_could_not_hold_it() {
    for_each_cluster(|draw| {
        let mut site = draw.site(NEARLY_FULL);
        let tasks = site.agents.iter_mut().flat_map(|agent| &mut agent.tasks);
        tasks.for_each(|task| task.is_preemptible = false);
        let way = site.without(|_| true).placements().pop();
        let mut master = Master::new(&site);
        if master.round().0.is_some() {
            return;
        }
        let cause = master.cause();
        let expected: &[&str] = match way {
            Some(_) => return assert_ne!(cause, Some("too_large"), "{way:?} on {site:?}"),
            None if site.without(|_| true).has_room_for_a_copy() => &["too_large"],
            // It may be told why it cannot use the agents that are large enough.
            None => &["too_large", "constraint", "taint"],
        };
        assert!(
            cause.is_some_and(|it| expected.contains(&it)),
            "{cause:?} on {site:?}"
        );
    });
}
