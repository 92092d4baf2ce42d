//! Timeouts, refusal times, and the deadline that a round reports.

use std::time::Duration;

use apportion::{Config, InverseAnswer, Refusal, RescindCause};

use super::rig::{Rig, seconds};

fn offered(config: Config) -> Rig {
    let mut rig = Rig::with(config);
    rig.framework("f", &["a"]);
    rig.agent("a1", "cpus:2");
    rig.assert_round(&["a1 a cpus:2"]);
    rig
}

fn deadline(rig: &Rig) -> Option<Duration> {
    let round = rig.allocator.run_round(rig.now);
    round.next_deadline.map(|deadline| deadline - rig.now)
}

#[test]
fn an_offer_times_out_to_the_nanosecond_and_leaves_no_filter() {
    let mut rig = offered(Config::default().offer_timeout(seconds(30)));
    assert_eq!(deadline(&rig), Some(seconds(30)));
    rig.now += seconds(30) - Duration::from_nanos(1);
    rig.assert_round(&[]);
    rig.now += Duration::from_nanos(1);
    rig.assert_round(&["a1 a cpus:2"]);
    rig.assert_rescinded(RescindCause::Timeout, &["a1 a"]);
}

#[test]
fn without_a_timeout_an_offer_stays_and_nothing_is_due() {
    let mut rig = offered(Config::default());
    rig.now += seconds(1_000_000);
    assert_eq!(deadline(&rig), None);
    rig.launch(0, "cpus:1");
}

#[test]
fn a_claim_does_not_time_out() {
    let mut rig = offered(Config::default().offer_timeout(seconds(30)));
    let offer = &rig.offers[0];
    let claim = rig.allocator.claim(offer.framework(), &[offer.id()]);
    rig.now += seconds(99);
    rig.assert_round(&[]);
    assert!(claim.unwrap().commit(&[], Refusal::NONE, rig.now).is_ok());
}

#[test]
fn offers_time_out_during_a_pause() {
    let mut rig = offered(Config::default().offer_timeout(seconds(30)));
    rig.allocator.pause();
    rig.now += seconds(30);
    rig.assert_round(&[]);
    rig.assert_rescinded(RescindCause::Timeout, &["a1 a"]);
}

fn draining(config: Config) -> Rig {
    let mut rig = offered(config);
    rig.launch(0, "cpus:2");
    rig.drain(rig.offers[0].agent());
    rig.assert_round(&[]);
    rig
}

#[test]
fn an_inverse_offer_times_out_and_is_sent_again() {
    let mut rig = draining(Config::default().offer_timeout(seconds(30)));
    let first = rig.inverse_offers[0];
    rig.now += seconds(29);
    rig.assert_round(&[]);
    assert_eq!(rig.inverse_offers, []);
    rig.now += seconds(1);
    rig.assert_round(&[]);
    rig.assert_rescinded(RescindCause::Timeout, &["inverse"]);
    assert_ne!(rig.inverse_offers[0].id, first.id);
}

#[test]
fn an_inverse_filter_is_due_without_the_intervals_floor() {
    let rig = draining(Config::default().allocation_interval(seconds(10)));
    let (offer, refusal) = (rig.inverse_offers[0], Refusal::lasting(seconds(2)));
    (rig.allocator)
        .answer_inverse_offer(
            offer.framework,
            offer.id,
            InverseAnswer::Accept,
            refusal,
            rig.now,
        )
        .unwrap();
    assert_eq!(deadline(&rig), Some(seconds(2)));
}

#[test]
fn the_deadline_is_the_end_of_the_filter_that_a_refusal_time_gives() {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    for (refuse_seconds, lasts) in [
        (0.0, None),
        (1e-10, None),
        (0.25, Some(seconds(1))),
        (7.0, Some(seconds(7))),
        (-1.0, Some(seconds(5))),
        (f64::INFINITY, Some(YEAR)),
    ] {
        let rig = offered(Config::default());
        let (offer, refusal) = (&rig.offers[0], Refusal::from_secs_f64(refuse_seconds));
        (rig.allocator
            .decline(offer.framework(), offer.id(), refusal.unwrap(), rig.now))
        .unwrap();
        assert_eq!(deadline(&rig), lasts, "{refuse_seconds}");
    }
    assert!(Refusal::from_secs_f64(f64::NAN).is_err());
}

#[test]
fn the_deadline_moves_from_one_filter_to_the_next() {
    let mut rig = offered(Config::default());
    rig.agent("a2", "cpus:2");
    rig.assert_round(&["a2 a cpus:2"]);
    rig.decline(0, 9);
    rig.decline(1, 4);
    assert_eq!(deadline(&rig), Some(seconds(4)));
    rig.now += seconds(4);
    rig.assert_round(&["a2 a cpus:2"]);
    assert_eq!(deadline(&rig), Some(seconds(5)));
}

#[test]
fn the_recovery_wait_is_due_at_its_timeout() {
    let mut rig = Rig::new();
    rig.quota("a", "cpus:1", "");
    rig.allocator.recover(10, rig.now);
    rig.framework("f", &["a"]);
    rig.agent("a1", "cpus:2");
    assert_eq!(deadline(&rig), Some(seconds(600)));
    rig.now += seconds(599);
    rig.assert_round(&[]);
    rig.now += seconds(1);
    rig.assert_round(&["a1 a cpus:2"]);
}

#[test]
fn a_guarantee_is_served_when_the_filter_in_its_way_ends() {
    let mut rig = Rig::new();
    rig.agent("a1", "cpus:4");
    rig.quota("a", "cpus:4", "");
    rig.framework("f", &["a"]);
    rig.assert_round(&["a1 a cpus:4"]);
    rig.decline(0, 5);
    rig.assert_round(&[]);
    rig.now += seconds(5);
    rig.assert_round(&["a1 a cpus:4"]);
}
