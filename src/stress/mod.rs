//! Workloads that load an allocator, time it, and audit what it does.
//!
//! [`run()`] builds a fresh allocator for each run that the [`Options`] ask for, and plays a
//! [`Workload`] on it through the public interface alone. An auditor keeps its own books beside the
//! allocator's. The [`Results`] print as a summary, as JSON or as a page with charts.
//!
//! ```
//! use apportion::stress::{self, Options, Workload};
//!
//! let mut options = Options::default();
//! options.workload = Workload::Cycle;
//! options.agents = vec![100];
//! options.rounds = Some(3);
//! let results = stress::run(&options, &mut |_| true)?;
//! assert_eq!(results.violations(), 0);
//! # Ok::<(), stress::StressError>(())
//! ```

mod audit;
mod baseline;
mod churn;
mod error;
mod fleet;
mod goal;
mod measure;
mod names;
mod options;
mod output;
mod run;
mod search;
mod session;
mod testbed;
mod trace;
#[doc(hidden)]
pub mod unstable;

pub use error::StressError;
pub use options::{Options, Workload};
pub use output::compare::Comparison;
pub use output::results::Results;
pub use session::run;
