//! The threads that answer a round's offers. The thread that runs the rounds is one of them.
//!
//! All of this is timed, so it shares out whole chunks and notes only what cannot be inferred.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;
use crossbeam_utils::{Backoff, CachePadded};
use parking_lot::Mutex;

use crate::stress::audit::Violations;
use crate::stress::calls::{Call, Calls};
use crate::stress::fleet::known;
use crate::stress::{Result, StressError};
use crate::{
    AgentId, Allocator, Batch, Event, FrameworkId, HoldId, Offer, OfferId, Operation, Refusal,
    Resources, Task,
};

const TASK: &str = "cpus:1;mem:128;disk:128;ports:[31000-31000]";
/// For the agents of cluster files, which seldom list disk and ports.
const PLAIN_TASK: &str = "cpus:1;mem:128";
/// A longer spin would take a core from the round.
const SPIN: Duration = Duration::from_micros(20);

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

pub(super) enum Job {
    Answer(Vec<Event>, Answer, Route),
    Finish(Vec<(AgentId, HoldId)>),
}

/// One answer, ready to be made by any thread.
pub(super) struct Request {
    agent: AgentId,
    framework: FrameworkId,
    offer: OfferId,
    answer: Answer,
    began: Option<Instant>,
}

/// One thread's tally.
#[derive(Default)]
pub(super) struct Client {
    pub(super) calls: Calls,
    pub(super) answered: usize,
    pub(super) launched: Vec<(AgentId, HoldId)>,
    pub(super) freed: Vec<(AgentId, Instant)>,
    pub(super) violations: Violations,
}

pub(super) struct Desk {
    allocator: Allocator,
    /// The paused clock.
    pub(super) now: Instant,
    pub(super) task: Resources,
    launch: [Operation; 1],
    jobs: SegQueue<Job>,
    pub(super) queue: SegQueue<Request>,
    unfinished: CachePadded<AtomicUsize>,
    dismissed: AtomicBool,
    /// The first is that of the thread that runs the rounds.
    pub(super) clients: Vec<CachePadded<Mutex<Client>>>,
}

impl Desk {
    /// Counts the call, and starts its clock if it is timed.
    #[inline]
    pub(super) fn request(&self, offer: &Offer, answer: Answer, calls: &mut Calls) -> Request {
        let (answer, call) = match answer {
            Answer::Launch if offer.resources().contains(&self.task) => (answer, Call::Accept),
            Answer::Launch => (Answer::Decline(Refusal::NONE), Call::Decline),
            Answer::Decline(_) => (answer, Call::Decline),
        };
        Request {
            agent: offer.agent(),
            framework: offer.framework(),
            offer: offer.id(),
            answer,
            began: calls.begin(call),
        }
    }

    #[inline]
    pub(super) fn make(&self, request: Request, client: &mut Client) {
        let Request {
            agent,
            framework,
            offer,
            began,
            ..
        } = request;
        let refused = match request.answer {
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
                    let request = self.request(offer, answer, &mut client.calls);
                    match route {
                        Route::Direct => self.make(request, client),
                        Route::Queued => self.queue.push(request),
                    }
                }
            }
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
        // Pairs with the load in `Crew::work`, which then sees all that the jobs queued.
        done > 0 && self.unfinished.fetch_sub(done, AcqRel) > 0
    }

    pub(super) fn serve_queue(&self, client: &mut Client) {
        while let Some(request) = self.queue.pop() {
            self.make(request, client);
        }
    }

    fn help(&self, index: usize) {
        let mut idle_since = Instant::now();
        // Pairs with the store in `drop`.
        while !self.dismissed.load(Acquire) {
            if self.take_jobs(index) {
                idle_since = Instant::now();
            } else if idle_since.elapsed() > SPIN {
                thread::park();
            }
        }
    }
}

pub(super) struct Crew {
    pub(super) desk: Arc<Desk>,
    helpers: Vec<JoinHandle<()>>,
}

impl Crew {
    pub(super) fn new(allocator: &Allocator, clients: usize, is_uniform: bool) -> Result<Self> {
        let task: Resources = known(if is_uniform { TASK } else { PLAIN_TASK });
        let desk = Arc::new(Desk {
            allocator: allocator.clone(),
            now: Instant::now(),
            launch: [Operation::launch(Task::new(task.clone()))],
            task,
            jobs: SegQueue::new(),
            queue: SegQueue::new(),
            unfinished: CachePadded::default(),
            dismissed: AtomicBool::new(false),
            clients: (0..clients).map(|_| CachePadded::default()).collect(),
        });
        let mut crew = Self {
            desk,
            helpers: Vec::new(),
        };
        for index in 1..clients {
            let desk = Arc::clone(&crew.desk);
            let helper = thread::Builder::new().spawn(move || desk.help(index));
            crew.helpers.push(helper.map_err(StressError::new)?);
        }
        Ok(crew)
    }

    /// Returns once every call of the jobs has been made.
    pub(super) fn work(&self, jobs: impl ExactSizeIterator<Item = Job>, route: Route) {
        let (desk, count) = (&*self.desk, jobs.len());
        desk.unfinished.fetch_add(count, AcqRel);
        jobs.for_each(|job| desk.jobs.push(job));
        let only_serves = route == Route::Queued && !self.helpers.is_empty();
        let wanted = count.saturating_sub(usize::from(!only_serves));
        self.helpers
            .iter()
            .take(wanted)
            .for_each(|helper| helper.thread().unpark());
        if !only_serves {
            desk.take_jobs(0);
        }
        let (client, backoff) = (&mut desk.clients[0].lock(), Backoff::new());
        while desk.unfinished.load(Acquire) > 0 {
            desk.serve_queue(client);
            assert!(
                !self.helpers.iter().any(JoinHandle::is_finished),
                "a client panicked"
            );
            backoff.snooze();
        }
        desk.serve_queue(client);
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.desk.dismissed.store(true, Release);
        for helper in self.helpers.drain(..) {
            helper.thread().unpark();
            // A panic has already stopped `work`.
            let _ = helper.join();
        }
    }
}
