//! Lock-freedom, shown: one thread is frozen at its worst moment, and the others finish anyway.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use crate::agent::AgentState;
use crate::sync::Pin;
use crate::{
    AgentId, AgentSpec, Allocator, Claim, Config, Events, FrameworkId, FrameworkSpec, HoldId,
    OfferId, Operation, Refusal, Report, Request, Reservation, ReservationKind, Resources, Task,
    Usage,
};

/// Only a failure waits this long.
const STUCK: Duration = Duration::from_secs(60);

fn bag(text: &str) -> Resources {
    text.parse().unwrap()
}

/// One agent with seven outstanding offers of one cpu each, and two running tasks.
#[derive(Clone)]
struct Busy {
    allocator: Allocator,
    agent: AgentId,
    framework: FrameworkId,
    offers: Vec<OfferId>,
    tasks: Vec<HoldId>,
}

impl Busy {
    fn new(config: Config) -> (Self, Events) {
        let (allocator, mut events) = Allocator::new(config.threads(1)).unwrap();
        let usage = vec![Usage::task("f", "r".parse().unwrap(), bag("cpus:1")); 9];
        let added = allocator
            .add_agent(&AgentSpec::new("a", bag("cpus:9")).with_usage(usage))
            .unwrap();
        let framework = allocator
            .add_framework(FrameworkSpec::new("f", ["r".parse().unwrap()]))
            .unwrap();
        for &task in &added.holds()[2..] {
            allocator.release(task).unwrap();
            allocator.run_round(Instant::now());
        }
        let offers = events
            .try_recv()
            .unwrap()
            .offers()
            .map(|offer| offer.id())
            .collect();
        let (agent, tasks) = (added.agent(), added.holds()[..2].to_vec());
        (
            Self {
                allocator,
                agent,
                framework,
                offers,
                tasks,
            },
            events,
        )
    }

    fn make_every_lock_free_call(&self, done: &Sender<()>) {
        let Self {
            allocator,
            agent,
            framework,
            offers,
            tasks,
        } = self.clone();
        let (now, launch) = (
            Instant::now(),
            [Operation::launch(Task::new(bag("cpus:1")))],
        );
        allocator
            .accept(framework, &offers[..1], &launch, Refusal::NONE, now)
            .unwrap();
        let claim = allocator.claim(framework, &offers[1..2]).unwrap();
        claim.commit(&launch, Refusal::NONE, now).unwrap();
        allocator
            .decline(framework, offers[2], Refusal::DEFAULT, now)
            .unwrap();
        allocator.rescind(offers[3]).unwrap();
        allocator
            .launch(framework, offers[4], [Task::new(bag("cpus:1"))], now)
            .unwrap();
        allocator
            .accept_all(
                framework,
                &[(offers[5], launch.to_vec())],
                Refusal::NONE,
                now,
            )
            .unwrap();
        let claim = allocator.claim(framework, &offers[6..]).unwrap();
        Claim::commit_all(vec![(claim, launch.to_vec())], Refusal::NONE, now).unwrap();
        let request = Request::new("r".parse().unwrap(), bag("cpus:1"));
        let request = allocator.request(framework, request, now).unwrap();
        assert_eq!(allocator.requests().count(), 1);
        assert!(allocator.withdraw(request));
        assert_eq!(allocator.policy(), crate::Policy::default());
        let epoch = allocator.release(tasks[0]).unwrap().epoch();
        allocator
            .report(agent, &Report::new(epoch, 1, bag("cpus:11")))
            .unwrap();
        let reservation = Reservation::new(ReservationKind::Dynamic, "other".parse().unwrap());
        let reserve = Operation::reserve(bag("cpus:1").reserve(reservation).unwrap());
        allocator.operate(agent, &reserve, now).unwrap();
        allocator.estimate_revocable(agent, &bag("cpus:1")).unwrap();
        allocator.suppress(framework, &[]).unwrap();
        allocator.revive(framework, &[]).unwrap();
        assert_eq!(allocator.metrics(now).outstanding_offers, 0);
        assert!(allocator.agent(agent).unwrap().holds().len() >= 2);
        done.send(()).unwrap();
    }

    /// `freeze` is met once when the other thread has stopped, and again to let it go on.
    fn work_while_frozen(&self, freeze: &Barrier) {
        freeze.wait();
        let ((done, finished), busy) = (channel(), self.clone());
        thread::spawn(move || busy.make_every_lock_free_call(&done));
        let outcome = finished.recv_timeout(STUCK);
        freeze.wait();
        outcome.expect("the calls did not finish while the other thread was frozen");
    }
}

#[test]
fn calls_finish_while_a_thread_is_frozen_in_the_middle_of_a_swap() {
    let (busy, _events) = Busy::new(Config::default());
    let (freeze, mut attempts) = (Barrier::new(2), 0);
    thread::scope(|scope| {
        scope.spawn(|| {
            let release = |agent: &mut AgentState, _: &Pin, _: &mut _| {
                attempts += 1;
                if attempts == 1 {
                    freeze.wait();
                    freeze.wait();
                }
                agent.release(busy.tasks[1]).map(drop).ok_or(())
            };
            busy.allocator
                .shared
                .call_agent(busy.agent.slot, release)
                .unwrap()
                .unwrap();
        });
        busy.work_while_frozen(&freeze);
    });
    assert_eq!((attempts, busy.allocator.counters().swap_conflicts), (2, 1));
    assert_eq!(
        *busy.allocator.agent(busy.agent).unwrap().used(),
        bag("cpus:5")
    );
}

#[test]
fn calls_finish_while_a_round_is_frozen_between_plan_and_commit() {
    let freeze = Arc::new(Barrier::new(2));
    let theirs = Arc::clone(&freeze);
    let probe = move || {
        if thread::current().name() == Some("frozen") {
            theirs.wait();
            theirs.wait();
        }
    };
    let (busy, _events) = Busy::new(Config::default().before_commit(probe));
    busy.allocator.release(busy.tasks[1]).unwrap();
    let allocator = busy.allocator.clone();
    let frozen = thread::Builder::new().name("frozen".into());
    let round = frozen
        .spawn(move || allocator.run_round(Instant::now()))
        .unwrap();
    busy.work_while_frozen(&freeze);
    // The report changed the total meanwhile, so the frozen grant must not become an offer.
    assert_eq!(
        (
            round.join().unwrap().offers,
            busy.allocator.counters().dropped_grants
        ),
        (0, 1)
    );
    assert_eq!(busy.allocator.run_round(Instant::now()).offers, 1);
}
