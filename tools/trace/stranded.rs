//! The fragmentation of a fill: the free GPU that a typical task could not use.
//!
//! On an agent where a task does not fit, that is all that is free. Where it fits, it is what is
//! free on devices with too little for it. The mean is over the tasks that ask for GPUs.

use std::cmp::Reverse;

use super::amounts::{GPUS, WHOLE};
use super::jobs::{Jobs, Kind};
use super::space::Space;

/// Only this many of the commonest kinds count, which bounds the cost for an agent.
const KINDS: usize = 256;

pub(super) struct Stranded<'a> {
    /// Each kind, with its part of the tasks.
    mix: Vec<(&'a Kind<'a>, f64)>,
    /// Each agent as it was last seen, with its stranded thousandths.
    agents: Vec<(Space, f64)>,
}

impl<'a> Stranded<'a> {
    pub(super) fn new(jobs: &'a Jobs<'a>, spaces: &[Space]) -> Self {
        let mut counts: Vec<_> = jobs.kinds.iter().map(|kind| (kind, 0_usize)).collect();
        jobs.all.iter().for_each(|job| counts[job.kind].1 += 1);
        counts.retain(|(kind, _)| kind.needs.0[GPUS] > 0);
        counts.sort_by_key(|&(_, jobs)| Reverse(jobs));
        counts.truncate(KINDS);
        let all: usize = counts.iter().map(|(_, jobs)| jobs).sum();
        let mix: Vec<_> = counts
            .into_iter()
            .map(|(kind, jobs)| (kind, jobs as f64 / all as f64))
            .collect();
        let agents = spaces
            .iter()
            .map(|space| (space.clone(), on(space, &mix)))
            .collect();
        Self { mix, agents }
    }

    /// The stranded thousandths of all agents.
    pub(super) fn measure(&mut self, spaces: &[Space]) -> i64 {
        for (seen, space) in self.agents.iter_mut().zip(spaces) {
            // Tasks never end, so an agent with as much free as before has not changed.
            if seen.0.free != space.free {
                *seen = (space.clone(), on(space, &self.mix));
            }
        }
        self.agents
            .iter()
            .map(|(_, stranded)| stranded)
            .sum::<f64>()
            .round() as i64
    }
}

fn on(space: &Space, mix: &[(&Kind, f64)]) -> f64 {
    let unusable = |kind: &Kind| match space.fits(kind) {
        true => space
            .devices
            .iter()
            .filter(|&&free| free < kind.needs.0[GPUS].min(WHOLE))
            .sum(),
        false => space.free.0[GPUS],
    };
    mix.iter()
        .map(|&(kind, part)| part * unusable(kind) as f64)
        .sum()
}
