//! A list of tasks in CSV: a published trace, or a sheet written by hand.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::agent::scalars;
use super::error::quoted;
use super::sheet::{Field, Row, Sheet, Time};
use super::{Notes, ReadError, read_text, summary};
use crate::{Resources, Role, Scalar};

/// Lower for fuzzing, where a `count` column would take all the time.
const MAX_TASKS: usize = if cfg!(fuzzing) { 1000 } else { 10_000_000 };

/// A list whose first task arrives after twenty years is counting from some epoch.
const EARLIEST_TIMESTAMP: Duration = Duration::from_secs(20 * 365 * 86_400);

const FIELDS: [Field; 12] = [
    Field::Id,
    Field::Name,
    Field::Cpus,
    Field::Mem,
    Field::Disk,
    Field::Gpus,
    Field::GpuShare,
    Field::GpuModel,
    Field::Count,
    Field::Arrival,
    Field::Duration,
    Field::End,
];

/// One piece of work to place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    name: String,
    resources: Resources,
    gpu_models: Arc<[String]>,
    arrival: Duration,
    duration: Duration,
    group: Role,
}

impl Task {
    /// The name as written. It may repeat, and need not be a valid id.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it needs: unreserved scalars, never none, with GPUs rounded up to a whole number.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// The values of [`GPU_MODEL`](super::GPU_MODEL) that it accepts. Empty if any agent will do.
    pub fn gpu_models(&self) -> &[String] {
        &self.gpu_models
    }

    /// When it is submitted. If the file gives dates or timestamps, the earliest of them is 0.
    pub fn arrival(&self) -> Duration {
        self.arrival
    }

    /// How long it runs, which may be 0.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Its cell in the column that the caller named, as a role. `*` without a column or a value.
    pub fn group(&self) -> &Role {
        &self.group
    }
}

/// The tasks of a file.
#[derive(Debug, Clone)]
pub struct TaskList {
    tasks: Vec<Task>,
    rounded_gpu_tasks: usize,
    notes: Vec<String>,
}

impl TaskList {
    /// Reads a file, or standard input if `path` is `-`. `group_by` names the column that gives groups.
    ///
    /// # Errors
    /// Names the line, the column and the cause if the file is unreadable, ambiguous or has no tasks.
    pub fn read(path: &Path, group_by: Option<&str>) -> Result<Self, ReadError> {
        Self::parse(&read_text(path)?, group_by).map_err(|error| error.in_file(path))
    }

    /// As [`Self::read`], from text.
    ///
    /// # Errors
    /// The same.
    pub fn parse(text: &str, group_by: Option<&str>) -> Result<Self, ReadError> {
        let sheet = find_sheet(text)?;
        let group_column = group_by.map(|name| sheet.column(name)).transpose()?;
        let mut reader = Reader {
            group_column,
            ..Reader::default()
        };
        let mut notes = Notes::default();
        sheet.for_each_row(&FIELDS, group_column, &mut notes, |row, notes| {
            reader.add(row, notes)
        })?;
        reader.finish(notes)
    }

    /// The tasks, in the order of the file, which need not be that of arrival. There is at least one.
    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// How many tasks asked for part of a GPU and were given a whole one.
    pub fn rounded_gpu_tasks(&self) -> usize {
        self.rounded_gpu_tasks
    }

    /// What was left out or assumed, and why: one sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

fn find_sheet(text: &str) -> Result<Sheet<'_>, ReadError> {
    let sheet = Sheet::find(text).ok_or_else(|| {
        ReadError::new("this is not a task list: expected a header such as `name,cpus,mem,gpus,arrival,duration`")
    })?;
    if !sheet.has_durations() {
        return Err(sheet
            .header_error("a task list needs the column `duration`, or both `arrival` and `end`"));
    }
    Ok(sheet)
}

#[derive(Default)]
struct Reader {
    group_column: Option<usize>,
    /// Whether arrivals are dates, once one has been seen.
    has_dates: Option<bool>,
    tasks: Vec<Task>,
    rounded_gpu_tasks: usize,
}

