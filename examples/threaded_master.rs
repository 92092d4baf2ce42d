//! A small master: the driver runs rounds, one thread routes events, and each framework answers
//! its own offers on its own thread, with no lock between them.
//!
//! Run it with `cargo run --example threaded_master`.

use std::collections::HashMap;
use std::error::Error;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use apportion::{
    AgentSpec, Allocator, Config, Event, FrameworkId, FrameworkSpec, Offer, Operation, Refusal,
    Resources, Task,
};

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

const TASKS_EACH: usize = 10;

fn main() -> Outcome {
    let (allocator, mut events) = Allocator::new(Config::default())?;
    for number in 0..4 {
        let total = "cpus:8;mem:8192".parse()?;
        allocator.add_agent(&AgentSpec::new(&format!("agent-{number}"), total))?;
    }

    let mut inboxes = HashMap::new();
    let mut frameworks = Vec::new();
    for name in ["web", "batch", "analytics"] {
        let id = allocator.add_framework(FrameworkSpec::new(name, [name.parse()?]))?;
        let (inbox, offers) = mpsc::channel();
        inboxes.insert(id, inbox);
        let allocator = allocator.clone();
        frameworks.push(thread::spawn(move || {
            run_framework(&allocator, name, id, &offers)
        }));
    }

    let _driver = allocator.spawn_driver(Duration::from_millis(1))?;
    let router = thread::spawn(move || {
        while let Ok(batch) = events.recv() {
            for event in batch {
                if let Event::Offer(offer) = event {
                    // A framework that has left no longer listens, and its offers have ended.
                    let _ = inboxes[&offer.framework()].send(offer);
                }
            }
        }
    });

    for framework in frameworks {
        framework.join().expect("a framework panicked")?;
    }
    for agent in allocator.agents() {
        println!(
            "{} runs {} tasks, and has {} free",
            agent.name(),
            agent.holds().len(),
            agent.free()
        );
    }
    allocator.shutdown();
    router.join().expect("the router panicked");
    Ok(())
}

/// Launches one task on each offer until it has enough, and then steps aside.
fn run_framework(
    allocator: &Allocator,
    name: &str,
    id: FrameworkId,
    offers: &mpsc::Receiver<Offer>,
) -> Outcome {
    let needs: Resources = "cpus:1;mem:512".parse()?;
    let launch = [Operation::launch(Task::new(needs.clone()))];
    let mut launched = 0;
    while launched < TASKS_EACH {
        let offer = offers.recv()?;
        if !offer.resources().contains(&needs) {
            allocator.decline(id, offer.id(), Refusal::DEFAULT, Instant::now())?;
            continue;
        }
        // An offer can go stale on its way here. That is no failure: another will come.
        match allocator.accept(id, &[offer.id()], &launch, Refusal::NONE, Instant::now()) {
            Ok(accepted) => launched += accepted.holds().count(),
            Err(refused) => println!("{name}: {refused}"),
        }
    }
    println!("{name} has launched {launched} tasks");
    // This takes back the offers that it still holds. Its tasks stay.
    Ok(allocator.deactivate_framework(id)?)
}
