//! The reference master, through HTTP on loopback.

mod abuse;
mod command;
mod encodings;
mod failover;
mod harness;
#[path = "../../benches/master_load/http.rs"]
pub(crate) mod http;
mod launches;
mod limits;
mod maintenance;
mod messages;
mod offers;
mod operator;
#[path = "../../benches/master_load/process.rs"]
pub(crate) mod process;
#[path = "../../benches/master_load/protobuf.rs"]
mod protobuf;
mod protocol;
mod races;
mod requests;
mod safety;
mod scheduler;
mod simulation;
mod subscriptions;
mod tasks;
mod views;
mod watching;
