//! A persistent multimap, so that copying a snapshot shares most of its entries.
//!
//! Keys are small, dense integers, read three bits at a time from the low end.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::prefetch::{prefetch, prefetch_all, prefetch_counted};

const FANOUT: u64 = 8;

/// A leaf with more values than this is split.
const LEAF_SIZE: usize = 6;

#[derive(Debug, Clone, Default)]
pub(crate) enum Trie<V> {
    #[default]
    Empty,
    Leaf(Arc<[(u64, V)]>),
    Branch(Arc<[Self; FANOUT as usize]>),
}

/// Which child of a branch has `key`. `scale` is the fanout to the power of the branch's depth.
fn digit(key: u64, scale: u64) -> usize {
    ((key >> scale.trailing_zeros()) % FANOUT) as usize
}

impl<V: Clone> Trie<V> {
    pub(crate) fn get(&self, key: u64) -> impl Iterator<Item = &V> {
        let entries = self.leaf(key, 1).iter();
        entries.filter_map(move |(each, value)| (*each == key).then_some(value))
    }

    fn leaf(&self, key: u64, scale: u64) -> &[(u64, V)] {
        self.prefetch_for_copy();
        match self {
            Self::Empty => &[],
            Self::Leaf(entries) => entries,
            Self::Branch(children) => children[digit(key, scale)].leaf(key, scale * FANOUT),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &(u64, V)> {
        let mut unvisited: SmallVec<[&Self; 24]> = smallvec![self];
        let leaves = std::iter::from_fn(move || {
            loop {
                match unvisited.pop()? {
                    Self::Empty => {}
                    Self::Leaf(entries) => return Some(entries.iter()),
                    Self::Branch(children) => unvisited.extend(children.iter()),
                }
            }
        });
        leaves.flatten()
    }

    /// Starts loading its top node, or the first few values of that.
    #[inline]
    pub(crate) fn prefetch_root(&self) {
        match self {
            Self::Empty => {}
            Self::Leaf(entries) => entries.iter().take(6).for_each(prefetch),
            Self::Branch(children) => prefetch(&**children),
        }
    }

    pub(crate) fn insert(&mut self, key: u64, value: V) {
        self.insert_at(key, value, 1);
    }

    /// Starts loading what a copy of this node touches: a leaf's values, or a branch's children's
    /// reference counts. Otherwise each would wait for a cache miss of its own.
    #[inline]
    fn prefetch_for_copy(&self) {
        match self {
            Self::Empty => {}
            Self::Leaf(entries) => prefetch_all(entries),
            Self::Branch(children) => children.iter().for_each(|child| match child {
                Self::Empty => {}
                Self::Leaf(entries) => prefetch_counted(entries),
                Self::Branch(children) => prefetch_counted(children),
            }),
        }
    }

    fn insert_at(&mut self, key: u64, value: V, scale: u64) {
        self.prefetch_for_copy();
        match self {
            Self::Empty => *self = Self::Leaf(Arc::new([(key, value)])),
            Self::Branch(children) => {
                Arc::make_mut(children)[digit(key, scale)].insert_at(key, value, scale * FANOUT);
            }
            Self::Leaf(entries) if entries.len() < LEAF_SIZE => {
                *entries = entries.iter().cloned().chain([(key, value)]).collect();
            }
            Self::Leaf(entries) => {
                let entries = entries.iter().cloned().chain([(key, value)]);
                *self = Self::of(entries.collect(), scale);
            }
        }
    }

    fn of(entries: Vec<(u64, V)>, scale: u64) -> Self {
        let Some(&(first, _)) = entries.first() else {
            return Self::Empty;
        };
        // Entries of one key can never be told apart, so their leaf just grows.
        if entries.len() <= LEAF_SIZE || entries.iter().all(|entry| entry.0 == first) {
            return Self::Leaf(entries.into());
        }
        let mut parts: [Vec<_>; FANOUT as usize] = Default::default();
        for entry in entries {
            parts[digit(entry.0, scale)].push(entry);
        }
        Self::Branch(Arc::new(parts.map(|part| Self::of(part, scale * FANOUT))))
    }

    /// Puts `value` in place of the first of `key` that `doomed` picks, or adds it.
    pub(crate) fn replace(&mut self, key: u64, doomed: impl Fn(&V) -> bool, value: V) {
        self.remove(key, doomed);
        self.insert(key, value);
    }

    /// Removes the first value of `key` that `doomed` picks.
    pub(crate) fn remove(&mut self, key: u64, doomed: impl Fn(&V) -> bool) -> Option<V> {
        let entries = self.leaf(key, 1);
        let at = entries.iter().position(|e| e.0 == key && doomed(&e.1))?;
        let removed = entries[at].1.clone();
        let rest = match entries.len() {
            1 => Self::Empty,
            _ => Self::Leaf(
                entries[..at]
                    .iter()
                    .chain(&entries[at + 1..])
                    .cloned()
                    .collect(),
            ),
        };
        self.replace_leaf(key, 1, rest);
        Some(removed)
    }

    fn replace_leaf(&mut self, key: u64, scale: u64, leaf: Self) {
        let Self::Branch(children) = self else {
            return *self = leaf;
        };
        Arc::make_mut(children)[digit(key, scale)].replace_leaf(key, scale * FANOUT, leaf);
        if children.iter().all(|child| matches!(child, Self::Empty)) {
            *self = Self::Empty;
        }
    }
}

impl<V: Clone> From<Vec<(u64, V)>> for Trie<V> {
    fn from(entries: Vec<(u64, V)>) -> Self {
        Self::of(entries, 1)
    }
}

impl<V: Clone + PartialEq> Trie<V> {
    /// Visits the values that `other` lacks, without looking into the parts that the two share.
    #[inline]
    pub(crate) fn each_not_in(&self, other: &Self, visit: &mut impl FnMut(u64, &V)) {
        if !matches!(self, Self::Empty) {
            self.each_not_in_at(other, 1, visit);
        }
    }

    fn each_not_in_at(&self, other: &Self, scale: u64, visit: &mut impl FnMut(u64, &V)) {
        match (self, other) {
            (Self::Empty, _) => {}
            (Self::Leaf(ours), Self::Leaf(theirs)) if Arc::ptr_eq(ours, theirs) => {}
            (Self::Branch(ours), Self::Branch(theirs)) if Arc::ptr_eq(ours, theirs) => {}
            (Self::Branch(ours), Self::Branch(theirs)) => {
                for (ours, theirs) in ours.iter().zip(theirs.iter()) {
                    ours.each_not_in_at(theirs, scale * FANOUT, visit);
                }
            }
            (Self::Branch(ours), _) => {
                for ours in ours.iter() {
                    ours.each_not_in_at(other, scale, visit);
                }
            }
            (Self::Leaf(ours), Self::Leaf(theirs)) => {
                prefetch_all(ours);
                prefetch_all(theirs);
                // New values go to the end of a leaf, so most of the two is the same in the same place.
                let same = ours
                    .iter()
                    .zip(theirs.iter())
                    .take_while(|(ours, theirs)| ours == theirs)
                    .count();
                let added = ours[same..]
                    .iter()
                    .filter(|entry| !theirs[same..].contains(entry));
                added.for_each(|(key, value)| visit(*key, value));
            }
            (Self::Leaf(ours), _) => ours
                .iter()
                .filter(|entry| !other.leaf(entry.0, scale).contains(entry))
                .for_each(|(key, value)| visit(*key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use rand::{RngExt, SeedableRng};

    use super::*;

    fn sorted(values: impl Iterator<Item = u32>) -> Vec<u32> {
        let mut values: Vec<u32> = values.collect();
        values.sort_unstable();
        values
    }

    /// Counts how often it is copied or compared.
    struct Watched<'a>(&'a Cell<usize>);

    impl Clone for Watched<'_> {
        fn clone(&self) -> Self {
            self.0.update(|touches| touches + 1);
            Self(self.0)
        }
    }

    impl PartialEq for Watched<'_> {
        fn eq(&self, _: &Self) -> bool {
            self.0.update(|touches| touches + 1);
            true
        }
    }

    #[test]
    fn a_change_and_the_search_for_it_touch_only_one_leaf() {
        let (touches, mut trie) = (Cell::new(0), Trie::default());
        for key in 0..1000 {
            let (before, mut found) = (trie.clone(), 0);
            trie.insert(key, Watched(&touches));
            assert!(touches.take() <= LEAF_SIZE * LEAF_SIZE);
            trie.each_not_in(&before, &mut |_, _| found += 1);
            assert!(touches.take() <= LEAF_SIZE);
            trie.each_not_in(&trie, &mut |_, _| found += 1);
            assert_eq!((found, touches.take()), (1, 0));
        }
    }

    #[test]
    fn behaves_as_a_list_of_pairs_and_leaves_its_copies_alone() {
        for seed in 0..20 {
            println!("seed {seed}");
            let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
            let keys = [1, 4, 70, 900][seed as usize % 4];
            let (mut trie, mut plain) = (Trie::default(), Vec::new());
            for value in 0..400_u32 {
                let before = trie.clone();
                let (mut came, mut went) = (vec![], vec![]);
                let mut key = random.random_range(0..keys);
                if plain.is_empty() || random.random_bool(0.6) {
                    trie.insert(key, value);
                    plain.push((key, value));
                    came.push(value);
                } else {
                    let doomed;
                    (key, doomed) = plain.swap_remove(random.random_range(0..plain.len()));
                    went.extend(trie.remove(key, |each| *each == doomed));
                    assert_eq!(went, [doomed]);
                }
                let of_key = plain.iter().filter(|e| e.0 == key).map(|e| e.1);
                assert_eq!(sorted(trie.get(key).copied()), sorted(of_key));
                assert_eq!(
                    sorted(trie.iter().map(|e| e.1)),
                    sorted(plain.iter().map(|e| e.1))
                );
                let (mut added, mut removed) = (vec![], vec![]);
                trie.each_not_in(&before, &mut |_, value| added.push(*value));
                before.each_not_in(&trie, &mut |_, value| removed.push(*value));
                assert_eq!((added, removed), (came, went));
            }
            for (key, value) in plain {
                assert_eq!(trie.remove(key, |each| *each == value), Some(value));
            }
            assert!(matches!(trie, Trie::Empty));
        }
    }
}
