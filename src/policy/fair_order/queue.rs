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

/// Which of a queue's three parts an entry is in.
#[derive(Debug, Clone, Copy)]
pub(super) enum Source {
    Initial,
    Ascending,
    Rest,
}

impl<'a> Queue<'a> {
    pub(super) fn new(initial: &'a [Key]) -> Self {
        Self {
            initial,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, key: Key) {
        if self.ascending.back().is_none_or(|back| *back < key) {
            self.ascending.push_back(key);
        } else {
            self.push_out_of_order(key);
        }
    }

    // These two stay out of line, so that the usual case is small enough to inline.
    #[inline(never)]
    fn push_out_of_order(&mut self, key: Key) {
        self.rest.push(Reverse(key));
    }

    #[inline(never)]
    fn pop_out_of_order(&mut self) {
        self.rest.pop();
    }

    /// The least entry, current or not, and where it is.
    #[inline]
    pub(super) fn least(&self) -> Option<(Key, Source)> {
        let mut least = self.ascending.front().map(|key| (key, Source::Ascending));
        if let Some(key) = self
            .initial
            .first()
            .filter(|&key| least.is_none_or(|(least, _)| key < least))
        {
            least = Some((key, Source::Initial));
        }
        if let Some(Reverse(key)) = self
            .rest
            .peek()
            .filter(|key| least.is_none_or(|(least, _)| key.0 < *least))
        {
            least = Some((key, Source::Rest));
        }
        least.map(|(key, source)| (*key, source))
    }

    /// A guess at the entry that comes `places` after the one that [`Self::least`] gave.
    #[inline]
    pub(super) fn upcoming(&self, source: Source, places: usize) -> Option<&Key> {
        match source {
            Source::Initial => self.initial.get(places),
            Source::Ascending => self.ascending.get(places),
            Source::Rest => None,
        }
    }

    /// Removes the entry that [`Self::least`] gave.
    #[inline(always)]
    pub(super) fn remove(&mut self, source: Source) {
        match source {
            Source::Initial => self.initial = &self.initial[1..],
            Source::Ascending => _ = self.ascending.pop_front(),
            Source::Rest => self.pop_out_of_order(),
        }
    }

    /// The least entry that `is_current` accepts. Those before it are dropped.
    #[inline]
    pub(super) fn first(&mut self, is_current: impl Fn(&Key) -> bool) -> Option<Key> {
        loop {
            match self.least()? {
                (key, _) if is_current(&key) => return Some(key),
                (_, source) => self.remove(source),
            }
        }
    }

    /// Removes the entry that [`Self::first`] gave.
    #[inline]
    pub(super) fn remove_first(&mut self) {
        if let Some((_, source)) = self.least() {
            self.remove(source);
        }
    }
}
