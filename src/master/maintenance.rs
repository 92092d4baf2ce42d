//! The maintenance schedule. The allocator knows only each registered agent's unavailability.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::{Duration, Instant, SystemTime};

use super::agents;
use super::context::{Context, Registry};
use super::events::write_unavailability;
use super::json::Object;
use super::wire::operator as wire;
use crate::{InverseAnswer, InverseStatus, Unavailability};

#[derive(Clone)]
struct Machine {
    hostname: Option<String>,
    ip: Option<Ipv4Addr>,
    /// The hostname of its agents, in lower case. Simulated agents have no addresses of their own,
    /// so an address counts only where there is no hostname, and then stands for one.
    key: String,
}

impl Machine {
    fn new(given: &wire::Machine) -> Result<Self, String> {
        let set = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let address = |ip: String| {
            ip.parse()
                .map_err(|_| format!("{ip:?} is not an IPv4 address"))
        };
        let (hostname, ip) = (set(&given.hostname), set(&given.ip));
        let key = hostname.as_ref().or(ip.as_ref());
        Ok(Self {
            key: key
                .ok_or("a machine needs a hostname or an ip")?
                .to_lowercase(),
            hostname,
            ip: ip.map(address).transpose()?,
        })
    }

    fn write(&self, out: &mut Object<'_>) {
        out.optional("hostname", self.hostname.as_ref());
        out.optional("ip", self.ip);
    }
}

#[derive(Clone, Default)]
pub(super) struct Schedule {
    windows: Vec<(Vec<Machine>, Unavailability)>,
    planned: BTreeMap<String, Unavailability>,
    down: BTreeSet<String>,
}

impl Schedule {
    fn new(given: &wire::Schedule, down: &BTreeSet<String>) -> Result<Self, String> {
        let mut schedule = Self::default();
        for window in given.windows.iter() {
            let machines = machines(&window.machine_ids)?;
            let unavailability = unavailability(&window.unavailability)?;
            for Machine { key, .. } in &machines {
                if schedule
                    .planned
                    .insert(key.clone(), unavailability)
                    .is_some()
                {
                    return Err(format!("the machine {key:?} is in the schedule twice"));
                }
            }
            schedule.windows.push((machines, unavailability));
        }
        if let Some(key) = down.iter().find(|key| !schedule.planned.contains_key(*key)) {
            return Err(format!(
                "the machine {key:?} is down, so it must stay in the schedule"
            ));
        }
        schedule.down.clone_from(down);
        Ok(schedule)
    }

    pub(super) fn unavailability(&self, hostname: &str) -> Option<Unavailability> {
        self.planned.get(&hostname.to_lowercase()).copied()
    }

    pub(super) fn is_down(&self, hostname: &str) -> bool {
        self.down.contains(&hostname.to_lowercase())
    }
}

fn machines(given: &[wire::Machine]) -> Result<Vec<Machine>, String> {
    if given.is_empty() {
        return Err("the list of machines is empty".into());
    }
    given.iter().map(Machine::new).collect()
}

/// The keys of some machines, each of which must be `state`.
fn keys(
    given: &wire::Machines,
    state: &str,
    is_in_state: impl Fn(&str) -> bool,
) -> Result<BTreeSet<String>, String> {
    let mut keys = BTreeSet::new();
    for Machine { key, .. } in machines(&given.machines)? {
        if !is_in_state(&key) {
            return Err(format!("the machine {key:?} is not {state}"));
        }
        if let Some(key) = keys.replace(key) {
            return Err(format!("the machine {key:?} is listed twice"));
        }
    }
    Ok(keys)
}

fn unavailability(given: &wire::Unavailability) -> Result<Unavailability, String> {
    let nanos = given
        .duration
        .as_ref()
        .map(|of| u64::try_from(of.nanoseconds.0));
    let nanos = nanos
        .transpose()
        .map_err(|_| "a duration cannot be negative")?;
    let start = given.start.nanoseconds.0;
    Ok(Unavailability::new(start, nanos.map(Duration::from_nanos)))
}

