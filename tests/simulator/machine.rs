//! An agent as it really is, whatever the master believes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use apportion::{Epoch, HoldId, Resource, Resources, Role, Scalar};
use rand::RngExt;

use crate::network::{News, Order};
use crate::taints::some_taints;
use crate::workload::Change;
use crate::world::Random;

/// What decides whether a task may be evicted, and when it should end.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Rank {
    pub(crate) priority: i32,
    pub(crate) preemptible: bool,
    pub(crate) gang: Option<String>,
    pub(crate) is_elastic: bool,
    pub(crate) group: Option<String>,
    pub(crate) duration: Option<Duration>,
}

impl Rank {
    /// The gang whose minimum the task is part of.
    pub(crate) fn whole_gang(&self) -> Option<&String> {
        self.gang.as_ref().filter(|_| !self.is_elastic)
    }
}

/// A task. Its number is unique in the world.
#[derive(Debug, Clone)]
pub(crate) struct Job {
    pub(crate) number: u64,
    pub(crate) framework: usize,
    pub(crate) role: Role,
    pub(crate) resources: Resources,
    /// It may rely on the operations up to this one.
    pub(crate) after: u64,
    pub(crate) rank: Rank,
    pub(crate) started: Instant,
    /// The leadership term that launched it.
    pub(crate) term: u64,
    pub(crate) gpus: Vec<u32>,
}

impl Job {
    pub(crate) fn ignores_kills(&self) -> bool {
        self.number.is_multiple_of(5)
    }
}

/// Adds up the thousandths on each device, and checks that none is over 100%.
pub(crate) fn load_devices<'a>(
    all: impl Iterator<Item = (&'a Resources, &'a [u32])>,
) -> BTreeMap<u32, i64> {
    let mut loads = BTreeMap::new();
    for (bag, devices) in all {
        for &device in devices {
            *loads.entry(device).or_default() += bag.scalar("gpus").millis().min(1000);
        }
    }
    assert!(
        loads.values().all(|&load| load <= 1000),
        "G1: a device is overfull: {loads:?}"
    );
    loads
}

#[derive(Debug, Clone)]
pub(crate) struct Status {
    pub(crate) epoch: Epoch,
    pub(crate) counter: u64,
    pub(crate) total: Resources,
    pub(crate) processed: u64,
    pub(crate) failed: Vec<u64>,
}

#[derive(Default)]
pub(crate) struct Machine {
    pub(crate) total: Resources,
    pub(crate) running: BTreeMap<u64, (HoldId, Job)>,
    pub(crate) finished: BTreeSet<u64>,
    /// `None` while it waits to be welcomed, when it takes no orders.
    pub(crate) epoch: Option<Epoch>,
    pub(crate) failure_rate: f64,
    pub(crate) shares_gpus: bool,
    pub(crate) rack: Option<usize>,
    pub(crate) taints: &'static [&'static str],
    attempt: u64,
    reports: u64,
    /// Whether each operation of this epoch succeeded.
    log: Vec<bool>,
}

pub(crate) fn amount(name: &str, units: u32) -> Resources {
    Resource::new(name, Scalar::from_units(units))
        .unwrap()
        .into()
}

impl Machine {
    pub(crate) fn new(tainting: f64, random: &mut Random) -> Self {
        let mut machine = Self {
            total: crate::bags::bag("mem:1024;disk:100;ports:[1-6]"),
            failure_rate: random.random_range(0.0..0.4),
            shares_gpus: random.random_bool(0.7),
            rack: random.random_bool(0.9).then(|| random.random_range(0..2)),
            ..Self::default()
        };
        machine.set_cpus(random.random_range(2..8), false);
        machine.set_gpus(random.random_range(0..3));
        machine.draw_taints(tainting, random);
        machine
    }

    pub(crate) fn draw_taints(&mut self, chance: f64, random: &mut Random) {
        let taints = random.random_bool(chance).then(|| some_taints(random));
        self.taints = taints.unwrap_or_default();
    }

