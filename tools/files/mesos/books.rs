//! The books that a dump is entered into: what each agent has, and who uses which part of it.

use std::collections::{BTreeSet, HashMap};

use super::pool::{Detail, Pool};
use crate::files::agent::{Agent, Framework, Usage};
use crate::files::description::Cluster;
use crate::files::error::{ReadError, quoted};
use crate::files::ids::Ids;
use crate::files::notes::Notes;
use apportion::{Resources, Role};

/// Booking costs time in the number of port ranges that earlier tasks have left.
const MAX_TASKS_ON_AGENT: usize = 10_000;

/// The framework that holds what an agent reports as used and nothing in the dump accounts for.
const UNATTRIBUTED: &str = "unattributed";

/// A task or executor, as the dump gives it.
pub(super) struct Running<'a> {
    pub(super) identity: Identity<'a>,
    pub(super) framework: &'a str,
    pub(super) agent: &'a str,
    pub(super) role: Option<Role>,
    pub(super) resources: Resources,
}

/// What a dump calls a task or executor. What it does not give is empty.
#[derive(Default)]
pub(super) struct Identity<'a> {
    pub(super) id: &'a str,
    /// The task's state; `None` for an executor.
    pub(super) state: Option<&'a str>,
}

struct AgentBook {
    agent: Agent,
    pool: Pool,
    /// What the agent reports as used, less what has been booked.
    unexplained: Resources,
    /// The only framework that the dump places on it.
    tenant: Option<String>,
    bookings: usize,
}

struct FrameworkBook {
    id: String,
    name: String,
    roles: BTreeSet<Role>,
}

#[derive(Default)]
pub(super) struct Books {
    agents: Vec<AgentBook>,
    agent_index: HashMap<String, usize>,
    agent_ids: Ids,
    frameworks: Vec<FrameworkBook>,
    framework_index: HashMap<String, usize>,
    framework_ids: Ids,
    /// By framework, and for executors by agent too.
    usage_ids: HashMap<(String, Option<usize>), Ids>,
    pub(super) notes: Notes,
}

pub(super) fn has_ended(state: &str) -> bool {
    let state = state.strip_prefix("TASK_").unwrap_or(state);
    let ends = [
        "FINISHED",
        "FAILED",
        "KILLED",
        "LOST",
        "ERROR",
        "DROPPED",
        "GONE",
        "GONE_BY_OPERATOR",
    ];
    ends.contains(&state) || matches!(state, "UNREACHABLE" | "UNKNOWN")
}

impl Books {
    /// `agent.id` is the dump's own id.
    pub(super) fn add_agent(
        &mut self,
        mut agent: Agent,
        detail: Detail,
        used: Resources,
        tenant: Option<String>,
    ) -> Result<(), ReadError> {
        if self
            .agent_index
            .insert(agent.id.clone(), self.agents.len())
            .is_some()
        {
            return Err(ReadError::new("another agent has the same id"));
        }
        agent.id = self.agent_ids.assign_noting(&agent.id, &mut self.notes);
        if !agent.active {
            self.notes.add("Counted but inactive", quoted(&agent.id));
        }
        let pool = Pool::new(agent.total.clone(), detail);
        self.agents.push(AgentBook {
            agent,
            pool,
            unexplained: used,
            tenant,
            bookings: 0,
        });
        Ok(())
    }

    /// Adds the framework if it is new.
    fn framework(&mut self, id: &str) -> &mut FrameworkBook {
        let index = *self
            .framework_index
            .entry(id.to_owned())
            .or_insert_with(|| {
                let id = self.framework_ids.assign_noting(id, &mut self.notes);
                self.frameworks.push(FrameworkBook {
                    name: id.clone(),
                    id,
                    roles: BTreeSet::new(),
                });
                self.frameworks.len() - 1
            });
        &mut self.frameworks[index]
    }

    /// A framework with several roles has `roles`, and then `role` is only a printed default.
    pub(super) fn add_framework(
        &mut self,
        id: &str,
        name: &str,
        role: Option<&Role>,
        roles: &[Role],
    ) {
        let framework = self.framework(id);
        if !name.is_empty() {
            name.clone_into(&mut framework.name);
        }
        framework.roles.extend(
            roles
                .iter()
                .chain(role.filter(|_| roles.is_empty()))
                .cloned(),
        );
    }

    /// The agent's index, once `resources` are counted as explained. `None` if it is not listed.
    fn host(&mut self, agent: &str, resources: &Resources) -> Result<Option<usize>, ReadError> {
        let Some(&index) = self.agent_index.get(agent) else {
            self.notes.add(
                "Usage left out, since the dump does not list its agent",
                quoted(agent),
            );
            return Ok(None);
        };
        let book = &mut self.agents[index];
        book.bookings += 1;
        if book.bookings > MAX_TASKS_ON_AGENT {
            let cause =
                format_args!("an agent can have at most {MAX_TASKS_ON_AGENT} tasks and executors");
            return Err(ReadError::at(
                format_args!("agent {}", quoted(agent)),
                cause,
            ));
        }
        book.unexplained -= resources;
        Ok(Some(index))
    }

