//! From a file to a cluster or a task list: picks the reader, and applies `--column`.

use std::path::Path;

use super::agent::Agent;
use super::description::{Cluster, check_agent_count};
use super::error::{ReadError, quoted};
use super::input::read_text;
use super::notes::Notes;
use super::sheet::{FileKind, Mapping, Sheet};
use super::slurm::{self, Program, Table};
use super::task::TaskList;
use super::task_sheet::{self, TaskOptions};
use super::totals::check_sum;
use super::{json, node_sheet, unsupported, yaml};

fn parse_cluster(text: &str, mappings: &[Mapping]) -> Result<Cluster, ReadError> {
    let cluster = match json::start(text) {
        Some(json) => json::read(json)?,
        None if yaml::is_yaml(text) => yaml::read(text)?,
        None => match Table::find(text, mappings) {
            Some(table) if table.program == Program::Sinfo => slurm::read_nodes(&table)?,
            Some(_) => return Err(ReadError::new(node_sheet::A_TASK_LIST)),
            None => node_sheet::read(text, mappings)?,
        },
    };
    check_agent_count(cluster.agents.len())?;
    check_sum(cluster.agents.iter().map(Agent::total))?;
    Ok(cluster)
}

fn is_sheet(text: &str) -> bool {
    json::start(text).is_none() && !yaml::is_yaml(text)
}

fn parse_tasks(
    text: &str,
    mappings: &[Mapping],
    options: TaskOptions<'_>,
) -> Result<TaskList, ReadError> {
    if let Some(error) = json::start(text).and_then(unsupported::name_json) {
        return Err(error);
    }
    if !is_sheet(text) {
        return Err(ReadError::new(
            "this is not a task list: JSON and YAML are read only as a cluster, so save the tasks as \
             a sheet with a header such as `name,cpus,mem,gpus,arrival,duration`",
        ));
    }
    match Table::find(text, mappings) {
        Some(table) if table.program == Program::Sacct => slurm::read_jobs(&table, options),
        Some(_) => Err(ReadError::new(
            "it looks like Slurm's nodes, not a task list; give it as the cluster",
        )),
        None => task_sheet::read(text, mappings, options),
    }
}

// The flag `--column`, for the commands that read files. A doc comment here would become their help.
#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct Columns {
    /// Read a sheet's column as this field, as in mem=memory_request:GiB; may be repeated
    ///
    /// Fields: id, name, hostname, cpus, mem, disk, gpus, gpu_milli, gpu_model, count, ports,
    /// attributes, active, partition, taints, tolerations, arrival, start, duration, end, time_limit,
    /// nodes, gang, same, near, priority, preemptible, extended.
    /// Units: milli, percent; bytes, KiB, MiB, GiB, TiB; ms, s, min, h, d; for dates dmy, mdy.
    /// `tasks.mem=...` or `cluster.mem=...` applies to that file alone, and `mem=` reads no column.
    #[arg(long = "column", value_name = "FIELD=HEADER[:UNIT]")]
    mappings: Vec<Mapping>,
}

/// A file whose text has been read, with the mappings that could be meant for it.
struct Input<'a> {
    path: &'a Path,
    text: String,
    mappings: Vec<Mapping>,
    /// Which of all mappings name one of its columns.
    takes: Vec<bool>,
    /// What it holds, for a message about a mapping that names none.
    contents: String,
}

impl Columns {
    /// Whether the flag was never given.
    pub(crate) fn is_empty(&self) -> bool {
        self.mappings.is_empty()
    }

    /// As [`Cluster::read`], with these columns.
    pub(crate) fn read_cluster(&self, path: &Path) -> Result<Cluster, ReadError> {
        let (cluster, _) = self.read(Some(path), None, TaskOptions::default())?;
        Ok(cluster.expect("its path was given"))
    }

