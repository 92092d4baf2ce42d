//! Results as one HTML page, with no script and nothing to fetch.

mod chart;
mod html;
mod plots;
mod trace_plots;

use crate::stress::output::answers::Answers;
use crate::stress::output::fills::exact_percent;
use crate::stress::output::outcome::Outcome;
use crate::stress::output::results::Results;
use crate::stress::output::tasks::{Tasks, Wait, WaitsOfAll};
use crate::stress::output::units::{bytes, count, number, percent, seconds};
use crate::stress::output::what_if::WhatIf;
use html::{element, escape, group, paragraphs, table};

/// The headline figures, each with its label.
fn cards(run: &Outcome, figures: Vec<(String, String)>) -> String {
    let card = |class, (value, label): (String, String)| {
        group(class, [element("b", &value), escape(&label)])
    };
    let class = if run.violations > 0 { "bad" } else { "" };
    let violations = card(class, (count(run.violations), "violations".to_owned()));
    group(
        "cards",
        figures
            .into_iter()
            .map(|each| card("", each))
            .chain([violations]),
    )
}

fn speed_figures(run: &Outcome) -> Vec<(String, String)> {
    let pace = &run.pace;
    let figures = [
        (
            (run.offers > 0).then(|| number(pace.offers_per_second)),
            "offers a second",
        ),
        (
            (pace.round_ms.samples > 0).then(|| seconds(pace.round_ms.p50 / 1e3)),
            "round, median",
        ),
        (
            (pace.call_us.samples > 0).then(|| seconds(pace.call_us.p99 / 1e6)),
            "call, p99",
        ),
        (
            run.one_queue
                .as_ref()
                .map(|queued| seconds(queued.call_us.p99 / 1e6)),
            "one queue, p99",
        ),
        (run.peak_rss_bytes.map(bytes), "peak memory"),
    ];
    figures
        .into_iter()
        .filter_map(|(value, label)| Some((value?, label.to_owned())))
        .collect()
}

fn task_figures(tasks: &Tasks) -> Vec<(String, String)> {
    if let Some(end) = tasks.filled() {
        return vec![
            (
                exact_percent(end.allocated),
                "of the GPUs allocated".to_owned(),
            ),
            (count(tasks.unplaceable as u64), "tasks dropped".to_owned()),
        ];
    }
    let mut figures = vec![
        (count(tasks.finished as u64), "tasks finished".to_owned()),
        (count(tasks.unplaceable as u64), "unplaceable".to_owned()),
        (
            seconds(tasks.waits().seconds()[WaitsOfAll::P95]),
            "wait, p95".to_owned(),
        ),
    ];
    figures.extend(
        (tasks.evictions > 0).then(|| (count(tasks.evictions as u64), "evictions".to_owned())),
    );
    figures.extend(tasks.busiest_resource().map(|(name, held)| {
        let asked = tasks.asked.get(name).unwrap_or(held);
        (percent(asked.peak), format!("peak use of {name}"))
    }));
    figures
}

fn explained((title, waits): (&str, &[Wait])) -> String {
    let items = waits
        .iter()
        .map(|wait| element("h4", &wait.heading()) + &paragraphs(wait.why.sentences()));
    group("explained", [element("h3", title)].into_iter().chain(items))
}

fn speed(run: &Outcome) -> String {
    element("p", &run.host())
        + &group("charts", plots::of_run(run))
        + &group("tables", run.tables().iter().map(table))
}

/// A trace leads with its tasks, and keeps the allocator's speed folded away.
fn section(run: &Outcome) -> String {
    let notes = paragraphs(run.caveats().into_iter().chain(run.findings()));
    let body = match &run.tasks {
        None => vec![cards(run, speed_figures(run)), speed(run), notes],
        Some(tasks) => vec![
            cards(run, task_figures(tasks)),
            notes,
            group("tables", tasks.tables().iter().map(table)),
            tasks.explained().map(explained).collect(),
            group(
                "charts",
                match tasks.fill {
                    Some(_) => trace_plots::of_fills(&WhatIf::all(std::slice::from_ref(run))),
                    None => trace_plots::of_tasks(tasks),
                },
            ),
            format!(
                "<details><summary>The allocator's speed</summary>{}</details>",
                speed(run)
            ),
        ],
    };
    element("h2", &run.title()) + &element("p", &run.inputs()) + &body.concat()
}

fn answers(answers: &Answers) -> String {
    let charts = trace_plots::of_what_ifs(&answers.what_ifs, &answers.featured);
    group("answers", [paragraphs(answers.sentences.iter().cloned())])
        + &group("charts", charts)
        + &group("tables whole", answers.tables.iter().map(table))
}

impl Results {
    /// One self-contained page with the figures and their charts.
    pub(crate) fn to_html(&self) -> String {
        let together = self.answers();
        let mut body = together.as_ref().map(answers).unwrap_or_default();
        body.extend(self.sweep_table().map(|sweep| {
            element("h2", "Scaling")
                + &group("charts", plots::of_sweep(&self.runs))
                + &group("tables", [table(&sweep)])
        }));
        body.extend(self.shown_in_full(together.as_ref()).map(section));
        format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>apportion stress: {workload}</title>
<style>
{style}</style>
</head>
<body>
<h1>apportion stress</h1>
{body}
</body>
</html>
"#,
            workload = escape(&self.runs[0].workload),
            style = include_str!("style.css"),
        )
    }
}
