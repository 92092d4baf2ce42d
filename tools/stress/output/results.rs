//! The runs of one command, to and from JSON.

use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::outcome::{FORMAT_VERSION, Outcome, Smallest};
use super::what_if::WhatIf;
use crate::files::read_text;
use crate::stress::error::{Result, StressError};

/// What one run, or each run of a sweep, measured. It prints as a summary, and parses from JSON.
#[derive(Debug, Clone)]
pub(crate) struct Results {
    /// Never empty.
    pub(crate) runs: Vec<Outcome>,
    pub(crate) smallest: Vec<Smallest>,
}

#[derive(Serialize, Deserialize)]
struct Sweep {
    format_version: u64,
    workload: String,
    violations: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    smallest_for: Vec<Smallest>,
    /// Worked out from the runs, for readers of the JSON.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    what_ifs: Vec<serde_json::Value>,
    runs: Vec<Outcome>,
}

/// Enough to tell which of the shapes a file has.
#[derive(Deserialize)]
struct Header {
    format_version: u64,
    runs: Option<serde::de::IgnoredAny>,
}

impl Results {
    /// Reads what [`Self::to_json`] wrote. The path `-` means standard input.
    ///
    /// # Errors
    /// If the file is unreadable, is no result, or has a later format.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let text = read_text(path).map_err(StressError::new)?;
        text.parse()
            .map_err(|error| StressError::new(format!("{}: {error}", path.display())))
    }

    /// One JSON object. That of a sweep lists each run under `runs`.
    pub(crate) fn to_json(&self) -> String {
        let json = match &self.runs[..] {
            [only] if self.smallest.is_empty() => serde_json::to_string_pretty(only),
            runs => serde_json::to_string_pretty(&Sweep {
                format_version: FORMAT_VERSION,
                workload: runs[0].workload.clone(),
                violations: self.violations(),
                smallest_for: self.smallest.clone(),
                what_ifs: (WhatIf::all(runs).iter().filter(|_| runs[0].tasks.is_some()))
                    .map(WhatIf::to_json)
                    .collect(),
                runs: runs.to_vec(),
            }),
        };
        json.expect("every key is text")
    }

    /// How often the auditor found a guarantee broken.
    pub(crate) fn violations(&self) -> u64 {
        self.runs
            .iter()
            .map(|run| run.violations)
            .fold(0, u64::saturating_add)
    }

    /// Whether a search for the smallest cluster found none.
    pub(crate) fn missed_goal(&self) -> bool {
        self.smallest.iter().any(|search| search.agents.is_none())
    }

    /// A row for each run of each copy of a trace's tasks, if the options asked for them.
    pub(crate) fn tasks_csv(&self) -> &[u8] {
        &self.runs[0].tasks_csv
    }
}

impl FromStr for Results {
    type Err = StressError;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause: &dyn std::fmt::Display| {
            StressError::new(format!(
                "this is not what `apportion stress --json` prints: {cause}"
            ))
        };
        let header: Header = serde_json::from_str(text).map_err(|error| refuse(&error))?;
        if header.format_version != FORMAT_VERSION {
            return Err(StressError::new(format!(
                "the result has format version {}, and this release reads version {FORMAT_VERSION}",
                header.format_version
            )));
        }
        let read = match header.runs {
            Some(_) => {
                serde_json::from_str(text).map(|sweep: Sweep| (sweep.runs, sweep.smallest_for))
            }
            None => serde_json::from_str(text).map(|only| (vec![only], Vec::new())),
        };
        match read.map_err(|error| refuse(&error))? {
            (runs, _) if runs.is_empty() => Err(refuse(&"it lists no runs")),
            (runs, smallest) => Ok(Self { runs, smallest }),
        }
    }
}
