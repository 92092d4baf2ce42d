//! Taking events by polling, blocking and awaiting, and how the stream ends.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use apportion::*;

use crate::support::*;

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

fn poll<Task: Future>(task: std::pin::Pin<&mut Task>, wakes: &Arc<Wakes>) -> Poll<Task::Output> {
    task.poll(&mut Context::from_waker(&Waker::from(Arc::clone(wakes))))
}

#[test]
fn polling_and_a_timeout_give_an_empty_batch_when_nothing_waits() {
    let (mut rig, ..) = Rig::serving(bag("cpus:4"));
    assert!(rig.events.try_recv().unwrap().is_empty());
    let (began, timeout) = (Instant::now(), Duration::from_millis(5));
    assert!(rig.events.recv_timeout(timeout).unwrap().is_empty());
    assert!(began.elapsed() >= timeout);
    rig.run_round(rig.now);
    assert_eq!(rig.events.recv_timeout(Duration::MAX).unwrap().len(), 1);
}

#[test]
fn a_blocked_receiver_sees_every_offer_and_then_its_rescind() {
    let (
        Rig {
            allocator,
            mut events,
            now,
        },
        ..,
    ) = Rig::serving(bag("cpus:4"));
    let (shown, offers) = std::sync::mpsc::channel();
    let receiver = std::thread::spawn(move || {
        let (mut outstanding, mut rescinds) = (None, 0);
        while let Ok(batch) = events.recv() {
            for event in batch {
                if let Event::Offer(offer) = event {
                    assert_eq!(outstanding.replace(offer.id()), None);
                    shown.send(offer.id()).unwrap();
                } else {
                    assert!(
                        matches!(event, Event::Rescind(each) if outstanding.take() == Some(each.offer))
                    );
                    rescinds += 1;
                }
            }
        }
        rescinds
    });
    for _ in 0..200 {
        allocator.run_round(now);
        allocator
            .rescind(offers.recv_timeout(super::PATIENCE).unwrap())
            .unwrap();
    }
    allocator.shutdown();
    assert_eq!(receiver.join().unwrap(), 200);
}

#[test]
fn a_cancelled_wait_loses_nothing_and_only_the_last_waker_is_woken() {
    let (mut rig, ..) = Rig::serving(bag("cpus:4"));
    let (first, last) = (Arc::default(), Arc::default());
    assert!(poll(pin!(rig.events.recv_async()), &first).is_pending());
    {
        let mut cancelled = pin!(rig.events.recv_async());
        assert!(poll(cancelled.as_mut(), &last).is_pending());
        rig.allocator.run_round(rig.now);
    }
    assert_eq!([first.0.load(SeqCst), last.0.load(SeqCst)], [0, 1]);
    let batch = poll(pin!(rig.events.recv_async()), &last);
    assert!(matches!(batch, Poll::Ready(Ok(batch)) if batch.offers().count() == 1));
}

#[test]
fn a_claim_can_be_held_across_an_await_and_committed_on_another_thread() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
    let offer = rig.offer();
    let claim = rig.claim(f, &[offer.id()]).unwrap();
    let Rig {
        allocator,
        mut events,
        now,
    } = rig;
    let mut task = Box::pin(async move {
        events.recv_async().await.unwrap_err();
        claim.commit(&[launch(bag("cpus:1"))], Refusal::NONE, now)
    });
    let wakes = Arc::default();
    assert!(poll(task.as_mut(), &wakes).is_pending());
    allocator.shutdown();
    assert_eq!(wakes.0.load(SeqCst), 1);
    let committed = std::thread::spawn(move || poll(task.as_mut(), &wakes))
        .join()
        .unwrap();
    assert!(matches!(committed, Poll::Ready(Ok(_))));
    assert_eq!(allocator.agent(agent).unwrap().used(), &bag("cpus:1"));
}

#[test]
fn shutdown_ends_the_stream_after_what_is_in_it_and_other_calls_go_on() {
    let (mut rig, ..) = Rig::serving(bag("cpus:4"));
    rig.run_round(rig.now);
    rig.shutdown();
    let offer = super::next_offer(&mut rig.events);
    assert_eq!(rig.events.recv().err(), Some(Closed::Shutdown));
    rig.spend(&offer, &[launch(bag("cpus:1"))]);
    let round = rig.run_round(rig.now);
    assert_eq!((round.halted, round.offers), (Some(Halt::Shutdown), 0));
    assert_eq!(rig.events.try_recv().err(), Some(Closed::Shutdown));
}

#[test]
fn dropping_the_last_handle_ends_the_stream() {
    let Rig {
        allocator,
        mut events,
        ..
    } = Rig::new();
    let last = allocator.clone();
    drop(allocator);
    assert!(events.try_recv().is_ok());
    let receiver = std::thread::spawn(move || events.recv_timeout(super::PATIENCE).err());
    drop(last);
    assert_eq!(receiver.join().unwrap(), Some(Closed::Shutdown));
}

#[test]
fn rounds_make_no_offers_while_the_receiver_is_behind() {
    let (mut rig, ..) = Rig::with(Config::default().max_backlog(1)).and_serving(bag("cpus:4"));
    for (name, halted) in [("second", None), ("third", Some(Halt::Backlog))] {
        rig.run_round(rig.now);
        rig.add(name, bag("cpus:4"));
        assert_eq!(rig.run_round(rig.now).halted, halted);
    }
    assert_eq!(rig.drain().len(), 2);
    assert_eq!(rig.offer().agent_name(), "third");
}

#[test]
fn without_a_receiver_there_are_no_offers_and_other_calls_go_on() {
    let (mut rig, agent, f) = Rig::serving(bag("cpus:4"));
    let offer = rig.offer();
    let Rig {
        allocator,
        events,
        now,
    } = rig;
    drop(events);
    allocator
        .accept(
            f,
            &[offer.id()],
            &[launch(bag("cpus:1"))],
            Refusal::NONE,
            now,
        )
        .unwrap();
    assert_eq!(allocator.run_round(now).halted, Some(Halt::Backlog));
    assert_eq!(allocator.agent(agent).unwrap().free(), &bag("cpus:3"));
}
