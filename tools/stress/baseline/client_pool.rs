//! The threads that answer a round's offers. The thread that runs the rounds is one of them.
//!
//! Work is shared out as jobs of whole chunks through one queue. All of this is timed, so a client
//! notes only what the auditor cannot infer: its launches, and the calls that failed.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;
use crossbeam_utils::{Backoff, CachePadded};
use parking_lot::Mutex;

use crate::stress::audit::Violations;
use crate::stress::error::{Result, StressError};
use crate::stress::fleet::known;
use crate::stress::measure::calls::{Call, Calls};
use apportion::{
    AgentId, Allocator, Batch, Event, FrameworkId, HoldId, Offer, OfferId, Operation, Refusal,
    Resources, Task,
};

const TASK: &str = "cpus:1;mem:128;disk:128;ports:[31000-31000]";
/// For the agents of cluster files, which seldom list disk and ports.
const PLAIN_TASK: &str = "cpus:1;mem:128";
/// A longer spin would take a core from the round.
const SPIN: Duration = Duration::from_micros(20);

/// How a call reaches the allocator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Direct,
    /// Through the queue of the thread that runs the rounds.
    Queued,
}

#[derive(Clone, Copy)]
pub(super) enum Answer {
    Decline(Refusal),
    /// Accepts with one task, or declines if that does not fit.
    Launch,
}

impl Answer {
    pub(super) fn filter_for_an_hour() -> Self {
        Self::Decline(Refusal::lasting(Duration::from_secs(3600)))
    }
}

/// A piece of work that any client may take.
pub(super) enum Job {
    Answer(Vec<Event>, Answer, Route),
    Finish(Vec<(AgentId, HoldId)>),
    Other(Work),
}

/// Any calls. It is given the paused clock, and its client's tally.
type Work = Box<dyn FnOnce(&Allocator, Instant, &mut Calls) + Send>;

/// One answer, ready to be made by any thread.
pub(super) struct Reply {
    agent: AgentId,
    framework: FrameworkId,
    offer: OfferId,
    answer: Answer,
    began: Option<Instant>,
}

/// What one thread has counted and noted since it was last booked.
#[derive(Default)]
pub(super) struct Client {
    pub(super) calls: Calls,
    pub(super) answered: usize,
    pub(super) launched: Vec<(AgentId, HoldId)>,
    pub(super) freed: Vec<(AgentId, Instant)>,
    pub(super) violations: Violations,
}

/// What the clients of a pool share.
pub(super) struct Shared {
    allocator: Allocator,
    /// The paused clock.
    pub(super) now: Instant,
    pub(super) task: Resources,
    launch: [Operation; 1],
    jobs: SegQueue<Job>,
    /// The replies that take [`Route::Queued`].
    pub(super) queue: SegQueue<Reply>,
    /// How many jobs have been given out and are not yet done.
    unfinished: CachePadded<AtomicUsize>,
    is_closed: AtomicBool,
    /// The first is that of the thread that runs the rounds.
    pub(super) clients: Vec<CachePadded<Mutex<Client>>>,
}

impl Shared {
    /// Counts the call, and starts its clock if it is timed.
    #[inline]
    pub(super) fn reply(&self, offer: &Offer, answer: Answer, calls: &mut Calls) -> Reply {
        let (answer, call) = match answer {
            Answer::Launch if offer.resources().contains(&self.task) => (answer, Call::Accept),
            Answer::Launch => (Answer::Decline(Refusal::NONE), Call::Decline),
            Answer::Decline(_) => (answer, Call::Decline),
        };
        Reply {
            agent: offer.agent(),
            framework: offer.framework(),
            offer: offer.id(),
            answer,
            began: calls.begin(call),
        }
    }

    #[inline]
    pub(super) fn make(&self, reply: Reply, client: &mut Client) {
        let Reply {
            agent,
            framework,
            offer,
            began,
            ..
        } = reply;
        let refused = match reply.answer {
            Answer::Decline(refusal) => {
                let declined = self.allocator.decline(framework, offer, refusal, self.now);
                client
                    .freed
                    .extend(client.calls.end(Call::Decline, began).map(|at| (agent, at)));
                client.calls.declined += 1;
                declined.err()
            }
            Answer::Launch => {
                let accepted = self.allocator.accept(
                    framework,
                    &[offer],
                    &self.launch,
                    Refusal::NONE,
                    self.now,
                );
                client
                    .freed
                    .extend(client.calls.end(Call::Accept, began).map(|at| (agent, at)));
                client.calls.accepted += 1;
                let noted = accepted.map(|accepted| match accepted.holds().next() {
                    Some(hold) => client.launched.push((agent, hold)),
                    None => client
                        .violations
                        .add(format_args!("a task that fits offer {offer} failed")),
                });
                noted.err()
            }
        };
        client.answered += 1;
        if let Some(refused) = refused {
            client
                .violations
                .add(format_args!("a live offer was refused: {refused}"));
        }
    }

