//! The requests that have not ended, by id and by member.

use std::ops::{Index, IndexMut};
use std::time::Instant;

use super::QueueIndex;
use crate::agent::{MemberIndex, RequestId};
use crate::framework::RequestState;
use crate::index::SparseMap;

/// A request as the ledger knows it.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) state: RequestState,
    /// How many copies rounds have dealt, returned ones included.
    pub(crate) dealt: u64,
    pub(crate) queue: QueueIndex,
    /// When it was made, or last gave up an earmark. The oldest is first in line to save up.
    pub(crate) since: Instant,
    /// False if it may be an evicted task that is asked for again, or if another request has taken its earmark over.
    pub(crate) is_new_work: bool,
}

impl Entry {
    pub(crate) fn waiting(&self) -> u32 {
        self.state.waiting(self.dealt)
    }

    /// The copies that are in offers or claims, or whose end has not been reported yet.
    pub(crate) fn out(&self) -> u64 {
        self.dealt
            .saturating_sub(self.state.returned + u64::from(self.state.spent))
    }
}

/// One member's requests. Only a change of the member reads this, so ending one merely counts it.
#[derive(Debug, Default)]
struct OfMember {
    /// Some may have ended, or be listed twice.
    slots: Vec<u32>,
    live: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Entries {
    /// Most slots are empty, so the entries are boxed.
    by_slot: Vec<Option<Box<Entry>>>,
    by_member: SparseMap<MemberIndex, OfMember>,
}

fn member_of(entry: &Entry) -> MemberIndex {
    entry.state.terms.holder.member.index
}

impl Entries {
    #[inline]
    pub(crate) fn get(&self, id: RequestId) -> Option<&Entry> {
        let entry = self.by_slot.get(id.slot as usize)?.as_deref();
        entry.filter(|entry| entry.state.id == id)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: RequestId) -> Option<&mut Entry> {
        let entry = self.by_slot.get_mut(id.slot as usize)?.as_deref_mut();
        entry.filter(|entry| entry.state.id == id)
    }

    #[inline]
    pub(crate) fn prefetch(&self, id: RequestId) {
        if let Some(Some(entry)) = self.by_slot.get(id.slot as usize) {
            crate::prefetch::prefetch::<Entry>(entry);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.by_slot.iter().filter_map(Option::as_deref)
    }

    /// Whether it has had so many that its memory is worth giving back.
    pub(crate) fn has_grown_large(&self) -> bool {
        self.by_slot.len() > 1 << 15
    }

    /// Oldest first.
    pub(crate) fn of_member(&self, member: MemberIndex) -> Vec<&Entry> {
        let slots = self
            .by_member
            .get(member)
            .into_iter()
            .flat_map(|all| &all.slots);
        let mut entries: Vec<&Entry> = slots
            .filter_map(|&slot| self.by_slot[slot as usize].as_deref())
            .filter(|entry| member_of(entry) == member)
            .collect();
        entries.sort_unstable_by_key(|entry| entry.state.id);
        entries.dedup_by_key(|entry| entry.state.id);
        entries
    }

    pub(crate) fn insert(&mut self, entry: Entry) {
        let slot = entry.state.id.slot;
        let all = self
            .by_member
            .get_or_insert_with(member_of(&entry), OfMember::default);
        all.slots.push(slot);
        all.live += 1;
        if self.by_slot.len() <= slot as usize {
            self.by_slot.resize(slot as usize + 1, None);
        }
        self.by_slot[slot as usize] = Some(Box::new(entry));
    }

    pub(crate) fn remove(&mut self, id: RequestId) -> Option<Box<Entry>> {
        let entry = self
            .by_slot
            .get_mut(id.slot as usize)?
            .take_if(|entry| entry.state.id == id)?;
        let member = member_of(&entry);
        let all = self.by_member.get_mut(member)?;
        all.live -= 1;
        if all.live == 0 {
            all.slots.clear();
        } else if all.slots.len() > 4 * all.live + 16 {
            let slots = self
                .of_member(member)
                .into_iter()
                .map(|entry| entry.state.id.slot)
                .collect();
            self.by_member.get_mut(member)?.slots = slots;
        }
        Some(entry)
    }
}

impl Index<RequestId> for Entries {
    type Output = Entry;

    #[inline]
    fn index(&self, id: RequestId) -> &Entry {
        self.get(id).expect("the request has not ended")
    }
}

impl IndexMut<RequestId> for Entries {
    #[inline]
    fn index_mut(&mut self, id: RequestId) -> &mut Entry {
        self.get_mut(id).expect("the request has not ended")
    }
}
