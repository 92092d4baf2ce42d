//! Kubernetes gives dates, and the allocator takes instants.

use std::time::{Instant, SystemTime};

/// One moment, in both forms.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Clock {
    pub(crate) instant: Instant,
    pub(crate) date: SystemTime,
}

impl Clock {
    pub(crate) fn now() -> Self {
        Self {
            instant: Instant::now(),
            date: SystemTime::now(),
        }
    }

    /// Of something that has happened, so no later than `now`, even if the API server's clock is ahead.
    pub(super) fn instant_of(self, date: SystemTime, now: Instant) -> Instant {
        let age = self.date_of(now).duration_since(date).unwrap_or_default();
        now.checked_sub(age).unwrap_or(now)
    }

    pub(super) fn date_of(self, instant: Instant) -> SystemTime {
        self.date + instant.saturating_duration_since(self.instant)
    }
}
