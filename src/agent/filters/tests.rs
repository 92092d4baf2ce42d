use std::time::Duration;

use rand::{RngExt, SeedableRng};

use super::*;
use crate::agent::{FrameworkId, Refusal};

fn member(index: u32) -> MemberId {
    MemberId {
        index: MemberIndex(index),
        incarnation: 0,
    }
}

fn filter(index: u32, generation: u64, now: Instant, until: Instant) -> NewFilter {
    let framework = FrameworkId {
        slot: index,
        incarnation: 0,
    };
    let holder = Holder {
        framework,
        member: member(index),
    };
    NewFilter {
        holder,
        generation,
        now,
        until,
    }
}

fn bag(text: &str) -> Resources {
    text.parse().unwrap()
}

#[test]
fn one_live_filter_of_the_holder_must_contain_the_whole_bag() {
    let now = Instant::now();
    let until = now + Duration::from_secs(1);
    let mut filters = Filters::default();
    filters.add(filter(1, 3, now, until), &bag("cpus:2;mem:64"), |_| Some(3));
    let blocks =
        |index, generation, text, at| filters.blocks(member(index), generation, &bag(text), at);
    assert_eq!(blocks(1, 3, "cpus:1", now), Some(until));
    assert_eq!(blocks(1, 3, "cpus:2;mem:65", now), None);
    assert_eq!(blocks(65, 3, "cpus:1", now), None);
    assert_eq!(blocks(1, 4, "cpus:1", now), None);
    assert_eq!(blocks(1, 3, "cpus:1", until), None);
}

#[test]
fn dead_filters_do_not_pile_up_and_live_ones_outlast_sweeps() {
    let now = Instant::now();
    let until = now + Refusal::LONGEST;
    let mut filters = Filters::default();
    filters.add(filter(9, u64::MAX, now, until), &bag("cpus:2"), |_| Some(0));
    for generation in 0..1000 {
        let smaller = bag(&format!("mem:{}", 1000 - generation));
        filters.add(filter(1, generation, now, until), &smaller, |_| {
            Some(generation)
        });
        assert!(filters.len() <= 9);
        assert_eq!(
            filters.blocks(member(9), 0, &bag("cpus:2"), now),
            Some(until)
        );
    }
}

#[test]
fn a_filter_replaces_only_those_that_it_covers_in_size_and_time() {
    let now = Instant::now();
    let mut filters = Filters::default();
    for (text, seconds, kept) in [
        ("cpus:2", 9, 1),
        ("cpus:2", 10, 1),
        ("cpus:3", 5, 2),
        ("cpus:1", 11, 3),
        ("cpus:3", 11, 1),
    ] {
        let until = now + Duration::from_secs(seconds);
        filters.add(filter(1, 0, now, until), &bag(text), |_| Some(0));
        assert_eq!(filters.iter().count(), kept);
    }
}

#[test]
fn merges_change_no_answer_and_hide_no_filter_from_a_scan() {
    for seed in 0..12 {
        println!("seed {seed}");
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        let (now, members) = (Instant::now(), [3, 70, 400][seed as usize % 3]);
        let mut draw = || {
            let (cpus, mem) = (random.random_range(1..4), random.random_range(1..4));
            let until = now + Duration::from_secs(random.random_range(1..50));
            (
                random.random_range(0..members),
                bag(&format!("cpus:{cpus};mem:{mem}")),
                until,
            )
        };
        let (mut filters, mut scanned) = (Filters::default(), Filters::default());
        let (mut plain, mut seen) = (Vec::new(), Vec::new());
        for step in 1..600 {
            let (index, refused, until) = draw();
            filters.add(filter(index, 0, now, until), &refused, |_| Some(0));
            plain.push((index, refused, until));
            let (index, wanted, _) = draw();
            if step % 50 == 0 {
                let before = plain.len();
                plain.retain(|each| each.0 != index);
                assert_eq!(filters.forget(|each| each.0 == index), plain.len() < before);
            }
            let theirs = plain
                .iter()
                .filter(|each| each.0 == index && each.1.contains(&wanted));
            assert_eq!(
                filters.blocks(member(index), 0, &wanted, now),
                theirs.map(|each| each.2).max()
            );
            if step % 3 == 0 {
                filters.each_added_since(&scanned, |each| seen.push((each.index(), each.until)));
                scanned = filters.clone();
                assert!(
                    filters
                        .iter()
                        .all(|each| seen.contains(&(each.index(), each.until)))
                );
            }
        }
    }
}
