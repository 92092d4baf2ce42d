//! Which agents the next round has to look at. The rest cost it nothing.

use std::time::Instant;

use super::{AgentView, Candidate, Views};

/// The places of the set bits, lowest first.
#[inline]
pub(crate) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(place)
    })
}

/// One bit in each mask for each of 64 agents.
#[derive(Debug, Clone, Copy, Default)]
struct Block {
    /// Changed since its last visit.
    awake: u64,
    /// Has free resources that nobody took.
    parked: u64,
    /// Parked, and quota was among the reasons.
    cut: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Parking {
    blocks: Vec<Block>,
    /// No agent of each block has an earlier `wake_at`. This replaces a timer queue, and cannot grow.
    wake_at: Vec<Option<Instant>>,
    next_wake: Option<Instant>,
}

pub(crate) fn earlier(left: Option<Instant>, right: Option<Instant>) -> Option<Instant> {
    left.into_iter().chain(right).min()
}

impl Parking {
    pub(crate) fn wake(&mut self, word: usize, bits: u64) {
        if word >= self.blocks.len() {
            self.blocks.resize_with(word + 1, Block::default);
            self.wake_at.resize(word + 1, None);
        }
        self.blocks[word].awake |= bits;
    }

    pub(crate) fn next_wake(&self) -> Option<Instant> {
        self.next_wake
    }

    fn wake_expired(&mut self, views: &mut Views, now: Instant) {
        self.next_wake = None;
        for (word, (block, wake_at)) in self.blocks.iter_mut().zip(&mut self.wake_at).enumerate() {
            if wake_at.take_if(|at| *at <= now).is_some() {
                for bit in ones(block.parked) {
                    let view = views.get_mut((word * 64 + bit) as u32);
                    block.awake |=
                        u64::from(view.wake_at.take_if(|at| *at <= now).is_some()) << bit;
                    *wake_at = earlier(*wake_at, view.wake_at);
                }
            }
            self.next_wake = earlier(self.next_wake, *wake_at);
        }
    }

    /// The agents to visit, in order of slot. With `retrying`, that includes every parked one.
    pub(crate) fn take_candidates<'a>(
        &mut self,
        views: &'a mut Views,
        now: Instant,
        (retrying, sums_changed): (bool, bool),
    ) -> Vec<Candidate<'a>> {
        if self.next_wake.is_some_and(|at| at <= now) {
            self.wake_expired(views, now);
        }
        // Any grant of this round moves the quota figures too.
        let busy = retrying || sums_changed || self.blocks.iter().any(|block| block.awake != 0);
        if !busy {
            return Vec::new();
        }
        let (mut words, mut only_retry) = (Vec::new(), Vec::new());
        for (word, block) in self.blocks.iter_mut().enumerate() {
            let for_everyone = block.awake | block.cut;
            let visited = for_everyone | if retrying { block.parked } else { 0 };
            if visited != 0 {
                *block = Block {
                    parked: block.parked & !visited,
                    ..Block::default()
                };
                words.push((word, visited));
                let agents = ones(visited)
                    .map(|bit| ((word * 64 + bit) as u32, for_everyone >> bit & 1 == 0));
                only_retry.extend(agents);
            }
        }
        let selected = views.select(&words).into_iter().zip(only_retry);
        selected
            .map(|(view, (slot, only_retry))| Candidate {
                view,
                slot,
                only_retry,
            })
            .collect()
    }

    /// Files an agent after its visit. `cut` says that quota may have kept something from someone.
    #[inline]
    pub(super) fn park(&mut self, view: &AgentView, cut: bool) {
        let (word, bit) = (view.slot as usize / 64, view.slot % 64);
        self.blocks[word].parked |= 1 << bit;
        self.blocks[word].cut |= u64::from(cut) << bit;
        if view.wake_at.is_some() {
            self.wake_at[word] = earlier(self.wake_at[word], view.wake_at);
            self.next_wake = earlier(self.next_wake, view.wake_at);
        }
    }
}
