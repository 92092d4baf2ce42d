//! The cells that are particular to what Slurm's `sacct` and `sinfo` print.

use super::error::ReadError;
use super::notes::Notes;
use super::sheet::{Field, Row};
use apportion::Scalar;

/// What `Timelimit` says of a job that has none of its own.
pub(super) const NO_TIME_LIMIT: [&str; 4] = ["UNLIMITED", "INFINITE", "Partition_Limit", "INVALID"];

/// Why a row of `sacct` is not a job that ran, if it is not.
pub(super) fn reason_to_skip(row: &Row<'_>) -> Result<Option<&'static str>, ReadError> {
    let step = row.name(&[Field::Id]).and_then(|id| id.split_once('.'));
    let is_step = step.is_some_and(|(_, step)| {
        matches!(step, "batch" | "extern" | "interactive")
            || step.starts_with(|c: char| c.is_ascii_digit())
    });
    Ok(if is_step {
        Some("Left out, since it is a step within a job")
    } else if row.has(Field::Start) && row.time(Field::Start)?.is_none() {
        Some("Left out, since the job never started")
    } else {
        None
    })
}

/// The item `key` of a list such as `cpu=4,mem=8G,node=1,gres/gpu=1`, or 0.
pub(super) fn trackable(row: &Row<'_>, key: &str, kind: Field) -> Result<Scalar, ReadError> {
    let mut items = row.text(Field::Tres).unwrap_or("").split(',');
    match items.find_map(|item| item.trim().strip_prefix(key)?.strip_prefix('=')) {
        Some(amount) => row.amount_in(Field::Tres, amount, kind),
        None => Ok(Scalar::ZERO),
    }
}

/// A job's whole memory. In `ReqMem`, a final `c` means for each CPU and `n` for each node.
pub(super) fn memory(
    row: &Row<'_>,
    cpus: Scalar,
    nodes: usize,
    notes: &mut Notes,
) -> Result<Scalar, ReadError> {
    let Some(text) = row.text(Field::Mem).filter(|text| *text != "0?") else {
        let mem = trackable(row, "mem", Field::Mem)?;
        if mem == Scalar::ZERO && (row.has(Field::Mem) || row.has(Field::Tres)) {
            notes.add(
                "Read as needing no memory, since it gives none",
                row.place(),
            );
        }
        return Ok(mem);
    };
    let (each, count) = match (text.strip_suffix('c'), text.strip_suffix('n')) {
        (Some(each), _) => (each, cpus.millis() / 1000),
        (_, Some(each)) => (each, nodes as i64),
        _ => return row.amount(Field::Mem, notes),
    };
    let millis = row
        .amount_in(Field::Mem, each, Field::Mem)?
        .millis()
        .checked_mul(count);
    millis
        .map(Scalar::from_millis)
        .ok_or_else(|| row.error(Field::Mem, "is too large"))
}

/// The GPUs in a list such as `gpu:a100:4(S:0-1),mps:400`, and the first model that it names.
pub(super) fn generic_gpus<'a>(row: &'a Row<'_>) -> Result<(Scalar, Option<&'a str>), ReadError> {
    let (mut gpus, mut model) = (Scalar::ZERO, None);
    for item in row.text(Field::Gres).unwrap_or("").split(',') {
        let item = item
            .split_once('(')
            .map_or(item, |(before, _sockets)| before);
        if let Some(rest) = item.trim().strip_prefix("gpu:") {
            let named = rest.rsplit_once(':');
            gpus += row.amount_in(
                Field::Gres,
                named.map_or(rest, |(_, count)| count),
                Field::Gpus,
            )?;
            model = model.or(named.map(|(name, _)| name));
        }
    }
    Ok((gpus, model))
}
