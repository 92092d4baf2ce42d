//! The agents' snapshots, sorted by framework.
//!
//! Running tasks are listed from the snapshots and not from the workloads, so that they add up to
//! what each agent is shown to use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::master::frameworks::context::Context;
use crate::master::frameworks::framework::Framework;
use crate::master::frameworks::leader::Leader;
use crate::master::simulation::task::{Launch, TaskView, id_of};
use crate::master::simulation::workload::Workload;
use crate::master::wire::mesos::{FrameworkInfo, TaskState};
use apportion::{
    AgentSnapshot, FrameworkSnapshot, Hold, HoldKind, InverseOfferId, Offer, Resources,
};

/// The agents as they were read, and the frameworks with what each has on them.
pub(crate) struct Census<'a> {
    pub(crate) agents: &'a [AgentSnapshot],
    pub(crate) frameworks: Vec<Holdings<'a>>,
    pub(crate) completed: Vec<Arc<FrameworkInfo>>,
}

/// A framework, and what it has on the agents.
pub(crate) struct Holdings<'a> {
    pub(crate) snapshot: FrameworkSnapshot,
    pub(crate) info: Arc<FrameworkInfo>,
    /// Unset if this leader knows it only from the agents. Mesos calls that recovered.
    pub(crate) subscribed: Option<Arc<Framework>>,
    workload: Option<Arc<Workload>>,
    pub(crate) used: Resources,
    pub(crate) offered: Resources,
    pub(crate) offers: Vec<&'a Offer>,
    pub(crate) inverse_offers: Vec<(InverseOfferId, &'a AgentSnapshot)>,
    /// Each with the name of its agent.
    pub(crate) executors: Vec<(&'a Hold, &'a str)>,
    pub(crate) tasks: Vec<(&'a Hold, &'a str)>,
}

impl Census<'_> {
    /// Reads every agent, each at its own instant. A framework removed meanwhile is left out.
    pub(crate) fn take<Out>(
        context: &Context,
        leader: &Leader,
        read: impl FnOnce(&Census<'_>) -> Out,
    ) -> Out {
        let agents: Vec<_> = leader.allocator.agents().collect();
        let known = leader.allocator.frameworks();
        let mut frameworks: BTreeMap<_, _> = known
            .map(|each| (each.id(), Holdings::new(context, leader, each)))
            .collect();
        for agent in &agents {
            for hold in agent.holds() {
                (frameworks.entry(hold.framework()))
                    .and_modify(|of| of.add_hold(hold, agent.name()));
            }
            for offer in agent.offers() {
                frameworks.entry(offer.framework()).and_modify(|of| {
                    of.offered += offer.resources();
                    of.offers.push(offer);
                });
            }
            for claim in agent.claims() {
                (frameworks.entry(claim.framework()))
                    .and_modify(|of| of.offered += claim.resources());
            }
            for status in agent.inverse_statuses() {
                let asked = status.outstanding.map(|offer| (offer, agent));
                (frameworks.entry(status.framework))
                    .and_modify(|of| of.inverse_offers.extend(asked));
            }
        }
        let mut frameworks: Vec<_> = frameworks.into_values().collect();
        frameworks.iter_mut().for_each(Holdings::infer_roles);
        let completed = context.retired.lock().latest.iter().cloned().collect();
        read(&Census {
            agents: &agents,
            frameworks,
            completed,
        })
    }
}

impl<'a> Holdings<'a> {
    fn new(context: &Context, leader: &Leader, snapshot: FrameworkSnapshot) -> Self {
        Self {
            info: context.info_of(snapshot.name()),
            subscribed: leader.framework(snapshot.id()),
            workload: context.workloads.get(snapshot.name()),
            snapshot,
            used: Resources::new(),
            offered: Resources::new(),
            offers: Vec::new(),
            inverse_offers: Vec::new(),
            executors: Vec::new(),
            tasks: Vec::new(),
        }
    }

    fn add_hold(&mut self, hold: &'a Hold, agent: &'a str) {
        self.used += hold.resources();
        match hold.kind() {
            HoldKind::Task => self.tasks.push((hold, agent)),
            _ => self.executors.push((hold, agent)),
        }
    }

    /// Gives a framework that never named its roles those under which it holds something.
    fn infer_roles(&mut self) {
        if self.subscribed.is_none() && self.info.role.is_none() && self.info.roles.is_empty() {
            let holds = self.tasks.iter().chain(&self.executors);
            let roles: BTreeSet<_> = holds.map(|(hold, _)| hold.role().as_str()).collect();
            Arc::make_mut(&mut self.info).roles = roles.into_iter().map(Into::into).collect();
        }
    }

    pub(crate) fn id(&self) -> &str {
        self.snapshot.name()
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.subscribed.as_ref().is_some_and(|it| it.is_connected())
    }

    pub(crate) fn staging(&self) -> Vec<TaskView> {
        let workload = self.workload.as_ref();
        workload.map_or_else(Vec::new, |it| it.tasks.lock().staging())
    }

    /// Those that held resources when their agents were read.
    pub(crate) fn running(&self) -> Vec<TaskView> {
        let view = |&(hold, agent): &(&Hold, &str)| {
            let (id, workload) = (id_of(hold), self.workload.as_ref());
            let known = workload.and_then(|it| it.tasks.lock().view(&id).cloned());
            let known = known.filter(|known| &*known.launch.agent == agent);
            TaskView {
                state: TaskState::TASK_RUNNING,
                started: known.as_ref().and_then(|it| it.started),
                ended: None,
                launch: known.map_or_else(
                    || Arc::new(Launch::of_hold(&id, hold, agent)),
                    |it| it.launch,
                ),
            }
        };
        self.tasks.iter().map(view).collect()
    }

    pub(crate) fn completed(&self) -> Vec<TaskView> {
        let workload = self.workload.as_ref();
        workload.map_or_else(Vec::new, |it| it.tasks.lock().completed())
    }
}
