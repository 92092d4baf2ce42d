//! The jobs that `sacct` lists. What a job was allocated wins over what it requested.

use std::collections::HashSet;
use std::time::Duration;

use super::gres::{Gres, trackable};
use super::table::{Cell, Row, Table};
use super::{NO_TIME_LIMIT, SACCT};
use crate::files::agent::scalars;
use crate::files::error::{ReadError, quoted};
use crate::files::gangs::MAX_GANG;
use crate::files::notes::Notes;
use crate::files::sheet::Field;
use crate::files::task::{Job, Needs, TaskList};
use crate::files::task_rows::{TaskRows, role_of_group};
use crate::files::task_sheet::TaskOptions;
use crate::files::task_times::Times;
use apportion::Scalar;
use apportion::limits::MAX_DURATION;

const ID: &[&str] = &["JobID", "JobIDRaw"];
/// A job arrives when it may start. Before that it was held, or waited for another.
const ARRIVAL: &[&str] = &["Eligible", "Submit", "Start"];

pub(in crate::files) fn read(
    table: &Table<'_>,
    options: TaskOptions<'_>,
) -> Result<TaskList, ReadError> {
    check_columns(table, options)?;
    let (mut rows, mut notes) = (TaskRows::default(), Notes::default());
    let mut seen = HashSet::new();
    table.for_each_row(&mut notes, |row, notes| {
        let id = row.cell(ID).map_or("", |id| id.text);
        let times = times(row)?;
        if let Some(reason) = reason_to_skip(row, table, id, &times) {
            notes.add(reason, row.place());
        } else if !seen.insert((id.to_owned(), times.start)) {
            notes.add("Left out, since it lists a job again", row.place());
        } else {
            let mut job = job(row, table, notes)?;
            if let Some(column) = options.group_by {
                let group = row.text(column).filter(|group| !group.is_empty());
                let refuse = |error| {
                    ReadError::at(
                        row.place(),
                        format_args!("its {column} cannot be a role: {error}"),
                    )
                };
                job.group = role_of_group(group, &row.place(), notes).map_err(refuse)?;
            }
            rows.timeline.add_dates(&times);
            let name = row.cell(&["JobName"]).map_or(id, |name| name.text);
            rows.push(
                job,
                if options.without_times {
                    Times::default()
                } else {
                    times
                },
                [name.into()],
            );
        }
        Ok(())
    })?;
    rows.finish("slurm-sacct", notes)
}

fn check_columns(table: &Table<'_>, options: TaskOptions<'_>) -> Result<(), ReadError> {
    let has_lengths = table.has_any(&["Elapsed", "ElapsedRaw"])
        || table.has_any(&["Start"]) && table.has_any(&["End"]);
    let cause = match options.group_by {
        _ if !table.has_any(ID) => "without the column JobID, steps cannot be told from jobs",
        _ if !has_lengths && !options.without_times => {
            "it needs the column Elapsed, or both Start and End"
        }
        _ if !table.has_any(ARRIVAL) && table.has_any(&["End"]) => {
            "it needs the column Eligible, Submit or Start"
        }
        Some(column) if !table.has_any(&[column]) => {
            &format!("no column is called {}", quoted(column))
        }
        _ => return Ok(()),
    };
    Err(table.error(format_args!("{cause}; give the output of `{SACCT}`")))
}

/// Why a row is not a job that ran, if it is not.
fn reason_to_skip(
    row: &Row<'_>,
    table: &Table<'_>,
    id: &str,
    times: &Times,
) -> Option<&'static str> {
    if id.contains('.') {
        return Some("Left out, since it is a step within a job");
    }
    let state = row.text("State").unwrap_or_default();
    let took_no_time =
        times.duration == Some(Duration::ZERO) || times.start.is_some() && times.start == times.end;
    // Slurm gives a job that was cancelled in the queue a start, at that moment.
    let never_started = table.has_any(&["Start"]) && times.start.is_none()
        || row.text("NodeList") == Some("None assigned")
        || state == "PENDING"
        || took_no_time && (state.starts_with("CANCELLED") || row.text("AllocTRES") == Some(""));
    never_started.then_some("Left out, since the job never started")
}

fn times(row: &Row<'_>) -> Result<Times, ReadError> {
    let moment = |names| row.cell(names).map(Cell::moment).transpose();
    let (start, end) = (moment(&["Start"])?, moment(&["End"])?);
    let duration = match row.cell(&["Elapsed"]) {
        Some(elapsed) => Some(elapsed.length()?),
        None => row
            .cell(&["ElapsedRaw"])
            .map(|seconds| seconds.raw_time(1))
            .transpose()?,
    };
    // The times are local, so a start can seem to come first when the clocks go back.
    let arrival = moment(ARRIVAL)?.map(|arrival| arrival.min(start.unwrap_or(arrival)));
    let has_wait = row.cell(&["Eligible", "Submit"]).is_some();
    Ok(Times {
        arrival,
        start,
        duration,
        end,
        has_wait,
    })
}

