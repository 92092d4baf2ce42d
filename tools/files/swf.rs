//! The Standard Workload Format of the Parallel Workloads Archive.
//!
//! A line is a job of 18 numbers, where -1 means unknown, or a comment that starts with `;`. The
//! lines are rewritten one for one as a sheet, so groups, `--column` and line numbers work as they
//! do for any task list.

use std::fmt::Write;

use super::error::{ReadError, quoted};
use super::notes::Notes;

const FIELDS: usize = 18;
const HEADER: &str =
    "job,submit,runtime,cpus,mem_kib,status,user,group,executable,queue,partition,time_limit,start";

fn is_job(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with(';')
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(if text.contains('\n') { '\n' } else { '\r' })
}

/// A first job with a few fields too many or too few is still told, so that the refusal can say so.
pub(super) fn is_swf(text: &str) -> bool {
    lines(text).find(|line| is_job(line)).is_some_and(|line| {
        let mut words = line.split_whitespace();
        words.clone().count() > FIELDS / 2 && words.all(|word| word.parse::<f64>().is_ok())
    })
}

fn numbers(line: &str) -> Result<[Option<f64>; FIELDS], String> {
    let words: Vec<&str> = line.split_whitespace().collect();
    if words.len() != FIELDS {
        return Err(format!(
            "it has {} fields, where a job in the Standard Workload Format has {FIELDS} numbers",
            words.len()
        ));
    }
    let mut numbers = [None; FIELDS];
    for (index, word) in words.into_iter().enumerate() {
        let number = word
            .parse::<f64>()
            .ok()
            .filter(|number| number.abs() < 1e15);
        let number = number.ok_or_else(|| {
            format!(
                "field {}, {}, is not a number below 1e15",
                index + 1,
                quoted(word)
            )
        })?;
        numbers[index] = (number >= 0.0).then_some(number.abs());
    }
    Ok(numbers)
}

/// The header, and then a line for each line of `text`.
pub(super) fn to_sheet(text: &str, notes: &mut Notes) -> Result<String, ReadError> {
    let mut sheet = String::from(HEADER);
    for (index, line) in lines(text).enumerate() {
        sheet.push('\n');
        if !is_job(line) {
            continue;
        }
        let place = format!("line {}", index + 1);
        #[rustfmt::skip]
        let [
            job, submit, wait, runtime, processors, _cpu_time, used_kib, requested_processors,
            requested_time, requested_kib, status, user, group, executable, queue, partition, ..
        ] = numbers(line).map_err(|cause| ReadError::at(&place, cause))?;
        let cpus = processors
            .filter(|count| *count > 0.0)
            .or(requested_processors);
        if submit.is_none() || runtime.is_none() || cpus.is_none() {
            notes.add(
                "Left out, since its submit time, run time or processors are unknown",
                place,
            );
        } else if status.is_some_and(|status| (2.0..=4.0).contains(&status)) {
            notes.add(
                "Left out, since it is a part of a job that another line sums up",
                place,
            );
        } else {
            // Memory is given for each processor.
            let mem = requested_kib
                .or(used_kib)
                .zip(cpus)
                .map_or(0.0, |(each, cpus)| (each * cpus).ceil());
            for cell in [
                job,
                submit,
                runtime,
                cpus,
                Some(mem),
                status,
                user,
                group,
                executable,
                queue,
                partition,
                requested_time.filter(|seconds| *seconds > 0.0),
                submit.zip(wait).map(|(submit, wait)| submit + wait),
            ] {
                if let Some(number) = cell {
                    write!(sheet, "{number}").expect("a string takes any text");
                }
                sheet.push(',');
            }
            sheet.pop();
        }
    }
    Ok(sheet)
}
