//! Traces side by side. A *what-if* is one size, policy and placement, with its runs: one for each
//! seed. Its figures are the median over those, with the least and the most.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::outcome::{Outcome, Spread};
use super::task_tables::ROLES_SHOWN;
use super::tasks::{RoleTasks, Tasks, WaitsOfAll};
use super::units::{counted, number, percent, seconds};
use crate::table::Table;

/// More what-ifs than this are set side by side in several tables.
const COLUMNS: usize = 4;
/// The resources that a table of what-ifs has room for.
const RESOURCES: [&str; 3] = ["cpus", "mem", "gpus"];

#[derive(Clone)]
pub(crate) struct WhatIf<'a> {
    /// What sets it apart from the others.
    pub(crate) label: String,
    /// Never empty.
    pub(crate) runs: Vec<&'a Outcome>,
}

impl Outcome {
    /// What a what-if is told by, each in words.
    pub(crate) fn traits(&self) -> [String; 4] {
        [
            self.files.policy.clone().unwrap_or("no policy".to_owned()),
            self.placement.clone().unwrap_or("open offers".to_owned()),
            counted(self.agents, "agent"),
            counted(self.threads, "thread"),
        ]
    }
}

impl<'a> WhatIf<'a> {
    /// Groups the runs that differ only in their seed.
    pub(crate) fn all(runs: &'a [Outcome]) -> Vec<Self> {
        let traits: Vec<_> = runs.iter().map(Outcome::traits).collect();
        let differs = |at: &usize| traits.iter().any(|each| each[*at] != traits[0][*at]);
        let differing: Vec<usize> = (0..4).filter(differs).collect();
        let mut all: Vec<Self> = Vec::new();
        for (run, traits) in runs.iter().zip(&traits) {
            let label = match &differing[..] {
                [] => counted(run.agents, "agent"),
                some => some
                    .iter()
                    .map(|&at| &*traits[at])
                    .collect::<Vec<_>>()
                    .join(", "),
            };
            match all.iter_mut().find(|known| known.label == label) {
                Some(known) => known.runs.push(run),
                None => all.push(Self {
                    label,
                    runs: vec![run],
                }),
            }
        }
        all
    }

    pub(crate) fn tasks(&self) -> impl Iterator<Item = &'a Tasks> {
        self.runs.iter().filter_map(|run| run.tasks.as_ref())
    }

    pub(crate) fn is_fill(&self) -> bool {
        self.tasks().any(|tasks| tasks.fill.is_some())
    }

    pub(crate) fn mean(&self, of: impl Fn(&Tasks) -> Option<f64>) -> Option<f64> {
        let values: Vec<f64> = self.tasks().filter_map(of).collect();
        (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
    }

    pub(crate) fn spread(&self, of: impl Fn(&Tasks) -> Option<f64>) -> Option<Spread> {
        Spread::of(self.tasks().filter_map(of).collect())
    }

    pub(crate) fn of_role(&self, role: &str, of: impl Fn(&RoleTasks) -> f64) -> Option<Spread> {
        self.spread(|tasks| tasks.roles.iter().find(|each| each.role == role).map(&of))
    }

    pub(crate) fn to_json(&self) -> Value {
        let first = self.runs[0];
        let waits = |of: &dyn Fn(usize) -> Option<Spread>| -> Value {
            (WaitsOfAll::NAMES.iter().zip(0..))
                .map(|(&name, at)| (name, json!(of(at))))
                .collect()
        };
        let roles = first
            .tasks
            .iter()
            .flat_map(|tasks| &tasks.roles)
            .take(ROLES_SHOWN)
            .map(|role| {
                let of = |at: usize| self.of_role(&role.role, |own| own.waits().seconds()[at]);
                json!({ "role": role.role, "wait_seconds_of_all": waits(&of) })
            });
        json!({
            "agents": first.agents,
            "policy": first.files.policy,
            "placement": first.placement,
            "seeds": self.runs.iter().map(|run| run.seed).collect::<Vec<_>>(),
            "unplaceable": self.spread(|tasks| Some(tasks.unplaceable as f64)),
            "evictions": self.spread(|tasks| Some(tasks.evictions as f64)),
            "mean_gpus_allocated": self.mean(|tasks| tasks.gpus_allocated),
            "wait_seconds_of_all": waits(&|at| self.spread(|tasks| Some(tasks.waits().seconds()[at]))),
            "roles": roles.collect::<Vec<_>>(),
        })
    }
}

