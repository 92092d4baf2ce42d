//! One thread that plays frameworks: it answers offers and finishes tasks.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};
use std::{thread, vec};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::world::World;
use crate::stress::audit::{Fact, Log};
use crate::stress::fleet::known;
use crate::stress::measure::calls::{Call, Calls, MILLISECOND};
use apportion::{
    Accepted, AgentId, AgentVersion, Epoch, Event, FrameworkId, HoldId, Offer, OfferError,
    Operation, Refusal, RequestId, Resources, Task,
};

const OFFERS_PER_DISTURBANCE: u64 = 50;
const OFFERS_PER_REQUEST: u64 = 7;
/// A client that never rests would otherwise finish every task as soon as it starts.
const HEARTBEATS_PER_RELEASE: u64 = 64;

/// The agent and framework of the last offer.
type Recent = ((AgentId, Epoch), FrameworkId);

pub(super) struct Client<'a> {
    pub(super) world: &'a World<'a>,
    pub(super) calls: Calls,
    pub(super) log: Log,
    pub(super) random: ChaCha8Rng,
    pub(super) now: Instant,
    /// When its next call is due on the run's clock, if it keeps a schedule.
    pub(super) due: Duration,
    /// The start of this stretch, by the wall clock and by the run's.
    stretch: (Instant, Duration),
    inbox: vec::IntoIter<Event>,
    running: VecDeque<(AgentId, HoldId)>,
    /// Its latest requests, and the tasks that it has launched for requests.
    pub(super) requests: VecDeque<RequestId>,
    pub(super) placed: VecDeque<(AgentId, HoldId)>,
    /// A revocable task, which is preferred, and a plain one.
    tasks: [(Resources, [Operation; 1]); 2],
    recent: Recent,
    offers: u64,
    heartbeats: u64,
}

