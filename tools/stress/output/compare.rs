//! What changed between two results.

use std::fmt;

use super::answers::tables;
use super::outcome::Outcome;
use super::results::Results;
use super::score::Score;
use super::units::{MEBIBYTE, number};
use super::what_if::WhatIf;
use crate::stress::error::{Result, StressError};
use crate::table::{Table, printable};

/// Memory moves by this much from run to run, so a smaller change is not judged.
const MEMORY_NOISE: f64 = 4.0 * MEBIBYTE;
/// The same for a trace, whose logs grow in larger steps.
const TRACE_MEMORY_NOISE: f64 = 32.0 * MEBIBYTE;
/// The speed of a trace that is over sooner than this is not judged.
const SHORTEST_TRACE_SECONDS: f64 = 1.0;

/// Two results of the same workload, figure by figure, and two traces role by role. It prints as tables.
#[derive(Debug, Clone)]
pub(crate) struct Comparison {
    pairs: Vec<(Outcome, Outcome)>,
    /// Of two traces, the waits side by side, role by role.
    side_by_side: String,
    threshold: Option<f64>,
}

/// What must agree for the figures of two runs to mean the same.
fn load(run: &Outcome) -> String {
    let Outcome {
        workload,
        agents,
        frameworks,
        roles,
        ..
    } = run;
    let mut load =
        format!("{workload} with {agents} agents, {frameworks} frameworks and {roles} roles");
    load.extend(run.rate.map(|rate| format!(", {rate} calls a second")));
    if let Some(tasks) = &run.tasks {
        // How many tasks a fill takes depends on its seed.
        load += &match tasks.fill {
            Some(part) => format!(", filled to {part}"),
            None => format!(", {} tasks", tasks.total),
        };
        load.extend(
            tasks
                .speedup
                .map(|speedup| format!(" sped up {speedup} times")),
        );
        load.extend(tasks.all_at_once.then_some(" all at once"));
    }
    load.extend(run.placement.as_ref().map(|_| ", with requests"));
    printable(&load)
}

struct Change {
    old: f64,
    new: Score,
    /// The wait is of the tasks that started, and fewer did.
    is_flattered: bool,
}

impl Change {
    fn percent(&self) -> f64 {
        if self.old == self.new.value {
            0.0
        } else {
            (self.new.value / self.old - 1.0) * 100.0
        }
    }

    fn percent_worse(&self) -> f64 {
        if self.new.more_is_better {
            -self.percent()
        } else {
            self.percent()
        }
    }
}

fn changes(old_run: &Outcome, new_run: &Outcome) -> impl Iterator<Item = Change> {
    let (olds, is_trace) = (old_run.scores(), new_run.tasks.is_some());
    let is_brief = old_run.timed_seconds.min(new_run.timed_seconds) < SHORTEST_TRACE_SECONDS;
    let unplaceable = |run: &Outcome| run.tasks.as_ref().map(|tasks| tasks.unplaceable);
    let runs_fewer = unplaceable(new_run) > unplaceable(old_run);
    new_run.scores().into_iter().filter_map(move |mut new| {
        let old = olds.iter().find(|old| old.name == new.name)?.value;
        let is_noise = match &*new.name {
            "peak_rss_bytes" if is_trace => new.value - old < TRACE_MEMORY_NOISE,
            "peak_rss_bytes" => new.value - old < MEMORY_NOISE,
            name => is_trace && is_brief && !name.starts_with("tasks."),
        };
        new.is_judged &= !is_noise;
        let is_flattered = runs_fewer && new.name.starts_with("tasks.wait_seconds");
        Some(Change {
            old,
            new,
            is_flattered,
        })
    })
}

fn side_by_side(old: &Results, new: &Results) -> String {
    let sides = [("old", old), ("new", new)]
        .into_iter()
        .flat_map(|(side, results)| {
            let all = WhatIf::all(&results.runs);
            let is_alone = all.len() == 1;
            all.into_iter().map(move |mut what_if| {
                what_if.label = if is_alone {
                    side.to_owned()
                } else {
                    format!("{side}, {}", what_if.label)
                };
                what_if
            })
        });
    let what_ifs: Vec<_> = sides.collect();
    let inputs = [("Old", old), ("New", new)].map(|(side, results)| {
        let first = &results.runs[0];
        printable(&format!("{side}: {}. {}", load(first), first.inputs())) + "\n"
    });
    let tables = tables(&what_ifs, &what_ifs).into_iter();
    inputs.concat() + &tables.map(|table| format!("\n{table}")).collect::<String>()
}

