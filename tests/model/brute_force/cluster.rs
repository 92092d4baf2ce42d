//! A small cluster in plain integers, and what the manual allows on it.
//!
//! Nothing here knows how the planner searches. Each question is answered by trying every set of
//! victims, every order of them, and every agent for every copy.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;

/// Cpus and GPUs.
pub(super) type Size = [u32; 2];

/// Subroles come before their parent.
pub(super) const ROLES: [&str; 6] = ["a/x", "a/y", "a", "b/x", "b", "c"];

#[derive(Debug, Clone)]
pub(super) struct Agent {
    pub(super) total: Size,
    pub(super) rack: u32,
    pub(super) is_active: bool,
}

/// What a request asks for, and what its tasks then are.
#[derive(Debug, Clone)]
pub(super) struct Work {
    pub(super) role: &'static str,
    pub(super) each: Size,
    /// More than one makes a gang.
    pub(super) copies: usize,
    pub(super) priority: i32,
    pub(super) is_preemptible: bool,
    pub(super) is_in_one_rack: bool,
    pub(super) is_apart: bool,
    pub(super) duration: Option<Duration>,
}

impl Work {
    fn size(&self) -> Size {
        self.each.map(|amount| amount * self.copies as u32)
    }
}

/// A running task, or a gang of them.
#[derive(Debug, Clone)]
pub(super) struct Job {
    pub(super) work: Work,
    pub(super) agents: Vec<usize>,
    pub(super) has_run_long_enough: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Cluster {
    pub(super) agents: Vec<Agent>,
    /// By their numbers.
    pub(super) jobs: BTreeMap<usize, Job>,
    /// A guarantee of 0 does not name its resource.
    pub(super) guarantees: BTreeMap<&'static str, Size>,
    pub(super) limits: BTreeMap<&'static str, Size>,
    pub(super) weights: BTreeMap<&'static str, u32>,
}

pub(super) fn is_within(role: &str, ancestor: &str) -> bool {
    role == ancestor
        || role
            .strip_prefix(ancestor)
            .is_some_and(|rest| rest.starts_with('/'))
}

/// The roles from below the common ancestor down to `role`. It is empty if `role` is that ancestor.
fn path_below_common_ancestor(role: &str, other: &str) -> Vec<&'static str> {
    let from_the_top = ROLES.into_iter().rev();
    from_the_top
        .filter(|each| is_within(role, each) && !is_within(other, each))
        .collect()
}

impl Cluster {
    pub(super) fn without(&self, victims: &[usize]) -> Self {
        let mut cluster = self.clone();
        cluster.jobs.retain(|number, _| !victims.contains(number));
        cluster
    }

    /// The same with `work` running, on no agent in particular.
    fn with(&self, work: &Work) -> Self {
        let mut cluster = self.clone();
        let job = Job {
            work: work.clone(),
            agents: Vec::new(),
            has_run_long_enough: false,
        };
        cluster.jobs.insert(usize::MAX, job);
        cluster
    }

    pub(super) fn used(&self, resource: usize, counts: impl Fn(&Work) -> bool) -> u32 {
        let works = self.jobs.values().map(|job| &job.work);
        works
            .filter(|work| counts(work))
            .map(|work| work.size()[resource])
            .sum()
    }

    fn total(&self, resource: usize) -> u32 {
        self.agents.iter().map(|agent| agent.total[resource]).sum()
    }

    fn guarantee(&self, role: &str, resource: usize) -> u32 {
        self.guarantees.get(role).map_or(0, |size| size[resource])
    }

    /// The firm work within a role, together with what its subroles' guarantees need beyond that.
    /// `None` stands for the whole cluster.
    pub(super) fn committed(&self, role: Option<&str>, resource: usize) -> u32 {
        let own = self.used(resource, |work| {
            Some(work.role) == role && !work.is_preemptible
        });
        let children = ROLES
            .into_iter()
            .filter(|each| each.rsplit_once('/').map(|(parent, _)| parent) == role);
        let of_child = |child| {
            self.committed(Some(child), resource)
                .max(self.guarantee(child, resource))
        };
        own + children.map(of_child).sum::<u32>()
    }

