//! Thousandths by name, and cutting a bag down to them.

use std::collections::BTreeMap;

use apportion::{Quantities, Resource, Resources, Scalar};

/// A name may be listed with 0, which matters in a limit.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Amounts(pub(crate) BTreeMap<String, i64>);

impl From<&Quantities> for Amounts {
    fn from(quantities: &Quantities) -> Self {
        let named = |(name, amount): (&str, Scalar)| (name.to_owned(), amount.millis());
        Self(quantities.iter().map(named).collect())
    }
}

impl Amounts {
    /// The scalars of a bag, with each shared volume once.
    pub(crate) fn of(bag: &Resources) -> Self {
        let (mut sums, mut volumes) = (Self::default(), Vec::new());
        for entry in bag.iter() {
            if let Some(amount) = entry.scalar().filter(|_| !volumes.contains(&entry)) {
                *sums.0.entry(entry.name().to_owned()).or_default() += amount.millis();
            }
            volumes.extend(entry.is_shared().then_some(entry));
        }
        sums
    }

    /// What a bag costs in quota.
    pub(crate) fn of_plain(bag: &Resources) -> Self {
        Self::of(&bag.filter(Resource::is_plain))
    }

    pub(crate) fn times(mut self, count: usize) -> Self {
        self.0
            .values_mut()
            .for_each(|amount| *amount *= count as i64);
        self
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.0
            .iter()
            .any(|(name, &amount)| amount > 0 && other.get(name) > 0)
    }

    pub(crate) fn get(&self, name: &str) -> i64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.values().all(|&amount| amount == 0)
    }

    pub(crate) fn add(&mut self, other: &Self, sign: i64) {
        for (name, amount) in &other.0 {
            *self.0.entry(name.clone()).or_default() += sign * amount;
        }
    }

    /// Subtraction that stops at 0.
    pub(crate) fn less(mut self, other: &Self) -> Self {
        for (name, amount) in &mut self.0 {
            *amount = (*amount - other.get(name)).max(0);
        }
        self
    }

    /// Cuts a bag of scalars to these amounts, and drops the names that they lack.
    pub(crate) fn chop(&self, bag: &Resources) -> Resources {
        self.chop_or(bag, 0)
    }

    /// The same, but a name that they lack is kept whole.
    pub(crate) fn chop_as_limits(&self, bag: &Resources) -> Resources {
        self.chop_or(bag, i64::MAX)
    }

    fn chop_or(&self, bag: &Resources, unlisted: i64) -> Resources {
        let (mut budget, mut kept) = (self.0.clone(), Resources::new());
        let mut entries: Vec<_> = bag.iter().collect();
        entries.sort_by_key(|entry| entry.disk().is_some() || entry.provider().is_some());
        for entry in entries {
            let size = entry.scalar().unwrap().millis();
            let left = budget.entry(entry.name().to_owned()).or_insert(unlisted);
            if size <= *left || entry.is_choppable() {
                let taken = size.min(*left);
                *left -= taken;
                kept += &entry.with_amount(Scalar::from_millis(taken)).into();
            }
        }
        kept
    }
}

impl<'a> std::iter::Sum<&'a Amounts> for Amounts {
    fn sum<I: Iterator<Item = &'a Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, each| {
            sum.add(each, 1);
            sum
        })
    }
}
