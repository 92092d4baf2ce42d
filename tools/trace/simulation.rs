//! The state of a trace in simulated time: what waits, what runs where, and what has become of
//! each job. It keeps a log of every run, from which the waits are worked out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::amounts::GPUS;
use super::backlog::Backlog;
use super::fragments::Fragments;
use super::jobs::{Jobs, Mode};
use super::space::{Agents, Space};
use super::usage::Usage;
use super::why::Reasons;
use crate::stress::audit::{Fact, RequestFact};
use crate::stress::measure::calls::Call;
use crate::stress::measure::meter::Meter;
use crate::stress::output::tasks::Why;
use crate::stress::testbed::Testbed;
use apportion::{AgentId, FrameworkId, HoldId};

/// One run of one copy of a job. The copies of a gang are next to each other in the log.
pub(super) struct CopyRun {
    pub(super) job: usize,
    pub(super) agent: usize,
    pub(super) hold: HoldId,
    /// A bit for each shared GPU that it lies on.
    pub(super) devices: u64,
    pub(super) start: Duration,
    pub(super) end: Option<Duration>,
    /// Why it had waited, if that was asked.
    pub(super) why: Option<Rc<Why>>,
    /// The job that it had to make room for.
    pub(super) evicted_for: Option<usize>,
}

/// What has become of a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    /// It has yet to arrive, waits or runs.
    Unfinished,
    Finished,
    /// It would not fit even if no other job ran.
    FitsNowhere,
    /// It still waited when nothing ran and nothing was to come.
    Stuck,
    /// It did not fit when it arrived, in a fill.
    Dropped,
}

pub(super) struct Simulation<'a> {
    pub(super) testbed: Testbed,
    pub(super) jobs: &'a Jobs<'a>,
    pub(super) agents: Agents,

    pub(super) time: Duration,
    /// When a waiting request needs a round though nothing happens, as it does to start saving up.
    pub(super) deadline: Option<Duration>,
    pub(super) backlog: Backlog<'a>,
    /// What is free on each agent now.
    pub(super) spaces: Vec<Space>,
    pub(super) usage: Usage,
    pub(super) runs: Vec<CopyRun>,
    pub(super) fates: Vec<Fate>,
    pub(super) reasons: Reasons,
    /// What the calls have done since the last audit.
    pub(super) facts: Vec<(AgentId, Fact)>,
    pub(super) request_facts: Vec<RequestFact>,
    origin: Instant,
    arrived: usize,
    /// How many jobs have a fate other than `Unfinished`.
    decided: usize,
    /// When each running job ends, its number, and the place of its first copy in `runs`.
    ends: BinaryHeap<Reverse<(Duration, usize, usize)>>,
    /// Until when some job that has started runs past its time limit.
    overruns_until: Option<Duration>,
    fragments: Fragments,
    /// For each kind that has arrived, whether the cluster could hold it.
    could_hold: Vec<Option<bool>>,
}

impl<'a> Simulation<'a> {
    pub(super) fn new(
        testbed: Testbed,
        jobs: &'a Jobs<'a>,
        origin: Instant,
        explains_all: bool,
    ) -> Self {
        let (agents, at_first) = (
            Agents::new(&testbed.allocator),
            testbed.allocator.metrics(origin),
        );
        Self {
            testbed,
            jobs,
            time: Duration::ZERO,
            deadline: None,
            backlog: Backlog::new(jobs),
            spaces: agents.spaces.clone(),
            usage: Usage::new(jobs, &at_first),
            runs: Vec::new(),
            fates: vec![Fate::Unfinished; jobs.all.len()],
            reasons: Reasons::new(explains_all),
            facts: Vec::new(),
            request_facts: Vec::new(),
            origin,
            arrived: 0,
            decided: 0,
            ends: BinaryHeap::new(),
            overruns_until: None,
            fragments: Fragments::new(&agents, &at_first.total),
            could_hold: vec![None; jobs.kinds.len()],
            agents,
        }
    }

    /// The simulated time, as the allocator takes it.
    pub(super) fn now(&self) -> Instant {
        self.origin + self.time
    }

    pub(super) fn framework_of(&self, job: usize) -> FrameworkId {
        let groups = &self.testbed.frameworks;
        groups[groups.len() - self.jobs.roles.len() + self.jobs.kind_of(job).group]
    }

    pub(super) fn part_done(&self) -> f64 {
        let done = if self.jobs.mode == Mode::Fill {
            self.arrived
        } else {
            self.decided
        };
        done as f64 / self.fates.len() as f64
    }

    /// Whether a job that runs, or has just ended, overruns its time limit.
    pub(super) fn has_overrun(&self) -> bool {
        Some(self.time) <= self.overruns_until
    }

    /// When the next job arrives or ends.
    pub(super) fn next_event(&self) -> Option<Duration> {
        let end = self.ends.peek().map(|&Reverse((end, ..))| end);
        let arrival = self.jobs.all.get(self.arrived).map(|job| job.arrival);
        end.into_iter().chain(arrival).min()
    }

    /// Takes over the deadline of the last round.
    pub(super) fn note_deadline(&mut self) {
        let matters = self.jobs.mode == Mode::Requests && !self.backlog.is_empty();
        let deadline = self
            .testbed
            .next_deadline
            .filter(|&deadline| matters && deadline > self.now());
        self.deadline = deadline.map(|deadline| deadline - self.origin);
    }