impl Comparison {
    /// With a `threshold`, a figure that is worse by more than that many percent is a regression.
    ///
    /// # Errors
    /// If the results are of different workloads or sizes, or the threshold is negative. Without a
    /// threshold, any two traces can be compared.
    pub(crate) fn new(old: &Results, new: &Results, threshold: Option<f64>) -> Result<Self> {
        if threshold.is_some_and(|percent| !(percent.is_finite() && percent >= 0.0)) {
            return Err(StressError::new(
                "the threshold must be a percentage of at least 0",
            ));
        }
        let pairs: Vec<_> = old
            .runs
            .iter()
            .cloned()
            .zip(new.runs.iter().cloned())
            .collect();
        let (old_runs, new_runs) = (old.runs.len(), new.runs.len());
        let mut loads = pairs.iter().map(|(old, new)| (load(old), load(new)));
        let mismatch = match loads.find(|(old, new)| old != new) {
            Some((old, new)) => Some(format!("workloads: the old is {old}; the new is {new}")),
            None => (old_runs != new_runs)
                .then(|| format!("sweeps: the old has {old_runs} runs, and the new {new_runs}")),
        };
        let are_traces = old
            .runs
            .iter()
            .chain(&new.runs)
            .all(|run| run.tasks.is_some());
        let is_what_if = are_traces && threshold.is_none();
        if let Some(mismatch) = mismatch.as_ref().filter(|_| !is_what_if) {
            return Err(StressError::new(format_args!(
                "the results are of different {mismatch}"
            )));
        }
        let is_paired = !is_what_if || mismatch.is_none() && old_runs == 1;
        Ok(Self {
            pairs: if is_paired { pairs } else { Vec::new() },
            side_by_side: if are_traces {
                side_by_side(old, new)
            } else {
                String::new()
            },
            threshold,
        })
    }

    fn is_regression(&self, change: &Change) -> bool {
        change.new.is_judged
            && self
                .threshold
                .is_some_and(|percent| change.percent_worse() > percent)
    }

    /// How many figures are past the threshold. A new run with a violation counts too.
    pub(crate) fn regressions(&self) -> usize {
        let count = |(old, new): &(Outcome, Outcome)| {
            let is_broken = self.threshold.is_some() && new.violations > 0;
            changes(old, new)
                .filter(|change| self.is_regression(change))
                .count()
                + usize::from(is_broken)
        };
        self.pairs.iter().map(count).sum()
    }

    fn table(&self, old: &Outcome, new: &Outcome) -> Table {
        let rows = changes(old, new).map(|change| {
            let verdict = match change.percent_worse() {
                _ if self.is_regression(&change) => "REGRESSION",
                0.05.. => "worse",
                ..-0.05 if change.is_flattered => "but fewer tasks ran",
                ..-0.05 => "better",
                _ => "",
            };
            let percent = format!("{:+.1}%", change.percent());
            vec![
                change.new.name,
                number(change.old),
                number(change.new.value),
                percent,
                verdict.to_owned(),
            ]
        });
        let violations = vec![
            "violations".to_owned(),
            old.violations.to_string(),
            new.violations.to_string(),
        ];
        Table::new(
            &["Figure", "old", "new", "change", ""],
            rows.chain([violations]),
        )
    }
}

/// Differences that may explain a change.
fn remarks(old: &Outcome, new: &Outcome) -> impl Iterator<Item = String> {
    let describers: [fn(&Outcome) -> String; 3] = [
        Outcome::host,
        |run| {
            format!(
                "{} threads, {} clients and seed {}",
                run.threads, run.clients, run.seed
            )
        },
        |run| {
            if run.interrupted {
                "interrupted"
            } else {
                "complete"
            }
            .to_owned()
        },
    ];
    let differing = describers
        .map(|describe| (describe(old), describe(new)))
        .into_iter()
        .filter(|(old, new)| old != new);
    // A result of the first release records neither.
    let are_recorded = !old.cluster_total.is_empty() && !new.cluster_total.is_empty();
    let is_other =
        are_recorded && (old.cluster_total != new.cluster_total || old.policy != new.policy);
    let inputs = is_other
        .then(|| "The runs differ in their cluster's totals, or in weights or quota.".to_owned());
    differing
        .map(|(old, new)| printable(&format!("The runs differ. Old: {old}. New: {new}.")))
        .chain(inputs)
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (old, new) in &self.pairs {
            writeln!(f, "{}\n\n{}", printable(&new.title()), self.table(old, new))?;
            remarks(old, new).try_for_each(|remark| writeln!(f, "{remark}"))?;
        }
        f.write_str(&self.side_by_side)?;
        match (self.threshold, self.regressions()) {
            (None, _) => Ok(()),
            (Some(percent), 0) => writeln!(f, "No regression of more than {percent}%."),
            (Some(percent), found) => {
                writeln!(f, "Regressions at a threshold of {percent}%: {found}.")
            }
        }
    }
}
