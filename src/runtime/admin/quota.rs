//! Changing quota.

use std::collections::BTreeMap;

use crate::agent::{AgentIndex, AgentState, Offered, RescindCause};
use crate::policy::quota::take_back::{Snapshots, Survey, make_room};
use crate::policy::{PolicyError, Quota};
use crate::resources::Role;
use crate::runtime::allocator::Allocator;
use crate::runtime::ledger::Ledger;
use crate::runtime::shared::Shared;
use crate::sync::pin;

/// Whether a change is checked against what is consumed, and against the cluster's size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Checks {
    All,
    Forced,
}

impl Allocator {
    /// Replaces the whole quota of each of these roles, all or none. It may wait for a round.
    ///
    /// An empty quota removes the role's. If a role's quota changes, its own offers are rescinded until
    /// it is within its limits, and then other roles' offers until its guarantees could be met.
    ///
    /// ```
    /// # use apportion::{AgentSpec, Allocator, Config, Quota};
    /// # let (allocator, _events) = Allocator::new(Config::default())?;
    /// allocator.add_agent(&AgentSpec::new("agent-1", "cpus:64;gpus:8".parse()?))?;
    /// let quota = Quota::default().with_guarantees("gpus:4".parse()?).with_limits("gpus:6".parse()?);
    /// allocator.set_quotas([("research".parse()?, quota.clone())])?;
    /// assert_eq!(allocator.quotas()["research"], quota);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If a quota is invalid, or subroles' guarantees would not fit in their parent's. Also if a
    /// limit is below what the role consumes, or the guarantees would exceed the cluster.
    pub fn set_quotas(
        &self,
        quotas: impl IntoIterator<Item = (Role, Quota)>,
    ) -> Result<(), PolicyError> {
        let quotas: Vec<_> = quotas.into_iter().collect();
        change_quotas(
            &self.shared,
            &mut self.lock_current("set_quotas").ledger,
            &quotas,
            Checks::All,
        )
    }

    /// As [`Self::set_quotas`], without the checks against consumption and capacity. Use it before
    /// the agents have registered.
    ///
    /// # Errors
    /// If a quota is invalid, or subroles' guarantees would not fit in their parent's.
    pub fn force_quotas(
        &self,
        quotas: impl IntoIterator<Item = (Role, Quota)>,
    ) -> Result<(), PolicyError> {
        let quotas: Vec<_> = quotas.into_iter().collect();
        change_quotas(
            &self.shared,
            &mut self.lock_current("force_quotas").ledger,
            &quotas,
            Checks::Forced,
        )
    }

    /// Removes a role's quota and returns it. It may wait for a round.
    ///
    /// # Errors
    /// If the role has none, or its subroles have guarantees.
    pub fn remove_quota(&self, role: &Role) -> Result<Quota, PolicyError> {
        let ledger = &mut self.lock_current("remove_quota").ledger;
        let old = ledger
            .books()
            .accounts()
            .quota(role)
            .cloned()
            .ok_or_else(|| PolicyError::NoQuota(role.clone()))?;
        change_quotas(
            &self.shared,
            ledger,
            &[(role.clone(), Quota::default())],
            Checks::Forced,
        )?;
        Ok(old)
    }

    /// The quota of every role that has one. Lock-free.
    pub fn quotas(&self) -> BTreeMap<Role, Quota> {
        self.shared.published.load().quotas.to_map()
    }
}

impl Snapshots for Shared {
    fn read(&self, agent: AgentIndex, read: &mut dyn FnMut(&AgentState)) {
        self.agents.load(agent.0, &pin()).into_iter().for_each(read);
    }

    fn take_back(&self, agent: AgentIndex, doomed: &dyn Fn(&Offered) -> bool) -> Vec<Offered> {
        self.force_agent(agent.0, |agent, notices| {
            agent.end_offers(doomed, RescindCause::QuotaChanged, notices)
        })
        .into_vec()
    }
}

pub(super) fn change_quotas(
    shared: &Shared,
    ledger: &mut Ledger,
    changes: &[(Role, Quota)],
    checks: Checks,
) -> Result<(), PolicyError> {
    changes
        .iter()
        .try_for_each(|(role, _)| shared.config.check_allowed(role))?;
    // Of a role that is named twice, the last counts.
    let (books, mut last): (_, BTreeMap<&Role, &Quota>) = (
        ledger.books(),
        changes.iter().map(|(role, quota)| (role, quota)).collect(),
    );
    let guaranteed = books.accounts().check(&last)?;
    if checks == Checks::All {
        for (&role, quota) in last.iter().filter(|(_, quota)| !quota.limits().is_empty()) {
            let consumed = Survey::of(role, books, shared).consumed;
            if !quota.allows(&consumed) {
                return Err(PolicyError::BelowConsumption {
                    role: role.clone(),
                    consumed: consumed.to_quantities(),
                    limits: quota.limits().clone(),
                });
            }
        }
        let excess = guaranteed.less(&books.capacity());
        if !excess.is_empty() {
            return Err(PolicyError::AboveCapacity {
                excess: excess.to_quantities(),
            });
        }
    }
    last.retain(|role, quota| {
        books
            .accounts()
            .quota(role)
            .map_or(!quota.is_empty(), |old| old != *quota)
    });
    last.iter()
        .for_each(|(role, quota)| ledger.set_quota(role, quota));
    shared.publish(|published| {
        last.iter().for_each(|(role, &quota)| {
            published
                .quotas
                .set(role, Some(quota.clone()).filter(|quota| !quota.is_empty()))
        })
    });
    let mut with_offers = None;
    for (role, _) in changes
        .iter()
        .take_while(|_| ledger.agents_with_offers().next().is_some())
    {
        if let Some(quota) = last.remove(role).filter(|quota| !quota.is_empty()) {
            make_room(
                role,
                quota,
                ledger.books(),
                shared,
                with_offers.get_or_insert_with(|| ledger.agents_with_offers().collect()),
            );
        }
    }
    Ok(())
}
