//! Why a queue could not be served, and what therefore wakes it.
//!
//! Most parked queues wait for room, and a round can serve only a few of them. So those are not woken one by
//! one. Each member's are kept in the order of their turns, and the dealer reads them when that member is next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use smallvec::SmallVec;

use super::QueueIndex;
use crate::agent::{MemberIndex, RequestId};
use crate::index::{BitSet, IdMap, IdSet, indices};
use crate::policy::placement::Extent;
use crate::policy::quota::{AccountIndex, Bound};
use crate::policy::requests::place::Shortfall;
use crate::policy::requests::supply::Label;

/// The reason that a queue's last turn recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blocked {
    /// The agents could not hold it if they were idle. How near it comes is known only after a search.
    Never(Option<Shortfall>),
    /// There is not enough room.
    Room,
    /// There is not enough room, and older requests are saving up on the agents that it needs.
    Earmarks,
    /// A limit, or what is kept for guarantees, leaves too little.
    Quota(Bound),
    /// It waits for its victims to end, or for an offer to be old enough to take.
    Victims,
}

/// Something that wakes all the queues that wait for it.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Change {
    /// An agent came, or has another total or description.
    Agents,
    /// There is work that could be evicted, and shares, standings or that work have changed.
    Evictable,
    /// There are offers that could be taken, and the same has changed.
    Offers,
    EarmarkEnded,
    /// Anything that is held has come or gone.
    Use,
    /// Work that others keep apart from has gone.
    Peers,
    /// A reservation has come free, or has ended.
    Reservations,
}

/// What else a parked queue waits for.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Awaited {
    /// Room on any agent, or a right to evict.
    Room,
    /// The same, on the agents that have one of these labels.
    RoomOn(SmallVec<[Label; 1]>),
    /// That guarantees leave more.
    Headroom,
    /// Any change to what an account holds or earmarks.
    Account(AccountIndex),
    /// An agent that could hold it.
    Agent,
}

/// A queue's place among its member's: by priority, and then by its first request.
pub(crate) type Place = (Reverse<i32>, RequestId);

#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) blocked: Blocked,
    pub(crate) awaited: Awaited,
    pub(crate) until: Option<Instant>,
    pub(crate) member: MemberIndex,
    pub(crate) place: Place,
}

/// A queue in its member's list.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Listed {
    pub(crate) queue: QueueIndex,
    /// What it needs, if it waits for room on any agent.
    pub(crate) room: Option<Extent>,
    pub(crate) awaits_headroom: bool,
}

/// One member's parked queues, of those that room, headroom or a right to evict could help.
#[derive(Debug, Default)]
pub(crate) struct OfMember {
    pub(crate) queues: BTreeMap<Place, Listed>,
    /// These three cover all queues that it has had since it had none.
    pub(crate) least_room: Option<Extent>,
    pub(crate) awaits_headroom: bool,
    pub(crate) has_firm_work: bool,
}

/// The recorded reasons, and the queues that are to get a turn.
#[derive(Debug, Default)]
pub(crate) struct Parked {
    records: IdMap<QueueIndex, Record>,
    /// A set for each [`Change`].
    by_change: [BitSet<QueueIndex>; 7],
    by_member: IdMap<MemberIndex, OfMember>,
    by_label: IdMap<Label, IdSet<QueueIndex>>,
    by_account: IdMap<AccountIndex, IdSet<QueueIndex>>,
    hopeless: IdSet<QueueIndex>,
    timers: BTreeSet<(Instant, QueueIndex)>,
    awake: BitSet<QueueIndex>,
}

fn unlist<Key: Eq + std::hash::Hash>(
    lists: &mut IdMap<Key, IdSet<QueueIndex>>,
    key: Key,
    queue: QueueIndex,
) {
    if let Some(queues) = lists.get_mut(&key) {
        queues.remove(&queue);
        if queues.is_empty() {
            lists.remove(&key);
        }
    }
}

impl Parked {
    pub(crate) fn reason(&self, queue: QueueIndex) -> Option<Blocked> {
        Some(self.records.get(&queue)?.blocked)
    }

    pub(super) fn park(
        &mut self,
        queue: QueueIndex,
        record: Record,
        extent: Extent,
        is_firm: bool,
    ) {
        self.unpark(queue);
        match &record.awaited {
            Awaited::Room | Awaited::Headroom => {}
            Awaited::RoomOn(labels) => {
                for &label in labels {
                    self.by_label.entry(label).or_default().insert(queue);
                }
            }
            Awaited::Account(account) => {
                _ = self.by_account.entry(*account).or_default().insert(queue)
            }
            Awaited::Agent => _ = self.hopeless.insert(queue),
        }
        if !matches!(record.awaited, Awaited::Account(_) | Awaited::Agent) {
            let listed = Listed {
                queue,
                room: (record.awaited == Awaited::Room).then_some(extent),
                awaits_headroom: record.awaited == Awaited::Headroom,
            };
            let own = self.by_member.entry(record.member).or_default();
            own.least_room = own
                .least_room
                .into_iter()
                .chain(listed.room)
                .reduce(Extent::min);
            own.awaits_headroom |= listed.awaits_headroom;
            own.has_firm_work |= is_firm;
            own.queues.insert(record.place, listed);
        }
        self.timers.extend(record.until.map(|until| (until, queue)));
        self.records.insert(queue, record);
    }

