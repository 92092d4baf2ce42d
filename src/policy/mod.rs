//! Who is offered what: fair order, quota, gates and filters, and the plan that joins them.
//!
//! Nothing here is shared between threads or reads a clock.

mod amounts;
mod budget;
mod constraints;
mod diagnose;
mod error;
mod framework;
mod gates;
mod minimum;
mod order;
mod parking;
mod plan;
mod quota;
mod reason;
mod roster;
mod standing;
mod tally;
mod tree;
mod view;
mod visiting;

pub(crate) use amounts::Amounts;
pub use constraints::{Constraint, Subject};
pub(crate) use diagnose::Diagnosis;
pub use error::{FrameworkError, PolicyError};
pub use framework::{FrameworkCapability, FrameworkSpec};
pub(crate) use gates::Admission;
pub(crate) use minimum::Minimum;
pub(crate) use parking::{Parking, earlier, ones};
pub(crate) use plan::{Candidate, Planner};
pub use quota::Quota;
pub(crate) use quota::check_quotas;
pub use reason::{Halt, Reason};
pub(crate) use roster::Roster;
pub(crate) use standing::{FrameworkState, Standing};
pub(crate) use tally::Tally;
pub(crate) use tree::Denominators;
pub(crate) use view::{AgentView, Changes, Views};
pub use visiting::AgentOrder;
pub(crate) use visiting::Itinerary;
