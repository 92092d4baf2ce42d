//! What a run leaves behind. `outcome` is the JSON format, and the summary, the report and the
//! comparison are all drawn from it, so a saved result shows the same as a fresh one.

pub(super) mod compare;
pub(super) mod outcome;
mod report;
pub(super) mod results;
mod score;
mod summary;
pub(super) mod units;
