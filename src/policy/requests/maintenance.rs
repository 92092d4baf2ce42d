//! Planned maintenance, on the clock of the rounds.

use std::time::{Duration, Instant, SystemTime};

use crate::agent::Unavailability;

/// Ties dates to instants. Maintenance is planned by the first, and calls give the second.
#[derive(Debug, Clone, Copy)]
pub(crate) struct WallClock {
    instant: Instant,
    /// The nanoseconds since the Unix epoch at that instant.
    nanos: i128,
}

/// When an agent is down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Window {
    pub(super) start: Instant,
    pub(super) end: Option<Instant>,
}

fn nanos(duration: Duration) -> i128 {
    duration.as_nanos() as i128
}

impl WallClock {
    pub(crate) fn new(instant: Instant, date: SystemTime) -> Self {
        let since_epoch = date.duration_since(SystemTime::UNIX_EPOCH);
        let nanos = since_epoch.map_or_else(|before| -nanos(before.duration()), nanos);
        Self { instant, nanos }
    }

    /// What is left of some maintenance at `now`, unless it is over or too far away to count.
    pub(super) fn window(&self, planned: Unavailability, now: Instant) -> Option<Window> {
        let passed = nanos(now.saturating_duration_since(self.instant))
            - nanos(self.instant.saturating_duration_since(now));
        let until_start = i128::from(planned.start_nanos()) - (self.nanos + passed);
        let until_end = planned
            .duration()
            .map(|duration| until_start + nanos(duration));
        if until_end.is_some_and(|until_end| until_end <= 0) {
            return None;
        }
        let after =
            |wait: i128| now.checked_add(Duration::from_nanos(wait.max(0).try_into().ok()?));
        Some(Window {
            start: after(until_start)?,
            end: until_end.and_then(after),
        })
    }
}

impl Window {
    /// The first time, from `time` on, at which a task can run for `duration`.
    pub(super) fn clear_from(&self, time: Instant, duration: Duration) -> Option<Instant> {
        if self.start.saturating_duration_since(time) >= duration {
            return Some(time);
        }
        Some(self.end?.max(time))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_starts_in_time_to_end_before_the_window_or_after_it() {
        let origin = Instant::now();
        let at = |seconds| origin + Duration::from_secs(seconds);
        let clock = WallClock::new(at(50), SystemTime::UNIX_EPOCH + Duration::from_secs(1050));
        let planned = Unavailability::new(1_100_000_000_000, Some(Duration::from_secs(20)));
        let window = clock.window(planned, origin).unwrap();
        for (time, expected) in [(0, 0), (90, 90), (91, 120), (110, 120), (130, 130)] {
            assert_eq!(
                window.clear_from(at(time), Duration::from_secs(10)),
                Some(at(expected))
            );
        }
        assert_eq!(clock.window(planned, at(120)), None);

        let for_ever = clock
            .window(Unavailability::new(i64::MIN, None), origin)
            .unwrap();
        assert_eq!(for_ever.clear_from(origin, Duration::from_secs(1)), None);
    }
}
