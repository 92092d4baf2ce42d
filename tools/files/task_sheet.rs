//! A list of tasks: a published trace, or a sheet written by hand.

use std::time::Duration;

use super::agent::scalars;
use super::error::ReadError;
use super::gangs::MAX_GANG;
use super::notes::Notes;
use super::plausibility::Plausibility;
use super::selector::Selector;
use super::sheet::{Copies, Field, Mapping, Row, Sheet};
use super::task::{Job, Needs, TaskList};
use super::task_rows::{TaskRows, role_of_group};
use super::task_times::Times;
use super::{slurm, swf};
use apportion::Scalar;
use apportion::limits::{MAX_DURATION, MAX_LEVELS, MAX_NAME_BYTES};

/// Lower for fuzzing, where a `count` column would take all the time.
const MAX_TASKS: usize = if cfg!(fuzzing) { 1000 } else { 10_000_000 };

const NOT_A_LIST: &str = "this is not a task list: expected a header such as \
    `name,cpus,mem,gpus,arrival,duration`, the output of `sacct -P`, or the Standard Workload Format";

#[rustfmt::skip]
const FIELDS: [Field; 17] = [
    Field::Id, Field::Name, Field::Cpus, Field::Mem, Field::Disk, Field::Gpus, Field::GpuShare, Field::GpuModel,
    Field::Count, Field::Nodes, Field::Gang, Field::Same, Field::Near, Field::Partition, Field::Tolerations,
    Field::Priority, Field::Preemptible,
];
const TIME_FIELDS: [Field; 5] = [
    Field::Arrival,
    Field::Start,
    Field::Duration,
    Field::End,
    Field::TimeLimit,
];

pub(super) fn has_field(field: Field) -> bool {
    FIELDS.contains(&field) || TIME_FIELDS.contains(&field) || field == Field::Extended
}

/// How a task list is to be read.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct TaskOptions<'a> {
    /// The header of the column that gives each task's role.
    pub(crate) group_by: Option<&'a str>,

    /// Whether to do without times. Every arrival and duration is then 0.
    pub(crate) without_times: bool,
}

/// Calls `then` with the text as a sheet, and the number of that sheet's first line.
pub(super) fn as_sheet<T>(
    text: &str,
    notes: &mut Notes,
    then: impl FnOnce(&str, usize, &mut Notes) -> Result<T, ReadError>,
) -> Result<T, ReadError> {
    match swf::is_swf(text) {
        true => then(&swf::to_sheet(text, notes)?, 0, notes),
        false => then(text, 1, notes),
    }
}

pub(super) fn read(
    text: &str,
    mappings: &[Mapping],
    options: TaskOptions<'_>,
) -> Result<TaskList, ReadError> {
    let mut notes = Notes::default();
    let mut reader = Reader {
        has_times: !options.without_times,
        group_column: None,
        copies: Copies::at_most(MAX_TASKS),
        plausibility: Plausibility::default(),
        rows: TaskRows::default(),
    };
    as_sheet(text, &mut notes, |rows, first_line, notes| {
        let sheet = Sheet::open(rows, first_line, mappings, NOT_A_LIST)?;
        let mut fields = FIELDS.to_vec();
        if reader.has_times {
            if !sheet.has_durations() {
                let cause = "a task list needs the column `duration`, or both `arrival` and `end`";
                return Err(sheet.missing(cause, "duration"));
            }
            fields.extend(TIME_FIELDS);
        }
        reader.group_column = options
            .group_by
            .map(|name| sheet.column(name))
            .transpose()?;
        sheet.for_each_row(&fields, reader.group_column, notes, |row, notes| {
            reader.add(row, notes)
        })
    })?;
    if swf::is_swf(text) {
        return reader.rows.finish("swf", notes);
    }
    reader.plausibility.note_most(&mut notes);
    reader.rows.finish("task-sheet", notes)
}

struct Reader {
    has_times: bool,
    group_column: Option<usize>,
    copies: Copies,
    plausibility: Plausibility,
    rows: TaskRows,
}

impl Reader {
    fn add(&mut self, row: &Row<'_>, notes: &mut Notes) -> Result<(), ReadError> {
        let nodes = nodes(row, notes)?;
        let mut job = Job::new(self.needs(row, nodes.unwrap_or(1), notes)?, nodes);
        if job.needs.whole.is_empty() {
            notes.add("Left out, since it has no resources", row.place());
            return Ok(());
        }
        let times = match self.has_times {
            true => self.rows.timeline.read(row, notes)?,
            false => Times::default(),
        };
        job.selector = Selector {
            gpu_models: gpu_models(row, job.needs.gpus_asked, notes),
            partitions: row.list(Field::Partition),
            tolerations: row.taint_keys(Field::Tolerations)?,
        };
        job.topology.same = levels(row, Field::Same, 1)?.pop();
        job.topology.near = levels(row, Field::Near, MAX_LEVELS)?;
        job.time_limit = time_limit(row)?;
        job.priority = priority(row)?;
        job.is_preemptible = row.text(Field::Preemptible).is_some()
            && row.yes_or_no(Field::Preemptible, ["preemptible", "guaranteed"])? == Some(true);
        if let Some(column) = self.group_column {
            let role = role_of_group(row.cell(column), &row.place(), notes);
            job.group = role
                .map_err(|error| row.error_in(column, format_args!("cannot be a role: {error}")))?;
        }

        let name = row.name(&[Field::Name, Field::Id]);
        let suffixes = self.copies.suffixes(row, name.map_or(0, str::len), notes)?;
        let names = suffixes
            .zip(self.rows.task_count() + 1..)
            .map(|(suffix, number)| match name {
                Some(name) => [name, &suffix].concat().into(),
                None => format!("task-{number}").into(),
            });
        self.rows.push(job, times, names);
        Ok(())
    }

