//! `--tasks-out`: a CSV row for each run of each copy, and for each copy that still waits.

use std::time::Duration;

use foldhash::HashMap;

use super::amounts::{GPUS, WHOLE};
use super::simulation::{CopyRun, Fate, Simulation};
use super::why::Past;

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

/// Why each run was evicted, or else why it had waited, as things stood halfway through that wait.
/// Each job's runs are given by the place of their first copy in the log.
fn reasons(simulation: &Simulation, runs_of_jobs: &[Vec<usize>]) -> HashMap<usize, String> {
    let (jobs, mut reasons, mut waits) = (simulation.jobs, HashMap::default(), Vec::new());
    for (job, firsts) in runs_of_jobs.iter().enumerate() {
        let mut since = jobs.all[job].arrival;
        for &first in firsts {
            let run = &simulation.runs[first];
            if let Some(evictor) = run.evicted_for {
                reasons.insert(
                    first,
                    format!("evicted for {}", jobs.all[evictor].task.name()),
                );
            } else if run.start > since {
                waits.push((since + (run.start - since) / 2, job, first));
            }
            since = run.end.unwrap_or(since);
        }
    }
    waits.sort_unstable();
    let mut past = Past::at(Duration::ZERO, simulation);
    for (time, job, first) in waits {
        past.move_to(time);
        reasons.insert(first, past.in_words(job).to_owned());
    }
    reasons
}

/// The file's contents, in the order of arrival.
pub(super) fn csv(simulation: &Simulation) -> Vec<u8> {
    let (jobs, runs) = (simulation.jobs, &simulation.runs);
    let (mut runs_of_jobs, mut first) = (vec![Vec::new(); jobs.all.len()], 0);
    while let Some(run) = runs.get(first) {
        runs_of_jobs[run.job].push(first);
        first += jobs.kind_of(run.job).copies;
    }
    let (reasons, mut end) = (
        reasons(simulation, &runs_of_jobs),
        Past::at(simulation.time, simulation),
    );
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut write = |row: &[String]| writer.write_record(row).expect("memory takes any row");
    write(&HEADER.map(str::to_owned));
    for (job, firsts) in runs_of_jobs.iter().enumerate() {
        let copies = jobs.kind_of(job).copies;
        for first in firsts {
            let reason = reasons.get(first).map_or("", String::as_str);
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
                _ => end.in_words(job),
            };
            let row = row(job, None, reason, simulation);
            (0..copies).for_each(|_| write(&row));
        }
    }
    writer.into_inner().expect("memory takes any row")
}
