//! The calls that may wait for a round, because they change or read the ledger.

mod agents;
mod explain;
mod frameworks;
mod quota;
mod settings;

pub use agents::Registration;
pub use explain::{ExplainError, Explanation, Finding};
