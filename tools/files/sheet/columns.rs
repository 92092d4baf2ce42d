//! What the header of one column means: which field it gives, and in which unit.

use crate::files::decimal::Factor;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::files) enum Field {
    Id,
    Name,
    Hostname,
    Cpus,
    Mem,
    Disk,
    Gpus,
    /// Thousandths of a GPU that a task really uses.
    GpuShare,
    GpuModel,
    Ports,
    Attributes,
    Active,
    Count,
    Arrival,
    /// When a task began to run, which may be after it arrived.
    Start,
    Duration,
    End,
    /// The most that a task was declared to run.
    TimeLimit,
    /// The number of nodes that a job's amounts are spread over.
    Nodes,
    Gang,
    /// The attribute whose value a gang's agents share, and those by which they are to be close.
    Same,
    Near,
    Priority,
    Preemptible,
    /// A node may be listed once for each partition that it is in.
    Partition,
    Taints,
    Tolerations,
    /// Slurm's generic resources other than whole GPUs. No column of a sheet gives them.
    Extended,
}

impl Field {
    pub(super) fn is_numeric(self) -> bool {
        self.is_resource() || self.is_time() || self == Self::Count
    }

    pub(super) fn is_time(self) -> bool {
        matches!(
            self,
            Self::Arrival | Self::Start | Self::Duration | Self::End | Self::TimeLimit
        )
    }

    pub(super) fn is_resource(self) -> bool {
        matches!(
            self,
            Self::Cpus | Self::Mem | Self::Disk | Self::Gpus | Self::GpuShare
        )
    }
}

/// What a bare number in a column stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    /// In CPUs, megabytes or things.
    Amount(Factor),
    Milliseconds(u32),
    /// Dates in which the user has said whether the day comes before the month.
    Dates {
        day_first: bool,
    },
}

/// Of two columns that give the same field, the one with the lower rank is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// The user named it with `--column`.
    Named,
    /// It is one of `HEADERS`.
    Usual,
    /// It has this place in `FALLBACKS`.
    Fallback(usize),
}

const HEADERS: [(Field, &[&str]); 26] = [
    (
        Field::Id,
        &[
            "id",
            "sn",
            "agentid",
            "nodeid",
            "machineid",
            "taskid",
            "jobid",
        ],
    ),
    (
        Field::Name,
        &[
            "name", "task", "taskname", "job", "jobname", "pod", "podname",
        ],
    ),
    (
        Field::Hostname,
        &[
            "hostname", "host", "node", "nodename", "agent", "machine", "server",
        ],
    ),
    (
        Field::Cpus,
        &["cpus", "cpu", "vcpus", "vcpu", "cores", "cpucores"],
    ),
    (Field::Mem, &["mem", "memory", "ram"]),
    (
        Field::Disk,
        &["disk", "storage", "ephemeralstorage", "diskspace"],
    ),
    (Field::Gpus, &["gpus", "gpu", "nvidiacomgpu"]),
    (Field::GpuShare, &["gpumilli"]),
    (
        Field::GpuModel,
        &["gpumodel", "gpumodels", "model", "gputype", "gpuspec"],
    ),
    (Field::Ports, &["ports"]),
    (Field::Attributes, &["attributes"]),
    (Field::Active, &["active", "schedulable", "enabled"]),
    (
        Field::Count,
        &["count", "quantity", "qty", "replicas", "instances"],
    ),
    (
        Field::Arrival,
        &["arrival", "creation", "created", "submit", "submitted"],
    ),
    (Field::Start, &["start", "started"]),
    (Field::Duration, &["duration", "runtime"]),
    (Field::End, &["end", "deletion", "deleted", "finish"]),
    (Field::TimeLimit, &["timelimit"]),
    (Field::Gang, &["gang", "gangsize"]),
    (Field::Same, &["same"]),
    (Field::Near, &["near"]),
    (Field::Priority, &["priority"]),
    (Field::Preemptible, &["preemptible", "preemptable"]),
    (Field::Partition, &["partition", "partitions"]),
    (Field::Taints, &["taints"]),
    (Field::Tolerations, &["tolerations"]),
];

/// Headers that are read if no usual one gives their field, the best first.
const FALLBACKS: [(Field, &str); 23] = [
    (Field::Hostname, "hostnames"),
    (Field::Cpus, "cpunum"),
    (Field::Cpus, "cpucapacitynum"),
    (Field::Gpus, "gpunum"),
    (Field::Gpus, "gpucapacitynum"),
    (Field::Active, "state"),
    (Field::Active, "status"),
    (Field::Arrival, "timestamp"),
    (Field::Start, "scheduledtime"),
    (Field::Duration, "elapsed"),
    (Field::Duration, "walltime"),
    (Field::TimeLimit, "requestedtime"),
    (Field::TimeLimit, "reqtime"),
    (Field::Gang, "workernum"),
    (Field::Gang, "numworkers"),
    (Field::Gang, "workercount"),
    (Field::Gang, "workers"),
    (Field::Nodes, "nnodes"),
    (Field::Nodes, "nodenum"),
    (Field::Nodes, "numnodes"),
    (Field::Nodes, "nodecount"),
    (Field::Nodes, "nodesalloc"),
    (Field::Nodes, "nodes"),
];

