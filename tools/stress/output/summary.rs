//! Results as tables, which the terminal and the report both show.

use std::fmt;

use super::outcome::{Outcome, Pace};
use super::percentiles::Percentiles;
use super::results::Results;
use super::tasks::Tasks;
use super::units::{bytes, count, counted, number, percent, ratio, seconds};
use crate::table::{Table, printable};

fn pair(name: &str, value: String) -> Vec<String> {
    vec![name.to_owned(), value]
}

/// `unit` is in seconds.
fn times(name: &str, of: Percentiles, unit: f64) -> Option<Vec<String>> {
    let cells = [of.p50, of.p99, of.max].map(|time| seconds(time * unit));
    (of.samples > 0).then(|| [name.to_owned()].into_iter().chain(cells).collect())
}

impl Outcome {
    pub(crate) fn title(&self) -> String {
        let named = [("under", &self.files.policy), ("with", &self.placement)];
        let named = named
            .into_iter()
            .filter_map(|(word, name)| Some(format!(" {word} {}", name.as_ref()?)));
        format!(
            "{}{}: {}, {} in {}, {}, {}, seed {}",
            self.workload,
            named.collect::<String>(),
            counted(self.agents, "agent"),
            counted(self.frameworks, "framework"),
            counted(self.roles, "role"),
            counted(self.threads, "thread"),
            counted(self.clients, "client"),
            self.seed
        )
    }

    pub(crate) fn total_in_words(&self) -> String {
        let amounts = self
            .cluster_total
            .iter()
            .map(|(name, &amount)| format!("{name} {}", number(amount)));
        amounts.collect::<Vec<_>>().join("; ")
    }

    /// The files, how the tasks arrived, the placement and the cluster's totals.
    pub(crate) fn inputs(&self) -> String {
        let total = Some(self.total_in_words()).filter(|total| !total.is_empty());
        let arrivals = self.tasks.as_ref().and_then(Tasks::arrivals_in_words);
        let roles = self.tasks.as_ref().and_then(|tasks| tasks.group_by.clone());
        let named = [
            ("Cluster", &self.files.cluster),
            ("In all", &total),
            ("Tasks", &self.files.tasks),
            ("Arrivals", &arrivals),
            ("Roles by", &roles),
            ("Policy", &self.files.policy),
            ("Placement", &self.placement),
        ];
        let given = named
            .into_iter()
            .filter_map(|(what, name)| Some(format!("{what}: {}.", name.as_ref()?)));
        given.collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn host(&self) -> String {
        format!(
            "{}, {} cores, {} build, {} malloc",
            self.cpu, self.cores, self.profile, self.malloc
        )
    }

    pub(crate) fn verdict(&self) -> String {
        match self.violations {
            0 => "The auditor found no violation: nothing was given out twice, and nothing leaked."
                .to_owned(),
            found => format!("The auditor found {} VIOLATIONS.", count(found)),
        }
    }

    /// What a reader must know to judge the figures.
    pub(crate) fn caveats(&self) -> Vec<String> {
        let flagged = [
            (
                self.interrupted,
                "The run was interrupted; these are the results so far.",
            ),
            (
                self.profile == "debug",
                "This is a debug build, so its timings mean nothing.",
            ),
        ];
        let flagged = flagged
            .into_iter()
            .filter(|&(holds, _)| holds)
            .map(|(_, text)| text.to_owned());
        flagged.chain(self.notes.iter().cloned()).collect()
    }

    /// How fast the allocator was.
    pub(crate) fn tables(&self) -> Vec<Table> {
        let mut tables = vec![self.work(), self.timings()];
        tables.extend(
            self.one_queue
                .as_ref()
                .map(|queued| self.against_one_queue(queued)),
        );
        tables.extend(self.repeat.as_ref().map(|repeat| {
            let rows = repeat.spread.iter().map(|(name, of)| {
                vec![
                    name.clone(),
                    number(of.median),
                    number(of.min),
                    number(of.max),
                ]
            });
            Table::new(
                &[
                    &format!("Over {} repeats", repeat.count),
                    "median",
                    "least",
                    "most",
                ],
                rows,
            )
        }));
        tables.retain(|table| !table.rows.is_empty());
        tables
    }

    fn work(&self) -> Table {
        let mut rows = vec![
            pair(
                "Offers a second, answers included",
                number(self.pace.offers_per_second),
            ),
            pair("Time measured", seconds(self.timed_seconds)),
            pair("Rounds", count(self.rounds)),
            pair("Offers", count(self.offers)),
            pair("  accepted", count(self.accepted)),
            pair("  declined", count(self.declined)),
            pair("  rescinded", count(self.rescinded)),
            pair("Answers refused as stale", count(self.stale_rejected)),
            pair(
                "Swaps retried after a collision",
                count(self.swap_conflicts),
            ),
            pair(
                "Part of a round spent planning, on one thread",
                percent(self.plan_share),
            ),
        ];
        let optional = [
            (
                "Part of a round that no other thread could take",
                self.serial_share.map(percent),
            ),
            ("Tasks a second", self.tasks_per_second.map(number)),
            ("Offers a task", self.offers_per_task.map(number)),
        ];
        rows.extend(
            optional
                .into_iter()
                .filter_map(|(name, value)| Some(pair(name, value?))),
        );
        rows.extend(self.figures.iter().map(|figure| match &*figure.unit {
            "ms" => pair(&figure.label, seconds(figure.value / 1e3)),
            _ => pair(&figure.label, number(figure.value)),
        }));
        rows.extend(
            self.setup_rss_bytes
                .map(|rss| pair("Memory after set-up", bytes(rss))),
        );
        rows.extend(
            self.peak_rss_bytes
                .map(|rss| pair("Memory at its peak", bytes(rss))),
        );
        rows.push(pair("Digest of the offers", self.offers_digest.clone()));
        Table::new(&["Work", ""], rows)
    }

    fn timings(&self) -> Table {
        let rounds = [
            times("A round", self.pace.round_ms, 1e-3),
            times("  scan", self.scan_ms, 1e-3),
            times("  plan", self.plan_ms, 1e-3),
            times("  commit", self.commit_ms, 1e-3),
            times("From freed to offered again", self.reoffer_ms, 1e-3),
            self.request_to_offer_ms
                .and_then(|of| times("From request to offer", of, 1e-3)),
            times("A call", self.pace.call_us, 1e-6),
        ];
        let kinds = self
            .pace
            .call_us_by_kind
            .iter()
            .map(|(kind, of)| times(&format!("  {kind}"), *of, 1e-6));
        Table::new(
            &["Times", "median", "p99", "longest"],
            rounds.into_iter().chain(kinds).flatten(),
        )
    }

    fn against_one_queue(&self, queued: &Pace) -> Table {
        let row = |name: &str, of: fn(&Pace) -> f64, show: fn(f64) -> String| {
            let (direct, queued) = (of(&self.pace), of(queued));
            vec![
                name.to_owned(),
                show(direct),
                show(queued),
                format!("{}x", number(ratio(queued, direct))),
            ]
        };
        let rows = [
            row("Offers a second", |pace| pace.offers_per_second, number),
            row("A round, median", |pace| pace.round_ms.p50 / 1e3, seconds),
            row("A call, median", |pace| pace.call_us.p50 / 1e6, seconds),
            row("A call, p99", |pace| pace.call_us.p99 / 1e6, seconds),
            row("A call, longest", |pace| pace.call_us.max / 1e6, seconds),
        ];
        Table::new(
            &["In turns", "direct calls", "one queue", "queue / direct"],
            rows,
        )
    }
}

impl Results {
    /// One row for each run of a sweep.
    pub(crate) fn sweep_table(&self) -> Option<Table> {
        let first = &self.runs[0];
        let is_timed =
            first.tasks.is_none() || self.runs.iter().any(|run| run.threads != first.threads);
        let headline = first
            .headline()
            .filter(|_| is_timed && self.runs.len() > 1)?;
        let setting = |run: &Outcome| (run.files.policy.clone(), run.placement.clone(), run.seed);
        let has_settings = self.runs.iter().any(|run| setting(run) != setting(first));
        let value = |run: &Outcome| run.headline().map_or(0.0, |score| score.value);
        let rows = self.runs.iter().map(|run| {
            let fewest_threads = self
                .runs
                .iter()
                .find(|other| other.agents == run.agents && setting(other) == setting(run))
                .unwrap_or(run);
            let (own, base) = (value(run), value(fewest_threads));
            let gain = if headline.more_is_better {
                ratio(own, base)
            } else {
                ratio(base, own)
            };
            let times =
                |gain: Option<f64>| gain.map_or(String::new(), |gain| format!("{gain:.2}x"));
            vec![
                match has_settings {
                    true => format!(
                        "{}, {}, seed {}",
                        count(run.agents as u64),
                        run.traits()[..2].join(", "),
                        run.seed
                    ),
                    false => count(run.agents as u64),
                },
                run.threads.to_string(),
                number(own),
                times((run.threads != fewest_threads.threads).then_some(gain)),
                times(run.plain_loop_gain),
                seconds(run.pace.round_ms.p50 / 1e3),
                run.peak_rss_bytes.map_or(String::new(), bytes),
            ]
        });
        let name = self.runs[0].headline_label();
        Some(Table::new(
            &[
                "Agents",
                "threads",
                name,
                "gain",
                "a plain loop's gain",
                "median round",
                "peak memory",
            ],
            rows,
        ))
    }
}

impl Outcome {
    /// The auditor's verdict, and its findings.
    pub(crate) fn findings(&self) -> impl Iterator<Item = String> {
        [self.verdict()]
            .into_iter()
            .chain(self.violation_examples.iter().cloned())
    }

