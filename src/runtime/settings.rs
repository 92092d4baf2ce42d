//! Weights, the whitelist, and pausing. The calls that change them wait for the ledger.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::Allocator;
use super::allocator::{Published, Shared};
use super::ledger::Recovery;
use crate::{PolicyError, RescindCause, Role};

impl Allocator {
    /// Sets the weights of these roles, all or none. It may wait for a round.
    ///
    /// A weight belongs to exactly one role, counts among its siblings, and is 1 until it is set.
    /// If any of the roles has members, every offer in the cluster is rescinded, to be made afresh.
    ///
    /// # Errors
    /// If a weight is not a finite number above 0, or a role is not allowed.
    pub fn set_weights(
        &self,
        weights: impl IntoIterator<Item = (Role, f64)>,
    ) -> Result<(), PolicyError> {
        let shared = &*self.shared;
        let weights: Vec<(Role, f64)> = weights.into_iter().collect();
        for (role, weight) in &weights {
            shared.check_allowed(role)?;
            if !(weight.is_finite() && *weight > 0.0) {
                let cause = format!("a weight must be a finite number above 0, not {weight}");
                return Err(PolicyError::invalid(role, cause));
            }
        }
        let mut ledger = shared.lock_current();
        weights
            .iter()
            .for_each(|(role, weight)| ledger.tally.set_weight(role, *weight));
        shared.publish(|published| published.weights.clone_from(ledger.tally.weights()));
        if weights
            .iter()
            .any(|(role, _)| ledger.tally.has_members(role))
        {
            for slot in ledger.agents_where(|view| !view.offers.is_empty()) {
                shared.force_agent(slot, |agent, notices| {
                    agent.end_offers(|offer| !offer.claimed, RescindCause::WeightChanged, notices);
                });
            }
        }
        Ok(())
    }

    /// The weights that have been set. Lock-free.
    pub fn weights(&self) -> BTreeMap<Role, f64> {
        self.shared.published.load().weights.clone()
    }

    /// Offers only the agents with these hostnames, or with `None` all. It may wait for a round.
    ///
    /// Outstanding offers stay.
    pub fn set_whitelist(&self, hostnames: Option<&[&str]>) {
        let whitelist = hostnames.map(|all| all.iter().map(|&hostname| hostname.into()).collect());
        let ledger = &mut *self.shared.lock();
        ledger.admission.whitelist = whitelist;
        for view in ledger.views.iter_mut() {
            view.readmit(&ledger.admission);
            ledger
                .parking
                .wake(view.slot as usize / 64, 1 << (view.slot % 64));
        }
    }

    /// Makes no offers until [`Self::resume`]. It waits for a round that is running.
    pub fn pause(&self) {
        self.shared.lock().paused = true;
    }

    /// Undoes [`Self::pause`]. It does not end the wait of [`Self::recover`]. It may wait for a round.
    pub fn resume(&self) {
        self.shared.lock().paused = false;
    }

    /// After a failover, makes no offers until most of the agents are back or the recovery timeout
    /// has passed, so that quota is not judged on a part of the cluster. It may wait for a round.
    ///
    /// Set the quota first: without any there is no reason to wait, and this does nothing.
    pub fn recover(&self, previous_agents: usize, now: Instant) {
        let config = &self.shared.config;
        let agents = (previous_agents as f64 * config.recovery_factor) as usize;
        let mut ledger = self.shared.lock();
        let must_wait = ledger.tally.has_quota() && ledger.agent_slots.occupied() < agents;
        let until = now
            .checked_add(config.recovery_timeout)
            .filter(|_| must_wait);
        ledger.recovery = until.map(|until| Recovery { agents, until });
    }
}

impl Shared {
    pub(super) fn check_allowed(&self, role: &Role) -> Result<(), PolicyError> {
        if !self.config.allows(role) {
            return Err(PolicyError::invalid(role, "it is not an allowed role"));
        }
        Ok(())
    }

    /// For the ledger's holder, who is the only writer.
    pub(super) fn publish(&self, edit: impl FnOnce(&mut Published)) {
        let mut next = Published::clone(&self.published.load());
        edit(&mut next);
        self.published.store(Arc::new(next));
    }
}
