//! The allocator's figures and the master's own, under Mesos' names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Metrics;
use crate::master::context::Context;
use crate::master::json::Object;

/// All but the characters that a URL leaves unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub(in crate::master) fn write_snapshot(out: &mut Object<'_>, context: &Context) {
    for (name, value) in entries(context) {
        out.entry(&name, value);
    }
}

pub(in crate::master) fn entries(context: &Context) -> BTreeMap<String, f64> {
    let metrics = context.allocator.metrics(Instant::now());
    let mut entries = metrics.entries();
    let mut add = |name: &str, value| {
        entries.insert(format!("master/{name}"), value);
    };
    add(
        "uptime_secs",
        context.started.elapsed().unwrap_or_default().as_secs_f64(),
    );
    for (name, count) in counts(context, &metrics) {
        add(name, count as f64);
    }
    for (state, count) in context.tasks.read() {
        add(&format!("tasks_{}", state.label()), count as f64);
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
        let Some(framework) = context.framework(snapshot.id()) else {
            continue;
        };
        let description = framework.description();
        let (name, id) = (
            utf8_percent_encode(&description.info.name, ESCAPED),
            &framework.id,
        );
        let suppressed: BTreeSet<_> = snapshot.suppressed().collect();
        for role in description.spec.roles() {
            let key = format!("frameworks/{name}/{id}/roles/{role}/suppressed");
            add(&key, suppressed.contains(role).into());
        }
    }
    entries
}

/// How many frameworks are connected, and how many are not.
pub(super) fn connections(context: &Context) -> (usize, usize) {
    let all = context.all_frameworks();
    let connected = all.iter().filter(|each| each.is_connected()).count();
    (connected, all.len() - connected)
}

fn counts(context: &Context, metrics: &Metrics) -> impl Iterator<Item = (&'static str, u64)> {
    let (connected, disconnected) = connections(context);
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