    pub(crate) fn also_wake_for(&mut self, queue: QueueIndex, changes: &[Change]) {
        for &change in changes {
            self.by_change[change as usize].insert(queue);
        }
    }

    /// Forgets a queue's reason.
    #[inline]
    pub(super) fn unpark(&mut self, queue: QueueIndex) {
        if !self.records.is_empty()
            && let Some(record) = self.records.remove(&queue)
        {
            self.unlist(queue, record);
        }
    }

    fn unlist(&mut self, queue: QueueIndex, record: Record) {
        self.by_change
            .iter_mut()
            .for_each(|queues| queues.remove(queue));
        match record.awaited {
            Awaited::Room | Awaited::Headroom => {}
            Awaited::RoomOn(labels) => {
                for label in labels {
                    unlist(&mut self.by_label, label, queue);
                }
            }
            Awaited::Account(account) => unlist(&mut self.by_account, account, queue),
            Awaited::Agent => _ = self.hopeless.remove(&queue),
        }
        if let Some(own) = self.by_member.get_mut(&record.member) {
            own.queues.remove(&record.place);
            if own.queues.is_empty() {
                self.by_member.remove(&record.member);
            }
        }
        if let Some(until) = record.until {
            self.timers.remove(&(until, queue));
        }
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (MemberIndex, &OfMember)> {
        self.by_member.iter().map(|(&member, own)| (member, own))
    }

    #[inline]
    pub(crate) fn of_member(&self, member: MemberIndex) -> Option<&OfMember> {
        self.by_member.get(&member)
    }

    pub(crate) fn has_labels(&self) -> bool {
        !self.by_label.is_empty()
    }

    pub(crate) fn awaiting_label(&self, label: Label) -> impl Iterator<Item = QueueIndex> {
        self.by_label.get(&label).into_iter().flatten().copied()
    }

    pub(crate) fn awaiting(&self, change: Change) -> impl Iterator<Item = QueueIndex> {
        self.by_change[change as usize].iter()
    }

    /// The queues that fit nowhere.
    pub(crate) fn hopeless(&self) -> impl Iterator<Item = QueueIndex> {
        self.hopeless.iter().copied()
    }

    /// Whether any other is parked.
    pub(crate) fn has_hope(&self) -> bool {
        self.records.len() > self.hopeless.len()
    }

    /// For a queue that still fits nowhere, although agents have changed.
    pub(crate) fn forget_shortfall(&mut self, queue: QueueIndex) {
        self.records
            .entry(queue)
            .and_modify(|record| record.blocked = Blocked::Never(None));
    }

    pub(crate) fn has_accounts(&self) -> bool {
        !self.by_account.is_empty()
    }

    #[inline]
    pub(crate) fn wake(&mut self, queue: QueueIndex) {
        self.awake.insert(queue);
    }

    pub(crate) fn wake_all(&mut self) {
        self.records
            .keys()
            .for_each(|&queue| self.awake.insert(queue));
    }

    pub(crate) fn wake_for(&mut self, change: Change) {
        for (block, bits) in self.by_change[change as usize].blocks() {
            self.awake.insert_block(block, bits);
        }
    }

    pub(crate) fn wake_for_account(&mut self, account: AccountIndex) {
        for &queue in self.by_account.get(&account).into_iter().flatten() {
            self.awake.insert(queue);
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

    #[inline]
    pub(crate) fn has_awake(&self) -> bool {
        !self.awake.is_empty()
    }

    pub(crate) fn take_awake(&mut self) -> impl Iterator<Item = QueueIndex> + use<> {
        self.awake.take_blocks().into_iter().flat_map(indices)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_queue_wakes_only_for_what_its_latest_record_names() {
        let soon = Instant::now() + Duration::from_secs(1);
        let (queue, account) = (QueueIndex(3), AccountIndex(1));
        let record = |awaited, until| Record {
            blocked: Blocked::Room,
            awaited,
            until,
            member: MemberIndex(0),
            place: (Reverse(0), RequestId::NONE),
        };
        let mut parked = Parked::default();
        parked.park(
            queue,
            record(Awaited::Room, Some(soon)),
            Extent::default(),
            true,
        );
        parked.also_wake_for(queue, &[Change::Use]);
        parked.park(
            queue,
            record(Awaited::Account(account), None),
            Extent::default(),
            true,
        );

        parked.wake_for(Change::Use);
        parked.wake_due(soon);
        parked.wake_for_account(AccountIndex(0));
        assert!(!parked.has_awake());
        assert_eq!(parked.members().count(), 0);

        parked.wake_for_account(account);
        assert!(parked.take_awake().eq([queue]));
    }
}
