//! Placement: which agent a copy of a request goes to.
//!
//! A [`Shape`] says whether a copy fits a [`Room`], and cuts it out. The [`Placer`] keeps the agents
//! in indexes, so that it finds the best one without a pass over the cluster.

mod extent;
mod index;
mod placer;
mod room;
mod shape;
mod stranded;

pub(crate) use extent::Extent;
pub(crate) use index::{Index, Key};
pub use placer::Placement;
pub(crate) use placer::Placer;
pub(crate) use room::Room;
pub(crate) use shape::Shape;
