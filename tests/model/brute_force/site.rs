//! A small cluster with racks and blocks, a gang for it, and every way to place that gang.

use itertools::Itertools;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::draw::Draw;

/// Cpus, GPUs and ports.
pub(super) type Size = [u32; 3];

/// An attribute, and its value.
pub(super) type Attribute = (&'static str, String);

/// The priority of every gang.
pub(super) const PRIORITY: i32 = 1;

#[derive(Debug, Clone)]
pub(super) struct Task {
    pub(super) size: Size,
    pub(super) priority: i32,
    pub(super) is_preemptible: bool,
}

impl Task {
    pub(super) fn may_be_evicted(&self) -> bool {
        self.is_preemptible && self.priority < PRIORITY
    }
}

#[derive(Debug, Clone)]
pub(super) struct Agent {
    pub(super) total: Size,
    pub(super) attributes: Vec<Attribute>,
    pub(super) taints: Vec<&'static str>,
    pub(super) tasks: Vec<Task>,
}

impl Agent {
    fn value(&self, name: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|(each, _)| *each == name);
        found.map(|(_, value)| &**value)
    }

    fn has_room_for(&self, copies: &[Size]) -> bool {
        let sizes = || self.tasks.iter().map(|task| &task.size).chain(copies);
        (0..3).all(|at| sizes().map(|size| size[at]).sum::<u32>() <= self.total[at])
    }
}

#[derive(Debug, Clone)]
pub(super) struct Part {
    pub(super) each: Size,
    pub(super) count: usize,
    pub(super) constraint: Option<Attribute>,
}

#[derive(Debug, Clone)]
pub(super) struct Gang {
    pub(super) parts: Vec<Part>,
    pub(super) same: Option<&'static str>,
    pub(super) near: &'static [&'static str],
    pub(super) apart: Option<&'static str>,
    pub(super) tolerations: Vec<&'static str>,
}

/// For each part, the agent of each copy.
pub(super) type Placement = Vec<Vec<usize>>;

#[derive(Debug, Clone)]
pub(super) struct Site {
    pub(super) agents: Vec<Agent>,
    pub(super) gang: Gang,
}

impl Site {
    pub(super) fn without(&self, is_gone: impl Fn(&Task) -> bool) -> Self {
        let mut site = self.clone();
        for agent in &mut site.agents {
            agent.tasks.retain(|task| !is_gone(task));
        }
        site
    }

    fn admits(&self, part: &Part, at: usize) -> bool {
        let (gang, agent) = (&self.gang, &self.agents[at]);
        let mut needed = gang.same.iter().chain(&gang.apart);
        needed.all(|name| agent.value(name).is_some())
            && agent.taints.iter().all(|it| gang.tolerations.contains(it))
            && part
                .constraint
                .iter()
                .all(|it| agent.attributes.contains(it))
    }

    pub(super) fn has_room_for_a_copy(&self) -> bool {
        let mut pairs = self
            .gang
            .parts
            .iter()
            .cartesian_product(0..self.agents.len());
        pairs.any(|(part, at)| self.admits(part, at) && self.agents[at].has_room_for(&[part.each]))
    }

    /// Whether the parts that `placement` lists may go there.
    pub(super) fn allows(&self, placement: &[Vec<usize>]) -> bool {
        let parts = self.gang.parts.iter().zip(placement);
        let copies = parts.flat_map(|(part, agents)| agents.iter().map(move |&at| (part, at)));
        let values = |name| {
            copies
                .clone()
                .map(move |(_, at)| self.agents[at].value(name))
        };
        let has_room = |at: usize| {
            let here = copies.clone().filter(|copy| copy.1 == at);
            self.agents[at].has_room_for(&here.map(|(part, _)| part.each).collect_vec())
        };
        self.gang.same.is_none_or(|name| values(name).all_equal())
            && self
                .gang
                .apart
                .is_none_or(|name| values(name).sorted().dedup().count() == values(name).count())
            && copies
                .clone()
                .all(|(part, at)| self.admits(part, at) && has_room(at))
    }

    /// Tries every agent for every copy.
    pub(super) fn placements(&self) -> Vec<Placement> {
        let mut placements = vec![Placement::new()];
        for part in &self.gang.parts {
            let agents = (0..self.agents.len()).filter(|&at| self.admits(part, at));
            let choices = agents.combinations_with_replacement(part.count);
            placements = (placements.into_iter().cartesian_product(choices))
                .map(|(earlier, agents)| [earlier, vec![agents]].concat())
                .filter(|placement| self.allows(placement))
                .collect();
        }
        placements
    }

    /// An agent's values from one level of `near` up, if it has them all. Above the widest there is only `same`.
    pub(super) fn domain(&self, level: usize, at: usize) -> Option<Vec<&str>> {
        let names = self.gang.near[level..].iter().chain(&self.gang.same);
        names.map(|name| self.agents[at].value(name)).collect()
    }

