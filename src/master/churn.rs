//! Agents that report, change their revocable estimate, leave and return, at random.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::time::MissedTickBehavior;

use super::agents;
use super::context::{Context, Registry};
use crate::{AgentError, AgentSnapshot, Allocator, Report, Resource, Resources, Scalar};

const TICK: Duration = Duration::from_millis(20);
const ABSENCE: Duration = Duration::from_secs(2);

struct Churn {
    names: Vec<Arc<str>>,
    random: ChaCha8Rng,
    /// The fraction of a change that earlier ticks left over.
    owed: f64,
    returns: VecDeque<(Instant, Arc<str>)>,
}

pub(super) async fn run(context: Arc<Context>) {
    if context.settings.churn == 0.0 {
        return;
    }
    let names = |context: &Context| {
        context
            .allocator
            .agents()
            .map(|agent| agent.name().into())
            .collect()
    };
    let mut churn = Churn {
        names: context.survey(names).await,
        random: ChaCha8Rng::seed_from_u64(0),
        owed: 0.0,
        returns: VecDeque::new(),
    };
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !churn.names.is_empty() {
        ticks.tick().await;
        let tick = |context: &Arc<Context>, registry: &mut Registry| {
            churn.tick(context, registry);
            churn
        };
        churn = context.change(tick).await;
    }
}

impl Churn {
    /// A tick that runs out of time drops the rest of its changes, so that subscribers get a turn.
    fn tick(&mut self, context: &Context, registry: &mut Registry) {
        let began = Instant::now();
        while let Some((_, name)) = self.returns.pop_front_if(|(due, _)| *due <= began) {
            agents::come_back(context, registry, &name);
        }
        self.owed += context.settings.churn * TICK.as_secs_f64();
        while self.owed >= 1.0 {
            self.owed -= 1.0;
            self.change_one(context, registry);
            if began.elapsed() > TICK {
                self.owed = self.owed.fract();
            }
        }
    }

    fn change_one(&mut self, context: &Context, registry: &mut Registry) {
        let allocator = &context.allocator;
        let name = &self.names[self.random.random_range(0..self.names.len())];
        let Some(agent) = allocator
            .find_agent(name)
            .and_then(|id| allocator.agent(id))
        else {
            return;
        };
        let outcome = match self.random.random_range(0..5) {
            0 | 1 => report(allocator, &agent),
            2 | 3 => estimate(allocator, &agent, self.random.random_range(0..=4)),
            _ => {
                agents::leave(context, registry, agent.id());
                self.returns
                    .push_back((Instant::now() + ABSENCE, Arc::clone(name)));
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
