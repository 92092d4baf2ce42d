//! Results as one HTML page, with no script and nothing to fetch.
//!
//! maud escapes all text, so a name from a file stays text.

mod chart;
mod html;
mod plots;
mod trace_plots;

use std::collections::HashSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::stress::output::answers::Answers;
use crate::stress::output::fills::exact_percent;
use crate::stress::output::outcome::Outcome;
use crate::stress::output::results::Results;
use crate::stress::output::tasks::{Tasks, Wait, WaitsOfAll};
use crate::stress::output::units::{bytes, count, number, percent, seconds};
use crate::stress::output::what_if::WhatIf;
use crate::table::printable;
use html::{charts, paragraphs, table};

/// The page may load nothing, and has only its own style.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// The headline figures, each with its label.
fn cards(run: &Outcome, figures: Vec<(String, String)>) -> Markup {
    html! {
        div.cards {
            @for (value, label) in figures {
                div { b { (value) } (label) }
            }
            div.bad[run.violations > 0] { b { (count(run.violations)) } "violations" }
        }
    }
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

fn explained(title: &str, waits: &[Wait]) -> Markup {
    html! {
        div.explained {
            h3 { (title) }
            @for wait in waits {
                h4 { (wait.heading()) }
                (paragraphs(wait.why.sentences()))
            }
        }
    }
}

fn speed(run: &Outcome) -> Markup {
    html! {
        p { (run.host()) }
        (charts(plots::of_run(run)))
        div.tables { @for each in run.tables() { (table(&each)) } }
    }
}

/// A trace leads with its tasks, and keeps the allocator's speed folded away.
fn section(run: &Outcome) -> Markup {
    let notes = paragraphs(run.caveats().into_iter().chain(run.findings()));
    html! {
        h2 { (run.title()) }
        p { (run.inputs()) }
        @if let Some(tasks) = &run.tasks {
            (cards(run, task_figures(tasks)))
            (notes)
            div.tables { @for each in tasks.tables() { (table(&each)) } }
            @for (title, waits) in tasks.explained() { (explained(title, waits)) }
            @if tasks.fill.is_some() {
                (charts(trace_plots::of_fills(&WhatIf::all(std::slice::from_ref(run)))))
            } @else {
                (charts(trace_plots::of_tasks(tasks)))
            }
            details {
                summary { "The allocator's speed" }
                (speed(run))
            }
        } @else {
            (cards(run, speed_figures(run)))
            (speed(run))
            (notes)
        }
    }
}

fn answers(answers: &Answers) -> Markup {
    html! {
        div.answers { (paragraphs(&answers.sentences)) }
        (charts(trace_plots::of_what_ifs(&answers.what_ifs, &answers.featured)))
        div.tables.whole { @for each in &answers.tables { (table(each)) } }
    }
}

impl Results {
    /// What was run, and whether it was sound. A single run says that itself.
    fn overview(&self) -> Markup {
        let first = &self.runs[0];
        let distinct = |of: &dyn Fn(&Outcome) -> String| {
            let mut seen = HashSet::new();
            let values: Vec<String> = self
                .runs
                .iter()
                .map(of)
                .filter(|value| seen.insert(value.clone()))
                .collect();
            values.join(", ")
        };
        let given = [
            ("Cluster", first.files.cluster.clone()),
            ("Tasks", first.files.tasks.clone()),
            (
                "Arrivals",
                first.tasks.as_ref().and_then(Tasks::arrivals_in_words),
            ),
            ("Agents", Some(distinct(&|run| run.agents.to_string()))),
            ("Policies", Some(distinct(&|run| run.traits()[0].clone()))),
            ("Placements", Some(distinct(&|run| run.traits()[1].clone()))),
            ("Threads", Some(distinct(&|run| run.threads.to_string()))),
            ("Seeds", Some(distinct(&|run| run.seed.to_string()))),
        ];
        html! {
            @if self.runs.len() > 1 {
                p { "Workload: " (first.workload) ". " @for (what, value) in given { @if let Some(value) = value { (what) ": " (value) ". " } } }
                div.cards {
                    div { b { (self.runs.len()) } "runs" }
                    div.bad[self.violations() > 0] { b { (count(self.violations())) } "violations in all" }
                }
            }
        }
    }

    /// One self-contained page with the figures and their charts.
    pub(crate) fn to_html(&self) -> String {
        let together = self.answers();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { "apportion stress: " (self.runs[0].workload) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    h1 { "apportion stress" }
                    (self.overview())
                    @if let Some(together) = &together { (answers(together)) }
                    @if let Some(sweep) = self.sweep_table() {
                        h2 { "Scaling" }
                        (charts(plots::of_sweep(&self.runs)))
                        div.tables { (table(&sweep)) }
                    }
                    @for run in self.shown_in_full(together.as_ref()) { (section(run)) }
                }
            }
        };
        // maud lets control characters through, and a name from a file may hold some.
        printable(&page.into_string())
    }
}
