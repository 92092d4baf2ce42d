//! The scan stage: what the ledger last saw of each agent, and how a newer snapshot differs.
//!
//! The books always add up to the views, whatever has become of the snapshots since. A scan
//! refreshes the views of changed agents in parallel, and lists the [`Changes`] for the books. A
//! round's own offers get into the views the same way, by the next scan, if they are still there.

mod changes;
mod view;

use std::ops::{Index, IndexMut};

pub(crate) use self::changes::{Changes, RankChange};
pub(crate) use self::view::{AgentView, Scan};
use crate::agent::AgentIndex;
use crate::index::TableIndex;

/// The views by slot, in blocks of 64 that match the words of the bitmaps.
#[derive(Debug, Default)]
pub(crate) struct Views(Vec<Vec<AgentView>>);

/// Some of the views in one block, for one thread to work on.
#[derive(Debug)]
pub(crate) struct Selection<'a> {
    pub(crate) bits: u64,
    pub(crate) views: &'a mut [AgentView],
}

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

    pub(crate) fn iter(&self) -> impl Iterator<Item = &AgentView> {
        self.0.iter().flatten()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut AgentView> {
        self.0.iter_mut().flatten()
    }

    /// Lends out the views whose bits are set. The blocks must be in ascending order.
    pub(crate) fn select(&mut self, blocks: &[(usize, u64)]) -> Vec<Selection<'_>> {
        let (mut all, mut next) = (self.0.iter_mut(), 0);
        let selected = blocks.iter().map_while(|&(block, bits)| {
            let views = all.nth(block - std::mem::replace(&mut next, block + 1))?;
            Some(Selection { bits, views })
        });
        selected.collect()
    }
}

impl Index<AgentIndex> for Views {
    type Output = AgentView;

    #[inline]
    fn index(&self, agent: AgentIndex) -> &AgentView {
        &self.0[agent.get() / 64][agent.get() % 64]
    }
}

impl IndexMut<AgentIndex> for Views {
    fn index_mut(&mut self, agent: AgentIndex) -> &mut AgentView {
        &mut self.0[agent.get() / 64][agent.get() % 64]
    }
}