    /// What firm work could have, if it took all that can be offered from preemptible work.
    fn room_for_firm_work(&self, resource: usize) -> u32 {
        let on_agent = |(at, agent): (usize, &Agent)| match agent.is_active {
            true => agent.total[resource],
            false => self.load(at, resource, |work| !work.is_preemptible),
        };
        self.agents.iter().enumerate().map(on_agent).sum()
    }

    fn load(&self, agent: usize, resource: usize, counts: impl Fn(&Work) -> bool) -> u32 {
        let of_job = |job: &Job| {
            job.agents.iter().filter(|&&at| at == agent).count() as u32 * job.work.each[resource]
        };
        self.jobs
            .values()
            .filter(|job| counts(&job.work))
            .map(of_job)
            .sum()
    }

    fn is_within_quota(&self, work: &Work) -> bool {
        let after = self.with(work);
        let allows = |resource: usize| {
            let breaks_no_guarantee = |role, most| {
                let committed = after.committed(role, resource);
                committed == self.committed(role, resource) || committed <= most
            };
            let mut limits = self
                .limits
                .iter()
                .filter(|(role, _)| is_within(work.role, role));
            let is_within_limits = limits.all(|(role, limit)| {
                let used = after.used(resource, |each| is_within(each.role, role));
                used <= limit[resource] && breaks_no_guarantee(Some(role), limit[resource])
            });
            is_within_limits && breaks_no_guarantee(None, self.room_for_firm_work(resource))
        };
        (0..2)
            .filter(|&resource| work.each[resource] > 0)
            .all(allows)
    }

    /// Whether the copies of `work` may go on these agents, one on each.
    pub(super) fn has_room(&self, work: &Work, agents: &[usize]) -> bool {
        let fits = |&at: &usize| {
            let copies = agents.iter().filter(|&&each| each == at).count() as u32;
            (0..2).all(|resource| {
                self.load(at, resource, |_| true) + copies * work.each[resource]
                    <= self.agents[at].total[resource]
            })
        };
        agents
            .iter()
            .all(|at| self.agents[*at].is_active && fits(at))
            && (!work.is_in_one_rack || agents.iter().map(|&at| self.agents[at].rack).all_equal())
            && (!work.is_apart || agents.iter().sorted().dedup().count() == agents.len())
    }

    pub(super) fn could_start(&self, work: &Work) -> bool {
        let mut placements = (0..self.agents.len()).combinations_with_replacement(work.copies);
        self.is_within_quota(work) && placements.any(|agents| self.has_room(work, &agents))
    }

    /// 2 for guaranteed, 1 for partly guaranteed and 0 for borrowing. The cluster must include the work.
    pub(super) fn standing(&self, work: &Work, against: &str) -> u32 {
        let in_role = |role: &str| {
            let counts = |each: &Work| {
                is_within(each.role, role) && (work.is_preemptible || !each.is_preemptible)
            };
            let is_covered =
                |&resource: &usize| self.used(resource, counts) <= self.guarantee(role, resource);
            let named = (0..2)
                .filter(|&resource| work.each[resource] > 0 && self.guarantee(role, resource) > 0);
            let named: Vec<usize> = named.collect();
            // Cross-multiplied, this is each resource's part of the cluster.
            let dominant = named
                .iter()
                .max_set_by_key(|&&resource| work.each[resource] * self.total(1 - resource).max(1));
            match named.is_empty() {
                false if named.iter().all(is_covered) => 2,
                false if dominant.into_iter().all(is_covered) => 1,
                _ => 0,
            }
        };
        path_below_common_ancestor(work.role, against)
            .into_iter()
            .map(in_role)
            .max()
            .unwrap_or(0)
    }

    /// The part of the cluster that some work has of each resource.
    fn parts(&self, counts: impl Fn(&Work) -> bool) -> [f64; 2] {
        [0, 1].map(|resource| self.part_of_total(resource, self.used(resource, &counts).into()))
    }

