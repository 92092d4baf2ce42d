//! Dumps of a Mesos master.
//!
//! `state` and `operator` each read one form of dump, and enter its agents, frameworks and tasks
//! into `books`, which checks that the usage fits and builds the cluster.

mod agent_info;
mod books;
pub(super) mod operator;
mod pool;
pub(super) mod state;
