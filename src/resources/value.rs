//! The three kinds of value that a resource can have.

use std::fmt;
use std::sync::Arc;

use super::display::write_joined;
use super::{Ranges, ResourceError, Scalar};

/// A set of strings, such as the names of devices. Cloning takes constant time.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Items(Arc<[Arc<str>]>);

impl Items {
    /// Collects items from input, where a repeat is a mistake.
    pub(super) fn distinct<'a>(
        items: impl Iterator<Item = &'a str>,
    ) -> Result<Self, ResourceError> {
        let mut items: Vec<&str> = items.collect();
        items.sort_unstable();
        match items.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(ResourceError::invalid(
                pair[0],
                "a set lists this item twice",
            )),
            None => Ok(items.into_iter().collect()),
        }
    }

    /// The items, in ascending order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|item| &**item)
    }

    /// Whether `item` is in the set.
    pub fn contains(&self, item: &str) -> bool {
        self.0.binary_search_by(|own| (**own).cmp(item)).is_ok()
    }
}

impl<S: Into<Arc<str>>> FromIterator<S> for Items {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut items: Vec<Arc<str>> = items.into_iter().map(Into::into).collect();
        items.sort();
        items.dedup();
        Self(items.into())
    }
}

impl fmt::Display for Items {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        write_joined(f, ", ", self.iter(), |f, item| f.write_str(item))?;
        f.write_str("}")
    }
}

/// How much of a resource there is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Value {
    /// An amount, as for `cpus`.
    Scalar(Scalar),
    /// Numbers, as for `ports`.
    Ranges(Ranges),
    /// Named things.
    Set(Items),
}

/// The variants of [`Value`], without their contents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Scalar,
    Ranges,
    Set,
}

impl Value {
    /// Whether this is zero, or has no elements.
    pub fn is_empty(&self) -> bool {
        self.quantity() <= Scalar::ZERO
    }

    /// The amount of a scalar, or the number of elements in ranges or a set.
    pub fn quantity(&self) -> Scalar {
        let elements = match self {
            Self::Scalar(amount) => return *amount,
            Self::Ranges(ranges) => ranges.count(),
            Self::Set(items) => items.0.len() as u64,
        };
        Scalar::from_millis(
            i64::try_from(elements)
                .unwrap_or(i64::MAX)
                .saturating_mul(1000),
        )
    }

    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Scalar(_) => Kind::Scalar,
            Self::Ranges(_) => Kind::Ranges,
            Self::Set(_) => Kind::Set,
        }
    }

    pub(super) fn as_scalar(&self) -> Option<Scalar> {
        if let Self::Scalar(amount) = self {
            Some(*amount)
        } else {
            None
        }
    }

    pub(crate) fn as_ranges(&self) -> Option<&Ranges> {
        if let Self::Ranges(ranges) = self {
            Some(ranges)
        } else {
            None
        }
    }

    pub(super) fn as_set(&self) -> Option<&Items> {
        if let Self::Set(items) = self {
            Some(items)
        } else {
            None
        }
    }

    /// Adds those of `others` that are of this kind, sorting once however many there are.
    pub(super) fn plus<'a>(&'a self, others: impl Iterator<Item = &'a Self>) -> Self {
        let all = std::iter::once(self).chain(others);
        match self.kind() {
            Kind::Scalar => Self::Scalar(all.filter_map(Self::as_scalar).sum()),
            Kind::Ranges => Self::Ranges(
                all.filter_map(Self::as_ranges)
                    .flat_map(Ranges::iter)
                    .collect(),
            ),
            Kind::Set => {
                let items = all
                    .filter_map(Self::as_set)
                    .flat_map(|items| items.0.iter());
                Self::Set(items.cloned().collect())
            }
        }
    }

    pub(super) fn minus(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => Self::Scalar((*a - *b).max(Scalar::ZERO)),
            (Self::Ranges(a), Self::Ranges(b)) => Self::Ranges(a.difference(b)),
            (Self::Set(a), Self::Set(b)) => Self::Set(
                a.0.iter()
                    .filter(|item| !b.contains(item))
                    .cloned()
                    .collect(),
            ),
            _ => self.clone(),
        }
    }

    pub(super) fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => a >= b,
            (Self::Ranges(a), Self::Ranges(b)) => a.contains(b),
            (Self::Set(a), Self::Set(b)) => b.iter().all(|item| a.contains(item)),
            _ => false,
        }
    }

    pub(super) fn intersects(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => *a.min(b) > Scalar::ZERO,
            (Self::Ranges(a), Self::Ranges(b)) => a.intersects(b),
            (Self::Set(a), Self::Set(b)) => b.iter().any(|item| a.contains(item)),
            _ => false,
        }
    }
}

impl From<Scalar> for Value {
    fn from(amount: Scalar) -> Self {
        Self::Scalar(amount)
    }
}

impl From<Ranges> for Value {
    fn from(ranges: Ranges) -> Self {
        Self::Ranges(ranges)
    }
}

impl From<Items> for Value {
    fn from(items: Items) -> Self {
        Self::Set(items)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(amount) => amount.fmt(f),
            Self::Ranges(ranges) => ranges.fmt(f),
            Self::Set(items) => items.fmt(f),
        }
    }
}
