//! The budget for saving up, which idles room for nobody knows how long.

use std::time::{Duration, Instant};

/// The part of the cluster that such earmarks may keep idle, on average.
const IDLE_PART: f64 = 0.04;

/// Credit builds up for at most this long, so that a quiet year does not pay for an idle fortnight.
const LONGEST_CREDIT: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Debug, Default)]
pub(crate) struct IdleBudget {
    /// In seconds of the whole cluster. It is negative while the average is too high.
    credit: f64,
    /// The part of the cluster that has been idle since `at`.
    idle: f64,
    at: Option<Instant>,
}

impl IdleBudget {
    pub(crate) fn advance(&mut self, now: Instant) {
        let passed = self.at.replace(now).map_or(Duration::ZERO, |at| now - at);
        self.credit += (IDLE_PART - self.idle) * passed.as_secs_f64();
        self.credit = self.credit.min(IDLE_PART * LONGEST_CREDIT.as_secs_f64());
    }

    pub(crate) fn set_idle(&mut self, part: f64) {
        self.idle = part;
    }

    /// The error is when there will be credit again, unless too much is idle for that.
    pub(crate) fn check(&self) -> Result<(), Option<Instant>> {
        if self.credit >= 0.0 {
            return Ok(());
        }
        // A second more, so that rounding cannot leave it just short.
        let wait = Duration::try_from_secs_f64(self.credit / (self.idle - IDLE_PART)).ok();
        let wait = wait.map(|wait| wait.saturating_add(Duration::from_secs(1)));
        Err(self
            .at
            .zip(wait)
            .and_then(|(at, wait)| at.checked_add(wait)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_spent_until_the_average_is_back_at_four_percent() {
        let origin = Instant::now();
        let after = |seconds| origin + Duration::from_secs(seconds);
        let mut budget = IdleBudget::default();
        budget.advance(origin);
        assert_eq!(budget.check(), Ok(()));
        budget.set_idle(0.5);
        budget.advance(after(8));
        assert_eq!(budget.check(), Err(None));
        budget.set_idle(0.0);
        let ready = budget.check().unwrap_err().unwrap();
        assert!((after(100)..after(102)).contains(&ready));
        budget.advance(ready);
        assert_eq!(budget.check(), Ok(()));
    }
}
