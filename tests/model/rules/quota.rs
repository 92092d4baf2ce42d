//! What guarantees still need, and what limits still allow.

use apportion::{Quota, Role};

use itertools::Itertools;

use super::fairness::within;
use super::{Amounts, Books, Model, is_child, lineage};
use crate::calls::Ask;

impl Books {
    pub(super) fn used(&self, role: &Role) -> Amounts {
        let parts = [within(&self.reserved, role), within(&self.held_plain, role)];
        parts.iter().sum()
    }

    fn firm(&self, role: &Role) -> Amounts {
        self.used(role).less(&within(&self.preemptible, role))
    }

    /// What firm work leaves for guarantees.
    pub(super) fn room(&self) -> Amounts {
        let reserved: Amounts = self.reserved.values().sum();
        (self.total.clone())
            .less(&self.held.clone().less(&self.preemptible.values().sum()))
            .less(&reserved.less(&self.held_reserved))
            .less(&self.free_revocable)
    }
}

impl Model {
    pub(super) fn guarantees(&self, role: &Role) -> Amounts {
        let quota = self.quotas.get(role);
        quota.map_or_else(Amounts::default, |quota| quota.guarantees().into())
    }

    /// What the guarantees below `parent` still need. With `None`, that is all of them.
    pub(super) fn need_below(&self, books: &Books, parent: Option<&Role>) -> Amounts {
        let mut need = Amounts::default();
        for role in self.quotas.keys() {
            if is_child(role, parent) {
                need.add(&self.need_below(books, Some(role)), 1);
                need.add(&self.unassigned(books, role), 1);
            }
        }
        need
    }

    /// What a role's guarantee needs beyond what those of its subroles do.
    pub(crate) fn unassigned(&self, books: &Books, role: &Role) -> Amounts {
        let guarantees = self.guarantees(role);
        if guarantees.is_empty() {
            return guarantees;
        }
        (guarantees.less(&books.firm(role))).less(&self.need_below(books, Some(role)))
    }

    /// How many levels of guarantees lie below a role.
    pub(super) fn height(&self, role: &Role) -> usize {
        let children = (self.quotas.iter())
            .filter(|(it, quota)| is_child(it, Some(role)) && !quota.guarantees().is_empty());
        let heights = children.map(|(child, _)| self.height(child) + 1);
        heights.max().unwrap_or(0)
    }

    /// What a role may draw from its own guarantee and its ancestors', up to those of this height.
    pub(super) fn unmet(&self, books: &Books, role: &Role, height: usize) -> Amounts {
        let low_enough = lineage(role)
            .filter(|each| self.quotas.contains_key(each) && self.height(each) <= height);
        let parts = low_enough.map(|each| self.unassigned(books, &each));
        parts.collect::<Vec<_>>().iter().sum()
    }

    /// Whether a guarantee as far up as `height` covers a request, at least in its dominant resource.
    pub(super) fn has_standing(&self, books: &Books, ask: &Ask, height: usize) -> bool {
        let wanted = Amounts::of_plain(&ask.wanted());
        let part = |name: &str| wanted.get(name) as f64 / books.total.get(name).max(1) as f64;
        let covers = |role: Role| {
            let guarantees = self.guarantees(&role);
            let used = if ask.rank.preemptible {
                books.used(&role)
            } else {
                books.firm(&role)
            };
            let named = wanted.0.keys().filter(|name| guarantees.get(name) > 0);
            let dominant = named.max_set_by(|one, other| part(one).total_cmp(&part(other)));
            !dominant.is_empty()
                && dominant
                    .iter()
                    .all(|name| used.get(name) + wanted.get(name) <= guarantees.get(name))
        };
        lineage(&ask.role)
            .filter(|role| self.height(role) <= height)
            .any(covers)
    }

    /// For each limited name, the least that the role and its ancestors leave to its firm work.
    pub(crate) fn limits(&self, books: &Books, role: &Role) -> Amounts {
        self.limits_for(books, role, false)
    }

    fn limits_for(&self, books: &Books, role: &Role, is_preemptible: bool) -> Amounts {
        let (mut tightest, mut ours) = (Amounts::default(), Amounts::default());
        for each in lineage(role).filter(|each| self.quotas.contains_key(each)) {
            let for_others = self.need_below(books, Some(&each)).less(&ours);
            let limits = Amounts::from(self.quotas[&each].limits());
            let for_firm_work = limits.clone().less(&books.firm(&each)).less(&for_others);
            for (name, mut left) in limits.less(&books.used(&each)).0 {
                if !is_preemptible {
                    left = left.min(for_firm_work.get(&name));
                }
                let least = tightest.0.entry(name).or_insert(left);
                *least = left.min(*least);
            }
            ours.add(&self.unassigned(books, &each), 1);
        }
        tightest
    }

    /// Whether a request may have these unreserved amounts. Preemptible work may borrow guarantees.
    pub(super) fn allows(
        &self,
        books: &Books,
        role: &Role,
        plain: &Amounts,
        is_preemptible: bool,
    ) -> bool {
        let (limits, need) = (
            self.limits_for(books, role, is_preemptible),
            self.need_below(books, None),
        );
        let (spare, beyond) = (
            books.room().less(&books.closed).less(&need),
            plain.clone().less(&self.unmet(books, role, usize::MAX)),
        );
        let is_spare =
            |(name, &amount): (&String, _)| need.get(name) == 0 || amount <= spare.get(name);
        limits.0.iter().all(|(name, &left)| plain.get(name) <= left)
            && (is_preemptible || beyond.0.iter().all(is_spare))
    }

    /// Returns false, and changes nothing, if the quotas would not go together.
    pub(super) fn try_quota(&mut self, role: &Role, quota: &Quota) -> bool {
        let before = self.quotas.clone();
        self.quotas.insert(role.clone(), quota.clone());
        self.quotas.retain(|_, quota| !quota.is_empty());
        let guarantees = self.guarantees(role);
        let within_limits =
            (quota.limits().iter()).all(|(name, most)| guarantees.get(name) <= most.millis());
        let covers_children = |parent: Role| {
            let children = (self.quotas.keys()).filter(|it| is_child(it, Some(&parent)));
            let promised: Vec<_> = children.map(|child| self.guarantees(child)).collect();
            let promised: Amounts = promised.iter().sum();
            promised.less(&self.guarantees(&parent)).is_empty()
        };
        let is_valid = within_limits && lineage(role).all(covers_children);
        if !is_valid {
            self.quotas = before;
        }
        is_valid
    }
}
