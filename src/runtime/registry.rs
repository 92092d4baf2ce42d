//! Agents coming and going. These calls wait for the ledger.

use std::sync::Arc;

use smallvec::SmallVec;

use super::allocator::Shared;
use super::ledger::Ledger;
use super::{Allocator, Hold};
use crate::agent::{AgentState, Holder, check_total};
use crate::limits::MAX_AGENTS;
use crate::policy::{AgentView, Changes};
use crate::resources::check_id;
use crate::sync::{Pin, Table, pin};
use crate::{AgentError, AgentId, AgentSpec, AgentVersion, Epoch, HoldId, Report, Usage};

/// What became of an agent's holds when it registered or was removed.
#[derive(Debug, Clone)]
pub struct Registration {
    agent: AgentId,
    version: AgentVersion,
    holds: Vec<HoldId>,
    ended: Vec<Hold>,
}

impl Registration {
    /// The agent's handle.
    pub fn agent(&self) -> AgentId {
        self.agent
    }

    /// The version that the call made. Reports must name its epoch.
    pub fn version(&self) -> AgentVersion {
        self.version
    }

    /// A hold for each item of the usage, in order.
    pub fn holds(&self) -> &[HoldId] {
        &self.holds
    }

    /// The holds of the epoch that ended.
    pub fn ended(&self) -> &[Hold] {
        &self.ended
    }
}

impl Allocator {
    /// Registers a new agent, with what already runs on it. It may wait for a round.
    ///
    /// # Errors
    /// If the name is taken, or the agent is invalid or passes a limit.
    pub fn add_agent(&self, spec: &AgentSpec) -> Result<Registration, AgentError> {
        let shared = &*self.shared;
        shared.check_spec(spec)?;
        let mut ledger = shared.lock();
        if shared.agent_names.contains_key(&spec.name) {
            return Err(AgentError::AlreadyRegistered(spec.name.to_string()));
        }
        let (slot, tenancy) = ledger.agent_slots.next();
        if slot as usize >= Table::<AgentState>::CAPACITY {
            return Err(AgentError::invalid(format!(
                "there may be at most {MAX_AGENTS} agents"
            )));
        }
        let agent = AgentId { slot, tenancy };
        ledger.with_usage(shared, slot, &spec.usage, |ledger, holders| {
            let (state, holds) = ledger.first_snapshot(shared, agent, spec, holders)?;
            ledger.agent_slots.take();
            // The view must exist before any call can mark the slot dirty.
            let mut changes = Changes::with_capacity(spec.usage.len());
            if slot as usize == ledger.views.len() {
                let view = AgentView::new(&state, &ledger.admission, &mut changes);
                ledger.views.push(view);
            }
            shared.agents.replace(slot, &state);
            shared.agent_names.insert(Arc::clone(&spec.name), agent);
            ledger.scan_one(shared, slot, changes);
            let registered = ledger.agent_slots.occupied();
            ledger
                .recovery
                .take_if(|recovery| registered >= recovery.agents);
            Ok(Registration {
                agent,
                version: state.version(),
                holds,
                ended: Vec::new(),
            })
        })
    }

    /// Begins a new epoch of a registered agent, after it has restarted or lost touch. It may wait
    /// for a round.
    ///
    /// One swap replaces its total, description and usage, rescinds its offers, and ends each
    /// unacknowledged operation with an event. Its handle, offer filters and planned maintenance
    /// stay. Inverse offers start afresh.
    ///
    /// # Errors
    /// If the agent is unknown, has another name, is invalid or passes a limit.
    pub fn reregister_agent(
        &self,
        agent: AgentId,
        spec: &AgentSpec,
    ) -> Result<Registration, AgentError> {
        let shared = &*self.shared;
        shared.check_spec(spec)?;
        let mut ledger = shared.lock();
        if shared.agent_name(agent)? != spec.name {
            return Err(AgentError::invalid(format!(
                "agent {agent} is not named {:?}",
                spec.name
            )));
        }
        let registration = ledger.with_usage(shared, agent.slot, &spec.usage, |ledger, holders| {
            let (fresh, holds) = ledger.first_snapshot(shared, agent, spec, holders)?;
            let ended = shared.force_agent(agent.slot, |state, notices| {
                let ended = shared.holds_of(state);
                state.register_again(&fresh, notices);
                ended
            });
            ledger.scan_one(shared, agent.slot, Changes::default());
            Ok(Registration {
                agent,
                version: fresh.version(),
                holds,
                ended,
            })
        });
        ledger.close_idle_seats(shared);
        registration
    }

