//! `/state`, and its parts `/slaves`, `/frameworks` and `/tasks`, in the words of Mesos' older API.
//!
//! That API says "slave", and has bare ids and [flat](super::flat) resources. Its shapes are not
//! protobuf messages, so they are declared here. Each agent, offer and task is made as it is
//! written, since a large cluster has too many to hold twice.

use std::collections::BTreeMap;

use humantime::format_duration;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use super::census::{Census, Holdings};
use super::flat::{self, Flat};
use super::query::{Shown, json, read_query};
use crate::master::frameworks::context::Context;
use crate::master::frameworks::leader::Leader;
use crate::master::simulation::task::{TaskView, id_of};
use crate::master::wire::convert::{self, AGENT_PORT, MESOS_VERSION, agent_pid, unix_seconds};
use crate::master::wire::encoding::as_json;
use crate::master::wire::mesos::{CapabilityType, FrameworkInfo};
use apportion::{AgentSnapshot, Hold, Offer, Role};

/// Writes an array of whatever the function yields.
struct Each<Items>(Items);

impl<Items: Fn() -> List, List: IntoIterator<Item: Serialize>> Serialize for Each<Items> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

#[derive(Serialize)]
struct State<Agents, Frameworks> {
    #[serde(flatten)]
    master: serde_json::Value,
    slaves: Agents,
    #[serde(flatten)]
    frameworks: Frameworks,
}

pub(crate) fn state(context: &Context, leader: &Leader, _: &str) -> Shown {
    let (settings, info) = (&context.settings, context.master_info(leader));
    Census::take(context, leader, |census| {
        let active = census.agents.iter().filter(|it| it.is_active()).count();
        let master = json!({
            "version": MESOS_VERSION,
            "id": info.id,
            "pid": info.pid,
            "leader": info.pid,
            "hostname": info.hostname,
            "start_time": unix_seconds(context.started),
            "elected_time": unix_seconds(leader.elected),
            "activated_slaves": active,
            "deactivated_slaves": census.agents.len() - active,
            "flags": {
                "heartbeat": format_duration(settings.heartbeat).to_string(),
                "task_duration": format_duration(settings.task_duration).to_string(),
                "authorize_delay": format_duration(settings.authorize_delay).to_string(),
                "churn": settings.churn.to_string(),
            },
        });
        let state = State {
            master,
            slaves: Each(|| census.agents.iter().map(agent)),
            frameworks: all_frameworks(census, &None),
        };
        Ok(json(context, &state))
    })
}

/// The parameters that narrow a list. Others are ignored, as in Mesos.
#[derive(Deserialize)]
struct Query {
    slave_id: Option<String>,
    framework_id: Option<String>,
    task_id: Option<String>,
    order: Option<String>,
    offset: Option<usize>,
    /// A negative one means none.
    limit: Option<i64>,
}

fn is_wanted(wanted: &Option<String>, id: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == id)
}

pub(crate) fn agents(context: &Context, leader: &Leader, query: &str) -> Shown {
    let Query { slave_id, .. } = read_query(query)?;
    let all = leader.allocator.agents();
    let wanted: Vec<_> = all.filter(|it| is_wanted(&slave_id, it.name())).collect();
    let slaves = Each(|| wanted.iter().map(agent));
    Ok(json(context, &BTreeMap::from([("slaves", slaves)])))
}

pub(crate) fn frameworks(context: &Context, leader: &Leader, query: &str) -> Shown {
    let Query { framework_id, .. } = read_query(query)?;
    Census::take(context, leader, |census| {
        Ok(json(context, &all_frameworks(census, &framework_id)))
    })
}

/// By the time at which they started: the newest first, unless `order=asc`.
pub(crate) fn tasks(context: &Context, leader: &Leader, query: &str) -> Shown {
    const DEFAULT_LIMIT: i64 = 100;
    let query: Query = read_query(query)?;
    Census::take(context, leader, |census| {
        let mut all = Vec::new();
        for of in (census.frameworks.iter()).filter(|it| is_wanted(&query.framework_id, it.id())) {
            let views = [of.staging(), of.running(), of.completed()]
                .into_iter()
                .flatten();
            let wanted = views.filter(|view| is_wanted(&query.task_id, &view.launch.id));
            all.extend(wanted.map(|view| (view, of.id())));
        }
        all.sort_by_key(|(view, _)| view.started);
        if query.order.as_deref() != Some("asc") {
            all.reverse();
        }
        let limit = usize::try_from(query.limit.unwrap_or(DEFAULT_LIMIT)).unwrap_or(usize::MAX);
        let page = || all.iter().skip(query.offset.unwrap_or(0)).take(limit);
        let tasks = Each(|| page().map(|(view, framework)| task(view, framework)));
        Ok(json(context, &BTreeMap::from([("tasks", tasks)])))
    })
}

#[derive(Serialize)]
struct Agent<'a> {
    id: &'a str,
    hostname: &'a str,
    port: i32,
    pid: String,
    active: bool,
    attributes: BTreeMap<&'a str, serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<serde_json::Value>,
    resources: Flat,
    used_resources: Flat,
    offered_resources: Flat,
    reserved_resources: BTreeMap<Role, Flat>,
    unreserved_resources: Flat,
}

