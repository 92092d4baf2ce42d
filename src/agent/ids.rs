//! Handles, versions and ids. Each prints as text that parses back.

use std::fmt;
use std::str::FromStr;

use super::{Ending, ParseError};
use crate::index::table_index;

table_index! {
    /// An agent's place in the table of snapshots, and in the ledger's views.
    AgentIndex
}

table_index! {
    /// A member's place in the ledger's table of members.
    MemberIndex
}

/// One allocator's handle to an agent. It survives registering again, and ends with removal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentId {
    pub(crate) slot: u32,
    pub(crate) incarnation: u32,
}

impl AgentId {
    #[inline]
    pub(crate) fn index(self) -> AgentIndex {
        AgentIndex(self.slot)
    }
}

/// One allocator's handle to a framework. It ends with removal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameworkId {
    pub(crate) slot: u32,
    pub(crate) incarnation: u32,
}

/// Names a member: a framework in one of its roles. A later member in the same place has another
/// incarnation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MemberId {
    pub(crate) index: MemberIndex,
    pub(crate) incarnation: u32,
}

/// Who holds something, and under which role.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Holder {
    pub(crate) framework: FrameworkId,
    pub(crate) member: MemberId,
}

/// One registration of an agent. A later registration has a greater epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epoch {
    pub(crate) term: u64,
    pub(crate) registration: u64,
}

impl Epoch {
    /// The leadership term of the allocator that took the registration.
    pub fn term(self) -> u64 {
        self.term
    }
}

/// Names one snapshot of an agent. It rises with every change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentVersion {
    pub(crate) epoch: Epoch,
    pub(crate) seq: u64,
}

impl AgentVersion {
    /// The registration that this version belongs to.
    pub fn epoch(self) -> Epoch {
        self.epoch
    }

    /// Counts the swaps within the epoch, from 0.
    pub fn seq(self) -> u64 {
        self.seq
    }
}

/// Tells an offer from the others of its agent and epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(Rust, packed(4))] // Without padding, an offer in a snapshot fills just two cache lines.
pub(crate) struct OfferKey {
    /// The swap that made the offer.
    pub(crate) seq: u64,
    /// Twice its place within that swap, plus one if it holds revocable resources.
    pub(crate) mark: u32,
}

impl OfferKey {
    pub(super) fn new(seq: u64, place: usize, revocable: bool) -> Self {
        let mark = place as u32 * 2 + u32::from(revocable);
        Self { seq, mark }
    }

    pub(super) fn is_revocable(self) -> bool {
        self.mark % 2 == 1
    }
}

/// Names an offer. It holds the agent's version, so it can be judged even after the offer is gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OfferId {
    pub(crate) version: AgentVersion,
    pub(crate) slot: u32,
    pub(crate) mark: u32,
    /// What became of the offer, in an id that an error hands back. It is no part of the name.
    pub(crate) ending: Ending,
}

impl OfferId {
    /// The version of the agent that first held the offer.
    pub fn version(self) -> AgentVersion {
        self.version
    }

    pub(crate) fn key(self) -> OfferKey {
        let (seq, mark) = (self.version.seq, self.mark);
        OfferKey { seq, mark }
    }
}

/// Names an inverse offer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InverseOfferId(pub(crate) OfferId);

/// Names a task, an executor or a pending disk operation. It is never reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HoldId {
    pub(crate) epoch: Epoch,
    pub(crate) slot: u32,
    pub(crate) serial: u64,
}

/// Names a request. It is never reused, and a later request has a greater one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId {
    pub(crate) term: u64,
    pub(crate) serial: u64,
    pub(crate) slot: u32,
}

impl RequestId {
    /// No request has this id.
    pub(crate) const NONE: Self = Self {
        term: 0,
        serial: u64::MAX,
        slot: 0,
    };
}

/// Implements `Display` and `FromStr` as a prefix and numbers joined by dots.
macro_rules! as_text {
    ($type:ty, $what:literal, $prefix:literal, [$($number:ident),+] $(and $default:ident)?, $($shape:tt)+) => {
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $($shape)+ = *self;
                $(let _ = $default;)?
                write_numbers(f, $prefix, &[$(u64::from($number)),+])
            }
        }

        impl FromStr for $type {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                let parse = || {
                    let mut numbers = text.strip_prefix($prefix)?.split('.');
                    $(let $number = read_number(numbers.next()?)?;)+
                    $(let $default = Default::default();)?
                    numbers.next().is_none().then_some($($shape)+)
                };
                parse().ok_or_else(|| ParseError::new($what, text))
            }
        }
    };
}

fn write_numbers(f: &mut fmt::Formatter<'_>, prefix: &str, numbers: &[u64]) -> fmt::Result {
    let mut before = prefix;
    for number in numbers {
        write!(f, "{before}{number}")?;
        before = ".";
    }
    Ok(())
}

/// Takes only the digits that we print, so that no id has two spellings.
fn read_number<Number: FromStr>(digits: &str) -> Option<Number> {
    let padded = digits != "0" && digits.starts_with(['0', '+']);
    digits.parse().ok().filter(|_| !padded)
}

as_text! { AgentId, "an agent id", "a", [slot, incarnation], AgentId { slot, incarnation } }
as_text! { FrameworkId, "a framework id", "f", [slot, incarnation], FrameworkId { slot, incarnation } }
as_text! { Epoch, "an epoch", "", [term, registration], Epoch { term, registration } }
as_text! {
    AgentVersion, "an agent version", "", [term, registration, seq],
    AgentVersion { epoch: Epoch { term, registration }, seq }
}
as_text! {
    OfferId, "an offer id", "o", [term, registration, seq, slot, mark] and ending,
    OfferId { version: AgentVersion { epoch: Epoch { term, registration }, seq }, slot, mark, ending }
}
as_text! {
    InverseOfferId, "an inverse offer id", "i", [term, registration, seq, slot, mark] and ending,
    InverseOfferId(OfferId {
        version: AgentVersion { epoch: Epoch { term, registration }, seq }, slot, mark, ending
    })
}
as_text! {
    HoldId, "a hold id", "h", [term, registration, slot, serial],
    HoldId { epoch: Epoch { term, registration }, slot, serial }
}
as_text! { RequestId, "a request id", "r", [term, serial, slot], RequestId { term, serial, slot } }
