//! A node list in CSV, exported or written by hand.

use std::collections::HashMap;

use super::agent::{Agent, GPU_MODEL, scalars};
use super::description::{Cluster, MAX_AGENTS};
use super::error::ReadError;
use super::ids::Ids;
use super::notes::Notes;
use super::plausibility::Plausibility;
use super::sheet::{Copies, Field, Mapping, Row, Sheet};
use super::{slurm, swf};
use apportion::{Attribute, Attributes, Resource, Resources, Scalar, Value};

pub(super) const FIELDS: [Field; 14] = [
    Field::Id,
    Field::Name,
    Field::Hostname,
    Field::Cpus,
    Field::Mem,
    Field::Disk,
    Field::Gpus,
    Field::GpuModel,
    Field::Ports,
    Field::Attributes,
    Field::Active,
    Field::Count,
    Field::Partition,
    Field::Taints,
];

const NOT_A_CLUSTER: &str = "this is not a cluster file: expected a sheet with a header such as \
    `hostname,cpus,mem,disk,gpus`, the JSON state of a Mesos master, or Kubernetes nodes in JSON or YAML";
pub(super) const A_TASK_LIST: &str =
    "it looks like a task list, not a cluster; give it with --tasks";

pub(super) fn read(text: &str, mappings: &[Mapping]) -> Result<Cluster, ReadError> {
    if swf::is_swf(text) {
        return Err(ReadError::new(A_TASK_LIST));
    }
    let sheet = Sheet::open(text, 1, mappings, NOT_A_CLUSTER)?;
    if lists_tasks(&sheet) {
        return Err(sheet.header_error(format_args!(
            "{A_TASK_LIST}. The columns are {}",
            sheet.list()
        )));
    }
    let mut reader = Reader {
        agents: Vec::new(),
        ids: Ids::default(),
        copies: Copies::at_most(MAX_AGENTS),
        plausibility: Plausibility::default(),

        seen: HashMap::new(),
    };
    let mut notes = Notes::default();
    sheet.for_each_row(&FIELDS, None, &mut notes, |row, notes| {
        reader.add(row, notes)
    })?;
    if reader.agents.is_empty() {
        return Err(notes.into_error("no row under the header describes an agent"));
    }
    reader.plausibility.note_any(&mut notes);
    Ok(Cluster::new("node-sheet", reader.agents, notes))
}

/// A machine can have dates, and a job can have a host, so it takes two signs.
fn lists_tasks(sheet: &Sheet<'_>) -> bool {
    let names_jobs = ["job_id", "task_id", "job_name", "task_name", "pod_name"];
    let signs = [
        names_jobs.iter().any(|name| sheet.has_header(name)),
        sheet.has_durations() || sheet.has(Field::GpuShare),
        !sheet.has(Field::Hostname),
    ];
    signs.into_iter().filter(|sign| *sign).count() >= 2
}

struct Reader {
    agents: Vec<Agent>,
    ids: Ids,
    copies: Copies,
    plausibility: Plausibility,
    /// The place of each node so far, in a sheet that lists a node once for each partition.
    seen: HashMap<String, usize>,
}

impl Reader {
    fn add(&mut self, row: &Row<'_>, notes: &mut Notes) -> Result<(), ReadError> {
        let total = resources(row, notes)?;
        let name = row.name(&[Field::Id, Field::Hostname, Field::Name]);
        let hostname = row.name(&[Field::Hostname, Field::Name]);
        if let Some(name) = name.filter(|_| row.has(Field::Partition) && !row.has(Field::Count)) {
            let place = *self
                .seen
                .entry(name.to_owned())
                .or_insert(self.agents.len());
            if let Some(agent) = self
                .agents
                .get_mut(place)
                .filter(|agent| agent.total == total)
            {
                return join_partitions(agent, row);
            }
        }
        let amounts = ["cpus", "mem", "disk", "gpus"].map(|name| total.scalar(name));
        self.plausibility.check(row, amounts, false);
        let mut like = Agent {
            attributes: attributes(row, &total, notes)?,
            active: is_active(row)?,
            taints: row.taint_keys(Field::Taints)?,
            ..Agent::idle(total)
        };
        join_partitions(&mut like, row)?;
        let name_bytes = name.map_or(0, str::len) + hostname.or(name).map_or(0, str::len);
        for suffix in self.copies.suffixes(row, name_bytes, notes)? {
            let name = match name {
                Some(name) => format!("{name}{suffix}"),
                None => format!("agent-{}", self.agents.len() + 1),
            };
            self.agents.push(Agent {
                id: self.ids.assign_noting(&name, notes),
                hostname: hostname.map_or(name, |host| format!("{host}{suffix}")),
                ..like.clone()
            });
        }
        Ok(())
    }
}

fn join_partitions(agent: &mut Agent, row: &Row<'_>) -> Result<(), ReadError> {
    for partition in row.list(Field::Partition) {
        let joined = agent.join_partition(partition.trim_end_matches('*'));
        joined
            .map_err(|error| row.error(Field::Partition, format_args!("is not usable: {error}")))?;
    }
    Ok(())
}

fn is_active(row: &Row<'_>) -> Result<bool, ReadError> {
    if let Some(takes_jobs) = row.text(Field::Active).and_then(slurm::takes_jobs) {
        return Ok(takes_jobs);
    }
    let cause = "must be yes or no, or a state such as ready or down; --column active= leaves the column out";
    let active = row.yes_or_no(Field::Active, ["active", "inactive"]);
    Ok(active
        .map_err(|_| row.error(Field::Active, cause))?
        .unwrap_or(true))
}

fn resources(row: &Row<'_>, notes: &mut Notes) -> Result<Resources, ReadError> {
    let [cpus, mem, disk] = row.sizes(notes)?;
    let gpus = ("gpus", row.whole(Field::Gpus, notes)?);
    let mut total =
        scalars(&[cpus, mem, disk, gpus]).map_err(|error| ReadError::at(row.place(), error))?;
    if let Some(ports) = row.text(Field::Ports) {
        let ranges =
            format!("[{}]", ports.trim_start_matches('[').trim_end_matches(']')).parse::<Value>();
        let ports = ranges.and_then(|ranges| Resource::new("ports", ranges));
        total += &ports
            .map_err(|error| row.error(Field::Ports, format_args!("is not ranges: {error}")))?
            .into();
    }
    Ok(total)
}

fn attributes(
    row: &Row<'_>,
    total: &Resources,
    notes: &mut Notes,
) -> Result<Attributes, ReadError> {
    let refuse = |field, error| row.error(field, format_args!("is not usable: {error}"));
    let items: Vec<_> = row
        .text(Field::Attributes)
        .unwrap_or("")
        .split(';')
        .map(str::trim)
        .collect();
    let attributes: Attributes = items
        .join(";")
        .parse()
        .map_err(|error| refuse(Field::Attributes, error))?;
    let Some(model) = row.text(Field::GpuModel) else {
        return Ok(attributes);
    };
    if total.scalar("gpus") == Scalar::ZERO {
        notes.add(
            "GPU model left out, since the agent has no GPUs",
            row.place(),
        );
        return Ok(attributes);
    }
    Ok(attributes
        .with(Attribute::new(GPU_MODEL, model).map_err(|error| refuse(Field::GpuModel, error))?))
}
