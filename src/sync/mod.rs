//! The concurrent building blocks, over real primitives or loom's models of them.
//!
//! Everything that orders one thread after another comes from here, so that the models in
//! `loom-tests` see it. Counters that order nothing use `std` directly.

#[cfg(not(apportion_loom))]
mod cell;
mod fair_lock;
#[cfg_attr(apportion_loom, path = "modelled.rs")]
#[cfg_attr(not(apportion_loom), path = "real.rs")]
mod primitives;
mod signal;
mod table;
mod workers;

pub(crate) use fair_lock::{FairGuard, FairLock};
pub(crate) use primitives::{Cell, Pin, Queue, atomic, draft, pin, thread};
pub(crate) use signal::{Signal, block_on};
pub(crate) use table::Table;
pub(crate) use workers::Workers;