fn agent(agent: &AgentSnapshot) -> Agent<'_> {
    let (mut reserved, mut unreserved) = (BTreeMap::<Role, Flat>::new(), Flat::default());
    for entry in agent.total().iter() {
        match entry.reservation_role() {
            Some(role) => reserved.entry(role.clone()).or_default().add(entry),
            None => unreserved.add(entry),
        }
    }
    Agent {
        id: agent.name(),
        hostname: agent.info().hostname(),
        port: AGENT_PORT,
        pid: agent_pid(agent.name()),
        active: agent.is_active(),
        attributes: flat::attributes(agent.info().attributes()),
        domain: convert::domain(agent.info()).map(|domain| json!(as_json(&domain))),
        resources: agent.total().into(),
        used_resources: agent.used().into(),
        offered_resources: (&agent.offered()).into(),
        reserved_resources: reserved,
        unreserved_resources: unreserved,
    }
}

fn all_frameworks(census: &Census<'_>, wanted: &Option<String>) -> impl Serialize {
    #[derive(Serialize)]
    struct Frameworks<Current> {
        frameworks: Current,
        completed_frameworks: Vec<serde_json::Value>,
    }

    let current = || {
        census
            .frameworks
            .iter()
            .filter(|it| is_wanted(wanted, it.id()))
    };
    let completed = census.completed.iter();
    let completed = completed.filter(|it| it.id.iter().all(|id| is_wanted(wanted, &id.value)));
    Frameworks {
        frameworks: Each(move || current().map(framework)),
        completed_frameworks: completed.map(|info| description(info)).collect(),
    }
}

fn description(info: &FrameworkInfo) -> serde_json::Value {
    let capabilities = info.capabilities.iter().map(|it| it.r#type().to_string());
    let mut fields = json!({
        "id": info.id.as_ref().map(|id| &id.value),
        "user": info.user,
        "name": info.name,
        "hostname": info.hostname(),
        "failover_timeout": info.failover_timeout(),
        "checkpoint": info.checkpoint(),
        "capabilities": capabilities.collect::<Vec<_>>(),
    });
    for (key, text) in [
        ("principal", &info.principal),
        ("webui_url", &info.webui_url),
        ("role", &info.role),
    ] {
        if let Some(text) = text {
            fields[key] = json!(text);
        }
    }
    if info.has(CapabilityType::MULTI_ROLE) || !info.roles.is_empty() {
        fields["roles"] = json!(info.roles);
    }
    fields
}

fn framework(of: &Holdings<'_>) -> impl Serialize {
    #[derive(Serialize)]
    struct Framework<Offers, Executors, Tasks> {
        #[serde(flatten)]
        description: serde_json::Value,
        active: bool,
        connected: bool,
        recovered: bool,
        used_resources: Flat,
        offered_resources: Flat,
        offers: Offers,
        executors: Executors,
        tasks: Tasks,
        completed_tasks: Tasks,
    }

    struct Tasks<'a>(Vec<TaskView>, &'a str);

    impl Serialize for Tasks<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.iter().map(|view| task(view, self.1)))
        }
    }

    Framework {
        description: description(&of.info),
        active: of.snapshot.is_active(),
        connected: of.is_connected(),
        recovered: of.subscribed.is_none(),
        used_resources: (&of.used).into(),
        offered_resources: (&of.offered).into(),
        offers: Each(|| of.offers.iter().map(|it| offer(it, of.id()))),
        executors: Each(|| {
            of.executors
                .iter()
                .map(|(hold, agent)| executor(hold, agent))
        }),
        tasks: Tasks(
            [of.staging(), of.running()].into_iter().flatten().collect(),
            of.id(),
        ),
        completed_tasks: Tasks(of.completed(), of.id()),
    }
}

fn offer<'a>(offer: &'a Offer, framework_id: &'a str) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        id: String,
        framework_id: &'a str,
        slave_id: &'a str,
        allocation_info: AllocationInfo<'a>,
        resources: Flat,
    }

    #[derive(Serialize)]
    struct AllocationInfo<'a> {
        role: &'a Role,
    }

    Fields {
        id: offer.id().to_string(),
        framework_id,
        slave_id: offer.agent_name(),
        allocation_info: AllocationInfo { role: offer.role() },
        resources: offer.resources().into(),
    }
}

fn executor(hold: &Hold, agent: &str) -> serde_json::Value {
    json!({
        "executor_id": id_of(hold),
        "framework_id": hold.framework_name(),
        "slave_id": agent,
        "role": hold.role(),
        "resources": Flat::from(hold.resources()),
    })
}

fn task<'a>(view: &'a TaskView, framework_id: &'a str) -> impl Serialize {
    #[derive(Serialize)]
    struct Task<'a, Statuses, Labels> {
        id: &'a str,
        name: &'a str,
        framework_id: &'a str,
        executor_id: &'a str,
        slave_id: &'a str,
        state: String,
        role: &'a Role,
        resources: Flat,
        statuses: Statuses,
        #[serde(skip_serializing_if = "Option::is_none")]
        labels: Option<Labels>,
    }

    #[derive(Serialize)]
    struct Status {
        state: String,
        timestamp: f64,
    }

    let launch = &view.launch;
    let status = |(state, at): (_, _)| Status {
        state: format!("{state}"),
        timestamp: unix_seconds(at),
    };
    Task {
        id: &launch.id,
        name: &launch.name,
        framework_id,
        executor_id: launch.executor.as_deref().unwrap_or_default(),
        slave_id: &launch.agent,
        state: view.state.to_string(),
        role: &launch.role,
        resources: (&launch.resources).into(),
        statuses: Each(move || view.history().map(status)),
        labels: (launch.labels.as_ref()).map(|all| Each(|| all.labels.iter().map(as_json))),
    }
}