pub(super) fn update(
    context: &Context,
    registry: &mut Registry,
    given: &wire::Schedule,
) -> Result<(), String> {
    registry.schedule = Schedule::new(given, &registry.schedule.down)?;
    for agent in context.allocator.agents() {
        let planned = registry.schedule.unavailability(agent.info().hostname());
        if planned.is_some() || agent.unavailability().is_some() {
            let set = context.allocator.set_unavailability(agent.id(), planned);
            set.map_err(|error| error.to_string())?;
        }
    }
    Ok(())
}

pub(super) fn start(
    context: &Context,
    registry: &mut Registry,
    given: &wire::Machines,
) -> Result<(), String> {
    let schedule = &mut registry.schedule;
    let is_draining =
        |key: &str| schedule.planned.contains_key(key) && !schedule.down.contains(key);
    let keys = keys(given, "scheduled and still up", is_draining)?;
    schedule.down.extend(keys);
    for agent in context.allocator.agents() {
        if registry.schedule.is_down(agent.info().hostname()) {
            agents::leave(context, registry, agent.id());
        }
    }
    Ok(())
}

pub(super) fn stop(
    context: &Context,
    registry: &mut Registry,
    given: &wire::Machines,
) -> Result<(), String> {
    let Schedule {
        windows,
        planned,
        down,
    } = &mut registry.schedule;
    let keys = keys(given, "down", |key| down.contains(key))?;
    down.retain(|key| !keys.contains(key));
    planned.retain(|key, _| !keys.contains(key));
    windows.retain_mut(|(machines, _)| {
        machines.retain(|machine| !keys.contains(&machine.key));
        !machines.is_empty()
    });
    for name in registry
        .absent
        .names_where(|host| keys.contains(&host.to_lowercase()))
    {
        agents::come_back(context, registry, &name);
    }
    Ok(())
}

pub(super) fn write_schedule(out: &mut Object<'_>, context: &Context) {
    let windows = context.read_registry(|registry| registry.schedule.windows.clone());
    out.object("schedule", |out| {
        out.repeated("windows", windows, |out, (machines, planned)| {
            out.repeated("machine_ids", machines, |out, machine| machine.write(out));
            write_unavailability(out, Some(planned));
        });
    });
}

pub(super) fn write_status(out: &mut Object<'_>, context: &Context) {
    let schedule = context.read_registry(|registry| registry.schedule.clone());
    let mut statuses: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for agent in context
        .allocator
        .agents()
        .filter(|agent| agent.unavailability().is_some())
    {
        let named = |status: InverseStatus| Some((context.framework(status.framework)?, status));
        let key = agent.info().hostname().to_lowercase();
        statuses
            .entry(key)
            .or_default()
            .extend(agent.inverse_statuses().filter_map(named));
    }
    let machines = schedule.windows.iter().flat_map(|(machines, _)| machines);
    let (down, draining): (Vec<_>, Vec<_>) =
        machines.partition(|each| schedule.down.contains(&each.key));
    out.object("status", |out| {
        out.repeated("draining_machines", draining, |out, machine| {
            out.object("id", |id| machine.write(id));
            let statuses = statuses.get(&machine.key).into_iter().flatten();
            out.repeated("statuses", statuses, |out, (framework, status)| {
                out.id("framework_id", &framework.id);
                write_answer(out, status.answer);
            });
        });
        out.repeated("down_machines", down, |out, machine| machine.write(out));
    });
}

fn write_answer(out: &mut Object<'_>, answer: Option<(InverseAnswer, Instant)>) {
    let (status, age) = match answer {
        Some((InverseAnswer::Accept, at)) => ("ACCEPT", at.elapsed()),
        Some((InverseAnswer::Decline, at)) => ("DECLINE", at.elapsed()),
        None => ("UNKNOWN", Duration::ZERO),
    };
    out.field("status", status);
    out.time("timestamp", SystemTime::now() - age);
}
