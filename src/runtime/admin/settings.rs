//! Weights, the whitelist, the policy as one value, and pausing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use super::quota::{Checks, change_quotas};
use crate::agent::RescindCause;
use crate::limits::MIN_WEIGHT;
use crate::policy::{PolicyError, Quota};
use crate::resources::{Quantities, Role};
use crate::runtime::allocator::Allocator;
use crate::runtime::ledger::Ledger;
use crate::runtime::published::Policy;
use crate::runtime::round::Recovery;
use crate::runtime::shared::Shared;

impl Allocator {
    /// Sets the weights of these roles, all or none. It may wait for a round.
    ///
    /// A weight belongs to exactly one role, counts among its siblings, and is 1 until it is set.
    /// If it changes for a role that has members, every offer in the cluster is rescinded, to be
    /// made afresh.
    ///
    /// # Errors
    /// If a weight is not a finite number of at least [`MIN_WEIGHT`], or a role is not allowed.
    pub fn set_weights(
        &self,
        weights: impl IntoIterator<Item = (Role, f64)>,
    ) -> Result<(), PolicyError> {
        let weights: Vec<_> = weights.into_iter().collect();
        weights
            .iter()
            .try_for_each(|(role, weight)| check_weight(&self.shared, role, *weight))?;
        let weights = weights
            .into_iter()
            .map(|(role, weight)| (role, Some(weight)))
            .collect();
        change_weights(
            &self.shared,
            &mut self.lock_current("set_weights").ledger,
            &weights,
        );
        Ok(())
    }

    /// The weights that have been set. Lock-free.
    pub fn weights(&self) -> BTreeMap<Role, f64> {
        self.shared.published.load().weights.to_map()
    }

    /// Offers only the agents with these hostnames, or with `None` all. It may wait for a round.
    ///
    /// Outstanding offers stay.
    pub fn set_whitelist(&self, hostnames: Option<&[&str]>) {
        let whitelist = hostnames.map(|all| all.iter().map(|&hostname| hostname.into()).collect());
        change_whitelist(
            &self.shared,
            &mut self.lock("set_whitelist").ledger,
            whitelist,
        );
    }

    /// The weights, quota and whitelist, as one value for a new leader to restore. Lock-free.
    pub fn policy(&self) -> Policy {
        self.shared.published.load().to_policy()
    }

    /// Replaces all weights, quota and the whitelist, or none of them. It may wait for a round.
    ///
    /// Quota is forced, so agents may come later.
    ///
    /// ```
    /// # use std::time::Instant;
    /// # use apportion::{AgentSpec, Allocator, Config};
    /// # let (old, _events) = Allocator::new(Config::default())?;
    /// # old.add_agent(&AgentSpec::new("agent-1", "cpus:4".parse()?))?;
    /// # old.set_weights([("prod".parse()?, 2.0)])?;
    /// let (new, _events) = Allocator::new(old.config().clone().term(old.term() + 1))?;
    /// new.restore_policy(&old.policy())?;
    /// new.recover(old.agents().count(), Instant::now());
    /// for agent in old.agents() {
    ///     new.add_agent(&agent.to_spec())?;
    /// }
    /// assert_eq!(new.policy(), old.policy());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As [`Self::set_weights`] and [`Self::force_quotas`].
    pub fn restore_policy(&self, policy: &Policy) -> Result<(), PolicyError> {
        let shared = &*self.shared;
        policy
            .weights()
            .iter()
            .try_for_each(|(role, weight)| check_weight(shared, role, *weight))?;
        let ledger = &mut self.lock_current("restore_policy").ledger;
        let old = self.policy();
        let removed = old
            .quotas()
            .keys()
            .map(|role| (role.clone(), Quota::default()));
        change_quotas(
            shared,
            ledger,
            &removed.chain(policy.quotas().clone()).collect::<Vec<_>>(),
            Checks::Forced,
        )?;
        let roles = old.weights().keys().chain(policy.weights().keys());
        change_weights(
            shared,
            ledger,
            &roles
                .map(|role| (role.clone(), policy.weights().get(role).copied()))
                .collect(),
        );
        change_whitelist(
            shared,
            ledger,
            policy.whitelist().map(|all| all.iter().cloned().collect()),
        );
        Ok(())
    }

