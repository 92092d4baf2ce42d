//! Single calls. Each scene is built on first use, so that a filtered run builds no other.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use apportion::{
    AgentSpec, Allocator, Batch, Config, Constraint, Events, FrameworkCapability, FrameworkId,
    FrameworkSpec, HoldId, Offer, Operation, Refusal, Role, Subject, Task, Usage,
};
use criterion::{Criterion, SamplingMode};

use crate::scaled;

const AGENT: &str = "cpus:512;mem:131072;disk:4096;ports:[31000-32000]";
const TASK: &str = "cpus:1;mem:128";
/// Calls are timed this many at a time, each on its own agent, so that the clock's cost is spread.
const AGENTS_PER_BATCH: usize = 64;
const BUSY_TASKS: usize = 250;
const BUSY_FILTERS: usize = 1000;

struct Scene {
    allocator: Allocator,
    events: Events,
    now: Instant,
    /// How the names of the agents begin whose answers are timed.
    timed: &'static str,
}

fn role(index: usize) -> Role {
    format!("role-{index}").parse().unwrap()
}

fn framework(index: usize) -> FrameworkSpec {
    FrameworkSpec::new(&format!("framework-{index}"), [role(index)])
}

impl Scene {
    fn new(agents: usize, total: &str, tasks: usize) -> Self {
        let (allocator, events) = Allocator::new(Config::default().threads(1)).unwrap();
        let task = Usage::task("framework-0", role(0), TASK.parse().unwrap());
        for index in 0..agents {
            let spec = AgentSpec::new(&format!("agent-{index}"), total.parse().unwrap());
            allocator
                .add_agent(&spec.with_usage(vec![task.clone(); tasks]))
                .unwrap();
        }
        Self {
            allocator,
            events,
            now: Instant::now(),
            timed: "agent-",
        }
    }

    fn round(&mut self) -> Batch {
        self.allocator.run_round(self.now);
        self.events.try_recv().unwrap()
    }

    fn decline(&self, offer: &Offer, refusal: Refusal) {
        self.allocator
            .decline(offer.framework(), offer.id(), refusal, self.now)
            .unwrap();
    }

    /// Every framework declines every agent for an hour.
    fn filter_everything(&mut self) {
        while let batch = self.round()
            && !batch.is_empty()
        {
            batch
                .offers()
                .for_each(|offer| self.decline(offer, Refusal::lasting(Duration::from_secs(3600))));
        }
    }

    /// Each agent has this many tasks, and a live filter from this many other frameworks.
    fn busy(tasks: usize, filters: usize) -> Self {
        let mut scene = Self::new(scaled(AGENTS_PER_BATCH), AGENT, tasks);
        for index in 1..=filters {
            scene.allocator.add_framework(framework(index)).unwrap();
        }
        scene.filter_everything();
        scene.allocator.add_framework(framework(0)).unwrap();
        scene
    }

    /// Adds empty agents to a busy cluster, and times those. Its rounds leave the caches cold for
    /// the calls that follow, whichever agent they are on.
    fn empty_beside_busy() -> Self {
        let mut scene = Self::busy(BUSY_TASKS, scaled(BUSY_FILTERS));
        for index in 0..scaled(AGENTS_PER_BATCH) {
            let spec = AgentSpec::new(&format!("empty-{index}"), AGENT.parse().unwrap());
            scene.allocator.add_agent(&spec).unwrap();
        }
        scene.timed = "empty-";
        scene
    }

    /// Times `answer` alone. The rounds that make its offers, and the ends of its tasks, are not timed.
    fn time_answers(
        &mut self,
        calls: u64,
        answer: impl Fn(&Self, &Offer) -> Option<HoldId>,
    ) -> Duration {
        let (mut took, mut made, mut holds) = (Duration::ZERO, 0, Vec::new());
        while made < calls {
            let batch = self.round();
            let is_timed = |offer: &&Offer| offer.agent_name().starts_with(self.timed);
            let (timed, others): (Vec<_>, Vec<_>) = batch.offers().partition(is_timed);
            assert!(!timed.is_empty());
            let began = Instant::now();
            holds.extend(timed.iter().filter_map(|offer| answer(self, offer)));
            took += began.elapsed();
            made += timed.len() as u64;
            others
                .iter()
                .for_each(|offer| self.decline(offer, Refusal::NONE));
            holds
                .drain(..)
                .for_each(|hold| assert!(self.allocator.release(hold).is_some()));
        }
        took.mul_f64(calls as f64 / made as f64)
    }
}

