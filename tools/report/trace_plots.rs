//! The charts of a trace, and of several side by side.

use std::collections::BTreeMap;

use maud::Markup;

use super::chart::{Axis, Scale, Series, bars, linear, lines, log, percentages, spreads};
use crate::stress::output::tasks::{FillPoint, Moment, Tasks, WaitsOfAll};
use crate::stress::output::units::time_unit;
use crate::stress::output::what_if::{WhatIf, roles};

const MOST_BARS: usize = 20;
const MOST_ROLE_CHARTS: usize = 4;

/// Bars of waits in a unit that suits them. A wait that never ends gets a word in place of a bar.
/// There is no chart if nobody waited.
fn wait_bars(title: &str, waits: Vec<(String, f64)>) -> Markup {
    if waits.iter().all(|&(_, wait)| wait == 0.0) {
        return Markup::default();
    }
    let finite = waits
        .iter()
        .map(|(_, wait)| *wait)
        .filter(|wait| wait.is_finite());
    let (size, unit) = time_unit(finite.fold(0.0, f64::max));
    let scaled: Vec<_> = waits
        .into_iter()
        .map(|(name, wait)| (name, wait / size))
        .collect();
    bars(title, &format!("p95 wait ({unit})"), &scaled)
}

pub(super) fn of_tasks(tasks: &Tasks) -> Vec<Markup> {
    // After a rush of arrivals, a few long tasks would squeeze it all against the left edge.
    let middle = tasks.history.get(tasks.history.len() / 2);
    let is_rush = middle
        .is_some_and(|middle| (1.0..tasks.simulated_seconds / 50.0).contains(&middle.seconds));
    let (size, unit) = time_unit(if is_rush {
        1.0
    } else {
        tasks.simulated_seconds
    });
    let axes = |label| match is_rush {
        true => (
            log(format!("simulated time ({unit}, logarithmic)")),
            linear(label),
        ),
        false => (linear(format!("simulated time ({unit})")), linear(label)),
    };
    // Each moment lasts until the next, so it is drawn as a step.
    let ends = tasks.history.iter().skip(1).map(|next| next.seconds);
    let steps = (tasks
        .history
        .iter()
        .zip(ends.chain([tasks.simulated_seconds])))
    .flat_map(|(moment, end)| [(moment.seconds / size, moment), (end / size, moment)]);
    let named = |of: fn(&Moment) -> &BTreeMap<String, f64>| {
        percentages(steps.clone().map(|(x, moment)| (x, of(moment))))
    };
    let series = |name: &str, of: fn(&Moment) -> f64| -> Series {
        (
            name.to_owned(),
            steps.clone().map(|(x, moment)| (x, of(moment))).collect(),
        )
    };
    let mut used = named(|moment| &moment.used);
    let gpus = tasks.asked.get("gpus").zip(tasks.utilisation.get("gpus"));
    if gpus.is_some_and(|(asked, held)| asked.mean < held.mean) {
        used.push(series("gpus asked for", |moment| moment.gpus_asked * 100.0));
    }
    let roles = tasks.roles.iter().take(MOST_BARS);
    let waits = roles.map(|role| (role.role.clone(), role.waits().seconds()[WaitsOfAll::P95]));
    vec![
        lines("Utilisation", axes("% of the cluster"), &used),
        wait_bars("Waits per role", waits.collect()),
        lines(
            "Waiting tasks",
            axes("tasks"),
            &[series("", |moment| moment.waiting as f64)],
        ),
        lines(
            "Shares per role",
            axes("dominant share (% of the cluster)"),
            &named(|moment| &moment.shares),
        ),
    ]
}

