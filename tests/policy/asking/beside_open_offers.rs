//! Requests in one fair order with open offers: back-off, and taking what goes unanswered.

use apportion::{Config, Refusal, RescindCause};

use super::{gang, task, wants};
use crate::policy::rig::{Rig, seconds};

/// `idle` declines whatever it is offered, for no time. Returns whether it got the only free agent.
fn idle_wins(rig: &mut Rig) -> bool {
    let [(place, _)] = rig.round().try_into().unwrap();
    let offer = rig.offers.len() - 1;
    rig.decline(offer, 0);
    place == "a1 idle"
}

/// `idle` holds nothing, so by shares it is always ahead of `busy`.
fn idle_and_busy(config: Config) -> Rig {
    let rig = Rig::with(config);
    rig.running("a0", "cpus:1", [task("busy", "cpus:1")]);
    rig.agent("a1", "cpus:1");
    rig.framework("idle", &["idle"]);
    rig
}

#[test]
fn a_decliner_stands_behind_requests_for_a_period_that_doubles_until_it_revives() {
    let mut rig = idle_and_busy(Config::default());
    rig.ask(wants("busy", "cpus:1"));
    for period in [30, 60, 120] {
        assert!(idle_wins(&mut rig));
        assert!(!idle_wins(&mut rig));
        rig.now += seconds(period - 1);
        assert!(!idle_wins(&mut rig));
        rig.now += seconds(1);
    }
    assert!(idle_wins(&mut rig) && !idle_wins(&mut rig));
    rig.allocator.revive(rig.team("idle"), &[]).unwrap();
    assert!(idle_wins(&mut rig) && !idle_wins(&mut rig));
    rig.now += seconds(30);
    assert!(idle_wins(&mut rig));
}

#[test]
fn a_timeout_backs_a_member_off_and_a_launch_does_not() {
    let mut rig = idle_and_busy(Config::default().offer_timeout(seconds(5)));
    rig.ask(wants("busy", "cpus:1"));
    rig.assert_round(&["a1 idle cpus:1"]);
    rig.release(rig.launch(0, "cpus:1"));
    rig.assert_round(&["a1 idle cpus:1"]);
    rig.now += seconds(5);
    rig.assert_round(&["a1 busy cpus:1"]);
    rig.assert_rescinded(RescindCause::Timeout, &["a1 idle"]);
}

#[test]
fn only_with_the_setting_does_a_decliner_stand_behind_open_offers() {
    for (config, backs_off) in [
        (Config::default(), false),
        (Config::default().back_off(seconds(7)), true),
    ] {
        let mut rig = idle_and_busy(config);
        rig.allocator.revive(rig.team("busy"), &[]).unwrap();
        assert!(idle_wins(&mut rig));
        assert_eq!(idle_wins(&mut rig), !backs_off);
        rig.now += seconds(7);
        assert!(idle_wins(&mut rig));
    }
}

#[test]
fn two_insatiable_members_of_either_kind_end_within_a_task_of_equal_shares() {
    for decliners in [0, 1, 7, 40] {
        for (agents, cpus) in [(20, 1), (10, 4), (3, 16)] {
            let mut rig = Rig::new();
            (0..agents).for_each(|at| _ = rig.agent(&format!("a{at}"), &format!("cpus:{cpus}")));
            (0..decliners)
                .for_each(|at| _ = rig.framework(&format!("idle{at}"), &[&format!("idle{at}")]));
            rig.framework("open", &["open"]);
            rig.ask(wants("asker", "cpus:1").with_count(1000));
            let (mut open, mut asked) = (0_usize, 0_usize);
            for _ in 0..300 {
                let first = rig.offers.len();
                rig.round();
                for (at, offer) in rig.offers.iter().enumerate().skip(first) {
                    match offer.role().as_str() {
                        "asker" => {
                            asked += rig
                                .allocator
                                .launch(offer.framework(), offer.id(), offer.tasks(), rig.now)
                                .unwrap()
                                .len()
                        }
                        "open" => {
                            rig.launch(at, "cpus:1");
                            open += 1;
                        }
                        _ => rig.decline(at, 5),
                    }
                }
                rig.now += seconds(1);
                if open + asked == agents * cpus {
                    break;
                }
            }
            assert!(
                open + asked == agents * cpus && open.abs_diff(asked) <= 1,
                "{open} and {asked} tasks on {agents} agents of {cpus}, beside {decliners}"
            );
        }
    }
}

/// `hoarder` has an offer of all of `a1` that it may have.
fn hoarded(prepare: impl FnOnce(&Rig)) -> Rig {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    rig.framework("hoarder", &["hoarder"]);
    prepare(&rig);
    assert_eq!(rig.round().len(), 1);
    rig.allocator.suppress(rig.team("hoarder"), &[]).unwrap();
    rig
}

