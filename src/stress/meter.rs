//! What a run has measured so far.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::FixedState;

use super::audit::Violations;
use super::calls::{Calls, MICROSECOND, MILLISECOND, Timings};
use super::outcome::{Figure, Pace};
use super::timeline::Timeline;
use crate::{Offer, Round};

#[derive(Default)]
pub(super) struct Meter {
    /// The run's own clock, which stands still for set-up, warm-up and audits.
    pub(super) timed: Duration,
    pub(super) rounds: u64,
    pub(super) offers: u64,
    pub(super) rescinded: u64,
    pub(super) swap_conflicts: u64,
    pub(super) digest: u64,
    pub(super) round: Timings,
    /// Scan, plan and commit.
    pub(super) phases: [Timings; 3],
    pub(super) in_rounds: Duration,
    pub(super) planning: Duration,
    pub(super) reoffer: Timings,
    pub(super) calls: Calls,
    pub(super) violations: Violations,
    pub(super) timeline: Timeline,
    pub(super) figures: Vec<Figure>,
    pub(super) setup_rss_bytes: Option<u64>,
}

impl Meter {
    /// `took` includes the receipt of the events.
    pub(super) fn count_round(&mut self, round: &Round, took: Duration) {
        self.rounds += 1;
        self.round.record(took);
        self.in_rounds += took;
        self.planning += round.plan;
        let times = [round.scan, round.plan, round.commit];
        for (phase, time) in self.phases.iter_mut().zip(times) {
            phase.record(time);
        }
    }

    /// The digest is a sum, so it does not depend on the order of a round's offers.
    pub(super) fn count_offer(&mut self, offer: &Offer) {
        let bag = offer.resources();
        let amounts = ["cpus", "mem", "disk", "gpus"].map(|name| bag.scalar(name));
        let who = (offer.framework(), offer.role().as_str());
        let what = (offer.agent(), amounts, bag.ranges("ports").count());
        let hash = FixedState::default().hash_one((self.rounds, who, what));
        self.digest = self.digest.wrapping_add(hash);
        self.offers += 1;
    }

    pub(super) fn note(&mut self, name: &str, label: &str, value: f64, unit: &str) {
        self.figures.push(Figure {
            name: name.to_owned(),
            label: label.to_owned(),
            value,
            unit: unit.to_owned(),
        });
    }

    pub(super) fn per_second(&self, count: u64) -> f64 {
        ratio(count as f64, self.timed.as_secs_f64())
    }

    pub(super) fn pace(&self) -> Pace {
        let all = self.calls.all();
        Pace {
            offers_per_second: self.per_second(self.offers),
            calls_per_second: self.per_second(self.calls.made),
            round_ms: self.round.percentiles(MILLISECOND),
            call_us: all.percentiles(MICROSECOND),
            call_us_by_kind: self.calls.by_kind(),
            call_curve: all.curve(),
        }
    }
}

/// 0 of nothing, since JSON has no NaN.
pub(super) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
