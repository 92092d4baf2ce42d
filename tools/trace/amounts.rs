//! The usual amounts that a task of a list needs, as plain integers. Only the allocator counts extended resources.

use std::array;
use std::ops::{AddAssign, SubAssign};

use crate::files::PODS;
use apportion::{Resource, Resources, Scalar};

/// The resources of [`Amounts`], in order.
pub(super) const NAMES: [&str; 5] = ["cpus", "mem", "disk", "gpus", PODS];
pub(super) const GPUS: usize = 3;
/// One GPU, in thousandths.
pub(super) const WHOLE: i64 = 1000;

/// Thousandths of each of [`NAMES`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Amounts(pub(super) [i64; NAMES.len()]);

impl Amounts {
    /// All that a bag has, reserved or not.
    pub(super) fn of(bag: &Resources) -> Self {
        Self(NAMES.map(|name| bag.scalar(name).millis()))
    }

    /// What a task of a list may use of a bag: nothing reserved, revocable or otherwise special.
    pub(super) fn usable(bag: &Resources) -> Self {
        Self::of(&bag.filter(Resource::is_plain))
    }

    pub(super) fn covers(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).all(|(&own, other)| own >= other)
    }

    pub(super) fn min(self, other: Self) -> Self {
        Self(array::from_fn(|at| self.0[at].min(other.0[at])))
    }

    pub(super) fn times(self, copies: usize) -> Self {
        Self(self.0.map(|amount| amount.saturating_mul(copies as i64)))
    }

    /// The places of the amounts that are above zero.
    pub(super) fn nonzero(self) -> impl Iterator<Item = usize> {
        (0..NAMES.len()).filter(move |&at| self.0[at] > 0)
    }

    pub(super) fn scalar(&self, at: usize) -> Scalar {
        Scalar::from_millis(self.0[at])
    }
}

impl AddAssign for Amounts {
    fn add_assign(&mut self, other: Self) {
        self.0 = array::from_fn(|at| self.0[at].saturating_add(other.0[at]));
    }
}

impl SubAssign for Amounts {
    fn sub_assign(&mut self, other: Self) {
        self.0 = array::from_fn(|at| self.0[at] - other.0[at]);
    }
}