    /// Each role's recent use, without its subroles, for a new leader to restore. It may wait for a round.
    ///
    /// That is an average of what the role's tasks have held, and is empty without
    /// [`Config::share_half_life`](crate::Config::share_half_life).
    pub fn recent_use(&self, now: Instant) -> BTreeMap<Role, Quantities> {
        let ledger = &mut self.lock_current("recent_use").ledger;
        let now = ledger.advance_clock(now);
        ledger.pass_time(now);
        let by_role = ledger.recent_use().into_iter();
        by_role
            .map(|(role, amounts)| (role, amounts.to_quantities()))
            .collect()
    }

    /// Replaces all recent use with this, as of `now`. It does nothing without a half-life. It may wait for a round.
    pub fn restore_recent_use(&self, by_role: &BTreeMap<Role, Quantities>, now: Instant) {
        let ledger = &mut self.lock_current("restore_recent_use").ledger;
        let now = ledger.advance_clock(now);
        ledger.restore_recent_use(
            by_role
                .iter()
                .map(|(role, used)| (role.clone(), used.into())),
            now,
        );
    }

    /// Makes no offers until [`Self::resume`]. It waits for a round that is running.
    pub fn pause(&self) {
        self.lock("pause").rounds.paused = true;
    }

    /// Undoes [`Self::pause`]. It does not end the wait of [`Self::recover`]. It may wait for a round.
    pub fn resume(&self) {
        self.lock("resume").rounds.paused = false;
    }

    /// After a failover, makes no offers until most of the agents are back or the recovery timeout
    /// has passed, so that quota is not judged on a part of the cluster. It may wait for a round.
    ///
    /// Set the quota first: without any there is no reason to wait, and this does nothing.
    pub fn recover(&self, previous_agents: usize, now: Instant) {
        let (config, mut locked) = (&self.shared.config, self.lock("recover"));
        let agents = (previous_agents as f64 * config.recovery_factor) as usize;
        let must_wait = !locked.ledger.books().accounts().is_empty()
            && locked.registry.agents.occupied() < agents;
        let until = now
            .checked_add(config.recovery_timeout)
            .filter(|_| must_wait);
        locked.rounds.recovery = until.map(|until| Recovery { agents, until });
    }
}

fn check_weight(shared: &Shared, role: &Role, weight: f64) -> Result<(), PolicyError> {
    shared.config.check_allowed(role)?;
    if !(weight.is_finite() && weight > 0.0) {
        return Err(PolicyError::invalid(
            role,
            format_args!("a weight must be a finite number above 0, not {weight}"),
        ));
    }
    if weight < MIN_WEIGHT {
        return Err(PolicyError::invalid(
            role,
            format_args!("a weight must be at least {MIN_WEIGHT:e}, not {weight:e}"),
        ));
    }
    Ok(())
}

/// `None` forgets a role's weight.
fn change_weights(shared: &Shared, ledger: &mut Ledger, weights: &BTreeMap<Role, Option<f64>>) {
    let mut moves_shares = false;
    for (role, weight) in weights {
        moves_shares |= ledger.set_weight(role, weight.unwrap_or(1.0))
            && ledger.books().tree().has_members(role);
    }
    shared.publish(|published| {
        weights
            .iter()
            .for_each(|(role, weight)| published.weights.set(role, *weight))
    });
    for agent in ledger.agents_with_offers().take_while(|_| moves_shares) {
        shared.force_agent(agent.0, |agent, notices| {
            agent.end_offers(
                |offer| !offer.is_claimed(),
                RescindCause::WeightChanged,
                notices,
            )
        });
    }
}

fn change_whitelist(shared: &Shared, ledger: &mut Ledger, whitelist: Option<BTreeSet<String>>) {
    let whitelist = whitelist.map(Arc::new);
    ledger.set_whitelist(whitelist.clone());
    shared.publish(|published| published.whitelist = whitelist);
}
