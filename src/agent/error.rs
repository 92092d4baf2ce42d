//! Why a call on an agent is refused.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use super::{AgentCapability, AgentId, AgentVersion, Epoch, HoldId, OfferId, RescindCause};
use crate::resources::{ResourceError, Resources};

/// Text that does not spell the expected value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct ParseError {
    expected: &'static str,
    text: String,
}

impl ParseError {
    pub(crate) fn new(expected: &'static str, text: &str) -> Self {
        const QUOTED_CHARS: usize = 80;
        let text = text.chars().take(QUOTED_CHARS).collect();
        Self { expected, text }
    }
}

/// What became of an offer, as far as its agent remembers.
///
/// [`OfferError::NotOutstanding`] holds nothing but an id, so this rides in the id. All endings
/// compare and hash alike, which keeps that id equal to the one that the caller gave.
#[derive(Debug, Clone, Copy, Default, Eq)]
pub(crate) enum Ending {
    #[default]
    Unknown,
    Answered,
    Rescinded(RescindCause),
}

impl PartialEq for Ending {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl PartialOrd for Ending {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Ending {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl Hash for Ending {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => Ok(()),
            Self::Answered => f.write_str("; it was already answered"),
            Self::Rescinded(cause) => {
                write!(f, "; it was rescinded because {}", cause.explanation())
            }
        }
    }
}

/// Why an offer cannot be answered, or a claim committed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OfferError {
    /// The agent changed in a way that the offer depended on.
    #[error(
        "offer {offer} is stale: it dates from agent version {offered}, which is now {current}{}",
        offer.ending
    )]
    #[non_exhaustive]
    Stale {
        /// The offer.
        offer: OfferId,
        /// The version at which it was made.
        offered: AgentVersion,
        /// The version that refused it.
        current: AgentVersion,
    },
    /// It was already answered, rescinded or timed out.
    #[error("offer {0} is no longer outstanding{ending}", ending = .0.ending)]
    NotOutstanding(OfferId),
    /// It belongs to another framework, and stays with it.
    #[error("offer {0} was made to another framework")]
    NotYours(OfferId),
    /// The call names no offer.
    #[error("an accept must name at least one offer")]
    NoOffers,
    /// The call names this offer twice.
    #[error("offer {0} is named twice")]
    Repeated(OfferId),
    /// The offers are not all for one agent and one role.
    #[error("offers {0} and {1} are for different agents or roles")]
    Mixed(OfferId, OfferId),
    /// The offer is one of a gang's, and the call does not name all the others.
    #[error("offer {0} is part of a gang, whose offers must all go into one accept_all")]
    PartOfGang(OfferId),
    /// The offer's [`launch_by`](crate::Offer::launch_by) has passed. It is freed, and its copies wait again.
    #[error("offer {0} is accepted too late for its tasks to end in time; wait for a new one")]
    TooLate(OfferId),
}

impl OfferError {
    /// Whether the offer is still there after this refusal, and the call has to free it.
    pub(crate) fn leaves_the_offer(&self) -> bool {
        matches!(self, Self::PartOfGang(_) | Self::TooLate(_))
    }

    /// For an inverse offer, whose endings are not remembered.
    pub(super) fn without_ending(mut self) -> Self {
        if let Self::Stale { offer, .. } | Self::NotOutstanding(offer) = &mut self {
            offer.ending = Ending::Unknown;
        }
        self
    }

    /// Why the offer was rescinded, if it was. An agent remembers this for its last few rescinds.
    pub fn cause(&self) -> Option<RescindCause> {
        let (Self::Stale { offer, .. } | Self::NotOutstanding(offer)) = self else {
            return None;
        };
        match offer.ending {
            Ending::Rescinded(cause) => Some(cause),
            Ending::Unknown | Ending::Answered => None,
        }
    }
}

/// Why an accept that launches all or none launched none. Its offers have been freed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// One of the offers could not be used.
    #[error(transparent)]
    Offer(#[from] OfferError),
    /// One of the operations failed, or was no launch.
    #[error("a launch on offer {offer} failed: {cause}")]
    #[non_exhaustive]
    Operation {
        /// The offer that it was to use.
        offer: OfferId,
        /// What was wrong with it.
        cause: Box<OperationError>,
    },
}

/// Why one operation failed. It changed nothing.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum OperationError {
    /// The operation could not apply to any agent.
    #[error(transparent)]
    Invalid(#[from] ResourceError),
    /// It breaks a rule about who may do what.
    #[error("{cause}")]
    #[non_exhaustive]
    NotAllowed {
        /// The rule.
        cause: String,
    },
    /// What it consumes is not in the offers or, for an operator, is absent or in use.
    #[error("{missing} is not available: the operation needs {wanted}, and there is {available}")]
    #[non_exhaustive]
    Missing {
        /// The part that was not found.
        missing: Resources,
        /// All that it needs of those names.
        wanted: Box<Resources>,
        /// All that there is of those names.
        available: Box<Resources>,
    },
    /// A task, a claim or another copy in the same accept still holds the volume.
    #[error("{volume} is still in use")]
    #[non_exhaustive]
    VolumeInUse {
        /// The volume.
        volume: Resources,
    },
    /// The agent cannot carry it out.
    #[error("the agent lacks the capability {0}")]
    AgentLacks(AgentCapability),
    /// The operation was conditional on another version.
    #[error("the operation expects agent version {expected}, which is now {current}")]
    #[non_exhaustive]
    VersionMoved {
        /// The version that the caller named.
        expected: AgentVersion,
        /// The version that refused it.
        current: AgentVersion,
    },
    /// The agent, or the receiver of events, has fallen too far behind.
    #[error("too many earlier operations are unacknowledged by the agent, or unread as events")]
    TooManyUnacknowledged,
    /// The agent was removed, or never added.
    #[error("agent {0} is not registered")]
    UnknownAgent(AgentId),
}

impl OperationError {
    pub(super) fn not_allowed(cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self::NotAllowed { cause }
    }
}

/// Why a registration, a report or another change to an agent is refused. It changed nothing.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// The agent was removed, or never added.
    #[error("agent {0} is not registered")]
    Unknown(AgentId),
    /// An agent has this name already.
    #[error("an agent named {0:?} is already registered")]
    AlreadyRegistered(String),
    /// The input breaks a rule or passes a limit.
    #[error("{cause}")]
    #[non_exhaustive]
    Invalid {
        /// What is wrong with it.
        cause: String,
    },
    /// The message dates from another registration.
    #[error("the message is from epoch {given}, but the agent is in epoch {current}")]
    #[non_exhaustive]
    WrongEpoch {
        /// The message's epoch.
        given: Epoch,
        /// The agent's.
        current: Epoch,
    },
    /// The report was overtaken by a later report, status or acknowledgement.
    #[error("report {counter} is older than what the agent has already said")]
    #[non_exhaustive]
    OutdatedReport {
        /// The report's counter.
        counter: u64,
    },
    /// The disk operation has already ended.
    #[error("{0} is not a pending disk operation")]
    NotPending(HoldId),
}

impl AgentError {
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        let cause = cause.to_string();
        Self::Invalid { cause }
    }
}
