//! What an agent says about its total: reports, estimates and providers' statuses.

use super::operate::has_volume_named_as;
use super::{
    AgentError, AgentState, DropCause, Epoch, HoldId, HoldKind, Notice, RescindCause,
    SentOperation, check_total,
};
use crate::resources::Resources;

/// An agent's whole total, and how far it has come with the operations sent to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    epoch: Epoch,
    counter: u64,
    total: Resources,
    processed: u64,
    failed: Vec<u64>,
}

impl Report {
    /// A report that has seen no operation.
    ///
    /// `counter` starts above 0 in each epoch and rises with each report. `total` includes the
    /// revocable estimate.
    pub fn new(epoch: Epoch, counter: u64, total: Resources) -> Self {
        Self {
            epoch,
            counter,
            total,
            processed: 0,
            failed: Vec::new(),
        }
    }

    /// Says that the total reflects every operation up to this number.
    #[must_use]
    pub fn with_processed(self, processed: u64) -> Self {
        Self { processed, ..self }
    }

    /// Says which of the processed operations failed. Repeat these in every report until they are
    /// no longer listed as unacknowledged, since a report can be lost or overtaken.
    #[must_use]
    pub fn with_failed(mut self, numbers: impl IntoIterator<Item = u64>) -> Self {
        self.failed.extend(numbers);
        self
    }

    fn check(&self, agent: &AgentState) -> Result<(), AgentError> {
        agent.check_message(self.epoch, self.processed)?;
        if let Some(number) = self.failed.iter().find(|&&number| number > self.processed) {
            let cause = format!("operation {number} is reported as failed but not as processed");
            return Err(AgentError::invalid(cause));
        }
        // An acknowledged operation is forgotten, so a report from before it would erase it.
        let log = &agent.profile.log;
        if self.counter <= log.last_report || self.processed < log.last_acknowledged() {
            return Err(AgentError::OutdatedReport {
                counter: self.counter,
            });
        }
        check_total(&self.total, agent.profile.shares_gpus)
    }
}

/// A failed destroy can leave a volume in the way of a later one with the same id.
fn still_fits(sent: &SentOperation, total: &Resources) -> bool {
    let rest = total - sent.consumed();
    let clashes = |entry| has_volume_named_as(&rest, entry);
    total.contains(sent.consumed()) && !sent.produced().others().any(clashes)
}

impl AgentState {
    pub(crate) fn report(
        &mut self,
        report: &Report,
        notices: &mut Vec<Notice>,
    ) -> Result<(), AgentError> {
        report.check(self)?;
        let mut total = report.total.clone();
        let mut log = std::mem::take(&mut self.profile_mut().log);
        let (mut undone, mut redone) = (Vec::new(), Vec::new());
        for sent in &mut log.unacknowledged {
            let seen = sent.number() <= report.processed;
            let failed = report.failed.contains(&sent.number());
            if sent.dropped {
                // The agent carried it out after all.
                redone.extend((seen && !failed).then(|| sent.clone()));
            } else if failed || !seen && !still_fits(sent, &total) {
                let cause = if failed {
                    DropCause::Failed
                } else {
                    DropCause::NoLongerFits
                };
                notices.push(self.drop_notice(sent, cause));
                sent.dropped = true;
                undone.push(sent.clone());
            } else if !seen {
                total = &(&total - sent.consumed()) + sent.produced();
            }
        }
        log.unacknowledged
            .retain(|sent| sent.number() > report.processed);
        log.last_report = report.counter;
        self.profile_mut().log = log;
        self.change_total(total, notices);
        self.follow_operations(&undone, &redone, notices);
        Ok(())
    }

    /// Keeps the holds charged against resources that the total has.
    fn follow_operations(
        &mut self,
        undone: &[SentOperation],
        redone: &[SentOperation],
        notices: &mut Vec<Notice>,
    ) {
        for sent in undone.iter().rev() {
            self.recharge(sent.produced(), sent.consumed(), notices);
            if let Some(hold) = sent.hold() {
                self.end_hold(hold);
            }
        }
        for sent in redone {
            self.recharge(sent.consumed(), sent.produced(), notices);
        }
    }

    pub(crate) fn estimate(
        &mut self,
        revocable: &Resources,
        notices: &mut Vec<Notice>,
    ) -> Result<(), AgentError> {
        let total = &self.profile.total.non_revocable() + revocable;
        check_total(&total, self.profile.shares_gpus)?;
        self.change_total(total, notices);
        Ok(())
    }

    /// `result` is what the source became, or `None` if the operation failed.
    pub(crate) fn finish_disk_operation(
        &mut self,
        hold: HoldId,
        result: Option<&Resources>,
        last_report: u64,
        notices: &mut Vec<Notice>,
    ) -> Result<(), AgentError> {
        let held = self
            .end_hold(hold)
            .filter(|held| held.kind == HoldKind::DiskOperation);
        let source = held.ok_or(AgentError::NotPending(hold))?.resources;
        let taken = self.profile.log.last_report;
        // A report sent after this status has overtaken it, and its total has the result already.
        if taken > last_report {
            return Ok(());
        }
        self.profile_mut().log.last_report = last_report;
        if let Some(result) = result.filter(|_| self.profile.total.contains(&source)) {
            let total = &(&self.profile.total - &source) + &result.unallocated();
            check_total(&total, self.profile.shares_gpus)?;
            self.change_total(total, notices);
        }
        Ok(())
    }

    /// Replaces the total, and frees the offers and claims that the change makes stale.
    fn change_total(&mut self, total: Resources, notices: &mut Vec<Notice>) {
        if total == self.profile.total {
            return;
        }
        if total.non_revocable() == self.profile.total.non_revocable() {
            self.profile_mut().revocable_reset = self.seq;
            let cause = RescindCause::EstimateChanged;
            self.end_offers(|offer| offer.resources.has_revocable(), cause, notices);
        } else {
            self.reset(RescindCause::AgentChanged, notices);
        }
        self.set_total(total);
    }
}
