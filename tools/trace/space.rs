//! What is free on each agent, by the trace's own count.

use foldhash::{HashMap, HashSet};

use super::amounts::{Amounts, GPUS, WHOLE};
use super::jobs::{Jobs, Kind};
use crate::files::{Labels, Topology};
use crate::stress::error::{Result, StressError};
use apportion::{AgentId, AgentSnapshot, Allocator};

/// What is free on one agent, of what the list's tasks may use.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Space {
    pub(super) free: Amounts,
    /// The free thousandths of each GPU, if the agent shares them.
    pub(super) devices: Vec<i64>,
    pub(super) labels: Labels,
}

impl Space {
    fn new(agent: &AgentSnapshot) -> Self {
        Self {
            free: Amounts::usable(agent.free()),
            devices: agent.free_gpus().iter().map(|free| free.millis()).collect(),
            labels: Labels::of(agent.info()),
        }
    }

    /// The most that one copy could take. Of shared GPUs that is all the untouched ones, or else
    /// the largest part.
    pub(super) fn room(&self) -> Amounts {
        let mut room = self.free;
        if let Some(&largest) = self.devices.iter().max() {
            let untouched = self.devices.iter().filter(|&&free| free == WHOLE).sum();
            room.0[GPUS] = room.0[GPUS].min(largest.max(untouched));
        }
        room
    }

    pub(super) fn fits(&self, kind: &Kind) -> bool {
        let is_possible = kind.needs.0[GPUS] % WHOLE == 0 || !self.devices.is_empty();
        is_possible
            && self.free.covers(&kind.needs)
            && self.room().covers(&kind.needs)
            && kind.selector.accepts(&self.labels)
    }

    pub(super) fn copies_that_fit(&self, kind: &Kind) -> usize {
        if !self.fits(kind) || kind.topology.is_apart {
            return usize::from(self.fits(kind));
        }
        let (room, needs) = (self.room(), kind.needs);
        let copies = needs.nonzero().map(|at| match needs.0[at] {
            part if at == GPUS && part < WHOLE && !self.devices.is_empty() => {
                self.devices.iter().map(|free| free / part).sum()
            }
            need => room.0[at] / need,
        });
        copies.min().unwrap_or(0) as usize
    }

    /// `devices` has a bit for each shared GPU that the copy lies on.
    pub(super) fn take(&mut self, needs: Amounts, devices: u64) {
        self.free -= needs;
        self.add_to_devices(devices, -needs.0[GPUS].min(WHOLE));
    }

    pub(super) fn give_back(&mut self, needs: Amounts, devices: u64) {
        self.free += needs;
        self.add_to_devices(devices, needs.0[GPUS].min(WHOLE));
    }

    fn add_to_devices(&mut self, devices: u64, thousandths: i64) {
        for (number, free) in self.devices.iter_mut().enumerate() {
            if devices >> number & 1 == 1 {
                *free += thousandths;
            }
        }
    }
}

/// The agents that can be offered, as they were before the first job.
pub(super) struct Agents {
    pub(super) snapshots: Vec<AgentSnapshot>,
    pub(super) spaces: Vec<Space>,
    numbers: HashMap<AgentId, usize>,
    /// Each distinct space, and how many agents have it.
    distinct: Vec<(Space, usize)>,
}

impl Agents {
    pub(super) fn new(allocator: &Allocator) -> Self {
        let snapshots: Vec<_> = allocator
            .agents()
            .filter(|agent| agent.is_active())
            .collect();
        let spaces: Vec<Space> = snapshots.iter().map(Space::new).collect();
        let mut distinct: HashMap<Space, usize> = HashMap::default();
        for space in &spaces {
            *distinct.entry(space.clone()).or_default() += 1;
        }
        Self {
            numbers: snapshots.iter().map(AgentSnapshot::id).zip(0..).collect(),
            snapshots,
            spaces,
            distinct: distinct.into_iter().collect(),
        }
    }

    /// The agent's place in the lists.
    pub(super) fn number(&self, agent: AgentId) -> usize {
        self.numbers[&agent]
    }

    /// A name in `same` or `near` that no agent has is a slip, and would silently change where gangs go.
    pub(super) fn check_attributes(&self, jobs: &Jobs) -> Result<()> {
        let mut checked = HashSet::default();
        for job in &jobs.all {
            let Topology { same, near, .. } = job.task.topology();
            for name in same.iter().chain(near).filter(|&name| checked.insert(name)) {
                if self
                    .snapshots
                    .iter()
                    .all(|agent| agent.info().value_of(name).is_none())
                {
                    return Err(StressError::new(format_args!(
                        "task {:?} names the attribute {name:?}, which no active agent has",
                        job.task.name()
                    )));
                }
            }
        }
        Ok(())
    }

    fn could_hold_in_one(&self, attribute: &str, kind: &Kind) -> bool {
        let mut by_value = HashMap::<_, usize>::default();
        self.snapshots
            .iter()
            .zip(&self.spaces)
            .any(|(agent, space)| {
                let Some(value) = agent.info().value_of(attribute) else {
                    return false;
                };
                let copies = by_value.entry(value).or_default();
                *copies = copies.saturating_add(space.copies_that_fit(kind));
                *copies >= kind.copies
            })
    }

    /// Whether a job of this kind would fit if no other ran.
    pub(super) fn could_hold(&self, kind: &Kind) -> bool {
        if let Some(same) = kind.topology.same.as_deref().filter(|_| kind.copies > 1) {
            return self.could_hold_in_one(same, kind);
        }
        let mut copies = 0_usize;
        self.distinct.iter().any(|(space, agents)| {
            copies = copies.saturating_add(space.copies_that_fit(kind).saturating_mul(*agents));
            copies >= kind.copies
        })
    }
}
