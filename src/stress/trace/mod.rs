//! Plays a task list in simulated time. Each group of tasks is a framework in a role of its own.

mod backlog;
mod floor;
mod record;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::audit::Fact;
use super::error::{Result, StressError};
use super::measure::calls::Call;
use super::measure::meter::Meter;
use super::options::Options;
use super::run::Run;
use super::testbed::Testbed;
use crate::cluster::TaskList;
use crate::{AgentId, FrameworkId, HoldId, Offer, Operation, Refusal, Task};
use backlog::Backlog;
use floor::Floor;
use record::Record;

/// A task that is running: when it ends, its number, and where it is.
type Running = Reverse<(Duration, usize, AgentId, HoldId)>;

struct Player<'a> {
    testbed: Testbed,
    groups: HashMap<FrameworkId, usize>,
    backlog: Backlog<'a>,
    floor: Floor,
    record: Record,
    running: BinaryHeap<Running>,
    /// What the calls have done since the last audit.
    facts: Vec<(AgentId, Fact)>,
    origin: Instant,
    time: Duration,
}

pub(super) fn run(run: &mut Run) -> Result<()> {
    let options = run.options;
    let list = options
        .tasks
        .as_ref()
        .expect("the options have been checked");
    let mut testbed = Testbed::populated(run, |_, _| ())?;
    let backlog = Backlog::new(list, options);
    for (index, role) in backlog.roles().enumerate() {
        let spec = run
            .fleet
            .describe(&format!("group-{index}"), vec![role.clone()]);
        testbed.add_framework(spec.with_suppressed([role.clone()]))?;
    }
    let (origin, floor) = (Instant::now(), Floor::new(&testbed.allocator));
    // Twice, to leave room for the filters that outlast the last task.
    if origin
        .checked_add(backlog.longest_schedule().saturating_mul(2))
        .is_none()
    {
        return Err(StressError::new(
            "the tasks' times add up to more than the clock can count",
        ));
    }
    let mut player = Player {
        record: Record::new(&backlog, &floor),
        groups: testbed.frameworks.iter().copied().zip(0..).collect(),
        testbed,
        backlog,
        floor,
        running: BinaryHeap::new(),
        facts: Vec::new(),
        origin,
        time: Duration::ZERO,
    };
    player.play(run);
    run.tasks = Some(player.record.into_tasks(options));
    run.notes.extend(notes(list, options));
    player.testbed.close(&mut run.meter);
    Ok(())
}

fn notes(list: &TaskList, options: &Options) -> impl Iterator<Item = String> {
    let uniform = options.cluster.is_none().then(|| {
        "Without --cluster, every agent has 24 CPUs, 4 GiB of memory and no GPU.".to_owned()
    });
    let rounded = Some(list.rounded_gpu_tasks()).filter(|&tasks| tasks > 0);
    let rounded = rounded
        .map(|tasks| format!("A part of a GPU counts as a whole one; tasks rounded up: {tasks}."));
    list.notes().iter().cloned().chain(rounded).chain(uniform)
}

