//! Sums by resource name over a whole cluster. They are 128 bits wide, so nothing overflows them.

use std::collections::BTreeMap;
use std::ops::{AddAssign, SubAssign};

use super::name::{INLINE_NAMES, inline_slot};
use super::{Quantities, Resource, Resources, Scalar};

/// Whether something came or went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    Plus,
    Minus,
}

impl Sign {
    #[inline]
    pub(crate) fn of(self, amount: i128) -> i128 {
        match self {
            Self::Plus => amount,
            Self::Minus => -amount,
        }
    }
}

/// Thousandths by name. A name at zero is absent, and a difference can be negative.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Amounts {
    /// In the order of [`INLINE_NAMES`].
    pub(crate) inline: [i128; 4],
    #[expect(
        clippy::box_collection,
        reason = "nearly always absent, and this type is hot"
    )]
    others: Option<Box<BTreeMap<Box<str>, i128>>>,
}

pub(crate) fn saturate(millis: i128) -> i64 {
    i64::try_from(millis).unwrap_or(i64::MAX)
}

impl Amounts {
    #[inline]
    pub(crate) fn from_inline(inline: [i128; 4]) -> Self {
        let others = None;
        Self { inline, others }
    }

    /// All the scalars of a bag.
    #[inline]
    pub(crate) fn of(bag: &Resources) -> Self {
        let mut amounts = Self::default();
        amounts.add_bag(bag, Sign::Plus, |_| true);
        amounts
    }

    /// The scalars of a bag that are neither reserved nor revocable, which are those that quota cuts.
    #[inline]
    pub(crate) fn of_plain(bag: &Resources) -> Self {
        let mut amounts = Self::default();
        amounts.add_bag(bag, Sign::Plus, Resource::is_plain);
        amounts
    }

    /// Adds the inline scalars of a bag, and those of its other entries that `counts` picks.
    #[inline]
    pub(crate) fn add_bag(
        &mut self,
        bag: &Resources,
        sign: Sign,
        counts: impl Fn(&Resource) -> bool,
    ) {
        self.add_inline(bag.inline_scalars(), sign);
        if !bag.is_inline() {
            self.add_entries(bag, sign, counts);
        }
    }

    #[inline]
    pub(crate) fn add_inline(&mut self, scalars: [i64; 4], sign: Sign) {
        for (sum, millis) in self.inline.iter_mut().zip(scalars) {
            *sum += sign.of(millis.into());
        }
    }

    /// As [`Self::add_bag`], without the inline scalars.
    pub(crate) fn add_entries(
        &mut self,
        bag: &Resources,
        sign: Sign,
        counts: impl Fn(&Resource) -> bool,
    ) {
        for entry in bag.others().filter(|entry| counts(entry)) {
            self.add_entry(entry, sign);
        }
    }

    pub(crate) fn add_entry(&mut self, entry: &Resource, sign: Sign) {
        match (
            entry.scalar().map(|amount| sign.of(amount.millis().into())),
            entry.inline_slot(),
        ) {
            (Some(millis), Some(slot)) => self.inline[slot] += millis,
            (Some(millis), None) => self.add_named(entry.name(), millis),
            (None, _) => {}
        }
    }

    pub(crate) fn add_named(&mut self, name: &str, millis: i128) {
        if let Some(slot) = inline_slot(name) {
            return self.inline[slot] += millis;
        }
        if millis == 0 {
            return;
        }
        let others = self.others.get_or_insert_default();
        match others.get_mut(name) {
            Some(sum) if *sum + millis == 0 => drop(others.remove(name)),
            Some(sum) => *sum += millis,
            None => drop(others.insert(name.into(), millis)),
        }
        self.others.take_if(|others| others.is_empty());
    }

    #[inline]
    pub(crate) fn add(&mut self, amounts: &Self, sign: Sign) {
        for (sum, millis) in self.inline.iter_mut().zip(amounts.inline) {
            *sum += sign.of(millis);
        }
        if amounts.has_others() {
            self.add_others(amounts, sign);
        }
    }

