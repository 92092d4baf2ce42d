//! How a run went over time, in a bounded number of points.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::host;
use crate::stress::output::outcome::{Point, Share};
use crate::stress::output::units::ratio;
use apportion::{Metrics, Quantities};

const MOST_POINTS: usize = 200;
const ROLES_LISTED: usize = 20;

/// A run's totals at one moment. A point shows the difference between two.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    pub(crate) timed: Duration,
    pub(crate) offers: u64,
    pub(crate) rounds: u64,
    pub(crate) in_rounds: Duration,
}

pub(crate) struct Timeline {
    pub(crate) points: Vec<Point>,
    pub(crate) shares: Vec<Share>,
    last: Mark,
    interval: Duration,
    due: Instant,
}

impl Default for Timeline {
    fn default() -> Self {
        Self {
            points: Vec::new(),
            shares: Vec::new(),
            last: Mark::default(),
            interval: Duration::from_millis(40),
            due: Instant::now(),
        }
    }
}

/// Each resource's part of `total`.
pub(crate) fn fractions(part: &Quantities, total: &Quantities) -> BTreeMap<String, f64> {
    let of = |name| part.get(name).unwrap_or_default().to_f64();
    let fractions = total
        .iter()
        .map(|(name, all)| (name.to_owned(), ratio(of(name), all.to_f64())));
    fractions.collect()
}

pub(crate) fn dominant_share(part: &Quantities, total: &Quantities) -> f64 {
    fractions(part, total).into_values().fold(0.0, f64::max)
}

impl Timeline {
    /// The cluster's figures, if a point is due. They cost a pass over every agent, so they are
    /// kept to a twentieth of the time.
    pub(crate) fn metrics_if_due(&mut self, read: impl FnOnce() -> Metrics) -> Option<Metrics> {
        let began = Instant::now();
        let metrics = (began >= self.due).then(read)?;
        self.due = began + self.interval.max(20 * began.elapsed());
        Some(metrics)
    }

    /// Adds a point for the time since the last one.
    pub(crate) fn plot(&mut self, mark: Mark, metrics: &Metrics) {
        let last = std::mem::replace(&mut self.last, mark);
        let in_rounds = (mark.in_rounds - last.in_rounds).as_secs_f64();
        self.points.push(Point {
            seconds: mark.timed.as_secs_f64(),
            offers_per_second: ratio(
                (mark.offers - last.offers) as f64,
                (mark.timed - last.timed).as_secs_f64(),
            ),
            round_ms: ratio(in_rounds * 1e3, (mark.rounds - last.rounds) as f64),
            rss_bytes: host::rss_bytes(),
            used: fractions(&metrics.used, &metrics.total),
            offered: fractions(&metrics.offered, &metrics.total),
        });
        if self.points.len() > MOST_POINTS {
            self.points = self.points.drain(..).step_by(2).collect();
            self.interval *= 2;
        }
        self.shares = shares(metrics);
    }
}

/// The roles at even steps from the largest share to the smallest.
fn shares(metrics: &Metrics) -> Vec<Share> {
    let with_members = metrics
        .roles
        .iter()
        .filter(|role| !role.frameworks.is_empty());
    let mut all: Vec<_> = with_members
        .map(|role| (dominant_share(&role.held, &metrics.total), role))
        .collect();
    all.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let listed = all.len().min(ROLES_LISTED);
    let picked = (0..listed).map(|step| all[step * (all.len() - 1) / (listed - 1).max(1)]);
    picked
        .map(|(dominant_share, role)| Share {
            role: role.role.to_string(),
            weight: role.weight,
            dominant_share,
        })
        .collect()
}
