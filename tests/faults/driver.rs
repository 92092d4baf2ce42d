//! The thread that runs rounds.

use std::time::{Duration, Instant};

use apportion::*;

use super::{next_events, next_offer, wait_until};
use crate::support::*;

const MOMENT: Duration = Duration::from_millis(20);

fn driven(config: Config) -> (Rig, Driver, AgentId, FrameworkId) {
    let (rig, agent, f) = Rig::with(config).and_serving(bag("cpus:4"));
    let driver = rig.spawn_driver(Duration::ZERO).unwrap();
    (rig, driver, agent, f)
}

#[test]
fn no_release_is_missed_however_it_falls_against_the_drivers_sleep() {
    let (mut rig, _driver, ..) = driven(Config::default());
    for attempt in 0..300 {
        let offer = next_offer(&mut rig.events);
        let task = rig.spend(&offer, &[launch(bag("cpus:4"))])[0].holds()[0];
        (0..attempt * 20).for_each(|_| std::hint::spin_loop());
        assert!(rig.release(task).is_some());
    }
}

#[test]
fn every_call_that_makes_resources_wanted_wakes_the_driver() {
    type Call = fn(&Rig, AgentId, FrameworkId);
    fn limit(rig: &Rig, text: &str) {
        rig.force_quotas([(
            role("a"),
            Quota::default().with_limits(text.parse().unwrap()),
        )])
        .unwrap();
    }
    let blocks_and_lifts: [(Call, Call); 7] = [
        (
            |rig, _, f| rig.suppress(f, &[]).unwrap(),
            |rig, _, f| rig.revive(f, &[]).unwrap(),
        ),
        (
            |rig, _, f| rig.deactivate_framework(f).unwrap(),
            |rig, _, f| rig.activate_framework(f).unwrap(),
        ),
        (
            |rig, agent, _| _ = rig.deactivate_agent(agent),
            |rig, agent, _| _ = rig.activate_agent(agent),
        ),
        (
            |rig, agent, _| rig.tell(agent, bag(""), 0, &[]),
            |rig, agent, _| rig.tell(agent, bag("cpus:4"), 0, &[]),
        ),
        (|rig, _, _| rig.pause(), |rig, _, _| rig.resume()),
        (
            |rig, _, _| rig.set_whitelist(Some(&[])),
            |rig, _, _| rig.set_whitelist(None),
        ),
        (
            |rig, _, _| limit(rig, "cpus:0"),
            |rig, _, _| limit(rig, "cpus:4"),
        ),
    ];
    for (block, lift) in blocks_and_lifts {
        let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
        block(&rig, agent, f);
        let _driver = rig.spawn_driver(Duration::ZERO).unwrap();
        assert!(rig.events.recv_timeout(MOMENT).unwrap().is_empty());
        lift(&rig, agent, f);
        assert_eq!(next_offer(&mut rig.events).resources(), &bag("cpus:4"));
    }
}

#[test]
fn the_driver_wakes_when_a_filter_ends() {
    let (mut rig, _driver, ..) = driven(Config::default().allocation_interval(MOMENT));
    let offer = next_offer(&mut rig.events);
    rig.now = Instant::now();
    rig.refuse(&offer, MOMENT);
    next_offer(&mut rig.events);
    assert!(rig.now.elapsed() >= MOMENT);
}

#[test]
fn the_driver_wakes_when_an_offer_times_out() {
    let (mut rig, ..) =
        Rig::with(Config::default().offer_timeout(MOMENT)).and_serving(bag("cpus:4"));
    let offer = rig.offer();
    let _driver = rig.spawn_driver(Duration::ZERO).unwrap();
    let Event::Rescind(rescind) = next_events(&mut rig.events)[0] else {
        panic!("expected a rescind")
    };
    assert_eq!(
        (rescind.offer, rescind.cause),
        (offer.id(), RescindCause::Timeout)
    );
}

#[test]
fn an_idle_driver_runs_no_rounds() {
    let (mut rig, _driver, ..) = driven(Config::default());
    next_offer(&mut rig.events);
    std::thread::sleep(5 * MOMENT);
    // One round made the offer, and another may have answered the wake-ups of the set-up.
    assert!(rig.counters().rounds <= 2, "{:?}", rig.counters());
}

#[test]
fn catching_up_with_the_events_wakes_the_driver() {
    let (mut rig, ..) = Rig::with(Config::default().max_backlog(0)).and_serving(bag("cpus:4"));
    rig.run_round(rig.now);
    let late = rig.add("late", bag("cpus:4"));
    let _driver = rig.spawn_driver(Duration::ZERO).unwrap();
    std::thread::sleep(MOMENT);
    assert_eq!(rig.free(late), bag("cpus:4"));
    rig.drain();
    wait_until(|| rig.free(late).is_empty());
}

#[test]
fn there_is_one_driver_at_a_time_and_dropping_it_stops_it_even_in_its_pause() {
    let (mut rig, ..) = Rig::serving(bag("cpus:4"));
    let driver = rig.spawn_driver(24 * HOUR).unwrap();
    assert_eq!(
        rig.spawn_driver(Duration::ZERO).unwrap_err().kind(),
        std::io::ErrorKind::AlreadyExists
    );
    let offer = next_offer(&mut rig.events);
    drop(driver);
    rig.spend(&offer, &[]);
    assert!(rig.events.recv_timeout(MOMENT).unwrap().is_empty());
    let _driver = rig.spawn_driver(Duration::ZERO).unwrap();
    next_offer(&mut rig.events);
}
