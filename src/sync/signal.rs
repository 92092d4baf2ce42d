//! Waking one sleeper, at the cost of a fence and a load while it is awake.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::Instant;

use super::atomic::Ordering::{AcqRel, Relaxed, Release, SeqCst};
use super::atomic::{AtomicBool, fence};
use super::primitives::AtomicWaker;
use super::thread;

#[derive(Default)]
pub(crate) struct Signal {
    armed: AtomicBool,
    waker: AtomicWaker,
}

impl Signal {
    /// Call after making `ready` true. It runs the sleeper's waker, so hold no pin and no lock.
    #[inline]
    pub(crate) fn notify(&self) {
        // Pairs with the fence in `poll`: we see `armed`, or the sleeper sees what we wrote.
        fence(SeqCst);
        self.notify_after_fence();
    }

    /// As [`Self::notify`], for a caller whose last write is already behind a `SeqCst` fence.
    #[inline]
    pub(crate) fn notify_after_fence(&self) {
        if self.armed.load(Relaxed) && self.armed.swap(false, AcqRel) {
            self.waker.wake();
        }
    }

    /// Returns what `ready` finds, or arranges for the next `notify` to wake `waker`.
    pub(crate) fn poll<T>(&self, waker: &Waker, mut ready: impl FnMut() -> Option<T>) -> Poll<T> {
        if let Some(found) = ready() {
            return Poll::Ready(found);
        }
        self.waker.register(waker);
        // Release pairs with the swap in `notify`, which must find the waker.
        self.armed.swap(true, Release);
        fence(SeqCst);
        ready().map_or(Poll::Pending, Poll::Ready)
    }
}

struct Unpark(thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Parks this thread until `poll` is ready. `None` means that the deadline came first.
pub(crate) fn block_on<T>(
    deadline: Option<Instant>,
    mut poll: impl FnMut(&Waker) -> Poll<T>,
) -> Option<T> {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        if let Poll::Ready(found) = poll(&waker) {
            return Some(found);
        }
        match deadline {
            Some(deadline) => {
                thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
            }
            None => thread::park(),
        }
    }
}
