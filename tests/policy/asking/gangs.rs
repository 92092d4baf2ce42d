//! Copies that are offered, and launched, all or none.

use apportion::{
    Claim, Config, LaunchError, OfferError, Operation, Placement, Refusal, Report, RescindCause,
    Task,
};

use super::{gang, launches, task};
use crate::policy::rig::{Rig, bag};

const BOTH: &[&str] = &["a1 a cpus:4", "a2 a cpus:4"];

fn offered_on_two_agents() -> Rig {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    rig.agent("a2", "cpus:4");
    rig.ask(gang("a", 2, "cpus:4"));
    rig.assert_offers(BOTH);
    rig
}

fn tasks(rig: &Rig) -> usize {
    rig.allocator
        .agents()
        .map(|agent| agent.holds().len())
        .sum()
}

#[test]
fn a_gang_holds_nothing_until_all_of_it_fits() {
    let mut rig = Rig::new();
    let [other] = rig.running("a1", "cpus:4", [task("x", "cpus:2")]);
    rig.agent("a2", "cpus:2");
    rig.ask(gang("a", 3, "cpus:2"));
    rig.ask(gang("b", 3, "cpus:2"));
    rig.assert_offers(&[]);
    rig.release(other);
    rig.assert_offers(&["a1 a cpus:4", "a2 a cpus:2"]);
    rig.launch_latest(2)
        .into_iter()
        .for_each(|task| rig.release(task));
    rig.assert_offers(&["a1 b cpus:4", "a2 b cpus:2"]);
}

#[test]
fn a_limit_counts_the_whole_gang() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:8");
    rig.quota("a", "", "cpus:3");
    rig.ask(gang("a", 2, "cpus:2"));
    rig.assert_offers(&[]);
    rig.quota("a", "", "cpus:4");
    rig.assert_offers(&["a1 a cpus:4"]);
}

#[test]
fn same_keeps_copies_to_one_value_and_apart_gives_each_its_own() {
    let three = || gang("a", 3, "cpus:1");
    let cases: [(_, &[&str]); 5] = [
        (three().with_same("rack"), &["a2 a cpus:1", "a3 a cpus:2"]),
        (
            three().with_apart("rack"),
            &["a1 a cpus:1", "a2 a cpus:1", "a4 a cpus:1"],
        ),
        (three().with_same("rack").with_apart("hostname"), &[]),
        (
            gang("a", 2, "cpus:1")
                .with_same("rack")
                .with_apart("hostname"),
            &["a2 a cpus:1", "a3 a cpus:1"],
        ),
        (three().with_same("row"), &[]),
    ];
    for (request, expected) in cases {
        let mut rig = Rig::new();
        let agents = [
            ("a0", "cpus:9", ""),
            ("a1", "cpus:1", "rack:x"),
            ("a2", "cpus:1", "rack:y"),
            ("a3", "cpus:2", "rack:y"),
            ("a4", "cpus:2", "rack:z"),
        ];
        for (name, total, attributes) in agents {
            rig.agent_with(name, total, attributes);
        }
        rig.ask(request);
        rig.assert_offers(expected);
    }
}

#[test]
fn spread_goes_round_the_agents() {
    let mut rig = Rig::with(Config::default().placement(Placement::Spread));
    rig.agent("a1", "cpus:8");
    rig.agent("a2", "cpus:8");
    rig.ask(gang("a", 4, "cpus:2"));
    rig.assert_offers(BOTH);
}

#[test]
fn when_one_offer_ends_all_do_and_the_gang_is_offered_again() {
    let mut rig = offered_on_two_agents();
    rig.decline(0, 0);
    rig.assert_offers(BOTH);
    rig.assert_rescinded(RescindCause::GangBroken, &["a2 a"]);
    rig.allocator.remove_agent(rig.named("a1")).unwrap();
    rig.assert_offers(&[]);
    assert_eq!(rig.allocator.metrics(rig.now).outstanding_offers, 0);
}

