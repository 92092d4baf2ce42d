//! Laws of bags and ranges on random values, and the bag against a plain list of entries.

use std::collections::BTreeSet;

use apportion::{
    Disk, DiskSource, DiskSourceKind, Items, Labels, Persistence, Quantities, Ranges, Reservation,
    ReservationKind, Resource, Resources, Role, Scalar, Value, Volume, VolumeMode,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

fn config() -> ProptestConfig {
    let seed = std::env::var("PROPTEST_RNG_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("PROPTEST_RNG_SEED={seed}");
    ProptestConfig {
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn role(name: &str) -> Role {
    name.parse().unwrap()
}

/// Numbers near both ends of `u64`, close enough to collide.
fn ranges() -> impl Strategy<Value = Ranges> {
    let range = (select(vec![0, u64::MAX - 24]), 0..20_u64, 0..6_u64);
    let range = range.prop_map(|(base, start, length)| base + start..=base + start + length);
    vec(range, 0..5).prop_map(Ranges::from_iter)
}

fn numbers(ranges: &Ranges) -> BTreeSet<u64> {
    ranges.iter().flatten().collect()
}

fn stacks() -> Vec<Vec<Reservation>> {
    let fixed = Reservation::new(ReservationKind::Static, role("a"));
    let dynamic = Reservation::new(ReservationKind::Dynamic, role("a/b")).with_principal("ops");
    let labelled = dynamic
        .clone()
        .with_labels(Labels::from_iter([("k", Some("v")), ("j", None)]));
    vec![
        vec![],
        vec![],
        vec![],
        vec![fixed.clone()],
        vec![labelled],
        vec![fixed, dynamic],
    ]
}

/// Disk details, and whether the entry is shared.
fn disks() -> Vec<(Disk, bool)> {
    let on = |source| Disk::default().with_source(source);
    let volume = Disk::default().with_persistence(Persistence::new("v"));
    let volume = volume.with_volume(Volume::new("data", VolumeMode::ReadWrite));
    vec![
        (
            on(DiskSource::new(DiskSourceKind::Path).with_path(Some("/p"))),
            false,
        ),
        (
            on(DiskSource::new(DiskSourceKind::Mount).with_mount(None)),
            false,
        ),
        (
            on(DiskSource::new(DiskSourceKind::Raw)
                .with_id("i")
                .with_profile("fast")),
            false,
        ),
        (volume.clone(), false),
        (volume, true),
    ]
}

fn resource() -> impl Strategy<Value = Resource> {
    let amount = || select(vec![0, 100, 700, 1118]).prop_map(Scalar::from_millis);
    let builder = prop_oneof![
        (select(vec!["cpus", "disk", "ports", "x"]), amount())
            .prop_map(|(name, amount)| Resource::builder(name, amount)),
        (select(vec!["ports", "x"]), ranges())
            .prop_map(|(name, ranges)| Resource::builder(name, ranges)),
        vec(select(vec!["p", "q", "r"]), 0..3)
            .prop_map(|items| Resource::builder("x", Items::from_iter(items))),
        (amount(), select(disks())).prop_map(|(size, (disk, shared))| Resource::builder(
            "disk", size
        )
        .disk(disk)
        .shared(shared)),
    ];
    (builder, select(stacks()), prop::bool::weighted(0.1)).prop_map(
        |(builder, stack, revocable)| {
            let reserved = stack
                .into_iter()
                .fold(builder, |builder, level| builder.reservation(level));
            reserved.revocable(revocable).build().unwrap()
        },
    )
}

fn entries() -> impl Strategy<Value = Vec<Resource>> {
    vec(resource(), 0..12)
}

fn bag() -> impl Strategy<Value = Resources> {
    entries().prop_map(Resources::from_iter)
}

/// The model: a bag as its smallest pieces, each a small amount, a number, an item or a whole disk.
fn pieces(entries: impl IntoIterator<Item = Resource>) -> Vec<String> {
    let (mut counted, mut distinct) = (Vec::new(), BTreeSet::new());
    for entry in entries
        .into_iter()
        .filter(|entry| !entry.value().is_empty())
    {
        let label = entry.with_amount(Scalar::ZERO);
        match entry.value() {
            Value::Ranges(ranges) => distinct.extend(
                numbers(ranges)
                    .iter()
                    .map(|number| format!("{label} [{number}]")),
            ),
            Value::Set(items) => {
                distinct.extend(items.iter().map(|item| format!("{label} {{{item}}}")))
            }
            // Every generated amount is even, which halves the work.
            Value::Scalar(amount) if entry.is_choppable() => {
                counted.extend(vec![label.to_string(); amount.millis() as usize / 2])
            }
            _ => counted.push(entry.to_string()),
        }
    }
    counted.extend(distinct);
    counted.sort();
    counted
}

fn without(pieces: &[String], taken: &[String]) -> Vec<String> {
    let mut taken = taken.iter().peekable();
    let kept = pieces.iter().filter(|piece| {
        while taken.next_if(|other| other < piece).is_some() {}
        taken.next_if(|other| other == piece).is_none()
    });
    kept.cloned().collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn ranges_act_as_sets_of_numbers(a in ranges(), b in ranges()) {
        let (left, right) = (numbers(&a), numbers(&b));
        let rebuilt = |set: BTreeSet<u64>| set.into_iter().map(|number| number..=number).collect::<Ranges>();
        prop_assert_eq!(a.union(&b), rebuilt(&left | &right));
        prop_assert_eq!(a.difference(&b), rebuilt(&left - &right));
        prop_assert_eq!(numbers(&a.union(&b)), &left | &right);
        prop_assert_eq!(a.contains(&b), left.is_superset(&right));
        prop_assert_eq!(a.intersects(&b), !left.is_disjoint(&right));
        prop_assert_eq!(a.count(), left.len() as u64);
    }

    #[test]
    fn bags_agree_with_a_list_of_their_pieces(left in entries(), right in entries()) {
        let (a, b) = (Resources::from_iter(left.clone()), Resources::from_iter(right.clone()));
        prop_assert_eq!(pieces((&a + &b).iter()), pieces([left.clone(), right.clone()].concat()));
        let (left, right) = (pieces(left), pieces(right));
        prop_assert_eq!(pieces((&a - &b).iter()), without(&left, &right));
        prop_assert_eq!(a.contains(&b), without(&right, &left).is_empty());
        prop_assert_eq!(a.is_empty(), left.is_empty());
    }

    #[test]
    fn the_way_that_a_bag_was_built_leaves_no_trace(entries in entries(), other in bag()) {
        let collected = Resources::from_iter(entries.clone());
        let added = entries.into_iter().rev().fold(Resources::new(), |sum, entry| &sum + &entry.into());
        prop_assert_eq!(&added, &collected);
        let left = &collected - &other;
        prop_assert_eq!(left.iter().collect::<Resources>(), left);
    }

    #[test]
    fn addition_commutes_and_associates(a in bag(), b in bag(), c in bag()) {
        prop_assert_eq!(&a + &b, &b + &a);
        prop_assert_eq!(&(&a + &b) + &c, &a + &(&b + &c));
        prop_assert_eq!([&a, &b, &c].into_iter().sum::<Resources>(), &(&a + &b) + &c);
    }

    #[test]
    fn a_part_can_be_taken_out_and_put_back(rest in bag(), part in bag()) {
        let whole = &rest + &part;
        prop_assert!(whole.contains(&part) && rest.contains(&(&whole - &part)));
        prop_assert_eq!(&(&whole - &part) + &part, whole);
        prop_assert_eq!(rest.overlaps(&part), &rest - &part != rest);
    }

    #[test]
    fn filters_split_a_bag(a in bag()) {
        prop_assert_eq!(&(&a.revocable() + &a.non_revocable()), &a);
        prop_assert_eq!(&(&a.shared() + &a.unshared()), &a);
        prop_assert_eq!(a.filter(Resource::is_plain), a.iter().filter(Resource::is_plain).collect::<Resources>());
        prop_assert_eq!(a.filter(|entry| !entry.is_plain()), &a - &a.filter(Resource::is_plain));
        prop_assert_eq!((a.has_revocable(), a.has_shared()), (!a.revocable().is_empty(), !a.shared().is_empty()));
    }

    #[test]
    fn marks_change_no_amount(a in bag()) {
        let held = a.allocated_to(&role("web"));
        prop_assert!(!held.overlaps(&a));
        prop_assert_eq!((held.quantities(), held.ranges("ports")), (a.quantities(), a.ranges("ports")));
        prop_assert_eq!(a.scalar("disk"), a.quantities().get("disk").unwrap_or_default());
        prop_assert_eq!(held.unallocated(), a);
    }

    #[test]
    fn text_reads_back(a in bag()) {
        let is_simple = |entry: &Resource| {
            let is_static = entry.reservations().iter().all(|level| level.kind() == ReservationKind::Static);
            is_static && entry.disk().is_none() && !entry.is_revocable()
        };
        let simple = a.filter(is_simple);
        prop_assert_eq!(a.to_text().is_some(), a == simple);
        prop_assert_eq!(simple.to_text().unwrap().parse(), Ok(simple));
        prop_assert_eq!(a.quantities().to_string().parse::<Quantities>(), Ok(a.quantities()));
    }

    #[test]
    fn any_amount_up_to_a_trillion_reads_back(millis in 0..1_000_000_000_000_000_i64) {
        let amount = Scalar::from_millis(millis);
        prop_assert_eq!(amount.to_string().parse(), Ok(Value::Scalar(amount)));
    }

    #[cfg(feature = "serde")]
    #[test]
    fn json_reads_back_in_every_form(a in bag()) {
        use apportion::ReservationForm::{Both, Legacy, Stack};
        for form in [Stack, Legacy, Both] {
            let json = serde_json::to_string(&a.in_form(form)).unwrap();
            prop_assert_eq!(&json.parse::<Resources>().unwrap(), &a);
            let strict = Resources::deserialize_strict(&mut serde_json::Deserializer::from_str(&json));
            prop_assert_eq!(&strict.unwrap(), &a);
        }
    }
}
