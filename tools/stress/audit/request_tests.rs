//! The auditor must notice each slip with requests and devices that is planted here.

use std::time::{Duration, Instant};

use super::devices::Holder;
use super::*;
use crate::stress::fleet::known;
use apportion::{
    AgentSpec, Allocator, Config, Event, Events, Eviction, FrameworkCapability, FrameworkId,
    FrameworkSpec, HoldId, Offer, Part, Request, RequestId, Resources, Scalar,
};

const WHOLE_AGENT: &str = "cpus:4;gpus:2";

/// Two idle agents that share their GPUs, and a framework that only requests.
struct Scene {
    allocator: Allocator,
    events: Events,
    auditor: Auditor,
    framework: FrameworkId,
    now: Instant,
}

fn wants(shape: &str) -> Request {
    Request::new(known("ml"), known(shape))
}

impl Scene {
    fn new() -> Self {
        let (allocator, events) = Allocator::new(Config::default().threads(1)).unwrap();
        let (total, mut auditor) = (known::<Resources>(WHOLE_AGENT), Auditor::default());
        for name in ["a", "b"] {
            let added =
                allocator.add_agent(&AgentSpec::new(name, total.clone()).with_shared_gpus(true));
            auditor.record(added.unwrap().agent(), Fact::Registered(total.clone()));
        }
        let spec = FrameworkSpec::new("f", [known("ml")]).with_suppressed([known("ml")]);
        let spec = spec.with_capability(FrameworkCapability::GpuResources);
        let framework = allocator.add_framework(spec).unwrap();
        Self {
            allocator,
            events,
            auditor,
            framework,
            now: Instant::now(),
        }
    }

    fn request(&mut self, request: Request) -> RequestId {
        self.request_as(request.clone(), request)
    }

    /// Makes one request and books another, so that the allocator seems to get it wrong.
    fn request_as(&mut self, made: Request, booked: Request) -> RequestId {
        let id = self
            .allocator
            .request(self.framework, made, self.now)
            .unwrap();
        self.auditor
            .record_request(RequestFact::Made(id, self.framework, booked));
        id
    }

    /// Runs a round and books it. Returns its offers and victims.
    fn round(&mut self) -> (Vec<Offer>, Vec<Eviction>) {
        self.allocator.run_round(self.now);
        let (batch, mut evictions) = (self.events.try_recv().unwrap(), Vec::new());
        for offer in batch.offers() {
            let facts = [Fact::offered(offer, Duration::ZERO)]
                .into_iter()
                .chain(offered_gpus(offer));
            facts.for_each(|fact| self.auditor.record(offer.agent(), fact));
            self.auditor
                .record_request(RequestFact::offered(offer).unwrap());
        }
        for event in &batch {
            if let Event::Eviction(eviction) = event {
                self.auditor.record_request(RequestFact::evicted(eviction));
                evictions.push(*eviction);
            }
        }
        self.auditor.record_request(RequestFact::RoundEnded);
        (batch.offers().cloned().collect(), evictions)
    }

    fn launch(&mut self, offer: &Offer) -> Vec<HoldId> {
        let tasks: Vec<_> = offer.tasks().collect();
        let holds = self
            .allocator
            .launch(self.framework, offer.id(), tasks.clone(), self.now)
            .unwrap();
        launched(offer.id(), &tasks, &holds)
            .for_each(|fact| self.auditor.record(offer.agent(), fact));
        self.auditor
            .record_request(RequestFact::Spent(offer.id(), holds.clone()));
        holds
    }

    /// Both agents run a preemptible task, which is booked as the given request's. One of priority
    /// 1 then evicts one of them.
    fn evicting(booked: Request) -> (Self, Eviction) {
        let mut scene = Self::new();
        scene.request_as(
            wants(WHOLE_AGENT).with_count(2).with_preemptible(true),
            booked.with_count(2),
        );
        scene
            .round()
            .0
            .iter()
            .for_each(|offer| drop(scene.launch(offer)));
        scene.request(wants(WHOLE_AGENT).with_priority(1));
        let eviction = scene.round().1[0];
        (scene, eviction)
    }

    fn reconciled(mut self) -> Self {
        self.auditor.reconcile(&self.allocator);
        self
    }

    #[track_caller]
    fn assert_finds(&self, words: &str) {
        let found = &self.auditor.violations.examples;
        assert!(
            found.first().is_some_and(|first| first.contains(words)),
            "{found:?}"
        );
    }
}

