//! Resources that were leaked, or placed twice.

use apportion::*;

use crate::support::*;

/// MESOS-1400.
#[test]
fn a_refused_accept_returns_its_offers_exactly_once() {
    let total = bag("cpus:2;mem:1024");
    for agents in [1, 2] {
        let mut rig = Rig::new();
        let f = rig.join("f", "a");
        (0..agents).for_each(|index| _ = rig.add(&format!("agent-{index}"), total.clone()));
        let offers = rig.round();
        let ids = [offers[0].id(), offers[agents - 1].id()];
        assert!(
            rig.accept(f, &ids, &[launch(bag("cpus:1"))], Refusal::DEFAULT, rig.now)
                .is_err()
        );
        assert_eq!(rig.offered(), vec![total.clone(); agents]);
    }
}

/// MESOS-6257.
#[test]
fn destroying_shared_volumes_rescinds_another_offer_once_and_recovers_it() {
    let volumes = &shared_volume("v", 1) + &shared_volume("w", 1);
    let (mut rig, _, first) = Rig::serving(with("cpus:2", &[&volumes]));
    let task = rig.start(bag("cpus:1"));
    let (kept, second) = (rig.offer(), rig.join("g", "a"));
    rig.release(task).unwrap();
    let spent = rig.offer();
    assert_eq!((kept.framework(), spent.framework()), (first, second));

    rig.spend(
        &spent,
        &[Operation::destroy(volumes), launch(bag("cpus:1"))],
    );
    assert_eq!(rig.rescinds(), [(kept.id(), RescindCause::Operation)]);
    assert!(is_stale(&rig.try_spend(&kept, &[])));
    assert_eq!(rig.offered(), [bag("cpus:1;disk(a):2")]);
}

/// MESOS-4687 and MESOS-3552.
#[test]
fn fractions_never_drift() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:200000"));
    rig.start(bag("cpus:1.001"));
    let offer = rig.offer();
    let launched = rig.spend(&offer, &vec![launch(bag("cpus:1.001")); 100_000]);
    assert_eq!(rig.offered(), [bag("cpus:99898.999")]);
    for task in launched {
        rig.release(task.holds()[0]).unwrap();
    }
    assert_eq!(
        (rig.used(agent), rig.offered()),
        (bag("cpus:1.001"), vec![bag("cpus:100100")])
    );
    assert_eq!(
        [bag("cpus:1.5011"), bag("cpus:1.5015")],
        [bag("cpus:1.501"), bag("cpus:1.502")]
    );
}

/// MESOS-9619.
#[test]
fn a_group_cannot_claim_one_port_twice() {
    let total = bag("cpus:2.1;mem:32;disk:1;ports:[31000-31001]");
    let (mut rig, ..) = Rig::serving(total.clone());
    let tasks = vec![Task::new(bag("cpus:1;ports:[31000-31000]")); 2];
    let group = Operation::launch_group(tasks, Executor::new("pod", bag("cpus:0.1;mem:32;disk:1")));
    assert_refused(rig.attempt(group), "31000 is claimed twice");
    assert_eq!(rig.offered(), [total]);
}

/// MESOS-9554.
#[test]
fn an_unsuitable_framework_does_not_block_the_next() {
    let mut rig = Rig::new();
    let able = rig.join("f1", "a/b");
    rig.add("a1", bag("cpus:1"));
    rig.start(bag("cpus:1"));
    rig.add_framework(FrameworkSpec::new("f2", [role("a/b")]))
        .unwrap();
    let second = rig.add("a2", reserved("cpus(a):1", "a/b"));
    let offer = rig.offer();
    assert_eq!((offer.framework(), offer.agent()), (able, second));
}

