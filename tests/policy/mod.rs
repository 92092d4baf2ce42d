//! The parts of the policy that Mesos' recordings do not reach.

mod admission;
mod asking;
mod corrections;
mod defects;
mod embedding;
mod explain;
mod metrics;
mod nested_quota;
mod requests;
mod rescinds;
mod rig;
mod time;
