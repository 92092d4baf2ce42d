//! `--tasks-out`: a CSV row for each run of each copy, and for each copy that still waits.

use std::time::Duration;

use super::amounts::{GPUS, WHOLE};
use super::simulation::{CopyRun, Fate, Simulation};
use crate::stress::output::tasks::Why;

const HEADER: [&str; 12] = [
    "name", "role", "cpus", "mem", "gpus", "arrival", "start", "end", "agent", "gpu", "outcome",
    "reason",
];

/// A spreadsheet would run a cell that starts like a formula, unless a quote comes first.
fn as_text(cell: &str) -> String {
    let quote = if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        "'"
    } else {
        ""
    };
    format!("{quote}{cell}")
}

fn seconds(time: Option<Duration>) -> String {
    time.map_or(String::new(), |time| time.as_secs_f64().to_string())
}

fn row(job: usize, run: Option<&CopyRun>, reason: &str, simulation: &Simulation) -> [String; 12] {
    let (task, needs) = (
        simulation.jobs.all[job].task,
        simulation.jobs.kind_of(job).needs,
    );
    let device = run.filter(|run| run.devices != 0 && needs.0[GPUS] < WHOLE);
    let outcome = match run {
        None => "unplaced",
        Some(run) if run.evicted_for.is_some() => "evicted",
        Some(run) if run.end.is_some() => "finished",
        Some(_) => "running",
    };
    [
        as_text(task.name()),
        as_text(task.group().as_str()),
        needs.scalar(0).to_string(),
        needs.scalar(1).to_string(),
        needs.scalar(GPUS).to_string(),
        seconds(Some(simulation.jobs.all[job].arrival)),
        seconds(run.map(|run| run.start)),
        seconds(run.and_then(|run| run.end)),
        run.map_or(String::new(), |run| {
            as_text(simulation.agents.snapshots[run.agent].name())
        }),
        device.map_or(String::new(), |run| {
            run.devices.trailing_zeros().to_string()
        }),
        outcome.to_owned(),
        as_text(reason),
    ]
}

fn in_words(why: Option<&Why>) -> String {
    why.map_or(String::new(), |why| {
        Vec::from_iter(why.sentences()).join(" ")
    })
}

/// Why a run was evicted, or else why it had waited.
fn reason(run: &CopyRun, simulation: &Simulation) -> String {
    match run.evicted_for {
        Some(evictor) => format!("evicted for {}", simulation.jobs.all[evictor].task.name()),
        None => in_words(run.why.as_deref()),
    }
}

/// The file's contents, in the order of arrival.
pub(super) fn csv(simulation: &Simulation) -> Vec<u8> {
    let (jobs, runs) = (simulation.jobs, &simulation.runs);
    let (mut runs_of_jobs, mut first) = (vec![Vec::new(); jobs.all.len()], 0);
    while let Some(run) = runs.get(first) {
        runs_of_jobs[run.job].push(first);
        first += jobs.kind_of(run.job).copies;
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut write = |row: &[String]| writer.write_record(row).expect("memory takes any row");
    write(&HEADER.map(str::to_owned));
    for (job, firsts) in runs_of_jobs.iter().enumerate() {
        let copies = jobs.kind_of(job).copies;
        for first in firsts {
            let reason = &reason(&runs[*first], simulation);
            runs[*first..][..copies]
                .iter()
                .for_each(|run| write(&row(job, Some(run), reason, simulation)));
        }
        if firsts
            .last()
            .is_none_or(|&last| runs[last].evicted_for.is_some())
        {
            let reason = match simulation.fates[job] {
                Fate::Unfinished => "the run was cut short",
                _ => &in_words(simulation.reasons.latest(job)),
            };
            let row = row(job, None, reason, simulation);
            (0..copies).for_each(|_| write(&row));
        }
    }
    writer.into_inner().expect("memory takes any row")
}
