//! `/state`, in the words of Mesos' older API.

use std::collections::BTreeMap;

use super::AGENT_PID;
use super::census::{Census, TaskView, Tenant};
use super::flat::{Flat, write_attributes};
use crate::master::context::{Context, MESOS_VERSION};
use crate::master::json::{Object, unix_seconds};
use crate::{AgentSnapshot, Hold, Resources, Role};

pub(in crate::master) fn write(out: &mut Object<'_>, context: &Context) {
    let agents: Vec<_> = context.allocator.agents().collect();
    let census = Census::new(context, &agents);
    let active = agents.iter().filter(|agent| agent.is_active()).count();
    let pid = format!("master@{}", context.address);
    out.field("version", MESOS_VERSION);
    out.text("id", context.id);
    out.field("pid", &pid);
    out.field("leader", &pid);
    out.text("hostname", context.address.ip());
    out.field("start_time", unix_seconds(context.started));
    out.field("activated_slaves", active);
    out.field("deactivated_slaves", agents.len() - active);
    out.object("flags", |flags| write_flags(flags, context));
    out.array("slaves", &agents, write_agent);
    out.array("frameworks", &census.tenants, write_framework);
    out.array(
        "completed_frameworks",
        &census.completed,
        |out, description| {
            out.field("id", description.spec.name());
            description.write(out);
        },
    );
}

fn write_flags(out: &mut Object<'_>, context: &Context) {
    let settings = &context.settings;
    out.text("heartbeat", humantime::format_duration(settings.heartbeat));
    out.text(
        "task_duration",
        humantime::format_duration(settings.task_duration),
    );
    out.text(
        "authorize_delay",
        humantime::format_duration(settings.authorize_delay),
    );
    out.text("churn", settings.churn);
}

fn write_flat(out: &mut Object<'_>, key: &'static str, bag: &Resources) {
    out.object(key, |out| bag.iter().collect::<Flat>().write(out));
}

fn write_agent(out: &mut Object<'_>, agent: &AgentSnapshot) {
    out.field("id", agent.name());
    out.field("hostname", agent.info().hostname());
    out.field("pid", AGENT_PID);
    out.field("active", agent.is_active());
    out.object("attributes", |out| {
        write_attributes(out, agent.info().attributes())
    });
    write_flat(out, "resources", agent.total());
    write_flat(out, "used_resources", agent.used());
    write_flat(out, "offered_resources", &agent.offered());
    let (mut reserved, mut unreserved) = (BTreeMap::<Role, Flat>::new(), Flat::default());
    for entry in agent.total().iter() {
        match entry.reservation_role() {
            Some(role) => reserved.entry(role.clone()).or_default().add(entry),
            None => unreserved.add(entry),
        }
    }
    out.object("reserved_resources", |out| {
        for (role, flat) in reserved {
            out.object_entry(role.as_str(), |out| flat.write(out));
        }
    });
    out.object("unreserved_resources", |out| unreserved.write(out));
}

fn write_framework(out: &mut Object<'_>, tenant: &Tenant<'_>) {
    let id = tenant.snapshot.name();
    out.field("id", id);
    match &tenant.framework {
        Some(framework) => framework.description().write(out),
        None => tenant.write_unsubscribed(out),
    }
    tenant.write_standing(out);
    write_flat(out, "used_resources", &tenant.used);
    write_flat(out, "offered_resources", &tenant.offered);
    out.array("offers", &tenant.offers, |out, offer| {
        out.text("id", offer.id());
        out.field("framework_id", id);
        out.field("slave_id", offer.agent_name());
        out.object("allocation_info", |info| info.field("role", offer.role()));
        write_flat(out, "resources", offer.resources());
    });
    out.array("executors", &tenant.executors, |out, (hold, agent)| {
        out.field("executor_id", hold.name().unwrap_or_default());
        out.field("framework_id", id);
        out.field("slave_id", agent);
        write_hold(out, hold);
    });
    out.array(
        "tasks",
        tenant.staging().chain(tenant.running()),
        write_task,
    );
    out.array("completed_tasks", tenant.completed(), write_task);
}

fn write_hold(out: &mut Object<'_>, hold: &Hold) {
    out.field("role", hold.role());
    write_flat(out, "resources", hold.resources());
}

fn write_task(out: &mut Object<'_>, task: TaskView<'_>) {
    out.field("id", &task.identity.id);
    out.field("name", &task.identity.name);
    out.field("framework_id", task.framework);
    out.field(
        "executor_id",
        task.identity.executor.as_deref().unwrap_or_default(),
    );
    out.field("slave_id", &task.identity.agent);
    out.field("state", task.state.name());
    match task.hold {
        Some(hold) => write_hold(out, hold),
        None => write_flat(out, "resources", &Resources::new()),
    }
}