    pub(super) fn add_running(&mut self, running: Running<'_>) -> Result<(), ReadError> {
        if let Some(state) = running.identity.state.filter(|state| has_ended(state)) {
            self.notes.add(
                "Tasks left out, since they hold nothing in this state",
                quoted(state),
            );
            return Ok(());
        }
        let Some(agent) = self.host(running.agent, &running.resources)? else {
            return Ok(());
        };
        let role = running
            .role
            .or_else(|| self.framework(running.framework).roles.first().cloned());
        let role = role.unwrap_or_default();
        let (taken, missing) = self.agents[agent].pool.take(&running.resources, &role);
        self.book(agent, running.framework, role, taken, &running.identity);
        self.note_missing(agent, &missing);
        Ok(())
    }

    /// For a framework of which the dump gives neither tasks nor roles.
    pub(super) fn add_roleless(
        &mut self,
        agent: &str,
        framework: &str,
        resources: &Resources,
    ) -> Result<(), ReadError> {
        if let Some(agent) = self.host(agent, resources)? {
            self.book_roleless(agent, framework, resources);
        }
        Ok(())
    }

    fn book_roleless(&mut self, agent: usize, framework: &str, resources: &Resources) {
        let reason =
            "Usage that no task accounts for was given roles by the reservations that it fits";
        self.notes
            .add(reason, format_args!("framework {}", quoted(framework)));
        let (parts, missing) = self.agents[agent].pool.take_for_any_role(resources);
        for (role, taken) in parts {
            self.book(agent, framework, role, taken, &Identity::default());
        }
        self.note_missing(agent, &missing);
    }

    fn book(
        &mut self,
        agent: usize,
        framework: &str,
        role: Role,
        resources: Resources,
        identity: &Identity<'_>,
    ) {
        if resources.is_empty() {
            return;
        }
        let is_task = identity.state.is_some();
        let scope = (framework.to_owned(), (!is_task).then_some(agent));
        let ids = self.usage_ids.entry(scope).or_default();
        let id = if identity.id.is_empty() {
            let host = &self.agents[agent].agent;
            ids.assign(&format!("{}.{}", host.id, host.usage.len()))
        } else {
            ids.assign_noting(identity.id, &mut self.notes)
        };
        let framework = self.framework(framework);
        framework.roles.insert(role.clone());
        let usage = Usage {
            id,
            framework: framework.id.clone(),
            role,
            resources,
            is_task,
        };
        self.agents[agent].agent.usage.push(usage);
    }

    fn note_missing(&mut self, agent: usize, missing: &Resources) {
        if !missing.is_empty() {
            let place = format_args!(
                "{} on {}",
                quoted(&missing.to_string()),
                quoted(&self.agents[agent].agent.id)
            );
            self.notes.add(
                "Usage left out, since the agent has no room for it in that role",
                place,
            );
        }
    }

    pub(super) fn note_count(&mut self, reason: &'static str, count: usize, what: &str) {
        if count > 0 {
            self.notes.add(reason, format_args!("{what} ({count})"));
        }
    }

    /// Counts of completed frameworks, completed tasks, outstanding offers and agents yet to return.
    pub(super) fn note_left_out(
        &mut self,
        frameworks: usize,
        tasks: usize,
        offers: usize,
        agents: usize,
    ) {
        const ENDED: &str = "Left out, since they hold nothing";
        self.note_count(ENDED, frameworks, "completed frameworks");
        self.note_count(ENDED, tasks, "completed or unreachable tasks");
        self.note_count(
            "Read as free, since offers do not outlive a master",
            offers,
            "agents with offers",
        );
        self.note_count(
            "Left out, since they have not registered again",
            agents,
            "recovered agents",
        );
    }

    pub(super) fn finish(mut self, format: &'static str) -> Cluster {
        for index in 0..self.agents.len() {
            let book = &mut self.agents[index];
            let (unexplained, tenant) = (book.unexplained.unshared(), book.tenant.take());
            if !unexplained.is_empty() {
                self.book_roleless(
                    index,
                    tenant.as_deref().unwrap_or(UNATTRIBUTED),
                    &unexplained,
                );
            }
        }
        let frameworks = self
            .frameworks
            .into_iter()
            .map(|FrameworkBook { id, name, roles }| {
                let roles = if roles.is_empty() {
                    vec![Role::default()]
                } else {
                    roles.into_iter().collect()
                };
                Framework { id, name, roles }
            });
        let agents = self.agents.into_iter().map(|book| book.agent).collect();
        Cluster {
            frameworks: frameworks.collect(),
            ..Cluster::new(format, agents, self.notes)
        }
    }
}
