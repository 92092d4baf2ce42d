//! Each role's account against its guarantees and limits.
//!
//! Accounts form a tree, like the roles that have them. Whatever a member holds is charged to the
//! nearest account at or above its role, and to that account's ancestors.

use std::collections::BTreeMap;
use std::ops::Index;

use foldhash::HashMap;

use super::{Budget, Quota};
use crate::index::{Slab, table_index};
use crate::policy::PolicyError;
use crate::policy::members::within;
use crate::resources::{Amounts, Role, Sign};

table_index! {
    /// Names the account of a role that has quota.
    AccountIndex
}

/// The figures of an account that grants change.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Balance {
    /// Reserved for the subtree, held or not, plus the plain resources of its firm work.
    pub(crate) firm: Amounts,
    /// What the subroles' guarantees still need.
    pub(crate) for_subroles: Amounts,
    /// What its own guarantee needs beyond that, and anyone in the subtree may draw on.
    pub(crate) unassigned: Amounts,
    /// The plain resources of its preemptible work. They count for limits, but meet no guarantee.
    pub(crate) preemptible: Amounts,
}

impl Balance {
    /// Takes in a change of firm work. `need_change` comes as the change in what the subroles need, and
    /// leaves as the change in what the whole subtree does.
    #[inline]
    pub(super) fn charge(
        &mut self,
        guarantees: &Amounts,
        amounts: &Amounts,
        sign: Sign,
        need_change: &mut Amounts,
    ) {
        self.firm.add(amounts, sign);
        if self.unassigned.is_empty() && need_change.is_empty() && self.firm.covers(guarantees) {
            return;
        }
        self.for_subroles += need_change;
        *need_change -= &self.unassigned;
        self.unassigned = guarantees.less(&self.firm).less(&self.for_subroles);
        *need_change += &self.unassigned;
    }
}

#[derive(Debug)]
pub(crate) struct Account {
    /// The nearest ancestor that has an account.
    pub(crate) parent: Option<AccountIndex>,
    /// How many levels of guarantees lie below it. A round serves the lowest first.
    pub(crate) height: u8,
    pub(super) limits: Option<Budget>,
    pub(crate) guarantees: Amounts,
    pub(crate) balance: Balance,
    pub(crate) role: Role,
    pub(crate) quota: Quota,
}

#[derive(Debug, Default)]
pub(crate) struct Accounts {
    accounts: Slab<AccountIndex, Account>,
    by_role: BTreeMap<Role, AccountIndex>,
    /// What the subroles of each role are guaranteed together. `None` stands above the top roles.
    promised: HashMap<Option<Role>, Amounts>,
    /// What all guarantees together still need.
    need: Amounts,
    /// The greatest height, or `None` if the heights are out of date.
    tallest: Option<u8>,
    /// How the use that is charged directly to an account has changed since the last round ended.
    since_round: HashMap<AccountIndex, Amounts>,
}

impl Index<AccountIndex> for Accounts {
    type Output = Account;

    #[inline]
    fn index(&self, index: AccountIndex) -> &Account {
        &self.accounts[index]
    }
}

