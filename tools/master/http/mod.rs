//! HTTP: connections, routes, and the bodies of requests and replies.
//!
//! The [`server`] hands each of its [`connections`] to hyper, and [`routes`] sends each request to
//! the [`scheduler`] API, the [`operator`] API or one of the [`views`]. This is also where clients
//! are held to their limits, in time and in bytes.

mod connections;
mod operator;
mod reading;
mod reply;
mod request;
mod routes;
mod scheduler;
pub(super) mod server;
mod views;
