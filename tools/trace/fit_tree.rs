//! Finds the oldest waiting job that fits in some room, without trying every kind of job.
//!
//! It is a k-d tree over what the kinds need. The kinds are known beforehand, so the tree is built
//! once, in an array: the root of any range is its middle, and the halves are its subtrees. Each
//! node keeps the oldest waiting job below it, and the least of each resource that a waiting kind
//! below it needs. A search skips a subtree if even that least does not fit, or if nothing in it is
//! older than the best job so far.

use super::amounts::{Amounts, NAMES};

/// Stands for no job. It is younger than any.
const NONE: usize = usize::MAX;

/// What waits in a subtree.
#[derive(Clone, Copy)]
struct Waiting {
    oldest: usize,
    least: Amounts,
}

impl Waiting {
    const NOTHING: Self = Self {
        oldest: NONE,
        least: Amounts([i64::MAX; NAMES.len()]),
    };

    fn and(self, other: Self) -> Self {
        Self {
            oldest: self.oldest.min(other.oldest),
            least: self.least.min(other.least),
        }
    }
}

struct Node {
    kind: usize,
    needs: Amounts,
    /// The oldest waiting job of this kind.
    oldest: usize,
    subtree: Waiting,
}

pub(super) struct FitTree(Vec<Node>);

impl FitTree {
    /// Takes each kind's number and needs. Nothing waits at first.
    pub(super) fn new(kinds: impl IntoIterator<Item = (usize, Amounts)>) -> Self {
        let node = |(kind, needs)| Node {
            kind,
            needs,
            oldest: NONE,
            subtree: Waiting::NOTHING,
        };
        let mut nodes: Vec<Node> = kinds.into_iter().map(node).collect();
        arrange(&mut nodes, 0);
        Self(nodes)
    }

    /// The kinds, each at the place that [`Self::set_oldest`] knows it by.
    pub(super) fn kinds(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|node| node.kind)
    }

    pub(super) fn set_oldest(&mut self, place: usize, job: Option<usize>) {
        self.0[place].oldest = job.unwrap_or(NONE);
        refresh(&mut self.0, place);
    }

    pub(super) fn oldest_within(&self, room: &Amounts) -> Option<usize> {
        Some(search(&self.0, room, NONE)).filter(|&job| job != NONE)
    }
}

/// Splits the nodes at their median, by each resource in turn in which they differ.
fn arrange(nodes: &mut [Node], first: usize) {
    let differ_in = |&at: &usize| {
        nodes
            .iter()
            .any(|node| node.needs.0[at] != nodes[0].needs.0[at])
    };
    let mut resources = (first..first + NAMES.len()).map(|at| at % NAMES.len());
    if let Some(at) = resources.find(differ_in) {
        let (low, _, high) =
            nodes.select_nth_unstable_by_key(nodes.len() / 2, |node| node.needs.0[at]);
        arrange(low, at + 1);
        arrange(high, at + 1);
    }
}

fn waiting_in(nodes: &[Node]) -> Waiting {
    nodes
        .get(nodes.len() / 2)
        .map_or(Waiting::NOTHING, |root| root.subtree)
}

/// Brings the nodes from `place` up to the root up to date.
fn refresh(nodes: &mut [Node], place: usize) {
    let middle = nodes.len() / 2;
    let (low, rest) = nodes.split_at_mut(middle);
    let (root, high) = rest
        .split_first_mut()
        .expect("the place is among the nodes");
    if place < middle {
        refresh(low, place);
    } else if place > middle {
        refresh(high, place - middle - 1);
    }
    let own = match root.oldest {
        NONE => Waiting::NOTHING,
        oldest => Waiting {
            oldest,
            least: root.needs,
        },
    };
    root.subtree = own.and(waiting_in(low)).and(waiting_in(high));
}

/// The oldest job that fits, if it is older than `best`, or else `best`.
fn search(nodes: &[Node], room: &Amounts, mut best: usize) -> usize {
    let waiting = waiting_in(nodes);
    if waiting.oldest >= best || !room.covers(&waiting.least) {
        return best;
    }
    let middle = nodes.len() / 2;
    if room.covers(&nodes[middle].needs) {
        best = best.min(nodes[middle].oldest);
    }
    let mut halves = [&nodes[..middle], &nodes[middle + 1..]];
    halves.sort_by_key(|half| waiting_in(half).oldest);
    halves
        .into_iter()
        .fold(best, |best, half| search(half, room, best))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn it_finds_what_trying_every_kind_finds() {
        for seed in 0..20 {
            let random = &mut ChaCha8Rng::seed_from_u64(seed);
            let draw = |random: &mut ChaCha8Rng| {
                Amounts([9, 9, 1, 3, 2].map(|n| random.random_range(0..n)))
            };
            let needs: Vec<_> = (0..=seed * 5).map(|_| draw(random)).collect();
            let mut tree = FitTree::new(needs.iter().copied().enumerate());
            let (kinds, mut oldest) = (Vec::from_iter(tree.kinds()), vec![None; needs.len()]);
            for _ in 0..300 {
                let (place, room) = (random.random_range(0..needs.len()), draw(random));
                oldest[kinds[place]] = random
                    .random_bool(0.5)
                    .then(|| random.random_range(0..1000));
                tree.set_oldest(place, oldest[kinds[place]]);
                let fitting = needs
                    .iter()
                    .zip(&oldest)
                    .filter(|(needs, _)| room.covers(needs));
                let expected = fitting.filter_map(|(_, job)| *job).min();
                assert_eq!(tree.oldest_within(&room), expected, "seed {seed}");
            }
        }
    }
}
