//! An allocator under test, with its events and its auditor.
//!
//! Every workload starts from one: it registers the run's agents, policy and frameworks, and opens
//! the auditor's account of each agent.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::audit::{Auditor, Fact, RequestFact, offered_gpus, registered, running_gpus};
use super::error::{Result, StressError};
use super::fleet::{Fleet, NewAgent, known};
use super::measure::host;
use super::measure::meter::Meter;
use super::options::Workload;
use super::run::Run;
use apportion::{
    Allocator, Batch, Config, Event, Events, FrameworkId, FrameworkSpec, Quantities, Quota,
    Registration, RescindCause, Role,
};

pub(crate) struct Testbed {
    pub(crate) allocator: Allocator,
    pub(crate) events: Events,
    pub(crate) auditor: Auditor,
    pub(crate) frameworks: Vec<FrameworkId>,
    /// That of the last round.
    pub(crate) next_deadline: Option<Instant>,
    /// What earmarks kept idle after it.
    pub(crate) earmarked: Quantities,
    uses_requests: bool,
}

pub(crate) fn add_agent(allocator: &Allocator, new_agent: &NewAgent) -> Result<Registration> {
    let added = allocator.add_agent(&new_agent.spec);
    added.map_err(|error| StressError::new(format!("an agent is refused: {error}")))
}

impl Testbed {
    pub(crate) fn empty(run: &Run) -> Result<Self> {
        let config = run.setting.policy.configure(run.config.clone());
        let config = run
            .setting
            .placement
            .into_iter()
            .fold(config, Config::placement);
        let (allocator, events) = Allocator::new(config).map_err(StressError::new)?;
        Ok(Self {
            allocator,
            events,
            auditor: Auditor::default(),
            frameworks: Vec::new(),
            next_deadline: None,
            earmarked: Quantities::new(),
            uses_requests: run.fleet.uses_requests,
        })
    }

    /// Adds the agents, then weights and quota, then the frameworks. `each_agent` is given every
    /// registration in order.
    pub(crate) fn populated(
        run: &mut Run,
        mut each_agent: impl FnMut(&NewAgent, &Registration),
    ) -> Result<Self> {
        let mut testbed = Self::empty(run)?;
        for index in 0..run.fleet.agents {
            let new_agent = run.fleet.agent(index);
            let registration = add_agent(&testbed.allocator, &new_agent)?;
            each_agent(&new_agent, &registration);
            testbed.open_account(new_agent, &registration);
        }
        testbed.set_policy(run)?;
        testbed.add_frameworks(&run.fleet)?;
        run.meter.setup_rss_bytes = run.meter.setup_rss_bytes.or_else(host::rss_bytes);
        Ok(testbed)
    }

    pub(crate) fn open_account(&mut self, new_agent: NewAgent, registration: &Registration) {
        let agent = registration.agent();
        registered(new_agent, registration).for_each(|fact| self.auditor.record(agent, fact));
        // The allocator picks the devices of tasks that name none.
        if self.uses_requests
            && let Some(snapshot) = self
                .allocator
                .agent(agent)
                .filter(|agent| agent.shares_gpus())
        {
            snapshot
                .holds()
                .iter()
                .filter_map(running_gpus)
                .for_each(|fact| self.auditor.record(agent, fact));
        }
    }

    pub(crate) fn set_policy(&mut self, run: &Run) -> Result<()> {
        let own = match run.options.workload {
            Workload::Quota => self.allocator.force_quotas(quotas(&run.fleet)),
            Workload::Hierarchy => self.allocator.set_weights(weights(&run.fleet)),
            Workload::Mixed => (self.allocator.set_weights(weights(&run.fleet)))
                .and_then(|()| self.allocator.force_quotas(nested_quotas(&run.fleet))),
            _ => Ok(()),
        };
        own.and_then(|()| run.setting.policy.apply(&self.allocator))
            .map_err(StressError::new)?;
        self.auditor.note_quota(&self.allocator);
        Ok(())
    }

    pub(crate) fn add_frameworks(&mut self, fleet: &Fleet) -> Result<()> {
        (0..fleet.frameworks)
            .try_for_each(|index| self.add_framework(fleet.framework(index)).map(drop))
    }

