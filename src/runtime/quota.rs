//! Changing quota, and taking back the offers that stand in its way.

use std::collections::BTreeMap;

use super::Allocator;
use super::allocator::Shared;
use super::ledger::Ledger;
use crate::agent::{Holder, Offered};
use crate::policy::{Amounts, check_quotas};
use crate::sync::pin;
use crate::{PolicyError, Quota, RescindCause, Resources, Role};

impl Allocator {
    /// Replaces the whole quota of each of these roles, all or none. It may wait for a round.
    ///
    /// An empty quota removes the role's. The role's own offers are rescinded until it is within
    /// its limits, and then other roles' offers until its guarantees could be met.
    ///
    /// # Errors
    /// If a quota is invalid, or subroles' guarantees would not fit in their parent's. Also if a
    /// limit is below what the role consumes, or the guarantees would exceed the cluster.
    pub fn set_quotas(
        &self,
        quotas: impl IntoIterator<Item = (Role, Quota)>,
    ) -> Result<(), PolicyError> {
        let quotas: Vec<_> = quotas.into_iter().collect();
        self.shared
            .lock_current()
            .change_quotas(&self.shared, &quotas, false)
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
        self.shared
            .lock_current()
            .change_quotas(&self.shared, &quotas, true)
    }

    /// Removes a role's quota and returns it. It may wait for a round.
    ///
    /// # Errors
    /// If the role has none, or its subroles have guarantees.
    pub fn remove_quota(&self, role: &Role) -> Result<Quota, PolicyError> {
        let mut ledger = self.shared.lock_current();
        let old = self.shared.published.load().quotas.get(role).cloned();
        let old = old.ok_or_else(|| PolicyError::NoQuota(role.clone()))?;
        ledger.change_quotas(&self.shared, &[(role.clone(), Quota::default())], true)?;
        Ok(old)
    }

    /// The quota of every role that has one. Lock-free.
    pub fn quotas(&self) -> BTreeMap<Role, Quota> {
        self.shared.published.load().quotas.clone()
    }
}

/// An offer or claim, and the slot of its agent.
type Outstanding = (u32, Offered);

impl Ledger {
    fn change_quotas(
        &mut self,
        shared: &Shared,
        changes: &[(Role, Quota)],
        forced: bool,
    ) -> Result<(), PolicyError> {
        let mut quotas = shared.published.load().quotas.clone();
        for (role, quota) in changes {
            shared.check_allowed(role)?;
            quotas.insert(role.clone(), quota.clone());
        }
        quotas.retain(|_, quota| !quota.is_empty());
        let guaranteed = check_quotas(&quotas)?;
        let changed = changes
            .iter()
            .filter_map(|(role, _)| quotas.get_key_value(role));
        if !forced {
            changed
                .clone()
                .try_for_each(|(role, quota)| self.check_consumption(shared, role, quota))?;
            let excess = guaranteed.less(&self.tally.capacity());
            if !excess.is_empty() {
                return Err(PolicyError::AboveCapacity {
                    excess: excess.to_quantities(),
                });
            }
        }
        self.tally.set_quotas(&mut self.roster, &quotas);
        shared.publish(|published| published.quotas.clone_from(&quotas));
        let with_offers = self.agents_where(|view| !view.offers.is_empty());
        if !with_offers.is_empty() {
            changed.for_each(|(role, quota)| self.make_room(shared, role, quota, &with_offers));
        }
        Ok(())
    }

    fn check_consumption(
        &self,
        shared: &Shared,
        role: &Role,
        quota: &Quota,
    ) -> Result<(), PolicyError> {
        let consumed = self.survey(shared, role).0;
        if quota.allows(&consumed) {
            return Ok(());
        }
        let (role, consumed, limits) = (
            role.clone(),
            consumed.to_quantities(),
            quota.limits().clone(),
        );
        Err(PolicyError::BelowConsumption {
            role,
            consumed,
            limits,
        })
    }

    fn is_within(&self, holder: Holder, role: &Role) -> bool {
        let seat = self.roster.seat(holder.seat.slot);
        seat.node.is_some() && seat.role.is_within(role)
    }

    /// What a subtree has reserved or in use, and its offers and claims. Both come from the same
    /// snapshot of each agent, so an accept cannot slip between them.
    fn survey(&self, shared: &Shared, role: &Role) -> (Amounts, Vec<Outstanding>) {
        let (mut consumed, mut offers) = (self.tally.reserved_within(role), Vec::new());
        let unreserved =
            |bag: &Resources| bag.filter_uncommon(|entry| entry.reservation_role().is_none());
        let theirs = self.roster.seats_within(role);
        let agents = theirs
            .iter()
            .any(|&seat| self.tally.holds_anything(seat))
            .then(|| {
                self.agents_where(|view| {
                    let offered = view.offers.iter().map(|offer| offer.seat);
                    let mut seats = offered.chain(view.holds().map(|held| held.holder.seat.slot));
                    seats.any(|seat| theirs.binary_search(&seat).is_ok())
                })
            });
        for slot in agents.unwrap_or_default() {
            let pin = pin();
            let Some(agent) = shared.agents.load(slot, &pin) else {
                continue;
            };
            for (_, held) in agent
                .holds()
                .filter(|(_, held)| self.is_within(held.holder, role))
            {
                consumed.add(&Amounts::of(&unreserved(&held.resources)), 1);
            }
            let within = agent
                .offers
                .iter()
                .filter(|offer| self.is_within(offer.holder, role));
            offers.extend(within.map(|offer| (slot, offer.clone())));
        }
        (consumed, offers)
    }

    fn make_room(&self, shared: &Shared, role: &Role, quota: &Quota, with_offers: &[u32]) {
        let (mut covered, mut own) = self.survey(shared, role);
        own.iter()
            .for_each(|(_, offer)| covered.add(&Amounts::of(&offer.resources), 1));
        // A claim is nearly a task, so it goes only if the offers are not enough.
        own.sort_by_key(|(_, offer)| offer.claimed);
        for (slot, offer) in &own {
            if quota.allows(&covered) {
                break;
            }
            covered.add(&take_back(shared, *slot, |each| each.key == offer.key), -1);
        }
        let guarantees = Amounts::from(quota.guarantees());
        for &slot in with_offers {
            let is_other = |offer: &&Offered| !offer.claimed && !self.is_within(offer.holder, role);
            while !covered.covers(&guarantees) {
                let next = shared
                    .agents
                    .load(slot, &pin())
                    .and_then(|agent| Some(agent.offers.iter().find(is_other)?.key));
                let Some(key) = next else { break };
                covered.add(
                    &take_back(shared, slot, |each| each.key == key && !each.claimed),
                    1,
                );
            }
            if covered.covers(&guarantees) {
                break;
            }
        }
    }
}

/// Returns how much came back, which is nothing if an answer got there first.
fn take_back(shared: &Shared, slot: u32, doomed: impl Fn(&Offered) -> bool) -> Amounts {
    let ended = shared.force_agent(slot, |agent, notices| {
        agent.end_offers(&doomed, RescindCause::QuotaChanged, notices)
    });
    ended
        .first()
        .map(|offer| Amounts::of(&offer.resources))
        .unwrap_or_default()
}
