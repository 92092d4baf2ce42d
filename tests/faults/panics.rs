//! A panic in the embedder's code leaves the allocator usable.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use apportion::*;

use super::{PATIENCE, next_offer};
use crate::support::*;

#[track_caller]
fn assert_panics<T>(call: impl FnOnce() -> T) {
    assert!(catch_unwind(AssertUnwindSafe(call)).is_err());
}

#[test]
fn a_round_whose_probe_panics_is_completed_first() {
    for threads in [1, 3] {
        let config = Config::default()
            .threads(threads)
            .agents_per_job(1)
            .before_commit(|| panic!("probe"));
        let (allocator, events) = Allocator::new(config).unwrap();
        let mut rig = Rig {
            allocator,
            events,
            ..Rig::new()
        };
        (0..8).for_each(|index| _ = rig.add(&format!("agent-{index}"), bag("cpus:4")));
        for name in ["f", "g"] {
            let framework = rig.join(name, "a");
            assert_panics(|| rig.run_round(rig.now));
            assert_eq!(rig.events.try_recv().unwrap().offers().count(), 8);
            rig.remove_framework(framework).unwrap();
        }
    }
}

#[test]
fn a_panic_in_the_driver_ends_the_stream_with_its_message() {
    let config =
        Config::default().before_commit(|| panic!("probe number {}", std::hint::black_box(1)));
    let (mut rig, ..) = Rig::with(config).and_serving(bag("cpus:4"));
    let _driver = rig.spawn_driver(Duration::ZERO).unwrap();
    let offer = next_offer(&mut rig.events);
    let cause = Closed::DriverPanicked("probe number 1".into());
    assert_eq!(rig.events.recv_timeout(PATIENCE).err(), Some(cause));
    rig.spend(&offer, &[launch(bag("cpus:1"))]);
    assert_eq!(rig.remove_framework(offer.framework()).unwrap().len(), 1);
}

struct Broken;

impl Wake for Broken {
    fn wake(self: Arc<Self>) {
        panic!("waker");
    }
}

fn await_with_a_broken_waker(rig: &mut Rig) {
    let waker = Waker::from(Arc::new(Broken));
    assert!(
        rig.events
            .poll_recv(&mut Context::from_waker(&waker))
            .is_pending()
    );
}

#[test]
fn a_call_whose_waker_panics_has_taken_effect_and_its_event_is_kept() {
    let calls: [fn(&Rig, &Offer); 2] = [
        |rig, offer| _ = rig.rescind(offer.id()),
        |rig, offer| _ = rig.resubscribe_framework(offer.framework(), framework("f", "a")),
    ];
    for call in calls {
        let (mut rig, ..) = Rig::serving(bag("cpus:4"));
        await_with_a_broken_waker(&mut rig);
        assert_panics(|| rig.run_round(rig.now));
        let offer = next_offer(&mut rig.events);
        await_with_a_broken_waker(&mut rig);
        assert_panics(|| call(&rig, &offer));
        assert_eq!(rig.rescinds()[0].0, offer.id());

        let _driver = rig.spawn_driver(Duration::ZERO).unwrap();
        assert_eq!(next_offer(&mut rig.events).resources(), &bag("cpus:4"));
    }
}

#[test]
fn a_panic_while_holding_a_claim_returns_it() {
    let (mut rig, _, f) = Rig::serving(bag("cpus:4"));
    let offer = rig.offer();
    let claim = rig.claim(f, &[offer.id()]).unwrap();
    assert_panics(move || panic!("the authorizer of {claim:?} failed"));
    assert_eq!(rig.offered(), [bag("cpus:4")]);
}

#[test]
fn a_claim_that_is_held_for_ever_blocks_only_its_own_resources() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
    let [forgotten, other] = rig.split_offers(bag("cpus:1"));
    std::mem::forget(rig.claim(f, &[forgotten.id()]).unwrap());
    rig.spend(&other, &[]);
    rig.now += HOUR;
    rig.start(bag("cpus:1"));
    assert_eq!(rig.offered(), []);
    rig.remove_framework(f).unwrap();
    assert_eq!(rig.free(agent), bag("cpus:4"));
}