#[test]
fn an_eviction_that_leads_to_a_launch_is_no_violation() {
    let (mut scene, eviction) = Scene::evicting(wants(WHOLE_AGENT).with_preemptible(true));
    scene.auditor.check_waiting(&scene.allocator, scene.now);
    scene.allocator.release(eviction.hold).unwrap();
    scene
        .auditor
        .record(eviction.agent, Fact::Released(eviction.hold));
    let offers = scene.round().0;
    assert_eq!(scene.launch(&offers[0]).len(), 1);
    assert_eq!(scene.reconciled().auditor.violations.examples, [""; 0]);
}

#[test]
fn an_offer_must_hold_whole_copies_that_still_wait() {
    for (made, words) in [
        (wants("cpus:1").with_count(2), "of which 1 wait"),
        (wants("cpus:2"), "not its copies"),
    ] {
        let mut scene = Scene::new();
        scene.request_as(made, wants("cpus:1"));
        scene.round();
        scene.assert_finds(words);
    }
}

#[test]
fn a_copy_that_is_not_spent_must_come_back() {
    let mut scene = Scene::new();
    scene.request(wants("cpus:1"));
    let offers = scene.round().0;
    scene
        .auditor
        .record_request(RequestFact::Returned(offers[0].id()));
    scene.reconciled().assert_finds("should have (1, 0)");
}

#[test]
fn a_request_cannot_vanish_or_outlive_its_withdrawal() {
    let (mut vanished, mut alive) = (Scene::new(), Scene::new());
    let id = vanished.request(wants("cpus:9"));
    assert!(vanished.allocator.withdraw(id));
    vanished.reconciled().assert_finds("vanished");
    let id = alive.request(wants("cpus:9"));
    alive.auditor.record_request(RequestFact::Withdrawn(id));
    alive.reconciled().assert_finds("should have ended");
}

#[test]
fn a_request_that_fits_cannot_be_passed_over() {
    for request in [
        wants("cpus:1;gpus:0.5"),
        wants(WHOLE_AGENT).with_count(2).with_gang(true),
    ] {
        let mut scene = Scene::new();
        scene.request(request);
        // As if a round had run and missed it.
        scene.auditor.check_waiting(&scene.allocator, scene.now);
        scene.assert_finds("though it fits");
    }
}

#[test]
fn a_gang_cannot_be_offered_or_launched_in_part() {
    let (mut offered, three) = (Scene::new(), wants(WHOLE_AGENT).with_count(3));
    offered.request_as(three.clone(), three.with_gang(true));
    offered.round();
    offered.assert_finds("part of the gang");

    let (mut launched, two) = (Scene::new(), wants(WHOLE_AGENT).with_count(2));
    launched.request_as(two.clone(), two.with_gang(true));
    let offers = launched.round().0;
    launched.launch(&offers[0]);
    launched.reconciled().assert_finds("was launched");
}

#[test]
fn only_a_preemptible_task_of_lower_priority_is_evicted_and_only_once() {
    let task = wants(WHOLE_AGENT);
    Scene::evicting(task.clone())
        .0
        .assert_finds("not preemptible");
    let task = task.with_preemptible(true);
    Scene::evicting(task.clone().with_priority(1))
        .0
        .assert_finds("priority is no higher");
    let (mut scene, eviction) = Scene::evicting(task);
    scene
        .auditor
        .record_request(RequestFact::evicted(&eviction));
    scene.assert_finds("evicted twice");
}

#[test]
fn a_gang_cannot_be_evicted_in_part() {
    let gang = wants(WHOLE_AGENT).with_preemptible(true).with_gang(true);
    Scene::evicting(gang).0.assert_finds("was evicted");
}

#[test]
fn an_eviction_must_lead_to_an_offer() {
    let (mut scene, eviction) = Scene::evicting(wants(WHOLE_AGENT).with_preemptible(true));
    scene
        .auditor
        .record(eviction.agent, Fact::Released(eviction.hold));
    scene.round();
    scene.assert_finds("once its victims had ended");
}

#[test]
fn an_expected_start_must_be_kept_unless_a_task_overruns() {
    for (has_overrun, violations) in [(false, 1), (true, 0)] {
        let mut scene = Scene::new();
        let hour = Duration::from_secs(3600);
        scene.request(wants(WHOLE_AGENT).with_count(2).with_duration(hour));
        scene
            .round()
            .0
            .iter()
            .for_each(|offer| drop(scene.launch(offer)));
        scene.request(wants(WHOLE_AGENT).with_duration(hour));
        scene.now += hour / 2;
        scene.round();
        scene.auditor.check_waiting(&scene.allocator, scene.now);
        scene
            .auditor
            .check_starts(scene.now + hour / 2, has_overrun);
        assert_eq!(scene.auditor.violations.count, violations);
    }
}

