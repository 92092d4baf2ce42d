//! Agents coming and going.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use crate::agent::{
    AgentError, AgentId, AgentSpec, AgentState, AgentVersion, HoldId, Holder, Notice, Report,
    RescindCause, Usage, check_total,
};
use crate::limits::MAX_AGENTS;
use crate::resources::check_id;
use crate::runtime::allocator::{Allocator, Guarded};
use crate::runtime::ledger::Ledger;
use crate::runtime::reads::Hold;
use crate::runtime::shared::Shared;
use crate::sync::{Pin, Table, pin};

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
    /// ```
    /// # use apportion::{AgentSpec, Allocator, Config, Usage};
    /// # let (allocator, _events) = Allocator::new(Config::default())?;
    /// let running = Usage::task("web", "prod".parse()?, "cpus:1".parse()?);
    /// let added = allocator.add_agent(&AgentSpec::new("agent-1", "cpus:4".parse()?).with_usage([running]))?;
    /// assert!(allocator.release(added.holds()[0]).is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the name is taken, or the agent is invalid or passes a limit.
    pub fn add_agent(&self, spec: &AgentSpec) -> Result<Registration, AgentError> {
        let shared = &*self.shared;
        check_spec(shared, spec)?;
        let mut locked = self.lock("add_agent");
        if shared.agent_names.contains_key(&spec.name) {
            return Err(AgentError::AlreadyRegistered(spec.name.to_string()));
        }
        let (slot, incarnation) = locked.registry.agents.next();
        if slot as usize >= Table::<AgentState>::CAPACITY {
            return Err(AgentError::invalid(format!(
                "there may be at most {MAX_AGENTS} agents"
            )));
        }
        let agent = AgentId { slot, incarnation };
        with_usage(shared, &mut locked, &spec.usage, |locked, holders| {
            let (state, holds) = first_snapshot(shared, locked, agent, spec, holders)?;
            locked.registry.agents.take();
            // The view must exist before any call can mark the slot dirty.
            locked.ledger.scan_one(&state);
            shared.agents.replace(slot, &state);
            shared.agent_names.insert(Arc::clone(&spec.name), agent);
            let registered = locked.registry.agents.occupied();
            locked
                .rounds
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
        check_spec(shared, spec)?;
        let mut locked = self.lock("reregister_agent");
        if agent_name(shared, agent)? != spec.name {
            return Err(AgentError::invalid(format!(
                "agent {agent} is not named {:?}",
                spec.name
            )));
        }
        let registration = with_usage(shared, &mut locked, &spec.usage, |locked, holders| {
            let (fresh, holds) = first_snapshot(shared, locked, agent, spec, holders)?;
            let ended = shared.force_agent(agent.slot, |state, notices| {
                let ended = holds_of(shared, state);
                state.register_again(&fresh, notices);
                ended
            });
            rescan(shared, &mut locked.ledger, agent);
            Ok(Registration {
                agent,
                version: fresh.version(),
                holds,
                ended,
            })
        });
        close_idle_members(shared, &mut locked);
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
        self.adopt("add_provider", agent, usage, |state, notices| {
            state.report(report, notices)
        })
    }

    /// Books tasks that started on an agent without an offer, such as another scheduler's. It may wait for a round.
    ///
    /// They are taken even if they do not fit. The same swap rescinds the agent's offers and claims, which
    /// may hold their room. One that does not say when it started counts from `now`.
    ///
    /// ```
    /// # use std::time::Instant;
    /// # use apportion::{AgentSpec, Allocator, Config, Usage};
    /// # let (allocator, _events) = Allocator::new(Config::default())?;
    /// let agent = allocator.add_agent(&AgentSpec::new("agent-1", "cpus:4".parse()?))?.agent();
    /// let daemon = Usage::task("system", "ops".parse()?, "cpus:1".parse()?);
    /// let booked = allocator.add_usage(agent, [daemon], Instant::now())?;
    /// assert!(allocator.release(booked.holds()[0]).is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the agent is unknown, or the usage is invalid or has a port or a volume that is held already.
    pub fn add_usage(
        &self,
        agent: AgentId,
        usage: impl IntoIterator<Item = Usage>,
        now: Instant,
    ) -> Result<Registration, AgentError> {
        let mut usage = Vec::from_iter(usage);
        for each in &mut usage {
            each.started.get_or_insert(now);
        }
        self.adopt("add_usage", agent, &usage, |_, _| Ok(()))
    }

    /// Adds usage to a registered agent, in one swap with what `prepare` does.
    fn adopt(
        &self,
        call: &'static str,
        agent: AgentId,
        usage: &[Usage],
        prepare: impl Fn(&mut AgentState, &mut Vec<Notice>) -> Result<(), AgentError>,
    ) -> Result<Registration, AgentError> {
        let shared = &*self.shared;
        let mut locked = self.lock(call);
        agent_name(shared, agent)?;
        with_usage(shared, &mut locked, usage, |locked, holders| {
            let swapped = shared.swap_agent(
                agent.slot,
                |state: &mut AgentState, _: &Pin, notices: &mut _| {
                    prepare(state, notices)?;
                    // Even if the total stays the same, an offer may hold what this usage takes.
                    state.reset(RescindCause::AgentChanged, notices);
                    Ok((state.adopt(usage, holders)?, state.version()))
                },
            );
            let ((holds, version), _) = swapped.unwrap_or(Err(AgentError::Unknown(agent)))?;
            rescan(shared, &mut locked.ledger, agent);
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
        let mut locked = self.lock("remove_agent");
        let name = agent_name(shared, agent)?;
        let removed = shared.force_agent(agent.slot, |state, notices| {
            let ended = holds_of(shared, state);
            state.remove(notices);
            Some(Registration {
                agent,
                version: state.version(),
                holds: Vec::new(),
                ended,
            })
        });
        shared.agent_names.remove(&name);
        locked.registry.agents.vacate(agent.slot, agent.incarnation);
        rescan(shared, &mut locked.ledger, agent);
        close_idle_members(shared, &mut locked);
        removed.ok_or(AgentError::Unknown(agent))
    }
}

fn check_spec(shared: &Shared, spec: &AgentSpec) -> Result<(), AgentError> {
    check_id(&spec.name).map_err(AgentError::invalid)?;
    check_total(&spec.total, spec.shares_gpus)?;
    shared.config.check_agent(spec.info.as_ref())
}

pub(super) fn agent_name(shared: &Shared, agent: AgentId) -> Result<Arc<str>, AgentError> {
    let pin = pin();
    let state = shared
        .agents
        .load(agent.slot, &pin)
        .filter(|state| state.is(agent));
    state
        .map(|state| Arc::clone(&state.profile.name))
        .ok_or(AgentError::Unknown(agent))
}

/// For the lock's holder, under whom no member can close.
fn holds_of(shared: &Shared, agent: &AgentState) -> Vec<Hold> {
    let pin = pin();
    agent
        .holds()
        .filter_map(|(id, held)| Hold::resolve(shared, id, held, &pin))
        .collect()
}

fn rescan(shared: &Shared, ledger: &mut Ledger, agent: AgentId) {
    shared
        .agents
        .load(agent.slot, &pin())
        .into_iter()
        .for_each(|state| ledger.scan_one(state));
}

fn close_idle_members(shared: &Shared, locked: &mut Guarded) {
    locked
        .registry
        .close_idle_members(shared, &mut locked.ledger);
}

/// Gives `register` a holder for each item of the usage. Members opened for it close again if it fails.
fn with_usage(
    shared: &Shared,
    locked: &mut Guarded,
    usage: &[Usage],
    register: impl FnOnce(&mut Guarded, &[Holder]) -> Result<Registration, AgentError>,
) -> Result<Registration, AgentError> {
    usage
        .iter()
        .try_for_each(|each| check_id(&each.framework).map_err(AgentError::invalid))?;
    // Catching up for every agent would make a storm of registrations quadratic. It matters only
    // if a member that the usage is about to count for may have ended.
    if !usage.is_empty() && locked.ledger.books().members().has_lingering() {
        locked.catch_up(shared);
    }
    let holders = usage.iter().map(|each| {
        locked
            .registry
            .holder_of(shared, &mut locked.ledger, &each.framework, &each.role)
    });
    let holders: Option<SmallVec<[Holder; 8]>> = holders.collect();
    let registration = holders
        .ok_or_else(|| AgentError::invalid("there are too many frameworks"))
        .and_then(|mut holders| {
            let registration = register(locked, &holders)?;
            holders.sort_unstable_by_key(|holder| holder.member);
            holders.dedup();
            holders
                .iter()
                .for_each(|holder| locked.ledger.count_usage(holder.member.index));
            Ok(registration)
        });
    registration.inspect_err(|_| close_idle_members(shared, locked))
}

fn first_snapshot(
    shared: &Shared,
    locked: &mut Guarded,
    agent: AgentId,
    spec: &AgentSpec,
    holders: &[Holder],
) -> Result<(AgentState, Vec<HoldId>), AgentError> {
    let mut state = AgentState::new(agent, locked.registry.next_epoch(shared.config.term), spec);
    let holds = state.adopt(&spec.usage, holders)?;
    Ok((state, holds))
}