    /// Among several runs of a trace, each leaves out the allocator's speed.
    fn write(&self, f: &mut fmt::Formatter<'_>, with_speed: bool) -> fmt::Result {
        for line in [self.title(), self.inputs(), self.host()] {
            writeln!(f, "{}", printable(&line))?;
        }
        writeln!(f)?;
        if let Some(tasks) = &self.tasks {
            tasks
                .tables()
                .iter()
                .try_for_each(|table| writeln!(f, "{table}"))?;
            for (title, waits) in tasks.explained() {
                writeln!(f, "{title}")?;
                for wait in waits {
                    writeln!(f, "  {}", printable(&wait.heading()))?;
                    wait.why
                        .sentences()
                        .try_for_each(|line| writeln!(f, "    {}", printable(&line)))?;
                }
                writeln!(f)?;
            }
        }
        if with_speed {
            self.tables()
                .iter()
                .try_for_each(|table| writeln!(f, "{table}"))?;
        }
        let mut lines = self.caveats().into_iter().chain(self.findings());
        lines.try_for_each(|line| writeln!(f, "{}", printable(&line)))
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let answers = self.answers();
        for (index, run) in self.shown_in_full(answers.as_ref()).enumerate() {
            f.write_str(if index > 0 { "\n" } else { "" })?;
            run.write(f, answers.is_none())?;
        }
        self.sweep_table()
            .map_or(Ok(()), |table| write!(f, "\n{table}"))?;
        let Some(answers) = answers else {
            return Ok(());
        };
        answers
            .tables
            .iter()
            .try_for_each(|table| write!(f, "\n{table}"))?;
        answers
            .sentences
            .iter()
            .try_for_each(|line| writeln!(f, "\n{}", printable(line)))
    }
}
