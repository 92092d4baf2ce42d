//! What the ledger last saw of each agent, and how a newer snapshot differs from that.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::gates::Gates;
use super::{Admission, ones};
use crate::Resources;
use crate::agent::{AgentState, Filters, Held, Holdings, Profile};

/// An offer, a claim or a planned grant.
#[derive(Debug, Clone)]
pub(crate) struct Grant {
    pub(crate) seat: u32,
    pub(crate) resources: Resources,
}

/// The books always add up to these views, whatever has become of the snapshots since.
#[derive(Debug, Clone)]
#[repr(C)] // The planner's fields come first.
pub(crate) struct AgentView {
    pub(crate) free: Resources,
    pub(crate) offers: SmallVec<[Grant; 1]>,
    /// The offers from here on are the running round's, and not yet committed.
    pub(crate) planned_from: u32,
    pub(crate) slot: u32,
    pub(super) gates: Gates,
    pub(super) filters: Filters,
    /// When the first filter that was in a grant's way ends.
    pub(super) wake_at: Option<Instant>,
    pub(crate) seq: u64,
    pub(crate) profile: Arc<Profile>,
    holdings: Option<Arc<Holdings>>,
}

/// What the books must take in, for them to match refreshed views.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub(super) holds: Vec<HoldChange>,
    /// Each an old and a new total.
    pub(super) totals: Vec<[Resources; 2]>,
    /// Each an old and a new free bag, one of which has revocable resources.
    pub(super) free: Vec<[Resources; 2]>,
    /// Agents that have planned maintenance, or just had.
    pub(crate) draining: Vec<(u32, bool)>,
}

impl Changes {
    pub(crate) fn with_capacity(holds: usize) -> Self {
        Self {
            holds: Vec::with_capacity(holds),
            ..Self::default()
        }
    }
}

#[derive(Debug)]
pub(super) struct HoldChange {
    pub(super) agent: u32,
    pub(super) seat: u32,
    pub(super) sign: i8,
    pub(super) resources: Resources,
}

impl AgentView {
    /// A view of a new agent's total. What it holds comes in with the first [`Self::refresh`].
    pub(crate) fn new(agent: &AgentState, rules: &Admission, changes: &mut Changes) -> Self {
        changes
            .totals
            .push([Resources::new(), agent.profile.total.clone()]);
        Self {
            free: Resources::new(),
            offers: SmallVec::new(),
            planned_from: 0,
            slot: agent.profile.id.slot,
            gates: Gates::before(&agent.profile, rules),
            filters: Filters::default(),
            wake_at: None,
            seq: agent.seq,
            profile: Arc::clone(&agent.profile),
            holdings: None,
        }
    }

    pub(crate) fn readmit(&mut self, rules: &Admission) {
        self.gates = Gates::before(&self.profile, rules);
    }

    #[inline]
    pub(crate) fn refresh(&mut self, agent: &AgentState, rules: &Admission, changes: &mut Changes) {
        let was_draining = self.profile.maintenance.is_some();
        if !Arc::ptr_eq(&self.profile, &agent.profile) {
            let old = std::mem::replace(&mut self.profile, Arc::clone(&agent.profile));
            if old.total != self.profile.total {
                changes
                    .totals
                    .push([old.total.clone(), self.profile.total.clone()]);
            }
            self.readmit(rules);
        }
        if was_draining || self.profile.maintenance.is_some() {
            changes
                .draining
                .push((self.slot, self.profile.maintenance.is_some()));
        }
        if self.holdings.as_ref().map(Arc::as_ptr) != agent.holdings.as_ref().map(Arc::as_ptr) {
            self.refresh_holdings(agent, changes);
        }
        self.refresh_offers(agent, changes);
        let was_free = std::mem::replace(&mut self.free, agent.free());
        if was_free.has_revocable() || self.free.has_revocable() {
            changes.free.push([was_free, self.free.clone()]);
        }
        self.filters.clone_from(&agent.filters);
        (self.seq, self.wake_at) = (agent.seq, None);
    }

