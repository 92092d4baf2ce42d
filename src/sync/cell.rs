//! A pointer to an immutable value, replaced whole by compare-and-swap.
//!
//! crossbeam's epochs say when a replaced value has no
//! readers left. The thread that replaced it then makes its next draft in the same memory, which is
//! still in its cache. crossbeam alone would free it on whichever thread came by, and the system's
//! malloc makes threads queue for that.
#![expect(unsafe_code, reason = "epoch reclamation has no safe interface")]

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crossbeam_epoch::{Atomic, Guard, Owned, Pointer, Shared};

use super::primitives::{self, Arc, RETIRED_PER_CHECK, atomic::AtomicU64, thread_local};

/// The most that a thread keeps for itself, and so the most that an idle one leaves unfreed.
const MOST_KEPT: usize = 8 * RETIRED_PER_CHECK as usize;

/// Keeps every value loaded under it alive. It holds back all reclamation, so keep it briefly.
pub(crate) struct Pin(Guard);

#[inline]
pub(crate) fn pin() -> Pin {
    Pin(primitives::pin_collector())
}

pub(crate) struct Cell<T>(Atomic<T>);

impl<T: Send + Sync + 'static> Cell<T> {
    pub(crate) fn empty() -> Self {
        Self(Atomic::null())
    }

    #[inline]
    pub(crate) fn load<'a>(&'a self, pin: &'a Pin) -> Option<&'a T> {
        // Acquire pairs with the swap that published the value.
        let current = self.0.load(Acquire, &pin.0);
        // SAFETY: a value is reused or freed only after it was swapped out and every pin from
        // before that has ended, or with the cell. The result outlives neither `pin` nor `self`.
        unsafe { current.as_ref() }
    }

    /// Publishes `next` if the cell still holds `current`, and says whether it did.
    ///
    /// The comparison is by address. `current` is a live borrow, so that cannot have been reused.
    #[inline]
    #[must_use]
    pub(crate) fn swap(&self, current: Option<&T>, next: Box<T>, pin: &Pin) -> bool {
        self.exchange(current, Owned::from(next), pin)
    }

    /// As [`Self::swap`], but leaves the cell empty.
    #[must_use]
    pub(crate) fn clear(&self, current: &T, pin: &Pin) -> bool {
        self.exchange(Some(current), Shared::null(), pin)
    }

    #[inline]
    fn exchange(&self, current: Option<&T>, next: impl Pointer<T>, pin: &Pin) -> bool {
        // The pointer to retire must be the cell's own: one made from `current` could only read.
        let old = self.0.load(Acquire, &pin.0);
        if old != current.map_or(Shared::null(), |value| Shared::from(&raw const *value)) {
            return false;
        }
        // Release publishes the value to `load`; Acquire orders this swap after the one before.
        let swapped = self
            .0
            .compare_exchange(old, next, AcqRel, Acquire, &pin.0)
            .is_ok();
        if let Some(old) = NonNull::new(old.as_raw().cast_mut()).filter(|_| swapped) {
            // Only this swap unlinked the value, so it is retired once.
            let retire = |limbo: &RefCell<Limbo>| limbo.borrow_mut().retire(Retired(old), pin);
            LIMBO
                .try_with(retire)
                .unwrap_or_else(|_| Retired(old).hand_over(pin));
        }
        swapped
    }
}

impl<T> Drop for Cell<T> {
    fn drop(&mut self) {
        // SAFETY: loads borrow the cell, so with `&mut self` none is alive.
        drop(unsafe { std::mem::take(&mut self.0).try_into_owned() });
    }
}

/// A copy of `value` to edit and swap in, if possible in the memory of one that this thread replaced.
#[inline]
pub(crate) fn draft<T: Clone + Any>(value: &T) -> Box<T> {
    let spare = LIMBO.try_with(|limbo| limbo.borrow_mut().take_unread::<T>());
    match spare
        .ok()
        .flatten()
        .map(<Box<dyn Any + Send>>::downcast::<T>)
    {
        Some(Ok(mut spare)) => {
            T::clone_from(&mut spare, value);
            spare
        }
        _ => Box::new(value.clone()),
    }
}

/// Owns a box that no cell points to any more, but that threads pinned earlier may still read.
struct Retired(NonNull<dyn Any + Send>);

impl Retired {
    /// Leaves it for crossbeam to free.
    fn hand_over(self, pin: &Pin) {
        // SAFETY: the closure runs once every earlier pin has ended, and the value is `Send`.
        unsafe {
            pin.0
                .defer_unchecked(move || drop(Box::from_raw(self.0.as_ptr())))
        }
    }
}

/// The values that one thread has replaced, oldest first.
#[derive(Default)]
struct Limbo {
    waiting: VecDeque<Retired>,
    /// How many have ever been put in `waiting`.
    retired: u64,
    /// How many of those, from the first on, no thread can be reading.
    unread: Arc<AtomicU64>,
}

thread_local!(static LIMBO: RefCell<Limbo> = RefCell::default());

impl Limbo {
    #[inline]
    fn retire(&mut self, value: Retired, pin: &Pin) {
        if self.waiting.len() >= MOST_KEPT {
            return value.hand_over(pin);
        }
        self.waiting.push_back(value);
        self.retired += 1;
        if self.retired.is_multiple_of(RETIRED_PER_CHECK) {
            let (unread, retired) = (Arc::clone(&self.unread), self.retired);
            // Release pairs with `take_unread`, and passes on that the readers are done.
            pin.0.defer(move || unread.fetch_max(retired, Release));
            pin.0.flush();
        }
    }

    #[inline]
    fn take_unread<T>(&mut self) -> Option<Box<dyn Any + Send>> {
        let oldest = self.retired - self.waiting.len() as u64;
        let value = self
            .waiting
            .pop_front_if(|_| oldest < self.unread.load(Acquire))?;
        // The next draft is likely of the same type, and other cores may have read that memory.
        if let Some(next) = self.waiting.front() {
            primitives::prefetch_to_write(next.0.as_ptr().cast::<T>());
        }
        // SAFETY: `unread` passed this value in a closure that was deferred after it was unlinked,
        // so every pin that could have loaded it has ended. It came from `Box::into_raw`.
        Some(unsafe { Box::from_raw(value.0.as_ptr()) })
    }
}

impl Drop for Limbo {
    fn drop(&mut self) {
        let pin = pin();
        self.waiting
            .drain(..)
            .for_each(|value| value.hand_over(&pin));
        pin.0.flush();
    }
}

#[cfg(all(test, not(crossbeam_loom)))]
#[path = "cell/tests.rs"] // For `loom-tests/cell`, which includes this file by path.
mod tests;
