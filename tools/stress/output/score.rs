//! The figures that repeats are summarised by, and results compared by.

use super::outcome::Outcome;
use super::percentiles::Percentiles;

const RATE: &str = "offers_per_second";
const TASK_RATE: &str = "tasks_per_second";
const ALLOCATED: &str = "tasks.gpus_allocated";

pub(crate) struct Score {
    /// Its path in the JSON, or its name among the `figures`.
    pub(crate) name: String,
    pub(crate) value: f64,
    pub(crate) more_is_better: bool,
    /// Whether a threshold applies. Most tails are too noisy to fail a build on.
    pub(crate) is_judged: bool,
}

impl Outcome {
    /// The name of the headline figure, and what people call it.
    fn headline_names(&self) -> (&'static str, &'static str) {
        match &*self.workload {
            "add" | "failover" => ("register_all_ms", "registering all agents (ms)"),
            "idle" => ("outstanding_round_ms", "idle round (ms)"),
            "latency" => ("call_us.p99", "call, p99 (µs)"),
            "place" => (TASK_RATE, "tasks a second"),
            _ => (RATE, "offers a second"),
        }
    }

    pub(crate) fn headline_label(&self) -> &'static str {
        self.headline_names().1
    }

    /// The figure that the workload is there to measure.
    pub(crate) fn headline(&self) -> Option<Score> {
        self.scores()
            .into_iter()
            .find(|score| score.name == self.headline_names().0)
    }

    /// With repeats, each is their median.
    pub(crate) fn scores(&self) -> Vec<Score> {
        let (pace, tasks) = (&self.pace, self.tasks.as_ref());
        let sampled = |of: Percentiles| (of.samples > 0).then_some(of);
        let (rounds, calls) = (sampled(pace.round_ms), sampled(pace.call_us));
        let common = [
            (RATE, (self.offers > 0).then_some(pace.offers_per_second)),
            (TASK_RATE, self.tasks_per_second),
            ("serial_share", self.serial_share),
            (ALLOCATED, tasks.and_then(|tasks| tasks.gpus_allocated)),
            ("round_ms.p50", rounds.map(|rounds| rounds.p50)),
            ("round_ms.p99", rounds.map(|rounds| rounds.p99)),
            ("call_us.p50", calls.map(|calls| calls.p50)),
            ("call_us.p99", calls.map(|calls| calls.p99)),
            (
                "peak_rss_bytes",
                self.peak_rss_bytes.map(|bytes| bytes as f64),
            ),
            (
                "tasks.wait_seconds.p50",
                tasks.map(|tasks| tasks.wait_seconds.p50),
            ),
            (
                "tasks.wait_seconds.p95",
                tasks
                    .filter(|tasks| tasks.wait_seconds_of_all.is_some())
                    .map(|tasks| tasks.wait_seconds.p95),
            ),
            (
                "tasks.wait_seconds.p99",
                tasks.map(|tasks| tasks.wait_seconds.p99),
            ),
            (
                "tasks.unplaceable",
                tasks.map(|tasks| tasks.unplaceable as f64),
            ),
        ];
        let times = self.figures.iter().filter(|figure| figure.unit == "ms");
        let all = common
            .into_iter()
            .chain(times.map(|figure| (&*figure.name, Some(figure.value))));
        all.filter_map(|(name, value)| {
            let spread = self
                .repeat
                .as_ref()
                .and_then(|repeat| repeat.spread.get(name));
            let always_judged = [self.headline_names().0, RATE, "peak_rss_bytes"];
            Some(Score {
                name: name.to_owned(),
                value: spread.map(|spread| spread.median).or(value)?,
                more_is_better: [RATE, TASK_RATE, ALLOCATED].contains(&name),
                is_judged: always_judged.contains(&name) || name.starts_with("tasks."),
            })
        })
        .collect()
    }
}