    /// Reads the files that are given. A mapping applies to each that has its header, and one must.
    pub(crate) fn read(
        &self,
        cluster: Option<&Path>,
        tasks: Option<&Path>,
        options: TaskOptions<'_>,
    ) -> Result<(Option<Cluster>, Option<TaskList>), ReadError> {
        let cluster = cluster
            .map(|path| self.open(path, FileKind::Cluster))
            .transpose()?;
        let tasks = tasks
            .map(|path| self.open(path, FileKind::Tasks))
            .transpose()?;
        let notes = self.check(&cluster.iter().chain(&tasks).collect::<Vec<_>>())?;
        let cluster = cluster.map(|input| {
            parse_cluster(&input.text, &input.mappings).map_err(|error| error.in_file(input.path))
        });
        let cluster = cluster.transpose()?;
        let tasks = tasks.map(|input| {
            parse_tasks(&input.text, &input.mappings, options)
                .map_err(|error| error.in_file(input.path))
        });
        let mut tasks = tasks.transpose()?;
        if let Some(tasks) = &mut tasks {
            tasks.notes.extend(notes.into_lines());
        }
        Ok((cluster, tasks))
    }

    fn open<'a>(&self, path: &'a Path, kind: FileKind) -> Result<Input<'a>, ReadError> {
        let is_meant = |mapping: &Mapping| {
            mapping.file.is_none_or(|file| file == kind)
                && match kind {
                    FileKind::Cluster => node_sheet::FIELDS.contains(&mapping.field),
                    FileKind::Tasks => task_sheet::has_field(mapping.field),
                }
        };
        let mut input = Input {
            path,
            text: read_text(path)?,
            mappings: self
                .mappings
                .iter()
                .filter(|mapping| is_meant(mapping))
                .cloned()
                .collect(),
            takes: vec![false; self.mappings.len()],
            contents: "it is not a sheet".into(),
        };
        if self.is_empty() || !is_sheet(&input.text) {
            return Ok(input);
        }
        if Table::find(&input.text, &[]).is_some() {
            input.takes = self
                .mappings
                .iter()
                .map(|mapping| is_meant(mapping) && Table::takes(mapping))
                .collect();
            input.contents = "it is Slurm's output, whose columns have a fixed meaning".into();
            return Ok(input);
        }
        let look = |rows: &str, first_line, _: &mut Notes| {
            if let Some(sheet) = Sheet::find(rows, first_line, &input.mappings) {
                let is_present = |header: &str| header.is_empty() || sheet.has_header(header);
                let takes = |mapping| is_meant(mapping) && is_present(&mapping.header);
                input.takes = self.mappings.iter().map(takes).collect();
                input.contents = format!("its columns are {}", sheet.list());
            }
            Ok(())
        };
        task_sheet::as_sheet(&input.text, &mut Notes::default(), look)
            .map_err(|error| error.in_file(path))?;
        Ok(input)
    }

    /// Refuses a mapping that no file takes, and notes a unit that both do.
    fn check(&self, inputs: &[&Input<'_>]) -> Result<Notes, ReadError> {
        let mut notes = Notes::default();
        for (index, mapping) in self.mappings.iter().enumerate() {
            match inputs.iter().filter(|input| input.takes[index]).count() {
                0 => {
                    let mut message = format!(
                        "{mapping}: no file that can give {} has a column called {}",
                        mapping.field.name(),
                        quoted(&mapping.header)
                    );
                    for input in inputs {
                        message += &format!(". {}", ReadError::new(&input.contents).in_file(input.path));
                    }
                    return Err(ReadError::new(message));
                }
                2 if mapping.has_unit() => notes.add(
                    "Applied to the cluster file too; to choose, put `tasks.` or `cluster.` before the field",
                    mapping,
                ),
                _ => {}
            }
        }
        Ok(notes)
    }
}

/// Tests and fuzz targets give their input as text. The commands read files.
#[cfg(any(test, fuzzing))]
#[allow(dead_code, reason = "not every build of the tests needs both")]
mod from_text {
    use super::*;

    impl std::str::FromStr for Cluster {
        type Err = ReadError;

        fn from_str(text: &str) -> Result<Self, ReadError> {
            parse_cluster(text, &[])
        }
    }

    impl TaskList {
        /// `group_by` names the column that gives groups.
        pub(crate) fn parse(text: &str, group_by: Option<&str>) -> Result<Self, ReadError> {
            let options = TaskOptions {
                group_by,
                ..TaskOptions::default()
            };
            parse_tasks(text, &[], options)
        }
    }
}
