//! Counting and timing calls. Each thread has its own tally, and they are merged afterwards.

use std::collections::BTreeMap;
use std::mem::take;
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use crate::stress::output::outcome::Quantile;
use crate::stress::output::percentiles::Percentiles;
use apportion::OfferError;

/// Two readings of the clock cost a good part of a decline. A prime, so that the samples do not
/// fall on the same places in every chunk of offers.
pub(crate) const SAMPLE_EVERY: u8 = 31;
pub(crate) const MICROSECOND: Duration = Duration::from_micros(1);
pub(crate) const MILLISECOND: Duration = Duration::from_millis(1);

/// Durations, to within one percent.
#[derive(Clone)]
pub(crate) struct Timings(Histogram<u64>);

impl Default for Timings {
    fn default() -> Self {
        Self(Histogram::new(2).expect("two digits are a valid precision"))
    }
}

impl Timings {
    pub(crate) fn record(&mut self, time: Duration) {
        let nanos = time.as_nanos().min(1 << 60) as u64;
        self.0.record(nanos).expect("the histogram grows");
    }

    fn absorb(&mut self, other: &Self) {
        self.0.add(&other.0).expect("the histogram grows");
    }

    pub(crate) fn at(&self, quantile: f64, unit: Duration) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / unit.as_nanos() as f64
    }

    pub(crate) fn percentiles(&self, unit: Duration) -> Percentiles {
        Percentiles {
            samples: self.0.len(),
            p50: self.at(0.5, unit),
            p90: self.at(0.9, unit),
            p95: self.at(0.95, unit),
            p99: self.at(0.99, unit),
            max: self.at(1.0, unit),
        }
    }

    /// The curve of the distribution, as far into the tail as the samples reach.
    pub(crate) fn curve(&self) -> Vec<Quantile> {
        let tails = (1..=20).map(|step| 10_f64.powf(f64::from(-step) / 4.0));
        let reached = tails.take_while(|tail| tail * self.0.len() as f64 >= 1.0);
        let point = |tail| Quantile {
            quantile: 1.0 - tail,
            us: self.at(1.0 - tail, MICROSECOND),
        };
        reached.map(point).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    Accept,
    AcceptAll,
    Acknowledge,
    AddAgent,
    AddFramework,
    Claim,
    Commit,
    CommitAll,
    Decline,
    Estimate,
    Launch,
    Operate,
    Release,
    RemoveAgent,
    RemoveFramework,
    Report,
    Request,
    ReregisterAgent,
    Revive,
    Suppress,
    Withdraw,
}

/// In the order of [`Call`].
const NAMES: [&str; 21] = [
    "accept",
    "accept_all",
    "acknowledge",
    "add_agent",
    "add_framework",
    "claim",
    "commit",
    "commit_all",
    "decline",
    "estimate",
    "launch",
    "operate",
    "release",
    "remove_agent",
    "remove_framework",
    "report",
    "request",
    "reregister_agent",
    "revive",
    "suppress",
    "withdraw",
];

/// The times at which an open loop makes its calls, however late the last one ended.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub(crate) next: Instant,
    pub(crate) interval: Duration,
}

impl Schedule {
    /// Waits until the next call is due, and returns when that was.
    pub(crate) fn wait(&mut self) -> Instant {
        // A sleep overshoots, and the overshoot would count as the call's latency.
        const SPIN: Duration = Duration::from_micros(300);
        let due = self.next;
        while let Some(left) = due.checked_duration_since(Instant::now()) {
            match left.checked_sub(SPIN) {
                Some(long) => thread::sleep(long),
                None => std::hint::spin_loop(),
            }
        }
        self.next += self.interval;
        due
    }
}

#[derive(Clone, Default)]
pub(crate) struct Calls {
    /// Of each kind, how many to let pass before the next sample.
    to_skip: [u8; NAMES.len()],
    pub(crate) made: u64,
    timings: [Timings; NAMES.len()],
    pub(crate) schedule: Option<Schedule>,
    pub(crate) accepted: u64,
    pub(crate) declined: u64,
    pub(crate) stale: u64,
}

impl Calls {
    /// Counts a call that is about to be made, and returns its start if it is to be timed.
    #[inline]
    pub(crate) fn begin(&mut self, call: Call) -> Option<Instant> {
        let to_skip = &mut self.to_skip[call as usize];
        let sampled = *to_skip == 0;
        *to_skip = if sampled { SAMPLE_EVERY } else { *to_skip } - 1;
        self.made += 1;
        match &mut self.schedule {
            Some(schedule) => Some(schedule.wait()),
            None => sampled.then(Instant::now),
        }
    }

    /// Returns the end of a call that was timed.
    #[inline]
    pub(crate) fn end(&mut self, call: Call, began: Option<Instant>) -> Option<Instant> {
        let (began, ended) = (began?, Instant::now());
        self.timings[call as usize].record(ended - began);
        Some(ended)
    }

    #[inline]
    pub(crate) fn time<Out>(&mut self, call: Call, make: impl FnOnce() -> Out) -> Out {
        let began = self.begin(call);
        let out = make();
        self.end(call, began);
        out
    }

    pub(crate) fn count_refusal(&mut self, refusal: &OfferError) {
        self.stale += u64::from(matches!(refusal, OfferError::Stale { .. }));
    }

    /// Empties this tally into another. It keeps its memory, and its place between two samples.
    pub(crate) fn move_into(&mut self, sum: &mut Self) {
        for (own, sum) in self.timings.iter_mut().zip(&mut sum.timings) {
            if !own.0.is_empty() {
                sum.absorb(own);
                own.0.reset();
            }
        }
        sum.made += take(&mut self.made);
        sum.accepted += take(&mut self.accepted);
        sum.declined += take(&mut self.declined);
        sum.stale += take(&mut self.stale);
    }

    pub(crate) fn forget_timings(&mut self) {
        self.timings = Default::default();
    }

    pub(crate) fn all(&self) -> Timings {
        let mut all = Timings::default();
        self.timings.iter().for_each(|kind| all.absorb(kind));
        all
    }

    pub(crate) fn by_kind(&self) -> BTreeMap<String, Percentiles> {
        let timed = NAMES
            .iter()
            .zip(&self.timings)
            .filter(|(_, kind)| !kind.0.is_empty());
        timed
            .map(|(&name, kind)| (name.to_owned(), kind.percentiles(MICROSECOND)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_loop_charges_a_stall_to_the_calls_that_it_delayed() {
        let mut calls = Calls {
            schedule: Some(Schedule {
                next: Instant::now(),
                interval: MICROSECOND,
            }),
            ..Calls::default()
        };
        calls.time(Call::Accept, || thread::sleep(20 * MILLISECOND));
        calls.time(Call::Decline, || ());
        assert!(calls.by_kind()["decline"].p50 > 19_000.0);
    }

    #[test]
    fn a_closed_loop_counts_every_call_and_times_a_sample() {
        let mut calls = Calls::default();
        (0..310).for_each(|_| calls.time(Call::Suppress, || ()));
        assert_eq!(calls.made, 310);
        assert_eq!(calls.by_kind()["suppress"].samples, 10);
    }
}
