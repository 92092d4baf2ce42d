//! Changes to a registered agent.

use std::sync::Arc;
use std::time::Instant;

use crate::agent::{
    AgentError, AgentId, AgentInfo, AgentState, AgentVersion, Applied, Epoch, HoldId, Notice,
    Operation, OperationError, Refusal, Report, Unavailability,
};
use crate::resources::Resources;
use crate::runtime::allocator::Allocator;
use crate::sync::Pin;

impl Allocator {
    fn change_agent(
        &self,
        id: AgentId,
        change: impl Fn(&mut AgentState, &mut Vec<Notice>) -> Result<(), AgentError>,
    ) -> Result<AgentVersion, AgentError> {
        let changed = self.shared.call_agent(
            id.slot,
            |agent: &mut AgentState, _: &Pin, notices: &mut _| {
                if !agent.is(id) {
                    return Err(AgentError::Unknown(id));
                }
                change(agent, notices).map(|()| agent.version())
            },
        );
        changed.unwrap_or(Err(AgentError::Unknown(id)))
    }

    /// Takes an agent's report of its total. Lock-free.
    ///
    /// Operations that the report has not seen are applied again on top of it. One that no longer
    /// fits is dropped, with an event. If the total changes, the same swap rescinds the offers and
    /// claims that depended on it. Tasks stay, even if they no longer fit.
    ///
    /// # Errors
    /// If the report is from another epoch, has been overtaken, or is invalid.
    pub fn report(&self, agent: AgentId, report: &Report) -> Result<AgentVersion, AgentError> {
        let taken = self.change_agent(agent, |agent, notices| agent.report(report, notices));
        taken.inspect_err(|_| self.shared.counters.count_refused_report())
    }

    /// Replaces the revocable part of an agent's total. Lock-free.
    ///
    /// Every entry of `estimate` is taken as revocable. If that is a change, the same swap rescinds
    /// the offers and claims that hold revocable resources. Estimates apply in the order of the
    /// calls, so send them as reports if they can arrive out of order.
    ///
    /// # Errors
    /// If the agent is unknown, or the estimate is above the limit.
    pub fn estimate_revocable(
        &self,
        agent: AgentId,
        estimate: &Resources,
    ) -> Result<AgentVersion, AgentError> {
        let revocable = estimate.as_revocable();
        self.change_agent(agent, |agent, notices| agent.estimate(&revocable, notices))
    }

    /// Records that the agent has carried out every operation up to `processed`. Lock-free.
    ///
    /// This is for agents that send no reports. Reports that have seen less are refused after it.
    ///
    /// # Errors
    /// If the epoch is not the agent's, or no operation has that number yet.
    pub fn acknowledge(
        &self,
        agent: AgentId,
        epoch: Epoch,
        processed: u64,
    ) -> Result<AgentVersion, AgentError> {
        self.change_agent(agent, |agent, _| agent.acknowledge(epoch, processed))
    }

    /// Takes a provider's status for a disk operation, and frees its hold. Lock-free.
    ///
    /// `result` replaces the source in the total, or is `None` if the operation failed.
    /// `last_report` is the counter of the last report that the agent made before this status, or 0.
    /// It keeps an older report from bringing the source back.
    ///
    /// # Errors
    /// If the operation has already ended, or the result is invalid.
    pub fn finish_disk_operation(
        &self,
        agent: AgentId,
        hold: HoldId,
        result: Option<&Resources>,
        last_report: u64,
    ) -> Result<AgentVersion, AgentError> {
        self.change_agent(agent, |agent, notices| {
            agent.finish_disk_operation(hold, result, last_report, notices)
        })
    }

    /// Replaces an agent's description. Lock-free.
    ///
    /// If it differs, the agent's offers and claims are rescinded. If the attributes differ, its
    /// filters are cleared too.
    ///
    /// # Errors
    /// If the agent is unknown, or its domain does not go with the allocator's settings.
    pub fn describe_agent(
        &self,
        agent: AgentId,
        info: AgentInfo,
    ) -> Result<AgentVersion, AgentError> {
        self.shared.config.check_agent(Some(&info))?;
        let info = Arc::new(info);
        self.change_agent(agent, |agent, notices| {
            agent.describe(&info, notices);
            Ok(())
        })
    }

    /// Stops offering an agent, and rescinds its offers, claims and inverse offers. Lock-free.
    ///
    /// Its tasks stay, and it still counts in shares and headroom.
    ///
    /// # Errors
    /// If the agent is unknown.
    pub fn deactivate_agent(&self, agent: AgentId) -> Result<AgentVersion, AgentError> {
        self.set_agent_active(agent, false)
    }

    /// Offers a deactivated agent again. Lock-free.
    ///
    /// # Errors
    /// If the agent is unknown.
    pub fn activate_agent(&self, agent: AgentId) -> Result<AgentVersion, AgentError> {
        self.set_agent_active(agent, true)
    }

    fn set_agent_active(&self, agent: AgentId, active: bool) -> Result<AgentVersion, AgentError> {
        self.change_agent(agent, |agent, notices| {
            agent.set_active(active, notices);
            Ok(())
        })
    }

    /// Plans an agent's maintenance, or with `None` calls it off. Lock-free.
    ///
    /// If that is a change, its offers, claims and inverse offers are rescinded, and earlier answers
    /// forgotten. From the
    /// next round on, each framework that holds anything there gets an inverse offer.
    ///
    /// # Errors
    /// If the agent is unknown.
    pub fn set_unavailability(
        &self,
        agent: AgentId,
        unavailability: Option<Unavailability>,
    ) -> Result<AgentVersion, AgentError> {
        self.change_agent(agent, |agent, notices| {
            agent.set_unavailability(unavailability, notices);
            Ok(())
        })
    }

    /// Applies an operator's operation to an agent. Lock-free.
    ///
    /// If what is free does not suffice, the same swap rescinds the offers that have the rest, each
    /// with a filter of 5 s. It never takes from a claim or a task.
    ///
    /// # Errors
    /// If the operation is invalid, or does not fit even then. No offer is rescinded for it.
    pub fn operate(
        &self,
        agent: AgentId,
        operation: &Operation,
        now: Instant,
    ) -> Result<Applied, OperationError> {
        let (shared, id) = (&*self.shared, agent);
        if shared.stream.has_too_many_unread_drops() {
            return Err(OperationError::TooManyUnacknowledged);
        }
        let times = (
            now,
            Refusal::DEFAULT.until(now, shared.config.allocation_interval),
        );
        let applied = shared.call_agent(
            id.slot,
            |agent: &mut AgentState, pin: &Pin, notices: &mut _| {
                if !agent.is(id) {
                    return Err(OperationError::UnknownAgent(id));
                }
                let generations = |refuser| shared.generation(refuser, pin);
                agent.operate(
                    operation,
                    times,
                    shared.config.max_unacknowledged,
                    generations,
                    notices,
                )
            },
        );
        applied.unwrap_or(Err(OperationError::UnknownAgent(id)))
    }
}