    fn part_of_total(&self, resource: usize, amount: f64) -> f64 {
        amount / f64::from(self.total(resource).max(1))
    }

    fn weighted(&self, role: Option<&str>, [cpus, gpus]: [f64; 2]) -> f64 {
        let weight = role.and_then(|role| self.weights.get(role));
        cpus.max(gpus) / f64::from(weight.copied().unwrap_or(1))
    }

    /// The weighted share of the side that `work` is on. A parent's own work is a side by itself, of weight 1.
    ///
    /// Nobody here takes open offers, so DRF is hierarchical: unless the side's dominant resource is that of
    /// `work`, each other branch counts for the other resource as if it had got no further than that of `work`.
    fn share(&self, work: &Work, against: &str) -> f64 {
        let dominant = |[cpus, gpus]: [f64; 2]| usize::from(gpus >= cpus);
        let Some(&side) = path_below_common_ancestor(work.role, against).first() else {
            return self.weighted(None, self.parts(|each| each.role == work.role));
        };
        let in_full = self.parts(|each| is_within(each.role, side));
        let contested = dominant([0, 1].map(|at| self.part_of_total(at, work.size()[at].into())));
        if dominant(in_full) == contested {
            return self.weighted(Some(side), in_full);
        }
        // Roles are two deep, so each branch of a side is the work of one role.
        let share_of_branch = |role: &str| {
            let parts = self.parts(|each| each.role == role);
            self.weighted(Some(role).filter(|&role| role != side), parts)
        };
        let (level, other) = (share_of_branch(work.role), 1 - contested);
        let counted_millis = |role: &str| {
            let millis = f64::from(self.used(other, |each| each.role == role)) * 1000.0;
            match share_of_branch(role) {
                share if share > level => millis - (millis * (1.0 - level / share)).round(),
                _ => millis,
            }
        };
        let branches = ROLES.into_iter().filter(|role| is_within(role, side));
        let mut parts = in_full;
        parts[other] =
            self.part_of_total(other, branches.map(counted_millis).sum::<f64>() / 1000.0);
        self.weighted(Some(side), parts)
    }

    /// Whether `work` has a right to a job, once the jobs in `gone` have been evicted for it.
    fn may_evict(&self, work: &Work, number: usize, gone: &[usize]) -> bool {
        let job = &self.jobs[&number];
        let task = &job.work;
        if !task.is_preemptible {
            return false;
        }
        if task.role == work.role {
            return task.priority < work.priority;
        }
        let task_standing = self.without(gone).standing(task, work.role);
        let by_guarantee = self.with(work).standing(work, task.role) > task_standing;
        let task_share = self.without(gone).without(&[number]).share(task, work.role);
        let by_fair_share = task_standing == 0
            && job.has_run_long_enough
            && task_share >= self.with(work).share(work, task.role);
        by_guarantee || by_fair_share
    }

    /// Whether there is an order in which `work` has a right to each of these, after those in `gone`.
    pub(super) fn may_evict_all(&self, work: &Work, victims: &[usize], gone: &[usize]) -> bool {
        let can_be_next = |&next: &usize| {
            let rest: Vec<usize> = victims
                .iter()
                .copied()
                .filter(|&each| each != next)
                .collect();
            self.may_evict(work, next, gone)
                && self.may_evict_all(work, &rest, &[gone, &[next]].concat())
        };
        victims.is_empty() || victims.iter().any(can_be_next)
    }

    /// Every set of jobs that `work` may evict, and that would let it start.
    pub(super) fn ways_to_evict(&self, work: &Work) -> impl Iterator<Item = Vec<usize>> {
        let candidates = self
            .jobs
            .keys()
            .copied()
            .filter(|&number| self.may_evict(work, number, &[]));
        candidates.powerset().filter(|victims| {
            self.without(victims).could_start(work) && self.may_evict_all(work, victims, &[])
        })
    }
}
