//! Workloads that load an allocator, time it, and audit what it does.
//!
//! [`run()`] builds a fresh allocator for each run that the [`Options`] ask for, and plays a
//! [`Workload`] on it through the public interface alone. An auditor keeps its own books beside the
//! allocator's. The [`Results`] print as a summary, as JSON or as a page with charts.

pub(crate) mod audit;
mod baseline;
mod churn;
pub(crate) mod error;
pub(crate) mod fleet;
mod goal;
pub(crate) mod measure;
mod names;
pub(crate) mod options;
pub(crate) mod output;
pub(crate) mod run;
mod search;
mod session;
pub(crate) mod testbed;

pub(crate) use goal::Goal;
pub(crate) use options::{Options, Workload};
pub(crate) use output::compare::Comparison;
pub(crate) use output::results::Results;
pub(crate) use session::run;
