//! The allocator: shared state, the calls on it, rounds, events and the driver.

mod agents;
mod allocator;
mod batch;
mod claim;
mod commit;
mod config;
mod counters;
mod draining;
mod driver;
mod event;
mod explain;
mod frameworks;
mod ledger;
mod metrics;
mod offers;
#[cfg(test)]
mod progress_tests;
mod quota;
mod registry;
mod round;
mod seats;
mod settings;
mod snapshot;
mod stream;
mod timeouts;

pub use allocator::Allocator;
pub use batch::{Batch, IntoEvents};
pub use claim::Claim;
pub use config::{Config, ConfigError};
pub use counters::{Counters, Percentiles};
pub use driver::Driver;
pub use event::{Event, Offer};
pub use explain::{ExplainError, Explanation, Finding};
pub use metrics::{Metrics, RoleMetrics};
pub use registry::Registration;
pub use round::Round;
pub use snapshot::{AgentSnapshot, FrameworkSnapshot, Hold};
pub use stream::{Closed, Events};
