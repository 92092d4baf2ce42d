//! How long a filter lasts.

use std::time::{Duration, Instant};

use super::ParseError;

/// How long a framework does not want to see again what it returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Refusal(Duration);

impl Refusal {
    /// Sets no filter.
    pub const NONE: Self = Self(Duration::ZERO);
    /// Five seconds, which Mesos assumes when a framework does not say.
    pub const DEFAULT: Self = Self(Duration::from_secs(5));
    pub(super) const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

    /// Refuses for this long, or for 365 days if that is less.
    pub fn lasting(duration: Duration) -> Self {
        Self(duration.min(Self::LONGEST))
    }

    /// Reads Mesos' `refuse_seconds`, in which a negative number means the default.
    ///
    /// # Errors
    /// If `seconds` is NaN.
    pub fn from_secs_f64(seconds: f64) -> Result<Self, ParseError> {
        if seconds.is_nan() {
            Err(ParseError::new("a number of seconds", "NaN"))
        } else if seconds < 0.0 {
            Ok(Self::DEFAULT)
        } else {
            Ok(Self::lasting(Duration::from_nanos((seconds * 1e9) as u64)))
        }
    }

    /// When a filter set at `now` ends, or `None` for no filter.
    pub(crate) fn until(self, now: Instant, shortest: Duration) -> Option<Instant> {
        if self == Self::NONE {
            return None;
        }
        now.checked_add(self.0.max(shortest))
    }
}

impl Default for Refusal {
    fn default() -> Self {
        Self::DEFAULT
    }
}
