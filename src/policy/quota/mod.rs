//! Quota: guarantees, limits and headroom.
//!
//! Each role with a [`Quota`] has an account in [`Accounts`], which says what its subtree uses and
//! what its guarantee still needs. A round reads them through [`Allowances`], which adds the
//! round's own grants, and cuts each bag to a [`Budget`]. [`starting`] says whether a request may start, and
//! [`take_back`] decides which offers a new
//! quota ends.

mod accounts;
mod allowances;
mod budget;
mod setting;
mod starting;
pub(crate) mod take_back;

pub(crate) use accounts::{AccountIndex, Accounts};
pub(crate) use allowances::{Allowances, Totals};
pub(crate) use budget::Budget;
pub use setting::Quota;
pub(crate) use starting::{Bound, Firmness, Stopped};
