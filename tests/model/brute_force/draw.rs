//! Random small clusters that are nearly full, and work for them.

use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cluster::{Agent, Cluster, Job, ROLES, Size, Work, is_within};

/// Few enough that every set of them can be tried.
const MOST_JOBS: usize = 9;

pub(super) struct Draw(pub(super) ChaCha8Rng);

impl Draw {
    pub(super) fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub(super) fn work(&mut self) -> Work {
        const SIZES: [Size; 8] = [
            [1, 0],
            [2, 0],
            [4, 0],
            [0, 1],
            [1, 1],
            [2, 1],
            [1, 2],
            [4, 2],
        ];
        let random = &mut self.0;
        let copies = *[1, 1, 1, 2, 3].choose(random).unwrap();
        Work {
            role: ROLES.choose(random).unwrap(),
            each: *SIZES.choose(random).unwrap(),
            copies,
            priority: random.random_range(0..3),
            is_preemptible: random.random_bool(0.75),
            is_in_one_rack: copies > 1 && random.random_bool(0.3),
            is_apart: copies > 1 && random.random_bool(0.3),
            duration: None,
        }
    }

    /// Firm work of one role and one priority, which says how long it runs.
    pub(super) fn timed(&mut self, work: Work) -> Work {
        let duration = Some(Duration::from_secs(100 * self.0.random_range(1..=12)));
        Work {
            role: "c",
            priority: 0,
            is_preemptible: false,
            duration,
            ..work
        }
    }

    pub(super) fn cluster(&mut self) -> Cluster {
        let mut cluster = Cluster::default();
        for at in 0..self.0.random_range(1..=4) {
            cluster.agents.push(Agent {
                total: [
                    self.0.random_range(2..=6),
                    self.0.random_range(u32::from(at == 0)..=3),
                ],
                rack: self.0.random_range(0..2),
                is_active: true,
            });
        }
        for _ in 0..30 {
            let work = self.work();
            let agents: Vec<usize> = (0..work.copies)
                .map(|_| self.0.random_range(0..cluster.agents.len()))
                .collect();
            if cluster.jobs.len() < MOST_JOBS && cluster.has_room(&work, &agents) {
                let job = Job {
                    work,
                    agents,
                    has_run_long_enough: self.0.random_bool(0.7),
                };
                cluster.jobs.insert(cluster.jobs.len(), job);
            }
        }
        for agent in &mut cluster.agents {
            agent.is_active = self.0.random_bool(0.95);
        }
        ROLES
            .into_iter()
            .for_each(|role| self.policy(role, &mut cluster));
        cluster
    }

    /// A parent is guaranteed at least what its subroles are, and a limit holds what there is.
    fn policy(&mut self, role: &'static str, cluster: &mut Cluster) {
        let random = &mut self.0;
        let guarantee = [0, 1].map(|resource| {
            let below = cluster
                .guarantees
                .iter()
                .filter(|(each, _)| is_within(each, role));
            let own = if random.random_bool(0.35) {
                random.random_range(1..=4 - 2 * resource as u32)
            } else {
                0
            };
            own + below.map(|(_, size)| size[resource]).sum::<u32>()
        });
        cluster.guarantees.insert(role, guarantee);
        if random.random_bool(0.2) {
            let limit = [0, 1].map(|resource| {
                let used = cluster.used(resource, |work| is_within(work.role, role));
                let least = used
                    .max(cluster.committed(Some(role), resource))
                    .max(guarantee[resource]);
                least + random.random_range(0..3)
            });
            cluster.limits.insert(role, limit);
        }
        if random.random_bool(0.3) {
            cluster.weights.insert(role, random.random_range(2..=4));
        }
    }
}
