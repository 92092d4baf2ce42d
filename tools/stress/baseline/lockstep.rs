//! Rounds and answers in strict turns.
//!
//! A turn is a round, the audit of its offers, the answers to them all, and the audit of those.
//! The run's clock stands still during the audits.

use std::mem::take;
use std::time::{Duration, Instant};

use super::client_pool::{Answer, Client, ClientPool, Job, Route};
use crate::stress::audit::Fact;
use crate::stress::error::Result;
use crate::stress::measure::meter::Meter;
use crate::stress::options::Workload;
use crate::stress::run::Run;
use crate::stress::testbed::Testbed;
use apportion::{AgentId, Batch, Event, HoldId, OfferId, Refusal};

const TASKS_PER_JOB: usize = 256;

pub(super) struct Lockstep {
    pub(super) testbed: Testbed,
    pub(super) pool: ClientPool,
    /// The offers that the clients are answering. They drop the offers themselves.
    handed_out: Vec<(AgentId, OfferId)>,
    running: Vec<(AgentId, HoldId)>,
    /// Whether nothing could excuse a role that is past its limit.
    checks_limits: bool,
    /// The time measured so far, summed over the meters of both routes.
    clock: Duration,
}

impl Lockstep {
    pub(super) fn new(run: &mut Run) -> Result<Self> {
        Self::on(Testbed::populated(run, |_, _| ())?, run)
    }

    pub(super) fn on(testbed: Testbed, run: &Run) -> Result<Self> {
        let is_uniform = run.fleet.cluster.is_none();
        Ok(Self {
            pool: ClientPool::new(&testbed.allocator, run.clients, is_uniform)?,
            testbed,
            handed_out: Vec::new(),
            running: Vec::new(),
            checks_limits: is_uniform && run.options.workload != Workload::Reserved,
            clock: Duration::ZERO,
        })
    }

    /// One untimed turn, which also compares the books with the snapshots while offers are out.
    pub(super) fn warm_up(&mut self) {
        let meter = &mut Meter::default();
        let batch = self.round(meter);
        self.testbed.auditor.reconcile(&self.testbed.allocator);
        self.answer(
            batch.into_chunks(),
            Answer::Decline(Refusal::NONE),
            Route::Direct,
            meter,
        );
        self.collect_calls(meter);
    }

    /// A round and its answers. Returns how long the answers took.
    pub(super) fn turn(&mut self, answer: Answer, route: Route, meter: &mut Meter) -> Duration {
        let batch = self.round(meter);
        let (allocator, now) = (&self.testbed.allocator, self.pool.shared.now);
        let metrics = meter.timeline.metrics_if_due(|| allocator.metrics(now));
        let took = self.answer(batch.into_chunks(), answer, route, meter);
        if let Some(metrics) = metrics {
            meter.plot(&metrics);
            if self.checks_limits {
                self.testbed.auditor.check_limits(&metrics);
            }
        }
        took
    }

    pub(super) fn round(&mut self, meter: &mut Meter) -> Batch {
        let (batch, took) = self.testbed.round(self.pool.shared.now, meter);
        self.advance(took, meter);
        self.book(&batch, meter);
        batch
    }

    pub(super) fn advance(&mut self, took: Duration, meter: &mut Meter) {
        meter.timed += took;
        self.clock += took;
    }

    pub(super) fn book(&mut self, batch: &Batch, meter: &mut Meter) {
        self.testbed.book(batch, self.clock, meter);
    }

    pub(super) fn answer(
        &mut self,
        chunks: Vec<Vec<Event>>,
        answer: Answer,
        route: Route,
        meter: &mut Meter,
    ) -> Duration {
        for event in chunks.iter().flatten() {
            if let Event::Offer(offer) = event {
                self.handed_out.push((offer.agent(), offer.id()));
            }
        }
        let began = Instant::now();
        self.pool.work(
            chunks
                .into_iter()
                .map(|chunk| Job::Answer(chunk, answer, route)),
            route,
        );
        let took = began.elapsed();
        let answered = take(&mut self.handed_out);
        self.book_answers(&answered, began, &mut Client::default());
        self.handed_out = answered;
        self.handed_out.clear();
        self.advance(took, meter);
        self.collect_calls(meter);
        took
    }

    /// Books the answers to these offers, made since `began` by the pool and one more client.
    /// A client notes any call that failed, so the rest succeeded.
    pub(super) fn book_answers(
        &mut self,
        offers: &[(AgentId, OfferId)],
        began: Instant,
        extra: &mut Client,
    ) {
        let (auditor, shared) = (&mut self.testbed.auditor, &self.pool.shared);
        for &(agent, offer) in offers {
            auditor.record(agent, Fact::Answered(offer));
        }
        let mut answered = 0;
        let mut book = |client: &mut Client| {
            answered += take(&mut client.answered);
            for (agent, hold) in client.launched.drain(..) {
                auditor.record(agent, Fact::Held(hold, shared.task.clone()));
                self.running.push((agent, hold));
            }
            for (agent, at) in client.freed.drain(..) {
                auditor.record(agent, Fact::Freed(self.clock + (at - began)));
            }
            auditor.violations.absorb(take(&mut client.violations));
        };
        book(extra);
        shared
            .clients
            .iter()
            .for_each(|client| book(&mut client.lock()));
        if answered != offers.len() {
            auditor.violations.add(format_args!(
                "{} offers got {answered} answers",
                offers.len()
            ));
        }
    }

    pub(super) fn finish_tasks(&mut self, meter: &mut Meter) -> Duration {
        let jobs: Vec<_> = self
            .running
            .chunks(TASKS_PER_JOB)
            .map(|tasks| Job::Finish(tasks.to_vec()))
            .collect();
        let began = Instant::now();
        self.pool.work(jobs.into_iter(), Route::Direct);
        let took = began.elapsed();
        self.book_answers(&[], began, &mut Client::default());
        for (agent, hold) in self.running.drain(..) {
            self.testbed.auditor.record(agent, Fact::Released(hold));
        }
        self.advance(took, meter);
        self.collect_calls(meter);
        took
    }

    pub(super) fn collect_calls(&self, meter: &mut Meter) {
        for client in &self.pool.shared.clients {
            client.lock().calls.move_into(&mut meter.calls);
        }
    }

    pub(super) fn close(self, run: &mut Run) {
        self.testbed.close(&mut run.meter);
    }
}

/// The routes that a run's rounds take in turns, each with its own meter.
pub(super) fn routes<'a>(run: &'a mut Run) -> impl Iterator<Item = (Route, &'a mut Meter)> {
    let queued = run
        .options
        .one_queue
        .then(|| (Route::Queued, run.one_queue.get_or_insert_default()));
    [(Route::Direct, &mut run.meter)].into_iter().chain(queued)
}
