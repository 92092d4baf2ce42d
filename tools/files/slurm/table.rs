//! The header and the rows of Slurm's output.

use std::fmt::Display;

use crate::files::error::{ReadError, quoted};
use crate::files::notes::Notes;
use crate::files::records::{Record, Records, Source};
use crate::files::sheet::{Field, Mapping};

/// Each delimiter, and whether cells may be in quotes. Slurm never quotes, but a spreadsheet that saves its output does.
const DIALECTS: [(u8, bool); 5] = [
    (b'|', false),
    (b'|', true),
    (b',', true),
    (b';', true),
    (b'\t', true),
];

/// Only `sacct` has these.
const SACCT_COLUMNS: [&str; 5] = ["AllocTRES", "ReqTRES", "AllocCPUS", "ReqCPUS", "ReqMem"];
#[rustfmt::skip]
const SINFO_COLUMNS: [&str; 48] = [
    "ACTIVE_FEATURES", "ALLOCMEM", "ALLOCNODES", "AVAIL", "AVAIL_FEATURES", "CLUSTER", "COMMENT", "CORES", "CPUS",
    "CPUS(A/I/O/T)", "CPU_LOAD", "DEFAULTTIME", "EXTRA", "FEATURES", "FREE_MEM", "GRES", "GRES_USED", "GROUPS",
    "HOSTNAMES", "JOB_SIZE", "MAX_CPUS_PER_NODE", "MEMORY", "NODELIST", "NODES", "NODES(A/I)", "NODES(A/I/O/T)",
    "NODE_ADDR", "OVERSUBS", "PARTITION", "PORT", "PREEMPT_MODE", "PRIO_JOB_FACTOR", "PRIO_TIER", "REASON",
    "RESERVATION", "ROOT", "S:C:T", "SHARE", "SOCKETS", "STATE", "STATECOMPLETE", "THREADS", "TIMELIMIT",
    "TIMESTAMP", "TMP_DISK", "USER", "VERSION", "WEIGHT",
];
/// The columns whose text can hold the delimiter.
#[rustfmt::skip]
const FREE_TEXT: [&str; 9] = [
    "JobName", "Constraints", "Comment", "AdminComment", "SystemComment", "SubmitLine", "WorkDir", "Extra", "Reason",
];
/// What `--column FIELD=` can leave out.
#[rustfmt::skip]
const DROPPABLE: [Field; 8] = [
    Field::Mem, Field::GpuModel, Field::Extended, Field::Nodes, Field::Partition, Field::TimeLimit, Field::Priority,
    Field::Active,
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::files) enum Program {
    Sacct,
    Sinfo,
}

pub(in crate::files) struct Table<'a> {
    pub(in crate::files) program: Program,
    source: Source<'a>,
    header: Record,
    mappings: &'a [Mapping],
}

fn position(header: &Record, name: &str) -> Option<usize> {
    header
        .cells
        .iter()
        .position(|cell| cell.eq_ignore_ascii_case(name))
}

fn is_among(names: &[&str], cell: &str) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(cell))
}

/// The program that prints this row as its header.
fn program(header: &Record) -> Option<Program> {
    let has_any = |names: &[&str]| header.cells.iter().any(|cell| is_among(names, cell));
    let has_jobs = has_any(&["JobID", "JobIDRaw"])
        && has_any(&["NCPUS"])
        && has_any(&["Elapsed", "ElapsedRaw", "End"]);
    if has_jobs || has_any(&SACCT_COLUMNS) && header.filled_cells() > 1 {
        return Some(Program::Sacct);
    }
    let has_nodes = has_any(&["HOSTNAMES", "NODELIST", "GRES"])
        || has_any(&["PARTITION"]) && has_any(&["NODES", "NODES(A/I/O/T)"]);
    let is_all_slurm = header
        .cells
        .iter()
        .all(|cell| cell.is_empty() || is_among(&SINFO_COLUMNS, cell));
    (has_nodes && is_all_slurm).then_some(Program::Sinfo)
}

