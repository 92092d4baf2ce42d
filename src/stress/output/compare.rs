//! What changed between two results.

use std::fmt;

use super::outcome::Outcome;
use super::results::Results;
use super::score::Score;
use super::units::number;
use crate::stress::error::{Result, StressError};
use crate::table::{Table, printable};

/// Two results of the same workload, figure by figure. It prints as tables.
#[derive(Debug, Clone)]
pub struct Comparison {
    pairs: Vec<(Outcome, Outcome)>,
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
        load += &format!(", {} tasks", tasks.total);
        load.extend(
            tasks
                .speedup
                .map(|speedup| format!(" sped up {speedup} times")),
        );
        load.extend(tasks.all_at_once.then_some(" all at once"));
    }
    printable(&load)
}

struct Change {
    old: f64,
    new: Score,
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

fn changes(old: &Outcome, new: &Outcome) -> impl Iterator<Item = Change> {
    let olds = old.scores();
    new.scores().into_iter().filter_map(move |new| {
        let old = olds.iter().find(|old| old.name == new.name)?.value;
        Some(Change { old, new })
    })
}

impl Comparison {
    /// With a `threshold`, a figure that is worse by more than that many percent is a regression.
    ///
    /// # Errors
    /// If the results are of different workloads or sizes, or the threshold is negative.
    pub fn new(old: &Results, new: &Results, threshold: Option<f64>) -> Result<Self> {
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
        let mut loads = pairs.iter().map(|(old, new)| (load(old), load(new)));
        if let Some((old, new)) = loads.find(|(old, new)| old != new) {
            return Err(StressError::new(format!(
                "the results are of different workloads: the old is {old}; the new is {new}"
            )));
        }
        let (old, new) = (old.runs.len(), new.runs.len());
        if old != new {
            return Err(StressError::new(format!(
                "the results are of different sweeps: the old has {old} runs, and the new {new}"
            )));
        }
        Ok(Self { pairs, threshold })
    }

    fn is_regression(&self, change: &Change) -> bool {
        change.new.is_judged
            && self
                .threshold
                .is_some_and(|percent| change.percent_worse() > percent)
    }

    /// How many figures are past the threshold. A new run with a violation counts too.
    pub fn regressions(&self) -> usize {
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
    differing.map(|(old, new)| printable(&format!("The runs differ. Old: {old}. New: {new}.")))
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (old, new) in &self.pairs {
            writeln!(f, "{}\n\n{}", printable(&new.title()), self.table(old, new))?;
            remarks(old, new).try_for_each(|remark| writeln!(f, "{remark}"))?;
        }
        match (self.threshold, self.regressions()) {
            (None, _) => Ok(()),
            (Some(percent), 0) => writeln!(f, "No regression of more than {percent}%."),
            (Some(percent), found) => {
                writeln!(f, "Regressions at a threshold of {percent}%: {found}.")
            }
        }
    }
}