#[test]
fn a_request_takes_an_unanswered_offer_and_a_late_accept_is_refused() {
    let mut rig = hoarded(|_| ());
    rig.ask(wants("a", "cpus:3"));
    let round = rig.allocator.run_round(rig.now);
    assert_eq!(
        (round.offers, round.next_deadline),
        (0, Some(rig.now + seconds(1)))
    );
    rig.now += seconds(1);
    rig.assert_round(&["a1 a cpus:3"]);
    rig.assert_rescinded(RescindCause::Taken, &["a1 hoarder"]);
    let late = rig.allocator.accept(
        rig.team("hoarder"),
        &[rig.offers[0].id()],
        &[],
        Refusal::NONE,
        rig.now,
    );
    assert_eq!(late.unwrap_err().cause(), Some(RescindCause::Taken));
}

#[test]
fn a_claim_is_never_taken() {
    let mut rig = hoarded(|_| ());
    let claim = rig
        .allocator
        .claim(rig.team("hoarder"), &[rig.offers[0].id()])
        .unwrap();
    rig.ask(wants("a", "cpus:3"));
    rig.now += seconds(3600);
    rig.assert_offers(&[]);
    drop(claim);
    rig.assert_offers(&["a1 a cpus:3"]);
}

#[test]
fn nothing_is_taken_from_a_member_that_is_ahead_or_while_something_else_is_free() {
    let mut rig = hoarded(|_| ());
    let [large] = rig.running("a2", "mem:8", [task("a", "mem:8")]);
    rig.agent("a3", "cpus:1");
    rig.ask(wants("a", "cpus:3"));
    rig.ask(wants("b", "cpus:1"));
    rig.now += seconds(1);
    rig.assert_offers(&["a3 b cpus:1"]);
    rig.assert_rescinded(RescindCause::Taken, &[]);
    rig.release(large);
    rig.assert_offers(&["a1 a cpus:3"]);
}

#[test]
fn hoarding_all_that_guarantees_leave_does_not_stop_a_request() {
    let mut rig = hoarded(|rig| rig.quota("owner", "cpus:1", ""));
    rig.ask(wants("a", "cpus:1").with_count(4));
    rig.assert_offers(&[]);
    rig.now += seconds(1);
    rig.assert_offers(&["a1 a cpus:3"]);
}

#[test]
fn hoarding_a_shared_limit_does_not_stop_a_request_that_fits() {
    let mut rig = Rig::new();
    rig.quota("p", "", "cpus:3");
    (1..=3).for_each(|at| _ = rig.agent(&format!("a{at}"), "cpus:1"));
    let hoarder = rig.framework("hoarder", &["p/hoarder"]);
    assert_eq!(rig.round().len(), 3);
    rig.allocator.suppress(hoarder, &[]).unwrap();
    rig.ask(wants("p/a", "cpus:2"));
    rig.now += seconds(1);
    rig.assert_offers(&[]);
    rig.assert_rescinded(RescindCause::Taken, &[]);
    rig.agent("a4", "cpus:8");
    rig.assert_offers(&["a4 p/a cpus:2"]);
    rig.assert_rescinded(RescindCause::Taken, &["a1 p/hoarder", "a2 p/hoarder"]);
}

#[test]
fn a_gang_takes_as_many_unanswered_offers_as_it_needs() {
    let mut rig = Rig::new();
    (1..=3).for_each(|at| _ = rig.agent(&format!("a{at}"), "cpus:1"));
    rig.framework("hoarder", &["hoarder"]);
    rig.round();
    rig.ask(gang("a", 2, "cpus:1"));
    rig.assert_offers(&[]);
    rig.now += seconds(1);
    rig.assert_offers(&["a1 a cpus:1", "a2 a cpus:1"]);
    rig.assert_rescinded(RescindCause::Taken, &["a1 hoarder", "a2 hoarder"]);
}

#[test]
fn a_gang_takes_every_offer_it_needs_though_its_first_copy_puts_it_behind() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    rig.framework("hung", &["h"]);
    rig.assert_round(&["a1 h cpus:4"]);
    rig.allocator
        .suppress(rig.offers[0].framework(), &[])
        .unwrap();
    // Free room comes first, and one copy is as much as the offer.
    rig.agent("a2", "cpus:8");
    rig.now += seconds(1);
    rig.ask(gang("z", 3, "cpus:4"));
    rig.assert_offers(&["a1 z cpus:4", "a2 z cpus:8"]);
    rig.assert_rescinded(RescindCause::Taken, &["a1 h"]);
}

#[test]
fn what_an_open_offer_does_for_a_parents_guarantee_is_no_longer_held_back_from_requests() {
    let mut rig = Rig::new();
    rig.agent("a0", "cpus:3;mem:64");
    rig.agent("a1", "cpus:3");
    rig.quota("a", "cpus:3;mem:64", "");
    rig.quota("a/x", "mem:64", "");
    rig.quota("b", "cpus:1", "");
    rig.framework("open", &["a/x"]);
    rig.ask(wants("c", "cpus:2"));
    rig.assert_round(&["a0 a/x cpus:3;mem:64", "a1 c cpus:2"]);
}
