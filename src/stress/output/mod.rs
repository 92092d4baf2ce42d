//! What a run leaves behind. `outcome` and `tasks` are the JSON format, and the summary, the report and the
//! comparison are all drawn from them, so a saved result shows the same as a fresh one.

mod answers;
pub(super) mod compare;
mod fills;
pub(super) mod outcome;
pub(super) mod percentiles;
mod report;
pub(super) mod results;
mod score;
mod summary;
mod task_tables;
pub(super) mod tasks;
pub(super) mod units;
mod what_if;
