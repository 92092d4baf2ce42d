//! Cutting a bag down to what quota allows.

use super::Amounts;
use super::amounts::{common_lane, saturate};
use crate::{Quantities, Resource, Resources, Scalar};

const UNLIMITED: i64 = i64::MAX;

/// How many thousandths of each name a grant may have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Budget {
    pub(super) common: [i64; 4],
    /// Sorted by name. Nearly always empty, which is cheaper to copy and drop than an empty map.
    other: Vec<(Box<str>, i64)>,
    /// For every name that is not listed: 0 or `UNLIMITED`.
    unlisted: i64,
}

impl Budget {
    /// A name without a limit is unlimited.
    pub(super) fn from_limits(limits: &Quantities) -> Self {
        let mut budget = Self {
            common: [UNLIMITED; 4],
            other: Vec::new(),
            unlisted: UNLIMITED,
        };
        for (name, limit) in limits.iter() {
            *budget.left(name) = limit.millis();
        }
        budget
    }

    /// Allows these amounts, and nothing of any other name.
    #[inline]
    pub(super) fn exactly(amounts: &Amounts) -> Self {
        let mut budget = Self {
            common: amounts.common.map(saturate),
            other: Vec::new(),
            unlisted: 0,
        };
        if amounts.has_others() {
            budget.other.extend(
                amounts
                    .others()
                    .map(|(name, sum)| (name.into(), saturate(sum))),
            );
        }
        budget
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.other.binary_search_by(|(each, _)| (**each).cmp(name))
    }

    fn left(&mut self, name: &str) -> &mut i64 {
        match common_lane(name) {
            Some(lane) => &mut self.common[lane],
            None => {
                let at = self.find(name).unwrap_or_else(|at| {
                    self.other.insert(at, (name.into(), self.unlisted));
                    at
                });
                &mut self.other[at].1
            }
        }
    }

    #[inline]
    pub(super) fn spend(&mut self, spent: &Amounts) {
        let spend = |left: &mut i64, spent| {
            if *left != UNLIMITED {
                *left = (*left - saturate(spent)).max(0);
            }
        };
        self.common
            .iter_mut()
            .zip(spent.common)
            .for_each(|(left, spent)| spend(left, spent));
        if !self.other.is_empty() {
            self.other
                .iter_mut()
                .for_each(|(name, left)| spend(left, spent.get(name)));
        }
    }

    /// Keeps the lower of the two for each name.
    #[inline]
    pub(super) fn tighten(&mut self, cap: &Self) {
        self.common = std::array::from_fn(|lane| self.common[lane].min(cap.common[lane]));
        if !(self.other.is_empty() && cap.other.is_empty()) {
            for (name, _) in &cap.other {
                self.left(name);
            }
            for (name, left) in &mut self.other {
                *left = (*left).min(cap.find(name).map_or(cap.unlisted, |at| cap.other[at].1));
            }
        }
        self.unlisted = self.unlisted.min(cap.unlisted);
    }

    /// Cuts the plain scalars of `bag` to the budget, and says whether that took anything away.
    /// Entries of one name are taken in the bag's order, which has the one without metadata first.
    #[inline]
    pub(super) fn chop(&self, bag: &mut Resources) -> bool {
        let cut = self.chop_common(bag);
        if bag.is_common() || !bag.uncommon().any(Resource::is_plain) {
            return cut;
        }
        let kept = self.clone().chop_uncommon(bag);
        std::mem::replace(bag, kept) != *bag || cut
    }

    /// Cuts only the scalars without metadata, so it leaves at least what [`Self::chop`] does.
    #[inline]
    pub(super) fn chop_common(&self, bag: &mut Resources) -> bool {
        let whole = bag.common();
        bag.set_common(std::array::from_fn(|lane| {
            whole[lane].min(self.common[lane])
        }));
        bag.common() != whole
    }

    fn chop_uncommon(mut self, bag: &Resources) -> Resources {
        self.spend(&Amounts::from_common(bag.common().map(i128::from)));
        let plain = bag.uncommon().filter(|entry| entry.is_plain());
        let kept = plain.filter_map(|entry| {
            let (size, left) = (entry.scalar()?.millis(), self.left(entry.name()));
            let taken = size.min(*left);
            // A whole disk that does not fit is dropped, and spends nothing.
            (taken == size || entry.is_choppable()).then(|| {
                *left -= taken;
                entry.with_amount(Scalar::from_millis(taken))
            })
        });
        &kept.collect::<Resources>() + &bag.filter_uncommon(|entry| !entry.is_plain())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Budget {
        fn chopped(&self, whole: &Resources) -> Resources {
            let mut bag = whole.clone();
            assert_eq!(self.chop(&mut bag), bag != *whole);
            bag
        }
    }

    fn bag(text: &str) -> Resources {
        text.parse().unwrap()
    }

    #[test]
    fn limits_keep_unlisted_names_and_other_budgets_drop_them() {
        let offered = bag("cpus:4;mem:64;fpgas:3;licences:2;cpus(web):9;ports:[1-2]");
        let stated: Quantities = "cpus:1.5;fpgas:1".parse().unwrap();
        assert_eq!(
            Budget::from_limits(&stated).chopped(&offered),
            bag("cpus:1.5;mem:64;fpgas:1;licences:2;cpus(web):9;ports:[1-2]")
        );
        assert_eq!(
            Budget::exactly(&Amounts::from(&stated)).chopped(&offered),
            bag("cpus:1.5;fpgas:1;cpus(web):9;ports:[1-2]")
        );
    }

    #[test]
    fn a_spent_limit_stays_at_zero_and_the_tighter_of_two_binds() {
        let mut budget = Budget::from_limits(&"cpus:2;fpgas:2".parse().unwrap());
        budget.spend(&Amounts::of(&bag("cpus:3;mem:1;fpgas:1")));
        budget.tighten(&Budget::from_limits(
            &"mem:8;fpgas:5;licences:1".parse().unwrap(),
        ));
        let offered = bag("cpus:4;mem:64;disk:5;fpgas:3;licences:2");
        assert_eq!(
            budget.chopped(&offered),
            bag("mem:8;disk:5;fpgas:1;licences:1")
        );
    }
}