impl<'a> Client<'a> {
    pub(super) fn new(world: &'a World<'a>, seed: u64, index: usize, recent: Recent) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(index as u64);
        let tasks = [
            known::<Resources>("cpus:1").as_revocable(),
            known("cpus:1;mem:128"),
        ];
        Self {
            world,
            calls: Calls::default(),
            log: Log::default(),
            random,
            now: Instant::now(),
            due: Duration::ZERO,
            stretch: (Instant::now(), Duration::ZERO),
            inbox: vec::IntoIter::default(),
            running: VecDeque::new(),
            requests: VecDeque::new(),
            placed: VecDeque::new(),
            tasks: tasks.map(|task| (task.clone(), [Operation::launch(Task::new(task))])),
            recent,
            offers: 0,
            heartbeats: 0,
        }
    }

    /// Works until the stretch ends and, unless it keeps a schedule, every offer is answered.
    pub(super) fn work(&mut self, began: Instant, before: Duration) {
        self.stretch = (began, before);
        loop {
            // Pairs with the store in `Rest::drop`.
            let resting = self.world.resting.load(Acquire);
            if resting && self.calls.schedule.is_some() {
                break;
            }
            match self.inbox.next() {
                Some(Event::Offer(offer)) if offer.request().is_none() => self.take(&offer),
                Some(_) => {}
                None if self.serve_requests() || self.refill() => {}
                None if resting => break,
                None => self.idle(),
            }
        }
        if let Some(schedule) = self.calls.schedule {
            self.due = (before + (schedule.next - began)).saturating_sub(began - schedule.next);
        }
    }

    fn refill(&mut self) -> bool {
        let chunk = self.world.offers.pop();
        self.now = Instant::now();
        chunk.map(|chunk| self.inbox = chunk.into_iter()).is_some()
    }

    /// With no offer to answer, it frees something so that there will be one.
    fn idle(&mut self) {
        let (allocator, ((agent, epoch), framework)) = (&self.world.allocator, self.recent);
        let never_rests = self.world.is_hotspot || self.calls.schedule.is_some();
        if never_rests {
            // A heartbeat is a swap that changes nothing. Its agent may have left.
            let _ = self
                .calls
                .time(Call::Acknowledge, || allocator.acknowledge(agent, epoch, 0));
            self.heartbeats += 1;
            if !self.heartbeats.is_multiple_of(HEARTBEATS_PER_RELEASE) {
                return;
            }
            if self.calls.schedule.is_none() {
                thread::yield_now();
            }
        } else {
            thread::park_timeout(MILLISECOND);
        }
        if self.world.offers.is_empty() {
            self.finish_task();
            // The framework may have left too.
            let _ = self
                .calls
                .time(Call::Revive, || allocator.revive(framework, &[]));
        }
    }

    fn take(&mut self, offer: &Offer) {
        self.recent = ((offer.agent(), offer.version().epoch()), offer.framework());
        if self.offers.is_multiple_of(OFFERS_PER_DISTURBANCE) {
            self.disturb(self.offers / OFFERS_PER_DISTURBANCE, offer);
        }
        if self.world.fleet.uses_requests && self.offers.is_multiple_of(OFFERS_PER_REQUEST) {
            self.make_request(offer);
        }
        self.offers += 1;
        let choice = self.random.random_range(0..100);
        let fits = |(task, _): &(Resources, _)| choice < 40 && offer.resources().contains(task);
        let answered = match (choice, self.tasks.iter().position(fits)) {
            (0..30, Some(task)) => self.accept(offer, task),
            (30..40, Some(task)) => self.claim_and_commit(offer, task),
            (98.., _) => self.decline(offer, Refusal::DEFAULT),
            _ => self.decline(offer, Refusal::NONE),
        };
        if let Err(refusal) = answered {
            self.note_refusal(offer, &refusal);
        }
        if self.running.len() > self.world.tasks_per_client {
            self.finish_task();
        }
        if self.inbox.len() == 0 {
            self.world.round_runner.unpark();
        }
    }

    pub(super) fn note_refusal(&mut self, offer: &Offer, refusal: &OfferError) {
        self.calls.count_refusal(refusal);
        let fact = Fact::Refused(offer.id());
        match refusal {
            OfferError::Stale { current, .. } => self.log.push(offer.agent(), *current, fact),
            _ => self.log.push_undated(offer.agent(), fact),
        }
    }

    fn note_freed(&mut self, agent: AgentId, version: AgentVersion, ended: Option<Instant>) {
        if let Some(ended) = ended {
            let (began, before) = self.stretch;
            self.log
                .push(agent, version, Fact::Freed(before + (ended - began)));
        }
    }

    pub(super) fn decline(&mut self, offer: &Offer, refusal: Refusal) -> Result<(), OfferError> {
        let began = self.calls.begin(Call::Decline);
        let declined =
            self.world
                .allocator
                .decline(offer.framework(), offer.id(), refusal, self.now);
        let (ended, version) = (self.calls.end(Call::Decline, began), declined?);
        self.calls.declined += 1;
        self.log
            .push(offer.agent(), version, Fact::Answered(offer.id()));
        self.note_freed(offer.agent(), version, ended);
        Ok(())
    }

    fn accept(&mut self, offer: &Offer, task: usize) -> Result<(), OfferError> {
        let (allocator, launch) = (&self.world.allocator, &self.tasks[task].1);
        let accept = || {
            allocator.accept(
                offer.framework(),
                &[offer.id()],
                launch,
                Refusal::NONE,
                self.now,
            )
        };
        let accepted = self.calls.time(Call::Accept, accept)?;
        self.note_launch(offer, task, &accepted);
        Ok(())
    }

    fn claim_and_commit(&mut self, offer: &Offer, task: usize) -> Result<(), OfferError> {
        let (allocator, launch) = (&self.world.allocator, &self.tasks[task].1);
        let claim = self.calls.time(Call::Claim, || {
            allocator.claim(offer.framework(), &[offer.id()])
        })?;
        let claimed_at = claim.version();
        let committed = self.calls.time(Call::Commit, || {
            claim.commit(launch, Refusal::NONE, self.now)
        });
        // No event tells when a claim ends, so the books take the earliest moment.
        let accepted = committed.inspect_err(|_| {
            self.log
                .push(offer.agent(), claimed_at, Fact::Answered(offer.id()))
        })?;
        self.note_launch(offer, task, &accepted);
        Ok(())
    }

    fn note_launch(&mut self, offer: &Offer, task: usize, accepted: &Accepted) {
        let (agent, version) = (offer.agent(), accepted.version());
        self.calls.accepted += 1;
        self.log.push(agent, version, Fact::Answered(offer.id()));
        let Some(hold) = accepted.holds().next() else {
            let results = accepted.results();
            return self.log.violations.add(format_args!(
                "a task that fits its offer failed: {results:?}"
            ));
        };
        self.log
            .push(agent, version, Fact::Held(hold, self.tasks[task].0.clone()));
        self.running.push_back((agent, hold));
    }

    fn finish_task(&mut self) {
        if let Some((agent, hold)) = self.running.pop_front() {
            self.release(agent, hold);
        }
    }

    pub(super) fn release(&mut self, agent: AgentId, hold: HoldId) {
        let began = self.calls.begin(Call::Release);
        let released = self.world.allocator.release(hold);
        let ended = self.calls.end(Call::Release, began);
        let Some(version) = released else {
            return self.log.push_undated(agent, Fact::Missed(hold));
        };
        self.log.push(agent, version, Fact::Released(hold));
        self.note_freed(agent, version, ended);
    }
}
