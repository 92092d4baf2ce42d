//! Columns that no field reads. Most cannot change an answer, and pass without a word. One that could is refused.

use super::columns::Field;
use super::dates::is_date;
use super::header::Header;

use crate::files::error::{ReadError, quoted};
use crate::files::records::Record;

/// Each field, with the words that make a header look like it.
#[rustfmt::skip]
const LOOKALIKES: [(Field, &[&str]); 9] = [
    (Field::TimeLimit, &["wallclock", "timeout", "deadline"]),
    (Field::Arrival, &[
        "time", "timestamp", "ts", "date", "datetime", "submit", "submitted", "submission", "arrival", "arrive",
        "arrived", "queued", "created", "begin",
    ]),
    (Field::Mem, &["mem", "memory", "ram"]),
    (Field::Cpus, &["cpu", "cpus", "vcpu", "vcpus", "core", "cores", "procs", "nproc", "nprocs", "processors"]),
    (Field::Gpus, &["gpu", "gpus", "gres", "tres", "accelerator", "accelerators", "mig"]),
    (Field::Gang, &["workers"]),
    (Field::Nodes, &["nodes"]),
    (Field::Count, &["inst", "instances", "replicas", "nodes"]),
    (Field::Hostname, &["nodelist"]),
];

/// The words of a header such as `plan_cpu` or `SubmitTime`, in lower case.
fn words(header: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (c, before) in header.chars().zip([' '].into_iter().chain(header.chars())) {
        if c.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
    }
    spaced
        .split(|c: char| !c.is_alphabetic())
        .map(str::to_owned)
        .collect()
}

impl Header {
    /// Whether a column gives the field, or the user has said that none does.
    fn is_settled(&self, field: Field) -> bool {
        let alike = match field {
            Field::Arrival => Field::Start,
            Field::Gpus => Field::GpuShare,
            Field::Gang => Field::Nodes,
            field => field,
        };
        self.dropped.contains(&field) || self.column(field).or(self.column(alike)).is_some()
    }

    /// Refuses a column that looks like one of `fields` which no other gives. `extra` is read for another purpose.
    pub(super) fn check_unread(
        &self,
        fields: &[Field],
        extra: Option<usize>,
        first_row: &Record,
    ) -> Result<(), ReadError> {
        let is_read =
            |index| extra == Some(index) || self.known.iter().any(|known| known.index == index);
        for (index, name) in self
            .record
            .cells
            .iter()
            .enumerate()
            .filter(|&(index, _)| !is_read(index))
        {
            // It is a second column for a field, or one that the user has left out.
            if super::columns::recognize(name).is_some_and(|(field, ..)| fields.contains(&field)) {
                continue;
            }
            let words = words(name);
            let looks_like = |&&(field, signs): &&(Field, &[&str])| {
                let holds_dates =
                    field == Field::Arrival && first_row.cells.get(index).is_some_and(is_date);
                fields.contains(&field)
                    && (holds_dates || words.iter().any(|word| signs.contains(&word.as_str())))
            };
            if let Some((field, _)) = LOOKALIKES
                .iter()
                .filter(looks_like)
                .find(|(field, _)| !self.is_settled(*field))
            {
                let (field, header) = (
                    field.name(),
                    name.replace(|c: char| !c.is_alphanumeric(), "_"),
                );
                return Err(self.error(format_args!(
                    "column {} is not read, and could change the answer; --column {field}={header} reads it, \
                     and --column {field}= says that no column gives that",
                    quoted(name)
                )));
            }
        }
        Ok(())
    }
}
