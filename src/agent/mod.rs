//! One agent's snapshot, and the transitions from one snapshot to the next.
//!
//! A transition edits a private copy. It reads no clock and touches nothing shared, so it can run
//! again after a lost swap, and a refusal discards the copy.

mod accept;
mod contents;
mod error;
mod filters;
pub(crate) mod gpus;
mod holds;
mod ids;
mod info;
mod log;
mod maintenance;
mod notice;
mod offers;
mod operate;
mod operation;
mod pages;
mod recharge;
mod refusal;
mod report;
mod spec;
mod state;
mod taints;
mod trie;

pub(crate) use accept::{Answer, Caller};
pub(crate) use contents::{Contents, Fate, Requested, TaskCopy};
pub(crate) use error::Ending;
pub use error::{AgentError, LaunchError, OfferError, OperationError, ParseError};
pub(crate) use filters::{Filter, Filters, Generations, NewFilter, Refuser};
pub(crate) use gpus::{DeviceAmounts, Devices};
pub use holds::HoldKind;
pub(crate) use holds::Peers;
pub(crate) use holds::{Held, Holdings, Origin, Rank, Ranked, Standing, TaskStage, check_duration};
pub use ids::{
    AgentId, AgentVersion, Epoch, FrameworkId, HoldId, InverseOfferId, OfferId, RequestId,
};
pub(crate) use ids::{AgentIndex, Holder, MemberId, MemberIndex, OfferKey};
pub use info::{AgentCapability, AgentInfo, Domain};
pub use log::SentOperation;
pub use maintenance::{InverseAnswer, InverseOffer, InverseStatus, Unavailability};
pub(crate) use notice::Notice;
pub use notice::{DropCause, DroppedOperation, Eviction, InverseRescind, Rescind, RescindCause};
pub(crate) use offers::{Commit, Offered};
pub use operation::{Accepted, Action, Applied, Executor, Operation, Task};
pub use refusal::Refusal;
pub use report::Report;
pub(crate) use spec::check_total;
pub use spec::{AgentSpec, Usage};
pub(crate) use state::{AgentState, Profile, Status};
pub(crate) use taints::{Names, check_names, each_name, names};
pub(crate) use trie::Trie;
