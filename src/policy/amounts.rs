//! Cluster-wide sums by name. They are 128 bits wide, so no number of agents overflows them.

use std::collections::BTreeMap;

use crate::resources::COMMON_NAMES;
use crate::{Quantities, Resource, Resources, Scalar};

/// Thousandths by name. A name at zero is absent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Amounts {
    pub(super) common: [i128; 4],
    #[expect(
        clippy::box_collection,
        reason = "nearly always absent, and this type is hot"
    )]
    other: Option<Box<BTreeMap<Box<str>, i128>>>,
}

pub(super) fn common_lane(name: &str) -> Option<usize> {
    COMMON_NAMES.iter().position(|each| *each == name)
}

pub(super) fn saturate(millis: i128) -> i64 {
    i64::try_from(millis).unwrap_or(i64::MAX)
}

impl Amounts {
    #[inline]
    pub(super) fn from_common(common: [i128; 4]) -> Self {
        Self {
            common,
            other: None,
        }
    }

    /// All the scalars of a bag.
    #[inline]
    pub(crate) fn of(bag: &Resources) -> Self {
        Self::from_common(bag.common().map(i128::from)).with_entries(bag, |_| true)
    }

    /// Those that are neither reserved nor revocable.
    #[inline]
    pub(crate) fn of_plain(bag: &Resources) -> Self {
        Self::from_common(bag.common().map(i128::from)).with_entries(bag, Resource::is_plain)
    }

    /// Those with metadata that `counts`.
    pub(crate) fn of_marked(bag: &Resources, counts: impl Fn(&Resource) -> bool) -> Self {
        Self::default().with_entries(bag, counts)
    }

    #[inline]
    fn with_entries(mut self, bag: &Resources, counts: impl Fn(&Resource) -> bool) -> Self {
        if !bag.is_common() {
            bag.uncommon()
                .filter(|entry| counts(entry))
                .for_each(|entry| self.add_entry(entry, 1));
        }
        self
    }

    pub(crate) fn add_entry(&mut self, entry: &Resource, sign: i8) {
        if let Some(amount) = entry.scalar() {
            self.add_named(entry.name(), i128::from(amount.millis()) * i128::from(sign));
        }
    }

    fn add_named(&mut self, name: &str, millis: i128) {
        if let Some(lane) = common_lane(name) {
            return self.common[lane] += millis;
        }
        let other = self.other.get_or_insert_default();
        match other.get_mut(name) {
            Some(sum) if *sum + millis == 0 => drop(other.remove(name)),
            Some(sum) => *sum += millis,
            None if millis == 0 => {}
            None => drop(other.insert(name.into(), millis)),
        }
        self.other.take_if(|other| other.is_empty());
    }

    /// Adds `amounts` if `sign` is positive, and takes them away if not.
    #[inline]
    pub(crate) fn add(&mut self, amounts: &Self, sign: i8) {
        for (sum, millis) in self.common.iter_mut().zip(amounts.common) {
            *sum += if sign > 0 { millis } else { -millis };
        }
        if amounts.other.is_some() {
            self.add_others(amounts, sign);
        }
    }

    #[cold]
    fn add_others(&mut self, amounts: &Self, sign: i8) {
        for (name, millis) in amounts.others() {
            self.add_named(name, millis * i128::from(sign));
        }
    }

    /// Subtracts name by name, and stops at zero.
    #[inline]
    #[must_use]
    pub(crate) fn less(&self, taken: &Self) -> Self {
        let common = std::array::from_fn(|lane| (self.common[lane] - taken.common[lane]).max(0));
        let mut left = Self::from_common(common);
        if self.other.is_some() {
            for (name, millis) in self.others() {
                left.add_named(name, (millis - taken.get(name)).max(0));
            }
        }
        left
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.common == [0; 4] && self.other.is_none()
    }

    #[inline]
    pub(crate) fn covers(&self, wanted: &Self) -> bool {
        (0..4).all(|lane| self.common[lane] >= wanted.common[lane])
            && wanted
                .others()
                .all(|(name, millis)| self.get(name) >= millis)
    }

    pub(super) fn get(&self, name: &str) -> i128 {
        match common_lane(name) {
            Some(lane) => self.common[lane],
            None => self
                .other
                .as_ref()
                .and_then(|other| other.get(name).copied())
                .unwrap_or(0),
        }
    }

    /// The names that have no lane.
    #[inline]
    pub(super) fn others(&self) -> impl Iterator<Item = (&str, i128)> {
        let other = self.other.iter().flat_map(|other| other.iter());
        other.map(|(name, millis)| (&**name, *millis))
    }

    #[inline]
    pub(super) fn has_others(&self) -> bool {
        self.other.is_some()
    }

    /// A sum too large for a [`Scalar`] shows as the largest one.
    pub(crate) fn to_quantities(&self) -> Quantities {
        let all = COMMON_NAMES
            .into_iter()
            .zip(self.common)
            .chain(self.others());
        let present = all.filter(|(_, millis)| *millis > 0);
        present
            .map(|(name, millis)| (name, Scalar::from_millis(saturate(millis))))
            .collect()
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
