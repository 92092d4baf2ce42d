//! The workloads of `apportion stress`. An iteration is a round with its answers, or for `add` and
//! `failover` the registration of every agent. `idle` has a round of each of its three cases.

use std::process::Command;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};

use crate::scaled;

/// Agents, frameworks and, unless each has its own, roles.
const ROWS: [(&str, usize, Option<usize>, Option<usize>); 14] = [
    ("cycle", 1000, Some(50), None),
    ("cycle", 1000, Some(50), Some(1)),
    ("cycle", 10_000, Some(1000), None),
    ("cycle", 10_000, Some(1000), Some(1)),
    ("cycle", 50_000, Some(200), None),
    ("cycle", 50_000, Some(1000), Some(1)),
    ("quota", 10_000, Some(1000), None),
    ("hierarchy", 10_000, Some(1000), None),
    ("filters", 10_000, Some(200), None),
    ("launch", 10_000, Some(1000), None),
    ("place", 10_000, Some(1000), None),
    ("idle", 10_000, Some(1000), None),
    ("add", 50_000, None, None),
    ("failover", 50_000, Some(1000), None),
];

pub(crate) fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("workload");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for (workload, agents, frameworks, roles) in ROWS {
        let mut flags = format!("--workload {workload} --agents {}", scaled(agents));
        if let Some(frameworks) = frameworks {
            flags += &format!(" --frameworks {}", scaled(frameworks));
        }
        if let Some(roles) = roles {
            flags += &format!(" --roles {roles}");
        }
        let sharing = if roles.is_some() { "/one-role" } else { "" };
        let name = format!("{workload}/{agents}x{}{sharing}", frameworks.unwrap_or(0));
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|rounds| time(&flags, rounds))
        });
    }
}

/// The time that the binary measured, which leaves out set-up, warm-up and audits.
fn time(flags: &str, rounds: u64) -> Duration {
    let output = Command::new(env!("CARGO_BIN_EXE_apportion"))
        .args(["stress", "--json", "--rounds", &rounds.to_string()])
        .args(flags.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let result: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    Duration::from_secs_f64(result["timed_seconds"].as_f64().unwrap())
}
