//! A node list in CSV, exported or written by hand.

use super::agent::scalars;
use super::sheet::{Field, Row, Sheet};
use super::{Agent, Cluster, GPU_MODEL, Ids, MAX_AGENTS, Notes, ReadError};
use crate::{Attribute, Attributes, Resource, Resources, Scalar, Value};

const FIELDS: [Field; 12] = [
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
];

/// Less than this is more likely a number of gigabytes without its unit than a real machine.
const PLAUSIBLE_MB_PER_CPU: i64 = 64;

pub(super) fn read(text: &str) -> Result<Cluster, ReadError> {
    let sheet = find_sheet(text)?;
    let (mut agents, mut ids, mut notes) = (Vec::new(), Ids::default(), Notes::default());
    sheet.for_each_row(&FIELDS, None, &mut notes, |row, notes| {
        let total = resources(row, notes)?;
        let attributes = attributes(row, &total, notes)?;
        let active = is_active(row)?;
        let name = row.name(&[Field::Id, Field::Hostname, Field::Name]);
        for suffix in row.suffixes(agents.len(), MAX_AGENTS, notes)? {
            let name = name.map_or_else(
                || format!("agent-{}", agents.len() + 1),
                |name| format!("{name}{suffix}"),
            );
            let hostname = row
                .name(&[Field::Hostname, Field::Name])
                .map(|host| format!("{host}{suffix}"));
            agents.push(Agent {
                id: ids.assign_noting(&name, notes),
                hostname: hostname.unwrap_or(name),
                total: total.clone(),
                attributes: attributes.clone(),
                active,
                usage: Vec::new(),
            });
        }
        Ok(())
    })?;
    if agents.is_empty() {
        return Err(notes.into_error("no row under the header describes an agent"));
    }
    Ok(Cluster::new("node-sheet", agents, notes))
}

fn find_sheet(text: &str) -> Result<Sheet<'_>, ReadError> {
    if text.trim().is_empty() {
        return Err(ReadError::new("the file is empty"));
    }
    let sheet = Sheet::find(text).ok_or_else(|| {
        ReadError::new(
            "this is not a cluster file: expected a sheet with a header such as `hostname,cpus,mem,disk,gpus`, \
             the JSON state of a Mesos master, or the output of `kubectl get nodes -o json`",
        )
    })?;
    let has_task_columns = sheet.has_durations() || sheet.has(Field::GpuShare);
    if has_task_columns && !sheet.has(Field::Hostname) {
        return Err(sheet.header_error(
            "these are the columns of a task list, not a cluster; give it with --tasks",
        ));
    }
    Ok(sheet)
}

fn resources(row: &Row<'_>, notes: &mut Notes) -> Result<Resources, ReadError> {
    let [cpus, mem, disk] = row.sizes(notes)?;
    if mem.1 > Scalar::ZERO && mem.1.millis() / PLAUSIBLE_MB_PER_CPU < cpus.1.millis() {
        notes.add(
            "Very little memory; a number without a unit is in MB, so write 64Gi for gigabytes",
            row.place(),
        );
    }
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

fn is_active(row: &Row<'_>) -> Result<bool, ReadError> {
    match row.name(&[Field::Active]).map(str::to_lowercase).as_deref() {
        None | Some("yes" | "y" | "true" | "1" | "active") => Ok(true),
        Some("no" | "n" | "false" | "0" | "inactive") => Ok(false),
        Some(_) => Err(row.error(Field::Active, "must be yes or no")),
    }
}
