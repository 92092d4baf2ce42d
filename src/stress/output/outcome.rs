//! The result of one run. These types are the JSON format, so a key may be added but never changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
    pub(crate) shares: Vec<Share>,
    pub(crate) timeline: Vec<Point>,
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

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Percentiles {
    pub(crate) samples: u64,
    pub(crate) p50: f64,
    pub(crate) p99: f64,
    pub(crate) max: f64,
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

/// What became of a task list. Times are simulated.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Tasks {
    pub(crate) total: usize,
    pub(crate) finished: usize,
    pub(crate) unplaceable: usize,
    /// Above 0 only if the run was cut short.
    pub(crate) unfinished: usize,
    pub(crate) rounded_gpu_tasks: usize,
    pub(crate) speedup: Option<f64>,
    pub(crate) all_at_once: bool,
    pub(crate) simulated_seconds: f64,
    pub(crate) wait_seconds: Percentiles,
    pub(crate) utilisation: BTreeMap<String, Load>,
    pub(crate) fragmented: BTreeMap<String, Load>,
    pub(crate) roles: Vec<RoleTasks>,
    pub(crate) longest_waits: Vec<Wait>,
    pub(crate) unplaceable_examples: Vec<Wait>,
    pub(crate) history: Vec<Moment>,
}

/// A part of the cluster, from 0 to 1. The mean is over time.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Load {
    pub(crate) mean: f64,
    pub(crate) peak: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RoleTasks {
    pub(crate) role: String,
    pub(crate) total: usize,
    pub(crate) finished: usize,
    pub(crate) unplaceable: usize,
    pub(crate) wait_seconds: Percentiles,
    pub(crate) dominant_share: Load,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub(crate) task: String,
    pub(crate) role: String,
    pub(crate) resources: String,
    pub(crate) seconds: f64,
    pub(crate) reasons: Vec<Cause>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Cause {
    pub(crate) kind: String,
    pub(crate) agents: usize,
    pub(crate) text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub(crate) seconds: f64,
    pub(crate) waiting: usize,
    pub(crate) used: BTreeMap<String, f64>,
    pub(crate) shares: BTreeMap<String, f64>,
}
