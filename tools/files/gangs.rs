//! Jobs that run on several machines at once: how their amounts are dealt between their copies.

use super::task::Needs;
use apportion::{Resource, ResourceError, Resources, Scalar, limits};

pub(super) const MAX_GANG: usize = limits::MAX_GANG as usize;

fn divide_up(amount: i64, by: i64) -> i64 {
    amount / by + i64::from(amount % by != 0)
}

fn rounded_up(millis: i64) -> i64 {
    divide_up(millis, 1000).saturating_mul(1000)
}

/// Changes the thousandths of each resource.
fn map(bag: &Resources, change: impl Fn(&str, i64) -> i64) -> Result<Resources, ResourceError> {
    let changed = |(name, amount): (&str, Scalar)| {
        Resource::new(name, Scalar::from_millis(change(name, amount.millis())))
    };
    bag.quantities().iter().map(changed).collect()
}

impl Needs {
    /// A gang of `gang` copies that each need `each`.
    pub(super) fn copies_of(each: &Resources, gang: usize) -> Result<Self, ResourceError> {
        let all = map(each, |_, amount| amount.saturating_mul(gang as i64))?;
        Self::new(&all, each, gang)
    }

    /// A gang whose copies share `all` equally. Each share is rounded up, and whole devices stay whole.
    pub(super) fn split(all: &Resources, gang: usize) -> Result<Self, ResourceError> {
        let share = |name: &str, amount| {
            let is_whole = !matches!(name, "cpus" | "mem" | "disk") && amount % 1000 == 0;
            let share = divide_up(amount, gang as i64);
            if is_whole { rounded_up(share) } else { share }
        };
        Self::new(all, &map(all, share)?, gang)
    }

    fn new(all: &Resources, each: &Resources, gang: usize) -> Result<Self, ResourceError> {
        let gpus_above = |least| {
            move |name: &str, amount| {
                if name == "gpus" && amount > least {
                    rounded_up(amount)
                } else {
                    amount
                }
            }
        };
        Ok(Self {
            whole: map(all, gpus_above(0))?,
            gpus_asked: all.scalar("gpus"),
            gang,
            each_copy: map(each, gpus_above(1000))?,
        })
    }

    /// Each way to split one copy into a gang, the fewest copies first. A copy has whole GPUs, or without those whole CPUs.
    pub(super) fn ways_to_split(&self) -> impl Iterator<Item = Self> {
        let name = if self.gpus_asked > Scalar::ZERO {
            "gpus"
        } else {
            "cpus"
        };
        let units = (rounded_up(self.whole.scalar(name).millis()) / 1000) as usize;
        let counts = (2..=units.min(MAX_GANG)).filter(move |&copies| units.is_multiple_of(copies));
        let ways = counts.filter_map(|copies| Self::split(&self.whole, copies).ok());
        ways.map(|way| Self {
            gpus_asked: self.gpus_asked,
            ..way
        })
    }
}
