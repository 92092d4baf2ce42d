//! MESOS-7639: the estimate falls from 12 to 4 while an accept waits for authorization.

use apportion::*;

use self::Step::*;
use super::{orders, precedes};
use crate::support::*;

const PLAIN: &str = "cpus:24;mem:122880;ports:[31000-32000];disk:849596";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Claim,
    Commit,
    Report,
    Round,
}

#[test]
fn a_claim_is_committed_or_returned_exactly_once_when_the_total_shrinks() {
    let shrunk = with(PLAIN, &[&revocable("cpus:4")]);
    for order in orders(&[Claim, Commit, Report, Round], &[(Claim, Commit)]) {
        let (mut rig, agent, f) = Rig::serving(with(PLAIN, &[&revocable("cpus:12")]));
        let (offer, mut claim, mut committed) = (rig.offer(), None, None);
        let commit_wins = precedes(&order, Commit, Report);
        for step in order {
            match step {
                Claim => claim = Some(rig.claim(f, &[offer.id()])),
                Commit => {
                    let tasks = ["cpus:8", "cpus:1", "cpus:3"].map(|each| launch(revocable(each)));
                    committed = claim
                        .take()
                        .map(|claim| claim?.commit(&tasks, Refusal::NONE, rig.now));
                }
                Report => rig.tell(agent, shrunk.clone(), 0, &[]),
                Round => _ = rig.run_round(rig.now),
            }
            let state = rig.state(agent);
            let accounted = &(state.free() + &state.offered()) + state.used();
            assert_eq!(&accounted - &(state.used() - state.total()), *state.total());
        }
        let committed = committed.unwrap();
        if commit_wins {
            assert_eq!(
                (rig.offered(), rig.used(agent)),
                (vec![bag(PLAIN)], revocable("cpus:12"))
            );
            let expected = [vec![], vec![revocable("cpus:1")], vec![revocable("cpus:3")]];
            for (task, offered) in committed.unwrap().holds().zip(expected) {
                rig.release(task).unwrap();
                assert_eq!(rig.offered(), offered);
            }
        } else {
            assert!(is_stale(&committed));
            assert_eq!(
                (rig.offered(), rig.used(agent)),
                (vec![shrunk.clone()], Resources::new())
            );
        }
        assert_eq!(rig.state(agent).offered(), shrunk);
    }
}

#[test]
fn an_operation_on_a_reservation_that_the_agent_lacks_names_it_and_changes_nothing() {
    let labelled = dynamic("a").with_labels([("service", Some("db"))].into_iter().collect());
    let absent = bag("ports:[31139-31139,31773-31773,31827-31827]")
        .reserve(labelled)
        .unwrap();
    let refined = absent.reserve(dynamic("a/b")).unwrap();
    for operation in [
        Operation::unreserve(absent.clone()),
        Operation::reserve(refined),
    ] {
        let mut rig = Rig::new();
        let agent = rig.add("agent", bag(PLAIN));
        rig.join("f", "a/b");
        for result in [
            rig.attempt(operation.clone()),
            rig.as_operator(agent, operation),
        ] {
            assert!(
                matches!(&result, Err(OperationError::Missing { missing, .. }) if *missing == absent)
            );
            assert_refused(result, "31773");
        }
        assert_eq!(
            (rig.total(agent), rig.free(agent)),
            (bag(PLAIN), bag(PLAIN))
        );
    }
}
