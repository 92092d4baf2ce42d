//! MESOS-6317: the revocable estimate falls from 2 to 1 while rounds run.

use apportion::*;

use self::Step::*;
use super::orders;
use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Decline,
    Round,
    Read,
    Report,
}

#[test]
fn no_offer_of_the_old_estimate_outlives_the_report() {
    for inside_round in [false, true] {
        for order in orders(&[Decline, Round, Read, Report], &[]) {
            run(&order, inside_round);
        }
    }
}

/// With `inside_round`, the report lands between plan and commit of a round that comes before it.
fn run(order: &[Step], inside_round: bool) {
    let (rig, interlude) = Rig::interruptible(Config::default());
    let (mut rig, agent, f) = rig.and_serving(with("cpus:4", &[&revocable("cpus:2")]));
    let [plain, old] = rig.split_offers(revocable("cpus:2"));
    let report = rig.next_report(agent, with("cpus:4", &[&revocable("cpus:1")]));
    let mut report =
        Some(move |allocator: &Allocator| assert!(allocator.report(agent, &report).is_ok()));
    let mut seen = vec![old.clone()];
    for step in order {
        match step {
            Decline => _ = rig.decline(f, old.id(), Refusal::NONE, rig.now),
            Round => {
                if let Some(report) = report.take_if(|_| inside_round) {
                    interlude.set(&rig, report);
                }
                rig.run_round(rig.now);
            }
            Read => seen.extend(rig.events.try_recv().unwrap().offers().cloned()),
            Report => match report.take() {
                Some(report) => report(&rig),
                None => interlude.play(),
            },
        }
    }
    seen.extend(rig.round());
    let last = seen.pop().unwrap();
    for offer in seen {
        assert_eq!(offer.resources(), &revocable("cpus:2"));
        assert!(is_stale(&rig.try_spend(&offer, &[])));
    }
    assert_eq!(last.resources(), &revocable("cpus:1"));
    for offer in [last, plain] {
        rig.spend(&offer, &[launch(offer.resources().clone())]);
    }
    assert_eq!(rig.used(agent), rig.total(agent));
}
