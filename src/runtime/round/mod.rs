//! One round: scan, match, order, commit. See [`policy`](crate::policy) for what each stage decides.

mod commit;
mod endings;
mod inverse_offers;
mod timeouts;

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::commit::{Committed, Committer};
use self::timeouts::Timeouts;
use super::events::Event;
use super::ledger::{Ledger, Outcome, Work};
use super::registry::Registry;
use super::shared::Shared;
use crate::agent::{HoldId, RequestId};
use crate::policy::draft::Grant;
use crate::policy::plan::{self, Sink};
use crate::policy::{Halt, earlier};
use crate::resources::{Amounts, Quantities};

type Panic = Box<dyn Any + Send>;

/// What a round did. Its durations are measured by the wall clock, and decide nothing.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Round {
    /// Counts the rounds that were not halted, from 1.
    pub number: u64,
    /// Why it made no offers, if it could not.
    pub halted: Option<Halt>,
    /// Offers made.
    pub offers: usize,
    /// Inverse offers made.
    pub inverse_offers: usize,
    /// Tasks that it asked the embedder to end.
    pub evictions: usize,
    /// What earmarks keep idle after it.
    pub earmarked: Quantities,
    /// Agents that calls had changed.
    pub scanned: usize,
    /// Agents that it considered for open offers.
    pub visited: usize,
    /// Time spent catching up with the snapshots, mostly in parallel.
    pub scan: Duration,
    /// Time spent deciding, on one thread. Other threads commit meanwhile.
    pub plan: Duration,
    /// The rest of its time, spent committing in parallel.
    pub commit: Duration,
    /// The part of all three that no other thread could have taken.
    pub serial_time: Duration,
    /// When to run the next round if no call comes first: a filter ends, an offer times out, or a
    /// request may take an offer or save up. It can be the round's own time.
    pub next_deadline: Option<Instant>,
}

/// Rounds wait until this many agents are registered, or until the deadline.
#[derive(Debug, Clone, Copy)]
pub(super) struct Recovery {
    pub(super) agents: usize,
    pub(super) until: Instant,
}

/// What decides when rounds run, and what they must look at again.
#[derive(Debug, Default)]
pub(super) struct Rounds {
    pub(super) paused: bool,
    pub(super) recovery: Option<Recovery>,
    timeouts: Timeouts,
    /// What earmarks kept idle when that was last published.
    earmarked: Amounts,
}

/// A round under way.
struct Running<'a> {
    shared: &'a Shared,
    now: Instant,
    round: Round,
    /// Time spent in work that any thread could take.
    parallel: Duration,
    chunks: Vec<Vec<Event>>,
    has_gangs: bool,
    panic: Option<Panic>,
}

impl Rounds {
    pub(super) fn halt(&self, shared: &Shared, now: Instant) -> Option<Halt> {
        let recovering = self.recovery.is_some_and(|recovery| now < recovery.until);
        let own = [(self.paused, Halt::Paused), (recovering, Halt::Recovering)];
        shared.stream.halt().or(own
            .into_iter()
            .find_map(|(holds, halt)| holds.then_some(halt)))
    }

    /// Also returns a panic of the embedder's probe, to be resumed after the unlock.
    pub(super) fn run(
        &mut self,
        shared: &Shared,
        ledger: &mut Ledger,
        registry: &mut Registry,
        now: Instant,
    ) -> (Round, Option<Panic>) {
        let (began, now, timeout) = (
            Instant::now(),
            ledger.advance_clock(now),
            shared.config.offer_timeout,
        );
        let mut running = Running {
            shared,
            now,
            round: Round::default(),
            parallel: Duration::ZERO,
            chunks: Vec::new(),
            has_gangs: false,
            panic: None,
        };
        if let Some(timeout) = timeout {
            self.timeouts.expire(shared, timeout, now);
            running.parallel += began.elapsed();
        }
        self.recovery.take_if(|recovery| recovery.until <= now);
        running.catch_up(ledger, registry);
        running.round.halted = self.halt(shared, now);
        let work = running
            .round
            .halted
            .is_none()
            .then(|| ledger.begin_round(shared, now));
        running.round.scan = began.elapsed();
        if let Some(work) = work {
            running.parallel += work.parallel;
            let outcome = running.plan_and_commit(ledger, work);
            let late_tasks = ledger.take_late_tasks(now);
            running.evict(&late_tasks, ledger);
            if timeout.is_some() {
                outcome
                    .offered
                    .iter()
                    .for_each(|&(block, _)| self.timeouts.note_offer(block, now));
            }
            ledger.end_round(&outcome, now);
            running.make_inverse_offers(ledger, &mut self.timeouts);
            running.round.next_deadline =
                earlier(running.round.next_deadline, ledger.next_wake(now));
            if running.chunks.iter().any(|chunk| !chunk.is_empty()) {
                shared
                    .stream
                    .push_round(ledger.round(), running.chunks, running.has_gangs);
            }
            self.publish_earmarks(shared, ledger);
        }
        let (mut round, took) = (running.round, began.elapsed());
        round.number = ledger.round();
        round.earmarked = self.earmarked.to_quantities();
        round.commit = took.saturating_sub(round.scan + round.plan);
        round.serial_time = took.saturating_sub(running.parallel);
        let timers = [
            timeout.and_then(|each| self.timeouts.next(each)),
            self.recovery.map(|each| each.until),
        ];
        round.next_deadline = timers.into_iter().fold(round.next_deadline, earlier);
        (round, running.panic)
    }

