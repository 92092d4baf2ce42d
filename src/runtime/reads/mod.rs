//! Reading agents, frameworks, requests and figures. Every call here is lock-free.

mod agents;
mod frameworks;
mod hold;
mod metrics;
mod requests;

pub use agents::AgentSnapshot;
pub use frameworks::FrameworkSnapshot;
pub use hold::Hold;
pub use metrics::{Figure, Metrics, RoleMetrics};
pub use requests::RequestSnapshot;
