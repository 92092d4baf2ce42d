//! The endpoints `/state`, `/state-summary` and `/slaves`, where resources are names and values.

use std::collections::{BTreeMap, HashSet};

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use super::agent_info::{DomainInfo, FlatAttributes};
use super::books::{Books, Identity, Running, has_ended};
use super::pool::{Detail, reserved_for};
use crate::files::agent::{Agent, scalars};
use crate::files::description::Cluster;
use crate::files::error::{ReadError, quoted};
use crate::files::lenient::lenient_structs;
use apportion::limits::MAX_ENTRIES;
use apportion::{Resource, Resources, Role, Scalar, Value};

lenient_structs! {
    pub(in crate::files) State {
        slaves: Vec<Slave>, frameworks: Vec<Framework>, orphan_tasks: Vec<Task>,
        recovered_slaves: Vec<IgnoredAny>, completed_frameworks: Vec<IgnoredAny>,
    }
    Slave {
        id: String, hostname: String, active: Option<bool>, deactivated: bool,
        attributes: FlatAttributes, domain: DomainInfo, framework_ids: Vec<String>,
        resources: Option<Flat>, used_resources: Option<Flat>, offered_resources: Flat,
        reserved_resources: BTreeMap<Role, Flat>, reserved_resources_full: BTreeMap<String, IgnoredAny>,
    }
    Framework {
        id: String, name: String, role: Option<Role>, roles: Vec<Role>,
        tasks: Option<Vec<Task>>, executors: Vec<Task>,
        completed_tasks: Vec<IgnoredAny>, unreachable_tasks: Vec<IgnoredAny>,
        slave_ids: Vec<String>, used_resources: Flat,
    }
    Task {
        id: String, executor_id: String, framework_id: String, slave_id: String,
        role: Option<Role>, state: String, resources: Flat,
    }
}

/// An object such as `{"cpus": 2, "cpus_revocable": 1, "ports": "[80-90]"}`.
#[derive(Default)]
struct Flat(Resources);

impl<'de> Deserialize<'de> for Flat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = BTreeMap::<String, Json>::deserialize(deserializer)?;
        check_count(values.len(), MAX_ENTRIES, "resources").map_err(Error::custom)?;
        let entries = values.iter().map(|(key, value)| {
            flat_entry(key, value).map_err(|error| Error::custom(ReadError::at(quoted(key), error)))
        });
        entries.collect::<Result<_, _>>().map(Self)
    }
}

fn check_count(count: usize, limit: usize, what: &str) -> Result<(), ReadError> {
    if count > limit {
        return Err(ReadError::new(format_args!(
            "it has {count} {what}, where the limit is {limit}"
        )));
    }
    Ok(())
}

fn flat_entry(key: &str, json: &Json) -> Result<Resource, ReadError> {
    let value = match (json.as_f64(), json) {
        // Old masters added floats, which leaves dust on either side of zero.
        (Some(dust), _) if dust.abs() < 0.0005 => Ok(Scalar::ZERO.into()),
        (Some(number), _) => Scalar::from_f64(number).map(Value::from),
        (None, Json::String(text)) => text.parse(),
        (None, Json::Null) => Ok(Scalar::ZERO.into()),
        _ => {
            return Err(ReadError::new(
                "expected a number, or ranges or a set in a string",
            ));
        }
    };
    let name = key.strip_suffix("_revocable");
    let resource = value.and_then(|value| {
        Resource::builder(name.unwrap_or(key), value)
            .revocable(name.is_some())
            .build()
    });
    resource.map_err(ReadError::new)
}

impl Slave {
    /// `resources` already includes the reserved part.
    fn total(&self) -> Result<Resources, ReadError> {
        let Some(Flat(all)) = &self.resources else {
            return Err(ReadError::new("it has no \"resources\""));
        };
        let (mut unreserved, mut parts) = (all.clone(), Vec::new());
        for (role, Flat(reserved)) in &self.reserved_resources {
            if !unreserved.contains(reserved) {
                let role = quoted(role.as_str());
                return Err(ReadError::new(format_args!(
                    "more is reserved for {role} than \"resources\" has left"
                )));
            }
            unreserved -= reserved;
            parts.extend(reserved_for(reserved, role).map_err(ReadError::new)?.iter());
            check_count(parts.len(), MAX_ENTRIES, "reserved resources")?;
        }
        Ok(unreserved.iter().chain(parts).collect())
    }

