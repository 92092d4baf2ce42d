//! The primitives that production uses. `modelled.rs` has the same names for loom.

use std::sync::LazyLock;
pub(crate) use std::sync::atomic;
pub(crate) use std::thread;
pub(super) use std::{sync::Arc, thread_local};

pub(super) use atomic_waker::AtomicWaker;
use crossbeam_epoch::{Collector, Guard, LocalHandle};
pub(crate) use crossbeam_queue::SegQueue as Queue;
pub(super) use parking_lot::{Mutex, MutexGuard};

pub(crate) use super::cell::{Cell, Pin, draft, pin};
pub(super) use crate::prefetch::prefetch_to_write;

/// Pins a collector that only this crate uses. Pinning runs the destructors that others have
/// deferred, so crossbeam's global collector would run the embedder's code in the middle of a swap.
#[inline]
pub(super) fn pin_collector() -> Guard {
    static COLLECTOR: LazyLock<Collector> = LazyLock::new(Collector::new);
    thread_local!(static HANDLE: LocalHandle = COLLECTOR.register());
    // The handle is gone only while its thread exits.
    (HANDLE.try_with(LocalHandle::pin)).unwrap_or_else(|_| COLLECTOR.register().pin())
}

/// How many values a thread replaces before it asks which of them still have readers.
pub(super) const RETIRED_PER_CHECK: u64 = 64;

/// A table grows by this many slots at a time.
pub(super) const SLOTS_PER_CHUNK: usize = 4096;
pub(super) const CHUNKS: usize = crate::limits::MAX_AGENTS / SLOTS_PER_CHUNK;
