//! The operator API's `GET_STATE`, `GET_AGENTS` and `SUBSCRIBED`, where resources are whole entries.

use serde::de::IgnoredAny;

use super::agent_info::{DomainInfo, ListedAttributes};
use super::books::{Books, Identity, Running};
use super::pool::Detail;
use crate::files::agent::Agent;
use crate::files::description::Cluster;
use crate::files::error::{ReadError, quoted};
use crate::files::lenient::lenient_structs;
use crate::files::notes::Notes;
use apportion::{Resources, Role};

lenient_structs! {
    pub(in crate::files) Event { pub(in crate::files) subscribed: Reply }
    pub(in crate::files) Reply { pub(in crate::files) get_state: State }
    pub(in crate::files) State {
        get_agents: Agents, get_frameworks: Frameworks, get_tasks: Tasks, get_executors: Executors,
    }
    Id { value: String }
    Agents { agents: Vec<AgentState>, recovered_agents: Vec<IgnoredAny> }
    AgentState {
        agent_info: AgentInfo, active: Option<bool>, deactivated: bool,
        total_resources: Option<Resources>, allocated_resources: Resources, offered_resources: Vec<IgnoredAny>,
    }
    AgentInfo { id: Id, hostname: String, resources: Resources, attributes: ListedAttributes, domain: DomainInfo }
    Frameworks { frameworks: Vec<FrameworkState>, completed_frameworks: Vec<IgnoredAny> }
    FrameworkState { framework_info: FrameworkInfo }
    FrameworkInfo { id: Id, name: String, role: Option<Role>, roles: Vec<Role> }
    Tasks {
        tasks: Vec<Task>, orphan_tasks: Vec<Task>, pending_tasks: Vec<IgnoredAny>,
        completed_tasks: Vec<IgnoredAny>, unreachable_tasks: Vec<IgnoredAny>,
    }
    Task {
        task_id: Id, framework_id: Id, agent_id: Id,
        state: String, resources: Resources,
    }
    Executors { executors: Vec<Executor> }
    Executor { agent_id: Id, executor_info: ExecutorInfo }
    ExecutorInfo { executor_id: Id, framework_id: Id, resources: Resources }
}

impl AgentState {
    fn enter(self, books: &mut Books) -> Result<(), ReadError> {
        let AgentInfo {
            id,
            hostname,
            resources: declared,
            attributes,
            domain,
        } = self.agent_info;
        let agent = Agent {
            id: if id.value.is_empty() {
                hostname.clone()
            } else {
                id.value
            },
            hostname,
            total: self.total_resources.unwrap_or(declared).unallocated(),
            attributes: attributes.0,
            domain: domain.domain(),
            taints: Vec::new(),
            active: self.active != Some(false) && !self.deactivated,
            usage: Vec::new(),
        };
        books.add_agent(
            agent,
            Detail::Entries,
            self.allocated_resources.unallocated(),
            None,
        )
    }
}

fn running<'a>(
    framework: &'a Id,
    agent: &'a Id,
    identity: Identity<'a>,
    resources: &Resources,
) -> Running<'a> {
    Running {
        framework: &framework.value,
        agent: &agent.value,
        role: resources
            .iter()
            .find_map(|entry| entry.allocation_role().cloned()),
        identity,
        resources: resources.unallocated(),
    }
}

pub(in crate::files) fn read(state: State, notes: Notes) -> Result<Cluster, ReadError> {
    let State {
        get_agents,
        get_frameworks,
        get_tasks,
        get_executors,
    } = state;
    let mut books = Books::default();
    books.notes = notes;
    let offers = get_agents
        .agents
        .iter()
        .filter(|agent| !agent.offered_resources.is_empty())
        .count();
    for (index, agent) in get_agents.agents.into_iter().enumerate() {
        let place = format!(
            "agent {} ({})",
            index + 1,
            quoted(&agent.agent_info.id.value)
        );
        agent
            .enter(&mut books)
            .map_err(|error| ReadError::at(place, error))?;
    }
    for FrameworkState {
        framework_info: info,
    } in &get_frameworks.frameworks
    {
        books.add_framework(&info.id.value, &info.name, info.role.as_ref(), &info.roles);
    }
    for task in get_tasks.tasks.iter().chain(&get_tasks.orphan_tasks) {
        books.add_running(running(
            &task.framework_id,
            &task.agent_id,
            Identity {
                id: &task.task_id.value,
                state: Some(&task.state),
            },
            &task.resources,
        ))?;
    }
    for Executor {
        agent_id,
        executor_info: info,
    } in &get_executors.executors
    {
        let identity = Identity {
            id: &info.executor_id.value,
            state: None,
        };
        books.add_running(running(
            &info.framework_id,
            agent_id,
            identity,
            &info.resources,
        ))?;
    }
    let ended = get_tasks.completed_tasks.len() + get_tasks.unreachable_tasks.len();
    books.note_left_out(
        get_frameworks.completed_frameworks.len(),
        ended,
        offers,
        get_agents.recovered_agents.len(),
    );
    books.note_count(
        "Left out, since they have not started",
        get_tasks.pending_tasks.len(),
        "pending tasks",
    );
    Ok(books.finish("mesos-operator"))
}
