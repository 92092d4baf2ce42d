//! The figures as name, labels and value, which is what Prometheus and its kin take.

use super::{Metrics, RoleMetrics};
use crate::resources::Quantities;

/// One number among the [`Metrics`]. A later release may add names, and keeps those that there are.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Figure {
    /// Such as `offers_total`. A name that ends in `_total` only ever rises.
    pub name: &'static str,
    /// What it is of, such as a role. The values are users' text as it is, so escape them for your format.
    pub labels: Vec<(&'static str, String)>,
    /// Times are in seconds, and resources in their own units.
    pub value: f64,
}

#[derive(Default)]
struct Figures(Vec<Figure>);

impl Figures {
    fn add(&mut self, name: &'static str, labels: &[(&'static str, &str)], value: f64) {
        let labels = labels
            .iter()
            .map(|&(label, text)| (label, text.into()))
            .collect();
        self.0.push(Figure {
            name,
            labels,
            value,
        });
    }

    fn add_resources(
        &mut self,
        name: &'static str,
        labels: &[(&'static str, &str)],
        amounts: &Quantities,
    ) {
        for (resource, amount) in amounts.iter() {
            self.add(
                name,
                &[labels, &[("resource", resource)]].concat(),
                amount.to_f64(),
            );
        }
    }

    fn add_role(&mut self, role: &RoleMetrics) {
        let labels = &[("role", role.role.as_str())];
        let numbers = [
            ("role_weight", Some(role.weight)),
            ("role_share", role.dominant_share),
            ("role_subtree_share", role.subtree_share),
            ("role_filters", Some(role.filters as f64)),
            ("role_waiting_requests", Some(role.waiting_requests as f64)),
            (
                "role_oldest_request_seconds",
                role.oldest_request.map(|age| age.as_secs_f64()),
            ),
        ];
        numbers
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .for_each(|(name, value)| self.add(name, labels, value));
        let amounts = [
            ("role_held", &role.held),
            ("role_offered", &role.offered),
            ("role_consumed", &role.consumed),
            ("role_guarantee", role.quota.guarantees()),
            ("role_limit", role.quota.limits()),
        ];
        amounts
            .into_iter()
            .for_each(|(name, amounts)| self.add_resources(name, labels, amounts));
    }
}

impl Metrics {
    /// Every figure, with those of one name side by side.
    pub fn figures(&self) -> Vec<Figure> {
        let (counters, mut figures) = (&self.counters, Figures::default());
        let counts = [
            ("rounds_total", counters.rounds),
            ("offers_total", counters.offers),
            ("accepts_total", counters.accepts),
            ("declines_total", counters.declines),
            ("launches_total", counters.launches),
            ("releases_total", counters.releases),
            ("evictions_total", counters.evictions),
            ("swap_conflicts_total", counters.swap_conflicts),
            ("dropped_grants_total", counters.dropped_grants),
            ("waiting_calls", counters.waiting_calls as u64),
            ("event_backlog", counters.backlog as u64),
            ("agents", self.agents as u64),
            ("active_agents", self.active_agents as u64),
            ("frameworks", self.frameworks.len() as u64),
            ("outstanding_offers", self.outstanding_offers as u64),
            ("claims", self.claims as u64),
        ];
        counts
            .into_iter()
            .for_each(|(name, count)| figures.add(name, &[], count as f64));
        for (cause, count) in &counters.rescinds_by_cause {
            figures.add("rescinds_total", &[("cause", cause.name())], *count as f64);
        }
        counters
            .rejections()
            .into_iter()
            .for_each(|(cause, count)| {
                figures.add("rejected_total", &[("cause", cause)], count as f64)
            });
        for (name, times) in [
            ("round_seconds", self.round_time),
            ("round_wait_seconds", self.round_wait),
        ] {
            for (quantile, time) in [
                ("0.5", times.p50),
                ("0.9", times.p90),
                ("0.99", times.p99),
                ("1", times.max),
            ] {
                figures.add(name, &[("quantile", quantile)], time.as_secs_f64());
            }
        }
        for (name, amounts) in [
            ("capacity", &self.total),
            ("used", &self.used),
            ("offered", &self.offered),
            ("earmarked", &self.earmarked),
        ] {
            figures.add_resources(name, &[], amounts);
        }
        self.roles.iter().for_each(|role| figures.add_role(role));
        figures.0.sort_by_key(|figure| figure.name);
        figures.0
    }
}
