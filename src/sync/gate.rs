//! The ledger's mutex, shared fairly between rounds and the calls that change membership or policy.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use super::primitives::{Mutex, MutexGuard};

/// A burst of calls counts as over when none has come for this long.
const LULL: Duration = Duration::from_micros(50);

/// A burst gets at least this long, since even the smallest round costs it two thread switches.
const SHORTEST_TURN: Duration = Duration::from_millis(5);

/// The counters only steer who goes next. The mutex alone orders the data.
pub(crate) struct Gate<T> {
    mutex: Mutex<T>,
    waiting_calls: AtomicUsize,
    waiting_rounds: AtomicUsize,
    calls: AtomicU64,
    /// How long the last round kept a call waiting.
    owed_nanos: AtomicU64,
}

pub(crate) struct GateGuard<'a, T> {
    gate: &'a Gate<T>,
    guard: Option<MutexGuard<'a, T>>,
    round_began: Option<Instant>,
}

impl<T> Gate<T> {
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

    pub(crate) fn lock_for_call(&self) -> GateGuard<'_, T> {
        self.calls.fetch_add(1, Relaxed);
        self.lock(&self.waiting_calls)
    }

    /// After a round that kept calls waiting, the next gives a burst of them as much time as it
    /// took itself. So a storm of registrations gets half the time or more, and not one call per round.
    pub(crate) fn lock_for_round(&self) -> GateGuard<'_, T> {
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

    fn lock(&self, waiting: &AtomicUsize) -> GateGuard<'_, T> {
        waiting.fetch_add(1, Relaxed);
        let guard = Some(self.mutex.lock());
        waiting.fetch_sub(1, Relaxed);
        GateGuard {
            gate: self,
            guard,
            round_began: None,
        }
    }
}

impl<T> Drop for GateGuard<'_, T> {
    fn drop(&mut self) {
        let gate = self.gate;
        let hand_over = match self.round_began {
            Some(began) if gate.waiting_calls() > 0 => {
                let took = u64::try_from(began.elapsed().as_nanos()).unwrap_or(u64::MAX);
                gate.owed_nanos.store(took, Relaxed);
                true
            }
            _ => gate.waiting_rounds.load(Relaxed) > 0,
        };
        // An ordinary unlock lets this thread take the lock straight back.
        if let Some(guard) = self.guard.take_if(|_| hand_over) {
            MutexGuard::unlock_fair(guard);
        }
    }
}

impl<T> Deref for GateGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.guard.as_ref().expect("held until dropped")
    }
}

impl<T> DerefMut for GateGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.guard.as_mut().expect("held until dropped")
    }
}
