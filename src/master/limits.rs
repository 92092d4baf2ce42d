//! Bounds on what clients can make the master hold. docs/master.md states each.

use std::time::Duration;

pub(super) const MAX_BODY_BYTES: usize = 4 << 20;
pub(super) const MAX_BODY_WAIT: Duration = Duration::from_secs(30);
pub(super) const MAX_NESTING: usize = 64;
/// Connected, or within their failover timeout.
pub(super) const MAX_FRAMEWORKS: usize = 1000;
/// The ids of removed frameworks that are still refused.
pub(super) const MAX_RETIRED_FRAMEWORKS: usize = 10_000;
/// For one framework, with those whose last update is unacknowledged.
pub(super) const MAX_TASKS: usize = 500_000;
/// For one framework: those with an id whose status is unacknowledged.
pub(super) const MAX_OPERATIONS: usize = 10_000;
/// Waiting to be written to one subscriber.
pub(super) const MAX_UNSENT_RECORDS: usize = 1_000_000;
pub(super) const MAX_OFFERS_PER_RECORD: usize = 128;
/// The completed frameworks that are shown, and the completed tasks of each framework.
pub(super) const MAX_COMPLETED: usize = 50;
/// Passes over the whole cluster, such as `/state`, that run at one time.
pub(super) const MAX_SURVEYS: usize = 2;
