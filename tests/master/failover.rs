//! A new leader, built from nothing but what the agents know.

use std::time::{Duration, Instant};

use apportion::{
    AgentSnapshot, AgentSpec, Allocator, Config, Events, FrameworkSpec, Hold, Offer, OfferError,
    Operation, Refusal, Resources, Task, Usage,
};
use serde_json::json;

use super::harness::{TestMaster, agents, settings};
use super::http::PATIENCE;
use super::messages::{bag, id, launch, reserved, task, verdict};

/// What an agent says when it finds a new master.
fn registration(agent: AgentSnapshot) -> AgentSpec {
    let running = |hold: &Hold| {
        Usage::task(
            hold.framework_name(),
            hold.role().clone(),
            hold.resources().clone(),
        )
        .named(hold.name().unwrap())
    };
    AgentSpec::new(agent.name(), agent.total().clone())
        .with_info(agent.info().clone())
        .with_usage(agent.holds().iter().map(running))
}

fn totals(allocator: &Allocator) -> Vec<(Resources, Resources)> {
    let agents = allocator.agents();
    agents
        .map(|agent| (agent.total().clone(), agent.used().clone()))
        .collect()
}

async fn offers(events: &mut Events, count: usize) -> Vec<Offer> {
    let mut offers = Vec::new();
    while offers.len() < count {
        let batch = tokio::time::timeout(PATIENCE, events.recv_async()).await;
        offers.extend(batch.unwrap().unwrap().offers().cloned());
    }
    offers.sort_by_key(Offer::agent);
    offers
}

#[tokio::test]
async fn an_allocator_of_a_higher_term_refuses_old_offers_and_has_the_same_totals() {
    let lead = |term, agents: Vec<AgentSpec>| {
        tokio::task::spawn_blocking(move || {
            let (allocator, events) = Allocator::new(Config::default().term(term)).unwrap();
            agents
                .iter()
                .for_each(|agent| drop(allocator.add_agent(agent).unwrap()));
            let web = allocator.add_framework(FrameworkSpec::new("web", ["web".parse().unwrap()]));
            let driver = allocator.spawn_driver(Duration::from_millis(1)).unwrap();
            (allocator, events, web.unwrap(), driver)
        })
    };
    let work = [
        Operation::reserve(reserved("mem:64", "web")),
        Operation::launch(Task::new(bag("cpus:1")).named("t")),
    ];
    let (old, mut events, web, _driver) = lead(1, agents(3)).await.unwrap();
    for offer in offers(&mut events, 3).await {
        let accepted = old.accept(web, &[offer.id()], &work, Refusal::NONE, Instant::now());
        assert!(accepted.unwrap().results().iter().all(Result::is_ok));
    }
    let outstanding = offers(&mut events, 3).await;
    old.shutdown();

    let (new, mut events, web, _driver) = lead(2, old.agents().map(registration).collect())
        .await
        .unwrap();
    for (stale, fresh) in outstanding.iter().zip(offers(&mut events, 3).await) {
        let refused = new.accept(web, &[stale.id()], &work, Refusal::NONE, Instant::now());
        assert!(
            matches!(refused, Err(OfferError::Stale { .. })),
            "{refused:?}"
        );
        assert_eq!(fresh.resources(), stale.resources());
    }
    assert_eq!(totals(&new), totals(&old));
}

#[test]
fn a_framework_finds_its_tasks_at_the_next_master_but_not_its_offers() {
    let (first, own) = (TestMaster::with_one_agent(), json!({"id": id("web")}));
    let mut scheduler = first.subscribe(own.clone());
    scheduler.run("t", "cpus:1");
    let (stale, old) = (scheduler.offer(), first.allocator.clone());
    drop(first);
    assert_eq!(scheduler.rest(), [""; 0]);

    let second = TestMaster::in_term(
        2,
        settings(),
        &old.agents().map(registration).collect::<Vec<_>>(),
    );
    assert_eq!(second.get("/state")["frameworks"][0]["recovered"], true);
    let mut scheduler = second.subscribe(own);
    scheduler.accept(&stale, &[launch([task("u", &stale, "cpus:1")])]);
    assert_eq!(
        verdict(&scheduler.status("u")),
        ("TASK_LOST", "REASON_INVALID_OFFERS")
    );
    assert_eq!(second.used(), bag("cpus:1"));
    scheduler.call("KILL", json!({"task_id": id("t")}));
    scheduler.expect("t", "TASK_KILLED");
    assert!(second.used().is_empty());
}
