//! A list of tasks: a published trace, Slurm's accounting, or a sheet written by hand.

use std::sync::Arc;
use std::time::Duration;

use super::error::{ReadError, quoted};
use super::gangs::MAX_GANG;
use super::notes::Notes;
use super::plausibility::Plausibility;
use super::sheet::{Copies, Field, Mapping, Row, Sheet};
use super::task::{Job, Needs, Task, TaskList, Topology};
use super::task_times::{Timeline, Times};
use super::totals::check_sum;
use super::{slurm, swf};
use apportion::limits::{MAX_DURATION, MAX_LEVELS, MAX_NAME_BYTES};
use apportion::{Role, Scalar};

/// Lower for fuzzing, where a `count` column would take all the time.
const MAX_TASKS: usize = if cfg!(fuzzing) { 1000 } else { 10_000_000 };

const NOT_A_LIST: &str = "this is not a task list: expected a header such as \
    `name,cpus,mem,gpus,arrival,duration`, the output of `sacct -P`, or the Standard Workload Format";

const BASIC_FIELDS: [Field; 12] = [
    Field::Id,
    Field::Name,
    Field::Cpus,
    Field::Mem,
    Field::Disk,
    Field::Gpus,
    Field::GpuShare,
    Field::GpuModel,
    Field::Gres,
    Field::Tres,
    Field::Count,
    Field::Nodes,
];
const TIME_FIELDS: [Field; 4] = [Field::Arrival, Field::Start, Field::Duration, Field::End];
const REQUEST_FIELDS: [Field; 5] = [
    Field::Priority,
    Field::Preemptible,
    Field::Gang,
    Field::Same,
    Field::Near,
];

pub(super) fn has_field(field: Field) -> bool {
    [
        &BASIC_FIELDS[..],
        &TIME_FIELDS,
        &REQUEST_FIELDS,
        &[Field::TimeLimit],
    ]
    .iter()
    .any(|fields| fields.contains(&field))
}

/// How a task list is to be read.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct TaskOptions<'a> {
    /// The header of the column that gives each task's role.
    pub(crate) group_by: Option<&'a str>,
    /// Whether to read the columns `priority`, `preemptible`, `gang`, `same`, `near` and `time_limit`.
    pub(crate) requests: bool,
    /// Whether to do without times. Every arrival and duration is then 0.
    pub(crate) without_times: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Sheet,
    Sacct,
    Swf,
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
    let reader = as_sheet(text, &mut notes, |rows, first_line, notes| {
        let sheet = Sheet::open(rows, first_line, mappings, NOT_A_LIST)?;
        let fields = fields(&sheet, options, notes)?;
        let mut reader = Reader {
            format: match (first_line, sheet.is_sacct()) {
                (0, _) => Format::Swf,
                (_, true) => Format::Sacct,
                _ => Format::Sheet,
            },
            group_column: options
                .group_by
                .map(|name| sheet.column(name))
                .transpose()?,
            timeline: (!options.without_times).then(Timeline::default),
            copies: Copies::at_most(MAX_TASKS),
            plausibility: Plausibility::default(),
            rows: Vec::new(),
            names: Vec::new(),
        };
        sheet.for_each_row(&fields, reader.group_column, notes, |row, notes| {
            reader.add(row, notes)
        })?;
        Ok(reader)
    })?;
    reader.finish(notes)
}

/// The fields to read.
fn fields(
    sheet: &Sheet<'_>,
    options: TaskOptions<'_>,
    notes: &mut Notes,
) -> Result<Vec<Field>, ReadError> {
    let mut fields = BASIC_FIELDS.to_vec();
    if !options.without_times {
        if !sheet.has_durations() {
            let cause = "a task list needs the column `duration`, or both `arrival` and `end`";
            return Err(sheet.missing(cause, "duration"));
        }
        fields.extend(TIME_FIELDS);
        fields.extend(options.requests.then_some(Field::TimeLimit));
    }
    for field in REQUEST_FIELDS.into_iter().filter(|field| sheet.has(*field)) {
        match options.requests {
            true => fields.push(field),
            false => notes.add("Read only with --requests", field.name()),
        }
    }
    Ok(fields)
}

