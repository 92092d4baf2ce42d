//! Handles, versions and ids. Each prints as text that parses back.

use std::fmt;
use std::str::FromStr;

use super::ParseError;

/// One allocator's handle to an agent. It survives registering again, and ends with removal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentId {
    pub(crate) slot: u32,
    pub(crate) tenancy: u32,
}

/// One allocator's handle to a framework. It ends with removal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameworkId {
    pub(crate) slot: u32,
    pub(crate) tenancy: u32,
}

/// A framework's place in one role.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SeatId {
    pub(crate) slot: u32,
    pub(crate) tenancy: u32,
}

/// Who holds something, and under which role.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Holder {
    pub(crate) framework: FrameworkId,
    pub(crate) seat: SeatId,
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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

/// Implements `Display` and `FromStr` as a prefix and numbers joined by dots.
macro_rules! as_text {
    ($type:ty, $what:literal, $prefix:literal, [$($number:ident),+], $($shape:tt)+) => {
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $($shape)+ = *self;
                write_numbers(f, $prefix, &[$(u64::from($number)),+])
            }
        }

        impl FromStr for $type {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                let parse = || {
                    let mut numbers = text.strip_prefix($prefix)?.split('.');
                    $(let $number = read_number(numbers.next()?)?;)+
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

as_text! { AgentId, "an agent id", "a", [slot, tenancy], AgentId { slot, tenancy } }
as_text! { FrameworkId, "a framework id", "f", [slot, tenancy], FrameworkId { slot, tenancy } }
as_text! { Epoch, "an epoch", "", [term, registration], Epoch { term, registration } }
as_text! {
    AgentVersion, "an agent version", "", [term, registration, seq],
    AgentVersion { epoch: Epoch { term, registration }, seq }
}
as_text! {
    OfferId, "an offer id", "o", [term, registration, seq, slot, mark],
    OfferId { version: AgentVersion { epoch: Epoch { term, registration }, seq }, slot, mark }
}
as_text! {
    InverseOfferId, "an inverse offer id", "i", [term, registration, seq, slot, mark],
    InverseOfferId(OfferId {
        version: AgentVersion { epoch: Epoch { term, registration }, seq }, slot, mark
    })
}
as_text! {
    HoldId, "a hold id", "h", [term, registration, slot, serial],
    HoldId { epoch: Epoch { term, registration }, slot, serial }
}