    /// How many domains of a level a placement lies in. `None` if it has an agent that is in none.
    pub(super) fn spread(&self, level: usize, placement: &Placement) -> Option<usize> {
        let domains = placement.iter().flatten().map(|&at| self.domain(level, at));
        Some(
            domains
                .collect::<Option<Vec<_>>>()?
                .iter()
                .sorted()
                .dedup()
                .count(),
        )
    }

    /// The narrowest level at which a placement lies in one domain.
    pub(super) fn level(&self, placement: &Placement) -> usize {
        let mut levels = 0..=self.gang.near.len();
        levels
            .find(|&level| self.spread(level, placement) == Some(1))
            .unwrap()
    }

    /// The most copies of the first part that the domain around an agent could hold.
    pub(super) fn capacity(&self, level: usize, around: usize) -> usize {
        let part = &self.gang.parts[0];
        let agents = (0..self.agents.len())
            .filter(|&at| self.admits(part, at))
            .filter(|&at| self.domain(level, at) == self.domain(level, around))
            .map(|at| &self.agents[at]);
        let copies = |agent: &Agent| {
            let counts = (1..).take_while(|&count| agent.has_room_for(&vec![part.each; count]));
            counts.count()
        };
        match self.gang.apart {
            None => agents.map(copies).sum(),
            Some(name) => {
                let usable = agents.filter(|agent| copies(agent) > 0);
                usable
                    .map(|agent| agent.value(name))
                    .sorted()
                    .dedup()
                    .count()
            }
        }
    }
}

impl Draw {
    fn one_of<T: Clone>(&mut self, all: &[T]) -> T {
        all.choose(&mut self.0).unwrap().clone()
    }

    /// With `tasks` many, it is nearly full.
    pub(super) fn site(&mut self, tasks: usize) -> Site {
        let agents = 0..self.0.random_range(3..=7);
        Site {
            agents: agents.map(|at| self.site_agent(at, tasks)).collect(),
            gang: self.gang(),
        }
    }

    fn site_agent(&mut self, at: usize, most_tasks: usize) -> Agent {
        // Rack names repeat between blocks.
        let mut attributes = vec![
            ("rack", self.one_of(&["r1", "r2", "r3"]).into()),
            ("block", self.one_of(&["b1", "b2"]).into()),
            ("kind", self.one_of(&["old", "new"]).into()),
        ];
        attributes.retain(|_| self.0.random_bool(0.92));
        attributes.push(("hostname", format!("h{at}")));
        let mut agent = Agent {
            total: [
                self.one_of(&[2, 4, 4, 6]),
                self.one_of(&[0, 2, 4]),
                self.one_of(&[0, 2, 4, 4]),
            ],
            attributes,
            taints: self.taints(0.1),
            tasks: Vec::new(),
        };
        for _ in 0..self.0.random_range(most_tasks / 2..=most_tasks) {
            let task = Task {
                size: self.size(),
                priority: self.one_of(&[-1, 0, 0, PRIORITY]),
                is_preemptible: self.0.random_bool(0.85),
            };
            if agent.has_room_for(&[task.size]) {
                agent.tasks.push(task);
            }
        }
        agent
    }

    fn taints(&mut self, chance: f64) -> Vec<&'static str> {
        let all = ["drained", "spot"].into_iter();
        all.filter(|_| self.0.random_bool(chance)).collect()
    }

    fn size(&mut self) -> Size {
        [
            self.one_of(&[1, 1, 1, 2, 3]),
            self.one_of(&[0, 0, 0, 1, 2]),
            self.one_of(&[0, 0, 0, 1, 2]),
        ]
    }

    fn gang(&mut self) -> Gang {
        let counts: &[usize] = self.one_of(&[
            &[2][..],
            &[3],
            &[4],
            &[5],
            &[1, 1],
            &[3, 1],
            &[2, 2],
            &[1, 3],
            &[2, 1, 1],
            &[1, 2, 2],
        ]);
        let part = |&count: &usize| Part {
            each: self.size(),
            count,
            constraint: (self.0.random_bool(0.2))
                .then(|| ("kind", self.one_of(&["old", "new"]).into())),
        };
        let parts = counts.iter().map(part).collect();
        let same = self.one_of(&[None, None, None, None, Some("block"), Some("rack")]);
        let apart = self.one_of(&[None, None, None, None, Some("hostname"), Some("rack")]);
        Gang {
            parts,
            same,
            near: self.one_of(&[
                &[][..],
                &["rack"],
                &["rack", "block"],
                &["rack", "block"],
                &["hostname", "rack", "block"],
            ]),
            apart: apart.filter(|_| apart != same),
            tolerations: self.taints(0.5),
        }
    }
}