/// The item `key` of the list of trackable resources in a column.
fn item<'r>(row: &'r Row<'_>, column: &str, key: &str) -> Option<Cell<'r>> {
    trackable(row.cell(&[column])?).find_map(|(name, amount)| (name == key).then_some(amount))
}

fn job(row: &Row<'_>, table: &Table<'_>, notes: &mut Notes) -> Result<Job, ReadError> {
    let cpus = item(row, "AllocTRES", "cpu")
        .or_else(|| row.cell(&["AllocCPUS", "NCPUS", "ReqCPUS"]))
        .or_else(|| item(row, "ReqTRES", "cpu"));
    let cpus = cpus
        .map(Cell::amount)
        .transpose()?
        .filter(|&cpus| cpus > Scalar::ZERO);
    let cpus = cpus
        .ok_or_else(|| ReadError::at(row.place(), "the job has no CPUs in AllocTRES or NCPUS"))?;
    let nodes = nodes(row)?;
    let mem = match table.reads(Field::Mem) {
        true => memory(row, cpus, nodes.unwrap_or(1), notes)?,
        false => Scalar::ZERO,
    };
    let gres = gres(row)?.without_dropped(table);
    let nodes = nodes.filter(|_| table.reads(Field::Nodes));

    let amounts = Vec::from_iter(
        [("cpus", cpus), ("mem", mem)]
            .into_iter()
            .chain(gres.named()),
    );
    let needs = scalars(&amounts).and_then(|all| Needs::split(&all, nodes.unwrap_or(1)));
    let mut job = Job::new(
        needs.map_err(|error| ReadError::at(row.place(), error))?,
        nodes,
    );
    job.selector.gpu_models = gres.models;
    if let Some(partitions) = row
        .cell(&["Partition"])
        .filter(|_| table.reads(Field::Partition))
    {
        job.selector.partitions = partitions.text.split(',').map(str::to_owned).collect();
    }
    if table.reads(Field::TimeLimit) {
        job.time_limit = time_limit(row)?;
    }
    Ok(job)
}

fn nodes(row: &Row<'_>) -> Result<Option<usize>, ReadError> {
    let allocated = item(row, "AllocTRES", "node").or_else(|| row.cell(&["AllocNodes", "NNodes"]));
    let requested = || {
        row.cell(&["ReqNodes"])
            .or_else(|| item(row, "ReqTRES", "node"))
    };
    let Some(cell) = allocated.or_else(requested) else {
        return Ok(None);
    };
    match cell.count()? {
        0 => Ok(None),
        // A request is only the least, and is 1 where the user gave none.
        1 if allocated.is_none() => Ok(None),
        count @ ..=MAX_GANG => Ok(Some(count)),
        _ => Err(cell.error(format_args!(
            "is past the limit of {MAX_GANG} copies in a gang"
        ))),
    }
}

/// A job's whole memory. In `ReqMem`, a final `c` means for each CPU and `n` for each node.
fn memory(
    row: &Row<'_>,
    cpus: Scalar,
    nodes: usize,
    notes: &mut Notes,
) -> Result<Scalar, ReadError> {
    let cell = item(row, "AllocTRES", "mem")
        .or_else(|| row.cell(&["ReqMem"]).filter(|cell| cell.text != "0?"))
        .or_else(|| item(row, "ReqTRES", "mem"));
    let Some(cell) = cell else {
        notes.add(
            "Read as needing no memory, since it gives none",
            row.place(),
        );
        return Ok(Scalar::ZERO);
    };
    let (each, count) = match (cell.text.strip_suffix('c'), cell.text.strip_suffix('n')) {
        (Some(each), _) => (each, cpus.millis() / 1000),
        (_, Some(each)) => (each, nodes as i64),
        _ => (cell.text, 1),
    };
    let millis = cell.piece(each).megabytes()?.millis().checked_mul(count);
    millis
        .map(Scalar::from_millis)
        .ok_or_else(|| cell.error("is too large"))
}

/// Not every site tracks GPUs in `AllocTRES`, so the first column that has any counts.
fn gres(row: &Row<'_>) -> Result<Gres, ReadError> {
    for column in ["AllocTRES", "AllocGRES", "ReqTRES", "ReqGRES"] {
        let gres = match row.cell(&[column]) {
            Some(list) if column.ends_with("TRES") => Gres::of_trackable(list)?,
            Some(list) => Gres::of_list(list)?,
            None => continue,
        };
        if !gres.amounts.is_empty() {
            return Ok(gres);
        }
    }
    Ok(Gres::default())
}

fn time_limit(row: &Row<'_>) -> Result<Option<Duration>, ReadError> {
    let given = |column| {
        row.cell(&[column])
            .filter(|cell| !NO_TIME_LIMIT.contains(&cell.text))
    };
    let limit = match (given("Timelimit"), given("TimelimitRaw")) {
        (Some(limit), _) => limit.length()?,
        (_, Some(minutes)) => minutes.raw_time(60)?,
        _ => return Ok(None),
    };
    // In Slurm, 0 is no limit. One of over ten years is as good as none.
    Ok(Some(limit).filter(|limit| !limit.is_zero() && *limit <= MAX_DURATION))
}
