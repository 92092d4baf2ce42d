//! What a run has measured so far.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::FixedState;

use super::calls::{Calls, MICROSECOND, MILLISECOND, Timings};
use super::timeline::{Mark, Timeline};
use crate::stress::audit::Violations;
use crate::stress::output::outcome::{Figure, Pace};
use crate::stress::output::units::ratio;
use apportion::{Metrics, Offer, Round};

#[derive(Default)]
pub(crate) struct Meter {
    /// The run's own clock, which stands still for set-up, warm-up and audits.
    pub(crate) timed: Duration,
    pub(crate) rounds: u64,
    pub(crate) offers: u64,
    /// Tasks, in the workloads that are there to place them.
    pub(crate) launched: u64,
    pub(crate) rescinded: u64,
    pub(crate) swap_conflicts: u64,
    pub(crate) digest: u64,
    pub(crate) round: Timings,
    /// Scan, plan and commit.
    pub(crate) phases: [Timings; 3],
    pub(crate) in_rounds: Duration,
    pub(crate) planning: Duration,
    /// The rounds' own time, and the part of it that no other thread could have taken.
    pub(crate) in_phases: Duration,
    pub(crate) serial: Duration,
    pub(crate) reoffer: Timings,
    pub(crate) request_to_offer: Timings,
    pub(crate) calls: Calls,
    pub(crate) violations: Violations,
    pub(crate) timeline: Timeline,
    pub(crate) figures: Vec<Figure>,
    pub(crate) setup_rss_bytes: Option<u64>,
}

impl Meter {
    /// `took` includes the receipt of the events.
    pub(crate) fn count_round(&mut self, round: &Round, took: Duration) {
        self.rounds += 1;
        self.round.record(took);
        self.in_rounds += took;
        self.planning += round.plan;
        let times = [round.scan, round.plan, round.commit];
        self.in_phases += times.iter().sum();
        self.serial += round.serial_time;
        for (phase, time) in self.phases.iter_mut().zip(times) {
            phase.record(time);
        }
    }

    /// The digest is a sum, so it does not depend on the order of a round's offers.
    pub(crate) fn count_offer(&mut self, offer: &Offer) {
        let bag = offer.resources();
        let amounts = ["cpus", "mem", "disk", "gpus"].map(|name| bag.scalar(name));
        let who = (offer.framework(), offer.role().as_str());
        let what = (offer.agent(), amounts, bag.ranges("ports").count());
        let hash = FixedState::default().hash_one((self.rounds, who, what));
        self.digest = self.digest.wrapping_add(hash);
        self.offers += 1;
    }

    /// For threads that race, whose digest cannot be reproduced anyway. It is counted on the clock,
    /// so the offer's id stands for what it holds.
    #[inline]
    pub(crate) fn count_racing_offer(&mut self, offer: &Offer) {
        let hash = FixedState::default().hash_one((self.rounds, offer.id()));
        self.digest = self.digest.wrapping_add(hash);
        self.offers += 1;
    }

    /// Adds a point to the timeline.
    pub(crate) fn plot(&mut self, metrics: &Metrics) {
        let mark = Mark {
            timed: self.timed,
            offers: self.offers,
            rounds: self.rounds,
            in_rounds: self.in_rounds,
        };
        self.timeline.plot(mark, metrics);
    }

    /// Adds a figure that only this workload measures.
    pub(crate) fn note(&mut self, name: &str, label: &str, value: f64, unit: &str) {
        self.figures.push(Figure {
            name: name.to_owned(),
            label: label.to_owned(),
            value,
            unit: unit.to_owned(),
        });
    }

    pub(crate) fn note_median(&mut self, name: &str, label: &str, times: &Timings) {
        self.note(name, label, times.at(0.5, MILLISECOND), "ms");
    }

    pub(crate) fn per_second(&self, count: u64) -> f64 {
        ratio(count as f64, self.timed.as_secs_f64())
    }

    pub(crate) fn pace(&self) -> Pace {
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
