//! Why a job waited: what was short, and what was in the way.
//!
//! Which waits are the longest is known only at the end. So the cluster is put together again from
//! the log of runs, as it was at a moment of the wait, and the job is held against that.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::time::Duration;

use foldhash::HashMap;

use super::amounts::{Amounts, NAMES};
use super::jobs::{Kind, Mode};
use super::simulation::{CopyRun, Simulation};
use super::space::Space;
use crate::stress::output::tasks::{Cause, Why};
use crate::stress::output::units::counted;
use apportion::{Role, RoleMetrics};

/// The most roles or reasons that are listed.
const LISTED: usize = 3;

fn cause(kind: &str, agents: usize, text: String) -> Cause {
    Cause {
        kind: kind.to_owned(),
        agents,
        text,
    }
}

/// The cluster at one moment, which can be moved forwards.
pub(super) struct Past<'a> {
    simulation: &'a Simulation<'a>,
    /// How many runs of the log have started.
    started: usize,
    /// When each running copy ends, and its place in the log.
    ends: BinaryHeap<Reverse<(Duration, usize)>>,
    /// The places of each agent's running copies.
    running: Vec<BTreeSet<usize>>,
    spaces: Vec<Space>,
    /// Each role that has a quota, with what it and its subroles consumed.
    quotas: Vec<(&'a RoleMetrics, Amounts)>,
    /// The reasons that have been put in words for this state, by kind.
    in_words: HashMap<usize, String>,
}

impl<'a> Past<'a> {
    pub(super) fn at(time: Duration, simulation: &'a Simulation<'a>) -> Self {
        let with_quota = simulation
            .at_first
            .roles
            .iter()
            .filter(|role| !role.quota.is_empty());
        let consumed = |role: &RoleMetrics| {
            Amounts(NAMES.map(|name| role.consumed.get(name).unwrap_or_default().millis()))
        };
        let mut past = Self {
            simulation,
            started: 0,
            ends: BinaryHeap::new(),
            running: vec![BTreeSet::new(); simulation.spaces.len()],
            spaces: simulation.agents.spaces.clone(),
            quotas: with_quota.map(|role| (role, consumed(role))).collect(),
            in_words: HashMap::default(),
        };
        past.move_to(time);
        past
    }

    pub(super) fn move_to(&mut self, time: Duration) {
        let runs = &self.simulation.runs;
        while let Some(&Reverse((end, place))) = self.ends.peek()
            && end <= time
        {
            self.ends.pop();
            let (run, needs) = (
                &runs[place],
                self.simulation.jobs.kind_of(runs[place].job).needs,
            );
            self.running[run.agent].remove(&place);
            self.spaces[run.agent].give_back(needs, run.devices);
            self.charged_for(run)
                .for_each(|consumed| *consumed -= needs);
        }
        while let Some(run) = runs.get(self.started).filter(|run| run.start <= time) {
            let (end, needs) = (
                run.end.unwrap_or(Duration::MAX),
                self.simulation.jobs.kind_of(run.job).needs,
            );
            if time < end {
                self.ends.push(Reverse((end, self.started)));
                self.running[run.agent].insert(self.started);
                self.spaces[run.agent].take(needs, run.devices);
                self.charged_for(run)
                    .for_each(|consumed| *consumed += needs);
            }
            self.started += 1;
        }
    }

    /// The quotas that a run counts in, for it to start or end.
    fn charged_for(&mut self, run: &CopyRun) -> impl Iterator<Item = &mut Amounts> {
        self.in_words.clear();
        let role = self.simulation.jobs.roles[self.simulation.jobs.kind_of(run.job).group];
        let own = self
            .quotas
            .iter_mut()
            .filter(|(owner, _)| role.is_within(&owner.role));
        own.map(|(_, consumed)| consumed)
    }

    /// The answer of [`Self::why`] in one line.
    pub(super) fn in_words(&mut self, job: usize) -> &str {
        let kind = self.simulation.jobs.all[job].kind;
        if !self.in_words.contains_key(&kind) {
            let sentences: Vec<_> = self.why(job).sentences().collect();
            self.in_words.insert(kind, sentences.join(" "));
        }
        &self.in_words[&kind]
    }

