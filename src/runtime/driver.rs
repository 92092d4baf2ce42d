//! The optional thread that runs rounds.

use std::any::Any;
use std::fmt;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::allocator::Allocator;
use super::events::Closed;
use crate::policy::Halt;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use crate::sync::{block_on, thread};

/// A thread that runs a round whenever something has changed or a deadline has come.
///
/// Dropping it stops the thread and waits for it. The allocator and its events carry on.
#[must_use = "dropping the driver stops it"]
pub struct Driver {
    allocator: Allocator,
    stop: Arc<AtomicBool>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Allocator {
    /// Starts the driver, which rests for `pause` after each round and sleeps when there is no work.
    ///
    /// A longer pause makes fewer, larger rounds. The driver's clock is [`Instant::now`], so give
    /// other calls that too. If it panics, the stream of events ends with the panic's message.
    ///
    /// # Errors
    /// If a driver is already running, or the thread cannot be started.
    pub fn spawn_driver(&self, pause: Duration) -> io::Result<Driver> {
        // Pairs with the store in `drop`.
        if self.shared.has_driver.swap(true, AcqRel) {
            return Err(io::Error::new(
                io::ErrorKind::AlreadyExists,
                "a driver is already running",
            ));
        }
        let stop = Arc::new(AtomicBool::new(false));
        let mut driver = Driver {
            allocator: self.clone(),
            stop: Arc::clone(&stop),
            thread: None,
        };
        let allocator = self.clone();
        let run = move || {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drive(&allocator, pause, &stop))) {
                allocator
                    .shared
                    .stream
                    .close(Closed::DriverPanicked(message(&*panic)));
            }
        };
        driver.thread = Some(
            thread::Builder::new()
                .name("apportion-driver".into())
                .spawn(run)?,
        );
        Ok(driver)
    }
}

fn drive(allocator: &Allocator, pause: Duration, stop: &AtomicBool) {
    let shared = &*allocator.shared;
    // Pairs with the store in `drop`.
    let stopped = || stop.load(Acquire);
    let wait = |deadline, ready: &dyn Fn() -> bool| {
        block_on(deadline, |waker| {
            shared.stream.driver.poll(waker, || ready().then_some(()))
        });
    };
    while !stopped() {
        let round = allocator.run_round_alone(Instant::now());
        if round.halted == Some(Halt::Shutdown) {
            return;
        }
        rest(pause, stopped);
        wait(round.next_deadline, &|| {
            shared.stream.take_poke()
                || shared.agents.is_dirty()
                || shared.frameworks.is_dirty()
                || shared.requests.is_dirty()
                || stopped()
        });
    }
}

/// Sleeps without arming the signal, so that calls in the meantime need not wake this thread.
fn rest(pause: Duration, stopped: impl Fn() -> bool) {
    let began = Instant::now();
    while let Some(left) = pause
        .checked_sub(began.elapsed())
        .filter(|left| !left.is_zero() && !stopped())
    {
        thread::park_timeout(left);
    }
}

fn message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied();
    text.or(panic.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("no message")
        .into()
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.stop.store(true, Release);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            // A panic has already gone out through the stream.
            let _ = thread.join();
        }
        self.allocator.shared.has_driver.store(false, Release);
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").finish_non_exhaustive()
    }
}
