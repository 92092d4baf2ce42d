//! Bounds on what clients can make the master hold or wait for. docs/master.md states each.

use std::time::Duration;

/// Enough for two connections of each framework, and as many again.
pub(super) const MAX_CONNECTIONS: usize = 4096;
/// The request line and the headers together.
pub(super) const MAX_HEAD_BYTES: usize = 32 << 10;
pub(super) const MAX_HEAD_WAIT: Duration = Duration::from_secs(10);

pub(super) const MAX_BODY_BYTES: usize = 4 << 20;
pub(super) const MAX_BODY_WAIT: Duration = Duration::from_secs(30);
/// A body up to this size is always taken, and is handled on the thread that read it.
pub(super) const SMALL_BODY_BYTES: usize = 16 << 10;
/// All larger bodies together, from their first byte until they are decoded.
pub(super) const MAX_LARGE_BODIES_BYTES: usize = 64 << 20;
/// Calls that are slow to decode or to carry out, at one time.
pub(super) const MAX_LARGE_CALLS: usize = 2;
/// Levels of JSON.
pub(super) const MAX_NESTING: usize = 64;
/// The values in one call. Two bytes of a body can decode to a hundred, so its size is no bound.
pub(super) const MAX_VALUES: usize = 500_000;
/// An id that an answer would repeat. A valid one is shorter still.
pub(super) const MAX_ECHOED_ID_BYTES: usize = 1024;
/// A cause may quote the client's text, which can be as long as the body.
pub(super) const MAX_CAUSE_CHARS: usize = 1000;

/// Connected, within their failover timeout, or recovered after the master's own failover.
pub(super) const MAX_FRAMEWORKS: usize = 1000;
/// A framework's info, suppressed roles and constraints, as protobuf.
pub(super) const MAX_DESCRIPTION_BYTES: usize = 256 << 10;
/// The ids of removed frameworks that are still refused.
pub(super) const MAX_RETIRED_FRAMEWORKS: usize = 10_000;
/// One framework's operations that have an id, and a status that it has not acknowledged.
pub(super) const MAX_OPERATIONS: usize = 10_000;
/// One framework's requests that have not ended.
pub(super) const MAX_REQUESTS: usize = 10_000;
/// The operators that subscribe to events at one time.
pub(super) const MAX_WATCHERS: usize = 100;
pub(super) const MAX_OFFERS_PER_RECORD: usize = 128;
/// How many are shown of completed frameworks, each framework's completed tasks, and refused calls.
pub(super) const MAX_REMEMBERED: usize = 50;
/// Passes over the whole cluster, such as `/state`, that run at one time.
pub(super) const MAX_CLUSTER_READS: usize = 2;

/// What is kept for one framework without regard to what the others have.
pub(super) const ASSURED_BYTES: usize = 256 << 10;

/// What is kept for all frameworks together: descriptions, tasks, operations and requests.
pub(super) fn max_kept_bytes(agents: usize) -> usize {
    agents.saturating_mul(32 << 10).max(256 << 20)
}

/// The events and replies that wait for all clients together.
pub(super) fn max_unsent_bytes(agents: usize) -> usize {
    agents.saturating_mul(4 << 10).max(128 << 20)
}

/// The start of a cause that is too long to pass on whole.
pub(super) fn shortened(cause: &str) -> &str {
    let end = cause.char_indices().nth(MAX_CAUSE_CHARS);
    end.map_or(cause, |(end, _)| &cause[..end])
}