/// The median, and the least and the most where they differ.
fn shown(spread: Option<Spread>, show: fn(f64) -> String) -> String {
    match spread.map(|of| [of.median, of.min, of.max].map(show)) {
        Some([median, min, max]) if min != max => format!("{median} ({min} to {max})"),
        Some([median, ..]) => median,
        None => String::new(),
    }
}

/// A row for each what-if, with its cluster's totals, its waits and its use.
pub(crate) fn overview(what_ifs: &[WhatIf]) -> Table {
    let has = |name: &&str| {
        what_ifs
            .iter()
            .any(|each| each.runs[0].cluster_total.contains_key(*name))
    };
    let resources: Vec<&str> = RESOURCES.into_iter().filter(has).collect();
    let rows = what_ifs.iter().map(|what_if| {
        let mut row = vec![what_if.label.clone()];
        row.push(shown(
            what_if.spread(|tasks| Some(tasks.unplaceable as f64)),
            number,
        ));
        for at in [0, WaitsOfAll::P95, 3] {
            row.push(shown(
                what_if.spread(|tasks| Some(tasks.waits().seconds()[at])),
                seconds,
            ));
        }
        row.extend(resources.iter().map(|&name| {
            let used = what_if.spread(|tasks| Some(tasks.asked.get(name)?.mean));
            let total = what_if.runs[0].cluster_total.get(name);
            (used.zip(total)).map_or(String::new(), |(used, &total)| {
                format!("{} of {}", percent(used.median), number(total))
            })
        }));
        row
    });
    let mut table = Table::new(
        &[
            "What if",
            "unplaceable",
            "median wait",
            "p95 wait",
            "p99 wait",
        ],
        rows,
    );
    table
        .header
        .extend(resources.iter().map(|name| format!("mean use of {name}")));
    table
}

/// The largest roles of any of the what-ifs.
pub(crate) fn roles<'a>(what_ifs: &[WhatIf<'a>]) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    let roles = what_ifs
        .iter()
        .flat_map(WhatIf::tasks)
        .flat_map(|tasks| &tasks.roles);
    roles
        .map(|role| &*role.role)
        .filter(|&role| seen.insert(role))
        .take(ROLES_SHOWN)
        .collect()
}

/// Each role's waits, with a column for each what-if.
pub(crate) fn by_role(what_ifs: &[WhatIf]) -> Vec<Table> {
    const WAITS: [(&str, usize); 4] = [
        ("median", 0),
        ("p95", WaitsOfAll::P95),
        ("p99", 3),
        ("longest", 4),
    ];
    let table = |what_ifs: &[WhatIf]| {
        let mut table = Table::new(&["Waits by role"], []);
        table
            .header
            .extend(what_ifs.iter().map(|each| each.label.clone()));
        for role in roles(what_ifs) {
            let row = |name: &str, of: &dyn Fn(&RoleTasks) -> f64, show| {
                let cells = what_ifs
                    .iter()
                    .map(|each| shown(each.of_role(role, of), show));
                [format!("{role}, {name}")]
                    .into_iter()
                    .chain(cells)
                    .collect::<Vec<_>>()
            };
            table.rows.extend(
                WAITS.map(|(name, at)| row(name, &|own| own.waits().seconds()[at], seconds)),
            );
            let counts = [
                row("unplaceable", &|own| own.unplaceable as f64, number),
                row("evictions", &|own| own.evictions as f64, number),
            ];
            table.rows.extend(
                counts
                    .into_iter()
                    .filter(|row| row[1..].iter().any(|cell| cell != "0")),
            );
        }
        table
    };
    what_ifs.chunks(COLUMNS).map(table).collect()
}