fn answers(criterion: &mut Criterion) {
    let launch = [Operation::launch(Task::new(TASK.parse().unwrap()))];
    let accept = |scene: &Scene, offer: &Offer| {
        let accepted = scene.allocator.accept(
            offer.framework(),
            &[offer.id()],
            &launch,
            Refusal::NONE,
            scene.now,
        );
        Some(accepted.unwrap().holds().next().unwrap())
    };
    let claim_and_commit = |scene: &Scene, offer: &Offer| {
        let claim = scene
            .allocator
            .claim(offer.framework(), &[offer.id()])
            .unwrap();
        Some(
            claim
                .commit(&launch, Refusal::NONE, scene.now)
                .unwrap()
                .holds()
                .next()
                .unwrap(),
        )
    };
    let decline = |scene: &Scene, offer: &Offer| {
        scene.decline(offer, Refusal::NONE);
        None
    };
    let scenes: [(_, fn() -> Scene); _] = [
        ("empty", || Scene::busy(0, 0)),
        ("empty-beside-busy", Scene::empty_beside_busy),
        ("250-tasks-1000-filters", || {
            Scene::busy(BUSY_TASKS, scaled(BUSY_FILTERS))
        }),
    ];
    for (name, build) in scenes {
        let mut scene = LazyCell::new(build);
        criterion
            .bench_function(&format!("accept/{name}"), |b| {
                b.iter_custom(|calls| scene.time_answers(calls, accept))
            })
            .bench_function(&format!("claim-and-commit/{name}"), |b| {
                b.iter_custom(|calls| scene.time_answers(calls, claim_and_commit))
            })
            .bench_function(&format!("decline/{name}"), |b| {
                b.iter_custom(|calls| scene.time_answers(calls, decline))
            });
    }
}

/// Parks 50,000 agents, which the first framework has declined and the others do not want.
fn parked(frameworks: usize, others: &str) -> (Scene, FrameworkId) {
    // Frameworks without `GPU_RESOURCES` are kept from agents that have a GPU.
    let total = if others == "gated" {
        "cpus:24;mem:4096;gpus:1"
    } else {
        AGENT
    };
    let mut scene = Scene::new(scaled(50_000), total, 0);
    let first = framework(0).with_capabilities(FrameworkCapability::ALL.iter().copied());
    let first = scene.allocator.add_framework(first).unwrap();
    for index in 1..frameworks {
        let absent = vec![Constraint::exists(Subject::Attribute("absent".to_owned()))];
        let other = match others {
            "suppressed" => framework(index).with_suppressed([role(index)]),
            "constrained" => framework(index).with_constraints(role(index), [absent]),
            _ => framework(index),
        };
        scene.allocator.add_framework(other).unwrap();
    }
    scene.filter_everything();
    (scene, first)
}

/// Times the revive with the round that follows it, and then parks the agents again.
fn revive((scene, framework): &mut (Scene, FrameworkId)) -> Duration {
    let began = Instant::now();
    scene.allocator.revive(*framework, &[]).unwrap();
    let batch = scene.round();
    let took = began.elapsed();
    assert_eq!(batch.len(), scaled(50_000));
    batch
        .offers()
        .for_each(|offer| scene.decline(offer, Refusal::DEFAULT));
    scene.filter_everything();
    took
}

pub(crate) fn bench(criterion: &mut Criterion) {
    answers(criterion);
    let mut group = criterion.benchmark_group("revive");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for others in ["suppressed", "constrained", "gated"] {
        for frameworks in [10, 1000] {
            let mut scene = LazyCell::new(|| parked(scaled(frameworks), others));
            group.bench_function(format!("{others}/{frameworks}-frameworks"), |bencher| {
                bencher.iter_custom(|revives| (0..revives).map(|_| revive(&mut scene)).sum());
            });
        }
    }
}
