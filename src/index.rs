//! Tables that are indexed by a type of their own, so that one kind of index cannot stand for another.

use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use foldhash::fast::FixedState;

use crate::prefetch::{prefetch, prefetch_start};

/// For keys that the allocator numbers itself. Nobody else can pick those, so it needs no random seed, and an
/// empty one costs nothing to make.
pub(crate) type IdMap<Key, T> = HashMap<Key, T, FixedState>;
pub(crate) type IdSet<Key> = HashSet<Key, FixedState>;

/// A position in one kind of table.
pub(crate) trait TableIndex: Copy {
    fn new(position: usize) -> Self;
    fn get(self) -> usize;
}

/// Declares a [`TableIndex`].
macro_rules! table_index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub(crate) u32);

        impl $crate::index::TableIndex for $name {
            #[inline]
            fn new(position: usize) -> Self {
                Self(position as u32)
            }

            #[inline]
            fn get(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use table_index;

/// A table that reuses the places of removed values. Unlike the `slab` crate's, it can prefetch a value
/// without first reading it.
#[derive(Debug, Clone)]
pub(crate) struct Slab<I, T> {
    values: Vec<Slot<T>>,
    vacant: Vec<I>,
}

/// An `Option` whose tag comes first. The compiler would hide it anywhere in the value, and reading
/// it would then cost a cache miss of its own.
#[derive(Debug, Clone)]
#[repr(u8)]
enum Slot<T> {
    Vacant,
    Used(T),
}

impl<T> Slot<T> {
    #[inline]
    fn as_ref(&self) -> Option<&T> {
        match self {
            Self::Vacant => None,
            Self::Used(value) => Some(value),
        }
    }
}

impl<I, T> Default for Slab<I, T> {
    fn default() -> Self {
        let (values, vacant) = (Vec::new(), Vec::new());
        Self { values, vacant }
    }
}

impl<I: TableIndex, T> Slab<I, T> {
    /// The index that the next value will get.
    pub(crate) fn next_index(&self) -> I {
        let end = I::new(self.values.len());
        self.vacant.last().copied().unwrap_or(end)
    }

    pub(crate) fn insert(&mut self, value: T) -> I {
        let index = self.next_index();
        match self.vacant.pop() {
            Some(_) => self.values[index.get()] = Slot::Used(value),
            None => self.values.push(Slot::Used(value)),
        }
        index
    }

    pub(crate) fn remove(&mut self, index: I) -> T {
        self.vacant.push(index);
        match std::mem::replace(&mut self.values[index.get()], Slot::Vacant) {
            Slot::Vacant => panic!("the index is in use"),
            Slot::Used(value) => value,
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: I) -> Option<&T> {
        self.values.get(index.get())?.as_ref()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, index: I) -> Option<&mut T> {
        match self.values.get_mut(index.get())? {
            Slot::Vacant => None,
            Slot::Used(value) => Some(value),
        }
    }

    /// Starts loading the first `BYTES` of a value.
    #[inline]
    pub(crate) fn prefetch<const BYTES: usize>(&self, index: I) {
        self.values
            .get(index.get())
            .inspect(|slot| prefetch_start::<_, BYTES>(*slot));
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len() - self.vacant.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        let all = self.values.iter().enumerate();
        all.filter_map(|(position, value)| Some((I::new(position), value.as_ref()?)))
    }
}

impl<I: TableIndex, T> Index<I> for Slab<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, index: I) -> &T {
        self.get(index).expect("the index is in use")
    }
}

impl<I: TableIndex, T> IndexMut<I> for Slab<I, T> {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut T {
        self.get_mut(index).expect("the index is in use")
    }
}

/// A map from indices that finds a value without hashing, and is cleared in the time that it took
/// to fill. A round keeps in such maps what it knows about the few things that it touches.
#[derive(Debug, Clone)]
pub(crate) struct SparseMap<I, T> {
    /// For each index, its place in `entries`, or [`ABSENT`].
    places: Vec<u32>,
    entries: Vec<(I, T)>,
}

const ABSENT: u32 = u32::MAX;

impl<I, T> Default for SparseMap<I, T> {
    fn default() -> Self {
        let (places, entries) = (Vec::new(), Vec::new());
        Self { places, entries }
    }
}

impl<I: TableIndex, T> SparseMap<I, T> {
    #[inline]
    pub(crate) fn get(&self, index: I) -> Option<&T> {
        let place = *self.places.get(index.get())?;
        Some(&self.entries.get(place as usize)?.1)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, index: I) -> Option<&mut T> {
        let place = *self.places.get(index.get())?;
        Some(&mut self.entries.get_mut(place as usize)?.1)
    }

    #[inline]
    pub(crate) fn get_or_insert_with(&mut self, index: I, make: impl FnOnce() -> T) -> &mut T {
        let place = match self.places.get(index.get()) {
            Some(&place) if place != ABSENT => place as usize,
            _ => self.insert_new(index, make()),
        };
        &mut self.entries[place].1
    }

    /// Starts loading a value, and says whether there is one.
    #[inline]
    pub(crate) fn prefetch(&self, index: I) -> bool {
        self.get(index).map(prefetch).is_some()
    }

    #[inline(never)]
    fn insert_new(&mut self, index: I, value: T) -> usize {
        if self.places.len() <= index.get() {
            self.places.resize(index.get() + 1, ABSENT);
        }
        self.places[index.get()] = self.entries.len() as u32;
        self.entries.push((index, value));
        self.entries.len() - 1
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The entries, in the order in which they came.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.entries.iter().map(|(index, value)| (*index, value))
    }

    /// Takes all entries out, in the order in which they came.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = (I, T)> {
        for (index, _) in &self.entries {
            self.places[index.get()] = ABSENT;
        }
        self.entries.drain(..)
    }

    pub(crate) fn clear(&mut self) {
        drop(self.drain());
    }
}

