//! Offers and claims in a snapshot: making them, judging them and ending them.

use std::time::Instant;

use smallvec::SmallVec;

use super::filters::Filter;
use super::{
    AgentState, FrameworkId, Generations, Holder, Notice, OfferError, OfferId, OfferKey, Rescind,
    RescindCause,
};
use crate::Resources;

/// An outstanding offer or, once `claimed`, a claim.
#[derive(Debug, Clone)]
pub(crate) struct Offered {
    pub(crate) key: OfferKey,
    pub(crate) holder: Holder,
    pub(crate) round: u64,
    pub(crate) since: Instant,
    pub(crate) claimed: bool,
    pub(crate) resources: Resources,
}

/// The round that commits grants, and the snapshot that it planned them on.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Commit {
    pub(crate) round: u64,
    pub(crate) now: Instant,
    pub(crate) planned_on: u64,
}

impl AgentState {
    /// Turns a grant into an offer, unless the agent changed since the plan in a way that forbids it.
    #[inline]
    pub(crate) fn offer(
        &mut self,
        commit: Commit,
        holder: Holder,
        generation: u64,
        bag: &Resources,
    ) -> Option<OfferKey> {
        let revocable = bag.has_revocable();
        let still_granted = || {
            !self.has_reset_since(commit.planned_on, revocable)
                && self
                    .filters
                    .blocks(holder, generation, bag, commit.now)
                    .is_none()
                && self.free().contains(bag)
        };
        if self.seq != commit.planned_on + 1 && !still_granted() {
            return None;
        }
        let key = OfferKey::new(self.seq, self.offers.len(), revocable);
        self.offers.push(Offered {
            key,
            holder,
            round: commit.round,
            since: commit.now,
            claimed: false,
            resources: bag.clone(),
        });
        Some(key)
    }

    fn has_reset_since(&self, seq: u64, revocable: bool) -> bool {
        seq < self.profile.reset || revocable && seq < self.profile.revocable_reset
    }

    /// Why an offer or claim is not in this snapshot. `revocable_at` is the swap that made a claim
    /// of revocable resources, which its first offer need not have held.
    #[cold]
    pub(crate) fn judge_absent(&self, offer: OfferId, revocable_at: Option<u64>) -> OfferError {
        let (offered, current) = (offer.version, self.published_version());
        let stale = offered.epoch != current.epoch
            || self.has_reset_since(offered.seq, offer.key().is_revocable())
            || revocable_at.is_some_and(|seq| self.has_reset_since(seq, true))
            || self.profile.displaced.contains(&offer.key());
        if stale {
            OfferError::Stale {
                offer,
                offered,
                current,
            }
        } else {
            OfferError::NotOutstanding(offer)
        }
    }

    #[inline]
    fn position(&self, offer: OfferId, claimed: bool) -> Option<usize> {
        let is_it = |each: &Offered| each.key == offer.key() && each.claimed == claimed;
        let at = self.offers.iter().position(is_it)?;
        (offer.version.epoch == self.profile.epoch).then_some(at)
    }

    /// Takes an outstanding offer of `framework` out of the snapshot.
    #[inline]
    pub(crate) fn take_offer(
        &mut self,
        framework: FrameworkId,
        offer: OfferId,
    ) -> Result<Offered, OfferError> {
        match self.position(offer, false) {
            None => Err(self.judge_absent(offer, None)),
            Some(at) if self.offers[at].holder.framework != framework => {
                Err(OfferError::NotYours(offer))
            }
            Some(at) => Ok(self.offers.remove(at)),
        }
    }

    /// Takes several out, as one pool under the key of the first.
    pub(crate) fn take_offers(
        &mut self,
        framework: FrameworkId,
        first: OfferId,
        others: &[OfferId],
    ) -> Result<Offered, OfferError> {
        let mut pool = self.take_offer(framework, first)?;
        for (index, &offer) in others.iter().enumerate() {
            if offer == first || others[..index].contains(&offer) {
                return Err(OfferError::Repeated(offer));
            }
            if offer.slot != first.slot {
                return Err(OfferError::Mixed(first, offer));
            }
            let taken = self.take_offer(framework, offer)?;
            if taken.holder != pool.holder {
                return Err(OfferError::Mixed(first, offer));
            }
            pool.resources += &taken.resources;
        }
        Ok(pool)
    }

    /// Puts a pool back as a claim.
    pub(crate) fn claim(&mut self, pool: Offered) {
        self.offers.push(Offered {
            claimed: true,
            ..pool
        });
    }

    /// Takes out the claim that is under the id of `offer`, unless the allocator has ended it.
    pub(crate) fn take_claim(&mut self, offer: OfferId) -> Option<Offered> {
        let at = self.position(offer, true)?;
        Some(self.offers.remove(at))
    }

    /// Keeps `refused` from its holder until then.
    pub(crate) fn refuse(
        &mut self,
        (holder, generation): (Holder, u64),
        refused: Resources,
        (now, until): (Instant, Instant),
        generations: impl Generations,
    ) {
        if !refused.is_empty() {
            let filter = Filter {
                holder,
                generation,
                until,
                refused,
            };
            self.filters.add(filter, now, generations);
        }
    }

    pub(crate) fn rescind(
        &mut self,
        offer: OfferId,
        notices: &mut Vec<Notice>,
    ) -> Result<(), OfferError> {
        self.position(offer, false)
            .ok_or_else(|| self.judge_absent(offer, None))?;
        self.end_offers(
            |each| each.key == offer.key(),
            RescindCause::Requested,
            notices,
        );
        Ok(())
    }

    /// Frees the offers and claims that `doomed` picks. A claim's owner learns of it at commit.
    pub(crate) fn end_offers(
        &mut self,
        doomed: impl Fn(&Offered) -> bool,
        cause: RescindCause,
        notices: &mut Vec<Notice>,
    ) -> SmallVec<[Offered; 1]> {
        let ended: SmallVec<_>;
        (ended, self.offers) = self.offers.drain(..).partition(doomed);
        for offer in ended.iter().filter(|offer: &&Offered| !offer.claimed) {
            let rescind = Rescind {
                offer: self.profile.offer_id(offer.key),
                framework: offer.holder.framework,
                agent: self.profile.id,
                version: self.version(),
                cause,
            };
            notices.push(Notice::Rescind {
                round: offer.round,
                rescind,
            });
        }
        ended
    }

    /// Ends an offer that an operation takes resources from, and remembers it as stale.
    pub(super) fn displace(&mut self, key: OfferKey, notices: &mut Vec<Notice>) {
        const REMEMBERED: usize = 64;
        self.end_offers(|each| each.key == key, RescindCause::Operation, notices);
        let displaced = &mut self.profile_mut().displaced;
        if displaced.len() == REMEMBERED {
            displaced.remove(0);
        }
        displaced.push(key);
    }
}
