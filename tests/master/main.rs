//! The reference master, through HTTP on loopback.
#![cfg(feature = "master")]

mod command;
mod failover;
mod harness;
#[path = "../../benches/master_load/http.rs"]
mod http;
mod maintenance;
mod messages;
mod offers;
mod operator;
#[path = "../../benches/master_load/process.rs"]
mod process;
mod protocol;
mod races;
mod safety;
mod scheduler;
mod subscriptions;
mod tasks;
mod views;
