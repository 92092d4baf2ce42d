//! The payloads of the operator calls that only read.

use std::time::Instant;

use crate::master::context::{Context, MESOS_VERSION};
use crate::master::description::Description;
use crate::master::events::{AGENT_PORT, write_description, write_inverse_offer, write_offer};
use crate::master::json::Object;
use crate::master::views::census::{Census, TaskView, Tenant};
use crate::master::views::{AGENT_PID, metrics};
use crate::{AgentSnapshot, Quantities, ReservationForm, Resource, Resources};

const BOTH: ReservationForm = ReservationForm::Both;

pub(super) fn weights(out: &mut Object<'_>, context: &Context) {
    out.repeated(
        "weight_infos",
        context.allocator.weights(),
        |out, (role, weight)| {
            out.field("role", role);
            out.field("weight", weight);
        },
    );
}

fn as_resources(amounts: &Quantities) -> Resources {
    amounts
        .iter()
        .flat_map(|(name, amount)| Resource::new(name, amount))
        .collect()
}

pub(super) fn quota(out: &mut Object<'_>, context: &Context) {
    let quotas = context.allocator.quotas();
    let write_amounts = |out: &mut Object<'_>, key, amounts: &Quantities| {
        if !amounts.is_empty() {
            out.object(key, |out| {
                for (name, amount) in amounts.iter() {
                    out.object_entry(name, |out| out.field("value", amount.to_f64()));
                }
            });
        }
    };
    out.object("status", |out| {
        out.repeated("infos", &quotas, |out, (role, quota)| {
            out.field("role", role);
            out.resources("guarantee", &as_resources(quota.guarantees()), BOTH);
        });
        out.repeated("configs", &quotas, |out, (role, quota)| {
            out.field("role", role);
            write_amounts(out, "guarantees", quota.guarantees());
            write_amounts(out, "limits", quota.limits());
        });
    });
}

pub(super) fn metrics(out: &mut Object<'_>, context: &Context) {
    out.repeated(
        "metrics",
        metrics::entries(context),
        |out, (name, value)| {
            out.field("name", name);
            out.field("value", value);
        },
    );
}

pub(super) fn roles(out: &mut Object<'_>, context: &Context) {
    let roles = context.allocator.metrics(Instant::now()).roles;
    out.repeated("roles", roles, |out, role| {
        out.field("name", &role.role);
        out.field("weight", role.weight);
        let members = role
            .frameworks
            .iter()
            .filter_map(|id| context.allocator.framework(*id));
        out.repeated("frameworks", members, |out, member| {
            out.field("value", member.name())
        });
        out.resources("resources", &as_resources(&role.held), BOTH);
    });
}

pub(super) fn state(out: &mut Object<'_>, context: &Context) {
    let agents: Vec<_> = context.allocator.agents().collect();
    let census = Census::new(context, &agents);
    out.object("get_tasks", |out| write_tasks(out, &census));
    out.object("get_executors", |out| write_executors(out, &census));
    out.object("get_frameworks", |out| write_frameworks(out, &census));
    out.object("get_agents", |out| {
        out.repeated("agents", &agents, write_agent)
    });
}

pub(super) fn agents(out: &mut Object<'_>, context: &Context) {
    out.repeated("agents", context.allocator.agents(), |out, agent| {
        write_agent(out, &agent)
    });
}

pub(super) fn frameworks(out: &mut Object<'_>, context: &Context) {
    let agents: Vec<_> = context.allocator.agents().collect();
    write_frameworks(out, &Census::new(context, &agents));
}

pub(super) fn tasks(out: &mut Object<'_>, context: &Context) {
    let agents: Vec<_> = context.allocator.agents().collect();
    write_tasks(out, &Census::new(context, &agents));
}