impl<'a> Table<'a> {
    /// `None` unless one of the first rows is a header of Slurm's.
    pub(in crate::files) fn find(text: &'a str, mappings: &'a [Mapping]) -> Option<Self> {
        DIALECTS.into_iter().find_map(|(delimiter, has_quotes)| {
            let source = Source {
                text,
                first_line: 1,
                delimiter,
                has_quotes,
            };
            source.first_rows().find_map(|header| {
                Some(Self {
                    program: program(&header)?,
                    source,
                    header,
                    mappings,
                })
            })
        })
    }

    /// Whether a `--column` can apply to Slurm's output.
    pub(in crate::files) fn takes(mapping: &Mapping) -> bool {
        mapping.header.is_empty() && DROPPABLE.contains(&mapping.field)
    }

    pub(super) fn reads(&self, field: Field) -> bool {
        !self.mappings.iter().any(|mapping| mapping.drops(field))
    }

    pub(super) fn has_any(&self, names: &[&str]) -> bool {
        names
            .iter()
            .any(|name| position(&self.header, name).is_some())
    }

    pub(super) fn error(&self, cause: impl Display) -> ReadError {
        ReadError::at(format_args!("line {}", self.header.line), cause)
    }

    /// Calls `take` for each row under the header.
    pub(super) fn for_each_row(
        &self,
        notes: &mut Notes,
        mut take: impl FnMut(&Row<'_>, &mut Notes) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        for record in Records::new(self.source) {
            let record = record?;
            if record.line < self.header.line {
                notes.add(
                    "Left out, since it is above the header",
                    format_args!("line {}", record.line),
                );
            } else if record.cells != self.header.cells {
                take(&self.row(record)?, notes)?;
            }
        }
        Ok(())
    }

    /// Surplus cells belong to the column of free text, if there is just one.
    fn row(&self, record: Record) -> Result<Row<'_>, ReadError> {
        let (names, line) = (&self.header.cells, record.line);
        let mut cells: Vec<String> = record.cells.iter().map(str::to_owned).collect();
        let free_text: Vec<usize> = (0..names.len())
            .filter(|&at| is_among(&FREE_TEXT, &names[at]))
            .collect();
        if let (&[at], Some(surplus)) = (&free_text[..], cells.len().checked_sub(names.len()))
            && !self.source.has_quotes
        {
            let joined = cells[at..=at + surplus].join("|");
            cells.splice(at..=at + surplus, [joined]);
        }
        if cells.len() != names.len() {
            let cause = format_args!(
                "it has {} cells, where the header has {}; the line is cut short, or a cell holds the delimiter",
                cells.len(),
                names.len()
            );
            return Err(ReadError::at(format_args!("line {line}"), cause));
        }
        Ok(Row {
            header: &self.header,
            line,
            cells,
        })
    }
}

pub(super) struct Row<'a> {
    header: &'a Record,
    line: usize,
    cells: Vec<String>,
}

/// A cell, or a piece of one, with its place for a message.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub(super) text: &'a str,
    line: usize,
    column: &'a str,
}

impl Row<'_> {
    pub(super) fn place(&self) -> String {
        format!("line {}", self.line)
    }

    /// The first of these columns in which Slurm gives a value.
    pub(super) fn cell(&self, names: &[&str]) -> Option<Cell<'_>> {
        names.iter().find_map(|name| {
            let at = position(self.header, name)?;
            let cell = Cell {
                text: &self.cells[at],
                line: self.line,
                column: &self.header.cells[at],
            };
            (!is_among(&["", "Unknown", "None", "N/A", "(null)"], cell.text)).then_some(cell)
        })
    }

    /// As it is written, whatever it says.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        Some(&self.cells[position(self.header, name)?])
    }
}

impl<'a> Cell<'a> {
    pub(super) fn piece(self, text: &'a str) -> Self {
        Self { text, ..self }
    }

    /// `cause` finishes a sentence that starts with the cell.
    pub(super) fn error(self, cause: impl Display) -> ReadError {
        let place = format_args!("line {}, column {}", self.line, self.column);
        ReadError::at(place, format_args!("{} {cause}", quoted(self.text)))
    }
}
