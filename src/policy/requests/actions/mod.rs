//! What a turn can do for a request, in the order in which it tries them.
//!
//! Each action chooses the agents to look at, gives [`place`](super::place) a quote for them, and
//! returns a trial. None changes the round's draft.

pub(super) mod evict;
pub(super) mod plan_start;
pub(super) mod save_up;
pub(super) mod start;
#[cfg(test)]
mod tests;
