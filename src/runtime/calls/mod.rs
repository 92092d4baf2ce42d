//! The lock-free calls. Each loads a snapshot, runs a pure transition on a copy, and swaps that in.

mod agents;
mod claim;
mod frameworks;
mod launch;
mod offers;
mod requests;
mod spend;

pub use claim::Claim;
