//! Simulated agents, and what runs on them. All of it outlives the allocator.
//!
//! What the agents run for one framework is its [`Workload`](workload::Workload): tasks,
//! executors, and updates that wait to be acknowledged. A workload belongs to a framework's id and
//! not to its subscription. So tasks go on running and ending while their framework is away, or
//! while the master fails over, and the next subscriber hears of it.
//!
//! An agent's resources are not copied here, since two copies could disagree. While it is
//! registered they are in the allocator's snapshot. When it loses its master, it takes that
//! snapshot along and registers again with it: see [`agents`].

pub(super) mod agents;
pub(super) mod budget;
pub(super) mod churn;
pub(super) mod link;
pub(super) mod maintenance;
pub(super) mod observers;
mod operations;
mod places;
pub(super) mod start;
pub(super) mod task;
mod tasks;
pub(super) mod workload;
