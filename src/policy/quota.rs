//! Quota: what a request must satisfy, and each role's account against its guarantees and limits.

use std::collections::BTreeMap;

use super::budget::Budget;
use super::{Amounts, PolicyError};
use crate::{Quantities, Role, Scalar};

/// A role's guarantees and limits. Both cover its subroles too.
///
/// Resources are held back from other roles until the guarantees are met, and the role is offered
/// no unreserved resources beyond its limits. The default has neither.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Quota {
    guarantees: Quantities,
    limits: Quantities,
}

impl Quota {
    /// Replaces the guarantees. A name without one is guaranteed nothing.
    #[must_use]
    pub fn with_guarantees(mut self, guarantees: Quantities) -> Self {
        self.guarantees = guarantees
            .iter()
            .filter(|(_, each)| *each > Scalar::ZERO)
            .collect();
        self
    }

    /// Replaces the limits. A name without one is unlimited, and 0 is a real limit.
    #[must_use]
    pub fn with_limits(self, limits: Quantities) -> Self {
        Self { limits, ..self }
    }

    /// The guarantees.
    pub fn guarantees(&self) -> &Quantities {
        &self.guarantees
    }

    /// The limits.
    pub fn limits(&self) -> &Quantities {
        &self.limits
    }

    /// Whether it has neither, and so is no quota at all.
    pub fn is_empty(&self) -> bool {
        self.guarantees.is_empty() && self.limits.is_empty()
    }

    pub(crate) fn allows(&self, used: &Amounts) -> bool {
        self.limits
            .iter()
            .all(|(name, limit)| used.get(name) <= limit.millis().into())
    }

    fn check(&self, role: &Role) -> Result<(), PolicyError> {
        for (name, amount) in self.guarantees.iter().chain(self.limits.iter()) {
            let most: i64 = if matches!(name, "mem" | "disk") {
                1 << 40
            } else {
                1_000_000_000_000
            };
            if amount.millis() > most * 1000 {
                let cause =
                    format!("{name}:{amount} is above {most}, the most that a quota may be");
                return Err(PolicyError::invalid(role, cause));
            }
        }
        if !self.allows(&Amounts::from(&self.guarantees)) {
            let Self { guarantees, limits } = self;
            let cause = format!("the guarantees {guarantees} are above the limits {limits}");
            return Err(PolicyError::invalid(role, cause));
        }
        Ok(())
    }
}

/// Checks a whole configuration, and returns what it guarantees in all.
pub(crate) fn check_quotas(quotas: &BTreeMap<Role, Quota>) -> Result<Amounts, PolicyError> {
    let mut promised: BTreeMap<Option<Role>, Amounts> = BTreeMap::new();
    for (role, quota) in quotas {
        quota.check(role)?;
        promised
            .entry(role.parent())
            .or_default()
            .add(&Amounts::from(&quota.guarantees), 1);
    }
    for (parent, to_children) in &promised {
        let Some(parent) = parent else { continue };
        let own = quotas
            .get(parent)
            .map(|quota| Amounts::from(&quota.guarantees));
        let excess = to_children.less(&own.unwrap_or_default());
        if !excess.is_empty() {
            let excess = excess.to_quantities();
            let cause = format!("its subroles would be guaranteed {excess} more than it is itself");
            return Err(PolicyError::invalid(parent, cause));
        }
    }
    Ok(promised.remove(&None).unwrap_or_default())
}

#[derive(Debug, Clone)]
struct Account {
    role: Role,
    /// The nearest ancestor that has an account.
    parent: Option<u32>,
    guarantees: Amounts,
    limits: Option<Budget>,
    /// Reserved for the subtree, held or not, plus the plain resources that it holds.
    used: Amounts,
    /// What the subroles' guarantees still need.
    earmarked: Amounts,
    /// What its own guarantee needs beyond that, and anyone in the subtree may draw on.
    unassigned: Amounts,
}

