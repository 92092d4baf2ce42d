//! A second scheduler for Kubernetes. `docs/kubernetes.md` is its manual.
//!
//! `translate` and `scheduler` decide, and do no I/O. The rest connects them to the API server, on one thread.

mod api;
mod http;
mod leader;
mod lease;
pub(crate) mod scheduler;
mod status;
pub(crate) mod translate;
mod watch;

pub(crate) use api::connect;
pub(crate) use http::serve;
pub(crate) use leader::Candidate;
pub(crate) use status::Status;
