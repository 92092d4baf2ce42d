//! The goal of `--smallest-for`: a percentile of the waits, and the most that it may be.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::error::{Result, StressError};
use super::output::tasks::{Tasks, WaitsOfAll};
use super::output::units::seconds;

/// A bound on a percentile of a trace's waits. It parses from text such as `p95=5min`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Goal {
    /// Its place in [`WaitsOfAll::NAMES`].
    percentile: usize,
    most: Duration,
}

impl Goal {
    pub(super) fn is_met_by(&self, tasks: &Tasks) -> bool {
        tasks.waits().seconds()[self.percentile] <= self.most.as_secs_f64()
    }
}

impl FromStr for Goal {
    type Err = StressError;

    fn from_str(text: &str) -> Result<Self> {
        let names = WaitsOfAll::NAMES;
        let parts = text.split_once('=').and_then(|(name, time)| {
            let percentile = names
                .iter()
                .position(|each| each.eq_ignore_ascii_case(name.trim()))?;
            Some((percentile, time.trim()))
        });
        let (percentile, time) = parts.ok_or_else(|| {
            StressError::new(format_args!(
                "write one of {}, then = and a time, as in p95=5min",
                names.join(", ")
            ))
        })?;
        let most = humantime::parse_duration(time).map_err(StressError::new)?;
        Ok(Self { percentile, most })
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, most) = (
            WaitsOfAll::NAMES[self.percentile],
            seconds(self.most.as_secs_f64()),
        );
        write!(f, "the {name} wait within {most}")
    }
}
