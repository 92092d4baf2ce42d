//! Whether quota lets a request start.
//!
//! Only firm work can break a guarantee, since preemptible work can be evicted for one. So only firm
//! work is held back for guarantees, and preemptible work counts as free in that.

use super::{AccountIndex, Allowances};
use crate::resources::Amounts;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Firmness {
    Firm,
    Preemptible,
}

impl Firmness {
    #[inline]
    pub(crate) fn of(is_preemptible: bool) -> Self {
        if is_preemptible {
            Self::Preemptible
        } else {
            Self::Firm
        }
    }
}

/// What can stop a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Bound {
    Limit(AccountIndex),
    Headroom,
}

/// Two of these differ if anything that is in the way has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stopped {
    /// The nearest limit that is passed, or else headroom.
    pub(crate) bound: Bound,
    /// The thousandths by which it is passed, summed over the resources.
    excess: i128,
}

fn require(bound: Bound, excess: i128) -> Result<(), Stopped> {
    if excess > 0 {
        Err(Stopped { bound, excess })
    } else {
        Ok(())
    }
}

impl Allowances<'_> {
    /// Whether a role may get `plain`. `closed` is the room on agents that cannot be offered.
    #[inline]
    pub(crate) fn check(
        &self,
        account: Option<AccountIndex>,
        plain: &Amounts,
        firmness: Firmness,
        closed: &Amounts,
    ) -> Result<(), Stopped> {
        let used = |index, name: &str| {
            let balance = self.balance(index);
            (balance.firm.get(name), balance.preemptible.get(name))
        };
        self.check_limits(account, plain, firmness, used)?;
        let room = |name: &str| self.totals.room(name) - self.granted.get(name) - closed.get(name);
        self.check_headroom(account, plain, firmness, room)
    }

    /// As [`Self::check`], if every task ended and guarantees needed no more than they do now.
    /// `reserved` gives what is reserved within an account.
    pub(crate) fn check_when_idle(
        &self,
        account: Option<AccountIndex>,
        plain: &Amounts,
        firmness: Firmness,
        closed: &Amounts,
        reserved: impl Fn(AccountIndex) -> Amounts,
    ) -> Result<(), Bound> {
        let totals = self.totals;
        let room = |name: &str| {
            totals.total.get(name)
                - totals.reserved.get(name)
                - totals.revocable.get(name)
                - closed.get(name)
        };
        let limits = self.check_limits(account, plain, firmness, |index, name| {
            (reserved(index).get(name), 0)
        });
        limits
            .and_then(|()| self.check_headroom(account, plain, firmness, room))
            .map_err(|stopped| stopped.bound)
    }

    /// `used` gives an account's firm and preemptible use of one resource.
    #[inline]
    fn check_limits(
        &self,
        account: Option<AccountIndex>,
        plain: &Amounts,
        firmness: Firmness,
        used: impl Fn(AccountIndex, &str) -> (i128, i128),
    ) -> Result<(), Stopped> {
        // What the guarantees on the way up to the account need, which the role itself may use.
        let mut ours = Amounts::default();
        for index in self.accounts.chain(account) {
            let balance = self.balance(index);
            let mut excess = 0;
            for (name, limit) in self.accounts[index].quota.limits().iter() {
                let wanted = plain.get(name);
                if wanted == 0 {
                    continue;
                }
                let (firm, preemptible) = used(index, name);
                let left = i128::from(limit.millis()) - firm;
                excess += (wanted + preemptible - left).max(0);
                if firmness == Firmness::Firm {
                    let for_siblings = (balance.for_subroles.get(name) - ours.get(name)).max(0);
                    excess += (wanted + for_siblings - left).max(0);
                }
            }
            require(Bound::Limit(index), excess)?;
            ours += &balance.unassigned;
        }
        Ok(())
    }

    /// `room` gives what firm work leaves of one resource.
    #[inline]
    fn check_headroom(
        &self,
        account: Option<AccountIndex>,
        plain: &Amounts,
        firmness: Firmness,
        room: impl Fn(&str) -> i128,
    ) -> Result<(), Stopped> {
        // An earmark counts as used, so it can cover a guarantee whose room is not there yet.
        let needs = [&self.exact_need, self.accounts.need()];
        let unmet = &needs[..=usize::from(self.has_earmarks)];
        if firmness == Firmness::Preemptible || unmet.iter().all(|need| need.is_empty()) {
            return Ok(());
        }
        let mut excess = 0;
        for (name, beyond_guarantee) in plain.less(&self.unmet(account, u8::MAX)).iter() {
            if unmet.iter().any(|need| need.get(name) > 0) {
                excess += (beyond_guarantee + self.exact_need.get(name) - room(name)).max(0);
            }
        }
        require(Bound::Headroom, excess)
    }
}

#[cfg(test)]
mod tests {
    use super::Firmness::{Firm, Preemptible};
    use super::*;
    use crate::policy::quota::{Accounts, Quota, Totals};
    use crate::resources::Sign;

    fn cpus(count: i128) -> Amounts {
        Amounts::from_inline([count * 1000, 0, 0, 0])
    }

    /// Of 10 cpus, `a` is guaranteed 6 and limited to 8, and has passed 4 on to `a/x`.
    #[test]
    fn only_firm_work_is_held_back_and_only_by_firm_work() {
        let mut accounts = Accounts::default();
        let guarantee = |text: &str| Quota::default().with_guarantees(text.parse().unwrap());
        let parent = guarantee("cpus:6").with_limits("cpus:8".parse().unwrap());
        accounts.set(&"a".parse().unwrap(), &parent, Default::default);
        accounts.set(
            &"a/x".parse().unwrap(),
            &guarantee("cpus:4"),
            Default::default,
        );
        accounts.refresh();
        let sibling = accounts.nearest(&"a/y".parse().unwrap());
        let limit = Err(Bound::Limit(sibling.unwrap()));
        let totals = Totals {
            total: cpus(10),
            ..Totals::default()
        };
        let mut allowances = Allowances::new(&accounts, &totals);
        allowances.count(None, &cpus(10), Preemptible, Sign::Plus);

        for (account, wanted, firmness, closed, expected) in [
            (None, 4, Firm, 0, Ok(())),
            (None, 5, Firm, 0, Err(Bound::Headroom)),
            (None, 4, Firm, 1, Err(Bound::Headroom)),
            (None, 10, Preemptible, 0, Ok(())),
            (sibling, 4, Firm, 0, Ok(())),
            (sibling, 5, Firm, 0, limit),
            (sibling, 8, Preemptible, 0, Ok(())),
            (sibling, 9, Preemptible, 0, limit),
        ] {
            let outcome = allowances.check(account, &cpus(wanted), firmness, &cpus(closed));
            assert_eq!(
                outcome.map_err(|stopped| stopped.bound),
                expected,
                "{wanted} {firmness:?}"
            );
        }
    }
}