impl<I: TableIndex, T> Index<I> for SparseMap<I, T> {
    type Output = T;

    fn index(&self, index: I) -> &T {
        self.get(index).expect("the index has a value")
    }
}

impl<I: TableIndex, T> IndexMut<I> for SparseMap<I, T> {
    fn index_mut(&mut self, index: I) -> &mut T {
        self.get_mut(index).expect("the index has a value")
    }
}

/// The places of the set bits, lowest first.
#[inline]
pub(crate) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(place)
    })
}

/// A set of indices, in blocks of 64. Unlike `fixedbitset`'s, it skips the empty blocks unread, so a
/// round that concerns one agent does not cost the cluster.
#[derive(Debug, Clone)]
pub(crate) struct BitSet<I> {
    blocks: Vec<u64>,
    /// A bit for each block that is not empty.
    occupied: Vec<u64>,
    of: PhantomData<I>,
}

impl<I> Default for BitSet<I> {
    fn default() -> Self {
        Self {
            blocks: Vec::new(),
            occupied: Vec::new(),
            of: PhantomData,
        }
    }
}

impl<I: TableIndex> BitSet<I> {
    #[inline]
    pub(crate) fn block(&self, block: usize) -> u64 {
        self.blocks.get(block).copied().unwrap_or(0)
    }

    #[inline]
    pub(crate) fn set_block(&mut self, block: usize, bits: u64) {
        if block >= self.blocks.len() {
            self.blocks.resize(block + 1, 0);
            self.occupied.resize(block / 64 + 1, 0);
        }
        self.blocks[block] = bits;
        let occupied = &mut self.occupied[block / 64];
        *occupied = *occupied & !(1 << (block % 64)) | u64::from(bits != 0) << (block % 64);
    }

    #[inline]
    pub(crate) fn insert_block(&mut self, block: usize, bits: u64) {
        self.set_block(block, self.block(block) | bits);
    }

    pub(crate) fn remove_block(&mut self, block: usize, bits: u64) {
        self.set_block(block, self.block(block) & !bits);
    }

    #[inline]
    pub(crate) fn insert(&mut self, index: I) {
        self.insert_block(index.get() / 64, 1 << (index.get() % 64));
    }

    /// Returns false if it was there already.
    #[inline]
    pub(crate) fn insert_new(&mut self, index: I) -> bool {
        let is_new = !self.contains(index);
        if is_new {
            self.insert(index);
        }
        is_new
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: I) {
        if self.contains(index) {
            self.remove_block(index.get() / 64, 1 << (index.get() % 64));
        }
    }

    #[inline]
    pub(crate) fn contains(&self, index: I) -> bool {
        self.block(index.get() / 64) >> (index.get() % 64) & 1 != 0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.occupied.iter().all(|&bits| bits == 0)
    }

    /// The blocks that are not empty, each with its number, in ascending order.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = (usize, u64)> {
        let occupied = self.occupied.iter().enumerate();
        let numbers = occupied.flat_map(|(at, &bits)| ones(bits).map(move |bit| at * 64 + bit));
        numbers.map(|block| (block, self.blocks[block]))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = I> {
        self.blocks().flat_map(indices)
    }

    /// Inserts every index below `count`.
    pub(crate) fn fill(&mut self, count: usize) {
        (0..count.div_ceil(64)).for_each(|block| {
            self.insert_block(block, u64::MAX >> (64 - (count - block * 64).min(64)))
        });
    }

    /// Empties the set, and returns what [`Self::blocks`] would have.
    pub(crate) fn take_blocks(&mut self) -> Vec<(usize, u64)> {
        let blocks: Vec<_> = self.blocks().collect();
        for &(block, _) in &blocks {
            self.set_block(block, 0);
        }
        blocks
    }
}

/// The indices that a block of a [`BitSet`] holds.
#[inline]
pub(crate) fn indices<I: TableIndex>((block, bits): (usize, u64)) -> impl Iterator<Item = I> {
    ones(bits).map(move |bit| I::new(block * 64 + bit))
}
