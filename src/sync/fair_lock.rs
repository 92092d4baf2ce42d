//! The ledger's mutex, shared fairly between rounds and the calls that change membership or policy.
//!
//! parking_lot lets a thread that unlocks take the lock straight back, so a loop of calls or of
//! rounds could starve the rest. Here a round always hands the lock to a waiting call, a call to a
//! waiting round, and calls to each other every few turns.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use super::primitives::{Mutex, MutexGuard};

/// A burst of calls counts as over when none has come for this long.
const LULL: Duration = Duration::from_micros(50);

/// A burst gets at least this long, since even the smallest round costs it two thread switches.
const SHORTEST_TURN: Duration = Duration::from_millis(5);

/// Handing over costs two thread switches, so calls keep the lock for this many turns of a burst.
const CALLS_PER_HAND_OVER: u64 = 64;

/// The counters only steer who goes next. The mutex alone orders the data.
pub(crate) struct FairLock<T> {
    mutex: Mutex<T>,
    waiting_calls: AtomicUsize,
    waiting_rounds: AtomicUsize,
    calls: AtomicU64,
    /// How long the last round kept a call waiting.
    owed_nanos: AtomicU64,
}

pub(crate) struct FairGuard<'a, T> {
    lock: &'a FairLock<T>,
    guard: Option<MutexGuard<'a, T>>,
    round_began: Option<Instant>,
}

impl<T> FairLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            mutex: Mutex::new(value),
            waiting_calls: 0.into(),
            waiting_rounds: 0.into(),
            calls: 0.into(),
            owed_nanos: 0.into(),
        }
    }

    pub(crate) fn waiting_calls(&self) -> usize {
        self.waiting_calls.load(Relaxed)
    }

    pub(crate) fn lock_for_call(&self) -> FairGuard<'_, T> {
        let guard = self.lock(&self.waiting_calls);
        self.calls.fetch_add(1, Relaxed);
        guard
    }

    /// After a round that kept calls waiting, the next gives a burst of them as much time as it
    /// took itself. So a storm of registrations gets half the time or more, and not one call per round.
    pub(crate) fn lock_for_round(&self) -> FairGuard<'_, T> {
        let owed = self.owed_nanos.swap(0, Relaxed);
        // Sleeping is no step of a loom model, and would make its runs differ.
        if owed > 0 && !cfg!(apportion_loom) {
            self.wait_for_lull(Instant::now() + Duration::from_nanos(owed).max(SHORTEST_TURN));
        }
        let mut guard = self.lock(&self.waiting_rounds);
        guard.round_began = Some(Instant::now());
        guard
    }

    fn wait_for_lull(&self, until: Instant) {
        while Instant::now() < until {
            let calls = self.calls.load(Relaxed);
            std::thread::sleep(LULL);
            if self.waiting_calls() == 0 && self.calls.load(Relaxed) == calls {
                return;
            }
        }
    }

    fn lock(&self, waiting: &AtomicUsize) -> FairGuard<'_, T> {
        waiting.fetch_add(1, Relaxed);
        let guard = Some(self.mutex.lock());
        waiting.fetch_sub(1, Relaxed);
        FairGuard {
            lock: self,
            guard,
            round_began: None,
        }
    }
}

impl<T> Drop for FairGuard<'_, T> {
    fn drop(&mut self) {
        let lock = self.lock;
        let hand_over = match self.round_began {
            Some(began) if lock.waiting_calls() > 0 => {
                let took = u64::try_from(began.elapsed().as_nanos()).unwrap_or(u64::MAX);
                lock.owed_nanos.store(took, Relaxed);
                true
            }
            _ => {
                let turn_is_over = lock.calls.load(Relaxed).is_multiple_of(CALLS_PER_HAND_OVER);
                turn_is_over || lock.waiting_rounds.load(Relaxed) > 0
            }
        };
        // An ordinary unlock lets this thread take the lock straight back.
        if let Some(guard) = self.guard.take_if(|_| hand_over) {
            MutexGuard::unlock_fair(guard);
        }
    }
}

impl<T> Deref for FairGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.guard.as_ref().expect("held until dropped")
    }
}

impl<T> DerefMut for FairGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.guard.as_mut().expect("held until dropped")
    }
}
