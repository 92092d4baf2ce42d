//! Agents that share their GPUs by device.

use apportion::{AgentSpec, HoldId, Report, Task, Usage};

use super::{amounts, preemptible, task, wants};
use crate::policy::rig::{Rig, bag, capable, seconds};

fn sharing<const N: usize>(total: &str, tasks: [Usage; N]) -> (Rig, [HoldId; N]) {
    let rig = Rig::new();
    rig.team("a");
    let spec = AgentSpec::new("a1", bag(total))
        .with_shared_gpus(true)
        .with_usage(tasks);
    let holds = rig
        .allocator
        .add_agent(&spec)
        .unwrap()
        .holds()
        .try_into()
        .unwrap();
    (rig, holds)
}

fn free_thousandths(rig: &Rig) -> Vec<i64> {
    let free = rig.allocator.agent(rig.named("a1")).unwrap().free_gpus();
    free.into_iter().map(|amount| amount.millis()).collect()
}

fn report(rig: &Rig, total: &str) {
    let agent = rig.allocator.agent(rig.named("a1")).unwrap();
    let report = Report::new(agent.version().epoch(), agent.last_report() + 1, bag(total));
    rig.allocator.report(agent.id(), &report).unwrap();
}

#[test]
fn a_part_lies_within_one_device_and_a_whole_gpu_is_untouched() {
    let (mut rig, []) = sharing("gpus:3", []);
    rig.ask(wants("a", "gpus:0.6").with_count(2));
    rig.assert_offers(&["a1 a gpus:1.2"]);
    rig.launch_latest(1);
    rig.ask(wants("a", "gpus:1"));
    rig.assert_offers(&["a1 a gpus:1"]);
    assert_eq!(
        (rig.offers[1].gpus(), free_thousandths(&rig)),
        (vec![2], vec![400, 400, 0])
    );
    rig.ask(wants("a", "gpus:0.5"));
    rig.assert_offers(&[]);
    assert_eq!(
        rig.allocator.metrics(rig.now).roles[0].held,
        amounts("gpus:2.2")
    );
}

#[test]
fn quota_counts_the_part_that_is_held() {
    let (mut rig, []) = sharing("gpus:2", []);
    rig.quota("a", "", "gpus:1");
    rig.ask(wants("a", "gpus:0.3").with_count(9));
    rig.assert_offers(&["a1 a gpus:0.9"]);
}

#[test]
fn an_agent_that_does_not_share_takes_no_part() {
    let mut rig = Rig::new();
    rig.agent("a1", "gpus:2");
    rig.ask(wants("a", "gpus:0.5"));
    rig.assert_offers(&[]);
}

#[test]
fn an_open_offer_holds_only_untouched_gpus() {
    let (mut rig, _) = sharing("cpus:1;gpus:3", [task("a", "gpus:0.1").on_gpus([1])]);
    rig.register(capable("open", &["open"]));
    rig.assert_offers(&["a1 open cpus:1;gpus:2"]);
    assert_eq!(rig.offers[0].gpus(), [0, 2]);
    let outside = Task::new(bag("gpus:0.5")).on_gpus([1]);
    assert!(
        rig.allocator
            .launch(rig.team("open"), rig.offers[0].id(), [outside], rig.now)
            .is_err()
    );
    assert_eq!(free_thousandths(&rig), [1000, 900, 1000]);
}

#[test]
fn usage_that_overfills_a_device_is_refused() {
    let usage = [0, 0].map(|device| task("a", "gpus:0.6").on_gpus([device]));
    let spec = AgentSpec::new("a1", bag("gpus:2"))
        .with_shared_gpus(true)
        .with_usage(usage);
    let refused = Rig::new()
        .allocator
        .add_agent(&spec)
        .unwrap_err()
        .to_string();
    assert!(refused.contains("usage 2: GPU 0 has no room"), "{refused}");
}

#[test]
fn a_device_that_leaves_and_returns_still_has_its_task() {
    let (mut rig, [first, second]) = sharing(
        "gpus:2",
        [0, 1].map(|device| task("a", "gpus:0.6").on_gpus([device])),
    );
    rig.ask(wants("a", "gpus:0.5").with_count(9));
    report(&rig, "gpus:1");
    rig.assert_offers(&[]);
    report(&rig, "gpus:2");
    rig.assert_offers(&[]);
    assert_eq!(free_thousandths(&rig), [400, 400]);
    report(&rig, "gpus:1");
    rig.release(second);
    rig.assert_offers(&[]);
    rig.release(first);
    rig.assert_offers(&["a1 a gpus:1"]);
    assert_eq!(
        (rig.offers[0].gpus(), free_thousandths(&rig)),
        (vec![0], vec![0])
    );
}

#[test]
fn an_eviction_frees_one_device_and_not_a_part_of_each() {
    let part = |device, priority| preemptible("a", "gpus:0.5", priority).on_gpus([device]);
    let (mut rig, [first, second, ..]) =
        sharing("gpus:2", [part(0, 0), part(0, 1), part(1, 0), part(1, 2)]);
    rig.ask(wants("a", "gpus:1").with_priority(3));
    rig.assert_evicts(&[first, second]);
    rig.release(first);
    rig.ask(wants("b", "gpus:0.5"));
    rig.assert_evicts(&[]);
    rig.release(second);
    rig.assert_offers(&["a1 a gpus:1"]);
}

#[test]
fn reserved_gpus_are_devices_and_revocable_ones_are_not() {
    let (rig, []) = sharing("gpus:1;gpus(a):2", []);
    assert_eq!(free_thousandths(&rig), [1000; 3]);
    rig.allocator
        .estimate_revocable(rig.named("a1"), &bag("gpus:4"))
        .unwrap();
    assert_eq!(free_thousandths(&rig), [1000; 3]);
}

#[test]
fn a_request_saves_up_on_the_device_that_is_nearest_to_free() {
    let part = |device, amount| task("a", amount).on_gpus([device]);
    let (mut rig, [_, smallest, _]) = sharing(
        "gpus:3",
        [
            part(0, "gpus:0.9"),
            part(1, "gpus:0.2"),
            part(2, "gpus:0.3"),
        ],
    );
    rig.ask(wants("large", "gpus:1"));
    rig.assert_offers(&[]);
    rig.now += seconds(60);
    rig.assert_offers(&[]);
    rig.ask(wants("a", "gpus:0.1"));
    rig.assert_offers(&["a1 a gpus:0.1"]);
    assert_eq!(rig.offers[0].gpus(), [0]);
    rig.release(smallest);
    rig.assert_offers(&["a1 large gpus:1"]);
    assert_eq!(rig.offers[1].gpus(), [1]);
}
