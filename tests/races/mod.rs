//! Five races from Apache Mesos' tracker, each in every order of its steps.

mod claim_in_limbo;
mod offer_in_flight;
mod round_before_update;
mod stale_report;
mod unknown_usage;

use std::fmt::Debug;

use itertools::Itertools;

/// Every order of `steps` in which the first of each pair comes before the second. Each is printed,
/// so the last one in a failed test's output is the one that failed.
fn orders<Step: Copy + PartialEq + Debug>(
    steps: &[Step],
    before: &[(Step, Step)],
) -> impl Iterator<Item = Vec<Step>> {
    let possible = |order: &Vec<Step>| {
        before
            .iter()
            .all(|&(first, second)| precedes(order, first, second))
    };
    let all = steps.iter().copied().permutations(steps.len());
    all.filter(possible).inspect(|order| println!("{order:?}"))
}

fn precedes<Step: PartialEq>(order: &[Step], first: Step, second: Step) -> bool {
    let at = |step| order.iter().position(|each| *each == step).unwrap();
    at(first) < at(second)
}

#[test]
fn every_possible_order_is_tried() {
    assert_eq!(orders(&[1, 2, 3, 4], &[]).count(), 24);
    assert_eq!(
        Vec::from_iter(orders(&[1, 2, 3], &[(1, 2)])),
        [[1, 2, 3], [1, 3, 2], [3, 1, 2]]
    );
}
