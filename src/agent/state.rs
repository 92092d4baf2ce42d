//! The snapshot itself, and the changes that concern the agent as a whole.

use std::sync::Arc;

use smallvec::SmallVec;

use super::log::Log;
use super::maintenance::Maintenance;
use super::offers::RecentRescinds;
use super::{
    AgentId, AgentInfo, AgentSpec, AgentVersion, DeviceAmounts, Ending, Epoch, Filters, HoldId,
    Holdings, Notice, OfferId, OfferKey, Offered, RescindCause, gpus,
};
use crate::prefetch::{prefetch, prefetch_counted};
use crate::resources::Resources;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Active,
    Deactivated,
    /// The slot keeps this last snapshot, to judge the offer ids that still arrive.
    Removed,
}

/// The part of a snapshot that offers and tasks leave alone, so that swaps can share it.
#[derive(Debug, Clone)]
#[repr(C)] // What every call reads shares a cache line with the reference count.
pub(crate) struct Profile {
    pub(crate) epoch: Epoch,
    pub(crate) id: AgentId,
    /// Every offer from before this swap is stale.
    pub(super) reset: u64,
    /// So is every offer of revocable resources from before this one.
    pub(super) revocable_reset: u64,
    pub(crate) status: Status,
    pub(crate) shares_gpus: bool,
    pub(crate) total: Resources,
    pub(crate) name: Arc<str>,
    pub(crate) info: Arc<AgentInfo>,
    /// The latest offers that an operation took resources from, which are stale one by one.
    pub(super) displaced: Vec<OfferKey>,
    pub(crate) rescinds: RecentRescinds,
    pub(crate) log: Log,
    pub(crate) maintenance: Option<Box<Maintenance>>,
}

impl Profile {
    pub(crate) fn hold_id(&self, serial: u64) -> HoldId {
        let (epoch, slot) = (self.epoch, self.id.slot);
        HoldId {
            epoch,
            slot,
            serial,
        }
    }

    pub(crate) fn offer_id(&self, OfferKey { seq, mark }: OfferKey) -> OfferId {
        let (epoch, slot) = (self.epoch, self.id.slot);
        let version = AgentVersion { epoch, seq };
        OfferId {
            version,
            slot,
            mark,
            ending: Ending::Unknown,
        }
    }
}

/// Everything about one agent that must change together.
#[derive(Debug)]
pub(crate) struct AgentState {
    pub(crate) seq: u64,
    pub(crate) profile: Arc<Profile>,
    pub(crate) holdings: Option<Arc<Holdings>>,
    /// The total less the holdings, with one copy of every shared volume.
    unused: Resources,
    /// Outstanding offers and claims.
    pub(crate) offers: SmallVec<[Offered; 1]>,
    pub(crate) filters: Filters,
}

const _: () = assert!(
    size_of::<AgentState>() <= 256,
    "a snapshot should fit four cache lines"
);

impl Clone for AgentState {
    fn clone(&self) -> Self {
        Self {
            seq: self.seq,
            profile: Arc::clone(&self.profile),
            holdings: self.holdings.clone(),
            unused: self.unused.clone(),
            offers: self.offers.clone(),
            filters: self.filters.clone(),
        }
    }

    /// Every swap does this. Derived, it would build the copy on the stack and then move it.
    #[inline]
    fn clone_from(&mut self, source: &Self) {
        let Self {
            seq,
            profile,
            holdings,
            unused,
            offers,
            filters,
        } = source;
        source.prefetch_shared_parts();
        self.seq = *seq;
        self.profile.clone_from(profile);
        self.holdings.clone_from(holdings);
        self.unused = unused.clone();
        self.offers = SmallVec::new();
        offers
            .iter()
            .for_each(|offer| self.offers.push(offer.clone()));
        self.filters.clone_from(filters);
    }
}

impl AgentState {
    /// The first snapshot of an epoch, without the usage of `spec`.
    pub(crate) fn new(id: AgentId, epoch: Epoch, spec: &AgentSpec) -> Self {
        let info = spec.info.clone();
        let profile = Profile {
            epoch,
            id,
            reset: 0,
            revocable_reset: 0,
            status: if spec.active {
                Status::Active
            } else {
                Status::Deactivated
            },
            shares_gpus: spec.shares_gpus,
            total: spec.total.clone(),
            name: Arc::clone(&spec.name),
            info: Arc::new(info.unwrap_or_else(|| AgentInfo::new(&spec.name))),
            displaced: Vec::new(),
            rescinds: RecentRescinds::default(),
            log: Log::default(),
            maintenance: spec.unavailability.map(Maintenance::new),
        };
        Self {
            seq: 0,
            profile: Arc::new(profile),
            holdings: None,
            unused: spec.total.clone(),
            offers: SmallVec::new(),
            filters: Filters::default(),
        }
    }

    /// A copy raises the reference count of each part that it shares, with an instruction that waits
    /// for its cache miss. This lets those misses overlap.
    #[inline]
    pub(crate) fn prefetch_shared_parts(&self) {
        prefetch_counted(&self.profile);
        if let Some(holdings) = &self.holdings {
            prefetch_counted(holdings);
            prefetch::<Holdings>(holdings);
            prefetch(&self.profile.total);
        }
        self.filters.prefetch_counts();
    }

