//! One `--column FIELD=HEADER[:UNIT]`: the user's word on what a column means.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use super::columns::{Field, Unit, header_key, header_unit};
use crate::files::decimal::Factor;
use crate::files::error::quoted;

const FIELDS: [(&str, Field); 28] = [
    ("id", Field::Id),
    ("name", Field::Name),
    ("hostname", Field::Hostname),
    ("cpus", Field::Cpus),
    ("mem", Field::Mem),
    ("disk", Field::Disk),
    ("gpus", Field::Gpus),
    ("gpu_milli", Field::GpuShare),
    ("gpu_model", Field::GpuModel),
    ("count", Field::Count),
    ("ports", Field::Ports),
    ("attributes", Field::Attributes),
    ("active", Field::Active),
    ("arrival", Field::Arrival),
    ("start", Field::Start),
    ("duration", Field::Duration),
    ("end", Field::End),
    ("time_limit", Field::TimeLimit),
    ("nodes", Field::Nodes),
    ("gang", Field::Gang),
    ("same", Field::Same),
    ("near", Field::Near),
    ("priority", Field::Priority),
    ("preemptible", Field::Preemptible),
    ("partition", Field::Partition),
    ("taints", Field::Taints),
    ("tolerations", Field::Tolerations),
    ("extended", Field::Extended),
];

impl Field {
    /// What `--column` calls it.
    pub(in crate::files) fn name(self) -> &'static str {
        let found = FIELDS.iter().find(|(_, field)| *field == self);
        found.map_or("FIELD", |(name, _)| name)
    }
}

/// The two files that a command can read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::files) enum FileKind {
    Cluster,
    Tasks,
}

#[derive(Debug, Clone)]
pub(in crate::files) struct Mapping {
    written: String,
    /// Set if the field has the prefix `cluster.` or `tasks.`.
    pub(in crate::files) file: Option<FileKind>,
    pub(in crate::files) field: Field,
    /// Empty if no column is to give the field.
    pub(in crate::files) header: String,
    pub(super) unit: Option<Unit>,
}

impl Mapping {
    /// Whether it says that no column gives this field.
    pub(in crate::files) fn drops(&self, field: Field) -> bool {
        self.field == field && self.header.is_empty()
    }

    pub(in crate::files) fn has_unit(&self) -> bool {
        self.unit.is_some()
    }
}

impl FromStr for Mapping {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = "expected FIELD=HEADER or FIELD=HEADER:UNIT, such as mem=memory_request:GiB";
        let (name, rest) = text.split_once('=').ok_or(form)?;
        let (file, name) = match name.trim().split_once('.') {
            Some(("cluster", name)) => (Some(FileKind::Cluster), name),
            Some(("tasks", name)) => (Some(FileKind::Tasks), name),
            _ => (None, name),
        };
        let found = FIELDS
            .iter()
            .find(|(known, _)| header_key(known) == header_key(name));
        let &(_, field) = found.ok_or_else(|| {
            let names = FIELDS.map(|(name, _)| name).join(", ");
            format!("{} is not a field; the fields are {names}", quoted(name))
        })?;
        let (header, unit) = match rest.rsplit_once(':') {
            Some((header, unit)) => (header, Some(parse_unit(field, unit)?)),
            None => (rest, None),
        };
        Ok(Self {
            written: text.to_owned(),
            file,
            field,
            header: header.trim().to_owned(),
            unit,
        })
    }
}

fn parse_unit(field: Field, written: &str) -> Result<Unit, String> {
    let is_moment = field.is_time() && !matches!(field, Field::Duration | Field::TimeLimit);
    let unit = match (field, written.trim().to_lowercase().as_str()) {
        (Field::Cpus | Field::Gpus, "percent" | "%") => Some(Unit::Amount(Factor::tens(-2))),
        (Field::Gpus, "milli" | "m") => Some(Unit::Amount(Factor::MILLI)),
        (_, "dmy") if is_moment => Some(Unit::Dates { day_first: true }),
        (_, "mdy") if is_moment => Some(Unit::Dates { day_first: false }),
        (_, unit) => header_unit(field, unit),
    };
    unit.ok_or_else(|| {
        let known = match field {
            Field::Cpus | Field::Gpus => "its units are milli and percent",
            Field::Mem | Field::Disk => "its units are bytes, KiB, MiB, GiB and TiB",
            Field::Duration | Field::TimeLimit => "its units are ms, s, min, h and d",
            _ if is_moment => "its units are ms, s, min, h and d, and for dates dmy and mdy",
            _ => "it has none",
        };
        format!(
            "{} is not a unit of {}; {known}",
            quoted(written),
            field.name()
        )
    })
}

impl Display for Mapping {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "--column {}", self.written.escape_debug())
    }
}
