//! The allocator: its shared state, the calls on it, rounds, events and the driver.
//!
//! Each module uses only those before it in this list.
//!
//! | Module | Job |
//! |---|---|
//! | [`config`], [`events`], [`counters`], [`published`] | Parts of the shared state |
//! | [`shared`] | The tables of snapshots, and the swap loop that changes them |
//! | [`ledger`] | All that is derived from the snapshots |
//! | [`registry`] | Slots and names for agents and frameworks |
//! | [`round`] | The stages of a round, and their threads |
//! | [`allocator`] | The handle, and the lock around the last three |
//! | [`reads`], [`calls`] | The lock-free calls |
//! | [`admin`], [`driver`] | The calls that may wait, and the thread that runs rounds |

mod admin;
mod allocator;
mod calls;
mod config;
mod counters;
mod driver;
mod events;
mod ledger;
#[cfg(test)]
mod progress_tests;
mod published;
mod reads;
mod registry;
mod round;
mod shared;

pub use admin::{ExplainError, Explanation, Finding, Registration};
pub use allocator::Allocator;
pub use calls::Claim;
pub use config::{Config, ConfigError};
pub use counters::{Counters, Percentiles};
pub use driver::Driver;
pub use events::{Batch, Closed, Event, Events, IntoEvents, Offer};
pub use published::Policy;
pub use reads::{
    AgentSnapshot, Figure, FrameworkSnapshot, Hold, Metrics, RequestSnapshot, RoleMetrics,
};
pub use round::Round;
