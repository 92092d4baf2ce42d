//! Telling the members that use their open offers from those that only return them.
//!
//! One round's open offers are watched at a time. If they all end and the member has launched
//! nothing, it is backed off for offers of those sizes. So declining leftovers does not cost it its
//! turn at something larger. The scan sees all of this in the snapshots, so answers pay nothing.

use std::time::{Duration, Instant};

use super::Sizes;
use crate::resources::{Resources, Sign};

#[derive(Debug, Clone, Default)]
pub(crate) struct BackOff {
    /// The round whose open offers are watched.
    watched: Option<u64>,
    /// How many of those the views hold.
    outstanding: u32,
    /// When its latest period ends, and how long that is.
    period: Option<(Instant, Duration)>,
    /// The sizes of the watched offers, and of all that it has returned since it last launched.
    offered: Sizes,
    declined: Sizes,
}

impl BackOff {
    pub(crate) const DEFAULT_PERIOD: Duration = Duration::from_secs(30);
    const LONGEST_PERIOD: Duration = Duration::from_secs(365 * 24 * 3600);

    #[inline]
    pub(crate) fn is_in_force(&self, now: Instant) -> bool {
        self.period.is_some_and(|(until, _)| now < until)
    }

    /// The sizes that it is backed off for, if it is.
    #[inline]
    pub(crate) fn declined(&self, now: Instant) -> Option<&Sizes> {
        self.is_in_force(now).then_some(&self.declined)
    }

    #[inline]
    pub(crate) fn applies_to(&self, bag: &Resources, now: Instant) -> bool {
        self.declined(now)
            .is_some_and(|declined| declined.covers(bag))
    }

    pub(crate) fn until(&self) -> Option<Instant> {
        self.period.map(|(until, _)| until)
    }

    /// Notes that a round has made open offers to the member. Returns whether they are watched.
    pub(super) fn watch(&mut self, round: u64, sizes: &Sizes) -> bool {
        if self.watched.is_none() {
            self.watched = Some(round);
            self.offered.clone_from(sizes);
        }
        self.watched == Some(round)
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

    /// Backs the member off, for twice as long as the last time, and perhaps for offers of any size.
    /// Returns until when.
    pub(super) fn begin(
        &mut self,
        first: Duration,
        is_for_any_size: bool,
        now: Instant,
    ) -> Option<Instant> {
        match is_for_any_size {
            true => self.declined = Sizes::unlimited(),
            false => self.declined.join(&self.offered),
        }
        self.stop_watching();
        if !self.is_in_force(now) {
            let length = self
                .period
                .map_or(first, |(_, last)| (last * 2).min(Self::LONGEST_PERIOD));
            self.period = now.checked_add(length).map(|until| (until, length));
        }
        self.until()
    }
}
