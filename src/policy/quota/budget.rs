//! Cutting a bag down to what quota allows.

use crate::framework::Minimum;
use crate::resources::{Amounts, Quantities, Resource, Resources, Scalar, inline_slot, saturate};

const UNLIMITED: i64 = i64::MAX;

/// How many thousandths of each name a grant may have.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Budget {
    pub(super) inline: [i64; 4],
    /// Sorted by name. Nearly always empty, which is cheaper to copy and drop than an empty map.
    others: Vec<(Box<str>, i64)>,
    /// For every name that is not listed: 0 or `UNLIMITED`.
    unlisted: i64,
}

impl Budget {
    /// A name without a limit is unlimited.
    pub(super) fn from_limits(limits: &Quantities) -> Self {
        let mut budget = Self::unlimited_beyond([UNLIMITED; 4]);
        for (name, limit) in limits.iter() {
            *budget.left(name) = limit.millis();
        }
        budget
    }

    /// Allows these inline scalars, and any amount of the other names.
    #[inline]
    pub(super) fn unlimited_beyond(inline: [i64; 4]) -> Self {
        Self {
            inline,
            others: Vec::new(),
            unlisted: UNLIMITED,
        }
    }

    /// Allows these amounts, and nothing of any other name.
    #[inline]
    pub(crate) fn exactly(amounts: &Amounts) -> Self {
        let mut others = Vec::new();
        if amounts.has_others() {
            others.extend(
                amounts
                    .others()
                    .map(|(name, sum)| (name.into(), saturate(sum))),
            );
        }
        Self {
            inline: amounts.inline.map(saturate),
            others,
            unlisted: 0,
        }
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.others.binary_search_by(|(each, _)| (**each).cmp(name))
    }

    pub(crate) fn get(&self, name: &str) -> i64 {
        match inline_slot(name) {
            Some(slot) => self.inline[slot],
            None => self
                .find(name)
                .map_or(self.unlisted, |at| self.others[at].1),
        }
    }

    pub(super) fn left(&mut self, name: &str) -> &mut i64 {
        match inline_slot(name) {
            Some(slot) => &mut self.inline[slot],
            None => {
                let at = self.find(name).unwrap_or_else(|at| {
                    self.others.insert(at, (name.into(), self.unlisted));
                    at
                });
                &mut self.others[at].1
            }
        }
    }

    /// Raises each listed amount as far as `minimum` cannot tell the difference.
    #[inline]
    pub(crate) fn round_up(mut self, minimum: &Minimum) -> Self {
        self.inline = minimum.round_up_inline(self.inline);
        self.others
            .iter_mut()
            .for_each(|(name, left)| *left = minimum.round_up(name, *left));
        self
    }

    /// Whether no plain resources within it meet `minimum`.
    #[inline]
    pub(crate) fn is_below(&self, minimum: &Minimum) -> bool {
        // Only scalars are ever cut, and another name could stand for ranges or a set.
        let is_out_of_reach = |alternative: &Quantities| {
            let mut amounts = alternative.iter();
            amounts.any(|(name, least)| {
                inline_slot(name).is_some_and(|slot| self.inline[slot] < least.millis())
            })
        };
        !minimum.alternatives().is_empty() && minimum.alternatives().iter().all(is_out_of_reach)
    }

    #[inline]
    pub(crate) fn spend(&mut self, spent: &Amounts) {
        let spend = |left: &mut i64, spent| {
            if *left != UNLIMITED {
                *left = (*left - saturate(spent)).max(0);
            }
        };
        for (left, spent) in self.inline.iter_mut().zip(spent.inline) {
            spend(left, spent);
        }
        for (name, left) in &mut self.others {
            spend(left, spent.get(name));
        }
    }

    /// Keeps the lower of the two for each name.
    #[inline]
    pub(crate) fn tighten(&mut self, cap: &Self) {
        self.combine(cap, i64::min);
    }

    /// Allows the sum of the two for each name.
    pub(crate) fn widen(&mut self, more: &Self) {
        self.combine(more, i64::saturating_add);
    }

    #[inline]
    fn combine(&mut self, other: &Self, with: impl Fn(i64, i64) -> i64) {
        self.inline = std::array::from_fn(|slot| with(self.inline[slot], other.inline[slot]));
        for (name, _) in &other.others {
            self.left(name);
        }
        for (name, left) in &mut self.others {
            *left = with(*left, other.get(name));
        }
        self.unlisted = with(self.unlisted, other.unlisted);
    }

    /// Cuts the plain scalars of `bag` to the budget, and says whether that took anything away.
    /// Entries of one name are taken in the bag's order, which has the one without metadata first.
    #[inline]
    pub(crate) fn chop(&self, bag: &mut Resources) -> bool {
        self.chop_entries(bag, Resource::is_plain)
    }

    /// As [`Self::chop`], but keeps every disk that cannot be divided. A smaller budget can let in
    /// a disk that a larger one had no room left for, so only this gives an upper bound.
    #[inline]
    pub(crate) fn chop_divisible(&self, bag: &mut Resources) -> bool {
        self.chop_entries(bag, |entry| entry.is_plain() && entry.is_choppable())
    }

    #[inline]
    fn chop_entries(&self, bag: &mut Resources, is_cut: impl Fn(&Resource) -> bool + Copy) -> bool {
        let whole = bag.inline_scalars();
        bag.set_inline_scalars(std::array::from_fn(|slot| {
            whole[slot].min(self.inline[slot])
        }));
        let cut = bag.inline_scalars() != whole;
        let exceeds = |entry: &Resource| {
            is_cut(entry) && bag.scalar(entry.name()).millis() > self.get(entry.name())
        };
        if bag.is_inline() || !bag.others().any(exceeds) {
            return cut;
        }
        let kept = self.clone().chop_others(bag, is_cut);
        std::mem::replace(bag, kept) != *bag || cut
    }

    fn chop_others(mut self, bag: &Resources, is_cut: impl Fn(&Resource) -> bool) -> Resources {
        self.spend(&Amounts::from_inline(bag.inline_scalars().map(i128::from)));
        let kept = bag
            .others()
            .filter(|entry| is_cut(entry))
            .filter_map(|entry| {
                let (size, left) = (entry.scalar()?.millis(), self.left(entry.name()));
                let taken = size.min(*left);
                // A whole disk that does not fit is dropped, and spends nothing.
                (taken > 0 && (taken == size || entry.is_choppable())).then(|| {
                    *left -= taken;
                    entry.with_amount(Scalar::from_millis(taken))
                })
            });
        &kept.collect::<Resources>() + &bag.filter_others(|entry| !is_cut(entry))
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
