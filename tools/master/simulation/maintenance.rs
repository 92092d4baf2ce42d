//! The maintenance schedule, and the agents that are away.
//!
//! The allocator knows only each registered agent's unavailability. Which machines are scheduled
//! or down is kept here, and outlasts a failover as it does in Mesos' registry.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::{Duration, SystemTime};

use super::agents::{Absent, Agents};
use crate::master::wire::convert;
use crate::master::wire::mesos::{self, Id};
use crate::master::wire::operator::{
    self, ClusterStatus, DrainingMachine, InverseStatus, Machine, Schedule,
};
use apportion::{AgentId, Allocator, InverseAnswer, Unavailability};

/// Machines are known by a key: the hostname of their agents, in lower case.
#[derive(Default)]
pub(crate) struct Machines {
    schedule: Schedule,
    planned: BTreeMap<String, Unavailability>,
    down: BTreeSet<String>,
    absent: Absent,
}

/// Simulated agents have no addresses of their own. So an address counts only where there is no
/// hostname, and then stands for one.
fn key(machine: &Machine) -> String {
    let hostname = Some(machine.hostname()).filter(|name| !name.is_empty());
    hostname.unwrap_or(machine.ip()).to_lowercase()
}

/// The keys of some machines, each of which must be `state`.
fn keys(
    given: &[Machine],
    state: &str,
    is_in_state: impl Fn(&str) -> bool,
) -> Result<BTreeSet<String>, String> {
    if given.is_empty() {
        return Err("the list of machines is empty".into());
    }
    let mut keys = BTreeSet::new();
    for machine in given {
        let (key, ip) = (key(machine), machine.ip());
        if key.is_empty() {
            return Err("a machine needs a hostname or an ip".into());
        }
        if !ip.is_empty() && ip.parse::<Ipv4Addr>().is_err() {
            return Err(format!("{ip:?} is not an IPv4 address"));
        }
        if !is_in_state(&key) {
            return Err(format!("the machine {key:?} is not {state}"));
        }
        if let Some(key) = keys.replace(key) {
            return Err(format!("the machine {key:?} is listed twice"));
        }
    }
    Ok(keys)
}

fn unavailability(given: &mesos::Unavailability) -> Result<Unavailability, String> {
    let nanos = (given.duration.as_ref()).map(|of| u64::try_from(of.nanoseconds));
    let nanos = (nanos.transpose()).map_err(|_| "a duration cannot be negative")?;
    let start = given.start.nanoseconds;
    Ok(Unavailability::new(start, nanos.map(Duration::from_nanos)))
}

impl Machines {
    /// Removes an agent, and remembers it for its return.
    pub(super) fn send_away(&mut self, agents: Agents<'_>, agent: AgentId, name: &str) {
        let departed = agents.remove(agent);
        self.absent.extend(departed.map(|it| (name.into(), it)));
    }

    /// Registers an absent agent again, unless its machine is down.
    pub(super) fn bring_back(&mut self, agents: Agents<'_>, name: &str) {
        let key = self.absent.get(name).map(|it| it.hostname.to_lowercase());
        if let Some(key) = key.filter(|key| !self.down.contains(key))
            && let Some(departed) = self.absent.remove(name)
        {
            agents.bring_back(name, departed, self.planned.get(&key).copied());
        }
    }

    /// Replaces the whole schedule.
    pub(crate) fn plan(&mut self, allocator: &Allocator, schedule: Schedule) -> Result<(), String> {
        let mut planned = BTreeMap::new();
        for window in &schedule.windows {
            let is_new = |key: &str| !planned.contains_key(key);
            let keys = keys(&window.machine_ids, "in only one window", is_new)?;
            let unavailability = unavailability(&window.unavailability)?;
            planned.extend(keys.into_iter().map(|key| (key, unavailability)));
        }
        if let Some(key) = self.down.iter().find(|key| !planned.contains_key(*key)) {
            return Err(format!(
                "the machine {key:?} is down, so it must stay in the schedule"
            ));
        }
        (self.schedule, self.planned) = (schedule, planned);
        for agent in allocator.agents() {
            let planned = self.planned.get(&agent.info().hostname().to_lowercase());
            if planned.is_some() || agent.unavailability().is_some() {
                let set = allocator.set_unavailability(agent.id(), planned.copied());
                set.map_err(|error| error.to_string())?;
            }
        }
        Ok(())
    }

    pub(crate) fn take_down(
        &mut self,
        agents: Agents<'_>,
        given: &[Machine],
    ) -> Result<(), String> {
        let is_draining = |key: &str| self.planned.contains_key(key) && !self.down.contains(key);
        let keys = keys(given, "scheduled and still up", is_draining)?;
        self.down.extend(keys);
        for agent in agents.allocator.agents() {
            if self.down.contains(&agent.info().hostname().to_lowercase()) {
                self.send_away(agents, agent.id(), agent.name());
            }
        }
        Ok(())
    }

    pub(crate) fn bring_up(&mut self, agents: Agents<'_>, given: &[Machine]) -> Result<(), String> {
        let keys = keys(given, "down", |key| self.down.contains(key))?;
        self.down.retain(|key| !keys.contains(key));
        self.planned.retain(|key, _| !keys.contains(key));
        self.schedule.windows.retain_mut(|window| {
            (window.machine_ids).retain(|machine| !keys.contains(&key(machine)));
            !window.machine_ids.is_empty()
        });
        let absent = self.absent.iter();
        let returning = absent.filter(|(_, it)| keys.contains(&it.hostname.to_lowercase()));
        for name in returning.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.bring_back(agents, &name);
        }
        Ok(())
    }

    pub(crate) fn schedule(&self) -> Schedule {
        self.schedule.clone()
    }

    /// The machines that are down, and for the others how frameworks answered the inverse offers.
    pub(crate) fn status(&self, allocator: &Allocator) -> ClusterStatus {
        let mut answers: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for agent in (allocator.agents()).filter(|agent| agent.unavailability().is_some()) {
            let statuses = agent.inverse_statuses();
            let of_machine = answers.entry(agent.info().hostname().to_lowercase());
            (of_machine.or_default()).extend(statuses.filter_map(|each| answer(allocator, each)));
        }
        let mut status = ClusterStatus::default();
        for machine in self.schedule.windows.iter().flat_map(|it| &it.machine_ids) {
            let (key, id) = (key(machine), machine.clone());
            if self.down.contains(&key) {
                status.down_machines.push(id);
            } else {
                let statuses = answers.remove(&key).unwrap_or_default();
                (status.draining_machines).push(DrainingMachine { id, statuses });
            }
        }
        status
    }
}

fn answer(allocator: &Allocator, asked: apportion::InverseStatus) -> Option<InverseStatus> {
    let (status, age) = match asked.answer {
        Some((InverseAnswer::Accept, at)) => (operator::InverseAnswer::ACCEPT, at.elapsed()),
        Some((InverseAnswer::Decline, at)) => (operator::InverseAnswer::DECLINE, at.elapsed()),
        _ => (operator::InverseAnswer::UNKNOWN, Duration::ZERO),
    };
    Some(InverseStatus {
        status: status.into(),
        framework_id: Id::new(allocator.framework(asked.framework)?.name()),
        timestamp: convert::time(SystemTime::now() - age),
    })
}
