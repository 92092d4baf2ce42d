//! Why a queue could not be served, and what therefore wakes it.

use std::collections::BTreeSet;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::{QueueIndex, ShapeIndex};
use crate::index::{BitSet, indices};
use crate::policy::placement::Extent;
use crate::policy::quota::Bound;
use crate::policy::requests::place::Shortfall;

/// The reason that a queue's last turn recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blocked {
    /// The agents could not hold it if they were idle.
    Never(Shortfall),
    /// There is not enough room.
    Room,
    /// There is not enough room, and older requests are saving up on the agents that it needs.
    Earmarks,
    /// A limit, or what is kept for guarantees, leaves too little.
    Quota(Bound),
    /// It waits for its victims to end, or for an offer to be old enough to take.
    Victims,
}

/// Something that can help a parked queue, beside room for its shape and the passing of time.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Change {
    /// An agent came, or has another total or description.
    Agents,
    /// There is work that could be evicted, and shares, standings or that work have changed.
    Evictable,
    EarmarkEnded,
    /// Anything that is held has come or gone.
    Use,
    /// Work that others keep apart from has gone.
    Peers,
}

impl Blocked {
    fn is_woken_by(self) -> &'static [Change] {
        match self {
            Self::Never(_) => &[Change::Agents],
            Self::Room => &[Change::Evictable],
            Self::Earmarks => &[Change::Evictable, Change::EarmarkEnded, Change::Agents],
            Self::Quota(_) | Self::Victims => &[Change::Use, Change::EarmarkEnded, Change::Agents],
        }
    }
}

#[derive(Debug, Clone, Copy)]
struct Record {
    blocked: Blocked,
    shape: ShapeIndex,
    until: Option<Instant>,
}

/// The recorded reasons, and the queues that are to get a turn.
#[derive(Debug, Default)]
pub(crate) struct Parked {
    records: HashMap<QueueIndex, Record>,
    /// A set for each [`Change`].
    by_change: [BitSet<QueueIndex>; 5],
    by_shape: HashMap<ShapeIndex, (Extent, HashSet<QueueIndex>)>,
    timers: BTreeSet<(Instant, QueueIndex)>,
    awake: BitSet<QueueIndex>,
    /// These need a turn only if some room for their shape is left when it comes.
    woken_by_room: BitSet<QueueIndex>,
}

impl Parked {
    pub(crate) fn reason(&self, queue: QueueIndex) -> Option<Blocked> {
        Some(self.records.get(&queue)?.blocked)
    }

    pub(super) fn park(
        &mut self,
        queue: QueueIndex,
        (shape, extent): (ShapeIndex, Extent),
        blocked: Blocked,
        until: Option<Instant>,
    ) {
        self.unpark(queue);
        self.records.insert(
            queue,
            Record {
                blocked,
                shape,
                until,
            },
        );
        for &change in blocked.is_woken_by() {
            self.by_change[change as usize].insert(queue);
        }
        if !matches!(blocked, Blocked::Never(_)) {
            let (least, queues) = self
                .by_shape
                .entry(shape)
                .or_insert_with(|| (extent, HashSet::default()));
            // Gangs of one shape can differ in their other parts.
            *least = least.min(extent);
            queues.insert(queue);
        }
        self.timers.extend(until.map(|until| (until, queue)));
    }

    pub(super) fn also_wake_for(&mut self, queue: QueueIndex, change: Change) {
        self.by_change[change as usize].insert(queue);
    }

    /// Forgets a queue's reason.
    pub(super) fn unpark(&mut self, queue: QueueIndex) {
        let Some(record) = self.records.remove(&queue) else {
            return;
        };
        self.by_change
            .iter_mut()
            .for_each(|queues| queues.remove(queue));
        if let Some((_, queues)) = self.by_shape.get_mut(&record.shape) {
            queues.remove(&queue);
            if queues.is_empty() {
                self.by_shape.remove(&record.shape);
            }
        }
        if let Some(until) = record.until {
            self.timers.remove(&(until, queue));
        }
    }

    pub(crate) fn wake(&mut self, queue: QueueIndex) {
        self.awake.insert(queue);
    }

    pub(crate) fn wake_for(&mut self, change: Change) {
        for (block, bits) in self.by_change[change as usize].blocks() {
            self.awake.insert_block(block, bits);
        }
    }

    /// Wakes the queues whose shape might fit in `room`.
    pub(crate) fn wake_for_room(&mut self, room: &Extent) {
        for (wanted, queues) in self.by_shape.values() {
            if room.covers(wanted) {
                queues
                    .iter()
                    .for_each(|&queue| self.woken_by_room.insert(queue));
            }
        }
    }

    pub(crate) fn wake_due(&mut self, now: Instant) {
        while let Some(&(until, queue)) = self.timers.first()
            && until <= now
        {
            self.timers.pop_first();
            self.wake(queue);
        }
    }

    pub(crate) fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|&(until, _)| until)
    }

    pub(crate) fn has_awake(&self) -> bool {
        !self.awake.is_empty()
    }

    pub(crate) fn take_awake(&mut self) -> impl Iterator<Item = QueueIndex> + use<> {
        self.awake.take_blocks().into_iter().flat_map(indices)
    }

    pub(crate) fn take_woken_by_room(&mut self) -> impl Iterator<Item = QueueIndex> + use<> {
        self.woken_by_room
            .take_blocks()
            .into_iter()
            .flat_map(indices)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_queue_wakes_only_for_what_its_latest_reason_names() {
        let shape = (ShapeIndex(0), Extent::default());
        let soon = Instant::now() + Duration::from_secs(1);
        let queue = QueueIndex(3);
        let mut parked = Parked::default();
        parked.park(queue, shape, Blocked::Quota(Bound::Headroom), Some(soon));
        parked.park(queue, shape, Blocked::Never(Shortfall::default()), None);

        parked.wake_for(Change::Use);
        parked.wake_due(soon);
        parked.wake_for_room(&Extent::default());
        assert!(!parked.has_awake());
        assert_eq!(parked.take_woken_by_room().count(), 0);

        parked.wake_for(Change::Agents);
        assert!(parked.take_awake().eq([queue]));
    }
}
