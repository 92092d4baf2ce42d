//! The percentiles of a distribution, as the JSON gives them.

use serde::{Deserialize, Serialize};

/// All are 0 if there are no samples.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Percentiles {
    pub(crate) samples: u64,
    pub(crate) p50: f64,
    #[serde(default)]
    pub(crate) p90: f64,
    #[serde(default)]
    pub(crate) p95: f64,
    pub(crate) p99: f64,
    pub(crate) max: f64,
}
