//! The same cluster at another size.
//!
//! The agents are put in one order, and a size takes the first of them, going round again if it
//! needs more. So each size contains every smaller one, and a sweep over sizes only ever adds agents.

use std::collections::{HashMap, HashSet};

use super::agent::Agent;
use super::description::{Cluster, check_agent_count};
use super::error::ReadError;
use super::ids::Ids;
use super::selector::Labels;
use super::task::TaskList;

impl Cluster {
    /// Only the agents that have GPUs and are active.
    pub(crate) fn with_gpus(&self) -> Self {
        let mut cluster = self.clone();
        cluster
            .agents
            .retain(|agent| agent.is_active() && agent.total.scalar("gpus").millis() > 0);
        cluster
    }

    /// Only the agents that can take a task of the list: those that are active, with no taint that all tasks shun.
    pub(crate) fn open_to(&self, list: &TaskList) -> Self {
        let tolerations: HashSet<_> = list
            .tasks()
            .iter()
            .map(|task| &task.selector().tolerations)
            .collect();
        let is_tolerated = |agent: &Agent| {
            tolerations
                .iter()
                .any(|keys| agent.taints.iter().all(|taint| keys.contains(taint)))
        };
        let mut cluster = self.clone();
        cluster
            .agents
            .retain(|agent| agent.is_active() && is_tolerated(agent));
        cluster
    }

    /// The same mix of agents, with their usage, at another size.
    ///
    /// Growing gives every agent the same number of copies, to within one, each with its own id and
    /// hostname. Shrinking keeps each kind of agent in proportion. A size contains every smaller one.
    ///
    /// # Errors
    /// Fails if `count` is above 2,000,000, or there is no agent to repeat.
    pub(crate) fn repeated_to(&self, count: usize) -> Result<Self, ReadError> {
        check_agent_count(count)?;
        if self.agents.is_empty() && count > 0 {
            return Err(ReadError::new("the cluster has no agents to repeat"));
        }
        let mut copies = vec![0; self.agents.len()];
        for &index in mixed_order(&self.agents).iter().cycle().take(count) {
            copies[index] += 1;
        }
        let mut ids = Ids::default();
        let mut task_ids = HashMap::<&str, Ids>::new();
        for agent in &self.agents {
            ids.assign(&agent.id);
            for task in agent.usage.iter().filter(|usage| usage.is_task) {
                task_ids
                    .entry(&task.framework)
                    .or_default()
                    .assign(&task.id);
            }
        }
        let mut agents = Vec::with_capacity(count);
        for (original, copies) in self.agents.iter().zip(copies) {
            for copy in 1..=copies {
                let mut agent = original.clone();
                if copy > 1 {
                    agent.id = ids.assign(&agent.id);
                    agent.hostname = format!("{}-{copy}", agent.hostname);
                    for task in agent.usage.iter_mut().filter(|usage| usage.is_task) {
                        let ids = task_ids.get_mut(task.framework.as_str());
                        task.id = ids.expect("its original is listed").assign(&task.id);
                    }
                }
                agents.push(agent);
            }
        }
        Ok(Self {
            format: self.format,
            agents,
            frameworks: self.frameworks.clone(),
            notes: self.notes.clone(),
        })
    }
}

/// The agents' indices, in an order of which every beginning has about the mix of the whole.
fn mixed_order(agents: &[Agent]) -> Vec<usize> {
    // Reversed bits give 0, 4, 2, 6, 1 and so on: ever finer steps through the file.
    let mut indices: Vec<usize> = (0..agents.len()).collect();
    indices.sort_by_key(|index| index.reverse_bits());
    let mut kinds = HashMap::<_, Vec<usize>>::new();
    for index in indices {
        let agent = &agents[index];
        let kind = (
            agent.total.scalar("cpus"),
            agent.total.scalar("gpus"),
            Labels::of(&agent.tainted_info()),
        );
        kinds.entry(kind).or_default().push(index);
    }
    // The agents of each kind are spaced evenly between 0 and 1, and the kinds are then merged.
    let mut places = Vec::new();
    for kind in kinds.values() {
        let place = |rank| (rank as f64 + 0.5) / kind.len() as f64;
        places.extend(
            kind.iter()
                .enumerate()
                .map(|(rank, &index)| (place(rank), index)),
        );
    }
    places.sort_by_key(|(place, index)| (place.to_bits(), index.reverse_bits()));
    places.into_iter().map(|(_, index)| index).collect()
}
