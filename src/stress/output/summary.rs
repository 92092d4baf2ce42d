//! Results as tables, which the terminal and the report both show.

use std::fmt;

use super::outcome::{Outcome, Pace, Percentiles, Tasks, Wait};
use super::results::Results;
use super::units::{bytes, count, number, percent, ratio, seconds};
use crate::table::{Table, printable};

/// The most roles that a table lists. The JSON has them all.
const ROLES_SHOWN: usize = 20;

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
        let some = |number: usize, what: &str| {
            format!(
                "{} {what}{}",
                count(number as u64),
                if number == 1 { "" } else { "s" }
            )
        };
        format!(
            "{}: {}, {} in {}, {}, {}, seed {}",
            self.workload,
            some(self.agents, "agent"),
            some(self.frameworks, "framework"),
            some(self.roles, "role"),
            some(self.threads, "thread"),
            some(self.clients, "client"),
            self.seed
        )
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

    pub(crate) fn tables(&self) -> Vec<Table> {
        let mut tables: Vec<Table> = self.tasks.iter().flat_map(task_tables).collect();
        tables.extend([self.work(), self.timings()]);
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

fn task_tables(tasks: &Tasks) -> Vec<Table> {
    let whole = |number: usize| count(number as u64);
    let mut counts = vec![
        pair("In the list", whole(tasks.total)),
        pair("  finished", whole(tasks.finished)),
        pair("  unplaceable", whole(tasks.unplaceable)),
    ];
    counts.extend((tasks.unfinished > 0).then(|| {
        pair(
            "  unfinished when the run was cut short",
            whole(tasks.unfinished),
        )
    }));
    counts.push(pair("Simulated time", seconds(tasks.simulated_seconds)));
    let roles = tasks.roles.iter().take(ROLES_SHOWN).map(|role| {
        let (waits, share) = (role.wait_seconds, role.dominant_share);
        let cells = [
            role.role.clone(),
            whole(role.total),
            whole(role.unplaceable),
        ]
        .into_iter();
        cells
            .chain([waits.p50, waits.p99, waits.max].map(seconds))
            .chain([share.mean, share.peak].map(percent))
            .collect()
    });
    let title = match tasks.roles.len() {
        ..=ROLES_SHOWN => "Roles".to_owned(),
        all => format!("The {ROLES_SHOWN} largest of {all} roles"),
    };
    let resources = tasks.utilisation.iter().map(|(name, used)| {
        let fragmented = tasks.fragmented.get(name).copied().unwrap_or_default();
        [name.clone()]
            .into_iter()
            .chain([used.mean, used.peak, fragmented.mean, fragmented.peak].map(percent))
            .collect()
    });
    vec![
        Table::new(&["Tasks", ""], counts),
        Table::new(
            &[
                &title,
                "tasks",
                "unplaceable",
                "median wait",
                "p99 wait",
                "longest wait",
                "mean share",
                "peak share",
            ],
            roles,
        ),
        Table::new(
            &[
                "Resources",
                "mean use",
                "peak use",
                "mean fragmented",
                "peak fragmented",
            ],
            resources,
        ),
        waits("Longest waits", &tasks.longest_waits),
        waits("Unplaceable, for example", &tasks.unplaceable_examples),
    ]
}

fn waits(title: &str, waits: &[Wait]) -> Table {
    let rows = waits.iter().flat_map(|wait| {
        let mut task = vec![
            wait.task.clone(),
            wait.role.clone(),
            wait.resources.clone(),
            seconds(wait.seconds),
        ];
        let reasons = wait
            .reasons
            .iter()
            .map(|cause| format!("{}: {}", count(cause.agents as u64), cause.text));
        let unknown = wait
            .reasons
            .is_empty()
            .then(|| "not asked during this wait".to_owned());
        reasons.chain(unknown).map(move |reason| {
            let mut row = std::mem::replace(&mut task, vec![String::new(); 4]);
            row.push(reason);
            row
        })
    });
    Table::new(
        &[title, "role", "needs", "waited", "agents, by reason"],
        rows,
    )
}

impl Results {
    /// One row for each run of a sweep.
    pub(crate) fn sweep_table(&self) -> Option<Table> {
        let headline = self.runs[0].headline().filter(|_| self.runs.len() > 1)?;
        let value = |run: &Outcome| run.headline().map_or(0.0, |score| score.value);
        let rows = self.runs.iter().map(|run| {
            let fewest_threads = self
                .runs
                .iter()
                .find(|other| other.agents == run.agents)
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
                count(run.agents as u64),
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

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, run) in self.runs.iter().enumerate() {
            let gap = if index > 0 { "\n" } else { "" };
            writeln!(
                f,
                "{gap}{}\n{}\n",
                printable(&run.title()),
                printable(&run.host())
            )?;
            run.tables()
                .iter()
                .try_for_each(|table| writeln!(f, "{table}"))?;
            let lines = run
                .caveats()
                .into_iter()
                .chain([run.verdict()])
                .chain(run.violation_examples.iter().cloned());
            lines
                .into_iter()
                .try_for_each(|line| writeln!(f, "{}", printable(&line)))?;
        }
        self.sweep_table()
            .map_or(Ok(()), |table| write!(f, "\n{table}"))
    }
}
