//! The children of one node that a round has yet to try, least first.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::Key;

/// A priority queue that starts from the tree's sorted list without copying it.
///
/// A child whose key changes is pushed again, and its old entry is dropped when it comes to the
/// front. Whoever is served usually goes behind all others, so that case has a plain queue.
#[derive(Debug, Default)]
pub(super) struct Queue<'a> {
    initial: &'a [Key],
    ascending: VecDeque<Key>,
    rest: BinaryHeap<Reverse<Key>>,
}

impl<'a> Queue<'a> {
    pub(super) fn new(initial: &'a [Key]) -> Self {
        Self {
            initial,
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn push(&mut self, key: Key) {
        if self.ascending.back().is_none_or(|back| *back < key) {
            self.ascending.push_back(key);
        } else {
            self.rest.push(Reverse(key));
        }
    }

    #[inline]
    fn least(&self) -> Option<&Key> {
        let mut least = self.ascending.front();
        for other in [self.initial.first(), self.rest.peek().map(|key| &key.0)]
            .into_iter()
            .flatten()
        {
            if least.is_none_or(|least| other < least) {
                least = Some(other);
            }
        }
        least
    }

    /// The least entry that `is_current` accepts. Those before it are dropped.
    #[inline]
    pub(super) fn first(&mut self, is_current: impl Fn(&Key) -> bool) -> Option<Key> {
        loop {
            let least = *self.least()?;
            if is_current(&least) {
                return Some(least);
            }
            self.remove_first(&least);
        }
    }

    /// Removes the entry that [`Self::first`] gave.
    #[inline]
    pub(super) fn remove_first(&mut self, first: &Key) {
        if self.ascending.front() == Some(first) {
            self.ascending.pop_front();
        } else if self.initial.first() == Some(first) {
            self.initial = &self.initial[1..];
        } else {
            self.rest.pop();
        }
    }
}
