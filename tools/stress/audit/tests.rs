//! The auditor must notice each fault that is planted here.

use std::time::{Duration, Instant};

use super::*;
use crate::stress::fleet::known;
use apportion::{
    AgentSpec, Allocator, Config, Events, FrameworkSpec, HoldId, Offer, Operation, Quota, Refusal,
    Resources, Task,
};

/// One agent, wholly offered and booked.
struct Scene {
    allocator: Allocator,
    events: Events,
    auditor: Auditor,
    offer: Offer,
}

impl Scene {
    fn new() -> Self {
        let (allocator, mut events) = Allocator::new(Config::default().threads(1)).unwrap();
        let total: Resources = known("cpus:4;mem:1024");
        let agent = allocator
            .add_agent(&AgentSpec::new("a", total.clone()))
            .unwrap()
            .agent();
        allocator
            .add_framework(FrameworkSpec::new("f", [known("web")]))
            .unwrap();
        let offer = next_offer(&allocator, &mut events);
        let mut auditor = Auditor::default();
        auditor.record(agent, Fact::Registered(total));
        auditor.record(agent, Fact::offered(&offer, Duration::ZERO));
        auditor.reconcile(&allocator);
        assert_eq!(auditor.violations.count, 0);
        Self {
            allocator,
            events,
            auditor,
            offer,
        }
    }

    fn record(&mut self, fact: Fact) {
        self.auditor.record(self.offer.agent(), fact);
    }

    fn launch(&mut self) -> HoldId {
        let (offer, launch) = (&self.offer, Operation::launch(Task::new(known("cpus:1"))));
        let accepted = self.allocator.accept(
            offer.framework(),
            &[offer.id()],
            &[launch],
            Refusal::NONE,
            Instant::now(),
        );
        let hold = accepted.unwrap().holds().next().unwrap();
        self.record(Fact::Answered(self.offer.id()));
        self.record(Fact::Held(hold, known("cpus:1")));
        hold
    }

    #[track_caller]
    fn assert_finds(&self, words: &str) {
        let found = &self.auditor.violations.examples;
        assert!(found.len() == 1 && found[0].contains(words), "{found:?}");
    }
}

fn next_offer(allocator: &Allocator, events: &mut Events) -> Offer {
    allocator.run_round(Instant::now());
    events.try_recv().unwrap().offers().next().unwrap().clone()
}

#[test]
fn an_offer_of_what_a_task_still_uses_is_an_overcommit() {
    let mut scene = Scene::new();
    let hold = scene.launch();
    // The allocator loses a task that its framework has not ended.
    scene.allocator.release(hold).unwrap();
    let offer = next_offer(&scene.allocator, &mut scene.events);
    scene.record(Fact::offered(&offer, Duration::ZERO));
    scene.assert_finds("overcommit");
}

#[test]
fn a_hold_that_survives_its_release_is_a_leak() {
    let mut scene = Scene::new();
    let hold = scene.launch();
    scene.record(Fact::Released(hold));
    scene.auditor.reconcile(&scene.allocator);
    scene.assert_finds("leak");
}

#[test]
fn an_offer_cannot_end_without_a_rescind() {
    let mut scene = Scene::new();
    scene.allocator.rescind(scene.offer.id()).unwrap();
    scene.auditor.reconcile(&scene.allocator);
    scene.assert_finds("without a word");
}

#[test]
fn an_offer_cannot_be_both_accepted_and_rescinded() {
    let mut scene = Scene::new();
    scene.launch();
    scene.record(Fact::Rescinded(scene.offer.id()));
    scene.assert_finds("ended twice");
}

#[test]
fn a_live_offer_cannot_be_refused() {
    let mut scene = Scene::new();
    scene.record(Fact::Refused(scene.offer.id()));
    scene.assert_finds("live offer");
}

#[test]
fn an_offer_cannot_outlive_the_total_that_it_was_made_from() {
    let mut scene = Scene::new();
    scene.record(Fact::Resized(known("cpus:8;mem:1024")));
    scene.assert_finds("stale offer");
}

#[test]
fn a_role_cannot_hold_more_than_its_limit() {
    let mut scene = Scene::new();
    scene.launch();
    let quota = Quota::default().with_limits(known("cpus:0.5"));
    scene
        .allocator
        .force_quotas([(known("web"), quota)])
        .unwrap();
    scene
        .auditor
        .check_limits(&scene.allocator.metrics(Instant::now()));
    scene.assert_finds("past its limits");
}

#[test]
fn a_log_is_replayed_by_version_but_a_rescind_must_follow_its_offer() {
    let mut scene = Scene::new();
    let (agent, first) = (scene.offer.agent(), scene.offer.id());
    let first_ended = scene.allocator.rescind(first).unwrap();
    let second = next_offer(&scene.allocator, &mut scene.events);
    let second_ended = scene.allocator.rescind(second.id()).unwrap();
    let mut log = Log::default();
    log.push(agent, second_ended, Fact::Rescinded(second.id()));
    log.push(
        agent,
        second.version(),
        Fact::offered(&second, Duration::ZERO),
    );
    log.push(agent, first_ended, Fact::Rescinded(first));
    scene.auditor.replay(&mut log);
    scene.auditor.reconcile(&scene.allocator);
    scene.assert_finds("after its rescind");
}
