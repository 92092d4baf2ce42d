//! Who is offered what. Nothing here is shared between threads or reads a clock.
//!
//! A round has four stages. The first three are here, and `runtime` gives them their threads.
//!
//! | Stage | Module | Takes | Gives |
//! |---|---|---|---|
//! | Scan | [`views`] | Changed snapshots | A view of each agent, and the changes that [`books`] takes in |
//! | Match | [`matching`] | A view, and the classes of [`members`] | Which classes may use that agent |
//! | Order | [`plan`] | The books and the views | A plan, by [`fair_order`] and within [`quota`] |
//! | Commit | `runtime::round` | The plan | Offers |
//!
//! [`requests`] deals copies within the order stage, on the agents that [`placement`] picks.
//! [`explain`] reads the same rules to say why there is no offer.

pub(crate) mod agent_order;
pub(crate) mod books;
pub(crate) mod draft;
mod error;
pub(crate) mod explain;
pub(crate) mod fair_order;
mod interner;
pub(crate) mod matching;
pub(crate) mod members;
pub(crate) mod placement;
pub(crate) mod plan;
pub(crate) mod quota;
mod reason;
pub(crate) mod requests;
mod tally;
pub(crate) mod views;

use std::time::Instant;

pub use agent_order::AgentOrder;
pub use error::PolicyError;
pub use placement::Placement;
pub use quota::Quota;
pub use reason::{Halt, Reason};

/// The earlier of two deadlines, either of which may be absent.
#[inline]
pub(crate) fn earlier(left: Option<Instant>, right: Option<Instant>) -> Option<Instant> {
    left.into_iter().chain(right).min()
}
