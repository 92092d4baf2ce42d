//! Agents that report, change their revocable estimate, leave and return, at random.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::agents::Agents;
use super::maintenance::Machines;
use apportion::{AgentError, AgentSnapshot, Allocator, Report, Resource, Resources, Scalar};

/// How often [`Churn::tick`] is to be called.
pub(crate) const TICK: Duration = Duration::from_millis(20);
const ABSENCE: Duration = Duration::from_secs(2);

pub(crate) struct Churn {
    changes_per_second: f64,
    /// Agents are picked by name, since their handles do not survive a failover.
    names: Vec<Arc<str>>,
    random: ChaCha8Rng,
    /// The fraction of a change that earlier ticks left over.
    owed: f64,
    returns: VecDeque<(Instant, Arc<str>)>,
}

impl Churn {
    pub(crate) fn new(changes_per_second: f64, allocator: &Allocator) -> Self {
        Self {
            changes_per_second,
            names: allocator.agents().map(|it| it.name().into()).collect(),
            random: ChaCha8Rng::seed_from_u64(0),
            owed: 0.0,
            returns: VecDeque::new(),
        }
    }

    /// A tick that runs out of time drops the rest of its changes, so that subscribers get a turn.
    pub(crate) fn tick(&mut self, agents: Agents<'_>, machines: &mut Machines) {
        let began = Instant::now();
        while let Some((_, name)) = self.returns.pop_front_if(|(due, _)| *due <= began) {
            machines.bring_back(agents, &name);
        }
        self.owed += self.changes_per_second * TICK.as_secs_f64();
        while self.owed >= 1.0 && !self.names.is_empty() {
            self.owed -= 1.0;
            self.change_one(agents, machines);
            if began.elapsed() > TICK {
                self.owed = self.owed.fract();
            }
        }
    }

    fn change_one(&mut self, agents: Agents<'_>, machines: &mut Machines) {
        let allocator = agents.allocator;
        let name = &self.names[self.random.random_range(0..self.names.len())];
        let handle = allocator.find_agent(name);
        let Some(agent) = handle.and_then(|handle| allocator.agent(handle)) else {
            return;
        };
        let outcome = match self.random.random_range(0..5) {
            0 | 1 => report(allocator, &agent),
            2 | 3 => estimate(allocator, &agent, self.random.random_range(0..=4)),
            _ => {
                machines.send_away(agents, agent.id(), name);
                let due = Instant::now() + ABSENCE;
                self.returns.push_back((due, Arc::clone(name)));
                Ok(())
            }
        };
        if let Err(error) = outcome {
            tracing::debug!(agent = ?name, cause = ?error, "a report was overtaken");
        }
    }
}

fn report(allocator: &Allocator, agent: &AgentSnapshot) -> Result<(), AgentError> {
    let (epoch, total) = (agent.version().epoch(), agent.total().clone());
    let report = Report::new(epoch, agent.last_report() + 1, total);
    let report = report.with_processed(agent.last_operation());
    allocator.report(agent.id(), &report).map(drop)
}

/// Offers so many eighths of the agent's cpus a second time, as revocable.
fn estimate(allocator: &Allocator, agent: &AgentSnapshot, eighths: i64) -> Result<(), AgentError> {
    let cpus = agent.total().non_revocable().scalar("cpus");
    let spare = Resource::new("cpus", Scalar::from_millis(cpus.millis() / 8 * eighths));
    let spare: Resources = spare.into_iter().collect();
    allocator.estimate_revocable(agent.id(), &spare).map(drop)
}
