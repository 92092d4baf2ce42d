//! Where the preemptible tasks are, and which of them form gangs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use crate::agent::{AgentIndex, FrameworkId, TaskStage};
use crate::index::{BitSet, indices};
use crate::policy::members::Members;
use crate::policy::placement::{Extent, Room};
use crate::policy::views::{AgentView, RankChange, Views};
use crate::resources::{Role, Sign};

/// A task, by its agent and its serial number there.
pub(super) type TaskKey = (AgentIndex, u64);

pub(super) type GangKey = (FrameworkId, Arc<str>);

/// The best that evicting on one agent could do. It lets a search skip most agents unread.
#[derive(Debug, Clone)]
pub(super) struct Summary {
    /// Of what is free together with all its preemptible tasks.
    pub(super) extent: Extent,
    /// `None` if some task is being evicted already, which costs nothing more.
    pub(super) lowest_priority: Option<i32>,
    pub(super) youngest: Option<Instant>,
    /// The most that one task has of each inline scalar.
    pub(super) largest: [i64; 4],
}

impl Summary {
    fn of(agent: &AgentView) -> Option<Self> {
        let (mut room, mut summary) = (Room::free_on(agent), None::<Self>);
        for (held, task) in agent
            .holds()
            .filter_map(|(_, held)| Some((held, held.preemptible()?)))
        {
            room.give_back(&Room::of_hold(held));
            let priority = (task.stage == TaskStage::Running).then_some(task.rank.priority);
            let first = Self {
                extent: Extent::default(),
                lowest_priority: priority,
                youngest: None,
                largest: [0; 4],
            };
            let summary = summary.get_or_insert(first);
            summary.lowest_priority = summary.lowest_priority.min(priority);
            summary.youngest = summary.youngest.max(task.launched);
            summary.largest = std::array::from_fn(|slot| {
                summary.largest[slot].max(held.resources.inline_scalars()[slot])
            });
        }
        summary.map(|summary| Self {
            extent: Extent::of_room(&room, |_| true),
            ..summary
        })
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Preemptible {
    /// How many each role has of each priority.
    by_role: HashMap<Role, BTreeMap<i32, usize>>,
    /// Every gang's tasks, preemptible or not.
    gangs: HashMap<GangKey, BTreeSet<TaskKey>>,
    being_evicted: BTreeSet<TaskKey>,
    /// They are brought up to date only when someone wants to evict.
    summaries: HashMap<AgentIndex, Summary>,
    outdated: BitSet<AgentIndex>,
}

fn update<T: Ord>(set: &mut BTreeSet<T>, item: T, sign: Sign) {
    match sign {
        Sign::Plus => set.insert(item),
        Sign::Minus => set.remove(&item),
    };
}

impl Preemptible {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.by_role.is_empty()
    }

    pub(super) fn has_lower(&self, role: &Role, priority: i32) -> bool {
        self.by_role
            .get(role)
            .and_then(BTreeMap::first_key_value)
            .is_some_and(|(&lowest, _)| lowest < priority)
    }

    pub(super) fn gang(&self, gang: &GangKey) -> impl Iterator<Item = TaskKey> {
        self.gangs.get(gang).into_iter().flatten().copied()
    }

    pub(super) fn being_evicted(&self) -> impl Iterator<Item = TaskKey> {
        self.being_evicted.iter().copied()
    }

    pub(super) fn note_scanned(&mut self, (block, bits): (usize, u64)) {
        self.outdated.insert_block(block, bits);
    }

    /// Returns whether it is a preemptible task of a lower priority than its role had.
    pub(super) fn apply(&mut self, change: &RankChange, members: &Members) -> bool {
        let (member, task, rank) = (
            &members[change.member],
            (change.agent, change.serial),
            &change.ranked.rank,
        );
        if let Some(gang) = &rank.gang {
            let gang = (member.holder.framework, Arc::clone(gang));
            let tasks = self.gangs.entry(gang.clone()).or_default();
            update(tasks, task, change.sign);
            if tasks.is_empty() {
                self.gangs.remove(&gang);
            }
        }
        if change.ranked.stage != TaskStage::Running {
            update(&mut self.being_evicted, task, change.sign);
        }
        let is_lowest =
            rank.preemptible && !self.has_lower(&member.role, rank.priority.saturating_add(1));
        if rank.preemptible {
            let of_role = self.by_role.entry(member.role.clone()).or_default();
            let count = of_role.entry(rank.priority).or_default();
            *count = count.wrapping_add_signed(change.sign.of(1) as isize);
            if *count == 0 && of_role.remove(&rank.priority).is_some() && of_role.is_empty() {
                self.by_role.remove(&member.role);
            }
        }
        is_lowest
    }

    /// Call before [`Self::summaries`].
    pub(super) fn refresh(&mut self, views: &Views) {
        for agent in self.outdated.take_blocks().into_iter().flat_map(indices) {
            match Summary::of(&views[agent]) {
                Some(summary) => self.summaries.insert(agent, summary),
                None => self.summaries.remove(&agent),
            };
        }
    }

    /// The agents that have preemptible tasks, in no order.
    pub(super) fn summaries(&self) -> impl ExactSizeIterator<Item = (&AgentIndex, &Summary)> {
        self.summaries.iter()
    }
}
