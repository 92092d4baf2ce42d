//! Workloads that load an allocator, time it, and audit what it does.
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
mod calls;
mod churn;
mod compare;
mod fleet;
mod host;
mod meter;
mod options;
mod outcome;
mod report;
mod results;
mod score;
mod session;
mod stage;
mod summary;
mod table;
mod timeline;
mod trace;
mod units;

pub use compare::Comparison;
pub use options::{Options, Workload};
pub use results::Results;
pub use session::run;

/// Why a run could not be made, or a result not read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StressError(String);

impl StressError {
    fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

type Result<T, E = StressError> = std::result::Result<T, E>;
