//! The agents' snapshots, sorted by framework.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::master::context::Context;
use crate::master::description::Description;
use crate::master::framework::Framework;
use crate::master::json::Object;
use crate::master::status::TaskState;
use crate::master::tasks::{Identity, id_of};
use crate::{AgentSnapshot, FrameworkSnapshot, Hold, HoldKind, InverseOfferId, Offer, Resources};

pub(in crate::master) struct Census<'a> {
    pub(in crate::master) tenants: Vec<Tenant<'a>>,
    pub(in crate::master) completed: Vec<Arc<Description>>,
}

/// A framework, and what it has on the agents.
pub(in crate::master) struct Tenant<'a> {
    pub(in crate::master) snapshot: FrameworkSnapshot,
    /// Unset if it is known only from what agents registered with.
    pub(in crate::master) framework: Option<Arc<Framework>>,
    pub(in crate::master) used: Resources,
    pub(in crate::master) offered: Resources,
    pub(in crate::master) offers: Vec<&'a Offer>,
    pub(in crate::master) inverse_offers: Vec<(InverseOfferId, &'a AgentSnapshot)>,
    /// Each with the name of its agent.
    pub(in crate::master) executors: Vec<(&'a Hold, &'a str)>,
    tasks: Vec<(&'a Hold, &'a str)>,
}

pub(in crate::master) struct TaskView<'a> {
    pub(in crate::master) identity: Identity,
    pub(in crate::master) framework: &'a str,
    pub(in crate::master) state: TaskState,
    pub(in crate::master) hold: Option<&'a Hold>,
}

impl<'a> Census<'a> {
    /// A framework that was removed after `agents` were read is left out.
    pub(in crate::master) fn new(context: &Context, agents: &'a [AgentSnapshot]) -> Self {
        let frameworks = context.allocator.frameworks();
        let mut tenants: BTreeMap<_, _> = frameworks
            .map(|each| (each.id(), Tenant::new(context, each)))
            .collect();
        for agent in agents {
            for hold in agent.holds() {
                tenants
                    .entry(hold.framework())
                    .and_modify(|tenant| tenant.add_hold(hold, agent.name()));
            }
            for offer in agent.offers() {
                tenants.entry(offer.framework()).and_modify(|tenant| {
                    tenant.offered += offer.resources();
                    tenant.offers.push(offer);
                });
            }
            for claim in agent.claims() {
                tenants
                    .entry(claim.framework())
                    .and_modify(|tenant| tenant.offered += claim.resources());
            }
            for status in agent.inverse_statuses() {
                let asked = status.outstanding.map(|offer| (offer, agent));
                tenants
                    .entry(status.framework)
                    .and_modify(|tenant| tenant.inverse_offers.extend(asked));
            }
        }
        Self {
            tenants: tenants.into_values().collect(),
            completed: context.read_registry(|all| all.retired.latest.iter().cloned().collect()),
        }
    }
}

impl<'a> Tenant<'a> {
    fn new(context: &Context, snapshot: FrameworkSnapshot) -> Self {
        Self {
            framework: context.framework(snapshot.id()),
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

    pub(in crate::master) fn write_standing(&self, out: &mut Object<'_>) {
        let framework = self.framework.as_deref();
        out.field("active", self.snapshot.is_active());
        out.field("connected", framework.is_some_and(Framework::is_connected));
        out.field("recovered", framework.is_none());
    }

    /// What can be said in place of a description.
    pub(in crate::master) fn write_unsubscribed(&self, out: &mut Object<'_>) {
        let holds = self.tasks.iter().chain(&self.executors);
        out.field("user", "");
        out.field("name", self.snapshot.name());
        out.field(
            "roles",
            holds.map(|(hold, _)| hold.role()).collect::<BTreeSet<_>>(),
        );
    }

    fn view<'b>(
        &'b self,
        identity: Identity,
        state: TaskState,
        hold: Option<&'b Hold>,
    ) -> TaskView<'b> {
        TaskView {
            identity,
            framework: self.snapshot.name(),
            state,
            hold,
        }
    }

    pub(in crate::master) fn staging(&self) -> impl Iterator<Item = TaskView<'_>> {
        let tasks = self
            .framework
            .iter()
            .flat_map(|own| own.tasks.lock().staging());
        tasks.map(|task| self.view(task, TaskState::Staging, None))
    }

    /// Those that held resources when their agents were read.
    pub(in crate::master) fn running(&self) -> impl Iterator<Item = TaskView<'_>> {
        self.tasks.iter().map(|&(hold, agent)| {
            let (id, framework) = (id_of(hold), self.framework.as_deref());
            let known = framework.and_then(|own| own.tasks.lock().identity(&id).cloned());
            let identity = known.filter(|known| &*known.agent == agent);
            let identity = identity.unwrap_or_else(|| Identity::bare(&id, agent));
            self.view(identity, TaskState::Running, Some(hold))
        })
    }

    pub(in crate::master) fn completed(&self) -> impl Iterator<Item = TaskView<'_>> {
        let tasks = self
            .framework
            .iter()
            .flat_map(|own| own.tasks.lock().completed.clone());
        tasks.map(|(task, state)| self.view(task, state, None))
    }
}
