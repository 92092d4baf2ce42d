//! Telling the members that use their open offers from those that only return them.
//!
//! One round's open offers are watched at a time. If they all end and the member has launched
//! nothing, it is backed off. The scan sees all of this in the snapshots, so answers pay nothing.

use std::time::{Duration, Instant};

use crate::resources::Sign;

#[derive(Debug, Clone, Default)]
pub(crate) struct BackOff {
    /// The round whose open offers are watched.
    watched: Option<u64>,
    /// How many of those the views hold.
    outstanding: u32,
    /// When its latest period ends, and how long that is.
    period: Option<(Instant, Duration)>,
}

impl BackOff {
    pub(crate) const DEFAULT_PERIOD: Duration = Duration::from_secs(30);
    const LONGEST_PERIOD: Duration = Duration::from_secs(365 * 24 * 3600);

    #[inline]
    pub(crate) fn is_in_force(&self, now: Instant) -> bool {
        self.period.is_some_and(|(until, _)| now < until)
    }

    /// Notes that a round has made open offers to the member. Returns whether they are watched.
    pub(super) fn watch(&mut self, round: u64) -> bool {
        *self.watched.get_or_insert(round) == round
    }

    /// Notes that an open offer of `round` came or went. Returns whether the last watched one went.
    #[inline]
    pub(super) fn count_offer(&mut self, round: u64, sign: Sign) -> bool {
        if self.watched != Some(round) {
            return false;
        }
        self.outstanding = self.outstanding.wrapping_add_signed(sign.of(1) as i32);
        self.outstanding == 0
    }

    pub(super) fn has_returned_all(&self) -> bool {
        self.watched.is_some() && self.outstanding == 0
    }

    /// For an offer that ended through no fault of the member's.
    pub(super) fn stop_watching(&mut self) {
        (self.watched, self.outstanding) = (None, 0);
    }

    /// Backs the member off, for twice as long as the last time. Returns until when.
    pub(super) fn begin(&mut self, first: Duration, now: Instant) -> Option<Instant> {
        self.stop_watching();
        if !self.is_in_force(now) {
            let length = self
                .period
                .map_or(first, |(_, last)| (last * 2).min(Self::LONGEST_PERIOD));
            self.period = now.checked_add(length).map(|until| (until, length));
        }
        self.period.map(|(until, _)| until)
    }
}
