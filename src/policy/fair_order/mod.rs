//! Weighted dominant-resource fairness over the role tree.
//!
//! The [`Tree`] holds the order as it stands between rounds. A round leaves it alone, and keeps
//! what its own grants change in a [`RoundOrder`].

mod hierarchy;
mod queue;
mod round_order;
mod shares;
mod tree;

pub(crate) use round_order::RoundOrder;
pub(crate) use shares::Denominators;
pub(crate) use tree::{Key, NodeIndex, ROOT, Tree};
