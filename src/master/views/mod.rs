//! What the plain endpoints show. Each is worked out from the allocator's snapshots when asked for.

pub(super) mod census;
pub(super) mod explain;
mod flat;
pub(super) mod metrics;
pub(super) mod prometheus;
pub(super) mod state;

use super::context::MESOS_VERSION;
use super::json::Object;

pub(super) const AGENT_PID: &str = "slave(1)@127.0.0.1:5051";

pub(super) fn version(out: &mut Object<'_>) {
    out.field("version", MESOS_VERSION);
    out.field("apportion_version", env!("CARGO_PKG_VERSION"));
}
