//! The match stage: who could take what from one agent.
//!
//! [`rules`] says who may use an agent. Members that look alike to those rules form a class, so an
//! agent is judged once for each class, and [`Verdicts`] remembers the result until either changes.
//! [`LeftOut`] turns the agent's filters into a set of members to pass over.

mod classes;
mod left_out;
pub(crate) mod rules;

pub(crate) use classes::{ClassIndex, Classes, Verdicts};
pub(crate) use left_out::LeftOut;