    fn needs(
        &mut self,
        row: &Row<'_>,
        nodes: usize,
        notes: &mut Notes,
    ) -> Result<Needs, ReadError> {
        let [cpus, mem, disk] = row.sizes(notes)?;
        let amounts = [cpus, mem, disk, ("gpus", gpus(row, notes)?)];
        let on_each_node = amounts.map(|(_, all)| Scalar::from_millis(all.millis() / nodes as i64));
        self.plausibility.check(row, on_each_node, true);
        let refuse = |error| ReadError::at(row.place(), error);
        let amounts = scalars(&amounts).map_err(refuse)?;
        match (row.count(Field::Gang, notes)?.unwrap_or(1).max(1), nodes) {
            (1, _) => Needs::split(&amounts, nodes).map_err(refuse),
            (gang @ ..=MAX_GANG, 1) => Needs::copies_of(&amounts, gang).map_err(refuse),
            (_, 1) => Err(too_wide(row, Field::Gang)),
            _ => Err(row.error(
                Field::Gang,
                "cannot go with several nodes; give one or the other",
            )),
        }
    }
}

/// The nodes that a job ran on, if the row says.
fn nodes(row: &Row<'_>, notes: &mut Notes) -> Result<Option<usize>, ReadError> {
    // Under the header `nodes`, some lists have the nodes' names.
    let count = row.count(Field::Nodes, notes);
    match count.map_err(|_| {
        row.error(
            Field::Nodes,
            "is not a number of nodes; --column nodes= leaves the column out",
        )
    })? {
        None | Some(0) => Ok(None),
        Some(count @ ..=MAX_GANG) => Ok(Some(count)),
        Some(_) => Err(too_wide(row, Field::Nodes)),
    }
}

fn too_wide(row: &Row<'_>, field: Field) -> ReadError {
    row.error(
        field,
        format_args!("is past the limit of {MAX_GANG} copies in a gang"),
    )
}

/// The GPUs asked for. Beside a count of 1, thousandths say how much of that one.
fn gpus(row: &Row<'_>, notes: &mut Notes) -> Result<Scalar, ReadError> {
    let count = row.amount(Field::Gpus, notes)?;
    let share = row.amount(Field::GpuShare, notes)?;
    Ok(match share > Scalar::ZERO && count.millis() == 1000 {
        true => share,
        false => count.max(share),
    })
}

fn time_limit(row: &Row<'_>) -> Result<Option<Duration>, ReadError> {
    let says_none = |text: &str| {
        slurm::NO_TIME_LIMIT
            .iter()
            .any(|word| word.eq_ignore_ascii_case(text))
    };
    if row.text(Field::TimeLimit).is_some_and(says_none) {
        return Ok(None);
    }
    let Some(limit) = row.time(Field::TimeLimit)? else {
        return Ok(None);
    };
    let cause = match limit.offset {
        _ if limit.is_date => "is a date, not a length of time",

        Duration::ZERO => "must be more than 0; leave the cell empty for no limit",
        length if length > MAX_DURATION => "is past the limit of 3,650 days",
        length => return Ok(Some(length)),
    };
    Err(row.error(Field::TimeLimit, cause))
}

fn priority(row: &Row<'_>) -> Result<i32, ReadError> {
    let text = row.text(Field::Priority).unwrap_or("0");
    // A table with empty cells is often saved with every whole number as `2.0`.
    let whole = text
        .split_once(['.', ','])
        .filter(|(_, zeros)| matches!(*zeros, "0" | "00"));
    whole.map_or(text, |(whole, _)| whole).parse().map_err(|_| {
        row.error(
            Field::Priority,
            "must be a whole number of 32 bits; --column priority= leaves the column out",
        )
    })
}

/// The attributes that `same` or `near` names.
fn levels(row: &Row<'_>, field: Field, most: usize) -> Result<Vec<String>, ReadError> {
    let names = row.list(field);
    if names.len() > most {
        return Err(row.error(
            field,
            format_args!("may name at most {most} of the agents' attributes"),
        ));
    }
    for (at, name) in names.iter().enumerate() {
        if name.len() > MAX_NAME_BYTES {
            return Err(row.error(
                field,
                format_args!("has a name of over {MAX_NAME_BYTES} bytes"),
            ));
        }
        if names[..at].contains(name) {
            return Err(row.error(field, "names a level twice"));
        }
    }
    Ok(names)
}

fn gpu_models(row: &Row<'_>, gpus: Scalar, notes: &mut Notes) -> Vec<String> {
    let mut models = row.list(Field::GpuModel);
    if models.iter().any(|model| model.eq_ignore_ascii_case("any")) {
        models.clear();
    }
    if gpus == Scalar::ZERO && !models.is_empty() {
        notes.add(
            "GPU models left out, since the task needs no GPU",
            row.place(),
        );
        models.clear();
    }
    models
}
