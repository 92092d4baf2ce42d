//! What the teams ask for: seeded streams of small tasks, whole machines and gangs.

use std::ops::{Range, RangeInclusive};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(crate) const AGENTS: u32 = 1000;
pub(crate) const GPUS_PER_AGENT: u32 = 8;
pub(crate) const GPUS: u32 = AGENTS * GPUS_PER_AGENT;
pub(crate) const TEAMS: usize = 50;
/// How long a job runs, in seconds.
pub(crate) const RUN_TIMES: RangeInclusive<u32> = 120..=600;
/// The simulated seconds in which jobs arrive.
pub(crate) const END: u32 = 7200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Size {
    /// One or two GPUs.
    Small,
    Machine,
    /// From 2 to 32 whole machines.
    Gang,
}

impl Size {
    /// The GPUs of a copy, and the copies. Each is equally likely.
    fn choices(self) -> &'static [(u32, u32)] {
        match self {
            Self::Small => &[(1, 1), (1, 1), (2, 1)],
            Self::Machine => &[(8, 1)],
            Self::Gang => &[(8, 2), (8, 2), (8, 4), (8, 4), (8, 8), (8, 16), (8, 32)],
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub(crate) team: usize,
    pub(crate) size: Size,
    pub(crate) gpus_each: u32,
    pub(crate) copies: u32,
    pub(crate) arrival: u32,
    pub(crate) run_time: u32,
}

impl Job {
    pub(crate) fn gpus(&self) -> u32 {
        self.gpus_each * self.copies
    }
}

/// The jobs of one experiment. The same calls with the same seed give the same jobs.
pub(crate) struct Demand {
    pub(crate) jobs: Vec<Job>,
    random: ChaCha8Rng,
}

impl Demand {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            jobs: Vec::new(),
            random: ChaCha8Rng::seed_from_u64(seed),
        }
    }

    /// Adds jobs of one size that arrive at random, and would keep this part of the GPUs busy.
    pub(crate) fn of_size(mut self, size: Size, load: f64, teams: Range<usize>) -> Self {
        let mut gpu_seconds = load * f64::from(GPUS * END);
        while gpu_seconds > 0.0 {
            let (gpus_each, copies) =
                size.choices()[self.random.random_range(0..size.choices().len())];
            let job = Job {
                team: self.random.random_range(teams.clone()),
                size,
                gpus_each,
                copies,
                arrival: self.random.random_range(0..END),
                run_time: self.random.random_range(RUN_TIMES),
            };
            gpu_seconds -= f64::from(job.gpus() * job.run_time);
            self.jobs.push(job);
        }
        self
    }

    /// Half of the load is small tasks, a quarter whole machines and a quarter gangs.
    pub(crate) fn mixed(self, load: f64, teams: Range<usize>) -> Self {
        self.of_size(Size::Small, load / 2.0, teams.clone())
            .of_size(Size::Machine, load / 4.0, teams.clone())
            .of_size(Size::Gang, load / 4.0, teams)
    }
}
