//! A cluster as a file describes it, whatever the file's format.

use std::collections::BTreeMap;

use super::agent::{Agent, Framework};
use super::error::ReadError;
use super::notes::Notes;
use apportion::Domain;

/// Lower for fuzzing, where a `count` column would take all the time.
pub(super) const MAX_AGENTS: usize = if cfg!(fuzzing) { 1000 } else { 2_000_000 };

/// The agents and frameworks that a file describes.
///
/// Ids are valid and distinct. Each agent's usage fits its total, and names a listed framework and
/// one of that framework's roles.
#[derive(Debug, Clone)]
pub(crate) struct Cluster {
    pub(super) format: &'static str,
    pub(super) agents: Vec<Agent>,
    pub(super) frameworks: Vec<Framework>,
    pub(super) notes: Vec<String>,
}

impl Cluster {
    pub(super) fn new(format: &'static str, agents: Vec<Agent>, notes: Notes) -> Self {
        Self {
            format,
            agents,
            frameworks: Vec::new(),
            notes: notes.into_lines(),
        }
    }

    /// The agents, in the order of the file. Only a Mesos dump can have none.
    pub(crate) fn agents(&self) -> &[Agent] {
        &self.agents
    }

    /// The frameworks. Only Mesos dumps have any.
    pub(crate) fn frameworks(&self) -> &[Framework] {
        &self.frameworks
    }

    /// What was left out or assumed, and why: one sentence each.
    pub(crate) fn notes(&self) -> &[String] {
        &self.notes
    }

    /// A fault domain for the master: one in the region that has the most agents.
    #[cfg_attr(
        not(feature = "master"),
        allow(dead_code, reason = "only the master reads it")
    )]
    pub(crate) fn domain(&self) -> Option<&Domain> {
        let mut regions = BTreeMap::new();
        for domain in self.agents.iter().filter_map(Agent::domain) {
            regions.entry(domain.region()).or_insert((0, domain)).0 += 1;
        }
        let largest = regions.into_values().max_by_key(|(agents, _)| *agents);
        largest.map(|(_, domain)| domain)
    }
}

pub(super) fn check_agent_count(count: usize) -> Result<(), ReadError> {
    if count > MAX_AGENTS {
        return Err(ReadError::new(format_args!(
            "a cluster can have at most {MAX_AGENTS} agents"
        )));
    }
    Ok(())
}
