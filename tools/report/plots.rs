//! The charts of the allocator's speed, in one run and over a sweep.

use std::collections::BTreeMap;

use maud::Markup;

use super::chart::{Axis, Scale, Series, bars, linear, lines, log, percentages, spreads};
use crate::stress::output::outcome::{Outcome, Pace, Point};
use crate::stress::output::units::{MEBIBYTE, count};

const SHARE: &str = "dominant share (% of the cluster)";
const UTILISATION: &str = "% of the cluster";

pub(super) fn of_run(run: &Outcome) -> Vec<Markup> {
    let time = || linear("time measured (s)");
    let over_time = |title, label, of: fn(&Point) -> Option<f64>| {
        let points = run
            .timeline
            .iter()
            .filter_map(|point| Some((point.seconds, of(point)?)));
        lines(
            title,
            (time(), linear(label)),
            &[(String::new(), points.collect())],
        )
    };
    let mut charts = Vec::from([
        over_time("Throughput", "offers a second", |point| {
            Some(point.offers_per_second)
        }),
        over_time("Round time", "mean round (ms)", |point| {
            Some(point.round_ms)
        }),
        latency(run),
    ]);
    if run.tasks.is_none() {
        let has_tasks = run
            .timeline
            .iter()
            .flat_map(|point| point.used.values())
            .any(|&part| part > 0.0);
        let parts = run.timeline.iter().map(|point| {
            (
                point.seconds,
                if has_tasks {
                    &point.used
                } else {
                    &point.offered
                },
            )
        });
        let title = if has_tasks {
            "Utilisation by tasks"
        } else {
            "Utilisation by offers"
        };
        charts.push(lines(
            title,
            (time(), linear(UTILISATION)),
            &percentages(parts),
        ));
        let shares: Vec<_> = run
            .shares
            .iter()
            .map(|share| (share.role.clone(), share.dominant_share * 100.0))
            .collect();
        charts.push(bars(
            "Shares at the end, from the largest role to the smallest",
            SHARE,
            &shares,
        ));
    }
    charts.push(over_time("Memory", "resident (MiB)", |point| {
        Some(point.rss_bytes? as f64 / MEBIBYTE)
    }));
    charts
}

fn latency(run: &Outcome) -> Markup {
    let curve = |name: &str, pace: &Pace| {
        let points = pace
            .call_curve
            .iter()
            .map(|point| (-(1.0 - point.quantile).max(1e-9).log10(), point.us));
        (name.to_owned(), points.collect())
    };
    let series = match &run.one_queue {
        Some(queued) => vec![curve("direct calls", &run.pace), curve("one queue", queued)],
        None => vec![curve("", &run.pace)],
    };
    let percentile = Axis {
        label: "percentile (%)".to_owned(),
        scale: Scale::Nines,
    };
    lines(
        "Latency of calls",
        (percentile, log("latency (µs)")),
        &series,
    )
}

pub(super) fn of_sweep(runs: &[Outcome]) -> Vec<Markup> {
    let label = runs[0].headline_label();
    let threads = Axis {
        label: "threads".to_owned(),
        scale: Scale::Whole,
    };
    let headline = |run: &Outcome| Some(run.headline()?.value);
    let memory = |run: &Outcome| Some(run.peak_rss_bytes? as f64 / MEBIBYTE);
    // `split` gives a run's place on the horizontal axis, and the number that its series has in common.
    let plot = |title,
                axes,
                split: fn(&Outcome) -> (usize, usize),
                what: &str,
                of: &dyn Fn(&Outcome) -> Option<f64>| {
        let mut series: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for run in runs {
            let (x, key) = split(run);
            series
                .entry((key, run.files.policy.as_deref(), run.placement.as_deref()))
                .or_default()
                .extend(of(run).map(|y| (x as f64, y)));
        }
        let lengthy = series
            .into_iter()
            .filter(|(_, points)| points.iter().any(|point| point.0 != points[0].0));
        let name = |(key, policy, placement): (usize, Option<&str>, Option<&str>)| {
            let common = format!("{what}: {}", count(key as u64));
            [Some(&*common), policy, placement]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(", ")
        };
        let named: Vec<Series> = lengthy.map(|(key, points)| (name(key), points)).collect();
        spreads(title, axes, &named)
    };
    let by_agents = |run: &Outcome| (run.agents, run.threads);
    vec![
        plot(
            "By the size of the cluster",
            (log("agents"), linear(label)),
            by_agents,
            "threads",
            &headline,
        ),
        plot(
            "By the number of threads",
            (threads, linear(label)),
            |run| (run.threads, run.agents),
            "agents",
            &headline,
        ),
        plot(
            "Peak memory",
            (log("agents"), log("resident (MiB)")),
            by_agents,
            "threads",
            &memory,
        ),
    ]
}
