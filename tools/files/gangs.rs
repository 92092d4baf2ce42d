//! Jobs that run on several machines at once: how their amounts are dealt between their copies.

use std::collections::HashMap;
use std::sync::Arc;

use super::agent::scalars;
use super::task::{Job, Needs, TaskList};
use apportion::{ResourceError, Resources, Scalar, limits};

pub(super) const MAX_GANG: usize = limits::MAX_GANG as usize;

const NAMES: [&str; 4] = ["cpus", "mem", "disk", "gpus"];

/// Thousandths of each of `NAMES`.
type Amounts = [i64; 4];

fn amounts(resources: &Resources) -> Amounts {
    NAMES.map(|name| resources.scalar(name).millis())
}

fn resources(amounts: Amounts) -> Result<Resources, ResourceError> {
    let named: [_; 4] = std::array::from_fn(|at| (NAMES[at], Scalar::from_millis(amounts[at])));
    scalars(&named)
}

fn divide_up(amount: i64, by: i64) -> i64 {
    amount / by + i64::from(amount % by != 0)
}

fn whole_gpus(millis: i64) -> i64 {
    divide_up(millis, 1000).saturating_mul(1000)
}

impl Needs {
    /// A gang of `gang` copies that each need `each`: cpus, mem, disk and gpus.
    pub(super) fn copies_of(each: [Scalar; 4], gang: usize) -> Result<Self, ResourceError> {
        let all = each.map(|amount| amount.millis().saturating_mul(gang as i64));
        Self::new(all, each.map(Scalar::millis), gang)
    }

    /// A gang whose copies share `all` equally. Each share is rounded up.
    pub(super) fn split(all: [Scalar; 4], gang: usize) -> Result<Self, ResourceError> {
        let all = all.map(Scalar::millis);
        let mut each = all.map(|amount| divide_up(amount, gang as i64));
        if all[3] % 1000 == 0 {
            each[3] = whole_gpus(each[3]);
        }
        Self::new(all, each, gang)
    }

    fn new(mut all: Amounts, mut each: Amounts, gang: usize) -> Result<Self, ResourceError> {
        let gpus_asked = Scalar::from_millis(all[3]);
        all[3] = whole_gpus(all[3]);
        if each[3] > 1000 {
            each[3] = whole_gpus(each[3]);
        }
        Ok(Self {
            whole: resources(all)?,
            gpus_asked,
            gang,
            each_copy: resources(each)?,
        })
    }
}

/// The agents of a cluster, as a count for each distinct total.
struct Sizes(HashMap<Amounts, i64>);

impl Sizes {
    /// Whether the idle cluster holds `copies` copies of `each`.
    fn hold(&self, each: Amounts, copies: i64) -> bool {
        let mut room = 0_i64;
        self.0.iter().any(|(total, agents)| {
            let fitting = total
                .iter()
                .zip(each)
                .filter_map(|(total, each)| total.checked_div(each));
            room += fitting.min().unwrap_or(0).min(copies) * agents;
            room >= copies
        })
    }

    /// The fewest copies, each of whole processors and GPUs, in which the cluster holds `all`.
    fn fewest_copies(&self, all: Amounts) -> Option<usize> {
        let divides = |copies: &i64| {
            [all[0], all[3]]
                .iter()
                .all(|amount| amount % (copies * 1000) == 0)
        };
        let counts = (1..=(all[0] / 1000).min(MAX_GANG as i64)).filter(divides);
        let mut fitting =
            counts.filter(|&copies| self.hold(all.map(|amount| divide_up(amount, copies)), copies));
        fitting.next().map(|copies| copies as usize)
    }
}

impl TaskList {
    /// The list for a cluster whose agents have these totals. A job that is only a number of
    /// processors, and is wider than any agent, becomes a gang of the fewest copies that fit.
    #[must_use]
    pub(crate) fn split_to_fit<'a>(&self, totals: impl IntoIterator<Item = &'a Resources>) -> Self {
        let mut sizes = Sizes(HashMap::new());
        for total in totals {
            *sizes.0.entry(amounts(total)).or_default() += 1;
        }
        let (mut list, mut gangs) = (self.clone(), 0);
        let mut known = HashMap::new();
        for task in list.tasks.iter_mut().filter(|task| task.job.is_divisible) {
            let all = amounts(task.resources());
            let copies = *known.entry(all).or_insert_with(|| sizes.fewest_copies(all));
            if let Some(copies @ 2..) = copies
                && let Ok(needs) = Needs::split(all.map(Scalar::from_millis), copies)
            {
                task.job = Arc::new(Job {
                    needs,
                    ..Job::clone(&task.job)
                });
                gangs += 1;
            }
        }
        if gangs > 0 {
            list.notes.push(format!(
                "Made gangs, since they are wider than any agent: jobs ({gangs})"
            ));
        }
        list
    }
}
