//! What a run leaves behind. `outcome` and `tasks` are the JSON format, and the summary, the report and the
//! comparison are all drawn from them, so a saved result shows the same as a fresh one.

pub(crate) mod answers;
pub(crate) mod compare;
pub(crate) mod fills;
pub(crate) mod outcome;
pub(crate) mod percentiles;
pub(crate) mod results;
mod score;
mod summary;
mod task_tables;
pub(crate) mod tasks;
pub(crate) mod units;
pub(crate) mod what_if;
