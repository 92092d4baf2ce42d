//! One run of a trace, as tables and sentences.

use super::tasks::{Tasks, Wait, Why};
use super::units::{count, counted, number, percent, seconds};
use crate::table::Table;

/// The most roles that a table lists. The JSON has them all.
pub(crate) const ROLES_SHOWN: usize = 20;

fn whole(number: usize) -> String {
    count(number as u64)
}

impl Tasks {
    pub(crate) fn tables(&self) -> Vec<Table> {
        match self.filled() {
            Some(end) => vec![self.fill_table(end)],
            None => [
                Some(self.counts()),
                self.beside_the_log(),
                Some(self.waits_by_role()),
                Some(self.resources()),
            ]
            .into_iter()
            .flatten()
            .collect(),
        }
    }

    /// `None` if they are the list's own.
    pub(crate) fn arrivals_in_words(&self) -> Option<String> {
        match (self.fill, self.speedup) {
            (Some(part), _) => Some(format!("until they ask for {} of the GPUs", percent(part))),
            (_, Some(speedup)) => Some(format!("{speedup} times as fast")),
            _ => self.all_at_once.then(|| "all at once".to_owned()),
        }
    }

    fn counts(&self) -> Table {
        let mut rows = vec![
            ("In the list", whole(self.total)),
            ("  finished", whole(self.finished)),
            ("  unplaceable", whole(self.unplaceable)),
        ];
        if self.unfinished > 0 {
            rows.push((
                "  unfinished when the run was cut short",
                whole(self.unfinished),
            ));
        }
        if self.evictions > 0 {
            rows.push(("Evictions", whole(self.evictions)));
            rows.push(("  work that they lost", self.lost_work_in_words()));
        }
        rows.extend(
            self.mean_wait_seconds
                .map(|wait| ("Mean wait", seconds(wait))),
        );
        rows.extend(
            self.slowdown
                .map(|slowdown| ("Mean slowdown", number(slowdown))),
        );
        rows.extend(
            self.wait_seconds_of_widest
                .map(|waits| ("p95 wait of the widest", seconds(waits.p95))),
        );
        rows.push(("Simulated time", seconds(self.simulated_seconds)));
        Table::new(
            &["Tasks", ""],
            rows.into_iter()
                .map(|(name, value)| vec![name.to_owned(), value]),
        )
    }

    fn beside_the_log(&self) -> Option<Table> {
        let (log, ours) = (self.logged?, self.wait_seconds);
        let row = |name: &str, figures: [f64; 2], show: fn(f64) -> String| {
            [name.to_owned()]
                .into_iter()
                .chain(figures.map(show))
                .collect()
        };
        let rows = [
            row(
                "Tasks that started",
                [ours.samples as f64, log.wait_seconds.samples as f64],
                number,
            ),
            row(
                "Mean wait",
                [self.mean_wait_seconds?, log.mean_wait_seconds],
                seconds,
            ),
            row("Median wait", [ours.p50, log.wait_seconds.p50], seconds),
            row("p95 wait", [ours.p95, log.wait_seconds.p95], seconds),
            row("Longest wait", [ours.max, log.wait_seconds.max], seconds),
            row("Mean slowdown", [self.slowdown?, log.slowdown], number),
        ];
        Some(Table::new(
            &["Beside the log", "simulated", "in the log"],
            rows,
        ))
    }

    fn lost_work_in_words(&self) -> String {
        let hours = [("gpus", "GPU"), ("cpus", "CPU")]
            .into_iter()
            .filter_map(|(name, unit)| {
                Some(format!(
                    "{} {unit} hours",
                    number(self.lost_work.get(name)? / 3600.0)
                ))
            });
        hours.collect::<Vec<_>>().join(", ")
    }

    fn waits_by_role(&self) -> Table {
        let roles = self.roles.iter().take(ROLES_SHOWN).map(|role| {
            let mut row = vec![
                role.role.clone(),
                whole(role.total),
                whole(role.unplaceable),
            ];
            row.extend(role.waits().seconds().map(seconds));
            row.extend([role.dominant_share.mean, role.dominant_share.peak].map(percent));
            row
        });
        let all = (self.roles.len() > 1).then(|| {
            let mut row = vec![
                "All roles".to_owned(),
                whole(self.total),
                whole(self.unplaceable),
            ];
            row.extend(self.waits().seconds().map(seconds));
            row
        });
        let title = match self.roles.len() {
            ..=ROLES_SHOWN => "Roles".to_owned(),
            all => format!("The {ROLES_SHOWN} largest of {all} roles"),
        };
        let header = [
            &title,
            "tasks",
            "unplaceable",
            "median wait",
            "p90",
            "p95",
            "p99",
            "longest",
            "mean share",
            "peak share",
        ];
        Table::new(&header, roles.chain(all))
    }

    /// What was asked for differs from what is held only where parts of GPUs were rounded up.
    fn resources(&self) -> Table {
        let mut rows = Vec::new();
        for (name, used) in &self.utilisation {
            let fragmented = self.fragmented.get(name).copied().unwrap_or_default();
            let asked = self.asked.get(name).filter(|asked| asked.mean < used.mean);
            let held = if asked.is_some() { ", held" } else { "" };
            let mut row = vec![format!("{name}{held}")];
            row.extend([used.mean, used.peak, fragmented.mean, fragmented.peak].map(percent));
            rows.push(row);
            let earmarked = self.earmarked.get(name).filter(|idle| idle.peak > 0.0);
            rows.extend(earmarked.map(|idle| {
                vec![
                    format!("{name}, kept idle by earmarks"),
                    percent(idle.mean),
                    percent(idle.peak),
                ]
            }));
            rows.extend(asked.map(|asked| {
                vec![
                    format!("{name}, asked for"),
                    percent(asked.mean),
                    percent(asked.peak),
                ]
            }));
        }
        Table::new(
            &[
                "Resources",
                "mean use",
                "peak use",
                "mean fragmented",
                "peak fragmented",
            ],
            rows,
        )
    }

    /// The lists of tasks that are explained one by one, each under its title.
    pub(crate) fn explained(&self) -> impl Iterator<Item = (&'static str, &[Wait])> {
        let lists = [
            ("Longest waits", &self.longest_waits[..]),
            ("Unplaceable, for example", &self.unplaceable_examples[..]),
        ];
        // A fill drops tasks by design.
        lists
            .into_iter()
            .filter(|(_, waits)| !waits.is_empty() && self.fill.is_none())
    }
}

impl Wait {
    pub(crate) fn heading(&self) -> String {
        let mut heading = format!(
            "{} of {}, which needs {}",
            self.task, self.role, self.resources
        );
        if self.seconds > 0.0 {
            heading += &format!(", waited {}", seconds(self.seconds));
        }
        heading
    }
}

impl Why {
    pub(crate) fn sentences(&self) -> impl Iterator<Item = String> {
        let reasons: Vec<String> = match &self.reasons[..] {
            [only] => vec![format!("{}.", only.text)],
            several => several
                .iter()
                .map(|cause| format!("{}: {}.", counted(cause.agents, "agent"), cause.text))
                .collect(),
        };
        let passed = match self.passed_by {
            0 => String::new(),
            tasks => format!("{} started before it.", counted(tasks, "younger task")),
        };
        [reasons.join(" "), passed]
            .into_iter()
            .filter(|text| !text.is_empty())
    }
}