#[test]
fn a_gang_is_offered_again_after_a_report_has_broken_it() {
    let mut rig = offered_on_two_agents();
    let report = Report::new(rig.offers[1].version().epoch(), 1, bag("cpus:5"));
    rig.allocator.report(rig.named("a2"), &report).unwrap();
    rig.assert_offers(BOTH);
}

#[test]
fn no_call_launches_part_of_a_gang() {
    let calls: [fn(&Rig) -> LaunchError; 4] = [
        |rig| {
            rig.allocator
                .launch(
                    rig.team("a"),
                    rig.offers[0].id(),
                    rig.offers[0].tasks(),
                    rig.now,
                )
                .unwrap_err()
        },
        |rig| {
            rig.allocator
                .accept_all(
                    rig.team("a"),
                    &[launches(&rig.offers[0])],
                    Refusal::NONE,
                    rig.now,
                )
                .unwrap_err()
        },
        |rig| {
            let (offer, operations) = launches(&rig.offers[0]);
            rig.allocator
                .accept(rig.team("a"), &[offer], &operations, Refusal::NONE, rig.now)
                .unwrap_err()
                .into()
        },
        |rig| {
            let (offer, operations) = launches(&rig.offers[0]);
            let claim = rig.allocator.claim(rig.team("a"), &[offer]).unwrap();
            claim
                .commit(&operations, Refusal::NONE, rig.now)
                .unwrap_err()
                .into()
        },
    ];
    for call in calls {
        let mut rig = offered_on_two_agents();
        assert_eq!(
            call(&rig),
            OfferError::PartOfGang(rig.offers[0].id()).into()
        );
        rig.assert_offers(BOTH);
    }
}

#[test]
fn a_launch_that_fails_on_the_second_agent_undoes_the_first() {
    let mut rig = offered_on_two_agents();
    let too_large = (
        rig.offers[1].id(),
        vec![Operation::launch(Task::new(bag("cpus:5")))],
    );
    let refused = rig.allocator.accept_all(
        rig.team("a"),
        &[launches(&rig.offers[0]), too_large],
        Refusal::NONE,
        rig.now,
    );
    assert!(
        matches!(refused, Err(LaunchError::Operation { offer, .. }) if offer == rig.offers[1].id())
    );
    assert_eq!((tasks(&rig), rig.allocator.counters().launches), (0, 0));
    rig.assert_offers(BOTH);
}

#[test]
fn accept_all_takes_open_offers_of_several_agents() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    rig.agent("a2", "cpus:4");
    let framework = rig.framework("a", &["a"]);
    rig.assert_offers(BOTH);
    let one_task = vec![Operation::launch(Task::new(bag("cpus:1")))];
    let parts: Vec<_> = rig
        .offers
        .iter()
        .map(|offer| (offer.id(), one_task.clone()))
        .collect();
    rig.allocator
        .accept_all(framework, &parts, Refusal::NONE, rig.now)
        .unwrap();
    rig.assert_offers(&["a1 a cpus:3", "a2 a cpus:3"]);
}

#[test]
fn claims_are_committed_all_or_none_on_another_thread() {
    for is_spoiled in [false, true] {
        let mut rig = offered_on_two_agents();
        let claim = |(offer, operations)| {
            (
                rig.allocator.claim(rig.team("a"), &[offer]).unwrap(),
                operations,
            )
        };
        let (claims, now): (Vec<_>, _) = (
            rig.offers.iter().map(launches).map(claim).collect(),
            rig.now,
        );
        rig.assert_offers(&[]);
        if is_spoiled {
            rig.allocator.remove_agent(rig.named("a2")).unwrap();
        }
        let committed = std::thread::spawn(move || Claim::commit_all(claims, Refusal::NONE, now))
            .join()
            .unwrap();
        assert_eq!(committed.is_err(), is_spoiled);
        assert_eq!(
            (tasks(&rig), rig.allocator.metrics(now).claims),
            (if is_spoiled { 0 } else { 2 }, 0)
        );
        let waiting: u32 = rig
            .allocator
            .requests()
            .map(|request| request.waiting())
            .sum();
        assert_eq!(waiting, if is_spoiled { 2 } else { 0 });
    }
}
