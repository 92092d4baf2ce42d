//! A reference master: Mesos' v1 HTTP API, in JSON, over one [`Allocator`](crate::Allocator).
//!
//! Agents are simulated. No command is run, and nothing is stored. The master keeps only what the
//! allocator does not know: subscriptions, the states of tasks, unacknowledged updates, and the
//! maintenance schedule.

mod accept;
mod agents;
mod churn;
mod context;
mod credentials;
mod description;
mod events;
mod executors;
mod framework;
mod json;
mod limits;
mod link;
mod maintenance;
mod membership;
mod operations;
mod operator;
mod request;
mod router;
mod routes;
mod scheduler;
mod server;
mod settings;
mod status;
mod subscription;
mod tasks;
mod timer;
mod views;
mod wire;

pub use agents::simulated_allocator;
pub use credentials::Credentials;
pub use server::Master;
pub use settings::Settings;

/// Why a master cannot start, or has stopped unasked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct MasterError(String);

impl MasterError {
    fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct EmbeddingGuide;
