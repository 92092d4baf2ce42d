use std::time::Duration;

use crate::RequestId;
use crate::agent::AgentIndex;
use crate::policy::requests::Requests;
use crate::policy::requests::demand::Blocked;
use crate::policy::requests::fixture::{Cluster, task, wants};

fn dealt(requests: &Requests, id: RequestId) -> u64 {
    requests.get(id).unwrap().dealt
}

fn reason(requests: &Requests, id: RequestId) -> Option<Blocked> {
    requests
        .waiting
        .demand
        .parked
        .reason(requests.get(id)?.queue)
}

#[test]
fn members_take_turns_in_fair_order_and_each_serves_its_highest_priority_first() {
    let cluster = Cluster::new();
    cluster.agent("cpus:8", [task("a", "cpus:2")]);
    let low = cluster.ask(wants("a", "cpus:1").with_count(9));
    let high = cluster.ask(wants("a", "cpus:1").with_priority(1));
    let other = cluster.ask(wants("b", "cpus:1").with_count(9));
    cluster.deal(|requests, _| {
        assert_eq!([low, high, other].map(|id| dealt(requests, id)), [1, 1, 4]);
        assert_eq!(reason(requests, low), Some(Blocked::Room));
        assert!(!requests.waiting.demand.parked.has_awake());
    });
}

#[test]
fn a_turn_that_evicts_earmarks_the_room_and_waits_for_its_victims() {
    let cluster = Cluster::new();
    cluster.agent("cpus:4", [task("a", "cpus:3").with_preemptible(true)]);
    let urgent = cluster.ask(wants("a", "cpus:4").with_priority(1));
    cluster.deal(|requests, draft| {
        assert!(draft.evicted.iter().eq(&[(AgentIndex(0), 0)]));
        assert_eq!(reason(requests, urgent), Some(Blocked::Victims));
        assert_eq!(requests.earmarks().idle().get("cpus"), 1000);
    });
}

#[test]
fn a_preemptible_grant_is_undone_for_a_request_that_would_evict_it() {
    let cluster = Cluster::new();
    cluster.agent("cpus:4", []);
    cluster.agent("mem:2", [task("b", "mem:1")]);
    cluster.guarantee("b", "cpus:4");
    let borrower = cluster.ask(wants("a", "cpus:4").with_preemptible(true));
    let owner = cluster.ask(wants("b", "cpus:4"));
    cluster.deal(|requests, draft| {
        assert_eq!([borrower, owner].map(|id| dealt(requests, id)), [0, 1]);
        assert!(draft.evicted.is_empty());
    });
}

#[test]
fn only_the_oldest_overdue_request_saves_up_on_the_one_agent() {
    let mut cluster = Cluster::new();
    cluster.agent("cpus:4", [task("x", "cpus:3")]);
    let never = cluster.ask(wants("a", "cpus:5"));
    let older = cluster.ask(wants("b", "cpus:4"));
    cluster.now += Duration::from_secs(1);
    cluster.ask(wants("a", "cpus:3"));
    cluster.deal(|requests, _| assert!(requests.earmarks().is_empty()));
    cluster.now += Duration::from_secs(59);
    cluster.deal(|requests, _| assert_eq!(requests.earmarks().iter().count(), 1));
    cluster.now += Duration::from_secs(1);
    cluster.deal(|requests, _| {
        assert!(
            requests
                .earmarks()
                .iter()
                .map(|earmark| earmark.request())
                .eq([older])
        );
        assert_eq!(requests.earmarks().idle().get("cpus"), 1000);
        assert_eq!(
            reason(requests, never),
            Some(Blocked::Never(Default::default()))
        );
    });
}
