//! Cells by slot number, with a bitmap of the slots that changed.
//!
//! The bitmap has two levels: a bit for each slot, and a bit for each chunk of slots. So finding one
//! change among a million slots reads a few dozen words.

use std::sync::OnceLock;

use crossbeam_utils::CachePadded;

use super::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use super::atomic::{AtomicU64, fence};
use super::primitives::{CHUNKS, SLOTS_PER_CHUNK};
use super::{Cell, Pin};
use crate::index::ones;

const WORDS_PER_CHUNK: usize = SLOTS_PER_CHUNK.div_ceil(64);

/// Grows a chunk at a time and never moves a cell, so reading it takes no lock and no guard.
pub(crate) struct Table<T> {
    chunks: Box<[OnceLock<Box<Chunk<T>>>]>,
    /// A bit for each chunk that may have a dirty slot.
    dirty_chunks: CachePadded<[AtomicU64; CHUNKS.div_ceil(64)]>,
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
            dirty_chunks: CachePadded::new(std::array::from_fn(|_| AtomicU64::new(0))),
        }
    }

    /// As [`Self::new`], but the first slots are there already, so that filling them waits for nobody.
    pub(crate) fn with_first_chunk() -> Self {
        let table = Self::new();
        // loom cannot see that a `OnceLock` publishes a chunk, so in a model no call may add one.
        for chunk in &table.chunks[..if cfg!(apportion_loom) { CHUNKS } else { 1 }] {
            chunk.get_or_init(Chunk::new);
        }
        table
    }

    #[inline]
    fn chunk(&self, slot: u32) -> Option<(&Chunk<T>, usize)> {
        let slot = slot as usize;
        let chunk = self.chunks.get(slot / SLOTS_PER_CHUNK)?.get()?;
        Some((chunk, slot % SLOTS_PER_CHUNK))
    }

    fn chunks(&self) -> impl Iterator<Item = &Chunk<T>> {
        self.chunks.iter().filter_map(|chunk| Some(&**chunk.get()?))
    }

    #[inline]
    pub(crate) fn load<'a>(&'a self, slot: u32, pin: &'a Pin) -> Option<&'a T> {
        let (chunk, at) = self.chunk(slot)?;
        chunk.cells[at].load(pin)
    }

    /// See [`Cell::swap`]. The slot must be below [`Self::CAPACITY`].
    #[inline]
    #[must_use]
    pub(crate) fn swap(&self, slot: u32, current: Option<&T>, next: Box<T>, pin: &Pin) -> bool {
        let slot = slot as usize;
        let chunk = self.chunks[slot / SLOTS_PER_CHUNK].get_or_init(Chunk::new);
        chunk.cells[slot % SLOTS_PER_CHUNK].swap(current, next, pin)
    }

    /// Empties a slot if `is_meant` picks its value, and says whether it did.
    pub(crate) fn clear_if(&self, slot: u32, is_meant: impl Fn(&T) -> bool) -> bool {
        let (pin, Some((chunk, at))) = (super::pin(), self.chunk(slot)) else {
            return false;
        };
        let cell = &chunk.cells[at];
        while let Some(value) = cell.load(&pin).filter(|value| is_meant(value)) {
            if cell.clear(value, &pin) {
                return true;
            }
        }
        false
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

    /// Visits every filled slot. Each is read at its own instant. A pin lasts for only a few, so
    /// that replaced values are still freed meanwhile.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&T)) {
        for cells in self.chunks().flat_map(|chunk| chunk.cells.chunks(64)) {
            let pin = super::pin();
            cells
                .iter()
                .filter_map(|cell| cell.load(&pin))
                .for_each(&mut visit);
        }
    }

    /// Call after a swap. It ends with a `SeqCst` fence.
    #[inline]
    pub(crate) fn mark_dirty(&self, slot: u32) {
        let Some((chunk, at)) = self.chunk(slot) else {
            return fence(SeqCst);
        };
        // Pairs with the swap in `take_dirty`: whoever takes this bit also sees the new value.
        // Skipping the write when the bit looks set would lose that.
        chunk.dirty[at / 64].fetch_or(1 << (at % 64), AcqRel);
        // All threads share the chunks' bits, so one that looks set is not written again. That is
        // safe by this fence and the one in `take_dirty`: either we see that the chunk's bit was
        // taken, or its taker sees the slot's.
        fence(SeqCst);
        let chunk = slot as usize / SLOTS_PER_CHUNK;
        let (word, bit) = (&self.dirty_chunks[chunk / 64], 1 << (chunk % 64));
        if word.load(Relaxed) & bit == 0 {
            word.fetch_or(bit, AcqRel);
            fence(SeqCst);
        }
    }

    /// Clears the marks, and hands over each non-zero word of them with its index.
    pub(crate) fn take_dirty(&self, mut take: impl FnMut(usize, u64)) {
        for (group, chunks) in self.dirty_chunks.iter().enumerate() {
            // A mark that one of these loads misses stays for the next caller.
            if chunks.load(Acquire) == 0 {
                continue;
            }
            let chunks = chunks.swap(0, AcqRel);
            fence(SeqCst);
            for chunk in ones(chunks).map(|bit| group * 64 + bit) {
                let words = self.chunks[chunk]
                    .get()
                    .into_iter()
                    .flat_map(|chunk| &chunk.dirty);
                for (first, word) in (chunk * SLOTS_PER_CHUNK..).step_by(64).zip(words) {
                    if word.load(Acquire) != 0 {
                        // Only a model's chunks are so small that one starts within a word.
                        take(first / 64, word.swap(0, AcqRel) << (first % 64));
                    }
                }
            }
        }
    }

    pub(crate) fn is_dirty(&self) -> bool {
        self.dirty_chunks.iter().any(|word| word.load(Acquire) != 0)
    }
}