struct Reader {
    format: Format,
    group_column: Option<usize>,
    /// `None` if times are not read.
    timeline: Option<Timeline>,
    copies: Copies,
    plausibility: Plausibility,
    /// Each row's job, its times, and how many of `names` are its own.
    rows: Vec<(Job, Times, usize)>,
    names: Vec<Box<str>>,
}

impl Reader {
    fn add(&mut self, row: &Row<'_>, notes: &mut Notes) -> Result<(), ReadError> {
        if self.format == Format::Sacct
            && let Some(reason) = slurm::reason_to_skip(row)?
        {
            notes.add(reason, row.place());
            return Ok(());
        }
        let nodes = nodes(row, notes)?;
        let needs = self.needs(row, nodes.unwrap_or(1), notes)?;
        if needs.whole.is_empty() {
            notes.add("Left out, since it has no resources", row.place());
            return Ok(());
        }
        let times = match &mut self.timeline {
            Some(timeline) => timeline.read(row, notes)?,
            None => Times::default(),
        };
        let job = Job {
            gpu_models: gpu_models(row, needs.gpus_asked, notes),
            is_divisible: self.format != Format::Sheet && nodes.is_none() && needs.gang == 1,
            needs,
            topology: topology(row)?,
            arrival: Duration::ZERO,
            duration: Duration::ZERO,
            time_limit: time_limit(row, self.format)?,
            group: self.group(row, notes)?,
            priority: priority(row)?,
            is_preemptible: row.text(Field::Preemptible).is_some()
                && row.yes_or_no(Field::Preemptible, ["preemptible", "guaranteed"])? == Some(true),
        };
        let (name, before) = (row.name(&[Field::Name, Field::Id]), self.names.len());
        for suffix in self.copies.suffixes(row, name.map_or(0, str::len), notes)? {
            self.names.push(match name {
                Some(name) => [name, &suffix].concat().into(),
                None => format!("task-{}", self.names.len() + 1).into(),
            });
        }
        self.rows.push((job, times, self.names.len() - before));
        Ok(())
    }

    fn needs(
        &mut self,
        row: &Row<'_>,
        nodes: usize,
        notes: &mut Notes,
    ) -> Result<Needs, ReadError> {
        let cpus = match row.has(Field::Cpus) {
            true => row.amount(Field::Cpus, notes)?,
            false => slurm::trackable(row, "cpu", Field::Cpus)?,
        };
        let mem = match self.format == Format::Sacct || !row.has(Field::Mem) {
            true => slurm::memory(row, cpus, nodes, notes)?,
            false => row.amount(Field::Mem, notes)?,
        };
        let amounts = [
            cpus,
            mem,
            row.amount(Field::Disk, notes)?,
            gpus(row, notes)?,
        ];
        if self.format == Format::Sheet {
            let on_each_node = amounts.map(|all| Scalar::from_millis(all.millis() / nodes as i64));
            self.plausibility.check(row, on_each_node, true);
        }
        let needs = match (row.count(Field::Gang, notes)?.unwrap_or(1).max(1), nodes) {
            (1, 1) => Needs::copies_of(amounts, 1),
            (1, _) => {
                notes.add(
                    "Read as a gang that splits its amounts between its nodes",
                    row.place(),
                );
                Needs::split(amounts, nodes)
            }
            (gang @ ..=MAX_GANG, 1) => Needs::copies_of(amounts, gang),
            (_, 1) => return Err(too_wide(row, Field::Gang)),
            _ => {
                return Err(row.error(
                    Field::Gang,
                    "cannot go with several nodes; give one or the other",
                ));
            }
        };
        needs.map_err(|error| ReadError::at(row.place(), error))
    }

    fn group(&self, row: &Row<'_>, notes: &mut Notes) -> Result<Role, ReadError> {
        let Some(column) = self.group_column else {
            return Ok(Role::default());
        };
        let Some(text) = row.cell(column) else {
            notes.add("Put in the role *, since its group is empty", row.place());
            return Ok(Role::default());
        };
        let name = text.replace(char::is_whitespace, "_");
        if name != text {
            notes.add(
                "Spaces in a group were replaced by _, since a role cannot hold them",
                quoted(text),
            );
        }
        Role::new(&name)
            .map_err(|error| row.error_in(column, format_args!("cannot be a role: {error}")))
    }

