//! Standing, and who may evict whom. These are functions of a few numbers, and read no state.

use smallvec::SmallVec;

use crate::agent::Standing;
use crate::policy::quota::{AccountIndex, Accounts};
use crate::resources::Amounts;

/// The standing of some work under one guarantee. `used` is what the role uses, that work included.
pub(super) fn standing(
    work: &Amounts,
    used: &Amounts,
    guarantee: &Amounts,
    cluster: &Amounts,
) -> Standing {
    let named = || work.iter().filter(|(name, _)| guarantee.get(name) > 0);
    let is_within = |name: &str| used.get(name) <= guarantee.get(name);
    let part_of_cluster =
        |(name, millis): (&str, i128)| millis as f64 / cluster.get(name).max(1) as f64;
    let Some(largest) = named().map(part_of_cluster).reduce(f64::max) else {
        return Standing::Borrowing;
    };
    if named().all(|(name, _)| is_within(name)) {
        return Standing::Guaranteed;
    }
    // Several resources can tie for dominant.
    let mut dominant = named().filter(|&resource| part_of_cluster(resource) == largest);
    if dominant.all(|(name, _)| is_within(name)) {
        return Standing::PartlyGuaranteed;
    }
    Standing::Borrowing
}

/// The standing of some work in each account at or above its role, where it is not borrowing.
#[derive(Debug, Clone, Default)]
pub(crate) struct Standings(SmallVec<[(AccountIndex, Standing); 2]>);

impl Standings {
    /// `used` gives what an account uses, that work included.
    pub(super) fn of(
        work: &Amounts,
        nearest: Option<AccountIndex>,
        accounts: &Accounts,
        cluster: &Amounts,
        used: impl Fn(AccountIndex) -> Amounts,
    ) -> Self {
        let mut standings = Self::default();
        for account in accounts.chain(nearest) {
            let guarantee = &accounts[account].guarantees;
            if !guarantee.overlaps(work) {
                continue;
            }
            let standing = standing(work, &used(account), guarantee, cluster);
            if standing > Standing::Borrowing {
                standings.0.push((account, standing));
            }
        }
        standings
    }

    pub(super) fn accounts(&self) -> impl Iterator<Item = AccountIndex> {
        self.0.iter().map(|&(account, _)| account)
    }

    pub(super) fn best(&self) -> Standing {
        let standings = self.0.iter().map(|&(_, standing)| standing);
        standings.max().unwrap_or(Standing::Borrowing)
    }

    /// Its standing against a role whose nearest account is `theirs`. A guarantee that the two share
    /// gives neither an advantage.
    pub(super) fn against(&self, theirs: Option<AccountIndex>, accounts: &Accounts) -> Standing {
        let is_shared = |account| accounts.chain(theirs).any(|each| each == account);
        let own = self.0.iter().filter(|&&(account, _)| !is_shared(account));
        own.map(|&(_, standing)| standing)
            .max()
            .unwrap_or(Standing::Borrowing)
    }
}

/// A request and a preemptible task, as far as the right to evict depends on them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Contest {
    pub(super) is_same_role: bool,
    pub(super) request_priority: i32,
    pub(super) task_priority: i32,
    pub(super) request_standing: Standing,
    pub(super) task_standing: Standing,
    /// Whether the task has run for `min_run_time`.
    pub(super) has_run_long_enough: bool,
    /// The weighted shares of the two sides, with the request started and the task gone.
    pub(super) request_share: f64,
    pub(super) task_share: f64,
    /// The standing that the task started with, if it started by evicting another role's work and
    /// this request could be part of a loop with it.
    pub(super) guard: Option<Standing>,
}

/// Why a request may not evict a preemptible task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protection {
    Priority,
    Guarantee,
    MinRunTime,
    FairShare,
    Guard,
}

impl Protection {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Priority => "its priority is no lower",
            Self::Guarantee => "its role's guarantee covers it",
            Self::MinRunTime => "it has not run for min_run_time yet",
            Self::FairShare => "its side would be left with the lower share",
            Self::Guard => {
                "it started by evicting, and yields only to firm work, new work or a higher standing"
            }
        }
    }
}

