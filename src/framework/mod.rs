//! A framework's description, its snapshot, and its requests.
//!
//! Like an agent's, a framework's snapshot and a request's are immutable values that calls swap
//! whole. Nothing here is shared between threads or reads a clock.

pub(crate) mod constraints;
mod error;
mod minimum;
mod part;
mod request;
mod request_state;
mod spec;
mod state;

pub use constraints::{Constraint, Subject};
pub use error::FrameworkError;
pub(crate) use minimum::Minimum;
pub use part::Part;
pub use request::Request;
pub(crate) use request::Ties;
pub(crate) use request_state::{RequestState, RequestTerms};
pub(crate) use spec::Capabilities;
pub use spec::{FrameworkCapability, FrameworkSpec};
pub(crate) use state::{FrameworkState, FrameworkStatus, MemberState};
