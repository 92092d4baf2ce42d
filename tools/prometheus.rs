//! An allocator's metrics in Prometheus' text format. Users' text appears only in label values, escaped.

use apportion::{Counters, Metrics, Quantities, RoleMetrics};

pub(crate) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Default)]
pub(crate) struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    pub(crate) fn add_allocator(&mut self, metrics: &Metrics) {
        add_cluster(self, metrics);
        add_counters(self, &metrics.counters);
        add_roles(self, &metrics.roles);
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    /// Begins a family. By Prometheus' convention, the names of counters end in `_total`.
    pub(crate) fn family(&mut self, name: &'static str, help: &str) -> &mut Self {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        self.text += &format!("# HELP apportion_{name} {help}\n# TYPE apportion_{name} {kind}\n");
        self.family = name;
        self
    }

    pub(crate) fn sample(
        &mut self,
        labels: &[(&str, &str)],
        value: impl std::fmt::Display,
    ) -> &mut Self {
        let escaped = labels.iter().map(|(key, text)| {
            let text = text
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n");
            format!("{key}=\"{text}\"")
        });
        let labels = match escaped.collect::<Vec<_>>().join(",") {
            none if none.is_empty() => none,
            some => format!("{{{some}}}"),
        };
        self.text += &format!("apportion_{}{labels} {value}\n", self.family);
        self
    }

    fn amounts(&mut self, labels: &[(&str, &str)], amounts: &Quantities) -> &mut Self {
        for (name, amount) in amounts.iter() {
            self.sample(&[labels, &[("resource", name)]].concat(), amount);
        }
        self
    }
}

fn add_cluster(page: &mut Page, metrics: &Metrics) {
    page.family("agents", "Registered agents.")
        .sample(&[("state", "active")], metrics.active_agents)
        .sample(
            &[("state", "inactive")],
            metrics.agents - metrics.active_agents,
        );
    page.family(
        "resources",
        "The cluster's resources, with mem and disk in MB.",
    )
    .amounts(&[("state", "total")], &metrics.total)
    .amounts(&[("state", "used")], &metrics.used)
    .amounts(&[("state", "offered")], &metrics.offered)
    .amounts(&[("state", "earmarked")], &metrics.earmarked);
    page.family("outstanding_offers", "Offers that wait for an answer.")
        .sample(&[], metrics.outstanding_offers);
    page.family("claims", "Accepts that wait for authorization.")
        .sample(&[], metrics.claims);
    let times = metrics.round_time;
    page.family("round_seconds", "How long recent rounds took.");
    for (statistic, time) in [("p50", times.p50), ("p99", times.p99), ("max", times.max)] {
        page.sample(&[("statistic", statistic)], time.as_secs_f64());
    }
}

fn add_counters(page: &mut Page, counters: &Counters) {
    for (name, help, count) in [
        ("rounds_total", "Rounds run.", counters.rounds),
        ("offers_total", "Offers made.", counters.offers),
        ("rescinds_total", "Offers rescinded.", counters.rescinds),
        (
            "evictions_total",
            "Tasks that were asked to make room.",
            counters.evictions,
        ),
        (
            "swap_conflicts_total",
            "Swaps that were tried again.",
            counters.swap_conflicts,
        ),
        (
            "event_backlog",
            "Events yet to be routed.",
            counters.backlog as u64,
        ),
    ] {
        page.family(name, help).sample(&[], count);
    }
    page.family("rescinds_by_cause_total", "Offers rescinded, by cause.");
    for (cause, count) in &counters.rescinds_by_cause {
        page.sample(&[("cause", cause.name())], count);
    }
    page.family(
        "refused_answers_total",
        "Answers to offers that were refused.",
    )
    .sample(&[("cause", "stale")], counters.rejected_stale)
    .sample(
        &[("cause", "not_outstanding")],
        counters.rejected_not_outstanding,
    )
    .sample(&[("cause", "not_yours")], counters.rejected_not_yours)
    .sample(&[("cause", "malformed")], counters.rejected_malformed);
}

fn add_roles(page: &mut Page, roles: &[RoleMetrics]) {
    page.family("role_dominant_share", "A role's weighted dominant share.");
    for each in roles {
        if let Some(share) = each.dominant_share {
            page.sample(&[("role", each.role.as_str())], share);
        }
    }
    page.family(
        "role_waiting_requests",
        "A role's requests that wait for an offer.",
    );
    for each in roles {
        page.sample(&[("role", each.role.as_str())], each.waiting_requests);
    }
    page.family(
        "role_oldest_request_seconds",
        "How long the oldest of them has waited.",
    );
    for each in roles {
        if let Some(age) = each.oldest_request {
            page.sample(&[("role", each.role.as_str())], age.as_secs_f64());
        }
    }
    page.family(
        "role_resources",
        "What a role holds and consumes, and its quota.",
    );
    for each in roles {
        let role = ("role", each.role.as_str());
        page.amounts(&[role, ("figure", "held")], &each.held)
            .amounts(&[role, ("figure", "consumed")], &each.consumed)
            .amounts(&[role, ("figure", "guarantee")], each.quota.guarantees())
            .amounts(&[role, ("figure", "limit")], each.quota.limits());
    }
}
