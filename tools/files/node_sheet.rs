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
    Field::Gres,
];

const NOT_A_CLUSTER: &str = "this is not a cluster file: expected a sheet with a header such as \
    `hostname,cpus,mem,disk,gpus`, the JSON state of a Mesos master, or Kubernetes nodes in JSON or YAML";
const A_TASK_LIST: &str = "it looks like a task list, not a cluster; give it with --tasks";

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
        has_node_lists: sheet.has_header("NODELIST"),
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
    has_node_lists: bool,
    /// The total of each node so far, in a sheet that lists a node once for each partition.
    seen: HashMap<String, Resources>,
}

impl Reader {
    fn add(&mut self, row: &Row<'_>, notes: &mut Notes) -> Result<(), ReadError> {
        let total = resources(row, notes)?;
        let name = row.name(&[Field::Id, Field::Hostname, Field::Name]);
        let hostname = row.name(&[Field::Hostname, Field::Name]);
        if self.has_node_lists && hostname.is_some_and(|host| host.contains(['[', ','])) {
            return Err(row.error(
                Field::Hostname,
                "names several nodes; give sinfo the option -N",
            ));
        }
        if let Some(name) = name
            && (row.has(Field::Partition) || self.has_node_lists)
            && !row.has(Field::Count)
            && self.seen.insert(name.to_owned(), total.clone()).as_ref() == Some(&total)
        {
            notes.add(
                "Left out, since it lists a node again, for another partition",
                row.place(),
            );
            return Ok(());
        }
        let amounts = ["cpus", "mem", "disk", "gpus"].map(|name| total.scalar(name));
        self.plausibility.check(row, amounts, false);
        let attributes = attributes(row, &total, notes)?;
        let active = row.yes_or_no(Field::Active, ["active", "inactive"])?;
        let name_bytes = name.map_or(0, str::len) + hostname.or(name).map_or(0, str::len);
        for suffix in self.copies.suffixes(row, name_bytes, notes)? {
            let name = match name {
                Some(name) => format!("{name}{suffix}"),
                None => format!("agent-{}", self.agents.len() + 1),
            };
            self.agents.push(Agent {
                id: self.ids.assign_noting(&name, notes),
                hostname: hostname.map_or(name, |host| format!("{host}{suffix}")),
                total: total.clone(),
                attributes: attributes.clone(),
                domain: None,
                active: active.unwrap_or(true),
                usage: Vec::new(),
            });
        }
        Ok(())
    }
}

fn resources(row: &Row<'_>, notes: &mut Notes) -> Result<Resources, ReadError> {
    let [cpus, mem, disk] = row.sizes(notes)?;
    let gpus = match row.has(Field::Gpus) {
        true => ("gpus", row.whole(Field::Gpus, notes)?),
        false => ("gpus", slurm::generic_gpus(row)?.0),
    };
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
    let Some(model) = row.text(Field::GpuModel).or(slurm::generic_gpus(row)?.1) else {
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