/// Allocation and fragmentation against the arriving load, with a line for each what-if.
pub(super) fn of_fills(all: &[WhatIf]) -> Vec<Markup> {
    // Until about here every placement allocates all that arrives, and the lines are one.
    const CROWDED_PERCENT: f64 = 80.0;
    let series = |of: fn(&FillPoint) -> f64| -> Vec<Series> {
        let name = |what_if: &WhatIf| {
            if all.len() > 1 {
                what_if.label.clone()
            } else {
                String::new()
            }
        };
        all.iter()
            .map(|what_if| (name(what_if), what_if.fill_curve(of)))
            .collect()
    };
    let mut allocated = series(|point| point.allocated);
    for (_, points) in &mut allocated {
        if points
            .last()
            .is_some_and(|&(load, _)| load > CROWDED_PERCENT + 10.0)
        {
            points.retain(|&(load, _)| load >= CROWDED_PERCENT);
        }
    }
    let fitted = |label: &str| Axis {
        label: label.to_owned(),
        scale: Scale::Fitted,
    };
    let load = "arriving load (% of the GPUs)";
    vec![
        lines(
            "GPUs allocated",
            (fitted(load), fitted("% of the GPUs")),
            &allocated,
        ),
        lines(
            "GPUs that a typical task cannot use",
            (fitted(load), linear("% of the GPUs")),
            &series(|point| point.fragmented),
        ),
    ]
}

pub(super) fn of_what_ifs(all: &[WhatIf], featured: &[WhatIf]) -> Vec<Markup> {
    if all.iter().all(WhatIf::is_fill) {
        return of_fills(all);
    }
    if all
        .iter()
        .any(|each| each.runs[0].agents != all[0].runs[0].agents)
    {
        return by_size(all);
    }
    let chart = |role: &str| {
        let waits = featured.iter().take(MOST_BARS).filter_map(|what_if| {
            let wait = what_if.of_role(role, |own| own.waits().seconds()[WaitsOfAll::P95])?;
            Some((what_if.label.clone(), wait.median))
        });
        wait_bars(&format!("Waits of {role}"), waits.collect())
    };
    roles(featured)
        .into_iter()
        .take(MOST_ROLE_CHARTS)
        .map(chart)
        .collect()
}

/// Waits, unplaceable tasks and use against the number of agents, with a line for each policy
/// and placement.
fn by_size(all: &[WhatIf]) -> Vec<Markup> {
    let series = |name: &str, of: &dyn Fn(&Tasks) -> Option<f64>| -> Vec<Series> {
        let mut series: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for what_if in all {
            let size = &what_if.runs[0].traits()[2];
            let parts = what_if.label.split(", ").filter(|part| part != size);
            let label: Vec<_> = [name]
                .into_iter()
                .chain(parts)
                .filter(|part| !part.is_empty())
                .collect();
            let values = what_if
                .tasks()
                .filter_map(of)
                .filter(|value| !value.is_nan());
            let points = values.map(|value| (what_if.runs[0].agents as f64, value));
            series.entry(label.join(", ")).or_default().extend(points);
        }
        series
            .into_iter()
            .filter(|(_, points)| !points.is_empty())
            .collect()
    };
    let sizes = || all.iter().map(|each| each.runs[0].agents);
    let is_wide = sizes().max() > sizes().min().map(|least| least * 20);
    let agents = || Axis {
        label: "agents".to_owned(),
        scale: if is_wide { Scale::Log } else { Scale::Whole },
    };
    let p95 = |tasks: &Tasks| tasks.waits().seconds()[WaitsOfAll::P95];
    let waits = all
        .iter()
        .flat_map(WhatIf::tasks)
        .map(p95)
        .filter(|wait| wait.is_finite());
    let (size, unit) = time_unit(waits.fold(0.0, f64::max));
    let used = ["cpus", "mem", "gpus"]
        .map(|name| series(name, &|tasks| Some(tasks.asked.get(name)?.mean * 100.0)));
    let tasks = Axis {
        label: "tasks".to_owned(),
        scale: Scale::Whole,
    };
    vec![
        spreads(
            "Waits by size",
            (agents(), linear(format!("p95 wait ({unit})"))),
            &series("", &|tasks| Some(p95(tasks) / size)),
        ),
        spreads(
            "Mean use by size",
            (agents(), linear("% of the cluster")),
            &used.concat(),
        ),
        spreads(
            "Unplaceable tasks by size",
            (agents(), tasks),
            &series("", &|tasks| Some(tasks.unplaceable as f64)),
        ),
    ]
}
