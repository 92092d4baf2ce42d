//! Results as one HTML page, with no script and nothing to fetch.

mod chart;
mod html;
mod plots;

use super::outcome::Outcome;
use super::results::Results;
use super::units::{bytes, count, number, seconds};
use html::{element, escape, group, table};

fn cards(run: &Outcome) -> String {
    let (pace, mut cards) = (&run.pace, Vec::new());
    if let Some(tasks) = &run.tasks {
        cards.push((count(tasks.finished as u64), "tasks finished"));
        cards.push((count(tasks.unplaceable as u64), "unplaceable"));
        cards.push((seconds(tasks.wait_seconds.p99), "wait, p99"));
    }
    cards.extend((run.offers > 0).then(|| (number(pace.offers_per_second), "offers a second")));
    cards.extend(
        (pace.round_ms.samples > 0).then(|| (seconds(pace.round_ms.p50 / 1e3), "round, median")),
    );
    if run.tasks.is_none() {
        cards.extend(
            (pace.call_us.samples > 0).then(|| (seconds(pace.call_us.p99 / 1e6), "call, p99")),
        );
        cards.extend(
            run.one_queue
                .as_ref()
                .map(|queued| (seconds(queued.call_us.p99 / 1e6), "one queue, p99")),
        );
        cards.extend(run.peak_rss_bytes.map(|rss| (bytes(rss), "peak memory")));
    }
    let card =
        |class, (value, label): (String, &str)| group(class, [element("b", &value), escape(label)]);
    let violations = card(
        if run.violations > 0 { "bad" } else { "" },
        (count(run.violations), "violations"),
    );
    group(
        "cards",
        cards
            .into_iter()
            .map(|each| card("", each))
            .chain([violations]),
    )
}

fn section(run: &Outcome) -> String {
    let lines = run
        .caveats()
        .into_iter()
        .chain([run.verdict()])
        .chain(run.violation_examples.iter().cloned());
    let parts = [
        element("h2", &run.title()),
        element("p", &run.host()),
        cards(run),
        group("charts", plots::of_run(run)),
        group("tables", run.tables().iter().map(table)),
    ];
    parts
        .into_iter()
        .chain(lines.map(|line| element("p", &line)))
        .collect()
}

impl Results {
    /// One self-contained page with the figures and their charts.
    pub fn to_html(&self) -> String {
        let scaling = self.sweep_table().map(|sweep| {
            element("h2", "Scaling")
                + &group("charts", plots::of_sweep(&self.runs))
                + &group("tables", [table(&sweep)])
        });
        let body: String = scaling
            .into_iter()
            .chain(self.runs.iter().map(section))
            .collect();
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
