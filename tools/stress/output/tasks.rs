//! What became of a task list. These types are part of the JSON format, so a key may be added but
//! never changed. Times are simulated.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::percentiles::Percentiles;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Tasks {
    pub(crate) total: usize,
    pub(crate) finished: usize,
    pub(crate) unplaceable: usize,
    /// Those of them that more agents would hold.
    #[serde(default)]
    pub(crate) unplaceable_for_size: usize,
    /// Above 0 only if the run was cut short, or is a fill.
    pub(crate) unfinished: usize,
    pub(crate) rounded_gpu_tasks: usize,
    #[serde(default)]
    pub(crate) requests: bool,
    /// Of copies.
    #[serde(default)]
    pub(crate) evictions: usize,
    /// Each resource times the seconds for which evicted copies had held it.
    #[serde(default)]
    pub(crate) lost_work: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fill: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) gpus_allocated: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) fill_curve: Vec<FillPoint>,
    pub(crate) speedup: Option<f64>,
    pub(crate) all_at_once: bool,
    pub(crate) group_by: Option<String>,
    pub(crate) simulated_seconds: f64,
    /// Of the tasks that started.
    pub(crate) wait_seconds: Percentiles,
    pub(crate) wait_seconds_of_all: Option<WaitsOfAll>,
    #[serde(default)]
    pub(crate) total_wait_seconds: f64,
    /// These three are of the tasks that started.
    pub(crate) mean_wait_seconds: Option<f64>,
    pub(crate) slowdown: Option<f64>,
    pub(crate) wait_seconds_of_widest: Option<Percentiles>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) logged: Option<LoggedWaits>,
    /// What earmarks kept idle.
    #[serde(default)]
    pub(crate) earmarked: BTreeMap<String, Load>,
    pub(crate) utilisation: BTreeMap<String, Load>,
    #[serde(default)]
    pub(crate) asked: BTreeMap<String, Load>,
    pub(crate) fragmented: BTreeMap<String, Load>,
    pub(crate) roles: Vec<RoleTasks>,
    pub(crate) longest_waits: Vec<Wait>,
    pub(crate) unplaceable_examples: Vec<Wait>,
    pub(crate) history: Vec<Moment>,
}

impl Tasks {
    pub(crate) fn waits(&self) -> WaitsOfAll {
        let estimate = || WaitsOfAll::estimated(self.wait_seconds, self.total);
        self.wait_seconds_of_all.unwrap_or_else(estimate)
    }

    /// The resource with the highest peak.
    pub(crate) fn busiest_resource(&self) -> Option<(&String, &Load)> {
        self.utilisation
            .iter()
            .max_by(|(_, a), (_, b)| a.peak.total_cmp(&b.peak))
    }
}

/// Percentiles in which a task that never started waited longer than any other, so that leaving
/// tasks out cannot improve them. One that falls on such a task is `None`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct WaitsOfAll {
    pub(crate) p50: Option<f64>,
    pub(crate) p90: Option<f64>,
    pub(crate) p95: Option<f64>,
    pub(crate) p99: Option<f64>,
    pub(crate) max: Option<f64>,
}

impl WaitsOfAll {
    pub(crate) const NAMES: [&str; 5] = ["p50", "p90", "p95", "p99", "max"];
    /// The place of the percentile that stands for all, where there is room for one.
    pub(crate) const P95: usize = 2;

    /// In the order of [`Self::NAMES`], with infinity for never.
    pub(crate) fn seconds(self) -> [f64; 5] {
        [self.p50, self.p90, self.p95, self.p99, self.max].map(|wait| wait.unwrap_or(f64::INFINITY))
    }

    /// For a result of the first release, which has only p50, p99 and the longest of the tasks
    /// that started. The others are not a number.
    fn estimated(started: Percentiles, tasks: usize) -> Self {
        let if_reached =
            |percent: u64, wait| (started.samples * 100 >= tasks as u64 * percent).then_some(wait);
        Self {
            p50: if_reached(50, started.p50),
            p90: if_reached(90, f64::NAN),
            p95: if_reached(95, f64::NAN),
            p99: if_reached(99, started.p99),
            max: if_reached(100, started.max),
        }
    }
}

/// The waits that a task list records, of the tasks for which it gives both an arrival and a start.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct LoggedWaits {
    pub(crate) mean_wait_seconds: f64,
    pub(crate) slowdown: f64,
    pub(crate) wait_seconds: Percentiles,
}

/// A moment of a fill. Each figure is a part of all GPUs.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct FillPoint {
    /// What the tasks so far have asked for.
    pub(crate) load: f64,
    pub(crate) allocated: f64,
    /// What is free, and a typical task could not use.
    pub(crate) fragmented: f64,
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
    #[serde(default)]
    pub(crate) evictions: usize,
    pub(crate) wait_seconds: Percentiles,
    pub(crate) wait_seconds_of_all: Option<WaitsOfAll>,
    pub(crate) dominant_share: Load,
}

impl RoleTasks {
    pub(crate) fn waits(&self) -> WaitsOfAll {
        let estimate = || WaitsOfAll::estimated(self.wait_seconds, self.total);
        self.wait_seconds_of_all.unwrap_or_else(estimate)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub(crate) task: String,
    pub(crate) role: String,
    pub(crate) resources: String,
    pub(crate) seconds: f64,
    #[serde(flatten)]
    pub(crate) why: Why,
}

/// Why a task waited, or never started.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Why {
    pub(crate) reasons: Vec<Cause>,
    /// The resources that it could not get.
    pub(crate) short: Vec<String>,
    /// The task that a reason names, if any.
    pub(crate) in_the_way: String,
    /// How many younger tasks started before it.
    pub(crate) passed_by: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Cause {
    pub(crate) kind: String,
    pub(crate) agents: usize,
    pub(crate) text: String,
}

/// The highest value of each figure from this moment until the next.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub(crate) seconds: f64,
    pub(crate) waiting: usize,
    pub(crate) used: BTreeMap<String, f64>,
    #[serde(default)]
    pub(crate) gpus_asked: f64,
    pub(crate) shares: BTreeMap<String, f64>,
}
