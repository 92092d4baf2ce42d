//! Agents in order of preference, with a way to skip those that are too small.
//!
//! It is a B-tree in which each branch also knows the greatest [`Extent`] below it. A search goes
//! through the agents in order, and leaves out every branch where nothing could fit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::Extent;
use crate::agent::AgentIndex;
use crate::index::{IdMap, TableIndex};
use crate::prefetch::prefetch;

/// A node with more entries than this is split.
const WIDTH: usize = 16;

/// An agent's place in the order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) score: u64,
    pub(crate) tie: u32,
    pub(crate) agent: AgentIndex,
}

impl Key {
    /// It sorts the same, and is compared without a branch.
    #[inline]
    fn as_number(self) -> u128 {
        u128::from(self.score) << 64 | u128::from(self.tie) << 32 | u128::from(self.agent.0)
    }
}

/// In a leaf, each entry is an agent. In a branch, each stands for the child in the same place: no
/// key below it is less than its own, and no extent greater.
#[derive(Debug, Default)]
struct Node {
    entries: Vec<(Key, Extent)>,
    children: Vec<Node>,
}

impl Node {
    fn summary(&self) -> (Key, Extent) {
        let extents = self.entries.iter().map(|(_, extent)| *extent);
        (
            self.entries[0].0,
            extents.fold(Extent::default(), Extent::max),
        )
    }

    /// How many entries are not after `key`.
    #[inline]
    fn rank(&self, key: Key) -> usize {
        // Bisection would wait for one cache miss after another. Here they overlap.
        let key = key.as_number();
        self.entries
            .iter()
            .filter(|(each, _)| each.as_number() <= key)
            .count()
    }

    /// Returns its upper half if it had to split.
    fn insert(&mut self, key: Key, extent: Extent) -> Option<Self> {
        let rank = self.rank(key);
        if self.children.is_empty() {
            self.entries.insert(rank, (key, extent));
        } else {
            let at = rank.saturating_sub(1);
            self.entries[at] = (self.entries[at].0.min(key), self.entries[at].1.max(extent));
            let upper = self.children[at].insert(key, extent)?;
            self.entries[at] = self.children[at].summary();
            self.entries.insert(at + 1, upper.summary());
            self.children.insert(at + 1, upper);
        }
        (self.entries.len() > WIDTH).then(|| Self {
            entries: self.entries.split_off(WIDTH / 2),
            children: self
                .children
                .split_off((WIDTH / 2).min(self.children.len())),
        })
    }

    /// Returns whether its own summary may have changed. Nodes are not merged, only dropped when empty.
    fn remove(&mut self, key: Key, extent: &Extent) -> bool {
        let at = self.rank(key) - 1;
        if let Some(child) = self.children.get_mut(at) {
            if !child.remove(key, extent) {
                return false;
            }
            if !child.entries.is_empty() {
                let (_, most) = &mut self.entries[at];
                if !most.is_reached_by(extent) {
                    return false;
                }
                let (_, left) = child.summary();
                return std::mem::replace(most, left) != left;
            }
            self.children.remove(at);
        }
        self.entries.remove(at);
        true
    }

    fn search<T>(
        &self,
        wanted: &Extent,
        visit: &mut impl FnMut(AgentIndex) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        for (at, (key, extent)) in self.entries.iter().enumerate() {
            if extent.covers(wanted) {
                match self.children.get(at) {
                    Some(child) => child.search(wanted, visit)?,
                    None => visit(key.agent)?,
                }
            }
        }
        ControlFlow::Continue(())
    }
}

type Entry = (Key, Extent);

/// How an index finds an agent's entry: by hashing if it has few agents, and by slot if it has all.
pub(crate) trait Filed: Default {
    fn entry_of(&self, agent: AgentIndex) -> Option<Entry>;
    fn replace(&mut self, agent: AgentIndex, entry: Option<Entry>) -> Option<Entry>;
}

impl Filed for IdMap<AgentIndex, Entry> {
    #[inline]
    fn entry_of(&self, agent: AgentIndex) -> Option<Entry> {
        self.get(&agent).copied()
    }

    #[inline]
    fn replace(&mut self, agent: AgentIndex, entry: Option<Entry>) -> Option<Entry> {
        match entry {
            Some(entry) => self.insert(agent, entry),
            None if self.is_empty() => None,
            None => self.remove(&agent),
        }
    }
}

impl Filed for Vec<Option<Entry>> {
    #[inline]
    fn entry_of(&self, agent: AgentIndex) -> Option<Entry> {
        *self.get(agent.get())?
    }

    #[inline]
    fn replace(&mut self, agent: AgentIndex, entry: Option<Entry>) -> Option<Entry> {
        if self.len() <= agent.get() {
            self.resize(agent.get() + 1, None);
        }
        std::mem::replace(&mut self[agent.get()], entry)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Index<Entries = IdMap<AgentIndex, Entry>> {
    root: Node,
    filed: Entries,
}

pub(super) type IndexOfAll = Index<Vec<Option<Entry>>>;

impl IndexOfAll {
    /// Starts loading what [`Self::set`] reads first.
    #[inline]
    pub(super) fn prefetch(&self, agent: AgentIndex) {
        self.filed
            .get(agent.get())
            .inspect(|entry| prefetch(*entry));
    }
}

impl<Entries: Filed> Index<Entries> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.root.entries.is_empty()
    }

    pub(crate) fn get(&self, agent: AgentIndex) -> Option<Entry> {
        self.filed.entry_of(agent)
    }