/// YARN-8127.
#[test]
fn an_accept_that_arrives_three_times_counts_once() {
    let (mut rig, agent, _) = Rig::serving(bag("mem:8192"));
    let large = rig.start(bag("mem:6144"));
    let offer = rig.offer();
    rig.release(large).unwrap();
    rig.start(bag("mem:1024"));
    let accepted = [(); 3].map(|()| rig.try_spend(&offer, &[launch(bag("mem:2048"))]).is_ok());
    assert_eq!(accepted, [true, false, false]);
    assert_eq!(
        (rig.state(agent).holds().len(), rig.free(agent)),
        (2, bag("mem:5120"))
    );
}

/// YARN-6714.
#[test]
fn a_claim_of_a_frameworks_earlier_life_is_refused() {
    let (mut rig, agent, f) = Rig::serving(bag("mem:9216"));
    rig.start(bag("mem:5120"));
    let offer = rig.offer();
    let claim = rig.claim(f, &[offer.id()]).unwrap();
    rig.resubscribe_framework(f, framework("f", "a")).unwrap();
    assert!(
        claim
            .commit(&[launch(bag("mem:4096"))], Refusal::NONE, rig.now)
            .is_err()
    );
    assert_eq!(
        (rig.used(agent), rig.free(agent)),
        (bag("mem:5120"), bag("mem:4096"))
    );
}

fn timing_out() -> (Rig, AgentId, FrameworkId) {
    Rig::with(Config::default().offer_timeout(30 * SECOND)).and_serving(bag("cpus:4"))
}

/// Kubernetes #106361.
#[test]
fn no_timer_frees_a_placement_in_flight() {
    let (mut rig, agent, f) = timing_out();
    let offer = rig.offer();
    let first = rig.claim(f, &[offer.id()]).unwrap();
    rig.now += HOUR;
    assert_eq!(rig.offered(), []);
    first
        .commit(&[launch(bag("cpus:3"))], Refusal::NONE, rig.now)
        .unwrap();
    rig.now += HOUR;
    assert_refused(
        rig.attempt(launch(bag("cpus:3"))),
        "cpus:2 is not available",
    );
    assert_eq!(rig.used(agent), bag("cpus:3"));
}

/// Kubernetes #106361, for offers.
#[test]
fn of_a_timeout_and_an_accept_exactly_one_wins() {
    for accept_first in [false, true] {
        let (mut rig, agent, _) = timing_out();
        let offer = rig.offer();
        let accept = |rig: &Rig| rig.try_spend(&offer, &[launch(bag("cpus:3"))]).is_ok();
        let early = accept_first && accept(&rig);
        rig.run_round(rig.now + 30 * SECOND);
        assert_eq!((early, accept(&rig)), (accept_first, false));
        assert_eq!(
            rig.rescinds(),
            Vec::from_iter((!early).then_some((offer.id(), RescindCause::Timeout)))
        );
        assert_eq!(
            &rig.used(agent) + &rig.state(agent).offered(),
            bag("cpus:4")
        );
    }
}

/// Nomad #1199.
#[test]
fn a_release_during_the_round_that_parks_its_agent_is_not_lost() {
    let (rig, interlude) = Rig::interruptible(Config::default());
    let (mut rig, full, _) = rig.and_serving(bag("cpus:4"));
    let (task, _) = (rig.start(bag("cpus:2")), rig.start(bag("cpus:2")));
    // Its grant gives the round a commit, and so a moment between reading and parking.
    rig.add("other", bag("mem:64"));
    interlude.set(&rig, move |allocator| {
        assert!(allocator.release(task).is_some())
    });
    assert_eq!(rig.offered(), [bag("mem:64")]);
    let offer = rig.offer();
    assert_eq!((offer.agent(), offer.resources()), (full, &bag("cpus:2")));
}

/// Nomad #9506.
#[test]
fn whatever_is_offered_can_be_accepted() {
    let (mut rig, agent, _) = Rig::serving(bag("cpus:1;ports:[20000-20001]"));
    let offer = rig.offer();
    assert_eq!(offer.resources().ranges("ports").count(), 2);
    rig.spend(&offer, &[launch(offer.resources().clone())]);
    assert_eq!(
        (rig.used(agent), rig.counters().dropped_grants),
        (rig.total(agent), 0)
    );
}
