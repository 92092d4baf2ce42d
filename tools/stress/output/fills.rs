//! Runs of `--fill` as tables and curves. Their figures are means over the seeds, as in the paper
//! that they are compared with.

use super::outcome::Spread;
use super::tasks::{FillPoint, Tasks};
use super::units::{count, number, percent};
use super::what_if::WhatIf;
use crate::table::Table;

/// Placements differ in the second decimal.
pub(crate) fn exact_percent(part: f64) -> String {
    format!("{:.2}%", part * 100.0)
}

impl Tasks {
    /// The end of the curve, if the run is a fill.
    pub(crate) fn filled(&self) -> Option<FillPoint> {
        self.fill_curve.last().copied()
    }

    pub(crate) fn fill_table(&self, end: FillPoint) -> Table {
        let rows = [
            ("GPUs asked for", percent(end.load)),
            ("GPUs allocated", exact_percent(end.allocated)),
            ("GPUs fragmented", exact_percent(end.fragmented)),
            ("Tasks", count(self.total as u64)),
            ("  dropped", count(self.unplaceable as u64)),
        ];
        Table::new(
            &["Fill", ""],
            rows.map(|(name, value)| vec![name.to_owned(), value]),
        )
    }
}

impl WhatIf<'_> {
    /// One figure against the arriving load, both in percent.
    pub(crate) fn fill_curve(&self, of: fn(&FillPoint) -> f64) -> Vec<(f64, f64)> {
        let points = self
            .tasks()
            .map(|tasks| tasks.fill_curve.len())
            .min()
            .unwrap_or(0);
        let mean = |at: usize, of: fn(&FillPoint) -> f64| {
            self.mean(|tasks| Some(of(&tasks.fill_curve[at]) * 100.0))
        };
        (0..points)
            .filter_map(|at| mean(at, |point| point.load).zip(mean(at, of)))
            .collect()
    }
}

/// A row for each what-if.
pub(crate) fn overview(what_ifs: &[WhatIf]) -> Table {
    let row = |what_if: &WhatIf| {
        let allocated = what_if.spread(|tasks| tasks.gpus_allocated);
        let part = |part: Option<f64>| part.map_or(String::new(), exact_percent);
        vec![
            what_if.label.clone(),
            part(what_if.mean(|tasks| tasks.gpus_allocated)),
            part(allocated.map(|Spread { min, .. }| min)),
            part(allocated.map(|Spread { max, .. }| max)),
            part(what_if.mean(|tasks| Some(tasks.filled()?.fragmented))),
            what_if
                .mean(|tasks| Some(tasks.unplaceable as f64))
                .map_or(String::new(), number),
        ]
    };
    Table::new(
        &[
            "What if",
            "GPUs allocated",
            "least",
            "most",
            "fragmented",
            "tasks dropped",
        ],
        what_ifs.iter().map(row),
    )
}
