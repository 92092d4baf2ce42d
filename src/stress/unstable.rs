//! What the binary needs beyond the released interface. It may change in any release.

use std::collections::BTreeSet;

pub use super::goal::Goal;
use super::output::results::Results;
use crate::Placement;
use crate::policy_file::PolicyFile;

/// The flags of `apportion stress` that `Options` has no field for.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    /// Policies to try in place of that of the options, each with the name of its file.
    pub policies: Vec<(Option<String>, PolicyFile)>,
    /// Has the frameworks make requests, and the agents share their GPUs.
    pub requests: bool,
    /// Placements to try in place of the policy's.
    pub placements: Vec<Placement>,
    /// Fills the agents that have GPUs with tasks that ask for this part of them.
    pub fill: Option<f64>,
    /// Keeps what [`tasks_csv`] gives.
    pub lists_tasks: bool,
    /// Seeds to try in place of that of the options.
    pub seeds: BTreeSet<u64>,
    /// Searches for the smallest cluster that meets this goal.
    pub smallest_for: Option<Goal>,
    /// The name of the cluster file, for the record.
    pub cluster_file: Option<String>,
    /// The name of the task list, for the record.
    pub tasks_file: Option<String>,
    /// The column that gave the tasks' roles, for the record.
    pub group_by: Option<String>,
    /// The global allocator, which only the program that chose it knows.
    pub malloc: Option<&'static str>,
}

/// Whether a search for the smallest cluster found none.
pub fn missed_goal(results: &Results) -> bool {
    results
        .smallest
        .iter()
        .any(|search| search.agents.is_none())
}

/// A row for each run of each copy of a trace's tasks, if [`Flags::lists_tasks`] was set.
pub fn tasks_csv(results: &Results) -> &[u8] {
    &results.runs[0].tasks_csv
}
