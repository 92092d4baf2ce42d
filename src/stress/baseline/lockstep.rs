//! A round, its audit, its answers, their audit. The run's clock stands still for the audits.

use std::mem::take;
use std::time::{Duration, Instant};

use super::crew::{Answer, Client, Crew, Job, Route};
use crate::stress::audit::Fact;
use crate::stress::meter::Meter;
use crate::stress::session::Run;
use crate::stress::stage::Stage;
use crate::stress::{Result, Workload};
use crate::{AgentId, Batch, Event, HoldId, OfferId, Refusal};

const TASKS_PER_JOB: usize = 256;

pub(super) struct Lockstep {
    pub(super) stage: Stage,
    pub(super) crew: Crew,
    /// The offers that the clients are answering. They drop the offers themselves.
    handed_out: Vec<(AgentId, OfferId)>,
    running: Vec<(AgentId, HoldId)>,
    /// Whether nothing could excuse a role that is past its limit.
    checks_limits: bool,
    /// Like a meter's, but over all the meters that take turns.
    clock: Duration,
}

impl Lockstep {
    pub(super) fn new(run: &mut Run) -> Result<Self> {
        Self::on(Stage::populated(run, |_, _| ())?, run)
    }

    pub(super) fn on(stage: Stage, run: &Run) -> Result<Self> {
        let is_uniform = run.fleet.cluster.is_none();
        Ok(Self {
            crew: Crew::new(&stage.allocator, run.clients, is_uniform)?,
            stage,
            handed_out: Vec::new(),
            running: Vec::new(),
            checks_limits: is_uniform && run.options.workload != Workload::Reserved,
            clock: Duration::ZERO,
        })
    }

    /// One untimed turn, in which the books also meet the snapshots while offers are out.
    pub(super) fn warm_up(&mut self) {
        let meter = &mut Meter::default();
        let batch = self.round(meter);
        self.stage.auditor.reconcile(&self.stage.allocator);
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
        let (allocator, now) = (&self.stage.allocator, self.crew.desk.now);
        let metrics = meter.survey(|| allocator.metrics(now));
        let took = self.answer(batch.into_chunks(), answer, route, meter);
        if let Some(metrics) = metrics {
            meter.plot(&metrics);
            if self.checks_limits {
                self.stage.auditor.check_limits(&metrics);
            }
        }
        took
    }

    pub(super) fn round(&mut self, meter: &mut Meter) -> Batch {
        let (batch, took) = self.stage.round(self.crew.desk.now, meter);
        self.advance(took, meter);
        self.book(&batch, meter);
        batch
    }

    pub(super) fn advance(&mut self, took: Duration, meter: &mut Meter) {
        meter.timed += took;
        self.clock += took;
    }

    pub(super) fn book(&mut self, batch: &Batch, meter: &mut Meter) {
        self.stage.book(batch, self.clock, meter);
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
        self.crew.work(
            chunks
                .into_iter()
                .map(|chunk| Job::Answer(chunk, answer, route)),
            route,
        );
        let took = began.elapsed();
        let answered = take(&mut self.handed_out);
        self.settle(&answered, began, &mut Client::default());
        self.handed_out = answered;
        self.handed_out.clear();
        self.advance(took, meter);
        self.collect_calls(meter);
        took
    }

    /// Books the answers to these offers, made since `began` by the crew and one more client.
    /// A client notes any call that failed, so the rest succeeded.
    pub(super) fn settle(
        &mut self,
        offers: &[(AgentId, OfferId)],
        began: Instant,
        extra: &mut Client,
    ) {
        let (auditor, desk) = (&mut self.stage.auditor, &self.crew.desk);
        for &(agent, offer) in offers {
            auditor.record(agent, Fact::Answered(offer));
        }
        let mut answered = 0;
        let mut book = |client: &mut Client| {
            answered += take(&mut client.answered);
            for (agent, hold) in client.launched.drain(..) {
                auditor.record(agent, Fact::Held(hold, desk.task.clone()));
                self.running.push((agent, hold));
            }
            for (agent, at) in client.freed.drain(..) {
                auditor.record(agent, Fact::Freed(self.clock + (at - began)));
            }
            auditor.violations.absorb(take(&mut client.violations));
        };
        book(extra);
        desk.clients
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
        self.crew.work(jobs.into_iter(), Route::Direct);
        let took = began.elapsed();
        self.settle(&[], began, &mut Client::default());
        for (agent, hold) in self.running.drain(..) {
            self.stage.auditor.record(agent, Fact::Released(hold));
        }
        self.advance(took, meter);
        self.collect_calls(meter);
        took
    }

    fn collect_calls(&self, meter: &mut Meter) {
        for client in &self.crew.desk.clients {
            client.lock().calls.move_into(&mut meter.calls);
        }
    }

    pub(super) fn close(self, run: &mut Run) {
        self.stage.close(&mut run.meter);
    }
}
