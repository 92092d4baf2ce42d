//! One agent's snapshot, and the transitions from one snapshot to the next.
//!
//! A transition edits a private copy. It reads no clock and touches nothing shared, so it can run
//! again after a lost swap, and a refusal discards the copy.

mod accept;
mod error;
mod filters;
mod holds;
mod ids;
mod info;
mod log;
mod maintenance;
mod notice;
mod offers;
mod operate;
mod operation;
mod recharge;
mod report;
mod spec;
mod state;
mod trie;

pub(crate) use accept::{Answer, Caller};
pub use error::{AgentError, OfferError, OperationError, ParseError};
pub use filters::Refusal;
pub(crate) use filters::{Filters, Generations};
pub use holds::HoldKind;
pub(crate) use holds::{Held, Holdings};
pub use ids::{AgentId, AgentVersion, Epoch, FrameworkId, HoldId, InverseOfferId, OfferId};
pub(crate) use ids::{Holder, OfferKey, SeatId};
pub use info::{AgentCapability, AgentInfo, Domain};
pub use log::SentOperation;
pub use maintenance::{InverseAnswer, InverseOffer, InverseStatus, Unavailability};
pub(crate) use notice::Notice;
pub use notice::{DropCause, DroppedOperation, InverseRescind, Rescind, RescindCause};
pub(crate) use offers::{Commit, Offered};
pub(crate) use operation::Action;
pub use operation::{Accepted, Applied, Executor, Operation, Task};
pub use report::Report;
pub(crate) use spec::check_total;
pub use spec::{AgentSpec, Usage};
pub(crate) use state::{AgentState, Profile, Status};
