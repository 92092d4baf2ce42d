//! A pointer to an immutable value, replaced whole by compare-and-swap.
//!
//! This is the crate's only `unsafe` code. Replaced values are reclaimed through crossbeam's
//! epochs, once no thread that could have loaded them is still pinned.
#![expect(unsafe_code, reason = "epoch reclamation has no safe interface")]

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crossbeam_epoch::{Atomic, Guard, Owned, Shared};

/// Keeps every value loaded under it alive. It holds back all reclamation, so keep it briefly.
pub(crate) struct Pin(Guard);

pub(crate) fn pin() -> Pin {
    Pin(crossbeam_epoch::pin())
}

pub(crate) struct Cell<T>(Atomic<T>);

impl<T: Send + Sync + 'static> Cell<T> {
    pub(crate) fn empty() -> Self {
        Self(Atomic::null())
    }

    pub(crate) fn load<'a>(&'a self, pin: &'a Pin) -> Option<&'a T> {
        // Acquire pairs with the swap that published the value.
        let current = self.0.load(Acquire, &pin.0);
        // SAFETY: a value is destroyed only after it was swapped out and every pin from before
        // that has ended, or with the cell itself. The result outlives neither `pin` nor `self`.
        unsafe { current.as_ref() }
    }

    /// Publishes `next` if the cell still holds `current`, and says whether it did.
    ///
    /// The comparison is by address. `current` is a live borrow, so that cannot have been reused.
    #[must_use]
    pub(crate) fn swap(&self, current: Option<&T>, next: Box<T>, pin: &Pin) -> bool {
        let expected = current.map_or(Shared::null(), |value| Shared::from(&raw const *value));
        let next = Owned::from(next);
        // Release publishes the value to `load`; Acquire orders this swap after the one before.
        if self
            .0
            .compare_exchange(expected, next, AcqRel, Acquire, &pin.0)
            .is_err()
        {
            return false;
        }
        if !expected.is_null() {
            // SAFETY: this swap alone unlinked the value, so it is retired once, and nobody who
            // pins from now on can reach it. `T` may be dropped on any thread, at any later time.
            unsafe { pin.0.defer_destroy(expected) };
        }
        true
    }
}

impl<T> Drop for Cell<T> {
    fn drop(&mut self) {
        // SAFETY: loads borrow the cell, so with `&mut self` none is alive.
        drop(unsafe { std::mem::take(&mut self.0).try_into_owned() });
    }
}
