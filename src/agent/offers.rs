//! Offers and claims in a snapshot: making them, judging them and ending them.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::{
    AgentState, Contents, Ending, Fate, FrameworkId, Holder, MemberId, Notice, OfferError, OfferId,
    OfferKey, Rescind, RescindCause, TaskCopy,
};
use crate::resources::Resources;

/// The earlier half of the life of what is held. [`TaskStage`](super::TaskStage) is the later.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OfferStage {
    Offered,
    /// Accepted, while its operations wait for authorization.
    Claimed,
}

/// An outstanding offer or a claim.
#[derive(Debug, Clone)]
pub(crate) struct Offered {
    pub(crate) key: OfferKey,
    pub(crate) holder: Holder,
    pub(crate) round: u64,
    pub(crate) since: Instant,
    pub(crate) stage: OfferStage,
    pub(crate) resources: Resources,
    /// `None` for an open offer without shared GPUs.
    pub(crate) contents: Option<Arc<Contents>>,
}

impl Offered {
    #[inline]
    pub(crate) fn is_claimed(&self) -> bool {
        self.stage == OfferStage::Claimed
    }

    #[inline]
    pub(crate) fn is_requested(&self) -> bool {
        self.contents
            .as_ref()
            .is_some_and(|contents| !contents.copies.is_empty())
    }

    #[inline]
    pub(crate) fn copies(&self) -> &[TaskCopy] {
        self.contents
            .as_ref()
            .map_or(&[], |contents| &contents.copies)
    }

    /// Whether all of it is for preemptible tasks. A claim can pool such an offer with others.
    #[inline]
    pub(crate) fn is_preemptible(&self) -> bool {
        let copies = self.copies();
        let is_unmixed =
            || copies.iter().map(|copy| &copy.resources).sum::<Resources>() == self.resources;
        !copies.is_empty()
            && copies.iter().all(|copy| copy.request.rank.preemptible)
            && (!self.is_claimed() || is_unmixed())
    }

    /// The gangs whose minimum it has copies of, each by its framework and name.
    #[inline]
    pub(crate) fn gangs(&self) -> impl Iterator<Item = (FrameworkId, Arc<str>)> {
        let requests = self
            .contents
            .iter()
            .flat_map(|contents| contents.requests());
        requests.filter_map(|(request, _)| {
            Some((
                self.holder.framework,
                Arc::clone(request.rank.whole_gang()?),
            ))
        })
    }

    /// The last time at which it may be accepted, if it has one.
    #[inline]
    pub(crate) fn launch_by(&self) -> Option<Instant> {
        self.contents.as_ref()?.launch_by()
    }

    /// Tells its requests what became of its copies. Whoever takes an offer out of the snapshot for
    /// good calls this once, and only one swap can do that, so each copy comes back once.
    #[inline]
    pub(crate) fn report_copies(&self, fate: Fate, notices: &mut Vec<Notice>) {
        if let Some(contents) = self.contents.as_ref().filter(|_| self.is_requested()) {
            notices.push(Notice::Copies(Arc::clone(contents), fate));
        }
    }
}

/// The last few offers and claims that the allocator ended, so that errors can say why.
#[derive(Debug, Clone, Default)]
pub(crate) struct RecentRescinds {
    latest: Vec<(OfferKey, MemberId, RescindCause)>,
    /// How many there have been in this epoch.
    count: usize,
}

impl RecentRescinds {
    const REMEMBERED: usize = 8;

    fn push(&mut self, offer: &Offered, cause: RescindCause) {
        if self.latest.len() == Self::REMEMBERED {
            self.latest.remove(0);
        }
        self.latest.push((offer.key, offer.holder.member, cause));
        self.count += 1;
    }

    fn ending_of(&self, offer: OfferKey) -> Ending {
        match self.latest.iter().find(|(key, ..)| *key == offer) {
            Some(&(_, _, cause)) => Ending::Rescinded(cause),
            None if self.count == self.latest.len() => Ending::Answered,
            None => Ending::Unknown,
        }
    }

    /// Those that `older` does not have yet.
    pub(crate) fn since(&self, older: &Self) -> impl Iterator<Item = (MemberId, RescindCause)> {
        let added = self
            .latest
            .iter()
            .rev()
            .take(self.count.saturating_sub(older.count));
        added.map(|&(_, member, cause)| (member, cause))
    }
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
    /// `generation` is the member's, for judging its filters.
    #[inline]
    pub(crate) fn offer(
        &mut self,
        commit: Commit,
        (holder, generation): (Holder, u64),
        bag: &Resources,
        contents: Option<&Arc<Contents>>,
    ) -> Option<OfferKey> {
        let revocable = bag.has_revocable();
        let still_granted = || {
            let is_open = contents.is_none_or(|contents| contents.copies.is_empty());
            let filter = || {
                self.filters
                    .blocks(holder.member, generation, bag, commit.now)
            };
            let gpus = contents.zip(self.free_gpus());
            !(self.has_reset_since(commit.planned_on, revocable) || is_open && filter().is_some())
                && self.free().contains(bag)
                && gpus.is_none_or(|(contents, free)| free.contains(&contents.gpus))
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
            stage: OfferStage::Offered,
            resources: bag.clone(),
            contents: contents.cloned(),
        });
        Some(key)
    }

    /// Whether an offer made in swap `seq` would be stale by now.
    pub(crate) fn has_reset_since(&self, seq: u64, revocable: bool) -> bool {
        seq < self.profile.reset || revocable && seq < self.profile.revocable_reset
    }

    /// Why an offer or claim is not in this snapshot. `revocable_at` is the swap that made a claim
    /// of revocable resources, which its first offer need not have held.
    #[cold]
    pub(crate) fn judge_absent(&self, mut offer: OfferId, revocable_at: Option<u64>) -> OfferError {
        let (offered, current) = (offer.version, self.published_version());
        if offered.epoch == current.epoch && offered <= current {
            offer.ending = self.profile.rescinds.ending_of(offer.key());
        }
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
    fn position(&self, offer: OfferId, stage: OfferStage) -> Option<usize> {
        let is_it = |each: &Offered| each.key == offer.key() && each.stage == stage;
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
        match self.position(offer, OfferStage::Offered) {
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
            if let Some(contents) = &taken.contents {
                Arc::make_mut(pool.contents.get_or_insert_default()).join(contents);
            }
        }
        Ok(pool)
    }

    /// Puts a pool back as a claim.
    pub(crate) fn claim(&mut self, pool: Offered) {
        self.offers.push(Offered {
            stage: OfferStage::Claimed,
            ..pool
        });
    }

    /// Takes out the claim that is under the id of `offer`, unless the allocator has ended it.
    pub(crate) fn take_claim(&mut self, offer: OfferId) -> Option<Offered> {
        let at = self.position(offer, OfferStage::Claimed)?;
        Some(self.offers.remove(at))
    }

    pub(crate) fn rescind(
        &mut self,
        offer: OfferId,
        notices: &mut Vec<Notice>,
    ) -> Result<(), OfferError> {
        self.position(offer, OfferStage::Offered)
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
        let ended: SmallVec<[Offered; 1]>;
        (ended, self.offers) = self.offers.drain(..).partition(doomed);
        for offer in &ended {
            self.profile_mut().rescinds.push(offer, cause);
            offer.report_copies(Fate::Returned, notices);
            if offer.is_claimed() {
                continue;
            }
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