impl Player<'_> {
    fn play(&mut self, run: &mut Run) {
        while let Some(next) = self.next_event() {
            self.ask_why(next);
            self.record.pass_time(next, &self.backlog, &mut self.floor);
            self.time = next;
            self.timed(&mut run.meter, Self::end_and_submit);
            while self.round(&mut run.meter) {
                if !self.may_go_on(run) {
                    return;
                }
            }
            if let Some(metrics) = run
                .meter
                .timeline
                .metrics_if_due(|| self.testbed.allocator.metrics(self.now()))
            {
                run.meter.plot(&metrics);
            }
            if self.next_event().is_some() && !self.may_go_on(run) {
                return;
            }
        }
        let explain = |group: usize| {
            record::causes(
                &self.testbed.allocator,
                self.testbed.frameworks[group],
                self.origin + self.time,
            )
        };
        self.record.give_up(&self.backlog, explain);
    }

    fn may_go_on(&self, run: &mut Run) -> bool {
        let spent = run.time_spent();
        run.report_progress(spent.max(self.record.part_done())) && spent < 1.0
    }

    fn now(&self) -> Instant {
        self.origin + self.time
    }

    fn next_event(&self) -> Option<Duration> {
        let end = self.running.peek().map(|Reverse((end, ..))| *end);
        end.into_iter().chain(self.backlog.next_arrival()).min()
    }

    fn ask_why(&mut self, until: Duration) {
        if let Some(group) = self.record.group_to_explain(&self.backlog, until) {
            let causes = record::causes(
                &self.testbed.allocator,
                self.testbed.frameworks[group],
                self.now(),
            );
            self.record.explained(group, causes);
        }
    }

    /// Makes calls on the run's clock, and audits them off it.
    fn timed(&mut self, meter: &mut Meter, calls: impl FnOnce(&mut Self, &mut Meter)) {
        let began = Instant::now();
        calls(self, meter);
        meter.timed += began.elapsed();
        for (agent, fact) in self.facts.drain(..) {
            self.testbed.auditor.record(agent, fact);
        }
    }

    fn end_and_submit(&mut self, meter: &mut Meter) {
        while let Some(&Reverse((end, task, agent, hold))) = self.running.peek()
            && end <= self.time
        {
            self.running.pop();
            let released = meter
                .calls
                .time(Call::Release, || self.testbed.allocator.release(hold));
            self.facts.push((
                agent,
                released.map_or(Fact::Missed(hold), |_| Fact::Released(hold)),
            ));
            let entry = self.backlog.entry(task);
            self.floor.give_back(agent, entry.task.resources());
            self.record.finished(entry);
        }
        while let Some(task) = self.backlog.arrive_by(self.time) {
            let entry = self.backlog.entry(task);
            if !self.floor.could_ever_run(entry) {
                self.record.fits_nowhere(entry, self.floor.agents());
            } else if self.backlog.enqueue(task) {
                // What the framework has declined may suit this new kind of task.
                let (allocator, framework) = (
                    &self.testbed.allocator,
                    self.testbed.frameworks[entry.group],
                );
                let revived = meter
                    .calls
                    .time(Call::Revive, || allocator.revive(framework, &[]));
                revived.expect("the framework is registered");
            }
        }
    }

    /// Says whether it made any offer.
    fn round(&mut self, meter: &mut Meter) -> bool {
        if self.backlog.waiting() == 0 {
            return false;
        }
        let (batch, took) = self.testbed.round(self.now(), meter);
        meter.timed += took;
        self.testbed.book(&batch, meter.timed, meter);
        self.timed(meter, |player, meter| {
            batch.offers().for_each(|offer| player.answer(offer, meter))
        });
        !batch.is_empty()
    }

    fn answer(&mut self, offer: &Offer, meter: &mut Meter) {
        let (framework, group) = (offer.framework(), self.groups[&offer.framework()]);
        let tasks = self.backlog.take_what_fits(group, offer);
        // What is left suits no waiting task. The filter gives way once more is free.
        let wants_more = self.backlog.oldest(group).is_some();
        let refusal = if wants_more {
            Refusal::lasting(Duration::MAX)
        } else {
            Refusal::NONE
        };
        if tasks.is_empty() {
            let (allocator, now) = (&self.testbed.allocator, self.now());
            let declined = meter.calls.time(Call::Decline, || {
                allocator.decline(framework, offer.id(), refusal, now)
            });
            meter.calls.declined += 1;
            let fact = declined.map_or(Fact::Refused(offer.id()), |_| Fact::Answered(offer.id()));
            return self.facts.push((offer.agent(), fact));
        }
        self.launch(offer, &tasks, refusal, meter);
        if !wants_more {
            let suppressed = meter.calls.time(Call::Suppress, || {
                self.testbed.allocator.suppress(framework, &[])
            });
            suppressed.expect("the framework is registered");
        }
    }

    fn launch(&mut self, offer: &Offer, tasks: &[usize], refusal: Refusal, meter: &mut Meter) {
        let launch = |&task: &usize| {
            Operation::launch(Task::new(self.backlog.entry(task).task.resources().clone()))
        };
        let (launches, agent, now): (Vec<_>, _, _) = (
            tasks.iter().map(launch).collect(),
            offer.agent(),
            self.now(),
        );
        let accept = || {
            self.testbed
                .allocator
                .accept(offer.framework(), &[offer.id()], &launches, refusal, now)
        };
        let accepted = meter.calls.time(Call::Accept, accept);
        meter.calls.accepted += 1;
        let holds: Vec<HoldId> = accepted
            .iter()
            .flat_map(|accepted| accepted.holds())
            .collect();
        if holds.len() < tasks.len() {
            return meter.violations.add(format_args!(
                "tasks that fit their offer failed: {accepted:?}"
            ));
        }
        self.facts.push((agent, Fact::Answered(offer.id())));
        for (&task, hold) in tasks.iter().zip(holds) {
            let entry = self.backlog.entry(task);
            self.facts
                .push((agent, Fact::Held(hold, entry.task.resources().clone())));
            self.floor.take(agent, entry.task.resources());
            self.record.started(entry);
            self.running.push(Reverse((
                self.time + entry.task.duration(),
                task,
                agent,
                hold,
            )));
        }
    }
}
