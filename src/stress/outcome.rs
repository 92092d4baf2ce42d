//! The result of one run. These types are the JSON format, so a key may be added but never changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(super) const FORMAT_VERSION: u64 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) format_version: u64,
    pub(super) workload: String,
    pub(super) agents: usize,
    pub(super) frameworks: usize,
    pub(super) roles: usize,
    pub(super) threads: usize,
    pub(super) clients: usize,
    pub(super) seed: u64,
    pub(super) rate: Option<f64>,
    pub(super) interrupted: bool,
    pub(super) timed_seconds: f64,
    pub(super) rounds: u64,
    pub(super) offers: u64,
    pub(super) accepted: u64,
    pub(super) declined: u64,
    pub(super) rescinded: u64,
    pub(super) stale_rejected: u64,
    pub(super) swap_conflicts: u64,
    pub(super) violations: u64,
    pub(super) violation_examples: Vec<String>,
    pub(super) offers_digest: String,
    #[serde(flatten)]
    pub(super) pace: Pace,
    pub(super) scan_ms: Percentiles,
    pub(super) plan_ms: Percentiles,
    pub(super) commit_ms: Percentiles,
    pub(super) plan_share: f64,
    pub(super) reoffer_ms: Percentiles,
    pub(super) setup_rss_bytes: Option<u64>,
    pub(super) peak_rss_bytes: Option<u64>,
    pub(super) cpu: String,
    pub(super) cores: usize,
    pub(super) profile: String,
    pub(super) malloc: String,
    pub(super) figures: Vec<Figure>,
    pub(super) notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) one_queue: Option<Pace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) plain_loop_gain: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) repeat: Option<Repeat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tasks: Option<Tasks>,
    pub(super) shares: Vec<Share>,
    pub(super) timeline: Vec<Point>,
}

/// The figures that direct calls and one queue are compared by.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Pace {
    pub(super) offers_per_second: f64,
    pub(super) calls_per_second: f64,
    pub(super) round_ms: Percentiles,
    pub(super) call_us: Percentiles,
    pub(super) call_us_by_kind: BTreeMap<String, Percentiles>,
    pub(super) call_curve: Vec<Quantile>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Percentiles {
    pub(super) samples: u64,
    pub(super) p50: f64,
    pub(super) p99: f64,
    pub(super) max: f64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Quantile {
    pub(super) quantile: f64,
    pub(super) us: f64,
}

/// Something that only some workloads measure.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Figure {
    pub(super) name: String,
    pub(super) label: String,
    pub(super) value: f64,
    pub(super) unit: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Repeat {
    pub(super) count: usize,
    pub(super) spread: BTreeMap<String, Spread>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Spread {
    pub(super) median: f64,
    pub(super) min: f64,
    pub(super) max: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Share {
    pub(super) role: String,
    pub(super) weight: f64,
    pub(super) dominant_share: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Point {
    pub(super) seconds: f64,
    pub(super) offers_per_second: f64,
    pub(super) round_ms: f64,
    pub(super) rss_bytes: Option<u64>,
    pub(super) used: BTreeMap<String, f64>,
    pub(super) offered: BTreeMap<String, f64>,
}

/// What became of a task list. Times are simulated.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Tasks {
    pub(super) total: usize,
    pub(super) finished: usize,
    pub(super) unplaceable: usize,
    /// Above 0 only if the run was cut short.
    pub(super) unfinished: usize,
    pub(super) rounded_gpu_tasks: usize,
    pub(super) speedup: Option<f64>,
    pub(super) all_at_once: bool,
    pub(super) simulated_seconds: f64,
    pub(super) wait_seconds: Percentiles,
    pub(super) utilisation: BTreeMap<String, Load>,
    pub(super) fragmented: BTreeMap<String, Load>,
    pub(super) roles: Vec<RoleTasks>,
    pub(super) longest_waits: Vec<Wait>,
    pub(super) unplaceable_examples: Vec<Wait>,
    pub(super) history: Vec<Moment>,
}

/// A part of the cluster, from 0 to 1. The mean is over time.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Load {
    pub(super) mean: f64,
    pub(super) peak: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct RoleTasks {
    pub(super) role: String,
    pub(super) total: usize,
    pub(super) finished: usize,
    pub(super) unplaceable: usize,
    pub(super) wait_seconds: Percentiles,
    pub(super) dominant_share: Load,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Wait {
    pub(super) task: String,
    pub(super) role: String,
    pub(super) resources: String,
    pub(super) seconds: f64,
    pub(super) reasons: Vec<Cause>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Cause {
    pub(super) kind: String,
    pub(super) agents: usize,
    pub(super) text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Moment {
    pub(super) seconds: f64,
    pub(super) waiting: usize,
    pub(super) used: BTreeMap<String, f64>,
    pub(super) shares: BTreeMap<String, f64>,
}