    fn enter(self, books: &mut Books) -> Result<(), ReadError> {
        if !self.reserved_resources_full.is_empty() {
            let reason =
                "Reservations read as static and volumes as disk; GET_STATE gives them in full";
            books.notes.add(reason, quoted(&self.id));
        }
        let agent = Agent {
            total: self.total()?,
            attributes: self.attributes.0,
            domain: self.domain.domain(),
            taints: Vec::new(),
            id: if self.id.is_empty() {
                self.hostname.clone()
            } else {
                self.id
            },
            hostname: self.hostname,
            active: self.active != Some(false) && !self.deactivated,
            usage: Vec::new(),
        };
        let tenant = <[String; 1]>::try_from(self.framework_ids)
            .ok()
            .map(|[only]| only);
        let used = self.used_resources.unwrap_or_default();
        books.add_agent(agent, Detail::Amounts, used.0, tenant)
    }
}

impl Task {
    fn running<'a>(&'a self, framework: &'a str, is_task: bool) -> Running<'a> {
        let identity = match is_task {
            true => Identity {
                id: &self.id,
                state: Some(&self.state),
            },
            false => Identity {
                id: &self.executor_id,
                state: None,
            },
        };
        Running {
            identity,
            framework,
            agent: &self.slave_id,
            role: self.role.clone(),
            resources: self.resources.0.clone(),
        }
    }
}

impl Framework {
    fn enter(&self, books: &mut Books) -> Result<(), ReadError> {
        books.add_framework(&self.id, &self.name, self.role.as_ref(), &self.roles);
        let tasks = self
            .tasks
            .iter()
            .flatten()
            .map(|task| task.running(&self.id, true));
        let executors = self
            .executors
            .iter()
            .map(|executor| executor.running(&self.id, false));
        tasks
            .chain(executors)
            .try_for_each(|running| books.add_running(running))?;
        // A summary has only each framework's sum, which says where it runs if there is one agent.
        match (&self.tasks, self.slave_ids.as_slice()) {
            (None, [agent]) => books.add_roleless(agent, &self.id, &self.used_resources.0),
            _ => Ok(()),
        }
    }

    /// Old masters list no executors, and give no agent's usage. What a framework uses beyond its
    /// tasks is then its executors', and is shared equally between those that its tasks name.
    fn enter_unlisted_executors(&self, books: &mut Books) -> Result<(), ReadError> {
        let mut rest = self.used_resources.0.clone();
        let mut seen = HashSet::new();
        for executor in &self.executors {
            rest -= &executor.resources.0;
            seen.insert((&executor.slave_id, &executor.executor_id));
        }
        let mut unlisted = Vec::new();
        for task in self
            .tasks
            .iter()
            .flatten()
            .filter(|task| !has_ended(&task.state))
        {
            rest -= &task.resources.0;
            if seen.insert((&task.slave_id, &task.executor_id)) {
                unlisted.push(task);
            }
        }
        let rest = rest.non_revocable().quantities();
        if self.tasks.is_none() || rest.is_empty() {
            return Ok(());
        }
        let reason = match unlisted.is_empty() {
            true => "Usage left out, since the dump does not say on which agent it is",
            false => "Usage beyond its tasks was shared equally between its executors",
        };
        books
            .notes
            .add(reason, format_args!("framework {}", quoted(&self.id)));
        let count = unlisted.len() as i64;
        for (index, task) in (0..).zip(unlisted) {
            let part = |all: Scalar| all.millis() / count + i64::from(index < all.millis() % count);
            let parts = rest
                .iter()
                .map(|(name, all)| (name, Scalar::from_millis(part(all))));
            let mut executor = task.running(&self.id, false);
            executor.resources = scalars(&parts.collect::<Vec<_>>()).map_err(ReadError::new)?;
            books.add_running(executor)?;
        }
        Ok(())
    }
}

pub(in crate::files) fn read(state: State) -> Result<Cluster, ReadError> {
    let mut books = Books::default();
    let offers = state
        .slaves
        .iter()
        .filter(|slave| !slave.offered_resources.0.is_empty())
        .count();
    let agents_give_usage = state
        .slaves
        .iter()
        .any(|slave| slave.used_resources.is_some());
    for (index, slave) in state.slaves.into_iter().enumerate() {
        let place = format!("agent {} ({})", index + 1, quoted(&slave.id));
        slave
            .enter(&mut books)
            .map_err(|error| ReadError::at(place, error))?;
    }
    for framework in &state.frameworks {
        framework.enter(&mut books)?;
        if !agents_give_usage {
            framework.enter_unlisted_executors(&mut books)?;
        }
    }
    for task in &state.orphan_tasks {
        books.add_running(task.running(&task.framework_id, true))?;
    }
    let ended = state
        .frameworks
        .iter()
        .map(|owner| owner.completed_tasks.len() + owner.unreachable_tasks.len());
    books.note_left_out(
        state.completed_frameworks.len(),
        ended.sum(),
        offers,
        state.recovered_slaves.len(),
    );
    Ok(books.finish("mesos-state"))
}