const AMOUNT_PREFIXES: [&str; 8] = [
    "",
    "num",
    "numberof",
    "noof",
    "n",
    "total",
    "allocatable",
    "requested",
];
const AMOUNT_FILLERS: [&str; 7] = [
    "", "count", "size", "total", "request", "requests", "capacity",
];
const TIME_FILLERS: [&str; 3] = ["", "time", "at"];

/// A header without its letter case, spaces and punctuation.
pub(super) fn header_key(header: &str) -> String {
    header
        .chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Reads headers such as `cpu_milli`, `Memory (GiB)`, `num_gpu` and `Duration in minutes`.
pub(super) fn recognize(header: &str) -> Option<(Field, Unit, Rank)> {
    // A percentage is a measurement, whatever it is called.
    if header.len() > 64 || header.contains('%') {
        return None;
    }
    let key = header_key(header);
    let usual = HEADERS.iter().find_map(|&(field, names)| {
        let (prefixes, fillers): (&[&str], &[&str]) = match field {
            Field::Cpus | Field::Mem | Field::Disk | Field::Gpus => {
                (&AMOUNT_PREFIXES, &AMOUNT_FILLERS)
            }
            _ if field.is_time() => (&[""], &TIME_FILLERS),
            _ => (&[""], &[""]),
        };
        let named = after(&key, prefixes).flat_map(|rest| after(rest, names));
        let mut units = named
            .flat_map(|rest| after(rest, fillers))
            .flat_map(|rest| after(rest, &["", "in"]));
        units
            .find_map(|unit| header_unit(field, unit))
            .map(|unit| (field, unit, Rank::Usual))
    });
    usual.or_else(|| {
        let place = FALLBACKS.iter().position(|(_, name)| *name == key)?;
        let field = FALLBACKS[place].0;
        Some((field, default_unit(field), Rank::Fallback(place)))
    })
}

pub(super) fn default_unit(field: Field) -> Unit {
    header_unit(field, "").expect("every field has a unit for bare numbers")
}

/// What follows in `text`, for each of `words` that it starts with.
fn after<'a>(text: &'a str, words: &'a [&str]) -> impl Iterator<Item = &'a str> {
    words.iter().filter_map(move |word| text.strip_prefix(word))
}

/// `unit` is in lower case.
pub(super) fn header_unit(field: Field, unit: &str) -> Option<Unit> {
    match field {
        Field::Cpus => cpu_unit(unit).map(Unit::Amount),
        Field::Mem | Field::Disk if unit.len() == 1 && unit != "b" => {
            header_unit(field, &format!("{unit}b"))
        }
        Field::Mem | Field::Disk if !unit.is_empty() => binary_size_unit(unit).map(Unit::Amount),
        _ if field.is_time() => time_unit(unit).map(Unit::Milliseconds),
        Field::GpuShare => unit.is_empty().then_some(Unit::Amount(Factor::MILLI)),
        _ => unit.is_empty().then_some(Unit::Amount(Factor::ONE)),
    }
}

/// `unit` is in lower case.
pub(super) fn cpu_unit(unit: &str) -> Option<Factor> {
    match unit {
        "" | "core" | "cores" | "cpu" | "cpus" | "vcpu" | "vcpus" => Some(Factor::ONE),
        "m" | "milli" | "millis" | "millicores" => Some(Factor::MILLI),
        _ => None,
    }
}

/// Megabytes in a lower-case unit such as `gi`, `gib` or `gb`. All are powers of 1024, as in Mesos.
pub(super) fn binary_size_unit(unit: &str) -> Option<Factor> {
    if matches!(unit, "b" | "byte" | "bytes") {
        return Some(Factor::PER_MEBIBYTE);
    }
    let prefix = ["ib", "i", "b"]
        .iter()
        .find_map(|ending| unit.strip_suffix(ending))?;
    let rank = ["k", "m", "g", "t", "p", "e"]
        .iter()
        .position(|known| *known == prefix)?;
    Some(Factor::twos(10 * rank as i64 - 10))
}

fn time_unit(unit: &str) -> Option<u32> {
    match unit {
        "ms" | "millis" | "milliseconds" => Some(1),
        "" | "s" | "sec" | "secs" | "seconds" => Some(1000),
        "m" | "min" | "mins" | "minutes" => Some(60_000),
        "h" | "hr" | "hrs" | "hours" => Some(3_600_000),
        "d" | "days" => Some(86_400_000),
        _ => None,
    }
}
