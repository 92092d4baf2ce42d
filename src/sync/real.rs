//! The primitives that production uses. `modelled.rs` has the same names for loom.

pub(crate) use std::sync::atomic;
pub(crate) use std::thread;
pub(super) use std::{sync::Arc, thread_local};

pub(super) use atomic_waker::AtomicWaker;
pub(crate) use crossbeam_queue::SegQueue as Queue;
pub(super) use parking_lot::{Mutex, MutexGuard};

pub(crate) use super::cell::{Cell, Pin, draft, pin};

/// How many values a thread replaces before it asks which of them still have readers.
pub(super) const RETIRED_PER_CHECK: u64 = 64;

/// A table grows by this many slots at a time.
pub(super) const SLOTS_PER_CHUNK: usize = 4096;
pub(super) const CHUNKS: usize = crate::limits::MAX_AGENTS / SLOTS_PER_CHUNK;
