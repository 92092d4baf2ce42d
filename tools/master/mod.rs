//! A reference master: Mesos' v1 HTTP API, in JSON and protobuf, over an
//! [`Allocator`](apportion::Allocator) and simulated agents.
//!
//! It shows how to embed the library, and gives a framework's author a cluster to test against. It
//! runs no command and stores nothing. It keeps only what the allocator does not know:
//! subscriptions, the states of tasks, unacknowledged updates and the maintenance schedule.
//!
//! Its source has four parts, and each uses only those above it.
//!
//! | Part | Job |
//! |---|---|
//! | `wire` | Mesos' messages, their two encodings, and the queues in which they wait for a client |
//! | `simulation` | The agents and what runs on them. It outlives the allocator |
//! | `frameworks` | Subscriptions, their calls on the allocator, its events, and failover |
//! | `http` | Connections, routes, the operator API and the views |

mod credentials;
mod error;
mod frameworks;
mod http;
mod limits;
mod settings;
mod simulation;
mod timer;
mod wire;

pub(crate) use credentials::Credentials;
pub(crate) use http::server::Master;
pub(crate) use settings::Settings;
pub(crate) use simulation::start::simulated_allocator;
