//! Readers of cluster files and task lists. They give plain data, independent of any allocator.
//!
//! ```
//! use apportion::cluster::Cluster;
//!
//! let cluster: Cluster = "hostname,cpus,mem,count\nweb,16,64Gi,3".parse()?;
//! assert_eq!(cluster.agents()[2].id(), "web-3");
//! assert_eq!(cluster.agents()[2].total().to_string(), "cpus:16; mem:65536");
//! # Ok::<(), apportion::cluster::ReadError>(())
//! ```

mod agent;
mod decimal;
mod error;
mod ids;
mod input;
mod json;
mod kubernetes;
mod mesos;
mod node_sheet;
mod notes;
mod sheet;
mod summary;
mod tasks;

use std::path::Path;
use std::str::FromStr;

pub use agent::{Agent, Framework, Usage};
pub use error::ReadError;
pub use input::read_text;
pub use summary::Summary;
pub use tasks::{Task, TaskList};

use ids::Ids;
use notes::Notes;

/// The attribute that names the model of an agent's GPUs, as text.
pub const GPU_MODEL: &str = "gpu_model";

/// Lower for fuzzing, where a `count` column would take all the time.
const MAX_AGENTS: usize = if cfg!(fuzzing) { 1000 } else { 2_000_000 };

/// The agents and frameworks that a file describes.
///
/// Ids are valid and distinct. Each agent's usage fits its total, and names a listed framework and
/// one of that framework's roles.
#[derive(Debug, Clone)]
pub struct Cluster {
    format: &'static str,
    agents: Vec<Agent>,
    frameworks: Vec<Framework>,
    notes: Vec<String>,
}

impl Cluster {
    /// Reads a sheet of nodes, a Mesos dump or a Kubernetes node list, whichever the content is.
    /// The path `-` means standard input.
    ///
    /// # Errors
    /// Names the place and the cause if the file is unreadable, ambiguous, or none of those.
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        read_text(path)?
            .parse()
            .map_err(|error: ReadError| error.in_file(path))
    }

    fn new(format: &'static str, agents: Vec<Agent>, notes: Notes) -> Self {
        Self {
            format,
            agents,
            frameworks: Vec::new(),
            notes: notes.into_lines(),
        }
    }

    /// The agents, in the order of the file. Only a Mesos dump can have none.
    pub fn agents(&self) -> &[Agent] {
        &self.agents
    }

    /// The frameworks. Only Mesos dumps have any.
    pub fn frameworks(&self) -> &[Framework] {
        &self.frameworks
    }

    /// What was left out or assumed, and why: one sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The same mix of agents, with their usage, at another size.
    ///
    /// Growing gives every agent the same number of copies, to within one, each with its own id and
    /// hostname. Shrinking keeps agents at even steps through the file.
    ///
    /// # Errors
    /// Fails if `count` is above 2,000,000, or there is no agent to repeat.
    pub fn repeated_to(&self, count: usize) -> Result<Self, ReadError> {
        check_agent_count(count)?;
        if self.agents.is_empty() && count > 0 {
            return Err(ReadError::new("the cluster has no agents to repeat"));
        }
        let mut ids = Ids::default();
        for agent in &self.agents {
            ids.assign(&agent.id);
        }
        let source =
            |index: usize| (index as u64 * self.agents.len() as u64 / count as u64) as usize;
        let mut copy = 1;
        let agents = (0..count).map(|index| {
            let mut agent = self.agents[source(index)].clone();
            copy = if index > 0 && source(index - 1) == source(index) {
                copy + 1
            } else {
                1
            };
            if copy > 1 {
                agent.id = ids.assign(&agent.id);
                agent.hostname = format!("{}-{copy}", agent.hostname);
            }
            agent
        });
        Ok(Self {
            format: self.format,
            agents: agents.collect(),
            frameworks: self.frameworks.clone(),
            notes: self.notes.clone(),
        })
    }
}

impl FromStr for Cluster {
    type Err = ReadError;

    fn from_str(text: &str) -> Result<Self, ReadError> {
        let cluster = match json::start(text) {
            Some(json) => json::read(json)?,
            None => node_sheet::read(text)?,
        };
        check_agent_count(cluster.agents.len())?;
        summary::check_sum(cluster.agents.iter().map(Agent::total))?;
        Ok(cluster)
    }
}

fn check_agent_count(count: usize) -> Result<(), ReadError> {
    if count > MAX_AGENTS {
        return Err(ReadError::new(format_args!(
            "a cluster can have at most {MAX_AGENTS} agents"
        )));
    }
    Ok(())
}
