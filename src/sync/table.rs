//! Cells by slot number, with a bitmap of the slots that changed.

use std::sync::OnceLock;

use super::atomic::AtomicU64;
use super::atomic::Ordering::{AcqRel, Acquire};
use super::primitives::{CHUNKS, SLOTS_PER_CHUNK};
use super::{Cell, Pin};

const WORDS_PER_CHUNK: usize = SLOTS_PER_CHUNK.div_ceil(64);

/// Grows a chunk at a time and never moves a cell, so reading it takes no lock and no guard.
pub(crate) struct Table<T> {
    chunks: Box<[OnceLock<Box<Chunk<T>>>]>,
}

struct Chunk<T> {
    cells: [Cell<T>; SLOTS_PER_CHUNK],
    dirty: [AtomicU64; WORDS_PER_CHUNK],
}

impl<T: Send + Sync + 'static> Chunk<T> {
    #[cold]
    fn new() -> Box<Self> {
        Box::new(Self {
            cells: std::array::from_fn(|_| Cell::empty()),
            dirty: std::array::from_fn(|_| AtomicU64::new(0)),
        })
    }
}

impl<T: Send + Sync + 'static> Table<T> {
    pub(crate) const CAPACITY: usize = CHUNKS * SLOTS_PER_CHUNK;

    pub(crate) fn new() -> Self {
        Self {
            chunks: (0..CHUNKS).map(|_| OnceLock::new()).collect(),
        }
    }

    #[inline]
    fn chunk(&self, slot: u32) -> Option<(&Chunk<T>, usize)> {
        let slot = slot as usize;
        let chunk = self.chunks.get(slot / SLOTS_PER_CHUNK)?.get()?;
        Some((chunk, slot % SLOTS_PER_CHUNK))
    }

    fn chunks(&self) -> impl Iterator<Item = &Chunk<T>> {
        self.chunks.iter().map_while(|chunk| Some(&**chunk.get()?))
    }

    #[inline]
    pub(crate) fn load<'a>(&'a self, slot: u32, pin: &'a Pin) -> Option<&'a T> {
        let (chunk, at) = self.chunk(slot)?;
        chunk.cells[at].load(pin)
    }

    /// See [`Cell::swap`]. Slots are first filled in ascending order, below [`Self::CAPACITY`].
    #[inline]
    #[must_use]
    pub(crate) fn swap(&self, slot: u32, current: Option<&T>, next: Box<T>, pin: &Pin) -> bool {
        let slot = slot as usize;
        let chunk = self.chunks[slot / SLOTS_PER_CHUNK].get_or_init(Chunk::new);
        chunk.cells[slot % SLOTS_PER_CHUNK].swap(current, next, pin)
    }

    /// Starts loading a slot's value into the cache.
    #[inline]
    pub(crate) fn prefetch(&self, slot: u32, pin: &Pin) {
        // The load decides nothing, and would only multiply a model's interleavings.
        if !cfg!(apportion_loom) {
            self.load(slot, pin)
                .inspect(|value| crate::prefetch::prefetch(*value));
        }
    }

    /// Puts `value` in a slot, whatever is there.
    pub(crate) fn replace(&self, slot: u32, value: &T)
    where
        T: Clone,
    {
        let pin = super::pin();
        while !self.swap(slot, self.load(slot, &pin), super::draft(value), &pin) {}
    }

    /// Visits every filled slot. Each is read at its own instant, under its own pin.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&T)) {
        for cell in self.chunks().flat_map(|chunk| &chunk.cells) {
            match cell.load(&super::pin()) {
                Some(value) => visit(value),
                None => return,
            }
        }
    }

    /// Call after a swap.
    #[inline]
    pub(crate) fn mark_dirty(&self, slot: u32) {
        if let Some((chunk, at)) = self.chunk(slot) {
            // Pairs with the swap in `take_dirty`: whoever takes this bit also sees the new value.
            // Skipping the write when the bit looks set would lose that.
            chunk.dirty[at / 64].fetch_or(1 << (at % 64), AcqRel);
        }
    }

    /// Clears the marks, and hands over each non-zero word of them with its index.
    pub(crate) fn take_dirty(&self, mut take: impl FnMut(usize, u64)) {
        for (index, word) in self.chunks().flat_map(|chunk| &chunk.dirty).enumerate() {
            // A mark that this load misses stays for the next caller.
            if word.load(Acquire) != 0 {
                take(index, word.swap(0, AcqRel));
            }
        }
    }

    pub(crate) fn is_dirty(&self) -> bool {
        let mut words = self.chunks().flat_map(|chunk| &chunk.dirty);
        words.any(|word| word.load(Acquire) != 0)
    }
}
