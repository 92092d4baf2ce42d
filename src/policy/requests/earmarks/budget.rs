//! The budget for saving up without a start, which idles room for nobody knows how long.
//!
//! Half of it is only for requests that have waited a week. If the youngest could spend it all,
//! none would be left when several wide requests come together, and the last would wait for many weeks.

use std::time::{Duration, Instant};

use crate::policy::earlier;

/// The part of the cluster that such earmarks may keep idle on average.
const IDLE_PART: f64 = 0.04;

/// The part that they may keep idle for a request that has not waited this long.
const USUAL_IDLE_PART: f64 = 0.02;
const LONG_WAIT: Duration = Duration::from_secs(7 * 24 * 3600);

/// Credit builds up for at most this long, so that a quiet year does not pay for an idle fortnight.
const LONGEST_CREDIT: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Debug, Default)]
pub(crate) struct IdleBudget {
    /// Under each of the two parts, in seconds of the whole cluster. It is negative while the average is too high.
    credit: f64,
    usual_credit: f64,
    /// The part of the cluster that has been idle since `at`.
    idle: f64,
    at: Option<Instant>,
}

impl IdleBudget {
    pub(crate) fn advance(&mut self, now: Instant) {
        let passed = self.at.replace(now).map_or(Duration::ZERO, |at| now - at);
        for (credit, part) in [
            (&mut self.credit, IDLE_PART),
            (&mut self.usual_credit, USUAL_IDLE_PART),
        ] {
            *credit += (part - self.idle) * passed.as_secs_f64();
            *credit = credit.min(part * LONGEST_CREDIT.as_secs_f64());
        }
    }

    pub(crate) fn set_idle(&mut self, part: f64) {
        self.idle = part;
    }

    /// When some credit will no longer be negative, unless too much is idle for that.
    fn paid_off_at(&self, credit: f64, part: f64) -> Option<Instant> {
        if credit >= 0.0 {
            return self.at;
        }
        let wait = Duration::try_from_secs_f64(credit / (self.idle - part)).ok()?;
        // A second more, so that rounding cannot leave it just short.
        self.at?
            .checked_add(wait.saturating_add(Duration::from_secs(1)))
    }

    /// Whether a request that has waited `since` then may save up. The error is when it may, if that is known.
    pub(crate) fn check(&self, since: Instant) -> Result<(), Option<Instant>> {
        let as_usual = self.paid_off_at(self.usual_credit, USUAL_IDLE_PART);
        let after_long_wait = self
            .paid_off_at(self.credit, IDLE_PART)
            .zip(since.checked_add(LONG_WAIT));
        let ready = earlier(
            as_usual,
            after_long_wait.map(|(paid_off, waited)| paid_off.max(waited)),
        );
        if ready.is_some() && ready == self.at {
            return Ok(());
        }
        Err(ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_spent_until_the_average_is_back_and_comes_back_sooner_after_a_long_wait() {
        let long_ago = Instant::now();
        let origin = long_ago + LONG_WAIT;
        let after = |seconds| origin + Duration::from_secs(seconds);
        let mut budget = IdleBudget::default();
        budget.advance(origin);
        assert_eq!(budget.check(origin), Ok(()));
        budget.set_idle(0.5);
        budget.advance(after(6));
        assert_eq!(budget.check(long_ago), Err(None));
        budget.set_idle(0.0);
        for (since, seconds) in [(long_ago, 75), (origin, 150)] {
            let ready = budget.check(since).unwrap_err().unwrap();
            assert!((after(seconds)..after(seconds + 2)).contains(&ready));
            budget.advance(ready);
            assert_eq!(budget.check(since), Ok(()));
        }
    }
}
