//! The threads of a round: its caller, and a private rayon pool for the rest.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// How long to wait awake for a helper's last job. Sleeping and being woken takes about as long.
const SPIN: Duration = Duration::from_micros(100);

pub(crate) struct Workers {
    helpers: Option<ThreadPool>,
}

impl Workers {
    pub(crate) fn new(threads: usize) -> Result<Self, ThreadPoolBuildError> {
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads.saturating_sub(1))
            .thread_name(|index| format!("apportion-round-{index}"));
        let helpers = (threads > 1).then(|| pool.build()).transpose()?;
        Ok(Self { helpers })
    }

    /// Runs `work` on each job, and returns the results in the jobs' order.
    ///
    /// Helpers start on a job as soon as `jobs` yields it, so making jobs overlaps doing them.
    /// The caller joins in once they are all made. With `spread` false it does them all itself.
    pub(crate) fn map<Job: Send, Done: Send>(
        &self,
        spread: bool,
        jobs: impl Iterator<Item = Job> + Send,
        work: impl Fn(Job) -> Done + Sync,
    ) -> Vec<Done> {
        let Some(helpers) = self.helpers.as_ref().filter(|_| spread) else {
            return jobs.map(work).collect();
        };
        let (waiting, finished) = (SegQueue::new(), SegQueue::new());
        // Only a hint: the caller does whatever is left, and the scope waits for the helpers.
        let helping = AtomicUsize::new(0);
        let drain = || {
            while let Some((index, job)) = waiting.pop() {
                finished.push((index, work(job)));
            }
        };
        outside_any_pool(|| {
            helpers.in_place_scope(|scope| {
                for job in jobs.enumerate() {
                    waiting.push(job);
                    if helping.load(Relaxed) < helpers.current_num_threads() {
                        helping.fetch_add(1, Relaxed);
                        scope.spawn(|_| {
                            drain();
                            helping.fetch_sub(1, Relaxed);
                        });
                    }
                }
                drain();
                let began = Instant::now();
                while helping.load(Relaxed) > 0 && began.elapsed() < SPIN {
                    std::hint::spin_loop();
                }
            });
        });
        let mut results: Vec<(usize, Done)> = finished.into_iter().collect();
        results.sort_unstable_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, done)| done).collect()
    }
}

/// A rayon worker that waits runs its own pool's other jobs. One of those could want the ledger,
/// which our caller holds, so a worker waits on a plain thread instead.
fn outside_any_pool(run: impl FnOnce() + Send) {
    if rayon::current_thread_index().is_none() {
        return run();
    }
    if let Err(panic) = std::thread::scope(|scope| scope.spawn(run).join()) {
        std::panic::resume_unwind(panic);
    }
}
