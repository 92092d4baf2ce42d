//! The workloads of `apportion stress`. An iteration is a round with its answers, or for `add` and
//! `failover` the registration of every agent. `idle` has a round of each of its three cases.

use std::time::Duration;

use apportion::stress::{self, Options, Workload};
use criterion::{Criterion, SamplingMode};

use crate::scaled;

/// Agents, frameworks and, unless each has its own, roles.
const ROWS: [(Workload, usize, Option<usize>, Option<usize>); 14] = [
    (Workload::Cycle, 1000, Some(50), None),
    (Workload::Cycle, 1000, Some(50), Some(1)),
    (Workload::Cycle, 10_000, Some(1000), None),
    (Workload::Cycle, 10_000, Some(1000), Some(1)),
    (Workload::Cycle, 50_000, Some(200), None),
    (Workload::Cycle, 50_000, Some(1000), Some(1)),
    (Workload::Quota, 10_000, Some(1000), None),
    (Workload::Hierarchy, 10_000, Some(1000), None),
    (Workload::Filters, 10_000, Some(200), None),
    (Workload::Launch, 10_000, Some(1000), None),
    (Workload::Place, 10_000, Some(1000), None),
    (Workload::Idle, 10_000, Some(1000), None),
    (Workload::Add, 50_000, None, None),
    (Workload::Failover, 50_000, Some(1000), None),
];

pub(crate) fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("workload");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for (workload, agents, frameworks, roles) in ROWS {
        let mut options = Options::default();
        options.workload = workload;
        options.agents = vec![scaled(agents)];
        options.frameworks = frameworks.map(scaled);
        options.roles = roles;
        let sharing = if roles.is_some() { "/one-role" } else { "" };
        let name = format!("{workload}/{agents}x{}{sharing}", frameworks.unwrap_or(0));
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|rounds| time(&mut options, rounds))
        });
    }
}

fn time(options: &mut Options, rounds: u64) -> Duration {
    options.rounds = Some(rounds);
    let results = stress::run(options, &mut |_| true).unwrap();
    assert_eq!(results.violations(), 0, "{results}");
    results.timed()
}
