//! The allocator's figures and the master's own, under Mesos' names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::query::{Shown, json};
use crate::master::frameworks::context::Context;
use crate::master::frameworks::leader::Leader;
use crate::master::wire::convert::escaped;
use apportion::Metrics;

/// `/metrics/snapshot`.
pub(crate) fn snapshot(context: &Context, leader: &Leader, _: &str) -> Shown {
    Ok(json(context, &entries(context, leader)))
}

pub(crate) fn entries(context: &Context, leader: &Leader) -> BTreeMap<String, f64> {
    let metrics = leader.allocator.metrics(Instant::now());
    let mut entries = metrics.entries();
    let mut add = |name: &str, value| {
        entries.insert(format!("master/{name}"), value);
    };
    add(
        "uptime_secs",
        context.started.elapsed().unwrap_or_default().as_secs_f64(),
    );
    for (name, count) in counts(context, leader, &metrics) {
        add(name, count as f64);
    }
    for (_, state, count) in context.workloads.observers.counts.read() {
        add(&format!("tasks_{state}"), count as f64);
    }
    for name in ["cpus", "mem", "disk", "gpus"] {
        let [total, used] =
            [&metrics.total, &metrics.used].map(|of| of.get(name).unwrap_or_default().to_f64());
        add(&format!("{name}_total"), total);
        add(&format!("{name}_used"), used);
        add(
            &format!("{name}_percent"),
            if total > 0.0 { used / total } else { 0.0 },
        );
    }
    for snapshot in &metrics.frameworks {
        let (Some(framework), Some(spec)) = (leader.framework(snapshot.id()), snapshot.spec())
        else {
            continue;
        };
        let info = framework.info();
        let (name, id) = (escaped(&info.name), framework.id());
        let suppressed: BTreeSet<_> = snapshot.suppressed().collect();
        for role in spec.roles() {
            let key = format!("frameworks/{name}/{id}/roles/{role}/suppressed");
            add(&key, suppressed.contains(role).into());
        }
    }
    entries
}

/// How many frameworks are connected, and how many are not.
pub(super) fn connections(leader: &Leader) -> (usize, usize) {
    let all = leader.all_frameworks();
    let connected = all.iter().filter(|each| each.is_connected()).count();
    (connected, all.len() - connected)
}

fn counts(
    context: &Context,
    leader: &Leader,
    metrics: &Metrics,
) -> impl Iterator<Item = (&'static str, u64)> {
    let (connected, disconnected) = connections(leader);
    let active = metrics
        .frameworks
        .iter()
        .filter(|each| each.is_active())
        .count();
    let gauges = [
        ("elected", 1),
        ("outstanding_offers", metrics.outstanding_offers),
        ("slaves_active", metrics.active_agents),
        ("slaves_inactive", metrics.agents - metrics.active_agents),
        // A simulated agent is registered or it is gone.
        ("slaves_connected", metrics.agents),
        ("slaves_disconnected", 0),
        ("frameworks_active", active),
        ("frameworks_inactive", metrics.frameworks.len() - active),
        ("frameworks_connected", connected),
        ("frameworks_disconnected", disconnected),
    ];
    let calls = [
        ("messages_launch_tasks", &context.calls.accepts),
        ("messages_decline_offers", &context.calls.declines),
        ("messages_revive_offers", &context.calls.revives),
    ];
    let calls = calls.map(|(name, count)| (name, count.load(Relaxed)));
    gauges
        .map(|(name, count)| (name, count as u64))
        .into_iter()
        .chain(calls)
}