    pub(super) fn why(&self, job: usize) -> Why {
        let (simulation, kind) = (self.simulation, self.simulation.jobs.kind_of(job));
        if !simulation.agents.could_hold(kind) {
            return self.fits_nowhere(kind);
        }
        let role = simulation.jobs.roles[kind.group];
        let copies = self.spaces.iter().map(|space| space.copies_that_fit(kind));
        let has_room = copies.fold(0, usize::saturating_add) >= kind.copies;
        let explained = match self.at_limit(kind, role) {
            // Preemptible jobs may borrow what is held back.
            None if has_room && kind.is_preemptible => None,
            None if has_room => self.held_back(kind, role),
            None => Some(self.short_of_room(kind)),
            at_limit => at_limit,
        };
        explained.unwrap_or_else(|| self.not_offered(kind))
    }

    /// The numbers of the agents that would hold a copy if no job ran.
    fn candidates(&self, kind: &Kind) -> impl Iterator<Item = usize> {
        let empty = &self.simulation.agents.spaces;
        (0..empty.len()).filter(|&agent| empty[agent].fits(kind))
    }

    fn fits_nowhere(&self, kind: &Kind) -> Why {
        let empty = &self.simulation.agents.spaces;
        let is_too_much = |&at: &usize| {
            empty
                .iter()
                .all(|space| space.room().0[at] < kind.needs.0[at])
        };
        let short: Vec<_> = kind
            .needs
            .nonzero()
            .filter(is_too_much)
            .map(|at| NAMES[at])
            .collect();
        let text = match kind.gpu_models {
            _ if !short.is_empty() => format!(
                "too small in {}, even with no task of the list on it",
                short.join(" and ")
            ),
            _ if self.candidates(kind).next().is_some() => format!(
                "too few or too small for all {} copies together",
                kind.copies
            ),
            [] => "too small, even with no task of the list on it".to_owned(),
            models => format!(
                "too small, or without the GPU model {}",
                models.join(" or ")
            ),
        };
        Why::new(
            vec![cause("fits_nowhere", empty.len(), text)],
            short,
            String::new(),
        )
    }

    fn at_limit(&self, kind: &Kind, role: &Role) -> Option<Why> {
        let needs = kind.needs.times(kind.copies);
        let mut own = self
            .quotas
            .iter()
            .filter(|(owner, _)| role.is_within(&owner.role));
        let (owner, consumed, at, limit) = own.find_map(|(owner, consumed)| {
            needs.nonzero().find_map(|at| {
                let limit = owner.quota.limits().get(NAMES[at])?;
                let is_past = needs.0[at] > limit.millis() - consumed.0[at];
                is_past.then_some((&owner.role, consumed.scalar(at), at, limit))
            })
        })?;
        let (name, wanted) = (NAMES[at], needs.scalar(at));
        let text = format!("at the quota limit of {owner} for {name}");
        Some(Why::new(
            vec![cause("quota_limit", self.candidates(kind).count(), text)],
            [name],
            format!(
                "The quota limit of {owner} is {name}:{limit}. It had {consumed} in use, and the task needs {wanted}."
            ),
        ))
    }

    /// What is free is kept for the top-level roles whose guarantees are not met.
    fn held_back(&self, kind: &Kind, role: &Role) -> Option<Why> {
        let needs = kind.needs.times(kind.copies);
        needs.nonzero().find_map(|at| {
            let others = self.quotas.iter().filter(|(other, _)| !other.role.is_nested() && !role.is_within(&other.role));
            let unmet = others.filter_map(|(other, consumed)| {
                let unmet = other.quota.guarantees().get(NAMES[at])?.millis() - consumed.0[at];
                (unmet > 0).then_some((other.role.as_str(), unmet as f64 / 1e3))
            });
            let (roles, unmet): (Vec<&str>, Vec<f64>) = unmet.unzip();
            let free = self.spaces.iter().map(|space| i128::from(space.free.0[at])).sum::<i128>() as f64 / 1e3;
            let (name, wanted, unmet) = (NAMES[at], needs.scalar(at), unmet.iter().sum::<f64>());
            (free - wanted.to_f64() < unmet).then(|| {
                let roles = listed(roles.into_iter().map(str::to_owned).collect());
                let text = format!("{name} held back for the guarantee of {roles}");
                Why::new(
                    vec![cause("held_back", self.candidates(kind).count(), text)],
                    [name],
                    format!("Quota keeps {name}:{unmet} for the guarantee of {roles}. {free} were free, and the task needs {wanted}."),
                )
            })
        })
    }

