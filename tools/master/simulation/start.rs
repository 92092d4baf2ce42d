//! The first allocator of a run, with its agents.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::files::Cluster;
use crate::files::policy::PolicyFile;
use crate::master::error::MasterError;
use apportion::{AgentSpec, Allocator, Config, Events, Resources};

const DEFAULT_TOTAL: &str = "cpus:24;mem:4096;disk:4096;ports:[31000-32000]";
const DEFAULT_AGENTS: usize = 10;

/// An allocator under `policy`, with the agents of `cluster` and what runs on them.
///
/// `agents` repeats or thins the cluster to that many. Without a cluster the agents are all alike,
/// and 10 by default. The term is the time, so that no offer id of an earlier run is accepted.
///
/// # Errors
/// If the policy or an agent is refused.
pub(crate) fn simulated_allocator(
    cluster: Option<&Cluster>,
    agents: Option<usize>,
    policy: &PolicyFile,
) -> Result<(Allocator, Events), MasterError> {
    // Simulated agents confirm each operation at once, so there is nothing to keep track of.
    let mut config = Config::default()
        .term(term_by_the_clock())
        .max_unacknowledged(None);
    if let Some(domain) = cluster.and_then(Cluster::domain) {
        config = config.domain(domain.clone());
    }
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
        agents.try_for_each(|agent| add(agent.id(), agent.spec_with_domain()))?;
    } else {
        let total: Resources = DEFAULT_TOTAL.parse().map_err(MasterError::new)?;
        let mut names = (0..agents.unwrap_or(DEFAULT_AGENTS)).map(|n| format!("agent-{n}"));
        names.try_for_each(|name| add(&name, AgentSpec::new(&name, total.clone())))?;
    }
    Ok((allocator, events))
}

/// A master that stores nothing has only the time to tell it a term above those of earlier runs.
pub(crate) fn term_by_the_clock() -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.unwrap_or_default().as_millis() as u64
}
