//! Stand-ins for `real.rs` whose ordering loom can see.
//!
//! Payloads sit under *std* mutexes, which loom ignores. A loom mutex would order more than the
//! real thing does, and hide bugs.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::task::Waker;

pub(crate) use loom::sync::atomic;

use atomic::AtomicUsize;
use atomic::Ordering::{AcqRel, Acquire, Release};

pub(super) const SLOTS_PER_CHUNK: usize = 4;
pub(super) const CHUNKS: usize = 2;
const MAX_SWAPS: usize = 48;

/// loom's own `unpark` also ends a `join`, which then fails, so threads park on a `Notify`.
pub(crate) mod thread {
    use std::cell::OnceCell;
    use std::sync::Arc;

    loom::thread_local!(static CURRENT: OnceCell<Thread> = OnceCell::new());

    #[derive(Clone, Default)]
    pub(crate) struct Thread(Arc<loom::sync::Notify>);

    impl Thread {
        pub(crate) fn unpark(&self) {
            self.0.notify();
        }
    }

    pub(crate) fn current() -> Thread {
        CURRENT.with(|current| current.get_or_init(Thread::default).clone())
    }

    pub(crate) fn park() {
        current().0.wait();
    }

    /// Models have no clock, so only a wake-up ends the wait.
    pub(crate) fn park_timeout(_: std::time::Duration) {
        park();
    }

    pub(crate) struct Builder(loom::thread::Builder);

    impl Builder {
        /// loom's default stack is too small for a round.
        pub(crate) fn new() -> Self {
            Self(loom::thread::Builder::new().stack_size(1 << 15))
        }

        pub(crate) fn name(self, name: String) -> Self {
            Self(self.0.name(name))
        }

        pub(crate) fn spawn(
            self,
            run: impl FnOnce() + Send + 'static,
        ) -> std::io::Result<JoinHandle<()>> {
            let thread = Thread::default();
            let theirs = thread.clone();
            let handle = self.0.spawn(|| {
                CURRENT.with(|current| drop(current.set(theirs)));
                run();
            })?;
            Ok(JoinHandle(handle, thread))
        }
    }

    pub(crate) struct JoinHandle<T>(loom::thread::JoinHandle<T>, Thread);

    impl<T> JoinHandle<T> {
        pub(crate) fn thread(&self) -> &Thread {
            &self.1
        }

        pub(crate) fn join(self) -> std::thread::Result<T> {
            self.0.join()
        }
    }
}

pub(crate) struct Pin;

/// Callers drop the real one by hand, which clippy refuses for a type without this.
impl Drop for Pin {
    fn drop(&mut self) {}
}

pub(crate) fn pin() -> Pin {
    Pin
}

pub(crate) fn draft<T: Clone>(value: &T) -> Box<T> {
    Box::new(value.clone())
}

/// An atomic index into every value that was ever offered to the cell.
pub(crate) struct Cell<T> {
    current: AtomicUsize,
    proposed: std::sync::atomic::AtomicUsize,
    history: [OnceLock<Box<T>>; MAX_SWAPS],
}

impl<T> Cell<T> {
    pub(crate) fn empty() -> Self {
        Self {
            current: AtomicUsize::new(0),
            proposed: 1.into(),
            history: std::array::from_fn(|_| OnceLock::new()),
        }
    }

    pub(crate) fn load<'a>(&'a self, _: &'a Pin) -> Option<&'a T> {
        self.at(self.current.load(Acquire))
    }

    pub(crate) fn swap(&self, current: Option<&T>, next: Box<T>, _: &Pin) -> bool {
        let at = self.proposed.fetch_add(1, AcqRel);
        self.history[at].get_or_init(|| next);
        self.exchange(current, at)
    }

    pub(crate) fn clear(&self, current: &T, _: &Pin) -> bool {
        self.exchange(Some(current), 0)
    }

    fn exchange(&self, current: Option<&T>, at: usize) -> bool {
        let address = |value: Option<&T>| value.map(std::ptr::from_ref);
        let expected = (0..MAX_SWAPS).find(|&at| address(self.at(at)) == address(current));
        let expected = expected.expect("the value was loaded from this cell");
        self.current
            .compare_exchange(expected, at, AcqRel, Acquire)
            .is_ok()
    }

    fn at(&self, at: usize) -> Option<&T> {
        self.history[at].get().map(|value| &**value)
    }
}

/// A queue for one consumer, ordered only by its release/acquire length.
pub(crate) struct Queue<T> {
    pushed: AtomicUsize,
    popped: std::sync::atomic::AtomicUsize,
    items: parking_lot::Mutex<VecDeque<T>>,
}

impl<T> Queue<T> {
    pub(crate) fn new() -> Self {
        Self {
            pushed: AtomicUsize::new(0),
            popped: 0.into(),
            items: parking_lot::Mutex::default(),
        }
    }

    pub(crate) fn push(&self, item: T) {
        // loom switches threads before an atomic and never after, so these two are one step.
        self.pushed.fetch_add(1, Release);
        self.items.lock().push_back(item);
    }

    pub(crate) fn pop(&self) -> Option<T> {
        if self.pushed.load(Acquire) <= self.popped.load(Acquire) {
            return None;
        }
        self.popped.fetch_add(1, AcqRel);
        self.items.lock().pop_front()
    }
}

#[derive(Default)]
pub(super) struct AtomicWaker(parking_lot::Mutex<Option<Waker>>);

impl AtomicWaker {
    pub(super) fn register(&self, waker: &Waker) {
        *self.0.lock() = Some(waker.clone());
    }

    pub(super) fn wake(&self) {
        let waker = self.0.lock().take();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

pub(super) struct Mutex<T>(loom::sync::Mutex<T>);

pub(super) struct MutexGuard<'a, T>(loom::sync::MutexGuard<'a, T>);

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard(self.0.lock().expect("no model panics under the lock"))
    }
}

impl<T> MutexGuard<'_, T> {
    pub(super) fn unlock_fair(guard: Self) {
        drop(guard);
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
