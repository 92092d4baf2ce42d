//! What quota allows each role, as one round's grants change it.

use super::accounts::Balance;
use super::{AccountIndex, Accounts, Budget, Firmness};
use crate::index::SparseMap;
use crate::resources::{Amounts, INLINE_NAMES, Resources, Role, Sign, saturate};

/// The cluster's sums that headroom depends on.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Totals {
    pub(crate) total: Amounts,
    pub(crate) revocable: Amounts,
    pub(crate) free_revocable: Amounts,
    pub(crate) reserved: Amounts,
    /// In offers, claims and holds, apart from the plain resources of preemptible work.
    pub(crate) held: Amounts,
    pub(crate) held_reserved: Amounts,
}

impl Totals {
    /// What firm work leaves of one name that could serve any role's guarantee.
    pub(super) fn room(&self, name: &str) -> i128 {
        let idle_reservations = (self.reserved.get(name) - self.held_reserved.get(name)).max(0);
        (self.total.get(name)
            - self.held.get(name)
            - idle_reservations
            - self.free_revocable.get(name))
        .max(0)
    }
}

/// The accounts and the headroom, with a round's grants added. The accounts themselves stay as they are.
#[derive(Debug)]
pub(crate) struct Allowances<'a> {
    pub(super) accounts: &'a Accounts,
    pub(super) totals: &'a Totals,
    /// Those that this is an [overlay](Self::overlay) of.
    below: Option<&'a Allowances<'a>>,
    balances: SparseMap<AccountIndex, Balance>,
    /// What is kept free for the guarantees that are not met.
    need: Amounts,
    /// The same for requests. An open offer for a role's guarantee can also serve its parent's, which Mesos,
    /// and so `need`, sees only in the next round.
    pub(super) exact_need: Amounts,
    /// The room in the inline scalars before the round.
    room: [i128; 4],
    /// The plain resources that the round has granted or earmarked for firm work. They are counted only
    /// if there is headroom.
    pub(super) granted: Amounts,
    /// Whether any earmark has been counted as used.
    pub(crate) has_earmarks: bool,
}

impl<'a> Allowances<'a> {
    pub(crate) fn new(accounts: &'a Accounts, totals: &'a Totals) -> Self {
        let need = accounts.need().clone();
        Self {
            accounts,
            totals,
            below: None,
            balances: SparseMap::default(),
            room: if need.is_empty() {
                [0; 4]
            } else {
                INLINE_NAMES.map(|name| totals.room(name))
            },
            exact_need: need.clone(),
            need,
            granted: Amounts::default(),
            has_earmarks: false,
        }
    }

