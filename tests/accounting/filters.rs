//! Filters that hid too much, ended too soon or stayed too long.

use std::time::Duration;

use apportion::*;

use crate::support::*;

/// MESOS-9616.
#[test]
fn an_accepts_filter_does_not_hide_what_it_reserved() {
    let (mut rig, _, f) = Rig::serving(bag("cpus:10"));
    let (offer, one) = (rig.offer().id(), reserved("cpus:1", "a"));
    rig.accept(
        f,
        &[offer],
        &[Operation::reserve(one.clone())],
        Refusal::lasting(HOUR),
        rig.now,
    )
    .unwrap();
    let next = rig.offer();
    assert_eq!(next.resources(), &with("cpus:9", &[&one]));
    rig.spend(&next, &[launch(one)]);
    assert_eq!(rig.offered(), []);
}

/// MESOS-10023.
#[test]
fn a_revive_clears_the_filter_of_an_earlier_accept_that_lands_later() {
    for revives in [true, false] {
        let (mut rig, _, f) = Rig::serving(bag("cpus:4"));
        let offer = rig.offer();
        let claim = rig.claim(f, &[offer.id()]).unwrap();
        if revives {
            rig.revive(f, &[]).unwrap();
        }
        claim
            .commit(&[launch(bag("cpus:1"))], Refusal::lasting(HOUR), rig.now)
            .unwrap();
        assert_eq!(
            rig.offered(),
            Vec::from_iter(revives.then(|| bag("cpus:3")))
        );
    }
}

/// MESOS-4302.
#[test]
fn a_short_filter_holds_for_one_round() {
    let (interval, size) = (60 * SECOND, bag("cpus:1;mem:512"));
    let (mut rig, _, first) =
        Rig::with(Config::default().allocation_interval(interval)).and_serving(size.clone());
    rig.start(size.clone());
    let second = rig.join("g", "a");
    rig.add("a2", size);
    for expected in [second, first, second] {
        let offer = rig.offer();
        assert_eq!(offer.framework(), expected);
        // The answer takes a moment, and the next round comes an interval after this one.
        rig.now += SECOND;
        rig.refuse(&offer, SECOND);
        rig.now += interval - SECOND;
    }
}

/// MESOS-9852. The bytes are counted in `tests/memory`.
#[test]
fn cleared_filters_are_gone() {
    let (mut rig, _, f) = Rig::serving(bag("cpus:4"));
    for _ in 0..100_000 {
        let offer = rig.offer();
        rig.refuse(&offer, Duration::MAX);
        rig.revive(f, &[]).unwrap();
    }
    assert_eq!(rig.figures("a").filters, 0);
    let round = rig.run_round(rig.now);
    assert_eq!((round.offers, round.next_deadline), (1, None));
}