    pub(super) fn advance_to(&mut self, time: Duration) {
        if time > self.time {
            let stranded =
                self.fragments
                    .measure(&mut self.backlog, self.jobs, &self.agents, &self.spaces);
            self.usage.set_earmarked(&self.testbed.earmarked);
            self.usage.pass_time(time, self.backlog.len(), stranded);
            self.time = time;
        }
    }

    /// Makes calls on the run's clock, and audits them off it.
    pub(super) fn timed(&mut self, meter: &mut Meter, calls: impl FnOnce(&mut Self, &mut Meter)) {
        let began = Instant::now();
        calls(self, meter);
        meter.timed += began.elapsed();
        for fact in self.request_facts.drain(..) {
            self.testbed.auditor.record_request(fact);
        }
        for (agent, fact) in self.facts.drain(..) {
            self.testbed.auditor.record(agent, fact);
        }
    }

    /// The next job that has arrived by now, of those that the cluster could hold.
    pub(super) fn next_arrival(&mut self) -> Option<usize> {
        loop {
            let number = self.arrived;
            let job = self
                .jobs
                .all
                .get(number)
                .filter(|job| job.arrival <= self.time)?;
            self.arrived += 1;
            let could_hold = || self.agents.could_hold(&self.jobs.kinds[job.kind]);
            if *self.could_hold[job.kind].get_or_insert_with(could_hold) {
                return Some(number);
            }
            self.decide(number, Fate::FitsNowhere);
        }
    }

    /// Says whether it is the only one of its kind that waits.
    pub(super) fn begin_wait(&mut self, job: usize) -> bool {
        self.reasons.begin_wait(job, self.time);
        self.backlog.add(job)
    }

    pub(super) fn decide(&mut self, job: usize, fate: Fate) {
        self.fates[job] = fate;
        self.decided += 1;
    }

    /// Notes that a job has been launched. Each copy comes with its agent, hold and devices.
    pub(super) fn start(
        &mut self,
        job: usize,
        copies: impl IntoIterator<Item = (AgentId, HoldId, u64)>,
    ) {
        let (kind, first) = (self.jobs.kind_of(job), self.runs.len());
        let why = self
            .reasons
            .end_wait(job, self.jobs.all[job].arrival, self.time);
        for (id, hold, devices) in copies {
            let agent = self.agents.number(id);
            self.spaces[agent].take(kind.needs, devices);
            self.fragments.forget(agent);
            self.runs.push(CopyRun {
                job,
                agent,
                hold,
                devices,
                start: self.time,
                end: None,
                why: why.clone(),
                evicted_for: None,
            });
        }
        self.count_use(job, 1);
        let task = self.jobs.all[job].task;
        let end = self.time + task.duration();
        if task
            .time_limit()
            .is_some_and(|limit| limit < task.duration())
        {
            self.overruns_until = self.overruns_until.max(Some(end));
        }
        self.ends.push(Reverse((end, job, first)));
    }

    /// `sign` is 1 when the job starts, and -1 when it ends.
    fn count_use(&mut self, job: usize, sign: i64) {
        let kind = self.jobs.kind_of(job);
        let padding =
            kind.needs.times(kind.copies).0[GPUS] - self.jobs.all[job].task.gpus_asked().millis();
        self.usage.add(
            kind.group,
            kind.resources,
            sign * kind.copies as i64,
            sign * padding,
        );
    }

    /// Releases the jobs that have ended by now.
    pub(super) fn finish_jobs(&mut self, meter: &mut Meter) {
        while let Some(&Reverse((end, job, first))) = self.ends.peek()
            && end <= self.time
        {
            self.ends.pop();
            self.release(job, first, meter);
            self.decide(job, Fate::Finished);
            self.skip_evicted_ends();
        }
    }

    /// Ends the run of a job that starts at `first` in the log. Says whether it was still running.
    pub(super) fn evict(
        &mut self,
        job: usize,
        first: usize,
        evictor: usize,
        meter: &mut Meter,
    ) -> bool {
        let is_running = self.runs[first].end.is_none();
        if is_running {
            self.release(job, first, meter);
            let copies = &mut self.runs[first..][..self.jobs.kind_of(job).copies];
            copies
                .iter_mut()
                .for_each(|run| run.evicted_for = Some(evictor));
            self.skip_evicted_ends();
        }
        is_running
    }

    /// An evicted run stays among the ends until it is the next.
    fn skip_evicted_ends(&mut self) {
        while self
            .ends
            .peek()
            .is_some_and(|&Reverse((.., first))| self.runs[first].end.is_some())
        {
            self.ends.pop();
        }
    }

    fn release(&mut self, job: usize, first: usize, meter: &mut Meter) {
        let (kind, allocator) = (self.jobs.kind_of(job), &self.testbed.allocator);
        for run in &mut self.runs[first..first + kind.copies] {
            run.end = Some(self.time);
            let fact = match meter
                .calls
                .time(Call::Release, || allocator.release(run.hold))
            {
                Some(_) => Fact::Released(run.hold),
                None => Fact::Missed(run.hold),
            };
            self.facts
                .push((self.agents.snapshots[run.agent].id(), fact));
            self.spaces[run.agent].give_back(kind.needs, run.devices);
            self.fragments.forget(run.agent);
        }
        self.count_use(job, -1);
    }

    /// Nothing runs and nothing is to come, so what still waits will wait for ever.
    pub(super) fn give_up(&mut self) {
        for job in self.backlog.iter().collect::<Vec<_>>() {
            self.decide(job, Fate::Stuck);
        }
        self.usage.pass_time(self.time, self.backlog.len(), &[]);
    }
}
