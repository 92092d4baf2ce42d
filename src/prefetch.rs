//! Asking for memory before it is needed. Without it, a round mostly waits for cache misses.

use std::marker::PhantomData;
use std::sync::Arc;

const CACHE_LINE: usize = 64;

#[inline]
fn prefetch_bytes(start: *const u8, bytes: usize) {
    let prefetch_at = |offset| branches::prefetch_read_data::<u8, 0>(start.wrapping_add(offset));
    (0..bytes.div_ceil(CACHE_LINE)).for_each(|line| prefetch_at(line * CACHE_LINE));
    // A value that does not begin a line ends in one more.
    prefetch_at(bytes - 1);
}

/// Starts loading `value` into the cache. It has no other effect.
#[inline]
pub(crate) fn prefetch<T>(value: &T) {
    prefetch_bytes(std::ptr::from_ref(value).cast(), size_of::<T>());
}

/// As [`prefetch`], for all of a short slice.
#[inline]
pub(crate) fn prefetch_all<T>(values: &[T]) {
    prefetch_bytes(values.as_ptr().cast(), size_of_val(values).max(1));
}

/// Starts loading the first `BYTES` of a value.
#[inline]
pub(crate) fn prefetch_start<T, const BYTES: usize>(value: &T) {
    prefetch_bytes(std::ptr::from_ref(value).cast(), BYTES);
}

/// Starts loading an `Arc`'s counts, which lie just before its value, and the value's first fields.
#[inline]
pub(crate) fn prefetch_counted<T: ?Sized>(value: &Arc<T>) {
    let counts = Arc::as_ptr(value)
        .cast::<u8>()
        .wrapping_sub(2 * size_of::<usize>());
    prefetch_bytes(counts, CACHE_LINE);
}

/// Where a value was, to prefetch it by. It may be gone, which costs only a useless load.
#[derive(Debug)]
pub(crate) struct Place<T>(usize, PhantomData<fn() -> T>);

impl<T> Place<T> {
    pub(crate) fn of(value: &T) -> Self {
        Self(std::ptr::from_ref(value).addr(), PhantomData)
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch_bytes(std::ptr::without_provenance(self.0), size_of::<T>());
    }
}

impl<T> Clone for Place<T> {
    fn clone(&self) -> Self {
        Self(self.0, PhantomData)
    }
}
