//! The result of one run. These types are the JSON format, so a key may be added but never changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::percentiles::Percentiles;
use super::tasks::Tasks;

pub(crate) const FORMAT_VERSION: u64 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) format_version: u64,
    pub(crate) workload: String,
    pub(crate) agents: usize,
    pub(crate) frameworks: usize,
    pub(crate) roles: usize,
    pub(crate) threads: usize,
    pub(crate) clients: usize,
    pub(crate) seed: u64,
    pub(crate) rate: Option<f64>,
    pub(crate) placement: Option<String>,
    #[serde(default)]
    pub(crate) files: Files,
    #[serde(default)]
    pub(crate) policy: PolicyRecord,
    #[serde(default)]
    pub(crate) cluster_total: BTreeMap<String, f64>,
    pub(crate) interrupted: bool,
    pub(crate) timed_seconds: f64,
    pub(crate) rounds: u64,
    pub(crate) offers: u64,
    pub(crate) accepted: u64,
    pub(crate) declined: u64,
    pub(crate) rescinded: u64,
    pub(crate) stale_rejected: u64,
    pub(crate) swap_conflicts: u64,
    pub(crate) violations: u64,
    pub(crate) violation_examples: Vec<String>,
    pub(crate) offers_digest: String,
    #[serde(flatten)]
    pub(crate) pace: Pace,
    pub(crate) scan_ms: Percentiles,
    pub(crate) plan_ms: Percentiles,
    pub(crate) commit_ms: Percentiles,
    pub(crate) plan_share: f64,
    /// `None` in a result of the first release.
    pub(crate) serial_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tasks_per_second: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offers_per_task: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) request_to_offer_ms: Option<Percentiles>,
    pub(crate) reoffer_ms: Percentiles,
    pub(crate) setup_rss_bytes: Option<u64>,
    pub(crate) peak_rss_bytes: Option<u64>,
    pub(crate) cpu: String,
    pub(crate) cores: usize,
    pub(crate) profile: String,
    pub(crate) malloc: String,
    pub(crate) figures: Vec<Figure>,
    pub(crate) notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) one_queue: Option<Pace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) plain_loop_gain: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) repeat: Option<Repeat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tasks: Option<Tasks>,
    #[serde(skip)]
    pub(crate) tasks_csv: Vec<u8>,
    pub(crate) shares: Vec<Share>,
    pub(crate) timeline: Vec<Point>,
}

impl Outcome {
    pub(crate) fn forget_memory(&mut self) {
        (self.setup_rss_bytes, self.peak_rss_bytes) = (None, None);
        self.timeline
            .iter_mut()
            .for_each(|point| point.rss_bytes = None);
    }
}

/// The names of the files that a run was given.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Files {
    pub(crate) cluster: Option<String>,
    pub(crate) tasks: Option<String>,
    pub(crate) policy: Option<String>,
}

/// The weights and quota of a run's policy file, by role.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PolicyRecord {
    pub(crate) weights: BTreeMap<String, f64>,
    pub(crate) quota: BTreeMap<String, QuotaRecord>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct QuotaRecord {
    pub(crate) guarantees: BTreeMap<String, f64>,
    pub(crate) limits: BTreeMap<String, f64>,
}

/// What a search for the smallest cluster found, under one policy and placement.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Smallest {
    pub(crate) goal: String,
    pub(crate) policy: Option<String>,
    pub(crate) placement: Option<String>,
    pub(crate) agents: Option<usize>,
}

/// The figures that direct calls and one queue are compared by.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Pace {
    pub(crate) offers_per_second: f64,
    pub(crate) calls_per_second: f64,
    pub(crate) round_ms: Percentiles,
    pub(crate) call_us: Percentiles,
    pub(crate) call_us_by_kind: BTreeMap<String, Percentiles>,
    pub(crate) call_curve: Vec<Quantile>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Quantile {
    pub(crate) quantile: f64,
    pub(crate) us: f64,
}

/// Something that only some workloads measure.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Figure {
    pub(crate) name: String,
    pub(crate) label: String,
    pub(crate) value: f64,
    pub(crate) unit: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Repeat {
    pub(crate) count: usize,
    pub(crate) spread: BTreeMap<String, Spread>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub(crate) median: f64,
    pub(crate) min: f64,
    pub(crate) max: f64,
}

impl Spread {
    /// The median of an even number of values is the higher of the middle two.
    pub(crate) fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        Some(Self {
            min: *values.first()?,
            max: *values.last()?,
            median: values[values.len() / 2],
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Share {
    pub(crate) role: String,
    pub(crate) weight: f64,
    pub(crate) dominant_share: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Point {
    pub(crate) seconds: f64,
    pub(crate) offers_per_second: f64,
    pub(crate) round_ms: f64,
    pub(crate) rss_bytes: Option<u64>,
    pub(crate) used: BTreeMap<String, f64>,
    pub(crate) offered: BTreeMap<String, f64>,
}