    fn finish(self, mut notes: Notes) -> Result<TaskList, ReadError> {
        if self.names.is_empty() {
            return Err(notes.into_error("no row under the header describes a task"));
        }
        let timeline = self.timeline.unwrap_or_default();
        timeline.note_day_numbers(self.rows.iter().map(|(_, times, _)| times), &mut notes);
        self.plausibility.note_most(&mut notes);
        let (mut tasks, mut rounded_gpu_tasks) = (Vec::with_capacity(self.names.len()), 0);
        let mut names = self.names.into_iter();
        for (mut job, times, count) in self.rows {
            (job.arrival, job.duration) = timeline.arrival_and_duration(&times);
            if job.needs.gpus_asked != job.needs.whole.scalar("gpus") {
                rounded_gpu_tasks += count;
            }
            let job = Arc::new(job);
            tasks.extend(names.by_ref().take(count).map(|name| Task {
                name,
                job: Arc::clone(&job),
            }));
        }
        check_sum(tasks.iter().map(Task::resources))?;
        let format = match self.format {
            Format::Sheet => "task-sheet",
            Format::Sacct => "slurm-sacct",
            Format::Swf => "swf",
        };
        Ok(TaskList {
            format,
            tasks,
            rounded_gpu_tasks,
            notes: notes.into_lines(),
        })
    }
}

/// The nodes that a job ran on, if the row says.
fn nodes(row: &Row<'_>, notes: &mut Notes) -> Result<Option<usize>, ReadError> {
    let count = match row.count(Field::Nodes, notes) {
        Ok(Some(count)) => count,
        Ok(None) => (slurm::trackable(row, "node", Field::Count)?.millis() / 1000) as usize,
        // Under the header `nodes`, some lists have the nodes' names.
        Err(_) => {
            notes.add(
                "Read as on one node, since its cell for nodes is not a count",
                row.place(),
            );
            0
        }
    };
    match count {
        0 => Ok(None),
        1..=MAX_GANG => Ok(Some(count)),
        _ => Err(too_wide(row, Field::Nodes)),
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
    let count = match row.has(Field::Gpus) {
        true => row.amount(Field::Gpus, notes)?,
        false => slurm::trackable(row, "gres/gpu", Field::Gpus)?.max(slurm::generic_gpus(row)?.0),
    };
    let share = row.amount(Field::GpuShare, notes)?;
    Ok(match share > Scalar::ZERO && count.millis() == 1000 {
        true => share,
        false => count.max(share),
    })
}

fn time_limit(row: &Row<'_>, format: Format) -> Result<Option<Duration>, ReadError> {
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
        // In Slurm that is no limit.
        Duration::ZERO if format == Format::Sacct => return Ok(None),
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

fn topology(row: &Row<'_>) -> Result<Topology, ReadError> {
    let names = |field, most| {
        let cells = row
            .text(field)
            .unwrap_or_default()
            .split(['|', ',', ';'])
            .map(str::trim);
        let names: Vec<String> = cells
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect();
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
    };
    Ok(Topology {
        same: names(Field::Same, 1)?.pop(),
        near: names(Field::Near, MAX_LEVELS)?,
    })
}

fn gpu_models(row: &Row<'_>, gpus: Scalar, notes: &mut Notes) -> Vec<String> {
    let Some(text) = row
        .text(Field::GpuModel)
        .filter(|text| !text.eq_ignore_ascii_case("any"))
    else {
        return Vec::new();
    };
    if gpus == Scalar::ZERO {
        notes.add(
            "GPU models left out, since the task needs no GPU",
            row.place(),
        );
        return Vec::new();
    }
    text.split(['|', ',', ';'])
        .map(str::trim)
        .filter(|model| !model.is_empty())
        .map(str::to_owned)
        .collect()
}
