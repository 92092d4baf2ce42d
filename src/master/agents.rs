//! Simulated agents. The allocator's snapshot is all there is of one, except while it is away.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use super::context::{Context, Registry};
use super::{MasterError, events};
use crate::cluster::Cluster;
use crate::policy_file::PolicyFile;
use crate::{AgentId, AgentSpec, Allocator, Applied, Config, Events, Resources};

const DEFAULT_TOTAL: &str = "cpus:24;mem:4096;disk:4096;ports:[31000-32000]";
const DEFAULT_AGENTS: usize = 10;

/// An allocator under `policy`, with the agents of `cluster` and what runs on them.
///
/// `agents` repeats or thins the cluster to that many. Without a cluster the agents are all alike,
/// and 10 by default. The term is the time, so that no offer id of an earlier run is accepted.
///
/// # Errors
/// If the policy or an agent is refused.
pub fn simulated_allocator(
    cluster: Option<&Cluster>,
    agents: Option<usize>,
    policy: &PolicyFile,
) -> Result<(Allocator, Events), MasterError> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let config = Config::default().term(now.unwrap_or_default().as_millis() as u64);
    let (allocator, events) = Allocator::new(policy.configure(config)).map_err(MasterError::new)?;
    policy.apply(&allocator).map_err(MasterError::new)?;
    let add = |name: &str, spec: AgentSpec| match allocator.add_agent(&spec) {
        Ok(_) => Ok(()),
        Err(error) => Err(MasterError(format!("agent {name:?}: {error}"))),
    };
    if let Some(cluster) = cluster {
        let resized = agents.map(|count| cluster.repeated_to(count)).transpose();
        let resized = resized.map_err(MasterError::new)?;
        let mut agents = resized.as_ref().unwrap_or(cluster).agents().iter();
        agents.try_for_each(|agent| add(agent.id(), agent.spec()))?;
    } else {
        let total: Resources = DEFAULT_TOTAL.parse().map_err(MasterError::new)?;
        let mut names = (0..agents.unwrap_or(DEFAULT_AGENTS)).map(|n| format!("agent-{n}"));
        names.try_for_each(|name| add(&name, AgentSpec::new(&name, total.clone())))?;
    }
    Ok((allocator, events))
}

/// A simulated agent does at once what an operation asks, and says so.
pub(super) fn carry_out(allocator: &Allocator, agent: AgentId, applied: &Applied) {
    if let Some(number) = applied.number() {
        // It fails only if the agent has left since.
        let _ = allocator.acknowledge(agent, applied.version().epoch(), number);
    }
}

/// What each agent that has left will register with, by name.
#[derive(Default)]
pub(super) struct Absent(BTreeMap<Arc<str>, Away>);

struct Away {
    hostname: String,
    spec: AgentSpec,
}

impl Absent {
    pub(super) fn names_where(&self, hostname: impl Fn(&str) -> bool) -> Vec<Arc<str>> {
        let matching = self.0.iter().filter(|(_, away)| hostname(&away.hostname));
        matching.map(|(name, _)| Arc::clone(name)).collect()
    }
}

/// Removes an agent. Its tasks are lost, but it keeps its reservations and volumes for its return.
pub(super) fn leave(context: &Context, registry: &mut Registry, agent: AgentId) -> Option<()> {
    let allocator = &context.allocator;
    let was_active = allocator.agent(agent)?.is_active();
    // With its offers and claims ended, no framework can change the total after it is read.
    allocator.deactivate_agent(agent).ok()?;
    let last = allocator.agent(agent)?;
    let (name, removal) = (last.name(), allocator.remove_agent(agent).ok()?);
    for hold in removal.ended() {
        if let Some(framework) = context.framework(hold.framework()) {
            framework.tasks.lock().lose(name, hold);
        }
    }
    context.router.wait();
    let failure = events::agent_lost(name);
    for framework in context.all_frameworks() {
        framework.link.send(failure.clone());
    }
    let hostname = last.info().hostname().to_owned();
    let spec = AgentSpec::new(name, last.total().clone())
        .with_info(last.info().clone())
        .with_active(was_active);
    registry
        .absent
        .0
        .insert(name.into(), Away { hostname, spec });
    tracing::debug!(agent = ?name, "left");
    Some(())
}

/// Registers an absent agent again, unless its machine is down.
pub(super) fn come_back(context: &Context, registry: &mut Registry, name: &str) {
    let Registry {
        absent, schedule, ..
    } = registry;
    if absent
        .0
        .get(name)
        .is_some_and(|away| !schedule.is_down(&away.hostname))
        && let Some(Away { hostname, mut spec }) = absent.0.remove(name)
    {
        if let Some(planned) = schedule.unavailability(&hostname) {
            spec = spec.with_unavailability(planned);
        }
        match context.allocator.add_agent(&spec) {
            Ok(_) => tracing::debug!(agent = ?name, "came back"),
            Err(error) => tracing::warn!(agent = ?name, cause = ?error, "cannot come back"),
        }
    }
}
