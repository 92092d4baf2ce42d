//! Counts of what has happened. Only rounds and rare outcomes are counted: a counter that every
//! accept raised would be the one cache line that all threads fight over.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::{Allocator, Round};
use crate::OfferError;
use crate::agent::Notice;

const RECENT_ROUNDS: usize = 1024;
const RECENT: Duration = Duration::from_secs(3600);

/// Totals since the allocator was built.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Rounds that were not halted.
    pub rounds: u64,
    /// Offers made.
    pub offers: u64,
    /// Offers rescinded, whether or not the receiver had seen them.
    pub rescinds: u64,
    /// Swaps that lost to another and were tried again.
    pub swap_conflicts: u64,
    /// Planned grants that a concurrent change kept from becoming offers.
    pub dropped_grants: u64,
    /// Calls refused because an offer or claim was stale.
    pub rejected_stale: u64,
    /// Calls refused because an offer had already ended.
    pub rejected_not_outstanding: u64,
    /// Calls refused because an offer was another framework's.
    pub rejected_not_yours: u64,
    /// Accepts refused because they named no offer, one twice, or several agents or roles.
    pub rejected_malformed: u64,
    /// Agents' reports that were refused.
    pub rejected_reports: u64,
    /// Calls that are waiting for the ledger now.
    pub waiting_calls: usize,
    /// Events that are unread now.
    pub backlog: usize,
}

/// A duration over the last hour's rounds, or the last 1,024 if those are fewer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Percentiles {
    /// How many rounds it covers.
    pub count: usize,
    /// That of the latest round.
    pub last: Duration,
    /// The median.
    pub p50: Duration,
    /// The 90th percentile.
    pub p90: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The longest.
    pub max: Duration,
}

/// Nanoseconds. A reader may mix two rounds in one sample, which statistics can bear.
#[derive(Default)]
struct Sample {
    requested: AtomicU64,
    waited: AtomicU64,
    took: AtomicU64,
}

#[derive(Default)]
struct Counts {
    rounds: AtomicU64,
    offers: AtomicU64,
    rescinds: AtomicU64,
    swap_conflicts: AtomicU64,
    dropped_grants: AtomicU64,
    stale: AtomicU64,
    not_outstanding: AtomicU64,
    not_yours: AtomicU64,
    malformed: AtomicU64,
    reports: AtomicU64,
}

/// All relaxed: these order nothing.
#[derive(Default)]
pub(super) struct Tallies {
    counts: CachePadded<Counts>,
    /// A ring of samples, and the time that they count from.
    recent: OnceLock<(Instant, Box<[Sample]>)>,
}

fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

impl Tallies {
    pub(super) fn count_conflict(&self) {
        self.counts.swap_conflicts.fetch_add(1, Relaxed);
    }

    pub(super) fn count_dropped_grants(&self, grants: usize) {
        self.counts.dropped_grants.fetch_add(grants as u64, Relaxed);
    }

    pub(super) fn count_refused_report(&self) {
        self.counts.reports.fetch_add(1, Relaxed);
    }

    pub(super) fn count_notices(&self, notices: &[Notice]) {
        let rescinds = notices
            .iter()
            .filter(|notice| matches!(notice, Notice::Rescind { .. }));
        self.counts
            .rescinds
            .fetch_add(rescinds.count() as u64, Relaxed);
    }

    pub(super) fn count_rejection(&self, refused: &OfferError) {
        let count = match refused {
            OfferError::Stale { .. } => &self.counts.stale,
            OfferError::NotOutstanding(_) => &self.counts.not_outstanding,
            OfferError::NotYours(_) => &self.counts.not_yours,
            OfferError::NoOffers | OfferError::Repeated(_) | OfferError::Mixed(..) => {
                &self.counts.malformed
            }
        };
        count.fetch_add(1, Relaxed);
    }

    pub(super) fn count_round(&self, round: &Round, requested: Instant, waited: Duration) {
        if round.halted.is_some() {
            return;
        }
        let empty = || {
            (
                requested,
                (0..RECENT_ROUNDS).map(|_| Sample::default()).collect(),
            )
        };
        let (origin, ring) = self.recent.get_or_init(empty);
        let sample = &ring[round.number as usize % RECENT_ROUNDS];
        sample
            .requested
            .store(nanos(requested.saturating_duration_since(*origin)), Relaxed);
        sample.waited.store(nanos(waited), Relaxed);
        sample
            .took
            .store(nanos(round.scan + round.plan + round.commit), Relaxed);
        self.counts.offers.fetch_add(round.offers as u64, Relaxed);
        self.counts.rounds.store(round.number, Relaxed);
    }

    /// How long recent rounds took, and how long they waited to start.
    pub(super) fn round_times(&self) -> [Percentiles; 2] {
        let Some((origin, ring)) = self.recent.get() else {
            return Default::default();
        };
        let since = nanos(origin.elapsed().saturating_sub(RECENT));
        let newest_first = (1..=self.counts.rounds.load(Relaxed))
            .rev()
            .take(RECENT_ROUNDS);
        let samples = newest_first.map(|number| &ring[number as usize % RECENT_ROUNDS]);
        let recent = samples.filter(|sample| sample.requested.load(Relaxed) >= since);
        let (took, waited) = recent
            .map(|each| (each.took.load(Relaxed), each.waited.load(Relaxed)))
            .unzip();
        [took, waited].map(Percentiles::of)
    }
}

impl Percentiles {
    fn of(mut newest_first: Vec<u64>) -> Self {
        let Some(last) = newest_first.first().copied().map(Duration::from_nanos) else {
            return Self::default();
        };
        newest_first.sort_unstable();
        let count = newest_first.len();
        let at = |percent: usize| {
            Duration::from_nanos(newest_first[(count * percent).div_ceil(100) - 1])
        };
        Self {
            count,
            last,
            p50: at(50),
            p90: at(90),
            p99: at(99),
            max: at(100),
        }
    }
}

impl Allocator {
    /// Reads the counters, in constant time. Lock-free.
    pub fn counters(&self) -> Counters {
        let counts = &self.shared.tallies.counts;
        Counters {
            rounds: counts.rounds.load(Relaxed),
            offers: counts.offers.load(Relaxed),
            rescinds: counts.rescinds.load(Relaxed),
            swap_conflicts: counts.swap_conflicts.load(Relaxed),
            dropped_grants: counts.dropped_grants.load(Relaxed),
            rejected_stale: counts.stale.load(Relaxed),
            rejected_not_outstanding: counts.not_outstanding.load(Relaxed),
            rejected_not_yours: counts.not_yours.load(Relaxed),
            rejected_malformed: counts.malformed.load(Relaxed),
            rejected_reports: counts.reports.load(Relaxed),
            waiting_calls: self.shared.ledger.waiting_calls(),
            backlog: self.shared.stream.backlog(),
        }
    }
}
