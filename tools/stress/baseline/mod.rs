//! The workloads that Mesos was timed on, and `place`. Rounds and answers take turns under a paused
//! clock, so a seed decides every offer.

mod client_pool;
mod cycles;
mod idle;
mod latency;
mod lockstep;
mod place;
mod register;

pub(super) use cycles::{cycle, decliners, filters, launch, mixed};
pub(super) use idle::idle;
pub(super) use latency::latency;
pub(super) use place::place;
pub(super) use register::{add, failover};
