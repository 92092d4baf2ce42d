//! What several runs of a trace say together. The summary ends with it, and the report opens with it.

use super::fills;
use super::outcome::{Outcome, Smallest};
use super::results::Results;
use super::units::{counted, number, seconds};
use super::what_if::{WhatIf, by_role, overview};
use crate::table::Table;

pub(crate) struct Answers<'a> {
    pub(crate) sentences: Vec<String>,
    pub(crate) tables: Vec<Table>,
    pub(crate) what_ifs: Vec<WhatIf<'a>>,
    /// The what-ifs whose first run is shown in full: those that a search found, or else all.
    pub(crate) featured: Vec<WhatIf<'a>>,
}

/// An overview of all the what-ifs, and then some of them role by role.
pub(crate) fn tables(all: &[WhatIf], featured: &[WhatIf]) -> Vec<Table> {
    match all.iter().all(WhatIf::is_fill) {
        true => vec![fills::overview(all)],
        false => [overview(all)]
            .into_iter()
            .chain(by_role(featured))
            .collect(),
    }
}

impl Smallest {
    fn is_about(&self, run: &Outcome) -> bool {
        self.policy == run.files.policy && self.placement == run.placement
    }

    fn sentence(&self, runs: &[Outcome]) -> String {
        let under = [("under", &self.policy), ("with", &self.placement)];
        let under = under
            .into_iter()
            .filter_map(|(word, name)| Some(format!(" {word} {}", name.as_ref()?)));
        let (under, goal) = (under.collect::<String>(), &self.goal);
        let tried = || runs.iter().filter(|run| self.is_about(run));
        let Some(found) = tried().find(|run| Some(run.agents) == self.agents) else {
            let largest = counted(tried().map(|run| run.agents).max().unwrap_or(0), "agent");
            return format!(
                "No size was found that keeps {goal}{under}. The largest tried had {largest}."
            );
        };
        let (agents, total) = (counted(found.agents, "agent"), found.total_in_words());
        format!("The smallest cluster found that keeps {goal}{under} has {agents}, with {total}.")
    }
}

impl Results {
    /// The runs that get a section of their own. One that went wrong always does.
    pub(crate) fn shown_in_full(
        &self,
        answers: Option<&Answers>,
    ) -> impl Iterator<Item = &Outcome> {
        self.runs.iter().filter(move |&run| {
            let is_featured = |answers: &Answers| {
                answers
                    .featured
                    .iter()
                    .any(|each| std::ptr::eq(each.runs[0], run))
            };
            run.violations > 0 || run.interrupted || answers.is_none_or(is_featured)
        })
    }

    /// `None` for a single run that no search made, and for other workloads than a trace.
    pub(crate) fn answers(&self) -> Option<Answers<'_>> {
        if self.runs[0].tasks.is_none() || self.runs.len() == 1 && self.smallest.is_empty() {
            return None;
        }
        let what_ifs = WhatIf::all(&self.runs);
        // Where a search found nothing, its largest size shows why.
        let found = self.smallest.iter().filter_map(|search| {
            let mut tried = what_ifs.iter().filter(|each| search.is_about(each.runs[0]));
            tried.rfind(|each| {
                search
                    .agents
                    .is_none_or(|agents| agents == each.runs[0].agents)
            })
        });
        let featured = match self.smallest.is_empty() {
            true => what_ifs.clone(),
            false => found.cloned().collect(),
        };
        let mut sentences: Vec<_> = self
            .smallest
            .iter()
            .map(|search| search.sentence(&self.runs))
            .collect();
        let seeds = what_ifs[0].runs.len();
        if seeds > 1 {
            let middle = if what_ifs[0].is_fill() {
                "mean"
            } else {
                "median"
            };
            sentences.push(format!(
                "Each figure is the {middle} of {seeds} seeds, with the least and the most."
            ));
        }
        if let Some(log) = what_ifs[0].tasks().find_map(|tasks| tasks.logged) {
            sentences.push(format!(
                "In the log itself, the mean wait is {}, the p95 wait {} and the mean slowdown {}.",
                seconds(log.mean_wait_seconds),
                seconds(log.wait_seconds.p95),
                number(log.slowdown)
            ));
        }
        let tables = tables(&what_ifs, &featured);
        Some(Answers {
            sentences,
            tables,
            what_ifs,
            featured,
        })
    }
}