    pub(crate) fn add_framework(&mut self, spec: FrameworkSpec) -> Result<FrameworkId> {
        let name = spec.name().to_owned();
        let added = self.allocator.add_framework(spec);
        let id = added
            .map_err(|error| StressError::new(format!("framework {name} is refused: {error}")))?;
        self.frameworks.push(id);
        Ok(id)
    }

    pub(crate) fn receive(&mut self) -> Batch {
        self.events
            .try_recv()
            .expect("the allocator is not shut down")
    }

    /// Runs a round, and returns its events with the time until they were in hand.
    pub(crate) fn round(&mut self, now: Instant, meter: &mut Meter) -> (Batch, Duration) {
        let began = Instant::now();
        let round = self.allocator.run_round(now);
        let batch = self.receive();
        let took = began.elapsed();
        meter.count_round(&round, took);
        self.next_deadline = round.next_deadline;
        self.earmarked = round.earmarked;
        (batch, took)
    }

    /// Books the events of a workload in which no call runs beside a round to make an offer stale.
    pub(crate) fn book(&mut self, batch: &Batch, at: Duration, meter: &mut Meter) {
        let auditor = &mut self.auditor;
        for event in batch {
            match event {
                Event::Offer(offer) => {
                    meter.count_offer(offer);
                    auditor.record(offer.agent(), Fact::offered(offer, at));
                    if let Some(fact) = RequestFact::offered(offer) {
                        auditor.record_request(fact);
                        offered_gpus(offer).for_each(|fact| auditor.record(offer.agent(), fact));
                    }
                }
                Event::Eviction(eviction) => auditor.record_request(RequestFact::evicted(eviction)),
                Event::Rescind(rescind) if rescind.cause == RescindCause::Timeout => {
                    meter.rescinded += 1;
                    auditor.record(rescind.agent, Fact::Rescinded(rescind.offer));
                }
                other => auditor
                    .violations
                    .add(format_args!("nothing called for {other:?}")),
            }
        }
        if self.uses_requests {
            auditor.record_request(RequestFact::RoundEnded);
        }
        auditor
            .reoffers
            .drain(..)
            .for_each(|wait| meter.reoffer.record(wait));
    }

    /// If a point of the timeline is due, adds it, and checks that no request waits in vain.
    /// Nothing may have been freed or requested since the last round.
    pub(crate) fn observe(&mut self, now: Instant, meter: &mut Meter) {
        let read = || {
            self.auditor.check_waiting(&self.allocator, now);
            self.allocator.metrics(now)
        };
        if let Some(metrics) = meter.timeline.metrics_if_due(read) {
            meter.plot(&metrics);
        }
    }

    /// Checks the books against the snapshots for the last time, and hands over the findings.
    pub(crate) fn close(mut self, meter: &mut Meter) {
        self.auditor.reconcile(&self.allocator);
        meter.violations.absorb(self.auditor.violations);
        meter.swap_conflicts += self.allocator.counters().swap_conflicts;
    }
}

fn quotas(fleet: &Fleet) -> impl Iterator<Item = (Role, Quota)> {
    let quota = Quota::default()
        .with_guarantees(known("cpus:100;mem:16000"))
        .with_limits(known("cpus:180;mem:30720"));
    (0..fleet.role_count())
        .step_by(3)
        .map(move |index| (fleet.role(index), quota.clone()))
}

/// Guarantees for every organisation and team, and limits for three jobs in ten.
fn nested_quotas(fleet: &Fleet) -> BTreeMap<Role, Quota> {
    let guarantee = |text| Quota::default().with_guarantees(known(text));
    let mut quotas = BTreeMap::new();
    for index in 0..fleet.frameworks {
        let job = fleet.role(index);
        let above = std::iter::successors(job.parent(), Role::parent);
        quotas.extend(above.zip(["cpus:240;mem:40960", "cpus:4800;mem:819200"].map(guarantee)));
        if matches!(index % 10, 3 | 6 | 9) {
            quotas.insert(
                job,
                Quota::default().with_limits(known("cpus:180;mem:30720")),
            );
        }
    }
    quotas
}

/// At each level, the role numbered `k` has the weight `1 + k % 3`.
fn weights(fleet: &Fleet) -> BTreeMap<Role, f64> {
    let of_framework = |index: usize| {
        let levels = std::iter::successors(Some(fleet.role(index)), Role::parent);
        levels.zip([index % 10, index / 10 % 10, index / 100].map(|k| (1 + k % 3) as f64))
    };
    (0..fleet.frameworks).flat_map(of_framework).collect()
}
