//! The auditor, which checks the allocator's guarantees from outside.
//!
//! A workload tells it each [`Fact`] that an event or the result of a call reveals. From those
//! alone it keeps an account for each agent, and checks every new offer and task against it. When
//! nothing is under way, it also compares the accounts with the allocator's snapshots. Threads that
//! race write their facts to a [`Log`] each, to be put in order afterwards.
//!
//! Requests reach across agents, so they have books and facts of their own.

mod account;
mod auditor;
mod devices;
mod evictions;
mod fact;
mod log;
#[cfg(test)]
mod request_tests;
mod requests;
mod room;
mod shapes;
mod starts;
#[cfg(test)]
mod tests;
mod violations;

pub(crate) use auditor::Auditor;
pub(crate) use fact::{Fact, launched, offered_gpus, registered, running_gpus};
pub(crate) use log::Log;
pub(crate) use requests::RequestFact;
pub(crate) use violations::Violations;