fn write_agent(out: &mut Object<'_>, agent: &AgentSnapshot) {
    out.object("agent_info", |info| {
        info.id("id", agent.name());
        write_description(info, agent.info());
        info.field("port", AGENT_PORT);
        info.resources("resources", &agent.total().non_revocable(), BOTH);
    });
    out.field("active", agent.is_active());
    out.field("deactivated", !agent.is_active());
    out.field("version", MESOS_VERSION);
    out.field("pid", AGENT_PID);
    out.resources("total_resources", agent.total(), BOTH);
    let (mut used, mut offered) = (Resources::new(), Resources::new());
    for hold in agent.holds() {
        used += &hold.resources().allocated_to(hold.role());
    }
    for offer in agent.offers().iter().chain(agent.claims()) {
        offered += &offer.resources().allocated_to(offer.role());
    }
    out.resources("allocated_resources", &used, BOTH);
    out.resources("offered_resources", &offered, BOTH);
}

fn write_frameworks(out: &mut Object<'_>, census: &Census<'_>) {
    out.repeated("frameworks", &census.tenants, write_framework);
    out.repeated(
        "completed_frameworks",
        &census.completed,
        |out, description| {
            out.object("framework_info", |info| write_info(info, description));
            for key in ["active", "connected", "recovered"] {
                out.field(key, false);
            }
        },
    );
}

fn write_framework(out: &mut Object<'_>, tenant: &Tenant<'_>) {
    let id = tenant.snapshot.name();
    tenant.write_standing(out);
    if let Some(framework) = &tenant.framework {
        let description = framework.description();
        out.object("framework_info", |info| write_info(info, &description));
        out.time("registered_time", framework.registered);
        out.repeated("offers", &tenant.offers, |out, offer| {
            write_offer(out, offer, &description, BOTH)
        });
    } else {
        out.object("framework_info", |info| {
            info.id("id", id);
            tenant.write_unsubscribed(info);
        });
    }
    out.repeated(
        "inverse_offers",
        &tenant.inverse_offers,
        |out, (offer, agent)| {
            write_inverse_offer(out, *offer, id, agent);
        },
    );
    out.resources("allocated_resources", &tenant.used, BOTH);
    out.resources("offered_resources", &tenant.offered, BOTH);
}

fn write_info(out: &mut Object<'_>, description: &Description) {
    out.id("id", description.spec.name());
    description.write(out);
    out.repeated(
        "capabilities",
        description.info.capabilities(),
        |out, name| out.field("type", name),
    );
    if let Some(labels) = &description.info.labels {
        out.object("labels", |out| {
            out.repeated("labels", labels.labels.iter(), |out, label| {
                out.field("key", &label.key);
                out.optional("value", label.value.as_ref());
            });
        });
    }
}

fn write_tasks(out: &mut Object<'_>, census: &Census<'_>) {
    let tenants = || census.tenants.iter();
    out.repeated(
        "pending_tasks",
        tenants().flat_map(Tenant::staging),
        write_task,
    );
    out.repeated("tasks", tenants().flat_map(Tenant::running), write_task);
    out.repeated(
        "completed_tasks",
        tenants().flat_map(Tenant::completed),
        write_task,
    );
}

fn write_task(out: &mut Object<'_>, task: TaskView<'_>) {
    out.field("name", &task.identity.name);
    out.id("task_id", &task.identity.id);
    out.id("framework_id", task.framework);
    out.id("agent_id", &task.identity.agent);
    if let Some(executor) = &task.identity.executor {
        out.id("executor_id", executor);
    }
    out.field("state", task.state.name());
    if let Some(hold) = task.hold {
        out.resources(
            "resources",
            &hold.resources().allocated_to(hold.role()),
            BOTH,
        );
    }
}

fn write_executors(out: &mut Object<'_>, census: &Census<'_>) {
    let executors = census.tenants.iter().flat_map(|tenant| &tenant.executors);
    out.repeated("executors", executors, |out, (hold, agent)| {
        out.object("executor_info", |info| {
            info.id("executor_id", hold.name().unwrap_or_default());
            info.id("framework_id", hold.framework_name());
            info.resources(
                "resources",
                &hold.resources().allocated_to(hold.role()),
                BOTH,
            );
        });
        out.id("agent_id", agent);
    });
}
