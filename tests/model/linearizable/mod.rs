//! Calls that real threads make at the same time must read as if they were made one by one.

mod check;
mod record;
mod serial;

use std::collections::BTreeSet;

use check::check;
use record::{History, record};
use serial::{Refused, Request};

use crate::seeds;

#[test]
fn concurrent_histories_are_linearizable() {
    let (mut seen, mut overlaps) = (BTreeSet::new(), 0);
    seeds::for_each(1, |seed| {
        for history in record(seed) {
            assert_eq!(check(&history), Ok(()), "{history:#?}");
            for (index, entry) in history.entries.iter().enumerate() {
                let request = format!("{:?}", entry.request);
                let kind = request.split(['(', ' ']).next().unwrap().to_owned();
                seen.insert((kind, entry.result.is_ok()));
                let earlier = history.entries[..index].iter();
                overlaps +=
                    (earlier.filter(|it| it.began < entry.ended && entry.began < it.ended)).count();
            }
        }
    });
    // Ten kinds of call succeed, and all but offering and estimating are also refused.
    assert!(seen.len() == 18 || !seeds::are_many(), "only {seen:?}");
    assert!(overlaps > 0 || !seeds::are_many(), "no calls overlapped");
}

/// Plants a fault in the first recorded history that has a place for it.
fn verdict_on(plant: impl Fn(&mut History) -> Option<()>) -> String {
    let mut histories = (0..200).flat_map(record);
    let faulty = histories.find_map(|mut history| plant(&mut history).map(|()| history));
    check(&faulty.expect("a history with such a place")).expect_err("the fault went unnoticed")
}

#[test]
fn an_offer_with_two_winners_is_caught() {
    let verdict = verdict_on(|history| {
        let mut winners = history.entries.iter().filter(|it| it.result.is_ok());
        let mut again = (winners.find(|it| matches!(it.request, Request::Decline(_))))?.clone();
        let last = history.entries.iter().flat_map(|it| &it.result);
        again.result.as_mut().ok()?.seq = last.map(|effect| effect.seq).max()? + 1;
        (again.began, again.ended) = (u64::MAX - 1, u64::MAX);
        history.entries.push(again);
        Some(())
    });
    assert!(verdict.starts_with("the model refuses"), "{verdict}");
}

#[test]
fn a_live_offer_refused_as_stale_is_caught() {
    let verdict = verdict_on(|history| {
        let is_accept = |it: &&record::Entry| matches!(it.request, Request::Accept(..));
        let mut accepts = history.entries.iter().filter(is_accept);
        let mut refusal = accepts.find(|it| it.result.is_ok())?.clone();
        (refusal.result, refusal.ended) = (Err(Refused::Stale), refusal.began - 1);
        refusal.began -= 1;
        history.entries.push(refusal);
        Some(())
    });
    assert!(verdict.starts_with("no version explains"), "{verdict}");
}

#[test]
fn a_lost_rescind_is_caught() {
    let verdict = verdict_on(|history| history.rescinds.pop_first().map(drop));
    assert!(verdict.contains("rescind"), "{verdict}");
}

#[test]
fn an_order_against_real_time_is_caught() {
    let verdict = verdict_on(|history| {
        let successes = history.entries.iter_mut().filter(|it| it.result.is_ok());
        let last = successes.max_by_key(|it| it.result.as_ref().ok().map(|it| it.seq))?;
        (last.began, last.ended) = (0, 0);
        Some(())
    });
    assert!(verdict.starts_with("against real time"), "{verdict}");
}
