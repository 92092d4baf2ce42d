//! The responses to the operator calls that only read.

use std::time::Instant;

use crate::master::frameworks::context::Context;
use crate::master::frameworks::leader::Leader;
use crate::master::http::views::census::{Census, Holdings};
use crate::master::http::views::metrics;
use crate::master::simulation::task::{TaskView, id_of};
use crate::master::wire::convert::{self, unix_seconds};
use crate::master::wire::launch::ExecutorInfo;
use crate::master::wire::mesos::{self, FrameworkInfo, Id};
use crate::master::wire::operator::{self as wire, Response};
use apportion::{AgentSnapshot, Quantities, ReservationForm, Resource, Resources, Role};

/// The operator API spells reservations in both forms.
fn shown(bag: &Resources, role: Option<&Role>) -> Vec<mesos::Resource> {
    convert::resources(bag, role, ReservationForm::Both)
}

fn shown_amounts(amounts: &Quantities) -> Vec<mesos::Resource> {
    let entries = amounts
        .iter()
        .flat_map(|(name, amount)| Resource::new(name, amount));
    shown(&entries.collect(), None)
}

pub(super) fn master(context: &Context, leader: &Leader) -> Response {
    Response::from(wire::Master {
        master_info: Some(context.master_info(leader)),
        start_time: Some(unix_seconds(context.started)),
        elected_time: Some(unix_seconds(leader.elected)),
    })
}

pub(super) fn weights(_: &Context, leader: &Leader) -> Response {
    let weights = leader.allocator.weights().into_iter();
    let weights = weights.map(|(role, weight)| wire::Weight {
        role: Some(role.to_string()),
        weight,
    });
    let weight_infos = weights.collect();
    wire::Weights { weight_infos }.into()
}

pub(super) fn quota(_: &Context, leader: &Leader) -> Response {
    let mut status = wire::QuotaStatus::default();
    for (role, quota) in leader.allocator.quotas() {
        status.infos.push(wire::QuotaInfo {
            role: Some(role.to_string()),
            guarantee: shown_amounts(quota.guarantees()),
        });
        status.configs.push(wire::QuotaConfig {
            role: role.to_string(),
            guarantees: convert::amounts(quota.guarantees()),
            limits: convert::amounts(quota.limits()),
        });
    }
    wire::Quotas { status }.into()
}

pub(super) fn metrics(context: &Context, leader: &Leader) -> Response {
    let entries = metrics::entries(context, leader).into_iter();
    let metrics = entries.map(|(name, value)| wire::Metric {
        name,
        value: Some(value),
    });
    let metrics = metrics.collect();
    wire::Metrics { metrics }.into()
}

pub(super) fn roles(_: &Context, leader: &Leader) -> Response {
    let allocator = &leader.allocator;
    let name = |handle: &_| Some(Id::new(allocator.framework(*handle)?.name()));
    let roles = allocator.metrics(Instant::now()).roles.into_iter();
    let roles = roles.map(|each| wire::Role {
        name: each.role.to_string(),
        weight: each.weight,
        frameworks: each.frameworks.iter().filter_map(name).collect(),
        resources: shown_amounts(&each.held),
    });
    let roles = roles.collect();
    wire::Roles { roles }.into()
}

pub(super) fn state(context: &Context, leader: &Leader) -> wire::State {
    Census::take(context, leader, |census| wire::State {
        get_tasks: list_tasks(census),
        get_executors: list_executors(census),
        get_frameworks: list_frameworks(census),
        get_agents: list_agents(census.agents),
    })
}

pub(super) fn agents(_: &Context, leader: &Leader) -> Response {
    list_agents(&leader.allocator.agents().collect::<Vec<_>>()).into()
}

pub(super) fn frameworks(context: &Context, leader: &Leader) -> Response {
    Census::take(context, leader, list_frameworks).into()
}

pub(super) fn executors(context: &Context, leader: &Leader) -> Response {
    Census::take(context, leader, list_executors).into()
}

pub(super) fn tasks(context: &Context, leader: &Leader) -> Response {
    Census::take(context, leader, list_tasks).into()
}

fn list_agents(agents: &[AgentSnapshot]) -> wire::Agents {
    let agents = agents.iter().map(convert::agent).collect();
    wire::Agents { agents }
}

fn list_frameworks(census: &Census<'_>) -> wire::Frameworks {
    let completed = census.completed.iter().map(|info| wire::Framework {
        framework_info: FrameworkInfo::clone(info),
        ..Default::default()
    });
    wire::Frameworks {
        frameworks: census.frameworks.iter().map(framework).collect(),
        completed_frameworks: completed.collect(),
    }
}

fn framework(of: &Holdings<'_>) -> wire::Framework {
    let summary = of.subscribed.as_ref().map(|it| it.summary());
    let offers = of.offers.iter();
    let inverse_offers = of.inverse_offers.iter();
    wire::Framework {
        framework_info: FrameworkInfo::clone(&of.info),
        recovered: summary.is_none(),
        offers: (offers.map(|it| convert::offer(it, &of.info, ReservationForm::Both))).collect(),
        inverse_offers: inverse_offers
            .filter_map(|(id, agent)| convert::inverse_offer(*id, of.id(), agent))
            .collect(),
        allocated_resources: shown(&of.used, None),
        offered_resources: shown(&of.offered, None),
        ..summary.unwrap_or_default()
    }
}

fn list_tasks(census: &Census<'_>) -> wire::Tasks {
    let mut all = wire::Tasks::default();
    for of in &census.frameworks {
        let messages = |views: Vec<TaskView>| views.into_iter().map(|it| it.message(of.id()));
        all.pending_tasks.extend(messages(of.staging()));
        all.tasks.extend(messages(of.running()));
        all.completed_tasks.extend(messages(of.completed()));
    }
    all
}

fn list_executors(census: &Census<'_>) -> wire::Executors {
    let executors = census.frameworks.iter().flat_map(|of| &of.executors);
    let executors = executors.map(|(hold, agent)| wire::Executor {
        executor_info: ExecutorInfo {
            executor_id: Id::new(id_of(hold)),
            framework_id: Some(Id::new(hold.framework_name())),
            resources: shown(hold.resources(), Some(hold.role())),
            ..Default::default()
        },
        agent_id: Id::new(agent),
    });
    let executors = executors.collect();
    wire::Executors { executors }
}
