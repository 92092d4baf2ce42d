//! Filters: what frameworks have refused on an agent, and until when.

use std::time::{Duration, Instant};

use super::trie::Trie;
use super::{Holder, ParseError};
use crate::Resources;

/// How long a framework does not want to see again what it returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Refusal(Duration);

impl Refusal {
    /// Sets no filter.
    pub const NONE: Self = Self(Duration::ZERO);
    /// Five seconds, which Mesos assumes when a framework does not say.
    pub const DEFAULT: Self = Self(Duration::from_secs(5));
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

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

/// Gives each holder's present generation, or `None` once it is gone. Revive raises it, which
/// kills every older filter without touching an agent.
pub(crate) trait Generations: Fn(Holder) -> Option<u64> {}

impl<Lookup: Fn(Holder) -> Option<u64>> Generations for Lookup {}

#[derive(Debug, Clone)]
pub(crate) struct Filter {
    pub(crate) holder: Holder,
    pub(super) generation: u64,
    pub(super) until: Instant,
    pub(super) refused: Resources,
}

impl Filter {
    fn is_live(&self, now: Instant, generation: Option<u64>) -> bool {
        self.until > now && generation.is_some_and(|present| self.generation >= present)
    }

    fn key(holder: Holder) -> u64 {
        holder.seat.slot.into()
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Filters {
    by_seat: Trie<Filter>,
    /// A bit for each seat that may have a filter, modulo 64. Most lookups end here.
    seats: u64,
    /// Filters to add before the next sweep. Sweeping on every add would cost them all each time.
    until_sweep: u32,
}

impl Filters {
    const FEWEST_ADDS_PER_SWEEP: u32 = 8;

    fn bit(holder: Holder) -> u64 {
        1 << (Filter::key(holder) % 64)
    }

    /// Until when `holder` refuses `bag`, if it does.
    #[inline]
    pub(crate) fn blocks(
        &self,
        holder: Holder,
        generation: u64,
        bag: &Resources,
        now: Instant,
    ) -> Option<Instant> {
        if self.seats & Self::bit(holder) == 0 {
            return None;
        }
        self.by_seat
            .get(Filter::key(holder))
            .filter(|filter| filter.holder == holder && filter.is_live(now, Some(generation)))
            .filter(|filter| filter.refused.contains(bag))
            .map(|filter| filter.until)
            .max()
    }

    pub(crate) fn live(
        &self,
        now: Instant,
        generations: impl Generations,
    ) -> impl Iterator<Item = &Filter> {
        let all = self.by_seat.iter().map(|(_, filter)| filter);
        all.filter(move |filter| filter.is_live(now, generations(filter.holder)))
    }

    /// Dead filters never outnumber the live ones of the last sweep by more than a few.
    pub(super) fn add(&mut self, filter: Filter, now: Instant, generations: impl Generations) {
        if self.until_sweep == 0 {
            self.sweep(now, generations);
        }
        self.until_sweep -= 1;
        self.seats |= Self::bit(filter.holder);
        self.by_seat.insert(Filter::key(filter.holder), filter);
    }

    fn sweep(&mut self, now: Instant, generations: impl Generations) {
        let before = std::mem::take(self);
        let live: Vec<&Filter> = before.live(now, generations).collect();
        self.until_sweep = (live.len() as u32).max(Self::FEWEST_ADDS_PER_SWEEP);
        for filter in &live {
            self.seats |= Self::bit(filter.holder);
        }
        if live.len() == before.by_seat.iter().count() {
            return self.by_seat = before.by_seat.clone();
        }
        let keyed = live
            .iter()
            .map(|&filter| (Filter::key(filter.holder), filter.clone()));
        self.by_seat = keyed.collect::<Vec<_>>().into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::{FrameworkId, SeatId};

    fn filter(slot: u32, generation: u64, until: Instant) -> Filter {
        let (framework, seat) = (
            FrameworkId { slot, tenancy: 0 },
            SeatId { slot, tenancy: 0 },
        );
        Filter {
            holder: Holder { framework, seat },
            generation,
            until,
            refused: "cpus:2;mem:64".parse().unwrap(),
        }
    }

    #[test]
    fn one_live_filter_of_the_holder_must_contain_the_whole_bag() {
        let now = Instant::now();
        let until = now + Duration::from_secs(1);
        let mut filters = Filters::default();
        filters.add(filter(1, 3, until), now, |_| Some(3));
        let blocks = |slot, generation, bag: &str, at| {
            filters.blocks(
                filter(slot, 0, until).holder,
                generation,
                &bag.parse().unwrap(),
                at,
            )
        };
        assert_eq!(blocks(1, 3, "cpus:1", now), Some(until));
        assert_eq!(blocks(1, 3, "cpus:2;mem:65", now), None);
        assert_eq!(blocks(65, 3, "cpus:1", now), None);
        assert_eq!(blocks(1, 4, "cpus:1", now), None);
        assert_eq!(blocks(1, 3, "cpus:1", until), None);
    }

    #[test]
    fn dead_filters_do_not_pile_up_and_live_ones_outlast_sweeps() {
        let now = Instant::now();
        let until = now + Refusal::LONGEST;
        let mut filters = Filters::default();
        let lasting = filter(9, u64::MAX, until);
        filters.add(lasting.clone(), now, |_| Some(0));
        for generation in 0..1000 {
            filters.add(filter(1, generation, until), now, |_| Some(generation));
            assert!(filters.by_seat.iter().count() <= 9);
            assert_eq!(
                filters.blocks(lasting.holder, 0, &lasting.refused, now),
                Some(until)
            );
        }
    }
}
