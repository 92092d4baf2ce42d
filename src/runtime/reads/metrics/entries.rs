//! The figures as one flat list, under the names that Mesos gives them.

use std::collections::BTreeMap;

use super::{Metrics, RoleMetrics};
use crate::resources::Quantities;
use crate::runtime::counters::Percentiles;

const MESOS: &str = "allocator/mesos";

type Entries = BTreeMap<String, f64>;

fn amount(quantities: &Quantities, name: &str) -> f64 {
    quantities.get(name).unwrap_or_default().to_f64()
}

impl Metrics {
    /// Mesos' allocator metrics, under `allocator/mesos/`, and our own under `allocator/apportion/`.
    ///
    /// Role and resource names appear in the keys as they are.
    pub fn entries(&self) -> BTreeMap<String, f64> {
        let (counters, mut entries) = (&self.counters, Entries::new());
        entries.insert(format!("{MESOS}/allocation_runs"), counters.rounds as f64);
        entries.insert(
            format!("{MESOS}/event_queue_dispatches"),
            counters.waiting_calls as f64,
        );
        add_timer(&mut entries, "allocation_run_ms", self.round_time);
        add_timer(&mut entries, "allocation_run_latency_ms", self.round_wait);
        let mut held = self.used.clone();
        held += &self.offered;
        for name in ["cpus", "mem", "disk"]
            .into_iter()
            .chain(self.total.iter().map(|(name, _)| name))
        {
            entries.insert(
                format!("{MESOS}/resources/{name}/total"),
                amount(&self.total, name),
            );
            entries.insert(
                format!("{MESOS}/resources/{name}/offered_or_allocated"),
                amount(&held, name),
            );
        }
        self.roles
            .iter()
            .for_each(|role| add_role(&mut entries, role));
        let own = [
            ("offers", counters.offers),
            ("rescinds", counters.rescinds),
            ("swap_conflicts", counters.swap_conflicts),
            ("dropped_grants", counters.dropped_grants),
            ("event_backlog", counters.backlog as u64),
        ];
        entries.extend(counters.rejections().map(|(cause, count)| {
            (
                format!("allocator/apportion/rejected/{cause}"),
                count as f64,
            )
        }));
        entries
            .extend(own.map(|(name, count)| (format!("allocator/apportion/{name}"), count as f64)));
        entries
    }
}

fn add_timer(entries: &mut Entries, name: &str, times: Percentiles) {
    let Percentiles {
        count,
        last,
        p50,
        p90,
        p99,
        max,
    } = times;
    entries.insert(format!("{MESOS}/{name}/count"), count as f64);
    for (suffix, time) in [
        ("", last),
        ("/p50", p50),
        ("/p90", p90),
        ("/p99", p99),
        ("/max", max),
    ] {
        entries.insert(format!("{MESOS}/{name}{suffix}"), time.as_secs_f64() * 1e3);
    }
}

fn add_role(entries: &mut Entries, figures: &RoleMetrics) {
    let role = &figures.role;
    if let Some(share) = figures.dominant_share {
        entries.insert(format!("{MESOS}/roles/{role}/shares/dominant"), share);
        entries.insert(
            format!("{MESOS}/offer_filters/roles/{role}/active"),
            figures.filters as f64,
        );
    }
    let mut add = |name: &str, figure: &str, of: &Quantities| {
        entries.insert(
            format!("{MESOS}/quota/roles/{role}/resources/{name}/{figure}"),
            amount(of, name),
        );
    };
    for (figure, configured) in [
        ("guarantee", figures.quota.guarantees()),
        ("limit", figures.quota.limits()),
    ] {
        for (name, _) in configured.iter() {
            add(name, figure, configured);
            add(name, "offered_or_allocated", &figures.held);
            add(name, "consumed", &figures.consumed);
        }
    }
    figures
        .consumed
        .iter()
        .for_each(|(name, _)| add(name, "consumed", &figures.consumed));
}
