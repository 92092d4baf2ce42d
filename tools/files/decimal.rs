//! Exact decimal numbers and units, so that `3500m` and `15268408Ki` never pass through a float.

use apportion::Scalar;

/// The factor 2^`twos` × 10^`tens`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Factor {
    twos: i64,
    tens: i64,
}

impl Factor {
    pub(crate) const ONE: Self = Self::tens(0);
    pub(super) const MILLI: Self = Self::tens(-3);
    /// From bytes to Mesos' megabytes.
    pub(crate) const PER_MEBIBYTE: Self = Self::twos(-20);

    pub(super) const fn twos(twos: i64) -> Self {
        Self { twos, tens: 0 }
    }

    pub(super) const fn tens(tens: i64) -> Self {
        Self { twos: 0, tens }
    }

    pub(super) fn times(self, other: Self) -> Self {
        Self {
            twos: self.twos + other.twos,
            tens: self.tens + other.tens,
        }
    }

    /// Whether this unit is 1 or less: so small, for sizes, that nobody writes fractions of it.
    pub(super) fn is_at_most_one(self) -> bool {
        self.twos as f64 + self.tens as f64 * std::f64::consts::LOG2_10 <= 0.0
    }

    /// A suffix of a Kubernetes quantity.
    pub(super) fn from_suffix(suffix: &str) -> Option<Self> {
        let rank = |suffixes: &[&str]| {
            suffixes
                .iter()
                .position(|known| *known == suffix)
                .map(|rank| rank as i64)
        };
        let decimal = rank(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]);
        let binary = || rank(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]);
        decimal
            .map(|rank| Self::tens(3 * rank - 9))
            .or_else(|| binary().map(|rank| Self::twos(10 * rank)))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Rounding {
    Down,
    Nearest,
    Up,
}

/// A number of at least 0.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Decimal {
    digits: u128,
    factor: Factor,
}

impl Decimal {
    /// Digits past these cannot change an amount that fits an `i64`, other than by rounding it up.
    const SIGNIFICANT: u128 = 10_u128.pow(22);

    /// Reads `12`, `+1.5`, `.5`, `5.` or `12e6`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('+').unwrap_or(text);
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let mut tens = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
        let mut digits = 0_u128;
        for digit in whole.chars().chain(fraction.chars()) {
            let digit = u128::from(digit.to_digit(10)?);
            if digits < Self::SIGNIFICANT {
                digits = digits * 10 + digit;
            } else {
                tens += 1;
                digits |= u128::from(digit > 0);
            }
        }
        Some(Self {
            digits,
            factor: Factor::tens(tens),
        })
    }

    pub(super) fn is_zero(self) -> bool {
        self.digits == 0
    }

    pub(crate) fn times(self, factor: Factor) -> Self {
        Self {
            digits: self.digits,
            factor: self.factor.times(factor),
        }
    }

    /// `None` if it is too large.
    pub(super) fn to_whole(self, rounding: Rounding) -> Option<i64> {
        if self.is_zero() {
            return Some(0);
        }
        let power = |base: u128, exponent: i64| base.checked_pow(exponent.max(0).try_into().ok()?);
        let product = |twos, tens| power(2, twos)?.checked_mul(power(10, tens)?);
        let Factor { twos, tens } = self.factor;
        let numerator = product(twos, tens)?.checked_mul(self.digits)?;
        let denominator = product(-twos, -tens).unwrap_or(u128::MAX);
        let rest = numerator % denominator;
        let rounds_up = match rounding {
            Rounding::Down => false,
            Rounding::Nearest => rest >= denominator - rest,
            Rounding::Up => rest > 0,
        };
        (numerator / denominator + u128::from(rounds_up))
            .try_into()
            .ok()
    }

    /// Rounds to thousandths. `None` if it is too large.
    pub(crate) fn to_scalar(self, rounding: Rounding) -> Option<Scalar> {
        self.times(Factor::tens(3))
            .to_whole(rounding)
            .map(Scalar::from_millis)
    }
}
