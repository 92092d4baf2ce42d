//! Asking for memory before it is needed. Without it, a round mostly waits for cache misses.

use std::marker::PhantomData;
use std::sync::Arc;

const CACHE_LINE: usize = 64;

#[inline(always)]
fn each_line(start: *const u8, bytes: usize, load: impl Fn(*const u8)) {
    (0..bytes.div_ceil(CACHE_LINE)).for_each(|line| load(start.wrapping_add(line * CACHE_LINE)));
    // A value that does not begin a line ends in one more.
    load(start.wrapping_add(bytes - 1));
}

#[inline]
fn prefetch_bytes(start: *const u8, bytes: usize) {
    each_line(start, bytes, branches::prefetch_read_data::<u8, 0>);
}

/// Starts loading a value that is about to be written, and takes it from the caches of other cores.
/// After a plain prefetch the write would wait for that, which takes as long again.
#[inline]
pub(crate) fn prefetch_to_write<T>(value: *const T) {
    each_line(
        value.cast(),
        size_of::<T>(),
        branches::prefetch_write_data::<u8, 0>,
    );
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

/// For an `Arc` that is about to be cloned or dropped: starts loading its counts, which lie just before
/// its value, and the value's first fields.
#[inline]
pub(crate) fn prefetch_counted<T: ?Sized>(value: &Arc<T>) {
    let counts = Arc::as_ptr(value)
        .cast::<u8>()
        .wrapping_sub(2 * size_of::<usize>());
    branches::prefetch_write_data::<u8, 0>(counts);
    branches::prefetch_read_data::<u8, 0>(counts.wrapping_add(CACHE_LINE - 1));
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