    fn publish_earmarks(&mut self, shared: &Shared, ledger: &Ledger) {
        let idle = ledger.requests().earmarks().idle();
        if *idle != self.earmarked {
            self.earmarked.clone_from(idle);
            shared.earmarked.store(Arc::new(idle.to_quantities()));
        }
    }
}

impl Running<'_> {
    /// The scan stage. Offers that end because their request or gang has are free in this same round.
    fn catch_up(&mut self, ledger: &mut Ledger, registry: &mut Registry) {
        // Ending a late offer can break a gang, whose claims must then end too.
        for _ in 0..3 {
            let caught_up = ledger.catch_up(self.shared);
            self.round.scanned += caught_up.changed;
            self.parallel += caught_up.parallel;
            let endings = ledger.take_endings(self.now);
            if !endings.ended.is_empty() {
                let began = Instant::now();
                endings::forget(self.shared, &endings.ended);
                self.parallel += began.elapsed();
            }
            if !endings::end_requests(self.shared, endings, ledger, self.now) {
                break;
            }
        }
        ledger.pass_time(self.now);
        registry.close_idle_members(self.shared, ledger);
    }

    /// The order and commit stages.
    fn plan_and_commit(&mut self, ledger: &mut Ledger, work: Work) -> Outcome {
        let (shared, now, mut outcome) = (self.shared, self.now, Outcome::default());
        if !work.has_agents && !work.has_requests {
            return outcome;
        }
        let (inputs, requests) = ledger.for_planning(&shared.config, work, now);
        let committer = Committer {
            shared,
            members: inputs.books.members(),
            views: inputs.views,
            round: inputs.order.round,
            now,
        };
        let (began, grants_per_job, mut evictions) =
            (Instant::now(), shared.config.agents_per_job, Vec::new());
        let make_jobs = |submit: &mut dyn FnMut(Vec<Grant>)| {
            // With no helpers a job is done as it is submitted, and that time is no part of the plan's.
            let mut submitting = Duration::ZERO;
            let timed = &mut |job| {
                let began = Instant::now();
                submit(job);
                submitting += began.elapsed();
            };
            let sink = Sink {
                grants_per_job,
                submit: timed,
            };
            let plan = plan::plan(inputs, requests, sink);
            self.round.plan = began.elapsed().saturating_sub(submitting);
            endings::take_back(shared, &plan.take_backs);
            commit::split_into_jobs(plan.grants, grants_per_job, submit);
            (self.round.visited, self.round.next_deadline) = (plan.visits.count, plan.next_round);
            (outcome.granted, outcome.visits, evictions) = (
                plan.granted,
                work.has_agents.then_some(plan.visits),
                plan.evictions,
            );
        };
        let done = shared
            .workers
            .map(true, make_jobs, |job| committer.commit(&job));
        self.parallel += began.elapsed().saturating_sub(self.round.plan);
        for Committed {
            events,
            blocks,
            dropped,
            has_gangs,
            panic,
        } in done
        {
            self.round.offers += events.len();
            self.chunks.push(events);
            outcome.offered.extend(blocks);
            outcome.dropped.extend(dropped);
            self.has_gangs |= has_gangs;
            self.panic = self.panic.take().or(panic);
        }
        // The next scan finds these offers. A waiting request may be able to take one that goes unanswered.
        if requests.has_waiting() && self.round.offers > 0 {
            let wait = requests
                .settings()
                .soonest_taken_after(outcome.granted.is_all_firm_and_requested());
            self.round.next_deadline = earlier(self.round.next_deadline, now.checked_add(wait));
        }
        self.evict(&endings::still_wanted(shared, &evictions), ledger);
        outcome
    }

    fn evict(&mut self, tasks: &[(HoldId, RequestId)], ledger: &mut Ledger) {
        if tasks.is_empty() {
            return;
        }
        let evictions = endings::evict(self.shared, tasks, self.now);
        evictions
            .iter()
            .for_each(|eviction| ledger.note_eviction(eviction));
        self.round.evictions += evictions.len();
        self.chunks
            .push(evictions.into_iter().map(Event::Eviction).collect());
    }

    fn make_inverse_offers(&mut self, ledger: &mut Ledger, timeouts: &mut Timeouts) {
        let (round, due) = (ledger.round(), ledger.draining().take_due(self.now));
        if due.is_empty() {
            return;
        }
        let began = Instant::now();
        let made = inverse_offers::make(self.shared, &due, round, self.now);
        self.parallel += began.elapsed();
        for (offers, wake_at) in made {
            ledger.draining().wake_at(wake_at);
            self.round.inverse_offers += offers.len();
            offers
                .iter()
                .for_each(|offer| timeouts.note_offer(offer.agent.slot as usize / 64, self.now));
            self.chunks
                .push(offers.into_iter().map(Event::InverseOffer).collect());
        }
    }
}