    /// Whether an agent is filed with an extent that covers `wanted`.
    pub(crate) fn has(&self, agent: AgentIndex, wanted: &Extent) -> bool {
        self.get(agent)
            .is_some_and(|(_, extent)| extent.covers(wanted))
    }

    /// Those of a few agents whose extent covers `wanted`, in order.
    pub(crate) fn among(
        &self,
        agents: &[AgentIndex],
        wanted: &Extent,
    ) -> impl Iterator<Item = AgentIndex> {
        let filed = agents.iter().filter_map(|&agent| self.get(agent));
        let mut keys: SmallVec<[Key; 4]> = filed
            .filter(|(_, extent)| extent.covers(wanted))
            .map(|(key, _)| key)
            .collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| key.agent)
    }

    /// Files an agent afresh, or with `None` takes it out.
    pub(crate) fn set(&mut self, agent: AgentIndex, entry: Option<Entry>) {
        let old = self.filed.replace(agent, entry);
        if old == entry {
            return;
        }
        if let Some((key, extent)) = old {
            self.root.remove(key, &extent);
        }
        while self.root.children.len() == 1 {
            self.root = self.root.children.remove(0);
        }
        if let Some(upper) = entry.and_then(|(key, extent)| self.root.insert(key, extent)) {
            let children = vec![std::mem::take(&mut self.root), upper];
            self.root = Node {
                entries: children.iter().map(Node::summary).collect(),
                children,
            };
        }
    }

    /// False if a search would surely visit nobody. It reads only the top of the tree.
    #[inline]
    pub(crate) fn may_have(&self, wanted: &Extent) -> bool {
        self.root
            .entries
            .iter()
            .any(|(_, extent)| extent.covers(wanted))
    }

    /// The least extent that covers every agent's.
    pub(crate) fn most(&self) -> Option<Extent> {
        (!self.is_empty()).then(|| self.root.summary().1)
    }

    /// The agents by how much they lack of any of `wanted`, and then in order.
    ///
    /// No agent below a branch lacks less than the branch's own extent does. So it opens only the branches
    /// that could have the next one.
    pub(crate) fn nearest<'i>(&'i self, wanted: &'i [Extent]) -> impl Iterator<Item = AgentIndex> {
        let mut branches = vec![&self.root];
        let mut heap = BinaryHeap::from([Reverse((0, Key::default(), Some(0)))]);
        std::iter::from_fn(move || {
            loop {
                let Reverse((_, key, branch)) = heap.pop()?;
                let Some(node) = branch.map(|branch: usize| branches[branch]) else {
                    return Some(key.agent);
                };
                for (at, (key, extent)) in node.entries.iter().enumerate() {
                    let distance = wanted.iter().map(|wanted| extent.distance(wanted)).min();
                    let branch = node.children.get(at).map(|child| {
                        branches.push(child);
                        branches.len() - 1
                    });
                    heap.push(Reverse((distance.unwrap_or(0), *key, branch)));
                }
            }
        })
    }

    /// Visits in order the agents whose extent covers `wanted`, until `visit` breaks.
    #[inline]
    pub(crate) fn search<T>(
        &self,
        wanted: &Extent,
        mut visit: impl FnMut(AgentIndex) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        self.root.search(wanted, &mut visit)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::policy::agent_order::mix;
    use crate::policy::placement::Room;
    use crate::resources::{Ranges, Resources};

    #[test]
    fn a_search_finds_what_a_pass_over_all_agents_would() {
        const SEED: u64 = 7;
        println!("seed {SEED}");
        let extent = |bits: u64| {
            let bag = Resources::from_inline(
                [bits as i64 & 15, bits as i64 >> 4 & 15, 0, 0],
                Ranges::new(),
            );
            Extent::of_room(
                &Room {
                    bag,
                    ..Room::default()
                },
                |_| true,
            )
        };
        let (mut index, mut plain) = (IndexOfAll::default(), BTreeMap::new());
        for step in 0..30_000 {
            let bits = mix(SEED, step);
            let agent = AgentIndex((bits >> 32) as u32 % 1500);
            // It grows to three levels, and then shrinks to nothing.
            let entry = (bits >> 8 & 255 > step / 80).then(|| {
                (
                    Key {
                        score: bits >> 16 & 63,
                        tie: 0,
                        agent,
                    },
                    extent(bits),
                )
            });
            index.set(agent, entry);
            plain.insert(agent, entry);
            if step % 50 == 0 {
                let (wanted, mut found) = (extent(bits >> 24), Vec::new());
                let _ = index.search(&wanted, |agent| {
                    found.push(agent);
                    ControlFlow::<()>::Continue(())
                });
                let fitting = plain
                    .values()
                    .flatten()
                    .filter(|(_, extent)| extent.covers(&wanted));
                let mut expected: Vec<Key> = fitting.map(|(key, _)| *key).collect();
                expected.sort();
                assert!(
                    expected.iter().map(|key| key.agent).eq(found),
                    "step {step}"
                );
                let mut by_distance: Vec<_> = plain
                    .values()
                    .flatten()
                    .map(|(key, extent)| (extent.distance(&wanted), *key))
                    .collect();
                by_distance.sort();
                assert!(
                    by_distance
                        .iter()
                        .map(|(_, key)| key.agent)
                        .eq(index.nearest(&[wanted])),
                    "step {step}"
                );
            }
        }
    }
}
