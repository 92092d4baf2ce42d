//! MESOS-8524: a provider's disk arrives while an offer of the agent is on its way.

use apportion::*;

use self::Step::*;
use super::{orders, precedes};
use crate::support::*;

const BEFORE: &str = "cpus:2;mem:1024;disk:1024;ports:[31000-32000]";

fn after() -> Resources {
    with(BEFORE, &[&provided(DiskSourceKind::Mount, 200)])
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Round,
    Read,
    Report,
}

#[test]
fn an_outdated_offer_is_never_seen_or_is_followed_by_its_rescind() {
    for order in orders(&[Round, Read, Report], &[]) {
        let ((mut rig, agent, _), mut seen) = (Rig::serving(bag(BEFORE)), Vec::new());
        let was_shown = precedes(&order, Round, Read) && precedes(&order, Read, Report);
        let (mut granted, mut reported) = (None, None);
        for step in order {
            match step {
                Round => {
                    rig.run_round(rig.now);
                    granted = rig
                        .state(agent)
                        .offers()
                        .first()
                        .filter(|_| reported.is_none())
                        .cloned();
                }
                Read => seen.extend(rig.drain()),
                Report => reported = rig.report(agent, &rig.next_report(agent, after())).ok(),
            }
        }
        if let Some(outdated) = &granted {
            let Err(OfferError::Stale {
                offered, current, ..
            }) = rig.try_spend(outdated, &[])
            else {
                panic!("expected a stale offer")
            };
            assert_eq!((offered, Some(current)), (outdated.version(), reported));
        }
        rig.run_round(rig.now);
        seen.extend(rig.drain());
        assert!(matches!(seen.pop(), Some(Event::Offer(next)) if *next.resources() == after()));
        match &seen[..] {
            [] => assert!(!was_shown),
            [Event::Offer(offer), Event::Rescind(rescind)] => {
                assert!(was_shown && rescind.offer == offer.id())
            }
            _ => panic!("unexpected events: {seen:?}"),
        }
    }
}

#[test]
fn a_grant_that_was_planned_before_the_report_never_becomes_an_offer() {
    let (rig, interlude) = Rig::interruptible(Config::default());
    let (mut rig, agent, _) = rig.and_serving(bag(BEFORE));
    let report = rig.next_report(agent, after());
    interlude.set(&rig, move |allocator| {
        assert!(allocator.report(agent, &report).is_ok())
    });
    assert_eq!(rig.run_round(rig.now).offers, 0);
    assert!(rig.drain().is_empty());
    assert_eq!(
        (rig.free(agent), rig.counters().dropped_grants),
        (after(), 1)
    );
    assert_eq!(rig.offered(), [after()]);
}
