//! The nodes that `sinfo` lists. A node has a row for each partition that it is in.

use std::collections::HashMap;

use super::SINFO;
use super::gres::Gres;
use super::table::{Cell, Row, Table};
use crate::files::agent::{Agent, GPU_MODEL, scalars};
use crate::files::description::{Cluster, check_agent_count};
use crate::files::error::ReadError;
use crate::files::ids::Ids;
use crate::files::notes::Notes;
use crate::files::sheet::Field;
use apportion::{Attribute, Attributes, Resources, Scalar};

/// How the words of a state begin, in its long or its short spelling. A few are those of other schedulers.
#[rustfmt::skip]
const OUT_OF_SERVICE: [&str; 13] = [
    "down", "drain", "drng", "fail", "futr", "future", "inval", "maint", "unk", "not", "offline", "cordoned",
    "schedulingdisabled",
];
#[rustfmt::skip]
const IN_SERVICE: [&str; 18] = [
    "alloc", "block", "boot", "cloud", "comp", "dynamic", "idle", "mix", "npc", "online", "perfctrs", "plan", "plnd",
    "pow", "ready", "reboot", "res", "up",
];

/// Whether a node in a state such as `idle`, `mix*` or `IDLE+DRAIN` takes new jobs. `None` if it is no state.
pub(in crate::files) fn takes_jobs(state: &str) -> Option<bool> {
    let state = state.to_lowercase();
    let has_any = |beginnings: &[&str]| {
        state.split(['+', ',']).any(|word| {
            beginnings
                .iter()
                .any(|beginning| word.starts_with(beginning))
        })
    };
    // `*` marks a node that does not respond, and `$` one that is in maintenance.
    if has_any(&OUT_OF_SERVICE) || state.ends_with(['*', '$']) {
        return Some(false);
    }
    has_any(&IN_SERVICE).then_some(true)
}

#[derive(Default)]
struct Reader {
    agents: Vec<Agent>,
    ids: Ids,
    places: HashMap<String, usize>,
    /// The total and the partition of each row that counts its nodes and does not name them.
    groups: Vec<(Resources, String)>,
}

pub(in crate::files) fn read(table: &Table<'_>) -> Result<Cluster, ReadError> {
    let (mut reader, mut notes) = (Reader::default(), Notes::default());
    table.for_each_row(&mut notes, |row, notes| reader.add(row, table, notes))?;
    if reader.agents.is_empty() {
        return Err(notes.into_error("no row under the header describes an agent"));
    }
    for agent in reader.agents.iter().filter(|agent| !agent.active) {
        notes.add(
            "Counted but inactive, since it is drained or down",
            &agent.id,
        );
    }
    Ok(Cluster::new("slurm-sinfo", reader.agents, notes))
}

impl Reader {
    fn add(
        &mut self,
        row: &Row<'_>,
        table: &Table<'_>,
        notes: &mut Notes,
    ) -> Result<(), ReadError> {
        let hosts = row
            .cell(&["NODELIST", "HOSTNAMES"])
            .map(Cell::hosts)
            .transpose()?;
        let count = match (&hosts, row.cell(&["NODES", "NODES(A/I/O/T)"])) {
            (Some(hosts), _) => hosts.len(),
            (None, Some(nodes)) => total_of(nodes).count()?,
            (None, None) => 1,
        };
        if count == 0 {
            return Ok(());
        }
        // A `*` marks the default partition.
        let partition = row
            .cell(&["PARTITION"])
            .map(|cell| cell.text.trim_end_matches('*'));
        let like = node(row, table, count)?;
        let hosts = match hosts {
            Some(hosts) => hosts,
            None => self.name_group(row, &like.total, partition.unwrap_or_default(), count)?,
        };
        for host in hosts {
            let place = *self.places.entry(host.clone()).or_insert(self.agents.len());
            if place == self.agents.len() {
                check_agent_count(place + 1).map_err(|error| ReadError::at(row.place(), error))?;
                let id = self.ids.assign_noting(&host, notes);
                self.agents.push(Agent {
                    id,
                    hostname: host,
                    ..like.clone()
                });
            }
            if let Some(partition) = partition.filter(|_| table.reads(Field::Partition)) {
                self.agents[place]
                    .join_partition(partition)
                    .map_err(|error| ReadError::at(row.place(), error))?;
            }
        }
        Ok(())
    }

