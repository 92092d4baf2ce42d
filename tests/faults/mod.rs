//! The event stream, the driver and the round's threads, when the embedder is slow or fails.

mod driver;
mod events;
mod neighbours;
mod panics;
mod threads;

use std::time::{Duration, Instant};

use apportion::{Event, Events, Offer};

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
fn wait_until(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
fn next_events(events: &mut Events) -> Vec<Event> {
    let batch = events.recv_timeout(PATIENCE).unwrap();
    assert!(!batch.is_empty(), "no event came");
    batch.into_iter().collect()
}

#[track_caller]
fn next_offer(events: &mut Events) -> Offer {
    match &next_events(events)[..] {
        [Event::Offer(offer)] => offer.clone(),
        others => panic!("expected one offer, got {others:?}"),
    }
}