#[test]
fn a_device_cannot_be_overcommitted_invented_or_miscounted() {
    for (devices, words) in [
        (vec![0], "1100 thousandths of GPU 0"),
        (vec![2], "the agent has 2"),
        (vec![], "cannot lie on"),
        (vec![1], "should be 0.5"),
    ] {
        let mut scene = Scene::new();
        scene.request(wants("cpus:1;gpus:0.6"));
        let offer = &scene.round().0[0];
        let slip = Fact::OnGpus(Holder::Offer(offer.id()), Scalar::from_millis(500), devices);
        scene.auditor.record(offer.agent(), slip);
        scene.reconciled().assert_finds(words);
    }
}

#[test]
fn a_log_allows_a_copy_to_be_offered_again_only_if_it_came_back() {
    for (comes_back, violations) in [(true, 0), (false, 1)] {
        let (mut scene, mut log) = (Scene::new(), Log::default());
        let id = scene
            .allocator
            .request(scene.framework, wants("cpus:1"), scene.now)
            .unwrap();
        let [first, _] = [(); 2].map(|()| {
            scene.allocator.run_round(scene.now);
            let batch = scene.events.try_recv().unwrap();
            let offer = batch.offers().next().unwrap();
            log.requests.extend([
                RequestFact::offered(offer).unwrap(),
                RequestFact::RoundEnded,
            ]);
            scene.allocator.rescind(offer.id()).unwrap();
            offer.id()
        });
        // A client's facts come after those of the rounds.
        log.requests
            .push(RequestFact::Made(id, scene.framework, wants("cpus:1")));
        log.requests
            .extend(comes_back.then_some(RequestFact::Returned(first)));
        scene.auditor.replay(&mut log);
        assert_eq!(scene.auditor.violations.count, violations);
    }
}

#[test]
fn copies_must_keep_to_their_parts_and_ties() {
    let pair = |shape| wants(shape).with_count(2).with_gang(true);
    let with_part = |shape| pair("cpus:1").with_parts([Part::new(known(shape))]);
    for (made, booked, words) in [
        (with_part("cpus:2"), with_part("cpus:1"), "not its copies"),
        (
            pair("cpus:4"),
            pair("cpus:4").with_same("hostname"),
            "not in its gang's hostname",
        ),
        (
            pair("cpus:1"),
            pair("cpus:1").with_apart("hostname"),
            "shares its hostname",
        ),
        (
            pair("cpus:1"),
            pair("cpus:1").with_min_count(1),
            "of which 1 wait",
        ),
    ] {
        let mut scene = Scene::new();
        scene.request_as(made, booked);
        scene.round();
        scene.assert_finds(words);
    }
}

#[test]
fn a_group_and_a_taint_hold_across_requests() {
    let mut grouped = Scene::new();
    for _ in 0..2 {
        grouped.request_as(
            wants("cpus:1"),
            wants("cpus:1").in_group("g").with_apart("hostname"),
        );
        let offers = grouped.round().0;
        grouped.launch(&offers[0]);
    }
    grouped.assert_finds("shares its hostname");

    let mut tainted = Scene::new();
    for agent in tainted.allocator.agents() {
        tainted
            .allocator
            .describe_agent(agent.id(), agent.info().clone().with_taints(["t"]))
            .unwrap();
    }
    tainted.request_as(wants("cpus:1").with_tolerations(["t"]), wants("cpus:1"));
    tainted.round();
    tainted.assert_finds("with the taint");
}

#[test]
fn an_elastic_gang_that_grows_and_shrinks_is_no_violation() {
    let mut scene = Scene::new();
    scene.request(
        wants(WHOLE_AGENT)
            .with_count(3)
            .with_gang(true)
            .with_min_count(1)
            .with_preemptible(true),
    );
    for _ in 0..2 {
        let offers = scene.round().0;
        scene.launch(&offers[0]);
    }
    scene.request(wants(WHOLE_AGENT).with_priority(1));
    assert_eq!(scene.round().1.len(), 1);
    assert_eq!(scene.reconciled().auditor.violations.examples, [""; 0]);
}
