//! The threads of a round: its caller, and a private rayon pool of helpers.
//!
//! The caller puts jobs in a queue, spawns helpers that empty it, and then does jobs itself until
//! none is left. So making jobs overlaps doing them, and the caller's core is never idle.

use std::panic::resume_unwind;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// How long to wait awake for a helper's last job. Sleeping and being woken takes about as long.
const SPIN: Duration = Duration::from_micros(150);

/// A longer wait than this means that the cores are contended: a helper has none to run on, or
/// waking one cost the caller its own.
const STALL: Duration = Duration::from_micros(700);

/// After a stall the caller works alone for this many times as long, so that stalls stay a small
/// part of its time however busy the machine is.
const ALONE_PER_STALL: u32 = 16;

/// A stall counts as at most this long, so that one pause of the whole process is soon forgotten.
const LONGEST_STALL: Duration = Duration::from_millis(10);

pub(crate) struct Workers {
    /// There is none if a round has one thread.
    helpers: Option<ThreadPool>,
    /// How much more work the caller does alone. Time between rounds does not count, or rounds that
    /// are far apart would each stall.
    alone_for: Mutex<Duration>,
}

impl Workers {
    /// `threads` counts the caller.
    pub(crate) fn new(threads: usize) -> Result<Self, ThreadPoolBuildError> {
        let build = || {
            ThreadPoolBuilder::new()
                .num_threads(threads - 1)
                .thread_name(|index| format!("apportion-round-{index}"))
                .build()
        };
        Ok(Self {
            helpers: (threads > 1).then(build).transpose()?,
            alone_for: Mutex::default(),
        })
    }

    /// Runs `work` on each job that `make_jobs` submits, and returns the results in that order.
    ///
    /// With `spread` false the caller does each job at once, by itself.
    pub(crate) fn map<Job: Send, Done: Send>(
        &self,
        spread: bool,
        make_jobs: impl FnOnce(&mut dyn FnMut(Job)) + Send,
        work: impl Fn(Job) -> Done + Sync,
    ) -> Vec<Done> {
        let Some(helpers) = self.helpers.as_ref().filter(|_| spread) else {
            return map_alone(make_jobs, work);
        };
        let mut alone_for = self.alone_for.lock();
        if !alone_for.is_zero() {
            let began = Instant::now();
            let results = map_alone(make_jobs, work);
            *alone_for = alone_for.saturating_sub(began.elapsed());
            return results;
        }
        let (results, waited) = outside_any_pool(|| map_with(helpers, make_jobs, &work));
        if waited > STALL {
            *alone_for = waited.min(LONGEST_STALL) * ALONE_PER_STALL;
        }
        results
    }
}

fn map_alone<Job, Done>(
    make_jobs: impl FnOnce(&mut dyn FnMut(Job)),
    work: impl Fn(Job) -> Done,
) -> Vec<Done> {
    let mut results = Vec::new();
    make_jobs(&mut |job| results.push(work(job)));
    results
}

/// A worker of another rayon pool runs that pool's jobs while it waits for a scope. One of them may
/// want the ledger, which this thread holds. So such a caller hands the scope to a plain thread.
fn outside_any_pool<Done: Send>(work: impl FnOnce() -> Done + Send) -> Done {
    if rayon::current_thread_index().is_none() {
        return work();
    }
    let outcome = thread::scope(|scope| scope.spawn(work).join());
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Also returns the longest that the helpers held the caller up.
fn map_with<Job: Send, Done: Send>(
    helpers: &ThreadPool,
    make_jobs: impl FnOnce(&mut dyn FnMut(Job)),
    work: impl Fn(Job) -> Done + Sync,
) -> (Vec<Done>, Duration) {
    let waiting = SegQueue::new();
    let finished = SegQueue::new();
    // This orders nothing. If it is out of date, the caller does a job that a helper could have done.
    let helping = AtomicUsize::new(0);
    let drain = || {
        while let Some((index, job)) = waiting.pop() {
            finished.push((index, work(job)));
        }
    };
    let mut longest_wake = Duration::ZERO;
    let drained = helpers.in_place_scope(|scope| {
        let mut submitted = 0;
        make_jobs(&mut |job| {
            waiting.push((submitted, job));
            submitted += 1;
            // The caller does a lone job sooner than a helper could wake.
            if submitted == 1 || helping.load(Relaxed) == helpers.current_num_threads() {
                return;
            }
            let began = Instant::now();
            helping.fetch_add(1, Relaxed);
            scope.spawn(|_| {
                drain();
                helping.fetch_sub(1, Relaxed);
            });
            longest_wake = longest_wake.max(began.elapsed());
        });
        drain();
        let drained = Instant::now();
        while helping.load(Relaxed) > 0 && drained.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        drained
    });
    let waited = drained.elapsed().max(longest_wake);

    let mut results: Vec<(usize, Done)> = finished.into_iter().collect();
    results.sort_unstable_by_key(|(index, _)| *index);
    (results.into_iter().map(|(_, done)| done).collect(), waited)
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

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
