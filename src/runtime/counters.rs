//! Counts of what has happened.
//!
//! A counter that every accept raised would be the one cache line that all threads fight over. So
//! each thread counts its answers in a stripe of its own, and a reader adds the stripes up.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::agent::{Notice, OfferError, RescindCause};

const STRIPES: usize = 32;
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
    /// The same, for each cause that has come up.
    pub rescinds_by_cause: Vec<(RescindCause, u64)>,
    /// Accepts, launches and commits that succeeded. `accept_all` counts once for each offer.
    pub accepts: u64,
    /// Offers declined.
    pub declines: u64,
    /// Tasks launched.
    pub launches: u64,
    /// Tasks and executors released.
    pub releases: u64,
    /// Tasks that the embedder was asked to end.
    pub evictions: u64,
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
    /// Accepts refused because they named no offer, one twice, several agents or roles, or part of a gang.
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
    rescinds: [AtomicU64; RescindCause::ALL.len()],
    evictions: AtomicU64,
    swap_conflicts: AtomicU64,
    dropped_grants: AtomicU64,
    stale: AtomicU64,
    not_outstanding: AtomicU64,
    not_yours: AtomicU64,
    malformed: AtomicU64,
    reports: AtomicU64,
}

#[derive(Default)]
struct Stripe {
    accepts: AtomicU64,
    declines: AtomicU64,
    launches: AtomicU64,
    releases: AtomicU64,
}

/// All relaxed: these order nothing.
#[derive(Default)]
pub(super) struct AtomicCounters {
    counts: CachePadded<Counts>,
    stripes: Box<[CachePadded<Stripe>; STRIPES]>,
    /// A ring of samples, and the time that they count from.
    recent: OnceLock<(Instant, Box<[Sample]>)>,
}

fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

impl AtomicCounters {
    pub(super) fn count_conflict(&self) {
        self.counts.swap_conflicts.fetch_add(1, Relaxed);
    }

    #[inline]
    fn stripe(&self) -> &Stripe {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static STRIPE: usize = THREADS.fetch_add(1, Relaxed));
        &self.stripes[STRIPE.with(|stripe| *stripe) % STRIPES]
    }

    #[inline]
    pub(super) fn count_accept(&self, launches: usize) {
        let stripe = self.stripe();
        stripe.accepts.fetch_add(1, Relaxed);
        stripe.launches.fetch_add(launches as u64, Relaxed);
    }

    #[inline]
    pub(super) fn count_decline(&self) {
        self.stripe().declines.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(super) fn count_release(&self) {
        self.stripe().releases.fetch_add(1, Relaxed);
    }

    pub(super) fn count_evictions(&self, evictions: usize) {
        self.counts.evictions.fetch_add(evictions as u64, Relaxed);
    }

    pub(super) fn count_dropped_grant(&self) {
        self.counts.dropped_grants.fetch_add(1, Relaxed);
    }

    pub(super) fn count_refused_report(&self) {
        self.counts.reports.fetch_add(1, Relaxed);
    }

    pub(super) fn count_notices(&self, notices: &[Notice]) {
        for notice in notices {
            if let Notice::Rescind { rescind, .. } = notice {
                self.counts.rescinds[rescind.cause as usize].fetch_add(1, Relaxed);
            }
        }
    }

    pub(super) fn count_rejection(&self, refused: &OfferError) {
        let count = match refused {
            OfferError::Stale { .. } => &self.counts.stale,
            OfferError::NotOutstanding(_) | OfferError::TooLate(_) => &self.counts.not_outstanding,
            OfferError::NotYours(_) => &self.counts.not_yours,
            OfferError::NoOffers
            | OfferError::Repeated(_)
            | OfferError::Mixed(..)
            | OfferError::PartOfGang(_) => &self.counts.malformed,
        };
        count.fetch_add(1, Relaxed);
    }

    pub(super) fn count_round(
        &self,
        number: u64,
        offers: usize,
        requested: Instant,
        [waited, took]: [Duration; 2],
    ) {
        let empty = || {
            (
                requested,
                (0..RECENT_ROUNDS).map(|_| Sample::default()).collect(),
            )
        };
        let (origin, ring) = self.recent.get_or_init(empty);
        let sample = &ring[number as usize % RECENT_ROUNDS];
        sample
            .requested
            .store(nanos(requested.saturating_duration_since(*origin)), Relaxed);
        sample.waited.store(nanos(waited), Relaxed);
        sample.took.store(nanos(took), Relaxed);
        self.counts.offers.fetch_add(offers as u64, Relaxed);
        self.counts.rounds.store(number, Relaxed);
    }

    pub(super) fn read(&self, waiting_calls: usize, backlog: usize) -> Counters {
        let counts = &self.counts;
        let striped = |count: fn(&Stripe) -> &AtomicU64| {
            self.stripes
                .iter()
                .map(|stripe| count(stripe).load(Relaxed))
                .sum()
        };
        let by_cause = RescindCause::ALL
            .iter()
            .zip(&counts.rescinds)
            .map(|((cause, ..), count)| (*cause, count.load(Relaxed)));
        let rescinds_by_cause: Vec<_> = by_cause.filter(|(_, count)| *count > 0).collect();
        Counters {
            rounds: counts.rounds.load(Relaxed),
            offers: counts.offers.load(Relaxed),
            rescinds: rescinds_by_cause.iter().map(|(_, count)| count).sum(),
            rescinds_by_cause,
            accepts: striped(|stripe| &stripe.accepts),
            declines: striped(|stripe| &stripe.declines),
            launches: striped(|stripe| &stripe.launches),
            releases: striped(|stripe| &stripe.releases),
            evictions: counts.evictions.load(Relaxed),
            swap_conflicts: counts.swap_conflicts.load(Relaxed),
            dropped_grants: counts.dropped_grants.load(Relaxed),
            rejected_stale: counts.stale.load(Relaxed),
            rejected_not_outstanding: counts.not_outstanding.load(Relaxed),
            rejected_not_yours: counts.not_yours.load(Relaxed),
            rejected_malformed: counts.malformed.load(Relaxed),
            rejected_reports: counts.reports.load(Relaxed),
            waiting_calls,
            backlog,
        }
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

impl Counters {
    /// The refusals, each under the name of its cause.
    pub(super) fn rejections(&self) -> [(&'static str, u64); 5] {
        [
            ("stale", self.rejected_stale),
            ("not_outstanding", self.rejected_not_outstanding),
            ("not_yours", self.rejected_not_yours),
            ("malformed", self.rejected_malformed),
            ("reports", self.rejected_reports),
        ]
    }
}
