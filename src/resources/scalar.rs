//! Exact amounts.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use super::ResourceError;

/// An amount, counted in thousandths so that sums are exact.
///
/// `+` and `-` saturate at the ends of `i64`. A difference may be negative; a bag never holds one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scalar(i64);

impl Scalar {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// This many thousandths.
    #[inline]
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// This many whole units.
    #[inline]
    pub const fn from_units(units: u32) -> Self {
        Self(units as i64 * 1000)
    }

    /// Rounds to the nearest thousandth, halves away from zero.
    ///
    /// # Errors
    /// Refuses a number that is negative, not finite, subnormal, or too large to count in thousandths.
    pub fn from_f64(value: f64) -> Result<Self, ResourceError> {
        let millis = (value * 1000.0).round();
        let cause = if !value.is_finite() {
            "an amount must be a finite number"
        } else if value < 0.0 {
            "an amount cannot be negative"
        } else if value.is_subnormal() {
            "the amount is too close to zero"
        } else if millis >= i64::MAX as f64 {
            "the amount is too large"
        } else {
            return Ok(Self(millis as i64));
        };
        Err(ResourceError::invalid(format_args!("{value:?}"), cause))
    }

    /// As [`Self::from_f64`], for a resource: an amount may not round away to nothing.
    pub(super) fn resource_amount(value: f64) -> Result<Self, ResourceError> {
        let amount = Self::from_f64(value)?;
        if amount == Self::ZERO && value != 0.0 {
            let cause = "an amount must be 0 or round to at least 0.001";
            return Err(ResourceError::invalid(format_args!("{value:?}"), cause));
        }
        Ok(amount)
    }

    /// The amount in thousandths.
    #[inline]
    pub const fn millis(self) -> i64 {
        self.0
    }

    /// The float that Mesos computes shares from: whole units plus the remainder, each converted
    /// alone. It can be one bit away from the nearest float: 1.118 gives 1.1179999999999999.
    #[inline]
    pub fn to_f64(self) -> f64 {
        (self.0 / 1000) as f64 + (self.0 % 1000) as f64 / 1000.0
    }
}

impl Add for Scalar {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Scalar {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Scalar {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Scalar {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Scalar {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.0.unsigned_abs();
        let digits = format!("{}.{:03}", millis / 1000, millis % 1000);
        f.pad_integral(
            self.0 >= 0,
            "",
            digits.trim_end_matches('0').trim_end_matches('.'),
        )
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
