//! Operations that are in effect here, and that the agent has not yet confirmed.

use std::sync::Arc;

use super::{
    AgentError, AgentState, DropCause, DroppedOperation, Epoch, FrameworkId, HoldId, Notice,
    Operation, OperationError,
};
use crate::resources::Conversion;
use crate::resources::Resources;

/// An operation as the agent must process it.
#[derive(Debug, Clone, PartialEq)]
pub struct SentOperation {
    entry: Arc<Entry>,
    pub(super) dropped: bool,
}

#[derive(Debug, PartialEq)]
struct Entry {
    epoch: Epoch,
    number: u64,
    operation: Operation,
    conversion: Conversion,
    origin: Origin,
}

/// Where an operation came from. An operator's has neither a framework nor a hold.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Origin {
    pub(super) framework: Option<FrameworkId>,
    pub(super) hold: Option<HoldId>,
}

impl SentOperation {
    /// The registration within which it is numbered.
    pub fn epoch(&self) -> Epoch {
        self.entry.epoch
    }

    /// An agent processes operations in the order of their numbers, each once and without gaps.
    pub fn number(&self) -> u64 {
        self.entry.number
    }

    /// What the caller asked for.
    pub fn operation(&self) -> &Operation {
        &self.entry.operation
    }

    /// What it takes out of the agent's total. Empty for a disk operation.
    pub fn consumed(&self) -> &Resources {
        &self.entry.conversion.consumed
    }

    /// What it puts there instead. Empty for a disk operation.
    pub fn produced(&self) -> &Resources {
        &self.entry.conversion.produced
    }

    /// For a disk operation, the hold on its source.
    pub fn hold(&self) -> Option<HoldId> {
        self.entry.origin.hold
    }

    /// The framework whose accept it was part of, or `None` if it was an operator's.
    pub fn framework(&self) -> Option<FrameworkId> {
        self.entry.origin.framework
    }

    /// Whether it was undone here. It stays listed so that the numbers have no gap, and the agent
    /// should report it as failed.
    pub fn is_dropped(&self) -> bool {
        self.dropped
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Log {
    pub(crate) unacknowledged: Vec<SentOperation>,
    pub(crate) last_operation: u64,
    pub(crate) last_report: u64,
}

impl Log {
    pub(super) fn last_acknowledged(&self) -> u64 {
        self.last_operation - self.unacknowledged.len() as u64
    }
}

impl AgentState {
    /// `capacity` is how many may be unacknowledged, or `None` if they are not tracked.
    pub(super) fn check_log_has_room(&self, capacity: Option<usize>) -> Result<(), OperationError> {
        match capacity {
            Some(most) if self.profile.log.unacknowledged.len() >= most => {
                Err(OperationError::TooManyUnacknowledged)
            }
            _ => Ok(()),
        }
    }

    /// Applies a conversion that is known to fit, and returns the operation's number.
    pub(super) fn record(
        &mut self,
        operation: &Operation,
        conversion: Conversion,
        origin: Origin,
        tracked: bool,
    ) -> u64 {
        self.set_total(&(&self.profile.total - &conversion.consumed) + &conversion.produced);
        let epoch = self.profile.epoch;
        let log = &mut self.profile_mut().log;
        log.last_operation += 1;
        let number = log.last_operation;
        if tracked {
            let operation = operation.clone();
            let entry = Arc::new(Entry {
                epoch,
                number,
                operation,
                conversion,
                origin,
            });
            log.unacknowledged.push(SentOperation {
                entry,
                dropped: false,
            });
        }
        number
    }

    pub(super) fn check_message(&self, given: Epoch, processed: u64) -> Result<(), AgentError> {
        let (current, last) = (self.profile.epoch, self.profile.log.last_operation);
        if given != current {
            return Err(AgentError::WrongEpoch { given, current });
        }
        if processed > last {
            let cause = format!("operation {processed} was never sent; the last was {last}");
            return Err(AgentError::invalid(cause));
        }
        Ok(())
    }

    pub(crate) fn acknowledge(&mut self, epoch: Epoch, processed: u64) -> Result<(), AgentError> {
        self.check_message(epoch, processed)?;
        let log = &mut self.profile_mut().log;
        log.unacknowledged.retain(|sent| sent.number() > processed);
        Ok(())
    }

    pub(super) fn drop_notice(&self, sent: &SentOperation, cause: DropCause) -> Notice {
        let mut operation = sent.clone();
        operation.dropped = true;
        Notice::Dropped(Box::new(DroppedOperation {
            operation,
            agent: self.profile.id,
            version: self.version(),
            cause,
        }))
    }

    pub(super) fn end_log(&mut self, notices: &mut Vec<Notice>) {
        let ended = std::mem::take(&mut self.profile_mut().log.unacknowledged);
        let in_effect = ended.iter().filter(|sent| !sent.dropped);
        notices.extend(in_effect.map(|sent| self.drop_notice(sent, DropCause::EpochEnded)));
    }
}