    #[inline(never)]
    fn add_others(&mut self, amounts: &Self, sign: Sign) {
        for (name, millis) in amounts.others() {
            self.add_named(name, sign.of(millis));
        }
    }

    /// Subtracts name by name, and stops at zero.
    #[inline]
    #[must_use]
    pub(crate) fn less(&self, taken: &Self) -> Self {
        let inline = std::array::from_fn(|slot| (self.inline[slot] - taken.inline[slot]).max(0));
        let mut left = Self::from_inline(inline);
        if self.has_others() {
            left.others = self.others_less(taken).others;
        }
        left
    }

    #[inline(never)]
    fn others_less(&self, taken: &Self) -> Self {
        let mut left = Self::default();
        for (name, millis) in self.others() {
            left.add_named(name, (millis - taken.get(name)).max(0));
        }
        left
    }

    /// The lower of the two for each name.
    #[must_use]
    pub(crate) fn min(&self, other: &Self) -> Self {
        self.less(&self.less(other))
    }

    #[must_use]
    pub(crate) fn times(&self, factor: u32) -> Self {
        let mut product = Self::from_inline(self.inline.map(|millis| millis * i128::from(factor)));
        for (name, millis) in self.others() {
            product.add_named(name, millis * i128::from(factor));
        }
        product
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.inline.iter().all(|&millis| millis == 0) && !self.has_others()
    }

    #[inline]
    pub(crate) fn covers(&self, wanted: &Self) -> bool {
        (0..4).all(|slot| self.inline[slot] >= wanted.inline[slot])
            && (!wanted.has_others()
                || wanted
                    .others()
                    .all(|(name, millis)| self.get(name) >= millis))
    }

    /// Whether both have some of one name.
    #[inline]
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        (0..4).any(|slot| self.inline[slot] > 0 && other.inline[slot] > 0)
            || other.has_others()
                && other
                    .others()
                    .any(|(name, millis)| millis > 0 && self.get(name) > 0)
    }

    pub(crate) fn get(&self, name: &str) -> i128 {
        match (inline_slot(name), &self.others) {
            (Some(slot), _) => self.inline[slot],
            (None, Some(others)) => others.get(name).copied().unwrap_or(0),
            (None, None) => 0,
        }
    }

    /// The names that are not at zero.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, i128)> {
        let inline = INLINE_NAMES.into_iter().zip(self.inline);
        inline
            .filter(|(_, millis)| *millis != 0)
            .chain(self.others())
    }

    /// The names that are not inline.
    #[inline]
    pub(crate) fn others(&self) -> impl Iterator<Item = (&str, i128)> {
        let others = self.others.iter().flat_map(|others| others.iter());
        others.map(|(name, millis)| (&**name, *millis))
    }

    #[inline]
    pub(crate) fn has_others(&self) -> bool {
        self.others.is_some()
    }

    /// Its greatest part of any one name in `whole`.
    pub(crate) fn largest_part_of(&self, whole: &Self) -> f64 {
        let parts = self
            .iter()
            .map(|(name, millis)| millis as f64 / whole.get(name).max(1) as f64);
        parts.fold(0.0, f64::max)
    }

    /// A sum too large for a [`Scalar`] shows as the largest one.
    pub(crate) fn to_quantities(&self) -> Quantities {
        let present = self.iter().filter(|(_, millis)| *millis > 0);
        let scalars = present.map(|(name, millis)| (name, Scalar::from_millis(saturate(millis))));
        scalars.collect()
    }
}

impl AddAssign<&Amounts> for Amounts {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.add(other, Sign::Plus);
    }
}

impl SubAssign<&Amounts> for Amounts {
    #[inline]
    fn sub_assign(&mut self, other: &Self) {
        self.add(other, Sign::Minus);
    }
}

impl From<&Quantities> for Amounts {
    fn from(quantities: &Quantities) -> Self {
        let mut amounts = Self::default();
        for (name, amount) in quantities.iter() {
            amounts.add_named(name, amount.millis().into());
        }
        amounts
    }
}
