//! Amounts that are unlikely in the unit that they were read in.
//!
//! A column of gigabytes or of percent seldom says so in its header. Such a file is still read as
//! written, with a note that names the flag to read it otherwise.

use super::notes::Notes;
use super::sheet::{Field, Row};
use apportion::Scalar;

const LEAST_MB_PER_CPU: f64 = 64.0;
const MOST_MB_PER_CPU: f64 = 1024.0 * 1024.0;

/// What is odd, of which field, and the unit that would explain it.
const DOUBTS: [(&str, Field, &str); 6] = [
    ("Very little memory", Field::Mem, "GiB"),
    ("Very much memory", Field::Mem, "bytes"),
    ("Very little disk", Field::Disk, "GiB"),
    ("Very many CPUs", Field::Cpus, "milli"),
    ("Very many CPUs", Field::Cpus, "percent"),
    ("Very many GPUs", Field::Gpus, "percent"),
];

/// The rows that raise each of `DOUBTS`.
#[derive(Default)]
pub(super) struct Plausibility {
    doubts: [Doubt; DOUBTS.len()],
}

#[derive(Default)]
struct Doubt {
    /// Rows that have some of the field.
    rows: usize,
    odd_rows: usize,
    note: Notes,
}

impl Plausibility {
    /// `amounts` are the cpus, mem, disk and gpus of one node, or of a task on one node.
    pub(super) fn check(&mut self, row: &Row<'_>, amounts: [Scalar; 4], is_task: bool) {
        let [cpus, mem, disk, gpus] = amounts.map(|amount| amount.millis() as f64 / 1000.0);
        let processors = if cpus > 0.0 { cpus } else { gpus.max(1.0) };
        let is_small = |size| size < LEAST_MB_PER_CPU * processors;
        let tests = [
            (mem, is_small(mem)),
            (mem, mem > MOST_MB_PER_CPU * processors.max(4.0)),
            (disk, is_small(disk)),
            (cpus, cpus >= 1000.0),
            (cpus, is_task && (100.0..1000.0).contains(&cpus)),
            (gpus, gpus >= if is_task { 25.0 } else { 100.0 }),
        ];
        for ((doubt, (what, field, unit)), (amount, is_odd)) in
            self.doubts.iter_mut().zip(DOUBTS).zip(tests)
        {
            if amount == 0.0 || !row.has(field) {
                continue;
            }
            doubt.rows += 1;
            if is_odd {
                doubt.odd_rows += 1;
                let reason = format!(
                    "{what}; if the unit is another, say so as in {}",
                    row.flag(field, unit)
                );
                doubt.note.add(&reason, row.place());
            }
        }
    }

    /// Notes every odd row. That suits machines, of which none is tiny or huge.
    pub(super) fn note_any(self, notes: &mut Notes) {
        self.doubts
            .into_iter()
            .for_each(|doubt| notes.append(doubt.note));
    }

    /// Notes a column only if most of its rows are odd. That suits tasks, of which a few always are.
    pub(super) fn note_most(self, notes: &mut Notes) {
        let common = self
            .doubts
            .into_iter()
            .filter(|doubt| 2 * doubt.odd_rows > doubt.rows);
        common.for_each(|doubt| notes.append(doubt.note));
    }
}