    /// Names for the nodes of a row that only counts them.
    fn name_group(
        &mut self,
        row: &Row<'_>,
        total: &Resources,
        partition: &str,
        count: usize,
    ) -> Result<Vec<String>, ReadError> {
        if self
            .groups
            .iter()
            .any(|(other, its_partition)| other == total && its_partition != partition)
        {
            let cause = format_args!(
                "another partition has nodes like these, which may be the same ones; give the output of `{SINFO}`"
            );
            return Err(ReadError::at(row.place(), cause));
        }
        self.groups.push((total.clone(), partition.to_owned()));
        let before = self.agents.len();
        check_agent_count(before.saturating_add(count))
            .map_err(|error| ReadError::at(row.place(), error))?;
        Ok((1..=count)
            .map(|number| format!("agent-{}", before + number))
            .collect())
    }
}

/// The last of the figures for allocated, idle, other and total.
fn total_of(cell: Cell<'_>) -> Cell<'_> {
    cell.piece(cell.text.rsplit('/').next().unwrap_or_default())
}

/// What each of a row's `count` nodes is like, without its name.
fn node(row: &Row<'_>, table: &Table<'_>, count: usize) -> Result<Agent, ReadError> {
    let size = |column| {
        row.cell(&[column])
            .map_or(Ok(Scalar::ZERO), Cell::megabytes)
    };
    let gres = row
        .cell(&["GRES"])
        .map(Gres::of_list)
        .transpose()?
        .unwrap_or_default()
        .without_dropped(table);
    let mem = if table.reads(Field::Mem) {
        size("MEMORY")?
    } else {
        Scalar::ZERO
    };
    let usual = [
        ("cpus", cpus(row, count)?),
        ("mem", mem),
        ("disk", size("TMP_DISK")?),
    ];
    let refuse = |error| ReadError::at(row.place(), error);
    let total = scalars(&Vec::from_iter(usual.into_iter().chain(gres.named()))).map_err(refuse)?;
    let attributes = match &gres.models[..] {
        [] => Attributes::default(),
        [model] => {
            Attributes::default().with(Attribute::new(GPU_MODEL, model.as_str()).map_err(refuse)?)
        }
        _ => {
            let cause = "the node has GPUs of several types, and an agent has one; --column gpu_model= counts all types alike";
            return Err(ReadError::at(row.place(), cause));
        }
    };
    let state = row
        .text("STATECOMPLETE")
        .or(row.text("STATE"))
        .filter(|_| table.reads(Field::Active));
    let active = state.map_or(Some(true), takes_jobs).ok_or_else(|| {
        ReadError::at(
            row.place(),
            "its state is none of Slurm's; --column active= counts every node as active",
        )
    })?;
    Ok(Agent {
        attributes,
        active,
        ..Agent::idle(total)
    })
}

fn cpus(row: &Row<'_>, nodes: usize) -> Result<Scalar, ReadError> {
    if let Some(cpus) = row.cell(&["CPUS"]) {
        return cpus.amount();
    }
    if let Some(of_all) = row.cell(&["CPUS(A/I/O/T)"]) {
        return Ok(Scalar::from_millis(
            total_of(of_all).amount()?.millis() / nodes as i64,
        ));
    }
    // `CORES` are those of one socket, and `THREADS` those of one core.
    let factors: Vec<Cell<'_>> = match row.cell(&["S:C:T"]) {
        Some(all) => all.text.split(':').map(|each| all.piece(each)).collect(),
        None => ["SOCKETS", "CORES", "THREADS"]
            .into_iter()
            .filter_map(|column| row.cell(&[column]))
            .collect(),
    };
    if factors.len() != 3 {
        return Err(ReadError::at(
            row.place(),
            format_args!("it gives no number of CPUs; give the output of `{SINFO}`"),
        ));
    }
    let mut millis = 1000_i64;
    for factor in factors {
        millis = millis.saturating_mul(factor.count()? as i64);
    }
    Ok(Scalar::from_millis(millis))
}
