//! What the plain endpoints show. Each is worked out from the allocator's snapshots when it is
//! asked for, so nothing on the path of an offer has to keep it up to date.

pub(super) mod census;
pub(super) mod explain;
mod flat;
pub(super) mod metrics;
pub(super) mod page;
pub(super) mod prometheus;
pub(super) mod query;
pub(super) mod state;
mod tables;