impl Account {
    fn need(&self) -> Amounts {
        let mut need = self.earmarked.clone();
        need.add(&self.unassigned, 1);
        need
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Accounts {
    /// In order of role, so a parent comes before its children.
    accounts: Vec<Account>,
    /// What all guarantees together still need.
    pub(super) need: Amounts,
}

impl Accounts {
    /// Accounts on which nothing is used yet.
    pub(super) fn new(quotas: &BTreeMap<Role, Quota>) -> Self {
        let mut opened = Self::default();
        for (role, quota) in quotas {
            opened.accounts.push(Account {
                role: role.clone(),
                parent: opened.nearest(role),
                guarantees: Amounts::from(&quota.guarantees),
                limits: (!quota.limits.is_empty()).then(|| Budget::from_limits(&quota.limits)),
                used: Amounts::default(),
                earmarked: Amounts::default(),
                unassigned: Amounts::default(),
            });
            opened.add_used(
                Some(opened.accounts.len() as u32 - 1),
                &Amounts::default(),
                1,
            );
        }
        opened
    }

    pub(super) fn is_empty(&self) -> bool {
        self.accounts.is_empty()
    }

    /// The account of this role, or else of its nearest ancestor that has one.
    pub(super) fn nearest(&self, role: &Role) -> Option<u32> {
        let mut paths =
            std::iter::successors(Some(role.as_str()), |path| Some(path.rsplit_once('/')?.0));
        let find = |path| {
            self.accounts
                .binary_search_by(|each| each.role.as_str().cmp(path))
                .ok()
        };
        paths.find_map(find).map(|at| at as u32)
    }

    #[inline]
    fn chain(&self, first: Option<u32>) -> impl Iterator<Item = &Account> {
        let get = |at: Option<u32>| Some(&self.accounts[at? as usize]);
        std::iter::successors(get(first), move |account| get(account.parent))
    }

    /// Charges an account and its ancestors.
    #[inline]
    pub(super) fn add_used(&mut self, mut next: Option<u32>, amounts: &Amounts, sign: i8) {
        let mut need_change = Amounts::default();
        while let Some(at) = next {
            let account = &mut self.accounts[at as usize];
            account.used.add(amounts, sign);
            let needed_nothing = account.unassigned.is_empty() && account.earmarked.is_empty();
            let stays_met = needed_nothing
                && need_change.is_empty()
                && account.used.covers(&account.guarantees);
            if !stays_met {
                let before = account.need();
                account.earmarked.add(&need_change, 1);
                account.unassigned = account
                    .guarantees
                    .less(&account.used)
                    .less(&account.earmarked);
                need_change = account.need();
                need_change.add(&before, -1);
            }
            next = account.parent;
        }
        self.need.add(&need_change, 1);
    }

    /// How much a role may still take towards its own guarantee and those of its ancestors.
    #[inline]
    pub(super) fn unmet(&self, account: Option<u32>) -> Amounts {
        let mut unmet = Amounts::default();
        self.chain(account)
            .for_each(|account| unmet.add(&account.unassigned, 1));
        unmet
    }

    /// What is left under each limit that binds a role, nearest first. Room that other subroles'
    /// guarantees need is not left, or a sibling could use up the limit that they share.
    #[inline]
    pub(super) fn limits(&self, account: Option<u32>) -> impl Iterator<Item = (&Role, Budget)> {
        let mut ours = Amounts::default();
        self.chain(account).filter_map(move |account| {
            let budget = account.limits.clone().map(|mut budget| {
                budget.spend(&account.used);
                if !account.earmarked.is_empty() {
                    budget.spend(&account.earmarked.less(&ours));
                }
                (&account.role, budget)
            });
            if account.parent.is_some() {
                ours.add(&account.unassigned, 1);
            }
            budget
        })
    }

    /// The tightest of [`Self::limits`], name by name.
    #[inline]
    pub(super) fn limit(&self, account: Option<u32>) -> Option<Budget> {
        account?;
        self.limits(account)
            .map(|(_, budget)| budget)
            .reduce(|mut tightest, budget| {
                tightest.tighten(&budget);
                tightest
            })
    }

    /// The roles whose guarantees are not met, with what each still needs.
    pub(super) fn waiting(&self) -> impl Iterator<Item = (&Role, &Amounts)> {
        let all = self
            .accounts
            .iter()
            .map(|account| (&account.role, &account.unassigned));
        all.filter(|(_, need)| !need.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a role, its guaranteed cpus and its limit.
    fn quotas(all: &[(&str, u32, u32)]) -> BTreeMap<Role, Quota> {
        let cpus = |amount| Quantities::new().with("cpus", Scalar::from_units(amount));
        let quota = |least, most| {
            Quota::default()
                .with_guarantees(cpus(least))
                .with_limits(cpus(most))
        };
        all.iter()
            .map(|&(role, least, most)| (role.parse().unwrap(), quota(least, most)))
            .collect()
    }

    #[test]
    fn guarantees_must_fit_the_limit_and_the_parent() {
        let total = check_quotas(&quotas(&[
            ("a", 4, 4),
            ("a/x", 3, 9),
            ("a/y", 1, 9),
            ("b", 1, 1),
        ]));
        assert_eq!(total.unwrap().get("cpus"), 5000);
        assert!(check_quotas(&quotas(&[("a", 5, 4)])).is_err());
        assert!(check_quotas(&quotas(&[("a", 4, 9), ("a/x", 3, 9), ("a/y", 2, 9)])).is_err());
        assert!(check_quotas(&quotas(&[("a/x", 1, 9)])).is_err());
        assert!(check_quotas(&quotas(&[("a/x", 0, 9)])).is_ok());
    }

    #[test]
    fn a_subrole_draws_on_its_parent_but_not_on_its_siblings() {
        let mut accounts = Accounts::new(&quotas(&[("a", 8, 10), ("a/x", 3, 9), ("a/y", 2, 4)]));
        let figures = |accounts: &Accounts, role: &str| {
            let account = accounts.nearest(&role.parse().unwrap());
            let limit = accounts.limit(account).unwrap().common[0];
            (accounts.unmet(account).get("cpus") / 1000, limit / 1000)
        };
        assert_eq!(accounts.need.get("cpus"), 8000);
        assert_eq!(figures(&accounts, "a/x"), (6, 8));
        assert_eq!(figures(&accounts, "a/y/deep"), (5, 4));
        assert_eq!(figures(&accounts, "a/z"), (3, 5));

        let x = accounts.nearest(&"a/x".parse().unwrap());
        accounts.add_used(x, &Amounts::from_common([8000, 0, 0, 0]), 1);
        assert_eq!(accounts.need.get("cpus"), 2000);
        assert_eq!(figures(&accounts, "a/y"), (2, 2));
        assert_eq!(figures(&accounts, "a/z"), (0, 0));
    }
}