    fn refresh_holdings(&mut self, agent: &AgentState, changes: &mut Changes) {
        let (old, none) = (self.holdings.take(), Holdings::default());
        let old = old.as_deref().unwrap_or(&none);
        let new = agent.holdings.as_deref().unwrap_or(&none);
        for (these, those, sign) in [(old, new, -1), (new, old, 1)] {
            these.each_not_in(those, &mut |held| {
                let (seat, resources) = (held.holder.seat.slot, held.resources.clone());
                changes.holds.push(HoldChange {
                    agent: self.slot,
                    seat,
                    sign,
                    resources,
                });
            });
        }
        self.holdings.clone_from(&agent.holdings);
    }

    #[inline]
    fn refresh_offers(&mut self, agent: &AgentState, changes: &mut Changes) {
        let pairs = self.offers.iter().zip(&agent.offers);
        let same = pairs.take_while(|(old, new)| {
            old.seat == new.holder.seat.slot && old.resources == new.resources
        });
        let kept = same.count();
        while self.offers.len() > kept
            && let Some(Grant { seat, resources }) = self.offers.pop()
        {
            changes.holds.push(HoldChange {
                agent: self.slot,
                seat,
                sign: -1,
                resources,
            });
        }
        if self.offers.spilled() && agent.offers.len() <= self.offers.inline_size() {
            // Or an agent that once had two offers would cost a cache miss more for ever.
            self.offers.shrink_to_fit();
        }
        for offer in &agent.offers[kept..] {
            let (seat, resources) = (offer.holder.seat.slot, offer.resources.clone());
            self.offers.push(Grant {
                seat,
                resources: resources.clone(),
            });
            changes.holds.push(HoldChange {
                agent: self.slot,
                seat,
                sign: 1,
                resources,
            });
        }
        self.planned_from = self.offers.len() as u32;
    }

    #[inline]
    pub(crate) fn planned(&self) -> &[Grant] {
        &self.offers[self.planned_from as usize..]
    }

    pub(crate) fn holds(&self) -> impl Iterator<Item = &Held> {
        let all = self.holdings.iter().flat_map(|holdings| holdings.iter());
        all.map(|(_, held)| held)
    }
}

/// The views by slot, in blocks of 64 that match the words of the bitmaps.
#[derive(Debug, Clone, Default)]
pub(crate) struct Views(Vec<Vec<AgentView>>);

impl Views {
    pub(crate) fn len(&self) -> usize {
        self.0
            .last()
            .map_or(0, |last| (self.0.len() - 1) * 64 + last.len())
    }

    pub(crate) fn push(&mut self, view: AgentView) {
        match self.0.last_mut().filter(|last| last.len() < 64) {
            Some(last) => last.push(view),
            None => self.0.push(vec![view]),
        }
    }

    pub(crate) fn get(&self, slot: u32) -> &AgentView {
        &self.0[slot as usize / 64][slot as usize % 64]
    }

    pub(crate) fn get_mut(&mut self, slot: u32) -> &mut AgentView {
        &mut self.0[slot as usize / 64][slot as usize % 64]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &AgentView> {
        self.0.iter().flatten()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut AgentView> {
        self.0.iter_mut().flatten()
    }

    /// The views whose bits are set. Each word comes with its index, in ascending order.
    pub(crate) fn select(&mut self, words: &[(usize, u64)]) -> Vec<&mut AgentView> {
        let count = words
            .iter()
            .map(|(_, bits)| bits.count_ones() as usize)
            .sum();
        let mut selected = Vec::with_capacity(count);
        let (mut blocks, mut next_word) = (self.0.iter_mut(), 0);
        for &(word, bits) in words {
            let Some(block) = blocks.nth(word - next_word) else {
                break;
            };
            next_word = word + 1;
            if bits == u64::MAX {
                selected.extend(block);
                continue;
            }
            let (mut views, mut next_bit) = (block.iter_mut(), 0);
            for bit in ones(bits) {
                selected.extend(views.nth(bit - next_bit));
                next_bit = bit + 1;
            }
        }
        selected
    }
}