    /// Takes a report whose total has gained a resource provider, together with what already runs
    /// on that provider. It may wait for a round. Without such usage, [`Self::report`] will do.
    ///
    /// # Errors
    /// As [`Self::report`], or if the usage is invalid.
    pub fn add_provider(
        &self,
        agent: AgentId,
        report: &Report,
        usage: &[Usage],
    ) -> Result<Registration, AgentError> {
        let shared = &*self.shared;
        let mut ledger = shared.lock();
        shared.agent_name(agent)?;
        ledger.with_usage(shared, agent.slot, usage, |ledger, holders| {
            let swapped = shared.swap_agent(
                agent.slot,
                |state: &mut AgentState, _: &Pin, notices: &mut _| {
                    state.report(report, notices)?;
                    // Even if the total stays the same, an offer may hold what this usage takes.
                    state.reset(crate::RescindCause::AgentChanged, notices);
                    Ok((state.adopt(usage, holders)?, state.version()))
                },
            );
            let ((holds, version), _) = swapped.unwrap_or(Err(AgentError::Unknown(agent)))?;
            ledger.scan_one(shared, agent.slot, Changes::default());
            Ok(Registration {
                agent,
                version,
                holds,
                ended: Vec::new(),
            })
        })
    }

    /// Forgets an agent, with its offers, holds and filters. It may wait for a round.
    ///
    /// # Errors
    /// If the agent is unknown.
    pub fn remove_agent(&self, agent: AgentId) -> Result<Registration, AgentError> {
        let shared = &*self.shared;
        let mut ledger = shared.lock();
        let name = shared.agent_name(agent)?;
        let removed = shared.force_agent(agent.slot, |state, notices| {
            let ended = shared.holds_of(state);
            state.remove(notices);
            Some(Registration {
                agent,
                version: state.version(),
                holds: Vec::new(),
                ended,
            })
        });
        shared.agent_names.remove(&name);
        ledger.agent_slots.vacate(agent.slot, agent.tenancy);
        ledger.scan_one(shared, agent.slot, Changes::default());
        ledger.close_idle_seats(shared);
        removed.ok_or(AgentError::Unknown(agent))
    }
}

impl Shared {
    fn check_spec(&self, spec: &AgentSpec) -> Result<(), AgentError> {
        check_id(&spec.name).map_err(AgentError::invalid)?;
        check_total(&spec.total)?;
        self.config.check_agent(spec.info.as_ref())
    }

    pub(super) fn agent_name(&self, agent: AgentId) -> Result<Arc<str>, AgentError> {
        let pin = pin();
        let state = self
            .agents
            .load(agent.slot, &pin)
            .filter(|state| state.is(agent));
        state
            .map(|state| Arc::clone(&state.profile.name))
            .ok_or(AgentError::Unknown(agent))
    }

    /// For the ledger's holder, under whom no seat can close.
    fn holds_of(&self, agent: &AgentState) -> Vec<Hold> {
        let pin = pin();
        agent
            .holds()
            .filter_map(|(id, held)| self.resolve(id, held, &pin))
            .collect()
    }
}

impl Ledger {
    /// Gives `register` a holder for each item of the usage. Seats opened for it close again if it fails.
    fn with_usage(
        &mut self,
        shared: &Shared,
        agent: u32,
        usage: &[Usage],
        register: impl FnOnce(&mut Self, &[Holder]) -> Result<Registration, AgentError>,
    ) -> Result<Registration, AgentError> {
        usage
            .iter()
            .try_for_each(|each| check_id(&each.framework).map_err(AgentError::invalid))?;
        // Folding for every agent would make a storm of registrations quadratic. It matters only
        // if a membership that the usage is about to count for may have ended.
        if !usage.is_empty() && self.seating.has_lingering() {
            self.fold(shared);
        }
        let holders: Option<SmallVec<[Holder; 8]>> = usage
            .iter()
            .map(|each| self.holder_of(shared, &each.framework, &each.role))
            .collect();
        let holders = holders.ok_or_else(|| AgentError::invalid("there are too many frameworks"));
        let registration = holders.and_then(|holders| {
            register(self, &holders).inspect(|_| self.count_usage(agent, &holders))
        });
        registration.inspect_err(|_| self.close_idle_seats(shared))
    }

    fn first_snapshot(
        &mut self,
        shared: &Shared,
        agent: AgentId,
        spec: &AgentSpec,
        holders: &[Holder],
    ) -> Result<(AgentState, Vec<HoldId>), AgentError> {
        self.registrations += 1;
        let epoch = Epoch {
            term: shared.config.term,
            registration: self.registrations,
        };
        let mut state = AgentState::new(agent, epoch, spec);
        let holds = state.adopt(&spec.usage, holders)?;
        Ok((state, holds))
    }
}
