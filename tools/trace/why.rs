//! Why a job waited, in the allocator's own words.
//!
//! Which waits are the longest is known only at the end, and asking at every step would cost more than the trace. So the
//! allocator is asked each time that a wait has doubled. The last answer then comes from the second half of the wait.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use super::play::Frameworks;
use super::requests::request_for;
use super::simulation::{Fate, Simulation};
use crate::stress::output::tasks::{Cause, Why};
use apportion::{Explanation, Reason};

/// How many of the longest waits, and of the unplaceable tasks, a result explains.
pub(super) const EXAMPLES: usize = 5;
/// The most findings that stand in for one cause.
const LISTED: usize = 3;

#[derive(Default)]
pub(super) struct Reasons {
    /// Whether every wait needs its reason, or only those that could be among the longest.
    is_for_all: bool,
    waiting_since: HashMap<usize, Duration>,
    /// When to ask about each job next, and the start of that wait. An entry outlasts its wait.
    due: BinaryHeap<Reverse<(Duration, usize, Duration)>>,
    /// The last answer about each job that has not started since.
    latest: HashMap<usize, Rc<Why>>,
    longest_waits: BinaryHeap<Reverse<Duration>>,
}

impl Reasons {
    pub(super) fn new(is_for_all: bool) -> Self {
        Self {
            is_for_all,
            ..Self::default()
        }
    }

    pub(super) fn begin_wait(&mut self, job: usize, now: Duration) {
        self.waiting_since.insert(job, now);
        self.due.push(Reverse((now, job, now)));
    }

    /// Returns why the job waited. A wait after an eviction does not count among the longest.
    pub(super) fn end_wait(
        &mut self,
        job: usize,
        arrival: Duration,
        now: Duration,
    ) -> Option<Rc<Why>> {
        if self.waiting_since.remove(&job) == Some(arrival) {
            self.longest_waits.push(Reverse(now - arrival));
            if self.longest_waits.len() > EXAMPLES {
                self.longest_waits.pop();
            }
        }
        self.latest.remove(&job)
    }

    pub(super) fn latest(&self, job: usize) -> Option<&Why> {
        self.latest.get(&job).map(Rc::as_ref)
    }

    /// The jobs to ask about, if nothing changes from now until then.
    fn take_due(&mut self, until: Duration) -> Vec<usize> {
        let least_of_interest = match self.longest_waits.peek() {
            Some(&Reverse(wait)) if !self.is_for_all && self.longest_waits.len() == EXAMPLES => {
                wait
            }
            _ => Duration::ZERO,
        };
        let mut jobs = Vec::new();
        while let Some(&Reverse((due, job, since))) = self.due.peek()
            && due < until
        {
            self.due.pop();
            if self.waiting_since.get(&job) == Some(&since) {
                let doubled = (until - since).saturating_mul(2);
                self.due
                    .push(Reverse((since.saturating_add(doubled), job, since)));
                jobs.extend((doubled >= least_of_interest).then_some(job));
            }
        }
        jobs
    }
}

/// Asks once for the jobs that are alike.
fn ask(jobs: Vec<usize>, frameworks: &dyn Frameworks, simulation: &mut Simulation) {
    let mut answers = HashMap::<_, Rc<Why>>::default();
    for job in jobs {
        let likeness = (
            simulation.jobs.all[job].kind,
            simulation.jobs.all[job].task.time_limit(),
        );
        let why = answers
            .entry(likeness)
            .or_insert_with(|| Rc::new(frameworks.explain(job, simulation)));
        simulation.reasons.latest.insert(job, Rc::clone(why));
    }
}

pub(super) fn ask_about_waits(
    until: Duration,
    frameworks: &dyn Frameworks,
    simulation: &mut Simulation,
) {
    ask(simulation.reasons.take_due(until), frameworks, simulation);
}

/// For a job of a fill, before it is dropped.
pub(super) fn ask_about_dropped(
    job: usize,
    frameworks: &dyn Frameworks,
    simulation: &mut Simulation,
) {
    if simulation.reasons.is_for_all || simulation.reasons.latest.len() < EXAMPLES {
        ask(vec![job], frameworks, simulation);
    }
}

/// Once the trace has ended.
pub(super) fn ask_about_unplaced(frameworks: &dyn Frameworks, simulation: &mut Simulation) {
    let fates = &simulation.fates;
    let with_fate = |fate| (0..fates.len()).filter(move |&job| fates[job] == fate);
    let most = if simulation.reasons.is_for_all {
        usize::MAX
    } else {
        EXAMPLES
    };
    let jobs = with_fate(Fate::Stuck).chain(with_fate(Fate::FitsNowhere).take(most));
    ask(jobs.collect(), frameworks, simulation);
}

/// For a job that has no request. One is made for the question, and withdrawn before any round sees it.
pub(super) fn explain_without_request(job: usize, simulation: &Simulation) -> Explanation {
    let (allocator, now) = (&simulation.testbed.allocator, simulation.now());
    let kind = simulation.jobs.kind_of(job);
    let request = request_for(kind, simulation.jobs.roles[kind.group]);
    let Ok(id) = allocator.request(simulation.framework_of(job), request, now) else {
        return Explanation::default();
    };
    let explanation = allocator.explain_request(id, None, now);
    allocator.withdraw(id);
    explanation.unwrap_or_default()
}

/// `job_in_the_way` finds the job whose request or task a reason names.
pub(super) fn in_words(
    explanation: &Explanation,
    job_in_the_way: impl Fn(&Reason) -> Option<usize>,
    simulation: &Simulation,
) -> Why {
    let findings = explanation.findings.iter().take(LISTED);
    let reasons: Vec<(&Reason, usize)> = match &explanation.cause {
        Some(cause) => vec![(cause, simulation.spaces.len())],
        None => findings
            .map(|finding| (&finding.reason, finding.agents))
            .collect(),
    };
    let mut why = Why::default();
    for (reason, agents) in reasons {
        if let Reason::Short { resource, .. } | Reason::TooLarge { resource, .. } = reason {
            why.short.push(resource.clone());
        }
        let task = job_in_the_way(reason).map(|job| simulation.jobs.all[job].task);
        let other = task.map(|task| format!("{} of {}", task.name(), task.group()));
        // The allocator knows ids, where the user knows names.
        let text = match (reason, &other) {
            (Reason::Earmarked { .. }, Some(other)) => format!("the room is kept for {other}"),
            (Reason::Protected { rule, .. }, Some(other)) => {
                format!("may not evict {other}: {rule}")
            }
            (Reason::NextRound, _) => "it would fit, but no offer that small is made".to_owned(),
            _ => reason.to_string(),
        };
        why.in_the_way = other.unwrap_or(why.in_the_way);
        why.reasons.push(Cause {
            kind: reason.kind().to_owned(),
            agents,
            text,
        });
    }
    why
}