    pub(crate) fn set_gpus(&mut self, units: u32) {
        self.total = &self.total.filter(|entry| entry.name() != "gpus") + &amount("gpus", units);
    }

    /// Replaces its unreserved cpus, or its revocable ones.
    pub(crate) fn set_cpus(&mut self, units: u32, revocable: bool) {
        let replaced = |entry: &Resource| {
            entry.name() == "cpus"
                && entry.reservations().is_empty()
                && entry.is_revocable() == revocable
        };
        let cpus = amount("cpus", units);
        self.total = self.total.filter(|entry| !replaced(entry));
        self.total += &if revocable { cpus.as_revocable() } else { cpus };
    }

    pub(crate) fn register(&mut self, term: u64) -> News {
        (self.epoch, self.reports) = (None, 0);
        self.log.clear();
        self.attempt += 1;
        let jobs = self.running.values().map(|(_, job)| Job {
            after: 0,
            ..job.clone()
        });
        News::Register {
            term,
            attempt: self.attempt,
            total: self.total.clone(),
            jobs: jobs.collect(),
        }
    }

    pub(crate) fn report(&mut self) -> Option<News> {
        self.reports += 1;
        let failed = (1..).zip(&self.log).filter(|(_, succeeded)| !**succeeded);
        Some(News::Report(Status {
            epoch: self.epoch?,
            counter: self.reports,
            total: self.total.clone(),
            processed: self.log.len() as u64,
            failed: failed.map(|(number, _)| number).collect(),
        }))
    }

    pub(crate) fn finish(&mut self, job: u64) -> Option<News> {
        self.finished.insert(job);
        self.running.remove(&job).map(|(hold, _)| News::Ended(hold))
    }

    pub(crate) fn finish_all(&mut self) {
        self.finished
            .extend(std::mem::take(&mut self.running).into_keys());
    }

    /// An order that comes too early is ignored, since the master sends it again.
    pub(crate) fn obey(&mut self, epoch: Epoch, order: Order, random: &mut Random) -> Option<News> {
        let processed = self.log.len() as u64;
        match order {
            // A master that has removed it can take the same registration twice.
            Order::Welcome { attempt } if attempt == self.attempt => {
                _ = self.epoch.get_or_insert(epoch)
            }
            _ if self.epoch != Some(epoch) => {}
            Order::Operate(number, change) if number == processed + 1 => {
                self.operate(&change, random);
                if random.random() {
                    return self.report();
                }
            }
            Order::Launch(hold, job) if job.after <= processed => return self.launch(hold, job),
            Order::Kill(job)
                if self
                    .running
                    .get(&job)
                    .is_some_and(|(_, job)| !job.ignores_kills()) =>
            {
                return self.finish(job);
            }
            _ => {}
        }
        None
    }

    fn operate(&mut self, change: &Change, random: &mut Random) {
        let changed = change
            .applied_to(&self.total)
            .filter(|_| !random.random_bool(self.failure_rate));
        self.log
            .push(changed.map(|total| self.total = total).is_some());
    }

    fn launch(&mut self, hold: HoldId, job: Job) -> Option<News> {
        if !self.running.contains_key(&job.number) {
            if self.finished.contains(&job.number) || !self.total.contains(&job.resources) {
                self.finished.insert(job.number);
                return Some(News::Ended(hold));
            }
            let ports = job.resources.ranges("ports");
            let clashes =
                |(_, other): &&(HoldId, Job)| other.resources.ranges("ports").intersects(&ports);
            let rival = self.running.values().find(clashes);
            assert!(rival.is_none(), "G1: {job:?} was given a port of {rival:?}");
        }
        self.running.insert(job.number, (hold, job));
        load_devices(
            self.running
                .values()
                .map(|(_, job)| (&job.resources, &job.gpus[..])),
        );
        None
    }
}
