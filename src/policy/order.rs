//! Siblings in fair order.

use std::collections::VecDeque;

/// Sorts by share, then by grants so far, then by name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    /// The bits of a float that is not negative, which sort as it does.
    pub(super) share: u64,
    pub(super) counter: u64,
    pub(super) name_rank: u32,
    pub(super) node: u32,
}

/// A sorted queue. Whoever is served is at its front and usually goes to its back, which costs
/// nothing here, and a visit can read on from the front without taking anything out.
#[derive(Debug, Clone, Default)]
pub(super) struct Order {
    /// A prefix that quota has ruled out for the rest of the stage, kept out of the way.
    aside: Vec<Key>,
    queue: VecDeque<Key>,
}

impl Order {
    pub(super) fn replace(&mut self, keys: &mut [Key]) {
        keys.sort_unstable();
        self.queue.clear();
        self.queue.extend(&*keys);
    }

    pub(super) fn len(&self) -> usize {
        self.aside.len() + self.queue.len()
    }

    #[inline]
    pub(super) fn aside_len(&self) -> usize {
        self.aside.len()
    }

    /// The node in this place, counting those set aside.
    #[inline]
    pub(super) fn get(&self, place: usize) -> Option<u32> {
        match place.checked_sub(self.aside.len()) {
            Some(place) => self.queue.get(place).map(|key| key.node),
            None => Some(self.aside[place].node),
        }
    }

    /// Sets the node in this place aside, if all before it already are. No place changes.
    pub(super) fn set_aside(&mut self, place: usize) {
        if place == self.aside.len() {
            self.aside.extend(self.queue.pop_front());
        }
    }

    pub(super) fn restore(&mut self) {
        while let Some(key) = self.aside.pop() {
            self.queue.push_front(key);
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, key: &Key) {
        if self
            .queue
            .front()
            .is_some_and(|front| front.node == key.node)
        {
            self.queue.pop_front();
        } else if let Ok(place) = self.queue.binary_search(key) {
            self.queue.remove(place);
        } else if let Ok(place) = self.aside.binary_search(key) {
            self.aside.remove(place);
        }
    }

    #[inline]
    pub(super) fn insert(&mut self, key: Key) {
        if self.aside.last().is_some_and(|last| key < *last) {
            self.aside
                .insert(self.aside.partition_point(|each| *each < key), key);
        } else if self.queue.back().is_none_or(|back| *back < key) {
            self.queue.push_back(key);
        } else {
            self.insert_within(key);
        }
    }

    fn insert_within(&mut self, key: Key) {
        /// Up to this many, moving keys one by one beats a search and a copy.
        const FEW: usize = 16;
        let mut place = self.queue.len();
        if place > FEW {
            return self
                .queue
                .insert(self.queue.partition_point(|each| *each < key), key);
        }
        self.queue.push_back(key);
        while place > 0 && key < self.queue[place - 1] {
            self.queue[place] = self.queue[place - 1];
            place -= 1;
        }
        self.queue[place] = key;
    }
}
