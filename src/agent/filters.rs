//! Filters: what frameworks have refused on an agent, and until when.
//!
//! A filter dies when its time is up or its member revives, and nothing visits the agent then. Dead
//! filters are ignored, and swept out as new ones come.
//!
//! Snapshots share their filters. A new one goes to the front of a list, so a decline copies none of
//! the others, and a scan finds it without comparing any. Once that list is long it is merged into a
//! sorted array, which is smaller and quicker to search.

use std::sync::Arc;
use std::time::Instant;

use super::{Holder, MemberId, MemberIndex};
use crate::prefetch::{prefetch, prefetch_counted};
use crate::resources::Resources;

/// The member that set a filter, with the slot of its framework to look it up by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Refuser {
    pub(crate) framework_slot: u32,
    pub(crate) member: MemberId,
}

impl From<Holder> for Refuser {
    fn from(Holder { framework, member }: Holder) -> Self {
        let framework_slot = framework.slot;
        Self {
            framework_slot,
            member,
        }
    }
}

/// Gives each member's present generation, or `None` once it is gone. Revive raises it, which
/// kills every older filter without touching an agent.
pub(crate) trait Generations: Fn(Refuser) -> Option<u64> {}

impl<Lookup: Fn(Refuser) -> Option<u64>> Generations for Lookup {}

/// Who sets a filter, and for how long.
#[derive(Debug, Clone, Copy)]
pub(crate) struct NewFilter {
    pub(crate) holder: Holder,
    pub(crate) generation: u64,
    pub(crate) now: Instant,
    pub(crate) until: Instant,
}

/// One refusal.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Filter<Bag> {
    pub(crate) refuser: Refuser,
    generation: u64,
    pub(crate) until: Instant,
    /// What is refused, or where to find that.
    bag: Bag,
}

impl<Bag> Filter<Bag> {
    #[inline]
    fn with<Other>(&self, bag: Other) -> Filter<Other> {
        Filter {
            refuser: self.refuser,
            generation: self.generation,
            until: self.until,
            bag,
        }
    }

    #[inline]
    fn index(&self) -> MemberIndex {
        self.refuser.member.index
    }

    /// Whether it has outlived the revives of its member, which is now in `generation`.
    #[inline]
    pub(crate) fn is_of(&self, generation: u64) -> bool {
        self.generation >= generation
    }

    fn is_live(&self, now: Instant, generations: impl Generations) -> bool {
        self.until > now && generations(self.refuser).is_some_and(|present| self.is_of(present))
    }
}

impl Filter<&Resources> {
    #[inline]
    pub(crate) fn covers(&self, bag: &Resources) -> bool {
        self.bag.contains(bag)
    }

    /// Whether an earlier filter of the same member adds nothing to this one.
    fn replaces(&self, earlier: &Self) -> bool {
        self.is_of(earlier.generation) && earlier.until <= self.until && self.covers(earlier.bag)
    }
}

/// A set of members that may hold more than were put in: a bit for each, modulo 64.
#[inline]
fn bit(member: MemberIndex) -> u64 {
    1 << (member.0 % 64)
}

/// A filter that has not been merged yet, and the list of those before it.
#[derive(Debug)]
#[repr(C)] // What adding a filter reads shares a cache line with the reference count.
struct Recent {
    /// Of the list from here on.
    len: u32,
    members: u64,
    older: Option<Arc<Self>>,
    filter: Filter<Resources>,
}

#[derive(Debug)]
struct Merged {
    /// Filters to add after these before the next sweep. Sweeping on every add would cost them all each time.
    until_sweep: u32,
    /// In order of member. Each names its bag by a place in `bags`.
    filters: Box<[Filter<u32>]>,
    /// Frameworks that decline an agent in turn all refuse the same bag, so there are few.
    bags: Box<[Resources]>,
}