    fn perform(&self, job: Job, client: &mut Client) {
        match job {
            Job::Answer(events, answer, route) => {
                for event in Batch::from(events) {
                    let Event::Offer(offer) = &event else {
                        continue;
                    };
                    let reply = self.reply(offer, answer, &mut client.calls);
                    match route {
                        Route::Direct => self.make(reply, client),
                        Route::Queued => self.queue.push(reply),
                    }
                }
            }
            Job::Other(work) => work(&self.allocator, self.now, &mut client.calls),
            Job::Finish(tasks) => {
                for (_, hold) in tasks {
                    if client
                        .calls
                        .time(Call::Release, || self.allocator.release(hold))
                        .is_none()
                    {
                        client
                            .violations
                            .add(format_args!("the live hold {hold} could not be released"));
                    }
                }
            }
        }
    }

    /// Says whether there was anything to do.
    fn take_jobs(&self, index: usize) -> bool {
        let mut done = 0;
        while let Some(job) = self.jobs.pop() {
            self.perform(job, &mut self.clients[index].lock());
            done += 1;
        }
        // Pairs with the load in `ClientPool::work`, which then sees all that the jobs queued.
        done > 0 && self.unfinished.fetch_sub(done, AcqRel) > 0
    }

    pub(super) fn serve_queue(&self, client: &mut Client) {
        while let Some(reply) = self.queue.pop() {
            self.make(reply, client);
        }
    }

    /// The loop of every client but the first.
    fn help(&self, index: usize) {
        let mut idle_since = Instant::now();
        // Pairs with the store in `drop`.
        while !self.is_closed.load(Acquire) {
            if self.take_jobs(index) {
                idle_since = Instant::now();
            } else if idle_since.elapsed() > SPIN {
                thread::park();
            }
        }
    }
}

/// The clients, and the threads of all but the first.
pub(super) struct ClientPool {
    pub(super) shared: Arc<Shared>,
    helpers: Vec<JoinHandle<()>>,
}

impl ClientPool {
    pub(super) fn new(allocator: &Allocator, clients: usize, is_uniform: bool) -> Result<Self> {
        let task: Resources = known(if is_uniform { TASK } else { PLAIN_TASK });
        let shared = Arc::new(Shared {
            allocator: allocator.clone(),
            now: Instant::now(),
            launch: [Operation::launch(Task::new(task.clone()))],
            task,
            jobs: SegQueue::new(),
            queue: SegQueue::new(),
            unfinished: CachePadded::default(),
            is_closed: AtomicBool::new(false),
            clients: (0..clients).map(|_| CachePadded::default()).collect(),
        });
        let mut pool = Self {
            shared,
            helpers: Vec::new(),
        };
        for index in 1..clients {
            let shared = Arc::clone(&pool.shared);
            let helper = thread::Builder::new().spawn(move || shared.help(index));
            pool.helpers.push(helper.map_err(StressError::new)?);
        }
        Ok(pool)
    }

    /// Returns once every call of the jobs has been made.
    pub(super) fn work(&self, jobs: impl ExactSizeIterator<Item = Job>, route: Route) {
        let (shared, count) = (&*self.shared, jobs.len());
        shared.unfinished.fetch_add(count, AcqRel);
        jobs.for_each(|job| shared.jobs.push(job));
        let only_serves = route == Route::Queued && !self.helpers.is_empty();
        let wanted = count.saturating_sub(usize::from(!only_serves));
        self.helpers
            .iter()
            .take(wanted)
            .for_each(|helper| helper.thread().unpark());
        if !only_serves {
            shared.take_jobs(0);
        }
        let (client, backoff) = (&mut shared.clients[0].lock(), Backoff::new());
        while shared.unfinished.load(Acquire) > 0 {
            shared.serve_queue(client);
            assert!(
                !self.helpers.iter().any(JoinHandle::is_finished),
                "a client panicked"
            );
            backoff.snooze();
        }
        shared.serve_queue(client);
    }
}

impl Drop for ClientPool {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Release);
        for helper in self.helpers.drain(..) {
            helper.thread().unpark();
            // A panic has already stopped `work`.
            let _ = helper.join();
        }
    }
}
