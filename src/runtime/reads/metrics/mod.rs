//! The cluster's figures, worked out from the snapshots whenever someone asks.
//!
//! Having rounds publish them instead would cost every round a pass over all roles, and would
//! leave them out of date whenever rounds are not running.

mod census;
mod entries;
mod figures;

use std::time::{Duration, Instant};

pub use self::figures::Figure;
use super::FrameworkSnapshot;
use crate::agent::FrameworkId;
use crate::policy::Quota;
use crate::resources::{Quantities, Role};
use crate::runtime::allocator::Allocator;
use crate::runtime::counters::{Counters, Percentiles};

/// The figures of one role.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RoleMetrics {
    /// The role.
    pub role: Role,
    /// Its weight.
    pub weight: f64,
    /// Its quota, which may be empty.
    pub quota: Quota,
    /// The frameworks that subscribe to exactly this role, or hold something under it.
    pub frameworks: Vec<FrameworkId>,
    /// The weighted dominant share of those frameworks together, if there are any.
    pub dominant_share: Option<f64>,
    /// That of the role with all its subroles, which ranks it among its siblings, if any has members.
    pub subtree_share: Option<f64>,
    /// What its own members have in offers, claims and holds.
    pub held: Quantities,
    /// The part of that in offers and claims.
    pub offered: Quantities,
    /// What the role and its subroles have reserved, plus the unreserved, non-revocable resources
    /// that they use, whether or not their frameworks have registered. Offers do not count.
    pub consumed: Quantities,
    /// Its offer filters that are in force.
    pub filters: usize,
    /// Its requests that have copies waiting for an offer.
    pub waiting_requests: usize,
    /// The age of the oldest of those.
    pub oldest_request: Option<Duration>,
}

/// The figures of the whole cluster. Each agent is read at its own instant.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Metrics {
    /// Totals since the allocator was built.
    pub counters: Counters,
    /// How long rounds take.
    pub round_time: Percentiles,
    /// How long they wait to start.
    pub round_wait: Percentiles,
    /// Registered agents.
    pub agents: usize,
    /// Those that are activated.
    pub active_agents: usize,
    /// Offers that wait for an answer.
    pub outstanding_offers: usize,
    /// Claims that wait for their commit.
    pub claims: usize,
    /// The sum of the agents' totals.
    pub total: Quantities,
    /// The sum of their holds, unknown frameworks' included.
    pub used: Quantities,
    /// The sum of their offers and claims.
    pub offered: Quantities,
    /// What is free but kept for requests, as of the last round.
    pub earmarked: Quantities,
    /// Each role with members, a reservation, a weight or a quota, and its ancestors, in order.
    pub roles: Vec<RoleMetrics>,
    /// The registered frameworks.
    pub frameworks: Vec<FrameworkSnapshot>,
}

impl Allocator {
    /// Reads the counters, in constant time. Lock-free.
    pub fn counters(&self) -> Counters {
        self.shared
            .counters
            .read(self.guarded.waiting_calls(), self.shared.stream.backlog())
    }

    /// Works out the cluster's figures. Lock-free, but it reads every agent, so its cost grows with
    /// the cluster. [`Self::counters`] costs nothing.
    pub fn metrics(&self, now: Instant) -> Metrics {
        let mut frameworks: Vec<FrameworkSnapshot> = self.frameworks().collect();
        let mut census = census::Census::new(&frameworks, now);
        frameworks.retain(|framework| framework.state.is_registered());
        self.shared.agents.for_each(|agent| census.count(agent));
        self.requests()
            .for_each(|request| census.count_request(&request));
        let [round_time, round_wait] = self.shared.counters.round_times();
        Metrics {
            counters: self.counters(),
            round_time,
            round_wait,
            agents: census.agents,
            active_agents: census.active_agents,
            outstanding_offers: census.offers,
            claims: census.claims,
            total: census.total.to_quantities(),
            used: census.used.to_quantities(),
            offered: census.offered.to_quantities(),
            earmarked: Quantities::clone(&self.shared.earmarked.load()),
            roles: census.roles(
                &self.shared.published.load().to_policy(),
                &self.shared.config.excluded_names,
            ),
            frameworks,
        }
    }
}