impl Contest {
    /// Whether one of the three rights holds: priority, guarantee or fair share.
    pub(super) fn decide(&self) -> Result<(), Protection> {
        if self.is_same_role {
            if self.task_priority >= self.request_priority {
                return Err(Protection::Priority);
            }
        } else if self.request_standing <= self.task_standing {
            self.decide_by_fair_share()?;
        }
        if self
            .guard
            .is_some_and(|guard| self.request_standing <= guard)
        {
            return Err(Protection::Guard);
        }
        Ok(())
    }

    fn decide_by_fair_share(&self) -> Result<(), Protection> {
        if self.task_standing > Standing::Borrowing {
            return Err(Protection::Guarantee);
        }
        if self.task_share < self.request_share {
            return Err(Protection::FairShare);
        }
        if !self.has_run_long_enough {
            return Err(Protection::MinRunTime);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Protection::*;
    use super::*;
    use crate::agent::Standing::*;
    use crate::resources::Quantities;

    fn amounts(text: &str) -> Amounts {
        Amounts::from(&text.parse::<Quantities>().unwrap())
    }

    #[test]
    fn standing_goes_by_the_resources_that_the_work_uses_and_the_guarantee_names() {
        let cluster = amounts("cpus:64;mem:64;gpus:8");
        let guarantee = amounts("cpus:32;gpus:4");
        for (work, used, expected) in [
            ("cpus:1;gpus:1", "cpus:32;gpus:4", Guaranteed),
            ("cpus:1;mem:60", "cpus:2;mem:60;gpus:8", Guaranteed),
            ("cpus:1;gpus:1", "cpus:33;gpus:4", PartlyGuaranteed),
            ("cpus:1;gpus:1", "cpus:8;gpus:5", Borrowing),
            ("cpus:8;gpus:1", "cpus:33;gpus:1", Borrowing),
            ("mem:1", "mem:1", Borrowing),
        ] {
            let found = standing(&amounts(work), &amounts(used), &guarantee, &cluster);
            assert_eq!(found, expected, "{work} of {used}");
        }
    }

    #[test]
    fn each_right_holds_by_itself_and_the_guard_stops_all_three() {
        let none = Contest {
            is_same_role: false,
            request_priority: 9,
            task_priority: 0,
            request_standing: Borrowing,
            task_standing: Borrowing,
            has_run_long_enough: true,
            request_share: 0.5,
            task_share: 0.4,
            guard: None,
        };
        let priority = Contest {
            is_same_role: true,
            ..none
        };
        let guarantee = Contest {
            request_standing: PartlyGuaranteed,
            ..none
        };
        let fair_share = Contest {
            task_share: 0.5,
            ..none
        };
        for (contest, expected) in [
            (none, Err(FairShare)),
            (priority, Ok(())),
            (
                Contest {
                    task_priority: 9,
                    ..priority
                },
                Err(Priority),
            ),
            (guarantee, Ok(())),
            (
                Contest {
                    task_standing: PartlyGuaranteed,
                    ..guarantee
                },
                Err(Guarantee),
            ),
            (fair_share, Ok(())),
            (
                Contest {
                    task_standing: Guaranteed,
                    ..fair_share
                },
                Err(Guarantee),
            ),
            (
                Contest {
                    has_run_long_enough: false,
                    ..fair_share
                },
                Err(MinRunTime),
            ),
            (
                Contest {
                    guard: Some(Borrowing),
                    ..priority
                },
                Err(Guard),
            ),
            (
                Contest {
                    guard: Some(Borrowing),
                    ..fair_share
                },
                Err(Guard),
            ),
            (
                Contest {
                    guard: Some(Borrowing),
                    ..guarantee
                },
                Ok(()),
            ),
            (
                Contest {
                    guard: Some(PartlyGuaranteed),
                    ..guarantee
                },
                Err(Guard),
            ),
        ] {
            assert_eq!(contest.decide(), expected, "{contest:?}");
        }
    }
}
