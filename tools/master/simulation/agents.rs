//! Agents leaving, coming back, and registering with a new leader.
//!
//! Each of these reads an agent's last snapshot, and later registers it from that. Nothing may
//! change its total in between. So offers and claims are ended before the snapshot is read, and
//! operators' changes take turns with these under one lock.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::workload::Workloads;
use crate::master::wire::convert;
use crate::master::wire::mesos::Id;
use crate::master::wire::operator::{AgentAdded, AgentName};
use crate::master::wire::scheduler::Failure;
use apportion::{AgentId, AgentSpec, Allocator, Applied, HoldId, HoldKind, Unavailability};

/// A simulated agent does at once what an operation asks, and says so.
pub(crate) fn carry_out(allocator: &Allocator, agent: AgentId, applied: &Applied) {
    if let Some(number) = applied.number() {
        // It fails only if the agent has left since.
        let _ = allocator.acknowledge(agent, applied.version().epoch(), number);
    }
}

/// The agents, as the present leader has them.
#[derive(Clone, Copy)]
pub(crate) struct Agents<'a> {
    pub(crate) allocator: &'a Allocator,
    pub(crate) workloads: &'a Workloads,
    /// Blocks until the allocator's events so far are in the frameworks' queues.
    pub(crate) flush_events: &'a dyn Fn(),
}

/// What an agent that has left will register with.
pub(crate) struct Departed {
    pub(super) hostname: String,
    spec: AgentSpec,
}

/// The agents that have left and may return, by name.
pub(super) type Absent = BTreeMap<Arc<str>, Departed>;

impl Agents<'_> {
    /// Removes an agent. Its tasks are lost, but it takes its reservations and volumes along.
    pub(crate) fn remove(self, agent: AgentId) -> Option<Departed> {
        let allocator = self.allocator;
        let was_active = allocator.agent(agent)?.is_active();
        allocator.deactivate_agent(agent).ok()?;
        let last = allocator.agent(agent)?;
        allocator.remove_agent(agent).ok()?;

        let (name, workloads) = (last.name(), self.workloads.all());
        for workload in &workloads {
            workload.tasks.lock().lose_agent(name);
            workload.operations.lock().lose_agent(name);
        }
        // The FAILURE must be the last that a framework hears of the agent.
        (self.flush_events)();
        for workload in &workloads {
            workload.link.send(Failure {
                agent_id: Some(Id::new(name)),
                ..Default::default()
            });
        }
        self.workloads.observers.watchers.tell(|| AgentName {
            agent_id: Id::new(name),
        });
        tracing::debug!(agent = ?name, "left");
        Some(Departed {
            hostname: last.info().hostname().into(),
            spec: AgentSpec::new(name, last.total().clone())
                .with_info(last.info().clone())
                .with_shared_gpus(last.shares_gpus())
                .with_active(was_active),
        })
    }

    pub(super) fn bring_back(self, name: &str, agent: Departed, planned: Option<Unavailability>) {
        let spec = (planned.into_iter()).fold(agent.spec, AgentSpec::with_unavailability);
        match self.allocator.add_agent(&spec) {
            Ok(registration) => {
                tracing::debug!(agent = ?name, "came back");
                if let Some(agent) = self.allocator.agent(registration.agent()) {
                    self.workloads.observers.watchers.tell(|| AgentAdded {
                        agent: convert::agent(&agent),
                    });
                }
            }
            Err(error) => tracing::warn!(agent = ?name, cause = ?error, "cannot come back"),
        }
    }

    /// Registers every agent with the allocator of a new leader, with all that runs on it.
    ///
    /// The old leader's frameworks must have been deactivated, so that no accept can commit.
    pub(crate) fn register_with(self, next: &Allocator) {
        let workloads = self.workloads.all();
        for workload in &workloads {
            workload.tasks.lock().drop_staging();
            workload.operations.lock().drop_pending();
        }
        // For each framework, the new id of each of its holds.
        let mut moved: HashMap<Arc<str>, HashMap<HoldId, HoldId>> = workloads
            .iter()
            .map(|workload| (Arc::clone(&workload.id), HashMap::new()))
            .collect();
        for agent in self.allocator.agents() {
            match next.add_agent(&agent.to_spec()) {
                Ok(registration) => {
                    for (old, new) in agent.holds().iter().zip(registration.holds()) {
                        if let Some(holds) = moved.get_mut(old.framework_name())
                            && old.kind() != HoldKind::DiskOperation
                        {
                            holds.insert(old.id(), *new);
                        }
                    }
                }
                Err(error) => {
                    tracing::warn!(agent = ?agent.name(), cause = ?error, "the new leader refuses");
                    self.remove(agent.id());
                }
            }
        }
        for workload in &workloads {
            let holds = moved.remove(&workload.id).unwrap_or_default();
            workload.tasks.lock().move_to(next, holds);
        }
        self.workloads.remove_empty();
    }
}
