//! Refusal times, and what a filter blocks.

use std::time::Duration;

use apportion::*;

use crate::support::*;

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
const NANO: Duration = Duration::from_nanos(1);

#[test]
fn seconds_are_read_as_mesos_reads_them() {
    let read = |seconds| Refusal::from_secs_f64(seconds).unwrap();
    assert_eq!(Refusal::default(), Refusal::lasting(5 * SECOND));
    assert_eq!(read(-1.0), Refusal::DEFAULT);
    assert_eq!([read(0.0), read(1e-10)], [Refusal::NONE; 2]);
    assert_eq!(read(2.5), Refusal::lasting(Duration::from_millis(2500)));
    assert_eq!(read(f64::INFINITY), Refusal::lasting(YEAR));
    assert_refused(
        Refusal::from_secs_f64(f64::NAN),
        "is not a number of seconds",
    );
}

#[test]
fn a_filter_lasts_from_the_allocation_interval_to_a_year() {
    for (asked, lasts) in [(NANO, SECOND), (HOUR, HOUR), (Duration::MAX, YEAR)] {
        let (mut rig, ..) = Rig::serving(bag("cpus:4"));
        let offer = rig.offer();
        rig.refuse(&offer, asked);
        assert_eq!(rig.run_round(rig.now).next_deadline, Some(rig.now + lasts));
        rig.now += lasts - NANO;
        assert_eq!(rig.offered(), []);
        rig.now += NANO;
        assert_eq!(rig.offered(), [bag("cpus:4")]);
    }
}

#[test]
fn no_refusal_sets_no_filter() {
    let (mut rig, ..) = Rig::serving(bag("cpus:4"));
    let offer = rig.offer();
    rig.refuse(&offer, Duration::ZERO);
    assert_eq!(rig.offered(), [bag("cpus:4")]);
}

#[test]
fn a_filter_blocks_less_than_was_refused_but_not_more() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:2;mem:64"));
    let offer = rig.offer();
    rig.refuse(&offer, HOUR);
    rig.tell(agent, bag("cpus:1"), 0, &[]);
    assert_eq!(rig.offered(), []);
    rig.tell(agent, bag("cpus:2;mem:65"), 0, &[]);
    assert_eq!(rig.offered(), [bag("cpus:2;mem:65")]);
}

#[test]
fn filters_are_never_merged() {
    let (mut rig, ..) = Rig::serving(bag("cpus:2;mem:64"));
    for offer in rig.split_offers(bag("mem:64")) {
        rig.refuse(&offer, HOUR);
    }
    assert_eq!(rig.offered(), [bag("cpus:2;mem:64")]);
}

#[test]
fn an_accept_refuses_what_it_leaves_if_it_leaves_anything() {
    for (task, filters) in [("cpus:1", 1), ("cpus:4", 0)] {
        let (mut rig, _, f) = Rig::serving(bag("cpus:4"));
        let offer = rig.offer().id();
        let accepted = rig.accept(f, &[offer], &[launch(bag(task))], Refusal::DEFAULT, rig.now);
        assert_eq!((rig.offered(), rig.figures("a").filters), (vec![], filters));
        rig.release(accepted.unwrap().holds().next().unwrap())
            .unwrap();
        assert_eq!(rig.offered(), [bag("cpus:4")]);
    }
}

#[test]
fn each_of_many_frameworks_has_its_own_filter() {
    const FRAMEWORKS: usize = 70;
    let mut rig = Rig::new();
    rig.add("agent", bag("cpus:4"));
    let all: Vec<_> = (0..FRAMEWORKS)
        .map(|index| rig.join(&format!("f{index:03}"), "a"))
        .collect();
    for &next in &all {
        let offer = rig.offer();
        assert_eq!(offer.framework(), next);
        rig.refuse(&offer, HOUR);
    }
    assert_eq!(
        (rig.offered(), rig.figures("a").filters),
        (vec![], FRAMEWORKS)
    );
    // Enough revives for the dead filters to be swept out from among the live ones.
    for &revived in all.iter().rev().step_by(7).cycle().take(FRAMEWORKS) {
        rig.revive(revived, &[]).unwrap();
        let offer = rig.offer();
        assert_eq!(offer.framework(), revived);
        rig.refuse(&offer, HOUR);
    }
    assert_eq!(
        (rig.offered(), rig.figures("a").filters),
        (vec![], FRAMEWORKS)
    );
}

#[test]
fn a_filter_does_not_pass_to_the_framework_that_takes_its_owners_place() {
    let (mut rig, _, f) = Rig::serving(bag("cpus:4"));
    let offer = rig.offer();
    rig.refuse(&offer, HOUR);
    rig.remove_framework(f).unwrap();
    rig.join("f", "a");
    assert_eq!(rig.figures("a").filters, 0);
    assert_eq!(rig.offered(), [bag("cpus:4")]);
}

#[test]
fn only_new_attributes_clear_an_agents_filters() {
    let racked = AgentInfo::new("agent").with_attributes("rack:r1".parse().unwrap());
    for (info, offers) in [(AgentInfo::new("renamed"), 0), (racked, 1)] {
        for registers_again in [false, true] {
            let (mut rig, agent, _) = Rig::serving(bag("cpus:4"));
            let offer = rig.offer();
            rig.refuse(&offer, HOUR);
            if registers_again {
                let spec = AgentSpec::new("agent", bag("cpus:4")).with_info(info.clone());
                rig.reregister_agent(agent, &spec).unwrap();
            } else {
                rig.describe_agent(agent, info.clone()).unwrap();
            }
            assert_eq!(rig.state(agent).info(), &info);
            assert_eq!(rig.round().len(), offers);
        }
    }
}