impl Accounts {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_role.is_empty()
    }

    pub(crate) fn need(&self) -> &Amounts {
        &self.need
    }

    /// All accounts, in order of role.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (AccountIndex, &Account)> {
        self.by_role.values().map(|&index| (index, &self[index]))
    }

    pub(crate) fn quota(&self, role: &Role) -> Option<&Quota> {
        Some(&self[*self.by_role.get(role)?].quota)
    }

    /// The account of this role, or else of its nearest ancestor that has one.
    pub(crate) fn nearest(&self, role: &Role) -> Option<AccountIndex> {
        let mut paths =
            std::iter::successors(Some(role.as_str()), |path| Some(path.rsplit_once('/')?.0));
        paths.find_map(|path| self.by_role.get(path).copied())
    }

    /// An account and its ancestors.
    #[inline]
    pub(crate) fn chain(
        &self,
        first: Option<AccountIndex>,
    ) -> impl Iterator<Item = AccountIndex> + Clone {
        std::iter::successors(first, |&index| self[index].parent)
    }

    /// Charges an account and its ancestors for firm work.
    pub(crate) fn charge(&mut self, first: Option<AccountIndex>, amounts: &Amounts, sign: Sign) {
        if let Some(first) = first {
            self.since_round
                .entry(first)
                .or_default()
                .add(amounts, sign);
            self.pass_up(Some(first), amounts, sign, Amounts::default());
        }
    }

    /// Of what has been charged as firm, books this much as preemptible instead. It can be negative.
    pub(crate) fn move_to_preemptible(&mut self, first: Option<AccountIndex>, amounts: &Amounts) {
        self.charge(first, amounts, Sign::Minus);
        let mut next = first;
        while let Some(index) = next {
            let account = &mut self.accounts[index];
            account.balance.preemptible += amounts;
            next = account.parent;
        }
    }

    fn pass_up(
        &mut self,
        mut next: Option<AccountIndex>,
        amounts: &Amounts,
        sign: Sign,
        mut need_change: Amounts,
    ) {
        while let Some(index) = next {
            let account = &mut self.accounts[index];
            account
                .balance
                .charge(&account.guarantees, amounts, sign, &mut need_change);
            next = account.parent;
        }
        self.need += &need_change;
    }

    /// Checks that the quotas would go together after `changes`, and returns all that they would guarantee.
    pub(crate) fn check(&self, changes: &BTreeMap<&Role, &Quota>) -> Result<Amounts, PolicyError> {
        let guarantees = |quota: Option<&Quota>| {
            quota
                .map(|quota| Amounts::from(quota.guarantees()))
                .unwrap_or_default()
        };
        let mut promised: BTreeMap<Option<Role>, Amounts> = BTreeMap::new();
        let so_far = |parent: &Option<Role>| self.promised.get(parent).cloned().unwrap_or_default();
        for (&role, &quota) in changes {
            quota.check(role)?;
            promised
                .entry(Some(role.clone()))
                .or_insert_with_key(so_far);
            let by_parent = promised.entry(role.parent()).or_insert_with_key(so_far);
            *by_parent += &guarantees(Some(quota));
            *by_parent -= &guarantees(self.quota(role));
        }
        for (parent, to_subroles) in &promised {
            let Some(parent) = parent else { continue };
            let own = changes.get(parent).copied().or_else(|| self.quota(parent));
            let excess = to_subroles.less(&guarantees(own));
            if !excess.is_empty() {
                let excess = excess.to_quantities();
                let cause =
                    format!("its subroles would be guaranteed {excess} more than it is itself");
                return Err(PolicyError::invalid(parent, cause));
            }
        }
        Ok(promised.remove(&None).unwrap_or_else(|| so_far(&None)))
    }

    /// Replaces one role's quota. `used` gives its subtree's firm and preemptible use, if it had no account yet.
    /// The members within the role must then look up their nearest accounts again.
    pub(crate) fn set(
        &mut self,
        role: &Role,
        quota: &Quota,
        used: impl FnOnce() -> (Amounts, Amounts),
    ) {
        let index = self
            .by_role
            .get(role)
            .copied()
            .unwrap_or_else(|| self.open(role, used()));
        let guarantees = Amounts::from(quota.guarantees());
        let account = &mut self.accounts[index];
        let promised = self.promised.entry(role.parent()).or_default();
        *promised += &guarantees;
        *promised -= &account.guarantees;
        if promised.is_empty() {
            self.promised.remove(&role.parent());
        }
        account.limits = (!quota.limits().is_empty()).then(|| Budget::from_limits(quota.limits()));
        (account.guarantees, account.quota) = (guarantees, quota.clone());
        self.pass_up(
            Some(index),
            &Amounts::default(),
            Sign::Plus,
            Amounts::default(),
        );
        if quota.is_empty() {
            self.by_role.remove(role);
            self.since_round.remove(&index);
            let parent = self.accounts.remove(index).parent;
            self.adopt_subroles(role, Some(index), parent);
        }
        self.tallest = None;
    }

    /// Adds an account without guarantees, which leaves what its ancestors need as it is.
    fn open(&mut self, role: &Role, (firm, preemptible): (Amounts, Amounts)) -> AccountIndex {
        let (parent, index) = (self.nearest(role), self.accounts.next_index());
        let for_subroles = self.adopt_subroles(role, parent, Some(index));
        self.by_role.insert(role.clone(), index);
        self.accounts.insert(Account {
            parent,
            height: 0,
            limits: None,
            guarantees: Amounts::default(),
            balance: Balance {
                firm,
                for_subroles,
                unassigned: Amounts::default(),
                preemptible,
            },
            role: role.clone(),
            quota: Quota::default(),
        })
    }

    /// Moves the accounts below `role` from one parent to another, and returns what they need.
    fn adopt_subroles(
        &mut self,
        role: &Role,
        from: Option<AccountIndex>,
        to: Option<AccountIndex>,
    ) -> Amounts {
        let mut need = Amounts::default();
        for (_, &index) in within(&self.by_role, role) {
            let account = &mut self.accounts[index];
            if account.parent == from {
                account.parent = to;
                need += &account.balance.for_subroles;
                need += &account.balance.unassigned;
            }
        }
        need
    }

    /// Works out the heights, if quota has changed.
    pub(crate) fn refresh(&mut self) {
        if self.tallest.is_some() {
            return;
        }
        self.by_role
            .values()
            .for_each(|&index| self.accounts[index].height = 0);
        // In reverse order of role, subroles come before their parent.
        for &index in self.by_role.values().rev() {
            let Account { parent, height, .. } = self.accounts[index];
            if let Some(parent) = parent.filter(|_| !self.accounts[index].guarantees.is_empty()) {
                let above = &mut self.accounts[parent].height;
                *above = (*above).max(height + 1);
            }
        }
        self.tallest = Some(
            self.accounts
                .iter()
                .map(|(_, each)| each.height)
                .max()
                .unwrap_or(0),
        );
    }

    pub(crate) fn tallest(&self) -> u8 {
        self.tallest.unwrap_or(0)
    }

    /// The accounts that use less than when the last round ended, each with how much less. Only the
    /// names that some quota at or above it mentions are counted.
    pub(crate) fn refunds(&self) -> impl Iterator<Item = (AccountIndex, Amounts)> {
        self.since_round.iter().filter_map(|(&index, change)| {
            let mut refund = Amounts::default();
            for (name, millis) in change.iter().filter(|(_, millis)| *millis < 0) {
                let mentions = |each: AccountIndex| {
                    self[each].guarantees.get(name) > 0
                        || self[each].quota.limits().get(name).is_some()
                };
                if self.chain(Some(index)).any(mentions) {
                    refund.add_named(name, -millis);
                }
            }
            (!refund.is_empty()).then_some((index, refund))
        })
    }

    /// Starts counting changes from the end of a round. Its grants are not in the accounts until the
    /// next scan finds them, so until then they count as refunded.
    pub(crate) fn end_round<'a>(
        &mut self,
        granted: impl Iterator<Item = (AccountIndex, &'a Amounts)>,
    ) {
        self.since_round.clear();
        for (index, amounts) in granted {
            *self.since_round.entry(index).or_default() -= amounts;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::quota::{Allowances, Totals};
    use crate::resources::{Quantities, Scalar};

    /// Each is a role, its guaranteed cpus and its limit.
    fn accounts_of(all: &[(&str, u32, u32)]) -> Result<Accounts, PolicyError> {
        let cpus = |amount| Quantities::new().with("cpus", Scalar::from_units(amount));
        let quota = |least, most| {
            Quota::default()
                .with_guarantees(cpus(least))
                .with_limits(cpus(most))
        };
        let all = all
            .iter()
            .map(|&(role, least, most)| (role.parse().unwrap(), quota(least, most)));
        let (all, mut accounts) = (all.collect::<Vec<(Role, Quota)>>(), Accounts::default());
        accounts.check(&all.iter().map(|(role, quota)| (role, quota)).collect())?;
        all.iter()
            .for_each(|(role, quota)| accounts.set(role, quota, Default::default));
        accounts.refresh();
        Ok(accounts)
    }

    #[test]
    fn guarantees_must_fit_the_limit_and_the_parent() {
        let accounts =
            accounts_of(&[("a", 4, 4), ("a/x", 3, 9), ("a/y", 1, 9), ("b", 1, 1)]).unwrap();
        assert_eq!(accounts.check(&BTreeMap::new()).unwrap().get("cpus"), 5000);
        assert!(accounts_of(&[("a", 5, 4)]).is_err());
        assert!(accounts_of(&[("a", 4, 9), ("a/x", 3, 9), ("a/y", 2, 9)]).is_err());
        assert!(accounts_of(&[("a/x", 1, 9)]).is_err());
        assert!(accounts_of(&[("a/x", 0, 9)]).is_ok());
    }

    #[test]
    fn a_subrole_draws_on_its_parent_but_not_on_its_siblings() {
        // The parent comes between its subroles, so it must adopt the first.
        let mut accounts = accounts_of(&[("a/x", 3, 9), ("a", 8, 10), ("a/y", 2, 4)]).unwrap();
        let figures = |accounts: &Accounts, role: &str| {
            let (account, room) = (accounts.nearest(&role.parse().unwrap()), Totals::default());
            let allowances = Allowances::new(accounts, &room);
            let limit = allowances.limit(account).unwrap().get("cpus");
            (
                allowances.unmet(account, u8::MAX).get("cpus") / 1000,
                limit / 1000,
            )
        };
        assert_eq!(accounts.need.get("cpus"), 8000);
        assert_eq!(figures(&accounts, "a/x"), (6, 8));
        assert_eq!(figures(&accounts, "a/y/deep"), (5, 4));
        assert_eq!(figures(&accounts, "a/z"), (3, 5));

        let x = accounts.nearest(&"a/x".parse().unwrap());
        accounts.charge(x, &Amounts::from_inline([8000, 0, 0, 0]), Sign::Plus);
        assert_eq!(accounts.need.get("cpus"), 2000);
        assert_eq!(figures(&accounts, "a/y"), (2, 2));
        assert_eq!(figures(&accounts, "a/z"), (0, 0));
    }
}