/// All the filters on one agent.
#[derive(Debug, Clone, Default)]
pub(crate) struct Filters {
    recent: Option<Arc<Recent>>,
    merged: Option<Arc<Merged>>,
    /// A [`bit`] for each member that has a filter. Most lookups end here.
    members: u64,
    /// How many have ever been added. It wraps.
    added: u32,
    len: u32,
}

impl Filters {
    const FEWEST_ADDS_PER_SWEEP: u32 = 8;

    /// How many there are, dead and replaced ones included.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len as usize
    }

    /// Starts loading what copying them touches.
    #[inline]
    pub(crate) fn prefetch_counts(&self) {
        self.recent.iter().for_each(prefetch_counted);
        self.merged.iter().for_each(prefetch_counted);
    }

    #[inline]
    pub(crate) fn prefetch_newest(&self) {
        self.recent.as_deref().into_iter().for_each(prefetch);
    }

    /// False if a member surely has no filter here.
    #[inline]
    pub(crate) fn may_block(&self, member: MemberIndex) -> bool {
        self.members & bit(member) != 0
    }

    /// The list, newest first.
    #[inline]
    fn recent(&self) -> impl Iterator<Item = &Recent> {
        std::iter::successors(self.recent.as_deref(), |each| each.older.as_deref())
    }

    /// One member's filters in the list, newest first.
    #[inline]
    fn recent_of(&self, member: MemberIndex) -> impl Iterator<Item = Filter<&Resources>> {
        self.recent()
            .take_while(move |each| each.members & bit(member) != 0)
            .filter(move |each| each.filter.index() == member)
            .map(|each| each.filter.with(&each.filter.bag))
    }

    #[inline]
    fn merged(&self) -> (&[Filter<u32>], &[Resources]) {
        let merged = self.merged.as_deref();
        merged.map_or((&[], &[]), |merged| (&merged.filters, &merged.bags))
    }

    /// Until when a member refuses `bag`, if it does.
    #[inline]
    pub(crate) fn blocks(
        &self,
        member: MemberId,
        generation: u64,
        bag: &Resources,
        now: Instant,
    ) -> Option<Instant> {
        if !self.may_block(member.index) {
            return None;
        }
        let (merged, bags) = self.merged();
        merged[merged.partition_point(|each| each.index() < member.index)..]
            .iter()
            .take_while(|each| each.index() == member.index)
            .map(|each| each.with(&bags[each.bag as usize]))
            .chain(self.recent_of(member.index))
            .filter(|each| {
                each.refuser.member == member && each.is_of(generation) && each.covers(bag)
            })
            .map(|each| each.until)
            .max()
            .filter(|&until| until > now)
    }

    /// All that no later filter has replaced, dead ones included.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Filter<&Resources>> {
        // From here on the list is read many times, which is quicker in an array.
        let recent: smallvec::SmallVec<[_; 32]> = self.recent().map(|each| &each.filter).collect();
        let (merged, bags) = self.merged();
        let members = self.recent.as_ref().map_or(0, |recent| recent.members);
        (0..merged.len() + recent.len()).filter_map(move |at| {
            let (filter, later) = match at.checked_sub(merged.len()) {
                None => (merged[at].with(&bags[merged[at].bag as usize]), &recent[..]),
                Some(at) => (recent[at].with(&recent[at].bag), &recent[..at]),
            };
            let replaces = |later: &&Filter<Resources>| {
                later.index() == filter.index() && later.with(&later.bag).replaces(&filter)
            };
            (members & bit(filter.index()) == 0 || !later.iter().any(replaces)).then_some(filter)
        })
    }

    /// Who has set each filter that is in force.
    pub(crate) fn live(
        &self,
        now: Instant,
        generations: impl Generations,
    ) -> impl Iterator<Item = Refuser> {
        self.iter()
            .filter(move |filter| filter.is_live(now, &generations))
            .map(|filter| filter.refuser)
    }

    /// Whether they are as they were in `older`, which must be an earlier state of the same filters.
    #[inline]
    pub(crate) fn is_unchanged_since(&self, older: &Self) -> bool {
        (self.added, self.len) == (older.added, older.len)
    }

    /// Visits at least the filters that `older` lacks. That must be an earlier state of the same
    /// filters, or empty.
    #[inline]
    pub(crate) fn each_added_since(&self, older: &Self, visit: impl FnMut(Filter<&Resources>)) {
        let added = self.added.wrapping_sub(older.added);
        if added > self.listed() {
            return self.iter().for_each(visit);
        }
        let added = self.recent().take(added as usize);
        added
            .map(|each| each.filter.with(&each.filter.bag))
            .for_each(visit);
    }

    /// Dead filters never outnumber the live ones of the last sweep by more than a few.
    pub(crate) fn add(&mut self, new: NewFilter, bag: &Resources, generations: impl Generations) {
        if bag.is_empty() {
            return;
        }
        if self.until_sweep() == 0 {
            self.merge(|filter| filter.is_live(new.now, &generations));
        } else if self.listed() > Self::FEWEST_ADDS_PER_SWEEP.max(self.len.isqrt()) {
            // A merge copies all filters, and a lookup may read the whole list. This length
            // balances the two.
            self.merge(|_| true);
        }
        let (older, member) = (self.recent.take(), bit(new.holder.member.index));
        let (len, members) = older
            .as_ref()
            .map_or((0, 0), |older| (older.len, older.members));
        self.recent = Some(Arc::new(Recent {
            len: len + 1,
            members: members | member,
            older,
            filter: Filter {
                refuser: new.holder.into(),
                generation: new.generation,
                until: new.until,
                bag: bag.clone(),
            },
        }));
        self.members |= member;
        self.added = self.added.wrapping_add(1);
        self.len += 1;
    }

    /// Drops the filters of the members that have ended, and says whether there were any. It reads them all.
    pub(crate) fn forget(&mut self, has_ended: impl Fn(MemberIndex) -> bool) -> bool {
        let has_any = self.iter().any(|filter| has_ended(filter.index()));
        if has_any {
            self.merge(|filter| !has_ended(filter.index()));
        }
        has_any
    }

    fn listed(&self) -> u32 {
        self.recent.as_ref().map_or(0, |recent| recent.len)
    }

    /// How many more filters may be added before the next sweep.
    fn until_sweep(&self) -> u32 {
        self.merged
            .as_ref()
            .map_or(Self::FEWEST_ADDS_PER_SWEEP, |merged| merged.until_sweep)
            - self.listed()
    }

    /// Moves the filters that `keep` picks into a new array, and drops the rest.
    fn merge(&mut self, keep: impl Fn(&Filter<&Resources>) -> bool) {
        /// A bag is looked for among this many of the latest, and else stored again.
        const BAGS_COMPARED: usize = 4;
        let (mut filters, mut bags) = (Vec::with_capacity(self.len()), Vec::<&Resources>::new());
        for filter in self.iter().filter(keep) {
            let is_same =
                |&at: &usize| std::ptr::eq(bags[at], filter.bag) || bags[at] == filter.bag;
            let known = (0..bags.len()).rev().take(BAGS_COMPARED).find(is_same);
            let place = known.unwrap_or_else(|| {
                bags.push(filter.bag);
                bags.len() - 1
            });
            filters.push(filter.with(place as u32));
        }
        let bags = bags.into_iter().cloned().collect();
        filters.sort_by_key(Filter::index);
        self.members = filters
            .iter()
            .fold(0, |bits, each| bits | bit(each.index()));
        self.len = filters.len() as u32;
        let until_sweep = match self.until_sweep() {
            0 => self.len.max(Self::FEWEST_ADDS_PER_SWEEP),
            left => left,
        };
        self.recent = None;
        self.merged = (!filters.is_empty()).then(|| {
            Arc::new(Merged {
                until_sweep,
                filters: filters.into(),
                bags,
            })
        });
    }
}

#[cfg(test)]
mod tests;