    fn not_offered(&self, kind: &Kind) -> Why {
        let agents = self.spaces.iter().filter(|space| space.fits(kind)).count();
        let text = "had room, but was not offered".to_owned();
        let in_the_way = match self.simulation.jobs.mode {
            Mode::Requests => {
                "That room was earmarked for another request, or the policy kept it from this one."
            }
            _ => "The allocator's settings kept that room from it, as a minimum offer does.",
        };
        Why::new(
            vec![cause("not_offered", agents, text)],
            [],
            in_the_way.to_owned(),
        )
    }

    fn short_of_room(&self, kind: &Kind) -> Why {
        // The resource of which the greatest part is missing, and that part.
        let worst = |agent: usize| {
            let (room, needs) = (self.spaces[agent].room(), kind.needs);
            let missing = needs
                .nonzero()
                .map(|at| (at, 1.0 - room.0[at] as f64 / needs.0[at] as f64));
            missing
                .filter(|&(_, part)| part > 0.0)
                .max_by(|a, b| a.1.total_cmp(&b.1))
        };
        let lacking = self
            .candidates(kind)
            .filter_map(|agent| Some((agent, worst(agent)?)));
        let lacking: Vec<_> = lacking.collect();
        let count = |at| {
            lacking
                .iter()
                .filter(|(_, (worst, _))| *worst == at)
                .count()
        };
        let mut short: Vec<_> = kind
            .needs
            .nonzero()
            .map(|at| (at, count(at)))
            .filter(|&(_, agents)| agents > 0)
            .collect();
        short.sort_by_key(|&(_, agents)| Reverse(agents));
        // A framework that takes open offers has declined, and so filtered, what is too small.
        let shortage = match self.simulation.jobs.mode {
            Mode::OpenOffers => "filtered",
            Mode::Requests | Mode::Fill => "in_use",
        };
        let mut reasons: Vec<_> = (short.iter().take(LISTED))
            .map(|&(at, agents)| cause(shortage, agents, format!("short of {}", NAMES[at])))
            .collect();
        let with_room = self.candidates(kind).count() - lacking.len();
        let text = format!("had room, but not for all {} copies", kind.copies);
        reasons.extend((with_room > 0).then(|| cause("gang", with_room, text)));

        let nearest = lacking.iter().min_by(|(_, a), (_, b)| a.1.total_cmp(&b.1));
        let in_the_way = match nearest {
            Some(&(agent, (at, _))) => format!(
                "The nearest, {}, had {}:{} free of the {} needed. In the way there: {}.",
                self.simulation.agents.snapshots[agent].name(),
                NAMES[at],
                self.spaces[agent].room().scalar(at),
                kind.needs.scalar(at),
                self.holders(&self.running[agent..=agent], |kind| kind.needs.0[at] > 0),
            ),
            None => format!("In the way: {}.", self.holders(&self.running, |_| true)),
        };
        Why::new(reasons, short.iter().map(|&(at, _)| NAMES[at]), in_the_way)
    }

    /// Some of the running tasks in words: how many each role had, and the name of one.
    fn holders(&self, agents: &[BTreeSet<usize>], is_meant: impl Fn(&Kind) -> bool) -> String {
        let (jobs, mut groups) = (self.simulation.jobs, BTreeMap::new());
        let running = agents
            .iter()
            .flatten()
            .map(|&place| &self.simulation.runs[place]);
        for run in running.filter(|run| is_meant(jobs.kind_of(run.job))) {
            groups
                .entry(jobs.kind_of(run.job).group)
                .or_insert((0, run.job))
                .0 += 1;
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|&(_, (tasks, _))| Reverse(tasks));
        let in_words = |(group, (tasks, oldest)): (usize, (usize, usize))| {
            let (role, name) = (jobs.roles[group], jobs.all[oldest].task.name());
            let more = if tasks > 1 { ", ..." } else { "" };
            format!("{} of {role} ({name}{more})", counted(tasks, "task"))
        };
        listed(groups.into_iter().map(in_words).collect())
    }
}

fn listed(mut items: Vec<String>) -> String {
    if items.len() > LISTED {
        let more = items.drain(LISTED..).len();
        items.push(format!("and {}", counted(more, "more role")));
    }
    items.join(", ")
}
