//! The threads of a round: its caller, and a private pool of helpers.
//!
//! The caller puts jobs in a queue, wakes helpers, and then does jobs itself until none is left.
//! It waits only for the jobs that a helper has taken. A helper that the system has yet to schedule
//! finds the work withdrawn, and goes back to sleep. The scopes of rayon and of `std` wait for such
//! a helper too, which on a busy machine costs a whole time slice in each stage of each round.
#![expect(unsafe_code, reason = "helpers outlive the jobs that they borrow")]

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;
use parking_lot::{Mutex, RwLock};

/// How long to wait awake for a helper's last job. Sleeping and being woken takes about as long.
const SPIN: Duration = Duration::from_micros(150);

/// A longer wait than this means that the cores are contended: a helper lost its own in the middle of a
/// job, or waking one cost the caller its.
const STALL: Duration = Duration::from_micros(700);

/// After a stall the caller works alone for this many times as long, so that stalls stay a small
/// part of its time however busy the machine is.
const ALONE_PER_STALL: u32 = 16;

/// A stall counts as at most this long, so that one pause of the whole process is soon forgotten.
const LONGEST_STALL: Duration = Duration::from_millis(10);

type Work<'a> = &'a (dyn Fn() + Sync + 'a);

#[derive(Default)]
struct Board {
    /// Helpers hold this for reading while they work, so withdrawing the work waits for just them.
    work: RwLock<Option<Work<'static>>>,
    closed: AtomicBool,
}

pub(crate) struct Workers {
    board: Arc<Board>,
    helpers: Vec<JoinHandle<()>>,
    /// How much more work the caller does alone. Time between rounds does not count, or rounds that
    /// are far apart would each stall. Its lock also makes callers take turns, since the board holds
    /// the work of one.
    alone_for: Mutex<Duration>,
}

/// Takes the work off the board when it is dropped, even by a panic.
struct Posted<'a>(&'a Board);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        let began = Instant::now();
        while self.0.work.is_locked() && began.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        *self.0.work.write() = None;
    }
}

fn help(board: &Board) {
    // Pairs with the store in `drop`.
    while !board.closed.load(Acquire) {
        if let Some(work) = *board.work.read() {
            work();
        }
        thread::park();
    }
}

impl Workers {
    /// `threads` counts the caller.
    pub(crate) fn new(threads: usize) -> io::Result<Self> {
        let mut workers = Self {
            board: Arc::default(),
            helpers: Vec::new(),
            alone_for: Mutex::default(),
        };
        for index in 0..threads - 1 {
            let board = Arc::clone(&workers.board);
            let builder = thread::Builder::new().name(format!("apportion-round-{index}"));
            workers.helpers.push(builder.spawn(move || help(&board))?);
        }
        Ok(workers)
    }

    /// Runs `work` on each job that `make_jobs` submits, and returns the results in that order.
    ///
    /// Helpers start on a job as soon as it is submitted, so making jobs overlaps doing them. With
    /// `spread` false the caller does each job at once, by itself.
    pub(crate) fn map<Job: Send, Done: Send>(
        &self,
        spread: bool,
        make_jobs: impl FnOnce(&mut dyn FnMut(Job)),
        work: impl Fn(Job) -> Done + Sync,
    ) -> Vec<Done> {
        let mut turn = (spread && !self.helpers.is_empty()).then(|| self.alone_for.lock());
        let Some(alone_for) = turn.as_mut().filter(|left| left.is_zero()) else {
            let (mut results, began) = (Vec::new(), turn.as_ref().map(|_| Instant::now()));
            make_jobs(&mut |job| results.push(work(job)));
            if let Some((mut left, began)) = turn.zip(began) {
                *left = left.saturating_sub(began.elapsed());
            }
            return results;
        };
        let (waiting, finished) = (SegQueue::new(), SegQueue::new());
        let drain = || {
            while let Some((index, job)) = waiting.pop() {
                finished.push((index, catch_unwind(AssertUnwindSafe(|| work(job)))));
            }
        };
        let posted = Posted(&self.board);
        // SAFETY: helpers use the reference only under the read lock. `posted` takes the write lock
        // and clears it before `drain` or anything that it borrows is dropped, on every path.
        let erased = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(&drain) };
        *self.board.work.write() = Some(erased);
        let (mut submitted, mut longest_wake) = (0, Duration::ZERO);
        make_jobs(&mut |job| {
            waiting.push((submitted, job));
            // The caller does a lone job sooner than a helper could wake.
            if submitted > 0 {
                let began = Instant::now();
                self.helpers[(submitted - 1) % self.helpers.len()]
                    .thread()
                    .unpark();
                longest_wake = longest_wake.max(began.elapsed());
            }
            submitted += 1;
        });
        drain();
        let done = Instant::now();
        drop(posted);
        let waited = done.elapsed().max(longest_wake);
        if waited > STALL {
            **alone_for = waited.min(LONGEST_STALL) * ALONE_PER_STALL;
        }

        let mut results: Vec<(usize, thread::Result<Done>)> = finished.into_iter().collect();
        results.sort_unstable_by_key(|(index, _)| *index);
        let results = results.into_iter().map(|(_, result)| result);
        results
            .map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.board.closed.store(true, Release);
        self.helpers
            .iter()
            .for_each(|helper| helper.thread().unpark());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_a_panic_reaches_the_caller() {
        let workers = Workers::new(3).unwrap();
        let borrowed: Vec<usize> = (0..500).collect();
        let double = |failing| {
            let work = |at: usize| {
                assert_ne!(at, failing);
                borrowed[at] * 2
            };
            workers.map(true, |submit| (0..500).for_each(submit), work)
        };
        assert!(catch_unwind(AssertUnwindSafe(|| double(250))).is_err());
        assert!(double(500).into_iter().eq((0..1000).step_by(2)));
    }
}