impl Reader {
    fn add(&mut self, row: &Row<'_>, notes: &mut Notes) -> Result<(), ReadError> {
        let [cpus, mem, disk] = row.sizes(notes)?;
        let (gpus, is_rounded) = whole_gpus(row, notes)?;
        let resources = scalars(&[cpus, mem, disk, ("gpus", gpus)])
            .map_err(|error| ReadError::at(row.place(), error))?;
        if resources.is_empty() {
            notes.add("Left out, since it has no resources", row.place());
            return Ok(());
        }
        let arrival = self.arrival(row)?;
        let task = Task {
            name: String::new(),
            resources,
            gpu_models: gpu_models(row, gpus, notes),
            arrival: arrival.offset,
            duration: duration(row, arrival)?,
            group: self.group(row, notes)?,
        };
        let name = row.name(&[Field::Name, Field::Id]);
        for suffix in row.suffixes(self.tasks.len(), MAX_TASKS, notes)? {
            let name = name.map_or_else(
                || format!("task-{}", self.tasks.len() + 1),
                |name| format!("{name}{suffix}"),
            );
            self.tasks.push(Task {
                name,
                ..task.clone()
            });
            self.rounded_gpu_tasks += usize::from(is_rounded);
        }
        Ok(())
    }

    fn arrival(&mut self, row: &Row<'_>) -> Result<Time, ReadError> {
        match row.time(Field::Arrival)? {
            Some(time) if *self.has_dates.get_or_insert(time.is_date) == time.is_date => Ok(time),
            Some(_) => Err(row.error(
                Field::Arrival,
                "differs from the rows above; use only dates, or none",
            )),
            None if row.has(Field::Arrival) => {
                Err(row.error(Field::Arrival, "gives no time; write 0 for the start"))
            }
            None => Ok(Time {
                offset: Duration::ZERO,
                is_date: false,
            }),
        }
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

    /// A spreadsheet that loses a date's format shows days since 1900, such as 45429.375.
    fn could_be_day_numbers(&self) -> bool {
        self.tasks
            .iter()
            .all(|task| (36_500..73_000).contains(&task.arrival.as_secs()))
    }

    fn finish(mut self, mut notes: Notes) -> Result<TaskList, ReadError> {
        let Some(earliest) = self.tasks.iter().map(Task::arrival).min() else {
            return Err(notes.into_error("no row under the header describes a task"));
        };
        if self.has_dates == Some(false) && self.could_be_day_numbers() {
            let reason =
                "Read as seconds; if they are a spreadsheet's dates, end their headers with (days)";
            notes.add(reason, "the times");
        }
        if self.has_dates == Some(true) || earliest > EARLIEST_TIMESTAMP {
            self.tasks
                .iter_mut()
                .for_each(|task| task.arrival -= earliest);
        }
        summary::check_sum(self.tasks.iter().map(Task::resources))?;
        Ok(TaskList {
            tasks: self.tasks,
            rounded_gpu_tasks: self.rounded_gpu_tasks,
            notes: notes.into_lines(),
        })
    }
}

/// The GPUs to take, and whether that is more than the task asked for.
fn whole_gpus(row: &Row<'_>, notes: &mut Notes) -> Result<(Scalar, bool), ReadError> {
    let (count, share) = (
        row.amount(Field::Gpus, notes)?,
        row.amount(Field::GpuShare, notes)?,
    );
    let whole = count
        .max(share)
        .millis()
        .unsigned_abs()
        .next_multiple_of(1000);
    let whole = i64::try_from(whole).map_err(|_| row.error(Field::Gpus, "is too large"))?;
    Ok((
        Scalar::from_millis(whole),
        count.millis() % 1000 != 0 || share.millis() % 1000 != 0,
    ))
}

fn gpu_models(row: &Row<'_>, gpus: Scalar, notes: &mut Notes) -> Arc<[String]> {
    let Some(text) = row
        .text(Field::GpuModel)
        .filter(|text| !text.eq_ignore_ascii_case("any"))
    else {
        return Arc::default();
    };
    if gpus == Scalar::ZERO {
        notes.add(
            "GPU models left out, since the task needs no GPU",
            row.place(),
        );
        return Arc::default();
    }
    text.split(['|', ',', ';'])
        .map(str::trim)
        .filter(|model| !model.is_empty())
        .map(str::to_owned)
        .collect()
}

/// A duration wins over an end, which also counts the time that the task waited.
fn duration(row: &Row<'_>, arrival: Time) -> Result<Duration, ReadError> {
    if let Some(duration) = row.time(Field::Duration)? {
        if duration.is_date {
            return Err(row.error(Field::Duration, "is a date, not a length of time"));
        }
        return Ok(duration.offset);
    }
    match row.time(Field::End)? {
        Some(end) if end.is_date != arrival.is_date => {
            Err(row.error(Field::End, "and the arrival must both be dates, or neither"))
        }
        Some(end) => end
            .offset
            .checked_sub(arrival.offset)
            .ok_or_else(|| row.error(Field::End, "is before the arrival")),
        None => {
            let field = if row.has(Field::Duration) {
                Field::Duration
            } else {
                Field::End
            };
            Err(row.error(
                field,
                "gives no time; every task needs a duration or an end",
            ))
        }
    }
}