    /// Makes a copy one version later, for a transition to edit.
    #[inline]
    pub(crate) fn into_successor(mut self: Box<Self>) -> Box<Self> {
        self.seq += 1;
        self
    }

    pub(crate) fn version(&self) -> AgentVersion {
        let (epoch, seq) = (self.profile.epoch, self.seq);
        AgentVersion { epoch, seq }
    }

    /// Within a transition, the version that it began from. A refusal never publishes the next.
    pub(super) fn published_version(&self) -> AgentVersion {
        let (epoch, seq) = (self.profile.epoch, self.seq - 1);
        AgentVersion { epoch, seq }
    }

    pub(crate) fn is(&self, agent: AgentId) -> bool {
        self.profile.id == agent && self.profile.status != Status::Removed
    }

    /// What is free or in offers.
    #[inline]
    pub(crate) fn unused(&self) -> &Resources {
        &self.unused
    }

    /// What nobody holds, and one copy of every shared volume.
    #[inline]
    pub(crate) fn free(&self) -> Resources {
        let mut free = self.unused.clone();
        for offer in &self.offers {
            take_unshared(&mut free, &offer.resources);
        }
        free
    }

    /// What nobody holds of each GPU, if the agent shares them.
    pub(crate) fn free_gpus(&self) -> Option<DeviceAmounts> {
        let total = self.profile.shares_gpus.then_some(&self.profile.total)?;
        let mut free = DeviceAmounts::untouched(gpus::device_count(total));
        let offered = self
            .offers
            .iter()
            .filter_map(|offer| offer.contents.as_ref());
        let running = self.holdings.iter().map(|holdings| &holdings.gpus);
        for held in running.chain(offered.map(|contents| &contents.gpus)) {
            free.subtract(held);
        }
        Some(free)
    }

    pub(super) fn profile_mut(&mut self) -> &mut Profile {
        Arc::make_mut(&mut self.profile)
    }

    pub(super) fn set_total(&mut self, total: Resources) {
        self.profile_mut().total = total;
        self.recount_unused();
    }

    pub(super) fn recount_unused(&mut self) {
        self.unused = self.profile.total.clone();
        if let Some(holdings) = &self.holdings {
            take_unshared(&mut self.unused, &holdings.used);
        }
    }

    /// Makes every offer and claim stale, and frees it.
    pub(crate) fn reset(&mut self, cause: RescindCause, notices: &mut Vec<Notice>) {
        self.profile_mut().reset = self.seq;
        self.end_offers(|_| true, cause, notices);
    }

    /// As [`Self::reset`], and ends the inverse offers too.
    pub(super) fn withdraw(&mut self, cause: RescindCause, notices: &mut Vec<Notice>) {
        self.reset(cause, notices);
        self.end_inverse_offers(|_| true, cause, notices);
    }

    pub(crate) fn set_active(&mut self, active: bool, notices: &mut Vec<Notice>) {
        if active == (self.profile.status == Status::Active) {
            return;
        }
        if active {
            self.profile_mut().status = Status::Active;
        } else {
            self.profile_mut().status = Status::Deactivated;
            self.withdraw(RescindCause::AgentDeactivated, notices);
        }
    }

    pub(crate) fn describe(&mut self, info: &Arc<AgentInfo>, notices: &mut Vec<Notice>) {
        if self.profile.info == *info {
            return;
        }
        if self.profile.info.attributes() != info.attributes() {
            self.filters = Filters::default();
            self.clear_inverse_filters();
        }
        self.profile_mut().info = Arc::clone(info);
        self.reset(RescindCause::AgentChanged, notices);
    }

    pub(crate) fn remove(&mut self, notices: &mut Vec<Notice>) {
        self.withdraw(RescindCause::AgentRemoved, notices);
        self.end_log(notices);
        let profile = self.profile_mut();
        profile.status = Status::Removed;
        profile.maintenance = None;
        self.holdings = None;
        self.filters = Filters::default();
        self.set_total(Resources::default());
    }

    /// Ends this epoch and begins that of `fresh`. Filters and planned maintenance carry over.
    pub(crate) fn register_again(&mut self, fresh: &Self, notices: &mut Vec<Notice>) {
        let (mut old, first_notice) = (std::mem::replace(self, fresh.clone()), notices.len());
        old.withdraw(RescindCause::AgentChanged, notices);
        old.end_log(notices);
        for notice in &mut notices[first_notice..] {
            notice.set_version(self.version());
        }
        if old.profile.info.attributes() == self.profile.info.attributes() {
            self.filters = old.filters.clone();
        }
        if self.profile.maintenance.is_none() {
            self.profile_mut().maintenance = old.profile.unavailability().map(Maintenance::new);
        }
    }
}

/// Holding a shared volume leaves it free for others.
#[inline]
fn take_unshared(from: &mut Resources, held: &Resources) {
    if held.has_shared() {
        *from -= &held.unshared();
    } else {
        *from -= held;
    }
}