    /// The same figures, to try changes on. It copies only the accounts that those touch.
    pub(crate) fn overlay(&self) -> Allowances<'_> {
        Allowances {
            below: Some(self),
            balances: SparseMap::default(),
            need: self.need.clone(),
            exact_need: self.exact_need.clone(),
            granted: self.granted.clone(),
            ..*self
        }
    }

    #[inline]
    pub(crate) fn balance(&self, account: AccountIndex) -> &Balance {
        match self.balances.get(account) {
            Some(balance) => balance,
            None => balance_below(self.below, self.accounts, account),
        }
    }

    #[inline]
    fn balance_mut(&mut self, account: AccountIndex) -> &mut Balance {
        let unchanged = || balance_below(self.below, self.accounts, account).clone();
        self.balances.get_or_insert_with(account, unchanged)
    }

    #[inline]
    pub(crate) fn need(&self) -> &Amounts {
        &self.need
    }

    /// Whether any guarantee was unmet when the round began.
    #[inline]
    fn has_headroom(&self) -> bool {
        !self.accounts.need().is_empty()
    }

    /// Takes in an open offer of `plain`, of which `guaranteed` serves a guarantee.
    #[inline]
    pub(crate) fn grant(
        &mut self,
        account: Option<AccountIndex>,
        plain: &Amounts,
        guaranteed: &Amounts,
    ) {
        let need_change = self.charge(account, plain, Sign::Plus);
        if self.has_headroom() {
            self.granted += plain;
            self.exact_need += &need_change;
            if !guaranteed.is_empty() {
                self.need = self.need.less(guaranteed);
            }
        }
    }

    /// Takes in that a member gets or loses `plain`. Firm work serves its guarantees as far as it can.
    #[inline]
    pub(crate) fn count(
        &mut self,
        account: Option<AccountIndex>,
        plain: &Amounts,
        firmness: Firmness,
        sign: Sign,
    ) {
        if firmness == Firmness::Preemptible {
            for index in self.accounts.chain(account) {
                self.balance_mut(index).preemptible.add(plain, sign);
            }
            return;
        }
        let need_change = self.charge(account, plain, sign);
        if self.has_headroom() {
            self.granted.add(plain, sign);
            self.exact_need += &need_change;
            self.need += &need_change;
            self.need = self.need.less(&Amounts::default());
        }
    }

    /// Returns the change in what all guarantees need.
    #[inline]
    fn charge(&mut self, first: Option<AccountIndex>, amounts: &Amounts, sign: Sign) -> Amounts {
        let (accounts, mut need_change) = (self.accounts, Amounts::default());
        for index in accounts.chain(first) {
            let balance = self.balance_mut(index);
            balance.charge(&accounts[index].guarantees, amounts, sign, &mut need_change);
        }
        need_change
    }

    /// How much a role may still take towards its own guarantee and those of its ancestors, as far
    /// up as this [height](super::accounts::Account::height).
    #[inline]
    pub(crate) fn unmet(&self, account: Option<AccountIndex>, height: u8) -> Amounts {
        let mut unmet = Amounts::default();
        for index in self
            .accounts
            .chain(account)
            .take_while(|&index| self.accounts[index].height <= height)
        {
            unmet += &self.balance(index).unassigned;
        }
        unmet
    }

    /// What is left for firm work under each limit that binds a role, nearest first. Room that other
    /// subroles' guarantees need is not left, or a sibling could use up the limit that they share.
    #[inline]
    pub(crate) fn limits(
        &self,
        account: Option<AccountIndex>,
    ) -> impl Iterator<Item = (AccountIndex, Budget)> {
        let mut ours = Amounts::default();
        self.accounts.chain(account).filter_map(move |index| {
            let (account, balance) = (&self.accounts[index], self.balance(index));
            let budget = account.limits.clone().map(|mut budget| {
                budget.spend(&balance.firm);
                if !(balance.for_subroles.is_empty() && balance.preemptible.is_empty()) {
                    // Preemptible work may lie in what those guarantees need, so the larger counts.
                    budget.spend(&balance.preemptible);
                    budget.spend(&balance.for_subroles.less(&ours).less(&balance.preemptible));
                }
                (index, budget)
            });
            if account.parent.is_some() {
                ours += &balance.unassigned;
            }
            budget
        })
    }

    /// The tightest of [`Self::limits`], name by name.
    #[inline]
    pub(crate) fn limit(&self, account: Option<AccountIndex>) -> Option<Budget> {
        let (first, balance) = (&self.accounts[account?], self.balance(account?));
        if first.parent.is_none()
            && balance.for_subroles.is_empty()
            && balance.preemptible.is_empty()
        {
            let mut left = first.limits.clone()?;
            left.spend(&balance.firm);
            return Some(left);
        }
        self.limits(account)
            .map(|(_, budget)| budget)
            .reduce(|mut tightest, budget| {
                tightest.tighten(&budget);
                tightest
            })
    }

    /// The surplus in the inline scalars: what may go to anything but a guarantee. It is `None`,
    /// and so unlimited, while no guarantee needs anything.
    #[inline]
    pub(crate) fn inline_surplus(&self) -> Option<[i64; 4]> {
        let surplus = |slot: usize| {
            saturate((self.room[slot] - self.granted.inline[slot] - self.need.inline[slot]).max(0))
        };
        (!self.need.is_empty()).then(|| std::array::from_fn(surplus))
    }

    /// The surplus in all the names that `bag` has.
    #[inline]
    pub(crate) fn surplus(&self, bag: &Resources) -> Option<Budget> {
        let mut surplus = Budget::unlimited_beyond(self.inline_surplus()?);
        for name in bag
            .others()
            .filter(|entry| entry.is_plain())
            .map(|entry| entry.name())
        {
            let left = self.totals.room(name) - self.granted.get(name) - self.need.get(name);
            *surplus.left(name) = saturate(left.max(0));
        }
        Some(surplus)
    }

    /// The roles whose guarantees are not met, with what each still needs.
    pub(crate) fn waiting(&self) -> impl Iterator<Item = (&Role, &Amounts)> {
        let all = self
            .accounts
            .iter()
            .map(|(index, account)| (&account.role, &self.balance(index).unassigned));
        all.filter(|(_, need)| !need.is_empty())
    }

    /// The roles for which some of `kept` is held back.
    pub(crate) fn waiting_for(&self, kept: &Amounts) -> Vec<Role> {
        let roles = self.waiting().filter(|(_, need)| need.overlaps(kept));
        let mut roles: Vec<Role> = roles.map(|(role, _)| role.clone()).collect();
        // Any unmet guarantee holds every name to the room, which overcommitted agents lower.
        if roles.is_empty() {
            roles.extend(self.waiting().map(|(role, _)| role.clone()));
        }
        roles
    }
}

#[inline]
fn balance_below<'a>(
    below: Option<&'a Allowances<'a>>,
    accounts: &'a Accounts,
    account: AccountIndex,
) -> &'a Balance {
    match below {
        Some(below) => below.balance(account),
        None => &accounts[account].balance,
    }
}
