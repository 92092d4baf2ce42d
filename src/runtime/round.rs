//! One round: scan, plan, commit.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};

use super::allocator::Shared;
use super::commit::Committer;
use super::ledger::Ledger;
use super::{Allocator, Event};
use crate::Halt;
use crate::policy::{Itinerary, Planner, earlier};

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
    /// Agents whose snapshots had changed.
    pub scanned: usize,
    /// Agents that it considered offering.
    pub visited: usize,
    /// Time spent catching up with the snapshots, mostly in parallel.
    pub scan: Duration,
    /// Time spent deciding, on one thread. Other threads commit meanwhile.
    pub plan: Duration,
    /// The rest of its time, spent committing in parallel.
    pub commit: Duration,
    /// When to run the next round if no call comes first: a filter ends, or an offer times out.
    pub next_deadline: Option<Instant>,
}

impl Allocator {
    /// Offers what is free and wanted, and puts the offers in the stream of events.
    ///
    /// It first ends the offers that have timed out. Its cost depends on what has changed since the
    /// last round. It waits for any other round, and for the calls that wait for rounds.
    ///
    /// # Panics
    /// Only if the embedder's own [probe](crate::Config::before_commit) or waker does.
    pub fn run_round(&self, now: Instant) -> Round {
        let round = self.run_round_alone(now);
        // A sleeping driver knows only the deadlines of its own last round.
        if self.shared.has_driver.load(Acquire) {
            self.shared.stream.poke();
        }
        round
    }

    pub(super) fn run_round_alone(&self, now: Instant) -> Round {
        let shared = &*self.shared;
        let requested = Instant::now();
        let (round, panic) = {
            let mut ledger = shared.ledger.lock_for_round();
            let waited = requested.elapsed();
            let (round, panic) = ledger.run_round(shared, now);
            shared.tallies.count_round(&round, requested, waited);
            (round, panic)
        };
        shared.stream.announce_events();
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
        round
    }
}

impl Ledger {
    pub(super) fn halt(&self, shared: &Shared, now: Instant) -> Option<Halt> {
        let recovering = self.recovery.is_some_and(|recovery| now < recovery.until);
        let own = [(self.paused, Halt::Paused), (recovering, Halt::Recovering)];
        shared.stream.halt().or(own
            .into_iter()
            .find_map(|(holds, halt)| holds.then_some(halt)))
    }

    /// The visiting order of the next round.
    pub(super) fn itinerary(&self, shared: &Shared) -> Itinerary {
        Itinerary {
            order: shared.config.agent_order,
            seed: shared.config.seed,
            round: self.rounds + 1,
        }
    }

    fn run_round(&mut self, shared: &Shared, now: Instant) -> (Round, Option<Panic>) {
        let began = Instant::now();
        let now = *self
            .clock
            .insert(self.clock.map_or(now, |last| last.max(now)));
        let timeout = shared.config.offer_timeout;
        if let Some(timeout) = timeout {
            self.timeouts.expire(shared, timeout, now);
        }
        self.recovery.take_if(|recovery| recovery.until <= now);
        let scanned = self.fold(shared);
        let halted = self.halt(shared, now);
        let mut round = Round {
            scanned,
            halted,
            scan: began.elapsed(),
            ..Round::default()
        };
        let panic = halted
            .is_none()
            .then(|| self.make_offers(shared, now, &mut round))
            .flatten();
        round.number = self.rounds;
        round.commit = began.elapsed().saturating_sub(round.scan + round.plan);
        let timers = [
            timeout.and_then(|each| self.timeouts.next(each)),
            self.recovery.map(|each| each.until),
        ];
        round.next_deadline = timers.into_iter().fold(round.next_deadline, earlier);
        (round, panic)
    }

    fn make_offers(&mut self, shared: &Shared, now: Instant, round: &mut Round) -> Option<Panic> {
        let itinerary = self.itinerary(shared);
        self.rounds += 1;
        let (mut chunks, mut panics): (Vec<_>, Vec<_>) = self
            .plan_and_commit(shared, itinerary, now, round)
            .into_iter()
            .unzip();
        self.roster.retry.clear();
        round.offers = chunks.iter().map(Vec::len).sum();

        let inverse = self.draining.make_inverse_offers(shared, self.rounds, now);
        round.inverse_offers = inverse.len();
        for event in &inverse {
            if let Event::InverseOffer(offer) = event {
                self.timeouts.note_offer(offer.agent.slot, now);
            }
        }
        if round.offers + round.inverse_offers > 0 {
            chunks.push(inverse);
            shared.stream.push_round(self.rounds, chunks);
        }
        let filters_end = earlier(self.parking.next_wake(), self.draining.next_wake);
        round.next_deadline = earlier(round.next_deadline, filters_end);
        panics.iter_mut().find_map(Option::take)
    }

    fn plan_and_commit(
        &mut self,
        shared: &Shared,
        itinerary: Itinerary,
        now: Instant,
        round: &mut Round,
    ) -> Vec<(Vec<Event>, Option<Panic>)> {
        let began = Instant::now();
        let reasons = (
            !self.roster.retry.is_empty(),
            std::mem::take(&mut self.tally.changed),
        );
        let candidates = self.parking.take_candidates(&mut self.views, now, reasons);
        round.visited = candidates.len();
        if candidates.is_empty() {
            round.plan = began.elapsed();
            return Vec::new();
        }
        let (config, per_job) = (&shared.config, shared.config.agents_per_job);
        let mut planner = Planner::new(&self.roster, &mut self.tally, now);
        let mut granted = planner
            .plan(candidates, itinerary, &mut self.parking)
            .inspect(|view| {
                self.draining.note_grant(view.slot);
                if config.offer_timeout.is_some() {
                    self.timeouts.note_offer(view.slot, now);
                }
            });
        round.plan = began.elapsed();
        let (visited, planning) = (round.visited, &mut round.plan);
        let jobs = std::iter::from_fn(move || {
            let (began, mut job) = (Instant::now(), Vec::with_capacity(per_job.min(visited)));
            job.extend(granted.by_ref().take(per_job));
            *planning += began.elapsed();
            (!job.is_empty()).then_some(job)
        });
        let committer = Committer {
            shared,
            roster: &self.roster,
            round: itinerary.round,
            now,
        };
        let done = shared.workers.map(visited > per_job, jobs, |job| {
            // The grants are already in the books, so they must be committed whatever the probe does.
            let probe = config.before_commit.as_ref();
            let panic = probe.and_then(|probe| catch_unwind(AssertUnwindSafe(&*probe.0)).err());
            (committer.commit(job), panic)
        });
        round.next_deadline = now
            .checked_add(config.allocation_interval)
            .filter(|_| planner.unfinished);
        done
    }
}
